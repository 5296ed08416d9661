//! How time grows with a problem's size, with the number of loops, and with a kernel's length.

use std::time::Instant;

use forall::Result;
use forall::prelude::*;

#[kernel(fast_math)]
fn matmul(out: &mut Array<f32, 2>, a: &Array<f32, 2>, b: &Array<f32, 2>) {
    for [i, j] in forall(out.domain()) {
        let mut sum = 0.0;
        for k in 0..a.shape()[1] {
            sum += a[[i, k]] * b[[k, j]];
        }
        out[[i, j]] = sum;
    }
}

#[kernel(fast_math)]
fn heat3d(v: &mut Array<f64, 3>, next: &mut Array<f64, 3>, steps: usize) {
    for _ in 0..steps {
        for [i, j, k] in forall(v.domain().shrink(1)) {
            let across = v[[i - 1, j, k]] + v[[i + 1, j, k]] + v[[i, j - 1, k]] + v[[i, j + 1, k]];
            let around = across + v[[i, j, k - 1]] + v[[i, j, k + 1]];
            next[[i, j, k]] = v[[i, j, k]] + 0.1 * (around - 6.0 * v[[i, j, k]]);
        }
        std::mem::swap(v, next);
    }
}

#[kernel]
fn decay(x: &mut [f32], steps: usize) {
    for _ in 0..steps {
        for i in forall(0..x.len()) {
            x[i] = 0.5 * x[i] + 1.0;
        }
    }
}

/// Ten operations, with a checked load and a branch among them.
#[kernel]
fn ten(x: &[f32], (at, sum): (usize, f32)) -> (usize, f32) {
    let mixed = (sum * x[at] + 0.5) * sum - 1.0;
    (at + 1, if mixed.abs() < 2.0 { mixed } else { -sum })
}

/// Each function is the one before it, twice.
macro_rules! doublings {
    ($last:ident) => {};
    ($half:ident $whole:ident $($rest:ident)*) => {
        #[kernel]
        fn $whole(x: &[f32], state: (usize, f32)) -> (usize, f32) {
            $half(x, $half(x, state))
        }
        doublings!($whole $($rest)*);
    };
}
doublings!(ten of20 of40 of80 of160 of320 of640 of1280 of2560 of5120);

#[kernel]
fn long<const OPERATIONS: usize>(out: &mut [f32], x: &[f32]) {
    for i in forall(0..out.len()) {
        (_, out[i]) = match OPERATIONS {
            10 => ten(x, (i, 1.0)),
            640 => of640(x, (i, 1.0)),
            1280 => of1280(x, (i, 1.0)),
            2560 => of2560(x, (i, 1.0)),
            _ => of5120(x, (i, 1.0)),
        };
    }
}

fn seconds(samples: usize, mut run: impl FnMut() -> Result<()>) -> Result<f64> {
    (0..samples).try_fold(f64::INFINITY, |best, _| {
        let start = Instant::now();
        run()?;
        Ok(best.min(start.elapsed().as_secs_f64()))
    })
}

fn sizes(cpu: &Device) -> Result<()> {
    for n in [127, 509, 512, 1024, 1103] {
        let a = Array::from_fn(cpu, [n, n], |[i, j]| (i ^ j) as f32)?;
        let (b, mut out) = (a.clone(), a.clone());
        let best = seconds(30, || matmul::run(&mut out, &a, &b))?;
        println!("matmul {n:4}: {:5.0} GFLOP/s", 2e-9 * (n as f64).powi(3) / best);
    }
    for n in [67, 127, 130, 258, 279] {
        let mut v = Array::from_fn(cpu, [n; 3], |[i, j, k]| (i ^ j ^ k) as f64)?;
        let mut next = v.clone();
        let best = seconds(10, || heat3d::run(&mut v, &mut next, 10))?;
        println!(
            "heat3d {n:4}: {:5.2} ns for a cell and step",
            1e8 * best / (n as f64 - 2.0).powi(3)
        );
    }
    Ok(())
}

/// A loop's overhead is its time on all threads, less that of one thread's share without threads.
fn time_loop() -> std::result::Result<(), Box<dyn std::error::Error>> {
    const STEPS: usize = 2000;
    let (threads, alone) =
        (rayon::current_num_threads(), rayon::ThreadPoolBuilder::new().num_threads(1).build()?);
    let step = |len: usize| {
        let mut x = Array::<f32, 1>::zeros(&Device::cpu(), [len])?;
        seconds(20, || decay::run(x.as_mut_slice(), STEPS)).map(|best| 1e6 * best / STEPS as f64)
    };
    for len in [64, 1 << 15, 1 << 17] {
        let (all, share) = (step(len)?, alone.install(|| step(len / threads))?);
        println!("time loop over {len:6}: {all:5.2} µs a step, {:5.2} of it overhead", all - share);
    }
    Ok(())
}

fn first_call<const OPERATIONS: usize>() -> Result<()> {
    let first = seconds(1, || long::run::<OPERATIONS>(&mut [0.0; 64], &[1.0; 1024]))?;
    println!("first call of {OPERATIONS:4} operations: {:4.0} ms", 1e3 * first);
    Ok(())
}

fn main() -> std::result::Result<(), Box<dyn std::error::Error>> {
    for call in [
        first_call::<10>,
        first_call::<640>,
        first_call::<1280>,
        first_call::<2560>,
        first_call::<5120>,
    ] {
        call()?;
    }
    sizes(&Device::cpu())?;
    time_loop()
}
