//! forall's intermediate representation, with its analyses and passes.
//!
//! This crate is not public API: depend on `forall`.
//!
//! A [`Function`] is typed SSA in structured [`Region`]s. A region runs from top to bottom and is
//! left only at its end or by a failure: there are no jumps. [`Op`] specifies each operation.
//! A value is visible after its definition, in its region and in those nested inside it.
//! Constants have no definition and are visible everywhere.

#![forbid(unsafe_code)]

pub mod analysis;
mod builder;
mod combiner;
mod derivative;
pub mod eval;
mod fault;
mod fold;
mod function;
mod gpu;
mod groups;
mod half;
mod host;
mod level;
mod location;
mod math;
mod op;
mod parameter;
pub mod passes;
mod plain;
mod races;
mod rewrite;
mod scalar;
mod service;
mod shared;
mod table;
mod term;
pub mod text;
mod types;
mod verify;

pub use builder::Builder;
pub use combiner::{Combiner, Contribution};
pub use derivative::{
    Access, DerivativeOp, EnumShadow, HalfShadow, InnerDerivative, InnerKind, OpaqueCall, Setting,
    Shadow, Wrt,
};
pub use fault::{Fault, FaultKind};
pub use function::{Flow, Function, Inst, Region, Value, ValueList, ValueTable};
pub use gpu::{GpuId, GpuOp, WordAccess};
pub use half::{HalfFormat, HalfOp};
pub use host::{HostFunction, Message};
pub use level::Level;
pub use location::{Loc, Location, interned};
pub use math::MathOp;
pub use op::{
    Accumulation, Atomic, BinaryOp, CompareOp, Forall, Launch, MachineOp, Mode, NoteSite, Op,
    ReadKind, TapeSite, UnaryOp,
};
pub use parameter::Parameter;
pub use plain::{Borrow, Borrowed, PlainFunction};
pub use races::{
    GuardedPair, Inspections, LastingVerdicts, RaceGuard, RaceReport, Site, StampLayout, Verdicts,
};
pub use rewrite::{Identity, Rewrite, Rewriter};
pub use scalar::{Class, Constant, Precision, Scalar};
pub use service::Service;
pub use shared::Shared;
pub use table::Table;
pub use term::{Operand, Term, Terms};
pub use types::{ArrayType, Field, Growth, InnerAxis, Type};
pub use verify::{Verified, verify};
