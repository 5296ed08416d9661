//! The workloads of peers/README.md as a user of forall would first write them, and their random numbers.

use forall::prelude::*;

#[kernel(fast_math)]
pub fn triad(a: &mut Array<f32, 1>, b: &Array<f32, 1>, c: &Array<f32, 1>, scale: f32) {
    for i in forall(0..a.len()) {
        a[i] = b[i] + scale * c[i];
    }
}

#[kernel(fast_math)]
pub fn matmul(out: &mut Array<f32, 2>, a: &Array<f32, 2>, b: &Array<f32, 2>) {
    for [i, j] in forall(out.domain()) {
        let mut sum = 0.0;
        for k in 0..a.shape()[1] {
            sum += a[[i, k]] * b[[k, j]];
        }
        out[[i, j]] = sum;
    }
}

#[kernel]
fn heat_step(out: &mut Array<f64, 3>, v: &Array<f64, 3>) {
    for [i, j, k] in forall(v.domain().shrink(1)) {
        let around = v[[i - 1, j, k]]
            + v[[i + 1, j, k]]
            + v[[i, j - 1, k]]
            + v[[i, j + 1, k]]
            + v[[i, j, k - 1]]
            + v[[i, j, k + 1]];
        out[[i, j, k]] = v[[i, j, k]] + 0.1 * (around - 6.0 * v[[i, j, k]]);
    }
}

#[kernel(fast_math)]
pub fn heat3d(a: &mut Array<f64, 3>, b: &mut Array<f64, 3>, start: &Array<f64, 3>, steps: usize) {
    heat_step(a, start);
    heat_step(b, a);
    for _ in 1..steps / 2 {
        heat_step(a, b);
        heat_step(b, a);
    }
}

pub type Column = Array<f32, 1>;

#[kernel(fast_math)]
pub fn nbody(out: &mut Array<f32, 2>, x: &Column, y: &Column, z: &Column, m: &Column) {
    for i in forall(0..m.len()) {
        let (mut ax, mut ay, mut az) = (0.0, 0.0, 0.0);
        for j in 0..m.len() {
            let (dx, dy, dz) = (x[j] - x[i], y[j] - y[i], z[j] - z[i]);
            let inv = 1.0 / (dx * dx + dy * dy + dz * dz + 0.01).sqrt();
            let pull = m[j] * inv * inv * inv;
            ax += dx * pull;
            ay += dy * pull;
            az += dz * pull;
        }
        out[[0, i]] = ax;
        out[[1, i]] = ay;
        out[[2, i]] = az;
    }
}

#[kernel(fast_math)]
pub fn mandelbrot(out: &mut Array<u32, 2>, limit: u32) {
    let step = 3.0 / out.shape()[0] as f32;
    for [i, j] in forall(out.domain()) {
        let (cr, ci) = (j as f32 * step - 2.0, i as f32 * step - 1.5);
        let (mut zr, mut zi, mut count) = (0.0, 0.0, 0);
        while count < limit && zr * zr + zi * zi <= 4.0 {
            (zr, zi) = (zr * zr - zi * zi + cr, 2.0 * zr * zi + ci);
            count += 1;
        }
        out[[i, j]] = count;
    }
}

#[kernel]
fn cdf(d: f32) -> f32 {
    let q = 1.0 / (1.0 + 0.231_641_9 * d.abs());
    let poly = 0.319_381_53
        + q * (-0.356_563_78 + q * (1.781_477_9 + q * (-1.821_255_9 + q * 1.330_274_5)));
    let tail = 0.398_942_3 * (-0.5 * d * d).exp() * q * poly;
    if d > 0.0 { 1.0 - tail } else { tail }
}

#[kernel(fast_math)]
pub fn blackscholes(out: &mut Column, s: &Column, k: &Column, t: &Column) {
    let (rate, volatility) = (0.02, 0.3);
    for i in forall(0..out.len()) {
        let spread = volatility * t[i].sqrt();
        let d1 = ((s[i] / k[i]).ln() + (rate + 0.5 * volatility * volatility) * t[i]) / spread;
        out[i] = s[i] * cdf(d1) - k[i] * (-rate * t[i]).exp() * cdf(d1 - spread);
    }
}

#[kernel(fast_math)]
pub fn dot(a: &Column, b: &Column) -> f32 {
    let mut total = 0.0;
    for i in forall(0..a.len()) {
        total += a[i] * b[i];
    }
    total
}

#[kernel]
pub fn histogram(bins: &mut Array<u32, 1>, values: &Array<u32, 1>) {
    for bin in forall(&mut *bins) {
        *bin = 0;
    }
    for i in forall(0..values.len()) {
        bins[(values[i] >> 24) as usize] += 1;
    }
}

#[kernel(fast_math)]
pub fn spmv(
    y: &mut Array<f64, 1>,
    starts: &Array<u32, 1>,
    columns: &Array<u32, 1>,
    values: &Array<f64, 1>,
    x: &Array<f64, 1>,
) {
    for i in forall(0..y.len()) {
        let mut total = 0.0;
        for k in starts[i] as usize..starts[i + 1] as usize {
            total += values[k] * x[columns[k] as usize];
        }
        y[i] = total;
    }
}

#[kernel(fast_math)]
pub fn heat2d_loss(start: &Array<f64, 2>, steps: usize) -> f64 {
    let (mut v, mut next) = (start.clone(), start.clone());
    for _ in 0..steps {
        for [i, j] in forall(v.domain().shrink(1)) {
            let here = v[[i, j]];
            let around = v[[i - 1, j]] + v[[i + 1, j]] + v[[i, j - 1]] + v[[i, j + 1]];
            next[[i, j]] = here + 0.1 * (1.0 + here * here) * (around - 4.0 * here);
        }
        std::mem::swap(&mut v, &mut next);
    }
    let mut loss = 0.0;
    for at in forall(v.domain()) {
        loss += v[at] * v[at];
    }
    loss
}

#[kernel(fast_math)]
pub fn potential(p: &Array<f32, 2>, m: &Column) -> f32 {
    let mut energy = 0.0;
    for i in forall(0..m.len()) {
        let mut well = 0.0;
        for j in 0..m.len() {
            let (dx, dy, dz) =
                (p[[0, j]] - p[[0, i]], p[[1, j]] - p[[1, i]], p[[2, j]] - p[[2, i]]);
            well += m[j] / (dx * dx + dy * dy + dz * dz + 0.01).sqrt();
        }
        energy -= 0.5 * m[i] * well;
    }
    energy
}

pub fn hashed(i: usize, seed: u32) -> u32 {
    let h = (i as u32).wrapping_mul(2_654_435_761).wrapping_add(seed * 40503);
    (h ^ (h >> 15)).wrapping_mul(2_246_822_519)
}

pub fn u(i: usize, seed: u32) -> f64 {
    f64::from(hashed(i, seed)) / 2f64.powi(32)
}
