//! Other crates' solvers and transforms in a time loop, with rules.

use std::sync::Arc;

use forall::ErrorKind;
use forall::prelude::*;
use rustfft::num_complex::Complex;
use rustfft::{Fft, FftPlanner};

use crate::oracle::{Vector, assert_refused, compare, points};

/// The discrete Hartley transform, which is its own transpose.
fn hartley(plan: &Arc<dyn Fft<f64>>, x: &mut [f64]) {
    let mut z: Vec<Complex<f64>> = x.iter().map(Complex::from).collect();
    plan.process(&mut z);
    x.iter_mut().zip(z).for_each(|(x, z)| *x = z.re - z.im);
}

#[adjoint(hartley)]
fn hartley_adjoint(
    plan: &Arc<dyn Fft<f64>>,
    _: &mut [f64],
    _: &mut Arc<dyn Fft<f64>>,
    dx: &mut [f64],
) {
    hartley(plan, dx);
}

#[kernel]
fn spectral(x: &Vector, plan: Arc<dyn Fft<f64>>) -> f64 {
    let mut u = x.as_slice().to_vec();
    for _ in checkpointed(0..3, 2) {
        hartley(&plan, &mut u);
        for (k, u) in forall(u.iter_mut().enumerate()) {
            *u = (0.2 * *u).sin() / (1 + k) as f64;
        }
    }
    forall(&u).map(|u| u * u).sum()
}

fn plan() -> Arc<dyn Fft<f64>> {
    FftPlanner::new().plan_fft_forward(6)
}

fn a_transform_differentiates_by_its_rule(device: &Device) {
    compare(
        "rustfft",
        device,
        &points(6),
        |x| spectral(x, plan()),
        |x, dx| spectral::diff(wrt(x, dx), plan()),
    );

    // The tape has the plan of its recording.
    let x = crate::oracle::vector(device, &points(6));
    let (mut expected, mut got) = (x.zeros_like(), x.zeros_like());
    spectral::diff(wrt(&x, &mut expected), plan()).grad().run().unwrap();
    let (_, tape) = spectral::diff(wrt(&x, &mut got), plan()).record().run().unwrap();
    let other = FftPlanner::new().plan_fft_inverse(6);
    spectral::diff(wrt(&x, &mut got), other).reverse(tape, 1.0).run().unwrap();
    assert_eq!(got.to_vec().unwrap(), expected.to_vec().unwrap());
}

/// A symmetric matrix that is 4 on its diagonal.
#[derive(Value)]
struct Sparse {
    pairs: Vec<[usize; 2]>,
    values: Vec<f64>,
}

fn by_iteration(a: &Sparse, b: &[f64]) -> Vec<f64> {
    let sweep = |x: Vec<f64>, _| {
        let mut next: Vec<f64> = b.iter().map(|b| b / 4.0).collect();
        for (&[i, j], value) in a.pairs.iter().zip(&a.values) {
            next[i] -= value * x[j] / 4.0;
            next[j] -= value * x[i] / 4.0;
        }
        next
    };
    (0..200).fold(b.to_vec(), sweep)
}

#[kernel(host)]
fn solve(a: &Sparse, b: &[f64]) -> Vec<f64> {
    by_iteration(a, b)
}

#[adjoint(solve)]
fn solve_adjoint(
    a: &Sparse,
    _: &[f64],
    da: &mut Sparse,
    db: &mut [f64],
    (x, seed): (Vec<f64>, Vec<f64>),
) {
    let multiplier = solve(a, &seed);
    for i in forall(0..db.len()) {
        db[i] += multiplier[i];
    }
    for (&[i, j], slope) in forall(a.pairs.iter().zip(&mut da.values)) {
        *slope -= multiplier[i] * x[j] + multiplier[j] * x[i];
    }
}

#[kernel]
fn chain(x: &Vector) -> Sparse {
    Sparse {
        pairs: (1..x.len()).map(|i| [i - 1, i]).collect(),
        values: forall(1..x.len()).map(|i| x[i].sin()).collect(),
    }
}

#[kernel]
fn implicit(x: &Vector) -> f64 {
    let (a, mut u) = (chain(x), x.as_slice().to_vec());
    for _ in 0..2 {
        u = solve(&a, &u);
        u.push(1.0);
        u.remove(0);
    }
    forall(&u).map(|u| u * u).sum()
}

#[kernel]
fn without_a_rule(x: &Vector) -> f64 {
    by_iteration(&chain(x), &[1.0; 5])[0]
}

fn a_solver_differentiates_by_its_rule(device: &Device) {
    differentiates!(device, implicit, 5);
    let x = crate::oracle::vector(device, &points(5));
    let refused = without_a_rule::diff(wrt(&x, &mut x.zeros_like())).grad().run();
    assert_refused(refused, ErrorKind::Unsupported, &["by_iteration", "outside_libraries.rs"]);
}

fn cube(x: f64) -> f64 {
    x.to_string().parse::<f64>().unwrap().powi(3)
}

#[derivative(cube)]
fn cube_slope(x: f64, dx: f64) -> f64 {
    3.0 * x * x * dx
}

#[kernel]
fn cubed(x: &Vector) -> f64 {
    cube(x[0] * x[1])
}

fn an_unmarked_function_has_a_slope(device: &Device) {
    differentiates!(device, cubed, 2);
}

cases! { a_transform_differentiates_by_its_rule, a_solver_differentiates_by_its_rule, an_unmarked_function_has_a_slope }
