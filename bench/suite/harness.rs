//! Inputs, timing and checksums, as every side of the suite has them.

use forall::Result;
use forall::prelude::*;

pub use crate::inputs::{list, noise};

pub struct Arguments {
    pub workload: String,
    pub action: String,
}

impl Arguments {
    /// Whether to run this workload. It is only named if the program is to list them.
    pub fn select(&self, name: &str) -> bool {
        if self.workload == "list" {
            println!("{name}");
        }
        self.workload == name
    }
}

macro_rules! time {
    ($arguments:expr, $call:expr) => {
        match $arguments.action.as_str() {
            "explain" => return Ok(println!("{}", $call.explain()?)),
            "ir" => return Ok(println!("{}", $call.code(Target::Ir)?)),
            "asm" => return Ok(println!("{}", $call.code(Target::Asm)?)),
            runs => {
                for _ in 0..runs.parse().expect("RUNS is a number") {
                    let start = std::time::Instant::now();
                    $call.run()?;
                    println!("time {:e}", start.elapsed().as_secs_f64());
                }
            }
        }
    };
}
pub(crate) use time;

/// Prints the best time of a function whose gradient has just been timed.
pub fn time_forward<T>(mut run: impl FnMut() -> Result<T>) -> Result<()> {
    let mut best = f64::INFINITY;
    for _ in 0..5 {
        let start = std::time::Instant::now();
        run()?;
        best = best.min(start.elapsed().as_secs_f64());
    }
    println!("forward {best:e}");
    Ok(())
}

pub fn field<T: Float, const N: usize>(
    shape: [usize; N],
    seed: u32,
    low: f64,
    high: f64,
) -> Result<Array<T, N>> {
    let elements = (0..shape.iter().product()).map(|i| T::of(noise(i, seed, low, high)));
    Array::from_vec(&Device::cpu(), shape, elements.collect())
}

/// Prints a sum with random signs, and how far a relative error of `tolerance` would move it.
pub fn check<T: Into<f64>>(output: impl IntoIterator<Item = T>, tolerance: f64) {
    let (mut sum, mut squares) = (0.0, 0.0);
    for (i, x) in output.into_iter().map(T::into).enumerate() {
        sum += x * noise(i, 99, -1.0, 1.0);
        squares += x * x;
    }
    println!("check {sum:e} {:e}", tolerance * squares.sqrt());
}
