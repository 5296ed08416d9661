//! Solving with a triangle of a matrix.

use crate::crates::algebra::holds_for_all;
use crate::crates::nalgebra::matrices::Matrix;
use crate::crates::nalgebra::types::{Real, Square};
use crate::{detached, kernel};

#[kernel(polymorphic)]
impl Matrix {
    pub fn has_full_diagonal(&self) -> bool {
        holds_for_all(self.nrows(), &|k| detached(self.at(k, k)) != 0.0)
    }

    /// Forward substitution with the lower triangle, or backward with the upper. `is_unit` takes the diagonal for ones.
    pub fn substitute(&self, mut b: Self, is_lower: bool, is_unit: bool) -> Self {
        let n = self.nrows();
        let place = |step: usize| if is_lower { step } else { n - 1 - step };
        for j in self.span(0..b.ncols()) {
            for step in self.span(0..n) {
                let k = place(step);
                let solved = if is_unit { b.at(k, j) } else { b.at(k, j) / self.at(k, k) };
                b.set(k, j, solved);
                for later in self.span(step + 1..n) {
                    b.set(
                        place(later),
                        j,
                        b.at(place(later), j) - solved * self.at(place(later), k),
                    );
                }
            }
        }
        b
    }

    /// For the methods that solve in place, and say whether they could.
    pub fn take(&mut self, solution: Option<Self>) -> bool {
        solution.map(|solution| self.copy_from(&solution)).is_some()
    }
}

#[kernel(polymorphic, mirrors(for<M: Square + Real> M))]
impl Matrix {
    fn solve_lower_triangular(&self, b: &Self) -> Option<Self> {
        self.has_full_diagonal().then_some(self.substitute(*b, true, false))
    }

    pub fn solve_upper_triangular(&self, b: &Self) -> Option<Self> {
        self.has_full_diagonal().then_some(self.substitute(*b, false, false))
    }

    fn tr_solve_lower_triangular(&self, b: &Self) -> Option<Self> {
        self.transpose().solve_upper_triangular(b)
    }

    fn tr_solve_upper_triangular(&self, b: &Self) -> Option<Self> {
        self.transpose().solve_lower_triangular(b)
    }

    fn solve_lower_triangular_mut(&self, b: &mut Self) -> bool {
        b.take(self.solve_lower_triangular(b))
    }

    fn solve_upper_triangular_mut(&self, b: &mut Self) -> bool {
        b.take(self.solve_upper_triangular(b))
    }
}
