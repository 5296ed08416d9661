//! The methods that arrays and expressions share.

use std::marker::PhantomData;

use super::evaluate::{diff_eval, diff_reduce, eval, reduce, require_elements};
use super::functions::{self as f, Binary, Number, Unary};
use super::map::Kernel;
use super::nodes::{Map, Node, Select, Zip};
use super::operands::StandIn;
use super::rank::{Axes, Greater, Join, Joined, Rank};
use super::{Comparand, Expr, Mapping, Operand};
use crate::{Array, Diff, Float, Result, Value};

type RankOf<T, R> = <R as Operand<T>>::Rank;

/// `F` of the elements of `L` and `R`, which are `T`s, giving a `U`.
type Zipped<F, T, U, L, R> =
    Joined<RankOf<T, L>, RankOf<T, R>, U, Zip<F, <L as Operand<T>>::Node, <R as Operand<T>>::Node>>;

/// `A` or `B`, of `U`s, by `C`, of `T`s.
type Selected<T, U, C, A, B> = Joined<
    Greater<RankOf<T, C>, RankOf<U, A>>,
    RankOf<U, B>,
    U,
    Select<<C as Operand<T>>::Node, <A as Operand<U>>::Node, <B as Operand<U>>::Node>,
>;

macro_rules! unary {
    ($($method:ident $function:ident $doc:literal)*) => {$(
        #[doc = $doc]
        fn $method(self) -> Expr<T, N, Map<f::$function, Self::Node>>
        where
            f::$function: Unary<T>,
        {
            Expr::new(Map(f::$function, self.into_node()))
        }
    )*};
}

macro_rules! binary {
    ($($method:ident $function:ident $doc:literal)*) => {$(
        #[doc = $doc]
        fn $method<R: Operand<T>>(self, other: R) -> Zipped<f::$function, T, T, Self, R>
        where
            f::$function: Binary<T>,
            Rank<N>: Join<R::Rank>,
        {
            let node = Zip(f::$function, self.into_node(), other.into_node());
            Greater::<Rank<N>, R::Rank>::expr(node)
        }
    )*};
}

macro_rules! math_method {
    ($doc:literal $op:ident $name:ident $x:ident) => {
        unary!($name $op $doc);
    };
    ($doc:literal $op:ident $name:ident $x:ident $y:ident) => {
        binary!($name $op $doc);
    };
}

macro_rules! math_methods {
    ($(#[doc = $doc:literal] $op:ident: $origin:ident $name:ident($($arg:ident),+) -> $result:ident in $file:ident $formulas:tt)*) => {
        $(math_method!($doc $op $name $($arg)+);)*
    };
}

macro_rules! comparisons {
    ($($method:ident $function:ident $stand_in:ident $symbol:literal)*) => {$(
        #[doc = concat!("`self ", $symbol, " other`, for each element.")]
        fn $method<R: Comparand<T>>(self, other: R) -> Zipped<f::$function, T, bool, Self, R::Operand>
        where
            f::$function: Binary<T>,
            Rank<N>: Join<RankOf<T, R::Operand>>,
        {
            let other = other.into_operand(StandIn::$stand_in).into_node();
            Greater::<Rank<N>, RankOf<T, R::Operand>>::expr(Zip(f::$function, self.into_node(), other))
        }
    )*};
}

/// An `&Array<T, N>` or an [`Expr`]. See [the module](super).
///
/// Each function means what it means in a kernel. Those that Rust has only for floats need floats.
pub trait Expression<T: Value + Copy, const N: usize>: Operand<T, Rank = Rank<N>> {
    /// Computes the elements into a new array, on the device of the expression's arrays.
    ///
    /// # Errors
    /// If shapes do not broadcast, arrays are on different devices, an element panics, or the memory
    /// cannot be had.
    fn eval(self) -> Result<Array<T, N>> {
        eval(self.into_node())
    }

    /// The sum of the elements, in any order. It starts from `T::default()`.
    ///
    /// # Errors
    /// As [`eval`](Self::eval).
    fn sum(self) -> Result<T>
    where
        T: Default,
        f::Add: Binary<T, Output = T>,
    {
        reduce::<T, _, _, N>(f::Add, self.into_node(), T::default())
    }

    /// The least element. As with [`f32::min`], it is NaN only if all are.
    ///
    /// # Errors
    /// As [`eval`](Self::eval), and [`ErrorKind::Shape`](crate::ErrorKind::Shape) if there is none.
    fn min(self) -> Result<T>
    where
        T: Number,
    {
        let node = require_elements(self.into_node(), "min")?;
        reduce::<T, _, _, N>(f::Min, node, T::neutral_for_min())
    }

    /// The greatest element. As with [`f32::max`], it is NaN only if all are.
    ///
    /// # Errors
    /// As [`min`](Self::min).
    fn max(self) -> Result<T>
    where
        T: Number,
    {
        let node = require_elements(self.into_node(), "max")?;
        reduce::<T, _, _, N>(f::Max, node, T::neutral_for_max())
    }

    /// Whether any element is `true`. All of them are computed.
    ///
    /// # Errors
    /// As [`eval`](Self::eval).
    fn any(self) -> Result<bool>
    where
        T: Condition,
        f::BitOr: Binary<T, Output = T>,
    {
        reduce::<T, _, _, N>(f::BitOr, self.into_node(), false.into()).map(T::into)
    }

    /// Whether no element is `false`. All of them are computed.
    ///
    /// # Errors
    /// As [`eval`](Self::eval).
    fn all(self) -> Result<bool>
    where
        T: Condition,
        f::BitAnd: Binary<T, Output = T>,
    {
        reduce::<T, _, _, N>(f::BitAnd, self.into_node(), true.into()).map(T::into)
    }

    /// The derivative of [`sum`](Self::sum). [`Diff::wrt`] names the arrays.
    ///
    /// ```
    /// # use forall::prelude::*;
    /// let (a, mut da) = (Array::full([2], 3.0), Array::full([2], 0.0));
    /// (&a * &a + 1.0).diff_sum()?.wrt(&a, &mut da).grad().run()?;
    /// assert_eq!(da.to_vec()?, [6.0, 6.0]);
    /// # Ok::<(), forall::Error>(())
    /// ```
    ///
    /// # Errors
    /// If shapes do not broadcast.
    fn diff_sum<'a>(self) -> Result<Diff<'a, T>>
    where
        T: Float,
        Self::Node: 'a,
        f::Add: Binary<T, Output = T>,
    {
        diff_reduce::<T, _, _, N>(f::Add, self.into_node(), T::default())
    }

    /// The derivative of [`min`](Self::min).
    ///
    /// # Errors
    /// If shapes do not broadcast, or there is no element.
    fn diff_min<'a>(self) -> Result<Diff<'a, T>>
    where
        T: Float + Number,
        Self::Node: 'a,
    {
        let node = require_elements(self.into_node(), "min")?;
        diff_reduce::<T, _, _, N>(f::Min, node, T::neutral_for_min())
    }

    /// The derivative of [`max`](Self::max).
    ///
    /// # Errors
    /// If shapes do not broadcast, or there is no element.
    fn diff_max<'a>(self) -> Result<Diff<'a, T>>
    where
        T: Float + Number,
        Self::Node: 'a,
    {
        let node = require_elements(self.into_node(), "max")?;
        diff_reduce::<T, _, _, N>(f::Max, node, T::neutral_for_max())
    }

    /// The derivative of [`eval`](Self::eval).
    ///
    /// # Errors
    /// If shapes do not broadcast.
    fn diff_eval<'a>(self) -> Result<Diff<'a, Array<T, N>>>
    where
        T: Float,
        Self::Node: 'a,
    {
        diff_eval(self.into_node())
    }

    /// The same as an [`Expr`], which gives an `impl Expression` its operators.
    fn into_expr(self) -> Expr<T, N, Self::Node> {
        Expr::new(self.into_node())
    }

    /// Applies a kernel of one parameter to each element. Write `f::kernel` for the function `f`.
    ///
    /// ```
    /// use forall::prelude::*;
    ///
    /// #[kernel]
    /// fn halve(n: u8) -> f32 {
    ///     n as f32 / 2.0
    /// }
    ///
    /// # fn main() -> forall::Result<()> {
    /// assert_eq!(Array::full([4], 3_u8).map(halve::kernel).sum()?, 6.0);
    /// # Ok(())
    /// # }
    /// ```
    fn map<F: Mapping<T>>(self, _kernel: F) -> Expr<F::Output, N, Map<Kernel<F>, Self::Node>> {
        Expr::new(Map(Kernel(PhantomData), self.into_node()))
    }

    /// `if self { yes } else { no }`, for each element. Only the side that is chosen can panic.
    fn select<U, A: Operand<U>, B: Operand<U>>(self, yes: A, no: B) -> Selected<T, U, Self, A, B>
    where
        T: Condition,
        Rank<N>: Join<A::Rank, Rank: Join<B::Rank>>,
    {
        let node = Select(self.into_node(), yes.into_node(), no.into_node());
        Greater::<Greater<Rank<N>, A::Rank>, B::Rank>::expr(node)
    }

    comparisons! {
        lt Lt Above "<"
        le Le Below "<="
        gt Gt Below ">"
        ge Ge Above ">="
        equal Equal Nan "=="
        not_equal NotEqual Nan "!="
    }

    binary! {
        min_with Min "The lesser of each pair of elements, as [`f32::min`] or [`Ord::min`]."
        max_with Max "The greater of each pair of elements, as [`f32::max`] or [`Ord::max`]."
    }

    unary! {
        abs Abs "The absolute value of each float or signed integer."
        floor Floor "Each element rounded down."
        ceil Ceil "Each element rounded up."
        round Round "Each element rounded to the nearest integer, with halves away from zero."
        sqrt Sqrt "The square root of each element."
    }

    forall_math::math_functions!(math_methods);
}

#[diagnostic::on_unimplemented(message = "this needs elements of type `bool`, not `{Self}`")]
pub trait Condition: From<bool> + Into<bool> {}

impl Condition for bool {}

impl<T: Value + Copy, const N: usize> Expression<T, N> for &Array<T, N> {}

impl<T: Value + Copy, const N: usize, E: Node<Item = T>> Expression<T, N> for Expr<T, N, E> {}
