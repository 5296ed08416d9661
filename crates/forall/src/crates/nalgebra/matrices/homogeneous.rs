//! Homogeneous coordinates, and the matrices of computer graphics.

use nalgebra::{Matrix3, Matrix4};

use super::Matrix;
use crate::crates::algebra::delta;
use crate::crates::nalgebra::geometry::{Point, Rotation};
use crate::crates::nalgebra::types::{AnyMatrix, Column, Square};
use crate::kernel;

#[kernel(polymorphic)]
impl Matrix {
    /// The matrix that applies this one, and then the translation.
    pub fn affine(&self, translation: &dyn Fn(usize) -> f64) -> Self {
        let n = self.nrows();
        Self::of(n + 1, n + 1, &|i, j| {
            if i == n {
                delta(i, j)
            } else if j == n {
                translation(i)
            } else {
                self.at(i, j)
            }
        })
    }

    /// A vector without its last entry.
    pub fn front(&self) -> Self {
        Self::vector(self.len() - 1, &|k| self.nth(k))
    }

    pub fn last(&self) -> f64 {
        self.nth(self.len() - 1)
    }

    fn projected(&self, v: Self) -> Self {
        let image = *self * v;
        if crate::detached(image.last()) == 0.0 {
            image.front()
        } else {
            image.front() / image.last()
        }
    }
}

#[kernel(polymorphic, mirrors(for<M: AnyMatrix> M))]
impl Matrix {
    pub fn to_homogeneous(&self) -> Self {
        if self.ncols() == 1 { self.push(0.0) } else { self.affine(&|_| 0.0) }
    }
}

#[kernel(polymorphic, mirrors(for<M: Column> M))]
impl Matrix {
    fn from_homogeneous(v: Self) -> Option<Self> {
        if v.last() == 0.0 { Some(v.front()) } else { None }
    }
}

#[kernel(polymorphic, mirrors(for<M: Square> M))]
impl Matrix {
    fn new_scaling(like: crate::mirror::Like<Self>, factor: f64) -> Self {
        Self::new_nonuniform_scaling(&Self::vector(like.nrows() - 1, &|_| factor))
    }

    fn new_nonuniform_scaling(factors: &Self) -> Self {
        Self::from_diagonal(&factors.push(1.0))
    }

    pub fn new_translation(translation: &Self) -> Self {
        Self::of(translation.len(), translation.len(), &delta).affine(&|k| translation.nth(k))
    }

    fn append_scaling(&self, factor: f64) -> Self {
        Self::new_scaling(*self, factor) * *self
    }

    fn prepend_scaling(&self, factor: f64) -> Self {
        *self * Self::new_scaling(*self, factor)
    }

    fn append_nonuniform_scaling(&self, factors: &Self) -> Self {
        Self::new_nonuniform_scaling(factors) * *self
    }

    fn prepend_nonuniform_scaling(&self, factors: &Self) -> Self {
        *self * Self::new_nonuniform_scaling(factors)
    }

    fn append_translation(&self, translation: &Self) -> Self {
        Self::new_translation(translation) * *self
    }

    fn prepend_translation(&self, translation: &Self) -> Self {
        *self * Self::new_translation(translation)
    }

    fn transform_vector(&self, v: &Self) -> Self {
        self.projected(v.push(0.0))
    }
}

#[kernel(polymorphic, mirrors(for<T> Matrix3<T>, for<T> Matrix4<T>))]
impl Matrix {
    fn transform_point(&self, point: &Point) -> Point {
        Point { coords: self.projected(point.coords.push(1.0)) }
    }
}

#[kernel(polymorphic, mirrors(for<T> Matrix3<T>))]
impl Matrix {
    fn new_rotation(angle: f64) -> Self {
        Rotation::complex(angle.cos(), angle.sin()).to_homogeneous()
    }
}

#[kernel(polymorphic, mirrors(for<T> Matrix4<T>))]
impl Matrix {
    #[kernel(names(new_rotation, from_scaled_axis))]
    fn from_scaled_axis(v: Self) -> Self {
        Rotation::exponential(v).to_homogeneous()
    }

    fn from_euler_angles(roll: f64, pitch: f64, yaw: f64) -> Self {
        Rotation::euler(roll, pitch, yaw).to_homogeneous()
    }

    fn from_axis_angle(axis: &Self, angle: f64) -> Self {
        Rotation::rodrigues(axis, angle).to_homogeneous()
    }
}
