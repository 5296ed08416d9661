//! Lowers the body of a parallel loop for a team: a group whose threads cooperate on one iteration
//! (`Layout::Teams`).
//!
//! The body is cut into *phases* with barriers between them. All threads share the iterations of an
//! inner parallel loop. The code between such loops runs in the first thread, the *leader*, which
//! broadcasts its results. Arithmetic that cannot fail, and needs none of those, runs in every thread.
//!
//!
//! ```text
//! s = scale[i]                     if thread == 0 { s = scale[i] }; broadcast s
//! forall j in 0..m {         =>    for j in (thread..m).step_by(team size) {
//!     a[i, j] *= s                     a[i, j] *= s
//! }                                }
//!                                  barrier
//! ```
//!
//! Each side effect still happens once, and the barriers keep the phases in program order. Every
//! condition around a phase is computed from values that all threads agree on. So they all reach
//! the same barriers, even if the program has a data race.

use forall_ir::analysis::live_results;
use forall_ir::{
    Combiner, Forall, Function, GpuId, Inst, Op, Region, Rewrite, Rewriter, Scalar, Term, Terms,
    Value, ValueList,
};
use rustc_hash::FxHashSet;

use super::grid::{Planner, attempt, block, start_totals};
use super::iteration::nest;
use super::task::has_forall;
use super::{id, offsets};

impl<'f> Planner<'f> {
    pub fn team_region(&mut self, rewriter: &mut Rewriter<'f>, region: &'f Region) -> ValueList {
        let old = rewriter.old;
        let depth = self.inner_indices.len();
        // The instructions that are collected for the leader's next phase.
        let mut led: Vec<&Inst> = Vec::new();
        let mut known_to_leader = FxHashSet::<Value>::default();
        for (k, inst) in region.body.iter().enumerate() {
            let is_harmless = old.values.can_speculate(&inst.op, &inst.args)
                || matches!(inst.op, Op::Local(_) | Op::Scratch | Op::Flatten);
            let filled = filled_axes(old, inst);
            let is_for_all = has_forall(inst)
                || inst.op == Op::Iteration
                || filled.is_some()
                || inst.results.iter().any(|&result| old.values.ty(result).array().is_some());
            // Whether it must come after what the leader has yet to run.
            let waits = !is_harmless || inst.args.iter().any(|arg| known_to_leader.contains(arg));
            if waits && !is_for_all {
                known_to_leader.extend(&inst.results);
                led.push(inst);
                continue;
            }
            if waits {
                self.lead(rewriter, &std::mem::take(&mut led), &region.body[k..], &region.yields);
                known_to_leader.clear();
            }
            rewriter.locate(inst);
            match (&inst.op, filled) {
                (_, Some((axes, store))) => self.fill(rewriter, &axes, store),
                (Op::Forall(forall), _) => self.shared_loop(rewriter, inst, forall),
                (Op::Local(_) | Op::Scratch, _) => self.local(rewriter, inst, true),
                _ if inst.regions.is_empty() => self.inst(rewriter, inst),
                _ => rewriter.copy_with(inst.op.clone(), inst, |rewriter, inner| {
                    if self.starts_an_endless_trip(inst, inner) {
                        self.phase(rewriter, true, &[], |this, rewriter| {
                            this.failures.poll(&Terms::new(&mut rewriter.builder))
                        });
                    }
                    self.team_region(rewriter, inner)
                }),
            }
        }
        self.lead(rewriter, &led, &[], &region.yields);
        self.inner_indices.truncate(depth);
        rewriter.values(&region.yields)
    }

    fn may_leave(&self, inst: &Inst) -> bool {
        self.task.can_fail
            && inst.any(&|inner| inner.op.can_panic() || self.task.paces.may_be_endless(inner))
    }

    /// Emits one phase and the barrier after it. Returns the leader's values of `variables`, in
    /// every thread.
    fn phase(
        &mut self,
        rewriter: &mut Rewriter<'f>,
        may_leave: bool,
        variables: &[Value],
        build: impl FnOnce(&mut Self, &mut Rewriter<'f>),
    ) -> Vec<Value> {
        let is_done = rewriter.builder.variable("is done", Scalar::Bool.into());
        attempt(rewriter, |rewriter| {
            build(self, rewriter);
            let done = rewriter.builder.constant(true);
            rewriter.builder.set(is_done, done);
        });
        let terms = Terms::new(&mut rewriter.builder);
        let values: Vec<Term> =
            variables.iter().map(|&variable| terms.of(variable).get()).collect();
        let told = self.exchange.meet(&terms, may_leave.then(|| !terms.of(is_done).get()), &values);
        told.into_iter().map(|each| each.value).collect()
    }

    /// Emits a phase in which only the leader runs `insts`. The results that `later` or `yields`
    /// use are broadcast.
    fn lead(
        &mut self,
        rewriter: &mut Rewriter<'f>,
        insts: &[&'f Inst],
        later: &[Inst],
        yields: &[Value],
    ) {
        if insts.is_empty() {
            return;
        }
        let wanted = live_results(insts.iter().copied(), later, yields);
        let variables: Vec<Value> = wanted
            .iter()
            .map(|&value| rewriter.builder.variable("told", rewriter.old.values.ty(value).clone()))
            .collect();
        let told = self.phase(
            rewriter,
            insts.iter().any(|inst| self.may_leave(inst)),
            &variables,
            |this, rewriter| {
                let is_leader = id(&Terms::new(&mut rewriter.builder), GpuId::Thread).eq(0).value;
                let work = block(rewriter, |rewriter| {
                    for inst in insts {
                        rewriter.locate(inst);
                        this.inst(rewriter, inst);
                    }
                    for (&variable, &value) in variables.iter().zip(&wanted) {
                        let value = rewriter.value(value);
                        rewriter.builder.set(variable, value);
                    }
                });
                rewriter.builder.branch(is_leader, work, Region::default());
            },
        );
        rewriter.bind(&wanted, &told);
    }

    fn shared_loop(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst, forall: &Forall) {
        let totals =
            start_totals(rewriter, &forall.reductions, &inst.regions[0].params[forall.rank..]);
        let axes: Vec<[Value; 3]> = inst.axes().collect();
        self.phase(rewriter, self.may_leave(inst), &[], |this, rewriter| {
            if fixed_extents(rewriter.old, &axes).is_some() {
                return this.share_box(rewriter, &axes, |this, rewriter, at| {
                    this.inner_iteration(rewriter, inst, at)
                });
            }
            // With dynamic extents, delinearizing would take a division, so only the last axis is
            // distributed.
            nest(rewriter, inst, forall.rank - 1, |rewriter, mut at| {
                let [start, end] = [1, 2].map(|k| rewriter.value(axes[forall.rank - 1][k]));
                let len = rewriter.builder.range_len(start, end);
                this.share_out(rewriter, len, |this, rewriter, offset| {
                    at.push(rewriter.builder.add(start, offset));
                    this.inner_iteration(rewriter, inst, &at);
                });
            });
        });
        let initial = rewriter.values(&inst.args[2 * forall.rank..]);
        let terms = Terms::new(&mut rewriter.builder);
        let totals = self.exchange.totals(&terms, &forall.reductions, &totals);
        let totals: Vec<Value> = totals.iter().map(|total| total.value).collect();
        let mut results = Vec::new();
        for (combiner, span) in Combiner::spans(&forall.reductions) {
            let builder = &mut rewriter.builder;
            results.extend(combiner.build(builder, &initial[span.clone()], &totals[span]));
        }
        rewriter.bind(&inst.results, &results);
    }

    /// Emits a loop that distributes `0..len` cyclically over the team. It is a counted one, which can be unrolled.
    fn share_out(
        &mut self,
        rewriter: &mut Rewriter<'f>,
        len: Value,
        body: impl FnOnce(&mut Self, &mut Rewriter<'f>, Value),
    ) {
        let (terms, size) = (Terms::new(&mut rewriter.builder), i128::from(self.group_size));
        let (len, scalar) = (terms.of(len), terms.of(len).scalar());
        let thread = (id(&terms, GpuId::Thread) & (size - 1)).cast(scalar);
        let trips = (len >> i128::from(size.ilog2())) + thread.lt(len & (size - 1)).cast(scalar);
        let (thread, bounds) = (thread.value, [terms.number(scalar, 0).value, trips.value]);
        let trip = rewriter.builder.open(&[scalar.into()])[0];
        let terms = Terms::new(&mut rewriter.builder);
        let number = (terms.of(trip) * size + terms.of(thread)).value;
        body(self, rewriter, number);
        let region = rewriter.builder.close(&[]);
        rewriter.builder.append(Op::For { inclusive: false }, &bounds, vec![region], &[]);
    }

    /// Distributes all points of `axes` over the team. The axes must have `fixed_extents`.
    fn share_box(
        &mut self,
        rewriter: &mut Rewriter<'f>,
        axes: &[[Value; 3]],
        body: impl FnOnce(&mut Self, &mut Rewriter<'f>, &[Value]),
    ) {
        let extents = fixed_extents(rewriter.old, axes).expect("they are fixed");
        let starts: Vec<Value> = axes.iter().map(|axis| rewriter.value(axis[1])).collect();
        let count =
            Terms::new(&mut rewriter.builder).number(Scalar::U32, extents.iter().product()).value;
        self.share_out(rewriter, count, |this, rewriter, number| {
            let terms = Terms::new(&mut rewriter.builder);
            let extents: Vec<Term> =
                extents.iter().map(|&extent| terms.number(Scalar::U32, extent)).collect();
            let at: Vec<Value> = offsets(terms.of(number), &extents)
                .into_iter()
                .zip(starts)
                .map(|(offset, start)| (offset + terms.of(start)).value)
                .collect();
            body(this, rewriter, &at);
        });
    }

    fn fill(&mut self, rewriter: &mut Rewriter<'f>, axes: &[[Value; 3]], stores: &'f Region) {
        self.phase(rewriter, false, &[], |this, rewriter| {
            this.share_box(rewriter, axes, |this, rewriter, at| {
                rewriter.bind(&axes.iter().map(|axis| axis[0]).collect::<Vec<_>>(), at);
                this.thread_region(rewriter, stores);
            });
        });
    }
}

/// The extents of `axes`, if they are positive constants whose product fits well within a `u32`.
fn fixed_extents(function: &Function, axes: &[[Value; 3]]) -> Option<Vec<i128>> {
    let bound = |value: Value| {
        function
            .values
            .constant(value)
            .filter(|bound| bound.scalar() == Scalar::U64)
            .map(|bound| bound.as_i128())
    };
    let extents: Vec<i128> = axes
        .iter()
        .map(|&[_, start, end]| Some(bound(end)? - bound(start)?).filter(|&extent| extent > 0))
        .collect::<Option<_>>()?;
    let count = extents.iter().try_fold(1_i128, |count, &extent| count.checked_mul(extent))?;
    (count < 1 << 30).then_some(extents)
}

/// Matches a nest of serial loops that only stores to distinct elements, as the initializer of a
/// local does. Returns its axes and its innermost body. A team can share such a nest like a
/// parallel loop.
fn filled_axes<'f>(
    function: &Function,
    mut inst: &'f Inst,
) -> Option<(Vec<[Value; 3]>, &'f Region)> {
    let mut axes = Vec::new();
    while inst.op == (Op::For { inclusive: false }) && inst.results.is_empty() {
        axes.extend(inst.axes());
        let body = &inst.regions[0];
        let indices: Vec<Value> = axes.iter().map(|axis| axis[0]).collect();
        if body.body.iter().all(|each| {
            matches!(each.op, Op::Store(_))
                && each.access().is_some_and(|(.., at)| at.starts_with(&indices))
        }) {
            return fixed_extents(function, &axes).map(|_| (axes, body));
        }
        [inst] = <&[Inst; 1]>::try_from(&body.body[..]).ok()?.each_ref();
    }
    None
}
