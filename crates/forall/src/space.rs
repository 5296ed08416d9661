//! Parallel loops, as plain Rust runs them.

use std::slice::{Iter, IterMut};

use crate::domain::Indices;
use crate::{Array, Axis, Domain, Value};

/// The iterations of a parallel loop: `for item in forall(space) { … }`, or `forall(space).map(…).sum()`.
///
/// In plain Rust they run one after another. In a kernel, `forall` promises that their order does
/// not matter, and they run on all lanes and cores.
///
/// | Space | Item |
/// |---|---|
/// | a range, or any other iterator | its own |
/// | `[n, m]`, `[a..b, c..d]`, `[a..=b, c..=d]`, a [`Domain`] | `[usize; N]` |
/// | `&` or `&mut` an [`Array`], a slice, a `Vec` or a fixed-size array | a reference to each element |
#[track_caller]
pub fn forall<S: Space<Kind>, Kind>(space: S) -> S::Items {
    space.items()
}

/// What [`forall()`] can loop over. `Kind` only keeps the `impl`s apart, and is inferred.
#[diagnostic::on_unimplemented(
    message = "`forall` cannot loop over `{Self}`",
    note = "it takes an iterator, an array of lengths or ranges, a `Domain`, or a reference to an array or a slice"
)]
pub trait Space<Kind = Container>: sealed::Sealed<Kind> {
    /// What each iteration gets.
    type Item;

    #[doc(hidden)]
    type Items: Iterator<Item = Self::Item>;

    #[doc(hidden)]
    #[track_caller]
    fn items(self) -> Self::Items;
}

use sealed::{Container, Itself};

mod sealed {
    pub trait Sealed<Kind> {}

    pub struct Container;
    pub struct Itself;
}

macro_rules! spaces {
    ($([$($generics:tt)*] $space:ty: $kind:ty => $iterator:ty, |$this:ident| $items:expr;)*) => {$(
        impl<$($generics)*> sealed::Sealed<$kind> for $space {}

        impl<$($generics)*> Space<$kind> for $space {
            type Item = <$iterator as Iterator>::Item;
            type Items = $iterator;

            fn items(self) -> $iterator {
                let $this = self;
                $items
            }
        }
    )*};
}

spaces! {
    [I: Iterator] I: Itself => I, |iterator| iterator;
    [A: Axis, const N: usize] [A; N]: Container => Indices<N>, |axes| Domain::new(axes).indices();
    [const N: usize] Domain<N>: Container => Indices<N>, |domain| domain.indices();
}

/// A parameter is already a reference, so `forall(&a)` is often a reference to one.
macro_rules! element_spaces {
    ($([$($generics:tt)*] $array:ty $(, $shared:ident, $mutable:ident)?;)*) => {$(
        spaces! {
            ['a, $($generics)*] &'a $array: Container => Iter<'a, T>, |array| array$(.$shared())?.iter();
            ['a, $($generics)*] &'a &$array: Container => Iter<'a, T>, |array| array$(.$shared())?.iter();
            ['a, $($generics)*] &'a &mut $array: Container => Iter<'a, T>, |array| array$(.$shared())?.iter();
            ['a, $($generics)*] &'a mut $array: Container => IterMut<'a, T>, |array| array$(.$mutable())?.iter_mut();
            ['a, $($generics)*] &'a mut &mut $array: Container => IterMut<'a, T>, |array| array$(.$mutable())?.iter_mut();
        }
    )*};
}

element_spaces! {
    [T: Value + Copy, const N: usize] Array<T, N>, as_slice, as_mut_slice;
    [T] [T];
    [T] Vec<T>;
    [T, const N: usize] [T; N];
}

#[cfg(feature = "ndarray")]
mod of_ndarray {
    use ndarray::iter::{Iter, IterMut, Lanes, LanesIter, LanesIterMut, LanesMut, Windows};
    use ndarray::{ArrayBase, ArrayRef, ArrayView, ArrayViewMut, Data, DataMut, Dimension};

    use super::{Container, Space, sealed};

    spaces! {
        ['a, S: Data<Elem = A>, A, D: Dimension] &'a ArrayBase<S, D, A>: Container => Iter<'a, A, D>, |array| array.iter();
        ['a, S: Data<Elem = A>, A, D: Dimension] &'a &ArrayBase<S, D, A>: Container => Iter<'a, A, D>, |array| array.iter();
        ['a, S: DataMut<Elem = A>, A, D: Dimension] &'a mut ArrayBase<S, D, A>: Container => IterMut<'a, A, D>, |array| array.iter_mut();
        ['a, A, D: Dimension] &'a ArrayRef<A, D>: Container => Iter<'a, A, D>, |array| array.iter();
        ['a, A, D: Dimension] &'a mut ArrayRef<A, D>: Container => IterMut<'a, A, D>, |array| array.iter_mut();
        ['a, A, D: Dimension] ArrayView<'a, A, D>: Container => Iter<'a, A, D>, |view| view.into_iter();
        ['a, A, D: Dimension] ArrayViewMut<'a, A, D>: Container => IterMut<'a, A, D>, |view| view.into_iter();
        ['a, A, D: Dimension] Lanes<'a, A, D>: Container => LanesIter<'a, A, D>, |lanes| lanes.into_iter();
        ['a, A, D: Dimension] LanesMut<'a, A, D>: Container => LanesIterMut<'a, A, D>, |lanes| lanes.into_iter();
        ['a, A, D: Dimension] Windows<'a, A, D>: Container => <Windows<'a, A, D> as IntoIterator>::IntoIter, |windows| windows.into_iter();
    }
}
