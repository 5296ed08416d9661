// Compares every mode with differences of the plain function. The generated kernels and `CASES` follow.

use forall::prelude::*;
use forall::{Diff, ErrorKind};

/// Every switch of the generator is 0 here.
const POINT: [f64; 6] = [0.0, 0.0, 1.0, 1.0, -0.0, 0.5];
const DIRECTION: [f64; 6] = [0.3, -0.7, 0.9, 0.2, -0.4, 0.6];

struct Case {
    number: usize,
    plain: fn(&[f64]) -> f64,
    diff: for<'a> fn(&'a mut [f64]) -> Diff<'a, f64>,
    /// Then the Hessian may be refused.
    has_length: bool,
}

macro_rules! case {
    ($number:literal, $f:ident, $has_length:literal) => {
        Case {
            number: $number,
            plain: $f,
            diff: |shadow| $f::diff(wrt(&POINT[..], shadow)),
            has_length: $has_length,
        }
    };
}

#[kernel]
fn returning_early(s: f64) -> f64 {
    if s <= 0.0 {
        return 0.0;
    }
    s
}

#[kernel]
fn greatest(values: [f64; 3]) -> f64 {
    let mut best = f64::NEG_INFINITY;
    for k in forall(0..3) {
        best = best.max(values[k]);
    }
    best
}

#[kernel]
fn least(values: [f64; 3]) -> f64 {
    let mut at = 0;
    for k in 1..3 {
        if values[k] < values[at] {
            at = k;
        }
    }
    values[at]
}

#[kernel]
fn sorted(mut values: [f64; 3]) -> [f64; 3] {
    for k in 1..3 {
        let mut at = k;
        while at > 0 && values[at - 1] > values[at] {
            values.swap(at - 1, at);
            at -= 1;
        }
    }
    values
}

#[kernel]
fn skipping_zeros(values: [f64; 3]) -> f64 {
    let mut sum = 0.0;
    for value in values {
        if value == 0.0 {
            continue;
        }
        sum += 3.0 * value;
    }
    sum
}

#[kernel]
fn sinc(s: f64) -> f64 {
    if s == 0.0 { 1.0 } else { s.sin() / s }
}

/// The plain function's slope along the axis `k`, at `POINT` plus `shift` times `DIRECTION`.
fn slope(case: &Case, k: usize, shift: f64) -> f64 {
    const STEP: f64 = 1e-5;
    let [above, below] = [STEP, -STEP].map(|step| {
        let moved = |i: usize| POINT[i] + shift * DIRECTION[i] + if i == k { step } else { 0.0 };
        (case.plain)(&std::array::from_fn::<_, 6, _>(moved))
    });
    (above - below) / (2.0 * STEP)
}

fn compare(what: &str, found: &[f64], expected: &[f64], tolerance: f64) -> Result<(), String> {
    let size = expected.iter().fold(1.0, |size: f64, each| size.max(each.abs()));
    let is_close = |(found, expected): (&f64, &f64)| (found - expected).abs() <= tolerance * size;
    match found.iter().zip(expected).all(is_close) {
        true => Ok(()),
        false => Err(format!("{what} is {found:?}, and not {expected:?}")),
    }
}

/// Says whether the Hessian was refused.
fn check(case: &Case, device: &Device) -> Result<bool, Box<dyn std::error::Error>> {
    const SHIFT: f64 = 2e-5;
    let value = (case.plain)(&POINT);
    let slopes: [f64; 6] = std::array::from_fn(|k| slope(case, k, 0.0));
    let along: f64 = slopes.iter().zip(DIRECTION).map(|(slope, part)| slope * part).sum();

    let mut gradient = [0.0; 6];
    let found = (case.diff)(&mut gradient).grad().on(device).run()?;
    compare("the value", &[found], &[value], 1e-14)?;
    compare("grad", &gradient, &slopes, 1e-4)?;
    let (_, found) = (case.diff)(&mut { DIRECTION }).jvp().on(device).run()?;
    compare("jvp", &[found], &[along], 1e-4)?;

    let mut product = DIRECTION;
    match (case.diff)(&mut product).hvp().on(device).run() {
        Err(error) if case.has_length && error.kind() == ErrorKind::Unsupported => return Ok(true),
        outcome => compare("the slope of hvp", &[outcome?.1], &[along], 1e-4)?,
    }
    let curvature = |k: usize| (slope(case, k, SHIFT) - slope(case, k, -SHIFT)) / (2.0 * SHIFT);
    compare("hvp", &product, &std::array::from_fn::<_, 6, _>(curvature), 1e-3)?;
    Ok(false)
}

fn main() {
    let (mut faults, mut refusals) = (0, 0);
    for case in CASES {
        // Compiling takes most of the time, and most of all for the CPU.
        let name = ["check", "check-gpu", "check", "cpu", "check"][case.number % 5];
        match check(case, &Device::open(name).unwrap()) {
            Ok(is_refused) => refusals += usize::from(is_refused),
            Err(fault) => {
                println!("FAULT in function {} on {name}: {fault}", case.number);
                faults += 1;
            }
        }
    }
    println!("{} functions, {refusals} Hessians of a length refused, {faults} faults", CASES.len());
    assert_eq!(faults, 0);
}
