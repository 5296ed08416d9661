//! The number of axes of a result, worked out in types, as stable Rust has no `max(M, N)`.

use super::Expr;

pub struct Rank<const N: usize>;

/// The rank of a scalar.
pub struct NoAxes;

pub trait Axes {
    type Expr<T, E>;

    fn expr<T, E>(node: E) -> Self::Expr<T, E>;
}

impl<const N: usize> Axes for Rank<N> {
    type Expr<T, E> = Expr<T, N, E>;

    fn expr<T, E>(node: E) -> Expr<T, N, E> {
        Expr::new(node)
    }
}

/// The greater of two ranks.
pub trait Join<Other> {
    type Rank: Axes;
}

pub type Greater<A, B> = <A as Join<B>>::Rank;

/// The expression of the greater rank.
pub type Joined<A, B, T, E> = <Greater<A, B> as Axes>::Expr<T, E>;

impl<const N: usize> Join<NoAxes> for Rank<N> {
    type Rank = Self;
}

impl<const N: usize> Join<Self> for Rank<N> {
    type Rank = Self;
}

macro_rules! descending {
    () => {};
    ($high:literal $($low:literal)*) => {
        $(
            impl Join<Rank<$low>> for Rank<$high> {
                type Rank = Self;
            }

            impl Join<Rank<$high>> for Rank<$low> {
                type Rank = Rank<$high>;
            }
        )*
        descending!($($low)*);
    };
}

descending!(6 5 4 3 2 1);
