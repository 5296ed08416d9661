//! std's operators, on arrays and expressions.

use std::ops;

use super::functions::{self, Binary, Unary};
use super::nodes::{Elements, Map, Node, Scalar, Zip};
use super::rank::{Axes, Greater, Join, Joined, Rank};
use super::{Expr, Operand};
use crate::{Array, Value};

macro_rules! unary {
    ($($name:ident $method:ident),*) => {$(
        unary!($name $method ['a, T: Value + Copy] &'a Array<T, N>, Elements<'a, T, N>);
        unary!($name $method [T, E: Node<Item = T>] Expr<T, N, E>, E);
    )*};
    ($name:ident $method:ident [$($generics:tt)*] $operand:ty, $node:ty) => {
        impl<$($generics)*, const N: usize> ops::$name for $operand
        where
            functions::$name: Unary<T>,
        {
            type Output = Expr<T, N, Map<functions::$name, $node>>;

            fn $method(self) -> Self::Output {
                Expr::new(Map(functions::$name, self.into_node()))
            }
        }
    };
}

unary!(Neg neg, Not not);

macro_rules! binary {
    ($($name:ident $method:ident),* for $scalars:tt) => {$(
        binary!($name $method ['a, T: Value + Copy] &'a Array<T, N>, Elements<'a, T, N>);
        binary!($name $method [T, E: Node<Item = T>] Expr<T, N, E>, E);
        scalar_first!($name $method $scalars);
    )*};
    ($name:ident $method:ident [$($generics:tt)*] $left:ty, $node:ty) => {
        impl<$($generics)*, R: Operand<T>, const N: usize> ops::$name<R> for $left
        where
            functions::$name: Binary<T>,
            Rank<N>: Join<R::Rank>,
        {
            type Output = Joined<Rank<N>, R::Rank, T, Zip<functions::$name, $node, R::Node>>;

            fn $method(self, right: R) -> Self::Output {
                let node = Zip(functions::$name, self.into_node(), right.into_node());
                Greater::<Rank<N>, R::Rank>::expr(node)
            }
        }
    };
}

/// The orphan rule allows no one impl for all scalars.
macro_rules! scalar_first {
    ($name:ident $method:ident [$($scalar:ident)*]) => {$(
        scalar_first!($name $method $scalar ['a] &'a Array<$scalar, N>, Elements<'a, $scalar, N>);
        scalar_first!($name $method $scalar [E] Expr<$scalar, N, E>, E);
    )*};
    ($name:ident $method:ident $scalar:ident [$generic:tt] $right:ty, $node:ty) => {
        impl<$generic, const N: usize> ops::$name<$right> for $scalar
        where
            $right: Operand<$scalar, Node = $node>,
        {
            type Output = Expr<$scalar, N, Zip<functions::$name, Scalar<$scalar>, $node>>;

            fn $method(self, right: $right) -> Self::Output {
                Expr::new(Zip(functions::$name, Scalar(self), right.into_node()))
            }
        }
    };
}

binary!(Add add, Sub sub, Mul mul, Div div, Rem rem
    for [f32 f64 i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize]);
binary!(BitAnd bitand, BitOr bitor, BitXor bitxor
    for [bool i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize]);
