//! Holds every mode against differences of the plain function.

use forall::prelude::*;
use forall::{ErrorKind, Result};

pub type Vector = Array<f64, 1>;

/// `differentiates!(device, f, len)` for a kernel `f(x: &Vector) -> f64` that is smooth at `points(len)`.
macro_rules! differentiates {
    ($device:expr, $f:ident, $len:literal) => {
        differentiates!($device, $f, at $crate::oracle::points($len))
    };
    ($device:expr, $f:ident, at $x:expr) => {
        $crate::oracle::compare(stringify!($f), $device, &$x, $f, |x, dx| $f::diff(wrt(x, dx)))
    };
}

/// Between 0.5 and 1.5, and all different.
pub fn points(len: usize) -> Vec<f64> {
    (0..len).map(|i| 0.5 + (0.618_033_988_7 * (i + 1) as f64).fract()).collect()
}

pub fn vector(device: &Device, values: &[f64]) -> Vector {
    Array::from_vec(device, [values.len()], values.to_vec()).unwrap()
}

#[track_caller]
pub fn assert_close(what: &str, actual: &[f64], expected: &[f64], tolerance: f64) {
    let size = expected.iter().fold(1e-3, |size: f64, value| size.max(value.abs()));
    let is_close = |(a, e): (&f64, &f64)| (a - e).abs() <= tolerance * size;
    assert!(
        actual.len() == expected.len() && actual.iter().zip(expected).all(is_close),
        "{what}:\n{actual:?} is not\n{expected:?}"
    );
}

type Differentiate = for<'a> fn(&'a Vector, &'a mut Vector) -> forall::Diff<'a, f64>;

#[track_caller]
pub fn compare(
    name: &str,
    device: &Device,
    x: &[f64],
    plain: fn(&Vector) -> f64,
    diff: Differentiate,
) {
    const STEP: f64 = 1e-6;
    let moved = |direction: &[f64], step: f64| -> Vec<f64> {
        x.iter().zip(direction).map(|(x, d)| x + step * d).collect()
    };
    let slope = |k: usize| {
        let unit: Vec<f64> = (0..x.len()).map(|i| f64::from(i == k)).collect();
        let [above, below] =
            [STEP, -STEP].map(|step| plain(&vector(&Device::cpu(), &moved(&unit, step))));
        (above - below) / (2.0 * STEP)
    };
    let (value, slopes): (_, Vec<f64>) =
        (plain(&vector(&Device::cpu(), x)), (0..x.len()).map(slope).collect());
    let gradient = |x: &[f64]| {
        let mut dx = vector(device, &vec![0.0; x.len()]);
        let value = diff(&vector(device, x), &mut dx).grad().run().unwrap();
        (value, dx.to_vec().unwrap())
    };
    let (found, exact) = gradient(x);
    assert_close(&format!("{name}: value"), &[found], &[value], 1e-12);
    assert_close(&format!("{name}: grad"), &exact, &slopes, 1e-6);

    let direction: Vec<f64> = (0..x.len()).map(|i| (3.0 * i as f64).cos()).collect();
    let along: f64 = exact.iter().zip(&direction).map(|(a, b)| a * b).sum();
    let (mut at, mut shadow) = (vector(device, x), vector(device, &direction));
    assert_close(
        &format!("{name}: jvp"),
        &<[f64; 2]>::from(diff(&at, &mut shadow).jvp().run().unwrap()),
        &[value, along],
        1e-11,
    );

    assert_close(
        &format!("{name}: hvp's slope"),
        &<[f64; 2]>::from(diff(&at, &mut shadow).hvp().run().unwrap()),
        &[value, along],
        1e-11,
    );
    let [above, below] = [STEP, -STEP].map(|step| gradient(&moved(&direction, step)).1);
    let curvature: Vec<f64> =
        above.iter().zip(below).map(|(a, b)| (a - b) / (2.0 * STEP)).collect();
    assert_close(&format!("{name}: hvp"), &shadow.to_vec().unwrap(), &curvature, 1e-5);

    let (_, tape) = diff(&at, &mut shadow).record().run().unwrap();
    (at, shadow) = (vector(device, &vec![f64::NAN; x.len()]), vector(device, &exact));
    diff(&at, &mut shadow).reverse(tape, 2.0).run().unwrap();
    let tripled: Vec<f64> = exact.iter().map(|slope| 3.0 * slope).collect();
    assert_close(&format!("{name}: reverse"), &shadow.to_vec().unwrap(), &tripled, 1e-11);
}

#[track_caller]
pub fn assert_refused<R>(result: Result<R>, kind: ErrorKind, words: &[&str]) {
    let Err(error) = result else { panic!("the kernel ran") };
    assert_eq!(error.kind(), kind, "{error}");
    for word in words {
        assert!(error.to_string().contains(word), "no {word:?} in: {error}");
    }
}

#[track_caller]
pub fn assert_checks<R>(diff: forall::Diff<R>) {
    let check = diff.check_gradient().unwrap();
    assert!(check.error() < 1e-6, "{check}");
}

/// An element of an array on any device.
pub fn at<T: Value + Copy>(array: &Array<T, 1>, index: usize) -> T {
    array.to_vec().unwrap()[index]
}
