//! The tangent of a scalar operation: the sum, over its arguments, of tangent times partial derivative.
//!
//! Reverse mode meets a zero weight before it meets an infinite slope, and stops there. Forward mode
//! meets them in the other order, so a plain product would be NaN. These cases get their limit instead:
//!
//! | Case | Example | The term is |
//! |---|---|---|
//! | a factor that is and stays 0 | `0 * atan2(y, x)` at the origin | 0 |
//! | an infinite divisor, or argument of a math function | `1 / (1 + exp(100))` | 0 |
//! | a finite exponential whose tangent has overflowed | `1 / (1 + exp(88))` | computed from `dy / y` |
//! | the same from memory or a loop, as the divisor of a quotient that is all but 0 | `1 / z[i]` | 0 |

use forall_ir::analysis::Definitions;
use forall_ir::{
    BinaryOp, DerivativeOp, Fault, Function, Inst, MathOp, Message, Mode, Op, OpaqueCall, Region,
    Rewriter, Terms, UnaryOp, Value,
};

use super::{Rules, transpose};
use crate::partials::{detached, differentiable_args, gate, gate_tangent, mode_of, times_partial};
use crate::ties::NO_CURVATURE;
use crate::twins::Twins;

/// How many operations may lie between an exponential and the one that brings it back into range.
const MOST_STEPS: u32 = 3;

pub struct Slopes<'f> {
    definitions: Definitions<'f>,
    /// A logarithm would make the tangent of a tiny number count again, so that must not be dropped.
    has_logarithm: bool,
}

impl Rules for Slopes<'_> {
    fn scalar(&self, rewriter: &mut Rewriter, tangents: &Twins, inst: &Inst) -> Option<Value> {
        Some(match inst.op {
            Op::Derivative(DerivativeOp::Gate) => {
                let factor = rewriter.value(inst.args[0]);
                let tangents = [0, 1].map(|k| tangents.of(rewriter, inst.args[k]));
                gate_tangent(&mut rewriter.builder, factor, tangents)
            }
            Op::Derivative(DerivativeOp::Cusp | DerivativeOp::CuspCotangent) => {
                cusp_tangent(rewriter, tangents, inst)
            }
            _ => sum_over_args(rewriter, tangents, inst, &mut |rewriter, k| {
                let term = self.term(rewriter, tangents, inst, k);
                limit_of(term, rewriter, tangents, inst, k)
            }),
        })
    }

    fn opaque(
        &self,
        rewriter: &mut Rewriter,
        tangents: &mut Twins,
        inst: &Inst,
        call: &OpaqueCall,
    ) -> Result<(), Fault> {
        transpose::give_tangents(rewriter, tangents, inst, call, 1.0)
    }
}

impl<'f> Slopes<'f> {
    pub fn new(function: &'f Function) -> Self {
        use MathOp::{Ln, Log2, Log10};
        let has_logarithm =
            function.body.any(&|inst| matches!(inst.op, Op::Math(Ln | Log2 | Log10)));
        Self { definitions: Definitions::new(function), has_logarithm }
    }

    /// What the argument `k` adds to the tangent of `inst`.
    fn term(&self, rewriter: &mut Rewriter, tangents: &Twins, inst: &Inst, k: usize) -> Value {
        let arg = inst.args[k];
        let mode = mode_of(&self.definitions, inst);
        let tangent = tangents.of(rewriter, arg);
        let tangent = rewriter.builder.cast(tangent, rewriter.old.values.scalar(inst.results[0]));
        let term = times_partial(rewriter, inst, mode, k, tangent);
        let may_shrink = matches!(
            inst.op,
            Op::Binary(BinaryOp::Mul | BinaryOp::Div, _)
                | Op::MulAdd
                | Op::Unary(UnaryOp::Sqrt)
                | Op::Math(_)
        );
        if !may_shrink {
            return term;
        }
        let [value, result] = [arg, inst.results[0]].map(|old| rewriter.value(old));
        let terms = Terms::new(&mut rewriter.builder);
        let has_overflowed = terms.of(tangent).abs().eq(f64::INFINITY);
        if !self.is_exponential(tangents, arg, MOST_STEPS) {
            if self.has_logarithm || !matches!((&inst.op, k), (Op::Binary(BinaryOp::Div, _), 1)) {
                return term;
            }
            let tiny = terms.of(value).scalar().precision().min_positive().sqrt();
            let is_saturated =
                terms.of(result).abs().lt(tiny) & terms.of(value).abs().gt(tiny.recip());
            return terms.of(term).unless(has_overflowed & is_saturated, 0).value;
        }
        let has_overflowed = has_overflowed.value;
        rewriter.builder.open_arm(has_overflowed, true);
        let relative = self.relative_tangent(rewriter, tangents, arg, MOST_STEPS);
        let scaled = times_partial(rewriter, inst, mode, k, value);
        let mended = rewriter.builder.mul(scaled, relative);
        let then = rewriter.builder.close(&[mended]);
        let otherwise = Region { yields: [term][..].into(), ..Region::default() };
        rewriter.builder.branch(has_overflowed, then, otherwise)[0]
    }

    fn behind_cusp(&self, value: Value) -> Value {
        match self.definitions.op(value) {
            Some((Op::Derivative(DerivativeOp::Cusp), args)) => args[0],
            _ => value,
        }
    }

    /// Whether `value` is an exponential, or is made of one in this many `steps` of arithmetic.
    fn is_exponential(&self, tangents: &Twins, value: Value, steps: u32) -> bool {
        use MathOp::{Cosh, Exp, Exp2, ExpM1, Powf, Sinh};
        match self.definitions.op(self.behind_cusp(value)).filter(|_| tangents.marks.has(value)) {
            Some((Op::Math(Exp | Exp2 | ExpM1 | Sinh | Cosh | Powf), _)) => true,
            Some((
                Op::Binary(BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul, _)
                | Op::Unary(UnaryOp::Neg)
                | Op::MulAdd,
                args,
            )) if steps > 0 => {
                args.iter().any(|&arg| self.is_exponential(tangents, arg, steps - 1))
            }
            _ => false,
        }
    }

    /// The tangent of a `value` that `is_exponential`, divided by that value. It forms no number as
    /// large as the tangent itself.
    fn relative_tangent(
        &self,
        rewriter: &mut Rewriter,
        tangents: &Twins,
        value: Value,
        steps: u32,
    ) -> Value {
        let inst =
            self.definitions.inst(self.behind_cusp(value)).expect("an operation has made it");
        let mode = mode_of(&self.definitions, inst);
        sum_over_args(rewriter, tangents, inst, &mut |rewriter, k| {
            let [arg, result] = [inst.args[k], value].map(|old| rewriter.value(old));
            let (unit, count) = match steps.checked_sub(1) {
                Some(fewer) if self.is_exponential(tangents, inst.args[k], fewer) => {
                    (arg, self.relative_tangent(rewriter, tangents, inst.args[k], fewer))
                }
                _ => (rewriter.builder.number_like(arg, 1), tangents.of(rewriter, inst.args[k])),
            };
            let change = times_partial(rewriter, inst, mode, k, unit);
            let change = rewriter.builder.binary(BinaryOp::Div, change, result);
            rewriter.builder.mul(change, count)
        })
    }
}

/// Adds up a `term` for each active argument of `inst`.
pub fn sum_over_args<'f>(
    rewriter: &mut Rewriter<'f>,
    tangents: &Twins,
    inst: &Inst,
    term: &mut dyn FnMut(&mut Rewriter<'f>, usize) -> Value,
) -> Value {
    let scalar = rewriter.old.values.scalar(inst.results[0]);
    let mode = if let Op::Binary(_, mode) = inst.op { mode } else { Mode::Plain };
    let mut sum = rewriter.builder.constant(BinaryOp::Add.identity(scalar).expect("it has one"));
    for k in differentiable_args(inst).filter(|&k| tangents.marks.has(inst.args[k])) {
        let term = term(rewriter, k);
        sum = rewriter.builder.arithmetic(BinaryOp::Add, mode, sum, term);
    }
    sum
}

/// Replaces the `term` of the argument `k` by 0 where that is its limit, though it may be NaN.
fn limit_of(
    term: Value,
    rewriter: &mut Rewriter,
    tangents: &Twins,
    inst: &Inst,
    k: usize,
) -> Value {
    let (factor, may_saturate) = match (&inst.op, k) {
        (Op::Binary(BinaryOp::Mul, _) | Op::MulAdd, 0 | 1) => (Some(inst.args[1 - k]), false),
        (Op::Binary(BinaryOp::Div, _), 1) => (Some(inst.args[0]), true),
        (Op::Math(_), _) => (None, true),
        _ => return term,
    };
    let own = tangents.of(rewriter, inst.args[k]);
    let factor = factor.filter(|&factor| factor != inst.args[k]);
    let factor = factor.map(|old| [rewriter.value(old), tangents.of(rewriter, old)]);
    let arg = rewriter.value(inst.args[k]);
    let gated = factor.map(|[factor, _]| gate(&mut rewriter.builder, factor, term));
    let terms = Terms::new(&mut rewriter.builder);
    let mut term = terms.of(term);
    if let Some(([_, tangent], gated)) = factor.zip(gated) {
        // A factor that leaves 0 at a finite rate still beats an infinite slope, as in `x * sqrt(x)`.
        let [tangent, own] = [tangent, own].map(|each| detached(terms.of(each)).abs());
        term = term.unless(tangent.eq(0) | tangent.lt(own), terms.of(gated));
    }
    if may_saturate {
        term = term.unless(terms.of(arg).abs().eq(f64::INFINITY), 0);
    }
    term.value
}

/// A length that leaves 0 has no tangent, and the 0 that it gets hides what depends on it. So it gets
/// an arbitrary one instead. If its cotangent then has one too, the Hessian needs the unknown limit of
/// that cotangent over the length.
fn cusp_tangent(rewriter: &mut Rewriter, tangents: &Twins, inst: &Inst) -> Value {
    let (tangent, is_at_cusp) = (tangents.of(rewriter, inst.args[0]), rewriter.value(inst.args[1]));
    let terms = Terms::new(&mut rewriter.builder);
    let [tangent, is_at_cusp] = [tangent, is_at_cusp].map(|value| terms.of(value));
    if inst.op == Op::Derivative(DerivativeOp::Cusp) {
        // It differs from one place to another, so that two of them do not cancel.
        let arbitrary = 1.0 + (inst.results[0].index() as f64).sqrt().fract();
        return tangent.unless(is_at_cusp & tangent.eq(0), arbitrary).value;
    }
    terms.effect(Op::Check(Message::fixed(NO_CURVATURE)), &[!is_at_cusp | tangent.eq(0)]);
    tangent.value
}
