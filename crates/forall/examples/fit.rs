//! Recovers a rod's diffusivity from its temperatures at the end of a run, by Newton's method.

use forall::prelude::*;

type Rod = Array<f64, 1>;

const STEPS: usize = 2000;

#[kernel]
fn cooled(start: &Rod, diffusivity: f64) -> Rod {
    let (mut now, mut next) = (start.clone(), start.clone());
    for _ in checkpointed(0..STEPS, 16) {
        for i in forall(1..now.len() - 1) {
            next[i] = now[i] + diffusivity * (now[i - 1] - 2.0 * now[i] + now[i + 1]);
        }
        std::mem::swap(&mut now, &mut next);
    }
    now
}

#[kernel]
fn misfit(start: &Rod, measured: &Rod, diffusivity: f64) -> f64 {
    let (model, mut total) = (cooled(start, diffusivity), 0.0);
    for i in forall(0..model.len()) {
        total += (model[i] - measured[i]).powi(2);
    }
    total
}

fn main() -> forall::Result<()> {
    let device = Device::from_env()?;
    let start = Array::from_fn(&device, [200], |[i]| f64::from((80..120).contains(&i)))?;
    let mut rng = Rng::new(1, 0);
    let exact = cooled::run(&start, 0.23)?.to_vec()?;
    let noisy = exact.iter().map(|value| value + 0.002 * rng.normal::<f64>()).collect();
    let measured = Array::from_vec(&device, [200], noisy)?;

    let mut diffusivity = 0.1;
    for _ in 0..7 {
        // Along the direction 1, one call gives the first and the second derivative.
        let mut curvature = 1.0;
        let (value, slope) =
            misfit::diff(&start, &measured, wrt(diffusivity, &mut curvature)).hvp().run()?;
        println!("diffusivity {diffusivity:.5}: misfit {value:.6}");
        diffusivity -= slope / curvature;
    }
    assert!((diffusivity - 0.23).abs() < 0.002, "the fit has missed");
    Ok(())
}
