//! The hyperbolic functions and their inverses.

use super::Real;
use super::bits::{
    BIAS, FRACTION_BITS, SHIFT, at_least, at_most, power_of_two, scale, split_normal,
};
use super::coefficients::{LN_2, cosh_tail, ln_tail, sinh_tail, tanh_tail};
use super::exponential::{EXP_HIGH, exp, reduce};
use super::logarithm::with_limits;
use super::pairs::exact_sum;
use crate::kernel;

/// Up to this, the last place of a square is at most 1. Beyond it, `x + sqrt(x² ± 1)` is `2x` to the last place.
const LARGE: Real = Real::from_bits((BIAS + FRACTION_BITS / 2) << FRACTION_BITS);
/// Below this, `asinh x` and `atanh x` round to `x`.
const SMALL: Real = 0.25 / LARGE;

#[kernel]
pub fn sinh(x: Real) -> Real {
    half_sum(x.abs(), -1.0).copysign(x)
}

#[kernel]
pub fn cosh(x: Real) -> Real {
    half_sum(x.abs(), 1.0)
}

#[kernel]
pub fn tanh(x: Real) -> Real {
    let (size, square) = (x.abs(), x * x);
    let near = (size * square).mul_add(tanh_tail(square), size);
    let far = 1.0 - 2.0 / (exp(size + size) + 1.0);
    (if size < 0.625 { near } else { far }).copysign(x)
}

/// (e^x + sign e^-x) / 2 = 2^(n - 1) ((1 + sign 4^-n) cosh r + (1 - sign 4^-n) sinh r), which
/// neither divides nor cancels.
#[kernel]
fn half_sum(x: Real, sign: Real) -> Real {
    let (shifted, r) = reduce(at_most(x, const { EXP_HIGH + 1.0 }));
    let small = sign * power_of_two(at_least(2.0 * (SHIFT - shifted), -64.0) + SHIFT);
    let ((even, even_tail), odd) = (exact_sum(1.0, small), 1.0 - small);

    let rounded = r.0 + r.1;
    let square = rounded * rounded;
    let sinh_rest = (rounded * square).mul_add(sinh_tail(square), r.1);
    let cosh_rest = square * cosh_tail(square);
    let rest = odd.mul_add(sinh_rest, even.mul_add(cosh_rest, even_tail));
    scale(odd.mul_add(r.0, even) + rest, shifted - 1.0)
}

#[kernel]
pub fn asinh(x: Real) -> Real {
    if x.abs() < SMALL { x } else { ln_of_root_sum(x.abs(), 1.0).copysign(x) }
}

#[kernel]
pub fn acosh(x: Real) -> Real {
    if x < 1.0 { Real::NAN } else { ln_of_root_sum(x, -1.0) }
}

/// ln((1 + x) / (1 - x)) / 2. The logarithm takes in what the sums and the quotient round off, since
/// the quotient is near 1 for a small `x`.
#[kernel]
pub fn atanh(x: Real) -> Real {
    let size = x.abs();
    let above = exact_sum(1.0, size);
    let below = exact_sum(1.0, -size);
    let quotient = above.0 / below.0;
    let residual = (-quotient).mul_add(below.0, above.0) + (-quotient).mul_add(below.1, above.1);
    let value = 0.5 * corrected_ln(quotient, residual / above.0, 0.0);
    if size < SMALL { x } else { value.copysign(x) }
}

/// ln(x + sqrt(x² + sign)) for a positive `x`. The sum is in twice the precision, since it may be near 1.
#[kernel]
fn ln_of_root_sum(x: Real, sign: Real) -> Real {
    let square = x * x;
    let radicand = exact_sum(sign, square);
    let root = radicand.0.sqrt();
    let residual = (-root).mul_add(root, radicand.0) + (radicand.1 + x.mul_add(x, -square));
    let root_tail = if root == 0.0 { 0.0 } else { residual / (root + root) };
    let (head, tail) = if sign > 0.0 { exact_sum(root, x) } else { exact_sum(x, root) };
    // The square of a large number may overflow, and so may its double.
    let (sum, error, doublings) =
        if x > LARGE { (x, 0.0, 1.0) } else { (head, (tail + root_tail) / head, 0.0) };
    corrected_ln(sum, error, doublings)
}

/// ln(x (1 + error) 2^doublings), for an error of the order of the last place and an `x` that is not subnormal.
#[kernel]
fn corrected_ln(x: Real, error: Real, doublings: Real) -> Real {
    let (mantissa, e) = split_normal(x);
    let e = e + doublings;
    let f = mantissa - 1.0;
    let small = (f * f).mul_add(ln_tail(f), e.mul_add(LN_2.1, error));
    with_limits(x, e.mul_add(LN_2.0, f + small))
}
