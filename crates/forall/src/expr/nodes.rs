//! The tree of an expression. Its type is the formula, and its value holds the arrays and scalars.

use std::array::from_fn;

use super::extent::Extent;
use super::functions::{Binary, Unary};
use crate::{Array, Result, Value, kernel};

/// The half of a node that runs on the host.
pub trait Shaped {
    fn extent(&self) -> Result<Extent<'_>>;
}

#[kernel]
pub trait Node: Shaped + Value + Copy {
    type Item: Value + Copy;

    /// The element at a row-major position, if no array is stretched.
    fn flat(&self, position: usize) -> Self::Item;

    /// The element at an index of the whole expression.
    fn at<const N: usize>(&self, index: [usize; N]) -> Self::Item;
}

#[derive(Clone, Copy, Value)]
pub struct Scalar<T>(pub T);

impl<T> Shaped for Scalar<T> {
    fn extent(&self) -> Result<Extent<'_>> {
        Ok(Extent::SCALAR)
    }
}

#[kernel]
impl<T: Value + Copy> Node for Scalar<T> {
    type Item = T;

    fn flat(&self, _: usize) -> T {
        self.0
    }

    fn at<const N: usize>(&self, _: [usize; N]) -> T {
        self.0
    }
}

#[derive(Clone, Copy, Value)]
pub struct Elements<'a, T, const M: usize>(pub &'a Array<T, M>);

impl<T, const M: usize> Shaped for Elements<'_, T, M> {
    fn extent(&self) -> Result<Extent<'_>> {
        Ok(Extent::of(self.0))
    }
}

#[kernel]
impl<T: Value + Copy, const M: usize> Node for Elements<'_, T, M> {
    type Item = T;

    fn flat(&self, position: usize) -> T {
        self.0.as_slice()[position]
    }

    fn at<const N: usize>(&self, index: [usize; N]) -> T {
        let (start, shape) = (self.0.domain().start(), self.0.shape());
        let mut own: [usize; M] =
            from_fn(|k| if shape[k] == 1 { start[k] } else { index[k + N - M] });
        // One branch loads a scalar and the other a run, where a chosen index would be a gather.
        if shape[M - 1] == 1 {
            own[M - 1] = start[M - 1];
            self.0[own]
        } else {
            own[M - 1] = index[N - 1];
            self.0[own]
        }
    }
}

#[derive(Clone, Copy, Value)]
pub struct Map<F, A>(pub F, pub A);

impl<F, A: Shaped> Shaped for Map<F, A> {
    fn extent(&self) -> Result<Extent<'_>> {
        self.1.extent()
    }
}

#[kernel]
impl<F: Unary<A::Item>, A: Node> Node for Map<F, A> {
    type Item = F::Output;

    fn flat(&self, position: usize) -> F::Output {
        F::apply(self.1.flat(position))
    }

    fn at<const N: usize>(&self, index: [usize; N]) -> F::Output {
        F::apply(self.1.at(index))
    }
}

#[derive(Clone, Copy, Value)]
pub struct Zip<F, A, B>(pub F, pub A, pub B);

impl<F, A: Shaped, B: Shaped> Shaped for Zip<F, A, B> {
    fn extent(&self) -> Result<Extent<'_>> {
        self.1.extent()?.join(self.2.extent()?)
    }
}

#[kernel]
impl<F: Binary<A::Item>, A: Node, B: Node<Item = A::Item>> Node for Zip<F, A, B> {
    type Item = F::Output;

    fn flat(&self, position: usize) -> F::Output {
        F::apply(self.1.flat(position), self.2.flat(position))
    }

    fn at<const N: usize>(&self, index: [usize; N]) -> F::Output {
        F::apply(self.1.at(index), self.2.at(index))
    }
}

#[derive(Clone, Copy, Value)]
pub struct Select<C, A, B>(pub C, pub A, pub B);

impl<C: Shaped, A: Shaped, B: Shaped> Shaped for Select<C, A, B> {
    fn extent(&self) -> Result<Extent<'_>> {
        self.0.extent()?.join(self.1.extent()?)?.join(self.2.extent()?)
    }
}

#[kernel]
impl<C: Node<Item = bool>, A: Node, B: Node<Item = A::Item>> Node for Select<C, A, B> {
    type Item = A::Item;

    fn flat(&self, position: usize) -> A::Item {
        if self.0.flat(position) { self.1.flat(position) } else { self.2.flat(position) }
    }

    fn at<const N: usize>(&self, index: [usize; N]) -> A::Item {
        if self.0.at(index) { self.1.at(index) } else { self.2.at(index) }
    }
}
