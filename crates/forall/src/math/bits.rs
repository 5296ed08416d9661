//! Taking floats apart and scaling them, without float-to-integer casts, which saturate slowly.

use super::coefficients::SQRT_HALF;
use super::{Bits, Real, Signed};
use crate::kernel;

pub const WIDTH: Bits = Bits::BITS as Bits;
pub const FRACTION_BITS: Bits = Real::MANTISSA_DIGITS as Bits - 1;
pub const FRACTION_MASK: Bits = (1 << FRACTION_BITS) - 1;
pub const SIGN_MASK: Bits = 1 << (WIDTH - 1);
pub const BIAS: Bits = Real::MAX_EXP as Bits - 1;

/// Adding this rounds to an integer `n`, and leaves `n + 2 * BIAS` in the low bits of the sum.
/// Such a sum is called a *shifted* integer.
pub const SHIFT: Real = ((3 << (FRACTION_BITS - 1)) + 2 * BIAS) as Real;

/// 2^n, for a normal result.
#[kernel]
pub fn power_of_two(shifted: Real) -> Real {
    Real::from_bits(shifted.to_bits().wrapping_sub(BIAS) << FRACTION_BITS)
}

/// `x` * 2^n, in two steps so that it can overflow and underflow gradually.
#[kernel]
pub fn scale(x: Real, shifted: Real) -> Real {
    let first = (shifted.to_bits() >> 1) << FRACTION_BITS;
    let second = (shifted.to_bits() << FRACTION_BITS).wrapping_sub(first);
    x * Real::from_bits(first) * Real::from_bits(second)
}

/// `(m, e)` with `x` = m * 2^e and √½ <= m < √2, for a positive normal `x`.
#[kernel]
pub fn split_normal(x: Real) -> (Real, Real) {
    let offset = x.to_bits().wrapping_sub(SQRT_HALF.to_bits());
    let mantissa = Real::from_bits((offset & FRACTION_MASK).wrapping_add(SQRT_HALF.to_bits()));
    // AVX2 has no arithmetic shift or conversion for 64-bit integers.
    let top = (offset as Signed >> const { WIDTH - 32 }) as i32;
    (mantissa, (top >> const { FRACTION_BITS + 32 - WIDTH }) as Real)
}

/// The same for subnormals too.
#[kernel]
pub fn split(x: Real) -> (Real, Real) {
    let is_small = x < Real::MIN_POSITIVE;
    let (mantissa, exponent) = split_normal(if is_small { x / Real::EPSILON } else { x });
    (mantissa, if is_small { exponent - FRACTION_BITS as Real } else { exponent })
}

/// Unlike `min`, it keeps a NaN and is one instruction.
#[kernel]
pub fn at_most(x: Real, limit: Real) -> Real {
    if x > limit { limit } else { x }
}

#[kernel]
pub fn at_least(x: Real, limit: Real) -> Real {
    if x < limit { limit } else { x }
}

/// Negates `x` if the top bit of `sign` is set.
#[kernel]
pub fn flip_sign(x: Real, sign: Bits) -> Real {
    Real::from_bits(x.to_bits() ^ (sign & SIGN_MASK))
}
