//! What rustc has worked out about one instantiation of a kernel.

use std::any::TypeId;

use forall_ir::Constant;

use crate::Ty;
use crate::tree::Body;

/// One instantiation of a `#[kernel]` function.
#[derive(Clone, Copy)]
pub struct Kernel {
    pub id: TypeId,
    pub define: fn() -> Definition,
}

pub struct Definition {
    pub body: &'static Body,
    /// The type of the plain function's item.
    pub item: TypeId,
    pub infos: Vec<Info>,
}

pub enum Info {
    /// With its name in Rust.
    Type(Ty, &'static str),
    Len(usize),
    Flag(bool),
    Constant(Literal),
    /// The companion that goes by a callee's name, and the type of the item that is really called.
    Kernel(Kernel, TypeId),
    /// A callee that should be a built-in: the name of its item's type, and its result's type.
    Builtin(&'static str, Box<Info>),
    /// The name of the type of a function's item.
    Function(&'static str),
    Format(fn(&[Constant]) -> String),
}

/// The value of a constant.
pub enum Literal {
    Scalar(Constant),
    Tuple(Vec<Literal>),
    List(Vec<Literal>),
    Range(Box<[Literal; 2]>),
    /// Starts, then extents.
    Domain(Vec<Literal>),
    Ref(Box<Literal>),
}

/// Built-ins that are written as kernels, so that plain Rust and devices run the same code.
/// Each takes the start and the length of one axis of a domain first.
pub struct Library {
    pub shrink: Kernel,
    pub grow: Kernel,
    pub wrap: Kernel,
    pub clamp: Kernel,
}
