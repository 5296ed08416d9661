//! Parallel iterators, vectors, sorting and recursion.

use forall::prelude::*;

use crate::oracle::*;

#[kernel]
fn chains(x: &Vector) -> f64 {
    let all = x.as_slice();
    let kept: Vec<f64> =
        forall(all.windows(2)).map(|w| w[0] * w[1].sin()).filter(|&y| y > 0.7).collect();
    let least = forall(all).map(|x| (x - 1.0).powi(2)).min_by(f64::total_cmp).unwrap();
    forall(&kept).enumerate().map(|(k, y)| y.powi(k as i32 % 3 + 1)).sum::<f64>() * least.exp()
}

#[kernel]
fn on_the_host(x: &Vector) -> f64 {
    let mut trail = vec![x[0]];
    for k in 1..x.len() {
        let last = if k % 4 == 0 { trail.pop().unwrap() } else { trail[k / 2] };
        trail.push((last * x[k]).sin() + 1.0);
    }
    trail.retain(|&y| y > 1.8);
    trail.sort_by(f64::total_cmp);
    trail.iter().fold(0.0, |total, y| 0.9 * total + y * y)
}

#[kernel]
fn in_iterations(x: &Vector) -> f64 {
    let mut total = 0.0;
    for i in forall(0..x.len()) {
        let mut own = Vec::new();
        for k in 0..=i {
            own.push((own.last().unwrap_or(&x[i]) * x[k]).cos());
        }
        own.sort_by(f64::total_cmp);
        let mut digest = 0.0;
        while let Some(y) = own.pop() {
            digest = 0.9 * digest + y * y;
        }
        total += digest;
    }
    total
}

#[kernel]
fn replaced(x: &Vector) -> f64 {
    let rows = forall(x.as_slice().windows(4)).map(|window| {
        let mut row = window.to_vec();
        while row.len() > 1 {
            row = row.windows(2).map(|w| w[0] * w[1].cos()).collect();
        }
        row[0]
    });
    rows.sum()
}

fn vectors_differentiate(device: &Device) {
    differentiates!(device, chains, 70);
    differentiates!(device, on_the_host, 14);
    differentiates!(device, in_iterations, 36);
    differentiates!(device, replaced, 9);
}

#[kernel]
fn pairwise(x: &[f64], scale: f64) -> f64 {
    match x {
        [only] => only * scale,
        _ => {
            let (a, b) = x.split_at(x.len() / 2);
            let first = pairwise(a, scale.sqrt());
            (first * pairwise(b, first.cos() + 1.5)).sin()
        }
    }
}

#[kernel]
fn recursing_host(x: &Vector) -> f64 {
    pairwise(x.as_slice(), x[0])
}

#[kernel]
fn recursing_iterations(x: &Vector) -> f64 {
    forall(1..x.len()).map(|i| pairwise(&x.as_slice()[..i], x[i])).sum()
}

#[kernel]
fn pyramid(fine: &mut Vector) {
    if fine.len() > 1 {
        let mut coarse = Array::full([fine.len() / 2], 0.0);
        for i in forall(0..coarse.len()) {
            coarse[i] = fine[2 * i] * fine[2 * i + 1].cos();
        }
        pyramid(&mut coarse);
        for i in forall(0..2 * coarse.len()) {
            fine[i] *= 1.0 + coarse[i / 2];
        }
    }
}

#[kernel]
fn levels(x: &Vector) -> f64 {
    let mut fine = x.clone();
    pyramid(&mut fine);
    forall(&fine).map(|y| y * y).sum()
}

fn recursion_differentiates(device: &Device) {
    differentiates!(device, recursing_host, 11);
    differentiates!(device, recursing_iterations, 9);
    differentiates!(device, levels, 12);
}

cases! { vectors_differentiate, recursion_differentiates }
