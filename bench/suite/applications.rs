//! Workloads from machine learning, geophysics, genomics, imaging and linear algebra.

use forall::Result;
use forall::prelude::*;
use std::mem::swap;

use crate::harness::{Arguments, check, field, list, noise, time};

type Matrix = Array<f64, 2>;
type Volume = Array<f32, 3>;

/// Scaled dot-product attention, for each head.
#[kernel(fast_math)]
fn attention(out: &mut Volume, q: &Volume, k: &Volume, v: &Volume) {
    let [heads, n, d] = q.shape();
    let mut score = Array::full([heads, n, n], 0.0_f32);
    for [h, i, j] in forall([heads, n, n]) {
        let dot = (0..d).map(|c| q[[h, i, c]] * k[[h, j, c]]).sum::<f32>();
        score[[h, i, j]] = dot / (d as f32).sqrt();
    }
    for [h, i] in forall([heads, n]) {
        let top = (0..n).map(|j| score[[h, i, j]]).fold(f32::MIN, f32::max);
        let mut sum = 0.0;
        for j in 0..n {
            score[[h, i, j]] = (score[[h, i, j]] - top).exp();
            sum += score[[h, i, j]];
        }
        for j in 0..n {
            score[[h, i, j]] /= sum;
        }
    }
    for [h, i, c] in forall([heads, n, d]) {
        out[[h, i, c]] = (0..n).map(|j| score[[h, i, j]] * v[[h, j, c]]).sum();
    }
}

/// An update of rank two, then a product with the transpose and one with the matrix.
#[kernel(fast_math)]
fn gemver(a: &mut Matrix, w: &mut [f64], u: &Matrix, v: &Matrix, y: &[f64]) {
    let n = y.len();
    let mut x = vec![0.0; n];
    for [i, j] in forall([n, n]) {
        a[[i, j]] += u[[0, i]] * v[[0, j]] + u[[1, i]] * v[[1, j]];
    }
    for i in forall(0..n) {
        for j in 0..n {
            x[i] += 1.2 * a[[j, i]] * y[j];
        }
    }
    for i in forall(0..n) {
        w[i] = 1.5 * (0..n).map(|j| a[[i, j]] * x[j]).sum::<f64>();
    }
}

/// An acoustic wave in three dimensions, to the fourth order in space.
#[kernel(fast_math)]
fn seismic(u: &mut Volume, old: &mut Volume, speed: &Volume, steps: usize) {
    for _ in 0..steps {
        for [i, j, k] in forall(u.domain().shrink(2)) {
            let ring = |d: usize| {
                let across = u[[i - d, j, k]] + u[[i + d, j, k]] + u[[i, j - d, k]];
                across + u[[i, j + d, k]] + u[[i, j, k - d]] + u[[i, j, k + d]]
            };
            let (here, at) = (u[[i, j, k]], [i, j, k]);
            let laplacian = -7.5 * here + 4.0 / 3.0 * ring(1) - ring(2) / 12.0;
            old[at] = 2.0 * here - old[at] + speed[at] * laplacian;
        }
        swap(u, old);
    }
}

const MOVES: [[isize; 2]; 9] =
    [[0, 0], [0, 1], [1, 0], [0, -1], [-1, 0], [1, 1], [1, -1], [-1, -1], [-1, 1]];
const WEIGHTS: [f32; 9] = {
    let (side, corner) = (1.0 / 9.0, 1.0 / 36.0);
    [4.0 / 9.0, side, side, side, side, corner, corner, corner, corner]
};

/// Lattice Boltzmann on a torus, with the nine populations of a cell side by side.
#[kernel(fast_math)]
fn lattice(f: &mut Array<[f32; 9], 2>, next: &mut Array<[f32; 9], 2>, steps: usize) {
    for _ in 0..steps {
        for at in forall(f.domain()) {
            let g: [f32; 9] =
                std::array::from_fn(|q| f[f.domain().wrap(at, MOVES[q].map(|d| -d))][q]);
            let density: f32 = g.iter().sum();
            let [uy, ux] = [0, 1]
                .map(|axis| (0..9).map(|q| g[q] * MOVES[q][axis] as f32).sum::<f32>() / density);
            for q in 0..9 {
                let along = 3.0 * (MOVES[q][0] as f32 * uy + MOVES[q][1] as f32 * ux);
                let shape = 1.0 + along + 0.5 * along * along - 1.5 * (ux * ux + uy * uy);
                next[at][q] = g[q] + 1.2 * (WEIGHTS[q] * density * shape - g[q]);
            }
        }
        swap(f, next);
    }
}

/// Many small linear systems, by elimination with partial pivoting. The last column is the right side.
#[kernel(fast_math)]
fn pivoting(x: &mut [[f64; 6]], systems: &[[[f64; 7]; 6]]) {
    for s in forall(0..x.len()) {
        let mut a = systems[s];
        for k in 0..6 {
            let mut best = k;
            for r in k + 1..6 {
                if a[r][k].abs() > a[best][k].abs() {
                    best = r;
                }
            }
            a.swap(k, best);
            for r in k + 1..6 {
                let factor = a[r][k] / a[k][k];
                for c in k + 1..7 {
                    a[r][c] -= factor * a[k][c];
                }
            }
        }
        let mut solved = [0.0; 6];
        for r in (0..6).rev() {
            let known: f64 = (r + 1..6).map(|c| a[r][c] * solved[c]).sum();
            solved[r] = (a[r][6] - known) / a[r][r];
        }
        x[s] = solved;
    }
}

/// A convolution layer with its channels last, and a rectifier.
#[kernel(fast_math)]
fn convolution(out: &mut Array<f32, 4>, image: &Array<f32, 4>, filter: &Array<f32, 4>) {
    let [height, width, channels, _] = filter.shape();
    for [n, y, x, f] in forall(out.domain()) {
        let mut sum = 0.0;
        for dy in 0..height {
            for dx in 0..width {
                for c in 0..channels {
                    sum += image[[n, y + dy, x + dx, c]] * filter[[dy, dx, c, f]];
                }
            }
        }
        out[[n, y, x, f]] = f32::max(sum, 0.0);
    }
}

/// The Smith-Waterman score of each read against one reference.
#[kernel]
fn alignment(best: &mut [i16], reads: &[[u8; 100]], reference: &[u8]) {
    for r in forall(0..reads.len()) {
        let (mut row, mut top) = ([0_i16; 101], 0);
        for &base in reference {
            let mut diagonal = 0;
            for j in 1..101 {
                let paired = diagonal + if reads[r][j - 1] == base { 2 } else { -1 };
                diagonal = row[j];
                row[j] = paired.max(row[j] - 2).max(row[j - 1] - 2).max(0);
                top = top.max(row[j]);
            }
        }
        best[r] = top;
    }
}

/// Speckle-reducing anisotropic diffusion, as for ultrasound images.
#[kernel(fast_math)]
fn speckle(image: &mut Array<f32, 2>, steps: usize) {
    let [n, m] = image.shape();
    let (mut rate, mut next) = (image.zeros_like(), image.zeros_like());
    let slopes = |f: &Array<f32, 2>, i: usize, j: usize| {
        let (down, right) = ((i + 1).min(n - 1), (j + 1).min(m - 1));
        [[i.saturating_sub(1), j], [down, j], [i, j.saturating_sub(1)], [i, right]]
            .map(|at| f[at] - f[[i, j]])
    };
    for _ in 0..steps {
        let (mut sum, mut squares) = (0.0, 0.0);
        for at in forall([128, 128]) {
            sum += image[at];
            squares += image[at] * image[at];
        }
        let noise = squares * 16384.0 / (sum * sum) - 1.0;
        for [i, j] in forall([n, m]) {
            let d = slopes(image, i, j).map(|d| d / image[[i, j]]);
            let (bend, steep) = (d.iter().sum::<f32>(), d.iter().map(|d| d * d).sum::<f32>());
            let q = (0.5 * steep - bend * bend / 16.0) / (1.0 + 0.25 * bend).powi(2);
            rate[[i, j]] = (1.0 / (1.0 + (q - noise) / (noise * (1.0 + noise)))).clamp(0.0, 1.0);
        }
        for [i, j] in forall([n, m]) {
            let [up, down, left, right] = slopes(image, i, j);
            let (below, beside) = (rate[[(i + 1).min(n - 1), j]], rate[[i, (j + 1).min(m - 1)]]);
            let flow = rate[[i, j]] * (up + left) + below * down + beside * right;
            next[[i, j]] = image[[i, j]] + 0.125 * flow;
        }
        swap(image, &mut next);
    }
}

/// From red, green and blue to luma and chroma, in fixed point.
#[kernel]
fn colours(out: &mut [[u8; 3]], pixels: &[[u8; 3]]) {
    for i in forall(0..out.len()) {
        let [r, g, b] = pixels[i].map(i32::from);
        let y = (77 * r + 150 * g + 29 * b + 128) >> 8;
        let cb = ((-43 * r - 85 * g + 128 * b + 128) >> 8) + 128;
        let cr = ((128 * r - 107 * g - 21 * b + 128) >> 8) + 128;
        out[i] = [y, cb, cr].map(|value| value.clamp(0, 255) as u8);
    }
}

/// The symmetric part of a matrix.
#[kernel]
fn symmetrize(out: &mut Matrix, a: &Matrix) {
    for [i, j] in forall(a.domain()) {
        out[[i, j]] = 0.5 * (a[[i, j]] + a[[j, i]]);
    }
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let cpu = &Device::cpu();
    if arguments.select("attention") {
        let [q, k, v] = [1, 2, 3].map(|seed| field([8, 512, 64], seed, -1.0, 1.0));
        let (q, k, v) = (q?, k?, v?);
        let mut out = q.zeros_like();
        time!(arguments, attention::call(&mut out, &q, &k, &v));
        check(out.to_vec()?, 1e-4);
    }
    if arguments.select("gemver") {
        let n = 3000;
        let (mut a, mut w) = (field([n, n], 1, -1.0, 1.0)?, vec![0.0; n]);
        let (u, v) = (field([2, n], 2, -1.0, 1.0)?, field([2, n], 3, -1.0, 1.0)?);
        let y = list(n, |i| noise(i, 4, -1.0, 1.0));
        time!(arguments, gemver::call(&mut a, &mut w, &u, &v, &y));
        check(w, 1e-10);
    }
    if arguments.select("seismic") {
        let (mut u, speed) =
            (field([400, 120, 200], 1, -1.0, 1.0)?, field([400, 120, 200], 2, 0.05, 0.1)?);
        let mut old = u.clone();
        time!(arguments, seismic::call(&mut u, &mut old, &speed, 12));
        check(u.to_vec()?, 1e-4);
    }
    if arguments.select("lattice") {
        let cell = |[i, j]: [usize; 2]| -> [f32; 9] {
            std::array::from_fn(|q| noise(9 * (600 * i + j) + q, 1, 0.1, 0.12) as f32)
        };
        let mut f = Array::from_fn(cpu, [400, 600], cell)?;
        let mut next = f.clone();
        time!(arguments, lattice::call(&mut f, &mut next, 20));
        check(f.to_vec()?.into_flattened(), 1e-4);
    }
    if arguments.select("pivoting") {
        // One large entry in each row keeps the systems well conditioned.
        let entry = |s: usize, r: usize, c: usize| {
            let is_large = c == (r + noise(s, 2, 0.0, 6.0) as usize) % 6;
            noise(42 * s + 7 * r + c, 1, -1.0, 1.0) + if is_large { 8.0 } else { 0.0 }
        };
        let systems: Vec<[[f64; 7]; 6]> =
            list(200_000, |s| std::array::from_fn(|r| std::array::from_fn(|c| entry(s, r, c))));
        let mut x = vec![[0.0; 6]; systems.len()];
        time!(arguments, pivoting::call(&mut x, &systems));
        check(x.into_flattened(), 1e-10);
    }
    if arguments.select("convolution") {
        let (image, filter) =
            (field([8, 58, 58, 32], 1, -1.0, 1.0)?, field([3, 3, 32, 64], 2, -1.0, 1.0)?);
        let mut out = Array::zeros(cpu, [8, 56, 56, 64])?;
        time!(arguments, convolution::call(&mut out, &image, &filter));
        check(out.to_vec()?, 1e-4);
    }
    if arguments.select("alignment") {
        let base = |i: usize, seed: u32| noise(i, seed, 0.0, 4.0) as u8;
        let reads: Vec<[u8; 100]> = list(2048, |r| std::array::from_fn(|j| base(100 * r + j, 1)));
        let (reference, mut best) = (list(300, |i| base(i, 2)), vec![0; reads.len()]);
        time!(arguments, alignment::call(&mut best, &reads, &reference));
        check(best, 1e-10);
    }
    if arguments.select("speckle") {
        let mut image = field([1000, 1200], 1, 1.0, 2.0)?;
        time!(arguments, speckle::call(&mut image, 4));
        check(image.to_vec()?, 1e-3);
    }
    if arguments.select("colours") {
        let pixels =
            list(3840 * 2160, |i| [0, 1, 2].map(|c| noise(3 * i + c, 1, 0.0, 256.0) as u8));
        let mut out = pixels.clone();
        time!(arguments, colours::call(&mut out, &pixels));
        check(out.into_flattened(), 1e-10);
    }
    if arguments.select("symmetrize") {
        let a = field([3000, 3000], 1, -1.0, 1.0)?;
        let mut out = a.zeros_like();
        time!(arguments, symmetrize::call(&mut out, &a));
        check(out.to_vec()?, 1e-10);
    }
    Ok(())
}
