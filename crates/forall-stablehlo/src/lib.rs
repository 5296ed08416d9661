//! Exports a function as a StableHLO module, specialized to the shapes and the integer arguments of
//! one call.
//!
//! This crate is not public API: depend on `forall`.
//!
//! `raise` turns loops over scalars into operations on whole tensors, the opposite of lowering.
//! `hlo` writes those operations as text, and `convention` wraps them in `@main` and a header.
//! `swaps` is an IR pass that runs before all of them.

pub mod cases;
mod convention;
mod hlo;
mod raise;
mod swaps;
#[cfg(test)]
mod text_tests;

pub use convention::{Export, export};
pub use hlo::needs_library;
pub use swaps::complete_rounds;
