//! Jacobi's method. Every sweep makes the same rotations in the same order, so the lanes of a vector stay together.

use super::qr::Qr;
use crate::crates::algebra::delta;
use crate::crates::nalgebra::matrices::Matrix;
use crate::kernel;

/// Convergence is quadratic, and takes about ten sweeps for a dozen rows.
const MOST_SWEEPS: usize = 40;

/// The cosine and the sine that make the symmetric matrix with this diagonal and this other entry diagonal. The entries are
/// not much larger than 1.
#[kernel(polymorphic)]
fn rotation(first: f64, second: f64, between: f64) -> (f64, f64) {
    let (gap, twice) = (second - first, 2.0 * between);
    // The last term keeps the squares below from vanishing.
    let along = gap.abs() + (gap * gap + twice * twice).sqrt() + 4.0 * f64::MIN_POSITIVE.sqrt();
    let scale = 1.0 / (along * along + twice * twice).sqrt();
    (along * scale, twice * scale.copysign(gap))
}

#[kernel(polymorphic)]
impl Matrix {
    fn rotate_columns(&mut self, p: usize, q: usize, (cosine, sine): (f64, f64)) {
        for i in self.span(0..self.nrows()) {
            let (x, y) = (self.at(i, p), self.at(i, q));
            self.set(i, p, cosine * x - sine * y);
            self.set(i, q, sine * x + cosine * y);
        }
    }

    /// Whether `is_large` holds for some pair of columns.
    pub fn has_pair(&self, is_large: &dyn Fn(usize, usize) -> bool) -> bool {
        self.span(0..self.ncols())
            .fold(false, |found, q| self.span(0..q).fold(found, |found, p| found | is_large(p, q)))
    }

    /// The same with entries of at most 1, and the factor that restores it.
    fn scaled(&self) -> (Self, f64) {
        let size = self.amax().max(f64::MIN_POSITIVE);
        (*self / size, size)
    }
}

/// The eigenvectors and the eigenvalues of a symmetric matrix.
#[kernel(polymorphic)]
pub fn eigen(matrix: Matrix) -> (Matrix, Matrix) {
    let (mut a, size) = matrix.scaled();
    // A NaN passes every test of convergence.
    let size = if a.sum().is_nan() { f64::NAN } else { size };
    let (n, mut vectors) = (a.nrows(), Matrix::identity(a));
    for _ in 0..MOST_SWEEPS {
        let noise = |p: usize, q: usize| {
            f64::EPSILON * (0.25 * (a.at(p, p).abs() + a.at(q, q).abs()) + f64::EPSILON)
        };
        if !a.has_pair(&|p, q| a.at(p, q).abs() > noise(p, q)) {
            break;
        }
        for p in a.span(0..n) {
            for q in a.span(p + 1..n) {
                let (first, second, between) = (a.at(p, p), a.at(q, q), a.at(p, q));
                let (cosine, sine) = rotation(first, second, between);
                vectors.rotate_columns(p, q, (cosine, sine));
                a.rotate_columns(p, q, (cosine, sine));
                for k in a.span(0..n) {
                    a.set(p, k, a.at(k, p));
                    a.set(q, k, a.at(k, q));
                }
                let shift = between * sine / cosine;
                a.set(p, p, first - shift);
                a.set(q, q, second + shift);
                a.set(p, q, 0.0);
                a.set(q, p, 0.0);
            }
        }
    }
    (vectors, a.diagonal() * size)
}

/// U, the singular values from the largest down, and V, of a matrix that is at least as tall as it is wide. It rotates the
/// columns until they are orthogonal, which is Hestenes' variant and keeps small values accurate.
#[kernel(polymorphic)]
pub fn svd(matrix: Matrix) -> (Matrix, Matrix, Matrix) {
    let (mut a, size) = matrix.scaled();
    let n = a.ncols();
    let (mut v, noise) = (Matrix::of(n, n, &delta), f64::EPSILON * a.nrows() as f64);
    for _ in 0..MOST_SWEEPS {
        let dot = |p: usize, q: usize| a.column_dot(p, &a, q);
        if !a.has_pair(&|p, q| {
            dot(p, q) * dot(p, q) > noise * noise * dot(p, p) * dot(q, q) + f64::EPSILON.powi(4)
        }) {
            break;
        }
        for p in a.span(0..n) {
            for q in a.span(p + 1..n) {
                let turn = rotation(
                    a.column_dot(p, &a, p),
                    a.column_dot(q, &a, q),
                    a.column_dot(p, &a, q),
                );
                a.rotate_columns(p, q, turn);
                v.rotate_columns(p, q, turn);
            }
        }
    }
    let mut squares = Matrix::vector(n, &|k| a.column_dot(k, &a, k));
    for p in a.span(0..n) {
        for q in a.span(p + 1..n) {
            if squares.nth(q) > squares.nth(p) {
                squares.swap_rows(p, q);
                a.swap_columns(p, q);
                v.swap_columns(p, q);
            }
        }
    }
    // Dividing by the norms would leave no direction for a column of zeros.
    (Qr::new(a).q(), squares.each(&|square| square.sqrt() * size), v)
}
