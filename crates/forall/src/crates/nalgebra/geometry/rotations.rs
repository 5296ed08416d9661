//! Rotations in their three forms: a matrix, a quaternion and a complex number.

use std::f64::consts::FRAC_PI_2;

use nalgebra::{UnitComplex, UnitQuaternion};

use super::Point;
use crate::crates::algebra::{delta, quaternion_of, quaternion_product, size, skew};
use crate::crates::nalgebra::matrices::Matrix;
use crate::crates::nalgebra::types::{AnyRotation, Planar, Spatial};
use crate::crates::small_angles::{angle_over_sine, cosine, sinc, smoothed};
use crate::mirror::{FieldName, Like, parts, reinterpret};
use crate::{Value, detached, kernel, with_slopes_of};

/// A quaternion's one part is a vector, and a complex number has two parts. It has no `PartialEq`, since a unit quaternion
/// equals its negative.
#[derive(Clone, Copy, Default, Value)]
#[value(mirrors)]
pub struct Rotation {
    pub matrix: Matrix,
}

#[kernel(polymorphic)]
impl Rotation {
    pub fn complex(re: f64, im: f64) -> Self {
        reinterpret((re, im))
    }

    fn is_complex(&self) -> bool {
        size(self) == 2
    }

    fn is_quaternion(&self) -> bool {
        !self.is_complex() && !self.inner().is_square()
    }

    fn is_planar(&self) -> bool {
        self.is_complex() || self.inner().nrows() == 2
    }

    pub fn inner(&self) -> &Matrix {
        &parts(self)[0]
    }

    /// The cosine and the sine of a rotation in the plane.
    fn direction(&self) -> (f64, f64) {
        if self.is_complex() {
            (parts(self)[0], parts(self)[1])
        } else {
            (self.inner().at(0, 0), self.inner().at(1, 0))
        }
    }

    pub fn as_matrix(&self) -> Matrix {
        if self.is_complex() {
            let (re, im) = self.direction();
            Matrix::of(2, 2, &|i, j| {
                if i == j {
                    re
                } else if i > j {
                    im
                } else {
                    -im
                }
            })
        } else if self.is_quaternion() {
            let product = |i: usize, j: usize| self.inner().nth(i) * self.inner().nth(j);
            let signed = |i: usize, k: usize| if i == k { product(k, k) } else { -product(k, k) };
            Matrix::of(3, 3, &|i, j| match i == j {
                true => product(3, 3) + signed(i, 0) + signed(i, 1) + signed(i, 2),
                false => 2.0 * (product(i.min(j), i.max(j)) + skew(&|k| product(3, k), i, j)),
            })
        } else {
            *self.inner()
        }
    }

    fn as_quaternion(&self) -> Self {
        if self.is_quaternion() {
            return *self;
        }
        let (at, known) =
            (|i: usize, j: usize| self.inner().at(i, j), detached(self.inner().diagonal()));
        let (x, y, z) = (known.nth(0), known.nth(1), known.nth(2));
        Self::from_list(match x + y + z > 0.0 {
            true => quaternion_of(&at, 3),
            false if x > y && x > z => quaternion_of(&at, 0),
            false if y > z => quaternion_of(&at, 1),
            false => quaternion_of(&at, 2),
        })
    }

    /// `other` in the form of this one.
    pub fn holding(&self, other: Self) -> Self {
        if self.is_complex() {
            Self::complex(other.direction().0, other.direction().1)
        } else if self.is_quaternion() {
            other.as_quaternion()
        } else {
            Self { matrix: other.as_matrix() }
        }
    }

    /// Of two different forms, the product is no matrix.
    pub fn then_after(&self, first: Self) -> Self {
        if self.is_quaternion() || first.is_quaternion() {
            Self::from_list(quaternion_product(
                self.as_quaternion().list(),
                first.as_quaternion().list(),
            ))
        } else if self.is_complex() || first.is_complex() {
            let ((a, b), (c, d)) = (self.direction(), first.direction());
            Self::complex(a * c - b * d, a * d + b * c)
        } else {
            Self { matrix: *self.inner() * *first.inner() }
        }
    }

    /// The quaternion of a scaled axis.
    pub fn exponential(v: Matrix) -> Self {
        smoothed(v.norm_squared(), &|| Self::from_parts(0.0, v / 2.0).exp(), &|| {
            Self::small_turn(v)
        })
    }

    /// The same, of a short one.
    fn small_turn(v: Matrix) -> Self {
        let square = v.norm_squared() / 4.0;
        Self::from_parts(cosine(square), v * (0.5 * sinc(square)))
    }

    /// The cosine of its angle, or for a quaternion of half that.
    fn cosine(&self) -> f64 {
        if self.is_quaternion() { self.scalar().abs() } else { (self.inner().trace() - 1.0) / 2.0 }
    }

    /// About the square of its angle, if that is small.
    fn squared_angle(&self) -> f64 {
        if detached(self.cosine()) > 0.5 { self.sine_vector().norm_squared() } else { 1.0 }
    }

    /// The scaled axis of a small rotation.
    fn small_axis(&self) -> Matrix {
        let share = if self.is_quaternion() { 0.25 } else { 1.0 };
        self.sine_vector()
            * angle_over_sine(share * self.sine_vector().norm_squared(), self.cosine())
    }

    pub fn euler(roll: f64, pitch: f64, yaw: f64) -> Self {
        let about = |axis: usize, angle: f64| {
            Self::from_parts(
                (angle * 0.5).cos(),
                Matrix::vector(3, &|k| if k == axis { (angle * 0.5).sin() } else { 0.0 }),
            )
        };
        about(2, yaw).then_after(about(1, pitch)).then_after(about(0, roll))
    }

    pub fn rodrigues(axis: &Matrix, angle: f64) -> Self {
        let general = Matrix::of(3, 3, &|i, j| {
            let rest =
                if i == j { angle.cos() } else { skew(&|k| axis.nth(k) * angle.sin(), i, j) };
            axis.nth(i) * axis.nth(j) * (1.0 - angle.cos()) + rest
        });
        Self {
            matrix: if detached(angle) == 0.0 {
                with_slopes_of(Matrix::identity(general), general)
            } else {
                general
            },
        }
    }

    /// Along the axis, with the sine of the angle for its length. For a quaternion it is twice the sine of half the angle.
    fn sine_vector(&self) -> Matrix {
        let at = |i: usize, j: usize| self.inner().at(i % 3, j % 3);
        match self.is_quaternion() {
            true => self.imag() * if detached(self.scalar()) >= 0.0 { 2.0 } else { -2.0 },
            false => Matrix::vector(3, &|k| (at(k + 2, k + 1) - at(k + 1, k + 2)) * 0.5),
        }
    }
}

#[kernel(polymorphic, mirrors(for<R: AnyRotation> R))]
impl Rotation {
    pub fn identity(like: Like<Self>) -> Self {
        if like.is_complex() {
            Self::complex(1.0, 0.0)
        } else {
            Self {
                matrix: like
                    .inner()
                    .with(&|i, j| delta(i, if like.is_quaternion() { 3 } else { j })),
            }
        }
    }

    fn cast(self, _like: Like<Self>) -> Self {
        self
    }

    pub fn inverse(&self) -> Self {
        if self.is_complex() {
            Self::complex(self.direction().0, -self.direction().1)
        } else if self.is_quaternion() {
            Self::from_parts(self.scalar(), -self.imag())
        } else {
            Self { matrix: self.inner().transpose() }
        }
    }

    fn inverse_mut(&mut self) {
        *self = self.inverse();
    }

    pub fn transform_vector(&self, v: &Matrix) -> Matrix {
        if self.is_quaternion() {
            let twice = self.imag().cross(v) * 2.0;
            twice * self.scalar() + self.imag().cross(&twice) + *v
        } else {
            self.as_matrix() * *v
        }
    }

    fn transform_point(&self, point: &Point) -> Point {
        Point { coords: self.transform_vector(&point.coords) }
    }

    #[kernel(names(inverse_transform_vector, inverse_transform_unit_vector))]
    pub fn inverse_transform_vector(&self, v: &Matrix) -> Matrix {
        self.inverse().transform_vector(v)
    }

    fn inverse_transform_point(&self, point: &Point) -> Point {
        self.inverse().transform_point(point)
    }

    fn angle(&self) -> f64 {
        if self.is_planar() {
            self.direction().1.atan2(self.direction().0)
        } else if self.is_quaternion() {
            self.imag().norm().atan2(self.scalar().abs()) * 2.0
        } else {
            smoothed(self.squared_angle(), &|| self.cosine().acos(), &|| self.small_axis().norm())
        }
    }

    fn rotation_to(&self, other: &Self) -> Self {
        other.then_after(self.inverse())
    }

    fn angle_to(&self, other: &Self) -> f64 {
        self.rotation_to(other).angle()
    }

    pub fn scaled_axis(&self) -> Matrix {
        if self.is_planar() {
            return Matrix::vector(1, &|_| self.angle());
        }
        let usual = || self.axis().map_or(Matrix::vector(3, &|_| 0.0), |axis| axis * self.angle());
        smoothed(self.squared_angle(), &usual, &|| self.small_axis())
    }

    fn powf(&self, exponent: f64) -> Self {
        if self.is_planar() {
            return Self::from_angle(*self, self.angle() * exponent);
        }
        let usual = || match self.axis() {
            Some(axis) => Self::from_axis_angle(*self, &axis, self.angle() * exponent),
            None if !self.is_quaternion() && self.inner().at(0, 0) < 0.0 => {
                Self { matrix: -Matrix::identity(*self.inner()) }
            }
            None => Self::identity(*self),
        };
        smoothed(self.squared_angle(), &usual, &|| {
            self.holding(Self::exponential(self.small_axis() * exponent))
        })
    }

    pub fn slerp(&self, other: &Self, t: f64) -> Self {
        if self.is_planar() {
            self.then_after(self.rotation_to(other).powf(t))
        } else {
            self.try_slerp(other, t, f64::EPSILON)
                .expect("Quaternion slerp: ambiguous configuration.")
        }
    }
}

#[kernel(polymorphic, mirrors(for<R: Planar> R))]
impl Rotation {
    #[kernel(names(new, from_angle))]
    pub fn from_angle(like: Like<Self>, angle: f64) -> Self {
        like.holding(Self::complex(angle.cos(), angle.sin()))
    }

    #[kernel(names(rotation_between))]
    fn turn_between(like: Like<Self>, from: &Matrix, to: &Matrix) -> Self {
        Self::scaled_turn_between(like, from, to, 1.0)
    }

    #[kernel(names(scaled_rotation_between))]
    fn scaled_turn_between(like: Like<Self>, from: &Matrix, to: &Matrix, scale: f64) -> Self {
        match (Matrix::try_new(*from, 0.0), Matrix::try_new(*to, 0.0)) {
            (Some(from), Some(to)) => {
                Self::from_angle(like, from.perp(&to).atan2(from.dot(&to)) * scale)
            }
            _ => Self::identity(like),
        }
    }
}

#[kernel(polymorphic, mirrors(for<R: Spatial> R))]
impl Rotation {
    #[kernel(names(new, from_scaled_axis))]
    pub fn from_scaled_axis(like: Like<Self>, v: Matrix) -> Self {
        like.holding(Self::exponential(v))
    }

    fn from_axis_angle(like: Like<Self>, axis: &Matrix, angle: f64) -> Self {
        if like.is_quaternion() {
            Self::from_parts((angle / 2.0).cos(), *axis * (angle / 2.0).sin())
        } else {
            Self::rodrigues(axis, angle)
        }
    }

    fn from_euler_angles(like: Like<Self>, roll: f64, pitch: f64, yaw: f64) -> Self {
        like.holding(Self::euler(roll, pitch, yaw))
    }

    fn from_basis_unchecked(like: Like<Self>, basis: &[Matrix]) -> Self {
        like.holding(Self { matrix: Matrix::of(3, 3, &|i, j| basis[j].nth(i)) })
    }

    pub fn face_towards(like: Like<Self>, direction: &Matrix, up: &Matrix) -> Self {
        let z = direction.normalize();
        let x = up.cross(&z).normalize();
        Self::from_basis_unchecked(like, &[x, z.cross(&x), z])
    }

    pub fn look_at_lh(like: Like<Self>, direction: &Matrix, up: &Matrix) -> Self {
        Self::face_towards(like, direction, up).inverse()
    }

    fn look_at_rh(like: Like<Self>, direction: &Matrix, up: &Matrix) -> Self {
        Self::look_at_lh(like, &-*direction, up)
    }

    #[kernel(names(rotation_between, rotation_between_axis))]
    fn rotation_between(like: Like<Option<Self>>, from: &Matrix, to: &Matrix) -> Option<Self> {
        Self::scaled_rotation_between(like, from, to, 1.0)
    }

    #[kernel(names(scaled_rotation_between, scaled_rotation_between_axis))]
    fn scaled_rotation_between(
        like: Like<Option<Self>>,
        from: &Matrix,
        to: &Matrix,
        scale: f64,
    ) -> Option<Self> {
        // Even the `None` that it is given has the shape of a payload.
        let like: Self = parts(&parts::<_, (Self,)>(&like)[2])[0];
        let (Some(from), Some(to)) = (Matrix::try_new(*from, 0.0), Matrix::try_new(*to, 0.0))
        else {
            return Some(Self::identity(like));
        };
        let (normal, cosine) = (from.cross(&to), from.dot(&to));
        // Only the quaternion's own function looks out for a cosine that rounding has taken too far.
        let is_proper = !like.is_quaternion() || detached(cosine).abs() < 1.0;
        let usual = || match Matrix::try_new(normal, f64::EPSILON) {
            Some(axis) if is_proper => {
                Some(Self::from_axis_angle(like, &axis, cosine.acos() * scale))
            }
            _ if detached(cosine) < 0.0 => None,
            _ => Some(Self::identity(like)),
        };
        let series = || {
            let v = normal * (scale * angle_over_sine(normal.norm_squared(), cosine));
            Some(like.holding(Self::exponential(v)))
        };
        smoothed(2.0 * (1.0 - cosine), &usual, &series)
    }

    pub fn axis(&self) -> Option<Matrix> {
        Matrix::try_new(
            self.sine_vector(),
            if self.is_quaternion() { 0.0 } else { f64::EPSILON / 2.0 },
        )
    }

    fn axis_angle(&self) -> Option<(Matrix, f64)> {
        self.axis().map(|axis| (axis, self.angle()))
    }

    fn euler_angles(&self) -> (f64, f64, f64) {
        let m = self.as_matrix();
        let sine = -m.at(2, 0);
        if detached(sine).abs() < 1.0 {
            (m.at(2, 1).atan2(m.at(2, 2)), sine.asin(), m.at(1, 0).atan2(m.at(0, 0)))
        } else if detached(sine) >= 1.0 {
            (m.at(0, 1).atan2(m.at(0, 2)), FRAC_PI_2, 0.0)
        } else {
            (-m.at(0, 1).atan2(-m.at(0, 2)), -FRAC_PI_2, 0.0)
        }
    }

    fn try_slerp(&self, other: &Self, t: f64, least: f64) -> Option<Self> {
        let (from, to) = (*self.as_quaternion().inner(), *other.as_quaternion().inner());
        let nearer = if detached(from.dot(&to)) < 0.0 { -to } else { to };
        from.try_slerp(&nearer, t, least).map(|matrix| self.holding(Self { matrix }))
    }
}

#[kernel(polymorphic, mirrors(for<T, const D: usize> nalgebra::Rotation<T, D>))]
impl Rotation {
    fn from_matrix_unchecked(matrix: Matrix) -> Self {
        Self { matrix }
    }

    fn matrix(&self) -> &Matrix {
        self.inner()
    }

    #[kernel(names(into_inner))]
    fn into_matrix(self) -> Matrix {
        *self.inner()
    }

    pub fn to_homogeneous(&self) -> Matrix {
        self.as_matrix().to_homogeneous()
    }

    fn transpose(&self) -> Self {
        self.inverse()
    }
}

#[kernel(polymorphic, mirrors(for<T> UnitComplex<T>, for<T> UnitQuaternion<T>))]
impl Rotation {
    fn from_rotation_matrix(like: Like<Self>, matrix: &Self) -> Self {
        like.holding(*matrix)
    }

    fn to_rotation_matrix(self) -> Self {
        Self { matrix: self.as_matrix() }
    }

    #[kernel(names(to_homogeneous))]
    fn into_homogeneous(self) -> Matrix {
        self.to_homogeneous()
    }

    #[kernel(names(conjugate))]
    fn unit_conjugate(&self) -> Self {
        self.inverse()
    }
}

#[kernel(polymorphic, mirrors(for<T> UnitComplex<T>))]
impl Rotation {
    fn from_cos_sin_unchecked(cosine: f64, sine: f64) -> Self {
        Self::complex(cosine, sine)
    }

    fn cos_angle(&self) -> f64 {
        self.direction().0
    }

    fn sin_angle(&self) -> f64 {
        self.direction().1
    }
}

super::operators! {
    compose std::ops::Mul::mul: |a: Rotation, b: Rotation| -> Rotation { a.then_after(b) }
    divide std::ops::Div::div: |a: Rotation, b: Rotation| -> Rotation { a.then_after(b.inverse()) }
    rotate std::ops::Mul::mul: |a: Rotation, v: Matrix| -> Matrix { a.transform_vector(&v) }
    rotate_point std::ops::Mul::mul: |a: Rotation, point: Point| -> Point { a.transform_point(&point) }
    after_matrix std::ops::Mul::mul: |m: Matrix, a: Rotation| -> Matrix { m * a.as_matrix() }
    entry std::ops::Index::index: |a: &Rotation, index: (usize, usize)| -> &f64 { a.inner().entry(index) }
    item std::ops::Index::index, std::ops::IndexMut::index_mut: |a: &Rotation, k: usize| -> &f64 { a.inner().item(k) }
    field std::ops::Index::index: |a: &Rotation, name: FieldName| -> &f64 {
        a.inner().linear(if name[0] == b'w' { 3 } else { (name[0] - b'i') as usize })
    }
    convert std::convert::From::from: |like: Like<Rotation>, other: Rotation| -> Rotation { like.holding(other) }
    into_matrix std::convert::From::from: |like: Like<Matrix>, a: Rotation| -> Matrix {
        if like.len() == a.as_matrix().len() { a.as_matrix() } else { a.to_homogeneous() }
    }
}
