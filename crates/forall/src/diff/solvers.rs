//! Solvers whose derivatives come from their equation, by the implicit function theorem.
//!
//! No derivative looks into the iterations. Afterwards the solution takes one Newton step for each order of derivative, with
//! a constant Jacobian. Such a step changes no value, and makes one more order of the slopes exact.

// The loops are over several arrays at once.
#![allow(clippy::needless_range_loop)]

use std::array::from_fn;

use super::short_forms::built_in;
use super::slopes::{derivative_order, undifferentiated};
use crate::mirror::unrolled;
use crate::{Float, Value, detached, kernel, with_slopes_of};

/// What a solver can solve for: a float, a fixed-size array of them, or a vector of glam or nalgebra.
///
/// For a type of your own, mark its `impl` with `#[kernel]`.
#[kernel]
pub trait Unknowns<T: Float, const N: usize>: Value + Copy {
    /// Its floats.
    fn into_floats(self) -> [T; N];

    /// The inverse of [`into_floats`](Self::into_floats).
    fn from_floats(floats: [T; N]) -> Self;
}

#[kernel]
impl<T: Float> Unknowns<T, 1> for T {
    fn into_floats(self) -> [T; 1] {
        [self]
    }

    fn from_floats(floats: [T; 1]) -> Self {
        floats[0]
    }
}

#[kernel]
impl<T: Float, const N: usize> Unknowns<T, N> for [T; N] {
    fn into_floats(self) -> [T; N] {
        self
    }

    fn from_floats(floats: [T; N]) -> Self {
        floats
    }
}

/// A Newton step is halved no more often than this.
const MOST_HALVINGS: usize = 12;

/// Repeats `x = next(x)` from `start`, until no float changes by more than `tolerance`.
///
/// Its derivatives are those of the solution of `x = next(x)`, with respect to all that the closure uses. They need no
/// tape, and do not depend on `start`.
///
/// ```
/// # use forall::prelude::*;
/// #[kernel]
/// fn eccentric_anomaly(mean: f64, eccentricity: f64) -> f64 {
///     forall::fixed_point(mean, 1e-14, 100, |x| mean + eccentricity * x.sin())
/// }
///
/// // It starts at the solution, and still has its slope.
/// assert_eq!(eccentric_anomaly::grad(0.0, 0.5), 2.0);
/// ```
///
/// # Panics
/// If that takes more than `most_steps`, or if a derivative is taken where the solution has none.
#[kernel]
#[track_caller]
pub fn fixed_point<T: Float, X: Unknowns<T, N>, const N: usize>(
    start: X,
    tolerance: T,
    most_steps: usize,
    next: impl Fn(X) -> X,
) -> X {
    let next = |x: [T; N]| X::into_floats(next(X::from_floats(x)));
    let (solution, change) = undifferentiated(|| {
        let (mut x, mut steps) = (X::into_floats(start), 0);
        loop {
            let new = next(x);
            let change = largest(difference(new, x));
            if !(change > tolerance && steps < most_steps) {
                break (new, change);
            }
            (x, steps) = (new, steps + 1);
        }
    });
    assert!(
        change <= tolerance,
        "`fixed_point` has not converged in {most_steps} steps: the last change is {change:e}, and the tolerance {tolerance:e}"
    );
    X::from_floats(with_implicit_slopes(solution, &|x| difference(x, next(x))))
}

/// Solves `residual(x) = 0` from `start`, until no float of the residual is larger than `tolerance`.
///
/// It takes Newton steps with a Jacobian from differences, and shortens those that would not lower the residual. Its
/// derivatives are exact, as those of [`fixed_point()`] are.
///
/// ```
/// # use forall::prelude::*;
/// #[kernel]
/// fn implicit_euler(y: f64, dt: f64) -> f64 {
///     forall::find_root(y, 1e-12, 20, |new| new - y + dt * new * new)
/// }
///
/// assert!((implicit_euler::run(2.0, 1.0)? - 1.0).abs() < 1e-12);
/// assert!((implicit_euler::grad(2.0, 1.0) - 1.0 / 3.0).abs() < 1e-12);
/// # Ok::<(), forall::Error>(())
/// ```
///
/// # Panics
/// As [`fixed_point()`].
#[kernel]
#[track_caller]
pub fn find_root<T: Float, X: Unknowns<T, N>, const N: usize>(
    start: X,
    tolerance: T,
    most_steps: usize,
    residual: impl Fn(X) -> X,
) -> X {
    let residual = |x: [T; N]| X::into_floats(residual(X::from_floats(x)));
    let (root, rest) = undifferentiated(|| {
        let (mut x, mut steps) = (X::into_floats(start), 0);
        let mut rest = residual(x);
        while largest(rest) > tolerance && steps < most_steps {
            let mut step = times(&inverse(differences(&residual, x, rest)), rest);
            let (from, before) = (x, squared_norm(rest));
            for _ in 0..=MOST_HALVINGS {
                x = difference(from, step);
                rest = residual(x);
                if squared_norm(rest) < before {
                    break;
                }
                step = step.map(|part| part * T::of(0.5));
            }
            steps += 1;
        }
        (x, largest(rest))
    });
    assert!(
        rest <= tolerance,
        "`find_root` has not converged in {most_steps} steps: the residual is {rest:e}, and the tolerance {tolerance:e}"
    );
    X::from_floats(with_implicit_slopes(root, &residual))
}

#[kernel]
#[track_caller]
fn with_implicit_slopes<T: Float, const N: usize>(
    root: [T; N],
    residual: &impl Fn([T; N]) -> [T; N],
) -> [T; N] {
    if derivative_order() == 0 {
        return root;
    }
    let (inverse, is_smooth) = undifferentiated(|| {
        let [below, at, above] = jacobians_around(residual, root);
        let agree =
            |i: usize| largest(difference(above[i], below[i])) <= T::of(0.01) * largest(at[i]);
        (inverse(at), (0..N).fold(true, |all, i| all & agree(i)))
    });
    assert!(
        largest(inverse.map(largest)).is_finite(),
        "the equation's Jacobian is singular or not finite at its solution, which so has no derivative"
    );
    // The side that the Jacobian has taken could disagree with those of the kinks around the solver.
    assert!(is_smooth, "the equation has a kink at its solution, which so has no derivative");
    unrolled(0..derivative_order()).fold(root, |x, _| {
        let rest = residual(x);
        with_slopes_of(root, difference(x, times(&inverse, difference(rest, detached(rest)))))
    })
}

/// Those a few roundings to one side of `x`, at `x`, and to the other side.
#[kernel]
fn jacobians_around<T: Float, const N: usize>(
    function: &impl Fn([T; N]) -> [T; N],
    x: [T; N],
) -> [[[T; N]; N]; 3] {
    let size = if largest(x) > T::zero() { largest(x) } else { T::one() };
    let mut all = [[[T::zero(); N]; N]; 3];
    for side in 0..3 {
        // The weights are irregular, so that the step runs along no kink.
        let sign = [-T::one(), T::zero(), T::one()][side];
        let step =
            |k: usize| sign * T::epsilon() * T::from(32 + 32 * k as u32).unwrap_or(T::one()).sqrt();
        all[side] = built_in::jacobian(
            function,
            from_fn(|k| x[k] + step(k) * if x[k] == T::zero() { size } else { x[k].abs() }),
        );
    }
    all
}

/// The Jacobian by forward differences, where `value` is that at `x`.
#[kernel]
fn differences<T: Float, const N: usize>(
    function: &impl Fn([T; N]) -> [T; N],
    x: [T; N],
    value: [T; N],
) -> [[T; N]; N] {
    let (mut matrix, size) = ([[T::zero(); N]; N], largest(x));
    for column in 0..N {
        // An unknown at zero has no scale of its own.
        let scale =
            if x[column].abs() > T::epsilon().sqrt() * size { x[column].abs() } else { size };
        let (mut width, mut change) =
            (T::epsilon().sqrt() * if scale > T::zero() { scale } else { T::one() }, value);
        // The step grows until the change stands out from the rounding of the value.
        for _ in 0..8 {
            let moved = from_fn(|k| if k == column { x[k] + width } else { x[k] });
            change = difference(function(moved), value);
            let is_lost = largest(change) < T::of(256.0) * T::epsilon() * largest(value);
            change = change.map(|part| part / width);
            if !is_lost {
                break;
            }
            width *= T::of(256.0);
        }
        for row in 0..N {
            matrix[row][column] = change[row];
        }
    }
    matrix
}

/// By Gauss and Jordan, with partial pivoting. That of a singular matrix is not finite.
#[kernel]
fn inverse<T: Float, const N: usize>(mut a: [[T; N]; N]) -> [[T; N]; N] {
    let mut b: [[T; N]; N] = from_fn(|i| from_fn(|j| if i == j { T::one() } else { T::zero() }));
    for k in 0..N {
        for i in 0..N {
            if i > k && a[i][k].abs() > a[k][k].abs() {
                a.swap(i, k);
                b.swap(i, k);
            }
        }
        let scale = a[k][k].recip();
        (a[k], b[k]) = (a[k].map(|entry| entry * scale), b[k].map(|entry| entry * scale));
        for i in 0..N {
            if i != k {
                let factor = a[i][k];
                a[i] = from_fn(|j| a[i][j] - factor * a[k][j]);
                b[i] = from_fn(|j| b[i][j] - factor * b[k][j]);
            }
        }
    }
    b
}

#[kernel]
fn times<T: Float, const N: usize>(matrix: &[[T; N]; N], x: [T; N]) -> [T; N] {
    from_fn(|i| (0..N).map(|j| matrix[i][j] * x[j]).sum())
}

#[kernel]
fn difference<T: Float, const N: usize>(a: [T; N], b: [T; N]) -> [T; N] {
    from_fn(|k| a[k] - b[k])
}

#[kernel]
fn squared_norm<T: Float, const N: usize>(x: [T; N]) -> T {
    x.into_iter().map(|part| part * part).sum()
}

/// The largest magnitude, or NaN if there is one.
#[kernel]
fn largest<T: Float, const N: usize>(x: [T; N]) -> T {
    x.into_iter().fold(T::zero(), |most, part| {
        if part.abs() > most || part.is_nan() { part.abs() } else { most }
    })
}
