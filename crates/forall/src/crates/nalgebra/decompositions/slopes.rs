//! The slopes of eigenvectors and singular vectors.
//!
//! They start as constants, and take one Newton step for each order of derivative. A step changes no value, but makes one
//! more order of their slopes exact.
//!
//! A step divides by the gaps between the values. Where two values meet, the slopes of their vectors are infinite, and only
//! cancel in what the caller makes of them. So the values are first moved apart, in a run that gives nothing but slopes.

use crate::crates::algebra::{delta, sum_of};
use crate::crates::nalgebra::matrices::Matrix;
use crate::diff::slopes::{derivative_order, separates};
use crate::mirror::unrolled;
use crate::{detached, kernel, with_slopes_of};

/// For each value, the least gap at which a slope loses no more to rounding than it would to being moved.
#[kernel(polymorphic)]
fn least_gaps(values: &Matrix) -> Matrix {
    let share = if derivative_order() > 1 { f64::EPSILON.cbrt() } else { f64::EPSILON.sqrt() };
    let largest = if values.amax() > 0.0 { values.amax() } else { 1.0 };
    values.each(&|value| {
        share * if value.abs() > 8.0 * f64::EPSILON * largest { value.abs() } else { largest }
    })
}

/// How far to move each value of `a`. They move up, and keep their order.
#[kernel(polymorphic)]
pub fn separation(a: &Matrix, values: &Matrix) -> Matrix {
    let (gaps, at) = (least_gaps(values), |k: usize| values.nth(k));
    let is_needed = separates(
        values.transpose().has_pair(&|p, q| (at(p) - at(q)).abs() < gaps.nth(p).min(gaps.nth(q))),
        a.sum(),
    );
    let rank = |k: usize| {
        sum_of(values.len(), &|other| {
            if at(other) < at(k) || at(other) == at(k) && other > k { 1.0 } else { 0.0 }
        })
    };
    values.with(&|k, _| if is_needed { gaps.nth(k) * rank(k) } else { 0.0 })
}

/// The dividend is a residual. Its value is rounding, which the square of a small divisor would blow up, so only its slopes
/// count. A divisor that is too small leaves out a slope that nothing may depend on.
#[kernel(polymorphic)]
fn quotient(dividend: f64, divisor: f64, least: f64) -> f64 {
    let is_safe = detached(divisor).abs() > 0.25 * least;
    with_slopes_of(0.0, dividend)
        * if is_safe { 1.0 / if is_safe { divisor } else { 1.0 } } else { 0.0 }
}

/// Makes nearly orthonormal columns so to a higher order, by a step of Newton and Schulz.
#[kernel(polymorphic)]
fn restored(vectors: Matrix) -> Matrix {
    if derivative_order() == 1 {
        return vectors;
    }
    let gram = vectors.tr_mul(&vectors);
    vectors * gram.with(&|i, j| 1.5 * delta(i, j) - 0.5 * gram.at(i, j))
}

/// The eigenvectors and the eigenvalues of `a`, from their values.
#[kernel(polymorphic)]
pub fn eigen(a: Matrix, vectors: Matrix, values: Matrix) -> (Matrix, Matrix) {
    let gaps = least_gaps(&values);
    unrolled(0..derivative_order()).fold((vectors, values), |(vectors, _), _| {
        let b = vectors.tr_mul(&(a * vectors));
        let turn = |i: usize, j: usize| {
            quotient(b.at(i, j), b.at(j, j) - b.at(i, i), gaps.nth(i).min(gaps.nth(j)))
        };
        (restored(vectors * b.with(&|i, j| if i == j { 1.0 } else { turn(i, j) })), b.diagonal())
    })
}

/// The same for U, the singular values and V of a matrix that is at least as tall as it is wide.
#[kernel(polymorphic)]
pub fn svd(a: Matrix, u: Matrix, values: Matrix, v: Matrix) -> (Matrix, Matrix, Matrix) {
    let gaps = least_gaps(&values);
    unrolled(0..derivative_order()).fold((u, values, v), |(u, _, v), _| {
        let (image, b) = (a * v, u.tr_mul(&(a * v)));
        // U and V turn together by the symmetric part, and against each other by the rest.
        let turn = |sign: f64| {
            b.with(&|i, j| {
                let (least, mean, skew) = (
                    gaps.nth(i).min(gaps.nth(j)),
                    (b.at(i, j) + b.at(j, i)) / 2.0,
                    (b.at(i, j) - b.at(j, i)) / 2.0,
                );
                if i == j {
                    1.0
                } else {
                    quotient(mean, b.at(j, j) - b.at(i, i), least)
                        + sign * quotient(skew, b.at(j, j) + b.at(i, i), least)
                }
            })
        };
        let (turned, outside) = (u * turn(1.0), image - u * b);
        let moved = turned.with(&|i, j| {
            if u.is_square() {
                turned.at(i, j)
            } else {
                turned.at(i, j) + quotient(outside.at(i, j), b.at(j, j), gaps.nth(j))
            }
        });
        (restored(moved), b.diagonal(), restored(v * turn(-1.0)))
    })
}

/// The orthogonal factor of a square matrix. It depends on no gap, but only on sums of singular values.
#[kernel(polymorphic)]
pub fn polar(a: Matrix, rotation: Matrix, values: Matrix, v: Matrix) -> Matrix {
    unrolled(0..derivative_order()).fold(rotation, |rotation, _| {
        let b = (rotation * v).tr_mul(&(a * v));
        let least = f64::EPSILON * values.nth(0);
        let turn = b.with(&|i, j| {
            if i == j {
                1.0
            } else {
                quotient(b.at(i, j) - b.at(j, i), values.nth(i) + values.nth(j), least)
            }
        });
        restored(rotation * v * turn * v.transpose())
    })
}
