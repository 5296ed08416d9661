//! Quaternions. The real part comes last.

use std::f64::consts::PI;

use super::matrices::Matrix;
use super::types::AnyQuaternion;
use super::vectors::Vector;
use crate::crates::algebra::{delta, quaternion_of, quaternion_product};
use crate::crates::small_angles::{angle_over_sine, cosine, sinc, slerp_weights, smoothed};
use crate::mirror::{CalledName, Like, Rest, reinterpret, type_name, unrolled};
use crate::{Value, detached, kernel, with_slopes_of};

#[derive(Clone, Copy, Default, PartialEq, Value)]
#[value(mirrors)]
pub struct Quaternion {
    x: f64,
}

#[kernel(polymorphic)]
impl Quaternion {
    pub fn vector(self) -> Vector {
        reinterpret(self)
    }

    fn identity() -> Self {
        reinterpret([0.0, 0.0, 0.0, 1.0])
    }

    /// `axis` may be known only at run time.
    pub fn about(axis: usize, angle: f64) -> Self {
        let half = angle * 0.5;
        reinterpret(
            Vector::of(3, &|k| if k == axis { half.sin() } else { 0.0 }).extended(half.cos()),
        )
    }

    /// The rotation by an arc whose cosine and scaled axis are given, or `half_turn` if the ends are opposite.
    fn from_arc(cosine: f64, axis: Vector, half_turn: Self) -> Self {
        let (general, limit) =
            (Self::from_vec4(axis.extended(1.0 + cosine)).normalize(), 1.0 - 2.0 * f64::EPSILON);
        if detached(cosine) > 1.0 + f64::EPSILON.sqrt() {
            // The ends are no unit vectors.
            Self::identity()
        } else if detached(cosine) > limit {
            with_slopes_of(Self::identity(), general)
        } else if detached(cosine) < -limit {
            half_turn
        } else {
            general
        }
    }

    /// `other` or its negative, which is the same rotation, whichever is closer.
    fn nearer(self, other: Self) -> Self {
        reinterpret(if self.dot(other) < 0.0 { -other.vector() } else { other.vector() })
    }
}

#[kernel(polymorphic, mirrors(for<Q: AnyQuaternion> Q))]
impl Quaternion {
    fn from_xyzw(components: Rest<f64>) -> Self {
        reinterpret(components)
    }

    fn from_array(components: [f64; 4]) -> Self {
        reinterpret(components)
    }

    fn from_vec4(v: Vector) -> Self {
        reinterpret(v)
    }

    fn from_slice(slice: &[f64]) -> Self {
        reinterpret(Vector::of(4, &|k| slice[k]))
    }

    fn write_to_slice(self, slice: &mut [f64]) {
        unrolled(0..4).for_each(|k| slice[k] = self.vector().at(k));
    }

    fn to_array(&self) -> [f64; 4] {
        self.vector().to_array()
    }

    #[kernel(names(as_quat, as_dquat))]
    fn cast(self) -> Self {
        self
    }

    pub fn from_axis_angle(axis: Vector, angle: f64) -> Self {
        Self::from_vec4((axis * (angle * 0.5).sin()).extended((angle * 0.5).cos()))
    }

    fn from_scaled_axis(v: Vector) -> Self {
        let usual = || match detached(v.length()) == 0.0 {
            true => Self::identity(),
            false => Self::from_axis_angle(v / v.length(), v.length()),
        };
        let square = v.length_squared();
        smoothed(square, &usual, &|| {
            Self::from_vec4((v * (0.5 * sinc(square / 4.0))).extended(cosine(square / 4.0)))
        })
    }

    #[kernel(names(from_rotation_x, from_rotation_y, from_rotation_z))]
    fn from_rotation(name: CalledName, angle: f64) -> Self {
        Self::about((name[name.len() - 1] - b'x') as usize, angle)
    }

    fn from_rotation_axes(x: Vector, y: Vector, z: Vector) -> Self {
        Self::from_matrix(&reinterpret([x, y, z]))
    }

    #[kernel(names(from_mat3, from_mat3a, from_mat4, from_affine3, from_affine3a))]
    pub fn from_matrix(m: &Matrix) -> Self {
        let at = |row: usize, column: usize| m.at(column, row);
        let (x, y, z) = detached((at(0, 0), at(1, 1), at(2, 2)));
        reinterpret(match z <= 0.0 {
            true if y - x <= 0.0 => quaternion_of(&at, 0),
            true => quaternion_of(&at, 1),
            false if y + x <= 0.0 => quaternion_of(&at, 2),
            false => quaternion_of(&at, 3),
        })
    }

    fn from_rotation_arc(from: Vector, to: Vector) -> Self {
        Self::from_arc(
            from.dot(to),
            from.cross(to),
            Self::from_axis_angle(from.any_orthonormal_vector(), PI),
        )
    }

    fn from_rotation_arc_colinear(from: Vector, to: Vector) -> Self {
        Self::from_rotation_arc(from, if from.dot(to) < 0.0 { -to } else { to })
    }

    fn from_rotation_arc_2d(from: Vector, to: Vector) -> Self {
        let axis = Vector::from_list([0.0, 0.0, from.perp_dot(to)]);
        Self::from_arc(from.dot(to), axis, reinterpret([0.0, 0.0, 1.0, 0.0]))
    }

    fn to_axis_angle(self) -> (Vector, f64) {
        let sine = self.xyz().length();
        match detached(sine) >= 1e-8 {
            true => (self.xyz() / sine, 2.0 * sine.atan2(self.vector().at(3))),
            false => (Vector::of(3, &|k| delta(k, 0)), 0.0),
        }
    }

    fn to_scaled_axis(self) -> Vector {
        let usual = || {
            let (axis, angle) = self.to_axis_angle();
            axis * angle
        };
        let (squared_sine, real) = (self.xyz().length_squared(), self.vector().at(3));
        // Near the identity's negative, glam gives almost a whole turn, except within rounding.
        let square = if detached(real) > 0.5 || detached(squared_sine) < 1e-16 {
            4.0 * squared_sine
        } else {
            1.0
        };
        smoothed(square, &usual, &|| self.xyz() * (2.0 * angle_over_sine(squared_sine, real)))
    }

    fn xyz(self) -> Vector {
        self.vector().truncated()
    }

    #[kernel(names(conjugate, inverse))]
    fn conjugate(self) -> Self {
        Self::from_vec4((-self.xyz()).extended(self.vector().at(3)))
    }

    fn dot(self, other: Self) -> f64 {
        self.vector().dot(other.vector())
    }

    fn length(self) -> f64 {
        self.vector().length()
    }

    fn length_squared(self) -> f64 {
        self.dot(self)
    }

    fn length_recip(self) -> f64 {
        self.vector().length_recip()
    }

    fn normalize(self) -> Self {
        Self::from_vec4(self.vector().normalize())
    }

    fn is_finite(self) -> bool {
        self.vector().is_finite()
    }

    fn is_nan(self) -> bool {
        self.vector().is_nan()
    }

    fn is_normalized(self) -> bool {
        self.vector().is_normalized()
    }

    fn is_near_identity(self) -> bool {
        let real = self.vector().at(3);
        real.abs() > if type_name(&real) == "f32" { 1.0 - 1e-6 } else { 1.0 - 1e-14 }
    }

    fn abs_diff_eq(self, other: Self, tolerance: f64) -> bool {
        self.vector().abs_diff_eq(other.vector(), tolerance)
    }

    fn angle_between(self, other: Self) -> f64 {
        self.dot(other).abs().clamp(0.0, 1.0).acos() * 2.0
    }

    fn rotate_towards(self, other: Self, limit: f64) -> Self {
        let turns_away = limit < 0.0 && self.angle_between(other) > 1e-4;
        let target = match turns_away {
            true => Self::from_vec4(self.vector() - other.vector() * self.dot(other)).normalize(),
            false => other,
        };
        let angle = self.angle_between(target);
        if angle <= 1e-4 {
            target
        } else {
            self.slerp(target, (limit.abs() / angle).clamp(0.0, 1.0))
        }
    }

    fn lerp(self, other: Self, t: f64) -> Self {
        Self::from_vec4(self.vector().lerp(self.nearer(other).vector(), t)).normalize()
    }

    fn slerp(self, other: Self, t: f64) -> Self {
        self.slerp_long(self.nearer(other), t)
    }

    fn slerp_long(self, other: Self, t: f64) -> Self {
        let (from, to) = (self.vector(), other.vector());
        let squared_chord = (from - to).length_squared();
        let series = || {
            let (own, others) = slerp_weights(squared_chord, t);
            Self::from_vec4(from * own + to * others)
        };
        let usual = || {
            if detached(self.dot(other)).abs() > 1.0 - f64::EPSILON {
                Self::from_vec4(from.lerp(to, t)).normalize()
            } else {
                let angle = self.dot(other).acos();
                Self::from_vec4(
                    (from * (angle * (1.0 - t)).sin() + to * (angle * t).sin()) / angle.sin(),
                )
            }
        };
        smoothed(squared_chord, &usual, &series)
    }

    #[kernel(names(mul_vec3, mul_vec3a))]
    pub fn rotate(self, v: Vector) -> Vector {
        let (axis, real) = (self.xyz(), self.vector().at(3));
        v * (real * real - axis.length_squared())
            + axis * (v.dot(axis) * 2.0)
            + axis.cross(v) * (real * 2.0)
    }

    pub fn mul_quat(self, other: Self) -> Self {
        reinterpret(quaternion_product(self.to_array(), other.to_array()))
    }
}

macro_rules! operators {
    ($($function:ident $path:path: |$($operand:ident: $ty:ty),*| $value:expr;)*) => {$(
        #[kernel(polymorphic, mirrors($path))]
        fn $function($($operand: $ty),*) -> Vector {
            $value
        }
    )*};
}

operators! {
    add std::ops::Add::add: |a: Quaternion, b: Quaternion| a.vector() + b.vector();
    sub std::ops::Sub::sub: |a: Quaternion, b: Quaternion| a.vector() - b.vector();
    neg std::ops::Neg::neg: |a: Quaternion| -a.vector();
    scale std::ops::Mul::mul: |a: Quaternion, b: f64| a.vector() * b;
    divide std::ops::Div::div: |a: Quaternion, b: f64| a.vector() / b;
    compose std::ops::Mul::mul: |a: Quaternion, b: Quaternion| a.mul_quat(b).vector();
    rotate std::ops::Mul::mul: |a: Quaternion, v: Vector| a.rotate(v);
    into_list std::convert::From::from: |_like: Like<[f64; 4]>, a: Quaternion| a.vector();
    into_tuple std::convert::From::from: |_like: Like<(f64,)>, a: Quaternion| a.vector();
}

#[kernel(polymorphic, mirrors(std::iter::Sum::sum))]
fn sum(zero: Like<Quaternion>, terms: impl Iterator<Item = Vector>) -> Vector {
    terms.fold(zero.vector(), |total, term| total + term)
}

#[kernel(polymorphic, mirrors(std::iter::Product::product))]
fn product(_like: Like<Quaternion>, factors: impl Iterator<Item = Quaternion>) -> Quaternion {
    factors.fold(Quaternion::identity(), |total, factor| total.mul_quat(factor))
}
