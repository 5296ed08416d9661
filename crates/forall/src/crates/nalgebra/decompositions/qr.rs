//! The QR decomposition, by Householder's reflections. The diagonal of R is not negative.

use crate::crates::algebra::{delta, sum_of};
use crate::crates::nalgebra::matrices::Matrix;
use crate::crates::nalgebra::types::{AnyQr, Real};
use crate::{Value, detached, kernel};

#[derive(Clone, Copy, Value)]
#[value(mirrors)]
pub struct Qr {
    /// The transpose of the square Q.
    q_t: Matrix,
    /// It has junk below its diagonal.
    r: Matrix,
}

#[kernel(polymorphic)]
impl Matrix {
    /// Reflects the columns from `first` on, in the plane whose normal is `v` from its entry `k` on. `weight` is 2 over the
    /// square of that normal.
    fn reflect(&mut self, first: usize, v: &Self, k: usize, weight: f64) {
        for j in self.span(first..self.ncols()) {
            let along = weight * sum_of(v.len() - k, &|i| v.nth(k + i) * self.at(k + i, j));
            for i in self.span(k..v.len()) {
                self.set(i, j, self.at(i, j) - along * v.nth(i));
            }
        }
    }
}

#[kernel(polymorphic, mirrors(for<D: AnyQr> D))]
impl Qr {
    pub fn new(mut r: Matrix) -> Self {
        let (rows, columns) = r.shape();
        let mut q_t = Matrix::of(rows, rows, &delta);
        for k in r.span(0..columns.min(rows - 1)) {
            let norm = sum_of(rows - k, &|i| r.at(k + i, k) * r.at(k + i, k)).sqrt();
            let signed = if detached(r.at(k, k)) < 0.0 { -norm } else { norm };
            let v =
                Matrix::vector(rows, &|i| if i == k { r.at(k, k) + signed } else { r.at(i, k) });
            let half_square = signed * v.nth(k);
            let weight =
                if detached(half_square) < f64::MIN_POSITIVE { 0.0 } else { 1.0 / half_square };
            r.reflect(k + 1, &v, k, weight);
            q_t.reflect(0, &v, k, weight);
            r.set(k, k, -signed);
        }
        let flipped = |m: Matrix| {
            m.with(&|i, j| {
                if i < columns && detached(r.at(i, i)) < 0.0 { -m.at(i, j) } else { m.at(i, j) }
            })
        };
        Self { q_t: flipped(q_t), r: flipped(r) }
    }

    pub fn q(&self) -> Matrix {
        Matrix::of(self.r.nrows(), self.r.nrows().min(self.r.ncols()), &|i, j| self.q_t.at(j, i))
    }

    fn r(&self) -> Matrix {
        Matrix::of(self.r.nrows().min(self.r.ncols()), self.r.ncols(), &|i, j| {
            if i <= j { self.r.at(i, j) } else { 0.0 }
        })
    }

    fn unpack_r(self) -> Matrix {
        self.r()
    }

    fn unpack(self) -> (Matrix, Matrix) {
        (self.q(), self.r())
    }

    fn is_invertible(&self) -> bool {
        self.r.has_full_diagonal()
    }

    fn solve(&self, b: &Matrix) -> Option<Matrix> {
        self.r.solve_upper_triangular(&(self.q_t * *b))
    }

    fn solve_mut(&self, b: &mut Matrix) -> bool {
        b.take(self.solve(b))
    }

    fn try_inverse(&self) -> Option<Matrix> {
        self.r.solve_upper_triangular(&self.q_t)
    }
}

#[kernel(polymorphic, mirrors(for<M: Real> M))]
impl Matrix {
    fn qr(self) -> Qr {
        Qr::new(self)
    }
}
