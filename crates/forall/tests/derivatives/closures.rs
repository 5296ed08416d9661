//! Derivatives through the closures and functions of the host.

use forall::ErrorKind;
use forall::prelude::*;

use crate::oracle::{Vector, assert_checks, assert_close, assert_refused, compare, points};

#[kernel]
fn energy(x: &Vector, potential: impl Fn(f64) -> f64, weight: impl Fn(usize) -> f64) -> f64 {
    let weights: Vec<f64> = (0..x.len()).map(weight).collect();
    forall(1..x.len()).map(|i| weights[i] * potential(x[i] * x[i - 1])).sum()
}

#[kernel]
fn well(r: f64) -> f64 {
    r.powi(4) - r.sin()
}

fn morse(depth: f64) -> impl Fn(f64) -> f64 + Sync {
    closure!(move |r: f64| depth * (1.0 - (-r).exp()).powi(2))
}

fn digits(i: usize) -> f64 {
    (i * 7).to_string().len() as f64
}

fn compiled_functions_differentiate(device: &Device) {
    compare(
        "a closure",
        device,
        &points(6),
        |x| energy(x, morse(2.0), digits),
        |x, dx| energy::diff(wrt(x, dx), morse(2.0), digits),
    );
    compare(
        "a function",
        device,
        &points(6),
        |x| energy(x, well, digits),
        |x, dx| energy::diff(wrt(x, dx), well, digits),
    );
}

#[derive(Clone, Value)]
struct Chain<Force: Fn(f64) -> f64> {
    x: Vec<f64>,
    force: Force,
}

#[kernel]
fn relax<Force: Fn(f64) -> f64>(chain: &mut Chain<Force>) -> f64 {
    for _ in 0..3 {
        for x in forall(&mut chain.x) {
            *x += 0.1 * (chain.force)(*x);
        }
    }
    chain.x.iter().product()
}

#[kernel]
fn first(x: &[f64], f: impl Fn(f64) -> f64) -> f64 {
    f(x[0])
}

fn closures_have_no_shadow(device: &Device) {
    let k = 0.7;
    let mut chain = Chain { x: points(5), force: closure!(move |x: f64| (k * x).cos()) };
    let mut shadow = chain.clone();
    assert_checks(relax::diff(wrt(&mut chain, &mut shadow)));
    let bare = first::diff(wrt(&[1.0], &mut [0.0]), |x| k * x).grad().on(device).run();
    assert_refused(bare, ErrorKind::Unsupported, &["closure!", "closures.rs"]);
}

#[kernel]
fn fitted(x: &[f64], model: impl Fn(f64) -> f64) -> f64 {
    forall(x).map(|&x| model(x)).sum()
}

fn a_borrowed_array_has_a_derivative(device: &Device) {
    let c = crate::oracle::vector(device, &[2.0, 3.0]);
    let mut dc = c.zeros_like();
    let model = closure!(|x| c[0] * x + c[1] * c[1]);
    fitted::diff(&[1.0, 4.0], model).wrt(&c, &mut dc).grad().run().unwrap();
    assert_close("captured", &dc.to_vec().unwrap(), &[5.0, 12.0], 1e-14);
}

cases! { compiled_functions_differentiate, closures_have_no_shadow, a_borrowed_array_has_a_derivative }
