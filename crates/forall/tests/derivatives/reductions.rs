//! Sums, products, minima and maxima.

use forall::prelude::*;

use crate::oracle::*;

#[kernel]
fn softmax(x: &Vector) -> f64 {
    let (mut top, mut least, mut product, mut sum) = (f64::NEG_INFINITY, x[0] + 1.0, x[1], 0.0);
    for [i, j] in forall([3, x.len() / 3]) {
        let value = x[i * (x.len() / 3) + j];
        top = top.max(value * value);
        if j % 2 == 0 {
            least = least.min(value).min(2.0 - value);
            product *= value;
        }
    }
    for i in forall(0..x.len()) {
        sum -= (x[i] - top).exp();
    }
    sum * least + product
}

#[kernel]
fn inner_extremes(x: &Vector) -> f64 {
    let (mut total, mut top) = (0.0, 0.0_f64);
    for i in forall(0..5) {
        let (mut least, mut product) = (9.0_f64, 1.0);
        for j in forall(i..x.len()) {
            least = least.min(x[j] * x[i]);
            product *= x[j];
            top = top.max(x[j].sin() + x[i]);
        }
        total += least * product;
    }
    total * top
}

#[kernel]
fn scattered(x: &Vector) -> f64 {
    let (mut tops, mut products) = (Array::full([3], 0.0_f64), Array::full([3], 1.0));
    for i in forall(0..x.len()) {
        tops[i % 3] = tops[i % 3].max(x[i] * x[0]);
        products[i * i % 3] *= x[i];
    }
    tops[0] * tops[1] + tops[2] * products[0] + products[1].ln()
}

#[kernel]
fn best(x: &Vector) -> f64 {
    let mut best = ArgMax::new();
    for i in forall(0..x.len()) {
        best.update(x[i].sin(), i);
    }
    best.get().map_or(0.0, |(_, i)| x[i] * x[i])
}

#[kernel]
fn best_values(x: &Vector) -> f64 {
    let (mut top, mut total) = (ArgMax::new(), 0.0);
    top.update(0.1 * x[0], 0);
    for i in forall(0..x.len()) {
        let mut nearest = ArgMin::new();
        for j in forall(0..x.len()) {
            if i != j {
                nearest.update((x[i] - x[j]).powi(2), j);
            }
            top.update(x[i].sin() * x[j].cos().exp() + x[i], i);
        }
        total += nearest.get().map_or(0.0, |(gap, j)| gap * x[j]);
    }
    total + top.get().unwrap().0.powi(2)
}

#[kernel]
fn best_of_each(x: &Vector) -> f64 {
    let (mut bins, mut total) = ([ArgMin::new(); 3], 0.0);
    for i in forall(0..x.len()) {
        bins[i % 3].update(x[i].sin(), i);
    }
    for bin in bins {
        total += bin.get().map_or(0.0, |(value, i)| value * value * i as f64);
    }
    total
}

#[kernel]
fn greatest_by_index(x: &Vector) -> f64 {
    let mut top = ArgMax::new();
    for i in forall(0..x.len()) {
        top.update(x[i], 10 - i / 2);
    }
    top.get().map_or(0.0, |(value, _)| value)
}

fn the_value_of_an_arg_max_has_the_derivative_of_the_winner(device: &Device) {
    differentiates!(device, best_values, 9);
    differentiates!(device, best_of_each, 11);
    let of = |x: &[f64]| gradient(|x, dx| greatest_by_index::diff(wrt(x, dx)), device, x);
    assert_eq!(of(&[2.0, 1.0, 2.0, 2.0, f64::NAN]), [0.0, 0.0, 1.0, 0.0, 0.0]);
    assert_eq!(of(&[-1.0, -0.0]), [0.0, 1.0]);
    assert_eq!(of(&[f64::NAN]), [0.0]);
}

#[kernel]
fn product(x: &Vector) -> f64 {
    let mut product = 1.0;
    for i in forall(0..x.len()) {
        product *= x[i];
    }
    product
}

#[kernel]
fn greatest(x: &Vector) -> f64 {
    let mut top = x[0];
    for i in forall(1..x.len()) {
        top = x[i].max(top);
    }
    top
}

fn every_operator_differentiates(device: &Device) {
    differentiates!(device, softmax, 39);
    differentiates!(device, inner_extremes, 11);
    differentiates!(device, scattered, 14);
    differentiates!(device, best, 20);
}

fn gradient(
    call: impl for<'a> Fn(&'a Vector, &'a mut Vector) -> forall::Diff<'a, f64>,
    device: &Device,
    x: &[f64],
) -> Vec<f64> {
    let mut dx = vector(device, &vec![0.0; x.len()]);
    call(&vector(device, x), &mut dx).grad().run().unwrap();
    dx.to_vec().unwrap()
}

fn products_may_have_zeros(device: &Device) {
    for x in [[2.0, 0.0, 3.0, 5.0], [0.0, 7.0, 0.0, 5.0], [0.0, 0.0, 0.0, 1.0]] {
        differentiates!(device, product, at x);
    }
    let of = |x: &[f64]| gradient(|x, dx| product::diff(wrt(x, dx)), device, x);
    assert_eq!(of(&[1e-200, 2e-200]), [2e-200, 1e-200]);
    assert_eq!(of(&[f64::INFINITY, 2.0]), [2.0, f64::INFINITY]);
    assert!(of(&[]).is_empty());
}

fn a_tie_goes_to_the_first(device: &Device) {
    let mut x = vec![1.0; 100];
    (x[1], x[37], x[38], x[99]) = (f64::NAN, 2.0, 2.0, 2.0);
    let at = |x: &[f64]| {
        let dx = gradient(|x, dx| greatest::diff(wrt(x, dx)), device, x);
        let mut numbers = vector(device, &(0..100).map(f64::from).collect::<Vec<_>>());
        let (_, slope) = greatest::diff(wrt(&vector(device, x), &mut numbers)).jvp().run().unwrap();
        (dx.iter().sum::<f64>(), dx.iter().position(|&slope| slope == 1.0), slope)
    };
    assert_eq!(at(&x), (1.0, Some(37), 37.0));
    x[0] = 2.0;
    assert_eq!(at(&x), (1.0, Some(0), 0.0));
}

#[kernel]
fn obstacle(x: &Vector) -> f64 {
    let mut total = 0.0;
    for i in forall(0..x.len()) {
        let (mut highest, mut product) = (x[i], x[i]);
        for j in forall(0..x.len()) {
            highest = highest.max(0.3 * j as f64);
            product *= 1.0 + j as f64;
        }
        total += highest * product;
    }
    total
}

fn only_the_start_of_a_reduction_varies(device: &Device) {
    differentiates!(device, obstacle, 4);
}

cases! {
    only_the_start_of_a_reduction_varies, the_value_of_an_arg_max_has_the_derivative_of_the_winner,
    every_operator_differentiates, products_may_have_zeros, a_tie_goes_to_the_first,
}
