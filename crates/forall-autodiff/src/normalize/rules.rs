//! Turns a user's `#[derivative]` rule into partial derivatives, which serve both modes.
//!
//! A rule maps arguments and their tangents to the tangents of the results. With the rule
//! `(x, y, dx, dy) -> y * dx + x * dy`:
//!
//! ```text
//! r = rule(x, y, value)    =>    r = sloped(value, x, y * 1, y, x * 1)
//! ```
//!
//! `Sloped` returns `value`, and lists each varied argument with the partial derivative for it.
//!
//! This is legal because a rule must be linear in its tangents, which `require_linear` checks. So
//! the partial derivative for one argument is the rule's value when that tangent is 1. The terms of
//! the other tangents are deleted rather than multiplied by 0, because `0 * NaN` would be NaN.

use forall_ir::analysis::InstId;
use forall_ir::passes::{inline_calls, simplify};
use forall_ir::{
    BinaryOp, Builder, DerivativeOp, Fault, Function, Identity, Inst, Op, Rewrite, Rewriter,
    UnaryOp, Value,
};
use rustc_hash::FxHashMap;

use crate::Problem;
use crate::activity::{Graph, Marks};
use crate::structure::controls;
use crate::ties::leaning_rule;

/// Expands each rule once. `None` if there are none. Rules that a rule calls are left for the next
/// round. `is_differentiated` says that a second derivative will lead through the rules themselves.
pub fn expand_rules(problem: &Problem, is_differentiated: bool) -> Result<Option<Function>, Fault> {
    let mut calls = Vec::new();
    problem.function.body.walk(&mut |inst| {
        if let Op::Derivative(DerivativeOp::Rule(rule)) = &inst.op {
            calls.push((inst, rule));
        }
    });
    if calls.is_empty() {
        return Ok(None);
    }
    let varied = Graph::new(&problem.function).varied_by(&problem.inputs());
    let mut partials = FxHashMap::default();
    for (inst, rule) in calls {
        let count = rule.body.params.len() / 2;
        let wanted: Vec<usize> = (0..count)
            .filter(|&k| {
                varied.has(inst.args[k]) && problem.function.values.scalar(inst.args[k]).is_float()
            })
            .collect();
        let each = if wanted.is_empty() {
            Vec::new()
        } else {
            let rule = simplify(inline_calls(rule)?)?;
            require_linear(&rule).map_err(|fault| Fault {
                location: fault.location.as_ref().map(|at| at.called_from(&inst.loc)),
                ..fault
            })?;
            let partials = |&k: &usize| match partials_in(&rule, k) {
                partials if is_differentiated => Ok((k, leaning_rule(&partials, &wanted)?)),
                partials => Ok((k, partials)),
            };
            wanted.iter().map(partials).collect::<Result<_, Fault>>()?
        };
        partials.insert(InstId::of(inst), each);
    }
    Ok(Some(Rewriter::run(&problem.function, &mut Expander { partials: &partials })))
}

struct Expander<'f> {
    /// For each call and each varied argument, a function from the arguments to the partial
    /// derivatives of the results.
    partials: &'f FxHashMap<InstId, Vec<(usize, Function)>>,
}

impl<'f> Rewrite<'f> for Expander<'f> {
    fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        let Some(each) = self.partials.get(&InstId::of(inst)) else {
            return rewriter.copy(inst, self);
        };
        let args = rewriter.values(&inst.args);
        let (arguments, values) = args.split_at(args.len() - inst.results.len());
        let mut sloped: Vec<Vec<Value>> = values.iter().map(|&value| vec![value]).collect();
        for (k, function) in each {
            rewriter.locate(inst);
            let partials = rewriter.inline(function, arguments, &mut Identity);
            sloped
                .iter_mut()
                .zip(partials)
                .for_each(|(args, partial)| args.extend([arguments[*k], partial]));
        }
        rewriter.locate(inst);
        for (&result, args) in inst.results.iter().zip(sloped) {
            let ty = rewriter.old.values.ty(result).clone();
            let value = if args.len() > 1 && ty.has_floats() {
                rewriter.builder.value(Op::Derivative(DerivativeOp::Sloped), &args, ty)
            } else {
                args[0]
            };
            rewriter.bind(&[result], &[value]);
        }
    }
}

fn tangents(rule: &Function) -> &[Value] {
    &rule.body.params[rule.body.params.len() / 2..]
}

fn require_linear(rule: &Function) -> Result<(), Fault> {
    let linear = Graph::new(rule).varied_by(tangents(rule));
    let is_term = |&value: &Value| {
        linear.has(value)
            || !rule.values.ty(value).has_floats()
            || rule.values.constant(value).is_some_and(|zero| zero.as_f64() == 0.0)
    };
    let is_allowed = |inst: &Inst| {
        let has = |k: usize| linear.has(inst.args[k]);
        let flows = inst
            .flows()
            .iter()
            .all(|flow| !linear.has_any(&flow.targets) || flow.sources.iter().all(is_term));
        flows
            && !linear.has_any(controls(inst))
            && match inst.op {
                _ if !linear.has_any(&inst.args) => true,
                Op::Binary(BinaryOp::Add | BinaryOp::Sub, _) | Op::Select => {
                    inst.args.iter().all(is_term)
                }
                Op::Binary(BinaryOp::Mul, _) => has(0) != has(1),
                Op::Binary(BinaryOp::Div, _) => !has(1),
                Op::MulAdd if has(0) || has(1) => has(0) != has(1) && is_term(&inst.args[2]),
                Op::Cast => rule.values.scalar(inst.results[0]).is_float(),
                Op::Store(_) => is_term(&inst.written_value()),
                Op::Unary(UnaryOp::Neg) | Op::Load(_) | Op::For { .. } | Op::While => true,
                _ => false,
            }
    };
    let mut culprit = None;
    rule.body.walk(&mut |inst| culprit = culprit.or((!is_allowed(inst)).then_some(&inst.loc)));
    let Some(loc) = culprit.or((!rule.body.yields.iter().all(is_term)).then_some(&rule.loc)) else {
        return Ok(());
    };
    Err(Fault::unsupported(format!("the rule `{}` is not linear in its tangents", rule.name()), loc)
        .note("its result must be a sum of terms, each one tangent times something that depends on the arguments alone"))
}

/// Specializes `rule` into a function that returns the partial derivatives for one argument.
fn partials_in(rule: &Function, argument: usize) -> Function {
    /// Replaces by zero the values that depend only on the other tangents.
    struct Dropper(Marks);

    impl<'f> Rewrite<'f> for Dropper {
        fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
            rewriter.copy(inst, self);
            if inst.op == Op::MulAdd && self.0.has_any(&inst.args[..2]) {
                let rest = rewriter.value(inst.args[2]);
                rewriter.bind(&inst.results, &[rest]);
            }
            for &result in &inst.results {
                if self.0.has(result)
                    && let Some(scalar) = rewriter.old.values.ty(result).scalar()
                {
                    let zero = rewriter.builder.zero(&scalar.into());
                    rewriter.bind(&[result], &[zero]);
                }
            }
        }
    }

    let graph = Graph::new(rule);
    let tangents = tangents(rule);
    let linear = graph.varied_by(tangents);
    let own = graph.varied_by(&tangents[argument..=argument]);
    let mut rewriter = Rewriter::new(rule, Builder::new(rule.loc.clone()));
    for (k, (&param, &tangent)) in rule.body.params.iter().zip(tangents).enumerate() {
        let new = rewriter.builder.param(rule.values.ty(param).clone());
        let unit = rewriter.builder.number_like(new, (k == argument).into());
        rewriter.bind(&[param, tangent], &[new, unit]);
    }
    let partials = rewriter.contents(
        &rule.body,
        &mut Dropper(Marks::of(rule, |value| linear.has(value) && !own.has(value))),
    );
    rewriter.builder.finish(&partials)
}
