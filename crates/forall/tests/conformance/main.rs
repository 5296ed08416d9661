//! What every device must do: give the values and the panics of the plain function.
//!
//! A case is a `fn(device: &Device)` that its module lists in `cases!`.

// The kernels spell out on purpose what clippy would shorten or call a mistake.
#![allow(clippy::style, clippy::complexity, clippy::eq_op, clippy::reversed_empty_ranges)]
#![allow(clippy::mut_range_bound, clippy::misrefactored_assign_op, clippy::erasing_op)]
#![allow(clippy::never_loop)]

#[macro_use]
mod cases;
#[macro_use]
mod oracle;
#[cfg(feature = "wgpu")]
#[macro_use]
mod minimal;

mod accuracy;
mod associative;
mod blocking;
mod calls;
mod checked_plans;
mod closures;
mod collections;
mod control;
mod depth;
mod elements;
mod enums;
mod gpu_threads;
mod gpu_tiles;
mod grids;
mod host_functions;
mod host_programs;
mod host_reach;
mod impls;
mod iterators;
mod lanes;
mod long_bodies;
mod long_ranges;
mod long_sums;
mod loops;
mod memory;
mod memory_traffic;
mod names;
#[cfg(feature = "ndarray")]
mod ndarrays;
mod numbers;
mod panics;
mod parallel_iterators;
mod patterns;
mod plain_calls;
mod plans;
mod programs;
mod races;
mod races_on_data;
mod ragged;
mod records;
mod recursion;
mod reductions;
mod runs;
mod sorting;
mod statics;
mod std_traits;
mod stepping;
mod strings;
mod texts;
mod time_loops;
mod traits;
mod values;
mod vectors;
mod zips;
