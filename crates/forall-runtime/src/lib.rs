//! What forall's devices have in common, and the `check` device.
//!
//! This crate is not public API: depend on `forall`.

mod buffer;
pub mod cache;
mod device;
mod far;
mod frame;
mod interpreter;
mod loan;
mod memo;
mod mirror;
mod notes;
mod output;
mod pages;
mod plain;
mod reservation;
mod room;
mod spares;
mod stack;
mod tape;

pub use buffer::{ALIGNMENT, Buffer, byte_size, copying};
pub use device::{Backend, Executable};
pub use far::Published;
pub use frame::{ArrayWords, Frame, Words, push_scalar, take_scalar, word_count};
pub use interpreter::{Argument, Axes, Check, Grid, Interpreter, Offload, simulate};
pub use loan::{Loan, Visit};
pub use memo::Memo;
pub use mirror::{Memory, Mirror, Remote};
pub use output::{MOST_PRINTS, Output};
use pages::Newest;
pub use plain::call_rust;
pub use room::{HEAP_BYTES, Room};
pub use stack::{with_deep_stack, with_room_for_plain_calls};
pub use tape::Tape;
