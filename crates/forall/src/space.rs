//! Parallel loops, as plain Rust runs them.

use std::ops::{Range, RangeInclusive};

use crate::{Array, Axis, Domain, Value};

/// The iterations of a parallel loop: `for item in forall(space) { … }`.
///
/// In plain Rust they run one after another. In a kernel, `forall` promises that their order does
/// not matter, and they run on all lanes and cores.
///
/// | Space | Item |
/// |---|---|
/// | `a..b`, `a..=b` | `usize` |
/// | `[n, m]`, `[a..b, c..d]`, `[a..=b, c..=d]`, a [`Domain`] | `[usize; N]` |
/// | `&` or `&mut` an [`Array`], a slice, a `Vec` or a fixed-size array | a reference to each element |
#[track_caller]
pub fn forall<S: Space>(space: S) -> impl Iterator<Item = S::Item> {
    space.items()
}

/// What [`forall()`] can loop over.
#[diagnostic::on_unimplemented(
    message = "`forall` cannot loop over `{Self}`",
    note = "it takes a range of `usize`, an array of lengths or ranges, a `Domain`, or a reference to an array or a slice"
)]
pub trait Space: sealed::Sealed {
    /// What each iteration gets.
    type Item;

    #[doc(hidden)]
    #[track_caller]
    fn items(self) -> impl Iterator<Item = Self::Item>;
}

mod sealed {
    pub trait Sealed {}
}

macro_rules! spaces {
    ($([$($generics:tt)*] $space:ty => $item:ty, |$this:ident| $items:expr;)*) => {$(
        impl<$($generics)*> sealed::Sealed for $space {}

        impl<$($generics)*> Space for $space {
            type Item = $item;

            fn items(self) -> impl Iterator<Item = $item> {
                let $this = self;
                $items
            }
        }
    )*};
}

spaces! {
    [] Range<usize> => usize, |range| range;
    [] RangeInclusive<usize> => usize, |range| Domain::new(range).indices().map(|[index]| index);
    [A: Axis, const N: usize] [A; N] => [usize; N], |axes| Domain::new(axes).indices();
    [const N: usize] Domain<N> => [usize; N], |domain| domain.indices();
}

/// A parameter is already a reference, so `forall(&a)` is often a reference to one.
macro_rules! element_spaces {
    ($([$($generics:tt)*] $array:ty $(, $shared:ident, $mutable:ident)?;)*) => {$(
        spaces! {
            ['a, $($generics)*] &'a $array => &'a T, |array| array$(.$shared())?.iter();
            ['a, $($generics)*] &'a &$array => &'a T, |array| array$(.$shared())?.iter();
            ['a, $($generics)*] &'a &mut $array => &'a T, |array| array$(.$shared())?.iter();
            ['a, $($generics)*] &'a mut $array => &'a mut T, |array| array$(.$mutable())?.iter_mut();
            ['a, $($generics)*] &'a mut &mut $array => &'a mut T, |array| array$(.$mutable())?.iter_mut();
        }
    )*};
}

element_spaces! {
    [T: Value + Copy, const N: usize] Array<T, N>, as_slice, as_mut_slice;
    [T] [T];
    [T] Vec<T>;
    [T, const N: usize] [T; N];
}
