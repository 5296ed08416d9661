//! erf and erfc. The tail of erfc is e^(-x^2) / (1 + 2x), times a factor near 1.

use super::Real;
use super::bits::at_most;
use super::coefficients::{ERFC_LIMIT, ERFC_MIDDLE, ERFC_START, TWO_OVER_SQRT_PI, erfc_tail};
use super::elementary::erf_tail;
use super::pairs::times;
use super::power::exp_pair;
use crate::mirror::without_fast_math;
use crate::{derivative, kernel};

#[kernel]
pub fn erf(x: Real) -> Real {
    crate::erf(x)
}

#[derivative(erf)]
fn erf_slope(x: Real, dx: Real) -> Real {
    TWO_OVER_SQRT_PI * gaussian(x) * dx
}

#[kernel]
pub fn erfc(x: Real) -> Real {
    without_fast_math();
    let size = at_most(x.abs(), ERFC_LIMIT);
    if size < ERFC_START {
        return (-x).mul_add(erf_tail(x * x), 1.0 - x);
    }
    let excess = erfc_tail((size - ERFC_MIDDLE) / (size + ERFC_MIDDLE));
    // One step of Newton's takes out the roundings of both sums.
    let inverse = 1.0 / size.mul_add(2.0, 1.0);
    let rough = excess.mul_add(inverse, inverse);
    let residue = (rough.mul_add(-2.0 * size, 1.0) + excess) - rough;
    let tail = residue.mul_add(inverse, rough) * gaussian(size);
    if x < 0.0 { 2.0 - tail } else { tail }
}

#[derivative(erfc)]
fn erfc_slope(x: Real, dx: Real) -> Real {
    -TWO_OVER_SQRT_PI * gaussian(x) * dx
}

/// e^(-x^2), which would magnify the rounding of the square.
#[kernel]
fn gaussian(x: Real) -> Real {
    without_fast_math();
    exp_pair(times((x, 0.0), -x))
}

#[derivative(gaussian)]
fn gaussian_slope(x: Real, dx: Real) -> Real {
    // An infinity would turn the zero into a NaN.
    -2.0 * at_most(x.abs(), ERFC_LIMIT).copysign(x) * gaussian(x) * dx
}
