//! `num_complex::Complex` in kernels.
//!
//! Plain Rust runs num-complex's own functions, and devices run these. So each rounds in the same
//! order as its original, and keeps the same signs of zero.

use std::iter::Sum;
use std::ops::{Add, AddAssign, Div, DivAssign, Mul, MulAssign, Neg, Sub, SubAssign};

use forall_macros::foreign_value;
use num_complex::Complex;

use crate::{Float, derivative, kernel};

foreign_value! {
    struct Complex<T> {
        re: T,
        im: T,
    }
}

/// An operator and its assigning form, with a `Complex` on the left.
macro_rules! operators {
    ($($op:ident $name:ident, $assign:ident $assign_name:ident: |$z:ident, $w:ident: $right:ty| $body:block)*) => {$(
        #[kernel(__foreign)]
        impl<T: Float> $op<$right> for Complex<T> {
            fn $name(self, $w: $right) -> Self {
                let $z = self;
                $body
            }
        }

        #[kernel(__foreign)]
        impl<T: Float> $assign<$right> for Complex<T> {
            fn $assign_name(&mut self, $w: $right) {
                let $z = *self;
                *self = $body;
            }
        }
    )*};
}

operators! {
    Add add, AddAssign add_assign: |z, w: Complex<T>| { Self { re: z.re + w.re, im: z.im + w.im } }
    Sub sub, SubAssign sub_assign: |z, w: Complex<T>| { Self { re: z.re - w.re, im: z.im - w.im } }
    Mul mul, MulAssign mul_assign: |z, w: Complex<T>| {
        Self { re: z.re * w.re - z.im * w.im, im: z.re * w.im + z.im * w.re }
    }
    Div div, DivAssign div_assign: |z, w: Complex<T>| {
        Self { re: z.re * w.re + z.im * w.im, im: z.im * w.re - z.re * w.im }.unscale(w.norm_sqr())
    }
    Add add, AddAssign add_assign: |z, x: T| { Self { re: z.re + x, im: z.im } }
    Sub sub, SubAssign sub_assign: |z, x: T| { Self { re: z.re - x, im: z.im } }
    Mul mul, MulAssign mul_assign: |z, x: T| { z.scale(x) }
    Div div, DivAssign div_assign: |z, x: T| { z.unscale(x) }
}

/// An operator with a real number on the left, which num-complex has only for concrete types.
macro_rules! real_operators {
    ($($op:ident $name:ident: |$x:ident, $z:ident| $body:block)*) => {
        $(real_operators!(f32: $op $name $x $z $body);)*
        $(real_operators!(f64: $op $name $x $z $body);)*
    };
    ($real:ident: $op:ident $name:ident $x:ident $z:ident $body:block) => {
        #[kernel(__foreign)]
        impl $op<Complex<$real>> for $real {
            fn $name(self, $z: Complex<$real>) -> Complex<$real> {
                let $x = self;
                $body
            }
        }
    };
}

real_operators! {
    Add add: |x, z| { z + x }
    Sub sub: |x, z| { Complex { re: x - z.re, im: 0.0 - z.im } }
    Mul mul: |x, z| { z.scale(x) }
    Div div: |x, z| {
        let quotient = z.scale(x).unscale(z.norm_sqr());
        Complex { re: quotient.re, im: 0.0 - quotient.im }
    }
}

#[kernel(__foreign)]
impl<T: Float> Neg for Complex<T> {
    fn neg(self) -> Self {
        Self { re: -self.re, im: -self.im }
    }
}

#[kernel(__foreign)]
impl<T: Float> Sum for Complex<T> {
    fn sum<I: Iterator<Item = Self>>(terms: I) -> Self {
        terms.fold(Self { re: T::zero(), im: T::zero() }, |total, term| total + term)
    }
}

#[kernel(__foreign)]
impl<'a, T: Float> Sum<&'a Complex<T>> for Complex<T> {
    fn sum<I: Iterator<Item = &'a Complex<T>>>(terms: I) -> Self {
        terms.fold(Self { re: T::zero(), im: T::zero() }, |total, &term| total + term)
    }
}

/// Stands for the inherent methods of the same names.
#[doc(hidden)]
#[allow(clippy::wrong_self_convention)]
#[kernel]
pub trait ComplexMethods<T>: Sized {
    fn new(re: T, im: T) -> Self;
    fn i() -> Self;
    fn cis(phase: T) -> Self;
    fn from_polar(r: T, theta: T) -> Self;
    fn to_polar(self) -> (T, T);
    fn conj(&self) -> Self;
    fn norm_sqr(&self) -> T;
    fn norm(self) -> T;
    fn arg(self) -> T;
    fn scale(&self, factor: T) -> Self;
    fn unscale(&self, divisor: T) -> Self;
    fn inv(&self) -> Self;
    fn powu(&self, exponent: u32) -> Self;
    fn powi(&self, exponent: i32) -> Self;
    fn exp(self) -> Self;
    fn ln(self) -> Self;
    fn sqrt(self) -> Self;
    fn is_nan(self) -> bool;
    fn is_finite(self) -> bool;
}

#[kernel(__foreign)]
impl<T: Float> ComplexMethods<T> for Complex<T> {
    fn new(re: T, im: T) -> Self {
        Self { re, im }
    }

    fn i() -> Self {
        Self { re: T::zero(), im: T::one() }
    }

    fn cis(phase: T) -> Self {
        Self { re: phase.cos(), im: phase.sin() }
    }

    fn from_polar(r: T, theta: T) -> Self {
        Self::cis(theta).scale(r)
    }

    fn to_polar(self) -> (T, T) {
        (self.norm(), self.arg())
    }

    fn conj(&self) -> Self {
        Self { re: self.re, im: -self.im }
    }

    fn norm_sqr(&self) -> T {
        self.re * self.re + self.im * self.im
    }

    fn norm(self) -> T {
        self.re.hypot(self.im)
    }

    fn arg(self) -> T {
        self.im.atan2(self.re)
    }

    fn scale(&self, factor: T) -> Self {
        Self { re: self.re * factor, im: self.im * factor }
    }

    fn unscale(&self, divisor: T) -> Self {
        Self { re: self.re / divisor, im: self.im / divisor }
    }

    fn inv(&self) -> Self {
        self.conj().unscale(self.norm_sqr())
    }

    fn powu(&self, exponent: u32) -> Self {
        let (mut product, mut square) = (Self { re: T::one(), im: T::zero() }, *self);
        let first = exponent.trailing_zeros();
        for bit in 0..u32::BITS - exponent.leading_zeros() {
            if exponent >> bit & 1 == 1 {
                // A product with one would lose infinities and signs of zero.
                product = if bit == first { square } else { product * square };
            }
            square = square * square;
        }
        product
    }

    fn powi(&self, exponent: i32) -> Self {
        let base = if exponent < 0 { self.inv() } else { *self };
        base.powu(exponent.unsigned_abs())
    }

    fn exp(self) -> Self {
        let (size, has_angle) = (self.re.exp(), self.im.is_finite());
        // The limits of C's Annex G, where the product would have a needless NaN.
        if self.re == T::neg_infinity() && !has_angle {
            Self { re: T::zero(), im: T::zero() }
        } else if self.re == T::infinity() && !has_angle {
            Self { re: size, im: T::nan() }
        } else if (self.re == T::infinity() || self.re.is_nan()) && self.im == T::zero() {
            self
        } else {
            Self::from_polar(size, self.im)
        }
    }

    fn ln(self) -> Self {
        Self { re: self.norm().ln(), im: self.arg() }
    }

    fn sqrt(self) -> Self {
        root(self)
    }

    fn is_nan(self) -> bool {
        self.re.is_nan() || self.im.is_nan()
    }

    fn is_finite(self) -> bool {
        self.re.is_finite() && self.im.is_finite()
    }
}

#[kernel]
fn root<T: Float>(z: Complex<T>) -> Complex<T> {
    let half = T::of(0.5);
    // On the axes the root needs no angle, and is exact where it can be.
    if z.im == T::zero() && z.re.is_sign_positive() {
        Complex { re: z.re.sqrt(), im: z.im }
    } else if z.im == T::zero() {
        Complex { re: T::zero(), im: z.re.abs().sqrt().copysign(z.im) }
    } else if z.re == T::zero() {
        let part = (z.im.abs() * half).sqrt();
        Complex { re: part, im: part.copysign(z.im) }
    } else {
        Complex::from_polar(z.norm().sqrt(), z.arg() * half)
    }
}

/// The formulas for the axes hold only on them, so their own slopes are wrong.
#[derivative(root)]
fn root_slope<T: Float>(z: Complex<T>, dz: Complex<T>) -> Complex<T> {
    dz * root(z).inv().scale(T::of(0.5))
}
