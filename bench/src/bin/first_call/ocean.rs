//! A Boussinesq x-z slice on a C-grid: WENO5 advection, implicit vertical diffusion, FFT + tridiagonal pressure.

use std::f64::consts::TAU;

use forall::prelude::*;
use num_complex::Complex;

use crate::timed;

type Field = Array<f64, 2>; // [z, x], periodic in x

#[kernel]
trait Scheme {
    fn upwind(&self, q: [f64; 5]) -> f64;
    fn flux(&self, u: f64, q: impl Fn(isize) -> f64) -> f64 {
        u * self.upwind(if u > 0.0 {
            [-3, -2, -1, 0, 1].map(&q)
        } else {
            [2, 1, 0, -1, -2].map(&q)
        })
    }
}
#[derive(Clone, Copy, Value)]
struct Weno;
#[kernel]
impl Scheme for Weno {
    fn upwind(&self, [a, b, c, d, e]: [f64; 5]) -> f64 {
        let p = [2.0 * a - 7.0 * b + 11.0 * c, -b + 5.0 * c + 2.0 * d, 2.0 * c + 5.0 * d - e];
        let beta = [
            (a - 2.0 * b + c, a - 4.0 * b + 3.0 * c),
            (b - 2.0 * c + d, b - d),
            (c - 2.0 * d + e, 3.0 * c - 4.0 * d + e),
        ]
        .map(|(s, t)| 13.0 / 12.0 * s * s + 0.25 * t * t);
        let w: [f64; 3] = std::array::from_fn(|k| [0.1, 0.6, 0.3][k] / (1e-6 + beta[k]).powi(2));
        w.iter().zip(p).map(|(w, p)| w * p).sum::<f64>() / (6.0 * w.iter().sum::<f64>())
    }
}
// A closure cannot be an argument from the host, so a boundary condition is a struct and a trait.
#[kernel]
trait Boundary {
    fn at(&self, x: f64, t: f64) -> f64;
}
#[derive(Clone, Copy, Value)]
struct Cooling {
    amplitude: f64,
}
#[kernel]
impl Boundary for Cooling {
    fn at(&self, x: f64, t: f64) -> f64 {
        self.amplitude * (TAU * x + t).sin()
    }
}

#[derive(Clone, Value)]
struct Model<S, B> {
    u: Field,
    w: Field,
    b: Field,
    scheme: S,
    top: B,
    kappa: f64,
    time: f64,
}

#[kernel]
fn at(f: &Field, [k, i]: [usize; 2], dk: isize, di: isize) -> f64 {
    let d = f.domain();
    f[d.wrap(d.clamp([k, i], [dk, 0]), [0, di])]
}

#[kernel]
fn thomas<T: Value + Copy + std::ops::Add<Output = T> + std::ops::Mul<f64, Output = T>>(
    a: &mut Array<T, 2>,
    i: usize,
    off: f64,
    diagonal: impl Fn(usize) -> f64,
) {
    let nz = a.shape()[0];
    let mut c = vec![0.0; nz];
    c[0] = off / diagonal(0);
    a[[0, i]] = a[[0, i]] * diagonal(0).recip();
    for k in 1..nz {
        let pivot = (diagonal(k) - off * c[k - 1]).recip();
        c[k] = off * pivot;
        a[[k, i]] = (a[[k, i]] + a[[k - 1, i]] * -off) * pivot;
    }
    for k in (0..nz - 1).rev() {
        a[[k, i]] = a[[k, i]] + a[[k + 1, i]] * -c[k]
    }
}

/// Stockham's radix 2, along each row.
#[kernel]
fn fft(a: &mut Array<Complex<f64>, 2>, sign: f64) {
    let [rows, n] = a.shape();
    let mut next = a.zeros_like();
    let mut twiddle = vec![Complex::new(0.0, 0.0); n / 2];
    for j in forall(0..n / 2) {
        twiddle[j] = Complex::cis(sign * TAU * j as f64 / n as f64)
    }
    for stage in 0..n.ilog2() {
        let span = 1 << stage;
        for [k, j] in forall([rows, n / 2]) {
            let r = j & (span - 1);
            let (x, y) = (a[[k, j]], a[[k, j + n / 2]] * twiddle[r * ((n / 2) >> stage)]);
            (next[[k, 2 * j - r]], next[[k, 2 * j - r + span]]) = (x + y, x - y);
        }
        std::mem::swap(a, &mut next);
    }
}

#[kernel]
impl<S: Scheme, B: Boundary> Model<S, B> {
    /// `w[[k, i]]` is at the bottom of a cell, and zero at both walls.
    fn advected(
        &self,
        q: &Field,
        [sk, si]: [isize; 2],
        dt: f64,
        source: impl Fn([usize; 2]) -> f64,
    ) -> Field {
        let mut out = q.zeros_like();
        let nz = q.shape()[0];
        for c in forall(q.domain()) {
            let mean = |f, dk, di| 0.5 * (at(f, c, dk, di) + at(f, c, dk + sk, di + si));
            let fx = |di| self.scheme.flux(mean(&self.u, 0, di), |o| at(q, c, 0, di + o));
            let fz = |dk| self.scheme.flux(mean(&self.w, dk, 0), |o| at(q, c, dk + o, 0));
            out[c] = q[c]
                + dt * (source(c)
                    - (fx(1) - fx(0) + if c[0] + 1 < nz { fz(1) } else { 0.0 } - fz(0)));
        }
        out
    }
    fn divergence(&self, c: [usize; 2]) -> f64 {
        at(&self.u, c, 0, 1) - self.u[c]
            + if c[0] + 1 < self.w.shape()[0] { at(&self.w, c, 1, 0) } else { 0.0 }
            - self.w[c]
    }
    fn step(&mut self, dt: f64) {
        let [nz, nx] = self.b.shape();
        let b = self.advected(&self.b, [0, 0], dt, |[k, i]| {
            if k == nz - 1 { self.top.at(i as f64 / nx as f64, self.time) } else { 0.0 }
        });
        let u = self.advected(&self.u, [0, -1], dt, |_| 0.0);
        let w = self.advected(&self.w, [-1, 0], dt, |c| 0.5 * (self.b[c] + at(&self.b, c, -1, 0)));
        (self.b, self.u, self.w) = (b, u, w);
        let (r, links) =
            (self.kappa * dt, |k: usize| if k == 0 || k == nz - 1 { 1.0 } else { 2.0 });
        for i in forall(0..nx) {
            self.w[[0, i]] = 0.0;
            thomas(&mut self.b, i, -r, |k| 1.0 + r * links(k))
        }
        let mut p = Array::full([nz, nx], Complex::new(0.0, 0.0));
        for c in forall([nz, nx]) {
            p[c] = Complex::new(self.divergence(c) / nx as f64, 0.0)
        }
        fft(&mut p, -1.0);
        for i in forall(0..nx) {
            let eigenvalue = 2.0 * (TAU * i as f64 / nx as f64).cos() - 2.0;
            thomas(&mut p, i, 1.0, |k| {
                eigenvalue - links(k) - if i == 0 && k == 0 { 1.0 } else { 0.0 }
            });
        }
        fft(&mut p, 1.0);
        for c in forall([nz, nx]) {
            self.u[c] -= p[c].re - p[p.domain().wrap(c, [0, -1])].re;
            self.w[c] -= p[c].re - p[p.domain().clamp(c, [-1, 0])].re;
        }
        self.time += dt;
    }
}

#[kernel]
fn advance<S: Scheme, B: Boundary>(model: &mut Model<S, B>, steps: usize) {
    for _ in 0..steps {
        model.step(0.05)
    }
}

#[kernel]
fn energy(start: &Model<Weno, Cooling>, steps: usize) -> f64 {
    let mut model = start.clone();
    advance(&mut model, steps);
    let mut total = 0.0;
    for c in forall(model.u.domain()) {
        total += model.u[c].powi(2) + model.w[c].powi(2)
    }
    total
}

fn start(nz: usize, nx: usize) -> forall::Result<Model<Weno, Cooling>> {
    let b = Field::from_fn(&Device::cpu(), [nz, nx], |[k, i]| ((7 * k + 3 * i) as f64).sin())?;
    Ok(Model {
        u: b.zeros_like(),
        w: b.zeros_like(),
        b,
        scheme: Weno,
        top: Cooling { amplitude: 0.3 },
        kappa: 0.2,
        time: 0.0,
    })
}

pub fn value() -> forall::Result<()> {
    let mut model = start(128, 256)?;
    timed(|| advance::run(&mut model, 1))
}

pub fn gradient() -> forall::Result<()> {
    let (model, mut shadow) = (start(128, 256)?, start(128, 256)?);
    timed(|| energy::diff(wrt(&model, &mut shadow), 2).grad().run().map(drop))
}
