//! The Bessel functions of the orders 0 and 1.
//!
//! Each is a series up to 2, a polynomial times the distance from its zero up to 4, and then an amplitude times the
//! cosine of a phase. The last stands ahead of the branches, since inside them a plan would take scalar code for the cheaper.

use super::bits::{WIDTH, flip_sign};
use super::coefficients::{
    FAR, J0_ZERO, J1_ZERO, NEAR, SQRT_TWO_OVER_PI, Y0_ZERO, Y1_ZERO, amplitude_0, amplitude_1,
    j0_middle, j0_series, j1_middle, j1_series, j2_series, phase_0, phase_1, y0_middle, y0_series,
    y1_middle, y1_series,
};
use super::elementary::{HALF_PI, TWO_OVER_PI, cos_tail, sin_tail};
use super::gamma::any_sum;
use super::pairs::Pair;
use super::quadrants::reduce;
use super::{Bits, Real};
use crate::mirror::without_fast_math;
use crate::{derivative, kernel};

const MIDDLE: Real = (NEAR + FAR) / 2.0;

#[kernel]
pub fn j0(x: Real) -> Real {
    without_fast_math();
    let size = x.abs();
    let far = wave::<0>(size, 0);
    if size < NEAR {
        near_j0(x)
    } else if size < FAR {
        from_zero(size, J0_ZERO, j0_middle(size - MIDDLE))
    } else {
        far
    }
}

#[derivative(j0)]
fn j0_slope(x: Real, dx: Real) -> Real {
    -j1(x) * dx
}

#[kernel]
pub fn j1(x: Real) -> Real {
    without_fast_math();
    let size = x.abs();
    let far = wave::<1>(size, 1);
    let value = if size < NEAR {
        near_j1(size)
    } else if size < FAR {
        from_zero(size, J1_ZERO, j1_middle(size - MIDDLE))
    } else {
        far
    };
    if x.is_infinite() { 0.0 } else { flip_sign(value, x.to_bits()) }
}

#[derivative(j1)]
fn j1_slope(x: Real, dx: Real) -> Real {
    (j0(x) - j1_over_x(x)) * dx
}

#[kernel]
fn j1_over_x(x: Real) -> Real {
    without_fast_math();
    if x.abs() < NEAR { (x * x).mul_add(j1_series(x * x), 0.5) } else { j1(x) / x }
}

/// It is -j2(x) / x.
#[derivative(j1_over_x)]
fn j1_over_x_slope(x: Real, dx: Real) -> Real {
    let slope = if x.abs() < NEAR { -x * j2_series(x * x) } else { (j0(x) - 2.0 * j1(x) / x) / x };
    slope * dx
}

#[kernel]
pub fn y0(x: Real) -> Real {
    without_fast_math();
    let far = wave::<0>(x, 1);
    if x < NEAR {
        (TWO_OVER_PI * x.ln()).mul_add(near_j0(x), y0_series(x * x))
    } else if x < FAR {
        from_zero(x, Y0_ZERO, y0_middle(x - MIDDLE))
    } else {
        far
    }
}

#[derivative(y0)]
fn y0_slope(x: Real, dx: Real) -> Real {
    -y1(x) * dx
}

#[kernel]
pub fn y1(x: Real) -> Real {
    without_fast_math();
    let far = wave::<1>(x, 2);
    if x < NEAR {
        let regular = (TWO_OVER_PI * x.ln()).mul_add(near_j1(x), x * y1_series(x * x));
        if x == 0.0 { Real::NEG_INFINITY } else { regular - TWO_OVER_PI / x }
    } else if x < FAR {
        from_zero(x, Y1_ZERO, y1_middle(x - MIDDLE))
    } else {
        far
    }
}

#[derivative(y1)]
fn y1_slope(x: Real, dx: Real) -> Real {
    (y0(x) - y1(x) / x) * dx
}

#[kernel]
fn near_j0(x: Real) -> Real {
    (x * x).mul_add(j0_series(x * x), 1.0)
}

#[kernel]
fn near_j1(x: Real) -> Real {
    x.mul_add(0.5, x * (x * x) * j1_series(x * x))
}

#[kernel]
fn from_zero(x: Real, zero: Pair, factor: Real) -> Real {
    (x - zero.0).mul_add(factor, -zero.1 * factor)
}

/// The function whose phase lags that of j0 by this many quarter turns.
#[kernel]
fn wave<const ORDER: u32>(x: Real, lag: Bits) -> Real {
    let inverse = 1.0 / x;
    let square = inverse * inverse;
    let (excess, shift) = if ORDER == 0 {
        (amplitude_0(square), phase_0(square))
    } else {
        (amplitude_1(square), phase_1(square))
    };
    let amplitude = (square * excess).mul_add(SQRT_TWO_OVER_PI.0, SQRT_TWO_OVER_PI.1);
    let amplitude = (SQRT_TWO_OVER_PI.0 + amplitude) / x.sqrt();

    // Less π/4, or else plus π/4 from the quadrant before, the angle stays small.
    let (quadrant, r) = reduce(x);
    let (angle, first_tail) = any_sum(r.0, shift * inverse);
    let is_before = angle < 0.0;
    let half: Real = if is_before { 0.5 } else { -0.5 };
    let (angle, second_tail) = any_sum(angle, half * HALF_PI.0);
    let r = any_sum(angle, half.mul_add(HALF_PI.1, r.1 + first_tail + second_tail));
    let quadrant = quadrant.wrapping_sub(lag).wrapping_sub(is_before as Bits);
    if x == Real::INFINITY { 0.0 } else { amplitude * cosine(quadrant, r) }
}

/// Of n π/2 + r.
#[kernel]
fn cosine(n: Bits, (r, tail): Pair) -> Real {
    let square = r * r;
    let sine = r + square.mul_add(r.mul_add(sin_tail(square), -0.5 * tail), tail);
    let cosine = 1.0 + square.mul_add(cos_tail(square), -r * tail);
    flip_sign(if n & 1 == 0 { cosine } else { sine }, n.wrapping_add(1) << const { WIDTH - 2 })
}
