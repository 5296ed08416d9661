//! Keeps the copies of a large `f32` sum in `f32`, so that they take half as much of the cache.
//!
//! ```text
//! forall i {                     forall i {
//!     grid[k[i]] += x[i]    =>       copy[k[i]] += x[i]
//! }                                  if i is one in 1024 { sum = copy[k[i]];  copy[k[i]] -= sum;  wide[k[i]] += sum }
//!                                }
//! ```
//!
//! Now and then an iteration *spills* the elements that it has touched into one copy in `f64`, which all threads
//! share. So a partial sum has about a thousand terms, however many the element gets. A spill keeps the total
//! exactly, even where two lanes make it at once.

use forall_ir::{Accumulation, BinaryOp, Inst, Op, Region, Rewriter, Scalar, Terms, Value};

use super::{Sharing, Strategy};

/// Its multiples lie evenly round the range of a `u64`, and so do those with any step. It is 2^64 over the golden ratio.
const SCRAMBLER: u64 = 0x9e37_79b9_7f4a_7c15;
const TERMS_IN_A_PARTIAL_SUM: u64 = 1 << 10;

/// Builds the body of the task for `forall`. `captured` has the handles of the `near` copies, then those of the wide one.
pub fn body<'f>(
    task: &mut Rewriter<'f>,
    forall: &'f Inst,
    (sharing, [near, wide]): (&Sharing, [Strategy; 2]),
    worker: Value,
    captured: &[Value],
) -> Region {
    let (body, (own, shared)) = (&forall.regions[0], captured.split_at(captured.len() / 2));
    let [mut near, wide] =
        [(near, own), (wide, shared)].map(|(way, handles)| sharing.rewrite(way, worker, handles));
    task.open(body);
    task.contents(body, &mut near);

    let indices: Vec<Value> = forall.axes().map(|[index, ..]| task.value(index)).collect();
    let terms = Terms::new(&mut task.builder);
    let scrambled = |sum, index: Value| (sum + terms.of(index)) * i128::from(SCRAMBLER);
    let draw = indices.into_iter().fold(terms.constant(1_usize), scrambled);
    let spills = draw.lt(i128::from(u64::MAX / TERMS_IN_A_PARTIAL_SUM)).value;

    task.builder.open_arm(spills, true);
    for site in body.body.iter().filter(|inst| sharing.has_target(inst)) {
        let Op::Accumulate(each) = site.op else { unreachable!("it has a target") };
        let adding = Accumulation { op: BinaryOp::Add, ..each };
        task.locate(site);
        let [(from, near), (to, wide)] = [&near, &wide].map(|copy| copy.place(task, site, adding));
        let builder = &mut task.builder;
        let sum = builder.load(near[0], from.field, &near[1..]);
        let terms = Terms::new(builder);
        // An infinity would leave a NaN behind, and a zero might lose its sign.
        let (sum, nothing) = (terms.of(sum), terms.constant(-0_f32));
        let moves = sum.is_finite() & sum.ne(0);
        let [taken, given] =
            [(-sum).or_else(moves, nothing), sum.or_else(moves, nothing).cast(Scalar::F64)]
                .map(|term| term.value);
        builder.effect(Op::Accumulate(from), &[&near[..], &[taken]].concat());
        builder.effect(Op::Accumulate(to), &[&wide[..], &[given]].concat());
    }
    let spill = task.builder.close(&[]);
    task.builder.branch(spills, spill, Region::default());
    task.builder.close(&[])
}
