//! Makes the kinks of a function take consistent sides where their operands tie.
//!
//! `max(x, 0) + min(x, 0)` is `x`. But if each tie at 0 goes to the first operand, the slope is 2, which
//! is that of neither side. So the sides are not chosen one by one. All inputs take one tiny step in a
//! fixed *direction*, and each kink takes the side that its operands move to: it *leans*. The result
//! is the limit of the derivative along that direction, which is the derivative wherever there is one.
//!
//! # Terms
//!
//! - A *site* is an operation that has no derivative at a tie (`sites`). A *kink*, such as `abs` or `max`,
//!   has one value on both sides. A *switch*, such as a comparison or `floor`, has two.
//! - A value's *probe* is how far it moves in that step (`probes`, `direction`).
//! - The *usual* side is the first operand of `min` or `max`, or the outcome that the plain function has.
//! - A switch *flips* if it takes the other side. That is right only if the function is continuous there,
//!   so flips are tried, and kept if the outputs stay the same (`trial`, `search`).
//!
//! # Stages
//!
//! Probes cost about as much as forward mode, and most calls have no tie. So a call has up to three stages,
//! each a program of its own that is compiled when it is first needed.
//!
//! | `Stage` | What runs | When |
//! |---|---|---|
//! | `Usual` | the derivative with the usual sides, which counts ties (`watch`) | always. If it meets ties, it undoes its work |
//! | `Trial` | the leaning function, on copies (`lean`) | then. If no site leans from its usual side, `Usual` runs to its end |
//! | `Leaning` | the derivative of that on copies, and the function itself for its effects (`compose`) | otherwise |
//!
//! A function with plain calls can run only once. Its `Usual` stage leans at once, and fails where a switch
//! would have to flip.

mod compose;
mod direction;
pub mod lean;
mod probes;
mod search;
pub mod sites;
mod trial;
pub mod watch;
mod winners;

use forall_ir::passes::{blame, prepare};
use forall_ir::{Fault, FaultKind, Function, Wrt};

pub use search::{Verdict, settle};
pub use trial::{Report, Settings};

use crate::activity::{Influence, Marks};
use crate::{Derivative, Problem, normalize};
use compose::Composer;
use lean::Role;
use sites::Sites;

/// Which program of a derivative to build.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Stage {
    /// It may have one more parameter, the last: an `f32`, how many ties it tolerates. If it meets more, it
    /// fails with `FaultKind::Tie`, and only the tape and the printed text have changed.
    #[default]
    Usual,
    /// Its last parameters are the `Settings`. It returns a `Report`, and changes nothing.
    Trial,
    /// Its last parameters are the `Settings`, unless it is a reverse sweep alone.
    Leaning,
    /// All stages in one program with no further parameters, for a caller that cannot choose between them.
    Whole,
}

/// The messages of the checks that stand for no panic of the plain function.
pub const NO_CURVATURE: &str = "the second derivative leads through a point where this operation has no slope, such as a length of 0: work with the squared length there, or give the function a `#[derivative]`";
const NO_SECOND_RUN: &str = "the operands of this comparison or rounding tie, so its derivative needs a second run of the kernel, which is not possible with plain calls, with arrays of enums that it changes, or in a rule: mark the callees with `#[kernel]`, or give this function a `#[derivative]`";
const NO_SEPARATION: &str = "two values of this decomposition meet, so its derivative needs a second run of the kernel, which is not possible with plain calls, with arrays of enums that it changes, or in a rule: mark the callees with `#[kernel]`";
const UNSETTLED: &str = "several comparisons tie here, and the other side of one has no value: give its function a `#[derivative]`";

/// Tells the failure of such a check from a panic.
pub fn classify(fault: Fault) -> Fault {
    match [NO_CURVATURE, NO_SECOND_RUN, NO_SEPARATION, UNSETTLED].contains(&&*fault.message) {
        true => Fault { kind: FaultKind::Unsupported, ..fault },
        false => fault,
    }
}

/// Takes a function from `normalize::for_either_mode`. `differentiate` takes one that has no `Winner`.
pub(crate) fn build_stage(
    problem: Problem,
    derivative: Derivative,
    stage: Stage,
    differentiate: &dyn Fn(Problem) -> Result<Function, Fault>,
) -> Result<Function, Fault> {
    let sites = Sites::new(&problem, derivative)?;
    if sites.is_empty() {
        return differentiate(problem);
    }
    let composer = Composer::new(&problem, derivative);
    let lean = |role: Role| leaning(problem.clone(), derivative, role);
    Ok(match stage {
        Stage::Usual if composer.can_run_again() => {
            let function = prepare(&blame("watch", watch::count_ties(&problem.function, &sites))?)?;
            composer.with_retreat(&differentiate(Problem { function, ..problem.clone() })?)
        }
        Stage::Trial => composer.trial(&lean(Role::Trial)?.function),
        Stage::Leaning => composer.leaning(&differentiate(lean(Role::Derivative)?)?),
        Stage::Whole if composer.can_run_again() && sites.has_switches() => {
            composer.whole(&lean(Role::Trial)?.function, &differentiate(lean(Role::Derivative)?)?)
        }
        Stage::Usual | Stage::Whole => composer.only_run(&differentiate(lean(Role::OnlyRun)?)?),
    })
}

/// As `Stage::Whole`, for a derivative inside a kernel. It counts the ties first, and without any runs the usual sides.
pub(crate) fn build_inner(
    problem: Problem,
    derivative: Derivative,
    differentiate: &dyn Fn(Problem) -> Result<Function, Fault>,
) -> Result<Function, Fault> {
    let whole = build_stage(problem.clone(), derivative, Stage::Whole, differentiate)?;
    let (sites, composer) =
        (Sites::new(&problem, derivative)?, Composer::new(&problem, derivative));
    if sites.is_empty() || !composer.can_run_again() {
        return Ok(whole);
    }
    let function = prepare(&compose::with_usual_winners(&problem.function))?;
    let usual = differentiate(Problem { function, ..problem.clone() })?;
    Ok(composer.by_count(&watch::count_ties(&problem.function, &sites), &usual, &whole))
}

/// The function in which each site leans. It takes the `Settings` as its last parameters.
pub(crate) fn leaning(
    problem: Problem,
    derivative: Derivative,
    role: Role,
) -> Result<Problem, Fault> {
    // A value that only decides a comparison has no derivative, but it needs a probe.
    let problem = normalize::with_only_sums(problem, |problem| {
        let Influence { varied, matters, .. } = Influence::new(problem)?;
        let function = &problem.function;
        let is_float = |value| function.values.ty(value).has_floats();
        Ok(Marks::of(function, |value| varied.has(value) && matters.has(value) && is_float(value)))
    })?;
    let sites = Sites::new(&problem, derivative)?;
    let function = prepare(&blame("lean", lean::lean(&problem, &sites, role))?)?;
    let function = probes::compute_probes(&function, problem.wrt, sites.step)?;
    Ok(Problem { function: prepare(&blame("probes", function)?)?, ..problem })
}

/// Makes the kinks in a user's rule lean, for a second derivative, which leads through the rule. A rule has
/// a value and a slope by itself, so it may have a direction of its own. `inputs` are the numbers of its
/// parameters that vary.
pub(crate) fn leaning_rule(rule: &Function, inputs: &[usize]) -> Result<Function, Fault> {
    let wrt: Vec<Wrt> = inputs.iter().map(|&param| Wrt::without_shadow(param)).collect();
    let problem = Problem { function: rule.clone(), wrt: &wrt, outputs: Vec::new() };
    let problem = normalize::for_either_mode(problem, Derivative::Jvp)?;
    if Sites::new(&problem, Derivative::Hvp)?.is_empty() {
        return Ok(rule.clone());
    }
    let leaning = leaning(problem.clone(), Derivative::Hvp, Role::OnlyRun)?;
    Ok(Composer::new(&problem, Derivative::Hvp).only_run(&leaning.function))
}
