//! Vectorizes an inner reduction along its own index, where the parallel loop round it would gather.
//!
//! ```text
//! forall i {                                   forall i {
//!     for k { sum += a[i, k] * x[k] }    =>        sum = forall k { reduce(add) a[i, k] * x[k] }
//! }                                            }
//! ```
//!
//! Only the innermost parallel loop is vectorized, and along `k` the rows of `a` are contiguous. It is
//! legal if the inner loop writes nothing, and its steps may be regrouped: integers that wrap, minima and
//! maxima, or float sums under `fast_math`. It may have checks, since vector code reports the first
//! that fails.

use forall_ir::analysis::{Definitions, InstId, Shapes};
use forall_ir::{BinaryOp, Combiner, Forall, Inst, Mode, Op, Rewrite, Rewriter, Type, Value};
use rustc_hash::FxHashMap;

use super::versions::{Versioning, are_long, fixed_loops, remarked};
use crate::{Cpu, cost};

pub struct InnerReductions<'a, 'f> {
    pub definitions: Definitions<'f>,
    pub uses: Vec<u32>,
    pub cpu: &'a Cpu,
}

pub struct Sum<'f> {
    inner: &'f Inst,
    /// For each carried value: the instruction that updates it, its combiner and its term.
    steps: Vec<(&'f Inst, BinaryOp, Value)>,
}

impl<'f> InnerReductions<'_, 'f> {
    fn step(&self, carried: Value, next: Value) -> Option<(&'f Inst, BinaryOp, Value)> {
        let inst = self
            .definitions
            .inst(next)
            .filter(|_| self.uses[carried.index()] == 1 && self.uses[next.index()] == 1)?;
        let (&Op::Binary(op, mode), &[a, b]) = (&inst.op, &inst.args[..]) else {
            return None;
        };
        let is_exact = !self.definitions.function.values.scalar(a).is_float()
            || matches!(op, BinaryOp::Min | BinaryOp::Max);
        let may_regroup =
            is_exact && mode != Mode::Checked || mode == Mode::Fast && op != BinaryOp::Mul;
        let term =
            if a == carried { b } else { (b == carried && op.is_commutative()).then_some(a)? };
        may_regroup.then_some((inst, op.combiner()?, term))
    }
}

impl<'f> Versioning<'f> for InnerReductions<'_, 'f> {
    type Plan = Vec<Sum<'f>>;

    const REORDERS: bool = false;

    fn plan(&self, forall: &'f Inst) -> Option<Self::Plan> {
        let function = self.definitions.function;
        let sum = |inner: &'f Inst| {
            let body = &inner.regions[0];
            // A check and checked arithmetic count as effects, but can only panic.
            let only_reads = !body.any(&|inst| {
                inst.op.has_effect() && !matches!(inst.op, Op::Check(_) | Op::Binary(..))
                    || inst.op.is_loop()
                    || matches!(inst.op, Op::Local(_) | Op::Scratch)
            });
            let gathers =
                [Shapes::along(function, inner, body.params[0]), Shapes::new(function, forall)]
                    .map(|shapes| shapes.gather_count(inner));
            let steps = body.params[1..]
                .iter()
                .zip(&body.yields)
                .map(|(&carried, &next)| self.step(carried, next));
            (only_reads && gathers[0] < gathers[1])
                .then_some(Sum { inner, steps: steps.collect::<Option<_>>()? })
        };
        // The loop round them stays scalar, so no other inner loop may be left.
        let sums: Vec<Sum> =
            fixed_loops(function, forall, forall).into_iter().filter_map(sum).collect();
        let mut loops = 0;
        forall.regions[0].walk(&mut |inst| loops += usize::from(inst.op.is_loop()));
        (loops > 0 && sums.len() == loops).then_some(sums)
    }

    fn pays(&self, rewriter: &mut Rewriter<'f>, _: &'f Inst, sums: &Self::Plan) -> Value {
        are_long(
            rewriter,
            sums.iter().map(|sum| &sum.inner.args[..]),
            self.cpu.threshold(cost::SHORTEST_INNER_REDUCTION),
        )
    }

    fn build(&self, rewriter: &mut Rewriter<'f>, forall: &'f Inst, sums: &Self::Plan) {
        let op = remarked(forall, "an inner sum is vectorized along its own index");
        rewriter.copy_as(op, forall, &mut Reducer { sums, reducers: FxHashMap::default() });
    }
}

struct Reducer<'a, 'f> {
    sums: &'a [Sum<'f>],
    /// For each step, its new reducer and its old term.
    reducers: FxHashMap<InstId, (Value, Value)>,
}

impl<'f> Rewrite<'f> for Reducer<'_, 'f> {
    fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        if let (Some(&(reducer, term)), &Op::Binary(op, mode)) =
            (self.reducers.get(&InstId::of(inst)), &inst.op)
        {
            let term = rewriter.value(term);
            rewriter.builder.effect(Op::Reduce(op, mode), &[reducer, term]);
            return rewriter.bind_zeros(&inst.results);
        }
        let Some(sum) = self.sums.iter().find(|sum| std::ptr::eq(sum.inner, inst)) else {
            return rewriter.copy(inst, self);
        };
        let args = rewriter.values(&inst.args);
        let types = rewriter.old.values.types(&inst.results);
        let params: Vec<Type> =
            [Type::INDEX].into_iter().chain(types.iter().cloned().map(Type::variable)).collect();
        let params = rewriter.builder.open(&params);
        rewriter.bind(&inst.regions[0].params[..1], &params);
        self.reducers.extend(
            sum.steps
                .iter()
                .zip(&params[1..])
                .map(|(&(step, _, term), &reducer)| (InstId::of(step), (reducer, term))),
        );
        rewriter.contents(&inst.regions[0], self);
        rewriter.locate(inst);
        let body = rewriter.builder.close(&[]);
        let reductions = sum.steps.iter().map(|step| Combiner::Operator(step.1)).collect();
        let results = rewriter.builder.append(
            Op::Forall(Forall { reductions, ..Forall::internal(1) }),
            &args,
            vec![body],
            &types,
        );
        rewriter.bind(&inst.results, &results);
    }
}
