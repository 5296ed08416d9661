//! `f32`, against the `f64` functions of std. For erf that is forall's own, which `double` tests.

use rayon::prelude::*;

use crate::{functions, report, run, worse};

const BATCH: u32 = 1 << 20;

/// Floats that are very near to multiples of π/2, below and above the switch to the exact reduction.
const QUARTER_TURNS: [f32; 5] = [4.712_389, 252.898_21, 52516.434, 2.199_938_5e10, 7.729_179e28];

#[test]
fn f32_is_within_its_bounds() {
    let stride: u32 = std::env::var("FORALL_MATH_STRIDE").map_or(32771, |n| n.parse().unwrap());
    let (steps, references) = (u32::MAX / stride, functions::all::<f64>());
    report::<f32>(|function| {
        let reference = references.iter().find(|other| other.name == function.name).unwrap().plain;
        let batch = |first: u32| {
            let mut arguments: Vec<(f32, f32)> = (first..=steps.min(first + (BATCH - 1)))
                .map(|step| arguments(function.name, step, f32::from_bits(step * stride)))
                .collect();
            arguments.extend(QUARTER_TURNS.map(|x| (x, x)));
            let results = run(function, &arguments);
            let errors = results
                .into_par_iter()
                .zip(arguments)
                .map(|(result, (x, y))| (error(result, reference(x.into(), y.into())), (x, y)));
            errors.reduce_with(worse).unwrap()
        };
        (0..=steps).step_by(BATCH as usize).map(batch).reduce(worse).unwrap()
    });
}

/// Most pairs of bit patterns have a trivial result, so most second arguments suit the first.
fn arguments(name: &str, step: u32, x: f32) -> (f32, f32) {
    let scattered = step.wrapping_mul(0x9e37_79b9);
    let unit = scattered as i32 as f32 / i32::MAX as f32;
    let exponent_for = |base: f32| 150.0 * unit / base.abs().log2();
    match (name, step % 4) {
        ("powf", 1) => (x.abs(), exponent_for(x)),
        ("powf", 2) => (x, exponent_for(x).round()),
        ("powf", 3) => {
            // Near 1, the error of the logarithm is magnified most.
            let base = f32::from_bits(0.5_f32.to_bits() + x.to_bits() % (1 << 24));
            (base, exponent_for(base))
        }
        ("atan2" | "hypot", 1..) => (x, x * (4.0 * unit)),
        _ => (x, f32::from_bits(scattered)),
    }
}

fn error(result: f32, exact: f64) -> f64 {
    if result.is_nan() || exact.is_nan() {
        return if result.is_nan() == exact.is_nan() { 0.0 } else { f64::INFINITY };
    }
    if result.is_sign_negative() != exact.is_sign_negative() {
        return f64::INFINITY;
    }
    // Infinity counts as the number after the largest.
    let limit = 2_f64.powi(f32::MAX_EXP);
    let (result, exact) = (f64::from(result).abs().min(limit), exact.abs().min(limit));
    let binade = f64::from_bits(exact.to_bits() & f64::INFINITY.to_bits());
    let ulp = binade.clamp(f32::MIN_POSITIVE.into(), limit / 2.0) * f64::from(f32::EPSILON);
    (result - exact).abs() / ulp
}
