//! MLS-MPM for snow and jelly, with `Vec`s as fields.

use forall::prelude::*;

use crate::assert_slope;
use crate::la::{M, V};

type Vec2 = V<f32, 2>;
type Mat2 = M<f32, 2>;

const N: usize = 32;
const DX: f32 = 1.0 / N as f32;
const DT: f32 = 2e-4;

#[derive(Clone, Copy, Value)]
struct Particle {
    x: Vec2,
    v: Vec2,
    c: Mat2,
    f: Mat2,
}

#[derive(Clone, Copy, Value)]
struct Node {
    v: Vec2,
    m: f32,
}

#[derive(Clone, Value)]
struct Sim {
    particles: Vec<Particle>,
    grid: Vec<Node>,
}

const EMPTY: Node = Node { v: V([0.0; 2]), m: 0.0 };

#[kernel]
fn polar(M([[a, b], [c, d]]): Mat2) -> Mat2 {
    let V([cos, sin]) = V([a + d, c - b]).unit();
    M([[cos, -sin], [sin, cos]])
}

/// The first of the nodes around a point, its offset from that, and their weights.
#[kernel]
fn stencil(x: Vec2) -> ([usize; 2], Vec2, [Vec2; 3]) {
    let base = x.0.map(|x| (x / DX - 0.5) as usize);
    let fx = x * (1.0 / DX) - V(base.map(|k| k as f32));
    let weights = [
        V(fx.0.map(|x| 0.5 * (1.5 - x).powf(2.0))),
        V(fx.0.map(|x| 0.75 - (x - 1.0).powf(2.0))),
        V(fx.0.map(|x| 0.5 * (x - 0.5).powf(2.0))),
    ];
    (base, fx, weights)
}

#[kernel]
fn substeps(sim: &mut Sim, steps: usize) {
    let (mu, lambda, vol) = (400.0, 280.0, DX * DX / 4.0);
    for _ in 0..steps {
        sim.grid.fill(EMPTY);
        for p in forall(&mut sim.particles) {
            let (base, fx, w) = stencil(p.x);
            p.f = (M::eye() + p.c * DT) * p.f;
            let j = p.f.det();
            let stress =
                (p.f - polar(p.f)) * p.f.t() * (2.0 * mu) + M::eye() * (lambda * j * (j - 1.0));
            let affine = stress * (-DT * vol * 4.0 / (DX * DX)) + p.c * vol;
            for (a, b) in (0..3).flat_map(|a| (0..3).map(move |b| (a, b))) {
                let dpos = (V([a as f32, b as f32]) - fx) * DX;
                let node = &mut sim.grid[(base[0] + a) * N + base[1] + b];
                node.v += (p.v * vol + affine * dpos) * (w[a][0] * w[b][1]);
                node.m += w[a][0] * w[b][1] * vol;
            }
        }
        for (k, node) in forall(&mut sim.grid).enumerate() {
            if node.m > 0.0 {
                node.v = node.v * node.m.recip() - V([0.0, DT * 9.8]);
                if k % N < 3 {
                    node.v[1] = node.v[1].max(0.0)
                }
            }
        }
        for p in forall(&mut sim.particles) {
            let (base, fx, w) = stencil(p.x);
            (p.v, p.c) = (V::zero(), M::zero());
            for a in 0..3 {
                for b in 0..3 {
                    let v = sim.grid[(base[0] + a) * N + base[1] + b].v * (w[a][0] * w[b][1]);
                    p.v += v;
                    p.c = p.c + v.outer(V([a as f32, b as f32]) - fx) * (4.0 / DX);
                }
            }
            p.x += p.v * DT;
        }
    }
}

/// The 3-D snow return mapping and stress.
#[kernel]
fn snow_stress(f: &mut [M<f32, 3>], stress: &mut [M<f32, 3>]) {
    for i in forall(0..f.len()) {
        let (u, s, v) = f[i].svd();
        let s = V(s.0.map(|s| s.clamp(0.975, 1.0045)));
        f[i] = u * M::diag(s) * v.t();
        let j: f32 = s.0.iter().product();
        stress[i] = (f[i] - u * v.t()) * f[i].t() * 800.0 + M::eye() * (280.0 * j * (j - 1.0));
    }
}

#[kernel]
fn kinetic_energy(sim: &mut Sim) -> f32 {
    substeps(sim, 3);
    forall(&sim.particles).map(|p| p.v.dot(p.v)).sum()
}

/// `stretch` is that of each particle along the first axis.
fn block(count: usize, speed: f32, stretch: f32) -> Sim {
    let mut rng = Rng::new(1, 0);
    let particle = |_| Particle {
        x: V::splat(0.3) + V([rng.uniform(), rng.uniform()]) * 0.2,
        v: V([0.0, -speed]),
        c: M::zero(),
        f: M::diag(V([stretch, 1.0])),
    };
    Sim { particles: (0..count).map(particle).collect(), grid: vec![EMPTY; N * N] }
}

fn same_as_plain(device: &Device) {
    let steps = if device.name() == "cpu" { 20 } else { 3 };
    let (mut a, mut b) = (block(200, 1.0, 1.1), block(200, 1.0, 1.1));
    substeps(&mut a, steps);
    substeps::call(&mut b, steps).on(device).run().unwrap();
    assert!(a.particles.iter().zip(&b.particles).all(|(a, b)| (a.x - b.x).norm() < 1e-5));

    let mut rng = Rng::new(1, 0);
    let mut near_one =
        || M::eye() + M([[0.0; 3]; 3].map(|row| row.map(|_: f32| 0.05 * rng.normal::<f32>())));
    let mut f: Vec<_> = (0..50).map(|_| near_one()).collect();
    let (mut g, mut s, mut t) = (f.clone(), f.clone(), f.clone());
    snow_stress(&mut f, &mut s);
    snow_stress::call(&mut g, &mut t).on(device).run().unwrap();
    assert!(
        s.iter().zip(&t).all(|(&s, &t)| (s - t)
            .0
            .as_flattened()
            .iter()
            .all(|gap| gap.abs() < 1e-2))
    );
}

fn gradient_agrees_with_differences(device: &Device) {
    let mut slopes = block(40, 0.0, 0.0);
    slopes.particles.fill(Particle { x: V::zero(), v: V::zero(), c: M::zero(), f: M::zero() });
    kinetic_energy::diff(wrt(&mut block(40, 1.0, 1.1), &mut slopes))
        .grad()
        .on(device)
        .run()
        .unwrap();
    let total =
        |part: fn(&Particle) -> f32| f64::from(slopes.particles.iter().map(part).sum::<f32>());
    let plain = |speed: f64, stretch: f64| {
        kinetic_energy(&mut block(40, speed as f32, stretch as f32)).into()
    };
    assert_slope(total(|p| -p.v[1]), 1e-2, 1e-2, |step| plain(1.0 + step, 1.1));
    assert_slope(total(|p| p.f.0[0][0]), 1e-2, 1e-2, |step| plain(1.0, 1.1 + step));
}

cases! { same_as_plain, gradient_agrees_with_differences }
