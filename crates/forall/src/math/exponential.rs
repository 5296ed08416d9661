//! e^x = 2^n e^r, where r = x - n ln 2 is small.

use super::Real;
use super::bits::{BIAS, FRACTION_BITS, SHIFT, at_least, at_most, power_of_two, scale};
use super::coefficients::{LN_2, LOG2_E, exp_m1_tail, exp_tail, exp2_tail};
use super::pairs::Pair;
use crate::kernel;

/// Outside these, 2^x rounds to zero or to infinity, and so does `scale` at them.
const EXP2_LOW: Real = -((BIAS + FRACTION_BITS + 2) as Real);
const EXP2_HIGH: Real = BIAS as Real + 1.25;
pub const EXP_LOW: Real = EXP2_LOW * LN_2.0;
pub const EXP_HIGH: Real = EXP2_HIGH * LN_2.0;

/// Gives n, shifted, and r. The head of r is exact.
#[kernel]
pub fn reduce(x: Real) -> (Real, Pair) {
    let shifted = x.mul_add(LOG2_E.0, SHIFT);
    let n = shifted - SHIFT;
    (shifted, (n.mul_add(-LN_2.0, x), n * -LN_2.1))
}

/// What e^r has beyond `1 + r.0`.
#[kernel]
pub fn exp_rest(r: Pair) -> Real {
    let rounded = r.0 + r.1;
    (rounded * rounded).mul_add(exp_m1_tail(rounded), r.1)
}

#[kernel]
pub fn exp(x: Real) -> Real {
    let x = at_most(at_least(x, EXP_LOW), EXP_HIGH);
    let shifted = x.mul_add(LOG2_E.0, SHIFT);
    let n = shifted - SHIFT;
    let r = n.mul_add(-LN_2.1, n.mul_add(-LN_2.0, x));
    scale(exp_tail(r).mul_add(r, 1.0).mul_add(r, 1.0), shifted)
}

#[kernel]
pub fn exp2(x: Real) -> Real {
    let x = at_most(at_least(x, EXP2_LOW), EXP2_HIGH);
    let shifted = x + SHIFT;
    let r = x - (shifted - SHIFT);
    scale(exp2_tail(r).mul_add(r, 1.0), shifted)
}

#[kernel]
pub fn exp_m1(x: Real) -> Real {
    let (shifted, r) = reduce(at_most(at_least(x, -64.0), EXP_HIGH));
    // Half the result, because 2^n can overflow where the result does not.
    let power = power_of_two(shifted - 1.0);
    let half = power.mul_add(exp_rest(r), power.mul_add(r.0, power - 0.5));
    if x.abs() < const { Real::EPSILON / 4.0 } { x } else { half + half }
}
