//! `#[derivative]` and `#[adjoint]`.

use forall::prelude::*;

use crate::oracle::*;

#[kernel(host)]
fn gamma_like(a: f64) -> f64 {
    a.asinh()
}

#[derivative(gamma_like)]
fn gamma_like_rule(a: f64, da: f64) -> f64 {
    da / gamma_like(a).cosh()
}

#[kernel]
fn power<T: Float>(base: T, exponent: T, _tag: u8) -> (T, bool) {
    (base.powf(exponent), base > exponent)
}

#[derivative(power)]
fn power_rule<T: Float>(
    base: T,
    exponent: T,
    tag: u8,
    d_base: T,
    d_exponent: T,
    _: u8,
) -> (T, bool) {
    let value = power(base, exponent, tag).0;
    (d_base.mul_add(exponent * value / base, d_exponent * base.ln() * value), false)
}

#[kernel]
fn doubled_by_bits(a: f64) -> f64 {
    f64::from_bits(a.to_bits() + (1 << 52))
}

#[derivative(doubled_by_bits)]
fn doubled_rule(a: f64, da: f64) -> f64 {
    if a.is_finite() { 2.0 * da } else { 0.0 }
}

#[kernel]
fn ruled(x: &Vector) -> f64 {
    let mut total = gamma_like(x[1]);
    for i in forall(1..x.len()) {
        // The slope in the exponent is NaN for the negative base, and must not matter.
        total += power(x[i], x[i - 1], 0).0 * gamma_like(x[0])
            + power(-x[i], 2.0, 0).0 * doubled_by_bits(x[i]);
    }
    total
}

#[derive(Value)]
struct Matrix {
    diagonal: Vector,
    coupling: f64,
    sweeps: usize,
}

/// Jacobi's iteration for a symmetric tridiagonal system.
#[kernel]
fn solve(a: &Matrix, b: &[f64], x: &mut Vector) -> f64 {
    let mut next = x.zeros_like();
    for _ in 0..a.sweeps {
        for i in forall(0..b.len()) {
            let around =
                if i > 0 { x[i - 1] } else { 0.0 } + if i + 1 < b.len() { x[i + 1] } else { 0.0 };
            next[i] = (b[i] - a.coupling * around) / a.diagonal[i];
        }
        std::mem::swap(x, &mut next);
    }
    x[0]
}

#[adjoint(solve)]
fn solve_adjoint(
    a: &Matrix,
    b: &[f64],
    x: &mut Vector,
    da: &mut Matrix,
    db: &mut [f64],
    dx: &mut Vector,
    (_, seed): (f64, f64),
) {
    let mut multiplier = x.zeros_like();
    dx[0] += seed;
    solve(a, dx.as_slice(), &mut multiplier);
    for i in forall(0..b.len()) {
        let around =
            if i > 0 { x[i - 1] } else { 0.0 } + if i + 1 < b.len() { x[i + 1] } else { 0.0 };
        db[i] += multiplier[i];
        da.diagonal[i] -= multiplier[i] * x[i];
        da.coupling -= multiplier[i] * around;
        dx[i] = 0.0;
    }
}

#[kernel]
fn implicit_steps(x: &Vector) -> f64 {
    let mut a = Matrix { diagonal: x.clone(), coupling: 0.05 * x[0], sweeps: 41 };
    let (mut u, mut total) = (x.clone(), 0.0);
    for _ in 0..2 {
        let b = u.clone();
        total += solve(&a, b.as_slice(), &mut u).sin();
        a.diagonal[1] += u[2] * u[2];
    }
    total * u[3]
}

#[kernel]
fn cumulative(values: &mut [f64], scale: &mut f64, offset: [f64; 2]) -> Vector {
    for i in 1..values.len() {
        values[i] += values[i - 1];
    }
    *scale *= 2.0;
    Array::full([3], offset[1])
}

#[adjoint(cumulative)]
fn cumulative_adjoint(
    _: &mut [f64],
    _: &mut f64,
    _: [f64; 2],
    shadow: &mut [f64],
    d_scale: &mut f64,
    d_offset: &mut [f64; 2],
    (_, seed): (Vector, Vector),
) {
    for i in (1..shadow.len()).rev() {
        shadow[i - 1] += shadow[i];
    }
    *d_scale *= 2.0;
    d_offset[1] += seed.as_slice().iter().sum::<f64>();
}

#[kernel]
fn part_of_an_array(x: &Vector) -> f64 {
    let (mut v, mut scale) = (x.clone(), x[0] * x[1]);
    let before = v[3] * v[4];
    let made = cumulative(&mut v.as_mut_slice()[2..6], &mut scale, [x[2], x[3].sin()]);
    before + v[1] * v[4] * v[6] * scale + made[0] * made[2]
}

/// The root of r³ + r = a[0]. Its body has the slope 0.
#[kernel]
fn bisect(a: &[f64]) -> f64 {
    let (mut low, mut high) = (-10.0, 10.0);
    for _ in 0..70 {
        let middle = 0.5 * (low + high);
        if middle * middle * middle + middle < a[0] { low = middle } else { high = middle }
    }
    low
}

#[adjoint(bisect)]
fn bisect_adjoint(_: &[f64], da: &mut [f64], (root, seed): (f64, f64)) {
    da[0] += seed / (3.0 * root * root + 1.0);
}

/// Solves 2 x + sin(x) / 2 = b. It does nothing if `x` has converged.
#[kernel]
fn iterate(b: f64, x: &mut f64) {
    while (2.0 * *x + 0.5 * x.sin() - b).abs() > 1e-14 {
        *x = 0.5 * (b - 0.5 * x.sin());
    }
}

#[adjoint(iterate)]
fn iterate_adjoint(_: f64, x: &mut f64, db: &mut f64, dx: &mut f64) {
    *db += *dx / (2.0 + 0.5 * x.cos());
    *dx = 0.0;
}

#[kernel]
fn roots(a: &Vector) -> f64 {
    let mut x = 0.0;
    iterate(a[1], &mut x);
    bisect(a.as_slice()).powi(2) * x.exp()
}

fn forward_mode_transposes_an_adjoint(device: &Device) {
    differentiates!(device, roots, at [2.0, 0.0]);
}

#[test]
fn an_adjoint_that_iterates_on_its_seed_has_no_transpose() {
    #[kernel]
    fn halve(b: f64) -> f64 {
        0.5 * b
    }
    #[adjoint(halve)]
    fn halve_adjoint(_: f64, db: &mut f64, (_, seed): (f64, f64)) {
        let mut y = 0.0;
        while (2.0 * y - seed).abs() > 1e-14 {
            y += 0.3 * (seed - 2.0 * y);
        }
        *db += y;
    }
    let refusal = halve::diff(wrt(1.0, &mut 1.0)).jvp().run();
    assert_refused(refusal, forall::ErrorKind::Unsupported, &["halve_adjoint", "not linear"]);
    assert_checks(halve::diff(wrt(1.0, &mut 0.0)));
}

fn derivatives_serve_every_mode(device: &Device) {
    differentiates!(device, ruled, 12);
}

fn adjoints_stand_for_their_functions(device: &Device) {
    differentiates!(device, implicit_steps, 9);
    differentiates!(device, part_of_an_array, 8);
}

macro_rules! not_linear {
    ($($f:ident $rule:ident |$a:ident, $da:ident| $body:expr;)*) => {
        $(
            #[kernel]
            fn $f(a: f64) -> f64 {
                a
            }

            #[derivative($f)]
            fn $rule($a: f64, $da: f64) -> f64 {
                $body
            }
        )*

        #[test]
        fn a_rule_must_be_linear() {
            $(assert_refused($f::diff(wrt(1.0, &mut 1.0)).jvp().run(), forall::ErrorKind::Unsupported, &["not linear", stringify!($rule), "rules.rs"]);)*
        }
    };
}

not_linear! {
    f1 squared |_a, da| da * da;
    f2 shifted |a, da| da + a;
    f3 forgotten |a, _da| a.cos();
    f4 clipped |_a, da| da.min(1.0);
    f5 tested |a, da| if da > 0.0 { da } else { a * da };
    f6 partly |a, da| if a > 0.0 { da } else { 1.0 };
    f7 rounded |_a, da| da.round();
}

cases! {
    derivatives_serve_every_mode, adjoints_stand_for_their_functions, forward_mode_transposes_an_adjoint,
}
