//! What rustc has worked out about one instantiation of a kernel.

use std::any::TypeId;
use std::sync::{LazyLock, Mutex, PoisonError};

use forall_ir::Constant;

use crate::Ty;
use forall_tree::{Body, LocalId};
use rustc_hash::FxHashMap;

/// One instantiation of a `#[kernel]` function.
#[derive(Clone, Copy)]
pub struct Kernel {
    pub id: TypeId,
    pub define: fn() -> Definition,
}

pub struct Definition {
    pub body: &'static Body,
    pub file: &'static str,
    pub checks_overflow: bool,
    /// The type of the plain function's item.
    pub item: TypeId,
    pub shadowing: Shadowing,
    pub infos: Vec<Info>,
    /// Those that are generic, and so cannot be registered.
    pub overlays: Vec<Overlay>,
}

/// Of a trait's method: whether the type has a method of its own with the same name.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shadowing {
    No,
    Yes,
    /// The `impl` is too generic to tell.
    Unknown,
}

/// Decodes each body once, and keeps it for as long as the program keeps its bytes.
pub fn body_of(bytes: &'static [u8]) -> &'static Body {
    static BODIES: LazyLock<Mutex<FxHashMap<usize, &'static Body>>> = LazyLock::new(Mutex::default);
    let mut bodies = BODIES.lock().unwrap_or_else(PoisonError::into_inner);
    bodies.entry(bytes.as_ptr().addr()).or_insert_with(|| Box::leak(Box::new(Body::decode(bytes))))
}

/// What an [`Overlay`] stands in for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Body,
    Derivative,
    Adjoint,
}

/// A function that another item attaches to a kernel.
#[derive(Clone, Copy)]
pub struct Overlay {
    pub kernel: Kernel,
    pub role: Role,
    /// The kind of device, or `None` for all.
    pub on: Option<&'static str>,
    pub is_consistent: bool,
}

pub enum Info {
    /// There is nothing to tell: no overload, or a type that is no `Value`.
    None,
    /// With its name in Rust.
    Type(Ty, &'static str),
    Len(usize),
    Local(LocalId),
    Flag(bool),
    Constant(Ty, Literal),
    /// What a function without parameters returns.
    Nullary(fn() -> (Ty, Literal)),
    /// An operator's.
    Overload(Kernel),
    /// Whether a type's `Clone` or comparisons treat it part by part, as the derived ones do.
    IsStructural(fn() -> bool),
    /// The type of the item that a path names, its name, and the kernel that goes by that path.
    Function {
        item: TypeId,
        path: &'static str,
        kernel: Option<Kernel>,
    },
    /// The kernel that goes by a method's name, and what is known of the receiver's type.
    Method {
        kernel: Option<Kernel>,
        /// Whether it is known by name, so that Rust sees its own methods.
        is_concrete: bool,
        is_primitive: bool,
    },
    Format(fn(&[Constant]) -> String),
    Host {
        run: fn(&[Constant]) -> Literal,
        result: Ty,
    },
}

/// A value on the host, whose meaning depends on its [`Ty`]. References are left out.
#[derive(Clone, Debug, PartialEq)]
pub enum Literal {
    Scalar(Constant),
    Parts(Vec<Literal>),
    Variant(usize, Vec<Literal>),
}

/// What lowering needs from outside a kernel's own calls.
pub struct Library {
    /// The kind of device that the kernel is for, which chooses overlays.
    pub device: &'static str,
    /// The registered overlays of a kernel.
    pub overlays: fn(TypeId) -> Vec<Overlay>,
    /// The text that has these words.
    pub show_text: fn(&[Constant]) -> String,
    /// These four are built-ins that are written as kernels, so that plain Rust and devices run the
    /// same code. Each takes the start and the length of one axis of a domain first.
    pub shrink: Kernel,
    pub grow: Kernel,
    pub wrap: Kernel,
    pub clamp: Kernel,
}
