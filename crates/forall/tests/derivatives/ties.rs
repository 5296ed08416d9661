//! Derivatives where the operands of a kink or a comparison tie. `tools/random_kinks` tries many more.

use forall::prelude::*;
use forall::{Diff, ErrorKind};

use crate::oracle::*;

fn gradient(
    device: &Device,
    x: &[f64],
    diff: impl for<'a> Fn(&'a Vector, &'a mut Vector) -> Diff<'a, f64>,
) -> Vec<f64> {
    let (at, mut dx) = (vector(device, x), vector(device, &vec![0.0; x.len()]));
    diff(&at, &mut dx).grad().run().unwrap();
    let slopes = dx.to_vec().unwrap();
    let direction = points(x.len());
    let (_, along) = diff(&at, &mut vector(device, &direction)).jvp().run().unwrap();
    assert_close("jvp", &[along], &[slopes.iter().zip(direction).map(|(a, b)| a * b).sum()], 1e-12);
    slopes
}

macro_rules! gradient {
    ($device:expr, $f:ident, $x:expr) => {
        gradient($device, &$x, |x, dx| $f::diff(wrt(x, dx)))
    };
}

#[kernel]
fn softplus(x: f64) -> f64 {
    x.max(0.0) + (-x.abs()).exp().ln_1p()
}

#[kernel]
fn logistic_loss(w: &Vector) -> f64 {
    let (features, labels) = ([1.0, 2.0, 4.0], [1.0, 1.0, -1.0]);
    let mut loss = -softplus(-w[2]);
    for i in forall(0..3) {
        loss += softplus(-labels[i] * (w[0] * features[i] + w[1]));
    }
    loss
}

#[kernel]
fn both_extremes(x: &Vector) -> f64 {
    let (mut low, mut high) = (f64::INFINITY, f64::NEG_INFINITY);
    for i in forall(0..x.len()) {
        low = low.min(x[i]);
        high = high.max(x[i]);
    }
    low.sin() + high.sin()
}

fn smooth_functions_may_have_kinks(device: &Device) {
    differentiates!(device, logistic_loss, at [0.0, 0.0, -0.0]);
    differentiates!(device, both_extremes, at [2.0, 2.0]);
}

/// A product of matrices that skips zeros, and a guard whose other side has no value.
#[kernel]
fn sparse(x: &Vector) -> f64 {
    let (mut out, mut total) = (Array::full([2], 1.0), 0.0);
    for i in forall(0..2) {
        for k in 0..2 {
            if x[2 * i + k] != 0.0 {
                out[i] += x[2 * i + k] * x[4 + k];
            }
        }
    }
    if x[1] != 0.0 {
        for i in forall(0..2) {
            total += x[1] * out[i];
        }
    }
    total + out[0] * out[1] + x[0] * if x[0] == 0.0 { 1.0 } else { x[0].sin() / x[0] }
}

fn a_skipped_zero_keeps_its_slope(device: &Device) {
    differentiates!(device, sparse, at [0.0, 0.0, 3.0, 0.0, 2.0, 5.0]);
}

/// None of these has the same value on its other side. One would panic there, and one never end.
#[kernel]
fn jumps(x: &Vector) -> f64 {
    let mut total = if x[0] == 0.0 { 5.0 + x[0] } else { 3.0 * x[0] };
    if x[1] != 0.0 {
        total += x[(1.0 / x[1]) as usize];
    }
    if x[2] != 0.0 {
        let mut size = x[2].abs();
        while size < 1.0 {
            size *= 2.0;
        }
        total += size;
    }
    total + x[3].max(0.0) + x[3].min(0.0) + if x[4] != 0.0 { 7.0 * x[4] } else { 0.0 }
}

fn a_jump_keeps_the_side_that_ran(device: &Device) {
    assert_eq!(gradient!(device, jumps, [0.0; 5]), [1.0, 0.0, 0.0, 1.0, 7.0]);
}

#[kernel]
fn bisected(a: &Vector) -> f64 {
    let (mut low, mut high) = (-8.0, 8.0);
    for _ in 0..60 {
        let middle = 0.5 * (low + high);
        if middle * middle * middle + middle < a[0] { low = middle } else { high = middle }
    }
    low * a[1]
}

#[kernel]
fn spread(x: &Vector) -> f64 {
    let (mut low, mut high) = (x[0], x[0]);
    for i in forall(0..x.len()) {
        low = low.min(x[i]);
        high = high.max(x[i]);
    }
    high - low
}

#[kernel]
fn bounded(x: &Vector) -> f64 {
    x.as_slice().iter().map(|x| x.clamp(0.0, 1.0)).sum()
}

#[kernel]
fn rectified(x: &Vector) -> f64 {
    x.as_slice().iter().map(|&x| if x > 0.0 { x } else { 0.0 }).sum()
}

#[kernel]
fn size(x: &Vector) -> f64 {
    x[0].max(0.0) + (-x[0]).max(0.0)
}

fn functions_without_a_slope_get_that_of_one_side(device: &Device) {
    assert_close("bisection", &gradient!(device, bisected, [2.0, 3.0]), &[0.0, 1.0], 1e-15);
    assert_eq!(gradient!(device, spread, [3.0, 1.0, 3.0, 1.0]), [1.0, -1.0, 0.0, 0.0]);
    assert_eq!(gradient!(device, bounded, [0.0, 1.0, 1.0, 0.0]), [1.0; 4]);
    assert_eq!(gradient!(device, rectified, [0.0, 1.0, 0.0]), [0.0, 1.0, 0.0]);
    assert_eq!(gradient!(device, size, [0.0])[0].abs(), 1.0);
}

#[kernel]
fn relax(u: &mut Vector, steps: &mut usize, zeros: &mut [u32]) -> u32 {
    let (mut next, mut count) = (u.zeros_like(), 0);
    for _ in 0..3 {
        for i in forall(0..u.len()) {
            next[i] = 2.0 * u[i].max(0.0) + 2.0 * u[i].min(0.0);
            if u[i] == 0.0 {
                zeros[i] += 1;
                count += 1;
            } else {
                next[i] += u[i];
            }
        }
        std::mem::swap(u, &mut next);
        *steps += 1;
    }
    count
}

fn the_effects_are_those_of_one_plain_run(device: &Device) {
    let (mut u, mut du) = (vector(device, &[0.0, 1.0, 0.0]), vector(device, &[1.0, 2.0, 3.0]));
    let (mut steps, mut zeros) = (0, [0; 3]);
    let call = relax::diff(wrt(&mut u, &mut du), &mut steps, &mut zeros);
    let (count, tape) = call.record().run().unwrap();
    assert_eq!((u.to_vec().unwrap(), steps, zeros, count), (vec![0.0, 27.0, 0.0], 3, [3, 0, 3], 6));
    relax::diff(wrt(&mut u, &mut du), &mut steps, &mut zeros).reverse(tape, 0).run().unwrap();
    assert_eq!(du.to_vec().unwrap(), [27.0, 54.0, 81.0]);
}

/// The arms agree only up to rounding, at a value of 0, and `square` moves only to second order.
#[kernel]
fn cancelling(x: &Vector) -> f64 {
    let line = 3.0 * x[0] - 0.3;
    let square = x[1] * x[1] + x[2] * x[2] - 2.0 * x[1] * x[2];
    let joined = if x[0] > 0.1 { line } else { 0.0 } + if x[0] < 0.1 { line } else { 0.0 };
    joined + 0_f64.max(square) + (1.0 + x[1].ln() - x[1]).abs()
}

#[kernel]
fn ordered(x: &Vector) -> f64 {
    let greatest = x.as_slice().iter().copied().max_by(|a, b| a.total_cmp(b)).unwrap();
    greatest - 0.5 * (x[0] - x[1]).abs()
}

fn ties_survive_cancellation_and_ordering(device: &Device) {
    differentiates!(device, cancelling, at [0.1, 1.0, 1.0]);
    differentiates!(device, ordered, at [1.0, 1.0]);
}

#[kernel]
fn negated(x: &[f64]) -> f64 {
    -x[0]
}

#[adjoint(negated)]
fn negated_adjoint(_: &[f64], dx: &mut [f64], (_, seed): (f64, f64)) {
    dx[0] -= seed;
}

#[kernel]
fn sigmoid(x: f64) -> f64 {
    x.min(0.0).exp() / (1.0 + (-x.abs()).exp())
}

#[kernel]
fn with_derivative(x: f64) -> f64 {
    softplus(x)
}

#[derivative(with_derivative)]
fn softplus_derivative(x: f64, dx: f64) -> f64 {
    dx * sigmoid(x)
}

#[kernel]
fn with_adjoint(x: &[f64]) -> f64 {
    softplus(x[1])
}

#[adjoint(with_adjoint)]
fn softplus_adjoint(x: &[f64], dx: &mut [f64], (_, seed): (f64, f64)) {
    dx[1] += seed * sigmoid(x[1]);
}

#[kernel]
fn around_rules(x: &Vector) -> f64 {
    let all = x.as_slice();
    x[0].max(0.0) - negated(all).max(0.0) + with_derivative(x[0]) + 3.0 * with_adjoint(all)
}

fn ties_may_follow_a_rule_or_stand_in_one(device: &Device) {
    differentiates!(device, around_rules, at [0.0, 0.0]);
}

#[kernel]
fn turned(w: &Vector) -> f64 {
    let angle = (w[0] * w[0] + w[1] * w[1]).sqrt();
    angle.cos() * w[2]
}

#[kernel]
fn turned_by_series(w: &Vector) -> f64 {
    let square = w[0] * w[0] + w[1] * w[1];
    let angle = square.sqrt();
    w[2] * if angle > 1e-3 { angle.cos() } else { 1.0 - 0.5 * square }
}

/// Each point's distance from itself is 0, and stays so.
#[kernel]
fn kernel_sum(x: &Vector) -> f64 {
    let mut total = 0.0;
    for [i, j] in forall([x.len(), x.len()]) {
        let distance = (x[i] - x[j]).hypot(2.0 * (x[i] - x[j]));
        total += (1.0 + distance) * (-distance).exp();
    }
    total
}

fn the_hessian_at_a_length_of_zero_is_right_or_refused(device: &Device) {
    let (w, mut v) = (vector(device, &[0.0, 0.0, 2.0]), vector(device, &[1.0, 3.0, 1.0]));
    let refusal = turned::diff(wrt(&w, &mut v)).hvp().run();
    assert_refused(refusal, ErrorKind::Unsupported, &["length of 0", "ties.rs"]);
    assert_eq!(v.to_vec().unwrap(), [1.0, 3.0, 1.0]);
    differentiates!(device, turned_by_series, at [0.0, 0.0, 2.0]);
    differentiates!(device, kernel_sum, 3);
}

#[test]
fn a_round_trip_through_an_angle_is_not_taken_for_flat() {
    #[kernel]
    fn abscissa(x: f64, y: f64) -> f64 {
        x.hypot(y) * y.atan2(x).cos()
    }
    let (mut dx, mut dy) = (0.0, 0.0);
    abscissa::diff(wrt(0.0, &mut dx), wrt(0.0, &mut dy)).grad().run().unwrap();
    let (_, along) = abscissa::diff(wrt(0.0, &mut 1.0), wrt(0.0, &mut 1.0)).jvp().run().unwrap();
    assert!(dx.is_nan() && along.is_nan(), "{dx}, {along}");
}

#[test]
fn a_kernel_with_plain_calls_leans_or_is_refused() {
    fn three(_: usize) -> f64 {
        3.0
    }
    #[kernel]
    fn scaled(x: f64, skips: bool) -> f64 {
        if skips && x == 0.0 { 0.0 } else { three(1) * (x.max(0.0) + x.min(0.0)) }
    }
    #[kernel]
    fn unskipped(x: f64) -> f64 {
        scaled(x, false)
    }
    assert_eq!(unskipped::diff(wrt(0.0, &mut 1.0)).jvp().run().unwrap(), (0.0, 3.0));
    let refusal = scaled::diff(wrt(0.0, &mut 0.0), true).grad().run();
    assert_refused(refusal, ErrorKind::Unsupported, &["second run", "ties.rs"]);
}

cases! {
    ties_survive_cancellation_and_ordering, ties_may_follow_a_rule_or_stand_in_one,
    smooth_functions_may_have_kinks, a_skipped_zero_keeps_its_slope, a_jump_keeps_the_side_that_ran,
    functions_without_a_slope_get_that_of_one_side, the_effects_are_those_of_one_plain_run,
    the_hessian_at_a_length_of_zero_is_right_or_refused,
}
