//! Arithmetic that has methods, and unit vectors.

use super::Matrix;
use crate::crates::algebra::{crossed, skew};
use crate::crates::nalgebra::types::{AnyMatrix, Column, Real, Square, UnitVector};
use crate::crates::small_angles::{slerp_weights, smoothed};
use crate::{detached, kernel, with_slopes_of};

#[kernel(polymorphic, mirrors(for<M: AnyMatrix> M))]
impl Matrix {
    pub fn abs(&self) -> Self {
        self.each(&|x| x.abs())
    }

    fn neg_mut(&mut self) {
        self.update(&|x, _, _| -x);
    }

    fn add_scalar(&self, term: f64) -> Self {
        self.each(&|x| x + term)
    }

    fn add_scalar_mut(&mut self, term: f64) {
        self.update(&|x, _, _| x + term);
    }

    fn component_mul(&self, other: &Self) -> Self {
        self.with(&|i, j| self.at(i, j) * other.at(i, j))
    }

    fn component_div(&self, other: &Self) -> Self {
        self.with(&|i, j| self.at(i, j) / other.at(i, j))
    }

    fn component_mul_assign(&mut self, other: &Self) {
        *self = self.component_mul(other);
    }

    fn component_div_assign(&mut self, other: &Self) {
        *self = self.component_div(other);
    }

    pub fn inf(&self, other: &Self) -> Self {
        self.with(&|i, j| {
            let (a, b) = (self.at(i, j), other.at(i, j));
            if a <= b { a } else { b }
        })
    }

    pub fn sup(&self, other: &Self) -> Self {
        self.with(&|i, j| {
            let (a, b) = (self.at(i, j), other.at(i, j));
            if a >= b { a } else { b }
        })
    }

    fn inf_sup(&self, other: &Self) -> (Self, Self) {
        (self.inf(other), self.sup(other))
    }

    #[kernel(names(tr_mul, ad_mul))]
    pub fn tr_mul(&self, other: &Self) -> Self {
        Self::of(self.ncols(), other.ncols(), &|i, j| self.column_dot(i, other, j))
    }

    fn mul_to(&self, other: &Self, product: &mut Self) {
        *product = *self * *other;
    }

    #[kernel(names(tr_mul_to, ad_mul_to))]
    fn tr_mul_to(&self, other: &Self, product: &mut Self) {
        *product = self.tr_mul(other);
    }

    fn kronecker(&self, other: &Self) -> Self {
        let (rows, columns) = other.shape();
        Self::of(self.nrows() * rows, self.ncols() * columns, &|i, j| {
            self.at(i / rows, j / columns) * other.at(i % rows, j % columns)
        })
    }

    pub fn cross(&self, other: &Self) -> Self {
        let shape = self.shape();
        assert!(
            self.len() == 3,
            "Vector cross product dimension mismatch: must be (3, 1) or (1, 3) but found {shape:?}."
        );
        self.with(&|i, j| crossed(&|k| self.nth(k), &|k| other.nth(k), i + j))
    }

    pub fn perp(&self, other: &Self) -> f64 {
        self.nth(0) * other.nth(1) - self.nth(1) * other.nth(0)
    }

    fn gemm(&mut self, alpha: f64, a: &Self, b: &Self, beta: f64) {
        self.axpy(alpha, &(*a * *b), beta);
    }

    fn gemm_tr(&mut self, alpha: f64, a: &Self, b: &Self, beta: f64) {
        self.axpy(alpha, &a.tr_mul(b), beta);
    }

    fn ger(&mut self, alpha: f64, x: &Self, y: &Self, beta: f64) {
        self.gemm(alpha, x, &y.transpose(), beta);
    }
}

#[kernel(polymorphic, mirrors(for<M: Column> M))]
impl Matrix {
    /// With a `beta` of zero, the old entries may be anything.
    fn axpy(&mut self, alpha: f64, x: &Self, beta: f64) {
        self.update(&|old, i, j| {
            let (term, general) = (alpha * x.at(i, j), alpha * x.at(i, j) + beta * old);
            if detached(beta) == 0.0 { with_slopes_of(term, general) } else { general }
        });
    }

    fn gemv(&mut self, alpha: f64, a: &Self, x: &Self, beta: f64) {
        self.gemm(alpha, a, x, beta);
    }

    fn gemv_tr(&mut self, alpha: f64, a: &Self, x: &Self, beta: f64) {
        self.gemm_tr(alpha, a, x, beta);
    }

    pub fn lerp(&self, other: &Self, t: f64) -> Self {
        *other * t + *self * (1.0 - t)
    }

    #[kernel(names(slerp))]
    fn slerp_directions(&self, other: &Self, t: f64) -> Self {
        self.normalize().slerp(&other.normalize(), t)
    }

    fn cross_matrix(&self) -> Self {
        Self::of(3, 3, &|i, j| if i == j { 0.0 } else { skew(&|k| self.nth(k), i, j) })
    }
}

#[kernel(polymorphic, mirrors(for<M: Real> M))]
impl Matrix {
    fn scale(&self, factor: f64) -> Self {
        *self * factor
    }

    fn unscale(&self, divisor: f64) -> Self {
        *self / divisor
    }

    pub fn scale_mut(&mut self, factor: f64) {
        self.update(&|x, _, _| x * factor);
    }

    pub fn unscale_mut(&mut self, divisor: f64) {
        self.update(&|x, _, _| x / divisor);
    }
}

#[kernel(polymorphic, mirrors(for<M: Square + Real> M))]
impl Matrix {
    #[kernel(names(symmetric_part, hermitian_part))]
    pub fn symmetric_part(&self) -> Self {
        (self.transpose() + *self) * 0.5
    }
}

#[kernel(polymorphic, mirrors(for<U: UnitVector> U))]
impl Matrix {
    fn new_unchecked(v: Self) -> Self {
        v
    }

    fn new_normalize(v: Self) -> Self {
        v.normalize()
    }

    fn new_and_get(v: Self) -> (Self, f64) {
        (v.normalize(), v.norm())
    }

    pub fn try_new(v: Self, least: f64) -> Option<Self> {
        if detached(v.norm_squared() > least * least) { Some(v.normalize()) } else { None }
    }

    fn try_new_and_get(v: Self, least: f64) -> Option<(Self, f64)> {
        Self::try_new(v, least).map(|unit| (unit, v.norm()))
    }

    fn into_inner(self) -> Self {
        self
    }

    fn as_ref(&self) -> &Self {
        self
    }

    fn renormalize(&mut self) -> f64 {
        let norm = self.norm();
        self.unscale_mut(norm);
        norm
    }

    pub fn renormalize_fast(&mut self) {
        self.scale_mut(0.5 * (3.0 - self.norm_squared()));
    }

    fn slerp(&self, other: &Self, t: f64) -> Self {
        self.try_slerp(other, t, f64::EPSILON).unwrap_or(*self)
    }

    pub fn try_slerp(&self, other: &Self, t: f64, least: f64) -> Option<Self> {
        let squared_chord = (*self - *other).norm_squared();
        let series = || {
            let (own, others) = slerp_weights(squared_chord, t);
            Some(*self * own + *other * others)
        };
        smoothed(squared_chord, &|| self.along_arc(other, t, least), &series)
    }
}

#[kernel(polymorphic)]
impl Matrix {
    fn along_arc(&self, other: &Self, t: f64, least: f64) -> Option<Self> {
        let cosine = self.dot(other);
        let (angle, sine) = (cosine.acos(), (1.0 - cosine * cosine).sqrt());
        if detached(cosine) >= 1.0 {
            Some(*self)
        } else if detached(sine) <= least {
            None
        } else {
            Some(*self * (((1.0 - t) * angle).sin() / sine) + *other * ((t * angle).sin() / sine))
        }
    }
}
