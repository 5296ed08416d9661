//! The Bessel functions of any integer order, by f(k + 1) = 2k / x f(k) - f(k - 1).
//!
//! That is stable for y, and for j as long as k is below x. Further j's come from their ratios, which are stable downwards.

use super::Real;
use super::bessel::{j0, j1, y0, y1};
use crate::mirror::without_fast_math;
use crate::{derivative, kernel};

/// The ratios forget their start within `REACH * (cbrt(n) + 1)` orders, even where x is n.
const REACH: Real = if Real::MANTISSA_DIGITS > 24 { 8.0 } else { 5.0 };
/// Where n is at least e x, j is below 2^-n. From this n on, that rounds to 0.
const VANISHING: u32 = (Real::MAX_EXP as u32) + Real::MANTISSA_DIGITS;

#[kernel]
pub fn jn(n: i32, x: Real) -> Real {
    without_fast_math();
    let (order, size) = (n.unsigned_abs(), x.abs());
    let value = if x.is_infinite() | (order >= VANISHING) & (3.0 * size < order as Real) {
        0.0
    } else {
        let turn = order.min(size as u32);
        let value = climb(turn, size, (j0(size), j1(size)));
        if turn < order { value * ratios(turn, order, size) } else { value }
    };
    // As in libm, j1 of either infinity is a positive zero.
    let is_odd = (order & 1 == 1) & !((order == 1) & x.is_infinite());
    if is_odd & ((n < 0) != x.is_sign_negative()) { -value } else { value }
}

#[derivative(jn)]
fn jn_slope(n: i32, x: Real, _dn: i32, dx: Real) -> Real {
    0.5 * (jn(n.wrapping_sub(1), x) - jn(n.wrapping_add(1), x)) * dx
}

#[kernel]
pub fn yn(n: i32, x: Real) -> Real {
    without_fast_math();
    let value = climb(n.unsigned_abs(), x, (y0(x), y1(x)));
    if (n < 0) & (n & 1 == 1) & (x < Real::INFINITY) { -value } else { value }
}

#[derivative(yn)]
fn yn_slope(n: i32, x: Real, _dn: i32, dx: Real) -> Real {
    0.5 * (yn(n.wrapping_sub(1), x) - yn(n.wrapping_add(1), x)) * dx
}

/// The function of this order, from those of the orders 0 and 1.
#[kernel]
fn climb(order: u32, x: Real, (first, second): (Real, Real)) -> Real {
    let (mut before, mut value, mut k) = (first, second, 1_u32);
    // After an overflow, the next step would give a NaN.
    while (k < order) & value.is_finite() {
        // A rounded 2 / x would err the same way in each step.
        (before, value) = (value, (2.0 * (k as i32 as Real) / x).mul_add(value, -before));
        k = k.wrapping_add(1);
    }
    if order == 0 { first } else { value }
}

/// j(order) / j(turn), for a `turn` above x - 1.
#[kernel]
fn ratios(turn: u32, order: u32, x: Real) -> Real {
    let start = order.wrapping_add((REACH * ((order as Real).cbrt() + 1.0)) as u32);
    let (mut ratio, mut product): (Real, Real) = (0.0, 1.0);
    for step in 0..start.wrapping_sub(turn) {
        let k = start.wrapping_sub(step);
        ratio = x / (-x).mul_add(ratio, 2.0 * k as Real);
        product = if k <= order { product * ratio } else { product };
    }
    product
}
