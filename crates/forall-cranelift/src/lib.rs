//! Turns forall's machine-level IR into code through Cranelift.
//!
//! This crate is not public API: depend on `forall`.

mod helpers;
mod jit;
mod translate;

pub use jit::{Code, load};
