//! Solvers, whose derivatives come from their equations: the library's, and those with an `#[adjoint]` in a `forall`.

use forall::prelude::*;
use forall::{ErrorKind, find_root, fixed_point};

use crate::oracle::{Vector, assert_close, assert_refused, points, vector};

#[kernel]
fn anomalies(x: &Vector) -> f64 {
    let anomaly = |i: usize| fixed_point(0.0, 1e-15, 200, |e: f64| x[i] + 0.3 * x[0] * e.sin());
    anomaly(1) * forall(0..x.len()).map(anomaly).sum::<f64>()
}

#[kernel]
fn crossings(x: &Vector) -> f64 {
    let crossing = |i: usize| {
        find_root([0.0, 2.0], 1e-14, 50, |[u, v]: [f64; 2]| {
            [v * v - x[i] - u, (u + v).atan() - x[0] / 2.0]
        })
    };
    forall(0..x.len()).map(crossing).map(|[u, v]| u * v).sum()
}

#[kernel]
fn potential(y: f64, load: f64) -> f64 {
    y.cosh() - load * y
}

#[kernel]
fn equilibria(x: &Vector) -> f64 {
    forall(0..x.len()).map(|i| find_root(0.0, 1e-14, 50, |y| potential::grad(y, x[i] * x[0]))).sum()
}

fn every_mode(device: &Device) {
    differentiates!(device, anomalies, 3);
    differentiates!(device, crossings, 3);
    differentiates!(device, equilibria, 3);
}

#[kernel]
fn cube_root(a: f64, start: f64, most_steps: usize) -> f64 {
    find_root(start, 1e-12, most_steps, |y: f64| y * y * y - a)
}

#[kernel]
fn slow(a: f64, most_steps: usize) -> f64 {
    fixed_point(0.0, 1e-12, most_steps, |y: f64| 0.999 * y + a)
}

#[kernel]
fn melted(heat: f64) -> f64 {
    find_root(0.0, 1e-12, 20, |t: f64| if t > 0.0 { 4.0 * t } else { 2.0 * t } - heat)
}

fn warm_starts_tapes_and_failures(device: &Device) {
    let slope = |heat| melted::diff(wrt(heat, &mut 1.0)).jvp().on(device).run();
    assert_refused(slope(0.0), ErrorKind::Panic, &["a kink at its solution"]);
    assert_eq!(slope(1e-3).unwrap().1, 0.25);

    let (mut da, mut by_start) = (1.0, 1.0);
    let found = cube_root::diff(wrt(8.0, &mut da), wrt(2.0, &mut by_start), 0)
        .hvp()
        .on(device)
        .run()
        .unwrap();
    assert_close(
        "a warm start",
        &[found.0, found.1, da, by_start],
        &[2.0, 1.0 / 12.0, -1.0 / 144.0, 0.0],
        1e-14,
    );

    let (_, tape) = slow::diff(wrt(1.0, &mut da), 100_000).record().on(device).run().unwrap();
    assert!(tape.bytes() < 200, "{tape:?}");

    assert_refused(
        slow::call(1.0, 100).on(device).run(),
        ErrorKind::Panic,
        &["has not converged in 100 steps", "solvers.rs"],
    );
    assert_refused(
        cube_root::call(f64::NAN, 1.0, 9).on(device).run(),
        ErrorKind::Panic,
        &["has not converged"],
    );
    assert_refused(
        cube_root::diff(wrt(0.0, &mut da), 0.0, 9).grad().on(device).run(),
        ErrorKind::Panic,
        &["singular"],
    );
}

#[test]
fn a_root_of_any_scale_is_found() {
    for root in [1e-9, 1.0, 1e9] {
        let found =
            find_root(0.0, 1e-9, 50, |y: f64| (y / root - 1.0) * (1.0 + (y / root).powi(2)));
        assert!((found / root - 1.0).abs() < 1e-8, "{found} for {root}");
    }
}

/// Its body has the slope 0.
#[kernel]
fn bisected(coefficients: [f64; 2]) -> f64 {
    let (mut low, mut high) = (0.0, 4.0);
    for _ in 0..60 {
        let y = 0.5 * (low + high);
        if y * y * y + coefficients[0] * y > coefficients[1] { high = y } else { low = y }
    }
    low
}

#[adjoint(bisected)]
fn bisected_adjoint(coefficients: [f64; 2], slopes: &mut [f64; 2], (y, seed): (f64, f64)) {
    let multiplier = seed / (3.0 * y * y + coefficients[0]);
    slopes[0] -= multiplier * y;
    slopes[1] += multiplier;
}

#[kernel]
fn sampled(table: &[f64], at: usize, weight: f64) -> [f64; 2] {
    [table[at] * table[at + 1], weight * table[at]].map(|y| f64::from_bits(y.to_bits()))
}

#[adjoint(sampled)]
fn sampled_adjoint(
    table: &[f64],
    at: usize,
    weight: f64,
    slopes: &mut [f64],
    _: &mut usize,
    by_weight: &mut f64,
    (_, seed): ([f64; 2], [f64; 2]),
) {
    slopes[at] += seed[0] * table[at + 1] + seed[1] * weight;
    slopes[at + 1] += seed[0] * table[at];
    *by_weight += seed[1] * table[at];
}

#[kernel]
fn exponentiate(y: &mut [f64]) {
    y.iter_mut().for_each(|y| *y = f64::from_bits(y.exp().to_bits()));
}

#[adjoint(exponentiate)]
fn exponentiate_adjoint(y: &mut [f64], dy: &mut [f64]) {
    dy.iter_mut().zip(y).for_each(|(dy, y)| *dy *= *y);
}

#[kernel]
fn with_adjoints(x: &Vector) -> f64 {
    let mut y = x.as_slice().to_vec();
    for pair in forall(y.chunks_mut(2)) {
        exponentiate(pair);
    }
    let each = |i: usize| {
        let [a, b] = sampled(&y, i, x[0]);
        bisected([a, b]) * x[i]
    };
    forall(0..x.len() - 1).map(each).sum()
}

#[kernel]
fn first(x: &[f64]) -> f64 {
    x[0]
}

#[adjoint(first)]
fn assigning(_: &[f64], dx: &mut [f64], (_, seed): (f64, f64)) {
    dx[0] = seed;
}

#[kernel]
fn firsts(x: &Vector) -> f64 {
    forall(0..x.len()).map(|i| first(&x.as_slice()[i..])).sum()
}

fn adjoints_in_parallel_loops(device: &Device) {
    differentiates!(device, with_adjoints, 5);
    let (x, mut dx) = (vector(device, &points(2)), vector(device, &[0.0; 2]));
    assert_refused(
        firsts::diff(wrt(&x, &mut dx)).grad().run(),
        ErrorKind::Unsupported,
        &["may only add"],
    );
}

cases_on_few_devices!(every_mode, warm_starts_tapes_and_failures, adjoints_in_parallel_loops);
