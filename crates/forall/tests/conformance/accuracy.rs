//! What a GPU may get wrong under WGSL: the last digits of `/`, `sqrt` and the math functions, and
//! subnormal results. lavapipe computes as Rust does, so it gets no such allowance.

use forall::Device;
use forall_ir::MathOp;
use forall_ir::text::{Imports, parse};

/// WGSL allows 2.5 ULP to a division. This leaves room for a few hundred in a row.
const RELATIVE_ERROR: f64 = 1e-4;
/// Of the largest number in a value, for those that are small because terms cancel.
const CANCELLED_ERROR: f64 = 1e-6;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Allowance {
    Nothing,
    Subnormals,
    LastDigits,
}

pub fn is_inexact(device: &Device) -> bool {
    device.name().starts_with("wgpu") && !device.to_string().contains("llvmpipe")
}

impl Allowance {
    /// `ir` gives the kernel's listing, unless it is refused.
    #[cfg(feature = "wgpu")]
    pub fn on(device: &Device, ir: impl FnOnce() -> Option<String>) -> Self {
        match is_inexact(device) {
            false => Self::Nothing,
            true => Self::of_listing(&ir().unwrap_or_default()),
        }
    }

    /// A kernel that only adds and multiplies must be exact, which shows a compiler that fuses or regroups.
    fn of_listing(ir: &str) -> Self {
        let is_inexact = |rest: &str| {
            let op = rest.split([' ', '.', '\n']).next().unwrap();
            matches!(op, "div" | "sqrt") || parse::<MathOp>(op, &Imports::default()).is_ok()
        };
        let mut operations = [": f32 = ", ": f64 = "].iter().flat_map(|ty| ir.split(ty).skip(1));
        if operations.any(is_inexact) { Self::LastDigits } else { Self::Subnormals }
    }

    /// Compares two values as `Debug` writes them. Only floats may differ.
    pub fn covers(self, expected: &str, got: &str) -> bool {
        if self == Self::Nothing {
            return expected == got;
        }
        let (expected, got) = (words(expected), words(got));
        let floats = expected.iter().filter_map(|word| float(word));
        let largest = floats.fold(0.0, |largest, x| x.abs().max(largest));
        let is_near = |x: f64, y: f64| {
            let error = (RELATIVE_ERROR * x.abs()).max(CANCELLED_ERROR * largest);
            let is_flushed = y == 0.0 && x != 0.0 && x.abs() < f64::from(f32::MIN_POSITIVE);
            is_flushed || self == Self::LastDigits && (x - y).abs() <= error
        };
        let agrees = |(a, b): (&&str, &&str)| {
            a == b || float(a).zip(float(b)).is_some_and(|(x, y)| is_near(x, y))
        };
        expected.len() == got.len() && expected.iter().zip(&got).all(agrees)
    }
}

/// The names and the numbers, and each character between them.
fn words(text: &str) -> Vec<&str> {
    let is_in_word =
        |byte: u8| byte.is_ascii_alphanumeric() || !byte.is_ascii() || b".-".contains(&byte);
    let chunks = text.as_bytes().chunk_by(|&a, &b| is_in_word(a) && is_in_word(b));
    chunks.map(|chunk| str::from_utf8(chunk).unwrap()).collect()
}

/// `Debug` gives every finite float a point or an exponent.
fn float(word: &str) -> Option<f64> {
    word.parse().ok().filter(|_| word.contains(['.', 'e']))
}

#[test]
fn only_the_last_digits_of_floats_are_excused() {
    use Allowance::*;
    for (expected, got, least) in [
        ("[1.0, 7]", "[1.0, 7]", Some(Nothing)),
        ("[1e-40, 1.0]", "[0.0, 1.0]", Some(Subnormals)),
        ("P { x: 0.33333334 }", "P { x: 0.3333333 }", Some(LastDigits)),
        ("[0.0, 100.0]", "[1e-5, 100.0]", Some(LastDigits)),
        ("0.0", "-0.0", Some(LastDigits)),
        ("1.0", "1.001", None),
        ("[1.0, inf]", "[2.0, inf]", None),
        ("1.0", "NaN", None),
        ("1000000", "1000001", None),
        ("[1.0]", "[1.0, 1.0]", None),
    ] {
        let found =
            [Nothing, Subnormals, LastDigits].into_iter().find(|it| it.covers(expected, got));
        assert_eq!(found, least, "{expected} and {got}");
    }
}

#[test]
fn only_divisions_roots_and_math_earn_the_last_digits() {
    use forall::prelude::*;

    #[kernel]
    fn pick<const OP: usize>(x: f32, n: u32) -> f32 {
        match OP {
            0 => x * x + (n / 3) as f32,
            1 => 1.0 / x,
            2 => x.sqrt(),
            _ => x.tan(),
        }
    }
    let calls = [
        pick::call::<0>(1.0, 1),
        pick::call::<1>(1.0, 1),
        pick::call::<2>(1.0, 1),
        pick::call::<3>(1.0, 1),
    ];
    let earn = calls.map(|call| {
        Allowance::of_listing(&call.code(Target::Ir).unwrap()) == Allowance::LastDigits
    });
    assert_eq!(earn, [false, true, true, true]);
}
