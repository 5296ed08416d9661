//! Parallel loops: stencils, nests, gathers and accumulations.

use forall::prelude::*;

use crate::oracle::*;

#[kernel]
fn grid_of(x: &Vector, rows: usize) -> Array<f64, 2> {
    let columns = x.len() / rows;
    let mut grid = Array::full([2..rows + 2, 5..columns + 5], 0.0);
    for [i, j] in forall(grid.domain()) {
        grid[[i, j]] = x[(i - 2) * columns + j - 5];
    }
    grid
}

#[kernel]
fn weighted(a: &[f64]) -> f64 {
    let mut total = 0.0;
    for i in forall(0..a.len()) {
        total += (a[i] + i as f64).sin();
    }
    total
}

#[kernel]
fn diffusion(x: &Vector) -> f64 {
    let mut v = grid_of(x, 5);
    let mut next = v.clone();
    for _ in 0..3 {
        for [i, j] in forall(v.domain().shrink(1)) {
            let around = v[[i - 1, j]] + v[[i + 1, j]] + v[[i, j - 1]] * v[[i + 1, j + 1]];
            next[[i, j]] = v[[i, j]] + 0.1 * x[0] * around;
        }
        std::mem::swap(&mut v, &mut next);
    }
    weighted(v.as_slice())
}

#[kernel]
fn edges(x: &Vector) -> f64 {
    let (n, mut out) = (x.len(), x.zeros_like());
    for i in forall(0..n) {
        let left = if i > 1 { x[i - 2] * x[i - 1] } else { x[n - 1] };
        let right = if i + 1 < n { x[i + 1].sin() } else { 0.5 };
        out[i] = left * right * x[i];
    }
    weighted(out.as_slice())
}

#[kernel]
fn periodic(x: &Vector) -> f64 {
    let (v, mut total) = (grid_of(x, 4), 0.0);
    for at in forall(v.domain()) {
        total += v[v.domain().wrap(at, [1, 0])] * v[v.domain().clamp(at, [0, -1])].ln() * v[at];
    }
    total
}

#[kernel]
fn flat_stencil(x: &Vector) -> f64 {
    let (n, mut total) = (x.len() / 4, 0.0);
    for [i, j] in forall([1..3, 1..n - 1]) {
        total += (x[(i - 1) * n + j] * x[(i + 1) * n + j] + x[i * n + j - 1]).sin() * x[i * n + j];
    }
    total
}

#[kernel]
fn filter(x: &Vector) -> f64 {
    let (v, mut total) = (grid_of(x, 5), 0.0);
    for [i, j] in forall(v.domain().shrink(1)) {
        let mut sum = 0.0;
        for di in 0..3 {
            for dj in 0..3 {
                sum += x[3 * di + dj] * v[[i + di - 1, j + dj - 1]];
            }
        }
        total += (0.1 * sum).tanh();
    }
    total
}

#[kernel]
fn gram(x: &Vector) -> f64 {
    let a = grid_of(x, 3);
    let mut out = Array::full([2..5, 2..5], 0.0);
    for [i, j] in forall(out.domain()) {
        let mut sum = 0.0;
        for k in 5..a.domain().end()[1] {
            sum += a[[i, k]] * a[[j, k]];
        }
        out[[i, j]] = sum.sqrt();
    }
    weighted(out.as_slice())
}

#[kernel]
fn pairs(x: &Vector) -> f64 {
    let mut energy = 0.0;
    for i in forall(0..x.len()) {
        let mut well = 0.0;
        for j in 0..x.len() {
            let gap = x[j] - x[i];
            if i != j && gap * gap < 0.2 {
                well += x[j] / (gap * gap + 0.1).sqrt();
            }
        }
        for j in 0..i {
            well += (x[i] * x[j]).cos();
        }
        energy -= x[i] * well * well;
    }
    energy
}

#[kernel]
fn nested(x: &Vector) -> f64 {
    let mut total = 0.0;
    for i in forall(0..4) {
        let (mut mean, mut spread) = (0.0, 0.0);
        for j in forall(i..x.len()) {
            mean += x[j] * x[i];
        }
        for j in forall(0..x.len()) {
            let mut power = x[j];
            while power < 3.0 {
                power *= 1.0 + x[i];
            }
            spread += (power - 0.1 * mean).powi(2);
        }
        total += if mean > 18.0 { spread.sqrt() } else { spread * mean };
    }
    total
}

#[kernel]
fn scatter(x: &Vector) -> f64 {
    let mut bins = Array::full([5], 0.1);
    for i in forall(0..x.len()) {
        let bin = (x[i] * 7.0) as usize % 5;
        bins[bin] += x[i] * x[(i * i) % x.len()];
        bins[(bin + 1) % 5] -= x[i].exp();
    }
    weighted(bins.as_slice())
}

#[kernel]
fn atomics(x: &Vector) -> f64 {
    let (mut count, mut packed, mut sum) =
        (Array::full([1], 0_usize), x.zeros_like(), Array::full([2], 0.0));
    for i in forall(0..x.len()) {
        if x[i] > 0.9 {
            let slot = count[0].fetch_add(1);
            packed[slot] = x[i] * x[i];
        }
    }
    for i in forall(0..x.len()) {
        sum[i % 2 * (i / 100)].fetch_add(packed[i].sin());
    }
    sum[0] * sum[0]
}

#[kernel]
fn either_array(x: &Vector) -> f64 {
    let (y, mut total) = (x.clone(), 0.0);
    for round in 0..2 {
        let other = if round == 0 { x } else { &y };
        for i in forall(1..x.len()) {
            total += x[i] * other[i - 1].sin() + if i % 2 == 0 { x } else { &y }[i].powi(3);
        }
    }
    total
}

/// The inner loops' results are stored if there are enough `TERMS`. The last one's cannot be, since it has a tape.
#[kernel]
fn layer<const TERMS: usize>(x: &Vector) -> f64 {
    let (n, mut total) = (x.len(), 0.0);
    for [i, j] in forall([2..5, 1..n]) {
        let (mut sum, mut squares, mut product) = (0.0, x[j], 1.0);
        for k in 0..TERMS * n {
            sum += x[(i + k) % n] * x[j] / n as f64;
            squares += x[k % n].powi(2);
        }
        for k in 0..n.min(4 * TERMS) {
            product = (product * x[k]).sin();
        }
        total += sum.sin() * squares.sqrt() * product;
    }
    total
}

#[kernel]
fn layers(x: &Vector) -> f64 {
    layer::<0>(x) + layer::<3>(x)
}

fn costly_results_are_stored(device: &Device) {
    differentiates!(device, layers, 11);
    differentiates!(device, layers, 1);
}

fn stencils_become_gathers(device: &Device) {
    differentiates!(device, diffusion, 55);
    differentiates!(device, edges, 37);
    differentiates!(device, periodic, 36);
    differentiates!(device, flat_stencil, 44);
    differentiates!(device, filter, 55);
}

fn nests_turn_round(device: &Device) {
    differentiates!(device, gram, 33);
    differentiates!(device, pairs, 19);
    differentiates!(device, nested, 21);
}

fn indices_may_come_from_data(device: &Device) {
    differentiates!(device, scatter, 41);
    differentiates!(device, atomics, 23);
    differentiates!(device, either_array, 19);
}

cases! {
    stencils_become_gathers, nests_turn_round, indices_may_come_from_data, costly_results_are_stored,
}
