//! Arithmetic in twice the precision, on unevaluated sums of a head and a small tail.

use super::Real;
use crate::kernel;

pub type Pair = (Real, Real);

/// Exact if `a` is a multiple of the last place of `b`, as it is when it is the larger.
#[kernel]
pub fn exact_sum(a: Real, b: Real) -> Pair {
    let head = a + b;
    (head, (a - head) + b)
}

/// The heads must suit `exact_sum`.
#[kernel]
pub fn sum(a: Pair, b: Pair) -> Pair {
    let (head, tail) = exact_sum(a.0, b.0);
    (head, tail + (a.1 + b.1))
}

#[kernel]
pub fn times(a: Pair, factor: Real) -> Pair {
    let head = a.0 * factor;
    (head, a.1.mul_add(factor, a.0.mul_add(factor, -head)))
}

#[kernel]
pub fn product(a: Pair, b: Pair) -> Pair {
    let (head, tail) = times(a, b.0);
    (head, a.0.mul_add(b.1, tail))
}
