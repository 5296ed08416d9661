//! The slopes of rotations near the identity. The usual formulas divide by the angle or take its arc cosine, and so lose all
//! digits of their slopes there. These depend smoothly on its square.

use crate::diff::slopes::derivative_order;
use crate::{detached, kernel, with_slopes_of};

/// The squared angle up to which the series here are exact.
const SMALL: f64 = 0.01;

/// What `usual` gives. If the squared angle is small, it has the slopes of `series`.
#[kernel(polymorphic)]
pub fn smoothed<T>(square: f64, usual: &dyn Fn() -> T, series: &dyn Fn() -> T) -> T {
    if derivative_order() > 0 && detached(square).abs() < SMALL {
        with_slopes_of(detached(usual()), series())
    } else {
        usual()
    }
}

/// The cosine of the angle with this square.
#[kernel(polymorphic)]
pub fn cosine(square: f64) -> f64 {
    1.0 - square / 2.0
        * (1.0
            - square / 12.0 * (1.0 - square / 30.0 * (1.0 - square / 56.0 * (1.0 - square / 90.0))))
}

/// Its sine, over that angle.
#[kernel(polymorphic)]
pub fn sinc(square: f64) -> f64 {
    1.0 - square / 6.0
        * (1.0
            - square / 20.0
                * (1.0 - square / 42.0 * (1.0 - square / 72.0 * (1.0 - square / 110.0))))
}

/// An angle over its sine, from the square of that sine and from the cosine. Both may have a common factor, which it then lacks.
#[kernel(polymorphic)]
pub fn angle_over_sine(squared_sine: f64, cosine: f64) -> f64 {
    let t = squared_sine / (cosine * cosine);
    let rest = 1.0 / 7.0 - t * (1.0 / 9.0 - t * (1.0 / 11.0 - t * (1.0 / 13.0 - t / 15.0)));
    (1.0 - t * (1.0 / 3.0 - t * (0.2 - t * rest))) / cosine
}

/// The weights of two unit vectors in their spherical interpolation, from the square of their distance.
#[kernel(polymorphic)]
pub fn slerp_weights(squared_chord: f64, t: f64) -> (f64, f64) {
    let square = squared_chord
        * angle_over_sine(squared_chord / 4.0, (1.0 - squared_chord / 4.0).sqrt()).powi(2);
    let weight = |share: f64| share * sinc(share * share * square) / sinc(square);
    (weight(1.0 - t), weight(t))
}
