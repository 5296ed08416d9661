//! What forall's devices have in common, and the `check` device.
//!
//! This crate is not public API: depend on `forall`.

mod buffer;
mod device;
mod frame;
mod interpreter;
mod output;
mod spares;
mod tape;

pub use buffer::{Buffer, byte_size};
pub use device::{Backend, Executable};
pub use frame::{ArrayWords, Frame, Words, push_scalar, take_scalar, word_count};
pub use interpreter::{Check, Interpreter};
pub use output::Output;
pub use tape::Tape;
