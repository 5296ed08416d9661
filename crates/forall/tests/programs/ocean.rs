//! A column model with a `Vec` of multigrid levels and a recursive V-cycle.

use forall::prelude::*;

use crate::assert_slope;

#[derive(Clone, Value)]
struct Level {
    p: Array<f64, 2>,
    rhs: Array<f64, 2>,
    h: f64,
}

#[derive(Clone, Value)]
struct Model {
    tracers: Vec<Array<f64, 2>>,
    levels: Vec<Level>,
    amplitude: f64,
    time: f64,
}

#[kernel]
fn smooth(l: &mut Level) {
    let [n, m] = l.p.shape();
    for colour in 0..2 {
        for i in forall(1..n - 1) {
            for j in forall((1 + (i + colour) % 2..m - 1).step_by(2)) {
                l.p[[i, j]] = 0.25
                    * (l.p[[i - 1, j]] + l.p[[i + 1, j]] + l.p[[i, j - 1]] + l.p[[i, j + 1]]
                        - l.h * l.h * l.rhs[[i, j]]);
            }
        }
    }
}

#[kernel]
fn v_cycle(levels: &mut [Level]) {
    let [fine, rest @ ..] = levels else { return };
    smooth(fine);
    if let Some(coarse) = rest.first_mut() {
        let [n, m] = coarse.p.shape();
        coarse.p.as_mut_slice().fill(0.0);
        for [i, j] in forall([1..n - 1, 1..m - 1]) {
            let (a, b, p) = (2 * i, 2 * j, &fine.p);
            coarse.rhs[[i, j]] = 0.5
                * (fine.rhs[[a, b]]
                    - (p[[a - 1, b]] + p[[a + 1, b]] + p[[a, b - 1]] + p[[a, b + 1]]
                        - 4.0 * p[[a, b]])
                        / (fine.h * fine.h));
        }
        v_cycle(rest);
        let [n, m] = fine.p.shape();
        for [i, j] in forall([1..n - 1, 1..m - 1]) {
            let e = &rest[0].p;
            fine.p[[i, j]] += 0.25
                * (e[[i / 2, j / 2]]
                    + e[[i.div_ceil(2), j / 2]]
                    + e[[i / 2, j.div_ceil(2)]]
                    + e[[i.div_ceil(2), j.div_ceil(2)]]);
        }
    }
    smooth(fine);
}

/// Implicit vertical diffusion of one column.
#[kernel]
fn thomas(column: &mut [f64], r: f64) {
    let mut c = Vec::with_capacity(column.len());
    for k in 0..column.len() {
        let (above, previous) = if k == 0 { (0.0, 0.0) } else { (c[k - 1], column[k - 1]) };
        let pivot = 1.0 + 2.0 * r + r * above;
        c.push(-r / pivot);
        column[k] = (column[k] + r * previous) / pivot;
    }
    for k in (0..column.len() - 1).rev() {
        column[k] -= c[k] * column[k + 1]
    }
}

#[kernel]
fn step(model: &mut Model, dt: f64) {
    for tracer in &mut model.tracers {
        let nz = tracer.shape()[1];
        for (i, column) in forall(tracer.as_mut_slice().chunks_mut(nz).enumerate()) {
            column[nz - 1] += dt * model.amplitude * (i as f64 + model.time).sin();
            thomas(column, dt);
        }
    }
    model.levels[0].rhs = model.tracers[0].clone();
    v_cycle(&mut model.levels);
    model.time += dt;
}

#[kernel]
fn pressure_after_a_step(model: &mut Model) -> f64 {
    step(model, 0.1);
    forall(&model.levels[0].p).map(|p| p * p).sum()
}

fn model(device: &Device, tracer: f64, amplitude: f64, h: f64) -> Model {
    let field = |n: usize, value: f64| Array::full([n, n], value).to(device).unwrap();
    let level = |l: usize| {
        let n = (16 >> l) + 1;
        Level { p: field(n, 0.0), rhs: field(n, 0.0), h: h / (n - 1) as f64 }
    };
    Model {
        tracers: vec![field(17, tracer); 2],
        levels: (0..4).map(level).collect(),
        amplitude,
        time: 0.0,
    }
}

fn same_as_plain(device: &Device) {
    let (mut a, mut b) = (model(&Device::cpu(), 1.0, 0.3, 1.0), model(device, 1.0, 0.3, 1.0));
    step(&mut a, 0.1);
    step::run(&mut b, 0.1).unwrap();
    for (a, b) in a.levels.iter().zip(&b.levels) {
        assert!(
            a.p.as_slice().iter().zip(b.p.to_vec().unwrap()).all(|(a, b)| (a - b).abs() < 1e-12)
        );
    }
}

fn gradient_agrees_with_differences(device: &Device) {
    let (mut start, mut slopes) = (model(device, 1.0, 0.3, 1.0), model(device, 0.0, 0.0, 0.0));
    pressure_after_a_step::diff(wrt(&mut start, &mut slopes)).grad().run().unwrap();
    let plain = |tracer, amplitude, h| {
        pressure_after_a_step(&mut model(&Device::cpu(), tracer, amplitude, h))
    };
    let by_tracer = slopes.tracers[0].to_vec().unwrap().iter().sum();
    let by_h =
        slopes.levels.iter().zip(&start.levels).map(|(slope, level)| slope.h * level.h).sum();
    assert_slope(by_tracer, 1e-5, 1e-7, |step| plain(1.0 + step, 0.3, 1.0));
    assert_slope(slopes.amplitude, 1e-5, 1e-6, |step| plain(1.0, 0.3 + step, 1.0));
    assert_slope(by_h, 1e-5, 1e-7, |step| plain(1.0, 0.3, 1.0 + step));
}

cases! { same_as_plain, gradient_agrees_with_differences }
