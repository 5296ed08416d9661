//! Compares the derivatives along one direction with central differences, whose own error it estimates.

use forall_ir::FaultKind;

use super::subject::Subject;
use crate::{Error, Result};

/// What an output may lose to rounding, in units of its last place.
const ROUNDING: f64 = 8.0;
/// Other steps are tried while the differences may be off by more than this part of the slope.
const SLIGHT_DOUBT: f64 = 1e-3;

const STEP_FACTOR: f64 = 7.0;
const MOST_SHRINKS: usize = 8;

/// The worst comparison along a direction.
#[derive(Clone, Copy)]
pub struct Finding {
    /// `None` for reverse mode, which weighs all outputs.
    output: Option<usize>,
    derivative: f64,
    difference: f64,
    /// How far the difference may be off.
    doubt: f64,
    /// The doubt and the size of the comparison of reverse mode, and how much of that doubt is rounding.
    pub overall_doubt: f64,
    pub overall_size: f64,
    overall_rounding: f64,
    overall_difference: f64,
}

impl Finding {
    fn gap(&self) -> f64 {
        if self.derivative.is_finite() {
            (self.derivative - self.difference).abs()
        } else {
            f64::INFINITY
        }
    }

    pub fn size(&self) -> f64 {
        self.derivative.abs().max(self.difference.abs())
    }

    /// The part of the gap that nothing explains. It is negative if there is none.
    pub fn excess(&self) -> f64 {
        self.gap() - self.doubt
    }

    pub fn is_wrong(&self) -> bool {
        self.excess() > 0.0
    }

    /// Whether a shorter step would gain nothing.
    fn has_converged(&self) -> bool {
        self.overall_doubt <= 2.0 * self.overall_rounding + SLIGHT_DOUBT * self.overall_size
    }

    /// As `GradientCheck::error` describes it.
    pub fn error(&self, greatest_size: f64) -> f64 {
        match self.gap() {
            gap if gap == 0.0 || gap.is_infinite() => gap,
            gap => gap / if self.is_wrong() { self.size() } else { greatest_size },
        }
    }

    /// `moved` is the length of the direction.
    pub fn describe(&self, subject: &Subject, moved: f64) -> String {
        let mode = if self.output.is_some() { "forward" } else { "reverse" };
        let output = subject.output_name(self.output);
        let [derivative, difference] =
            [self.derivative, self.difference].map(|slope| slope / moved + 0.0);
        format!(
            "{mode} mode gives {derivative:e} for the slope of {output}, and finite differences {difference:e}"
        )
    }
}

/// `direction` moves the inputs from the `first` on.
pub fn compare(subject: &Subject, first: usize, direction: &[f64]) -> Result<Finding> {
    compare_with_step(subject, first, direction, subject.epsilon.cbrt())
}

/// As `compare`, but it tries shorter steps against curvature, and longer ones against rounding.
pub fn compare_closely(subject: &Subject, first: usize, direction: &[f64]) -> Result<Finding> {
    let mut step = subject.epsilon.cbrt();
    let mut best = compare_with_step(subject, first, direction, step)?;
    // A step may be longer than the function's features. Then the differences change as it shrinks.
    for _ in 0..MOST_SHRINKS {
        if !best.is_wrong() && best.has_converged() {
            break;
        }
        let finer = compare_with_step(subject, first, direction, step / STEP_FACTOR)?;
        let change = (finer.overall_difference - best.overall_difference).abs();
        let agrees = change <= finer.overall_doubt + best.overall_doubt;
        if agrees && finer.has_converged() && finer.overall_doubt >= best.overall_doubt {
            break;
        }
        (best, step) = (finer, step / STEP_FACTOR);
    }
    for _ in 0..2 {
        if best.overall_rounding <= SLIGHT_DOUBT * best.overall_size {
            break;
        }
        step *= STEP_FACTOR;
        // A longer step may leave the function's domain.
        match compare_with_step(subject, first, direction, step) {
            Ok(other) if other.overall_doubt < best.overall_doubt => best = other,
            _ => break,
        }
    }
    Ok(best)
}

fn compare_with_step(
    subject: &Subject,
    first: usize,
    direction: &[f64],
    step: f64,
) -> Result<Finding> {
    let (values, tangents) = subject.evaluate(first, direction, 0.0)?;
    let near =
        [1.0, -1.0, 2.0, -2.0].map(|steps| Ok(subject.evaluate(first, direction, steps * step)?.0));
    let near = near.into_iter().collect::<Result<Vec<Vec<f64>>>>()?;
    let estimate = |(k, &value): (usize, &f64)| {
        Estimate::new([0, 1, 2, 3].map(|side| near[side][k] - value), value, step, subject.epsilon)
    };
    let estimates: Vec<Estimate> = values.iter().enumerate().map(estimate).collect();

    // An output that stays as it is brings no rounding, unless all do: then rounding may be why.
    let has_moved =
        |k: usize| estimates[k].slope != 0.0 || tangents.get(k).is_some_and(|&each| each != 0.0);
    let any_has_moved = (0..values.len()).any(has_moved);
    let mut overall = Estimate { slope: 0.0, rounding: 0.0, curvature: 0.0 };
    for k in (0..values.len()).filter(|&k| has_moved(k) || !any_has_moved) {
        let weight = subject.weights[k];
        overall.slope += weight * estimates[k].slope;
        overall.rounding += weight.abs() * estimates[k].rounding;
        overall.curvature += weight.abs() * estimates[k].curvature;
    }
    if !overall.slope.is_finite() {
        let message = "`check_gradient` needs outputs that are finite at and near these arguments";
        return Err(Error::new(FaultKind::Unsupported, message));
    }
    let terms = subject.gradient[first..].iter().zip(direction).map(|(slope, part)| slope * part);
    let derivative: f64 = terms.clone().sum();
    let size: f64 = terms.map(f64::abs).filter(|size| size.is_finite()).sum();
    // The inputs are rounded too, once they have moved.
    let of_inputs = subject.epsilon * size / step;
    overall.rounding += of_inputs;

    let finding = |output: Option<usize>, own: f64, estimate: &Estimate| Finding {
        output,
        derivative: own,
        difference: estimate.slope,
        doubt: estimate.rounding + estimate.curvature + output.map_or(0.0, |_| of_inputs),
        overall_doubt: overall.rounding + overall.curvature,
        overall_size: derivative.abs().max(overall.slope.abs()),
        overall_rounding: overall.rounding,
        overall_difference: overall.slope,
    };
    let forward = tangents.iter().enumerate().map(|(k, &own)| finding(Some(k), own, &estimates[k]));
    // Of equals it is the last, which speaks for all outputs.
    let all = forward.filter(Finding::is_wrong).chain([finding(None, derivative, &overall)]);
    let badness = |each: &Finding| if each.is_wrong() { each.error(0.0) } else { 0.0 };
    Ok(all.max_by(|a, b| badness(a).total_cmp(&badness(b))).expect("there is one"))
}

/// A slope from finite differences, and how far each of two causes may have moved it.
struct Estimate {
    slope: f64,
    rounding: f64,
    curvature: f64,
}

impl Estimate {
    /// Takes the changes of `value` at 1, -1, 2 and -2 steps.
    fn new([up, down, far_up, far_down]: [f64; 4], value: f64, step: f64, epsilon: f64) -> Self {
        let (fine, coarse) = ((up - down) / (2.0 * step), (far_up - far_down) / (4.0 * step));
        // At a kink these two agree, so it needs a test of its own. A parabola passes that.
        let kink = (4.0 * (up + down) - (far_up + far_down)).abs() / (4.0 * step);
        Self {
            slope: fine + (fine - coarse) / 3.0,
            rounding: ROUNDING * epsilon * (value.abs() + fine.abs()) / step,
            curvature: (fine - coarse).abs() + kink,
        }
    }
}
