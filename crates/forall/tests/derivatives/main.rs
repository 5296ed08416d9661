//! Derivatives on every device, against finite differences of the plain function.

// The kernels spell out on purpose what clippy would shorten.
#![allow(clippy::style, clippy::complexity)]

#[path = "../conformance/cases.rs"]
#[macro_use]
mod cases;
#[macro_use]
mod oracle;

/// Finite differences need `f64`. The conformance suite has gradients in `f32`.
#[cfg(feature = "wgpu")]
macro_rules! cases_without_f64 {
    ($($case:ident)*) => {};
}

/// For programs that take long to compile, and have nothing particular to a vector width.
macro_rules! cases_on_few_devices {
    ($($case:ident),*) => {
        cases!(cpu = "cpu": $($case)*);
        cases!(check_gpu = "check-gpu": $($case)*);
    };
}

mod arguments;
mod associative;
mod checking;
mod checkpoints;
mod closures;
mod code;
mod collections;
mod control;
mod enums;
mod errors;
mod expressions;
mod inner;
mod limits;
mod loops;
mod math;
mod memory;
#[cfg(feature = "ndarray")]
mod ndarrays;
mod outside_libraries;
mod pitfalls;
mod plain_calls;
mod reductions;
mod rules;
mod solvers;
mod ties;
