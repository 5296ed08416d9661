//! Results that must be exactly those of std.

use forall::{Device, Float};

use crate::{functions, same};

#[test]
fn special_values_are_those_of_std() {
    special_values::<f32>();
    special_values::<f64>();
}

fn special_values<T: Float>() {
    let least = T::min_positive_value() * T::epsilon();
    let odd = T::epsilon().recip() + T::one();
    let sizes = [0.0, 0.5, 1.0, 2.0, 2.5, 3.0, 200.0, 2000.0, f64::INFINITY, f64::NAN].map(of::<T>);
    let sizes = [&sizes[..], &[least, T::min_positive_value(), odd, T::max_value()]].concat();
    let values: Vec<T> = sizes.into_iter().flat_map(|size| [size, -size]).collect();
    let is_special = |x: T| x.is_zero() || !x.is_finite();
    for function in functions::all::<T>() {
        let seconds = if function.arity == 2 { &values[..] } else { &[T::one()] };
        let arguments: Vec<(T, T)> =
            values.iter().flat_map(|&x| seconds.iter().map(move |&y| (x, y))).collect();
        for device in [Device::cpu(), Device::open("check").unwrap()] {
            for (&(x, y), result) in arguments.iter().zip(function.run(&device, &arguments)) {
                let name = function.name;
                let expected = match name {
                    // std doubles the argument, which overflows.
                    "asinh" | "acosh" if x.abs() == T::max_value() => {
                        (function.plain)(x / of(2.0), y) + of::<T>(2.0).ln().copysign(x)
                    }
                    _ => (function.plain)(x, y),
                };
                let is_close = (result - expected).abs()
                    <= (expected.abs() * T::epsilon()).max(least) * of(function.bound + 1.0);
                let is_exact = is_special(x) || is_special(y) || is_special(expected);
                assert!(
                    same(result, expected) || is_close && !is_exact,
                    "{name}({x:e}, {y:e}) is {result:e}, not {expected:e}"
                );
            }
        }
    }
}

#[test]
fn erf_has_its_limits() {
    for (x, expected) in [(0.0, 0.0), (6.0, 1.0), (f64::INFINITY, 1.0), (f64::NAN, f64::NAN)] {
        for (x, expected) in [(x, expected), (-x, -expected)] {
            assert!(same(forall::erf(x), expected) && same(forall::erf(x as f32), expected as f32));
        }
    }
}

#[test]
fn round_results_are_exact() {
    round_results::<f32>();
    round_results::<f64>();
}

fn round_results<T: Float>() {
    let cases = |name| -> Vec<[f64; 3]> {
        let each =
            |last: u32, case: fn(f64) -> [f64; 3]| (0..=last).map(f64::from).map(case).collect();
        let power = |base: u32, n| [base, n, base.pow(n)].map(f64::from);
        match name {
            "exp2" => each(276, |n| [n - 149.0, 0.0, (n - 149.0).exp2()]),
            "log2" => each(276, |n| [(n - 149.0).exp2(), 0.0, n - 149.0]),
            "log10" => each(10, |n| [10_u64.pow(n as u32) as f64, 0.0, n]),
            "cbrt" => each(255, |n| [n * n * n, 0.0, n]),
            "hypot" => each(255, |n| [3.0 * n, 4.0 * n, 5.0 * n]),
            "powf" => (1..=25).flat_map(|base| (0..=5).map(move |n| power(base, n))).collect(),
            _ => Vec::new(),
        }
    };
    for function in functions::all::<T>() {
        let (arguments, expected): (Vec<(T, T)>, Vec<T>) = cases(function.name)
            .into_iter()
            .map(|[x, y, z]| ((of::<T>(x), of::<T>(y)), of::<T>(z)))
            .unzip();
        let results = function.run(&Device::cpu(), &arguments);
        for (((x, y), result), expected) in arguments.into_iter().zip(results).zip(expected) {
            assert!(result == expected, "{}({x}, {y}) is {result}, not {expected}", function.name);
        }
    }
}

fn of<T: Float>(value: f64) -> T {
    T::from(value).unwrap()
}
