//! Cholesky's decomposition, which reads only the lower triangle.

use crate::crates::algebra::sum_of;
use crate::crates::nalgebra::matrices::Matrix;
use crate::crates::nalgebra::types::{AnyCholesky, Real, Square};
use crate::{Value, detached, kernel};

/// Above the diagonal it keeps the entries of the original.
#[derive(Clone, Copy, Value)]
#[value(mirrors)]
struct Cholesky(Matrix);

#[kernel(polymorphic, mirrors(for<D: AnyCholesky> D))]
impl Cholesky {
    fn new_unchecked(mut a: Matrix) -> Self {
        for j in a.span(0..a.nrows()) {
            for i in a.span(j..a.nrows()) {
                let rest = a.span(0..j).fold(a.at(i, j), |rest, k| rest - a.at(j, k) * a.at(i, k));
                a.set(i, j, if i == j { rest.sqrt() } else { rest / a.at(j, j) });
            }
        }
        Self(a)
    }

    fn new(matrix: Matrix) -> Option<Self> {
        let factor = Self::new_unchecked(matrix);
        crate::crates::algebra::holds_for_all(matrix.nrows(), &|k| {
            detached(factor.0.at(k, k)) > 0.0
        })
        .then_some(factor)
    }

    fn l(&self) -> Matrix {
        self.0.lower_triangle()
    }

    fn unpack(self) -> Matrix {
        self.l()
    }

    fn l_dirty(&self) -> &Matrix {
        &self.0
    }

    fn solve(&self, b: &Matrix) -> Matrix {
        self.0.transpose().substitute(self.0.substitute(*b, true, false), false, false)
    }

    fn solve_mut(&self, b: &mut Matrix) {
        *b = self.solve(b);
    }

    fn inverse(&self) -> Matrix {
        self.solve(&Matrix::identity(self.0))
    }

    fn determinant(&self) -> f64 {
        self.0.diagonal().product().powi(2)
    }

    fn ln_determinant(&self) -> f64 {
        sum_of(self.0.nrows(), &|k| self.0.at(k, k).powi(2).ln())
    }
}

#[kernel(polymorphic, mirrors(for<M: Square + Real> M))]
impl Matrix {
    fn cholesky(self) -> Option<Cholesky> {
        Cholesky::new(self)
    }
}
