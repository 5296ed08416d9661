//! Workloads from linear algebra, signal processing, dynamic programming and multigrid.

use forall::Result;
use forall::prelude::*;
use std::mem::swap;

use crate::harness::{Arguments, check, field, list, noise, time};

type Matrix = Array<f64, 2>;

/// LU factors without pivoting.
#[kernel(fast_math)]
fn elimination(lu: &mut Matrix, a: &Matrix) {
    let n = a.shape()[0];
    for at in forall([n, n]) {
        lu[at] = a[at];
    }
    for k in 0..n {
        for i in forall(k + 1..n) {
            lu[[i, k]] /= lu[[k, k]];
            for j in k + 1..n {
                lu[[i, j]] -= lu[[i, k]] * lu[[k, j]];
            }
        }
    }
}

/// The product of a transposed triangle with a unit diagonal, and a matrix.
#[kernel(fast_math)]
fn triangular(out: &mut Matrix, a: &Matrix, b: &Matrix) {
    let [n, m] = b.shape();
    for [i, j] in forall([n, m]) {
        let mut sum = b[[i, j]];
        for k in i + 1..n {
            sum += a[[k, i]] * b[[k, j]];
        }
        out[[i, j]] = 1.5 * sum;
    }
}

/// Stockham's fast Fourier transform of each row. `turns` holds the roots of unity.
#[kernel(fast_math)]
fn fourier(out: &mut Array<[f32; 2], 2>, signal: &Array<[f32; 2], 2>, turns: &[[f32; 2]]) {
    let [rows, n] = signal.shape();
    let mut next = signal.clone();
    for at in forall([rows, n]) {
        out[at] = signal[at];
    }
    let mut stride = 1;
    while stride < n {
        for [row, p, q] in forall([rows, n / 2 / stride, stride]) {
            let (a, b) = (out[[row, p * stride + q]], out[[row, p * stride + q + n / 2]]);
            let ([cos, sin], [re, im]) = (turns[p * stride], [a[0] - b[0], a[1] - b[1]]);
            next[[row, 2 * p * stride + q]] = [a[0] + b[0], a[1] + b[1]];
            next[[row, (2 * p + 1) * stride + q]] = [re * cos - im * sin, re * sin + im * cos];
        }
        swap(out, &mut next);
        stride *= 2;
    }
}

/// The cheapest way down through a wall of costs.
#[kernel]
fn pathfinder(best: &mut Array<i32, 1>, wall: &Array<i32, 2>) {
    let [rows, n] = wall.shape();
    let mut next = best.zeros_like();
    for j in forall(0..n) {
        best[j] = 0;
    }
    for row in 0..rows {
        for j in forall(0..n) {
            let above = best[j.saturating_sub(1)].min(best[j]).min(best[(j + 1).min(n - 1)]);
            next[j] = wall[[row, j]] + above;
        }
        swap(best, &mut next);
    }
}

/// Red-black smoothing, with a correction from a grid that is half as fine.
#[kernel(fast_math)]
fn two_grid(u: &mut Matrix, f: &Matrix, cycles: usize) {
    let n = u.shape()[0];
    let mut coarse = Array::full([n / 2 + 1; 2], 0.0);
    let around = |u: &Matrix, i: usize, j: usize| {
        u[[i - 1, j]] + u[[i + 1, j]] + u[[i, j - 1]] + u[[i, j + 1]]
    };
    for _ in 0..cycles {
        for colour in 0..2 {
            for [i, j] in forall(u.domain().shrink(1)) {
                if (i + j) % 2 == colour {
                    u[[i, j]] = 0.25 * (around(u, i, j) - f[[i, j]]);
                }
            }
        }
        for [i, j] in forall(coarse.domain().shrink(1)) {
            let at = [2 * i, 2 * j];
            coarse[[i, j]] = 0.1 * (around(u, 2 * i, 2 * j) - 4.0 * u[at] - f[at]);
        }
        for [i, j] in forall(u.domain().shrink(1)) {
            let row = |i: usize| coarse[[i, j / 2]] + coarse[[i, j.div_ceil(2)]];
            u[[i, j]] += 0.25 * (row(i / 2) + row(i.div_ceil(2)));
        }
    }
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let cpu = &Device::cpu();
    if arguments.select("elimination") {
        let (mut a, mut lu) = (field([700, 700], 1, -1.0, 1.0)?, Array::zeros(cpu, [700, 700])?);
        (0..700).for_each(|i| a[[i, i]] += 700.0);
        time!(arguments, elimination::call(&mut lu, &a));
        check(lu.to_vec()?, 1e-10);
    }
    if arguments.select("triangular") {
        let (a, b) = (field([700, 700], 1, -1.0, 1.0)?, field([700, 900], 2, -1.0, 1.0)?);
        let mut out = b.zeros_like();
        time!(arguments, triangular::call(&mut out, &a, &b));
        check(out.to_vec()?, 1e-10);
    }
    if arguments.select("fourier") {
        let n = 4096;
        let sample = |[i, j]: [usize; 2]| [0, 1].map(|k| noise(2 * (n * i + j) + k, 1, -1.0, 1.0));
        let signal = Array::from_fn(cpu, [128, n], |at| sample(at).map(|x| x as f32))?;
        let angles = list(n / 2, |k| -std::f64::consts::TAU * k as f64 / n as f64);
        let turns: Vec<[f32; 2]> =
            angles.iter().map(|x| [x.cos() as f32, x.sin() as f32]).collect();
        let mut out = signal.clone();
        time!(arguments, fourier::call(&mut out, &signal, &turns));
        check(out.to_vec()?.into_flattened(), 1e-5);
    }
    if arguments.select("pathfinder") {
        let n = 100_000;
        let wall = Array::from_fn(cpu, [200, n], |[i, j]| noise(n * i + j, 1, 0.0, 10.0) as i32)?;
        let mut best = Array::zeros(cpu, [n])?;
        time!(arguments, pathfinder::call(&mut best, &wall));
        check(best.to_vec()?, 1e-10);
    }
    if arguments.select("two_grid") {
        let (mut u, f) = (field([513, 513], 1, -1.0, 1.0)?, field([513, 513], 2, -1.0, 1.0)?);
        time!(arguments, two_grid::call(&mut u, &f, 20));
        check(u.to_vec()?, 1e-10);
    }
    Ok(())
}
