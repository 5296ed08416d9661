//! The kernel under a check, as a function from a list of floats to another.

use std::ops::Range;

use forall_autodiff::Derivative;
use forall_ir::{Access, FaultKind, Parameter, Scalar, Shadow, Type};
use forall_runtime::{Tape, with_deep_stack};

use super::copies::{Datum, Outcome, Spot, copy_out, run};
use super::random;
use crate::program::Program;
use crate::{Call, Device, Error, ErrorKind, Result, Rng};

/// A float of an argument, by parameter, and the same float of its shadow.
#[derive(Clone, Copy)]
struct Input {
    own: (usize, Spot),
    shadow: (usize, Spot),
    is_output: bool,
}

pub struct Subject {
    device: Device,
    /// Forward mode. It is the recording if only reverse mode has a rule.
    program: Program,
    has_tangents: bool,
    arguments: Vec<Datum>,
    parameters: Vec<Parameter>,
    inputs: Vec<Input>,
    /// The outputs are the floats of the results, then those of the `&mut` arguments.
    result_floats: Vec<(usize, Spot)>,
    result_types: Vec<Type>,
    /// The seed of each output, the results in that shape, and the gradient for those seeds.
    pub weights: Vec<f64>,
    seeds: Vec<Datum>,
    pub gradient: Vec<f64>,
    pub epsilon: f64,
}

impl Subject {
    pub fn new(call: &mut Call<()>, rng: &mut Rng) -> Result<Self> {
        let device = call.device()?;
        let [jvp, record, reverse] = [Derivative::Jvp, Derivative::Record, Derivative::Reverse]
            .map(|kind| {
                let mut program = call.program.clone();
                program.derivative.iter_mut().for_each(|derivative| derivative.kind = kind);
                program
            });
        record.compiled(&device)?;
        let has_tangents = match jvp.compiled(&device) {
            Err(error) if error.kind() == ErrorKind::Unsupported => false,
            outcome => outcome.map(|_| true)?,
        };
        let entry =
            with_deep_stack(|| record.lowered(device.platform())).map_err(Error::from_fault)?;
        if !entry.half_shadows.is_empty() {
            let message = "an `f16` or a `bf16` has too few digits for finite differences";
            return Err(Error::new(forall_ir::FaultKind::Unsupported, message));
        }
        let function = &entry.function;
        let _visits = call.arguments.visit_lenders();
        let (frame, types) = (&call.arguments.frame, function.values.types(&function.body.params));
        // SAFETY: these are the function's arguments.
        let arguments = unsafe { copy_out(frame, &types, &frame.arguments) }?;
        let result_types = function.values.types(&function.body.yields);
        // SAFETY: as above.
        let Outcome { results: seeds, tape, .. } =
            unsafe { run(&record, &device, arguments.clone(), Tape::default(), &result_types) }?;

        let mut inputs = Vec::new();
        for wrt in &entry.wrt {
            inputs.extend(arguments[wrt.param].floats().into_iter().map(|spot| {
                let shadow = match &wrt.shadow {
                    &Shadow::Param(param) => (param, spot),
                    Shadow::Element { param, field, indices } => {
                        (*param, arguments[*param].spot(*field, indices))
                    }
                };
                Input { own: (wrt.param, spot), shadow, is_output: wrt.access == Access::Mutable }
            }));
        }
        for (shadow, element) in &entry.enum_shadows {
            inputs.retain(|&Input { shadow: (param, spot), .. }| {
                param != shadow.param || arguments[param].has(element, spot)
            });
        }
        let floats =
            |(k, seed): (usize, &Datum)| seed.floats().into_iter().map(move |spot| (k, spot));
        let result_floats: Vec<(usize, Spot)> = seeds.iter().enumerate().flat_map(floats).collect();
        let outputs = result_floats.len() + inputs.iter().filter(|input| input.is_output).count();
        if inputs.is_empty() || outputs == 0 {
            let message = "`check_gradient` needs a float in a `wrt` argument, and one in the result or in a `&mut` `wrt` argument";
            return Err(Error::new(FaultKind::Unsupported, message));
        }
        let mut spots = inputs.iter().map(|input| input.own).chain(result_floats.iter().copied());
        let is_single = spots.any(|(_, spot)| spot.scalar == Scalar::F32);

        let wanted = &record.derivative.as_ref().expect("it is a derivative").inputs;
        let mut parameters =
            forall_lower::parameters(record.kernel, &record.argument_types(), &wanted.wrt);
        // An array given to `Diff::wrt` has no name but those of its borrowers.
        for borrow in
            wanted.borrows_in(function).iter().rev().filter(|borrow| borrow.first.is_none())
        {
            parameters[borrow.lender].name = parameters[borrow.borrower].name.clone();
        }
        let mut this = Self {
            device,
            program: if has_tangents { jvp } else { record },
            has_tangents,
            arguments,
            parameters,
            inputs,
            result_floats,
            result_types,
            weights: (0..outputs).map(|k| if k == 0 { 1.0 } else { random(rng) }).collect(),
            seeds,
            gradient: Vec::new(),
            epsilon: if is_single { f32::EPSILON.into() } else { f64::EPSILON },
        };
        this.gradient = this.reverse(&reverse, tape)?;
        Ok(this)
    }

    fn reverse(&mut self, program: &Program, tape: Tape) -> Result<Vec<f64>> {
        let mut seeded = self.with_shadows(0, &[]);
        let mut weights = self.weights.iter().copied();
        for (&(k, spot), weight) in self.result_floats.iter().zip(&mut weights) {
            self.seeds[k].set(spot, weight);
        }
        for (input, weight) in self.changed().zip(weights) {
            seeded[input.shadow.0].set(input.shadow.1, weight);
        }
        seeded.extend(self.seeds.iter().cloned());
        // SAFETY: they are the kernel's arguments, then a seed for each result, and the tape is theirs.
        let after = unsafe { run(program, &self.device, seeded, tape, &[]) }?.arguments;
        Ok(self.inputs.iter().map(|input| after[input.shadow.0].get(input.shadow.1)).collect())
    }

    /// The numbers of the inputs of each scalar or array among the arguments.
    pub fn arguments(&self) -> impl Iterator<Item = Range<usize>> {
        self.inputs.chunk_by(|a, b| a.own.0 == b.own.0).scan(0, |end, inputs| {
            *end += inputs.len();
            Some(*end - inputs.len()..*end)
        })
    }

    /// An input moves by a part of this.
    pub fn size(&self, input: usize) -> f64 {
        let (param, spot) = self.inputs[input].own;
        Some(self.arguments[param].get(spot).abs()).filter(|&size| size > 0.0).unwrap_or(1.0)
    }

    pub fn argument_name(&self, input: usize) -> &str {
        &self.parameters[self.inputs[input].own.0].name
    }

    pub fn input_name(&self, input: usize) -> String {
        self.name(self.inputs[input])
    }

    fn name(&self, Input { own: (param, spot), .. }: Input) -> String {
        self.arguments[param].path_to(spot, &self.parameters[param])
    }

    /// `None` stands for all of them.
    pub fn output_name(&self, output: Option<usize>) -> String {
        let Some(output) = output.or((self.weights.len() == 1).then_some(0)) else {
            return "a weighted sum of the outputs".to_owned();
        };
        let Some(&(k, spot)) = self.result_floats.get(output) else {
            let input = self.changed().nth(output - self.result_floats.len()).expect("an output");
            return format!("the final `{}`", self.name(input));
        };
        match self.seeds[k].path_to(spot, &forall_lower::results(&(self.program.result)())[k]) {
            whole if whole == "result" => "the result".to_owned(),
            part => format!("`{part}`"),
        }
    }

    fn changed(&self) -> impl Iterator<Item = Input> {
        self.inputs.iter().copied().filter(|input| input.is_output)
    }

    fn with_shadows(&self, first: usize, direction: &[f64]) -> Vec<Datum> {
        let mut arguments = self.arguments.clone();
        for (k, Input { shadow: (param, spot), .. }) in self.inputs.iter().enumerate() {
            let part = k.checked_sub(first).and_then(|k| direction.get(k));
            arguments[*param].set(*spot, part.copied().unwrap_or(0.0));
        }
        arguments
    }

    /// The outputs and any tangents, `step` along a `direction` that moves the inputs from the `first` on.
    pub fn evaluate(
        &self,
        first: usize,
        direction: &[f64],
        step: f64,
    ) -> Result<(Vec<f64>, Vec<f64>)> {
        let mut arguments = self.with_shadows(first, direction);
        for (&Input { own: (param, spot), .. }, part) in self.inputs[first..].iter().zip(direction)
        {
            arguments[param].set(spot, self.arguments[param].get(spot) + step * part);
        }
        let mut types = self.result_types.clone();
        types.extend(self.result_types.iter().filter(|_| self.has_tangents).cloned());
        // SAFETY: only floats differ from the kernel's own arguments.
        let Outcome { results, arguments, .. } =
            unsafe { run(&self.program, &self.device, arguments, Tape::default(), &types) }?;
        let outputs = |results: &[Datum], place: fn(Input) -> (usize, Spot)| {
            let changed = self.changed().map(place).map(|(param, spot)| arguments[param].get(spot));
            self.result_floats
                .iter()
                .map(|&(k, spot)| results[k].get(spot))
                .chain(changed)
                .collect()
        };
        let (values, tangents) = results.split_at(self.result_types.len());
        let tangents =
            if self.has_tangents { outputs(tangents, |input| input.shadow) } else { Vec::new() };
        Ok((outputs(values, |input| input.own), tangents))
    }
}
