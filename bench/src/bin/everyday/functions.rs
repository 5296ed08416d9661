//! Closures from the host and the user's own reductions, beside the same written out.

use forall::Result;
use forall::prelude::*;

use crate::compare;

const LEN: usize = 1 << 20;

#[kernel]
fn apply(x: &mut [f32], f: impl Fn(f32) -> f32) {
    for x in forall(x) {
        *x = f(*x);
    }
}

#[kernel]
fn damp(x: &mut [f32], rate: f32) {
    for x in forall(x) {
        *x = (-rate * *x).exp();
    }
}

#[derive(Clone, Copy, Value)]
struct Bounds {
    low: f32,
    high: f32,
}

#[kernel(associative)]
fn union(a: Bounds, b: Bounds) -> Bounds {
    Bounds { low: a.low.min(b.low), high: a.high.max(b.high) }
}

#[kernel]
fn bounds(x: &[f32]) -> Bounds {
    let mut all = Bounds { low: f32::MAX, high: f32::MIN };
    for &x in forall(x) {
        all = union(all, Bounds { low: x, high: x });
    }
    all
}

#[kernel]
fn extremes(x: &[f32]) -> Bounds {
    let (mut low, mut high) = (f32::MAX, f32::MIN);
    for &x in forall(x) {
        low = low.min(x);
        high = high.max(x);
    }
    Bounds { low, high }
}

#[kernel(associative)]
fn log_add(a: f32, b: f32) -> f32 {
    a.max(b) + (-(a - b).abs()).exp().ln_1p()
}

#[kernel]
fn log_sum_exp(x: &[f32]) -> f32 {
    let mut total = -1e30;
    for &x in forall(x) {
        total = log_add(total, x);
    }
    total
}

pub fn measure() -> Result<()> {
    let (mut x, rate) = (Vec::from_iter((0..LEN).map(|k| (k % 1000) as f32 / 1000.0)), 0.5);
    compare("closure!", "written out", |is_measured| match is_measured {
        true => apply::run(&mut x, closure!(move |x: f32| (-rate * x).exp())),
        false => damp::run(&mut x, rate),
    })?;
    compare("associative bounding box", "min and max", |is_measured| {
        if is_measured { bounds::run(&x) } else { extremes::run(&x) }.map(drop)
    })?;
    compare("associative log-sum-exp", "plain", |is_measured| {
        let total = if is_measured { log_sum_exp::run(&x)? } else { log_sum_exp(&x) };
        std::hint::black_box(total);
        Ok(())
    })
}
