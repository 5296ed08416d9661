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

#[kernel]
fn misfit(x: &Vector) -> f64 {
    let residual = x[0] * x[1] - 1.0;
    residual * residual
}

/// There every cotangent is zero, and yet has a tangent.
fn the_hessian_is_right_at_a_minimum(device: &Device) {
    differentiates!(device, misfit, at [2.0, 0.5]);
}

cases! { every_function_has_its_slope, slopes_survive_at_the_edges, the_hessian_is_right_at_a_minimum }
