//! The `wgpu` device, for Vulkan, Metal and DirectX 12.
//!
//! This crate is not public API: depend on `forall`.
//!
//! `legalize` rewrites a planned GPU kernel until every operation exists in WGSL with Rust's
//! semantics. `wgsl` prints the result one instruction at a time, and `device` runs it. An
//! *adapter* is wgpu's name for a GPU with one of its drivers.

mod abilities;
mod device;
mod legalize;
mod listing;
#[cfg(test)]
mod text_tests;
mod wgsl;

pub use abilities::Abilities;
pub use device::{Wgpu, adapter_count, cut_a_dispatch_short};
pub use listing::{msl_listing, wgsl_listing};
