//! The contract's ocean model, whose fields are ndarrays and a closure.

use forall::prelude::*;
use ndarray::Array2;

use crate::assert_slope;

#[derive(Clone, Value)]
struct Level {
    p: Array2<f64>,
    rhs: Array2<f64>,
    h: f64,
}

#[derive(Clone, Value)]
struct Model<Top: Fn(f64, f64) -> f64> {
    tracers: Vec<Array2<f64>>,
    levels: Vec<Level>,
    top_flux: Top,
    time: f64,
}

#[kernel]
fn smooth(l: &mut Level) {
    let (n, m) = l.p.dim();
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
        let (n, m) = coarse.p.dim();
        coarse.p.fill(0.0);
        for [i, j] in forall([1..n - 1, 1..m - 1]) {
            let (a, b, p) = (2 * i, 2 * j, &fine.p);
            coarse.rhs[[i, j]] = 0.5
                * (fine.rhs[[a, b]]
                    - (p[[a - 1, b]] + p[[a + 1, b]] + p[[a, b - 1]] + p[[a, b + 1]]
                        - 4.0 * p[[a, b]])
                        / (fine.h * fine.h));
        }
        v_cycle(rest);
        let (n, m) = fine.p.dim();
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
fn step<Top: Fn(f64, f64) -> f64>(model: &mut Model<Top>, dt: f64) {
    for tracer in &mut model.tracers {
        let nz = tracer.ncols();
        for (i, column) in forall(tracer.as_slice_mut().unwrap().chunks_mut(nz).enumerate()) {
            column[nz - 1] += dt * (model.top_flux)(i as f64, model.time);
            thomas(column, dt);
        }
    }
    model.levels[0].rhs.assign(&model.tracers[0]);
    v_cycle(&mut model.levels);
    model.time += dt;
}

#[kernel]
fn pressure_after_a_step<Top: Fn(f64, f64) -> f64>(model: &mut Model<Top>) -> f64 {
    step(model, 0.1);
    model.levels[0].p.sum()
}

fn levels() -> Vec<Level> {
    let level = |n: usize| Level {
        p: Array2::zeros((n, n)),
        rhs: Array2::zeros((n, n)),
        h: 1.0 / (n - 1) as f64,
    };
    [17, 9, 5, 3].map(level).into()
}

fn same_as_plain_with_a_gradient(device: &Device) {
    let amplitude = 0.3;
    let top_flux = closure!(move |x: f64, t: f64| amplitude * (x + t).sin());
    let start =
        Model { tracers: vec![Array2::ones((17, 17)); 2], levels: levels(), top_flux, time: 0.0 };
    let (mut a, mut b) = (start.clone(), start.clone());
    step(&mut a, 0.1);
    step::call(&mut b, 0.1).on(device).run().unwrap();
    for (a, b) in a.levels.iter().zip(&b.levels) {
        assert!((&a.p - &b.p).iter().all(|difference| difference.abs() < 1e-12));
    }

    let mut slopes = start.zeros_like();
    pressure_after_a_step::diff(wrt(&mut start.clone(), &mut slopes))
        .grad()
        .on(device)
        .run()
        .unwrap();
    assert_slope(slopes.tracers[0].sum(), 1e-5, 1e-7, |step| {
        let mut model = start.clone();
        model.tracers[0] += step;
        pressure_after_a_step(&mut model)
    });
    assert_slope(slopes.time, 1e-5, 1e-5, |time| {
        pressure_after_a_step(&mut Model { time, ..start.clone() })
    });
}

cases! { same_as_plain_with_a_gradient }
