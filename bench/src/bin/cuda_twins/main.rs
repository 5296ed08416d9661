//! Times the workloads on `cuda` beside their twins in CUDA C++, at sizes that fill a large card.
//!
//! `cuda_twins IMAGE` takes twins.cu as PTX or a cubin. With `--small` after that it only compares the
//! results, on few elements, and prints the PTX of each workload instead of times.

mod twins;
#[path = "../../workloads.rs"]
mod workloads;

use std::time::Instant;

use forall::prelude::*;

use twins::{BLOCK, Twins, read, written};
use workloads::*;

type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;

const ROUNDS: usize = 3;
const SAMPLES: usize = 10;
/// For the twins that stride through their data.
const STRIDING_BLOCKS: usize = 1024;

struct Bench {
    device: Device,
    twins: Twins,
    is_small: bool,
}

/// The seconds of forall and of the twin.
type Times = [f64; 2];

/// `race!(bench, name, out = zeros, our call, their launches)`: each side writes an `out` of its own.
macro_rules! race {
    ($bench:ident, $name:literal, $out:ident = $start:expr, $call:expr, $launches:block) => {{
        let (mut ours, mut theirs) = ($start, $start);
        if $bench.is_small {
            let $out = &mut ours;
            println!("{}", $call.code(Target::Ptx)?);
        }
        let times = $bench.times([
            &mut || {
                let $out = &mut ours;
                Ok($call.run().map(drop)?)
            },
            &mut || {
                let $out = written(&mut theirs)?;
                $launches;
                $bench.twins.wait()
            },
        ])?;
        $bench.report($name, times, &ours, &theirs)?
    }};
}

impl Bench {
    fn size(&self, large: usize, small: usize) -> usize {
        if self.is_small { small } else { large }
    }

    fn column(&self, len: usize, seed: u32, low: f64, width: f64) -> Outcome<Column> {
        Ok(Array::from_fn(&self.device, [len], |[i]| (low + width * u(i, seed)) as f32)?)
    }

    /// The best of each, in turns. The first sample compiles.
    fn times<const N: usize>(
        &self,
        mut runs: [&mut dyn FnMut() -> Outcome; N],
    ) -> Outcome<[f64; N]> {
        let mut best = [f64::INFINITY; N];
        for _ in 0..self.size(ROUNDS, 1) {
            for (best, run) in best.iter_mut().zip(&mut runs) {
                for _ in 0..self.size(SAMPLES, 1) {
                    let start = Instant::now();
                    run()?;
                    *best = best.min(start.elapsed().as_secs_f64());
                }
            }
        }
        Ok(best)
    }

    /// Fast math moves a few points of the Mandelbrot set's edge, so the results need only agree on the whole.
    fn report<T: Value + Copy + Into<f64>, const N: usize>(
        &self,
        name: &str,
        times: Times,
        ours: &Array<T, N>,
        theirs: &Array<T, N>,
    ) -> Outcome<Times> {
        let pairs =
            ours.to_vec()?.into_iter().zip(theirs.to_vec()?).map(|(a, b)| (a.into(), b.into()));
        let (apart, size) = pairs.fold((0.0, 0.0), |(apart, size), (a, b): (f64, f64)| {
            (apart + (a - b).abs(), size + b.abs())
        });
        if (apart / size).partial_cmp(&2e-3).is_none_or(|order| order.is_gt()) {
            return Err(format!("{name}: forall and its twin are {apart} apart, of {size}").into());
        }
        if !self.is_small {
            println!(
                "{name:13} {:9.3} ms, twin {:9.3} ms: {:.2}x",
                1e3 * times[0],
                1e3 * times[1],
                times[1] / times[0]
            );
        }
        Ok(times)
    }

    /// Gives their times, and the bandwidths of triad and dot as parts of a copy's.
    fn streams(&self) -> Outcome<(Vec<Times>, [f64; 2])> {
        let (device, twins, n) = (&self.device, &self.twins, self.size(1 << 27, 1 << 13));
        let (b, c, striding) = (
            self.column(n, 1, 0.0, 1.0)?,
            self.column(n, 2, 0.0, 1.0)?,
            [self.size(STRIDING_BLOCKS, 2) * BLOCK, 1, 1],
        );
        let mut copied = b.zeros_like();
        let [copy] = self.times([&mut || {
            twins.copy(written(&mut copied)?, read(&b)?, 4 * n).and_then(|()| twins.wait())
        }])?;
        let triad = race!(self, "triad", a = b.zeros_like(), triad::call(a, &b, &c, 3.0), {
            twins.launch("triad", [n / 4, 1, 1], &[a, read(&b)?, read(&c)?, n / 4])?
        });
        let mut found = 0.0;
        let mut total = Column::zeros(device, [1])?;
        if self.is_small {
            println!("{}", dot::call(&b, &c).code(Target::Ptx)?);
        }
        let dot =
            self.times([&mut || Ok(dot::run(&b, &c).map(|total| found = total)?), &mut || {
                let at = written(&mut total)?;
                twins.clear(at, 4)?;
                twins.launch("dot", striding, &[at, read(&b)?, read(&c)?, n / 4])?;
                Ok(total.to_vec().map(drop)?)
            }])?;
        self.report("dot", dot, &Array::full([1], found), &total)?;

        let values = Array::from_fn(device, [n], |[i]| hashed(i, 1))?;
        let histogram = race!(
            self,
            "histogram",
            bins = Array::zeros(device, [256])?,
            histogram::call(bins, &values),
            {
                twins.clear(bins, 4 * 256)?;
                twins.launch("histogram", striding, &[bins, read(&values)?, n / 4])?
            }
        );
        let n = n / 2;
        let (s, k, t) = (
            self.column(n, 1, 5.0, 25.0)?,
            self.column(n, 2, 1.0, 99.0)?,
            self.column(n, 3, 0.25, 9.75)?,
        );
        let options = race!(
            self,
            "blackscholes",
            out = s.zeros_like(),
            blackscholes::call(out, &s, &k, &t),
            {
                twins.launch(
                    "blackscholes",
                    [n, 1, 1],
                    &[out, read(&s)?, read(&k)?, read(&t)?, n],
                )?
            }
        );
        Ok((vec![triad, dot, histogram, options], [1.5 * copy / triad[0], copy / dot[0]]))
    }

    fn grids(&self) -> Outcome<Vec<Times>> {
        let (device, twins, n) = (&self.device, &self.twins, self.size(2048, 48));
        let matrix = |seed| Array::from_fn(device, [n, n], |[i, j]| u(n * i + j, seed) as f32);
        let (a, b) = (matrix(1)?, matrix(2)?);
        let matmul = race!(self, "matmul", out = a.zeros_like(), matmul::call(out, &a, &b), {
            twins.launch("matmul", [n, n, 1], &[out, read(&a)?, read(&b)?, n])?
        });
        let n = self.size(8192, 64);
        let mandelbrot = race!(
            self,
            "mandelbrot",
            out = Array::zeros(device, [n, n])?,
            mandelbrot::call(out, 256),
            { twins.launch("mandelbrot", [n, n, 1], &[out, n])? }
        );
        let n = self.size(514, 10);
        let start = Array::from_fn(device, [n; 3], |[i, j, k]| u((n * i + j) * n + k, 1))?;
        let (mut ours, mut theirs) = (start.clone(), start.clone());
        let heat =
            race!(self, "heat3d", b = start.clone(), heat3d::call(&mut ours, b, &start, 10), {
                let (places, mut from) = ([written(&mut theirs)?, b], read(&start)?);
                for to in places.into_iter().cycle().take(10) {
                    twins.launch(
                        "heat_step",
                        [n - 2; 3],
                        &[to, std::mem::replace(&mut from, to), n],
                    )?;
                }
            });
        Ok(vec![matmul, mandelbrot, heat])
    }

    fn bodies_and_rows(&self) -> Outcome<Vec<Times>> {
        let (device, twins, n) = (&self.device, &self.twins, self.size(1 << 18, 300));
        let unit = |seed| self.column(n, seed, 0.0, 1.0);
        let (x, y, z, m) = (unit(1)?, unit(2)?, unit(3)?, unit(4)?);
        let nbody = race!(
            self,
            "nbody",
            out = Array::zeros(device, [3, n])?,
            nbody::call(out, &x, &y, &z, &m),
            {
                twins.launch(
                    "nbody",
                    [n, 1, 1],
                    &[out, read(&x)?, read(&y)?, read(&z)?, read(&m)?, n],
                )?
            }
        );

        let n = self.size(1 << 22, 1 << 11);
        let lengths = (0..n).map(|row| 8 + (17.0 * u(row, 1)) as usize);
        let (mut starts, mut columns) = (vec![0], Vec::new());
        for (row, len) in lengths.enumerate() {
            let column = |k| ((n + row + (4097.0 * u(k, 2)) as usize - 2048) % n) as u32;
            columns.extend((columns.len()..columns.len() + len).map(column));
            starts.push(columns.len() as u32);
        }
        let (values, x) = (
            Array::from_fn(device, [columns.len()], |[k]| u(k, 3))?,
            Array::from_fn(device, [n], |[i]| u(i, 4))?,
        );
        let (starts, columns) = (
            Array::from_vec(device, [n + 1], starts)?,
            Array::from_vec(device, [columns.len()], columns)?,
        );
        let spmv = race!(
            self,
            "spmv",
            y = x.zeros_like(),
            spmv::call(y, &starts, &columns, &values, &x),
            {
                twins.launch(
                    "spmv",
                    [n, 1, 1],
                    &[y, read(&starts)?, read(&columns)?, read(&values)?, read(&x)?, n],
                )?
            }
        );
        Ok(vec![nbody, spmv])
    }

    /// A gradient adds to its shadow, so that is cleared first.
    fn gradients(&self) -> Outcome {
        fn cleared<T: Value + Copy, const N: usize>(shadow: &mut Array<T, N>) -> &mut Array<T, N> {
            *shadow = shadow.zeros_like();
            shadow
        }
        let (device, twins, n) = (&self.device, &self.twins, self.size(1 << 17, 100));
        let (p, m) = (
            Array::from_fn(device, [3, n], |[axis, i]| u(i, axis as u32 + 1) as f32)?,
            self.column(n, 4, 0.0, 1.0)?,
        );
        race!(
            self,
            "grad_nbody",
            out = p.zeros_like(),
            potential::diff(wrt(&p, cleared(out)), &m).grad(),
            { twins.launch("grad_nbody", [n, 1, 1], &[out, read(&p)?, read(&m)?, n])? }
        );

        let (n, steps) = (self.size(2048, 20), self.size(50, 4));
        let start = Array::from_fn(device, [n, n], |[i, j]| u(n * i + j, 1))?;
        let (mut states, mut spare) = (vec![start.clone(); steps + 1], start.zeros_like());
        race!(
            self,
            "grad_heat2d",
            out = start.zeros_like(),
            heat2d_loss::diff(wrt(&start, cleared(out)), steps).grad(),
            {
                let states = states.iter_mut().map(written).collect::<Outcome<Vec<usize>>>()?;
                states.windows(2).try_for_each(|pair| {
                    twins.launch("heat2d_step", [n, n, 1], &[pair[1], pair[0], n])
                })?;
                let (places, mut after) = ([out, written(&mut spare)?], states[steps]);
                for step in (0..steps).rev() {
                    let (before, scale) = (places[step % 2], if step + 1 == steps { 2 } else { 1 });
                    twins.launch(
                        "heat2d_back",
                        [n, n, 1],
                        &[before, std::mem::replace(&mut after, before), states[step], scale, n],
                    )?;
                }
            }
        );
        Ok(())
    }
}

fn main() -> Outcome {
    let args: Vec<String> = std::env::args().collect();
    let (device, image) =
        (Device::open("cuda")?, args.get(1).ok_or("usage: cuda_twins IMAGE [--small]")?);
    let bench = Bench {
        twins: Twins::load(&device, std::fs::read(image)?)?,
        device,
        is_small: args.iter().any(|arg| arg == "--small"),
    };
    eprintln!("{}", bench.device);
    let (streams, [triad, dot]) = bench.streams()?;
    let forward = [streams, bench.grids()?, bench.bodies_and_rows()?].concat();
    bench.gradients()?;
    if !bench.is_small {
        let logarithms: f64 = forward.iter().map(|[ours, theirs]| (theirs / ours).ln()).sum();
        println!(
            "geometric mean of the forward workloads: {:.2}x",
            (logarithms / forward.len() as f64).exp()
        );
        println!("of a copy's bandwidth: triad {:.0}%, dot {:.0}%", 100.0 * triad, 100.0 * dot);
    }
    Ok(())
}
