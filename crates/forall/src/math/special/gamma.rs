//! Γ and ln |Γ|, both from the logarithm in twice the precision.
//!
//! Stirling's formula gives that from 4 on. Γ(x + 4) = x (x + 1) (x + 2) (x + 3) Γ(x) serves smaller arguments, and
//! Γ(x) Γ(-x) = -π / (x sin πx) negative ones.

use super::Real;
use super::coefficients::{
    DIGAMMA_1, DIGAMMA_2, FAR, STIRLING, ZERO_REACH, lgamma_near_1, lgamma_near_2, sin_pi_tail,
    stirling_tail,
};
use super::pairs::{Pair, exact_sum, product, times};
use super::polygamma::digamma;
use super::power::{exp_pair, ln_pair};
use crate::mirror::without_fast_math;
use crate::{derivative, detached, kernel};

/// Below this, Γ(x) is 1 / x.
const TINY: Real = Real::EPSILON * Real::EPSILON;

#[kernel]
pub fn lgamma(x: Real) -> Real {
    without_fast_math();
    let (from_1, from_2) = (x - 1.0, x - 2.0);
    if from_1.abs() < ZERO_REACH {
        near_a_zero(from_1, DIGAMMA_1, lgamma_near_1(from_1))
    } else if from_2.abs() < ZERO_REACH {
        near_a_zero(from_2, DIGAMMA_2, lgamma_near_2(from_2))
    } else {
        let size = ln_gamma(x).0;
        if is_pole(x) | (x == Real::INFINITY) { Real::INFINITY } else { size }
    }
}

#[derivative(lgamma)]
fn lgamma_slope(x: Real, dx: Real) -> Real {
    digamma(x) * dx
}

/// With the sign of Γ, which is 1 where that has none.
#[kernel]
pub fn lgamma_with_sign(x: Real) -> (Real, i32) {
    (lgamma(x), if is_negative(detached(x)) { -1 } else { 1 })
}

#[kernel]
pub fn tgamma(x: Real) -> Real {
    without_fast_math();
    let size = exp_pair(ln_gamma(x));
    if x.abs() < TINY {
        1.0 / x
    } else if is_pole(x) {
        Real::NAN
    } else if x == Real::INFINITY {
        x
    } else if is_negative(x) {
        -size
    } else {
        size
    }
}

#[derivative(tgamma)]
fn tgamma_slope(x: Real, dx: Real) -> Real {
    tgamma(x) * digamma(x) * dx
}

/// Minus infinity counts as one.
#[kernel]
pub fn is_pole(x: Real) -> bool {
    (x <= 0.0) & (x == x.floor())
}

/// Whether Γ is.
#[kernel]
fn is_negative(x: Real) -> bool {
    let half = 0.5 * x.floor();
    if x == 0.0 { x.is_sign_negative() } else { (x < 0.0) & !is_pole(x) & (half != half.floor()) }
}

#[kernel]
fn near_a_zero(t: Real, slope: Pair, rest: Real) -> Real {
    // The last term makes a zero positive.
    t.mul_add(slope.0, t * t.mul_add(rest, slope.1)) + 0.0
}

/// ln |Γ(x)|, but for the poles and the infinities. The head is the rounded sum.
#[kernel]
fn ln_gamma(x: Real) -> Pair {
    let size = x.abs();
    let is_near = size < FAR;
    let far = stirling(any_sum(size, if is_near { FAR } else { 0.0 }));
    let (head, tail) = if x >= FAR {
        far
    } else {
        // The sign of a tiny argument changes nothing, and its reflection would underflow.
        let sign: Real = if x > -TINY { 1.0 } else { -1.0 };
        let ln = ln_of(divisor(x));
        add((sign * far.0, sign * far.1), (-ln.0, -ln.1))
    };
    if head.is_finite() { any_sum(head, tail) } else { (head, 0.0) }
}

/// |Γ(x)| is the Γ of Stirling's formula over this, or for a negative `x` the reciprocal of that Γ over this.
#[kernel]
fn divisor(x: Real) -> Pair {
    let size = x.abs();
    let rising = product(product(any_sum(size, 1.0), any_sum(size, 2.0)), any_sum(size, 3.0));
    if x > -TINY {
        times(rising, size)
    } else {
        let sine = sin_pi_over_pi(x);
        if size < FAR { quotient(sine, rising) } else { times(sine, size) }
    }
}

#[kernel]
fn stirling(x: Pair) -> Pair {
    let (ln, inverse) = (ln_pair(x.0), 1.0 / x.0);
    let less_half = exact_sum(x.0, -0.5);
    let less_one = exact_sum(ln.0, -1.0);
    let main = product(
        (less_half.0, less_half.1 + x.1),
        (less_one.0, less_one.1 + x.1.mul_add(inverse, ln.1)),
    );
    let rest = exact_sum(STIRLING.0, inverse * stirling_tail(inverse * inverse));
    add(main, (rest.0, rest.1 + STIRLING.1))
}

/// |sin πx| / π
#[kernel]
pub fn sin_pi_over_pi(x: Real) -> Pair {
    let r = (x - x.round_ties_even()).abs();
    let square = times((r, 0.0), r);
    let rest = times(times(square, r), sin_pi_tail(square.0));
    let (head, tail) = exact_sum(r, rest.0);
    (head, tail + rest.1)
}

#[kernel]
fn ln_of(x: Pair) -> Pair {
    let (head, tail) = ln_pair(x.0);
    (head, tail + x.1 / x.0)
}

/// Exact, whichever is the larger.
#[kernel]
pub fn any_sum(a: Real, b: Real) -> Pair {
    let head = a + b;
    let of_b = head - a;
    (head, (a - (head - of_b)) + (b - of_b))
}

#[kernel]
fn add(a: Pair, b: Pair) -> Pair {
    let (head, tail) = any_sum(a.0, b.0);
    (head, tail + (a.1 + b.1))
}

#[kernel]
fn quotient(a: Pair, b: Pair) -> Pair {
    let head = a.0 / b.0;
    (head, ((-head).mul_add(b.0, a.0) + (-head).mul_add(b.1, a.1)) / b.0)
}
