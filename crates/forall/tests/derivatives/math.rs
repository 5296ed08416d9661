//! Every function of floats.

use forall::prelude::*;

use crate::oracle::*;

#[kernel]
fn all<T: Float>(a: T, b: T) -> [T; 38] {
    let (small, negative) = (a * T::of(0.6), -b);
    [
        a.exp(),
        a.exp2(),
        a.exp_m1(),
        a.ln(),
        a.log2(),
        a.log10(),
        a.ln_1p(),
        a.sin(),
        a.cos(),
        a.tan(),
        a.atan(),
        a.sinh(),
        a.cosh(),
        a.tanh(),
        a.cbrt(),
        a.sqrt(),
        a.recip(),
        a.erf(),
        a.fract(),
        a.to_degrees(),
        a.abs(),
        small.asin(),
        small.acos(),
        a.powf(b),
        negative.powf(T::of(3.0)),
        a.atan2(negative),
        a.hypot(b),
        a.log(b + T::one()),
        a.mul_add(b, a),
        negative.abs(),
        a.copysign(negative),
        a % (b * T::of(0.31)),
        a.min(b),
        a.max(b),
        a.powi(-3),
        a.floor() * b,
        a.signum() * b,
        negative.tanh(),
    ]
}

#[kernel]
fn mixed(x: &Vector) -> f64 {
    let mut total = 0.0;
    for i in forall(1..x.len()) {
        let (sine, cosine) = x[i].sin_cos();
        total +=
            all(x[i], x[i - 1]).iter().enumerate().map(|(k, y)| y / (k + 1) as f64).sum::<f64>();
        total += sine * cosine.clamp(0.2, 0.6) + (-x[i]).rem_euclid(0.37 * x[0]);
    }
    total
}

fn every_function_has_its_slope(device: &Device) {
    differentiates!(device, mixed, 11);
}

#[test]
fn in_both_precisions() {
    assert_checks(all::diff(wrt(0.7_f64, &mut 0.0), wrt(1.3, &mut 0.0)));
    let (mut single, mut double) = ([1.0_f32, -0.5], [1.0_f64, -0.5]);
    let ([da, db], [ea, eb]) = (&mut single, &mut double);
    let single = all::diff(wrt(0.75, da), wrt(1.25, db)).jvp().run().unwrap().1;
    let double = all::diff(wrt(0.75, ea), wrt(1.25, eb)).jvp().run().unwrap().1;
    for (single, double) in single.into_iter().zip(double) {
        assert_close("f32", &[single.into()], &[double], 1e-5);
    }
}

#[kernel]
fn delicate(a: f64, b: f64) -> [f64; 5] {
    [
        a.powf(b + 2.0),
        a.powf(b),
        (a + 30.0).tanh(),
        a.hypot(b).powi(2),
        (3.0 * (a + 1.0) as f32) as f64,
    ]
}

fn slopes_survive_at_the_edges(device: &Device) {
    let (_, slopes) =
        delicate::diff(wrt(0.0, &mut 1.0), wrt(0.0, &mut 0.0)).jvp().on(device).run().unwrap();
    assert_eq!([slopes[0], slopes[1], slopes[3], slopes[4]], [0.0, 0.0, 0.0, 3.0]);
    assert_close("tanh", &[slopes[2] * 30_f64.cosh().powi(2)], &[1.0], 1e-14);
}

#[test]
fn signs_cancel_at_both_zeros() {
    #[kernel]
    fn same(x: f64) -> [f64; 3] {
        [x.copysign(x), x.abs() * x.signum(), x + x.abs() - (-x).abs()]
    }
    for zero in [0.0, -0.0] {
        assert_eq!(same::diff(wrt(zero, &mut 1.0)).jvp().run().unwrap().1, [1.0; 3]);
    }
}

#[kernel]
fn misfit(x: &Vector) -> f64 {
    let residual = x[0] * x[1] - 1.0;
    residual * residual
}

/// There every cotangent is zero, and yet has a tangent.
fn the_hessian_is_right_at_a_minimum(device: &Device) {
    differentiates!(device, misfit, at [2.0, 0.5]);
}

#[kernel]
fn steep(a: f32, which: u8) -> f32 {
    match which {
        0 => (1.0 / (1.0 + (-a).exp())).ln(),
        1 => 1e30 * (1.0 / (a * a)),
        2 => (1.0 / a).ln(),
        3 => 1e30 * a.powf(-1.0),
        4 => 1e30 * a.atan(),
        _ => 1e30 * 1_f32.atan2(a),
    }
}

/// No `f32` holds these slopes of single operations, but one holds each derivative.
fn a_slope_is_not_rounded_alone(device: &Device) {
    let points = [
        (-60.0, 1.0),
        (1e12, -2e-6),
        (1e-24, -1e24),
        (1e24, -1e-18),
        (1e24, 1e-18),
        (1e24, -1e-18),
    ];
    for (which, (a, slope)) in (0..).zip(points) {
        let mut da = 0.0;
        steep::diff(wrt(a, &mut da), which).grad().on(device).run().unwrap();
        let (_, along) = steep::diff(wrt(a, &mut { a }), which).jvp().on(device).run().unwrap();
        assert_close(
            &which.to_string(),
            &[da / slope, along / a / slope].map(f64::from),
            &[1.0; 2],
            1e-5,
        );
    }
}

#[kernel(fast_math)]
fn distances(x: &Vector, weights: &[f64]) -> f64 {
    let mut total = 0.0;
    for i in forall(0..x.len()) {
        for j in 0..x.len() {
            let gap = x[i] - x[j];
            total += weights[i.abs_diff(j)] * (gap * gap).sqrt();
        }
    }
    total
}

/// Where `i == j`, a zero weight meets an infinite slope.
fn a_zero_cotangent_holds_under_fast_math(device: &Device) {
    let (x, mut weights) = (points(19), [1.0; 19]);
    weights[0] = 0.0;
    let (at, mut dx) = (vector(device, &x), vector(device, &[0.0; 19]));
    distances::diff(wrt(&at, &mut dx), &weights[..]).grad().run().unwrap();
    let slope = |a: &f64| x.iter().filter(|&b| a != b).map(|b| 2.0 * (a - b).signum()).sum();
    assert_close("grad", &dx.to_vec().unwrap(), &x.iter().map(slope).collect::<Vec<f64>>(), 1e-12);
}

cases! { a_zero_cotangent_holds_under_fast_math, a_slope_is_not_rounded_alone, every_function_has_its_slope, slopes_survive_at_the_edges, the_hessian_is_right_at_a_minimum }
