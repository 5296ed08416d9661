//! The methods of vectors of floats.

use std::f64::consts::PI;

use super::{Vector, greater, lesser};
use crate::crates::algebra::holds_for_all;
use crate::crates::glam::masks::Mask;
use crate::crates::glam::quaternions::Quaternion;
use crate::crates::glam::types::{Floats, Size};
use crate::mirror::{CalledName, Like, tabulate};
use crate::{detached, kernel};

macro_rules! componentwise {
    ($($name:ident: |$x:ident| $value:expr;)*) => {
        #[kernel(polymorphic, mirrors(for<V: Floats> V))]
        impl Vector {$(
            pub fn $name(self) -> Self {
                self.each(&|$x| $value)
            }
        )*}
    };
}

componentwise! {
    round: |x| x.round();
    floor: |x| x.floor();
    ceil: |x| x.ceil();
    trunc: |x| x.trunc();
    fract: |x| x - x.trunc();
    fract_gl: |x| x - x.floor();
    saturate: |x| lesser(greater(x, 0.0), 1.0);
    recip: |x| 1.0 / x;
    sqrt: |x| x.sqrt();
    exp: |x| x.exp();
    exp2: |x| x.exp2();
    ln: |x| x.ln();
    log2: |x| x.log2();
    sin: |x| x.sin();
    cos: |x| x.cos();
}

#[kernel(polymorphic)]
impl Vector {
    fn can_normalize(self) -> bool {
        let factor = self.length_recip();
        factor.is_finite() && factor > 0.0
    }

    fn with_length(self, length: f64) -> Self {
        self / self.length() * length
    }

    fn angle_from(self, other: Self) -> f64 {
        (self.dot(other) / (self.length() * other.length())).clamp(-1.0, 1.0).acos()
    }
}

#[kernel(polymorphic, mirrors(for<V: Floats> V))]
impl Vector {
    fn sin_cos(self) -> (Self, Self) {
        (self.sin(), self.cos())
    }

    fn powf(self, exponent: f64) -> Self {
        self.each(&|x| x.powf(exponent))
    }

    fn copysign(self, signs: Self) -> Self {
        self.zip(signs, &|x, sign| x.copysign(sign))
    }

    fn mul_add(self, factor: Self, term: Self) -> Self {
        tabulate(self.len(), |k| self.at(k).mul_add(factor.at(k), term.at(k)))
    }

    fn step(self, other: Self) -> Self {
        self.zip(other, &|edge, x| if x < edge { 0.0 } else { 1.0 })
    }

    fn smoothstep(self, start: Self, end: Self) -> Self {
        let t = ((self - start) / (end - start)).saturate();
        t * t * (3.0 - 2.0 * t)
    }

    pub fn is_finite(self) -> bool {
        holds_for_all(self.len(), &|k| self.at(k).is_finite())
    }

    pub fn is_nan(self) -> bool {
        !holds_for_all(self.len(), &|k| !self.at(k).is_nan())
    }

    fn is_finite_mask(self, like: Like<Mask>) -> Mask {
        like.with(&|k| self.at(k).is_finite())
    }

    fn is_nan_mask(self, like: Like<Mask>) -> Mask {
        like.with(&|k| self.at(k).is_nan())
    }

    pub fn abs_diff_eq(self, other: Self, tolerance: f64) -> bool {
        holds_for_all(self.len(), &|k| (self.at(k) - other.at(k)).abs() <= tolerance)
    }

    pub fn length(self) -> f64 {
        self.length_squared().sqrt()
    }

    pub fn length_recip(self) -> f64 {
        1.0 / self.length()
    }

    fn distance(self, other: Self) -> f64 {
        (self - other).length()
    }

    pub fn normalize(self) -> Self {
        if self.is_simd() { self / self.length() } else { self * self.length_recip() }
    }

    fn try_normalize(self) -> Option<Self> {
        if self.can_normalize() { Some(self * self.length_recip()) } else { None }
    }

    fn normalize_or(self, fallback: Self) -> Self {
        if self.can_normalize() { self * self.length_recip() } else { fallback }
    }

    fn normalize_or_zero(self) -> Self {
        self.normalize_or(self.each(&|_| 0.0))
    }

    fn normalize_and_length(self) -> (Self, f64) {
        let x_axis = tabulate(self.len(), |k| if k == 0 { 1.0 } else { 0.0 });
        (self.normalize_or(x_axis), if self.can_normalize() { self.length() } else { 0.0 })
    }

    pub fn is_normalized(self) -> bool {
        (self.length_squared() - 1.0).abs() <= 2e-4
    }

    fn project_onto(self, other: Self) -> Self {
        other * (self.dot(other) / other.length_squared())
    }

    fn reject_from(self, other: Self) -> Self {
        self - self.project_onto(other)
    }

    fn project_onto_normalized(self, other: Self) -> Self {
        other * self.dot(other)
    }

    fn reject_from_normalized(self, other: Self) -> Self {
        self - self.project_onto_normalized(other)
    }

    pub fn lerp(self, other: Self, t: f64) -> Self {
        self * (1.0 - t) + other * t
    }

    fn lerp_monotonic(self, other: Self, t: f64) -> Self {
        self + (other - self) * t
    }

    fn midpoint(self, other: Self) -> Self {
        (self + other) * 0.5
    }

    fn move_towards(self, target: Self, step: f64) -> Self {
        let distance = self.distance(target);
        if distance <= step || distance <= 1e-4 {
            target
        } else {
            self + (target - self).with_length(step)
        }
    }

    fn clamp_length(self, least: f64, most: f64) -> Self {
        if self.length_squared() < least * least {
            self.with_length(least)
        } else {
            self.clamp_length_max(most)
        }
    }

    fn clamp_length_max(self, most: f64) -> Self {
        if self.length_squared() > most * most { self.with_length(most) } else { self }
    }

    fn clamp_length_min(self, least: f64) -> Self {
        if self.length_squared() < least * least { self.with_length(least) } else { self }
    }

    fn reflect(self, normal: Self) -> Self {
        self - 2.0 * self.dot(normal) * normal
    }

    fn refract(self, normal: Self, eta: f64) -> Self {
        let cosine = normal.dot(self);
        let square = 1.0 - eta * eta * (1.0 - cosine * cosine);
        if square >= 0.0 {
            eta * self - (eta * cosine + square.sqrt()) * normal
        } else {
            self.each(&|_| 0.0)
        }
    }
}

#[kernel(polymorphic, mirrors(for<V: Floats + Size<2>> V))]
impl Vector {
    pub fn from_angle(angle: f64) -> Self {
        Self::from_list([angle.cos(), angle.sin()])
    }

    fn to_angle(self) -> f64 {
        self.at(1).atan2(self.at(0))
    }

    /// The arccosine has no slope between parallel vectors, where this angle has one.
    #[kernel(names(angle_to))]
    fn planar_angle_to(self, other: Self) -> f64 {
        let sine = self.perp_dot(other);
        crate::with_slopes_of(self.angle_from(other) * sine.signum(), sine.atan2(self.dot(other)))
    }

    fn rotate_angle(self, angle: f64) -> Self {
        self.rotate(Self::from_angle(angle))
    }

    #[kernel(names(rotate_towards))]
    fn turn_towards(self, other: Self, limit: f64) -> Self {
        let angle = self.planar_angle_to(other);
        self.rotate_angle(limit.clamp(angle.abs() - PI, angle.abs()) * angle.signum())
    }
}

#[kernel(polymorphic, mirrors(for<V: Floats + Size<3>> V))]
impl Vector {
    fn from_vec4(v: Self) -> Self {
        v.truncated()
    }

    pub fn from_homogeneous(v: Self) -> Self {
        v.truncated() / v.at(3)
    }

    fn to_homogeneous(self) -> Self {
        self.extended(1.0)
    }

    fn angle_between(self, other: Self) -> f64 {
        self.angle_from(other)
    }

    fn angle_to(self, other: Self, axis: Self) -> f64 {
        self.cross(other).dot(axis).atan2(self.dot(other))
    }

    #[kernel(names(rotate_x, rotate_y, rotate_z))]
    fn rotate_about(self, name: CalledName, angle: f64) -> Self {
        let axis = super::swizzles::axis(name["rotate_".len()]);
        let turned = Self::of(2, &|k| self.at((axis + 1 + k) % 3)).rotate_angle(angle);
        tabulate(3, |k| if k == axis { self.at(k) } else { turned.at((k + 2 - axis) % 3) })
    }

    fn rotate_axis(self, axis: Self, angle: f64) -> Self {
        Quaternion::from_axis_angle(axis, angle).rotate(self)
    }

    fn rotate_towards(self, other: Self, limit: f64) -> Self {
        let angle = self.angle_from(other);
        let axis = self.cross(other).normalize_or(self.any_orthogonal_vector().normalize());
        self.rotate_axis(axis, limit.clamp(angle - PI, angle))
    }

    fn any_orthogonal_vector(self) -> Self {
        let v = self.to_array();
        Self::from_list(if v[0].abs() > v[1].abs() {
            [-v[2], 0.0, v[0]]
        } else {
            [0.0, v[2], -v[1]]
        })
    }

    pub fn any_orthonormal_vector(self) -> Self {
        self.any_orthonormal_pair().1
    }

    /// The basis of Duff and others, "Building an Orthonormal Basis, Revisited".
    fn any_orthonormal_pair(self) -> (Self, Self) {
        let (x, y, sign) = (self.at(0), self.at(1), self.at(2).signum());
        let scale = -1.0 / (sign + self.at(2));
        let mixed = x * y * scale;
        (
            Self::from_list([1.0 + sign * x * x * scale, sign * mixed, -sign * x]),
            Self::from_list([mixed, sign + y * y * scale, -y]),
        )
    }

    fn slerp(self, other: Self, t: f64) -> Self {
        let (from, to) = (self.length(), other.length());
        let (cosine, length) = (detached(self.dot(other) / (from * to)), from + (to - from) * t);
        if cosine.abs() < 1.0 - 3e-7 {
            let angle = self.angle_from(other);
            (self * (length / from) * (angle * (1.0 - t)).sin()
                + other * (length / to) * (angle * t).sin())
                / angle.sin()
        } else if cosine < 0.0 {
            self.rotate_axis(self.any_orthogonal_vector().normalize(), PI * t) * (length / from)
        } else {
            self.lerp(other, t)
        }
    }
}

#[kernel(polymorphic, mirrors(for<V: Floats + Size<4>> V))]
impl Vector {
    fn project(self) -> Self {
        Self::from_homogeneous(self)
    }
}
