//! Derivatives that a kernel takes itself. Plain Rust takes them through the host, and so is an independent oracle.

use forall::ErrorKind;
use forall::prelude::*;

use crate::oracle::{Vector, assert_close, assert_refused, points, vector};

/// The kernel gives what the plain function does, and every mode leads through it.
macro_rules! holds {
    ($device:expr, $($f:ident at $x:expr),*) => {$(
        let found = $f::run(&vector($device, &$x)).unwrap();
        assert_close(stringify!($f), &[found], &[$f(&vector(&Device::cpu(), &$x))], 1e-12);
        differentiates!($device, $f, at $x);
    )*};
}

#[derive(Clone, Copy, Value)]
struct Spring {
    stiffness: f64,
    rest: f64,
    power: i32,
}

#[kernel]
fn energy(ends: [f64; 2], spring: &Spring) -> f64 {
    spring.stiffness * (ends[0].hypot(ends[1]) - spring.rest).powi(spring.power)
}

#[kernel]
fn forces(x: &Vector) -> f64 {
    let spring = Spring { stiffness: x[0], rest: 0.5, power: 3 };
    let (mut force, mut by_spring) =
        (vec![0.0; x.len()], Spring { stiffness: 0.0, rest: 0.0, power: 7 });
    let mut total = 0.0;
    for i in forall(1..x.len()) {
        let mut slope = [1.0, 0.0];
        total += energy::diff(wrt([x[i - 1], x[i]], &mut slope), wrt(&spring, &mut by_spring))
            .grad()
            .run()
            .unwrap();
        force[i - 1] -= slope[0];
        force[i] -= slope[1];
    }
    total
        + by_spring.rest * by_spring.stiffness
        + f64::from(by_spring.power)
        + force.iter().map(|f| f.sin()).sum::<f64>()
}

#[kernel]
fn other_modes(x: &Vector) -> f64 {
    let each = |i: usize| {
        let spring = Spring { stiffness: x[0], rest: x[1], power: 2 };
        let mut direction = [x[2], 0.0];
        let (value, slope) =
            energy::diff(wrt([x[i], 0.7], &mut direction), &spring).jvp().run().unwrap();
        let (_, again) = energy::diff(wrt([x[i], 0.7], &mut direction), &spring)
            .hvp()
            .run()
            .expect("it is smooth");
        value * slope + again + direction[0] * direction[1]
    };
    each(0) + forall(1..x.len()).map(each).sum::<f64>()
}

fn of_scalars(device: &Device) {
    holds!(device, forces at points(6), other_modes at points(4));
}

#[kernel]
fn orbit(mut x: f64, rate: f64, least: f64) -> f64 {
    let mut seen = Vec::new();
    while x < least {
        x += rate * x.sqrt();
        seen.push(x);
    }
    seen.iter().map(|y| if *y > 2.0 { y.ln() } else { y * x }).sum()
}

#[kernel]
fn with_a_tape(x: &Vector) -> f64 {
    orbit::grad(x[0], x[1], 3.0)
        * forall(0..x.len()).map(|i| orbit::grad(x[i], x[0], i as f64 + 2.0)).sum::<f64>()
}

#[kernel]
fn bond(x: &[f64], i: usize) -> f64 {
    (x[i] * x[i - 1]).sin()
}

#[kernel]
fn chain(x: &[f64]) -> f64 {
    forall(1..x.len()).map(|i| bond(x, i)).sum()
}

#[kernel]
fn smooth(y: &mut [f64], rate: f64) {
    for k in 1..y.len() {
        y[k] += rate * y[k - 1] * y[k];
    }
}

#[kernel]
fn of_slices(x: &Vector) -> f64 {
    let x = x.as_slice();
    let (mut shared, mut parts) = (vec![0.0; x.len()], vec![0.0; x.len()]);
    for i in forall(1..x.len()) {
        bond::diff(wrt(x, &mut shared), i).grad().run().unwrap();
        chain::diff(wrt(&x[i / 2..=i], &mut parts[i / 2..=i])).grad().run().unwrap();
    }
    let whole = chain::grad(x);
    (0..x.len()).map(|i| shared[i] * parts[i] * whole[i]).sum()
}

#[kernel]
fn of_outputs(x: &Vector) -> f64 {
    let each = |i: usize| {
        let (mut y, mut dy, mut slope) = (x.as_slice()[..i].to_vec(), vec![1.0; i], 0.5);
        smooth::diff(wrt(&mut y, &mut dy), wrt(x[0], &mut slope)).jvp().run().unwrap();
        smooth::diff(wrt(&mut y, &mut dy), wrt(0.1, &mut slope)).grad().run().unwrap();
        (y[i - 1] + dy[0] + slope).sqrt()
    };
    each(3) + forall(1..x.len()).map(each).sum::<f64>()
}

#[kernel]
fn misfit(w: &Vector, target: f64) -> f64 {
    forall(1..w.len()).map(|i| (w[i] * w[i - 1] - target).powi(2)).sum()
}

#[kernel]
fn training(x: &Vector) -> f64 {
    let mut w = x.clone();
    for _ in 0..3 {
        let slope = misfit::grad(&w, x[0]);
        for i in forall(0..w.len()) {
            w[i] -= 0.1 * slope[i];
        }
    }
    misfit(&w, 1.0)
}

fn of_loops_and_arrays(device: &Device) {
    holds!(device, with_a_tape at points(3), of_slices at points(5), of_outputs at points(4), training at points(4));
}

#[kernel]
fn polar(p: [f64; 2], scale: f64) -> [f64; 3] {
    [scale * p[0] * p[1].cos(), p[0] * p[1].sin(), p[1]]
}

#[kernel]
fn well(p: [f64; 2], depth: f64) -> f64 {
    depth * p[0] * p[0] * p[1] + p[1].exp()
}

#[kernel]
fn newton_steps(x: &Vector) -> f64 {
    let each = |i: usize| {
        let p = [x[i], x[0] - 1.0];
        let (g, h, j) = (well::grad(p, x[1]), well::hessian(p, x[1]), polar::jacobian(p, x[1]));
        (h[1][1] * g[0] - h[0][1] * g[1]) / (1.0 + h[0][0] * h[0][0]) + j[0][1] * j[1][0] + j[2][1]
    };
    forall(0..x.len()).map(each).sum()
}

fn short_forms(device: &Device) {
    // The second has zeros, at which a product has no first slope but still a second one.
    holds!(device, newton_steps at points(3), newton_steps at [1.0, 0.0, 0.0]);
}

#[kernel]
fn cubes<T: Float>(x: &[T]) -> T {
    x.iter().map(|&x| x * x * x).sum()
}

#[kernel]
fn slope_of_cubes<T: Float>(x: [T; 2]) -> T {
    cubes::grad(&x)[1]
}

#[test]
fn short_forms_on_the_host() {
    assert_eq!(slope_of_cubes::grad([1.0_f32, 2.0]), [0.0, 12.0]);
    assert_eq!(well::grad([2.0, 0.0], 3.0), [0.0, 13.0]);
    assert_eq!(well::jacobian([2.0, 0.0], 3.0), [0.0, 13.0]);
    assert_eq!(well::hessian([2.0, 0.0], 3.0), [[0.0, 12.0], [12.0, 1.0]]);
    assert_eq!(polar::jacobian([2.0, 0.0], 3.0), [[3.0, 0.0], [0.0, 2.0], [0.0, 1.0]]);
    assert_eq!(chain::grad(&[0.0, 2.0, 0.0]), vec![2.0, 0.0, 2.0]);
    let scale = 3.0;
    assert_eq!(forall::hessian(closure!(|x: f32| scale * x * x * x), 2.0), 36.0);
}

/// The classic: the derivative of `x * (the derivative of x + y in y)` in `x` is 1, and 2 if perturbations are confused.
#[kernel]
fn confusable(at: f64) -> [f64; 4] {
    use forall::{grad, jacobian};
    [
        grad(|x: f64| x * grad(|y: f64| x + y, x), at),
        jacobian(|x: f64| x * jacobian(|y: f64| x + y, x), at),
        grad(|x: f64| x * jacobian(|y: f64| x * y, x), at),
        jacobian(|x: f64| grad(|y: f64| y * grad(|z: f64| x * y * z * z, y), x), at),
    ]
}

fn perturbations_stay_apart(device: &Device) {
    assert_eq!(confusable::call(3.0).on(device).run().unwrap(), [1.0, 1.0, 6.0, 162.0]);
}

#[kernel]
fn softplus(x: f64) -> f64 {
    x.max(0.0) + (-x.abs()).exp().ln_1p()
}

#[kernel]
fn skipping(x: f64) -> f64 {
    if x != 0.0 { 3.0 * x + x * x } else { 0.0 }
}

#[kernel]
fn at_ties(x: &Vector) -> f64 {
    forall(0..x.len()).map(|i| softplus::grad(x[i]) * skipping::grad(x[i])).sum::<f64>()
        + softplus::grad(x[0])
}

#[kernel]
fn quantized(x: f64, scale: f64) -> f64 {
    scale * x.round()
}

#[derivative(quantized)]
fn straight_through(x: f64, scale: f64, dx: f64, dscale: f64) -> f64 {
    scale * dx + x * dscale
}

#[kernel]
fn squared_level(x: f64, scale: f64) -> f64 {
    quantized(x, scale).powi(2)
}

#[kernel]
fn level_slope(scale: f64) -> f64 {
    squared_level::grad(2.0, scale)
}

fn ties_and_rules(device: &Device) {
    holds!(device, at_ties at [0.0, 1.0, 0.0]);
    // The inner derivative does not vary the scale, and the outer one must still find its rule.
    assert_eq!(level_slope::diff(wrt(3.0, &mut 1.0)).jvp().on(device).run().unwrap(), (36.0, 24.0));
}

#[kernel]
fn ripple(p: [f64; 2]) -> f64 {
    p[0].hypot(p[1]).cos()
}

#[kernel]
fn ripple_slope(x: f64, y: f64) -> f64 {
    ripple::grad([x, y])[0]
}

#[kernel]
fn short_shadow(x: &[f64], shadow: &mut [f64], last: usize) {
    for i in forall(1..last) {
        bond::diff(wrt(x, &mut *shadow), i).grad().run().unwrap();
    }
}

fn failures(device: &Device) {
    let at_cusp = ripple_slope::diff(wrt(0.0, &mut 1.0), wrt(0.0, &mut 0.0)).jvp().on(device).run();
    assert_refused(at_cusp, ErrorKind::Unsupported, &["no slope"]);
    let run =
        |shadow: &mut [f64], last| short_shadow::call(&[1.0; 3], shadow, last).on(device).run();
    assert_refused(run(&mut [0.0; 2], 3), ErrorKind::Shape, &["another length"]);
    let error = run(&mut [0.0; 3], 4).unwrap_err();
    let panic = error.panic().unwrap();
    assert_eq!(
        (panic.message(), panic.index()),
        ("index out of bounds: the len is 3 but the index is 3", &[3][..])
    );
    assert!(error.to_string().contains("in `bond`"), "{error}");
}

mod stencils {
    use forall::kernel;

    #[kernel]
    pub fn grad(left: f64, right: f64) -> f64 {
        right - left
    }

    pub fn hessian(x: f64) -> f64 {
        -x
    }
}

fn digits(n: usize) -> f64 {
    n.to_string().len() as f64
}

#[kernel]
fn weighted(x: f64, i: usize) -> f64 {
    digits(50 * i) * x * x
}

#[kernel]
fn namesakes_and_plain_calls(x: &[f64]) -> f64 {
    forall(0..x.len())
        .map(|i| stencils::grad(x[0], stencils::hessian(x[i])) * weighted::grad(x[i], i))
        .sum()
}

#[test]
fn a_module_may_have_those_names_and_a_callee_plain_calls() {
    let x = [1.0, 2.0, 3.0];
    assert_eq!(namesakes_and_plain_calls::run(&x).unwrap(), -100.0);
}

cases_on_few_devices!(
    of_scalars,
    of_loops_and_arrays,
    short_forms,
    perturbations_stay_apart,
    ties_and_rules,
    failures
);
