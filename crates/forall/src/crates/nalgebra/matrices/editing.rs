//! Filling, copying, swapping and resizing.

use super::Matrix;
use crate::crates::algebra::delta;
use crate::crates::nalgebra::types::{AnyMatrix, Column, Square};
use crate::kernel;
use crate::mirror::Like;

#[kernel(polymorphic)]
impl Matrix {
    /// Sets the entries that are `chosen`, and touches no other.
    fn assign(
        &mut self,
        chosen: &dyn Fn(usize, usize) -> bool,
        entry: &dyn Fn(usize, usize) -> f64,
    ) {
        for j in self.span(0..self.ncols()) {
            for i in self.span(0..self.nrows()) {
                if chosen(i, j) {
                    self.set(i, j, entry(i, j));
                }
            }
        }
    }

    /// The same with its rows from `start` on moved up or down, so that it has `rows` of them.
    fn with_rows(&self, rows: usize, start: usize, filling: f64) -> Self {
        let old = self.nrows();
        if rows < old {
            assert!(start + (old - rows) <= old, "Row index out of range.");
        } else {
            assert!(start <= old, "Row insertion index out of range.");
        }
        Self::of(rows, self.ncols(), &|i, j| {
            if i < start {
                self.at(i, j)
            } else if i + old < start + rows {
                filling
            } else {
                self.at(i + old - rows, j)
            }
        })
    }

    fn with_columns(&self, columns: usize, start: usize, filling: f64) -> Self {
        if columns < self.ncols() {
            assert!(start <= columns, "Column index out of range.");
        } else {
            assert!(start <= self.ncols(), "Column insertion index out of range.");
        }
        self.transpose().with_rows(columns, start, filling).transpose()
    }
}

#[kernel(polymorphic, mirrors(for<M: AnyMatrix> M))]
impl Matrix {
    pub fn copy_from(&mut self, source: &Self) {
        self.update(&|_, i, j| source.at(i, j));
    }

    fn tr_copy_from(&mut self, source: &Self) {
        self.update(&|_, i, j| source.at(j, i));
    }

    fn copy_from_slice(&mut self, entries: &[f64]) {
        assert!(
            entries.len() == self.len(),
            "The slice must contain the same number of elements as the matrix."
        );
        let rows = self.nrows();
        self.update(&|_, i, j| entries[j * rows + i]);
    }

    fn fill(&mut self, entry: f64) {
        self.update(&|_, _, _| entry);
    }

    fn fill_with_identity(&mut self) {
        self.update(&|_, i, j| delta(i, j));
    }

    fn fill_diagonal(&mut self, entry: f64) {
        self.assign(&|i, j| i == j, &|_, _| entry);
    }

    fn fill_row(&mut self, row: usize, entry: f64) {
        assert!(row < self.nrows(), "Row index out of bounds.");
        self.span(0..self.ncols()).for_each(|j| self.set(row, j, entry));
    }

    fn fill_column(&mut self, column: usize, entry: f64) {
        assert!(column < self.ncols(), "Row index out of bounds.");
        self.span(0..self.nrows()).for_each(|i| self.set(i, column, entry));
    }

    fn fill_lower_triangle(&mut self, entry: f64, shift: usize) {
        self.assign(&|i, j| i >= j + shift, &|_, _| entry);
    }

    fn fill_upper_triangle(&mut self, entry: f64, shift: usize) {
        self.assign(&|i, j| j >= i + shift, &|_, _| entry);
    }

    fn set_diagonal(&mut self, diagonal: &Self) {
        self.assign(&|i, j| i == j, &|i, _| diagonal.nth(i));
    }

    fn set_row(&mut self, index: usize, row: &Self) {
        assert!(index < self.nrows(), "Matrix slicing out of bounds.");
        self.span(0..self.ncols()).for_each(|j| self.set(index, j, row.nth(j)));
    }

    fn set_column(&mut self, index: usize, column: &Self) {
        assert!(index < self.ncols(), "Matrix slicing out of bounds.");
        self.span(0..self.nrows()).for_each(|i| self.set(i, index, column.nth(i)));
    }

    fn swap(&mut self, (i, j): (usize, usize), (k, l): (usize, usize)) {
        assert!(
            i.max(k) < self.nrows() && j.max(l) < self.ncols(),
            "Matrix elements swap index out of bounds."
        );
        let (first, second) = (self.at(i, j), self.at(k, l));
        self.set(i, j, second);
        self.set(k, l, first);
    }

    pub fn swap_rows(&mut self, irow1: usize, irow2: usize) {
        assert!(irow1 < self.nrows() && irow2 < self.nrows());
        self.span(0..self.ncols()).for_each(|j| self.swap((irow1, j), (irow2, j)));
    }

    pub fn swap_columns(&mut self, icol1: usize, icol2: usize) {
        assert!(icol1 < self.ncols() && icol2 < self.ncols());
        self.span(0..self.nrows()).for_each(|i| self.swap((i, icol1), (i, icol2)));
    }

    pub fn upper_triangle(&self) -> Self {
        self.with(&|i, j| if i <= j { self.at(i, j) } else { 0.0 })
    }

    pub fn lower_triangle(&self) -> Self {
        self.with(&|i, j| if i >= j { self.at(i, j) } else { 0.0 })
    }

    #[kernel(names(insert_row, insert_fixed_rows))]
    fn insert_rows(self, like: Like<Self>, start: usize, filling: f64) -> Self {
        self.with_rows(like.nrows(), start, filling)
    }

    #[kernel(names(insert_column, insert_fixed_columns))]
    fn insert_columns(self, like: Like<Self>, start: usize, filling: f64) -> Self {
        self.with_columns(like.ncols(), start, filling)
    }

    #[kernel(names(remove_row, remove_fixed_rows))]
    fn remove_rows(self, like: Like<Self>, start: usize) -> Self {
        self.with_rows(like.nrows(), start, 0.0)
    }

    #[kernel(names(remove_column, remove_fixed_columns))]
    fn remove_columns(self, like: Like<Self>, start: usize) -> Self {
        self.with_columns(like.ncols(), start, 0.0)
    }

    fn fixed_resize(self, like: Like<Self>, filling: f64) -> Self {
        like.with(&|i, j| {
            if i < self.nrows() && j < self.ncols() { self.at(i, j) } else { filling }
        })
    }
}

#[kernel(polymorphic, mirrors(for<M: Square> M))]
impl Matrix {
    #[kernel(names(transpose_mut, adjoint_mut))]
    fn transpose_mut(&mut self) {
        *self = self.transpose();
    }

    pub fn diagonal(&self) -> Self {
        Self::vector(self.nrows(), &|k| self.at(k, k))
    }

    fn fill_lower_triangle_with_upper_triangle(&mut self) {
        *self = self.with(&|i, j| self.at(i.min(j), i.max(j)));
    }

    pub fn fill_upper_triangle_with_lower_triangle(&mut self) {
        *self = self.with(&|i, j| self.at(i.max(j), i.min(j)));
    }
}

#[kernel(polymorphic, mirrors(for<M: Column> M))]
impl Matrix {
    pub fn push(&self, last: f64) -> Self {
        Self::vector(self.len() + 1, &|k| if k < self.len() { self.nth(k) } else { last })
    }
}
