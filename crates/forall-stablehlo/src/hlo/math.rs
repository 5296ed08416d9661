//! The math functions for which the table of `forall-math` has a formula in StableHLO, and what those
//! formulas may call.

use std::f64::consts::{LN_2, LN_10};

use forall_ir::{BinaryOp, CompareOp, MathOp, UnaryOp};

use super::Tensor;
use super::elementwise::Operand;

/// Beyond this argument, the smaller exponential in `sinh` and `cosh` is lost in rounding.
const ONE_SIDED: f64 = 20.0;

impl Tensor<'_> {
    /// Splits it into two numbers of half the precision, whose products are exact.
    fn halves(self) -> [Self; 2] {
        let dropped = i128::from(self.scalar().precision().digits().div_ceil(2));
        let high = ((self.bits() + (1 << (dropped - 1))) & -(1 << dropped)).bitcast(self.scalar());
        [high, self - high]
    }

    /// Emulates a fused multiply-add, which StableHLO lacks, by a compensated sum. The products of
    /// the halves are exact, so it does not matter which of them XLA fuses.
    pub fn mul_add(self, b: Self, c: Self) -> Self {
        let [a_high, a_low] = self.halves();
        let [b_high, b_low] = b.halves();
        let terms = [a_high * b_high, a_high * b_low, a_low * b_high, a_low * b_low];
        let (sum, lost) = terms.into_iter().fold((c, 0.like(c)), |(sum, lost), term| {
            let next = (sum + term).rounded();
            let taken = (next - sum).rounded();
            (next, lost + ((sum - (next - taken).rounded()) + (term - taken)))
        });
        // The sum is NaN if the product alone overflows, or if a factor is infinite and cannot be
        // split. Then use the plain formula, scaled down.
        (sum + lost)
            .unless(lost.compare(CompareOp::Eq, 0), sum)
            .unless((sum + lost).is_nan(), (self * 0.5 * b + c * 0.5) * 2)
    }
}

fn native<'h, const N: usize>(name: &str, args: [Tensor<'h>; N]) -> Tensor<'h> {
    args[0].plain(name, &args[1..])
}

fn sqrt(x: Tensor) -> Tensor {
    x.unary(UnaryOp::Sqrt)
}

/// Unlike `1 - x * x`, it loses no digits near 1.
fn one_minus_square(x: Tensor) -> Tensor {
    (1.like(x) - x) * (x + 1)
}

/// `exp(x) / 2`, where `exp(x)` itself may overflow.
fn half_exp(x: Tensor) -> Tensor {
    exp(x * 0.5) * (exp(x * 0.5) * 0.5)
}

fn sinh_from_exp(x: Tensor) -> Tensor {
    let size = x.unary(UnaryOp::Abs);
    let grown = exp_m1(size);
    ((grown + grown / (grown + 1)) * 0.5).unless(size.gt(ONE_SIDED), half_exp(size)).copysign(x)
}

fn cosh_from_exp(x: Tensor) -> Tensor {
    let size = x.unary(UnaryOp::Abs);
    ((exp(size) + 1.like(x) / exp(size)) * 0.5).unless(size.gt(ONE_SIDED), half_exp(size))
}

/// `hypot` that squares only the ratio of the sides, which cannot overflow.
fn scaled_hypot<'h>(x: Tensor<'h>, y: Tensor<'h>) -> Tensor<'h> {
    let [x, y] = [x, y].map(|side| side.unary(UnaryOp::Abs));
    let long = x.unless(x.lt(y), y);
    let short = y.unless(x.lt(y), x);
    let ratio = short / long;
    let is_infinite = x.binary(BinaryOp::Max, y).compare(CompareOp::Eq, f64::INFINITY);
    (long * sqrt(ratio * ratio + 1))
        .unless(short.compare(CompareOp::Eq, 0), long)
        .unless(is_infinite, f64::INFINITY)
}

type Formula = for<'h> fn(&[Tensor<'h>]) -> Tensor<'h>;

/// Defines a row's function, if the row has a formula for it.
macro_rules! function {
    ($name:ident($($arg:ident),+)) => {};
    ($name:ident($($arg:ident),+) $export:expr) => {
        fn $name<'h>($($arg: Tensor<'h>),+) -> Tensor<'h> {
            $export
        }
    };
}

macro_rules! formula {
    ($name:ident($($arg:ident),+)) => {
        None
    };
    ($name:ident($($arg:ident),+) $export:expr) => {
        Some(|args| {
            let &[$($arg),+] = args else { unreachable!("verified to have the right arguments") };
            $name($($arg),+)
        })
    };
}

macro_rules! exports {
    ($(
        $(#[$doc:meta])* $op:ident: $origin:ident $name:ident($($arg:ident),+) -> $result:ident in $file:ident
        { slopes: $slopes:tt $(, export: $export:expr)? }
    )*) => {
        $(function!($name($($arg),+) $($export)?);)*

        fn formula(op: MathOp) -> Option<Formula> {
            match op {
                $(MathOp::$op => formula!($name($($arg),+) $($export)?),)*
            }
        }
    };
}

forall_math::math_functions!(exports);

/// Whether `op` has no formula in StableHLO, so that the library's code must replace it before an export.
pub fn needs_library(op: MathOp) -> bool {
    formula(op).is_none()
}

pub fn math<'h>(op: MathOp, args: &[Tensor<'h>]) -> Tensor<'h> {
    formula(op).expect("the library's code has replaced it")(args)
}
