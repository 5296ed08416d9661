//! The singular value decomposition, and the polar one.

use super::{jacobi, slopes};
use crate::crates::nalgebra::matrices::Matrix;
use crate::crates::nalgebra::types::{AnySvd, Real};
use crate::diff::slopes::derivative_order;
use crate::mirror::unrolled;
use crate::{Value, detached, kernel, with_slopes_of};

#[derive(Clone, Copy, Value)]
#[value(mirrors)]
pub struct Svd {
    u: Option<Matrix>,
    v_t: Option<Matrix>,
    singular_values: Matrix,
}

/// U, the singular values and V.
#[kernel(polymorphic)]
fn factors(mut a: Matrix, needs_vectors: bool) -> (Matrix, Matrix, Matrix) {
    if a.nrows() < a.ncols() {
        let (v, values, u) = factors(a.transpose(), needs_vectors);
        return (u, values, v);
    }
    let (u, mut values, v) = jacobi::svd(detached(a));
    if derivative_order() == 0 {
        return (u, values, v);
    }
    if needs_vectors || derivative_order() > 1 {
        let moves = slopes::separation(&a, &values);
        (a, values) = (a + u.recomposed(&moves, &v), values + moves);
    }
    with_slopes_of((u, values, v), slopes::svd(a, u, values, v))
}

#[kernel(polymorphic)]
impl Svd {
    /// U and V, or which of the messages applies.
    fn vectors(&self, missing: [&'static str; 3]) -> Result<(Matrix, Matrix), &'static str> {
        match (self.u, self.v_t) {
            (Some(u), Some(v_t)) => Ok((u, v_t.transpose())),
            (None, None) => Err(missing[0]),
            (None, _) => Err(missing[1]),
            (_, None) => Err(missing[2]),
        }
    }

    fn reciprocals(&self, least: f64) -> Matrix {
        self.singular_values.each(&|value| if value > least { 1.0 / value } else { 0.0 })
    }
}

#[kernel(polymorphic, mirrors(for<D: AnySvd> D))]
impl Svd {
    #[kernel(names(new, new_unordered))]
    fn new(matrix: Matrix, with_u: bool, with_v: bool) -> Self {
        let (u, singular_values, v) = factors(matrix, with_u || with_v);
        Self { u: with_u.then_some(u), v_t: with_v.then_some(v.transpose()), singular_values }
    }

    fn rank(&self, least: f64) -> usize {
        assert!(least >= 0.0, "SVD rank: the epsilon must be non-negative.");
        unrolled(0..self.singular_values.len())
            .filter(|&k| self.singular_values.nth(k) > least)
            .count()
    }

    fn recompose(self) -> Result<Matrix, &'static str> {
        let (u, v) = self.vectors([
            "SVD recomposition: U and V^t have not been computed.",
            "SVD recomposition: U has not been computed.",
            "SVD recomposition: V^t has not been computed.",
        ])?;
        Ok(u.recomposed(&self.singular_values, &v))
    }

    fn pseudo_inverse(self, least: f64) -> Result<Matrix, &'static str> {
        if least < 0.0 {
            return Err("SVD pseudo inverse: the epsilon must be non-negative.");
        }
        Self { singular_values: self.reciprocals(least), ..self }
            .recompose()
            .map(|matrix| matrix.transpose())
    }

    fn solve(&self, b: &Matrix, least: f64) -> Result<Matrix, &'static str> {
        if least < 0.0 {
            return Err("SVD solve: the epsilon must be non-negative.");
        }
        let (u, v) = self.vectors([
            "SVD solve: U and V^t have not been computed.",
            "SVD solve: U has not been computed.",
            "SVD solve: V^t has not been computed.",
        ])?;
        Ok(v.recomposed(&self.reciprocals(least), &b.tr_mul(&u)))
    }

    fn to_polar(&self) -> Option<(Matrix, Matrix)> {
        let (u, v_t) = (self.u?, self.v_t?);
        Some((u.recomposed(&self.singular_values, &u), u * v_t))
    }
}

#[kernel(polymorphic, mirrors(for<M: Real> M))]
impl Matrix {
    #[kernel(names(svd, svd_unordered))]
    fn svd(self, with_u: bool, with_v: bool) -> Svd {
        Svd::new(self, with_u, with_v)
    }

    #[kernel(names(singular_values, singular_values_unordered))]
    fn singular_values(&self) -> Self {
        factors(*self, false).1
    }

    fn rank(&self, least: f64) -> usize {
        detached(*self).svd(false, false).rank(least)
    }

    fn pseudo_inverse(self, least: f64) -> Result<Self, &'static str> {
        self.svd(true, true).pseudo_inverse(least)
    }

    fn polar(self) -> (Self, Self) {
        if !self.is_square() {
            let (u, values, v) = factors(self, true);
            return (u.recomposed(&values, &u), u * v.transpose());
        }
        let (u, values, v) = jacobi::svd(detached(self));
        let (stretch, rotation) = (u.recomposed(&values, &u), u * v.transpose());
        if derivative_order() == 0 {
            return (stretch, rotation);
        }
        let model = slopes::polar(self, rotation, values, v);
        with_slopes_of((stretch, rotation), ((self * model.transpose()).symmetric_part(), model))
    }
}
