//! Multiplies matrices with one function: as plain Rust, and as a kernel.

use std::time::{Duration, Instant};

use forall::Result;
use forall::prelude::*;

#[kernel]
fn matmul<T: Float>(out: &mut Array<T, 2>, a: &Array<T, 2>, b: &Array<T, 2>) {
    assert_eq!(a.shape()[1], b.shape()[0], "matrix size mismatch");
    for [i, j] in forall(out.domain()) {
        let mut sum = T::zero();
        for k in 0..a.shape()[1] {
            sum += a[[i, k]] * b[[k, j]];
        }
        out[[i, j]] = sum;
    }
}

/// The time of the first run, and the best of six, unless they are slow.
fn time(mut run: impl FnMut() -> Result<()>) -> Result<(Duration, Duration)> {
    let mut once = || {
        let start = Instant::now();
        run().map(|()| start.elapsed())
    };
    let first = once()?;
    let more = if first < Duration::from_secs(1) { 5 } else { 0 };
    Ok((first, (0..more).try_fold(first, |best, _| once().map(|time| best.min(time)))?))
}

fn main() -> Result<()> {
    let device = Device::from_env()?;
    // A debug build's plain function would take most of a minute for the larger side.
    let side = if cfg!(debug_assertions) { 128 } else { 512 };
    for [rows, inner, columns] in [[256, 123, 45], [side; 3]] {
        let a = Array::from_fn(&Device::cpu(), [rows, inner], |[i, k]| {
            ((i + 3 * k) % 17) as f32 / 7.0
        })?;
        let b = Array::from_fn(&Device::cpu(), [inner, columns], |[k, j]| {
            ((5 * k + j) % 13) as f32 / 3.0
        })?;
        let mut expected = Array::zeros(&Device::cpu(), [rows, columns])?;
        let (_, plain) = time(|| {
            matmul(&mut expected, &a, &b);
            Ok(())
        })?;

        let (a, b) = (a.to(&device)?, b.to(&device)?);
        let mut out = Array::zeros(&device, [rows, columns])?;
        let (first, kernel) = time(|| matmul::run(&mut out, &a, &b))?;

        assert!(out.to_vec()? == expected.to_vec()?, "the kernel and the plain function differ");
        println!(
            "{rows}x{inner} by {inner}x{columns}: plain {plain:.2?}, kernel {kernel:.2?} (first call {first:.2?}), equal results"
        );
    }
    println!("on {device}");
    Ok(())
}
