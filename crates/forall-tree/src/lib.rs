//! A kernel's body, as `#[kernel]` records it and lowering reads it.
//!
//! This crate is not public API: depend on `forall`.
//!
//! The macro has resolved locals and labels, and spelled out assertions, `match`, `&&`, `||` and
//! destructuring assignment. What only rustc knows is in a table of infos beside the tree. The tree
//! travels as bytes, because rustc would spend a third of a build on checking it as a constant.

#![forbid(unsafe_code)]

mod builtins;
mod families;
mod foreign;
mod platform;
mod tree;

pub use builtins::Builtin;
pub use families::{Family, is_number_method};
pub use foreign::{ForeignMethod, is_ndarray_function, maps_ndarray};
pub use platform::Platform;
pub use tree::*;
