//! Replaces each host call by a call in the host program, and a check of its status where it stood.
//!
//! ```text
//!                                      (p, status) = host prime(k), if it is reached
//! forall i { p = foreign prime(k) } => forall i { check status == SUCCEEDED }
//! ```
//!
//! `first` or `inspector` decides whether the call is reached. One call can serve all iterations
//! because its arguments are invariant in the loop. A call whose arguments vary is refused.

use rustc_hash::FxHashSet;

use super::dry_run::Outcomes;
use super::first::call_if_first_reaches;
use super::inspector::call_those_reached;
use super::is_host_call;
use super::site::Site;
use super::slice::Slice;
use crate::analysis::structure::Structure;
use crate::passes::launch_invariants::Invariants;
use crate::{Fault, Function, Inst, Mode, Op, Rewrite, Rewriter};

/// Which calls in parallel loops to lift.
#[derive(Clone, Copy)]
pub enum Reach {
    /// Only those that all iterations reach through the same branches.
    Shared,
    Any,
}

pub fn lift_host_calls(function: &Function, reach: Reach) -> Result<Function, Fault> {
    let structure = Structure::new(function);
    let mut pass = Lifter { structure: &structure, reach, refusal: None };
    let lifted = Rewriter::run(function, &mut pass);
    pass.refusal.map_or(Ok(lifted), Err)
}

struct Lifter<'s, 'f> {
    structure: &'s Structure<'f>,
    reach: Reach,
    refusal: Option<Fault>,
}

impl<'f> Rewrite<'f> for Lifter<'_, 'f> {
    fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        if let Some(site) = Site::new(rewriter, inst) {
            let args = rewriter.values(&inst.args);
            let passes = rewriter.builder.constant(true);
            let outcome = site.call(&mut rewriter.builder, &args, passes);
            site.check_outcome(rewriter, &outcome);
        } else if matches!(inst.op, Op::Forall(_)) && inst.any(&is_host_call) {
            self.launch(rewriter, inst);
        } else {
            rewriter.copy(inst, self);
        }
    }
}

impl<'f> Lifter<'_, 'f> {
    fn launch(&mut self, rewriter: &mut Rewriter<'f>, forall: &'f Inst) {
        let mut invariants = Invariants::new(self.structure, forall);
        let mut sites = Vec::new();
        forall.walk(&mut |inst| sites.extend(Site::new(rewriter, inst)));
        let mut outcomes = Outcomes::default();
        let mut slice = None;
        let mut are_plain = false;
        match (sites.iter().find(|site| !invariants.are_invariant(&site.inst.args)), self.reach) {
            (Some(varying), _) => drop(self.refusal.get_or_insert(varying.refusal())),
            (None, Reach::Shared) => {
                for site in &sites {
                    rewriter.locate(site.inst);
                    if let Some(values) =
                        call_if_first_reaches(rewriter, &invariants, &outcomes, site)
                    {
                        outcomes.add(&mut rewriter.builder, &mut invariants, site.inst, values);
                    }
                }
            }
            // An inspector would have to run the plain calls, since any of them may panic, but none
            // may run twice.
            (None, Reach::Any) if forall.has_plain_call() => are_plain = true,
            (None, Reach::Any) => {
                let slice = slice.insert(Slice::new(&invariants, usize::MAX, FxHashSet::default()));
                outcomes = call_those_reached(rewriter, &mut invariants, &sites, slice);
            }
        }
        rewriter.copy(forall, &mut Executor { sites: &sites, outcomes, slice, are_plain });
    }
}

/// Copies the original loop, and replaces its host calls by their outcomes.
struct Executor<'a, 'f> {
    sites: &'a [Site<'f>],
    outcomes: Outcomes,
    /// The slice that the inspector has run, if there is one.
    slice: Option<Slice<'f>>,
    are_plain: bool,
}

impl<'f> Rewrite<'f> for Executor<'_, 'f> {
    fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        let site = || self.sites.iter().find(|site| std::ptr::eq(site.inst, inst)).expect("a call");
        let op = match inst.op {
            Op::Foreign(_) if let Some(outcome) = self.outcomes.of(inst) => {
                return site().check_outcome(rewriter, outcome);
            }
            Op::Foreign(_) if self.are_plain => site().plain_call(rewriter),
            // Round exactly as the inspector did, so that both take the same branches.
            Op::Binary(op, Mode::Fast)
                if self.slice.as_ref().is_some_and(|each| each.has(inst)) =>
            {
                Op::Binary(op, Mode::Plain)
            }
            _ => inst.op.clone(),
        };
        rewriter.copy_as(op, inst, self);
    }
}
