//! The methods of `f32` and `f64`, computed as std does.

use std::f64::consts::PI;

use forall_ir::{BinaryOp, CompareOp, Constant, MathOp, Op, Precision, Scalar, UnaryOp, Value};

use super::Builtin;
use crate::lowerer::{Lowered, Lowerer};
use crate::val::{Kind, Val};

impl Lowerer<'_, '_> {
    fn math(&mut self, op: MathOp, args: &[Value]) -> Value {
        self.builder.value(Op::Math(op), args, self.scalar_of(args[0]).into())
    }

    /// The bits as a signed integer, which has the float's sign.
    fn signed_bits(&mut self, a: Value) -> Value {
        self.builder.bitcast(a, self.scalar_of(a).signed())
    }

    pub(super) fn float_method(
        &mut self,
        builtin: Builtin,
        a: Value,
        args: &[Value],
    ) -> Lowered<Option<Val>> {
        Ok(match (builtin, args) {
            (Builtin::sin_cos, []) => Some(Val::scalars(
                Kind::Tuple,
                [MathOp::Sin, MathOp::Cos].map(|op| self.math(op, &[a])),
            )),
            (Builtin::total_cmp, &[b]) => {
                let mut keys = [a, b].map(|float| {
                    let bits = self.signed_bits(float);
                    let scalar = self.scalar_of(bits);
                    let sign = self.builder.binary_with(
                        BinaryOp::Shr,
                        bits,
                        i128::from(scalar.bits()) - 1,
                    );
                    let flips =
                        self.builder.binary_with(BinaryOp::And, sign, scalar.max().as_i128());
                    self.builder.binary(BinaryOp::Xor, bits, flips)
                });
                // A derivative breaks the ties of floats, and would not see one between their bits.
                if !self.session.directions.is_empty() {
                    let greater =
                        [(b, a), (a, b)].map(|(x, y)| self.builder.compare(CompareOp::Lt, x, y));
                    let differ = self.builder.or(greater[0], greater[1]);
                    for (key, is_greater) in keys.iter_mut().zip(greater) {
                        let rank = self.builder.cast(is_greater, self.scalar_of(*key));
                        *key = self.builder.select(differ, rank, *key);
                    }
                }
                Some(self.ordering(keys[0], keys[1]))
            }
            (Builtin::powi, &[exponent]) => {
                let negated = self.builder.unary(UnaryOp::Neg, exponent);
                let size = self.builder.binary(BinaryOp::Max, exponent, negated);
                let size = self.builder.cast(size, Scalar::U32);
                let power = self.power(a, size, |this, a, b| this.binary(BinaryOp::Mul, a, b))?;
                let is_negative = self.builder.compare_with(CompareOp::Lt, exponent, 0);
                let one = self.builder.number_like(a, 1);
                let reciprocal = self.binary(BinaryOp::Div, one, power);
                Some(Val::Scalar(self.builder.select(is_negative, reciprocal, power)))
            }
            _ => self.float_to_scalar(builtin, a, args).map(Val::Scalar),
        })
    }

    fn float_to_scalar(&mut self, builtin: Builtin, a: Value, args: &[Value]) -> Option<Value> {
        let scalar = self.scalar_of(a);
        let float =
            |this: &mut Self, value: f64| this.builder.constant(Constant::float(scalar, value));
        let size = self.builder.unary(UnaryOp::Abs, a);
        Some(match (builtin, args) {
            _ if let Some(op) = MathOp::named(builtin.name()) => {
                self.math(op, &[&[a], args].concat())
            }
            (Builtin::log, &[base]) => {
                let [a, base] = [a, base].map(|value| self.math(MathOp::Ln, &[value]));
                self.binary(BinaryOp::Div, a, base)
            }
            (Builtin::abs, []) => size,
            (Builtin::sqrt, []) => self.builder.unary(UnaryOp::Sqrt, a),
            (Builtin::floor, []) => self.builder.unary(UnaryOp::Floor, a),
            (Builtin::ceil, []) => self.builder.unary(UnaryOp::Ceil, a),
            (Builtin::trunc, []) => self.builder.unary(UnaryOp::Trunc, a),
            (Builtin::round, []) => self.builder.unary(UnaryOp::Round, a),
            (Builtin::round_ties_even, []) => self.builder.unary(UnaryOp::RoundTiesEven, a),
            (Builtin::fract, []) => {
                let whole = self.builder.unary(UnaryOp::Trunc, a);
                self.builder.sub(a, whole)
            }
            (Builtin::recip, []) => {
                let one = float(self, 1.0);
                self.binary(BinaryOp::Div, one, a)
            }
            (Builtin::to_degrees | Builtin::to_radians, []) => {
                let factor = match (builtin, scalar.precision()) {
                    (Builtin::to_degrees, Precision::Single) => 1_f32.to_degrees().into(),
                    (Builtin::to_degrees, Precision::Double) => 180.0 / PI,
                    (_, Precision::Single) => 1_f32.to_radians().into(),
                    (_, Precision::Double) => PI / 180.0,
                };
                let factor = float(self, factor);
                self.binary(BinaryOp::Mul, a, factor)
            }
            (Builtin::mul_add, &[b, c]) => {
                self.builder.value(Op::MulAdd, &[a, b, c], scalar.into())
            }
            (Builtin::to_bits, []) => self.builder.bitcast(a, scalar.unsigned()),
            (Builtin::copysign, &[b]) => {
                // Not through the bits of `a`, which have no derivative.
                let is_negative = self.float_to_scalar(Builtin::is_sign_negative, b, &[])?;
                let negative = self.builder.unary(UnaryOp::Neg, size);
                self.builder.select(is_negative, negative, size)
            }
            (Builtin::signum, []) => {
                let one = float(self, 1.0);
                let sign = self.float_to_scalar(Builtin::copysign, one, &[a])?;
                let is_nan = self.builder.compare(CompareOp::Ne, a, a);
                self.builder.select(is_nan, a, sign)
            }
            (Builtin::rem_euclid | Builtin::div_euclid, &[b]) => self.float_euclid(builtin, a, b),
            (Builtin::is_nan, []) => self.builder.compare(CompareOp::Ne, a, a),
            (Builtin::is_finite | Builtin::is_infinite, []) => {
                let infinity = float(self, f64::INFINITY);
                self.builder.compare(
                    if builtin == Builtin::is_finite { CompareOp::Lt } else { CompareOp::Eq },
                    size,
                    infinity,
                )
            }
            (Builtin::is_normal, []) => {
                let least = float(self, scalar.precision().min_positive());
                let is_large = self.builder.compare(CompareOp::Le, least, size);
                let is_finite = self.float_to_scalar(Builtin::is_finite, a, &[])?;
                self.builder.and(is_large, is_finite)
            }
            (Builtin::is_sign_negative | Builtin::is_sign_positive, []) => {
                let bits = self.signed_bits(a);
                let is_negative = self.builder.compare_with(CompareOp::Lt, bits, 0);
                if builtin == Builtin::is_sign_negative {
                    is_negative
                } else {
                    self.builder.not(is_negative)
                }
            }
            _ => return None,
        })
    }

    fn float_euclid(&mut self, builtin: Builtin, a: Value, b: Value) -> Value {
        let builder = &mut self.builder;
        let rest = builder.binary(BinaryOp::Rem, a, b);
        let (plain, corrected) = if builtin == Builtin::rem_euclid {
            let size = builder.unary(UnaryOp::Abs, b);
            (rest, builder.add(rest, size))
        } else {
            let quotient = builder.binary(BinaryOp::Div, a, b);
            let whole = builder.unary(UnaryOp::Trunc, quotient);
            let zero = builder.number_like(b, 0);
            let [down, up] =
                [BinaryOp::Sub, BinaryOp::Add].map(|op| builder.binary_with(op, whole, 1));
            let is_positive = builder.compare(CompareOp::Lt, zero, b);
            (whole, builder.select(is_positive, down, up))
        };
        let is_off = builder.compare_with(CompareOp::Lt, rest, 0);
        builder.select(is_off, corrected, plain)
    }
}
