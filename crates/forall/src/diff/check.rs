//! Compares both modes with finite differences.

use std::fmt;

use forall_autodiff::Derivative;
use forall_ir::{Access, FaultKind, Scalar, Shadow, Type};
use forall_lower::Entry;
use forall_runtime::{Executable, Tape};

use super::Diff;
use super::copies::{Datum, Outcome, Spot, copy_out, run};
use crate::{Error, Result, Rng};

/// Up to this many inputs are tried one by one. With more, halves of a random direction are.
const FEW_INPUTS: usize = 64;
const DIRECTIONS: usize = 3;
/// What an output may lose to rounding, in units of its last place.
const ROUNDING: f64 = 8.0;

/// Finite differences tell nothing if they may be off by more than this part of a slope.
const MOST_DOUBT: f64 = 0.1;

/// What [`Diff::check_gradient`] has found. Its `Display` names the worst element.
#[derive(Clone, Debug)]
pub struct GradientCheck {
    error: f64,
    worst: String,
}

impl GradientCheck {
    /// The greatest relative error, less what rounding and curvature explain of it. It is at or near
    /// 0 for a right derivative, and near 1 for a missing term.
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
    /// Compares forward and reverse mode with finite differences, along directions from a fixed seed.
    /// It runs the kernel up to some hundreds of times, on copies: no argument or shadow changes.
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
    /// float to vary or to compare, or if finite differences cannot tell the slopes from their own error.
    pub fn check_gradient(mut self) -> Result<GradientCheck> {
        let device = self.call.device()?;
        let mut compile = |kind: Derivative| {
            self.details().kind = kind;
            self.call.program.compiled(&device)
        };
        let programs = [
            compile(Derivative::Jvp)?,
            compile(Derivative::Record)?,
            compile(Derivative::Reverse)?,
        ];
        let entry =
            forall_runtime::with_deep_stack(|| self.call.program.lowered(device.platform()))
                .map_err(Error::from_fault)?;
        let function = &entry.function;
        let _visits = self.call.arguments.visit_lenders();
        let frame = &self.call.arguments.frame;
        // SAFETY: these are the function's arguments.
        let arguments = unsafe {
            copy_out(frame, &function.values.types(&function.body.params), &frame.arguments)
        }?;
        Checker::new(&entry, arguments, programs)?.check()
    }
}

/// A float of an argument, by parameter, and the same float of its shadow.
#[derive(Clone, Copy)]
struct Input {
    wrt: usize,
    own: (usize, Spot),
    shadow: (usize, Spot),
}

/// One comparison.
#[derive(Clone, Copy, Default)]
struct Finding {
    /// `None` for reverse mode, which weighs all outputs.
    output: Option<usize>,
    derivative: f64,
    difference: f64,
    /// The part of their gap that nothing explains.
    excess: f64,
    /// Whether a wrong derivative would have shown.
    is_telling: bool,
}

impl Finding {
    fn new(output: Option<usize>, derivative: f64, [difference, doubt]: [f64; 2]) -> Self {
        let excess = if derivative.is_finite() {
            ((derivative - difference).abs() - doubt).max(0.0)
        } else {
            f64::INFINITY
        };
        let size = derivative.abs().max(difference.abs());
        let is_telling = excess > 0.0 || size == 0.0 || doubt <= MOST_DOUBT * size;
        Self { output, derivative, difference, excess, is_telling }
    }

    fn error(self) -> f64 {
        if self.excess == 0.0 || self.excess.is_infinite() {
            self.excess
        } else {
            self.excess / self.derivative.abs().max(self.difference.abs())
        }
    }
}

struct Checker<'a> {
    entry: &'a Entry,
    arguments: Vec<Datum>,
    jvp: &'a dyn Executable,
    result_types: Vec<Type>,
    inputs: Vec<Input>,
    /// The outputs are the floats of the results, then those of the `&mut` arguments.
    results: Vec<(usize, Spot)>,
    output_names: Vec<String>,
    /// The seed of each output, and the gradient for that.
    weights: Vec<f64>,
    gradient: Vec<f64>,
    epsilon: f64,
    rng: Rng,
}

impl<'a> Checker<'a> {
    fn new(
        entry: &'a Entry,
        arguments: Vec<Datum>,
        [jvp, record, reverse]: [&'a dyn Executable; 3],
    ) -> Result<Self> {
        let result_types = entry.function.values.types(&entry.function.body.yields);
        // SAFETY: they are the kernel's own arguments.
        let Outcome { results: mut seeds, tape, .. } =
            unsafe { run(record, arguments.clone(), Tape::default(), &result_types) }?;
        let mut inputs = Vec::new();
        for (number, wrt) in entry.wrt.iter().enumerate() {
            inputs.extend(arguments[wrt.param].floats().into_iter().map(|spot| {
                let shadow = match &wrt.shadow {
                    &Shadow::Param(param) => (param, spot),
                    Shadow::Element { param, field, indices } => {
                        (*param, arguments[*param].spot(*field, indices))
                    }
                };
                Input { wrt: number, own: (wrt.param, spot), shadow }
            }));
        }
        let results: Vec<(usize, Spot)> = seeds
            .iter()
            .enumerate()
            .flat_map(|(k, seed)| seed.floats().into_iter().map(move |spot| (k, spot)))
            .collect();
        let name = |&(k, spot): &(usize, Spot)| match seeds.len() {
            1 => format!("the result{}", seeds[k].describe(spot)),
            _ => format!("part {k} of the result{}", seeds[k].describe(spot)),
        };
        let is_single = inputs
            .iter()
            .map(|input| input.own)
            .chain(results.iter().copied())
            .any(|(_, spot)| spot.scalar == Scalar::F32);
        let mut this = Self {
            output_names: results.iter().map(name).collect(),
            epsilon: if is_single { f32::EPSILON.into() } else { f64::EPSILON },
            weights: Vec::new(),
            gradient: Vec::new(),
            rng: Rng::new(0, 0),
            entry,
            arguments,
            jvp,
            result_types,
            inputs,
            results,
        };
        let changed: Vec<String> =
            this.changed().map(|input| format!("the final {}", this.name(input))).collect();
        this.output_names.extend(changed);
        if this.inputs.is_empty() || this.output_names.is_empty() {
            return Err(Error::new(
                FaultKind::Unsupported,
                "`check_gradient` needs a float in a `wrt` argument, and one in the result or in a `&mut` `wrt` argument",
            ));
        }

        this.weights = (0..this.output_names.len())
            .map(|k| if k == 0 { 1.0 } else { this.random() })
            .collect();
        let mut seeded = this.with_shadows(&vec![0.0; this.inputs.len()]);
        let mut weights = this.weights.iter().copied();
        this.results
            .iter()
            .zip(&mut weights)
            .for_each(|(&(k, spot), weight)| seeds[k].set(spot, weight));
        this.changed()
            .zip(weights)
            .for_each(|(input, weight)| seeded[input.shadow.0].set(input.shadow.1, weight));
        seeded.extend(seeds);
        // SAFETY: they are the kernel's arguments, then a seed for each result, and the tape is theirs.
        let after = unsafe { run(reverse, seeded, tape, &[]) }?.arguments;
        this.gradient =
            this.inputs.iter().map(|input| after[input.shadow.0].get(input.shadow.1)).collect();
        Ok(this)
    }

    /// Of either sign, and not small.
    fn random(&mut self) -> f64 {
        let uniform = self.rng.uniform::<f64>() - 0.5;
        uniform + 0.5_f64.copysign(uniform)
    }

    fn changed(&self) -> impl Iterator<Item = Input> {
        self.inputs
            .iter()
            .copied()
            .filter(|input| self.entry.wrt[input.wrt].access == Access::Mutable)
    }

    fn name(&self, input: Input) -> String {
        format!(
            "`{}{}`",
            self.entry.wrt[input.wrt].name,
            self.arguments[input.own.0].describe(input.own.1)
        )
    }

    fn value(&self, input: &Input) -> f64 {
        self.arguments[input.own.0].get(input.own.1)
    }

    fn with_shadows(&self, direction: &[f64]) -> Vec<Datum> {
        let mut arguments = self.arguments.clone();
        self.inputs
            .iter()
            .zip(direction)
            .for_each(|(input, &part)| arguments[input.shadow.0].set(input.shadow.1, part));
        arguments
    }

    /// The outputs and their tangents, `step` along `direction`.
    fn evaluate(&self, direction: &[f64], step: f64) -> Result<[Vec<f64>; 2]> {
        let mut arguments = self.with_shadows(direction);
        for (input, part) in self.inputs.iter().zip(direction) {
            arguments[input.own.0].set(input.own.1, self.value(input) + step * part);
        }
        let types = [&self.result_types[..], &self.result_types].concat();
        // SAFETY: only floats differ from the kernel's own arguments.
        let Outcome { results, arguments, .. } =
            unsafe { run(self.jvp, arguments, Tape::default(), &types) }?;
        Ok([false, true].map(|is_tangent| {
            let first = usize::from(is_tangent) * self.result_types.len();
            let changed = self
                .changed()
                .map(|input| if is_tangent { input.shadow } else { input.own })
                .map(|(param, spot)| arguments[param].get(spot));
            self.results
                .iter()
                .map(|&(k, spot)| results[first + k].get(spot))
                .chain(changed)
                .collect()
        }))
    }

    /// The worst comparison along a direction.
    fn probe(&self, direction: &[f64]) -> Result<Finding> {
        let step = self.epsilon.cbrt();
        let [values, tangents] = self.evaluate(direction, 0.0)?;
        let near = [1.0, -1.0, 2.0, -2.0]
            .map(|steps| self.evaluate(direction, steps * step).map(|[values, _]| values));
        let near = near.into_iter().collect::<Result<Vec<Vec<f64>>>>()?;
        let (mut findings, mut weighted) = (Vec::new(), [0.0; 2]);
        for (k, (value, tangent)) in values.into_iter().zip(tangents).enumerate() {
            let [fine, coarse] = [
                (near[0][k] - near[1][k]) / (2.0 * step),
                (near[2][k] - near[3][k]) / (4.0 * step),
            ];
            let doubt =
                (fine - coarse).abs() + ROUNDING * self.epsilon * (value.abs() + fine.abs()) / step;
            findings.push(Finding::new(Some(k), tangent, [fine, doubt]));
            let has_moved = fine != 0.0 || tangent != 0.0;
            weighted = [
                weighted[0] + self.weights[k] * fine,
                weighted[1] + self.weights[k].abs() * doubt * f64::from(has_moved),
            ];
        }
        if !weighted[0].is_finite() {
            return Err(Error::new(
                FaultKind::Unsupported,
                "`check_gradient` needs outputs that are finite at and near these arguments",
            ));
        }
        let terms = self
            .gradient
            .iter()
            .zip(direction)
            .filter(|(_, part)| **part != 0.0)
            .map(|(gradient, part)| gradient * part);
        weighted[1] += ROUNDING * self.epsilon * terms.clone().map(f64::abs).sum::<f64>();
        findings.push(Finding::new(None, terms.sum(), weighted));
        // Of equals it is the last, which speaks for all outputs.
        Ok(findings
            .into_iter()
            .max_by(|a, b| a.error().total_cmp(&b.error()))
            .expect("there is one"))
    }

    fn check(mut self) -> Result<GradientCheck> {
        let count = self.inputs.len();
        let (mut error, mut worst, mut is_telling) = (0.0_f64, None, false);
        for round in 0..DIRECTIONS {
            // Each input moves by a part of its own size.
            let size = |k: usize| {
                Some(self.value(&self.inputs[k]).abs()).filter(|&size| size > 0.0).unwrap_or(1.0)
            };
            let sizes: Vec<f64> = (0..count).map(size).collect();
            let mut direction: Vec<f64> =
                sizes.into_iter().map(|size| size * self.random()).collect();
            if round == 0 {
                // Uphill, the slopes add up, and so stand out from the rounding of a large sum.
                direction
                    .iter_mut()
                    .zip(&self.gradient)
                    .filter(|(_, slope)| **slope != 0.0)
                    .for_each(|(part, &slope)| *part = part.copysign(slope));
            }
            let along = |part: std::ops::Range<usize>| {
                let only: Vec<f64> = (0..count)
                    .map(|k| if part.contains(&k) { direction[k] } else { 0.0 })
                    .collect();
                self.probe(&only)
            };
            let whole = along(0..count)?;
            (error, is_telling) = (error.max(whole.error()), is_telling || whole.is_telling);
            let mut suspects = 0..count;
            while count > FEW_INPUTS && suspects.len() > 1 {
                let middle = suspects.start.midpoint(suspects.end);
                let [first, second] = [suspects.start..middle, middle..suspects.end];
                suspects = if along(first.clone())?.excess >= along(second.clone())?.excess {
                    first
                } else {
                    second
                };
            }
            for k in suspects.filter(|_| round == 0 || count > FEW_INPUTS) {
                let finding = along(k..k + 1)?;
                if worst.is_none_or(|(.., other): (usize, f64, Finding)| {
                    finding.error() > other.error()
                }) {
                    worst = Some((k, direction[k], finding));
                }
            }
        }
        let (input, moved, finding) = worst.expect("there is an input");
        if !is_telling && finding.excess == 0.0 {
            return Err(Error::new(
                FaultKind::Unsupported,
                "`check_gradient` cannot tell the slopes here from rounding or a kink: check in `f64`, or at other arguments",
            ));
        }
        let (mode, output) = match finding.output {
            Some(k) => ("forward", &*self.output_names[k]),
            None if self.output_names.len() == 1 => ("reverse", &*self.output_names[0]),
            None => ("reverse", "a weighted sum of the outputs"),
        };
        let (name, derivative, difference) =
            (self.name(self.inputs[input]), finding.derivative / moved, finding.difference / moved);
        let worst = format!(
            "the worst element is {name}: {mode} mode gives {derivative:e} for the slope of {output}, and finite differences {difference:e}"
        );
        Ok(GradientCheck { error: error.max(finding.error()), worst })
    }
}
