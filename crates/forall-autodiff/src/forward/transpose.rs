//! Forward mode through a call that has only an `#[adjoint]`, by transposing that rule.
//!
//! The rule maps a seed `w` to `Jᵀw`. With `v` as the tangent of the arguments, `g(w) = v · Jᵀw` is
//! linear in `w`, and its gradient is `Jv`: the tangent of the outputs.
//!
//! ```text
//! x = solve(a, b)    =>    x = solve(a, b)
//!                          dx = gradient in w of { ga, gb = rule(a, b, x, w); da · ga + db · gb }
//! ```
//!
//! The body of the function would not do: a bisection, or a solver that starts converged, has the
//! slope 0. Nor would a rule that iterates until its seed has converged, for the same reason. So a
//! rule is refused unless each of its operations is linear in the seed, or has a rule itself.

use forall_ir::{
    BinaryOp, Builder, DerivativeOp, Fault, Function, Inst, Mode, Op, OpaqueCall, Rewriter, Shared,
    Terms, UnaryOp, Value, Wrt,
};
use rustc_hash::FxHashMap;

use crate::activity::Graph;
use crate::arrays::{copy_into, duplicate, each_scalar, is_float, shadow_type, zeros_for};
use crate::reverse::{self, Sweeps};
use crate::twins::Twins;
use crate::{Derivative, Problem, normalize, opaque};

/// While in the rule, the tangents are `scale` times as large. It emits nothing if it fails.
pub fn give_tangents(
    rewriter: &mut Rewriter,
    tangents: &mut Twins,
    inst: &Inst,
    call: &OpaqueCall,
    scale: f64,
) -> Result<(), Fault> {
    let mut outputs = opaque::outputs(inst, call);
    outputs.retain(|&output| tangents.marks.has(output));
    if outputs.is_empty() {
        return Ok(());
    }
    let mut inputs = inst.args.to_vec();
    inputs.retain(|&input| tangents.marks.has(input));
    let gradient = gradient_in_seeds(rewriter.old, inst, call, &inputs, &outputs)?;

    let mut args = rewriter.values(&[&inst.args[..], &inst.results].concat());
    for &input in &inputs {
        let tangent = tangents.of(rewriter, input);
        args.push(scaled(&mut rewriter.builder, tangent, scale));
    }
    for output in rewriter.values(&outputs) {
        args.push(ones_like(&mut rewriter.builder, output));
    }
    let types = gradient.values.types(&gradient.body.yields);
    // No derivative of it is ever needed, and none may look into its tape.
    let primal = Shared::new(gradient);
    let hidden = OpaqueCall { adjoint: primal.clone(), primal, writes: vec![false; args.len()] };
    let op = Op::Derivative(DerivativeOp::Opaque(Shared::new(hidden)));
    let results = rewriter.builder.emit(op, &args, &types);
    for (&output, &tangent) in outputs.iter().zip(&results[results.len() - outputs.len()..]) {
        let tangent = scaled(&mut rewriter.builder, tangent, scale.recip());
        if inst.results.contains(&output) {
            tangents.made.insert(output, tangent);
        } else {
            let shadow = tangents.of(rewriter, output);
            copy_into(&mut rewriter.builder, shadow, tangent);
        }
    }
    Ok(())
}

/// Whether it is such a call of a transposed rule.
pub fn is_transpose(inst: &Inst) -> bool {
    matches!(&inst.op, Op::Derivative(DerivativeOp::Opaque(call)) if call.adjoint == call.primal)
}

fn scaled(builder: &mut Builder, value: Value, scale: f64) -> Value {
    if scale == 1.0 {
        return value;
    } else if builder.values.ty(value).array().is_none() {
        return (Terms::new(builder).of(value) * scale).value;
    }
    let copy = zeros_for(builder, value);
    each_scalar(builder, copy, true, is_float, |builder, field, indices| {
        let float = builder.load(value, field, indices);
        let float = scaled(builder, float, scale);
        builder.store(copy, field, indices, float);
    });
    copy
}

/// A linear function has the same gradient everywhere, but a solver in the rule may divide by a seed of 0.
fn ones_like(builder: &mut Builder, value: Value) -> Value {
    if builder.values.ty(value).array().is_none() {
        return builder.number_like(value, 1);
    }
    let ones = zeros_for(builder, value);
    each_scalar(builder, ones, true, is_float, |builder, field, indices| {
        let zero = builder.zero(&builder.values.array(ones).fields[field].scalar.into());
        let one = builder.number_like(zero, 1);
        builder.store(ones, field, indices, one);
    });
    ones
}

/// Builds `(operands.., results.., tangents of inputs.., seeds of outputs..) -> (.., gradients..)`.
fn gradient_in_seeds(
    old: &Function,
    inst: &Inst,
    call: &OpaqueCall,
    inputs: &[Value],
    outputs: &[Value],
) -> Result<Function, Fault> {
    let mut builder = Builder::new(inst.loc.clone());
    let overwritten = opaque::outputs(inst, call);
    let mut copies = FxHashMap::default();
    let mut primals = Vec::new();
    for &value in inst.args.iter().chain(&inst.results) {
        let param = builder.param(old.values.ty(value).clone());
        primals.push(match overwritten.contains(&value) {
            true => *copies.entry(value).or_insert_with(|| own_copy(&mut builder, param)),
            false => param,
        });
    }
    let mut shadow_of = |&value: &Value| (value, builder.param(shadow_type(old.values.ty(value))));
    let tangents: FxHashMap<Value, Value> = inputs.iter().map(&mut shadow_of).collect();
    let seeds: Vec<(Value, Value)> = outputs.iter().map(shadow_of).collect();
    let first_seed = builder.params().len() - seeds.len();
    let seeds = seeds.into_iter().map(|(output, seed)| (output, own_copy(&mut builder, seed)));
    let seeds = seeds.collect();

    let mut products = Vec::new();
    for (operand, cotangent) in opaque::call_adjoint(&mut builder, inst, call, &primals, seeds) {
        if let Some(&tangent) = tangents.get(&operand) {
            products.extend(inner_products(&mut builder, call, tangent, cotangent));
        }
    }
    let wrt: Vec<Wrt> = (first_seed..builder.params().len()).map(Wrt::without_shadow).collect();
    let problem = Problem { function: builder.finish(&products), wrt: &wrt, outputs: Vec::new() };
    let problem = normalize::without_rules(problem, Derivative::Grad)?;
    require_linear(&problem, call)?;
    let problem = normalize::with_only_sums(problem, Problem::active_values)?;
    reverse::differentiate(problem, Sweeps::Returning, &[])
}

fn own_copy(builder: &mut Builder, value: Value) -> Value {
    if builder.values.ty(value).array().is_some() { duplicate(builder, value) } else { value }
}

/// Emits the terms of `tangent · cotangent`, one for each field.
fn inner_products(
    builder: &mut Builder,
    call: &OpaqueCall,
    tangent: Value,
    cotangent: Value,
) -> Vec<Value> {
    let Some(ty) = builder.values.ty(tangent).array().cloned() else {
        return vec![builder.mul(tangent, cotangent)];
    };
    opaque::require_domain_of(builder, call, cotangent, tangent);
    let totals: Vec<Value> =
        ty.fields.iter().map(|field| builder.variable("a sum", field.scalar.into())).collect();
    each_scalar(builder, tangent, true, is_float, |builder, field, indices| {
        let [a, b] = [tangent, cotangent].map(|array| builder.load(array, field, indices));
        let product = builder.mul(a, b);
        builder.update(totals[field], BinaryOp::Add, Mode::Plain, product);
    });
    let floats = totals.into_iter().zip(&ty.fields).filter(|(_, field)| is_float(field));
    floats.map(|(total, _)| builder.get(total)).collect()
}

fn require_linear(problem: &Problem, call: &OpaqueCall) -> Result<(), Fault> {
    let function = &problem.function;
    let seeded = Graph::new(function).varied_by(&problem.inputs());
    let uses = function.use_counts();
    let mut checked = vec![0; uses.len()];
    function.body.walk(&mut |inst| {
        if let Op::Check(_) = inst.op {
            checked[inst.args[0].index()] += 1;
        }
    });
    let is_nonlinear = |inst: &Inst| match inst.op {
        _ if !seeded.has_any(&inst.args) => false,
        Op::Binary(BinaryOp::Add | BinaryOp::Sub, _) | Op::Unary(UnaryOp::Neg) => false,
        Op::Binary(BinaryOp::Mul, _) | Op::MulAdd => inst.args[..2].iter().all(|&a| seeded.has(a)),
        Op::Binary(BinaryOp::Div, _) => seeded.has(inst.args[1]),
        Op::Cast => !function.values.scalar(inst.results[0]).is_float(),
        Op::Compare(_) => uses[inst.results[0].index()] > checked[inst.results[0].index()],
        Op::Reduce(op, _) => op.combiner() != Some(BinaryOp::Add),
        Op::Accumulate(each) => each.op.combiner() != Some(BinaryOp::Add),
        Op::Binary(..) | Op::Unary(_) | Op::Math(_) | Op::Bitcast | Op::Half(_) => true,
        _ => false,
    };
    let mut culprit = None;
    function.body.walk(&mut |inst| culprit = culprit.or(is_nonlinear(inst).then_some(&inst.loc)));
    let Some(loc) = culprit else {
        return Ok(());
    };
    let (function, rule) = (call.primal.name(), call.adjoint.name());
    let message = format!(
        "forward mode differentiates `{function}` by transposing its `#[adjoint]`, but `{rule}` is not linear in its seed here"
    );
    Err(Fault::unsupported(message, loc)
        .note("to solve a system in a rule, call a function that has an `#[adjoint]` itself")
        .note("`grad` and `reverse` need no transpose"))
}
