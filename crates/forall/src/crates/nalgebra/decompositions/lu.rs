//! Gaussian elimination with partial pivoting, determinants and inverses.

use crate::crates::algebra::{cofactor, delta, determinant, position_of_best};
use crate::crates::nalgebra::matrices::Matrix;
use crate::crates::nalgebra::types::{AnyLu, AnyPermutation, Real, Square};
use crate::diff::slopes::derivative_order;
use crate::mirror::tabulate;
use crate::{Value, detached, kernel, with_slopes_of};

#[derive(Clone, Copy, Value)]
#[value(mirrors)]
struct Lu {
    /// Both triangles, less the ones on the lower's diagonal.
    packed: Matrix,
    permutation: Permutation,
    original: Matrix,
}

/// For each row in turn, the row that it changes places with. That is never an earlier one.
#[derive(Clone, Copy, Value)]
#[value(mirrors)]
struct Permutation([u32; 1]);

#[kernel(polymorphic)]
impl Permutation {
    /// Asks each later row, so that a small matrix is indexed only by constants.
    fn exchange(&self, k: usize, matrix: &mut Matrix) {
        for i in matrix.span(k + 1..matrix.nrows()) {
            if self.0[k] == i as u32 {
                matrix.swap_rows(k, i);
            }
        }
    }

    fn is_odd(&self) -> bool {
        crate::mirror::unrolled(0..self.0.len())
            .fold(false, |is_odd, k| is_odd ^ (self.0[k] != k as u32))
    }
}

#[kernel(polymorphic, mirrors(for<P: AnyPermutation> P))]
impl Permutation {
    fn permute_rows(&self, matrix: &mut Matrix) {
        for k in matrix.span(0..self.0.len()) {
            self.exchange(k, matrix);
        }
    }

    fn inv_permute_rows(&self, matrix: &mut Matrix) {
        for k in matrix.span(0..self.0.len()) {
            self.exchange(self.0.len() - 1 - k, matrix);
        }
    }
}

#[kernel(polymorphic)]
impl Lu {
    /// A pivot of zero is replaced by `substitute`.
    fn eliminate(original: Matrix, substitute: f64) -> Self {
        let (mut a, (rows, columns)) = (original, original.shape());
        let mut permutation = Permutation(tabulate(rows.min(columns), |_| 0_u32));
        for k in a.span(0..rows.min(columns)) {
            permutation.0[k] =
                (k + position_of_best(rows - k, &|i| a.at(k + i, k), &|x, y| x.abs() > y.abs()))
                    as u32;
            permutation.exchange(k, &mut a);
            if derivative_order() > 0 && detached(a.at(k, k)) == 0.0 {
                a.set(k, k, a.at(k, k) + substitute);
            }
            let scale = if detached(a.at(k, k)) == 0.0 { 0.0 } else { 1.0 / a.at(k, k) };
            for i in a.span(k + 1..rows) {
                let factor = a.at(i, k) * scale;
                a.set(i, k, factor);
                for j in a.span(k + 1..columns) {
                    a.set(i, j, a.at(i, j) - factor * a.at(k, j));
                }
            }
        }
        Self { packed: a, permutation, original }
    }

    fn signed_product(&self) -> f64 {
        let product = self.packed.diagonal().product();
        if self.permutation.is_odd() { -product } else { product }
    }
}

#[kernel(polymorphic, mirrors(for<D: AnyLu> D))]
impl Lu {
    fn new(matrix: Matrix) -> Self {
        Self::eliminate(matrix, 0.0)
    }

    fn l(&self) -> Matrix {
        Matrix::of(self.packed.nrows(), self.permutation.0.len(), &|i, j| {
            if i > j { self.packed.at(i, j) } else { delta(i, j) }
        })
    }

    fn u(&self) -> Matrix {
        Matrix::of(self.permutation.0.len(), self.packed.ncols(), &|i, j| {
            if i <= j { self.packed.at(i, j) } else { 0.0 }
        })
    }

    fn p(&self) -> &Permutation {
        &self.permutation
    }

    fn unpack(self) -> (Permutation, Matrix, Matrix) {
        (self.permutation, self.l(), self.u())
    }

    fn is_invertible(&self) -> bool {
        self.packed.has_full_diagonal()
    }

    fn solve(&self, b: &Matrix) -> Option<Matrix> {
        let mut permuted = *b;
        self.permutation.permute_rows(&mut permuted);
        self.packed.solve_upper_triangular(&self.packed.substitute(permuted, true, true))
    }

    fn solve_mut(&self, b: &mut Matrix) -> bool {
        b.take(self.solve(b))
    }

    fn try_inverse(&self) -> Option<Matrix> {
        self.solve(&Matrix::identity(self.packed))
    }

    /// Elimination skips a column of zeros, and so would lose the slopes that a singular matrix has through it.
    fn determinant(&self) -> f64 {
        if derivative_order() == 0 {
            return self.signed_product();
        }
        let substitute =
            detached(self.original).amax().max(f64::MIN_POSITIVE.sqrt()) * f64::EPSILON.sqrt();
        with_slopes_of(
            self.signed_product(),
            Self::eliminate(self.original, substitute).signed_product(),
        )
    }
}

#[kernel(polymorphic, mirrors(for<M: Real> M))]
impl Matrix {
    fn lu(self) -> Lu {
        Lu::new(self)
    }
}

#[kernel(polymorphic, mirrors(for<M: Square + Real> M))]
impl Matrix {
    fn determinant(&self) -> f64 {
        if self.nrows() <= 3 {
            determinant(self.nrows(), &|i, j| self.at(i, j))
        } else {
            self.lu().determinant()
        }
    }

    fn try_inverse(self) -> Option<Self> {
        let (n, at) = (self.nrows(), |i: usize, j: usize| self.at(i, j));
        if n > 4 {
            return self.lu().try_inverse();
        }
        let whole = determinant(n, &at);
        (detached(whole) != 0.0).then_some(self.with(&|i, j| cofactor(n, &at, j, i) / whole))
    }

    fn try_inverse_mut(&mut self) -> bool {
        self.take(self.try_inverse())
    }

    fn is_invertible(&self) -> bool {
        self.try_inverse().is_some()
    }
}
