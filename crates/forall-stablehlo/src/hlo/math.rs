//! The math functions, from StableHLO's own. forall's library relies on roundings that XLA would regroup.

use std::f64::consts::{LN_2, LN_10};

use forall_ir::{BinaryOp, CompareOp, MathOp, UnaryOp};

use super::Tensor;
use super::elementwise::Operand;

/// Beyond this, the smaller exponential in `sinh` and `cosh` is lost in the rounding.
const ONE_SIDED: f64 = 20.0;

impl Tensor<'_> {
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
                let (long, short) =
                    (size.plain("maximum", &[other]), size.plain("minimum", &[other]));
                let ratio = short / long;
                let is_infinite =
                    size.binary(BinaryOp::Max, other).compare(CompareOp::Eq, f64::INFINITY);
                (long * (ratio * ratio + 1).unary(UnaryOp::Sqrt))
                    .unless(long.compare(CompareOp::Eq, 0), 0)
                    .unless(is_infinite, f64::INFINITY)
            }
            MathOp::Erf => unreachable!("the library's code has replaced it"),
        }
    }
}
