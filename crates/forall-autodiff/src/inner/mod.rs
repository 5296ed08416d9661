//! Derivatives that a kernel takes itself.
//!
//! Such a derivative is built like any other, and then becomes ordinary code of the kernel. So an outer derivative
//! needs no rule for it, and cannot confuse its perturbation with its own: the inner one is gone by then.

mod iteration;

use forall_ir::passes::{blame, prepare};
use forall_ir::{
    DerivativeOp, Fault, Function, InnerDerivative, InnerKind, Inst, Message, Op, Rewrite,
    Rewriter, Setting, Value, Wrt,
};
use rustc_hash::FxHashMap;

use crate::expand::{expand_derivative_ops, expand_gates};
use crate::forward::is_transpose;
use crate::{Derivative, Problem, apply_mode, gather, normalize, ties};

/// The result takes the parameters of the function. It returns what the `Derivative` of that kind does, and then the `outputs`.
pub fn differentiate_inner(request: &InnerDerivative) -> Result<Function, Fault> {
    let derivative = match request.kind {
        InnerKind::Grad => Derivative::Grad,
        InnerKind::Jvp => Derivative::Jvp,
        InnerKind::Hvp => Derivative::Hvp,
    };
    let is_host = request.setting == Setting::Host;
    let mut problem = Problem::new(&as_kernel(request), request.wrt, derivative);
    if request.is_differentiated {
        problem.function = without_rules_in_any_input(problem.function)?;
    }
    problem = normalize::without_rules(problem, derivative)?;
    if !is_host {
        problem.function = iteration::simplify_body(problem.function)?;
    }
    problem = normalize::with_only_sums(problem, Problem::active_values)?;
    if is_host {
        problem = normalize::with_distinct_stores(problem)?;
    }
    let made = if request.is_differentiated {
        differentiable_derivative(problem, derivative)?
    } else {
        let apply = |problem: Problem| apply_mode(problem, derivative, &[], &|gradient| gradient);
        expand_derivative_ops(&ties::build_inner(problem, derivative, &apply)?)
    };
    let made = blame("inner", returning(&made, request.outputs))?;
    match is_host {
        true if request.is_differentiated => Ok(made),
        true => gather::gather_accumulations(prepare(&made)?),
        false => blame("unwrap", iteration::unwrap(&made, request.setting == Setting::Iteration)?),
    }
}

/// The function in the form of a kernel's own, which publishes the scalars that it changes.
fn as_kernel(request: &InnerDerivative) -> Function {
    let mut rewriter = Rewriter::start(request.function);
    let mut results = match request.setting {
        Setting::Host => {
            rewriter.contents(&request.function.body, &mut forall_ir::Identity).to_vec()
        }
        Setting::HostWithoutTape | Setting::Iteration => iteration::wrap(&mut rewriter),
    };
    let finals = results.split_off(results.len() - request.changed);
    for (&param, last) in request.outputs.iter().zip(finals) {
        rewriter.builder.effect(Op::Publish(param), &[last]);
    }
    rewriter.builder.finish(&results)
}

/// The outer derivative may vary what the inner one does not, and must find the slopes of those arguments too.
fn without_rules_in_any_input(function: Function) -> Result<Function, Fault> {
    let wrt: Vec<Wrt> = (0..function.body.params.len()).map(Wrt::without_shadow).collect();
    let problem = Problem { function, wrt: &wrt, outputs: Vec::new() };
    Ok(normalize::without_rules(problem, Derivative::Hvp)?.function)
}

/// Its ties are those of a second derivative, and it keeps the operations that say what slopes a value has.
fn differentiable_derivative(problem: Problem, derivative: Derivative) -> Result<Function, Fault> {
    let apply = |problem: Problem| {
        let function = Rewriter::run(&problem.function, &mut RefuseCusps);
        apply_mode(Problem { function, ..problem }, derivative, &[], &|gradient| {
            expand_gates(&gradient)
        })
    };
    let made = expand_gates(&ties::build_inner(problem, Derivative::Hvp, &apply)?);
    let mut transpose = None;
    made.body.walk(&mut |inst| transpose = transpose.or(is_transpose(inst).then_some(&inst.loc)));
    match transpose {
        Some(loc) => Err(Fault::unsupported(
            "an outer derivative cannot lead through the `jvp` or `hvp` of a function that has only an `#[adjoint]`",
            loc,
        )),
        None => Ok(made),
    }
}

/// A first derivative has no slope of its own at a cusp.
struct RefuseCusps;

impl<'f> Rewrite<'f> for RefuseCusps {
    fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        if inst.op != Op::Derivative(DerivativeOp::Cusp) {
            return rewriter.copy(inst, self);
        }
        let [value, is_at_cusp] = [0, 1].map(|k| rewriter.value(inst.args[k]));
        let is_smooth = rewriter.builder.not(is_at_cusp);
        rewriter.builder.check(is_smooth, Message::fixed(ties::NO_CURVATURE), &[]);
        rewriter.bind(&inst.results, &[value]);
    }
}

/// Publishes nothing, and returns the last value of each of `outputs` instead.
fn returning(function: &Function, outputs: &[usize]) -> Function {
    struct Collector(FxHashMap<usize, Value>);

    impl<'f> Rewrite<'f> for Collector {
        fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
            let Op::Publish(param) = inst.op else {
                return rewriter.copy(inst, self);
            };
            let value = rewriter.value(inst.args[0]);
            rewriter.builder.set(self.0[&param], value);
        }
    }

    let mut rewriter = Rewriter::start(function);
    let builder = &mut rewriter.builder;
    let variables =
        outputs.iter().map(|&param| (param, builder.variable_of(builder.params()[param])));
    let mut pass = Collector(variables.collect());
    let mut results = rewriter.contents(&function.body, &mut pass);
    results.extend(outputs.iter().map(|param| rewriter.builder.get(pass.0[param])));
    rewriter.builder.finish(&results)
}
