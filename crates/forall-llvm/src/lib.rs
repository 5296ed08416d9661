//! Turns forall's machine-level IR into LLVM IR, and that into code.
//!
//! This crate is not public API: depend on `forall`.
//!
//! LLVM is loaded at run time and fed text in the syntax of version 19, which later versions read
//! too. It ends the process on input that it cannot compile, so [`emit`] takes only verified
//! functions and uses only operations that every target selects, and LLVM verifies the text again.

mod api;
mod compile;
mod discover;
mod emit;
mod helpers;
mod jit;
#[cfg(test)]
mod tests;

pub use compile::{Effort, Llvm, Machine};
pub use emit::{Convention, emit};
pub use jit::{Code, Symbol};
