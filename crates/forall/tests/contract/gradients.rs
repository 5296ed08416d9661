//! Derivatives of whole kernels, in forward and reverse mode.

use forall::prelude::*;
use forall::{ErrorKind, Result};

fn vector(values: &[f64]) -> Result<Array<f64, 1>> {
    Array::from_vec(&Device::from_env()?, [values.len()], values.to_vec())
}

#[track_caller]
fn assert_close(actual: &[f64], expected: &[f64]) {
    assert_eq!(actual.len(), expected.len());
    let close = |(a, e): (&f64, &f64)| (a - e).abs() <= 1e-6 * e.abs().max(1.0);
    assert!(actual.iter().zip(expected).all(close), "{actual:?} is not {expected:?}");
}

#[kernel]
fn energy(x: &Array<f64, 1>, stiffness: f64) -> f64 {
    let mut total = 0.0;
    for i in forall(1..x.len()) {
        let stretch = x[i] - x[i - 1];
        assert!(stretch > 0.0, "points cross");
        total += 0.5 * stiffness * stretch * stretch;
    }
    total
}

#[test]
fn reverse_mode_adds_into_the_shadows() -> Result<()> {
    let (x, mut dx, mut dk) = (vector(&[0.0, 1.0, 3.0])?, vector(&[10.0, 0.0, 0.0])?, 0.0);
    let value = energy::diff(wrt(&x, &mut dx), wrt(2.0, &mut dk)).grad().run()?;
    assert_close(&[value, dk], &[5.0, 2.5]);
    assert_close(&dx.to_vec()?, &[8.0, -2.0, 4.0]);
    Ok(())
}

#[test]
fn forward_mode_gives_value_and_slope() -> Result<()> {
    let (x, mut direction) = (vector(&[0.0, 1.0, 3.0])?, vector(&[1.0, 0.0, 2.0])?);
    let (value, slope) = energy::diff(wrt(&x, &mut direction), 2.0).jvp().run()?;
    assert_close(&[value, slope], &[5.0, 6.0]);
    Ok(())
}

#[test]
fn a_panic_survives_differentiation() -> Result<()> {
    let (x, mut dx) = (vector(&[0.0, 2.0, 1.0])?, vector(&[0.0; 3])?);
    let error = energy::diff(wrt(&x, &mut dx), 2.0).grad().run().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Panic);
    assert_eq!(error.panic().unwrap().message(), "points cross");
    assert_eq!(error.panic().unwrap().index(), [2]);
    Ok(())
}

#[kernel]
fn square_repeatedly(a: &mut Array<f64, 1>, times: usize) {
    for _ in 0..times {
        for x in forall(&mut *a) {
            *x *= *x;
        }
    }
}

/// The shadow of a `&mut` argument enters as the seed of its final contents
/// and leaves as the gradient with respect to its first contents.
#[test]
fn overwritten_arrays_differentiate() -> Result<()> {
    let (mut a, mut da) = (vector(&[2.0, 3.0])?, vector(&[1.0, 0.5])?);
    square_repeatedly::diff(wrt(&mut a, &mut da), 2).grad().run()?;
    assert_close(&a.to_vec()?, &[16.0, 81.0]);
    assert_close(&da.to_vec()?, &[32.0, 54.0]);
    Ok(())
}

#[test]
fn the_two_sweeps_can_run_apart() -> Result<()> {
    let (mut a, mut da) = (vector(&[2.0, 3.0])?, vector(&[0.0; 2])?);
    let ((), tape) = square_repeatedly::diff(wrt(&mut a, &mut da), 1).record().run()?;
    assert!(tape.bytes() > 0);
    da = a.clone();
    square_repeatedly::diff(wrt(&mut a, &mut da), 1).reverse(tape, ()).run()?;
    assert_close(&da.to_vec()?, &[16.0, 54.0]);
    Ok(())
}

#[kernel]
fn powers_past(x: &Array<f64, 1>, limit: f64) -> f64 {
    let mut total = 0.0;
    for i in forall(0..x.len()) {
        let mut power = x[i];
        while power < limit {
            power *= x[i];
        }
        total += power;
    }
    total
}

#[test]
fn trip_counts_may_depend_on_the_data() -> Result<()> {
    let (x, mut dx) = (vector(&[2.0, 3.0, 11.0])?, vector(&[0.0; 3])?);
    powers_past::diff(wrt(&x, &mut dx), 10.0).grad().run()?;
    assert_close(&dx.to_vec()?, &[32.0, 27.0, 1.0]);
    Ok(())
}

#[derive(Value)]
struct Spring {
    x: Array<f64, 1>,
    stiffness: f64,
}

#[kernel]
fn spring_energy(spring: &Spring) -> f64 {
    energy(&spring.x, spring.stiffness)
}

#[test]
fn a_structs_shadow_is_the_same_struct() -> Result<()> {
    let spring = Spring { x: vector(&[0.0, 1.0, 3.0])?, stiffness: 2.0 };
    let mut shadow = Spring { x: vector(&[0.0; 3])?, stiffness: 0.0 };
    spring_energy::diff(wrt(&spring, &mut shadow)).grad().run()?;
    assert_close(&shadow.x.to_vec()?, &[-2.0, -2.0, 4.0]);
    assert_close(&[shadow.stiffness], &[2.5]);
    Ok(())
}

#[kernel]
fn quantize(x: f64) -> f64 {
    x.round()
}

/// Takes the arguments, then their tangents; reverse mode is derived from it.
#[derivative(quantize)]
fn pass_through(_x: f64, dx: f64) -> f64 {
    dx
}

#[kernel]
fn quantized_sum(x: &Array<f64, 1>) -> f64 {
    let mut total = 0.0;
    for i in forall(0..x.len()) {
        total += 3.0 * quantize(x[i]);
    }
    total
}

#[test]
fn a_custom_rule_serves_both_modes() -> Result<()> {
    let (x, mut dx) = (vector(&[0.2, 1.7])?, vector(&[0.0; 2])?);
    quantized_sum::diff(wrt(&x, &mut dx)).grad().run()?;
    assert_close(&dx.to_vec()?, &[3.0, 3.0]);
    let (value, slope) = quantized_sum::diff(wrt(&x, &mut dx)).jvp().run()?;
    assert_close(&[value, slope], &[6.0, 18.0]);
    Ok(())
}
