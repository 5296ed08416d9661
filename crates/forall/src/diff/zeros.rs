//! New shadows.

use std::cmp::{Ordering, Reverse};
use std::ops::Range;
use std::sync::Arc;

use crate::{Array, Domain, Value};

/// Makes a shadow for any argument. `#[derive(Value)]` implements it.
///
/// ```
/// # use forall::prelude::*;
/// #[derive(Value)]
/// struct Model {
///     weights: Vec<f64>,
///     bias: Option<f64>,
/// }
///
/// #[kernel]
/// fn loss(model: &Model) -> f64 {
///     (model.weights.iter().sum::<f64>() + model.bias.unwrap_or(0.0)).powi(2)
/// }
///
/// let model = Model { weights: vec![1.0, 2.0], bias: Some(0.5) };
/// let mut slopes = model.zeros_like();
/// loss::diff(wrt(&model, &mut slopes)).grad().run()?;
/// assert_eq!((slopes.weights, slopes.bias), (vec![7.0, 7.0], Some(7.0)));
/// # Ok::<(), forall::Error>(())
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` has no `zeros_like`",
    note = "it cannot make a `&mut` or a view, nor copy a closure that is not `Clone`"
)]
pub trait ZerosLike {
    /// The type itself, or a `Vec` for a slice.
    type Zeros;

    /// A value with the same lengths, domains, devices and variants, in which every number is zero. Texts, closures and
    /// shared references are copied.
    ///
    /// # Panics
    /// If the memory cannot be had.
    #[must_use]
    fn zeros_like(&self) -> Self::Zeros;
}

/// What a field needs. Its lifetime keeps rustc from checking the bound until `zeros_like` is used.
pub trait Part<'any> {
    /// As `zeros_like`.
    fn zeros(&self) -> Self;
}

#[diagnostic::do_not_recommend]
impl<T: ZerosLike<Zeros = T>> Part<'_> for T {
    fn zeros(&self) -> T {
        self.zeros_like()
    }
}

macro_rules! zeros {
    ($([$($generics:tt)*] $ty:ty => |$this:ident| $zeros:expr;)*) => {$(
        impl<$($generics)*> ZerosLike for $ty {
            type Zeros = Self;

            #[allow(clippy::unused_unit)]
            fn zeros_like(&self) -> Self {
                let $this = self;
                $zeros
            }
        }
    )*};
}

macro_rules! numbers {
    ($($number:ty)*) => { zeros!($([] $number => |_number| Self::default();)*); };
}

numbers!(bool i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize f32 f64);

macro_rules! tuples {
    () => { zeros!([] () => |_unit| ();); };
    ($first:ident $($rest:ident)*) => {
        zeros!([$first: ZerosLike<Zeros = $first>, $($rest: ZerosLike<Zeros = $rest>),*] ($first, $($rest,)*) => |parts| {
            #[allow(non_snake_case)]
            let ($first, $($rest,)*) = parts;
            ($first.zeros_like(), $($rest.zeros_like(),)*)
        };);
        tuples!($($rest)*);
    };
}

tuples!(A B C D E F G H I J K L);

zeros! {
    [T: ZerosLike<Zeros = T>, const N: usize] [T; N] => |list| list.each_ref().map(T::zeros_like);
    [T: ZerosLike<Zeros = T>] Vec<T> => |vector| vector[..].zeros_like();
    [T: ZerosLike<Zeros = T>] Option<T> => |option| option.as_ref().map(T::zeros_like);
    [T: ZerosLike<Zeros = T>, E: ZerosLike<Zeros = E>] Result<T, E> => |result| result.as_ref().map(T::zeros_like).map_err(E::zeros_like);
    [T: ZerosLike<Zeros = T>] Range<T> => |range| range.start.zeros_like()..range.end.zeros_like();
    [T: ZerosLike<Zeros = T>] Reverse<T> => |inner| Reverse(inner.0.zeros_like());
    [T: Value + Copy + ZerosLike<Zeros = T>, const N: usize] Array<T, N> => |array| match T::CONTENTS.has_enum {
        true => (array.to_vec().and_then(|elements| Self::from_vec(array.device(), array.domain(), elements.zeros_like()))).unwrap_or_else(|error| panic!("{error}")),
        false => array.zeros_like(),
    };
    [const N: usize] Domain<N> => |domain| *domain;
    [] String => |text| text.clone();
    [] Ordering => |order| *order;
    [T: ?Sized] Arc<T> => |object| object.clone();
}

#[cfg(feature = "ndarray")]
impl<S: ndarray::Data<Elem = T>, T: ZerosLike<Zeros = T>, D: ndarray::Dimension> ZerosLike
    for ndarray::ArrayBase<S, D, T>
{
    type Zeros = ndarray::Array<T, D>;

    fn zeros_like(&self) -> Self::Zeros {
        ndarray::Array::from_shape_vec(self.raw_dim(), self.iter().map(T::zeros_like).collect())
            .expect("it has that shape")
    }
}

impl<T: ZerosLike<Zeros = T>> ZerosLike for [T] {
    type Zeros = Vec<T>;

    fn zeros_like(&self) -> Vec<T> {
        self.iter().map(T::zeros_like).collect()
    }
}
