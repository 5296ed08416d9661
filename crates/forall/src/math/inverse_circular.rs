//! asin, acos, atan and atan2: some right angles, plus or minus a small angle.

use super::coefficients::{HALF_PI, asin_tail, atan_tail};
use super::pairs::{Pair, exact_sum};
use super::{Real, Signed};
use crate::kernel;

#[kernel]
pub fn asin(x: Real) -> Real {
    let (is_far, angle) = small_asin(x.abs());
    let (right_angles, factor) = if is_far { (1.0, -2.0) } else { (0.0, 1.0) };
    turn(right_angles, factor, angle).copysign(x)
}

#[kernel]
pub fn acos(x: Real) -> Real {
    let (is_far, angle) = small_asin(x.abs());
    let sign = Real::copysign(1.0, x);
    let (right_angles, factor) = if is_far { (1.0 - sign, 2.0 * sign) } else { (1.0, -sign) };
    turn(right_angles, factor, angle)
}

#[kernel]
pub fn atan(x: Real) -> Real {
    let size = x.abs();
    let (right_angles, factor, ratio) =
        if size > 1.0 { (1.0, -1.0, 1.0 / size) } else { (0.0, 1.0, size) };
    turn(right_angles, factor, small_atan(ratio)).copysign(x)
}

#[kernel]
pub fn atan2(y: Real, x: Real) -> Real {
    let (rise, run) = (y.abs(), x.abs());
    let is_steep = rise > run;
    let (small, large) = if is_steep { (run, rise) } else { (rise, run) };
    let angle = small_atan(small / large);
    // Two zeros or two infinities have no ratio.
    let diagonal = if run == 0.0 { (0.0, 0.0) } else { (0.5 * HALF_PI.0, 0.5 * HALF_PI.1) };
    let angle = if rise == run { diagonal } else { angle };
    let sign = if (x.to_bits() as Signed) < 0 { -1.0 } else { 1.0 };
    let (right_angles, factor) = if is_steep { (1.0, -sign) } else { (1.0 - sign, sign) };
    turn(right_angles, factor, angle).copysign(y)
}

/// asin x up to ½, and beyond that, with `true`, half of acos x.
#[kernel]
fn small_asin(x: Real) -> (bool, Pair) {
    let (is_far, haversine) = (x > 0.5, x.mul_add(-0.5, 0.5));
    let (sine, square) = if is_far { (haversine.sqrt(), haversine) } else { (x, x * x) };
    (is_far, (sine, sine * square * asin_tail(square)))
}

/// From 0 to 1.
#[kernel]
fn small_atan(x: Real) -> Pair {
    let square = x * x;
    (x, x * square * atan_tail(square))
}

/// `right_angles` π/2 + `factor` `angle`. Both multipliers are 0, ±1 or ±2, so the products are exact.
#[kernel]
fn turn(right_angles: Real, factor: Real, angle: Pair) -> Real {
    let (head, tail) = exact_sum(right_angles * HALF_PI.0, factor * angle.0);
    head + factor.mul_add(angle.1, right_angles.mul_add(HALF_PI.1, tail))
}
