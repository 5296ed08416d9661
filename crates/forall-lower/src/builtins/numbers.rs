//! Integers, floats and `bool`.

use forall_ir::{BinaryOp, CompareOp, Constant, Message, Op, Scalar, UnaryOp, Value};

use super::Builtin;
use crate::lowerer::{Lowered, Lowerer};
use crate::val::Val;
use crate::{Info, messages};

impl Lowerer<'_, '_> {
    pub(super) fn number_method(
        &mut self,
        builtin: Builtin,
        a: Value,
        args: Vec<Val>,
        result: Option<&Info>,
    ) -> Lowered<Option<Val>> {
        let args =
            args.into_iter().map(|arg| self.as_scalar(arg)).collect::<Lowered<Vec<Value>>>()?;
        let scalar = self.scalar_of(a);
        let value = match (builtin, &args[..], result) {
            (Builtin::min, &[b], _) => Some(self.builder.binary(BinaryOp::Min, a, b)),
            (Builtin::max, &[b], _) => Some(self.builder.binary(BinaryOp::Max, a, b)),
            (Builtin::from | Builtin::into, [], Some(to)) => {
                Some(self.builder.cast(a, self.scalar_type(to)?))
            }
            (Builtin::exact, [], Some(to @ &Info::Type(_, name))) if scalar != Scalar::Bool => {
                Some(self.exact(a, self.scalar_type(to)?, name))
            }
            (Builtin::from_bits, [], Some(to)) => {
                Some(self.builder.bitcast(a, self.scalar_type(to)?))
            }
            _ if scalar.is_float() => self.float_method(builtin, a, &args),
            _ if scalar.is_integer() => self.integer_method(builtin, a, &args),
            _ => None,
        };
        Ok(value.map(Val::Scalar))
    }

    fn float_method(&mut self, builtin: Builtin, a: Value, args: &[Value]) -> Option<Value> {
        let builder = &mut self.builder;
        let scalar = builder.values.scalar(a);
        Some(match (builtin, args) {
            (Builtin::abs, []) => builder.unary(UnaryOp::Abs, a),
            (Builtin::sqrt, []) => builder.unary(UnaryOp::Sqrt, a),
            (Builtin::floor, []) => builder.unary(UnaryOp::Floor, a),
            (Builtin::ceil, []) => builder.unary(UnaryOp::Ceil, a),
            (Builtin::trunc, []) => builder.unary(UnaryOp::Trunc, a),
            (Builtin::round, []) => builder.unary(UnaryOp::Round, a),
            (Builtin::round_ties_even, []) => builder.unary(UnaryOp::RoundTiesEven, a),
            (Builtin::to_bits, []) => builder.bitcast(a, scalar.unsigned()),
            (Builtin::copysign, &[b]) => {
                let size = builder.unary(UnaryOp::Abs, a);
                let [size, sign] = [size, b].map(|float| builder.bitcast(float, scalar.unsigned()));
                let sign = builder.binary_with(BinaryOp::And, sign, 1 << (scalar.bits() - 1));
                let bits = builder.binary(BinaryOp::Or, size, sign);
                builder.bitcast(bits, scalar)
            }
            _ if let Some(op) = forall_ir::MathOp::named(&format!("{builtin:?}")) => {
                builder.value(Op::Math(op), &[&[a], args].concat(), scalar.into())
            }
            (Builtin::mul_add, &[b, c]) => builder.value(Op::MulAdd, &[a, b, c], scalar.into()),
            (Builtin::is_nan, []) => builder.compare(CompareOp::Ne, a, a),
            (Builtin::is_finite | Builtin::is_infinite, []) => {
                let (size, infinity) = (
                    builder.unary(UnaryOp::Abs, a),
                    builder.constant(Constant::float(scalar, f64::INFINITY)),
                );
                builder.compare(
                    if builtin == Builtin::is_finite { CompareOp::Lt } else { CompareOp::Eq },
                    size,
                    infinity,
                )
            }
            (Builtin::recip, []) => {
                let one = builder.number_like(a, 1);
                self.binary(BinaryOp::Div, one, a)
            }
            _ => return None,
        })
    }

    fn integer_method(&mut self, builtin: Builtin, a: Value, args: &[Value]) -> Option<Value> {
        let scalar = self.scalar_of(a);
        let is_negative =
            |this: &mut Self, value: Value| this.builder.compare_with(CompareOp::Lt, value, 0);
        Some(match (builtin, args, scalar.is_signed()) {
            (Builtin::wrapping_add, &[b], _) => self.builder.add(a, b),
            (Builtin::wrapping_sub, &[b], _) => self.builder.sub(a, b),
            (Builtin::wrapping_mul, &[b], _) => self.builder.mul(a, b),
            (Builtin::leading_zeros | Builtin::trailing_zeros | Builtin::count_ones, [], _) => {
                let op = match builtin {
                    Builtin::leading_zeros => UnaryOp::LeadingZeros,
                    Builtin::trailing_zeros => UnaryOp::TrailingZeros,
                    _ => UnaryOp::CountOnes,
                };
                let count = self.builder.unary(op, a);
                self.builder.cast(count, Scalar::U32)
            }
            (Builtin::wrapping_neg, [], _) => self.builder.unary(UnaryOp::Neg, a),
            (Builtin::saturating_sub, &[b], false) => self.builder.range_len(b, a),
            (Builtin::abs, [], true) => {
                let negated = self.negate(a);
                self.builder.binary(BinaryOp::Max, a, negated)
            }
            (Builtin::abs_diff, &[b], _) => {
                let (high, low) = (
                    self.builder.binary(BinaryOp::Max, a, b),
                    self.builder.binary(BinaryOp::Min, a, b),
                );
                let gap = self.builder.sub(high, low);
                self.builder.cast(gap, scalar.unsigned())
            }
            (Builtin::div_ceil, &[b], false) => {
                let (quotient, rest) =
                    (self.binary(BinaryOp::Div, a, b), self.builder.binary(BinaryOp::Rem, a, b));
                let carry = self.builder.binary_with(BinaryOp::Min, rest, 1);
                self.builder.add(quotient, carry)
            }
            (Builtin::div_euclid, &[b], _) => {
                let (quotient, rest) =
                    (self.binary(BinaryOp::Div, a, b), self.builder.binary(BinaryOp::Rem, a, b));
                let [up, down] =
                    [1, -1].map(|step| self.builder.binary_with(BinaryOp::Add, quotient, step));
                let (goes_up, is_off) = (is_negative(self, b), is_negative(self, rest));
                let corrected = self.builder.select(goes_up, up, down);
                self.builder.select(is_off, corrected, quotient)
            }
            (Builtin::rem_euclid, &[b], _) => {
                let rest = self.binary(BinaryOp::Rem, a, b);
                let (minus, plus) = (self.builder.sub(rest, b), self.builder.add(rest, b));
                let (subtracts, is_off) = (is_negative(self, b), is_negative(self, rest));
                let corrected = self.builder.select(subtracts, minus, plus);
                self.builder.select(is_off, corrected, rest)
            }
            _ => return None,
        })
    }

    /// A conversion is exact if it can be undone, and did not get there by saturating or wrapping.
    fn exact(&mut self, a: Value, to: Scalar, name: &'static str) -> Value {
        let builder = &mut self.builder;
        let from = builder.values.scalar(a);
        let converted = builder.cast(a, to);
        let back = builder.cast(converted, from);
        let returns = builder.compare(CompareOp::Eq, back, a);
        let is_exact = match (from.is_float(), to.is_float()) {
            (true, true) => {
                let is_nan = builder.compare(CompareOp::Ne, a, a);
                builder.or(returns, is_nan)
            }
            (false, false) => {
                let [before, after] =
                    [a, converted].map(|value| builder.compare_with(CompareOp::Lt, value, 0));
                let keeps_sign = builder.compare(CompareOp::Eq, before, after);
                builder.and(returns, keeps_sign)
            }
            _ => {
                let (float, integer) = if from.is_float() { (a, to) } else { (converted, from) };
                let past_max = 2_f64.powi((integer.bits() - u32::from(integer.is_signed())) as i32);
                let past_max =
                    builder.constant(Constant::float(builder.values.scalar(float), past_max));
                let is_in_range = builder.compare(CompareOp::Lt, float, past_max);
                builder.and(returns, is_in_range)
            }
        };
        let render =
            move |values: &[Constant]| messages::inexact(format_args!("{}", values[0]), name);
        builder.check(is_exact, Message::new(format!("not exactly an {name}"), render), &[a]);
        converted
    }
}
