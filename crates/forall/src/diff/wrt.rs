//! The arguments of `f::diff`.

use crate::Value;
use crate::call::Argument;

/// An argument with its shadow, from [`wrt()`].
#[derive(Debug)]
pub struct Wrt<P, S> {
    primal: P,
    shadow: S,
}

/// Marks an argument of `f::diff` as one to differentiate *with respect to*.
///
/// The shadow has the argument's type, less one `&` or `&mut`, and its shape. Only its floats matter.
pub fn wrt<P, S: ?Sized>(primal: P, shadow: &mut S) -> Wrt<P, &mut S> {
    Wrt { primal, shadow }
}

/// What a parameter of type `P` takes in `f::diff`. A generic parameter gets none of Rust's
/// coercions, so the usual ones are spelled out.
#[diagnostic::on_unimplemented(
    message = "`diff` cannot take this argument",
    label = "it takes a `{P}`, with or without a shadow, and only if that is a `Value`",
    note = "write `wrt(argument, &mut shadow)`, where the shadow has the argument's type without its `&`"
)]
pub trait MaybeWrt<'a, P> {
    #[doc(hidden)]
    type Shadow: Argument<'a>;

    #[doc(hidden)]
    fn split(self) -> (P, Option<Self::Shadow>);
}

/// What coerces to the reference `P`.
pub trait Coerce<P> {
    fn coerce(self) -> P;
}

// The bound rules this out for a `Wrt`, which lets rustc infer a generic `P`.
#[diagnostic::do_not_recommend]
impl<'a, P: Argument<'a>> MaybeWrt<'a, P> for P {
    type Shadow = ();

    fn split(self) -> (P, Option<()>) {
        (self, None)
    }
}

#[diagnostic::do_not_recommend]
impl<'a, P: Value + 'a> MaybeWrt<'a, P> for Wrt<P, &'a mut P> {
    type Shadow = &'a mut P;

    fn split(self) -> (P, Option<&'a mut P>) {
        (self.primal, Some(self.shadow))
    }
}

macro_rules! coercions {
    ($([$($generics:tt)*] $from:ty => $to:ty;)*) => {$(
        impl<'a, $($generics)*> Coerce<$to> for $from {
            fn coerce(self) -> $to {
                self
            }
        }

        #[diagnostic::do_not_recommend]
        impl<'a, $($generics)*> MaybeWrt<'a, $to> for $from {
            type Shadow = ();

            fn split(self) -> ($to, Option<()>) {
                (self, None)
            }
        }
    )*};
}

impl<P> Coerce<P> for P {
    fn coerce(self) -> P {
        self
    }
}

coercions! {
    [T: ?Sized] &'a mut T => &'a T;
    [T] &'a Vec<T> => &'a [T];
    [T] &'a mut Vec<T> => &'a [T];
    [T] &'a mut Vec<T> => &'a mut [T];
    [T, const N: usize] &'a [T; N] => &'a [T];
    [T, const N: usize] &'a mut [T; N] => &'a [T];
    [T, const N: usize] &'a mut [T; N] => &'a mut [T];
}

macro_rules! shadows {
    ($([$($generics:tt)*] $given:ty => $primal:ty, $shadow:ty;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<'a, T: Value + 'a, A: Coerce<$primal>, $($generics)*> MaybeWrt<'a, $primal> for Wrt<A, &'a mut $given> {
            type Shadow = &'a mut $shadow;

            fn split(self) -> ($primal, Option<Self::Shadow>) {
                (self.primal.coerce(), Some(self.shadow))
            }
        }
    )*};
}

shadows! {
    [] T => &'a T, T;
    [] T => &'a mut T, T;
    [] [T] => &'a [T], [T];
    [] [T] => &'a mut [T], [T];
    [] Vec<T> => &'a [T], [T];
    [] Vec<T> => &'a mut [T], [T];
    [const N: usize] [T; N] => &'a [T], [T];
    [const N: usize] [T; N] => &'a mut [T], [T];
}

/// The shadow of a view may be an array, and that of either a mutable view.
#[cfg(feature = "ndarray")]
mod of_ndarray {
    use ndarray::{Array, ArrayRef, ArrayView, ArrayViewMut, Dim, Dimension};

    use super::{Coerce, MaybeWrt, Wrt};
    use crate::Value;

    type Ix<const N: usize> = Dim<[usize; N]>;

    coercions! {
        [T, D: Dimension] &'a Array<T, D> => &'a ArrayRef<T, D>;
        [T, D: Dimension] &'a ArrayView<'_, T, D> => &'a ArrayRef<T, D>;
        [T, D: Dimension] &'a mut Array<T, D> => &'a mut ArrayRef<T, D>;
        [T, D: Dimension] &'a mut ArrayViewMut<'_, T, D> => &'a mut ArrayRef<T, D>;
    }

    macro_rules! view_shadows {
        ($($given:ty => $($primal:ty),*;)*) => {$($(
            #[diagnostic::do_not_recommend]
            impl<'a, 'own: 'a, T: Value + Copy + 'a, A: Coerce<$primal>, const N: usize> MaybeWrt<'a, $primal> for Wrt<A, &'a mut $given>
            where
                Ix<N>: Dimension,
            {
                type Shadow = ArrayViewMut<'a, T, Ix<N>>;

                fn split(self) -> ($primal, Option<Self::Shadow>) {
                    (self.primal.coerce(), Some(self.shadow.view_mut()))
                }
            }
        )*)*};
    }

    view_shadows! {
        Array<T, Ix<N>> => ArrayView<'own, T, Ix<N>>, &'a ArrayView<'own, T, Ix<N>>, &'a ArrayRef<T, Ix<N>>,
            ArrayViewMut<'own, T, Ix<N>>, &'a mut ArrayViewMut<'own, T, Ix<N>>, &'a mut ArrayRef<T, Ix<N>>;
        ArrayViewMut<'_, T, Ix<N>> => ArrayView<'own, T, Ix<N>>, &'a ArrayView<'own, T, Ix<N>>, &'a ArrayRef<T, Ix<N>>,
            &'a Array<T, Ix<N>>, &'a mut ArrayRef<T, Ix<N>>;
    }
}
