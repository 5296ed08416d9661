//! Notices an unmarked trait's method that Rust prefers to the built-in of its name.
//!
//! Rust tries the types of a receiver in a fixed order, and stops at the first that has the method.
//! The macro declares a method of the same name for the last type before the built-in's. If lookup
//! ends there, nothing has come before the built-in. If another trait has the method for that very
//! type, rustc reports the ambiguity.

use std::marker::PhantomData;

use super::{Fallback, PrimitiveType, Slot, dead};
use crate::{Array, Domain};

// The kinds of built-in, named as `forall_tree::Owner`'s variants.
pub struct Slice;
pub struct Number;
pub struct Float;
pub struct Optional;
pub struct Grid;
pub struct Sequence;

/// The result of the macro's own method.
pub struct Reached;

/// Stands in for a receiver whose first type is the built-in's.
pub struct Unrivalled;

/// A receiver with types to try before that of a built-in of the kind `Owner`.
pub trait Rivalled<Owner> {
    /// Where lookup starts.
    type Start;
}

/// The last types before a built-in's.
pub trait Guarded {}

impl Guarded for Unrivalled {}
impl<T, const N: usize> Guarded for &mut [T; N] {}
impl<T> Guarded for &mut Vec<T> {}
impl<T: PrimitiveType> Guarded for &mut &T {}
impl<T: PrimitiveType> Guarded for &mut &mut T {}
impl<T> Guarded for &mut &mut [T] {}
impl<T, const N: usize> Guarded for Array<T, N> {}
impl<T, const N: usize> Guarded for &mut &mut Array<T, N> {}
impl<const N: usize> Guarded for &mut &Domain<N> {}
impl<T> Guarded for &mut &Option<T> {}
impl<T, E> Guarded for &mut &Result<T, E> {}

macro_rules! rivalled {
    ($($owners:tt: $generics:tt $($receiver:ty),+ => $start:ty;)*) => {
        $($(rivalled!(@ $owners $generics $receiver => $start);)+)*
    };
    (@ [] $($rest:tt)*) => {};
    (@ [$owner:ident $($others:ident)*] [$($generics:tt)*] $receiver:ty => $start:ty) => {
        impl<$($generics)*> Rivalled<$owner> for $receiver {
            type Start = $start;
        }

        rivalled!(@ [$($others)*] [$($generics)*] $receiver => $start);
    };
}

rivalled! {
    [Slice Sequence]: [T, const N: usize] [T; N], &[T; N], &mut [T; N] => [T; N];
    [Slice]: [T] Vec<T>, &Vec<T>, &mut Vec<T> => Vec<T>;
    [Sequence]: [T] &mut [T] => Self;
    [Grid Sequence]: [T, const N: usize] Array<T, N>, &mut Array<T, N> => Self;
    [Grid]: [const N: usize] &Domain<N> => Self;
    [Optional]: [T] &Option<T> => Self;
    [Optional]: [T, E] &Result<T, E> => Self;
    [Number]: [T: PrimitiveType] &T, &mut T => Self;
    [Float]: [] &f32, &mut f32, &f64, &mut f64 => Self;
}

pub struct MethodCall<Owner, Callee, R: ?Sized>(PhantomData<(Owner, Callee, Slot<R>)>);

pub fn call<Owner, Callee, R: ?Sized>(
    _: Owner,
    _: Slot<Callee>,
    _: Slot<R>,
) -> MethodCall<Owner, Callee, R> {
    dead()
}

pub trait Lookup {
    type Start;

    fn lookup_start(&self) -> Self::Start {
        dead()
    }
}

impl<Owner, R: Rivalled<Owner>> Lookup for &MethodCall<Owner, Fallback<true>, R> {
    type Start = R::Start;
}

impl<Owner, Callee, R: ?Sized> Lookup for MethodCall<Owner, Callee, R> {
    type Start = Unrivalled;
}

#[diagnostic::on_unimplemented(
    message = "Rust calls a trait's method here, and not the built-in of this name",
    label = "this one is not marked `#[kernel]`",
    note = "put `#[kernel]` on the trait and its `impl`, or dereference the receiver"
)]
pub trait IsBuiltin {}

#[diagnostic::do_not_recommend]
impl IsBuiltin for Reached {}

pub fn require_builtin(_: impl IsBuiltin) {}
