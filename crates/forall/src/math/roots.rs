//! cbrt and hypot.

use super::Real;
use super::bits::{BIAS, FRACTION_BITS, SHIFT, power_of_two, split};
use super::coefficients::{CBRT_2, CBRT_HALF, THIRD, cbrt_guess};
use crate::kernel;

/// Between this and its reciprocal, a square is normal with digits to spare.
const LARGE: Real = Real::from_bits((BIAS + BIAS * 2 / 5) << FRACTION_BITS);
/// Brings any other number into that range.
const RESCALE: Real = Real::from_bits((BIAS + BIAS * 3 / 4) << FRACTION_BITS);

#[kernel]
pub fn cbrt(x: Real) -> Real {
    let (mantissa, e) = split(x.abs());
    let shifted = e.mul_add(THIRD.0, SHIFT);
    let rest = (shifted - SHIFT).mul_add(-3.0, e);
    let (factor, its_root) = if rest < 0.0 { (0.5, CBRT_HALF) } else { (2.0, CBRT_2) };
    let (factor, its_root) = if rest == 0.0 { (1.0, 1.0) } else { (factor, its_root) };
    let guess = cbrt_guess(mantissa - 1.0) * its_root;

    // One Newton step, whose residual includes what the square rounded off.
    let square = guess * guess;
    let excess = square.mul_add(guess, -mantissa * factor);
    let excess = guess.mul_add(guess, -square).mul_add(guess, excess);
    let root = (excess / square).mul_add(-THIRD.0, guess) * power_of_two(shifted);
    if x.is_finite() & (x != 0.0) { root.copysign(x) } else { x }
}

#[kernel]
pub fn hypot(x: Real, y: Real) -> Real {
    let (x, y) = (x.abs(), y.abs());
    let (small, large) = if x < y { (x, y) } else { (y, x) };
    let (there, back) = if large > LARGE { (1.0 / RESCALE, RESCALE) } else { (1.0, 1.0) };
    let (there, back) = if large < 1.0 / LARGE { (RESCALE, 1.0 / RESCALE) } else { (there, back) };
    let (small, large) = (small * there, large * there);
    let length = large.mul_add(large, small * small).sqrt() * back;
    // An infinity wins even over a NaN.
    if x.is_infinite() | y.is_infinite() { Real::INFINITY } else { length }
}
