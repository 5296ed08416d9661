//! The inputs and launches for the workloads of suite/kernels.rs. The three that the suite differentiates run forwards.

use std::mem::swap;

use forall::prelude::*;

use crate::inputs::{self, list, noise, vector};
use crate::kernels::*;
use crate::race::{Bench, Numbers, Times};
use crate::twins::{read, written};
use crate::{Outcome, Workload};

pub const WORKLOADS: &[Workload] = &[
    ("fdtd", of_fdtd),
    ("hdiff", of_hdiff),
    ("softmax", of_softmax),
    ("adi", of_adi),
    ("floyd", of_floyd),
    ("covariance", of_covariance),
    ("skinning", of_skinning),
    ("deposit", of_deposit),
    ("cell_forces", of_cell_forces),
    ("raymarch", of_raymarch),
    ("motion", of_motion),
    ("cavity", of_cavity),
    ("gmm", of_gmm),
    ("bundle", of_bundle),
    ("wave", of_wave),
];

type List<T> = Array<T, 1>;

impl<T: Float + Into<f64>> Numbers for Vec3<T> {
    fn numbers(self) -> Vec<f64> {
        vec![self.x.into(), self.y.into(), self.z.into()]
    }
}

impl Numbers for Vertex {
    fn numbers(self) -> Vec<f64> {
        [self.position.numbers(), self.normal.numbers()].concat()
    }
}

// These pass arrays that stay on the device to the kernels that take slices.

#[kernel]
fn skin(out: &mut List<Vertex>, rest: &List<Vertex>, bindings: &List<Binding>, bones: &List<Bone>) {
    skinning(out.as_mut_slice(), rest.as_slice(), bindings.as_slice(), bones.as_slice());
}

#[kernel]
fn spread(grid: &mut Array<f32, 3>, position: &List<Vec3<f32>>, charge: &List<f32>) {
    deposit(grid, position.as_slice(), charge);
}

#[kernel]
fn push(force: &mut List<Vec3<f64>>, atoms: &List<Vec3<f64>>, starts: &List<u32>, side: usize) {
    cell_forces(force.as_mut_slice(), atoms.as_slice(), starts.as_slice(), side);
}

#[kernel]
fn project(cameras: &List<Camera>, points: &List<Vec3<f64>>, sightings: &List<Sighting>) -> f64 {
    bundle(cameras.as_slice(), points.as_slice(), sightings.as_slice())
}

fn placed<T: Value + Copy>(bench: &Bench, elements: Vec<T>) -> Outcome<List<T>> {
    Ok(Array::from_vec(&bench.device, [elements.len()], elements)?)
}

fn field<T: Float, const N: usize>(
    bench: &Bench,
    shape: [usize; N],
    seed: u32,
    [low, high]: [f64; 2],
) -> Outcome<Array<T, N>> {
    let elements = list(shape.iter().product(), |i| T::of(noise(i, seed, low, high)));
    Ok(Array::from_vec(&bench.device, shape, elements)?)
}

fn of_fdtd(bench: &Bench) -> Outcome<Times> {
    let (n, m, steps) = (bench.size(4096, 64), bench.size(4096, 256), bench.size(5, 2));
    let grid = |seed| field::<f64, 2>(bench, [n, m], seed, [-1.0, 1.0]);
    let (mut ex, mut ey, mut their_ex, mut their_ey) = (grid(1)?, grid(2)?, grid(1)?, grid(2)?);
    bench.race(
        grid(3)?,
        |hz| fdtd::run(&mut ex, &mut ey, hz, steps),
        |hz| {
            let (ex, ey) = (written(&mut their_ex)?, written(&mut their_ey)?);
            (0..steps).try_for_each(|step| {
                bench.twins.launch("fdtd_electric", [m, n, 1], &[ex, ey, hz, m, step])?;
                bench.twins.launch("fdtd_magnetic", [m - 1, n - 1, 1], &[hz, ex, ey, m])
            })
        },
    )
}

fn of_hdiff(bench: &Bench) -> Outcome<Times> {
    let shape @ [levels, n, m] = [bench.size(60, 2), bench.size(1028, 36), bench.size(1028, 260)];
    let (u, rate) = (field(bench, shape, 1, [0.0, 1.0])?, field(bench, shape, 2, [0.0, 0.1])?);
    bench.race(
        u.zeros_like(),
        |out| hdiff::run(out, &u, &rate),
        |out| {
            let arguments = [out, read(&u)?, read(&rate)?, n, m];
            bench.twins.launch("hdiff", [m - 4, n - 4, levels], &arguments)
        },
    )
}

fn of_softmax(bench: &Bench) -> Outcome<Times> {
    let (n, m) = (bench.size(1 << 17, 256), 1000);
    let x = field(bench, [n, m], 1, [-4.0, 4.0])?;
    bench.race(
        x.zeros_like(),
        |out| softmax::run(out, &x),
        |out| bench.twins.launch("softmax", [n, 1, 1], &[out, read(&x)?, n, m]),
    )
}

fn of_adi(bench: &Bench) -> Outcome<Times> {
    let (n, steps) = (bench.size(4098, 130), bench.size(10, 1));
    let (start, rate) =
        (field(bench, [n, n], 1, [0.0, 1.0])?, field(bench, [n, n], 2, [0.1, 0.5])?);
    let mut work = [(); 3].map(|()| start.zeros_like());
    bench.race(
        start,
        |u| adi::run(u, &rate, steps),
        |u| {
            let [v, p, q] = work.each_mut().map(written);
            let (v, p, q, bytes) = (v?, p?, q?, 8 * n * n);
            bench.twins.copy(v, u, bytes)?;
            bench.twins.copy(q, u, bytes)?;
            bench.twins.clear(p, bytes)?;
            (0..steps).try_for_each(|_| {
                bench.twins.launch("adi", [n - 2, 1, 1], &[v, u, read(&rate)?, p, q, n, n, 1])?;
                bench.twins.launch("adi", [n - 2, 1, 1], &[u, v, read(&rate)?, p, q, n, 1, n])
            })
        },
    )
}

fn of_floyd(bench: &Bench) -> Outcome<Times> {
    let n = bench.size(2048, 96);
    let edge =
        Array::from_fn(&bench.device, [n, n], |[i, j]| noise(n * i + j, 1, 1.0, 1e4) as i32)?;
    bench.race(
        edge.zeros_like(),
        |path| floyd::run(path, &edge),
        |path| {
            bench.twins.copy(path, read(&edge)?, 4 * n * n)?;
            (0..n).try_for_each(|k| bench.twins.launch("floyd", [n, n, 1], &[path, n, k]))
        },
    )
}

fn of_covariance(bench: &Bench) -> Outcome<Times> {
    let (n, m) = (bench.size(4096, 100), bench.size(2048, 256));
    let data = field(bench, [n, m], 1, [0.0, 1.0])?;
    let mut centered = data.zeros_like();
    bench.race(
        Array::zeros(&bench.device, [m, m])?,
        |out| covariance::run(out, &data),
        |out| {
            let centered = written(&mut centered)?;
            bench.twins.launch("center", [m, 1, 1], &[centered, read(&data)?, n, m])?;
            bench.twins.launch("covariance", [m, m, 1], &[out, centered, n, m])
        },
    )
}

fn of_skinning(bench: &Bench) -> Outcome<Times> {
    let n = bench.size(1 << 24, 1 << 13);
    let (rest, bindings, bones) = inputs::skeleton(n);
    let (rest, bindings, bones) =
        (placed(bench, rest)?, placed(bench, bindings)?, placed(bench, bones)?);
    bench.race(
        rest.zeros_like(),
        |out| skin::run(out, &rest, &bindings, &bones),
        |out| {
            let arguments = [out, read(&rest)?, read(&bindings)?, read(&bones)?, n];
            bench.twins.launch("skinning", [n, 1, 1], &arguments)
        },
    )
}

fn of_deposit(bench: &Bench) -> Outcome<Times> {
    let (n, side) = (bench.size(1 << 24, 1 << 16), bench.size(128, 18));
    let position = placed(bench, list(n, |i| vector(i, 1, 0.0, side as f64 - 1.01)))?;
    let charge = field(bench, [n], 2, [-1.0, 1.0])?;
    bench.race(
        Array::zeros(&bench.device, [side; 3])?,
        |grid| spread::run(grid, &position, &charge),
        |grid| {
            bench.twins.clear(grid, 4 * side.pow(3))?;
            let arguments = [grid, read(&position)?, read(&charge)?, n, side];
            bench.twins.launch("deposit", [n, 1, 1], &arguments)
        },
    )
}

fn of_cell_forces(bench: &Bench) -> Outcome<Times> {
    let side = bench.size(48, 5);
    let (atoms, starts) = inputs::atoms_in_cells(side);
    let (n, atoms, starts) = (atoms.len(), placed(bench, atoms)?, placed(bench, starts)?);
    bench.race(
        atoms.zeros_like(),
        |force| push::run(force, &atoms, &starts, side),
        |force| {
            let arguments = [force, read(&atoms)?, read(&starts)?, n, side];
            bench.twins.launch("cell_forces", [n, 1, 1], &arguments)
        },
    )
}

fn of_raymarch(bench: &Bench) -> Outcome<Times> {
    let (n, m) = (bench.size(2160, 48), bench.size(3840, 64));
    bench.race(
        Array::zeros(&bench.device, [n, m])?,
        |depth| raymarch::run(depth, 128),
        |depth| bench.twins.launch("raymarch", [m, n, 1], &[depth, m, 128]),
    )
}

fn of_motion(bench: &Bench) -> Outcome<Times> {
    let (n, m, window) = (bench.size(270, 8), bench.size(480, 16), bench.size(15, 5));
    let image = |margin: usize, seed| {
        let [height, width] = [n, m].map(|blocks| 16 * blocks + margin);
        let pixel = |[i, j]: [usize; 2]| noise(width * i + j, seed, 0.0, 256.0) as u8;
        Array::from_fn(&bench.device, [height, width], pixel)
    };
    let (frame, before) = (image(0, 1)?, image(window - 1, 2)?);
    bench.race(
        Array::zeros(&bench.device, [n, m])?,
        |shift| motion::run(shift, &frame, &before, window),
        |shift| {
            let arguments = [shift, read(&frame)?, read(&before)?, n, m, window];
            bench.twins.launch("motion", [n * m, 1, 1], &arguments)
        },
    )
}

/// The counts are even, so that the twin's results end in the arrays that it started with.
fn of_cavity(bench: &Bench) -> Outcome<Times> {
    let (n, steps, sweeps) = (bench.size(66, 130), bench.size(200, 2), bench.size(50, 6));
    let lid = Array::from_fn(&bench.device, [n, n], |[i, _]| f64::from(i == n - 1))?;
    let (mut u, mut v) = (lid.clone(), lid.zeros_like());
    let mut work = [(); 6].map(|()| lid.zeros_like());
    work[0] = lid.clone();
    let (twins, inner, h) = (&bench.twins, [n - 2, n - 2, 1], 2.0 / (n - 1) as f64);
    bench.race(
        lid.zeros_like(),
        |p| cavity::run(&mut u, &mut v, p, steps, sweeps),
        |mut p| {
            let work = work.iter_mut().map(written).collect::<Outcome<Vec<usize>>>()?;
            let [mut u, mut v, source, mut next_u, mut next_v, mut next_p] = work[..].try_into()?;
            for (to, from) in [(next_u, u), (next_v, v), (next_p, p)] {
                twins.copy(to, from, 8 * n * n)?;
            }
            for _ in 0..steps {
                let square = (h * h).to_bits() as usize;
                twins.launch("cavity_source", inner, &[source, u, v, n, square])?;
                for _ in 0..sweeps {
                    twins.launch("cavity_sweep", inner, &[next_p, p, source, n])?;
                    twins.launch("cavity_edges", [n - 2, 1, 1], &[next_p, n])?;
                    swap(&mut p, &mut next_p);
                }
                twins.launch("cavity_velocity", inner, &[next_u, next_v, u, v, p, n])?;
                swap(&mut u, &mut next_u);
                swap(&mut v, &mut next_v);
            }
            Ok(())
        },
    )
}

fn of_gmm(bench: &Bench) -> Outcome<Times> {
    let (twins, n, parts, d) = (&bench.twins, bench.size(1 << 18, 256), 25, 20);
    let alpha = field(bench, [parts], 1, [-1.0, 1.0])?;
    let mean = field(bench, [parts, d], 2, [-1.0, 1.0])?;
    let factor = field(bench, [parts, d, d], 3, [0.1, 0.5])?;
    let x = field(bench, [n, d], 4, [-1.0, 1.0])?;
    let (mut offset, mut score) =
        (alpha.zeros_like(), List::<f64>::zeros(&bench.device, [n * parts])?);
    bench.race_to_total(
        || gmm::run(&alpha, &mean, &factor, &x),
        |totals| {
            let (offset, score, factor) =
                (written(&mut offset)?, written(&mut score)?, read(&factor)?);
            let arguments = [offset, totals + 8, read(&alpha)?, factor, parts, d];
            twins.launch("gmm_offsets", [parts, 1, 1], &arguments)?;
            let arguments = [score, offset, read(&mean)?, factor, read(&x)?, n, parts, d];
            twins.launch("gmm_scores", [n * parts, 1, 1], &arguments)?;
            twins.launch("gmm_total", [n, 1, 1], &[totals, score, n, parts])
        },
        |totals| totals[0] - n as f64 * totals[1].ln(),
    )
}

fn of_bundle(bench: &Bench) -> Outcome<Times> {
    let (cameras, points, sightings) = inputs::survey(bench.size(1 << 21, 1 << 13));
    let (cameras, points, sightings) =
        (placed(bench, cameras)?, placed(bench, points)?, placed(bench, sightings)?);
    bench.race_to_total(
        || project::run(&cameras, &points, &sightings),
        |total| {
            let arguments =
                [total, read(&cameras)?, read(&points)?, read(&sightings)?, sightings.len()];
            bench.twins.launch("bundle", bench.striding(), &arguments)
        },
        |totals| totals[0],
    )
}

fn of_wave(bench: &Bench) -> Outcome<Times> {
    let (twins, shape @ [m, n]) = (&bench.twins, [bench.size(4098, 66), bench.size(4098, 258)]);
    let (steps, receivers) = (bench.size(100, 4), n / 4);
    let (speed, start) =
        (field(bench, shape, 1, [0.4, 0.6])?, field(bench, shape, 2, [-1.0, 1.0])?);
    let readings = field(bench, [steps, receivers], 3, [-1.0, 1.0])?;
    let mut work = [(); 3].map(|()| start.zeros_like());
    bench.race_to_total(
        || wave::run(&speed, &start, &readings),
        |total| {
            let mut work = work.iter_mut().map(written).collect::<Outcome<Vec<usize>>>()?;
            work.iter().try_for_each(|&to| twins.copy(to, read(&start)?, 4 * m * n))?;
            (0..steps).try_for_each(|step| {
                let arguments = [work[2], work[1], work[0], read(&speed)?, n];
                twins.launch("wave_step", [n - 2, m - 2, 1], &arguments)?;
                work.rotate_left(1);
                let (row, heard) = (work[1] + 4 * 8 * n, read(&readings)? + 4 * step * receivers);
                twins.launch("wave_misfit", [receivers, 1, 1], &[total, row, heard, receivers])
            })
        },
        |totals| totals[0].into(),
    )
}
