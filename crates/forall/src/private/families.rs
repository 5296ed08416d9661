//! Which types have which built-in methods, and how those take `self`.
//!
//! The families are named as the variants of `forall_tree::Family`. A type belongs to one if it has
//! the methods as its own, or else if it is known to implement the trait that declares them. Lowering
//! looks at the values too, and makes a plain call of whatever it has no built-in for.

use std::marker::PhantomData;
use std::ops::{Range, RangeFrom, RangeInclusive, RangeTo, RangeToInclusive};

use super::methods::{Builtin, Nothing};
use super::rivals::takes::{
    Anything, ByValue, Dereferenced, Forwarded, Innermost, Lendable, Mutable, Receives, Shared,
    Unsized, UnsizedMut, Unsizing, UnsizingMut,
};
use super::{HasMirror, Mirrored, Slot, dead};

macro_rules! families {
    ($($family:ident)*) => {$(
        pub struct $family;
    )*};
}

families!(Float FloatOnly TotalCmp ToPrimitive Zero Checked Ordering Sign Number Bits IntegerOnly Bool Extreme Cmp PartialCmp Clone Conversion);
families!(Optional OptionalRef OptionalMut Map Filter);
families!(Len IsEmpty Contains AsSlice AsMutSlice Slice SliceMut Resize Last IntoIter Iterator IteratorMut Array Domain Shape);

/// A number's type may be `{float}` or `{integer}` yet, and one `impl` for all gives rustc the answer even then.
macro_rules! classes {
    ($($class:ident: $($number:ty)*;)*) => {$(
        pub trait $class {}

        $(impl $class for $number {})*
    )*};
}

classes! {
    AnyFloat: f32 f64;
    AnyInteger: i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize;
    AnyNumber: f32 f64 i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize;
}

/// The three ways to belong to a family, in the order in which they are tried.
pub struct Own;
pub struct FirstBound;
pub struct SecondBound;

pub trait Member<Way, Family> {
    type Candidate;
}

/// The `true` says that lowering surely has the built-in, so that no plain call need be compiled.
macro_rules! members {
    ($($way:ident { $($generics:tt $ty:ty: $($($family:ident)|+ => $takes:ident $($is_sure:literal)?),+;)* })*) => {
        $($($(members!(@ $way $generics $ty, [$($family)+] Builtin<$takes, { false $(|| $is_sure)? }>);)+)*)*
    };
    (@ $way:ident $generics:tt $ty:ty, [] $candidate:ty) => {};
    (@ $way:ident [$($generics:tt)*] $ty:ty, [$family:ident $($others:ident)*] $candidate:ty) => {
        impl<$($generics)*> Member<$way, $family> for $ty {
            type Candidate = $candidate;
        }

        members!(@ $way [$($generics)*] $ty, [$($others)*] $candidate);
    };
}

members! {
    Own {
        [T: AnyFloat] T: Float | FloatOnly | Extreme => ByValue true, TotalCmp => Shared true;
        [T: AnyInteger] T: Bits => ByValue true, IntegerOnly | Checked => ByValue;
        [T: AnyNumber] T: Sign | Number => ByValue;
        [] bool: Bool => ByValue;
        [] std::cmp::Ordering: Bool | Ordering | SliceMut => ByValue;
        [T] Option<T>: Optional | Map | Filter => ByValue, OptionalRef => Shared, OptionalMut => Mutable;
        [T, E] Result<T, E>: Optional | Map | Filter => ByValue, OptionalRef => Shared, OptionalMut => Mutable;
        [T] [T]: Len | IsEmpty => Unsized true, Contains | Slice | Last => Unsized, SliceMut => UnsizedMut, IntoIter | Conversion => Innermost;
        [T, const N: usize] [T; N]:
            Len | IsEmpty => Unsizing true, Contains | Slice | Last => Unsizing, SliceMut => UnsizingMut,
            Map => ByValue, AsSlice => Shared, AsMutSlice => Mutable, IntoIter => Innermost;
        [T] Vec<T>:
            Len | IsEmpty | AsSlice => Shared, Contains | Slice | Last => Unsizing, SliceMut => UnsizingMut,
            AsMutSlice | Resize => Mutable, IntoIter => Innermost;
        [T] Range<T>: Contains | IsEmpty => Shared;
        [T] RangeInclusive<T>: Contains | IsEmpty => Shared;
        [T] RangeFrom<T>: Contains => Shared;
        [T] RangeTo<T>: Contains => Shared;
        [T] RangeToInclusive<T>: Contains => Shared;
        [T, const N: usize] crate::Array<T, N>: Len | IsEmpty | AsSlice | Array | Shape => Shared true, AsMutSlice => Mutable true;
        [const N: usize] crate::Domain<N>: Domain | Shape | Contains => ByValue true, Extreme => ByValue;
    }
    FirstBound {
        [T: num_traits::Float] T: Float | Sign | Extreme => ByValue;
        [T: num_traits::ToPrimitive] T: ToPrimitive => Shared;
        [T: num_traits::Zero] T: Zero => Shared;
        [T: num_traits::PrimInt] T: Bits => ByValue, Checked => Shared;
        [T: Ord] T: Cmp => Forwarded;
        [T: PartialOrd] T: PartialCmp => Forwarded;
        [T: std::clone::Clone] T: Clone => Forwarded;
        [T] T: Conversion => Anything;
        [T: std::iter::Iterator] T: Iterator | Map | Filter | Last => Lendable, IteratorMut => Mutable;
        [T: IntoIterator] T: IntoIter => Innermost;
        [T: ExactSizeIterator] T: Len => Shared;
    }
    SecondBound {
        [T: Ord] T: Extreme => Anything;
        [T: num_traits::Signed] T: Sign => Shared;
    }
}

/// A number has these only if their trait is in scope, and a user's trait is the likelier source.
impl<T: AnyNumber> Member<Own, ToPrimitive> for T {
    type Candidate = Nothing;
}

impl<T: AnyNumber> Member<Own, Zero> for T {
    type Candidate = Nothing;
}

/// With what `as_` gives on a `Witness`, and the type that it converts to.
pub struct AsPrimitive<Scope, U>(pub Scope, pub Slot<U>);

/// Its `as_` gives a `Witness` where num-traits' trait is in scope, and else `()`.
#[derive(std::clone::Clone, Copy)]
pub struct Witness;

impl num_traits::AsPrimitive<Witness> for Witness {
    fn as_(self) -> Self {
        self
    }
}

pub trait OutOfScope {
    fn as_(&self) {}
}

impl OutOfScope for Witness {}

impl<T: AnyNumber, U> Member<Own, AsPrimitive<(), U>> for T {
    type Candidate = Nothing;
}

impl<T: num_traits::AsPrimitive<U>, Scope, U: Copy + 'static>
    Member<FirstBound, AsPrimitive<Scope, U>> for T
{
    type Candidate = Builtin<ByValue, false>;
}

/// Named as the variants of `forall_tree::ForeignMethod`.
pub mod foreign {
    families!(Own OwnMut OwnValue Deref DerefMut);

    /// The way in which types belong to those.
    pub struct Foreign;
}

mod of_std {
    use std::collections::hash_map::Entry;
    use std::collections::{BinaryHeap, HashMap, HashSet, VecDeque};

    use super::foreign::{Deref, DerefMut, Foreign, Own, OwnMut, OwnValue};
    use super::{Builtin, ByValue, Member, Mutable, Shared, Unsized, Unsizing};

    members! {
        Foreign {
            [T] VecDeque<T>: Own | Deref => Shared, OwnMut | DerefMut => Mutable;
            [T] BinaryHeap<T>: Own | Deref => Shared, OwnMut => Mutable, OwnValue => ByValue;
            [K, V] HashMap<K, V>: Own | Deref => Shared, OwnMut | DerefMut => Mutable, OwnValue => ByValue;
            [K] HashSet<K>: Own | Deref => Shared, OwnMut => Mutable;
            [K, V] Entry<'_, K, V>: OwnValue => ByValue;
            [] String: Own => Shared, Deref => Unsizing;
            [] str: Own | Deref => Unsized;
        }
    }
}

#[cfg(feature = "ndarray")]
mod of_ndarray {
    use ::ndarray::{ArrayBase, ArrayRef, RawData, Zip};

    use super::foreign::{Deref, DerefMut, Foreign, Own, OwnMut, OwnValue};
    use super::{
        Builtin, ByValue, Member, Mutable, Shared, Unsized, UnsizedMut, Unsizing, UnsizingMut,
    };
    use crate::private::takes::Behind;

    members! {
        Foreign {
            [S: RawData<Elem = A>, D, A] ArrayBase<S, D, A>:
                Own => Shared, OwnMut => Mutable, OwnValue => ByValue, Deref => Unsizing, DerefMut => UnsizingMut;
            [A, D] ArrayRef<A, D>: Own => Behind, OwnMut | DerefMut => UnsizedMut, Deref => Unsized;
            [P, D] Zip<P, D>: OwnValue | Deref => ByValue;
        }
    }
}

/// A type whose values are also those of the type that it derefs to, and so have that one's mirrors.
pub trait Transparent {
    type Target;
}

/// `Call` is the `Name` of the method, and the slot of its result.
pub struct Question<Family, ForeignFamily, T: ?Sized, Call>(
    PhantomData<(Family, ForeignFamily, Call, Slot<T>)>,
);

pub fn question<Family, ForeignFamily, T: ?Sized, Call>(
    _: Family,
    _: ForeignFamily,
    _: Slot<T>,
    _: Call,
) -> Question<Family, ForeignFamily, T, Call> {
    dead()
}

probe!(Membership::__builtin {
    [F, G, T: Member<Own, F> + ?Sized, C] &&&&&&Question<F, G, T, C> => T::Candidate;
    [F, G, T: Member<foreign::Foreign, G> + ?Sized, C] &&&Question<F, G, T, C> => T::Candidate;
    [F, G, T: Member<FirstBound, F> + ?Sized, C] &&Question<F, G, T, C> => T::Candidate;
    [F, G, T: Member<SecondBound, F> + ?Sized, C] &Question<F, G, T, C> => T::Candidate;
    [F, G, T: ?Sized, C] Question<F, G, T, C> => Nothing;
});

probe!(MirrorMembership<M>::__builtin {
    [M, F, G, T: ?Sized, N: HasMirror<M, T, R, Takes: Receives>, R] &&&&&Question<F, G, T, (N, Slot<R>)>
        => Mirrored<N::Takes, N, M, T, R>;
    [M, F, G, T: Transparent, N: HasMirror<M, T::Target, R, Takes = Shared>, R] &&&&Question<F, G, T, (N, Slot<R>)>
        => Mirrored<Dereferenced, N, M, T::Target, R>;
});
