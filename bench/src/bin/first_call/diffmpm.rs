//! A soft block learns an open-loop actuation that moves it to the right.

use std::array::from_fn;

use forall::prelude::*;

use crate::algebra::{M, V};
use crate::timed;

type V2 = V<f64, 2>;
type M2 = M<f64, 2>;
#[derive(Clone, Copy, Value)]
struct Particle {
    x: V2,
    v: V2,
    c: M2,
    f: M2,
    muscle: usize,
}
const N: usize = 32;
const DT: f64 = 1e-3;

#[kernel]
fn stencil(x: V2, mut visit: impl FnMut([usize; 2], f64, V2)) {
    let n = N as f64;
    let base = x.0.map(|x| (x * n - 0.5) as usize);
    let fx: [f64; 2] = from_fn(|d| x[d] * n - base[d] as f64);
    let w =
        fx.map(|f| [0.5 * (1.5 - f).powi(2), 0.75 - (f - 1.0).powi(2), 0.5 * (f - 0.5).powi(2)]);
    for a in 0..3 {
        for b in 0..3 {
            visit(
                [base[0] + a, base[1] + b],
                w[0][a] * w[1][b],
                V([a as f64 - fx[0], b as f64 - fx[1]]) * (1.0 / n),
            )
        }
    }
}

#[kernel]
fn rotation(f: M2) -> M2 {
    let (u, _, v) = f.svd();
    u * v.t()
}

#[kernel]
fn loss(
    start: &Array<Particle, 1>,
    weights: &Array<f64, 2>,
    steps: usize,
    snapshots: usize,
) -> f64 {
    let (mut particles, n) = (start.clone(), N as f64);
    for step in checkpointed(0..steps, snapshots) {
        let act: [f64; 4] = from_fn(|m| {
            (0..4)
                .map(|k| weights[[m, k]] * (30.0 * DT * step as f64 + 1.57 * k as f64).sin())
                .sum::<f64>()
                .tanh()
        });
        let mut grid = Array::full([N, N], (V2::zero(), 0.0));
        for p in forall(&mut particles) {
            p.f = (M::eye() + p.c * DT) * p.f;
            let j = p.f.det();
            let stress = (p.f - rotation(p.f)) * p.f.t() * 20.0
                + M::eye() * (10.0 * j * (j - 1.0))
                + p.f * M::diag(V([0.0, 4.0 * act[p.muscle]])) * p.f.t();
            let affine = stress * (-DT * 4.0 * n * n) + p.c;
            stencil(p.x, |at, w, dpos| {
                grid[at].0 += (p.v + affine * dpos) * w;
                grid[at].1 += w
            });
        }
        for [i, j] in forall([N, N]) {
            let (momentum, mass) = grid[[i, j]];
            let v = momentum * (1.0 / (mass + 1e-10)) - V([0.0, DT * 3.8]);
            grid[[i, j]].0 = if j < 3 && v[1] < 0.0 { V::zero() } else { v };
        }
        for p in forall(&mut particles) {
            let (mut v, mut c) = (V::zero(), M::zero());
            stencil(p.x, |at, w, dpos| {
                let g = grid[at].0 * w;
                v += g;
                c = c + g.outer(dpos) * (4.0 * n * n)
            });
            (p.v, p.c) = (v, c);
            p.x += v * DT;
        }
    }
    let mut total = 0.0;
    for p in forall(&particles) {
        total -= p.x[0]
    }
    total / particles.len() as f64
}

pub fn gradient() -> forall::Result<()> {
    let start = Array::from_fn(&Device::cpu(), [1024], |[k]| Particle {
        x: V([0.2 + (k / 16) as f64 * 0.005, 0.08 + (k % 16) as f64 * 0.006]),
        v: V::zero(),
        c: M::zero(),
        f: M::eye(),
        muscle: k / 256,
    })?;
    let (weights, mut shadow) = (Array::full([4, 4], 0.1), Array::full([4, 4], 0.0));
    timed(|| loss::diff(&start, wrt(&weights, &mut shadow), 2, 300).grad().run().map(drop))
}
