//! Forward mode where an infinite or undefined slope meets a zero.

use forall::prelude::*;

use crate::oracle::*;

#[kernel]
fn saturating(x: f32, which: u8) -> f32 {
    let e = (40.0 * x).exp();
    match which {
        0 => 1.0 / (1.0 + e),
        1 => (-e).exp(),
        2 => e.ln_1p().tanh(),
        3 => (40.0 * x).cosh().powi(2).recip(),
        _ => (1.0 + 2.0 * e).powf(-2.0),
    }
}

#[kernel]
fn log_sigmoid(x: f32) -> f32 {
    (1.0 / (1.0 + (40.0 * x).exp())).ln()
}

#[kernel]
fn partition(x: f32, terms: usize) -> f32 {
    let mut sum = 1.0;
    for k in 0..terms {
        sum += (40.0 * x - k as f32).exp();
    }
    1.0 / sum
}

/// At 2.15 the exponential is finite and its tangent is not.
fn saturation_has_no_slope(device: &Device) {
    for (which, x) in (0..5).flat_map(|which| [1.5, 2.15, 3.0].map(|x| (which, x))) {
        let mut v = 1.0;
        let (_, along) = saturating::diff(wrt(x, &mut v), which).jvp().on(device).run().unwrap();
        saturating::diff(wrt(x, &mut v), which).hvp().on(device).run().unwrap();
        assert!(along.abs() < 1e-20 && v.abs() < 1e-20, "{which} at {x}: {along}, {v}");
    }
    assert_eq!(partition::diff(wrt(2.15, &mut 1.0), 3).jvp().on(device).run().unwrap().1, 0.0);
    let (_, along) = log_sigmoid::diff(wrt(2.15, &mut 1.0)).jvp().on(device).run().unwrap();
    assert_close("log sigmoid", &[along.into()], &[-40.0], 1e-5);
}

#[kernel]
fn weighted(x: f64, y: f64, weight: f64) -> [f64; 4] {
    [weight * y.atan2(x), (x * x + y * y) * y.atan2(x), weight * x.sqrt(), x * x.cbrt()]
}

fn a_zero_weight_holds(device: &Device) {
    let (mut dx, mut dy) = (1.0, 2.0);
    let call = weighted::diff(wrt(0.0, &mut dx), wrt(0.0, &mut dy), 0.0);
    assert_eq!(call.jvp().on(device).run().unwrap().1, [0.0; 4]);
}

#[test]
fn the_curvature_of_atanh_keeps_its_digits() {
    #[kernel]
    fn area(x: f64) -> f64 {
        x.atanh()
    }
    let mut v = 1.0;
    area::diff(wrt(1e-20, &mut v)).hvp().run().unwrap();
    assert_close("hvp", &[v * 1e20], &[2.0], 1e-14);
}

cases! { saturation_has_no_slope, a_zero_weight_holds }
