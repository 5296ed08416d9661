//! The `wgpu` device, for Vulkan, Metal and DirectX 12.
//!
//! This crate is not public API: depend on `forall`.
//!
//! `legalize` rewrites a kernel of the GPU plan until it has only what WGSL does as Rust would. `wgsl`
//! prints that one for one, and `device` runs it.

mod abilities;
mod device;
mod legalize;
mod listing;
mod wgsl;

pub use abilities::Abilities;
pub use device::{Wgpu, adapter_count, cut_a_dispatch_short};
pub use listing::{msl_listing, wgsl_listing};
