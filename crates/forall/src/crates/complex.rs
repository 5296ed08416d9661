//! `num_complex::Complex`.

use std::f64::consts::{LN_2, LN_10};
use std::mem::offset_of;
use std::ops::{Add, Div, Mul, Neg, Rem, Sub};

use crate::mirror::Like;
use crate::private::operators::library_operand;
use crate::value::mirrored::{is_number, mirrored_adt, mirrored_value};
use crate::{Value, kernel, with_slopes_of};

#[derive(Clone, Copy, Default, PartialEq, Value)]
#[value(mirrors)]
pub struct Complex {
    re: f64,
    im: f64,
}

mirrored_value!(
    [T] num_complex::Complex<T>, mirrored_adt!("Complex", ["re", "im"], Complex, if is_number::<T>()),
    { re: T = offset_of!(Self, re), im: T = offset_of!(Self, im) } => Self { re, im }
);
library_operand!([T,] num_complex::Complex<T>);

macro_rules! operators {
    ($($op:ident $name:ident: |$a:ident: $left:ty, $b:ident: $right:ty| $body:expr;)*) => {$(
        #[kernel(polymorphic, mirrors)]
        impl $op<$right> for $left {
            type Output = Complex;

            fn $name(self, $b: $right) -> Complex {
                let $a = self;
                $body
            }
        }
    )*};
}

operators! {
    Add add: |z: Complex, w: Complex| Complex::new(z.re + w.re, z.im + w.im);
    Sub sub: |z: Complex, w: Complex| Complex::new(z.re - w.re, z.im - w.im);
    Mul mul: |z: Complex, w: Complex| Complex::new(z.re * w.re - z.im * w.im, z.re * w.im + z.im * w.re);
    Div div: |z: Complex, w: Complex| Complex::new(z.re * w.re + z.im * w.im, z.im * w.re - z.re * w.im) / w.norm_sqr();
    Rem rem: |z: Complex, w: Complex| z - w * (z / w - z / w % 1.0);
    Add add: |z: Complex, x: f64| Complex::new(z.re + x, z.im);
    Sub sub: |z: Complex, x: f64| Complex::new(z.re - x, z.im);
    Mul mul: |z: Complex, x: f64| Complex::new(z.re * x, z.im * x);
    Div div: |z: Complex, x: f64| Complex::new(z.re / x, z.im / x);
    Rem rem: |z: Complex, x: f64| Complex::new(z.re % x, z.im % x);
    Add add: |x: f64, z: Complex| z + x;
    Sub sub: |x: f64, z: Complex| Complex::new(x - z.re, 0.0 - z.im);
    Mul mul: |x: f64, z: Complex| z * x;
    Div div: |x: f64, z: Complex| Complex::new(x * z.re / z.norm_sqr(), 0.0 - x * z.im / z.norm_sqr());
    Rem rem: |x: f64, z: Complex| Complex::new(x, 0.0) % z;
}

#[kernel(polymorphic, mirrors)]
impl Neg for Complex {
    type Output = Self;

    fn neg(self) -> Self {
        Self::new(-self.re, -self.im)
    }
}

#[kernel(polymorphic, mirrors(std::iter::Sum::sum))]
fn sum(zero: Like<Complex>, terms: impl Iterator<Item = Complex>) -> Complex {
    terms.fold(zero, |total, term| total + term)
}

#[kernel(polymorphic, mirrors(std::iter::Product::product))]
fn product(_like: Like<Complex>, factors: impl Iterator<Item = Complex>) -> Complex {
    factors.fold(Complex::new(1.0, 0.0), |total, factor| total * factor)
}

#[kernel(polymorphic, mirrors(std::convert::From::from))]
fn from_real(_like: Like<Complex>, re: f64) -> Complex {
    Complex::new(re, 0.0)
}

#[kernel(polymorphic, mirrors(num_complex::c32::<f32>, num_complex::c64::<f64>))]
fn from_parts(re: f64, im: f64) -> Complex {
    Complex::new(re, im)
}

#[kernel(polymorphic, mirrors(for<T> num_complex::Complex<T>))]
impl Complex {
    fn new(re: f64, im: f64) -> Self {
        Self { re, im }
    }

    fn i(_like: Like<Self>) -> Self {
        Self::new(0.0, 1.0)
    }

    fn conj(&self) -> Self {
        Self::new(self.re, -self.im)
    }

    fn norm_sqr(&self) -> f64 {
        self.re * self.re + self.im * self.im
    }

    fn l1_norm(&self) -> f64 {
        self.re.abs() + self.im.abs()
    }

    fn scale(&self, factor: f64) -> Self {
        *self * factor
    }

    fn unscale(&self, divisor: f64) -> Self {
        *self / divisor
    }

    fn inv(&self) -> Self {
        self.conj() / self.norm_sqr()
    }

    fn powu(&self, exponent: u32) -> Self {
        let (mut product, mut square) = (Self::new(1.0, 0.0), *self);
        let (first, bits) = (exponent.trailing_zeros(), u32::BITS - exponent.leading_zeros());
        for bit in 0..bits {
            if exponent >> bit & 1 == 1 {
                // A product with one would lose infinities and signs of zero.
                product = if bit == first { square } else { product * square };
            }
            if bit + 1 < bits {
                square = square * square;
            }
        }
        product
    }

    fn powi(&self, exponent: i32) -> Self {
        let base = if exponent < 0 { self.inv() } else { *self };
        base.powu(exponent.unsigned_abs())
    }
}

#[kernel(polymorphic)]
impl Complex {
    /// The principal root of this degree, given that of the norm.
    fn root(self, of_norm: f64, degree: f64) -> Self {
        Self::from_polar(of_norm, self.arg() / degree)
    }

    /// `ln(1 + self) - ln(1 - self)`
    fn log_ratio(self) -> Self {
        let one = Self::new(1.0, 0.0);
        (one + self).ln() - (one - self).ln()
    }
}

#[kernel(polymorphic, mirrors(for<T: num_traits::Float> num_complex::Complex<T>))]
impl Complex {
    fn cis(phase: f64) -> Self {
        Self::new(phase.cos(), phase.sin())
    }

    fn from_polar(r: f64, theta: f64) -> Self {
        Self::cis(theta) * r
    }

    fn to_polar(self) -> (f64, f64) {
        (self.norm(), self.arg())
    }

    fn norm(self) -> f64 {
        self.re.hypot(self.im)
    }

    fn arg(self) -> f64 {
        self.im.atan2(self.re)
    }

    fn finv(self) -> Self {
        self.conj() / self.norm() / self.norm()
    }

    fn fdiv(self, divisor: Self) -> Self {
        self * divisor.finv()
    }

    fn exp(self) -> Self {
        let (size, has_angle) = (self.re.exp(), self.im.is_finite());
        // The limits of C's Annex G, where the product would have a needless NaN.
        if self.re == f64::NEG_INFINITY && !has_angle {
            Self::new(0.0, 0.0)
        } else if self.re == f64::INFINITY && !has_angle {
            Self::new(size, f64::NAN)
        } else if (self.re == f64::INFINITY || self.re.is_nan()) && self.im == 0.0 {
            self
        } else {
            Self::from_polar(size, self.im)
        }
    }

    fn exp2(self) -> Self {
        Self::from_polar(self.re.exp2(), self.im * LN_2)
    }

    fn expf(self, base: f64) -> Self {
        Self::from_polar(base.powf(self.re), self.im * base.ln())
    }

    fn ln(self) -> Self {
        Self::new(self.norm().ln(), self.arg())
    }

    fn log(self, base: f64) -> Self {
        self.ln() / base.ln()
    }

    fn log2(self) -> Self {
        self.ln() / LN_2
    }

    fn log10(self) -> Self {
        self.ln() / LN_10
    }

    /// On the axes a root needs no angle, and is exact where it can be. Those formulas have the wrong slopes.
    fn sqrt(self) -> Self {
        let Self { re, im } = crate::detached(self);
        let general = self.root(self.norm().sqrt(), 2.0);
        let root = if im == 0.0 && re.is_sign_positive() {
            Self::new(re.sqrt(), im)
        } else if im == 0.0 {
            Self::new(0.0, re.abs().sqrt().copysign(im))
        } else if re == 0.0 {
            let part = (im.abs() / 2.0).sqrt();
            Self::new(part, part.copysign(im))
        } else {
            general
        };
        with_slopes_of(root, general)
    }

    fn cbrt(self) -> Self {
        let Self { re, im } = crate::detached(self);
        let size = self.norm().cbrt();
        let (general, short, long) =
            (self.root(size, 3.0), size / 2.0, size / 2.0 * 3.0_f64.sqrt());
        let root = if im == 0.0 && re.is_sign_positive() {
            Self::new(size, im)
        } else if im == 0.0 {
            Self::new(short, long.copysign(im))
        } else if re == 0.0 {
            Self::new(long, short.copysign(im))
        } else {
            general
        };
        with_slopes_of(root, general)
    }

    fn powf(self, exponent: f64) -> Self {
        let general = Self::from_polar(self.norm().powf(exponent), self.arg() * exponent);
        with_slopes_of(
            if crate::detached(exponent) == 0.0 { Self::new(1.0, 0.0) } else { general },
            general,
        )
    }

    fn powc(self, exponent: Self) -> Self {
        let (general, Self { re, im }) = ((exponent * self.ln()).exp(), crate::detached(exponent));
        with_slopes_of(if re == 0.0 && im == 0.0 { Self::new(1.0, 0.0) } else { general }, general)
    }

    fn sin(self) -> Self {
        Self::new(self.re.sin() * self.im.cosh(), self.re.cos() * self.im.sinh())
    }

    fn cos(self) -> Self {
        Self::new(self.re.cos() * self.im.cosh(), -self.re.sin() * self.im.sinh())
    }

    fn tan(self) -> Self {
        let Self { re, im } = self + self;
        Self::new(re.sin(), im.sinh()) / (re.cos() + im.cosh())
    }

    fn sinh(self) -> Self {
        Self::new(self.re.sinh() * self.im.cos(), self.re.cosh() * self.im.sin())
    }

    fn cosh(self) -> Self {
        Self::new(self.re.cosh() * self.im.cos(), self.re.sinh() * self.im.sin())
    }

    fn tanh(self) -> Self {
        let Self { re, im } = self + self;
        Self::new(re.sinh(), im.sin()) / (re.cosh() + im.cos())
    }

    fn asin(self) -> Self {
        let i = Self::i(self);
        -i * ((1.0 - self * self).sqrt() + i * self).ln()
    }

    fn acos(self) -> Self {
        let i = Self::i(self);
        -i * (i * (1.0 - self * self).sqrt() + self).ln()
    }

    fn atan(self) -> Self {
        let is_pole = self.re == 0.0 && self.im.abs() == 1.0;
        if is_pole {
            Self::new(0.0, self.im * f64::INFINITY)
        } else {
            (Self::i(self) * self).log_ratio() / Self::new(0.0, 2.0)
        }
    }

    fn asinh(self) -> Self {
        (self + (Self::new(1.0, 0.0) + self * self).sqrt()).ln()
    }

    fn acosh(self) -> Self {
        let (one, two) = (Self::new(1.0, 0.0), Self::new(2.0, 0.0));
        two * (((self + one) / two).sqrt() + ((self - one) / two).sqrt()).ln()
    }

    fn atanh(self) -> Self {
        let is_pole = self.re.abs() == 1.0 && self.im == 0.0;
        if is_pole {
            Self::new(self.re * f64::INFINITY, 0.0)
        } else {
            self.log_ratio() / Self::new(2.0, 0.0)
        }
    }
}

#[kernel(polymorphic, mirrors(for<T> num_complex::Complex<T>))]
impl Complex {
    fn is_nan(self) -> bool {
        self.re.is_nan() || self.im.is_nan()
    }

    fn is_infinite(self) -> bool {
        !self.is_nan() && !self.is_finite()
    }

    fn is_finite(self) -> bool {
        self.re.is_finite() && self.im.is_finite()
    }

    fn is_normal(self) -> bool {
        self.re.is_normal() && self.im.is_normal()
    }
}
