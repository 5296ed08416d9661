//! Programs that a model wrote as plain Rust, without the manual, and that did not run at the first try once they were marked.

mod actuarial;
mod audio;
mod chemical_engineering;
mod computational_geometry;
#[cfg(feature = "ndarray")]
mod demography;
#[cfg(feature = "ndarray")]
mod econometrics;
mod logistics;
#[cfg(feature = "ndarray")]
mod metallurgy;
mod particle_physics;
mod pharmacokinetics;
mod process_control;
mod proteomics;
mod record_linkage;
mod reliability_engineering;
#[cfg(feature = "ndarray")]
mod remote_sensing;
mod retail_analytics;
#[cfg(feature = "ndarray")]
mod speech_recognition;
mod wind_energy;

fn close(a: f64, b: f64) -> bool {
    (a - b).abs() <= 1e-9 * a.abs().max(b.abs()) + 1e-12
}
