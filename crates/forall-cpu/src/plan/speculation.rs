//! Speculation: frees a loop that can still panic from the order of its iterations.
//!
//! ```text
//!                                  has_failed = speculative forall [i, j] { body }
//! forall [i, j] { body }     =>    if has_failed { forall [i, j] { body } }
//! ```
//!
//! The CPU reports the first panic in serial order, which a reordered loop may not be the first to
//! meet. A speculative loop reports none. It keeps its checks, but one that fails only abandons it, and
//! then the original loop runs from its start and panics as the plain function would.
//!
//! That is legal if the loop reads nothing that it writes and accumulates into nothing, so that the
//! second run does just what a first would have done. Iterations after the failing one may have run,
//! which a `forall` allows. And no iteration may take far longer than the first, or one that the plain
//! function never comes to could run for ever.

use std::cell::LazyCell;

use forall_ir::analysis::{Affine, Aliases, Enclosing, InstId, Paces, is_bounded, walk_nested};
use forall_ir::passes::versions::{can_panic, candidates};
use forall_ir::{
    BinaryOp, Combiner, Forall, Function, Identity, Inst, Op, Region, Rewrite, Rewriter, Type,
};
use rustc_hash::FxHashSet;

/// `gains` says whether a later pass would reorder a loop. `None` if no loop is changed.
pub fn speculate<'f>(
    affine: &Affine<'_, 'f>,
    aliases: &Aliases,
    gains: impl Fn(&'f Inst) -> bool,
) -> Option<Function> {
    let function = affine.definitions.function;
    let paces = LazyCell::new(|| Paces::new(function));
    let can_run_twice = |forall: &Inst| {
        let written = aliases.written_in(forall);
        !forall.any(&|inst| match inst.op {
            Op::Load(_) => written.contains(&inst.args[0]) && !is_own(affine, forall, inst),
            _ => matches!(inst.op, Op::Accumulate(_)),
        })
    };
    let loops = candidates(function, false).into_iter();
    let wanted = loops.filter(|&forall| {
        can_panic(forall)
            && gains(forall)
            && can_run_twice(forall)
            && has_even_work(affine, &paces, forall)
    });
    let loops: FxHashSet<InstId> = wanted.map(InstId::of).collect();
    (!loops.is_empty()).then(|| Rewriter::run(function, &mut Speculator { loops }))
}

/// Whether the domain is bounded, and each inner loop is soon over or makes the same trips in all iterations.
fn has_even_work(affine: &Affine, paces: &Paces, forall: &Inst) -> bool {
    let inside = forall.inner_values();
    let is_fixed = |each: &Enclosing| match each {
        Enclosing::Loop(inst) => !inst.args[..2].iter().any(|bound| inside.contains(bound)),
        Enclosing::Arm(condition, _) => !inside.contains(condition),
    };
    let mut is_even = is_bounded(affine, forall);
    walk_nested(forall, &mut |inst, around| {
        is_even &= !paces.may_be_endless(inst)
            || around.iter().chain([&Enclosing::Loop(inst)]).all(is_fixed);
    });
    is_even
}

/// Whether an access is to an array that each iteration makes anew.
fn is_own(affine: &Affine, forall: &Inst, access: &Inst) -> bool {
    affine.definitions.inst(access.args[0]).is_some_and(|maker| {
        matches!(maker.op, Op::Local(_) | Op::Scratch)
            && forall.any(&|inst| std::ptr::eq(inst, maker))
    })
}

struct Speculator {
    loops: FxHashSet<InstId>,
}

impl<'f> Rewrite<'f> for Speculator {
    fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        let (Op::Forall(forall), true) = (&inst.op, self.loops.contains(&InstId::of(inst))) else {
            return rewriter.copy(inst, self);
        };
        let remark = "its iterations may be reordered, and run again in order if a check fails";
        let mut speculative = Forall { is_speculative: true, ..forall.with_remark(remark) };
        // Nothing contributes to this reduction. `run::launch` makes its result true if a check fails.
        speculative.reductions.push(Combiner::Operator(BinaryOp::Or));
        let mut args = rewriter.values(&inst.args);
        args.push(rewriter.builder.constant(false));
        let types = rewriter.builder.values.types(&args[2 * forall.rank..]);

        rewriter.open(&inst.regions[0]);
        rewriter.builder.param(Type::variable(Type::BOOL));
        rewriter.contents(&inst.regions[0], &mut Identity);
        rewriter.locate(inst);
        let builder = &mut rewriter.builder;
        let body = builder.close(&[]);
        let mut totals = builder.append(Op::Forall(speculative), &args, vec![body], &types);
        let has_failed = totals.pop().expect("it has been added");
        let has_finished = builder.not(has_failed);

        builder.open(&[]);
        rewriter.copy(inst, &mut Identity);
        let results = rewriter.values(&inst.results);
        let again = rewriter.builder.close(&results);
        let finished = Region { yields: totals, ..Region::default() };
        let results = rewriter.builder.versions(has_finished, finished, again);
        rewriter.bind(&inst.results, &results);
    }
}
