//! The math functions, from StableHLO's own. forall's library relies on roundings that XLA would regroup.

use std::f64::consts::{LN_2, LN_10};

use forall_ir::{BinaryOp, CompareOp, MathOp, Scalar, UnaryOp};

use super::Tensor;
use super::elementwise::Operand;

/// Beyond this, the smaller exponential in `sinh` and `cosh` is lost in the rounding.
const ONE_SIDED: f64 = 20.0;

impl Tensor<'_> {
    /// Two numbers of half the precision that add up to it.
    fn halves(self) -> [Self; 2] {
        let dropped: i128 = if self.scalar() == Scalar::F32 { 12 } else { 27 };
        let high = ((self.bits() + (1 << (dropped - 1))) & -(1 << dropped)).bitcast(self.scalar());
        [high, self - high]
    }

    /// StableHLO has no fused operation. The products of halves are exact, so it does not matter which of
    /// them XLA fuses, and what each addition rounds off is added back at the end.
    pub fn mul_add(self, b: Self, c: Self) -> Self {
        let ([a_high, a_low], [b_high, b_low]) = (self.halves(), b.halves());
        let terms = [a_high * b_high, a_high * b_low, a_low * b_high, a_low * b_low];
        let (sum, lost) = terms.into_iter().fold((c, 0.like(c)), |(sum, lost), term| {
            let next = (sum + term).rounded();
            let taken = (next - sum).rounded();
            (next, lost + ((sum - (next - taken).rounded()) + (term - taken)))
        });
        // The product alone may overflow, and an infinity has no halves.
        (sum + lost)
            .unless(lost.compare(CompareOp::Eq, 0), sum)
            .unless((sum + lost).is_nan(), (self * 0.5 * b + c * 0.5) * 2)
    }

    /// `y` is the second argument, if there is one.
    pub fn math(self, op: MathOp, y: Self) -> Self {
        let (x, size) = (self, self.unary(UnaryOp::Abs));
        let exp = |x: Self| x.plain("exponential", &[]);
        let other_side = || ((1.like(x) - x) * (x + 1)).unary(UnaryOp::Sqrt);
        // `exp(size)` itself overflows too early.
        let half_exp = || exp(size * 0.5) * (exp(size * 0.5) * 0.5);
        match op {
            MathOp::Exp => exp(x),
            MathOp::ExpM1 => x.plain("exponential_minus_one", &[]),
            MathOp::Ln => x.plain("log", &[]),
            MathOp::Ln1p => x.plain("log_plus_one", &[]),
            MathOp::Powf => x.plain("power", &[y]),
            MathOp::Sin => x.plain("sine", &[]),
            MathOp::Cos => x.plain("cosine", &[]),
            MathOp::Tan => x.plain("tan", &[]),
            MathOp::Tanh => x.plain("tanh", &[]),
            MathOp::Cbrt => x.plain("cbrt", &[]),
            MathOp::Atan2 => x.plain("atan2", &[y]),
            MathOp::Exp2 => 2.like(x).math(MathOp::Powf, x),
            MathOp::Log2 => x.math(MathOp::Ln, x) / LN_2,
            MathOp::Log10 => x.math(MathOp::Ln, x) / LN_10,
            MathOp::Atan => x.math(MathOp::Atan2, 1.like(x)),
            MathOp::Asin => x.math(MathOp::Atan2, other_side()),
            MathOp::Acos => other_side().math(MathOp::Atan2, x),
            MathOp::Sinh => {
                let grown = size.math(MathOp::ExpM1, x);
                ((grown + grown / (grown + 1)) * 0.5)
                    .unless(size.gt(ONE_SIDED), half_exp())
                    .copysign(x)
            }
            MathOp::Cosh => {
                ((exp(size) + 1.like(x) / exp(size)) * 0.5).unless(size.gt(ONE_SIDED), half_exp())
            }
            MathOp::Hypot => {
                let other = y.unary(UnaryOp::Abs);
                let is_shorter = size.lt(other);
                let (long, short) =
                    (size.unless(is_shorter, other), other.unless(is_shorter, size));
                let (ratio, is_infinite) = (
                    short / long,
                    size.binary(BinaryOp::Max, other).compare(CompareOp::Eq, f64::INFINITY),
                );
                (long * (ratio * ratio + 1).unary(UnaryOp::Sqrt))
                    .unless(short.compare(CompareOp::Eq, 0), long)
                    .unless(is_infinite, f64::INFINITY)
            }
            MathOp::Erf => unreachable!("the library's code has replaced it"),
        }
    }
}
