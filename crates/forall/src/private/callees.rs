//! Finds the kernel behind a call, or makes rustc say that there is none.

use std::any::{TypeId, type_name};

use forall_lower::{Definition, Info, Kernel, Overlay};

use super::infos::conjure;
use super::{Slot, Source, dead, kernel_of};

/// What a probe gives where no kernel has the name.
pub struct Fallback<const IS_BUILTIN: bool>;

/// What stands in for the companion of a function that has none.
pub struct PlainFunction;

/// The same, for a function with the name of a built-in.
pub struct BuiltinFunction;

impl PlainFunction {
    pub fn __kernel<A, R>(_: A, _: R) -> Fallback<false> {
        Fallback
    }
}

impl BuiltinFunction {
    pub fn __kernel<A, R>(_: A, _: R) -> Fallback<true> {
        Fallback
    }
}

/// Gives the slot of the type before the `::` of a path.
pub trait Owner {
    fn __owner() -> Slot<Self> {
        Slot::NEW
    }
}

impl<T: ?Sized> Owner for T {}

/// Whatever derives `Value`.
pub trait UserType {}

impl<T: UserType + ?Sized> UserType for &T {}

/// Numbers and `bool`, by name.
pub trait PrimitiveType {}

macro_rules! primitive_types {
    ($($primitive:ty)*) => {$(
        impl PrimitiveType for $primitive {}

        impl super::operators::Operand for $primitive {}
    )*};
}

primitive_types!(bool i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize f32 f64);

// Where a type comes from. A type parameter is `Other`.
pub struct Users;
pub struct Primitive;
pub struct Other;

pub trait Origin {
    type Of;

    fn origin(&self) -> Self::Of {
        conjure()
    }
}

impl<T: UserType + ?Sized> Origin for &&Slot<T> {
    type Of = Users;
}

impl<T: PrimitiveType> Origin for &Slot<T> {
    type Of = Primitive;
}

impl<T: ?Sized> Origin for Slot<T> {
    type Of = Other;
}

pub fn is_generic<O: 'static>(_: O) -> impl Source {
    || Info::Flag(TypeId::of::<O>() == TypeId::of::<Other>())
}

#[diagnostic::on_unimplemented(
    message = "a kernel can only call functions and methods that are marked `#[kernel]`",
    label = "this one is not",
    note = "put `#[kernel]` on the function or on its `impl` block, or `#[kernel(host)]` to run it on the host",
    note = "of std, a kernel has only the built-ins that the manual lists",
    note = "a name that starts with a small letter is taken for a function's, and a constant's needs a capital"
)]
pub trait Callee {}

#[diagnostic::do_not_recommend]
impl<F: Fn() -> Definition, O> Callee for (F, O) {}

#[diagnostic::do_not_recommend]
impl Callee for (Fallback<true>, Primitive) {}

#[diagnostic::do_not_recommend]
impl Callee for (Fallback<true>, Other) {}

/// What any probe gives, so that only `Callee` fails.
pub trait Target {
    /// `None` for a built-in.
    fn kernel() -> Option<Kernel> {
        None
    }
}

impl<const IS_BUILTIN: bool> Target for Fallback<IS_BUILTIN> {}

impl<F: Fn() -> Definition> Target for F {
    fn kernel() -> Option<Kernel> {
        Some(kernel_of(conjure::<F>()))
    }
}

/// rustc blames the argument whose type lacks a bound, so the macro makes one at the callee's name.
pub fn here<C, O>(_: Slot<C>, _: O) -> Slot<(C, O)> {
    Slot::NEW
}

pub struct Function<C, Item>(C, Item);

impl<T: Target, O, Item> Source for Function<(T, O), Item> {
    fn info() -> Info {
        Info::Function {
            item: typeid::of::<Item>(),
            path: type_name::<Item>(),
            kernel: T::kernel(),
        }
    }
}

pub fn function<C: Callee, Item>(_: Slot<C>, _: Slot<Item>) -> Function<C, Item> {
    dead()
}

pub fn function_name<Item>(_: Slot<Item>) -> Function<(Fallback<true>, Other), Item> {
    dead()
}

pub struct Method<const IN_GENERIC_CODE: bool, C>(C);

impl<const IN_GENERIC_CODE: bool, T: Target, O: 'static> Source
    for Method<IN_GENERIC_CODE, (T, O)>
{
    fn info() -> Info {
        let origin = TypeId::of::<O>();
        Info::Method {
            kernel: T::kernel(),
            is_concrete: !(IN_GENERIC_CODE && origin == TypeId::of::<Other>()),
            is_primitive: origin == TypeId::of::<Primitive>(),
        }
    }
}

pub fn method<const IN_GENERIC_CODE: bool, C: Callee>(_: Slot<C>) -> Method<IN_GENERIC_CODE, C> {
    dead()
}

/// The slots of a function's parameters, and its result.
pub trait Signature<Params, R> {}

macro_rules! signatures {
    ($(($($param:ident)*))*) => {
        $(impl<Function: FnOnce($($param),*) -> R, $($param,)* R> Signature<($(Slot<$param>,)*), R> for Function {})*
    };
}

signatures!(() (A) (A B) (A B C) (A B C D) (A B C D E) (A B C D E F));

/// For a function that is passed on, and so shows no number of arguments.
pub fn link<Params, R>(_: impl Signature<Params, R>, _: Slot<Params>, _: Slot<R>) {}

/// A generic overlay hides one of these with a function of its target's companion.
pub trait NoOverlay {
    fn __overlay_all<Params>(_: Params) -> Option<Overlay> {
        None
    }

    fn __overlay_derivative<Params>(_: Params) -> Option<Overlay> {
        None
    }

    fn __overlay_adjoint<Params>(_: Params) -> Option<Overlay> {
        None
    }

    fn __overlay_cpu<Params>(_: Params) -> Option<Overlay> {
        None
    }

    fn __overlay_cuda<Params>(_: Params) -> Option<Overlay> {
        None
    }

    fn __overlay_wgpu<Params>(_: Params) -> Option<Overlay> {
        None
    }
}

impl<T> NoOverlay for T {}

/// Any other overlay, with its target.
pub struct Registration(pub fn() -> (Kernel, Overlay));

inventory::collect!(Registration);

pub(crate) fn registered_overlays(target: TypeId) -> Vec<Overlay> {
    let all = inventory::iter::<Registration>().map(|registration| registration.0());
    all.filter(|(kernel, _)| kernel.id == target).map(|(_, overlay)| overlay).collect()
}
