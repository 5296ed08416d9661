//! Finds what a method call means.
//!
//! rustc does not tell which method it has picked. So the macro looks for a *candidate*, which is a
//! marked method or else a built-in, and `rivals` shows whether Rust prefers any other. If it does,
//! or if there is no candidate, a closure makes the very same call in plain Rust.

use std::any::TypeId;
use std::collections::{BinaryHeap, HashMap, HashSet, VecDeque, hash_map};
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut, Range};

use forall_lower::{Candidate as Found, Definition, Info, Method as MethodInfo, Receiver as Known};

use super::rivals::takes::Anything;
use super::rivals::{Outcome, Peeled};
use super::{Callable, NoPlain, PlainSource, Slot, Source, Target, Unmarked, dead};

/// Stands for the place of a receiver. If the method takes `&mut self`, rustc needs `DerefMut`, and so
/// infers that `Use` is `Changed`.
pub struct Receiver<R: ?Sized, Use>(PhantomData<(Slot<R>, Slot<Use>)>);

pub struct Changed;
pub struct Unchanged;

pub fn receiver<R: ?Sized, Use>(_: &R) -> Receiver<R, Use> {
    dead()
}

impl<R: ?Sized, Use> Receiver<R, Use> {
    pub fn peeled(&self) -> Peeled<R> {
        dead()
    }
}

impl<R: ?Sized, Use> Deref for Receiver<R, Use> {
    type Target = R;

    fn deref(&self) -> &R {
        dead()
    }
}

impl<R: ?Sized> DerefMut for Receiver<R, Changed> {
    fn deref_mut(&mut self) -> &mut R {
        dead()
    }
}

/// `held.0` is the receiver, however it is held.
#[repr(transparent)]
pub struct Held<R: ?Sized>(pub R);

/// How the closure of a plain call gets its receiver.
pub trait Holder {
    /// The parameter that it is made from, which has the same layout.
    type Param;
    const IS_CHANGED: bool = false;
}

impl<R> Holder for Held<R> {
    type Param = R;
}

impl<'a, R: ?Sized> Holder for &'a Held<R> {
    type Param = &'a R;
}

impl<'a, R: ?Sized> Holder for &'a mut Held<R> {
    type Param = &'a mut R;
    const IS_CHANGED: bool = true;
}

pub struct Usage<'a, R: ?Sized, Use>(PhantomData<&'a Receiver<R, Use>>);

pub fn usage<'a, R: ?Sized, Use>(_: &Receiver<R, Use>) -> Usage<'a, R, Use> {
    dead()
}

// If nothing has inferred `Use` yet, the first that fits makes it `Unchanged`.
probe!(Holding::__holder {
    ['a, R] &&Usage<'a, R, Unchanged> => Slot<Held<R>>;
    ['a, R: ?Sized] &Usage<'a, R, Unchanged> => Slot<&'a Held<R>>;
    ['a, R: ?Sized] Usage<'a, R, Changed> => Slot<&'a mut Held<R>>;
});

/// Whatever derives `Value`.
pub trait UserType {
    /// For generic code that does not know it to be a `Value`.
    fn outline() -> Info {
        Info::None
    }
}

/// Numbers and `bool`, by name.
pub trait PrimitiveType {}

macro_rules! primitive_types {
    ($($primitive:ty)*) => {$(
        impl PrimitiveType for $primitive {}

        impl super::operators::Operand for $primitive {}
    )*};
}

primitive_types!(bool i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize f32 f64);

/// The other types that have methods of their own, even in generic code.
pub trait LibraryType {}

impl<T> LibraryType for Option<T> {}
impl<T, E> LibraryType for Result<T, E> {}
impl<T> LibraryType for Range<T> {}
impl<T> LibraryType for Vec<T> {}
impl<T> LibraryType for VecDeque<T> {}
impl<T> LibraryType for BinaryHeap<T> {}
impl<K> LibraryType for HashSet<K> {}
impl<K, V> LibraryType for HashMap<K, V> {}
impl<K, V> LibraryType for hash_map::Entry<'_, K, V> {}
impl LibraryType for String {}
impl LibraryType for str {}
#[cfg(feature = "ndarray")]
impl<S: ndarray::RawData<Elem = A>, D, A> LibraryType for ndarray::ArrayBase<S, D, A> {}
#[cfg(feature = "ndarray")]
impl<A, D> LibraryType for ndarray::ArrayRef<A, D> {}
#[cfg(feature = "ndarray")]
impl<P, D> LibraryType for ndarray::Zip<P, D> {}
impl<T: ?Sized> LibraryType for std::sync::Arc<T> {}
impl<T, const N: usize> LibraryType for [T; N] {}
impl<T, const N: usize> LibraryType for crate::Array<T, N> {}
impl<const N: usize> LibraryType for crate::Domain<N> {}

// How a type is known where the kernel is written. A type parameter is `Other`.
pub struct Named<T: ?Sized>(Slot<T>);
pub struct Primitive<T>(T);
pub struct Other<T: ?Sized>(Slot<T>);

probe!(Origin::__origin {
    [T: PrimitiveType] &&&&Slot<T> => Primitive<T>;
    [T: UserType] &&&Slot<T> => Named<T>;
    [T: LibraryType + ?Sized] &&Slot<T> => Named<T>;
    [T: ?Sized] Slot<T> => Other<T>;
});

probe!(MirroredOrigin<M>::__origin {
    [M, T: super::MirroredBy<M>] &Slot<T> => Named<T>;
});

pub trait Knowledge {
    /// The type itself if it is a number's, and else any.
    type Number;

    fn known() -> Known;

    fn number(&self) -> Self::Number {
        dead()
    }
}

impl<T: ?Sized> Knowledge for Named<T> {
    type Number = u8;

    fn known() -> Known {
        Known::Named(std::any::type_name::<T>())
    }
}

impl<T> Knowledge for Primitive<T> {
    type Number = T;

    fn known() -> Known {
        Known::Primitive
    }
}

impl<T: ?Sized> Knowledge for Other<T> {
    type Number = u8;

    fn known() -> Known {
        Known::Other(typeid::of::<T>())
    }
}

pub fn is_generic<K: Knowledge>(_: K) -> impl Source {
    || Info::Flag(matches!(K::known(), Known::Other(_)))
}

/// Of a number that is still a `{float}` or an `{integer}`. Rust sees only the methods of its traits.
pub struct Unsettled;

/// A number whose type is settled hides this with a method of its own.
pub trait NumberTest: Sized {
    type Found;

    #[allow(clippy::wrong_self_convention)]
    fn to_ne_bytes(self) -> Self::Found {
        dead()
    }
}

impl<T: super::families::AnyNumber> NumberTest for T {
    type Found = Unsettled;
}

impl NumberTest for bool {
    type Found = ();
}

/// A candidate: a marked method, which takes `self` as `Takes` says.
pub struct Marked<Takes, F>(PhantomData<Takes>, F);

impl<Takes, F> Marked<Takes, F> {
    pub fn new(definition: F) -> Self {
        Self(PhantomData, definition)
    }
}

/// A candidate: a built-in. `IS_SURE` says that lowering has it for every such receiver.
pub struct Builtin<Takes, const IS_SURE: bool>(Takes);

/// There is no candidate.
pub struct Nothing;

/// Of what the probe for a sibling gives: it comes before the built-in `B`.
pub trait Or<B> {
    type Candidate: Candidate;
}

impl<B: Candidate> Or<B> for Unmarked {
    type Candidate = B;
}

impl<B, Takes, F: Fn() -> Definition> Or<B> for Marked<Takes, F> {
    type Candidate = Self;
}

impl<B, Takes, const IS_SURE: bool> Or<B> for Builtin<Takes, IS_SURE> {
    type Candidate = Self;
}

pub trait Candidate {
    type Takes;
    const IS_SURE: bool = false;

    fn found() -> Option<Found>;
}

impl Candidate for Nothing {
    type Takes = Anything;

    fn found() -> Option<Found> {
        None
    }
}

impl<Takes, const IS_SURE: bool> Candidate for Builtin<Takes, IS_SURE> {
    type Takes = Takes;
    const IS_SURE: bool = IS_SURE;

    fn found() -> Option<Found> {
        Some(Found::Builtin)
    }
}

impl<Takes, F: Fn() -> Definition> Candidate for Marked<Takes, F> {
    type Takes = Takes;

    fn found() -> Option<Found> {
        F::kernel().map(Found::Marked)
    }
}

#[diagnostic::do_not_recommend]
impl<Takes, F> Callable<true> for (Marked<Takes, F>, NoPlain) {}

#[diagnostic::do_not_recommend]
impl<Takes, const IS_SURE: bool> Callable<true> for (Builtin<Takes, IS_SURE>, NoPlain) {}

/// Fills the slot of the candidate, and gives that of how it takes `self`.
pub fn choose<S: Or<B>, B>(
    _: Slot<S::Candidate>,
    _sibling: S,
    _builtin: B,
) -> Slot<<S::Candidate as Candidate>::Takes> {
    dead()
}

/// `Facts` are the outcomes of the searches, the receiver's `Knowledge`, and its `NumberTest`.
pub struct Method<Ways, Facts>(Ways, Facts);

impl<C, P, Searches, K, Number> Source for Method<(C, P), (Searches, K, Number)>
where
    C: Candidate,
    P: PlainSource,
    Searches: Outcome,
    K: Knowledge,
    Number: 'static,
{
    fn info() -> Info {
        Info::Method(MethodInfo {
            candidate: C::found().filter(|_| Searches::IS_REACHED),
            receiver: K::known(),
            is_unsettled: TypeId::of::<Number>() == TypeId::of::<Unsettled>(),
            // rustc compiles only what the arm that is taken names.
            plain: const { if C::IS_SURE && Searches::IS_REACHED { None } else { P::PLAIN } },
        })
    }
}

pub fn method<Ways: Callable<true>, Facts>(_: Slot<Ways>, _: Slot<Facts>) -> Method<Ways, Facts> {
    dead()
}
