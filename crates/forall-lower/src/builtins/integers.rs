//! The methods of the integers.

use forall_ir::{BinaryOp, CompareOp, Scalar, Type, UnaryOp, Value};

use super::Builtin;
use crate::lowerer::{Lowered, Lowerer};
use crate::val::{Kind, Val};

/// What `overflowing_*` gives, and which way it overflows.
struct Overflowing {
    wrapped: Value,
    overflows: Value,
    is_below: Value,
}

impl Lowerer<'_, '_> {
    pub(super) fn integer_method(
        &mut self,
        builtin: Builtin,
        a: Value,
        args: &[Value],
    ) -> Lowered<Option<Val>> {
        let Some((family @ ("wrapping" | "checked" | "saturating" | "overflowing"), operation)) =
            builtin.name().split_once('_')
        else {
            return Ok(self.plain_integer_method(builtin, a, args)?.map(Val::Scalar));
        };
        let scalar = self.scalar_of(a);
        match (builtin, args) {
            (Builtin::saturating_neg, _) if !scalar.is_signed() => return Ok(None),
            _ if operation == "add_signed" && scalar.is_signed() => return Ok(None),
            (Builtin::saturating_sub, &[b]) if !scalar.is_signed() => {
                return Ok(Some(Val::Scalar(self.builder.range_len(b, a))));
            }
            (Builtin::checked_div | Builtin::checked_rem, _) => {}
            (_, &[b]) if operation == "div" => self.check_divisor(BinaryOp::Div, b),
            (_, &[b]) if operation == "rem" => self.check_divisor(BinaryOp::Rem, b),
            _ => {}
        }
        let Some(Overflowing { wrapped, overflows, is_below }) =
            self.overflowing(operation, a, args)?
        else {
            return Ok(None);
        };
        Ok(Some(match family {
            "wrapping" => Val::Scalar(wrapped),
            "overflowing" => Val::scalars(Kind::Tuple, [wrapped, overflows]),
            "checked" => {
                let fits = self.builder.not(overflows);
                self.some_if(fits, Val::Scalar(wrapped))
            }
            _ => {
                let [least, most] =
                    [scalar.min(), scalar.max()].map(|limit| self.builder.constant(limit));
                let limit = self.builder.select(is_below, least, most);
                Val::Scalar(self.builder.select(overflows, limit, wrapped))
            }
        }))
    }

    fn is_negative(&mut self, a: Value) -> Value {
        self.builder.compare_with(CompareOp::Lt, a, 0)
    }

    fn overflowing(
        &mut self,
        operation: &str,
        a: Value,
        args: &[Value],
    ) -> Lowered<Option<Overflowing>> {
        let scalar = self.scalar_of(a);
        let zero = self.builder.number_like(a, 0);
        let never = self.builder.constant(false);
        let a_is_negative = self.is_negative(a);
        let basic = |this: &mut Self, op: BinaryOp, a: Value, b: Value| {
            (this.builder.binary(op, a, b), this.builder.overflows(op, a, b))
        };
        let ((wrapped, overflows), is_below) = match (operation, args) {
            ("add", &[b]) => (basic(self, BinaryOp::Add, a, b), a_is_negative),
            ("sub", &[b]) => {
                (basic(self, BinaryOp::Sub, a, b), self.builder.compare(CompareOp::Lt, a, b))
            }
            ("mul", &[b]) => {
                let b_is_negative = self.is_negative(b);
                (
                    basic(self, BinaryOp::Mul, a, b),
                    self.builder.binary(BinaryOp::Xor, a_is_negative, b_is_negative),
                )
            }
            ("neg", []) => (basic(self, BinaryOp::Sub, zero, a), never),
            ("abs", []) if scalar.is_signed() => {
                let (negated, overflows) = basic(self, BinaryOp::Sub, zero, a);
                ((self.builder.binary(BinaryOp::Max, a, negated), overflows), never)
            }
            ("add_signed", &[b]) => {
                let unsigned = self.builder.cast(b, scalar);
                let is_below = self.is_negative(b);
                let (wrapped, carries) = basic(self, BinaryOp::Add, a, unsigned);
                ((wrapped, self.builder.binary(BinaryOp::Xor, carries, is_below)), is_below)
            }
            // Dividing by 1 instead gives the wrapped quotient and remainder of `MIN / -1`.
            ("div" | "rem", &[b]) => {
                let fits = self.quotient_fits(a, b);
                let is_nonzero = self.builder.compare_with(CompareOp::Ne, b, 0);
                let is_defined = self.builder.and(fits, is_nonzero);
                let one = self.builder.number_like(b, 1);
                let divisor = self.builder.select(is_defined, b, one);
                let op = if operation == "div" { BinaryOp::Div } else { BinaryOp::Rem };
                ((self.builder.binary(op, a, divisor), self.builder.not(is_defined)), never)
            }
            ("shl" | "shr", &[amount]) => {
                let fits = self.builder.compare_with(CompareOp::Lt, amount, scalar.bits().into());
                let amount = self.builder.cast(amount, scalar);
                (
                    (
                        self.builder.binary(
                            if operation == "shl" { BinaryOp::Shl } else { BinaryOp::Shr },
                            a,
                            amount,
                        ),
                        self.builder.not(fits),
                    ),
                    never,
                )
            }
            ("pow", &[exponent]) => {
                let overflowed = self.builder.variable("a power's overflow", Type::BOOL);
                let wrapped = self.power(a, exponent, |this, a, b| {
                    let (product, overflows) = basic(this, BinaryOp::Mul, a, b);
                    let earlier = this.builder.get(overflowed);
                    let any = this.builder.or(earlier, overflows);
                    this.builder.set(overflowed, any);
                    product
                })?;
                let parity = self.builder.binary_with(BinaryOp::And, exponent, 1);
                let is_odd = self.builder.compare_with(CompareOp::Ne, parity, 0);
                ((wrapped, self.builder.get(overflowed)), self.builder.and(a_is_negative, is_odd))
            }
            _ => return Ok(None),
        };
        Ok(Some(Overflowing { wrapped, overflows, is_below }))
    }

    /// Of unsigned integers, with a divisor that is not zero.
    pub fn div_ceil(&mut self, a: Value, b: Value) -> Value {
        let [quotient, rest] =
            [BinaryOp::Div, BinaryOp::Rem].map(|op| self.builder.binary(op, a, b));
        let carry = self.builder.binary_with(BinaryOp::Min, rest, 1);
        self.builder.add(quotient, carry)
    }

    fn plain_integer_method(
        &mut self,
        builtin: Builtin,
        a: Value,
        args: &[Value],
    ) -> Lowered<Option<Value>> {
        let scalar = self.scalar_of(a);
        let zero = self.builder.number_like(a, 0);
        Ok(Some(match (builtin, args, scalar.is_signed()) {
            (Builtin::pow, &[exponent], _) => {
                self.power(a, exponent, |this, a, b| this.binary(BinaryOp::Mul, a, b))?
            }
            (Builtin::abs, [], true) => {
                let negated = self.negate(a);
                self.builder.binary(BinaryOp::Max, a, negated)
            }
            (Builtin::unsigned_abs, [], true) => {
                return self.plain_integer_method(Builtin::abs_diff, a, &[zero]);
            }
            (Builtin::abs_diff, &[b], _) => {
                let [high, low] =
                    [BinaryOp::Max, BinaryOp::Min].map(|op| self.builder.binary(op, a, b));
                let gap = self.builder.sub(high, low);
                self.builder.cast(gap, scalar.unsigned())
            }
            (Builtin::signum, [], true) => {
                let raised = self.builder.binary_with(BinaryOp::Max, a, -1);
                self.builder.binary_with(BinaryOp::Min, raised, 1)
            }
            (Builtin::is_negative, [], true) => self.is_negative(a),
            (Builtin::is_positive, [], true) => self.builder.compare(CompareOp::Lt, zero, a),
            (Builtin::cast_signed, [], false) => self.builder.cast(a, scalar.signed()),
            (Builtin::cast_unsigned, [], true) => self.builder.cast(a, scalar.unsigned()),
            (Builtin::midpoint, &[b], _) => {
                let [common, different] =
                    [BinaryOp::And, BinaryOp::Xor].map(|op| self.builder.binary(op, a, b));
                let half = self.builder.binary_with(BinaryOp::Shr, different, 1);
                let floor = self.builder.add(common, half);
                // It rounds towards zero.
                let is_negative = self.is_negative(floor);
                let odd = self.builder.binary_with(BinaryOp::And, different, 1);
                let correction = self.builder.select(is_negative, odd, zero);
                self.builder.add(floor, correction)
            }
            (Builtin::div_ceil, &[b], false) => {
                self.check_divisor(BinaryOp::Div, b);
                self.div_ceil(a, b)
            }
            (Builtin::is_multiple_of, &[b], false) => {
                let is_zero = self.builder.compare(CompareOp::Eq, b, zero);
                let divisor = self.builder.binary_with(BinaryOp::Max, b, 1);
                let rest = self.builder.binary(BinaryOp::Rem, a, divisor);
                let rest = self.builder.select(is_zero, a, rest);
                self.builder.compare(CompareOp::Eq, rest, zero)
            }
            (Builtin::next_multiple_of, &[b], false) => {
                let rest = self.binary(BinaryOp::Rem, a, b);
                let is_multiple = self.builder.compare(CompareOp::Eq, rest, zero);
                let gap = self.builder.sub(b, rest);
                let gap = self.builder.select(is_multiple, zero, gap);
                self.binary(BinaryOp::Add, a, gap)
            }
            (Builtin::div_euclid | Builtin::rem_euclid, &[b], _) => self.euclid(builtin, a, b),
            (Builtin::isqrt, [], _) => {
                let is_valid = self.builder.compare(CompareOp::Le, zero, a);
                self.check(is_valid, "argument of integer square root cannot be negative");
                self.square_root(a)
            }
            _ => return Ok(self.bit_method(builtin, a, args)),
        }))
    }

    fn euclid(&mut self, builtin: Builtin, a: Value, b: Value) -> Value {
        let plain = self.binary(
            if builtin == Builtin::div_euclid { BinaryOp::Div } else { BinaryOp::Rem },
            a,
            b,
        );
        let step = if builtin == Builtin::div_euclid { self.builder.number_like(a, -1) } else { b };
        let rest = self.builder.binary(BinaryOp::Rem, a, b);
        let (is_off, is_flipped) = (self.is_negative(rest), self.is_negative(b));
        let minus = self.builder.sub(plain, step);
        let plus = self.builder.add(plain, step);
        let corrected = self.builder.select(is_flipped, minus, plus);
        self.builder.select(is_off, corrected, plain)
    }

    /// Sets one bit of the root after another, from the top.
    fn square_root(&mut self, a: Value) -> Value {
        let scalar = self.scalar_of(a);
        let builder = &mut self.builder;
        let half = i128::from(scalar.bits() / 2);
        let square = builder.cast(a, scalar.unsigned());
        let [zero, count, top] =
            [0, half, 1 << (half - 1)].map(|number| builder.number_like(square, number));
        let root = builder.counted_loop([zero, count], &[zero], |builder, step, root| {
            let bit = builder.binary(BinaryOp::Shr, top, step);
            let larger = builder.binary(BinaryOp::Or, root[0], bit);
            let squared = builder.mul(larger, larger);
            let fits = builder.compare(CompareOp::Le, squared, square);
            [builder.select(fits, larger, root[0])][..].into()
        });
        builder.cast(root[0], scalar)
    }

    fn bit_method(&mut self, builtin: Builtin, a: Value, args: &[Value]) -> Option<Value> {
        let scalar = self.scalar_of(a);
        let count = |this: &mut Self, op: UnaryOp, of_zeros: bool| {
            let bits = if of_zeros { this.builder.not(a) } else { a };
            let count = this.builder.unary(op, bits);
            this.builder.cast(count, Scalar::U32)
        };
        Some(match (builtin, args, scalar.is_signed()) {
            (Builtin::count_ones | Builtin::count_zeros, [], _) => {
                count(self, UnaryOp::CountOnes, builtin == Builtin::count_zeros)
            }
            (Builtin::leading_zeros | Builtin::leading_ones, [], _) => {
                count(self, UnaryOp::LeadingZeros, builtin == Builtin::leading_ones)
            }
            (Builtin::trailing_zeros | Builtin::trailing_ones, [], _) => {
                count(self, UnaryOp::TrailingZeros, builtin == Builtin::trailing_ones)
            }
            (Builtin::swap_bytes, [], _) if scalar.bits() == 8 => a,
            (Builtin::swap_bytes, [], _) => self.builder.unary(UnaryOp::SwapBytes, a),
            (Builtin::reverse_bits, [], _) => self.builder.unary(UnaryOp::ReverseBits, a),
            (Builtin::rotate_left | Builtin::rotate_right, &[amount], _) => {
                let [bits, amount] =
                    [a, amount].map(|value| self.builder.cast(value, scalar.unsigned()));
                let back = self.builder.unary(UnaryOp::Neg, amount);
                let (left, right) =
                    if builtin == Builtin::rotate_left { (amount, back) } else { (back, amount) };
                let (high, low) = (
                    self.builder.binary(BinaryOp::Shl, bits, left),
                    self.builder.binary(BinaryOp::Shr, bits, right),
                );
                let rotated = self.builder.binary(BinaryOp::Or, high, low);
                self.builder.cast(rotated, scalar)
            }
            (Builtin::ilog2, [], _) => {
                let zero = self.builder.number_like(a, 0);
                let is_positive = self.builder.compare(CompareOp::Lt, zero, a);
                self.check(is_positive, "argument of integer logarithm must be positive");
                let zeros = count(self, UnaryOp::LeadingZeros, false);
                self.builder.binary_with(BinaryOp::Xor, zeros, i128::from(scalar.bits()) - 1)
            }
            (Builtin::is_power_of_two, [], false) => {
                let ones = count(self, UnaryOp::CountOnes, false);
                self.builder.compare_with(CompareOp::Eq, ones, 1)
            }
            (Builtin::next_power_of_two, [], false) => {
                let [zero, one, ones] =
                    [0, 1, -1].map(|number| self.builder.number_like(a, number));
                let is_tiny = self.builder.compare(CompareOp::Le, a, one);
                let below = self.builder.sub(a, one);
                let zeros = self.builder.unary(UnaryOp::LeadingZeros, below);
                let mask = self.builder.binary(BinaryOp::Shr, ones, zeros);
                let mask = self.builder.select(is_tiny, zero, mask);
                self.binary(BinaryOp::Add, mask, one)
            }
            _ => return None,
        })
    }
}
