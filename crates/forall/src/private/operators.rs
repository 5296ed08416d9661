//! Finds the marked `impl` behind an operator. The types here are named after std's traits.

use std::marker::PhantomData;

use forall_lower::Info;

use super::{Slot, Source, UserType, dead};
use crate::Value;
use crate::value::samples;

/// The mirror of std's trait `Kind`, with the right operand `R`.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot use this operator on `{Self}`",
    note = "put `#[kernel]` on its `impl` block"
)]
pub trait Operator<Kind, R: ?Sized> {
    fn overload() -> Info;
}

/// What Rust's own operators take.
pub trait Operand {}

impl Operand for () {}

impl<T: Operand> Operand for &T {}

#[diagnostic::do_not_recommend]
impl<Kind, L: Operand, R: Operand> Operator<Kind, R> for L {
    fn overload() -> Info {
        Info::None
    }
}

/// The kinds that a user's type cannot have without a mark.
pub trait NeedsMark {}

macro_rules! kinds {
    ($($kind:ident)*) => {$(
        pub struct $kind;

        impl NeedsMark for $kind {}
    )*};
}

kinds!(Add Sub Mul Div Rem BitAnd BitOr BitXor Shl Shr Neg Not Index);
kinds!(AddAssign SubAssign MulAssign DivAssign RemAssign BitAndAssign BitOrAssign BitXorAssign ShlAssign ShrAssign);

pub struct IndexMut;
pub struct PartialEq;
pub struct PartialOrd;

pub struct Operands<Kind, L: ?Sized, R: ?Sized>(PhantomData<(Kind, Slot<L>, Slot<R>)>);

pub fn operands<Kind, L: ?Sized, R: ?Sized>(
    _: Kind,
    _: Slot<L>,
    _: Slot<R>,
) -> Operands<Kind, L, R> {
    Operands(PhantomData)
}

/// The mirror of an operator that `L` has.
pub struct Mirror<Kind, L: ?Sized, R: ?Sized>(Operands<Kind, L, R>);

/// Lowering sees the values, and refuses all but those that it knows the operator for.
pub struct Unknown;

pub struct Unmarked;

/// A comparison of `T`s that is not marked, and so must be the derived one.
pub struct Derived<Kind, T>(PhantomData<(Kind, T)>);

/// What each probe finds, for the first of these types that has it.
macro_rules! probe {
    ($probe:ident :: $method:ident { $([$($generics:tt)*] $subject:ty => $found:ty;)* }) => {
        pub trait $probe {
            type Found;

            fn $method(&self) -> Self::Found {
                dead()
            }
        }

        $(impl<$($generics)*> $probe for $subject {
            type Found = $found;
        })*
    };
}

probe!(Overload::overload {
    [Kind, L: Operator<Kind, R> + ?Sized, R] &&&Operands<Kind, L, R> => Mirror<Kind, L, R>;
    [Kind: NeedsMark, L: UserType + ?Sized, R] &&Operands<Kind, L, R> => Unmarked;
    [Kind: NeedsMark, L: ?Sized, R: UserType] &Operands<Kind, L, R> => Unmarked;
    [Kind, L: ?Sized, R] Operands<Kind, L, R> => Unknown;
});

probe!(Comparison::comparison {
    [Kind, L: Operator<Kind, R> + ?Sized, R: ?Sized] &&Operands<Kind, L, R> => Mirror<Kind, L, R>;
    [T: Value + std::cmp::PartialEq] &Operands<PartialEq, T, T> => Derived<PartialEq, T>;
    [T: Value + std::cmp::PartialOrd] &Operands<PartialOrd, T, T> => Derived<PartialOrd, T>;
    [Kind, L: ?Sized, R: ?Sized] Operands<Kind, L, R> => Unknown;
});

#[diagnostic::on_unimplemented(
    message = "a kernel can only use operators whose `impl` is marked `#[kernel]`",
    label = "this one is not",
    note = "put `#[kernel]` on the `impl` block"
)]
pub trait Marked {}

#[diagnostic::do_not_recommend]
impl Marked for Unknown {}

#[diagnostic::do_not_recommend]
impl<Kind, L: ?Sized, R: ?Sized> Marked for Mirror<Kind, L, R> {}

#[diagnostic::do_not_recommend]
impl<Kind, T> Marked for Derived<Kind, T> {}

/// So that only `Marked` fails.
impl Source for Unmarked {
    fn info() -> Info {
        Info::None
    }
}

impl Source for Unknown {
    fn info() -> Info {
        Info::None
    }
}

impl<Kind, L: Operator<Kind, R> + ?Sized, R: ?Sized> Source for Mirror<Kind, L, R> {
    fn info() -> Info {
        L::overload()
    }
}

impl<T: Value + std::cmp::PartialEq> Source for Derived<PartialEq, T> {
    fn info() -> Info {
        Info::IsStructural(samples::equates_part_by_part::<T>)
    }
}

impl<T: Value + std::cmp::PartialOrd> Source for Derived<PartialOrd, T> {
    fn info() -> Info {
        Info::IsStructural(samples::orders_part_by_part::<T>)
    }
}

pub fn operator<Found: Marked>(found: Found) -> Found {
    found
}
