//! The operators of matrices, and indexing.

use std::ops::{Add, Div, Mul, Neg, Sub};

use super::Matrix;
use super::construction::axis;
use crate::crates::algebra::sum_of;
use crate::kernel;
use crate::mirror::{FieldName, Like};

macro_rules! operators {
    ($($op:ident $name:ident: |$a:ident: $left:ty, $b:ident: $right:ty| $body:expr;)*) => {$(
        #[kernel(polymorphic, mirrors)]
        impl $op<$right> for $left {
            type Output = Matrix;

            fn $name(self, $b: $right) -> Matrix {
                let $a = self;
                $body
            }
        }
    )*};
}

operators! {
    Add add: |a: Matrix, b: Matrix| a.with(&|i, j| a.at(i, j) + b.at(i, j));
    Sub sub: |a: Matrix, b: Matrix| a.with(&|i, j| a.at(i, j) - b.at(i, j));
    Mul mul: |a: Matrix, b: Matrix| Matrix::of(a.nrows(), b.ncols(), &|i, j| sum_of(a.ncols(), &|k| a.data.0[k][i] * b.data.0[j][k]));
    Mul mul: |a: Matrix, b: f64| a.each(&|x| x * b);
    Mul mul: |a: f64, b: Matrix| b * a;
    Div div: |a: Matrix, b: f64| a.each(&|x| x / b);
}

#[kernel(polymorphic, mirrors)]
impl Neg for Matrix {
    type Output = Self;

    fn neg(self) -> Self {
        self.each(&|x| -x)
    }
}

// These work in place, so that each entry of a large matrix is an accumulation of its own.

#[kernel(polymorphic, mirrors(std::ops::AddAssign::add_assign))]
fn add_assign(a: &mut Matrix, b: Matrix) {
    a.update(&|x, i, j| x + b.at(i, j));
}

#[kernel(polymorphic, mirrors(std::ops::SubAssign::sub_assign))]
fn sub_assign(a: &mut Matrix, b: Matrix) {
    a.update(&|x, i, j| x - b.at(i, j));
}

#[kernel(polymorphic)]
impl Matrix {
    pub fn entry(&self, (i, j): (usize, usize)) -> &f64 {
        assert!(i < self.nrows() && j < self.ncols(), "Matrix index out of bounds.");
        &self.data.0[j][i]
    }

    pub fn item(&self, k: usize) -> &f64 {
        assert!(k < self.len(), "Matrix index out of bounds.");
        self.linear(k)
    }

    /// Such as `y`, or `m23`.
    pub fn field(&self, name: FieldName) -> &f64 {
        if name[0] == b'm' {
            self.entry(((name[1] - b'1') as usize, (name[2] - b'1') as usize))
        } else {
            self.linear(axis(name[0]))
        }
    }
}

#[kernel(polymorphic, mirrors(std::ops::Index::index, std::ops::IndexMut::index_mut))]
fn entry(matrix: &Matrix, index: (usize, usize)) -> &f64 {
    matrix.entry(index)
}

#[kernel(polymorphic, mirrors(std::ops::Index::index, std::ops::IndexMut::index_mut))]
fn item(matrix: &Matrix, index: usize) -> &f64 {
    matrix.item(index)
}

#[kernel(polymorphic, mirrors(std::ops::Index::index))]
fn field(matrix: &Matrix, name: FieldName) -> &f64 {
    matrix.field(name)
}

#[kernel(polymorphic, mirrors(std::iter::Sum::sum))]
fn sum(zero: Like<Matrix>, terms: impl Iterator<Item = Matrix>) -> Matrix {
    let mut total = zero;
    terms.for_each(|term| add_assign(&mut total, term));
    total
}

#[kernel(polymorphic, mirrors(std::iter::Product::product))]
fn product(like: Like<Matrix>, factors: impl Iterator<Item = Matrix>) -> Matrix {
    factors.fold(Matrix::identity(like), |total, factor| total * factor)
}
