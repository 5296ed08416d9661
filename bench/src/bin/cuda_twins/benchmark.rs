//! The inputs and launches for the workloads of workloads.rs.

use forall::prelude::*;

use crate::race::{Bench, Times};
use crate::twins::{BLOCK, read, written};
use crate::workloads::*;
use crate::{Outcome, Workload};

pub const WORKLOADS: &[Workload] = &[
    ("triad", of_triad),
    ("dot", of_dot),
    ("histogram", of_histogram),
    ("blackscholes", of_blackscholes),
    ("matmul", of_matmul),
    ("mandelbrot", of_mandelbrot),
    ("heat3d", of_heat3d),
    ("nbody", of_nbody),
    ("spmv", of_spmv),
    ("grad_nbody", of_grad_nbody),
    ("grad_heat2d", of_grad_heat2d),
];

fn column(bench: &Bench, len: usize, seed: u32, [low, width]: [f64; 2]) -> Outcome<Column> {
    Ok(Array::from_fn(&bench.device, [len], |[i]| (low + width * u(i, seed)) as f32)?)
}

fn unit(bench: &Bench, len: usize, seed: u32) -> Outcome<Column> {
    column(bench, len, seed, [0.0, 1.0])
}

/// Prints the bandwidth of a workload that has moved `passes` arrays like this one in `seconds`.
fn compare_with_a_copy(bench: &Bench, like: &Column, passes: f64, seconds: f64) -> Outcome {
    let mut copied = like.zeros_like();
    let [copy] = bench
        .times([&mut || bench.twins.copy(written(&mut copied)?, read(like)?, 4 * like.len())])?;
    if !bench.is_small {
        println!("with {:.0}% of a copy's bandwidth:", 50.0 * passes * copy / seconds);
    }
    Ok(())
}

fn of_triad(bench: &Bench) -> Outcome<Times> {
    let n = bench.size(1 << 27, 1 << 15);
    let (b, c) = (unit(bench, n, 1)?, unit(bench, n, 2)?);
    let times = bench.race(
        b.zeros_like(),
        |a| triad::run(a, &b, &c, 3.0),
        |a| bench.twins.launch("triad", [n / 4, 1, 1], &[a, read(&b)?, read(&c)?, n / 4]),
    )?;
    compare_with_a_copy(bench, &b, 3.0, times[0]).map(|()| times)
}

fn of_dot(bench: &Bench) -> Outcome<Times> {
    let n = bench.size(1 << 27, 1 << 19);
    let (b, c) = (unit(bench, n, 1)?, unit(bench, n, 2)?);
    let times = bench.race_to_total(
        || dot::run(&b, &c),
        |total| bench.twins.launch("dot", bench.striding(), &[total, read(&b)?, read(&c)?, n / 4]),
        |totals| totals[0].into(),
    )?;
    compare_with_a_copy(bench, &b, 2.0, times[0]).map(|()| times)
}

fn of_histogram(bench: &Bench) -> Outcome<Times> {
    let n = bench.size(1 << 27, 1 << 19);
    let values = Array::from_fn(&bench.device, [n], |[i]| hashed(i, 1))?;
    bench.race(
        Array::zeros(&bench.device, [256])?,
        |bins| histogram::run(bins, &values),
        |bins| {
            bench.twins.clear(bins, 4 * 256)?;
            bench.twins.launch("histogram", bench.striding(), &[bins, read(&values)?, n / 4])
        },
    )
}

fn of_blackscholes(bench: &Bench) -> Outcome<Times> {
    let n = bench.size(1 << 26, 1 << 14);
    let s = column(bench, n, 1, [5.0, 25.0])?;
    let (k, t) = (column(bench, n, 2, [1.0, 99.0])?, column(bench, n, 3, [0.25, 9.75])?);
    bench.race(
        s.zeros_like(),
        |out| blackscholes::run(out, &s, &k, &t),
        |out| {
            bench.twins.launch(
                "blackscholes",
                [n, 1, 1],
                &[out, read(&s)?, read(&k)?, read(&t)?, n],
            )
        },
    )
}

fn of_matmul(bench: &Bench) -> Outcome<Times> {
    let n = bench.size(2048, 128);
    let matrix = |seed| Array::from_fn(&bench.device, [n, n], |[i, j]| u(n * i + j, seed) as f32);
    let (a, b, grid) = (matrix(1)?, matrix(2)?, [n / 16 * BLOCK, n / 16, 1]);
    bench.race(
        a.zeros_like(),
        |out| matmul::run(out, &a, &b),
        |out| bench.twins.launch("matmul", grid, &[out, read(&a)?, read(&b)?, n]),
    )
}

fn of_mandelbrot(bench: &Bench) -> Outcome<Times> {
    let n = bench.size(8192, 128);
    bench.race(
        Array::zeros(&bench.device, [n, n])?,
        |out| mandelbrot::run(out, 256),
        |out| bench.twins.launch("mandelbrot", [n, n, 1], &[out, n]),
    )
}

fn of_heat3d(bench: &Bench) -> Outcome<Times> {
    let (planes, n, steps) = (bench.size(514, 3), bench.size(514, 258), bench.size(10, 2));
    let start =
        Array::from_fn(&bench.device, [planes, n, n], |[i, j, k]| u((n * i + j) * n + k, 1))?;
    let (mut ours, mut theirs) = (start.clone(), start.clone());
    bench.race(
        start.clone(),
        |b| heat3d::run(&mut ours, b, &start, steps),
        |b| {
            let (places, mut from) = ([written(&mut theirs)?, b], read(&start)?);
            places.into_iter().cycle().take(steps).try_for_each(|to| {
                let arguments = [to, std::mem::replace(&mut from, to), n];
                bench.twins.launch("heat_step", [n - 2, n - 2, planes - 2], &arguments)
            })
        },
    )
}

fn of_nbody(bench: &Bench) -> Outcome<Times> {
    let n = bench.size(1 << 18, 1024);
    let (x, y, z) = (unit(bench, n, 1)?, unit(bench, n, 2)?, unit(bench, n, 3)?);
    let m = unit(bench, n, 4)?;
    bench.race(
        Array::zeros(&bench.device, [3, n])?,
        |out| nbody::run(out, &x, &y, &z, &m),
        |out| {
            let arguments = [out, read(&x)?, read(&y)?, read(&z)?, read(&m)?, n];
            bench.twins.launch("nbody", [n, 1, 1], &arguments)
        },
    )
}

fn of_spmv(bench: &Bench) -> Outcome<Times> {
    let (device, n) = (&bench.device, bench.size(1 << 22, 1 << 12));
    let lengths = (0..n).map(|row| 8 + (17.0 * u(row, 1)) as usize);
    let (mut starts, mut columns) = (vec![0], Vec::new());
    for (row, len) in lengths.enumerate() {
        let column = |k| ((n + row + (4097.0 * u(k, 2)) as usize - 2048) % n) as u32;
        columns.extend((columns.len()..columns.len() + len).map(column));
        starts.push(columns.len() as u32);
    }
    let values = Array::from_fn(device, [columns.len()], |[k]| u(k, 3))?;
    let x = Array::from_fn(device, [n], |[i]| u(i, 4))?;
    let starts = Array::from_vec(device, [n + 1], starts)?;
    let columns = Array::from_vec(device, [columns.len()], columns)?;
    bench.race(
        x.zeros_like(),
        |y| spmv::run(y, &starts, &columns, &values, &x),
        |y| {
            let arguments = [y, read(&starts)?, read(&columns)?, read(&values)?, read(&x)?, n];
            bench.twins.launch("spmv", [n, 1, 1], &arguments)
        },
    )
}

/// A gradient adds to its shadow, so that is cleared first.
fn cleared<T: Value + Copy, const N: usize>(shadow: &mut Array<T, N>) -> &mut Array<T, N> {
    *shadow = shadow.zeros_like();
    shadow
}

fn of_grad_nbody(bench: &Bench) -> Outcome<Times> {
    let n = bench.size(1 << 17, 512);
    let p = Array::from_fn(&bench.device, [3, n], |[axis, i]| u(i, axis as u32 + 1) as f32)?;
    let m = unit(bench, n, 4)?;
    bench.race(
        p.zeros_like(),
        |out| potential::diff(wrt(&p, cleared(out)), &m).grad().run().map(drop),
        |out| bench.twins.launch("grad_nbody", [n, 1, 1], &[out, read(&p)?, read(&m)?, n]),
    )
}

fn of_grad_heat2d(bench: &Bench) -> Outcome<Times> {
    let (twins, n, steps) = (&bench.twins, bench.size(2048, 128), bench.size(50, 4));
    let start = Array::from_fn(&bench.device, [n, n], |[i, j]| u(n * i + j, 1))?;
    let (mut states, mut spare) = (vec![start.clone(); steps + 1], start.zeros_like());
    bench.race(
        start.zeros_like(),
        |out| heat2d_loss::diff(wrt(&start, cleared(out)), steps).grad().run().map(drop),
        |out| {
            let states = states.iter_mut().map(written).collect::<Outcome<Vec<usize>>>()?;
            for pair in states.windows(2) {
                twins.launch("heat2d_step", [n, n, 1], &[pair[1], pair[0], n])?;
            }
            let (places, mut after) = ([out, written(&mut spare)?], states[steps]);
            (0..steps).rev().try_for_each(|step| {
                let (before, scale) = (places[step % 2], if step + 1 == steps { 2 } else { 1 });
                let later = std::mem::replace(&mut after, before);
                twins.launch("heat2d_back", [n, n, 1], &[before, later, states[step], scale, n])
            })
        },
    )
}
