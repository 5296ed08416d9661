//! Turns slots into the infos that lowering reads.

use std::any::type_name;
use std::marker::PhantomData;

use forall_lower::tree::Body;
use forall_lower::{Builtin, Definition, Info, Kernel};

use super::Slot;
use crate::Value;
use crate::value::Decoder;

/// The value of a closure's type. The macro's closures capture only slots.
fn conjure<F>() -> F {
    const { assert!(size_of::<F>() == 0, "a closure that `#[kernel]` made has captured a variable") };
    // SAFETY: it has no bytes, and slots have no invariant.
    unsafe { std::mem::zeroed() }
}

pub fn definition<F, const N: usize>(
    body: &'static Body,
    _: Slot<F>,
    infos: [Info; N],
) -> Definition {
    Definition { body, item: typeid::of::<F>(), infos: infos.into() }
}

#[inline]
pub fn kernel_of<F: Fn() -> Definition>(_: F) -> Kernel {
    Kernel { id: typeid::of::<F>(), define: || conjure::<F>()() }
}

pub fn type_of<T: Value>(_: Slot<T>) -> Info {
    Info::Type(T::ty(), type_name::<T>())
}

pub fn len_of<T, const N: usize>(_: Slot<[T; N]>) -> Info {
    Info::Len(N)
}

pub fn value_of<T: Value, F: Fn() -> T>(_: Slot<F>) -> Info {
    Info::Constant(conjure::<F>()().literal())
}

pub fn format_of<F: Fn(&mut Decoder) -> String>(_: Slot<F>) -> Info {
    Info::Format(|values| Decoder::render(values, conjure::<F>()))
}

pub fn function_name<F>(_: Slot<F>) -> Info {
    Info::Function(type_name::<F>())
}

/// `(&slot).is_overloaded()` finds the first impl if the type is a primitive by name, and the
/// second if it is generic.
pub trait Primitive {
    const IS_OVERLOADED: bool;

    fn is_overloaded(&self) -> Info {
        Info::Flag(Self::IS_OVERLOADED)
    }
}

impl<T: Concrete> Primitive for Slot<T> {
    const IS_OVERLOADED: bool = false;
}

impl<T> Primitive for &Slot<T> {
    const IS_OVERLOADED: bool = true;
}

pub trait Concrete {}

macro_rules! concrete {
    ($($primitive:ty)*) => { $(impl Concrete for $primitive {})* };
}

concrete!(bool i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize f32 f64);

/// What stands in for the companion of a function that has none.
pub struct PlainFunction;

/// The same, for a function with the name of a built-in.
pub struct BuiltinFunction;

pub struct NotAKernel;

pub struct BuiltinReturning<R>(PhantomData<R>);

impl PlainFunction {
    pub fn __kernel<A, R>(_: A, _: R) -> NotAKernel {
        NotAKernel
    }
}

impl BuiltinFunction {
    pub fn __kernel<A, R>(_: A, _: Slot<R>) -> BuiltinReturning<R> {
        BuiltinReturning(PhantomData)
    }
}

#[diagnostic::on_unimplemented(
    message = "a kernel can only call functions that are marked `#[kernel]`",
    label = "this one is not",
    note = "put `#[kernel]` on the function"
)]
pub trait Callee {
    fn info<Item>() -> Info;
}

#[diagnostic::do_not_recommend]
impl<F: Fn() -> Definition> Callee for F {
    fn info<Item>() -> Info {
        Info::Kernel(kernel_of(conjure::<F>()), typeid::of::<Item>())
    }
}

#[diagnostic::do_not_recommend]
impl<R: Value> Callee for BuiltinReturning<R> {
    fn info<Item>() -> Info {
        Info::Builtin(type_name::<Item>(), Box::new(type_of(Slot::<R>::NEW)))
    }
}

pub fn callee<C: Callee, Item>(_: Slot<C>, _: Slot<Item>) -> Info {
    C::info::<Item>()
}

#[diagnostic::on_unimplemented(
    message = "a kernel cannot call this method or associated function",
    label = "not one of forall's built-ins",
    note = "the manual's page on kernels lists them; anything else must be a free function marked `#[kernel]`"
)]
pub trait IsBuiltin {}

#[diagnostic::do_not_recommend]
impl IsBuiltin for Builtin {}

pub const fn builtin<B: IsBuiltin>(name: B) {
    std::mem::forget(name);
}
