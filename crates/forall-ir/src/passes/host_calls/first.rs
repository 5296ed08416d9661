//! Hoists a host call out of a parallel loop, if all iterations take the same branches to it.
//!
//! ```text
//!                                      (p, status) = if 0 < n { host prime(k, 0 < len) }
//! forall i in 0..n {                   forall i in 0..n {
//!     check i < len              =>        check i < len
//!     p = foreign prime(k)                 check status == SUCCEEDED
//! }                                    }
//! ```
//!
//! The last operand of `host` says whether the first iteration passes the checks before the call.
//! If it does not, the call is skipped.
//!
//! This is legal because the branch conditions and loop bounds around the call are invariant. In
//! serial order, either the first iteration reaches the call, or it panics before it, or no
//! iteration gets there. So a dry run of the first iteration decides.

use rustc_hash::FxHashSet;

use super::dry_run::{DryRun, Outcomes, Privatized};
use super::is_host_call;
use super::site::Site;
use super::slice::Slice;
use crate::analysis::structure::controls;
use crate::passes::launch_invariants::{Invariants, Step};
use crate::{Inst, Op, Rewrite, Rewriter, Type, Value, ValueList};

/// Emits the hoisted call, and returns its results and its status. `None` if the first iteration
/// does not decide whether the call is reached.
pub fn call_if_first_reaches<'f>(
    rewriter: &mut Rewriter<'f>,
    invariants: &Invariants<'_, 'f>,
    outcomes: &Outcomes,
    site: &Site<'f>,
) -> Option<ValueList> {
    let way = invariants.way_to(site.inst);
    let is_unknown =
        |inst: &Inst| inst.plain().is_some() || is_host_call(inst) && outcomes.of(inst).is_none();
    let is_shared = |step: &Step| {
        step.outer.op != Op::While
            && invariants.are_invariant(controls(step.outer))
            && !step.before.iter().any(|inst| inst.any(&is_unknown))
    };
    if !way.iter().all(is_shared) {
        return None;
    }
    let (args, are_valid) = invariants.arguments(rewriter, site.inst)?;
    let may_run = invariants.may_lead_to(rewriter, site.inst);
    rewriter.builder.open_arm(may_run, true);
    let end = invariants.structure.position(site.inst);
    let slice = Slice::new(invariants, end, FxHashSet::default());
    let run_dry = |rewriter: &mut Rewriter<'f>, slice: &Slice<'f>| {
        ValueList::from_slice(&[passes_checks(rewriter, invariants, outcomes, slice, &way)])
    };
    // Proving a check costs more than running it once, but less than running it in a loop.
    let passes = match way.iter().flat_map(|step| step.before).any(|inst| has_loop(&slice, inst)) {
        true => slice.with_proofs(rewriter, invariants, end, run_dry),
        false => run_dry(rewriter, &slice),
    };
    let passes = rewriter.builder.and(passes[0], are_valid);
    let outcome = site.call(&mut rewriter.builder, &args, passes);
    Some(rewriter.builder.close_or_zeros(may_run, &outcome))
}

fn has_loop(slice: &Slice, inst: &Inst) -> bool {
    inst.any(&|inner| inner.op.is_loop() && slice.has(inner))
}

/// Emits a dry run along `way`, the path to the call, in the first trip of each enclosing loop.
/// Returns whether all checks on that path pass.
fn passes_checks<'f>(
    rewriter: &mut Rewriter<'f>,
    invariants: &Invariants<'_, 'f>,
    outcomes: &Outcomes,
    slice: &Slice<'f>,
    way: &[Step<'f>],
) -> Value {
    let privatized = Privatized::new(rewriter, invariants, slice);
    let stop = rewriter.builder.variable("stop", Type::INDEX);
    let mut dry_run = DryRun {
        structure: invariants.structure,
        slice,
        privatized: &privatized,
        outcomes,
        stop,
        most_trips: None,
    };
    for &Step { outer, region, before } in way {
        let args = rewriter.values(&outer.args);
        let rank = outer.axes().count();
        rewriter.bind(&region.params, &[&args[..rank], &args[2 * rank..]].concat());
        for inst in before {
            rewriter.locate(inst);
            dry_run.inst(rewriter, inst);
        }
    }
    let passes = dry_run.is_running(&mut rewriter.builder);
    privatized.restore_bindings(rewriter);
    passes
}
