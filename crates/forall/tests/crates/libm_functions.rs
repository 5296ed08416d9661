//! `tests/math` has the accuracy of the special functions and of their derivatives.

use forall::Float;
use forall::prelude::*;

#[kernel]
fn apply<T: Float, const N: usize>(
    results: &mut [[T; N]],
    arguments: &[(T, T, i32)],
    function: impl Fn(T, T, i32) -> [T; N],
) {
    for i in forall(0..arguments.len()) {
        let (x, y, n) = arguments[i];
        results[i] = function(x, y, n);
    }
}

fn edges<T: Float>() -> Vec<T> {
    let numbers = [0.0, 0.3, 0.5, 1.0, 1.5, 2.0, 2.5, 3.0, 4.0, 7.0, 27.5, 200.5, 1e5, 1e20];
    let least = T::min_positive_value();
    let limits = [least * T::epsilon(), least, T::max_value(), T::infinity()];
    let sizes = numbers.map(|x| T::from(x).unwrap()).into_iter().chain(limits);
    sizes.flat_map(|x| [x, -x]).chain([T::nan()]).collect()
}

fn singles<T: Float>() -> Vec<(T, T, i32)> {
    edges().into_iter().map(|x| (x, x, 0)).collect()
}

fn pairs<T: Float>() -> Vec<(T, T, i32)> {
    edges().into_iter().flat_map(|x| edges().into_iter().map(move |y| (x, y, 0))).collect()
}

fn with_integers<T: Float>(integers: &[i32]) -> Vec<(T, T, i32)> {
    edges().into_iter().flat_map(|x| integers.iter().map(move |&n| (x, x, n))).collect()
}

/// Zeros with their signs, infinities and NaN must be the crate's, and other results within `ulps` of its.
fn compare<T: Float, const N: usize>(
    names: [&str; N],
    (ulps, arguments): (f64, Vec<(T, T, i32)>),
    function: impl Fn(T, T, i32) -> [T; N] + Copy + Sync,
) {
    let mut faults = Vec::new();
    for device in crate::devices() {
        let mut results = vec![[T::zero(); N]; arguments.len()];
        apply::call(&mut results, &arguments, function).on(&device).run().unwrap();
        for (&(x, y, n), found) in arguments.iter().zip(results) {
            for ((name, found), expected) in names.iter().zip(found).zip(function(x, y, n)) {
                let unit = expected.abs().max(T::min_positive_value()) * T::epsilon();
                let agrees = match expected.is_zero() || expected.is_infinite() {
                    true => found == expected && found.signum() == expected.signum(),
                    false => (found - expected).abs() <= unit * T::from(ulps).unwrap(),
                };
                let may_flush =
                    device.name() == "wgpu" && [x, y, expected].into_iter().any(T::is_subnormal);
                if !(agrees || may_flush || found.is_nan() && expected.is_nan()) {
                    faults.push(format!(
                        "{name} of {x:e}, {y:e}, {n} on {}: {found:e}, not {expected:e}\n",
                        device.name()
                    ));
                }
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.concat());
}

/// Each function has its name for `f64`, its name for `f32`, its arguments, and any way to make a float of its result.
macro_rules! compare {
    ($ulps:expr, $cases:expr, |$x:ident, $y:ident, $n:ident| $($double:ident $single:ident $args:tt $(.$part:tt)?),+) => {
        let names = [$(stringify!($double)),+];
        compare(names, ($ulps, $cases), forall::closure!(|$x: f64, $y: f64, $n: i32| [$(libm::$double $args $(.$part)? as f64),+]));
        compare(names, ($ulps, $cases), forall::closure!(|$x: f32, $y: f32, $n: i32| [$(libm::$single $args $(.$part)? as f32),+]));
    };
}

#[test]
#[allow(clippy::unnecessary_cast)]
fn exact_functions() {
    compare!(0.0, singles(), |x, _y, _n| floor floorf(x), ceil ceilf(x), trunc truncf(x), round roundf(x), rint rintf(x),
        roundeven roundevenf(x), fabs fabsf(x), sqrt sqrtf(x), modf modff(x).0, modf modff(x).1, frexp frexpf(x).0,
        frexp frexpf(x).1, ilogb ilogbf(x), lgamma_r lgammaf_r(x).1);
    compare!(0.0, pairs(), |x, y, _n| copysign copysignf(x, y), fma fmaf(x, y, x), fmod fmodf(x, y), fdim fdimf(x, y),
        remainder remainderf(x, y), nextafter nextafterf(x, y), fmin fminf(x, y), fmax fmaxf(x, y), fminimum fminimumf(x, y),
        fmaximum fmaximumf(x, y), fminimum_num fminimum_numf(x, y), fmaximum_num fmaximum_numf(x, y));
    let exponents =
        [0, 1, 127, 128, 149, 150, 151, 276, 1023, 1024, 1074, 1075, 1076, 2097, 2099, i32::MAX];
    let exponents = [exponents, exponents.map(|n| -n), [i32::MIN; 16]].concat();
    compare!(0.0, with_integers(&exponents), |x, _y, n| ldexp ldexpf(x, n), scalbn scalbnf(x, n));
}

#[test]
#[allow(clippy::unnecessary_cast)]
fn elementary_functions() {
    compare!(4.0, singles(), |x, _y, _n| exp expf(x), exp2 exp2f(x), exp10 exp10f(x), expm1 expm1f(x), log logf(x),
        log2 log2f(x), log10 log10f(x), log1p log1pf(x), cbrt cbrtf(x), sin sinf(x), cos cosf(x), sincos sincosf(x).0,
        sincos sincosf(x).1, tan tanf(x), asin asinf(x), acos acosf(x), atan atanf(x), sinh sinhf(x), cosh coshf(x),
        tanh tanhf(x), asinh asinhf(x), atanh atanhf(x));
    // Far below -1 the crate's `acosh` gives numbers, where a kernel gives NaN.
    compare!(4.0, singles(), |x, _y, _n| acosh acoshf(x.max(-3.0)));
    compare!(4.0, pairs(), |x, y, _n| pow powf(x, y), hypot hypotf(x, y), atan2 atan2f(x, y));
}

#[test]
#[allow(clippy::unnecessary_cast)]
fn special_functions() {
    // Near a zero, both sides have errors of the size of the amplitude's last place.
    compare!(64.0, singles(), |x, _y, _n| erf erff(x), erfc erfcf(x), tgamma tgammaf(x), lgamma lgammaf(x),
        lgamma_r lgammaf_r(x).0, j0 j0f(x), j1 j1f(x), y0 y0f(x), y1 y1f(x));
    compare!(1024.0, with_integers(&[-3, -2, -1, 0, 1, 2, 3, 9, 40]), |x, _y, n| jn jnf(n, x), yn ynf(n, x));
}

#[test]
fn factorials_are_exact() {
    let cases = |most| Vec::from_iter((1..=most).map(|n| (f64::from(n), 0.0, 0)));
    compare(
        ["tgamma"],
        (0.0, cases(23)),
        forall::closure!(|x: f64, _y: f64, _n: i32| [libm::tgamma(x)]),
    );
    let cases = cases(14).into_iter().map(|case| (case.0 as f32, 0.0, 0)).collect();
    compare(
        ["tgammaf"],
        (0.0, cases),
        forall::closure!(|x: f32, _y: f32, _n: i32| [libm::tgammaf(x)]),
    );
}

#[test]
fn a_huge_order_takes_no_time_where_the_result_is_out_of_range() {
    let function = forall::closure!(|x: f64, _y: f64, n: i32| [libm::jn(n, x), libm::yn(n, x)]);
    for device in crate::devices() {
        let mut found = [[1.0; 2]; 2];
        let cases = [(3.0, 0.0, i32::MAX), (3.0, 0.0, i32::MIN)];
        apply::call(&mut found, &cases, function).on(&device).run().unwrap();
        assert_eq!(found, [[0.0, f64::NEG_INFINITY]; 2]);
    }
}

#[test]
fn slopes() {
    all_same! {
        |x: f64, y: f64| [libm::exp10(x), libm::pow(y * y, x), libm::sincos(x).1, libm::fma(x, y, x), libm::fabs(y)];
        |x: f64, y: f64| [libm::fmod(x, y), libm::remainder(x, y), libm::fdim(x, y), libm::modf(x).0, libm::nextafter(x, y)];
        |x: f64, y: f64| [libm::fmin(x, y), libm::fmax(x, y), libm::fminimum(x, y), libm::fmaximum_num(x, y)];
        |x: f64, n: i32| [libm::frexp(x).0, libm::ldexp(x, n % 9), libm::lgamma_r(x).0, libm::jn(n % 9, x)];
    }
}

#[test]
fn a_function_is_found_under_any_name_and_as_a_value() {
    use libm::lgamma as renamed;

    all_same! {
        |x: [f64; 3]| (renamed(x[0]), x.map(libm::j0), x.into_iter().fold(1.0, libm::fmin));
    }
}

#[kernel]
fn map<T: Float>(results: &mut [T], x: &[T], function: impl Fn(T) -> T) {
    for i in forall(0..x.len()) {
        results[i] = function(x[i]);
    }
}

fn has_vectors<T: Float>(function: impl Fn(T) -> T + Sync) -> bool {
    let (mut results, x) = ([T::zero(); 1000], [T::one(); 1000]);
    let call = map::call(&mut results, &x, function).on(&Device::open("cpu-256").unwrap());
    call.explain().unwrap().contains("vectors of")
}

#[test]
fn each_special_function_vectorizes() {
    macro_rules! scalar_ones {
        ($real:ty: $($name:ident($($order:literal)?))*) => {
            [$((stringify!($name), has_vectors(forall::closure!(|x: $real| libm::$name($($order,)? x))))),*]
                .into_iter().filter(|each| !each.1).map(|each| each.0)
        };
    }
    let singles =
        scalar_ones!(f32: erff() erfcf() lgammaf() tgammaf() j0f() j1f() y0f() y1f() jnf(5) ynf(5));
    let doubles = scalar_ones!(f64: erf() erfc() lgamma() tgamma() j0() j1() y0() y1() jn(5) yn(5));
    assert_eq!(Vec::from_iter(singles.chain(doubles)), [""; 0]);
}

#[kernel(fast_math)]
fn hasty(results: &mut [[f64; 4]], x: &[f64]) {
    for i in forall(0..x.len()) {
        results[i] = [libm::erfc(x[i]), libm::tgamma(x[i]), libm::j1(x[i]), libm::yn(3, x[i])];
    }
}

#[test]
fn fast_math_changes_no_special_function() {
    let x = Vec::from_iter((1..400).map(|k| f64::from(k) * 0.0713));
    let [mut found, mut expected] = [(); 2].map(|()| vec![[0.0; 4]; x.len()]);
    hasty::run(&mut found, &x).unwrap();
    let strict = forall::closure!(|x: f64, _y: f64, _n: i32| [
        libm::erfc(x),
        libm::tgamma(x),
        libm::j1(x),
        libm::yn(3, x)
    ]);
    apply::run(&mut expected, &Vec::from_iter(x.iter().map(|&x| (x, x, 0))), strict).unwrap();
    assert_eq!(found, expected);
}

#[test]
fn a_function_with_no_mirror_is_a_plain_call() {
    let function = forall::closure!(|x: f64, y: f64, _n: i32| [libm::remquo(x, y).0]);
    let (mut found, cases) = ([[0.0]], [(7.0, 2.0, 0)]);
    apply::call(&mut found, &cases, function).on(&Device::cpu()).run().unwrap();
    assert_eq!(found, [[-1.0]]);
    let gpu = Device::open("check-gpu").unwrap();
    let error = apply::call(&mut found, &cases, function).on(&gpu).run().unwrap_err();
    assert!(error.to_string().contains("remquo"), "{error}");
}
