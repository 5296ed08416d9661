//! Other crates' types and functions give in kernels what the real ones give. `tools/glam_methods.py` has glam's methods.

// The tests spell out each form of an operator on purpose.
#![allow(clippy::style, clippy::complexity)]

#[macro_use]
mod oracle;

/// `same!` for each of several closures, and a report of all that differ.
macro_rules! all_same {
    ($(|$($($word:ident)+: $ty:ty),*| $body:expr;)*) => {{
        let outcomes = [$((stringify!($body), same!(|$($($word)+: $ty),*| $body))),*];
        let faults = outcomes.into_iter().filter_map(|(body, outcome)| Some(format!("{body}: {}\n", outcome.err()?)));
        let report = String::from_iter(faults);
        assert!(report.is_empty(), "{report}");
    }};
}

mod complex;
mod decompositions;
#[path = "../common/devices.rs"]
mod devices;
mod glam_operators;
mod glam_samples;
mod half_shadows;
mod half_slopes;
mod half_values;
mod libm_functions;
mod nalgebra_geometry;
mod nalgebra_matrices;
mod nalgebra_samples;
mod own_mirrors;
mod parallel;
mod repeated_values;

/// The simulated GPU is an interpreter, so `check` would add nothing.
fn devices() -> Vec<forall::Device> {
    devices::devices().into_iter().filter(|device| device.name() != "check").collect()
}
