//! Exports a function, for the shapes and the integers of one call, as a module of StableHLO.
//!
//! This crate is not public API: depend on `forall`.
//!
//! `raise` turns the IR into operations on whole tensors, `hlo` writes those, and `convention` puts
//! `@main` and the header around them.

pub mod cases;
mod convention;
mod hlo;
mod raise;
mod swaps;

pub use convention::{Export, export};
pub use hlo::needs_library;
pub use swaps::complete_rounds;
