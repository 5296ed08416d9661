//! The functions of a float's exponent and of its last place.

use super::bits::{BIAS, FRACTION_BITS, split};
use super::{Bits, Real};
use crate::mirror::without_fast_math;
use crate::{detached, kernel};

/// The exponents of normal numbers.
const LEAST: i32 = 1 - BIAS as i32;
const MOST: i32 = BIAS as i32;

/// Three factors span all floats. The last is the farthest from 1, so that only it can round a result that is not zero.
#[kernel]
pub fn ldexp(x: Real, n: i32) -> Real {
    without_fast_math();
    let last = n.clamp(LEAST, MOST);
    let rest = n.wrapping_sub(last);
    let second = rest.clamp(LEAST, MOST);
    let first = rest.wrapping_sub(second).clamp(LEAST, MOST);
    x * power_of_two(first) * power_of_two(second) * power_of_two(last)
}

#[kernel]
pub fn frexp(x: Real) -> (Real, i32) {
    let fixed = detached(x);
    let exponent = if (fixed != 0.0) & fixed.is_finite() { ilogb(x).wrapping_add(1) } else { 0 };
    (ldexp(x, exponent.wrapping_neg()), exponent)
}

#[kernel]
pub fn ilogb(x: Real) -> i32 {
    without_fast_math();
    let size = detached(x).abs();
    let (mantissa, exponent) = split(size);
    if size == Real::INFINITY {
        i32::MAX
    } else if size > 0.0 {
        (exponent as i32).wrapping_sub((mantissa < 1.0) as i32)
    } else {
        i32::MIN
    }
}

#[kernel]
pub fn nextafter(x: Real, y: Real) -> Real {
    let (from, to) = detached((x, y));
    let next = if from.is_nan() | to.is_nan() {
        from + to
    } else if from == to {
        to
    } else if from == 0.0 {
        Real::from_bits(1).copysign(to)
    } else if (from < to) == (from > 0.0) {
        Real::from_bits(from.to_bits().wrapping_add(1))
    } else {
        Real::from_bits(from.to_bits().wrapping_sub(1))
    };
    crate::with_slopes_of(next, x)
}

#[kernel]
fn power_of_two(exponent: i32) -> Real {
    Real::from_bits((exponent.wrapping_add(MOST) as Bits) << FRACTION_BITS)
}
