//! Sums, extremes and norms.

use super::Matrix;
use crate::crates::algebra::{combined, holds_for_all, position_of_best, sum_of};
use crate::crates::nalgebra::types::{AnyMatrix, Column, Real, Square};
use crate::kernel;

#[kernel(polymorphic)]
impl Matrix {
    fn reduced(&self, combine: &dyn Fn(f64, f64) -> f64) -> f64 {
        combined(self.len(), &|k| self.nth(k), combine)
    }

    /// That of a column of each.
    pub fn column_dot(&self, j: usize, other: &Self, k: usize) -> f64 {
        let term = |i: usize| self.at(i, j) * other.at(i, k);
        if self.nrows() == 4 {
            (term(0) + term(2)) + (term(1) + term(3))
        } else {
            sum_of(self.nrows(), &term)
        }
    }

    fn position(&self, beats: &dyn Fn(f64, f64) -> bool) -> usize {
        position_of_best(self.len(), &|k| self.nth(k), beats)
    }
}

#[kernel(polymorphic, mirrors(for<M: AnyMatrix> M))]
impl Matrix {
    pub fn sum(&self) -> f64 {
        self.reduced(&|a, b| a + b)
    }

    pub fn product(&self) -> f64 {
        self.reduced(&|a, b| a * b)
    }

    fn row_sum(&self) -> Self {
        self.row_sum_tr().transpose()
    }

    fn row_sum_tr(&self) -> Self {
        self.transpose().column_sum()
    }

    fn column_sum(&self) -> Self {
        Self::vector(self.nrows(), &|i| sum_of(self.ncols(), &|j| self.at(i, j)))
    }

    fn mean(&self) -> f64 {
        self.sum() / self.len() as f64
    }

    fn row_mean(&self) -> Self {
        self.row_sum() / self.nrows() as f64
    }

    fn column_mean(&self) -> Self {
        self.column_sum() / self.ncols() as f64
    }

    fn variance(&self) -> f64 {
        let mean = self.mean();
        self.each(&|x| (x - mean) * (x - mean)).mean()
    }

    fn max(&self) -> f64 {
        self.reduced(&|a, b| if a >= b { a } else { b })
    }

    fn min(&self) -> f64 {
        self.reduced(&|a, b| if a <= b { a } else { b })
    }

    #[kernel(names(amax, camax))]
    pub fn amax(&self) -> f64 {
        self.abs().max()
    }

    #[kernel(names(amin, camin))]
    fn amin(&self) -> f64 {
        self.abs().min()
    }

    fn iamax_full(&self) -> (usize, usize) {
        let k = self.iamax();
        (k % self.nrows(), k / self.nrows())
    }

    #[kernel(names(dot, dotc))]
    pub fn dot(&self, other: &Self) -> f64 {
        if self.ncols() == 1 {
            self.column_dot(0, other, 0)
        } else {
            sum_of(self.len(), &|k| self.nth(k) * other.nth(k))
        }
    }

    fn tr_dot(&self, other: &Self) -> f64 {
        self.transpose().dot(other)
    }

    fn is_identity(&self, tolerance: f64) -> bool {
        let identity = Self::identity(*self);
        holds_for_all(self.len(), &|k| {
            let (x, wanted) = (self.nth(k), identity.nth(k));
            let gap = (x - wanted).abs();
            x.is_finite() && (gap <= tolerance || gap <= x.abs().max(wanted) * f64::EPSILON)
        })
    }
}

#[kernel(polymorphic, mirrors(for<M: Column> M))]
impl Matrix {
    fn imax(&self) -> usize {
        self.position(&|a, b| a > b)
    }

    fn imin(&self) -> usize {
        self.position(&|a, b| a < b)
    }

    fn iamax(&self) -> usize {
        self.abs().imax()
    }

    fn iamin(&self) -> usize {
        self.abs().imin()
    }

    fn argmax(&self) -> (usize, f64) {
        (self.imax(), self.reduced(&|best, next| if next > best { next } else { best }))
    }

    fn argmin(&self) -> (usize, f64) {
        (self.imin(), self.reduced(&|best, next| if next < best { next } else { best }))
    }
}

#[kernel(polymorphic, mirrors(for<M: Square> M))]
impl Matrix {
    pub fn trace(&self) -> f64 {
        self.diagonal().sum()
    }
}

#[kernel(polymorphic, mirrors(for<M: Real> M))]
impl Matrix {
    #[kernel(names(norm_squared, magnitude_squared))]
    pub fn norm_squared(&self) -> f64 {
        sum_of(self.ncols(), &|j| self.column_dot(j, self, j))
    }

    #[kernel(names(norm, magnitude))]
    pub fn norm(&self) -> f64 {
        self.norm_squared().sqrt()
    }

    fn lp_norm(&self, p: i32) -> f64 {
        self.each(&|x| x.abs().powi(p)).sum().powf(1.0 / p as f64)
    }

    fn metric_distance(&self, other: &Self) -> f64 {
        (*self - *other).norm()
    }

    pub fn normalize(&self) -> Self {
        *self / self.norm()
    }

    pub fn try_normalize(&self, least: f64) -> Option<Self> {
        if self.norm() <= least { None } else { Some(self.normalize()) }
    }

    fn normalize_mut(&mut self) -> f64 {
        let norm = self.norm();
        self.unscale_mut(norm);
        norm
    }

    fn try_normalize_mut(&mut self, least: f64) -> Option<f64> {
        if self.norm() <= least { None } else { Some(self.normalize_mut()) }
    }

    fn set_magnitude(&mut self, magnitude: f64) {
        self.scale_mut(magnitude / self.norm());
    }

    fn cap_magnitude(&self, most: f64) -> Self {
        if self.norm() > most { *self * (most / self.norm()) } else { *self }
    }

    fn angle(&self, other: &Self) -> f64 {
        let (a, b) = (self.norm(), other.norm());
        if a == 0.0 || b == 0.0 { 0.0 } else { (self.dot(other) / (a * b)).clamp(-1.0, 1.0).acos() }
    }
}
