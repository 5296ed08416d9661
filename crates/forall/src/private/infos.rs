//! Turns slots into the infos that lowering reads.

use std::any::{TypeId, type_name};
use std::fmt::Debug;

use forall_ir::Constant;
use forall_lower::{Bounded, Definition, Info, Kernel, Overlay, Shadowing, body_of};

use super::{Signature, Slot, UserType, numbers};
use crate::Value;
use crate::value::{Decoder, with_blank};

/// The value of a function's or a closure's type. The macro's closures capture only slots.
pub const fn conjure<F>() -> F {
    assert!(size_of::<F>() == 0, "a closure that `#[kernel]` made has captured a variable");
    // SAFETY: it has no bytes, and slots have no invariant.
    unsafe { std::mem::zeroed() }
}

fn result_of<F: Fn() -> R, R>() -> R {
    (const { conjure::<F>() })()
}

/// Stands for an info by its type alone, so that the code which finds it need not be compiled.
pub trait Source {
    fn info() -> Info;
}

impl<F: Fn() -> Info> Source for F {
    fn info() -> Info {
        result_of::<F, _>()
    }
}

/// It is the type of a number, or has been probed.
impl<T: Value> Source for Slot<T> {
    fn info() -> Info {
        Info::Type(T::ty(), type_name::<T>())
    }
}

/// Tuples of sources, each of which starts with the tuple before it, and pairs of such chains.
pub trait Sources {
    const LIST: SourceList;
}

pub struct SourceList {
    earlier: &'static [Self],
    more: &'static [fn() -> Info],
}

impl Sources for () {
    const LIST: SourceList = SourceList { earlier: &[], more: &[] };
}

impl<A: Sources, B: Sources> Sources for [(A, B); 1] {
    const LIST: SourceList = SourceList { earlier: &[A::LIST, B::LIST], more: &[] };
}

impl SourceList {
    fn add_to(&self, infos: &mut Vec<Info>) {
        self.earlier.iter().for_each(|list| list.add_to(infos));
        infos.extend(self.more.iter().map(|source| source()));
    }
}

macro_rules! sources {
    () => {};
    ($first:ident $($rest:ident)*) => {
        impl<Earlier: Sources, $first: Source, $($rest: Source),*> Sources for (Earlier, $first, $($rest),*) {
            const LIST: SourceList = SourceList {
                earlier: &[Earlier::LIST],
                more: &[$first::info, $($rest::info),*],
            };
        }

        sources!($($rest)*);
    };
}

sources!(A B C D E F G H);

pub fn list_of<S: Sources>(_: Slot<S>) -> &'static SourceList {
    &S::LIST
}

pub fn definition(
    (tree, file, [checks_overflow, is_debug_build]): (&'static [u8], &'static str, [bool; 2]),
    item: TypeId,
    shadowing: Shadowing,
    sources: &SourceList,
    overlays: &[Option<Overlay>],
    bounded: &[Bounded],
) -> Definition {
    let mut infos = Vec::new();
    sources.add_to(&mut infos);
    let overlays = overlays.iter().flatten().copied().collect();
    let (body, bounded) = (body_of(tree), bounded.to_vec());
    Definition {
        body,
        file,
        checks_overflow,
        is_debug_build,
        item,
        shadowing,
        infos,
        overlays,
        bounded,
    }
}

/// A type parameter, with the names of the user's traits among its bounds.
pub fn bounded<T: ?Sized>(_: Slot<T>, traits: &'static [&'static str]) -> Bounded {
    Bounded { ty: typeid::of::<T>(), traits }
}

pub fn item_of<F>(_: Slot<F>) -> TypeId {
    typeid::of::<F>()
}

/// From a trait's method, and what its name means on the type.
pub fn shadowing<F, G>(_: &F, _: &G) -> Shadowing {
    if typeid::of::<F>() == typeid::of::<G>() { Shadowing::No } else { Shadowing::Yes }
}

#[inline]
pub fn kernel_of<F: Fn() -> Definition>(_: F) -> Kernel {
    Kernel { id: typeid::of::<F>(), define: result_of::<F, _> }
}

/// Stands for a local, where the macro asks rustc what a name means.
#[derive(Clone, Copy)]
pub struct Local<const ID: usize>;

impl<const ID: usize> Source for Local<ID> {
    fn info() -> Info {
        Info::Local(ID)
    }
}

// An import may have given the name another meaning.
probe!(HiddenLocal::__local {
    [const ID: usize] &Slot<Local<ID>> => Local<ID>;
    [T] Slot<T> => super::operators::Unneeded;
});

/// A closure that tells whether a value is of the variant that a path names.
pub struct Test<T, F>(T, F);

pub fn variant_test<T, F: Fn(&T) -> bool>(_: Slot<T>, _: F) -> Test<T, F> {
    super::dead()
}

impl<T: Value, F: Fn(&T) -> bool> Source for Test<T, F> {
    fn info() -> Info {
        Info::IsVariant(|number| with_blank(number, conjure::<F>()))
    }
}

probe!(VariantTest::__variant {
    [T: Value, F] &Test<T, F> => Test<T, F>;
    [T, F] Test<T, F> => super::operators::Unneeded;
});

/// These stand apart from the probes, because rustc reports a failed bound again for each type that
/// the result is part of.
pub fn require_value<T: Value>(_: Slot<T>) {}

pub fn require_constant<T: Value, F: Fn() -> T>(_: Slot<F>) {}

/// These three tell what a name with a capital stands for, given a closure that returns it. They are tried in this order.
pub trait NamedValue: Sized {
    fn __named(self) -> impl Source;
}

pub trait Constructor<Params, R>: Sized {
    fn __named(self) -> impl Source;
}

pub trait NamedOther<T>: Sized {
    fn __named(self) -> super::operators::Unneeded
    where
        T: Value,
    {
        super::dead()
    }
}

impl<T: Value, F: Fn() -> T> NamedValue for Slot<F> {
    fn __named(self) -> impl Source {
        || Info::Constant(T::ty(), result_of::<F, T>().literal())
    }
}

impl<T: Signature<Params, R>, Params, R: Value, F: Fn() -> T> Constructor<Params, R> for &Slot<F> {
    fn __named(self) -> impl Source {
        || Info::Constructor(type_name::<T>(), Box::new(Slot::<R>::info()))
    }
}

impl<T, F: Fn() -> T> NamedOther<T> for &mut Slot<F> {}

/// The type of a number, as the macro has guessed from its name.
pub fn primitive<T: super::PrimitiveType>() -> Slot<T> {
    Slot::NEW
}

pub fn host<R: Value, F: Fn(&mut Decoder) -> R>(_: F) -> Slot<F> {
    Slot::NEW
}

pub fn len_of<T, const N: usize>(_: Slot<[T; N]>) -> impl Source {
    || Info::Len(N)
}

pub fn format_of<F: Fn(&mut Decoder) -> String>(_: Slot<F>) -> impl Source {
    || Info::Format(|values| render(values, &const { conjure::<F>() }))
}

/// Not generic, so that each message does not compile it again.
fn render(values: &[Constant], format: &dyn Fn(&mut Decoder) -> String) -> String {
    Decoder::with(values, format)
}

/// What can be told of a type that is not known to be a `Value`: of one that derives it, and of any other.
pub struct Outline<T>(T);
pub struct ByIdentity<T: ?Sized>(Slot<T>);

impl<T: UserType> Source for Outline<T> {
    fn info() -> Info {
        T::outline()
    }
}

impl<T: ?Sized> Source for ByIdentity<T> {
    fn info() -> Info {
        match numbers::type_of(typeid::of::<T>()) {
            Info::None if type_name::<T>().starts_with("alloc::vec::Vec<") => Info::Vector,
            info => info,
        }
    }
}

probe!(OptionalType::optional_type {
    [T: Value] &&Slot<T> => Slot<T>;
    [T: UserType] &Slot<T> => Outline<T>;
    [T: ?Sized] Slot<T> => ByIdentity<T>;
});

probe!(MirroredType<M>::optional_type {
    [M: Value, T: super::MirroredBy<M>] &Slot<T> => Slot<M>;
});

probe!(MirroredLiteral<M>::__literal_type {
    [M, T: super::MirroredBy<M>] &Slot<T> => Slot<()>;
});

// A literal needs no more than the names of the fields.
probe!(LiteralType::__literal_type {
    [T: UserType] &Slot<T> => Slot<()>;
    [T] Slot<T> => Slot<T>;
});

/// A probe that gives an info if the slot's type has the bounds, and else `Info::None`.
macro_rules! optional_infos {
    ($($probe:ident :: $method:ident for [$($generics:tt)*] $subject:ty => $info:expr $(, else [$($others:tt)*] $other:ty => $fallback:expr)?;)*) => {$(
        pub trait $probe: Sized {
            fn $method(self) -> impl Source {
                || Info::None
            }
        }

        optional_infos!(@ $probe $method $([$($others)*] $other => $fallback)?);

        impl<$($generics)*> $probe for &&Slot<$subject> {
            fn $method(self) -> impl Source {
                || $info
            }
        }
    )*};
    (@ $probe:ident $method:ident) => {
        impl<T: ?Sized> $probe for &Slot<T> {}
    };
    (@ $probe:ident $method:ident [$($generics:tt)*] $subject:ty => $info:expr) => {
        impl<$($generics)*> $probe for &Slot<$subject> {
            fn $method(self) -> impl Source {
                || $info
            }
        }
    };
}

optional_infos! {
    Nullary::nullary for [R: Value, F: Fn() -> R] F => Info::Nullary(R::ty(), || conjure::<F>()().literal()),
        else [R, F: Fn() -> R] F => numbers::nullary::<R, F>(conjure());
    ConstantValue::constant_value for [T: Value, F: Fn() -> T] F => Info::Constant(T::ty(), result_of::<F, T>().literal());
    HostCall::host_call for [R: Value, F: Fn(&mut Decoder) -> R] F => {
        Info::Host { run: |values| Decoder::with(values, conjure::<F>()).literal(), result: R::ty() }
    };
    ErrorFormat::error_format for [T, E: Value + Debug] Result<T, E> => {
        Info::Format(|values| Decoder::with(values, |decoder| format!("{:?}", decoder.take(Slot::<E>::NEW))))
    };
}
