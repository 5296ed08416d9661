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

/// A value is moved by no more than this share of itself, or its slopes are refused.
const LARGEST_MOVE: f64 = 0.05;

/// The root that balances the rounding of a slope against the error of a move.
#[kernel(polymorphic)]
fn root(x: f64) -> f64 {
    if derivative_order() > 1 { x.cbrt() } else { x.sqrt() }
}

/// The magnitude of each value. One that is only the rounding of the others has theirs.
#[kernel(polymorphic)]
fn scales(values: &Matrix) -> Matrix {
    let largest = if values.amax() > 0.0 { values.amax() } else { 1.0 };
    values.each(&|value| {
        if value.abs() > 8.0 * f64::EPSILON * largest { value.abs() } else { largest }
    })
}

/// For each value, the gap below which a slope loses more to rounding than it would to a move, if the caller's function
/// changes on the scale of that value.
#[kernel(polymorphic)]
fn least_gaps(values: &Matrix) -> Matrix {
    scales(values) * root(f64::EPSILON)
}

/// How far to move each value of `a`. They keep their order, and those near zero their sign.
#[kernel(polymorphic)]
pub fn separation(a: &Matrix, values: &Matrix) -> Matrix {
    let (scales, at) = (scales(values), |k: usize| values.nth(k));
    // A function of a small value may change on the scale of that value, as `ln` does, or on that of 1, as `exp` does.
    // This gap gives both the same error.
    let wanted = scales.each(&|scale| root(f64::EPSILON * scale.min(1.0)) * scale.max(1.0));
    let is_safe = |k: usize| wanted.nth(k) <= LARGEST_MOVE * scales.nth(k);
    let gaps = values
        .with(&|k, _| if is_safe(k) { wanted.nth(k) } else { root(f64::EPSILON) * scales.nth(k) });
    let meet = |p: usize, q: usize| (at(p) - at(q)).abs() < gaps.nth(p).min(gaps.nth(q));
    let is_needed = separates(values.transpose().has_pair(&meet), a.sum());
    assert!(
        !(is_needed & values.transpose().has_pair(&|p, q| meet(p, q) & !(is_safe(p) & is_safe(q)))),
        "this decomposition has equal values that are too small for the slopes of their vectors: scale its matrix towards 1, or use more precision"
    );
    // Counted from the middle of its cluster, so that it stays as near as it can.
    let place = |k: usize| {
        let is_near_zero = scales.nth(k) != at(k).abs();
        sum_of(values.len(), &|other| {
            let is_near = other != k
                && (at(k) - at(other)).abs()
                    < values.len() as f64 * gaps.nth(k).min(gaps.nth(other));
            let is_below = at(other) < at(k) || at(other) == at(k) && other > k;
            let (rise, fall) = if is_near_zero { (1.0, 0.0) } else { (0.5, -0.5) };
            if !is_near {
                0.0
            } else if is_below {
                rise
            } else {
                fall
            }
        })
    };
    values.with(&|k, _| if is_needed { gaps.nth(k) * place(k) } else { 0.0 })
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
