//! Derivatives of reductions and scans with the user's operator.

use forall::prelude::*;

use crate::oracle::Vector;

#[kernel(associative)]
fn then(first: (f64, f64), second: (f64, f64)) -> (f64, f64) {
    (second.0 * first.0, second.0 * first.1 + second.1)
}

#[kernel(associative)]
fn log_add(a: f64, b: f64) -> f64 {
    a.max(b) + (-(a - b).abs()).exp().ln_1p()
}

#[kernel]
fn reduced(x: &Vector) -> f64 {
    let mut step = (1.0, x[0]);
    for i in forall(1..x.len()) {
        if i % 7 != 0 {
            step = then(step, (x[i].sin(), x[i - 1]));
        }
    }
    step.1 * forall(x).map(|x| x * x).reduce(log_add).unwrap()
}

#[kernel]
fn scanned(x: &Vector) -> f64 {
    let mut steps: Vec<(f64, f64)> = forall(x).map(|&x| (x.cos(), x)).collect();
    prefix_scan(&mut steps, then);
    forall(&steps).map(|step| step.1 * step.1).sum()
}

fn operators_differentiate(device: &Device) {
    differentiates!(device, reduced, 40);
    differentiates!(device, scanned, 9);
}

cases! { operators_differentiate }
