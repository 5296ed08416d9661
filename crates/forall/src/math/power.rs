//! x^y = e^(y ln x). The exponential magnifies the logarithm's error, so that is a pair.

use super::Real;
use super::bits::{at_least, at_most, scale, split};
use super::coefficients::{LN_2, THIRD, atanh_tail};
use super::exponential::{EXP_HIGH, EXP_LOW, exp_rest, reduce};
use super::logarithm::with_limits;
use super::pairs::{Pair, exact_sum, product, sum, times};
use crate::kernel;

#[kernel]
pub fn powf(x: Real, y: Real) -> Real {
    let base = x.abs();
    let ln = ln_pair(base);
    let size = exp_pair(times((with_limits(base, ln.0), ln.1), y));
    let size = if (base == 1.0) | (y == 0.0) { 1.0 } else { size };

    let (is_integer, half) = (y.round_ties_even() == y, 0.5 * y);
    if is_integer {
        if half.round_ties_even() == half { size } else { size.copysign(x) }
    } else if (x < 0.0) & (x > Real::NEG_INFINITY) {
        Real::NAN
    } else {
        size
    }
}

/// ln m = 2 atanh s, where s = (m - 1) / (m + 1).
#[kernel]
pub fn ln_pair(x: Real) -> Pair {
    let (mantissa, e) = split(x);
    let (above, below) = (mantissa - 1.0, exact_sum(1.0, mantissa));
    let inverse = 1.0 / below.0;
    let head = above * inverse;
    let s = (head, (-head).mul_add(below.1, (-head).mul_add(below.0, above)) * inverse);

    let square = product(s, s);
    let series = exact_sum(THIRD.0, (square.0 + square.1).mul_add(atanh_tail(square.0), THIRD.1));
    let atanh = sum(s, product(product(square, s), series));
    sum(times(LN_2, e), (2.0 * atanh.0, 2.0 * atanh.1))
}

/// It rounds only once at full size, so that small integer powers come out exact.
#[kernel]
pub fn exp_pair(x: Pair) -> Real {
    let head = at_most(at_least(x.0, EXP_LOW), EXP_HIGH);
    // Out of range, the tail may be huge or NaN.
    let tail = if head == x.0 { x.1 } else { 0.0 };
    let (shifted, r) = reduce(head);
    let linear = exact_sum(1.0, r.0);
    scale(linear.0 + (linear.1 + exp_rest((r.0, r.1 + tail))), shifted)
}
