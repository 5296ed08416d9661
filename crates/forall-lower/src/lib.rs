//! Lowers a kernel's typed syntax tree to IR.
//!
//! This crate is not public API: depend on `forall`.
//!
//! rustc has checked the program, so lowering needs no types beyond those of its leaves: it runs the
//! tree on symbolic values. Tuples, references and domains exist only here. Every mutable variable
//! becomes IR variables or a local array, and every jump becomes a flag.

#![forbid(unsafe_code)]

mod builtins;
mod calls;
mod control;
mod entry;
mod expr;
mod host;
mod indexing;
mod info;
mod iterators;
mod limits;
mod loops;
mod lowerer;
mod memory;
pub mod messages;
mod operators;
mod parameters;
mod patterns;
mod place;
mod pointers;
mod records;
mod rules;
mod shadows;
pub mod text;
mod ty;
mod val;

pub use entry::{Derivatives, Direction, Entry, lies_in_memory, lower, parameters};
pub use forall_ir::Access;
pub use info::{Definition, Info, Kernel, Library, Literal, Overlay, Role, Shadowing, body_of};
pub use records::parts_of;
pub use ty::{Adt, EnumTy, OPTION, ORDERING, RESULT, SMALL_AGGREGATE, Tag, Ty, Variant};
