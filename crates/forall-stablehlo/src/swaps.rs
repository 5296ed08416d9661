//! Unrolls a loop that swaps arrays, so that each trip makes a whole *round* of swaps and leaves
//! every handle in its place.
//!
//! ```text
//! for k in 0..n {                  for k in 0..n / 2 { step(a, b); step(b, a) }
//!     step(a, b)             =>    if n % 2 == 1 { step(a, b); swap(a, b) }
//!     swap(a, b)
//! }
//! ```
//!
//! Inside the loop each handle then refers to one known array. XLA would have to copy arrays that
//! are chosen at run time. This is plain unrolling with a remainder, so the same steps run in the
//! same order.

use forall_ir::passes::{blame, inline_calls, simplify};
use forall_ir::{
    BinaryOp, CompareOp, Fault, Function, Inst, Op, Rewrite, Rewriter, Type, Value, ValueList,
};

/// The longest round that is unrolled. A leapfrog scheme rotates three arrays.
const LONGEST_ROUND: usize = 3;

/// Runs the pass on a function from the front end. It comes before differentiation, so that a
/// derivative's loops have whole rounds too.
pub fn complete_rounds(function: Function) -> Result<Function, Fault> {
    let simple = simplify(blame("inline", inline_calls(&function)?)?)?;
    if !simple.body.any(&|inst| round(&simple, inst).is_some()) {
        return Ok(function);
    }
    blame("rounds", Rewriter::run(&simple, &mut Rounder))
}

/// The number of trips after which every carried handle is back in its place. `None` if that is 1,
/// or more than `LONGEST_ROUND`, or never.
fn round(function: &Function, inst: &Inst) -> Option<usize> {
    let body = inst.regions.first().filter(|_| {
        inst.op == Op::For { inclusive: false } && *function.values.ty(inst.args[0]) == Type::INDEX
    })?;
    let carried = &body.params[1..];
    let handles = (0..carried.len()).filter(|&k| function.values.ty(carried[k]).array().is_some());
    let source = |k: usize| carried.iter().position(|&param| param == body.yields[k]);
    let is_whole = |&trips: &usize| {
        handles.clone().all(|k| (0..trips).try_fold(k, |k, _| source(k)) == Some(k))
    };
    (1..=LONGEST_ROUND).find(is_whole).filter(|&trips| trips > 1)
}

struct Rounder;

impl Rounder {
    fn trip<'f>(
        &mut self,
        rewriter: &mut Rewriter<'f>,
        inst: &'f Inst,
        first: Value,
        k: usize,
        carried: &[Value],
    ) -> ValueList {
        let index = rewriter.builder.binary_with(BinaryOp::Add, first, k as i128);
        rewriter.bind(&inst.regions[0].params, &[&[index], carried].concat());
        let yields = rewriter.contents(&inst.regions[0], self);
        rewriter.locate(inst);
        yields
    }
}

impl<'f> Rewrite<'f> for Rounder {
    fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        let Some(len) = round(rewriter.old, inst) else {
            return rewriter.copy(inst, self);
        };
        let args = rewriter.values(&inst.args);
        let builder = &mut rewriter.builder;
        let trips = builder.range_len(args[0], args[1]);
        let types = builder.values.types(&args[1..]);
        let [rounds, left] =
            [BinaryOp::Div, BinaryOp::Rem].map(|op| builder.binary_with(op, trips, len as i128));
        let first_of = |rewriter: &mut Rewriter, round: Value| {
            let before = rewriter.builder.binary_with(BinaryOp::Mul, round, len as i128);
            rewriter.builder.add(args[0], before)
        };

        let params = rewriter.builder.open(&types);
        let first = first_of(rewriter, params[0]);
        let yields = (0..len).fold(params[1..].into(), |carried: ValueList, k| {
            self.trip(rewriter, inst, first, k, &carried)
        });
        let body = rewriter.builder.close(&yields);
        let zero = rewriter.builder.index(0);
        let mut carried = rewriter.builder.append(
            inst.op.clone(),
            &[&[zero, rounds], &args[2..]].concat(),
            vec![body],
            &types[1..],
        );

        let first = first_of(rewriter, rounds);
        for k in 0..len - 1 {
            let number = rewriter.builder.index(k);
            let is_left = rewriter.builder.compare(CompareOp::Lt, number, left);
            rewriter.builder.open(&[]);
            let yields = self.trip(rewriter, inst, first, k, &carried);
            let taken = rewriter.builder.close(&yields);
            rewriter.builder.open(&[]);
            let skipped = rewriter.builder.close(&carried);
            carried = rewriter.builder.branch(is_left, taken, skipped);
        }
        rewriter.bind(&inst.results, &carried);
    }
}
