//! What only quaternions have. The real part comes last.

use nalgebra::{Quaternion, UnitQuaternion};

use super::Rotation;
use crate::crates::nalgebra::matrices::Matrix;
use crate::mirror::Like;
use crate::{detached, kernel, with_slopes_of};

#[kernel(polymorphic)]
impl Rotation {
    pub fn from_list(coords: [f64; 4]) -> Self {
        Self { matrix: Matrix::vector(4, &|k| coords[k]) }
    }

    pub fn list(&self) -> [f64; 4] {
        std::array::from_fn(|k| self.inner().nth(k))
    }
}

#[kernel(polymorphic, mirrors(for<T> Quaternion<T>))]
impl Rotation {
    #[kernel(names(new))]
    fn from_components(w: f64, i: f64, j: f64, k: f64) -> Self {
        Self::from_list([i, j, k, w])
    }

    fn from_vector(matrix: Matrix) -> Self {
        Self { matrix }
    }

    pub fn from_parts(real: f64, imaginary: Matrix) -> Self {
        Self { matrix: imaginary.push(real) }
    }

    fn from_imag(imaginary: Matrix) -> Self {
        Self::from_parts(0.0, imaginary)
    }

    fn from_real(real: f64) -> Self {
        Self::from_list([0.0, 0.0, 0.0, real])
    }

    #[kernel(names(identity))]
    fn one(like: Like<Self>) -> Self {
        Self::identity(like)
    }

    #[kernel(names(imag, vector))]
    pub fn imag(&self) -> Matrix {
        self.inner().front()
    }

    pub fn scalar(&self) -> f64 {
        self.inner().last()
    }

    fn as_vector(&self) -> &Matrix {
        self.inner()
    }

    fn conjugate(&self) -> Self {
        self.inverse()
    }

    #[kernel(names(norm, magnitude))]
    fn norm(&self) -> f64 {
        self.inner().norm()
    }

    #[kernel(names(norm_squared, magnitude_squared))]
    fn norm_squared(&self) -> f64 {
        self.inner().norm_squared()
    }

    fn dot(&self, other: &Self) -> f64 {
        self.inner().dot(other.inner())
    }

    fn normalize(&self) -> Self {
        Self { matrix: self.inner().normalize() }
    }

    fn try_inverse(&self) -> Option<Self> {
        let square = self.norm_squared();
        if square <= f64::EPSILON {
            None
        } else {
            Some(Self { matrix: *self.inverse().inner() / square })
        }
    }

    fn ln(&self) -> Self {
        Self::from_parts(
            self.norm().ln(),
            self.imag().normalize() * (self.scalar() / self.norm()).acos(),
        )
    }

    #[kernel(names(powf))]
    fn power(&self, exponent: f64) -> Self {
        Self { matrix: *self.ln().inner() * exponent }.exp()
    }
}

#[kernel(polymorphic, mirrors(for<T> Quaternion<T>, for<T> UnitQuaternion<T>))]
impl Rotation {
    fn lerp(&self, other: &Self, t: f64) -> Self {
        Self { matrix: self.inner().lerp(other.inner(), t) }
    }

    /// Near the real axis nalgebra gives 1, whatever the real part.
    pub fn exp(&self) -> Self {
        let (v, size) = (self.imag(), self.scalar().exp());
        if detached(v.norm_squared()) <= f64::EPSILON * f64::EPSILON {
            with_slopes_of(
                Self::identity(*self),
                Self::from_parts(size * (1.0 - v.norm_squared() / 2.0), v * size),
            )
        } else {
            Self::from_parts(size * v.norm().cos(), v * (size * v.norm().sin() / v.norm()))
        }
    }
}

#[kernel(polymorphic, mirrors(for<T> UnitQuaternion<T>))]
impl Rotation {
    fn new_unchecked(q: Self) -> Self {
        q
    }

    #[kernel(names(new_normalize, from_quaternion))]
    fn new_normalize(q: Self) -> Self {
        q.normalize()
    }

    fn try_new(q: Self, least: f64) -> Option<Self> {
        Matrix::try_new(*q.inner(), least).map(|matrix| Self { matrix })
    }

    fn into_inner(self) -> Self {
        self
    }

    #[kernel(names(quaternion, as_ref))]
    fn quaternion(&self) -> &Self {
        self
    }

    fn renormalize(&mut self) -> f64 {
        let norm = self.norm();
        *self = self.normalize();
        norm
    }

    fn renormalize_fast(&mut self) {
        let mut matrix = *self.inner();
        matrix.renormalize_fast();
        *self = Self { matrix };
    }

    fn nlerp(&self, other: &Self, t: f64) -> Self {
        self.lerp(other, t).normalize()
    }

    #[kernel(names(ln))]
    fn unit_ln(&self) -> Self {
        Self::from_imag(self.scaled_axis())
    }

    fn append_axisangle_linearized(&self, v: &Matrix) -> Self {
        add(*self, Self::from_imag(*v * 0.5).then_after(*self)).normalize()
    }
}

super::operators! {
    add std::ops::Add::add: |a: Rotation, b: Rotation| -> Rotation { Rotation { matrix: *a.inner() + *b.inner() } }
    sub std::ops::Sub::sub: |a: Rotation, b: Rotation| -> Rotation { Rotation { matrix: *a.inner() - *b.inner() } }
    scale std::ops::Mul::mul: |a: Rotation, x: f64| -> Rotation { Rotation { matrix: *a.inner() * x } }
    scale_from_left std::ops::Mul::mul: |x: f64, a: Rotation| -> Rotation { scale(a, x) }
    divide std::ops::Div::div: |a: Rotation, x: f64| -> Rotation { Rotation { matrix: *a.inner() / x } }
    neg std::ops::Neg::neg: |a: Rotation| -> Rotation { Rotation { matrix: -*a.inner() } }
    from_vector std::convert::From::from: |_like: Like<Rotation>, matrix: Matrix| -> Rotation { Rotation { matrix } }
}
