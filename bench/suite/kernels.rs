//! Workloads of the kinds in PolyBench, NPBench, Rodinia and GradBench, as a user would write them.

use forall::prelude::*;
use std::mem::swap;
use std::ops::{Add, Mul, Sub};

type Grid = Array<f64, 2>;

#[derive(Clone, Copy, Default, Value)]
pub struct Vec3<T> {
    pub x: T,
    pub y: T,
    pub z: T,
}

#[kernel]
impl<T: Float> Vec3<T> {
    pub fn new(x: T, y: T, z: T) -> Self {
        Self { x, y, z }
    }

    fn dot(self, b: Self) -> T {
        self.x * b.x + self.y * b.y + self.z * b.z
    }

    fn cross(self, b: Self) -> Self {
        let Self { x, y, z } = self;
        Self::new(y * b.z - z * b.y, z * b.x - x * b.z, x * b.y - y * b.x)
    }

    fn length(self) -> T {
        self.dot(self).sqrt()
    }

    fn unit(self) -> Self {
        self * self.length().recip()
    }
}

#[kernel]
impl<T: Float> Add for Vec3<T> {
    type Output = Self;
    fn add(self, b: Self) -> Self {
        Self::new(self.x + b.x, self.y + b.y, self.z + b.z)
    }
}

#[kernel]
impl<T: Float> Sub for Vec3<T> {
    type Output = Self;
    fn sub(self, b: Self) -> Self {
        Self::new(self.x - b.x, self.y - b.y, self.z - b.z)
    }
}

#[kernel]
impl<T: Float> Mul<T> for Vec3<T> {
    type Output = Self;
    fn mul(self, k: T) -> Self {
        Self::new(self.x * k, self.y * k, self.z * k)
    }
}

/// Maxwell's equations on a Yee grid.
#[kernel(fast_math)]
pub fn fdtd(ex: &mut Grid, ey: &mut Grid, hz: &mut Grid, steps: usize) {
    let [n, m] = hz.shape();
    for step in 0..steps {
        for j in forall(0..m) {
            ey[[0, j]] = 0.1 * step as f64;
        }
        for [i, j] in forall([1..n, 0..m]) {
            ey[[i, j]] -= 0.5 * (hz[[i, j]] - hz[[i - 1, j]]);
        }
        for [i, j] in forall([0..n, 1..m]) {
            ex[[i, j]] -= 0.5 * (hz[[i, j]] - hz[[i, j - 1]]);
        }
        for [i, j] in forall([n - 1, m - 1]) {
            hz[[i, j]] -= 0.7 * (ex[[i, j + 1]] - ex[[i, j]] + ey[[i + 1, j]] - ey[[i, j]]);
        }
    }
}

/// Fourth-order horizontal diffusion with a flux limiter.
#[kernel(fast_math)]
pub fn hdiff(out: &mut Array<f64, 3>, u: &Array<f64, 3>, rate: &Array<f64, 3>) {
    let [levels, n, m] = u.shape();
    let (mut lap, mut fx, mut fy) = (u.zeros_like(), u.zeros_like(), u.zeros_like());
    let limited = |flux: f64, slope: f64| if flux * slope > 0.0 { 0.0 } else { flux };
    for [k, i, j] in forall([0..levels, 1..n - 1, 1..m - 1]) {
        let around = u[[k, i - 1, j]] + u[[k, i + 1, j]] + u[[k, i, j - 1]] + u[[k, i, j + 1]];
        lap[[k, i, j]] = 4.0 * u[[k, i, j]] - around;
    }
    for [k, i, j] in forall([0..levels, 1..n - 2, 2..m - 2]) {
        let (here, next) = ([k, i, j], [k, i + 1, j]);
        fx[here] = limited(lap[next] - lap[here], u[next] - u[here]);
    }
    for [k, i, j] in forall([0..levels, 2..n - 2, 1..m - 2]) {
        let (here, next) = ([k, i, j], [k, i, j + 1]);
        fy[here] = limited(lap[next] - lap[here], u[next] - u[here]);
    }
    for [k, i, j] in forall([0..levels, 2..n - 2, 2..m - 2]) {
        let net = fx[[k, i, j]] - fx[[k, i - 1, j]] + fy[[k, i, j]] - fy[[k, i, j - 1]];
        out[[k, i, j]] = u[[k, i, j]] - rate[[k, i, j]] * net;
    }
}

#[kernel(fast_math)]
pub fn softmax(out: &mut Array<f32, 2>, x: &Array<f32, 2>) {
    let [n, m] = x.shape();
    for i in forall(0..n) {
        let (mut top, mut sum) = (f32::MIN, 0.0);
        for j in 0..m {
            top = top.max(x[[i, j]]);
        }
        for j in 0..m {
            out[[i, j]] = (x[[i, j]] - top).exp();
            sum += out[[i, j]];
        }
        for j in 0..m {
            out[[i, j]] /= sum;
        }
    }
}

/// Heat flow by alternating directions: a tridiagonal solve down each column, then along each row.
#[kernel(fast_math)]
pub fn adi(u: &mut Grid, rate: &Grid, steps: usize) {
    let [n, m] = u.shape();
    let (mut v, mut p, mut q) = (u.clone(), u.zeros_like(), u.clone());
    for _ in 0..steps {
        for j in forall(1..m - 1) {
            for i in 1..n - 1 {
                let r = rate[[i, j]];
                let rhs = u[[i, j]] + r * (u[[i, j - 1]] - 2.0 * u[[i, j]] + u[[i, j + 1]]);
                let w = 1.0 / (1.0 + r * (2.0 - p[[i - 1, j]]));
                p[[i, j]] = r * w;
                q[[i, j]] = (rhs + r * q[[i - 1, j]]) * w;
            }
            for i in (1..n - 1).rev() {
                v[[i, j]] = p[[i, j]] * v[[i + 1, j]] + q[[i, j]];
            }
        }
        for i in forall(1..n - 1) {
            for j in 1..m - 1 {
                let r = rate[[i, j]];
                let rhs = v[[i, j]] + r * (v[[i - 1, j]] - 2.0 * v[[i, j]] + v[[i + 1, j]]);
                let w = 1.0 / (1.0 + r * (2.0 - p[[i, j - 1]]));
                p[[i, j]] = r * w;
                q[[i, j]] = (rhs + r * q[[i, j - 1]]) * w;
            }
            for j in (1..m - 1).rev() {
                u[[i, j]] = p[[i, j]] * u[[i, j + 1]] + q[[i, j]];
            }
        }
    }
}

/// Shortest paths between all pairs.
#[kernel(fast_math)]
pub fn floyd(path: &mut Array<i32, 2>, edge: &Array<i32, 2>) {
    let n = edge.shape()[0];
    for at in forall([n, n]) {
        path[at] = edge[at];
    }
    for k in 0..n {
        for [i, j] in forall([n, n]) {
            let via = path[[i, k]] + path[[k, j]];
            if via < path[[i, j]] {
                path[[i, j]] = via;
            }
        }
    }
}

#[kernel(fast_math)]
pub fn covariance(out: &mut Grid, data: &Grid) {
    let [n, m] = data.shape();
    let (mut mean, mut centered) = (vec![0.0; m], data.zeros_like());
    for j in forall(0..m) {
        mean[j] = (0..n).map(|k| data[[k, j]]).sum::<f64>() / n as f64;
    }
    for [k, j] in forall([n, m]) {
        centered[[k, j]] = data[[k, j]] - mean[j];
    }
    for i in forall(0..m) {
        for j in forall(i..m) {
            let mut sum = 0.0;
            for k in 0..n {
                sum += centered[[k, i]] * centered[[k, j]];
            }
            out[[i, j]] = sum / (n - 1) as f64;
            out[[j, i]] = out[[i, j]];
        }
    }
}

#[derive(Clone, Copy, Default, Value)]
pub struct Vertex {
    pub position: Vec3<f32>,
    pub normal: Vec3<f32>,
}

#[derive(Clone, Copy, Value)]
pub struct Binding {
    pub bones: [u32; 4],
    pub weights: [f32; 4],
}

#[derive(Clone, Copy, Value)]
pub struct Bone {
    pub axes: [Vec3<f32>; 3],
    pub origin: Vec3<f32>,
}

#[kernel]
impl Bone {
    fn turn(&self, v: Vec3<f32>) -> Vec3<f32> {
        self.axes[0] * v.x + self.axes[1] * v.y + self.axes[2] * v.z
    }
}

/// Linear blend skinning with four bones for each vertex.
#[kernel(fast_math)]
pub fn skinning(out: &mut [Vertex], rest: &[Vertex], bindings: &[Binding], bones: &[Bone]) {
    for i in forall(0..out.len()) {
        let (mut position, mut normal) = (Vec3::new(0.0, 0.0, 0.0), Vec3::new(0.0, 0.0, 0.0));
        for k in 0..4 {
            let (bone, weight) = (&bones[bindings[i].bones[k] as usize], bindings[i].weights[k]);
            position = position + (bone.turn(rest[i].position) + bone.origin) * weight;
            normal = normal + bone.turn(rest[i].normal) * weight;
        }
        out[i] = Vertex { position, normal: normal.unit() };
    }
}

/// Cloud-in-cell deposition: each particle shares its charge among eight nodes.
#[kernel(fast_math)]
pub fn deposit(grid: &mut Array<f32, 3>, position: &[Vec3<f32>], charge: &Array<f32, 1>) {
    for node in forall(&mut *grid) {
        *node = 0.0;
    }
    for p in forall(0..position.len()) {
        let Vec3 { x, y, z } = position[p];
        let (i, j, k) = (x as usize, y as usize, z as usize);
        let [wx, wy, wz] = [x - i as f32, y - j as f32, z - k as f32].map(|f| [1.0 - f, f]);
        for a in 0..2 {
            for b in 0..2 {
                for c in 0..2 {
                    grid[[i + a, j + b, k + c]] += charge[p] * wx[a] * wy[b] * wz[c];
                }
            }
        }
    }
}

/// Lennard-Jones forces. The atoms are sorted into `side`³ cells, each one cutoff wide.
#[kernel(fast_math)]
pub fn cell_forces(force: &mut [Vec3<f64>], atoms: &[Vec3<f64>], starts: &[u32], side: usize) {
    let near = |x: f64| (x as usize).saturating_sub(1)..(x as usize + 2).min(side);
    for i in forall(0..atoms.len()) {
        let (here, mut sum) = (atoms[i], Vec3::new(0.0, 0.0, 0.0));
        for a in near(here.x) {
            for b in near(here.y) {
                for c in near(here.z) {
                    let cell = (a * side + b) * side + c;
                    for j in starts[cell] as usize..starts[cell + 1] as usize {
                        let d = here - atoms[j];
                        let r2 = d.dot(d);
                        if j != i && r2 < 1.0 {
                            let s2 = 0.09 / r2;
                            let s6 = s2 * s2 * s2;
                            sum = sum + d * (s2 * s6 * (2.0 * s6 - 1.0));
                        }
                    }
                }
            }
        }
        force[i] = sum;
    }
}

/// The distance to a floor, a lattice of balls and a ring, blended together.
#[kernel]
fn scene(p: Vec3<f32>) -> f32 {
    let tile = |x: f32| x - 3.0 * (x / 3.0).floor() - 1.5;
    let ball = Vec3::new(tile(p.x), p.y - 0.5, tile(p.z)).length() - 0.6;
    let radial = (p.x * p.x + (p.y - 1.5) * (p.y - 1.5)).sqrt() - 1.2;
    let ring = (radial * radial + (p.z - 6.0) * (p.z - 6.0)).sqrt() - 0.3;
    let solid = ball.min(ring);
    let blend = (0.4 - (solid - p.y).abs()).max(0.0);
    solid.min(p.y) - 0.625 * blend * blend
}

#[kernel(fast_math)]
pub fn raymarch(depth: &mut Array<f32, 2>, limit: usize) {
    let [n, m] = depth.shape();
    for [i, j] in forall([n, m]) {
        let ray = Vec3::new(j as f32 / m as f32 - 0.5, 0.2 - i as f32 / m as f32, 0.8).unit();
        let mut t = 0.0;
        for _ in 0..limit {
            let distance = scene(Vec3::new(0.2, 2.0, 0.0) + ray * t);
            if distance < 1e-3 || t > 40.0 {
                break;
            }
            t += distance;
        }
        depth[[i, j]] = t.min(40.0);
    }
}

/// For each 16 by 16 block, the shift into `before` with the least sum of absolute differences.
#[kernel(fast_math)]
pub fn motion(
    shift: &mut Array<u32, 2>,
    frame: &Array<u8, 2>,
    before: &Array<u8, 2>,
    window: usize,
) {
    for [i, j] in forall(shift.domain()) {
        let mut least = u32::MAX;
        for dy in 0..window {
            for dx in 0..window {
                let mut sum = 0;
                for y in 16 * i..16 * i + 16 {
                    for x in 16 * j..16 * j + 16 {
                        sum += u32::from(frame[[y, x]].abs_diff(before[[y + dy, x + dx]]));
                    }
                }
                if sum < least {
                    least = sum;
                    shift[[i, j]] = (dy * window + dx) as u32;
                }
            }
        }
    }
}

/// A lid-driven cavity on a small grid, with Jacobi sweeps for the pressure.
#[kernel(fast_math)]
pub fn cavity(u: &mut Grid, v: &mut Grid, p: &mut Grid, steps: usize, sweeps: usize) {
    let (n, inner) = (p.shape()[0], p.domain().shrink(1));
    let (h, dt, viscosity) = (2.0 / (n - 1) as f64, 0.001, 0.1);
    let dx = |f: &Grid, i: usize, j: usize| (f[[i, j + 1]] - f[[i, j - 1]]) / (2.0 * h);
    let dy = |f: &Grid, i: usize, j: usize| (f[[i + 1, j]] - f[[i - 1, j]]) / (2.0 * h);
    let around = |f: &Grid, i: usize, j: usize| {
        f[[i - 1, j]] + f[[i + 1, j]] + f[[i, j - 1]] + f[[i, j + 1]]
    };
    let (mut source, mut next_u, mut next_v, mut next_p) =
        (p.zeros_like(), u.clone(), v.clone(), p.clone());
    for _ in 0..steps {
        for [i, j] in forall(inner) {
            let (ux, uy, vx, vy) = (dx(u, i, j), dy(u, i, j), dx(v, i, j), dy(v, i, j));
            source[[i, j]] = h * h * ((ux + vy) / dt - ux * ux - 2.0 * uy * vx - vy * vy);
        }
        for _ in 0..sweeps {
            for [i, j] in forall(inner) {
                next_p[[i, j]] = 0.25 * (around(p, i, j) - source[[i, j]]);
            }
            for k in forall(1..n - 1) {
                next_p[[k, 0]] = next_p[[k, 1]];
                next_p[[k, n - 1]] = next_p[[k, n - 2]];
                next_p[[0, k]] = next_p[[1, k]];
            }
            swap(p, &mut next_p);
        }
        for [i, j] in forall(inner) {
            let change = |f: &Grid| {
                let carried = u[[i, j]] * dx(f, i, j) + v[[i, j]] * dy(f, i, j);
                viscosity * (around(f, i, j) - 4.0 * f[[i, j]]) / (h * h) - carried
            };
            next_u[[i, j]] = u[[i, j]] + dt * (change(u) - dx(p, i, j));
            next_v[[i, j]] = v[[i, j]] + dt * (change(v) - dy(p, i, j));
        }
        swap(u, &mut next_u);
        swap(v, &mut next_v);
    }
}

/// The log-likelihood of a Gaussian mixture. `factor` holds triangular roots of the precisions.
#[kernel(fast_math)]
pub fn gmm(alpha: &Array<f64, 1>, mean: &Grid, factor: &Array<f64, 3>, x: &Grid) -> f64 {
    let ([n, d], parts) = (x.shape(), alpha.len());
    let (mut offset, mut score) = (alpha.zeros_like(), Array::full([n, parts], 0.0));
    for k in forall(0..parts) {
        offset[k] = alpha[k] + (0..d).map(|r| factor[[k, r, r]].ln()).sum::<f64>();
    }
    for [i, k] in forall([n, parts]) {
        let mut square = 0.0;
        for r in 0..d {
            let mut row = 0.0;
            for c in 0..=r {
                row += factor[[k, r, c]] * (x[[i, c]] - mean[[k, c]]);
            }
            square += row * row;
        }
        score[[i, k]] = offset[k] - 0.5 * square;
    }
    let mut total = 0.0;
    for i in forall(0..n) {
        let top = (0..parts).map(|k| score[[i, k]]).fold(f64::MIN, f64::max);
        total += top + (0..parts).map(|k| (score[[i, k]] - top).exp()).sum::<f64>().ln();
    }
    total - n as f64 * (0..parts).map(|k| alpha[k].exp()).sum::<f64>().ln()
}

#[derive(Clone, Copy, Default, Value)]
pub struct Camera {
    pub rotation: Vec3<f64>,
    pub center: Vec3<f64>,
    pub focal: f64,
    pub radial: [f64; 2],
}

#[derive(Clone, Copy, Value)]
pub struct Sighting {
    pub camera: u32,
    pub point: u32,
    pub pixel: [f64; 2],
}

/// The reprojection error of bundle adjustment.
#[kernel(fast_math)]
pub fn bundle(cameras: &[Camera], points: &[Vec3<f64>], sightings: &[Sighting]) -> f64 {
    let mut total = 0.0;
    for seen in forall(sightings) {
        let camera = cameras[seen.camera as usize];
        let p = points[seen.point as usize] - camera.center;
        let (axis, (sin, cos)) = (camera.rotation.unit(), camera.rotation.length().sin_cos());
        let q = p * cos + axis.cross(p) * sin + axis * (axis.dot(p) * (1.0 - cos));
        let (x, y) = (q.x / q.z, q.y / q.z);
        let r2 = x * x + y * y;
        let zoom = camera.focal * (1.0 + r2 * (camera.radial[0] + r2 * camera.radial[1]));
        total += (zoom * x - seen.pixel[0]).powi(2) + (zoom * y - seen.pixel[1]).powi(2);
    }
    total
}

/// The misfit between an acoustic wave and what a row of receivers read at each step.
#[kernel(fast_math)]
pub fn wave(speed: &Array<f32, 2>, start: &Array<f32, 2>, readings: &Array<f32, 2>) -> f32 {
    let [steps, receivers] = readings.shape();
    let (mut old, mut u, mut next) = (start.clone(), start.clone(), start.clone());
    let mut total = 0.0;
    for step in 0..steps {
        for [i, j] in forall(u.domain().shrink(1)) {
            let around = u[[i - 1, j]] + u[[i + 1, j]] + u[[i, j - 1]] + u[[i, j + 1]];
            let push = speed[[i, j]].powi(2) * (around - 4.0 * u[[i, j]]);
            next[[i, j]] = 2.0 * u[[i, j]] - old[[i, j]] + push;
        }
        swap(&mut old, &mut u);
        swap(&mut u, &mut next);
        for r in forall(0..receivers) {
            total += (u[[8, 4 * r]] - readings[[step, r]]).powi(2);
        }
    }
    total
}
