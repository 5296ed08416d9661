//! The operators of vectors, and their conversions.

use std::ops::{Add, Div, Mul, Neg, Sub};

use super::Vector;
use crate::crates::algebra::size;
use crate::crates::glam::masks::Mask;
use crate::kernel;
use crate::mirror::{CalledName, Like, Rest, parts, reinterpret, tabulate};

macro_rules! arithmetic {
    ($($op:ident $name:ident $sign:tt)*) => {$(
        arithmetic!(@ $op $name, |a: Vector, b: Vector| tabulate(a.len(), |k| a.at(k) $sign b.at(k)));
        arithmetic!(@ $op $name, |a: Vector, b: f64| tabulate(a.len(), |k| a.at(k) $sign b));
        arithmetic!(@ $op $name, |a: f64, b: Vector| tabulate(b.len(), |k| a $sign b.at(k)));
    )*};
    (@ $op:ident $name:ident, |$a:ident: $left:ty, $b:ident: $right:ty| $body:expr) => {
        #[kernel(polymorphic, mirrors)]
        impl $op<$right> for $left {
            type Output = Vector;

            fn $name(self, $b: $right) -> Vector {
                let $a = self;
                $body
            }
        }
    };
}

arithmetic!(Add add + Sub sub - Mul mul * Div div /);

#[kernel(polymorphic, mirrors)]
impl Neg for Vector {
    type Output = Self;

    fn neg(self) -> Self {
        self.each(&|x| -x)
    }
}

#[kernel(polymorphic, mirrors(std::ops::Not::not))]
fn not(v: Vector) -> Vector {
    tabulate(v.len(), |k| !v.integer(k))
}

/// A component of a vector, or else a number itself.
#[kernel(polymorphic)]
fn broadcast<T: Copy>(operand: Vector, k: usize) -> T {
    if size(&operand) == 0 { reinterpret(operand) } else { parts(&operand)[k] }
}

#[kernel(polymorphic, mirrors(std::ops::Rem::rem))]
fn remainder(like: Like<Vector>, a: Vector, b: Vector) -> Vector {
    tabulate(like.len(), |k| {
        let (a, b): (f64, f64) = (broadcast(a, k), broadcast(b, k));
        if like.is_simd() { a - (a / b).floor() * b } else { a % b }
    })
}

#[kernel(polymorphic, mirrors(std::ops::Rem::rem))]
fn remainder_by_number(a: Vector, b: f64) -> Vector {
    remainder(a, a, reinterpret(b))
}

#[kernel(polymorphic, mirrors(std::ops::Rem::rem))]
fn remainder_of_number(a: f64, b: Vector) -> Vector {
    remainder(b, reinterpret(a), b)
}

#[kernel(
    polymorphic,
    mirrors(
        std::ops::BitAnd::bitand,
        std::ops::BitOr::bitor,
        std::ops::BitXor::bitxor,
        std::ops::Shl::shl,
        std::ops::Shr::shr
    )
)]
fn bitwise(name: CalledName, a: Vector, b: Vector) -> Vector {
    tabulate(a.len(), |k| {
        let (a, b): (i64, i64) = (a.integer(k), broadcast(b, k));
        match name[3.min(name.len() - 1)] {
            b'A' => a & b,
            b'O' => a | b,
            b'X' => a ^ b,
            b'l' => a << b,
            _ => a >> b,
        }
    })
}

#[kernel(
    polymorphic,
    mirrors(
        std::ops::BitAnd::bitand,
        std::ops::BitOr::bitor,
        std::ops::BitXor::bitxor,
        std::ops::Shl::shl,
        std::ops::Shr::shr
    )
)]
fn bitwise_with_number(name: CalledName, a: Vector, b: i64) -> Vector {
    bitwise(name, a, reinterpret(b))
}

#[kernel(polymorphic, mirrors(std::ops::Index::index, std::ops::IndexMut::index_mut))]
fn component(v: &Vector, index: usize) -> &f64 {
    assert!(index < size(v), "index out of bounds");
    &parts(v)[index]
}

#[kernel(polymorphic, mirrors(std::iter::Sum::sum))]
fn sum(zero: Like<Vector>, terms: impl Iterator<Item = Vector>) -> Vector {
    terms.fold(zero, |total, term| total + term)
}

#[kernel(polymorphic, mirrors(std::iter::Product::product))]
fn product(zero: Like<Vector>, factors: impl Iterator<Item = Vector>) -> Vector {
    factors.fold(zero + 1.0, |total, factor| total * factor)
}

/// Between vectors, and from and to arrays and tuples. The real type of the result makes any cast.
macro_rules! conversions {
    ($($name:ident: $from:ty => $to:ty;)*) => {$(
        #[kernel(polymorphic, mirrors(std::convert::From::from))]
        fn $name(_like: Like<$to>, source: $from) -> $to {
            reinterpret(source)
        }
    )*};
}

conversions! {
    from_array: [f64; 1] => Vector;
    into_array: Vector => [f64; 1];
    into_tuple: Vector => (f64,);
    from_vector: Vector => Vector;
    from_quaternion: crate::crates::glam::quaternions::Quaternion => Vector;
}

/// The tuple has numbers and shorter vectors.
#[kernel(polymorphic, mirrors(std::convert::From::from))]
fn from_tuple(like: Like<Vector>, pieces: (Vector,)) -> Vector {
    tabulate(like.len(), |k| flattened(parts(&pieces), 0, k))
}

#[kernel(polymorphic)]
fn flattened(pieces: &[Vector], first: usize, k: usize) -> f64 {
    let len = size(&pieces[first]).max(1);
    if k < len { broadcast(pieces[first], k) } else { flattened(pieces, first + 1, k - len) }
}

#[kernel(polymorphic, mirrors(std::convert::From::from))]
fn from_mask(like: Like<Vector>, mask: Mask) -> Vector {
    tabulate(like.len(), |k| mask.test(k) as u8)
}

#[kernel(
    polymorphic,
    mirrors(
        glam::vec2,
        glam::vec3,
        glam::vec3a,
        glam::vec4,
        glam::dvec2,
        glam::dvec3,
        glam::dvec4,
        glam::ivec2,
        glam::ivec3,
        glam::ivec4,
        glam::uvec2,
        glam::uvec3,
        glam::uvec4,
        glam::usizevec2,
        glam::usizevec3,
        glam::usizevec4,
        glam::i64vec2,
        glam::i64vec3,
        glam::i64vec4,
        glam::u64vec2,
        glam::u64vec3,
        glam::u64vec4,
        glam::quat,
        glam::dquat,
        glam::mat2,
        glam::mat3,
        glam::mat3a,
        glam::mat4,
        glam::dmat2,
        glam::dmat3,
        glam::dmat4
    )
)]
fn from_parts(parts: Rest<f64>) -> Vector {
    reinterpret(parts)
}
