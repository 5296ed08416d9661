//! Times the workloads of kernels.rs on the CPU.

use forall::Result;
use forall::prelude::*;

use crate::harness::{Arguments, check, field, list, noise, time, time_forward};
use crate::inputs::{self, vector};
use crate::kernels::*;

fn parts<T>(vectors: impl IntoIterator<Item = Vec3<T>>) -> impl Iterator<Item = T> {
    vectors.into_iter().flat_map(|v| [v.x, v.y, v.z])
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let cpu = &Device::cpu();
    if arguments.select("fdtd") {
        let grid = |seed| field([1800, 2200], seed, -1.0, 1.0);
        let (mut ex, mut ey, mut hz) = (grid(1)?, grid(2)?, grid(3)?);
        time!(arguments, fdtd::call(&mut ex, &mut ey, &mut hz, 5));
        check(hz.to_vec()?, 1e-10);
    }
    if arguments.select("hdiff") {
        let (u, rate) = (field([60, 260, 260], 1, 0.0, 1.0)?, field([60, 260, 260], 2, 0.0, 0.1)?);
        let mut out = u.zeros_like();
        time!(arguments, hdiff::call(&mut out, &u, &rate));
        check(out.to_vec()?, 1e-10);
    }
    if arguments.select("softmax") {
        let x = field([16000, 1000], 1, -4.0, 4.0)?;
        let mut out = x.zeros_like();
        time!(arguments, softmax::call(&mut out, &x));
        check(out.to_vec()?, 1e-5);
    }
    if arguments.select("adi") {
        let (mut u, rate) = (field([600, 600], 1, 0.0, 1.0)?, field([600, 600], 2, 0.1, 0.5)?);
        time!(arguments, adi::call(&mut u, &rate, 10));
        check(u.to_vec()?, 1e-10);
    }
    if arguments.select("floyd") {
        let edge =
            Array::from_fn(cpu, [700, 700], |[i, j]| noise(700 * i + j, 1, 1.0, 1e4) as i32)?;
        let mut path = edge.zeros_like();
        time!(arguments, floyd::call(&mut path, &edge));
        check(path.to_vec()?, 1e-10);
    }
    if arguments.select("covariance") {
        let (data, mut out) = (field([1000, 700], 1, 0.0, 1.0)?, Array::zeros(cpu, [700, 700])?);
        time!(arguments, covariance::call(&mut out, &data));
        check(out.to_vec()?, 1e-10);
    }
    if arguments.select("skinning") {
        let n = 1_500_000;
        let (rest, bindings, bones) = inputs::skeleton(n);
        let mut out = vec![Vertex::default(); n];
        time!(arguments, skinning::call(&mut out, &rest, &bindings, &bones));
        check(parts(out.iter().flat_map(|v| [v.position, v.normal])), 1e-5);
    }
    if arguments.select("deposit") {
        let n = 3_000_000;
        let (position, charge) = (list(n, |i| vector(i, 1, 0.0, 62.99)), field([n], 2, -1.0, 1.0)?);
        let mut grid = Array::zeros(cpu, [64; 3])?;
        time!(arguments, deposit::call(&mut grid, &position, &charge));
        check(grid.to_vec()?, 1e-4);
    }
    if arguments.select("cell_forces") {
        let side = 16;
        let (atoms, starts) = inputs::atoms_in_cells(side);
        let mut force = vec![Vec3::default(); atoms.len()];
        time!(arguments, cell_forces::call(&mut force, &atoms, &starts, side));
        check(parts(force), 1e-10);
    }
    if arguments.select("raymarch") {
        let mut depth = Array::zeros(cpu, [480, 640])?;
        time!(arguments, raymarch::call(&mut depth, 128));
        // Rounding decides whether a few grazing rays hit.
        check(depth.to_vec()?, 5e-3);
    }
    if arguments.select("motion") {
        let image = |n, m, seed| {
            Array::from_fn(cpu, [n, m], |[i, j]| noise(m * i + j, seed, 0.0, 256.0) as u8)
        };
        let (frame, before) = (image(1088, 1920, 1)?, image(1088 + 14, 1920 + 14, 2)?);
        let mut shift = Array::zeros(cpu, [68, 120])?;
        time!(arguments, motion::call(&mut shift, &frame, &before, 15));
        check(shift.to_vec()?, 1e-10);
    }
    if arguments.select("cavity") {
        let mut u = Array::from_fn(cpu, [61, 61], |[i, _]| f64::from(i == 60))?;
        let (mut v, mut p) = (u.zeros_like(), u.zeros_like());
        time!(arguments, cavity::call(&mut u, &mut v, &mut p, 200, 50));
        check(v.to_vec()?, 1e-9);
        check(p.to_vec()?, 1e-9);
    }
    if arguments.select("grad_gmm") {
        let (alpha, mean) = (field([25], 1, -1.0, 1.0)?, field([25, 20], 2, -1.0, 1.0)?);
        let (factor, x) = (field([25, 20, 20], 3, 0.1, 0.5)?, field([4000, 20], 4, -1.0, 1.0)?);
        let (mut da, mut dm, mut df) = (alpha.clone(), mean.clone(), factor.clone());
        time!(arguments, {
            for shadow in [da.as_mut_slice(), dm.as_mut_slice(), df.as_mut_slice()] {
                shadow.fill(0.0);
            }
            gmm::diff(wrt(&alpha, &mut da), wrt(&mean, &mut dm), wrt(&factor, &mut df), &x).grad()
        });
        time_forward(|| gmm::run(&alpha, &mean, &factor, &x))?;
        for gradient in [da.to_vec()?, dm.to_vec()?, df.to_vec()?] {
            check(gradient, 1e-10);
        }
    }
    if arguments.select("grad_bundle") {
        let (cameras, points, sightings) = inputs::survey(60_000);
        let (mut dc, mut dp) = (cameras.clone(), points.clone());
        time!(arguments, {
            dc.fill(Camera::default());
            dp.fill(Vec3::default());
            bundle::diff(wrt(&cameras[..], &mut dc[..]), wrt(&points[..], &mut dp[..]), &sightings)
                .grad()
        });
        time_forward(|| bundle::run(&cameras, &points, &sightings))?;
        let lens = |c: &Camera| Vec3::new(c.focal, c.radial[0], c.radial[1]);
        check(parts(dc.iter().flat_map(|c| [c.rotation, c.center, lens(c)])), 1e-10);
        check(parts(dp), 1e-10);
    }
    if arguments.select("grad_wave") {
        let (speed, start) = (field([200, 300], 1, 0.4, 0.6)?, field([200, 300], 2, -1.0, 1.0)?);
        let (readings, mut slope) = (field([300, 75], 3, -1.0, 1.0)?, speed.zeros_like());
        time!(arguments, {
            slope.as_mut_slice().fill(0.0);
            wave::diff(wrt(&speed, &mut slope), &start, &readings).grad()
        });
        time_forward(|| wave::run(&speed, &start, &readings))?;
        check(slope.to_vec()?, 1e-4);
    }
    Ok(())
}
