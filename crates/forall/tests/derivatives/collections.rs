//! Parallel iterators, vectors, sorting and recursion.

use forall::ErrorKind;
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

#[derive(Clone, Debug, PartialEq, Value)]
struct Chain {
    stiffness: f64,
    links: Vec<usize>,
    x: Vec<f64>,
}

#[kernel]
fn energy(chains: &[Chain]) -> f64 {
    let each = |chain: &Chain| {
        chain.links.iter().map(|&k| chain.stiffness * chain.x[k].powi(3)).sum::<f64>()
    };
    forall(chains).map(each).sum()
}

#[kernel]
fn square_rows(rows: &mut Vec<Vec<f64>>, grows: bool) {
    *rows = rows.iter().map(|row| row.iter().map(|x| x * x).collect()).collect();
    if grows {
        rows[0].push(1.0);
    }
}

#[kernel]
fn large_squares(x: &Vec<f64>) -> Vec<f64> {
    x.iter().filter(|&&x| x > 1.0).map(|x| x * x).collect()
}

#[kernel]
fn cycle(x: &mut Vec<f64>, keeps_len: bool) {
    x.push(x[0] * x[1]);
    if keeps_len {
        x.remove(0);
    }
}

fn vectors_have_shadows(device: &Device) {
    let chain = |stiffness, links: &[usize], x: &[f64]| Chain {
        stiffness,
        links: links.to_vec(),
        x: x.to_vec(),
    };
    let chains = [chain(2.0, &[1, 1], &[5.0, 1.0]), chain(1.0, &[0], &[2.0])];
    let mut slopes = [chain(0.0, &[], &[0.0; 2]), chain(0.0, &[7], &[0.0])];
    assert_eq!(energy::diff(wrt(&chains, &mut slopes)).grad().on(device).run().unwrap(), 12.0);
    assert_eq!(slopes, [chain(2.0, &[], &[0.0, 12.0]), chain(8.0, &[7], &[12.0])]);
    energy::diff(wrt(&chains, &mut slopes)).hvp().on(device).run().unwrap();
    assert_eq!(slopes, [chain(72.0, &[], &[0.0, 300.0]), chain(144.0, &[7], &[240.0])]);
    slopes.swap(0, 1);
    assert_refused(
        energy::diff(wrt(&chains, &mut slopes)).grad().on(device).run(),
        ErrorKind::Shape,
        &["`chains`"],
    );

    let start = || (vec![vec![1.0], vec![3.0]], vec![vec![1.0], vec![2.0]]);
    for forward in [false, true] {
        let (mut rows, mut shadow) = start();
        let diff = square_rows::diff(wrt(&mut rows, &mut shadow), false);
        if forward { diff.jvp().on(device).run().map(drop) } else { diff.grad().on(device).run() }
            .unwrap();
        assert_eq!((rows, shadow), (vec![vec![1.0], vec![9.0]], vec![vec![2.0], vec![12.0]]));
    }
    let (mut rows, mut shadow) = start();
    let grown = square_rows::diff(wrt(&mut rows, &mut shadow), true).grad().on(device).run();
    assert_refused(grown, ErrorKind::Unsupported, &["`rows`", "length"]);

    let (x, mut dx) = (vec![2.0, 0.5, 3.0], vec![1.0; 3]);
    let both = large_squares::diff(wrt(&x, &mut dx)).jvp().on(device).run().unwrap();
    assert_eq!(both, (vec![4.0, 9.0], vec![4.0, 6.0]));
    let (_, tape) = large_squares::diff(wrt(&x, &mut dx)).record().on(device).run().unwrap();
    large_squares::diff(wrt(&x, &mut dx)).reverse(tape, vec![1.0, 2.0]).run().unwrap();
    assert_eq!(dx, [5.0, 1.0, 13.0]);

    let (mut x, mut dx) = (vec![2.0, 3.0], vec![1.0, 10.0]);
    cycle::diff(wrt(&mut x, &mut dx), true).grad().on(device).run().unwrap();
    assert_eq!((&x[..], &dx[..]), (&[3.0, 6.0][..], &[30.0, 21.0][..]));
    assert_refused(
        cycle::diff(wrt(&mut x, &mut dx), false).grad().on(device).run(),
        ErrorKind::Unsupported,
        &["`x`", "length"],
    );
}

cases! { vectors_differentiate, recursion_differentiates, vectors_have_shadows }
