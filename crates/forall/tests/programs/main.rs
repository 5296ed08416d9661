//! Simulation codes as people write them, on every device: their values, and their gradients against differences.

#![allow(clippy::needless_range_loop)]

#[path = "../conformance/cases.rs"]
#[macro_use]
mod cases;

/// The conformance suite runs on an adapter without `f64`.
#[cfg(feature = "wgpu")]
macro_rules! cases_without_f64 {
    ($($case:ident)*) => {};
}

mod la;
mod mpm;
mod ocean;
#[cfg(feature = "ndarray")]
mod ocean_on_ndarray;
#[cfg(feature = "ndarray")]
mod portable;
mod sph;
mod trace;
mod trials;

/// `plain` takes a step along the direction in which the gradient has this `slope`.
#[track_caller]
fn assert_slope(slope: f64, step: f64, tolerance: f64, plain: impl Fn(f64) -> f64) {
    let difference = (plain(step) - plain(-step)) / (2.0 * step);
    assert!(
        slope != 0.0 && (slope - difference).abs() <= tolerance * slope.abs(),
        "{slope} is not {difference}"
    );
}
