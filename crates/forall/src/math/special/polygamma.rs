//! The first two derivatives of ln |Γ|, by the same shift and reflection as that.

use super::Real;
use super::coefficients::{FAR, digamma_tail, trigamma_tail};
use super::elementary::HALF_PI;
use super::gamma::{is_pole, sin_pi_over_pi};
use crate::mirror::without_fast_math;
use crate::{derivative, kernel};

const PI: Real = 2.0 * HALF_PI.0;

#[kernel]
pub fn digamma(x: Real) -> Real {
    without_fast_math();
    let (far, [a, b, c]) = shifted(x);
    let inverse = 1.0 / far;
    let tail = inverse * inverse.mul_add(digamma_tail(inverse * inverse), 0.5);
    // That of |x| + 1 for a near argument, and of |x| for a far one.
    let of_size = far.ln() - (tail + c + b + a);
    let is_near = x.abs() < FAR;
    if x >= 0.0 {
        if is_near { of_size - 1.0 / x } else { of_size }
    } else if is_pole(x) {
        Real::NAN
    } else {
        let r = x - x.round_ties_even();
        let cosine = sin_pi_over_pi(0.5 - r.abs()).0 * PI;
        let reflected = of_size - (cosine / sin_pi_over_pi(r).0).copysign(r);
        if is_near { reflected } else { reflected + inverse }
    }
}

#[derivative(digamma)]
fn digamma_slope(x: Real, dx: Real) -> Real {
    trigamma(x) * dx
}

#[kernel]
fn trigamma(x: Real) -> Real {
    without_fast_math();
    let (far, [a, b, c]) = shifted(x);
    let inverse = 1.0 / far;
    let square = inverse * inverse;
    let tail = square.mul_add(inverse.mul_add(trigamma_tail(square), 0.5), inverse);
    let of_size = a.mul_add(a, b.mul_add(b, c.mul_add(c, tail)));
    let is_near = x.abs() < FAR;
    if x >= 0.0 {
        let first = if is_near { 1.0 / x } else { 0.0 };
        first.mul_add(first, of_size)
    } else {
        let cosecant = 1.0 / sin_pi_over_pi(x).0;
        cosecant.mul_add(cosecant, if is_near { -of_size } else { square - of_size })
    }
}

/// Where the asymptotic series is taken, and the reciprocals of the steps between |x| and there.
#[kernel]
fn shifted(x: Real) -> (Real, [Real; 3]) {
    let size = x.abs();
    if size < FAR {
        (size + FAR, [1.0 / (size + 1.0), 1.0 / (size + 2.0), 1.0 / (size + 3.0)])
    } else {
        (size, [0.0; 3])
    }
}
