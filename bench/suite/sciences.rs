//! Workloads from aerodynamics, graphs, imaging, mechanics, cosmology, biology, chemistry and statistics.

use forall::Result;
use forall::prelude::*;
use std::mem::swap;

use crate::harness::{Arguments, check, field, list, noise, time};

type Image = Array<f32, 2>;

#[derive(Clone, Copy, Value)]
struct Face {
    neighbour: u32,
    normal: [f32; 3],
}

/// The flux of density, momentum and energy through a face, and the speed of the fastest wave.
#[kernel]
fn flux(q: [f32; 5], normal: [f32; 3]) -> ([f32; 5], f32) {
    let v = [q[1] / q[0], q[2] / q[0], q[3] / q[0]];
    let square = v[0] * v[0] + v[1] * v[1] + v[2] * v[2];
    let p = 0.4 * (q[4] - 0.5 * q[0] * square);
    let through = v[0] * normal[0] + v[1] * normal[1] + v[2] * normal[2];
    let pushed = [0.0, p * normal[0], p * normal[1], p * normal[2], p * through];
    (std::array::from_fn(|k| q[k] * through + pushed[k]), square.sqrt() + (1.4 * p / q[0]).sqrt())
}

/// A step of Euler's equations on an unstructured mesh.
#[kernel(fast_math)]
fn euler(next: &mut [[f32; 5]], state: &[[f32; 5]], faces: &[[Face; 4]]) {
    for i in forall(0..state.len()) {
        let mut sum = state[i];
        for face in &faces[i] {
            let other = state[face.neighbour as usize];
            let ((a, own), (b, its)) = (flux(state[i], face.normal), flux(other, face.normal));
            for k in 0..5 {
                sum[k] -= 0.01 * (a[k] + b[k] - own.max(its) * (other[k] - state[i][k]));
            }
        }
        next[i] = sum;
    }
}

/// The distance of each node from the first, level by level.
#[kernel]
fn frontier(level: &mut Array<i32, 1>, starts: &[u32], edges: &[u32]) {
    let n = level.len();
    for i in forall(0..n) {
        level[i] = if i == 0 { 0 } else { -1 };
    }
    let mut next = level.clone();
    for depth in 0..n as i32 {
        let mut found = 0;
        for i in forall(0..n) {
            let near = &edges[starts[i] as usize..starts[i + 1] as usize];
            let is_new = level[i] < 0 && near.iter().any(|&j| level[j as usize] == depth);
            next[i] = if is_new { depth + 1 } else { level[i] };
            found += usize::from(is_new);
        }
        swap(level, &mut next);
        if found == 0 {
            break;
        }
    }
}

/// A recursive smoothing filter, there and back along each row and then each column.
#[kernel(fast_math)]
fn smoothing(out: &mut Image, image: &Image) {
    let [h, w] = image.shape();
    let step = |x: f32, [last, before]: [f32; 2]| [0.36 * x + 0.8 * last - 0.16 * before, last];
    for i in forall(0..h) {
        let mut y = [0.0; 2];
        for j in 0..w {
            y = step(image[[i, j]], y);
            out[[i, j]] = y[0];
        }
        for j in (0..w).rev() {
            y = step(out[[i, j]], y);
            out[[i, j]] = y[0];
        }
    }
    for j in forall(0..w) {
        let mut y = [0.0; 2];
        for i in 0..h {
            y = step(out[[i, j]], y);
            out[[i, j]] = y[0];
        }
        for i in (0..h).rev() {
            y = step(out[[i, j]], y);
            out[[i, j]] = y[0];
        }
    }
}

/// Back-projection of a scan with parallel beams.
#[kernel(fast_math)]
fn tomography(out: &mut Image, scan: &Image, turns: &[[f32; 2]]) {
    let (n, middle) = (out.shape()[0], scan.shape()[1] as f32 / 2.0);
    for [i, j] in forall([n, n]) {
        let [y, x] = [i, j].map(|k| k as f32 - n as f32 / 2.0);
        let mut sum = 0.0;
        for (a, [cos, sin]) in turns.iter().enumerate() {
            let t = middle + x * cos + y * sin;
            let (bin, part) = (t as usize, t.fract());
            sum += (1.0 - part) * scan[[a, bin]] + part * scan[[a, bin + 1]];
        }
        out[[i, j]] = sum;
    }
}

/// Each spring pulls on both its ends.
#[kernel(fast_math)]
fn springs(force: &mut [[f64; 3]], x: &[[f64; 3]], ends: &[[u32; 2]]) {
    for i in forall(0..force.len()) {
        force[i] = [0.0, 0.0, -9.8];
    }
    for s in forall(0..ends.len()) {
        let [a, b] = ends[s].map(|end| end as usize);
        let d = [0, 1, 2].map(|k| x[b][k] - x[a][k]);
        let pull = 1.0 - 0.5 / (d[0] * d[0] + d[1] * d[1] + d[2] * d[2]).sqrt();
        for k in 0..3 {
            force[a][k] += pull * d[k];
            force[b][k] -= pull * d[k];
        }
    }
}

/// How many pairs of galaxies lie at each distance.
#[kernel(fast_math)]
fn pair_counts(counts: &mut [u32], x: &[[f64; 3]], reach: f64) {
    counts.fill(0);
    let bins = counts.len();
    for i in forall(0..x.len()) {
        for j in 0..i {
            let r = (0..3).map(|k| (x[i][k] - x[j][k]).powi(2)).sum::<f64>().sqrt();
            if r < reach {
                counts[(r / reach * bins as f64) as usize] += 1;
            }
        }
    }
}

/// Conway's game on a torus.
#[kernel]
fn life(cells: &mut Array<u8, 2>, steps: usize) {
    let ([h, w], mut next) = (cells.shape(), cells.zeros_like());
    for _ in 0..steps {
        for [i, j] in forall([h, w]) {
            let mut count = 0;
            for a in [(i + h - 1) % h, i, (i + 1) % h] {
                for b in [(j + w - 1) % w, j, (j + 1) % w] {
                    count += cells[[a, b]];
                }
            }
            next[[i, j]] = u8::from(count == 3 || count == 4 && cells[[i, j]] == 1);
        }
        swap(cells, &mut next);
    }
}

/// The log-probability of the likeliest path into each state of a hidden Markov model.
#[kernel]
fn viterbi(score: &mut Array<f32, 1>, moves: &Image, emitted: &Image, seen: &[u8]) {
    let (n, mut next) = (score.len(), score.zeros_like());
    for &symbol in seen {
        for to in forall(0..n) {
            let best = (0..n).map(|from| score[from] + moves[[from, to]]).fold(f32::MIN, f32::max);
            next[to] = best + emitted[[symbol as usize, to]];
        }
        swap(score, &mut next);
    }
}

/// For each molecule, Tanimoto's similarity to the nearest in a library of fingerprints.
#[kernel]
fn similarity(best: &mut [f32], molecules: &[[u64; 16]], library: &[[u64; 16]]) {
    for i in forall(0..molecules.len()) {
        let mut top = 0.0_f32;
        for other in library {
            let (mut both, mut either) = (0, 0);
            for (a, b) in molecules[i].iter().zip(other) {
                both += (a & b).count_ones();
                either += (a | b).count_ones();
            }
            top = top.max(both as f32 / either as f32);
        }
        best[i] = top;
    }
}

/// Lloyd's algorithm, from the first points as centres.
#[kernel(fast_math)]
fn clusters(centres: &mut Array<f64, 2>, points: &Array<f64, 2>, steps: usize) {
    let ([n, d], parts) = (points.shape(), centres.shape()[0]);
    for at in forall([parts, d]) {
        centres[at] = points[at];
    }
    for _ in 0..steps {
        let (mut sums, mut sizes) = (centres.zeros_like(), vec![0_u32; parts]);
        for i in forall(0..n) {
            let (mut nearest, mut least) = (0, f64::MAX);
            for c in 0..parts {
                let square: f64 = (0..d).map(|k| (points[[i, k]] - centres[[c, k]]).powi(2)).sum();
                if square < least {
                    (nearest, least) = (c, square);
                }
            }
            sizes[nearest] += 1;
            for k in 0..d {
                sums[[nearest, k]] += points[[i, k]];
            }
        }
        for [c, k] in forall([parts, d]) {
            centres[[c, k]] = sums[[c, k]] / f64::from(sizes[c]);
        }
    }
}

fn rows<T, const N: usize>(n: usize, item: impl Fn(usize) -> T) -> Vec<[T; N]> {
    list(n, |i| std::array::from_fn(|k| item(N * i + k)))
}

/// One of the `reach` nodes after `node`, as in a mesh that is numbered with care.
fn near(node: usize, draw: usize, reach: f64, nodes: usize) -> u32 {
    ((node + noise(draw, 9, 1.0, reach) as usize) % nodes) as u32
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let cpu = &Device::cpu();
    if arguments.select("euler") {
        let n = 400_000;
        let state = rows(n, |e| (noise(e, 1, 0.5, 1.0) + 4.0 * f64::from(e % 5 == 4)) as f32);
        let normal = |e: usize| [0, 1, 2].map(|k| noise(3 * e + k, 2, -1.0, 1.0) as f32);
        let faces = rows(n, |e| Face { neighbour: near(e / 4, e, 2000.0, n), normal: normal(e) });
        let mut next = state.clone();
        time!(arguments, euler::call(&mut next, &state, &faces));
        check(next.into_flattened(), 1e-5);
    }
    if arguments.select("frontier") {
        let (n, mut starts) = (300_000, vec![0]);
        (0..n).for_each(|i| starts.push(starts[i] + noise(i, 1, 2.0, 11.0) as u32));
        let edges = list(starts[n] as usize, |e| noise(e, 2, 0.0, n as f64) as u32);
        let mut level = Array::zeros(cpu, [n])?;
        time!(arguments, frontier::call(&mut level, &starts, &edges));
        check(level.to_vec()?, 1e-10);
    }
    if arguments.select("smoothing") {
        let image = field([2160, 3840], 1, 0.0, 1.0)?;
        let mut out = image.zeros_like();
        time!(arguments, smoothing::call(&mut out, &image));
        check(out.to_vec()?, 1e-5);
    }
    if arguments.select("tomography") {
        let (scan, mut out) = (field([180, 600], 1, 0.0, 1.0)?, Array::zeros(cpu, [400, 400])?);
        let turns = rows(180, |e| {
            (0.0175 * (e / 2) as f64 - (e % 2) as f64 * std::f64::consts::FRAC_PI_2).cos() as f32
        });
        time!(arguments, tomography::call(&mut out, &scan, &turns));
        check(out.to_vec()?, 1e-5);
    }
    if arguments.select("springs") {
        let n = 500_000;
        let x = rows(n, |e| noise(e, 1, 0.0, 1.0));
        let ends = list(6 * n, |s| [(s / 6) as u32, near(s / 6, s, 2000.0, n)]);
        let mut force = x.clone();
        time!(arguments, springs::call(&mut force, &x, &ends));
        check(force.into_flattened(), 1e-10);
    }
    if arguments.select("pair_counts") {
        let (x, mut counts) = (rows(5000, |e| noise(e, 1, 0.0, 1.0)), vec![0; 64]);
        time!(arguments, pair_counts::call(&mut counts, &x, 0.5));
        check(counts, 1e-10);
    }
    if arguments.select("life") {
        let is_alive = |[i, j]: [usize; 2]| noise(1000 * i + j, 1, 0.0, 2.0) as u8;
        let mut cells = Array::from_fn(cpu, [1000, 1000], is_alive)?;
        time!(arguments, life::call(&mut cells, 100));
        check(cells.to_vec()?, 1e-10);
    }
    if arguments.select("viterbi") {
        let (moves, emitted) = (field([200, 200], 1, -9.0, 0.0)?, field([20, 200], 2, -1.0, 1.0)?);
        let seen = list(4000, |t| noise(t, 3, 0.0, 20.0) as u8);
        let mut score = Array::zeros(cpu, [200])?;
        time!(arguments, viterbi::call(&mut score, &moves, &emitted, &seen));
        check(score.to_vec()?, 1e-5);
    }
    if arguments.select("similarity") {
        let bits = |seed| move |e| (noise(e, seed, 0.0, 16_777_216.0) as u64) * 0x80_0010_0001;
        let (molecules, library) = (rows(1000, bits(1)), rows(4000, bits(2)));
        let mut best = vec![0.0; 1000];
        time!(arguments, similarity::call(&mut best, &molecules, &library));
        check(best, 1e-5);
    }
    if arguments.select("clusters") {
        let (points, mut centres) =
            (field([40_000, 34], 1, 0.0, 1.0)?, Array::zeros(cpu, [12, 34])?);
        time!(arguments, clusters::call(&mut centres, &points, 5));
        check(centres.to_vec()?, 1e-9);
    }
    Ok(())
}
