//! Elementwise operations with Rust's semantics, on tensors of equal shape.
//!
//! Where StableHLO's operation gives another result or leaves it unspecified, as for shifts, casts,
//! and `min` of a NaN, these emit extra operations to correct it.

use std::ops;

use forall_ir::{BinaryOp, Class, CompareOp, Constant, Scalar, UnaryOp};

use super::{Tensor, TensorType, list};

/// A tensor, or a number that is splatted to the type and the shape of the other operand.
pub trait Operand<'h>: Copy {
    fn like(self, other: Tensor<'h>) -> Tensor<'h>;
}

impl<'h> Operand<'h> for Tensor<'h> {
    fn like(self, _: Self) -> Self {
        self
    }
}

impl<'h> Operand<'h> for Constant {
    fn like(self, other: Tensor<'h>) -> Tensor<'h> {
        other.hlo.splat(self, &other.shape())
    }
}

impl<'h> Operand<'h> for i128 {
    fn like(self, other: Tensor<'h>) -> Tensor<'h> {
        Constant::of(other.scalar(), self).like(other)
    }
}

impl<'h> Operand<'h> for f64 {
    fn like(self, other: Tensor<'h>) -> Tensor<'h> {
        Constant::float(other.scalar(), self).like(other)
    }
}

impl<'h> Tensor<'h> {
    /// Emits an operation whose operands and result all have the same type.
    pub(super) fn plain(self, name: &str, others: &[Self]) -> Self {
        self.hlo.operation(
            self.ty(),
            format!("stablehlo.{name} {} : {}", list([self].iter().chain(others)), self.ty()),
        )
    }

    fn retyped(self, name: &str, scalar: Scalar) -> Self {
        if scalar == self.scalar() {
            return self;
        }
        self.hlo.call(format_args!("{name} {self}"), &[self], TensorType { scalar, ..self.ty() })
    }

    pub fn bitcast(self, to: Scalar) -> Self {
        self.retyped("bitcast_convert", to)
    }

    pub(super) fn bits(self) -> Self {
        self.bitcast(self.scalar().unsigned())
    }

    pub fn compare(self, op: CompareOp, other: impl Operand<'h>) -> Self {
        let name = format!("{op:?}").to_uppercase();
        let other = other.like(self);
        self.hlo.call(
            format_args!("compare {name}, {self}, {other}"),
            &[self, other],
            TensorType { scalar: Scalar::Bool, ..self.ty() },
        )
    }

    pub fn lt(self, other: impl Operand<'h>) -> Self {
        self.compare(CompareOp::Lt, other)
    }

    pub fn gt(self, other: impl Operand<'h>) -> Self {
        other.like(self).lt(self)
    }

    pub(super) fn is_nan(self) -> Self {
        self.compare(CompareOp::Ne, self)
    }

    /// `other` where the condition holds, else `self`.
    pub fn unless(self, condition: Self, other: impl Operand<'h>) -> Self {
        let other = other.like(self);
        match condition.constant() {
            _ if other == self => self,
            Some(known) => {
                if known.is_true() {
                    other
                } else {
                    self
                }
            }
            None => self.hlo.call(
                format_args!("select {condition}, {other}, {self}"),
                &[condition, other, self],
                self.ty(),
            ),
        }
    }

    /// The name of the StableHLO operation that has exactly the semantics of `op`, if there is one.
    pub(super) fn name_of(op: BinaryOp, scalar: Scalar) -> Option<&'static str> {
        Some(match (op, scalar.class()) {
            (BinaryOp::And, _) | (BinaryOp::Min, Class::Bool) => "and",
            (BinaryOp::Or, _) | (BinaryOp::Max, Class::Bool) => "or",
            (BinaryOp::Shl | BinaryOp::Shr, _)
            | (BinaryOp::Min | BinaryOp::Max, Class::Float(_)) => return None,
            (BinaryOp::Min, _) => "minimum",
            (BinaryOp::Max, _) => "maximum",
            (BinaryOp::Xor, _) => "xor",
            (BinaryOp::Add, _) => "add",
            (BinaryOp::Sub, _) => "subtract",
            (BinaryOp::Mul, _) => "multiply",
            (BinaryOp::Div, _) => "divide",
            (BinaryOp::Rem, _) => "remainder",
        })
    }

    /// Integers wrap. A division by zero gives an unspecified value, which is never observed,
    /// because a check has failed before it.
    pub fn binary(self, op: BinaryOp, other: impl Operand<'h>) -> Self {
        let other = other.like(self);
        let scalar = self.scalar();
        match (Self::name_of(op, scalar), op) {
            _ if other.constant().is_some()
                && other.constant() == op.identity(scalar)
                && !scalar.is_float() =>
            {
                self
            }
            (Some(name), _) => self.plain(name, &[other]),
            // StableHLO's `minimum` and `maximum` propagate a NaN, whereas Rust's ignore it.
            (None, BinaryOp::Min) => self.unless(other.lt(self) | self.is_nan(), other),
            (None, BinaryOp::Max) => self.unless(self.lt(other) | self.is_nan(), other),
            (
                None,
                BinaryOp::Add
                | BinaryOp::Sub
                | BinaryOp::Mul
                | BinaryOp::Div
                | BinaryOp::Rem
                | BinaryOp::And
                | BinaryOp::Or
                | BinaryOp::Xor,
            ) => unreachable!("StableHLO has {op:?}"),
            (None, BinaryOp::Shl | BinaryOp::Shr) => {
                let largest = i128::from(scalar.bits()) - 1;
                let amount = other.constant().map_or_else(
                    || other & largest,
                    |amount| (amount.as_i128() & largest).like(self),
                );
                let right = if scalar.is_signed() {
                    "shift_right_arithmetic"
                } else {
                    "shift_right_logical"
                };
                self.plain(if op == BinaryOp::Shl { "shift_left" } else { right }, &[amount])
            }
        }
    }

    pub fn unary(self, op: UnaryOp) -> Self {
        let name = match op {
            UnaryOp::Neg if !self.scalar().is_float() => return 0.like(self) - self,
            UnaryOp::TrailingZeros => return (!self & (self - 1)).unary(UnaryOp::CountOnes),
            UnaryOp::SwapBytes => return self.reversed_down_to(8),
            UnaryOp::ReverseBits => return self.reversed_down_to(1),
            UnaryOp::Trunc => {
                return self.unary(UnaryOp::Floor).unless(self.lt(0), self.unary(UnaryOp::Ceil));
            }
            UnaryOp::Neg => "negate",
            UnaryOp::Not => "not",
            UnaryOp::CountOnes => "popcnt",
            UnaryOp::LeadingZeros => "count_leading_zeros",
            UnaryOp::Abs => "abs",
            UnaryOp::Sqrt => "sqrt",
            UnaryOp::Floor => "floor",
            UnaryOp::Ceil => "ceil",
            UnaryOp::Round => "round_nearest_afz",
            UnaryOp::RoundTiesEven => "round_nearest_even",
        };
        self.plain(name, &[])
    }

    /// Reverses the order of the pieces of `smallest` bits, by swapping adjacent pieces of each
    /// power-of-two width.
    fn reversed_down_to(self, smallest: u32) -> Self {
        let widths = (smallest.ilog2()..self.scalar().bits().ilog2()).map(|k| 1_i128 << k);
        let swapped = widths.fold(self.bits(), |bits, width| {
            let lower_halves = i128::from(u64::MAX) / ((1 << width) + 1);
            (bits & lower_halves) << width | (bits >> width) & lower_halves
        });
        swapped.bitcast(self.scalar())
    }

    pub(super) fn copysign(self, sign: Self) -> Self {
        let top = 1 << (self.scalar().bits() - 1);
        (self.bits() & (top - 1) | sign.bits() & top).bitcast(self.scalar())
    }

    /// Converts values that `to` can represent. StableHLO leaves the result for others unspecified.
    pub fn convert(self, to: Scalar) -> Self {
        self.retyped("convert", to)
    }

    /// Rust's `as`.
    pub fn cast(self, to: Scalar) -> Self {
        let from = self.scalar();
        if from.is_float() && !to.is_float() {
            let past_max = 2_f64.powi((to.bits() - u32::from(to.is_signed())) as i32);
            let bounded = self
                .convert(to)
                .unless(!self.lt(past_max), to.max())
                .unless(self.lt(to.min().as_i128() as f64), to.min());
            return bounded.unless(self.is_nan(), 0);
        }
        match from.bits().cmp(&to.bits()) {
            _ if to.is_float() || from == Scalar::Bool => self.convert(to),
            std::cmp::Ordering::Greater => {
                (self.bits() & to.unsigned().max().as_i128()).convert(to.unsigned()).bitcast(to)
            }
            _ => {
                self.convert(if from.is_signed() { to.signed() } else { to.unsigned() }).bitcast(to)
            }
        }
    }

    pub fn overflows(self, op: BinaryOp, other: Self) -> Self {
        let wrapped = self.binary(op, other);
        match (op, self.scalar().is_signed()) {
            (BinaryOp::Add, false) => wrapped.lt(self),
            (BinaryOp::Sub, false) => self.lt(other),
            (BinaryOp::Add, true) => ((wrapped ^ self) & (wrapped ^ other)).lt(0),
            (BinaryOp::Sub, true) => ((self ^ other) & (wrapped ^ self)).lt(0),
            (BinaryOp::Mul, _) => {
                wrapped.has_wrapped(self.convert(Scalar::F32) * other.convert(Scalar::F32))
            }
            (
                BinaryOp::Div
                | BinaryOp::Rem
                | BinaryOp::And
                | BinaryOp::Or
                | BinaryOp::Xor
                | BinaryOp::Shl
                | BinaryOp::Shr
                | BinaryOp::Min
                | BinaryOp::Max,
                _,
            ) => unreachable!("{op:?} is never checked"),
        }
    }

    /// Whether this wrapped product has overflowed: it differs from `estimate`, the true product in
    /// `f32`, by more than rounding can explain.
    pub fn has_wrapped(self, estimate: Self) -> Self {
        (estimate - self.convert(Scalar::F32))
            .unary(UnaryOp::Abs)
            .gt(2_f64.powi(self.scalar().bits() as i32 - 1))
    }
}

macro_rules! operators {
    ($($name:ident $method:ident $op:ident),*) => {$(
        impl<'h, O: Operand<'h>> ops::$name<O> for Tensor<'h> {
            type Output = Self;

            fn $method(self, other: O) -> Self {
                self.binary(BinaryOp::$op, other)
            }
        }
    )*};
}

operators!(Add add Add, Sub sub Sub, Mul mul Mul, Div div Div, Shl shl Shl, Shr shr Shr);
operators!(BitAnd bitand And, BitOr bitor Or, BitXor bitxor Xor);

impl ops::Not for Tensor<'_> {
    type Output = Self;

    fn not(self) -> Self {
        self.unary(UnaryOp::Not)
    }
}
