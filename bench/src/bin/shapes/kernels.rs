//! Five kernels as a user would first write them. `twins.c` has each in C.

use forall::prelude::*;

pub type Grid = Array<f32, 2>;

#[kernel]
fn laplacian(field: &Grid, at: [usize; 2]) -> f32 {
    let near = |offset: [isize; 2]| field[field.domain().wrap(at, offset)];
    near([-1, 0]) + near([1, 0]) + near([0, -1]) + near([0, 1]) - 4.0 * field[at]
}

/// Gray-Scott, on a torus.
#[kernel(fast_math)]
pub fn reaction(next_u: &mut Grid, next_v: &mut Grid, u: &Grid, v: &Grid) {
    for at in forall(u.domain()) {
        let rate = u[at] * v[at] * v[at];
        next_u[at] = u[at] + 0.16 * laplacian(u, at) - rate + 0.035 * (1.0 - u[at]);
        next_v[at] = v[at] + 0.08 * laplacian(v, at) + rate - 0.1 * v[at];
    }
}

/// The weights sum to 256.
#[kernel]
pub fn filter(out: &mut Array<u8, 2>, image: &Array<u8, 2>, weights: &Array<i32, 2>) {
    for [i, j] in forall(image.domain().shrink(2)) {
        let mut sum = 128;
        for di in 0..5 {
            for dj in 0..5 {
                sum += weights[[di, dj]] * i32::from(image[[i + di - 2, j + dj - 2]]);
            }
        }
        out[[i, j]] = (sum >> 8).clamp(0, 255) as u8;
    }
}

const EAST: [isize; 9] = [0, 1, 0, -1, 0, 1, -1, -1, 1];
const NORTH: [isize; 9] = [0, 0, 1, 0, -1, 1, 1, -1, -1];
const WEIGHTS: [f32; 9] = {
    let (straight, diagonal) = (1.0 / 9.0, 1.0 / 36.0);
    [4.0 / 9.0, straight, straight, straight, straight, diagonal, diagonal, diagonal, diagonal]
};

/// D2Q9 on a torus: each cell pulls its populations, then relaxes them.
#[kernel(fast_math)]
pub fn boltzmann(next: &mut Array<f32, 3>, f: &Array<f32, 3>, omega: f32) {
    let [_, rows, columns] = f.shape();
    for i in forall(0..rows) {
        for j in forall(0..columns) {
            let mut pulled = [0.0; 9];
            let (mut density, mut ux, mut uy) = (0.0, 0.0, 0.0);
            for q in 0..9 {
                let row = ((i + rows) as isize - NORTH[q]) as usize % rows;
                let column = ((j + columns) as isize - EAST[q]) as usize % columns;
                pulled[q] = f[[q, row, column]];
                density += pulled[q];
                ux += EAST[q] as f32 * pulled[q];
                uy += NORTH[q] as f32 * pulled[q];
            }
            (ux, uy) = (ux / density, uy / density);
            for q in 0..9 {
                let along = 3.0 * (EAST[q] as f32 * ux + NORTH[q] as f32 * uy);
                let shape = 1.0 + along + 0.5 * along * along - 1.5 * (ux * ux + uy * uy);
                next[[q, i, j]] = pulled[q] + omega * (WEIGHTS[q] * density * shape - pulled[q]);
            }
        }
    }
}

/// Each row of `points` and of `centres` is one of them.
#[kernel(fast_math)]
pub fn kmeans(nearest: &mut Array<u32, 1>, points: &Grid, centres: &Grid) {
    let [count, dimensions] = centres.shape();
    for i in forall(0..nearest.len()) {
        let (mut least, mut best) = (f32::INFINITY, 0);
        for c in 0..count {
            let mut distance = 0.0;
            for d in 0..dimensions {
                let gap = points[[i, d]] - centres[[c, d]];
                distance += gap * gap;
            }
            if distance < least {
                (least, best) = (distance, c as u32);
            }
        }
        nearest[i] = best;
    }
}

pub type Systems = Array<f64, 2>;

/// Thomas's algorithm. Each row is a system.
#[kernel(fast_math)]
pub fn tridiagonal(x: &mut Systems, low: &Systems, middle: &Systems, high: &Systems, b: &Systems) {
    let [systems, n] = x.shape();
    for s in forall(0..systems) {
        let mut ratios = vec![0.0; n];
        let (mut ratio, mut value) = (0.0, 0.0);
        for k in 0..n {
            let pivot = middle[[s, k]] - low[[s, k]] * ratio;
            ratio = high[[s, k]] / pivot;
            value = (b[[s, k]] - low[[s, k]] * value) / pivot;
            (ratios[k], x[[s, k]]) = (ratio, value);
        }
        for k in (0..n - 1).rev() {
            value = x[[s, k]] - ratios[k] * value;
            x[[s, k]] = value;
        }
    }
}
