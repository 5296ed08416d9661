//! Finds the marked `impl` behind an operator. The types here are named after std's traits.

use std::marker::PhantomData;

use forall_lower::Info;

use super::{Slot, UserType};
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

pub struct Unmarked;

pub trait Overload {
    type Found;

    fn overload(&self) -> Self::Found;
}

impl<Kind, L: Operator<Kind, R> + ?Sized, R> Overload for &&&Operands<Kind, L, R> {
    type Found = Info;

    fn overload(&self) -> Info {
        L::overload()
    }
}

impl<Kind: NeedsMark, L: UserType + ?Sized, R> Overload for &&Operands<Kind, L, R> {
    type Found = Unmarked;

    fn overload(&self) -> Unmarked {
        Unmarked
    }
}

impl<Kind: NeedsMark, L: ?Sized, R: UserType> Overload for &Operands<Kind, L, R> {
    type Found = Unmarked;

    fn overload(&self) -> Unmarked {
        Unmarked
    }
}

/// Lowering sees the values, and refuses all but those that it knows the operator for.
impl<Kind, L: ?Sized, R> Overload for Operands<Kind, L, R> {
    type Found = Info;

    fn overload(&self) -> Info {
        Info::None
    }
}

#[diagnostic::on_unimplemented(
    message = "a kernel can only use operators whose `impl` is marked `#[kernel]`",
    label = "this one is not",
    note = "put `#[kernel]` on the `impl` block"
)]
pub trait Marked {
    fn info(self) -> Info;
}

#[diagnostic::do_not_recommend]
impl Marked for Info {
    fn info(self) -> Info {
        self
    }
}

pub fn operator(found: impl Marked) -> Info {
    found.info()
}

/// A comparison that is not marked must be the derived one.
pub trait Comparison {
    fn comparison(&self) -> Info {
        Info::None
    }
}

impl<Kind, L: Operator<Kind, R> + ?Sized, R: ?Sized> Comparison for &&Operands<Kind, L, R> {
    fn comparison(&self) -> Info {
        L::overload()
    }
}

impl<T: Value + std::cmp::PartialEq> Comparison for &Operands<PartialEq, T, T> {
    fn comparison(&self) -> Info {
        Info::IsStructural(samples::equates_part_by_part::<T>)
    }
}

impl<T: Value + std::cmp::PartialOrd> Comparison for &Operands<PartialOrd, T, T> {
    fn comparison(&self) -> Info {
        Info::IsStructural(samples::orders_part_by_part::<T>)
    }
}

impl<Kind, L: ?Sized, R: ?Sized> Comparison for Operands<Kind, L, R> {}
