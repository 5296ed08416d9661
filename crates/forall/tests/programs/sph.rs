//! SPH density with a sorted cell list.

use forall::prelude::*;

use crate::assert_slope;
use crate::la::V;

type Vec3 = V<f32, 3>;

#[derive(Value)]
struct Grid {
    h: f32,
    n: i32,
    starts: Vec<usize>,
    order: Vec<usize>,
}

#[kernel]
impl Grid {
    fn cell(&self, x: Vec3) -> [i32; 3] {
        x.0.map(|x| (x / self.h).floor() as i32)
    }

    fn key(&self, c: [i32; 3]) -> usize {
        let [x, y, z] = c.map(|c| c.rem_euclid(self.n));
        ((x * self.n + y) * self.n + z) as usize
    }

    fn new(x: &[Vec3], h: f32) -> Self {
        let n = (1.0 / h) as i32;
        let mut grid = Grid { h, n, starts: Vec::new(), order: Vec::new() };
        let keys: Vec<usize> = x.iter().map(|&x| grid.key(grid.cell(x))).collect();
        grid.order = (0..x.len()).collect();
        grid.order.sort_by_key(|&i| keys[i]);
        grid.starts =
            (0..=n.pow(3) as usize).map(|c| grid.order.partition_point(|&i| keys[i] < c)).collect();
        grid
    }

    fn neighbours(&self, x: Vec3) -> impl Iterator<Item = usize> + '_ {
        let [x, y, z] = self.cell(x);
        (0..27).flat_map(move |k| {
            let c = self.key([x + k / 9 - 1, y + k / 3 % 3 - 1, z + k % 3 - 1]);
            self.order[self.starts[c]..self.starts[c + 1]].iter().copied()
        })
    }
}

#[kernel]
fn densities(x: &[Vec3], h: f32) -> Vec<f32> {
    let grid = Grid::new(x, h);
    let mut rho = vec![0.0; x.len()];
    for (rho, &xi) in forall(rho.iter_mut().zip(x)) {
        *rho = grid
            .neighbours(xi)
            .map(|j| (h * h - (xi - x[j]).dot(xi - x[j])).max(0.0).powi(3))
            .sum();
    }
    rho
}

#[kernel]
fn energy(x: &[Vec3], h: f32) -> f32 {
    forall(&densities(x, h)).map(|rho| (1e3 * rho).powi(2)).sum()
}

fn points(count: usize, seed: u64) -> Vec<Vec3> {
    let mut rng = Rng::new(seed, 0);
    (0..count).map(|_| V([rng.uniform(), rng.uniform(), rng.uniform()])).collect()
}

fn same_as_plain(device: &Device) {
    let x = points(if device.name() == "cpu" { 2000 } else { 200 }, 1);
    let got = densities::call(&x, 0.125).on(device).run().unwrap();
    assert_eq!(got.len(), x.len());
    assert!(densities(&x, 0.125).iter().zip(&got).all(|(a, b)| (a - b).abs() <= 1e-5 * a));
}

fn gradient_agrees_with_differences(device: &Device) {
    let (x, along, mut dx) = (points(60, 1), points(60, 2), vec![V::zero(); 60]);
    energy::diff(wrt(&x, &mut dx), 0.25).grad().on(device).run().unwrap();
    let slope: f32 = dx.iter().zip(&along).map(|(a, &b)| a.dot(b)).sum();
    assert_slope(slope.into(), 1e-3, 1e-2, |step| {
        let moved: Vec<Vec3> = x.iter().zip(&along).map(|(&x, &d)| x + d * step as f32).collect();
        energy(&moved, 0.25).into()
    });
}

cases! { same_as_plain, gradient_agrees_with_differences }
