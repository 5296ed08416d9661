//! The special functions and their derivatives, against the values that `tools/special_references.py` writes. It
//! describes the format.

use forall::Float;
use forall::prelude::*;

use crate::{CHECKED, devices, same, worse};

/// In ULP, for the value and its first two derivatives.
const BOUNDS: [(&str, [f64; 3]); 10] = [
    ("erf", [2.0, 3.0, 4.0]),
    ("erfc", [4.0, 3.0, 4.0]),
    ("lgamma", [2.0, 6.0, 6.0]),
    ("tgamma", [3.0, 8.0, 12.0]),
    ("j0", [4.0, 4.0, 6.0]),
    ("j1", [4.0, 6.0, 8.0]),
    ("y0", [4.0, 4.0, 6.0]),
    ("y1", [4.0, 6.0, 8.0]),
    ("jn", [40.0, 40.0, 40.0]),
    ("yn", [40.0, 40.0, 40.0]),
];

#[kernel]
fn each<T: Float>(results: &mut [T], orders: &[i32], x: &[T], function: impl Fn(i32, T) -> T) {
    for i in forall(0..results.len()) {
        results[i] = function(orders[i], x[i]);
    }
}

#[kernel]
fn total<T: Float>(orders: &[i32], x: &[T], function: impl Fn(i32, T) -> T) -> T {
    let mut sum = T::zero();
    for i in forall(0..x.len()) {
        sum += function(orders[i], x[i]);
    }
    sum
}

/// The values, the slopes of reverse and of forward mode, and the second derivatives.
type Results<T> = [Vec<T>; 4];

fn results<T: Float>(
    device: &Device,
    (orders, x): (&[i32], &[T]),
    function: impl Fn(i32, T) -> T + Copy + Sync,
) -> Results<T> {
    let [mut values, mut reverse, mut forward, mut again] =
        [(); 4].map(|()| vec![T::zero(); x.len()]);
    let mut ones = vec![T::one(); x.len()];
    each::call(&mut values, orders, x, function).on(device).run().unwrap();
    total::diff(orders, wrt(x, &mut reverse), function).grad().on(device).run().unwrap();
    let outputs = wrt(&mut again[..], &mut forward[..]);
    each::diff(outputs, orders, wrt(x, &mut ones), function).jvp().on(device).run().unwrap();
    total::diff(orders, wrt(x, &mut ones), function).hvp().on(device).run().unwrap();
    assert!(values.iter().zip(again).all(|(&value, again)| same(value, again)));
    [values, reverse, forward, ones]
}

type Run<T> = fn(&Device, (&[i32], &[T])) -> Results<T>;

macro_rules! functions {
    ($real:ty: $($name:ident)*; $($with_order:ident)*) => {[
        $((|device, cases| results(device, cases, forall::closure!(|_n: i32, x: $real| libm::$name(x)))) as Run<$real>,)*
        $(|device, cases| results(device, cases, forall::closure!(|n: i32, x: $real| libm::$with_order(n, x))),)*
    ]};
}

struct Exact {
    nearest: f64,
    lack: f64,
    floor: f64,
}

struct Case {
    order: i32,
    x: f64,
    exact: [Exact; 3],
}

/// For each function, in `f32` and then in `f64`.
fn references() -> Vec<Vec<Case>> {
    fn take<const N: usize>(unread: &mut &[u8]) -> [u8; N] {
        unread.split_off(..N).unwrap().try_into().unwrap()
    }
    let file = match std::env::var_os("FORALL_SPECIAL_REFERENCES") {
        Some(path) => std::fs::read(path).unwrap(),
        None => include_bytes!("special_references.bin").to_vec(),
    };
    let unread = &mut &file[..];
    let cases = |(name, _): &(&str, _)| {
        assert_eq!(take::<8>(unread).trim_ascii(), name.as_bytes());
        let count = u32::from_le_bytes(take(unread));
        let case = |_| Case {
            order: i32::from_le_bytes(take(unread)),
            x: f64::from_le_bytes(take(unread)),
            exact: [(); 3].map(|()| Exact {
                nearest: f64::from_le_bytes(take(unread)),
                lack: f64::from(i16::from_le_bytes(take(unread))) / 32768.0,
                floor: f64::from_le_bytes(take(unread)),
            }),
        };
        (0..count).map(case).collect()
    };
    BOUNDS.iter().chain(&BOUNDS).map(cases).collect()
}

fn double<T: Float>(x: T) -> f64 {
    x.to_f64().unwrap()
}

/// The last place of a number of this size, as a `T`.
fn ulp<T: Float>(size: f64) -> f64 {
    let binade = f64::from_bits(size.abs().to_bits() & f64::INFINITY.to_bits());
    binade.clamp(double(T::min_positive_value()), f64::MAX) * double(T::epsilon())
}

fn error<T: Float>(found: T, &Exact { nearest, lack, floor }: &Exact) -> f64 {
    if found == T::from(nearest).unwrap() && found.is_infinite() {
        return 0.0;
    }
    let unit = ulp::<T>(nearest.abs().max(floor));
    ((double(found) - nearest) / unit - lack * (ulp::<f64>(nearest) / unit)).abs()
}

/// A derivative is made of the lower ones, or of the values at the neighbouring orders, so those must be in range.
fn has_room<T: Float>(case: &Case, degree: usize) -> bool {
    let sizes = case.exact.each_ref().map(|exact| exact.nearest.abs());
    sizes[..degree].iter().all(|&size| size >= double(T::min_positive_value()))
        && sizes[..=degree].iter().all(|&size| size < double(T::max_value()) / 8.0)
}

/// Prints the whole table before it asserts the bounds.
fn measure<T: Float>(functions: [Run<T>; 10], references: &[Vec<Case>]) {
    let mut failures = Vec::new();
    for (((name, bounds), run), cases) in BOUNDS.into_iter().zip(functions).zip(references) {
        let (orders, x): (Vec<i32>, Vec<T>) =
            cases.iter().map(|case| (case.order, T::from(case.x).unwrap())).unzip();
        let found = run(&Device::cpu(), (&orders, &x));
        for (mode, (found, degree)) in
            ["value", "grad", "jvp", "hvp"].iter().zip(found.iter().zip([0, 1, 1, 2]))
        {
            let errors = (cases.iter().zip(found))
                .filter(|(case, _)| degree == 0 || has_room::<T>(case, degree))
                .map(|(case, &found)| {
                    (error(found, &case.exact[degree]), (f64::from(case.order), case.x))
                });
            let (error, (order, x)) = errors.reduce(worse).unwrap();
            println!(
                "{} {name:6} {mode:5} {error:.2} ULP at {order}, {x:e}",
                std::any::type_name::<T>()
            );
            if error.is_nan() || error > bounds[degree] {
                failures.push((name, mode));
            }
        }
        for device in devices::gpus().into_iter().chain([Device::open("check").unwrap()]) {
            let others = run(&device, (&orders[..CHECKED], &x[..CHECKED]));
            for ((x, &a), &b) in x.iter().zip(&others[0]).zip(&found[0]) {
                let may_flush = device.name() == "wgpu" && [*x, b].into_iter().any(T::is_subnormal);
                assert!(
                    may_flush || same(a, b),
                    "{name}({x:e}) on {}: {a:e} and {b:e}",
                    device.name()
                );
            }
        }
    }
    assert!(failures.is_empty(), "beyond their bounds: {failures:?}");
}

#[test]
fn f32_is_within_its_bounds() {
    let all = functions!(f32: erff erfcf lgammaf tgammaf j0f j1f y0f y1f; jnf ynf);
    measure(all, &references()[..BOUNDS.len()]);
}

#[test]
fn f64_is_within_its_bounds() {
    let all = functions!(f64: erf erfc lgamma tgamma j0 j1 y0 y1; jn yn);
    measure(all, &references()[BOUNDS.len()..]);
}

#[test]
fn slopes_at_special_points() {
    const INFINITY: f64 = f64::INFINITY;
    const NAN: f64 = f64::NAN;
    let [erf, erfc, lgamma, tgamma, j0, j1, y0, y1, jn, yn] =
        functions!(f64: erf erfc lgamma tgamma j0 j1 y0 y1; jn yn);
    let at_zero = std::f64::consts::FRAC_2_SQRT_PI;
    let points = [
        (erf, 0, 0.0, [at_zero, 0.0]),
        (erf, 0, INFINITY, [0.0, 0.0]),
        (erfc, 0, 0.0, [-at_zero, 0.0]),
        (erfc, 0, -INFINITY, [0.0, 0.0]),
        (lgamma, 0, 0.0, [-INFINITY, INFINITY]),
        (lgamma, 0, -0.0, [INFINITY, INFINITY]),
        (lgamma, 0, -3.0, [NAN, INFINITY]),
        (lgamma, 0, INFINITY, [INFINITY, 0.0]),
        (tgamma, 0, 0.0, [-INFINITY, INFINITY]),
        (tgamma, 0, -3.0, [NAN, NAN]),
        (tgamma, 0, -200.5, [0.0, 0.0]),
        (j0, 0, 0.0, [0.0, -0.5]),
        (j0, 0, INFINITY, [0.0, 0.0]),
        (j1, 0, 0.0, [0.5, 0.0]),
        (j1, 0, -INFINITY, [0.0, 0.0]),
        (y0, 0, 0.0, [INFINITY, NAN]),
        (y0, 0, -1.0, [NAN, NAN]),
        (y1, 0, 0.0, [NAN, NAN]),
        (y1, 0, INFINITY, [0.0, 0.0]),
        (jn, 0, 0.0, [0.0, -0.5]),
        (jn, 1, 0.0, [0.5, 0.0]),
        (jn, -1, 0.0, [-0.5, 0.0]),
        (jn, 2, 0.0, [0.0, 0.25]),
        (jn, 3, 0.0, [0.0, 0.0]),
        (yn, 2, INFINITY, [0.0, 0.0]),
        (yn, 2, 0.0, [NAN, NAN]),
    ];
    let at_nan =
        [erf, erfc, lgamma, tgamma, j0, j1, y0, y1, jn, yn].map(|run| (run, 2, NAN, [NAN; 2]));
    for (number, (run, order, x, [slope, curve])) in points.into_iter().chain(at_nan).enumerate() {
        let [_, found @ ..] = run(&Device::cpu(), (&[order], &[x])).map(|found| found[0]);
        let agrees = |(a, b): (&f64, f64)| *a == b || a.is_nan() && b.is_nan();
        assert!(found.iter().zip([slope, slope, curve]).all(agrees), "{number}, at {x}: {found:?}");
    }
}
