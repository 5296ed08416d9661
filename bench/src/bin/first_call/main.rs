//! Times the first call of real programs, each in a process of its own: with an empty cache, and again.
//!
//! `first_call [ROUNDS]` prints the best of the rounds. `first_call NAME` makes one call in this process.

// The programs are written as their users would write them.
#![allow(clippy::needless_range_loop, clippy::redundant_closure, clippy::identity_op)]

mod algebra;
mod diffmpm;
mod multigrid;
mod ocean;
mod stress;
mod weno3d;

use std::error::Error;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

type Workload = fn() -> forall::Result<()>;

const WORKLOADS: &[(&str, Workload)] = &[
    ("ocean", ocean::value),
    ("ocean_gradient", ocean::gradient),
    ("weno3d", weno3d::value),
    ("multigrid", multigrid::value),
    ("diffmpm_gradient", diffmpm::gradient),
    ("local_matrices_gradient", stress::local_matrices),
    ("large_static", stress::large_static),
    ("stores_20", stress::small::stores),
    ("stores_200", stress::large::stores),
    ("local_arrays_10_gradient", stress::small::local_arrays),
    ("local_arrays_100_gradient", stress::large::local_arrays),
];

/// Prints the seconds that `call` takes.
fn timed(call: impl FnOnce() -> forall::Result<()>) -> forall::Result<()> {
    let start = Instant::now();
    call()?;
    println!("{}", start.elapsed().as_secs_f64());
    Ok(())
}

fn in_a_new_process(name: &str, cache: &Path) -> Result<f64, Box<dyn Error>> {
    let mut command = Command::new(std::env::current_exe()?);
    let output = command.arg(name).env("FORALL_CACHE", cache).output()?;
    if !output.status.success() {
        return Err(String::from_utf8_lossy(&output.stderr).into());
    }
    Ok(String::from_utf8(output.stdout)?.trim().parse()?)
}

fn main() -> Result<(), Box<dyn Error>> {
    let argument = std::env::args().nth(1).unwrap_or("3".to_owned());
    if let Some((_, workload)) = WORKLOADS.iter().find(|(name, _)| *name == argument) {
        return Ok(workload()?);
    }
    println!("{:26} {:>12} {:>15}", "seconds", "empty cache", "second process");
    for (name, _) in WORKLOADS {
        let mut best = [f64::INFINITY; 2];
        for _ in 0..argument.parse()? {
            let cache = tempfile::tempdir()?;
            for best in &mut best {
                *best = best.min(in_a_new_process(name, cache.path())?);
            }
        }
        println!("{name:26} {:12.3} {:15.3}", best[0], best[1]);
    }
    Ok(())
}
