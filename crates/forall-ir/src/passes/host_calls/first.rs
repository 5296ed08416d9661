//! Runs a host call ahead of its loop, where all iterations take the same branches to it.
//!
//! Then either the first iteration reaches it, or plain Rust never does.
//!
//! ```text
//!                                      (p, status) = if 0 < n { host prime(k, 0 < len) }
//! forall i in 0..n {                   forall i in 0..n {
//!     check i < len              =>        check i < len
//!     p = foreign prime(k)                 check status == SUCCEEDED
//! }                                    }
//! ```

use rustc_hash::FxHashSet;

use super::is_host_call;
use super::rehearsal::{Outcomes, Rehearsal, Stage};
use super::site::Site;
use super::slice::Slice;
use crate::analysis::structure::controls;
use crate::passes::launch_invariants::{Invariants, Step};
use crate::{Inst, Op, Rewrite, Rewriter, Type, Value, ValueList};

/// Gives the call's results and status. `None` if the first iteration cannot tell.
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
    let rehearse = |rewriter: &mut Rewriter<'f>, slice: &Slice<'f>| {
        ValueList::from_slice(&[passes_checks(rewriter, invariants, outcomes, slice, &way)])
    };
    // A proof costs more than a check, but less than a loop of them.
    let passes = match way.iter().flat_map(|step| step.before).any(|inst| has_loop(&slice, inst)) {
        true => slice.with_proofs(rewriter, invariants, end, rehearse),
        false => rehearse(rewriter, &slice),
    };
    let passes = rewriter.builder.and(passes[0], are_valid);
    let outcome = site.call(&mut rewriter.builder, &args, passes);
    Some(rewriter.builder.close_or_zeros(may_run, &outcome))
}

fn has_loop(slice: &Slice, inst: &Inst) -> bool {
    inst.any(&|inner| inner.op.is_loop() && slice.has(inner))
}

/// Runs the first trip of each loop on the way, up to its end.
fn passes_checks<'f>(
    rewriter: &mut Rewriter<'f>,
    invariants: &Invariants<'_, 'f>,
    outcomes: &Outcomes,
    slice: &Slice<'f>,
    way: &[Step<'f>],
) -> Value {
    let stage = Stage::set(rewriter, invariants, slice);
    let stop = rewriter.builder.variable("stop", Type::INDEX);
    let mut rehearsal = Rehearsal {
        structure: invariants.structure,
        slice,
        stage: &stage,
        outcomes,
        stop,
        most_trips: None,
    };
    for &Step { outer, region, before } in way {
        let (args, rank) = (rewriter.values(&outer.args), outer.axes().count());
        rewriter.bind(&region.params, &[&args[..rank], &args[2 * rank..]].concat());
        for inst in before {
            rewriter.locate(inst);
            rehearsal.inst(rewriter, inst);
        }
    }
    let passes = rehearsal.is_running(&mut rewriter.builder);
    stage.strike(rewriter);
    passes
}
