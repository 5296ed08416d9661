//! Matrices and affine transforms. The translation of an affine transform counts as its last column.

use std::ops::{Add, Mul};

use super::quaternions::Quaternion;
use super::types::{Affine, AnyMatrix, Size, Spatial, Transform, Translates};
use super::vectors::Vector;
use crate::crates::algebra::{
    cofactor, combined, delta, determinant, holds_for_all, size, skew, skipping,
};
use crate::mirror::{
    CalledName, FieldName, Like, Rest, parts, parts_mut, reinterpret, tabulate, unrolled,
};
use crate::{Value, kernel};

#[derive(Clone, Copy, Default, PartialEq, Value)]
#[value(mirrors)]
pub struct Matrix {
    x_axis: f64,
}

#[kernel(polymorphic)]
impl Matrix {
    fn is_affine(&self) -> bool {
        size(&parts::<_, Self>(&parts::<_, Self>(self)[0])[0]) > 0
    }

    fn rows(&self) -> usize {
        size(&parts::<_, Vector>(self)[1])
    }

    fn columns(&self) -> usize {
        self.rows() + self.is_affine() as usize
    }

    fn column(&self, column: usize) -> &Vector {
        if !self.is_affine() {
            &parts(self)[column]
        } else if column < self.rows() {
            &parts(&parts::<_, Self>(self)[0])[column]
        } else {
            &parts(self)[1]
        }
    }

    pub fn at(&self, column: usize, row: usize) -> f64 {
        self.column(column).at(row)
    }

    pub fn square(n: usize, entry: &dyn Fn(usize, usize) -> f64) -> Self {
        tabulate(n, |column| Vector::of(n, &|row| entry(column, row)))
    }

    /// One of the same shape, with these entries.
    fn with(&self, entry: &dyn Fn(usize, usize) -> f64) -> Self {
        let n = self.rows();
        match self.is_affine() {
            true => reinterpret((Self::square(n, entry), Vector::of(n, &|row| entry(n, row)))),
            false => Self::square(n, entry),
        }
    }

    /// One of the same shape that has what fits of `other`, and is the identity elsewhere.
    fn holding(&self, other: &Self) -> Self {
        self.with(&|column, row| {
            if column < other.columns() && row < other.rows() {
                other.at(column, row)
            } else {
                delta(column, row)
            }
        })
    }

    /// One of the same shape that applies `linear`, and then `translation`.
    fn moving(&self, linear: Self, translation: Vector) -> Self {
        self.holding(&reinterpret((linear, translation)))
    }

    /// The upper left corner.
    fn corner(&self, n: usize) -> Self {
        Self::square(n, &|column, row| self.at(column, row))
    }

    /// The sum of as many columns as `v` has components, each scaled by one.
    fn apply(&self, v: Vector) -> Vector {
        combined(v.len(), &|k| *self.column(k) * v.at(k), &|a, b| a + b)
    }

    fn apply_to_point(&self, point: Vector) -> Vector {
        self.apply(point) + *self.column(point.len())
    }

    pub fn rotation(q: Quaternion) -> Self {
        let twice = |i: usize, j: usize| q.vector().at(i.min(j)) * (2.0 * q.vector().at(i.max(j)));
        Self::square(3, &|column, row| match column == row {
            true => {
                1.0 - (twice((row + 1) % 3, (row + 1) % 3) + twice((row + 2) % 3, (row + 2) % 3))
            }
            false => twice(column, row) + skew(&|k| twice(k, 3), row, column),
        })
    }

    fn planar_rotation(angle: f64) -> Self {
        reinterpret([[angle.cos(), angle.sin()], [-angle.sin(), angle.cos()]])
    }

    /// The lengths of the first `n` columns. The first is negative if they make a reflection.
    fn scales(&self, n: usize) -> Vector {
        let linear = self.corner(n);
        Vector::of(n, &|k| {
            linear.column(k).length() * if k == 0 { linear.determinant().signum() } else { 1.0 }
        })
    }
}

#[kernel(polymorphic, mirrors(for<M: Transform> M))]
impl Matrix {
    fn from_cols(like: Like<Self>, columns: Rest<Vector>) -> Self {
        like.with(&|column, row| columns[column].at(row))
    }

    #[kernel(names(from_cols_array, from_cols_slice))]
    fn from_entries(like: Like<Self>, entries: &[f64]) -> Self {
        like.with(&|column, row| entries[column * like.rows() + row])
    }

    fn from_cols_array_2d(like: Like<Self>, columns: &[[f64; 1]]) -> Self {
        like.with(&|column, row| columns[column][row])
    }

    fn to_cols_array(&self) -> [f64; 1] {
        tabulate(self.rows() * self.columns(), |k| self.at(k / self.rows(), k % self.rows()))
    }

    fn to_cols_array_2d(&self) -> [Vector; 1] {
        tabulate(self.columns(), |k| *self.column(k))
    }

    fn write_cols_to_slice(&self, slice: &mut [f64]) {
        let entries = self.to_cols_array();
        unrolled(0..entries.len()).for_each(|k| slice[k] = entries[k]);
    }

    #[kernel(names(from_mat2, from_mat3, from_mat3a, from_mat4))]
    fn from_other(like: Like<Self>, other: Self) -> Self {
        like.holding(&other)
    }

    #[kernel(names(
        as_mat2,
        as_dmat2,
        as_mat3,
        as_dmat3,
        as_mat4,
        as_dmat4,
        as_affine2,
        as_daffine2,
        as_affine3,
        as_affine3a,
        as_daffine3
    ))]
    fn cast(&self) -> Self {
        *self
    }

    fn is_finite(&self) -> bool {
        holds_for_all(self.columns(), &|k| self.column(k).is_finite())
    }

    fn is_nan(&self) -> bool {
        !holds_for_all(self.columns(), &|k| !self.column(k).is_nan())
    }

    fn abs_diff_eq(&self, other: Self, tolerance: f64) -> bool {
        holds_for_all(self.columns(), &|k| self.column(k).abs_diff_eq(*other.column(k), tolerance))
    }

    fn inverse(&self) -> Self {
        let (n, scale) = (self.rows(), 1.0 / self.determinant());
        let linear =
            Self::square(n, &|column, row| cofactor(n, &|i, j| self.at(i, j), row, column) * scale);
        if self.is_affine() { self.moving(linear, -linear.apply(*self.column(n))) } else { linear }
    }
}

#[kernel(polymorphic, mirrors(for<M: AnyMatrix> M))]
impl Matrix {
    fn from_rows(like: Like<Self>, rows: Rest<Vector>) -> Self {
        Self::from_cols(like, rows).transpose()
    }

    #[kernel(names(from_rows_array, from_rows_slice))]
    fn from_entries_by_row(like: Like<Self>, entries: &[f64]) -> Self {
        like.with(&|column, row| entries[row * like.rows() + column])
    }

    fn to_rows_array(&self) -> [f64; 1] {
        self.transpose().to_cols_array()
    }

    fn from_diagonal(diagonal: Vector) -> Self {
        Self::square(diagonal.len(), &|column, row| {
            if column == row { diagonal.at(row) } else { 0.0 }
        })
    }

    #[kernel(names(from_mat3_minor, from_mat3a_minor, from_mat4_minor))]
    fn from_minor(whole: Self, without_column: usize, without_row: usize) -> Self {
        assert!(without_column < whole.rows() && without_row < whole.rows(), "index out of bounds");
        Self::square(whole.rows() - 1, &|column, row| {
            whole.at(skipping(without_column, column), skipping(without_row, row))
        })
    }

    fn col(&self, index: usize) -> Vector {
        assert!(index < self.rows(), "index out of bounds");
        *self.column(index)
    }

    fn col_mut(&mut self, index: usize) -> &mut Vector {
        assert!(index < self.rows(), "index out of bounds");
        &mut parts_mut(self)[index]
    }

    fn row(&self, index: usize) -> Vector {
        self.transpose().col(index)
    }

    fn set_row(&mut self, index: usize, row: Vector) {
        assert!(index < self.rows(), "index out of bounds");
        unrolled(0..row.len()).for_each(|k| parts_mut(self.col_mut(k))[index] = row.at(k));
    }

    fn transpose(&self) -> Self {
        self.with(&|column, row| self.at(row, column))
    }

    fn diagonal(&self) -> Vector {
        Vector::of(self.rows(), &|k| self.at(k, k))
    }

    fn determinant(&self) -> f64 {
        determinant(self.rows(), &|i, j| self.at(i, j))
    }

    fn try_inverse(&self) -> Option<Self> {
        Some(self.inverse()).filter(|inverse| inverse.is_finite())
    }

    fn inverse_or_zero(&self) -> Self {
        self.try_inverse().unwrap_or(self.with(&|_, _| 0.0))
    }

    #[kernel(names(mul_vec2, mul_vec3, mul_vec3a, mul_vec4))]
    fn mul_vector(&self, v: Vector) -> Vector {
        self.apply(v)
    }

    #[kernel(names(
        transpose_mul_vec2,
        transpose_mul_vec3,
        transpose_mul_vec3a,
        transpose_mul_vec4,
        mul_transpose_vec2,
        mul_transpose_vec3,
        mul_transpose_vec3a,
        mul_transpose_vec4
    ))]
    fn transpose_mul(&self, v: Vector) -> Vector {
        Vector::of(v.len(), &|k| self.column(k).dot(v))
    }

    #[kernel(names(mul_mat2, mul_mat3, mul_mat4))]
    fn mul_matrix(&self, other: &Self) -> Self {
        tabulate(self.rows(), |k| self.apply(*other.column(k)))
    }

    #[kernel(names(add_mat2, add_mat3, add_mat4))]
    fn add_matrix(&self, other: &Self) -> Self {
        *self + *other
    }

    #[kernel(names(sub_mat2, sub_mat3, sub_mat4))]
    fn sub_matrix(&self, other: &Self) -> Self {
        self.with(&|column, row| self.at(column, row) - other.at(column, row))
    }

    fn mul_scalar(&self, factor: f64) -> Self {
        self.with(&|column, row| self.at(column, row) * factor)
    }

    fn div_scalar(&self, divisor: f64) -> Self {
        self.with(&|column, row| self.at(column, row) / divisor)
    }

    fn mul_diagonal_scale(&self, scale: Vector) -> Self {
        self.with(&|column, row| self.at(column, row) * scale.at(column))
    }

    fn recip(&self) -> Self {
        self.with(&|column, row| 1.0 / self.at(column, row))
    }

    fn abs(&self) -> Self {
        self.with(&|column, row| self.at(column, row).abs())
    }
}

#[kernel(polymorphic, mirrors(for<M: AnyMatrix + Size<2>> M))]
impl Matrix {
    #[kernel(names(from_angle))]
    fn linear_from_angle(angle: f64) -> Self {
        Self::planar_rotation(angle)
    }

    fn from_scale_angle(scale: Vector, angle: f64) -> Self {
        Self::planar_rotation(angle).mul_diagonal_scale(scale)
    }
}

/// The methods that have one name for two and for three dimensions.
pub trait Homogeneous {}

impl<M: Affine> Homogeneous for M {}
impl Homogeneous for glam::Mat3 {}
impl Homogeneous for glam::Mat3A {}
impl Homogeneous for glam::DMat3 {}
impl Homogeneous for glam::Mat4 {}
impl Homogeneous for glam::DMat4 {}

#[kernel(polymorphic, mirrors(for<M: Homogeneous> M))]
impl Matrix {
    fn from_scale(like: Like<Self>, scale: Vector) -> Self {
        like.holding(&Self::from_diagonal(scale))
    }

    fn from_translation(like: Like<Self>, translation: Vector) -> Self {
        like.moving(Self::square(translation.len(), &delta), translation)
    }

    #[kernel(names(from_mat2_translation, from_mat3_translation))]
    fn from_linear_translation(like: Like<Self>, linear: Self, translation: Vector) -> Self {
        like.moving(linear, translation)
    }
}

#[kernel(polymorphic, mirrors(for<M: Translates<2>> M))]
impl Matrix {
    fn from_angle(like: Like<Self>, angle: f64) -> Self {
        like.holding(&Self::planar_rotation(angle))
    }

    fn from_angle_translation(like: Like<Self>, angle: f64, translation: Vector) -> Self {
        like.moving(Self::planar_rotation(angle), translation)
    }

    fn from_scale_angle_translation(
        like: Like<Self>,
        scale: Vector,
        angle: f64,
        translation: Vector,
    ) -> Self {
        like.moving(Self::from_scale_angle(scale, angle), translation)
    }

    fn transform_point2(&self, point: Vector) -> Vector {
        self.transform_point(point)
    }

    fn transform_vector2(&self, v: Vector) -> Vector {
        self.transform_vector(v)
    }
}

#[kernel(polymorphic, mirrors(for<M: Affine + Size<2>> M))]
impl Matrix {
    fn to_scale_angle_translation(&self) -> (Vector, f64, Vector) {
        (self.scales(2), (-self.at(1, 0)).atan2(self.at(1, 1)), *self.column(2))
    }
}

#[kernel(polymorphic, mirrors(for<M: Spatial> M))]
impl Matrix {
    pub fn from_quat(like: Like<Self>, q: Quaternion) -> Self {
        like.holding(&Self::rotation(q))
    }

    /// Rodrigues' formula.
    fn from_axis_angle(like: Like<Self>, axis: Vector, angle: f64) -> Self {
        like.holding(&Self::square(3, &|column, row| {
            let rest = if column == row {
                angle.cos()
            } else {
                skew(&|k| axis.at(k) * angle.sin(), row, column)
            };
            axis.at(column) * axis.at(row) * (1.0 - angle.cos()) + rest
        }))
    }

    #[kernel(names(from_rotation_x, from_rotation_y, from_rotation_z))]
    fn from_rotation(like: Like<Self>, name: CalledName, angle: f64) -> Self {
        let (axis, planar) = ((name[name.len() - 1] - b'x') as usize, Self::planar_rotation(angle));
        like.holding(&Self::square(3, &|column, row| match column == axis || row == axis {
            true => delta(column, row),
            false => planar.at((column + 2 - axis) % 3, (row + 2 - axis) % 3),
        }))
    }
}

#[kernel(polymorphic, mirrors(for<M: Translates<3>> M))]
impl Matrix {
    fn from_rotation_translation(like: Like<Self>, q: Quaternion, translation: Vector) -> Self {
        like.moving(Self::rotation(q), translation)
    }

    fn from_scale_rotation_translation(
        like: Like<Self>,
        scale: Vector,
        q: Quaternion,
        translation: Vector,
    ) -> Self {
        like.moving(Self::rotation(q).mul_diagonal_scale(scale), translation)
    }

    fn to_scale_rotation_translation(&self) -> (Vector, Quaternion, Vector) {
        let rotation = self.corner(3).mul_diagonal_scale(self.scales(3).recip());
        (self.scales(3), Quaternion::from_matrix(&rotation), Vector::of(3, &|k| self.at(3, k)))
    }

    #[kernel(names(transform_point3, transform_point3a))]
    fn transform_point(&self, point: Vector) -> Vector {
        let moved = self.apply_to_point(point);
        Vector::of(point.len(), &|k| moved.at(k))
    }

    #[kernel(names(transform_vector3, transform_vector3a))]
    fn transform_vector(&self, v: Vector) -> Vector {
        self.corner(v.len()).apply(v)
    }
}

#[kernel(polymorphic, mirrors(for<M: AnyMatrix + Size<4>> M))]
impl Matrix {
    #[kernel(names(project_point3, project_point3a))]
    fn project_point(&self, point: Vector) -> Vector {
        Vector::from_homogeneous(self.apply_to_point(point))
    }
}

#[kernel(polymorphic, mirrors)]
impl Add for Matrix {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        self.with(&|column, row| self.at(column, row) + other.at(column, row))
    }
}

#[kernel(polymorphic, mirrors)]
impl Mul for Matrix {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        if self.is_affine() && other.is_affine() {
            let translation = self.apply_to_point(*other.column(self.rows()));
            self.moving(self.mul_matrix(&other), translation)
        } else {
            let full = if self.is_affine() { other } else { self };
            full.holding(&self).mul_matrix(&full.holding(&other))
        }
    }
}

macro_rules! operators {
    ($($function:ident $path:path: |$($operand:ident: $ty:ty),*| -> $result:ty $value:block)*) => {$(
        #[kernel(polymorphic, mirrors($path))]
        fn $function($($operand: $ty),*) -> $result $value
    )*};
}

operators! {
    sub std::ops::Sub::sub: |a: Matrix, b: Matrix| -> Matrix { a.sub_matrix(&b) }
    neg std::ops::Neg::neg: |a: Matrix| -> Matrix { a.with(&|column, row| -a.at(column, row)) }
    apply std::ops::Mul::mul: |a: Matrix, v: Vector| -> Vector { a.apply(v) }
    scale std::ops::Mul::mul: |a: Matrix, b: f64| -> Matrix { a.mul_scalar(b) }
    scale_from_left std::ops::Mul::mul: |a: f64, b: Matrix| -> Matrix { b.mul_scalar(a) }
    divide std::ops::Div::div: |a: Matrix, b: f64| -> Matrix { a.div_scalar(b) }
    divide_number std::ops::Div::div: |a: f64, b: Matrix| -> Matrix { b.with(&|column, row| a / b.at(column, row)) }
    convert std::convert::From::from: |like: Like<Matrix>, other: Matrix| -> Matrix { like.holding(&other) }
}

/// An affine transform has its columns as fields behind `Deref`.
#[kernel(polymorphic, mirrors(std::ops::Index::index))]
fn axis(transform: &Matrix, name: FieldName) -> &Vector {
    transform.column(if name[0] == b'w' { 3 } else { (name[0] - b'x') as usize })
}

#[kernel(polymorphic, mirrors(std::iter::Sum::sum))]
fn sum(zero: Like<Matrix>, terms: impl Iterator<Item = Matrix>) -> Matrix {
    terms.fold(zero, |total, term| total + term)
}

#[kernel(polymorphic, mirrors(std::iter::Product::product))]
fn product(like: Like<Matrix>, factors: impl Iterator<Item = Matrix>) -> Matrix {
    factors.fold(like.with(&delta), |total, factor| total * factor)
}
