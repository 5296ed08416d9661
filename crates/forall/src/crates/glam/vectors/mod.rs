//! What all vectors have. A mirror builds a vector as a list, which takes the real type when it is returned.

mod floats;
mod integers;
mod operators;
mod swizzles;

use glam::Vec4;

use super::masks::Mask;
use super::types::{AnyVector, Signed, Size};
use crate::crates::algebra::{combined, crossed, position_of_best, size, sum_of};
use crate::mirror::{CalledName, Like, Rest, parts, parts_mut, tabulate, type_name, unrolled};
use crate::{Value, kernel};

#[derive(Clone, Copy, Default, PartialEq, Value)]
#[value(mirrors)]
pub struct Vector {
    x: f64,
}

/// glam's choice, which gives `b` if either is NaN.
#[kernel(polymorphic)]
fn lesser(a: f64, b: f64) -> f64 {
    if a < b { a } else { b }
}

#[kernel(polymorphic)]
fn greater(a: f64, b: f64) -> f64 {
    if a > b { a } else { b }
}

#[kernel(polymorphic)]
impl Vector {
    pub fn of(len: usize, component: &dyn Fn(usize) -> f64) -> Self {
        tabulate(len, component)
    }

    pub fn at(self, k: usize) -> f64 {
        parts(&self)[k]
    }

    pub fn len(self) -> usize {
        size(&self)
    }

    pub fn each(self, function: &dyn Fn(f64) -> f64) -> Self {
        tabulate(self.len(), |k| function(self.at(k)))
    }

    fn zip(self, other: Self, function: &dyn Fn(f64, f64) -> f64) -> Self {
        tabulate(self.len(), |k| function(self.at(k), other.at(k)))
    }

    /// Whether glam keeps it in a SIMD register, and so computes some things in another way.
    fn is_simd(self) -> bool {
        let is_wide =
            type_name(&self) == "Vec3A" || self.len() == 4 && type_name(&self.at(0)) == "f32";
        is_wide && !Vec4::USES_SCALAR_MATH
    }

    fn reduced(self, in_pairs: bool, combine: &dyn Fn(f64, f64) -> f64) -> f64 {
        match in_pairs && self.len() == 4 {
            true => combine(combine(self.at(0), self.at(1)), combine(self.at(2), self.at(3))),
            false => combined(self.len(), &|k| self.at(k), combine),
        }
    }
}

macro_rules! comparisons {
    ($($name:ident $op:tt)*) => {
        #[kernel(polymorphic, mirrors(for<V: AnyVector> V))]
        impl Vector {$(
            fn $name(self, like: Like<Mask>, other: Self) -> Mask {
                like.with(&|k| self.at(k) $op other.at(k))
            }
        )*}
    };
}

comparisons!(cmpeq == cmpne != cmpge >= cmpgt > cmple <= cmplt <);

#[kernel(polymorphic, mirrors(for<V: AnyVector> V))]
impl Vector {
    fn new(components: Rest<f64>) -> Self {
        Self::from_array(components)
    }

    fn from_array(components: [f64; 1]) -> Self {
        tabulate(components.len(), |k| components[k])
    }

    fn splat(like: Like<Self>, component: f64) -> Self {
        like.each(&|_| component)
    }

    pub fn to_array(&self) -> [f64; 4] {
        tabulate(self.len(), |k| self.at(k))
    }

    fn from_slice(like: Like<Self>, slice: &[f64]) -> Self {
        if like.len() == 2 {
            assert!(slice.len() >= 2);
        } else if like.len() == 3 {
            assert!(slice.len() >= 3);
        } else {
            assert!(slice.len() >= 4);
        }
        tabulate(like.len(), |k| slice[k])
    }

    fn write_to_slice(self, slice: &mut [f64]) {
        let slice = &mut slice[..self.len()];
        unrolled(0..self.len()).for_each(|k| slice[k] = self.at(k));
    }

    fn map(self, _like: Like<Self>, mut function: impl FnMut(f64) -> f64) -> Self {
        tabulate(self.len(), |k| function(self.at(k)))
    }

    fn select(mask: Mask, if_true: Self, if_false: Self) -> Self {
        tabulate(if_true.len(), |k| if mask.test(k) { if_true.at(k) } else { if_false.at(k) })
    }

    #[kernel(names(with_x, with_y, with_z, with_w))]
    fn with_component(mut self, name: CalledName, component: f64) -> Self {
        parts_mut(&mut self)[swizzles::axis(name["with_".len()])] = component;
        self
    }

    pub fn dot(self, other: Self) -> f64 {
        let term = |k: usize| self.at(k) * other.at(k);
        match self.len() == 4 && self.is_simd() && Vec4::USES_SSE2 {
            true => (term(0) + term(2)) + (term(1) + term(3)),
            false => sum_of(self.len(), &term),
        }
    }

    fn dot_into_vec(self, other: Self) -> Self {
        Self::splat(self, self.dot(other))
    }

    pub fn length_squared(self) -> f64 {
        self.dot(self)
    }

    fn min(self, other: Self) -> Self {
        self.zip(other, &lesser)
    }

    fn max(self, other: Self) -> Self {
        self.zip(other, &greater)
    }

    fn clamp(self, least: Self, most: Self) -> Self {
        self.max(least).min(most)
    }

    fn min_element(self) -> f64 {
        self.reduced(true, &lesser)
    }

    fn max_element(self) -> f64 {
        self.reduced(true, &greater)
    }

    fn min_position(self) -> usize {
        position_of_best(self.len(), &|k| self.at(k), &|a, b| {
            if self.len() == 2 { !(b <= a) } else { a < b }
        })
    }

    fn max_position(self) -> usize {
        position_of_best(self.len(), &|k| self.at(k), &|a, b| {
            if self.len() == 2 { !(b >= a) } else { a > b }
        })
    }

    fn element_sum(self) -> f64 {
        self.reduced(self.is_simd(), &|a, b| a + b)
    }

    fn element_product(self) -> f64 {
        self.reduced(self.is_simd(), &|a, b| a * b)
    }
}

#[kernel(polymorphic, mirrors(for<V: AnyVector + Signed> V))]
impl Vector {
    pub fn abs(self) -> Self {
        self.each(&|x| x.abs())
    }

    fn signum(self) -> Self {
        self.each(&|x| x.signum())
    }

    fn distance_squared(self, other: Self) -> f64 {
        (self - other).length_squared()
    }

    fn div_euclid(self, other: Self) -> Self {
        self.zip(other, &|a, b| a.div_euclid(b))
    }

    fn rem_euclid(self, other: Self) -> Self {
        self.zip(other, &|a, b| a.rem_euclid(b))
    }

    fn is_negative_mask(self, like: Like<Mask>) -> Mask {
        like.with(&|k| has_sign(self.at(k)))
    }

    fn is_negative_bitmask(self) -> u32 {
        combined(self.len(), &|k| (has_sign(self.at(k)) as u32) << k, &|a, b| a | b)
    }
}

#[kernel(polymorphic)]
fn has_sign(x: f64) -> bool {
    if type_name(&x) == "f32" || type_name(&x) == "f64" { x.is_sign_negative() } else { x < 0.0 }
}

#[kernel(polymorphic, mirrors(for<V: AnyVector + Signed + Size<2>> V))]
impl Vector {
    fn perp(self) -> Self {
        Self::from_list([-self.at(1), self.at(0)])
    }

    pub fn perp_dot(self, other: Self) -> f64 {
        self.at(0) * other.at(1) - self.at(1) * other.at(0)
    }

    fn rotate(self, other: Self) -> Self {
        let (a, b) = (self.to_array(), other.to_array());
        Self::from_list([a[0] * b[0] - a[1] * b[1], a[1] * b[0] + a[0] * b[1]])
    }
}

#[kernel(polymorphic, mirrors(for<V: AnyVector + Size<2>> V))]
impl Vector {
    #[kernel(names(extend))]
    pub fn extended(self, last: f64) -> Self {
        tabulate(self.len() + 1, |k| if k < self.len() { self.at(k) } else { last })
    }

    /// The real type of the result makes the cast.
    #[kernel(names(
        as_vec2,
        as_dvec2,
        as_i8vec2,
        as_u8vec2,
        as_i16vec2,
        as_u16vec2,
        as_ivec2,
        as_uvec2,
        as_i64vec2,
        as_u64vec2,
        as_isizevec2,
        as_usizevec2
    ))]
    fn cast_two(self) -> Self {
        self
    }
}

#[kernel(polymorphic, mirrors(for<V: AnyVector + Size<3>> V))]
impl Vector {
    fn extend(self, last: f64) -> Self {
        self.extended(last)
    }

    #[kernel(names(truncate))]
    pub fn truncated(self) -> Self {
        tabulate(self.len() - 1, |k| self.at(k))
    }

    pub fn cross(self, other: Self) -> Self {
        tabulate(3, |k| crossed(&|i| self.at(i), &|i| other.at(i), k))
    }

    #[kernel(names(
        as_vec3,
        as_vec3a,
        as_dvec3,
        as_i8vec3,
        as_u8vec3,
        as_i16vec3,
        as_u16vec3,
        as_ivec3,
        as_uvec3,
        as_i64vec3,
        as_u64vec3,
        as_isizevec3,
        as_usizevec3,
        to_vec3,
        to_vec3a
    ))]
    fn cast_three(self) -> Self {
        self
    }
}

#[kernel(polymorphic, mirrors(for<V: AnyVector + Size<4>> V))]
impl Vector {
    fn truncate(self) -> Self {
        self.truncated()
    }

    #[kernel(names(
        as_vec4,
        as_dvec4,
        as_i8vec4,
        as_u8vec4,
        as_i16vec4,
        as_u16vec4,
        as_ivec4,
        as_uvec4,
        as_i64vec4,
        as_u64vec4,
        as_isizevec4,
        as_usizevec4
    ))]
    fn cast_four(self) -> Self {
        self
    }
}

#[kernel(polymorphic)]
impl Vector {
    pub fn from_list<const N: usize>(components: [f64; N]) -> Self {
        crate::mirror::reinterpret(components)
    }
}
