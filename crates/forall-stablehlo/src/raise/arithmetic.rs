//! Raises scalar arithmetic to elementwise operations.
//!
//! Integers stay linear forms with known ranges for as long as possible, so that checks fold away
//! and accesses become slices. With `i` in `0..4`:
//!
//! ```text
//! j = i + 1          =>    the linear form `lane + 1`, and no tensor
//! j < 5              =>    true
//! y = a * b          =>    multiply, then a guard against reassociation
//! ```
//!
//! A range holds for inactive lanes too, so what it decides is true under any mask.

use forall_ir::analysis::{Combination, Interval, fits, result_interval};
use forall_ir::{
    BinaryOp, CompareOp, Constant, Mode, Op, Scalar, UnaryOp, eval, non_arithmetic_ops,
};

use super::Raiser;
use super::values::Val;
use crate::hlo::{Tensor, math};

impl<'a> Raiser<'a> {
    pub fn binary(&mut self, op: BinaryOp, a: &Val<'a>, b: &Val<'a>) -> Val<'a> {
        self.apply(&Op::Binary(op, Mode::Plain), &[a.clone(), b.clone()], a.scalar())
    }

    pub fn compare(&mut self, op: CompareOp, a: &Val<'a>, b: &Val<'a>) -> Val<'a> {
        self.apply(&Op::Compare(op), &[a.clone(), b.clone()], Scalar::Bool)
    }

    pub fn not(&mut self, a: &Val<'a>) -> Val<'a> {
        self.apply(&Op::Unary(UnaryOp::Not), std::slice::from_ref(a), Scalar::Bool)
    }

    pub fn cast(&mut self, a: &Val<'a>, to: Scalar) -> Val<'a> {
        self.apply(&Op::Cast, std::slice::from_ref(a), to)
    }

    pub fn select(&mut self, condition: &Val<'a>, a: &Val<'a>, b: &Val<'a>) -> Val<'a> {
        self.apply(&Op::Select, &[condition.clone(), a.clone(), b.clone()], a.scalar())
    }

    /// The operation and the operands that produced a tensor, if they are known.
    pub(super) fn definition(&self, value: &Val) -> Option<(&Op, &[Val<'a>])> {
        let Val::Varying(tensor, lanes) = value else { return None };
        let (op, args) = self.definitions.get(&tensor.number)?;
        // The same tensor may have stood for other lanes in another loop.
        (args.iter().fold(0, |lanes, arg| lanes | arg.lanes()) == *lanes).then_some((op, args))
    }

    /// Applies `op`. For a checked `Binary`, the caller must emit the overflow check.
    pub fn apply(&mut self, op: &Op, args: &[Val<'a>], result: Scalar) -> Val<'a> {
        // The length of a range is written `max(a, b) - b`. That cannot wrap, which interval
        // arithmetic alone would miss.
        if let (Op::Binary(BinaryOp::Sub, _), [longer, start]) = (op, args)
            && result == Scalar::U64
            && let Some((Op::Binary(BinaryOp::Max, _), both)) = self.definition(longer)
            && both.contains(start)
        {
            let lanes = longer.lanes() | start.lanes();
            let most = self.range(longer)[1] - self.range(start)[0];
            return self.within(
                self.tensor(longer, lanes) - self.tensor(start, lanes),
                lanes,
                Some([0, most]),
            );
        }
        if let Some(simple) = self.simplified(op, args, result) {
            return simple;
        }
        let range = self.result_range(op, args);
        let lanes = args.iter().fold(0, |lanes, arg| lanes | arg.lanes());
        // The compiler does some index arithmetic in 128 bits. StableHLO has only 64, which is
        // enough if the ranges fit.
        if result == Scalar::I128 || args.iter().any(|arg| arg.scalar() == Scalar::I128) {
            let is_small =
                |arg: &Val| !arg.scalar().is_float() && fits(self.range(arg), Scalar::I64);
            let is_alike = matches!(
                op,
                Op::Compare(_)
                    | Op::Cast
                    | Op::Select
                    | Op::Binary(
                        BinaryOp::Add
                            | BinaryOp::Sub
                            | BinaryOp::Mul
                            | BinaryOp::Min
                            | BinaryOp::Max,
                        _
                    )
            );
            if is_alike
                && args.iter().all(is_small)
                && (result != Scalar::I128 || range.is_some_and(|range| fits(range, Scalar::I64)))
            {
                let narrowed = |arg: &Val<'a>| {
                    arg.known()
                        .filter(|each| each.scalar() == Scalar::I128)
                        .map_or(arg.clone(), |each| Val::Known(eval::cast(each, Scalar::I64)))
                };
                let value = self.apply(
                    op,
                    &args.iter().map(narrowed).collect::<Vec<_>>(),
                    if result == Scalar::I128 { Scalar::I64 } else { result },
                );
                return value.known().map_or(value, |each| Val::Known(eval::cast(each, result)));
            }
            self.hlo.is_too_wide.set(true);
            return Val::Known(Constant::of(result, 0));
        }
        let tensors: Vec<Tensor> = args.iter().map(|arg| self.tensor(arg, lanes)).collect();
        let a = tensors[0];
        let b = tensors[tensors.len().min(2) - 1];
        let is_exact = result.is_float() && !matches!(op, Op::Binary(_, Mode::Fast));
        let tensor = match *op {
            Op::Binary(BinaryOp::Div, _) if is_exact => a.exactly_divided(b),
            Op::Binary(BinaryOp::Mul, _) if is_exact => (a * b).rounded_product(),
            // XLA would fold `x + 0.0` to `x`, which is wrong for `-0.0`.
            Op::Binary(op @ (BinaryOp::Add | BinaryOp::Sub), _) if is_exact => {
                let [a, b] = [a, b].map(|term| {
                    if term.constant().is_some_and(|term| term.as_f64() == 0.0) {
                        term.hidden()
                    } else {
                        term
                    }
                });
                a.binary(op, b)
            }
            Op::Unary(op) => a.unary(op),
            Op::Binary(op, _) => a.binary(op, b),
            Op::Compare(op) => a.compare(op, b),
            Op::Overflows(op) => a.overflows(op, b),
            Op::MulAdd => a.mul_add(b, tensors[2]),
            Op::Math(op) => math(op, &tensors),
            Op::Select => tensors[2].unless(a, b),
            Op::Cast if range.is_some_and(|range| fits(range, result)) => a.convert(result),
            Op::Cast => a.cast(result),
            Op::Bitcast => a.bitcast(result),
            Op::Half(_) => unreachable!("`{op}` has been expanded"),
            non_arithmetic_ops!() => unreachable!("`{op}` is no arithmetic"),
        };
        // Guard the result, or XLA would rewrite `a / b / c` to `a / (b * c)`.
        let rounds = matches!(
            op,
            Op::Binary(BinaryOp::Add | BinaryOp::Sub | BinaryOp::Div, _)
                | Op::MulAdd
                | Op::Unary(UnaryOp::Sqrt)
                | Op::Math(_)
                | Op::Cast
        );
        let tensor = if is_exact && rounds { tensor.rounded() } else { tensor };
        self.definitions.insert(tensor.number, (op.clone(), args.to_vec()));
        self.within(tensor, lanes, range)
    }

    /// The result, if folding or a linear form gives it without a new tensor.
    fn simplified(&self, op: &Op, args: &[Val<'a>], result: Scalar) -> Option<Val<'a>> {
        if let Some(constants) = args.iter().map(Val::known).collect::<Option<Vec<Constant>>>() {
            let op =
                if let &Op::Binary(op, _) = op { Op::Binary(op, Mode::Plain) } else { op.clone() };
            // A division by zero can only follow a failed check, or be in an inactive lane, so any
            // result will do.
            return Some(Val::Known(
                eval::apply(&op, &constants, result).unwrap_or(Constant::of(result, 0)),
            ));
        }
        let is_narrow = |value: &Val| value.scalar().is_integer() && value.scalar().bits() <= 64;
        match (op, args) {
            (Op::Select, [condition, a, b]) if a == b || condition.is(true) => Some(a.clone()),
            (Op::Select, [condition, _, b]) if condition.is(false) => Some(b.clone()),
            (Op::Select, [condition, a, b]) if a.is(true) && b.is(false) => Some(condition.clone()),
            (&Op::Binary(op @ (BinaryOp::And | BinaryOp::Or), _), [a, b])
                if result == Scalar::Bool =>
            {
                let decides = op == BinaryOp::Or;
                [(a, b), (b, a)]
                    .into_iter()
                    .find(|(a, b)| a.is(decides) || b.is(!decides) || a == b)
                    .map(|pair| pair.0.clone())
            }
            _ if !args.iter().all(is_narrow) || result.bits() > 64 => None,
            (&Op::Compare(op), [a, b]) => {
                let ([a_least, a_most], [b_least, b_most]) = (self.range(a), self.range(b));
                let apart =
                    self.exact_form(a).zip(self.exact_form(b)).and_then(|(a, b)| a.minus(&b));
                let [least, most] =
                    apart.map_or([a_least - b_most, a_most - b_least], |apart| self.span(&apart));
                let holds = |apart: i128| {
                    eval::compare(
                        op,
                        Constant::of(Scalar::I128, apart),
                        Constant::of(Scalar::I128, 0),
                    )
                };
                (holds(least) == holds(most) && holds(least) == holds(0.clamp(least, most)))
                    .then(|| Val::Known(holds(least).into()))
            }
            (&Op::Overflows(op), [a, _]) => {
                fits(self.result_range(&Op::Binary(op, Mode::Plain), args)?, a.scalar())
                    .then_some(Val::Known(false.into()))
            }
            (&Op::Binary(op @ (BinaryOp::Min | BinaryOp::Max), _), [a, b]) => {
                let is_ordered = |a: &Val<'a>, b: &Val<'a>| {
                    self.simplified(
                        &Op::Compare(CompareOp::Le),
                        &[a.clone(), b.clone()],
                        Scalar::Bool,
                    )
                    .is_some_and(|holds| holds.is(true))
                };
                let (low, high) = [(a, b), (b, a)].into_iter().find(|(a, b)| is_ordered(a, b))?;
                Some(if op == BinaryOp::Min { low } else { high }.clone())
            }
            (Op::Binary(..), [a, b]) => {
                let forms = [self.form(a)?, self.form(b)?];
                let combination = Combination::of(op, result.bits(), |k| forms[k].as_constant())?;
                self.linear(result, combination.form(|k| Some(forms[k].clone()))?)
            }
            (Op::Cast | Op::Bitcast, [a]) if a.scalar() == result => Some(a.clone()),
            (Op::Cast, [a]) if result.is_integer() => self.linear(
                result,
                if result.bits() <= a.scalar().bits() { self.form(a) } else { self.exact_form(a) }?,
            ),
            _ => None,
        }
    }

    /// The range of the mathematical result, before any wrapping.
    fn result_range(&self, op: &Op, args: &[Val]) -> Option<Interval> {
        result_interval(op, args.iter().map(|arg| (arg.scalar(), || self.range(arg))))
    }
}
