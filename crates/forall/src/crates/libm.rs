//! The functions of `libm`. Those that std lacks are in `math::special`.

use crate::kernel;
use crate::math::{double, single};

/// One body for a function in both precisions.
macro_rules! by_std {
    ($($name:ident $single:ident($($arg:ident),+) -> $result:ty $body:block)*) => {$(
        #[kernel(polymorphic, mirrors(libm::$name, libm::$single))]
        fn $name($($arg: f64),+) -> $result $body
    )*};
}

by_std! {
    exp expf(x) -> f64 { x.exp() }
    exp2 exp2f(x) -> f64 { x.exp2() }
    exp10 exp10f(x) -> f64 { f64::powf(10.0, x) }
    expm1 expm1f(x) -> f64 { x.exp_m1() }
    log logf(x) -> f64 { x.ln() }
    log2 log2f(x) -> f64 { x.log2() }
    log10 log10f(x) -> f64 { x.log10() }
    log1p log1pf(x) -> f64 { x.ln_1p() }
    pow powf(x, y) -> f64 { x.powf(y) }
    sqrt sqrtf(x) -> f64 { x.sqrt() }
    cbrt cbrtf(x) -> f64 { x.cbrt() }
    hypot hypotf(x, y) -> f64 { x.hypot(y) }

    sin sinf(x) -> f64 { x.sin() }
    cos cosf(x) -> f64 { x.cos() }
    sincos sincosf(x) -> (f64, f64) { x.sin_cos() }
    tan tanf(x) -> f64 { x.tan() }
    asin asinf(x) -> f64 { x.asin() }
    acos acosf(x) -> f64 { x.acos() }
    atan atanf(x) -> f64 { x.atan() }
    atan2 atan2f(y, x) -> f64 { y.atan2(x) }
    sinh sinhf(x) -> f64 { x.sinh() }
    cosh coshf(x) -> f64 { x.cosh() }
    tanh tanhf(x) -> f64 { x.tanh() }
    asinh asinhf(x) -> f64 { x.asinh() }
    acosh acoshf(x) -> f64 { x.acosh() }
    atanh atanhf(x) -> f64 { x.atanh() }

    floor floorf(x) -> f64 { x.floor() }
    ceil ceilf(x) -> f64 { x.ceil() }
    trunc truncf(x) -> f64 { x.trunc() }
    round roundf(x) -> f64 { x.round() }
    rint rintf(x) -> f64 { x.round_ties_even() }
    roundeven roundevenf(x) -> f64 { x.round_ties_even() }

    fabs fabsf(x) -> f64 { x.abs() }
    copysign copysignf(x, y) -> f64 { x.copysign(y) }
    fma fmaf(x, y, z) -> f64 { x.mul_add(y, z) }
    fmod fmodf(x, y) -> f64 { x % y }
    fdim fdimf(x, y) -> f64 { if x <= y { 0.0 } else { x - y } }

    // Of two zeros, a kernel's `min` and `max` give the first.
    fmin fminf(x, y) -> f64 { y.min(x) }
    fmax fmaxf(x, y) -> f64 { x.max(y) }
    fminimum fminimumf(x, y) -> f64 { if x.is_nan() | is_below(x, y) { x } else { y } }
    fmaximum fmaximumf(x, y) -> f64 { if x.is_nan() | is_below(y, x) { x } else { y } }
    fminimum_num fminimum_numf(x, y) -> f64 { if y.is_nan() | is_below(x, y) { x } else { y } }
    fmaximum_num fmaximum_numf(x, y) -> f64 { if y.is_nan() | is_below(y, x) { x } else { y } }

    modf modff(x) -> (f64, f64) {
        let fraction = if x.is_infinite() { 0.0 } else { x - x.trunc() };
        (crate::with_slopes_of(fraction.copysign(x), fraction), x.trunc())
    }

    remainder remainderf(x, y) -> f64 {
        let (rest, step) = (x % y, y.abs());
        let (size, is_odd) = (rest.abs(), (x % (step + step)).abs() >= step);
        let is_past_half = (size > step - size) | (size == step - size) & is_odd;
        if is_past_half { rest - step.copysign(x) } else { rest }
    }
}

/// `-0.0` is below `0.0`.
#[kernel(polymorphic)]
fn is_below(x: f64, y: f64) -> bool {
    let (a, b) = crate::detached((x, y));
    (x < y) | (a == b) & a.is_sign_negative() & b.is_sign_positive()
}

/// `Real` stands for the float of each precision.
macro_rules! special {
    ($($name:ident $single:ident($($arg:ident: $ty:ty),+) -> $result:ty = $file:ident::$body:ident;)*) => {
        special!(@ in_double double: $($name($($arg: $ty),+) -> $result = $file::$body;)*);
        special!(@ in_single single: $($single($($arg: $ty),+) -> $result = $file::$body;)*);
    };
    (@ $module:ident $precision:ident: $($name:ident($($arg:ident: $ty:ty),+) -> $result:ty = $file:ident::$body:ident;)*) => {
        mod $module {
            use super::kernel;
            use super::$precision::{Real, special};

            $(#[kernel(mirrors(libm::$name))]
            fn $name($($arg: $ty),+) -> $result {
                special::$file::$body($($arg),+)
            })*
        }
    };
}

special! {
    erf erff(x: Real) -> Real = error_functions::erf;
    erfc erfcf(x: Real) -> Real = error_functions::erfc;
    tgamma tgammaf(x: Real) -> Real = gamma::tgamma;
    lgamma lgammaf(x: Real) -> Real = gamma::lgamma;
    lgamma_r lgammaf_r(x: Real) -> (Real, i32) = gamma::lgamma_with_sign;
    j0 j0f(x: Real) -> Real = bessel::j0;
    j1 j1f(x: Real) -> Real = bessel::j1;
    y0 y0f(x: Real) -> Real = bessel::y0;
    y1 y1f(x: Real) -> Real = bessel::y1;
    jn jnf(n: i32, x: Real) -> Real = bessel_orders::jn;
    yn ynf(n: i32, x: Real) -> Real = bessel_orders::yn;
    ldexp ldexpf(x: Real, n: i32) -> Real = exponents::ldexp;
    scalbn scalbnf(x: Real, n: i32) -> Real = exponents::ldexp;
    frexp frexpf(x: Real) -> (Real, i32) = exponents::frexp;
    ilogb ilogbf(x: Real) -> i32 = exponents::ilogb;
    nextafter nextafterf(x: Real, y: Real) -> Real = exponents::nextafter;
}
