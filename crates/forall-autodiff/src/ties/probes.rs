//! Computes the `Probe`s, by forward mode with rules of its own.
//!
//! A tangent would not do: at the origin `x * x + y * y` has none, and yet `if length > 0` must take its general
//! arm. So a probe is the *difference* that the step makes, right to second order. Unlike the difference of two
//! runs, it loses no digits to the values themselves.
//!
//! ```text
//! y = a * b           =>    py = pa * b + pb * a + pa * pb
//! y = sin(a)          =>    py = pa * cos(a + pa / 2)
//! ```
//!
//! Probes only decide sides, so the derivative that is taken afterwards does not lead through them.

use forall_ir::{
    BinaryOp, DerivativeOp, Fault, Function, Inst, Mode, Op, OpaqueCall, Rewriter, Term, Terms,
    UnaryOp, Value, ValueList, Wrt,
};

use super::direction::{Source, Step};
use super::trial::Settings;
use crate::activity::{Graph, Marks};
use crate::arrays::zeros_for;
use crate::forward::{Forward, Rules, give_tangents, sum_over_args};
use crate::normalize::is_or_hides_call;
use crate::opaque;
use crate::partials::{Given, times_partial};
use crate::twins::Twins;

/// Takes a prepared function from `lean`.
pub fn compute_probes(function: &Function, wrt: &[Wrt], step: Step) -> Result<Function, Fault> {
    let params = &function.body.params;
    let inputs: Vec<Value> = wrt.iter().map(|wrt| params[wrt.param]).collect();
    let mut asked = Vec::new();
    function.body.walk(&mut |inst| {
        asked.extend((inst.op == Op::Derivative(DerivativeOp::Probe)).then(|| inst.args[0]))
    });
    let graph = Graph::new(function);
    let (varied, useful) = (graph.varied_by(&inputs), graph.useful_to(&asked));
    let marks = Marks::of(function, |value| {
        varied.has(value) && useful.has(value) && function.values.ty(value).has_floats()
    });

    let mut rewriter = Rewriter::start(function);
    let is_ordered = rewriter.value(params[params.len() - Settings::TYPES.len()]);
    let rules = Probes(Source { step, number: 0, count: inputs.len(), salt: 0, is_ordered });
    let mut pass = Forward::new(function, &marks, &rules);
    for (number, &input) in inputs.iter().enumerate().filter(|(_, input)| marks.has(**input)) {
        start(&mut rewriter, &mut pass.tangents, input, Source { number, ..rules.0 });
    }
    let results = pass.run(&mut rewriter)?;
    Ok(rewriter.builder.finish(&results))
}

/// Gives `old` the probes of an input.
fn start(rewriter: &mut Rewriter, probes: &mut Twins, old: Value, source: Source) {
    let value = rewriter.value(old);
    let builder = &mut rewriter.builder;
    if builder.values.ty(value).array().is_some() {
        let array = *probes.made.entry(old).or_insert_with(|| zeros_for(builder, value));
        source.fill(builder, array, value);
    } else {
        probes.made.insert(old, source.of_scalar(builder, value));
    }
}

struct Probes(Source);

impl Rules for Probes {
    fn scalar(&self, rewriter: &mut Rewriter, probes: &Twins, inst: &Inst) -> Option<Value> {
        let old_values = [&inst.args[..], &inst.results].concat();
        let all: Vec<[Value; 2]> = (old_values.iter())
            .map(|&old| [rewriter.value(old), probes.of(rewriter, old)])
            .collect();
        let terms = Terms::new(&mut rewriter.builder);
        let operand = |k: usize| all[k].map(|value| terms.of(value));
        let mut primals: ValueList = all.iter().map(|each| each[0]).collect();
        match inst.op {
            Op::Derivative(DerivativeOp::Cusp) => return Some(all[0][1]),
            // These have no gates, which cost more than the rest.
            Op::Binary(BinaryOp::Mul, _) | Op::MulAdd => {
                let [[a, pa], [b, pb]] = [0, 1].map(operand);
                let product = match [0, 1].map(|k| probes.marks.has(inst.args[k])) {
                    [true, true] => pa * b + pb * a + pa * pb,
                    [true, false] => pa * b,
                    [false, _] => pb * a,
                };
                return Some(
                    if inst.op == Op::MulAdd { product + operand(2)[1] } else { product }.value,
                );
            }
            Op::Binary(BinaryOp::Div, _) => {
                let [[_, pa], [b, pb], [quotient, _]] = [0, 1, 2].map(operand);
                let change = if probes.marks.has(inst.args[1]) { pa - quotient * pb } else { pa };
                return Some((change / (b + pb)).unless(b.abs().eq(f64::INFINITY), 0).value);
            }
            Op::Unary(UnaryOp::Sqrt) | Op::Math(_) => {
                let operands = (0..inst.args.len()).map(operand);
                let moved: Vec<Term> = operands.map(|[x, px]| x + px * 0.5).collect();
                let result = terms.value(inst.op.clone(), &moved, moved[0].scalar());
                primals = moved.iter().chain([&result]).map(|each| each.value).collect();
            }
            Op::Binary(..) | Op::Unary(_) | Op::Cast | Op::Derivative(DerivativeOp::Sloped) => {}
            // Nothing tells how the result of the user's own Rust moves, or a float made of bits.
            _ => return None,
        }
        Some(sum_over_args(rewriter, probes, inst, &mut |rewriter, k| {
            let builder = &mut rewriter.builder;
            let probe = builder.cast(all[k][1], builder.values.scalar(primals[inst.args.len()]));
            let mut given = Given { builder, old: &old_values, new: &primals };
            times_partial(&mut given, inst, Mode::Plain, k, probe)
        }))
    }

    /// If the rule has no transpose, or may not run once more, the outputs count as further inputs.
    fn opaque(
        &self,
        rewriter: &mut Rewriter,
        probes: &mut Twins,
        inst: &Inst,
        call: &OpaqueCall,
    ) -> Result<(), Fault> {
        // A solver in the rule may take a right-hand side as small as a probe for 0.
        if !call.adjoint.body.any(&is_or_hides_call)
            && give_tangents(rewriter, probes, inst, call, 2_f64.powi(24)).is_ok()
        {
            return Ok(());
        }
        let outputs = opaque::outputs(inst, call);
        for (number, &output) in outputs.iter().enumerate() {
            if probes.marks.has(output) {
                let (count, salt) = (outputs.len(), output.index());
                start(rewriter, probes, output, Source { number, count, salt, ..self.0 });
            }
        }
        Ok(())
    }
}
