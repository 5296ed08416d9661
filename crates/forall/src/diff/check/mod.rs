//! Compares both modes with finite differences: which directions are tried, and what is reported.

mod copies;
mod differences;
mod subject;

use std::fmt;
use std::ops::Range;

use forall_ir::FaultKind;

use super::Diff;
use crate::{Error, Result, Rng};
use differences::Finding;
use subject::Subject;

/// Up to this many floats of an argument are tried one by one. With more, halves of a direction are.
const FEW_INPUTS: usize = 64;
const DIRECTIONS: usize = 3;
/// Finite differences tell nothing if they may be off by more than this part of a slope.
const MOST_DOUBT: f64 = 0.1;

/// What [`Diff::check_gradient`] has found. Its `Display` names the worst element.
#[derive(Clone, Debug)]
pub struct GradientCheck {
    error: f64,
    worst: String,
}

impl GradientCheck {
    /// The greatest gap between a derivative and finite differences, relative to the greater of the two.
    /// A gap that rounding or curvature explains is relative to the greatest slope instead.
    ///
    /// It is 1 for a missing term. For a right derivative it is about 1e-10 in `f64`, and 1e-4 in `f32`.
    pub fn error(&self) -> f64 {
        self.error
    }
}

impl fmt::Display for GradientCheck {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "relative error {:.1e}; {}", self.error, self.worst)
    }
}

impl<R> Diff<'_, R> {
    /// Compares forward and reverse mode with finite differences, for each `wrt` argument by itself, along
    /// directions from a fixed seed. It runs the kernel up to some hundreds of times for each, on copies: no argument or shadow changes.
    ///
    /// ```
    /// # use forall::prelude::*;
    /// #[kernel]
    /// fn wave(x: f64, k: f64) -> f64 {
    ///     (k * x).sin()
    /// }
    ///
    /// let check = wave::diff(wrt(0.3, &mut 0.0), wrt(2.0, &mut 0.0)).check_gradient()?;
    /// assert!(check.error() < 1e-6, "{check}");
    /// # Ok::<(), forall::Error>(())
    /// ```
    ///
    /// # Errors
    /// If a derivative cannot be made, if the kernel fails at or near these arguments, if there is no
    /// float to vary or to compare, or if finite differences cannot tell an argument's slopes from their own error.
    pub fn check_gradient(mut self) -> Result<GradientCheck> {
        self.call.arguments.objects.is_running = true;
        let mut rng = Rng::new(0, 0);
        let subject = Subject::new(&mut self.call, &mut rng)?;
        let check = |inputs: Range<usize>| ArgumentCheck::new(&subject, inputs, &mut rng);
        verdict(&subject, &subject.arguments().map(check).collect::<Result<Vec<_>>>()?)
    }
}

/// Of either sign, and not small.
fn random(rng: &mut Rng) -> f64 {
    let uniform = rng.uniform::<f64>() - 0.5;
    uniform + 0.5_f64.copysign(uniform)
}

/// The comparisons for the floats of one argument, or of one field of a struct.
struct ArgumentCheck {
    inputs: Range<usize>,
    /// Along directions that move all of them.
    wholes: Vec<Finding>,
    /// With the number of the one input that has moved, and how far.
    elements: Vec<(Finding, usize, f64)>,
}

impl ArgumentCheck {
    fn new(subject: &Subject, inputs: Range<usize>, rng: &mut Rng) -> Result<Self> {
        let mut this = Self { inputs: inputs.clone(), wholes: Vec::new(), elements: Vec::new() };
        for round in 0..DIRECTIONS {
            let part = |input: usize| match subject.size(input) * random(rng) {
                // Uphill, the slopes add up, and so stand out from the rounding of a large sum.
                part if round == 0 && subject.gradient[input] != 0.0 => {
                    part.copysign(subject.gradient[input])
                }
                part => part,
            };
            let direction: Vec<f64> = inputs.clone().map(part).collect();
            let parts =
                |range: &Range<usize>| &direction[range.start - inputs.start..][..range.len()];
            let whole = differences::compare_closely(subject, inputs.start, &direction)?;
            this.wholes.push(whole);
            if round > 0 && (inputs.len() <= FEW_INPUTS || !whole.is_wrong()) {
                continue;
            }
            let mut suspects = inputs.clone();
            while inputs.len() > FEW_INPUTS && suspects.len() > 1 {
                let middle = suspects.start.midpoint(suspects.end);
                let [first, second] = [suspects.start..middle, middle..suspects.end];
                let [a, b] = [&first, &second]
                    .map(|half| differences::compare(subject, half.start, parts(half)));
                suspects = if a?.excess() >= b?.excess() { first } else { second };
            }
            for input in suspects {
                let part = parts(&(input..input + 1));
                this.elements.push((
                    differences::compare_closely(subject, input, part)?,
                    input,
                    part[0],
                ));
            }
        }
        Ok(this)
    }
}

fn verdict(subject: &Subject, checks: &[ArgumentCheck]) -> Result<GradientCheck> {
    let wholes =
        || checks.iter().flat_map(|check| check.wholes.iter().map(move |each| (each, check)));
    let elements = || checks.iter().flat_map(|check| &check.elements);
    let findings = || wholes().map(|each| each.0).chain(elements().map(|each| &each.0));
    if !findings().any(Finding::is_wrong) {
        // An argument may well have no slope. Then a slope like those of the others must have shown.
        let slopes =
            subject.gradient.iter().enumerate().map(|(k, slope)| slope.abs() * subject.size(k));
        let steepest = slopes.fold(0.0, f64::max);
        let tells =
            |each: &Finding| each.overall_doubt <= MOST_DOUBT * each.overall_size.max(steepest);
        if let Some(check) = checks.iter().find(|check| !check.wholes.iter().any(tells)) {
            let name = subject.argument_name(check.inputs.start);
            let message = format!(
                "`check_gradient` cannot tell the slopes in `{name}` from rounding or a kink here: check in `f64`, or at other arguments"
            );
            return Err(Error::new(FaultKind::Unsupported, message));
        }
    }
    let greatest =
        findings().map(Finding::size).filter(|size| size.is_finite()).fold(0.0, f64::max);
    let compare = |a: &Finding, b: &Finding| {
        a.is_wrong().cmp(&b.is_wrong()).then(a.error(greatest).total_cmp(&b.error(greatest)))
    };
    let (element, input, moved) = elements().max_by(|a, b| compare(&a.0, &b.0)).expect("an input");
    let (whole, check) = wholes().max_by(|a, b| compare(a.0, b.0)).expect("an input");
    let name = subject.input_name(*input);
    let mut worst = format!("the worst element is `{name}`: {}", element.describe(subject, *moved));
    let mut error = element.error(greatest);
    if compare(whole, element).is_gt() {
        error = whole.error(greatest);
        let name = subject.argument_name(check.inputs.start);
        worst = format!("along a direction in `{name}`, {}; {worst}", whole.describe(subject, 1.0));
    }
    Ok(GradientCheck { error, worst })
}
