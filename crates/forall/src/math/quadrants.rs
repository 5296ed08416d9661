//! Reduces an angle x >= 0 to n π/2 + r, with r between -π/4 and π/4.

use super::bits::{BIAS, FRACTION_BITS, FRACTION_MASK, WIDTH};
use super::coefficients::{HALF_PI, TWO_OVER_PI, TWO_OVER_PI_WORDS};
use super::pairs::{Pair, exact_sum, product, sum};
use super::{Bits, Real, Signed};
use crate::kernel;

/// Up to here, three parts of π/2 are enough even for the floats nearest to its multiples.
const HUGE: Real = (1_u64 << if WIDTH == 32 { 16 } else { 40 }) as Real;
/// Adding this rounds to an integer, and leaves it in the low bits of the sum.
const ROUNDER: Real = 1.5 / Real::EPSILON;

const HALF: Bits = WIDTH / 2;
const LOW_HALF: Bits = (1 << HALF) - 1;
/// The place of the binary point in a word that counts quadrants modulo 4.
const POINT: Bits = WIDTH - 2;

/// Gives n, of which only the low two bits count, and r.
#[kernel]
pub fn reduce(x: Real) -> (Bits, Pair) {
    let rounded = x.mul_add(TWO_OVER_PI, ROUNDER);
    let n = rounded - ROUNDER;
    let second = n * -HALF_PI.1;
    let (head, tail) = exact_sum(n.mul_add(-HALF_PI.0, x), second);
    let tail = tail + n.mul_add(-HALF_PI.2, n.mul_add(-HALF_PI.1, -second));
    if (x > HUGE) & (x < Real::INFINITY) {
        reduce_huge(x)
    } else {
        (rounded.to_bits(), (head, tail))
    }
}

/// Payne and Hanek's way: x 2/π modulo 4 depends on only a window of the bits of 2/π. Those
/// before it add multiples of 4, and those after it too little to matter.
#[kernel]
fn reduce_huge(x: Real) -> (Bits, Pair) {
    let mantissa = (x.to_bits() & FRACTION_MASK) | const { 1 << FRACTION_BITS };
    let start = (x.to_bits() >> FRACTION_BITS).wrapping_sub(const { BIAS + FRACTION_BITS - POINT });
    let (first, second, third) = window(start);

    let (carry, middle) = wide_product(mantissa, second);
    let low = middle.wrapping_add(wide_product(mantissa, third).0);
    let high =
        mantissa.wrapping_mul(first).wrapping_add(carry).wrapping_add((low < middle) as Bits);

    let n = high.wrapping_add(const { 1 << (POINT - 1) }) >> POINT;
    let high = high.wrapping_sub(n << POINT);
    // Half words convert exactly.
    let step = const { 1.0 / (LOW_HALF + 1) as Real };
    let r = exact_sum((high as Signed >> HALF) as Real / step, (high & LOW_HALF) as Real);
    let r = sum(r, ((low >> HALF) as Real * step, 0.0));
    let r = sum(r, ((low & LOW_HALF) as Real * (step * step), 0.0));
    let unit = 4.0 * step * step;
    (n, product(r, (HALF_PI.0 * unit, HALF_PI.1 * unit)))
}

/// Three words of 2/π, from the bit `start` on.
#[kernel]
fn window(start: Bits) -> (Bits, Bits, Bits) {
    let at = ((start / WIDTH) as usize).min(const { TWO_OVER_PI_WORDS.len() - 4 });
    let a = TWO_OVER_PI_WORDS[at];
    let b = TWO_OVER_PI_WORDS[at.wrapping_add(1)];
    let c = TWO_OVER_PI_WORDS[at.wrapping_add(2)];
    let d = TWO_OVER_PI_WORDS[at.wrapping_add(3)];
    (funnel(a, b, start), funnel(b, c, start), funnel(c, d, start))
}

/// The high word of two, shifted left by `amount` modulo the width.
#[kernel]
fn funnel(high: Bits, low: Bits, amount: Bits) -> Bits {
    let mask = const { WIDTH - 1 };
    (high << (amount & mask)) | (low >> 1 >> (!amount & mask))
}

/// The high and the low word.
#[kernel]
fn wide_product(a: Bits, b: Bits) -> (Bits, Bits) {
    let (a1, a0, b1, b0) = (a >> HALF, a & LOW_HALF, b >> HALF, b & LOW_HALF);
    let one = a1.wrapping_mul(b0).wrapping_add(a0.wrapping_mul(b0) >> HALF);
    let other = a0.wrapping_mul(b1).wrapping_add(one & LOW_HALF);
    (a1.wrapping_mul(b1).wrapping_add(one >> HALF).wrapping_add(other >> HALF), a.wrapping_mul(b))
}
