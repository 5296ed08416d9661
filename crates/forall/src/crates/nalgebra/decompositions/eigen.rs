//! The eigenvalues of a symmetric matrix, of which only the lower triangle is read. They come in no particular order.

use super::{jacobi, slopes};
use crate::crates::nalgebra::matrices::Matrix;
use crate::crates::nalgebra::types::{AnyEigen, Real, Square};
use crate::diff::slopes::derivative_order;
use crate::{Value, detached, kernel, with_slopes_of};

#[derive(Clone, Copy, Value)]
#[value(mirrors)]
pub struct SymmetricEigen {
    eigenvectors: Matrix,
    eigenvalues: Matrix,
}

#[kernel(polymorphic)]
impl Matrix {
    /// The product of this matrix, a diagonal one, and the transpose of `right`.
    pub fn recomposed(&self, diagonal: &Self, right: &Self) -> Self {
        self.with(&|i, j| self.at(i, j) * diagonal.nth(j)) * right.transpose()
    }
}

#[kernel(polymorphic)]
impl SymmetricEigen {
    fn of(mut a: Matrix, needs_vectors: bool) -> Self {
        a.fill_upper_triangle_with_lower_triangle();
        let (mut eigenvectors, mut eigenvalues) = jacobi::eigen(detached(a));
        if derivative_order() > 0 {
            if needs_vectors || derivative_order() > 1 {
                let moves = slopes::separation(&a, &eigenvalues);
                (a, eigenvalues) =
                    (a + eigenvectors.recomposed(&moves, &eigenvectors), eigenvalues + moves);
            }
            (eigenvectors, eigenvalues) = with_slopes_of(
                (eigenvectors, eigenvalues),
                slopes::eigen(a, eigenvectors, eigenvalues),
            );
        }
        Self { eigenvectors, eigenvalues }
    }
}

#[kernel(polymorphic, mirrors(for<D: AnyEigen> D))]
impl SymmetricEigen {
    fn new(matrix: Matrix) -> Self {
        Self::of(matrix, true)
    }

    fn recompose(&self) -> Matrix {
        self.eigenvectors.recomposed(&self.eigenvalues, &self.eigenvectors)
    }
}

#[kernel(polymorphic, mirrors(for<M: Square + Real> M))]
impl Matrix {
    fn symmetric_eigen(self) -> SymmetricEigen {
        SymmetricEigen::new(self)
    }

    fn symmetric_eigenvalues(&self) -> Self {
        SymmetricEigen::of(*self, false).eigenvalues
    }
}
