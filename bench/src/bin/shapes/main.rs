//! Times five kernels of other shapes than the peers' workloads, each beside its twin in C with OpenMP.
//! `shapes [NAME…]` needs gcc.

mod kernels;

use std::error::Error;
use std::ffi::c_void;
use std::process::Command;
use std::time::{Duration, Instant};

use forall::prelude::*;
use libloading::Library;

use kernels::{boltzmann, filter, kmeans, reaction, tridiagonal};

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

const ROUNDS: usize = 5;
const SAMPLES: usize = 10;

fn compile_twins() -> Outcome<Library> {
    let library = std::env::current_exe()?.with_file_name("libtwins.so");
    let status = Command::new("gcc")
        .args(["-O3", "-march=native", "-ffast-math", "-fopenmp", "-shared", "-fPIC", "-o"])
        .arg(&library)
        .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/src/bin/shapes/twins.c"))
        .status()?;
    if !status.success() {
        return Err("gcc cannot compile the twins".into());
    }
    // SAFETY: it is the library that has just been compiled.
    Ok(unsafe { Library::new(library) }?)
}

fn seconds(run: &mut dyn FnMut() -> forall::Result<()>, samples: usize) -> Outcome<f64> {
    // Lets the other side's threads fall asleep.
    std::thread::sleep(Duration::from_millis(50));
    (0..samples).try_fold(f64::INFINITY, |best, _| {
        let start = Instant::now();
        run()?;
        Ok(best.min(start.elapsed().as_secs_f64()))
    })
}

fn address<T: Value + Copy, const N: usize>(array: &Array<T, N>) -> *mut c_void {
    array.as_slice().as_ptr().cast_mut().cast()
}

struct Bench {
    twins: Library,
    name: String,
}

impl Bench {
    /// The twin takes `outputs` like those of `kernel`, then `inputs`, then `sizes`.
    fn compare<T: Value + Copy + Into<f64>, const N: usize, const K: usize>(
        &self,
        mut outputs: [Array<T, N>; K],
        inputs: &[*mut c_void],
        sizes: &[usize],
        kernel: impl Fn(&mut [Array<T, N>; K]) -> forall::Result<()>,
    ) -> Outcome {
        let mut expected = outputs.clone();
        let arrays = expected.iter_mut().map(|array| array.as_mut_slice().as_mut_ptr().cast());
        let arrays: Vec<*mut c_void> = arrays.chain(inputs.iter().copied()).collect();
        // SAFETY: every twin has this signature.
        let twin = unsafe {
            self.twins.get::<extern "C" fn(*const *mut c_void, *const usize)>(&self.name)
        }?;
        let mut theirs = || {
            twin(arrays.as_ptr(), sizes.as_ptr());
            Ok(())
        };
        let mut ours = || kernel(&mut outputs);

        let (first, mut best) = (seconds(&mut ours, 1)?, [f64::INFINITY; 2]);
        for _ in 0..ROUNDS {
            best = [
                best[0].min(seconds(&mut ours, SAMPLES)?),
                best[1].min(seconds(&mut theirs, SAMPLES)?),
            ];
        }
        for (found, expected) in outputs.iter().zip(&expected) {
            let pairs = found.as_slice().iter().zip(expected.as_slice());
            let agreeing = pairs.filter(|&(&a, &b)| (a.into() - b.into()).abs() < 1e-5).count();
            // Rounding may decide which of two centres is nearer.
            if found.len() - agreeing > found.len() / 100_000 {
                return Err(format!("{}: the results differ", self.name).into());
            }
        }
        let [first, ours, theirs] = [first, best[0], best[1]].map(|seconds| 1e3 * seconds);
        println!(
            "{:12} forall {ours:6.2} ms (first call {first:4.0})  C {theirs:6.2} ms  {:.2}x",
            self.name,
            theirs / ours
        );
        Ok(())
    }

    fn run(&self) -> Outcome {
        let (cpu, rng) = (&Device::cpu(), &mut Rng::new(1, 0));
        match &*self.name {
            "reaction" => {
                let [u, v] =
                    [(); 2].map(|()| Array::from_fn(cpu, [1000; 2], |_| rng.uniform::<f32>()));
                let (u, v) = (u?, v?);
                self.compare(
                    [u.clone(), v.clone()],
                    &[address(&u), address(&v)],
                    &[1000],
                    |[a, b]| reaction::run(a, b, &u, &v),
                )
            }
            "filter" => {
                let image =
                    Array::from_fn(cpu, [2000; 2], |_| (256.0 * rng.uniform::<f32>()) as u8)?;
                let weights = Array::from_fn(cpu, [5; 2], |at| {
                    at.map(|k| [1, 4, 6, 4, 1][k]).iter().product()
                })?;
                self.compare(
                    [image.clone()],
                    &[address(&image), address(&weights)],
                    &[2000],
                    |[out]| filter::run(out, &image, &weights),
                )
            }
            "boltzmann" => {
                let f =
                    Array::from_fn(cpu, [9, 1000, 1000], |_| 0.1 + 0.01 * rng.uniform::<f32>())?;
                self.compare([f.clone()], &[address(&f)], &[1000], |[next]| {
                    boltzmann::run(next, &f, 1.2)
                })
            }
            "kmeans" => {
                let sizes @ [n, count, dimensions] = [200_000, 32, 16];
                let points = Array::from_fn(cpu, [n, dimensions], |_| rng.uniform::<f32>())?;
                let centres = Array::from_fn(cpu, [count, dimensions], |_| rng.uniform::<f32>())?;
                self.compare(
                    [Array::zeros(cpu, [n])?],
                    &[address(&points), address(&centres)],
                    &sizes,
                    |[nearest]| kmeans::run(nearest, &points, &centres),
                )
            }
            "tridiagonal" => {
                let sizes = [4000, 250];
                let mut band =
                    |least: f64| Array::from_fn(cpu, sizes, |_| least + rng.uniform::<f64>());
                let bands @ [low, middle, high, b] =
                    &[band(0.0)?, band(3.0)?, band(0.0)?, band(0.0)?];
                self.compare([b.clone()], &bands.each_ref().map(address), &sizes, |[x]| {
                    tridiagonal::run(x, low, middle, high, b)
                })
            }
            name => Err(format!("there is no kernel {name}").into()),
        }
    }
}

fn main() -> Outcome {
    let mut names: Vec<String> = std::env::args().skip(1).collect();
    if names.is_empty() {
        names =
            ["reaction", "filter", "boltzmann", "kmeans", "tridiagonal"].map(str::to_owned).into();
    }
    let mut bench = Bench { twins: compile_twins()?, name: String::new() };
    for name in names {
        bench.name = name;
        bench.run()?;
    }
    // OpenMP's threads still run its code.
    std::mem::forget(bench);
    Ok(())
}
