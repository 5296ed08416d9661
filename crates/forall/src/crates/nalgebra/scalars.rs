//! The functions of `RealField`, by which generic code computes with its numbers.

use std::f64::consts;

use nalgebra::RealField;

use crate::mirror::{Like, reinterpret};
use crate::{Value, kernel};

#[derive(Clone, Copy, Value)]
#[value(mirrors)]
struct Number;

macro_rules! methods {
    ($($name:ident($($arg:ident: $ty:ty),*) -> $result:ty;)*) => {
        #[kernel(polymorphic, mirrors(for<T: RealField> T))]
        impl Number {$(
            fn $name(self, $($arg: $ty),*) -> $result {
                reinterpret::<_, f64>(self).$name($($arg),*)
            }
        )*}
    };
}

methods! {
    abs() -> f64; signum() -> f64; floor() -> f64; ceil() -> f64; round() -> f64; trunc() -> f64; fract() -> f64;
    recip() -> f64; sqrt() -> f64; cbrt() -> f64; exp() -> f64; exp2() -> f64; exp_m1() -> f64; ln() -> f64;
    ln_1p() -> f64; log2() -> f64; log10() -> f64; sin() -> f64; cos() -> f64; tan() -> f64; asin() -> f64;
    acos() -> f64; atan() -> f64; sinh() -> f64; cosh() -> f64; tanh() -> f64; asinh() -> f64; acosh() -> f64;
    atanh() -> f64; sin_cos() -> (f64, f64); powi(n: i32) -> f64; powf(n: f64) -> f64; log(base: f64) -> f64;
    hypot(other: f64) -> f64; atan2(other: f64) -> f64; min(other: f64) -> f64; max(other: f64) -> f64;
    copysign(sign: f64) -> f64; mul_add(factor: f64, term: f64) -> f64;
}

#[kernel(polymorphic, mirrors(for<T: RealField> T))]
impl Number {
    fn clamp(self, least: f64, most: f64) -> f64 {
        let x: f64 = reinterpret(self);
        if x < least {
            least
        } else if x > most {
            most
        } else {
            x
        }
    }

    fn is_finite(&self) -> bool {
        reinterpret::<_, f64>(*self).is_finite()
    }
}

macro_rules! constants {
    ($($function:ident $path:path = $value:expr;)*) => {$(
        #[kernel(polymorphic, mirrors($path))]
        fn $function(_like: Like<f64>) -> f64 {
            $value
        }
    )*};
}

/// Only names the type in a path.
type F = f64;

constants! {
    zero nalgebra::zero::<F> = 0.0;
    one nalgebra::one::<F> = 1.0;
    pi F::pi = consts::PI;
    two_pi F::two_pi = consts::TAU;
    frac_pi_2 F::frac_pi_2 = consts::FRAC_PI_2;
    e F::e = consts::E;
}

/// The real type of the result makes the cast.
#[kernel(polymorphic, mirrors(nalgebra::convert::<F, F>))]
fn convert(_like: Like<f64>, number: f64) -> f64 {
    number
}

#[kernel(polymorphic, mirrors(nalgebra::clamp::<F>))]
fn clamp(x: f64, least: f64, most: f64) -> f64 {
    if x > least { if x < most { x } else { most } } else { least }
}
