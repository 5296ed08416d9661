//! What rustc has worked out about one instantiation of a kernel.

use std::any::TypeId;
use std::sync::{LazyLock, Mutex, PoisonError};

use forall_ir::{Constant, Fault, Function, InnerDerivative};

use crate::{Adt, Literal, MirrorBody, MirrorSource, Ty};
use forall_tree::{Body, LocalId, Platform};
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
    pub is_debug_build: bool,
    /// The type of the plain function's item.
    pub item: TypeId,
    pub shadowing: Shadowing,
    pub infos: Vec<Info>,
    /// Those that are generic, and so cannot be registered.
    pub overlays: Vec<Overlay>,
    pub bounded: Vec<Bounded>,
}

/// A type parameter whose bounds name traits that are not std's or forall's, and so may have any method.
#[derive(Clone, Copy)]
pub struct Bounded {
    pub ty: TypeId,
    pub traits: &'static [&'static str],
}

/// Of a trait's method: whether the type has a method of its own with the same name.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shadowing {
    No,
    Yes,
    /// The `impl` is too generic to tell.
    Unknown,
    /// It is an `impl<T> Trait for T`, of the trait with this name.
    Blanket(&'static str),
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
    pub on: Option<Platform>,
    pub is_consistent: bool,
}

pub enum Info {
    /// There is nothing to tell: no overload, or a type that is no `Value`.
    None,
    /// With its name in Rust.
    Type(Ty, &'static str),
    /// A struct or an enum whose fields are not known to be `Value`s, with its name and whether it is an enum.
    Adt(&'static Adt, &'static str, bool),
    /// A `Vec` whose elements are not known to be `Value`s.
    Vector,
    Len(usize),
    Local(LocalId),
    Flag(bool),
    Constant(Ty, Literal),
    /// A tuple struct or a variant as a function: its path, and what it gives.
    Constructor(&'static str, Box<Info>),
    /// A function without parameters. Lowering runs it only if it is known to be pure.
    Nullary(Ty, fn() -> Literal),
    /// The marked `impl` of an operator, `Clone` or `Default`.
    Overload(Kernel),
    /// An operator that is not known to have one.
    Unmarked {
        plain: Option<Plain>,
        is_one_type: bool,
    },
    /// Whether a path names the variant with this number.
    IsVariant(fn(usize) -> bool),
    /// The type of the item that a path names, its name, and the kernel that goes by that path.
    Function {
        item: TypeId,
        path: &'static str,
        kernel: Option<Kernel>,
        /// For the function of this name that the path's type has itself.
        mirror: Option<MirrorSource>,
        plain: Option<Plain>,
    },
    /// Of a call whose name is that of a `ShortForm`: the kernel before the `::`, if any, and the type of the result.
    ShortForm(Option<Kernel>, Box<Info>),
    Method(Method),
    Format(fn(&[Constant]) -> String),
    Host {
        run: fn(&[Constant]) -> Literal,
        result: Ty,
    },
}

#[derive(Clone, Copy)]
pub struct Method {
    /// Rust prefers no method that takes `self` in another way.
    pub candidate: Option<Candidate>,
    pub receiver: Receiver,
    /// Whether the receiver is a number whose type rustc has yet to infer, and so has no methods of its own.
    pub is_unsettled: bool,
    pub plain: Option<Plain>,
}

#[derive(Clone, Copy)]
pub enum Candidate {
    Marked(Kernel),
    /// A method of another crate's type, provided that the mirror's parameters fit the values.
    Mirror(MirrorSource),
    /// std's or forall's, provided that the receiver's value is of one of their types.
    Builtin,
}

/// How the type of a receiver is known where the kernel is written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Receiver {
    Primitive,
    /// Rust sees its own methods. This is its `type_name`.
    Named(&'static str),
    /// A type parameter, or a type that has no methods of its own.
    Other(TypeId),
}

/// A way to run what rustc has resolved a call to.
#[derive(Clone, Copy)]
pub struct Plain {
    pub signature: fn() -> PlainSignature,
    /// Takes the addresses of the borrowed arrays, and the words of the arguments.
    pub run: fn(&[u64], &[u64]) -> Returned,
}

pub struct PlainSignature {
    pub params: Vec<Ty>,
    pub result: Ty,
    /// Whether the first parameter is a receiver that is only read or moved, even if it is a `&mut`.
    pub keeps_receiver: bool,
}

pub struct Returned {
    /// For a `&mut`, its offset in bytes from the start of the first argument.
    pub value: Literal,
    /// What it has left behind each `&mut` that was passed as a copy.
    pub changed: Vec<Literal>,
}

/// What lowering needs from outside a kernel's own calls.
pub struct Library {
    /// It chooses overlays. `None` takes only those that are for every device.
    pub platform: Option<Platform>,
    /// Whether to test that functions are associative where that is relied on.
    pub tests_claims: bool,
    /// The registered overlays of a kernel, or the rules of a function's item.
    pub overlays: fn(TypeId) -> Vec<Overlay>,
    /// The mirrors of the function or the operator with this `mirror_key`.
    pub mirrors: fn(&str) -> Vec<MirrorBody>,
    /// Builds a derivative that a kernel takes itself.
    pub differentiate: fn(&InnerDerivative) -> Result<Function, Fault>,
    /// The text that has these words.
    pub show_text: fn(&[Constant]) -> String,
    /// Copies the containers that this thread's latest plain call has returned to these addresses, each from an address
    /// and with a size in bytes, and then drops that result.
    pub fetch_returned: fn(&[u64], &[u64]),
    /// Makes a text the result of such a call, and gives its address.
    pub keep_text: fn(String) -> usize,
    /// The kernel that stands for one of std's methods, by the names of its owner and its own. It takes values of any type.
    pub method: fn(&str, &str) -> Option<Kernel>,
    /// These three are built-ins that are written as kernels, so that plain Rust and devices run the
    /// same code. Each takes the start and the length of one axis of a domain first.
    pub shrink: Kernel,
    pub grow: Kernel,
    pub clamp: Kernel,
    /// These three stand for methods of slices. They take any element and any test.
    pub bisect: Kernel,
    pub sort_serially: Kernel,
    pub sort_in_parallel: Kernel,
}
