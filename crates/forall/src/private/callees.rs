//! Finds what a path names: a kernel, or else a function that can be run as it is.

use std::any::type_name;
use std::marker::PhantomData;

use forall_lower::{Definition, Info, Kernel, MirrorSource};

use super::families::Transparent;
use super::infos::conjure;
use super::{NoPlain, PlainSource, Runs, Slot, Source, dead, kernel_of};

/// What a probe gives where no kernel has the name.
pub struct Unmarked;

/// What stands in for the companion of a function that has none.
pub enum NoCompanion {
    __Kernel,
}

impl NoCompanion {
    pub fn __kernel<A, R>(self, _: A, _: R) -> Unmarked {
        Unmarked
    }
}

/// Its one `impl` settles a generic argument of a stand-in.
pub trait Unused<T: ?Sized> {}

impl Unused<()> for () {}

/// The bound on the parameters of a generic kernel's companion, which are there only to catch `f::<T>::run`.
#[diagnostic::on_unimplemented(
    message = "a kernel's generic arguments go after `run`, `call` or `diff`",
    label = "not here",
    note = "write `f::run::<T>(…)`"
)]
pub trait NoArgument {}

#[derive(Debug)]
pub enum Omitted {}

#[diagnostic::do_not_recommend]
impl NoArgument for Omitted {}

#[diagnostic::do_not_recommend]
impl NoArgument for [(); usize::MAX] {}

/// What stands in for the macro of a trait that has none, since it is not marked.
#[doc(hidden)]
#[macro_export]
macro_rules! __unmarked_trait {
    (@sibling $sibling:expr) => {
        $crate::__private::Unmarked
    };
}

pub use __unmarked_trait as unmarked_trait;

/// Gives the slot of the type before the `::` of a path.
pub trait Owner {
    fn __owner() -> Slot<Self> {
        Slot::NEW
    }
}

impl<T: ?Sized> Owner for T {}

probe!(OwnOnly::__unless_library {
    [T: super::LibraryType] &Slot<T> => Slot<()>;
    [T: ?Sized] Slot<T> => Slot<T>;
});

pub struct Pair<A: ?Sized, B: ?Sized>(PhantomData<(Slot<A>, Slot<B>)>);

pub fn pair<A: ?Sized, B: ?Sized>(_: Slot<A>, _: Slot<B>) -> Pair<A, B> {
    dead()
}

// Makes two types one if they can be, so that rustc need not ask for the generic arguments of the first.
probe!(Unify::__unify {
    [T: ?Sized] &&&&&Pair<T, T> => ();
    [T] &&&&Pair<T, Option<T>> => ();
    [T, E] &&&Pair<T, Result<T, E>> => ();
    [T, U] &&Pair<T, (T, U)> => ();
    [T, U: Transparent<Target = T>] &Pair<T, U> => ();
    [A: ?Sized, B: ?Sized] Pair<A, B> => ();
});

/// What the probe for a kernel gives.
pub trait Target {
    const MIRROR: Option<MirrorSource> = None;

    fn kernel() -> Option<Kernel> {
        None
    }
}

impl Target for Unmarked {}

impl<F: Fn() -> Definition> Target for F {
    fn kernel() -> Option<Kernel> {
        Some(kernel_of(conjure::<F>()))
    }
}

/// Whether there is any way to make a call. `IS_BUILTIN` says that a built-in has its name.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot make this call: it is not marked `#[kernel]`, and it takes or returns something that is no `Value`",
    label = "this one",
    note = "for a function of yours, put `#[kernel]` on it or on its `impl` block. For a type of yours, add `#[derive(Value)]`",
    note = "for another crate's, move the call into an unmarked function of yours that takes and returns numbers, slices or `Vec`s",
    note = "generic code needs the bound `T: Value`; closures and iterators are no values",
    note = "a name that starts with a small letter is taken for a function's, and a constant's needs a capital"
)]
pub trait Callable<const IS_BUILTIN: bool> {}

#[diagnostic::do_not_recommend]
impl<const IS_BUILTIN: bool, T, P> Callable<IS_BUILTIN> for (T, Runs<P>) {}

#[diagnostic::do_not_recommend]
impl<const IS_BUILTIN: bool, F: Fn() -> Definition> Callable<IS_BUILTIN> for (F, NoPlain) {}

#[diagnostic::do_not_recommend]
impl Callable<true> for (Unmarked, NoPlain) {}

/// rustc blames the argument whose type lacks a bound, so the macro makes one at the callee's name.
pub fn here<T, P>(_: Slot<T>, _: P) -> Slot<(T, P)> {
    Slot::NEW
}

pub struct Function<Ways, Item>(Ways, Item);

impl<T: Target, P: PlainSource, Item> Source for Function<(T, P), Item> {
    fn info() -> Info {
        Info::Function {
            item: typeid::of::<Item>(),
            path: type_name::<Item>(),
            kernel: T::kernel(),
            mirror: T::MIRROR,
            plain: P::PLAIN,
        }
    }
}

pub fn function<const IS_BUILTIN: bool, Ways: Callable<IS_BUILTIN>, Item>(
    _: Slot<Ways>,
    _: Slot<Item>,
) -> Function<Ways, Item> {
    dead()
}

pub fn function_name<Item>(_: Slot<Item>) -> Function<(Unmarked, NoPlain), Item> {
    dead()
}

/// The slots of a function's parameters, and its result.
pub trait Signature<Params, R> {}

macro_rules! signatures {
    () => {
        impl<Function: FnOnce() -> R, R> Signature<(), R> for Function {}
    };
    ($first:ident $($rest:ident)*) => {
        impl<Function, $first, $($rest,)* R> Signature<(Slot<$first>, $(Slot<$rest>,)*), R> for Function
        where
            Function: FnOnce($first, $($rest),*) -> R,
        {
        }

        signatures!($($rest)*);
    };
}

signatures!(A B C D E F G H I J K L);

/// For a function that is passed on, and so shows no number of arguments.
pub fn link<Params, R>(_: impl Signature<Params, R>, _: Slot<Params>, _: Slot<R>) {}

/// The macro's own type, which answers where the path before `grad`, `jacobian` or `hessian` names no kernel.
pub trait StandIn {}

/// The slot for the result of a kernel that is not called. Nothing would infer that of a stand-in.
pub trait AnyResult<R> {
    fn __any_result(&self) -> Slot<R> {
        Slot::NEW
    }
}

impl<T: StandIn> AnyResult<()> for &Slot<T> {}
impl<T, R> AnyResult<R> for Slot<T> {}

pub fn short_form<T: Target, Result: Source>(_: Slot<T>, _: Result) -> impl Source {
    || Info::ShortForm(T::kernel(), Box::new(Result::info()))
}
