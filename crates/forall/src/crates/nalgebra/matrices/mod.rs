//! Matrices and vectors: their entries, and what every other mirror builds on.

mod arithmetic;
mod construction;
mod editing;
mod homogeneous;
mod operators;
mod reductions;
mod views;

use std::ops::Range;

pub use construction::matrix_of;

use super::types::{AnyMatrix, Column};
use crate::mirror::{CalledName, Like, tabulate, tabulate_in_loop, unrolled};
use crate::{Value, kernel};

/// Code for a matrix with at most this many entries has no loops, so that each entry can stay in a register.
const MOST_UNROLLED: usize = 36;

#[derive(Clone, Copy, Default, PartialEq, Value)]
#[value(mirrors)]
pub struct Matrix {
    data: ArrayStorage,
}

/// The columns.
#[derive(Clone, Copy, Default, PartialEq, Value)]
#[value(mirrors)]
pub struct ArrayStorage([[f64; 1]; 1]);

/// As the type of a parameter, it takes any value.
#[derive(Clone, Copy)]
struct Any;

#[kernel(polymorphic)]
impl Matrix {
    pub fn of(rows: usize, columns: usize, entry: &dyn Fn(usize, usize) -> f64) -> Self {
        let columns = match rows * columns <= MOST_UNROLLED {
            true => tabulate(columns, |j| tabulate::<_, [f64; 1]>(rows, |i| entry(i, j))),
            false => tabulate_in_loop(columns, |j| {
                tabulate_in_loop::<_, [f64; 1]>(rows, |i| entry(i, j))
            }),
        };
        Self { data: ArrayStorage(columns) }
    }

    pub fn vector(len: usize, entry: &dyn Fn(usize) -> f64) -> Self {
        Self::of(len, 1, &|i, _| entry(i))
    }

    /// One of the same shape, with these entries.
    pub fn with(&self, entry: &dyn Fn(usize, usize) -> f64) -> Self {
        Self::of(self.nrows(), self.ncols(), entry)
    }

    pub fn each(&self, function: &dyn Fn(f64) -> f64) -> Self {
        self.with(&|i, j| function(self.at(i, j)))
    }

    pub fn at(&self, i: usize, j: usize) -> f64 {
        self.data.0[j][i]
    }

    pub fn set(&mut self, i: usize, j: usize, entry: f64) {
        self.data.0[j][i] = entry;
    }

    /// Counts column by column.
    pub fn linear(&self, k: usize) -> &f64 {
        if self.ncols() == 1 {
            &self.data.0[0][k]
        } else {
            &self.data.0[k / self.nrows()][k % self.nrows()]
        }
    }

    pub fn nth(&self, k: usize) -> f64 {
        *self.linear(k)
    }

    /// For a loop over some of its rows or columns.
    pub fn span(&self, indices: Range<usize>) -> Range<usize> {
        if self.len() <= MOST_UNROLLED { unrolled(indices) } else { indices }
    }

    /// Sets each entry in turn.
    pub fn update(&mut self, entry: &dyn Fn(f64, usize, usize) -> f64) {
        for j in self.span(0..self.ncols()) {
            for i in self.span(0..self.nrows()) {
                self.data.0[j][i] = entry(self.data.0[j][i], i, j);
            }
        }
    }
}

#[kernel(polymorphic, mirrors(for<M: AnyMatrix> M))]
impl Matrix {
    pub fn nrows(&self) -> usize {
        self.data.0[0].len()
    }

    pub fn ncols(&self) -> usize {
        self.data.0.len()
    }

    pub fn shape(&self) -> (usize, usize) {
        (self.nrows(), self.ncols())
    }

    pub fn len(&self) -> usize {
        self.nrows() * self.ncols()
    }

    pub fn is_square(&self) -> bool {
        self.nrows() == self.ncols()
    }

    fn into_owned(self) -> Self {
        self
    }

    #[kernel(names(clone_owned, conjugate))]
    fn copy(&self) -> Self {
        *self
    }

    /// The real type of the result makes the cast.
    fn cast(self, _like: Like<Self>) -> Self {
        self
    }

    #[kernel(names(transpose, adjoint))]
    pub fn transpose(&self) -> Self {
        Self::of(self.ncols(), self.nrows(), &|i, j| self.at(j, i))
    }

    fn map(&self, _like: Like<Self>, function: impl Fn(f64) -> f64) -> Self {
        self.each(&function)
    }

    fn map_with_location(
        &self,
        _like: Like<Self>,
        function: impl Fn(usize, usize, f64) -> f64,
    ) -> Self {
        self.with(&|i, j| function(i, j, self.at(i, j)))
    }

    fn zip_map(&self, _like: Like<Self>, other: &Self, function: impl Fn(f64, f64) -> f64) -> Self {
        self.with(&|i, j| function(self.at(i, j), other.at(i, j)))
    }

    fn zip_zip_map(
        &self,
        _like: Like<Self>,
        b: &Self,
        c: &Self,
        function: impl Fn(f64, f64, f64) -> f64,
    ) -> Self {
        self.with(&|i, j| function(self.at(i, j), b.at(i, j), c.at(i, j)))
    }

    fn fold(&self, start: Any, function: impl Fn(Any, f64) -> Any) -> Any {
        self.span(0..self.len()).fold(start, |total, k| function(total, self.nth(k)))
    }

    fn zip_fold(&self, other: &Self, start: Any, function: impl Fn(Any, f64, f64) -> Any) -> Any {
        self.span(0..self.len()).fold(start, |total, k| function(total, self.nth(k), other.nth(k)))
    }

    fn apply(&mut self, function: impl Fn(&f64)) {
        self.span(0..self.len()).for_each(|k| function(self.linear(k)));
    }

    fn zip_apply(&mut self, other: &Self, function: impl Fn(&f64, f64)) {
        self.span(0..self.len()).for_each(|k| function(self.linear(k), other.nth(k)));
    }

    fn iter(&self) -> impl Iterator<Item = &f64> {
        (0..self.len()).map(move |k| self.linear(k))
    }

    fn iter_mut(&mut self) -> impl Iterator<Item = &f64> {
        self.iter()
    }
}

#[kernel(polymorphic, mirrors(for<M: Column> M))]
impl Matrix {
    fn as_slice(&self) -> &[f64] {
        &self.data.0[0]
    }

    fn as_mut_slice(&mut self) -> &mut [f64] {
        &mut self.data.0[0]
    }

    #[kernel(names(
        xx, xy, xz, yx, yy, yz, zx, zy, zz, xxx, xxy, xxz, xyx, xyy, xyz, xzx, xzy, xzz, yxx, yxy,
        yxz, yyx, yyy, yyz, yzx, yzy, yzz, zxx, zxy, zxz, zyx, zyy, zyz, zzx, zzy, zzz
    ))]
    pub fn swizzle(&self, name: CalledName) -> Self {
        Self::vector(name.len(), &|k| self.nth((name[k] - b'x') as usize))
    }
}

#[kernel(polymorphic, mirrors(for<T> nalgebra::Matrix1<T>))]
impl Matrix {
    fn to_scalar(&self) -> f64 {
        self.at(0, 0)
    }

    fn into_scalar(self) -> f64 {
        self.at(0, 0)
    }
}
