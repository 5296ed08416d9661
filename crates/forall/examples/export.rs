//! Writes a kernel and its gradient as StableHLO into a folder, for python/example.py.

use forall::prelude::*;

/// How far a rod's temperature, after it has diffused, is from the one observed.
#[kernel]
fn misfit(start: &Array<f32, 1>, rate: f32, observed: &Array<f32, 1>, steps: usize) -> f32 {
    assert!(rate <= 0.5, "the scheme is unstable");
    let (mut u, mut next) = (start.clone(), start.clone());
    for _ in 0..steps {
        for [i] in forall(u.domain().shrink(1)) {
            next[i] = u[i] + rate * (u[i - 1] - 2.0 * u[i] + u[i + 1]);
        }
        std::mem::swap(&mut u, &mut next);
    }
    let mut total = 0.0;
    for i in forall(0..u.len()) {
        total += (u[i] - observed[i]).powi(2);
    }
    total
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder =
        std::path::PathBuf::from(std::env::args_os().nth(1).ok_or("usage: export FOLDER")?);
    // Only the shapes of the arrays matter, and the number of steps.
    let (rod, mut shadow) = (Array::full([64], 0.0), Array::full([64], 0.0));
    let kernel = misfit::call(&rod, 0.0, &rod, 25).code(Target::StableHlo)?;
    let gradient = misfit::diff(wrt(&rod, &mut shadow), wrt(0.0, &mut 0.0), &rod, 25)
        .grad()
        .code(Target::StableHlo)?;
    std::fs::create_dir_all(&folder)?;
    std::fs::write(folder.join("misfit.mlir"), kernel)?;
    Ok(std::fs::write(folder.join("misfit_gradient.mlir"), gradient)?)
}
