//! Unrolls a serial loop in which each lane of a vector walks along a row of its own.
//!
//! ```text
//! forall i {                                  forall i {
//!     for k { sums[c[i], k] += x[i, k] }  =>      for k step 4 { sums[c[i], k..k + 4] += x[i, k..k + 4] }
//! }                                               the last trips as before
//!                                             }
//! ```
//!
//! The gathers of neighbouring trips then form `groups`, in which a lane moves several scalars at once. The same
//! instructions run in the same order, so it is always legal.

use forall_ir::analysis::{InstId, Shapes};
use forall_ir::{BinaryOp, Function, Identity, Inst, Op, Rewrite, Rewriter, Type};
use rustc_hash::FxHashSet;

use crate::cost;

/// `None` if there is no such loop.
pub fn unroll_rows(task: &Function) -> Option<Function> {
    let mut loops = FxHashSet::default();
    task.body.walk(&mut |forall| {
        if forall.is_vectorized() && forall.regions[0].any(&|inst| inst.op.is_loop()) {
            let across = Shapes::new(task, forall);
            forall.walk(&mut |inst| {
                loops.extend(walks_rows(task, &across, inst).then(|| InstId::of(inst)));
            });
        }
    });
    (!loops.is_empty()).then(|| Rewriter::run(task, &mut Unroller(loops)))
}

fn walks_rows(task: &Function, across: &Shapes, inst: &Inst) -> bool {
    let (Op::For { inclusive: false }, [body]) = (&inst.op, &inst.regions[..]) else {
        return false;
    };
    let is_simple = |inner: &Inst| inner.regions.is_empty() && !inner.op.calls_rust();
    let mut gathers = (body.body.iter())
        .filter(|inner| across.is_gather(inner) && !across.is_private(inner.args[0]))
        .peekable();
    *task.values.ty(body.params[0]) == Type::INDEX
        && across.are_uniform(&inst.args[..2])
        && body.body.len() <= cost::MOST_UNROLLED_INSTRUCTIONS
        && body.body.iter().all(is_simple)
        && gathers.peek().is_some()
        && {
            let along = Shapes::along(task, inst, body.params[0]);
            gathers.any(|access| {
                let (array, field, _) = access.access().expect("an access");
                let size = task.values.array(array).fields[field].scalar.bytes() as u64;
                along.spacing(access).is_some_and(|bytes| bytes.unsigned_abs() == size)
            })
        }
}

struct Unroller(FxHashSet<InstId>);

impl<'f> Rewrite<'f> for Unroller {
    fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        if !self.0.contains(&InstId::of(inst)) {
            return rewriter.copy(inst, self);
        }
        let (args, body) = (rewriter.values(&inst.args), &inst.regions[0]);
        let builder = &mut rewriter.builder;
        let types = builder.values.types(&args[1..]);
        let (zero, len) = (builder.index(0), builder.range_len(args[0], args[1]));
        let count = builder.binary_with(BinaryOp::Div, len, cost::ROW_UNROLLING);
        let mut carried = builder.open(&types);
        let skipped = builder.binary_with(BinaryOp::Mul, carried.remove(0), cost::ROW_UNROLLING);
        let first = builder.add(args[0], skipped);
        for trip in 0..cost::ROW_UNROLLING {
            carried.insert(0, rewriter.builder.binary_with(BinaryOp::Add, first, trip));
            rewriter.bind(&body.params, &carried);
            carried = rewriter.contents(body, &mut Identity);
        }
        rewriter.locate(inst);
        let builder = &mut rewriter.builder;
        let (unrolled, bounds) = (builder.close(&carried), [&[zero, count], &args[2..]].concat());
        let carried = builder.append(inst.op.clone(), &bounds, vec![unrolled], &types[1..]);

        let done = builder.binary_with(BinaryOp::Mul, count, cost::ROW_UNROLLING);
        let bounds = [&[builder.add(args[0], done), args[1]], &carried[..]].concat();
        let rest = rewriter.region(body, &mut Identity);
        rewriter.locate(inst);
        let results = rewriter.builder.append(inst.op.clone(), &bounds, vec![rest], &types[1..]);
        rewriter.bind(&inst.results, &results);
    }
}
