//! The ways to make a matrix, and conversions.

use nalgebra::SMatrix;

use super::{ArrayStorage, Matrix};
use crate::crates::algebra::{delta, size};
use crate::crates::nalgebra::types::{AnyMatrix, Column, Square};
use crate::kernel;
use crate::mirror::{CalledName, Like, Rest, reinterpret};

/// What nalgebra's macros stand for in a kernel.
pub fn matrix_of<T, const R: usize, const C: usize>(columns: [[T; R]; C]) -> SMatrix<T, R, C> {
    SMatrix::from_array_storage(nalgebra::ArrayStorage(columns))
}

/// `x`, `y`, `z`, `w`, `a` or `b`.
#[kernel(polymorphic)]
pub fn axis(letter: u8) -> usize {
    match letter {
        b'w' => 3,
        b'a' => 4,
        b'b' => 5,
        _ => (letter - b'x') as usize,
    }
}

#[kernel(polymorphic, mirrors(for<M: AnyMatrix> M))]
impl Matrix {
    fn new(like: Like<Self>, entries: Rest<f64>) -> Self {
        like.with(&|i, j| entries[i * like.ncols() + j])
    }

    fn zeros(like: Like<Self>) -> Self {
        like
    }

    pub fn identity(like: Like<Self>) -> Self {
        like.with(&delta)
    }

    #[kernel(names(repeat, from_element))]
    fn repeat(like: Like<Self>, entry: f64) -> Self {
        like.with(&|_, _| entry)
    }

    fn from_fn(like: Like<Self>, entry: impl Fn(usize, usize) -> f64) -> Self {
        like.with(&entry)
    }

    fn from_diagonal_element(like: Like<Self>, entry: f64) -> Self {
        like.with(&|i, j| if i == j { entry } else { 0.0 })
    }

    fn from_partial_diagonal(like: Like<Self>, entries: &[f64]) -> Self {
        assert!(
            entries.len() <= like.nrows().min(like.ncols()),
            "Too many diagonal elements provided."
        );
        like.with(&|i, j| if i == j && i < entries.len() { entries[i] } else { 0.0 })
    }

    pub fn from_row_slice(like: Like<Self>, entries: &[f64]) -> Self {
        assert!(
            entries.len() == like.len(),
            "Matrix init. error: the slice did not contain the right number of elements."
        );
        like.with(&|i, j| entries[i * like.ncols() + j])
    }

    fn from_column_slice(like: Like<Self>, entries: &[f64]) -> Self {
        assert!(
            entries.len() >= like.len(),
            "Matrix init. from iterator: iterator not long enough."
        );
        like.with(&|i, j| entries[j * like.nrows() + i])
    }

    fn from_iterator(like: Like<Self>, entries: impl Iterator<Item = f64>) -> Self {
        let (mut matrix, mut count) = (like, 0);
        for entry in entries.into_iter().take(like.len()) {
            matrix.set(count % like.nrows(), count / like.nrows(), entry);
            count += 1;
        }
        assert!(count == like.len(), "Matrix init. from iterator: iterator not long enough.");
        matrix
    }

    fn from_row_iterator(like: Like<Self>, entries: impl Iterator<Item = f64>) -> Self {
        Self::from_iterator(like.transpose(), entries).transpose()
    }

    fn from_columns(like: Like<Self>, columns: &[Self]) -> Self {
        assert!(!columns.is_empty(), "At least one column must be given.");
        assert!(
            columns.len() == like.ncols(),
            "Invalid number of columns provided to build this matrix."
        );
        like.with(&|i, j| columns[j].nth(i))
    }

    fn from_rows(like: Like<Self>, rows: &[Self]) -> Self {
        assert!(!rows.is_empty(), "At least one row must be given.");
        assert!(
            rows.len() == like.nrows(),
            "Invalid number of rows provided to build this matrix."
        );
        like.with(&|i, j| rows[i].nth(j))
    }
}

#[kernel(polymorphic, mirrors(for<M: Square> M))]
impl Matrix {
    pub fn from_diagonal(diagonal: &Self) -> Self {
        Self::of(diagonal.len(), diagonal.len(), &|i, j| if i == j { diagonal.nth(i) } else { 0.0 })
    }
}

#[kernel(polymorphic, mirrors(for<M: Column> M))]
impl Matrix {
    fn ith(like: Like<Self>, index: usize, entry: f64) -> Self {
        assert!(index < like.len(), "Matrix index out of bounds.");
        like.with(&|i, _| if i == index { entry } else { 0.0 })
    }

    fn ith_axis(like: Like<Self>, index: usize) -> Self {
        Self::ith(like, index, 1.0)
    }

    #[kernel(names(x, y, z, w, a, b, x_axis, y_axis, z_axis, w_axis, a_axis, b_axis))]
    fn named_axis(like: Like<Self>, name: CalledName) -> Self {
        Self::ith_axis(like, axis(name[0]))
    }
}

/// From a list of columns, or of a vector's entries.
#[kernel(polymorphic, mirrors(std::convert::From::from, matrix_of::<f64, 1, 1>))]
fn from_columns(_like: Like<Matrix>, columns: [[f64; 1]; 1]) -> Matrix {
    Matrix { data: ArrayStorage(columns) }
}

#[kernel(polymorphic, mirrors(std::convert::From::from))]
fn from_entries(like: Like<Matrix>, entries: [f64; 1]) -> Matrix {
    like.with(&|i, j| entries[i + j])
}

#[kernel(polymorphic, mirrors(std::convert::From::from))]
fn into_columns(_like: Like<[[f64; 1]; 1]>, matrix: Matrix) -> [[f64; 1]; 1] {
    matrix.data.0
}

#[kernel(polymorphic, mirrors(std::convert::From::from))]
fn into_entries(like: Like<[f64; 1]>, matrix: &Matrix) -> [f64; 1] {
    reinterpret(Matrix::vector(size(&like), &|k| matrix.nth(k)).data.0[0])
}

#[kernel(polymorphic, mirrors(std::convert::From::from))]
fn from_view(_like: Like<Matrix>, view: Matrix) -> Matrix {
    view
}
