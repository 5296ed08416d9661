//! erf: a polynomial near 0, and further out 1 less the exponential of another.

use super::Real;
use super::coefficients::{ERF_LIMIT, erf_tail, ln_erfc};
use super::exponential::exp;
use crate::kernel;

#[kernel]
pub fn erf(x: Real) -> Real {
    let size = x.abs();
    let value = if size > 1.0 {
        1.0 - exp(ln_erfc(size - 1.0))
    } else {
        size.mul_add(erf_tail(x * x), size)
    };
    (if size >= ERF_LIMIT { 1.0 } else { value }).copysign(x)
}
