//! A rounding to 16 bits has the slope 1, and a derivative that would lose it is refused.

#![allow(clippy::needless_range_loop)]

use forall::prelude::*;
use forall::{ErrorKind, closure, derivative, detached, with_slopes_of};
use half::{bf16, f16};

#[kernel]
fn at(x: f32, function: impl Fn(f32) -> f32) -> f32 {
    let mut total = 0.0;
    for _ in forall(0..1) {
        total += function(x);
    }
    total
}

/// The numbers are chosen so that nothing in a derivative rounds.
#[track_caller]
fn assert_slopes(x: f32, [slope, curve]: [f32; 2], function: impl Fn(f32) -> f32 + Copy + Sync) {
    for device in crate::devices() {
        let (mut gradient, mut product) = (0.0, 1.0);
        let value = at::diff(wrt(x, &mut gradient), function).grad().on(&device).run().unwrap();
        let forward = at::diff(wrt(x, &mut 1.0), function).jvp().on(&device).run().unwrap();
        at::diff(wrt(x, &mut product), function).hvp().on(&device).run().unwrap();
        assert_eq!(
            (value, gradient, forward, product),
            (function(x), slope, (value, slope), curve)
        );
    }
}

#[track_caller]
pub fn assert_refused<R: std::fmt::Debug>(outcome: forall::Result<R>, reason: &str) {
    let error = outcome.unwrap_err();
    assert!(
        error.kind() == ErrorKind::Unsupported && error.to_string().contains(reason),
        "{error}"
    );
}

#[track_caller]
fn assert_no_slope(reason: &str, function: impl Fn(f32) -> f32 + Copy + Sync) {
    assert_refused(at::diff(wrt(1.5, &mut 0.0), function).grad().run(), reason);
    assert_refused(at::diff(wrt(1.5, &mut 1.0), function).jvp().run(), reason);
    assert_refused(at::diff(wrt(1.5, &mut 1.0), function).hvp().run(), reason);
}

#[kernel]
fn misfit(weights: &[f32], inputs: &[f16], targets: &[bf16], outputs: &mut [f16]) -> f32 {
    let mut total = 0.0;
    for i in forall(0..weights.len()) {
        let output = weights[i] * inputs[i].to_f32();
        outputs[i] = f16::from_f32(output);
        total += (output - f32::from(targets[i])).powi(2);
    }
    total
}

#[test]
fn halves_are_data_for_a_derivative_in_other_arguments() {
    let (inputs, targets) = ([2.0, -0.5].map(f16::from_f32), [1.0, 4.0].map(bf16::from_f32));
    for device in crate::devices() {
        let (mut slopes, mut outputs) = ([0.0; 2], [f16::ZERO; 2]);
        let call = misfit::diff(wrt(&[3.0, 2.0], &mut slopes), &inputs, &targets, &mut outputs);
        assert_eq!(call.grad().on(&device).run().unwrap(), 50.0);
        assert_eq!((slopes, outputs.map(f16::to_f32)), ([20.0, 5.0], [6.0, -1.0]));
    }
}

#[test]
fn a_rounding_has_the_slope_one() {
    assert_slopes(1.5001, [3.0, 2.0], closure!(|x: f32| f16::from_f32(x).to_f32().powi(2)));
    assert_slopes(1.5001, [3.0, 2.0], closure!(|x: f32| f32::from(bf16::from_f32(x)).powi(2)));
    assert_slopes(
        1.5001,
        [2.0, 0.0],
        closure!(|x: f32| {
            (f16::from_f64(x as f64).to_f64() + bf16::from_f64(x as f64).to_f64()) as f32
        }),
    );
}

#[test]
fn operators_and_choices_have_slopes() {
    assert_slopes(
        2.0,
        [-3.25, -2.75],
        closure!(|x: f32| {
            let (h, three) = (f16::from_f32(x), f16::from(3_u8));
            (-(h * h) - three / h).to_f32()
        }),
    );
    let bounded = closure!(|x: f32| {
        let h = bf16::from_f32(x);
        (h.max(bf16::ZERO) * h.clamp(bf16::NEG_ONE, bf16::ONE) + h.copysign(bf16::NEG_ONE)).to_f32()
    });
    assert_slopes(0.25, [-0.5, 2.0], bounded);
    assert_slopes(3.0, [0.0, 0.0], bounded);
    assert_slopes(-3.0, [1.0, 0.0], bounded);
}

#[test]
fn kinks_take_consistent_sides() {
    assert_slopes(
        0.0,
        [1.0, 0.0],
        closure!(|x: f32| {
            let h = f16::from_f32(x);
            (h.max(f16::ZERO) + h.min(f16::ZERO)).to_f32()
        }),
    );
}

#[test]
fn slopes_pass_through_branches_and_loops() {
    assert_slopes(
        2.0,
        [12.0, 12.0],
        closure!(|x: f32| {
            let mut power = f16::ONE;
            for _ in 0..x as usize + 1 {
                power *= f16::from_f32(x);
            }
            power.to_f32()
        }),
    );
    assert_slopes(
        2.5,
        [20.0, 8.0],
        closure!(|x: f32| {
            let (mut a, mut b) = (f16::from_f32(x), f16::from_f32(x * x));
            while a.to_f32() < 11.0 {
                (a, b) = if x > 0.0 { (b + b, b + b + b + b) } else { (b / a, a * a - b) };
            }
            b.to_f32()
        }),
    );
}

#[test]
fn a_half_can_be_given_other_slopes() {
    assert_slopes(1.5, [1.5, 0.0], closure!(|x: f32| x * detached(f16::from_f32(x)).to_f32()));
    assert_slopes(
        1.5,
        [3.0, 2.0],
        closure!(|x: f32| with_slopes_of(bf16::ONE, bf16::from_f32(x * x)).to_f32()),
    );
}

#[test]
fn slopes_pass_through_local_arrays_and_vectors() {
    assert_slopes(
        2.0,
        [20.0, 10.0],
        closure!(|x: f32| {
            let mut table = [f16::ZERO; 40];
            for k in 0..x as usize * 20 {
                table[k] = f16::from_f32(x * x * k as f32);
            }
            table[x as usize + 3].to_f32()
        }),
    );
    assert_slopes(
        2.0,
        [12.0, 12.0],
        closure!(|x: f32| {
            let mut powers = vec![bf16::ONE];
            while powers[powers.len() - 1].to_f32() < 5.0 {
                powers.push(powers[powers.len() - 1] * bf16::from_f32(x));
            }
            powers[powers.len() - 1].to_f32()
        }),
    );
}

#[kernel]
fn through_workspace(x: &[f32], rounded: &mut [f16]) -> f32 {
    for i in forall(0..x.len()) {
        rounded[i] *= f16::from_f32(x[i]);
    }
    forall(&*rounded).map(|each| each.to_f32().powi(2)).sum()
}

#[test]
fn slopes_pass_through_workspace() {
    for device in crate::devices() {
        let (mut slopes, mut rounded) = ([0.0; 2], [1.0, 3.0, 5.0].map(f16::from_f32));
        let call = through_workspace::diff(wrt(&[1.5001, 2.0], &mut slopes), &mut rounded);
        assert_eq!((call.grad().on(&device).run().unwrap(), slopes), (63.25, [3.0, 36.0]));
    }
}

#[kernel]
fn through_enums(x: &[f32], rounded: &mut [Result<f16, i16>]) -> f32 {
    for i in forall(0..x.len()) {
        rounded[i] = if x[i] > 0.0 { Ok(f16::from_f32(x[i])) } else { Err(1) };
    }
    forall(0..x.len()).map(|i| rounded[i].unwrap_or(f16::from_f32(x[0])).to_f32()).sum()
}

#[test]
fn a_derivative_through_bits_is_refused() {
    const REASON: &str = "where it is only bits";
    let (mut slopes, mut rounded) = ([0.0; 2], [Err(0); 2]);
    assert_refused(
        through_enums::diff(wrt(&[1.0, 2.0], &mut slopes), &mut rounded).grad().run(),
        REASON,
    );
    assert_no_slope(
        REASON,
        closure!(|x: f32| f16::from_bits(f16::from_f32(x).to_bits() + 1).to_f32()),
    );
    assert_no_slope(
        REASON,
        closure!(|x: f32| bf16::from_bits(f16::from_f32(x).to_bits()).to_f32()),
    );
}

fn unmarked_rounding(x: f32) -> f16 {
    f16::from_f32(x)
}

#[kernel(host)]
fn host_widening(x: f16) -> f32 {
    x.to_f32()
}

#[kernel]
fn scaled(x: f32, factor: f16) -> f32 {
    x * factor.to_f32()
}

#[derivative(scaled)]
fn scaled_slope(x: f32, factor: f16, dx: f32, dfactor: f16) -> f32 {
    dx * factor.to_f32() + x * dfactor.to_f32()
}

#[test]
fn a_call_that_hides_a_half_is_refused() {
    const REASON: &str = "cannot follow an `f16` or a `bf16` into or out of";
    assert_no_slope(REASON, closure!(|x: f32| unmarked_rounding(x).to_f32()));
    assert_no_slope(REASON, closure!(|x: f32| host_widening(f16::from_f32(x))));
    assert_no_slope(REASON, closure!(|x: f32| scaled(2.0, f16::from_f32(x))));
}

#[kernel]
fn rounded(x: f32) -> (f32, f16) {
    (x, f16::from_f32(x))
}

#[test]
fn a_result_with_a_half_is_refused() {
    assert_refused(rounded::diff(wrt(1.0, &mut 1.0)).jvp().run(), "cannot return an `f16`");
}
