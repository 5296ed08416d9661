//! Finds out whether Rust prefers another method to the one that a kernel would call.
//!
//! For `x.f()`, Rust tries a list of types for `self`, and stops at the first that has an `f`. If `x`
//! is a `&mut T`, the list starts `&mut T`, `&&mut T`, `&mut &mut T`, `T`, `&T`. The kernel's
//! *candidate* has its place in that list, and any method in an earlier place is a *rival*.
//!
//! The macro declares two *guard* traits, each with an `f` of its own, and looks `f` up again from several places in the list,
//! so that the guards stop the search before the candidate's place:
//!
//! - `First` is for every type. It notices a type's own method, or a bound's, in the place where the
//!   search starts. A trait's method in that place makes rustc report an ambiguity.
//! - `Last` is for `&mut X`, where `X` is a reference, an array or a vector. It notices any method for `X` or `&X`.
//!
//! `Last` searches at each of the receiver's references. If all searches reach their guards, there is no rival.
//! One that is not needed starts at a type of the macro's, which answers itself.

use std::marker::PhantomData;

use super::families::Transparent;
use super::{Slot, dead};

/// How a candidate takes `self`.
pub mod takes {
    pub struct ByValue;
    /// By value, of a trait that a `&mut` to the type has too.
    pub struct Lendable;
    pub struct Shared;
    pub struct Mutable;
    /// Mutable, of a trait that references may implement too. Then `Last` would collide with it.
    pub struct Blanketing;
    /// Shared, of a trait that references implement too.
    pub struct Forwarded;
    /// By value, of a trait that the receiver has whatever its references are.
    pub struct Anything;
    /// By value, of a trait that the type has, and either kind of reference to it.
    pub struct Innermost;
    /// A slice's `&self` and `&mut self`.
    pub struct Unsized;
    pub struct UnsizedMut;
    /// The same, from a fixed-size array or a vector.
    pub struct Unsizing;
    pub struct UnsizingMut;
    /// By `&self`, of what an unsized type dereferences to.
    pub struct Behind;
    /// By `&self`, of what a `Transparent` type dereferences to.
    pub struct Dereferenced;
    /// It is an associated function, which no method call can mean.
    pub struct NoReceiver;

    /// The ways in which a mirror can take it.
    pub trait Receives {}

    impl Receives for ByValue {}
    impl Receives for Shared {}
    impl Receives for Mutable {}
}

use takes::{
    Anything, Behind, Blanketing, ByValue, Dereferenced, Forwarded, Innermost, Lendable, Mutable,
    Shared, Unsized, UnsizedMut, Unsizing, UnsizingMut,
};

/// What a guard's method returns.
pub struct Reached;
/// Stands for what any other method does.
pub struct Rivalled;

impl Reached {
    pub fn __verdict(self) -> Self {
        self
    }
}

pub trait Verdict: Sized {
    fn __verdict(self) -> Rivalled {
        Rivalled
    }
}

impl<T> Verdict for T {}

pub trait Outcome {
    const IS_REACHED: bool;
}

impl Outcome for Reached {
    const IS_REACHED: bool = true;
}

impl Outcome for Rivalled {
    const IS_REACHED: bool = false;
}

impl<A: Outcome, B: Outcome> Outcome for (A, B) {
    const IS_REACHED: bool = A::IS_REACHED && B::IS_REACHED;
}

/// The types that have the guard `Last`.
pub trait LastOfStep {}

impl<T: ?Sized> LastOfStep for &mut &T {}
impl<T: ?Sized> LastOfStep for &mut &mut T {}
impl<T, const N: usize> LastOfStep for &mut [T; N] {}
impl<T> LastOfStep for &mut Vec<T> {}
impl LastOfStep for &mut String {}

/// The kinds of reference around a type.
pub struct Bare;
pub struct Ref;
pub struct Mut;

/// A receiver, as a `T` inside up to three references.
pub struct Peeled<T: ?Sized, Inner = Bare, Outer = Bare, Third = Bare>(
    PhantomData<(Slot<T>, Inner, Outer, Third)>,
);

impl<T: ?Sized, Inner, Outer, Third> Peeled<T, Inner, Outer, Third> {
    pub const NEW: Self = Self(PhantomData);

    pub fn slot(&self) -> Slot<T> {
        Slot::NEW
    }

    /// Where the searches start, and whether they cover every place. `Skip` answers itself.
    #[allow(clippy::type_complexity)]
    pub fn starts<'a, Takes, Skip>(
        &self,
        _: Slot<Takes>,
        _: Skip,
    ) -> (Takes::First, Takes::Second, Takes::Last, Takes::Outer, Takes::Third, Takes::Covered)
    where
        Takes: Starts<'a, T, Inner, Outer, Skip>
            + OuterStart<'a, T, Inner, Outer, Skip>
            + ThirdStart<'a, T, (Inner, Outer), Third, Skip>,
    {
        dead()
    }
}

impl<T: ?Sized, Inner, Outer> Peeled<&T, Inner, Outer> {
    pub fn peel(self) -> Peeled<T, Ref, Inner, Outer> {
        Peeled::NEW
    }
}

impl<T: ?Sized, Inner, Outer> Peeled<&mut T, Inner, Outer> {
    pub fn peel(self) -> Peeled<T, Mut, Inner, Outer> {
        Peeled::NEW
    }
}

impl<T: ?Sized, Inner, Outer, Third> super::Peel for Peeled<T, Inner, Outer, Third> {}

pub trait Starts<'a, T: ?Sized, Inner, Outer, Skip> {
    type First;
    /// Of another search for `First`.
    type Second;
    type Last;
}

/// A fixed-size array, a vector or an ndarray.
pub trait Sequence {
    type Slice: ?Sized;
}

impl<T, const N: usize> Sequence for [T; N] {
    type Slice = [T];
}

impl<T> Sequence for Vec<T> {
    type Slice = [T];
}

macro_rules! starts {
    ($($($takes:ident)|+: $generics:tt $inner:ty, $outer:ty => $starts:tt;)*) => {
        $($(starts!(@ $takes $generics $inner, $outer => $starts);)+)*
    };
    (@ $takes:ident [$($generics:tt)*] $inner:ty, $outer:ty => ($first:ty, $second:ty, $last:ty)) => {
        impl<'a, Skip, $($generics)*> Starts<'a, T, $inner, $outer, Skip> for $takes
        where
            T: 'a,
        {
            type First = $first;
            type Second = $second;
            type Last = $last;
        }
    };
}

starts! {
    Anything: [T: ?Sized, I, O] I, O => (Skip, Skip, Skip);

    ByValue | Lendable: [T, O] Bare, O => (Skip, Skip, Skip);
    ByValue | Lendable: [T, O] Ref, O => (Skip, Skip, &'a T);
    ByValue: [T, O] Mut, O => (Skip, Skip, &'a mut T);
    Lendable: [T, O] Mut, O => (Skip, Skip, Skip);

    Shared | Forwarded: [T, O] Bare, O => (T, Skip, Skip);
    Shared | Forwarded: [T, O] Mut, O => (T, Skip, &'a mut T);
    Forwarded: [T] Ref, Bare => (Skip, Skip, Skip);
    Forwarded: [T] Ref, Ref => (Skip, Skip, Skip);
    Forwarded: [T] Ref, Mut => (&'a mut &'a T, Skip, Skip);
    Unsized: [T: ?Sized, O] Bare, O => (Skip, Skip, Skip);
    Unsized: [T: ?Sized, O] Mut, O => (Skip, Skip, &'a mut T);
    Shared | Unsized: [T: ?Sized] Ref, Bare => (Skip, Skip, Skip);
    Shared | Unsized: [T: ?Sized] Ref, Ref => (Skip, Skip, Skip);
    Shared | Unsized: [T: ?Sized] Ref, Mut => (&'a mut &'a T, Skip, Skip);

    Mutable: [T, O] Bare, O => (T, Skip, &'a T);
    Mutable: [T, O] Ref, O => (T, Skip, &'a T);
    Blanketing: [T, O] Bare, O => (T, &'a T, Skip);
    Blanketing: [T, O] Ref, O => (T, Skip, &'a T);
    UnsizedMut: [T: ?Sized, O] Bare, O => (Skip, Skip, &'a T);
    UnsizedMut: [T: ?Sized, O] Ref, O => (Skip, Skip, &'a T);
    Mutable | Blanketing | UnsizedMut: [T: ?Sized] Mut, Bare => (Skip, Skip, Skip);
    Mutable | Blanketing | UnsizedMut: [T: ?Sized] Mut, Ref => (Skip, Skip, Skip);
    Mutable | Blanketing | UnsizedMut: [T: ?Sized] Mut, Mut => (&'a mut &'a mut T, Skip, Skip);

    Innermost: [T: ?Sized, I] I, Bare => (Skip, Skip, Skip);
    Innermost: [T: ?Sized, I] I, Ref => (Skip, Skip, Skip);
    Innermost: [T: ?Sized] Ref, Mut => (&'a mut &'a T, Skip, Skip);
    Innermost: [T: ?Sized] Mut, Mut => (&'a mut &'a mut T, Skip, Skip);

    Unsizing: [T, O] Bare, O => (Skip, Skip, T);
    Unsizing: [T, O] Ref, O => (&'a &'a T, Skip, T);
    Unsizing: [T, O] Mut, O => (&'a &'a mut T, Skip, T);
    Dereferenced: [T: Transparent, O] Bare, O => (T::Target, Skip, T);
    Dereferenced: [T: Transparent, O] Ref, O => (T::Target, &'a &'a T, T);
    Dereferenced: [T: Transparent, O] Mut, O => (T::Target, &'a &'a mut T, T);
    Behind: [T: ?Sized, I, O] I, O => (Skip, Skip, &'a T);
    UnsizingMut: [T: Sequence<Slice: 'a>, I, O] I, O => (&'a T::Slice, Skip, T);
}

/// Where the search at the outer reference starts. A `&mut &T` has the guard itself, so that one starts a place later.
pub trait OuterStart<'a, T: ?Sized, Inner, Outer, Skip> {
    type Outer;
}

macro_rules! outer_starts {
    ($($($takes:ident)|+: $inner:ty, $outer:ty => $start:ty;)*) => {$($(
        impl<'a, T: ?Sized + 'a, Skip> OuterStart<'a, T, $inner, $outer, Skip> for $takes {
            type Outer = $start;
        }
    )+)*};
}

impl<T: ?Sized, Inner, Skip, Takes> OuterStart<'_, T, Inner, Bare, Skip> for Takes {
    type Outer = Skip;
}

outer_starts! {
    Anything | Forwarded: Ref, Ref => Skip;
    Anything: Mut, Ref => Skip;
    Anything | Forwarded: Ref, Mut => Skip;
    Anything | Forwarded: Mut, Mut => Skip;
    ByValue | Lendable | Shared | Mutable | Blanketing | Innermost | Unsized | UnsizedMut | Unsizing | UnsizingMut | Behind | Dereferenced: Ref, Ref => &'a &'a T;
    ByValue | Lendable | Shared | Mutable | Blanketing | Innermost | Unsized | UnsizedMut | Unsizing | UnsizingMut | Behind | Dereferenced | Forwarded: Mut, Ref => &'a &'a mut T;
    ByValue | Lendable | Shared | Mutable | Blanketing | Innermost | Unsized | UnsizedMut | Unsizing | UnsizingMut | Behind | Dereferenced: Ref, Mut => &'a &'a mut &'a T;
    ByValue | Lendable | Shared | Mutable | Blanketing | Innermost | Unsized | UnsizedMut | Unsizing | UnsizingMut | Behind | Dereferenced: Mut, Mut => &'a &'a mut &'a mut T;
}

/// Where the search at a third reference starts. Only three shared references are searched: others are too rare to be worth it.
pub trait ThirdStart<'a, T: ?Sized, Within, Third, Skip> {
    type Third;
    type Covered: Outcome;
}

macro_rules! third_starts {
    ($([$($generics:tt)*] $takes:ty: $within:ty, $third:ty => $start:ty, $covered:ty;)*) => {$(
        impl<'a, T: ?Sized + 'a, Skip, $($generics)*> ThirdStart<'a, T, $within, $third, Skip> for $takes {
            type Third = $start;
            type Covered = $covered;
        }
    )*};
    ($($takes:ident)|+ => $start:ty) => {
        third_starts!($([] $takes: (Ref, Ref), Ref => $start, Reached;)+);
    };
}

third_starts! {
    [Takes, Within] Takes: Within, Bare => Skip, Reached;
    [Takes, Within] Takes: Within, Mut => Skip, Rivalled;
    [Takes, Outer] Takes: (Mut, Outer), Ref => Skip, Rivalled;
    [Takes] Takes: (Ref, Mut), Ref => Skip, Rivalled;
}
third_starts!(Anything | Forwarded => Skip);
third_starts!(ByValue | Lendable | Shared | Mutable | Blanketing | Innermost | Unsized | UnsizedMut | Unsizing | UnsizingMut | Behind | Dereferenced => &'a &'a &'a T);

#[cfg(feature = "ndarray")]
impl<S: ndarray::RawData<Elem = A>, D, A> LastOfStep for &mut ndarray::ArrayBase<S, D, A> {}

#[cfg(feature = "ndarray")]
impl<S: ndarray::RawData<Elem = A>, D, A> Sequence for ndarray::ArrayBase<S, D, A> {
    type Slice = ndarray::ArrayRef<A, D>;
}

/// In a polymorphic kernel, the candidate is taken at its word.
pub struct Unsearched;

impl Outcome for Unsearched {
    const IS_REACHED: bool = true;
}
