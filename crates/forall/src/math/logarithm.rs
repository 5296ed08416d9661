//! ln x = e ln 2 + ln(1 + f), where x = (1 + f) 2^e and f is small.

use super::Real;
use super::bits::{split, split_normal};
use super::coefficients::{LN_2, LOG2_E, LOG10_2, LOG10_E, ln_tail};
use crate::kernel;

#[kernel]
pub fn ln(x: Real) -> Real {
    log::<NATURAL>(x)
}

#[kernel]
pub fn log2(x: Real) -> Real {
    log::<2>(x)
}

#[kernel]
pub fn log10(x: Real) -> Real {
    log::<10>(x)
}

#[kernel]
pub fn ln_1p(x: Real) -> Real {
    let sum = 1.0 + x;
    let (mantissa, e) = split_normal(sum);
    // What the sum rounded off, times the slope.
    let (f, lost) = if e == 0.0 { (x, 0.0) } else { (mantissa - 1.0, (x - (sum - 1.0)) / sum) };
    let small = (f * f).mul_add(ln_tail(f), e.mul_add(LN_2.1, lost));
    with_limits(sum, e.mul_add(LN_2.0, f + small).copysign(x))
}

/// `value` if `x` is positive and finite, and else what any logarithm of `x` is.
#[kernel]
pub fn with_limits(x: Real, value: Real) -> Real {
    let value = if x < Real::INFINITY { value } else { x };
    let value = if x < 0.0 { Real::NAN } else { value };
    if x == 0.0 { Real::NEG_INFINITY } else { value }
}

/// Stands for the base e.
const NATURAL: u32 = 0;

#[kernel]
fn log<const BASE: u32>(x: Real) -> Real {
    let usual = log_of_parts::<BASE>(split_normal(x));
    let least = Real::MIN_POSITIVE.to_bits();
    let is_usual = x.to_bits().wrapping_sub(least) < Real::INFINITY.to_bits().wrapping_sub(least);
    // Starting again makes the arm long enough to be skipped rather than predicated.
    if is_usual { usual } else { with_limits(x, log_of_parts::<BASE>(split(x))) }
}

#[kernel]
fn log_of_parts<const BASE: u32>((mantissa, e): (Real, Real)) -> Real {
    let f = mantissa - 1.0;
    let (square, tail) = (f * f, ln_tail(f));
    if BASE == NATURAL {
        e.mul_add(LN_2.0, square.mul_add(tail, f))
    } else if BASE == 2 {
        e + f.mul_add(LOG2_E.0, (square * tail).mul_add(LOG2_E.0, f * LOG2_E.1))
    } else {
        let small = (square * tail).mul_add(LOG10_E.0, f.mul_add(LOG10_E.1, e * LOG10_2.1));
        e.mul_add(LOG10_2.0, f.mul_add(LOG10_E.0, small))
    }
}
