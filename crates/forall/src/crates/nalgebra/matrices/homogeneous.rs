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

    /// The view from `eye`, whose third axis has this direction.
    fn looking(eye: &Point, direction: Self, up: &Self) -> Self {
        let turn =
            Rotation::look_at_lh(Rotation { matrix: Self::of(3, 3, &delta) }, &direction, up)
                .matrix;
        let shift = turn * -eye.coords;
        turn.affine(&|k| shift.nth(k))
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

    fn pow(&self, mut exponent: u32) -> Self {
        let (mut power, mut square) = (Self::identity(*self), *self);
        while exponent > 0 {
            if exponent % 2 == 1 {
                power = power * square;
            }
            (square, exponent) = (square * square, exponent / 2);
        }
        power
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

    fn face_towards(eye: &Point, target: &Point, up: &Self) -> Self {
        let like = Rotation { matrix: Self::of(3, 3, &delta) };
        Rotation::face_towards(like, &(target.coords - eye.coords), up)
            .matrix
            .affine(&|k| eye.coords.nth(k))
    }

    fn look_at_lh(eye: &Point, target: &Point, up: &Self) -> Self {
        Self::looking(eye, target.coords - eye.coords, up)
    }

    fn look_at_rh(eye: &Point, target: &Point, up: &Self) -> Self {
        Self::looking(eye, eye.coords - target.coords, up)
    }

    fn new_perspective(aspect: f64, field_of_view: f64, near: f64, far: f64) -> Self {
        assert!(
            far != near
                && !((far - near).abs() <= f64::EPSILON * far.abs().max(near.abs()).max(1.0)),
            "The near-plane and far-plane must not be superimposed."
        );
        assert!(!(aspect.abs() <= f64::EPSILON), "The aspect ratio must not be zero.");
        let zoom = 1.0 / (field_of_view / 2.0).tan();
        let diagonal = [zoom / aspect, zoom, (far + near) / (near - far), 0.0];
        Self::of(4, 4, &|i, j| match (i, j) {
            (2, 3) => far * near * 2.0 / (near - far),
            (3, 2) => -1.0,
            _ => {
                if i == j {
                    diagonal[i]
                } else {
                    0.0
                }
            }
        })
    }
}
