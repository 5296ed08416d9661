//! The `cuda` device, which needs NVIDIA's driver and no toolkit.
//!
//! This crate is not public API: depend on `forall`.
//!
//! `lower` turns a kernel of the GPU plan into machine-level IR, `ptx` has LLVM compile that, and
//! `device` hands it to the driver.

mod card;
mod device;
mod lower;
mod ptx;
#[cfg(test)]
mod text_tests;

pub use card::Card;
pub use device::{Cuda, address, card_count};
pub use ptx::ptx_listing;
