//! Arithmetic on whole arrays, without writing a kernel.
//!
//! Operators on `&Array`, and the methods of [`Expression`], build an [`Expr`] and compute nothing.
//! [`eval`](Expression::eval), [`Array::assign`](crate::Array::assign) or a reduction then runs it as
//! one parallel loop, with no temporary arrays, on the device of its arrays.
//!
//! ```
//! use forall::prelude::*;
//!
//! let column = Array::from_vec(&Device::cpu(), [2, 1], vec![10.0_f32, 20.0])?;
//! let row = Array::from_vec(&Device::cpu(), [3], vec![1.0_f32, 2.0, 3.0])?;
//! let table = &column + 2.0 * &row;
//! assert_eq!(table.eval()?.to_vec()?, [12.0, 14.0, 16.0, 22.0, 24.0, 26.0]);
//! assert_eq!(table.gt(15.0).select(&row, 0.0).sum()?, 9.0);
//! # Ok::<(), forall::Error>(())
//! ```
//!
//! Shapes broadcast as in NumPy: they are aligned at the last axis, and an axis that is missing or has
//! length 1 stretches. Elements meet by index, so the other axes must also start at the same index.

mod evaluate;
mod expression;
mod extent;
mod functions;
mod map;
mod nodes;
mod operands;
mod operators;
mod rank;

use std::fmt;
use std::marker::PhantomData;

pub use expression::Expression;
pub use map::Mapping;
pub use operands::{Comparand, Operand};

/// An array of `T` with `N` axes that has not been computed. Its methods are those of [`Expression`].
///
/// `E` is the formula, and has no public name: a function returns `impl Expression<T, N>`, which
/// [`into_expr`](Expression::into_expr) gives the operators.
#[derive(Clone, Copy)]
#[must_use = "an expression computes nothing until it is evaluated"]
pub struct Expr<T, const N: usize, E> {
    node: E,
    element: PhantomData<T>,
}

impl<T, const N: usize, E> Expr<T, N, E> {
    fn new(node: E) -> Self {
        Self { node, element: PhantomData }
    }
}

impl<T, const N: usize, E> fmt::Debug for Expr<T, N, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Expr").finish_non_exhaustive()
    }
}
