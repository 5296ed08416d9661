//! The inputs of kernels.rs that are more than noise, at any size.

use forall::prelude::*;

use crate::kernels::{Binding, Bone, Camera, Sighting, Vec3, Vertex};

/// The inputs of every side: element `i` of stream `seed`, between `low` and `high`.
pub fn noise(i: usize, seed: u32, low: f64, high: f64) -> f64 {
    let mut h = (i as u32).wrapping_add(seed << 25);
    for _ in 0..3 {
        h = (h ^ (h >> 15)).wrapping_mul(2_654_435_761);
    }
    low + (high - low) * f64::from(h >> 8) / 16_777_216.0
}

pub fn list<T>(n: usize, item: impl FnMut(usize) -> T) -> Vec<T> {
    (0..n).map(item).collect()
}

pub fn vector<T: Float>(i: usize, seed: u32, low: f64, high: f64) -> Vec3<T> {
    let [x, y, z] = [0, 1, 2].map(|k| T::of(noise(3 * i + k, seed, low, high)));
    Vec3 { x, y, z }
}

/// `n` vertices with their bindings, and 100 bones.
pub fn skeleton(n: usize) -> (Vec<Vertex>, Vec<Binding>, Vec<Bone>) {
    let rest =
        list(n, |i| Vertex { position: vector(i, 1, -1.0, 1.0), normal: vector(i, 2, 0.1, 1.0) });
    let bindings = list(n, |i| Binding {
        bones: [0, 1, 2, 3].map(|k| noise(4 * i + k, 3, 0.0, 100.0) as u32),
        weights: [0, 1, 2, 3].map(|k| noise(4 * i + k, 4, 0.1, 0.4) as f32),
    });
    let bones = list(100, |i| Bone {
        axes: [5, 6, 7].map(|seed| vector(i, seed, 0.0, 1.0)),
        origin: vector(i, 8, -1.0, 1.0),
    });
    (rest, bindings, bones)
}

/// The atoms of `side`³ cells, and where those of each cell start.
pub fn atoms_in_cells(side: usize) -> (Vec<Vec3<f64>>, Vec<u32>) {
    let (mut atoms, mut starts) = (vec![], vec![0]);
    for cell in 0..side * side * side {
        for k in 0..noise(cell, 1, 10.0, 23.0) as usize {
            let site = (cell + 10 * k) % 27;
            let at = |cell: usize, site: usize| (3 * (cell % side) + site % 3) as f64 / 3.0;
            let (x, y) = (at(cell / side / side, site / 9), at(cell / side, site / 3));
            atoms.push(Vec3::new(x, y, at(cell, site)) + vector(atoms.len(), 2, 0.13, 0.2));
        }
        starts.push(atoms.len() as u32);
    }
    (atoms, starts)
}

/// 200 cameras and `n` points, each of which is seen six times.
pub fn survey(n: usize) -> (Vec<Camera>, Vec<Vec3<f64>>, Vec<Sighting>) {
    let cameras = list(200, |i| Camera {
        rotation: vector(i, 1, 0.05, 0.3),
        center: vector(i, 2, -1.0, 1.0),
        focal: noise(i, 3, 1.0, 2.0),
        radial: [4, 5].map(|seed| noise(i, seed, 0.0, 0.1)),
    });
    let points = list(n, |i| vector(i, 6, -2.0, 2.0) + Vec3::new(0.0, 0.0, 10.0));
    let sightings = list(6 * n, |i| Sighting {
        camera: noise(i, 7, 0.0, 200.0) as u32,
        point: i as u32 / 6,
        pixel: [8, 9].map(|seed| noise(i, seed, -1.0, 1.0)),
    });
    (cameras, points, sightings)
}
