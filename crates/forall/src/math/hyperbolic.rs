//! sinh, cosh and tanh.

use super::Real;
use super::bits::{SHIFT, at_least, at_most, power_of_two, scale};
use super::coefficients::{cosh_tail, sinh_tail, tanh_tail};
use super::exponential::{EXP_HIGH, exp, reduce};
use super::pairs::exact_sum;
use crate::kernel;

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
