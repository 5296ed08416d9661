//! What can be part of an expression.

use super::Expr;
use super::nodes::{Elements, Node, Scalar};
use super::rank::{NoAxes, Rank};
use crate::exact::Irrational;
use crate::private::operators::Operand as Primitive;
use crate::{Array, Float, Value};

/// What an expression with elements of type `T` combines with: an `&Array` or an [`Expr`] of `T`, or
/// a single `T` if that is a number or a `bool`. Only forall implements it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be part of an expression with elements of type `{T}`",
    note = "operands are `&Array`s, expressions and scalars, all of one element type"
)]
pub trait Operand<T>: Sized {
    #[doc(hidden)]
    type Node: Node<Item = T>;

    #[doc(hidden)]
    type Rank;

    #[doc(hidden)]
    fn into_node(self) -> Self::Node;
}

impl<T: Primitive + Value + Copy> Operand<T> for T {
    type Node = Scalar<T>;
    type Rank = NoAxes;

    fn into_node(self) -> Scalar<T> {
        Scalar(self)
    }
}

impl<'a, T: Value + Copy, const N: usize> Operand<T> for &'a Array<T, N> {
    type Node = Elements<'a, T, N>;
    type Rank = Rank<N>;

    fn into_node(self) -> Self::Node {
        Elements(self)
    }
}

impl<T, const N: usize, E: Node<Item = T>> Operand<T> for Expr<T, N, E> {
    type Node = E;
    type Rank = Rank<N>;

    fn into_node(self) -> E {
        self.node
    }
}

/// Which float gives a comparison the result that it has with an irrational number.
pub enum StandIn {
    Below,
    Above,
    Nan,
}

/// What an expression compares with: an [`Operand`], or for floats an [`Irrational`]. Only forall implements it.
#[diagnostic::on_unimplemented(message = "elements of type `{T}` cannot be compared with `{Self}`")]
pub trait Comparand<T>: Sized {
    #[doc(hidden)]
    type Operand: Operand<T>;

    #[doc(hidden)]
    fn into_operand(self, stand_in: StandIn) -> Self::Operand;
}

macro_rules! as_they_are {
    ($([$($generics:tt)*] $operand:ty;)*) => {$(
        impl<$($generics)*> Comparand<T> for $operand {
            type Operand = Self;

            fn into_operand(self, _: StandIn) -> Self {
                self
            }
        }
    )*};
}

as_they_are! {
    [T: Primitive + Value + Copy] T;
    [T: Value + Copy, const N: usize] &Array<T, N>;
    [T, const N: usize, E: Node<Item = T>] Expr<T, N, E>;
}

impl<T: Float> Comparand<T> for Irrational {
    type Operand = T;

    fn into_operand(self, stand_in: StandIn) -> T {
        match stand_in {
            StandIn::Below => self.round_down(),
            StandIn::Above => self.round_up(),
            StandIn::Nan => T::nan(),
        }
    }
}
