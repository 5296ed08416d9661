//! Lowers a kernel's typed syntax tree to IR.
//!
//! This crate is not public API: depend on `forall`.
//!
//! rustc has checked the program, so lowering needs no types beyond those of its leaves: it runs the
//! tree on symbolic values. Tuples, references and domains exist only here. Every mutable variable
//! becomes IR variables or a local array, and every jump becomes a flag.

#![forbid(unsafe_code)]

mod array_names;
mod associative;
mod builtins;
mod calls;
mod clones;
pub mod collections;
mod comparisons;
mod control;
mod derivatives;
mod entry;
mod enum_shadows;
mod expr;
mod host;
mod hosted;
mod impls;
mod indexing;
mod info;
mod iterators;
mod limits;
mod literal;
mod loops;
mod lowerer;
mod memory;
pub mod messages;
mod methods;
mod mirrors;
pub mod ndarray;
mod operators;
mod panics;
mod parameters;
mod patterns;
mod place;
mod plain;
mod pointers;
mod records;
mod recursion;
mod regions;
mod rules;
mod shadows;
mod strings;
pub mod text;
mod ty;
mod val;
mod vectors;

pub use derivatives::ShortForm;
pub use entry::{Derivatives, Direction, Entry, lies_in_memory, lower, parameters, results};
pub use forall_ir::Access;
pub use forall_tree::Platform;
pub use hosted::Hosted;
pub use impls::{Impls, Trait};
pub use info::{
    Bounded, Candidate, Definition, Info, Kernel, Library, Method, Overlay, Plain, PlainSignature,
    Receiver, Returned, Role, Shadowing, body_of,
};
pub use literal::Literal;
pub use mirrors::{MirrorBody, MirrorParam, MirrorSource, mirror_key};
pub use records::parts_of;
pub use ty::{Adt, EnumTy, NEVER, OPTION, ORDERING, RESULT, SMALL_AGGREGATE, Tag, Ty, Variant};
