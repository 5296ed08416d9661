//! `forall` over iterators, and as a value.

use forall::ErrorKind;
use forall::prelude::*;

use crate::oracle::{assert_refused, grid, noise};

#[kernel]
fn adapted(out: &mut [i32], x: &[i32], form: u8) {
    match form {
        0 => {
            for (o, x) in forall(out.iter_mut().zip(x)) {
                *o = 2 * x;
            }
        }
        1 => {
            for (i, o) in forall(&mut *out).enumerate().skip(2) {
                *o = x[i] - i as i32;
            }
        }
        2 => {
            for (k, piece) in forall(out.chunks_mut(5).enumerate()) {
                piece.fill(k as i32);
                piece[0] = piece.len() as i32;
            }
        }
        3 => {
            for (w, o) in forall(x.windows(3)).zip(out.iter_mut().rev()) {
                *o = w[0] - 2 * w[1] + w[2];
            }
        }
        4 => {
            for i in forall((1..x.len()).step_by(3).rev()) {
                out[i] = x[i - 1];
            }
        }
        5 => {
            for i in forall(-4..=3_i32) {
                out[(i + 4) as usize] = i * x[0];
            }
        }
        6 => forall(out.iter_mut()).zip(x).filter(|(_, x)| **x > 0).for_each(|(o, x)| *o = *x),
        7 => {
            for i in forall(0..3).chain(forall(5..x.len())) {
                out[i] = 1;
            }
        }
        _ => {
            for (i, j) in forall(0..4_usize).flat_map(|i| (0..i).map(move |j| (i, j))) {
                out[4 * i + j] = x[i] * x[j];
            }
        }
    }
}

fn adaptors_stand_inside_or_outside(device: &Device) {
    for form in 0..9 {
        for len in [16, 37, 1000] {
            agree!(device, adapted(&mut out, &noise(len), form), out = vec![-1; len]);
        }
    }
    agree!(device, adapted(&mut out, &[], 0), out = [7; 3]);
    both_panic!(device, adapted(&mut out, &noise(7), 1), out = [0; 8]);
}

#[kernel]
fn totals(x: &[i32]) -> (i64, usize, i32, i32) {
    let squares = forall(x).map(|&x| i64::from(x * x)).sum();
    let odd = forall(x).filter(|&&x| x % 2 != 0).count();
    let dot = forall(x.iter().zip(x.iter().rev())).map(|(a, b)| a * b).sum::<i32>();
    (squares, odd, dot, forall(x).fold(0, |all, x| all ^ x))
}

#[kernel]
fn extremes(x: &[i32]) -> [Option<(usize, i32)>; 4] {
    [
        forall(x).copied().enumerate().min_by(|a, b| a.1.cmp(&b.1)),
        forall(x).copied().enumerate().max_by_key(|pair| pair.1),
        forall(0..x.len()).map(|i| (i % 3, x[i])).filter(|pair| pair.1 > 50).min(),
        forall(x).max().map(|&most| (0, most)),
    ]
}

#[kernel]
fn searches(x: &[i32], sought: i32) -> (bool, bool, Option<usize>, Option<i32>) {
    (
        forall(x).any(|&x| x == sought),
        forall(x).all(|&x| x < sought),
        forall(x).position(|&x| x > sought),
        forall(x).map(|x| x + 1).find(|x| x % 7 == sought % 7),
    )
}

#[kernel]
fn collected(x: &[i32]) -> (Vec<i32>, Vec<(usize, i32)>, Vec<i32>) {
    (
        forall(x).map(|x| x * 3).collect(),
        forall(x).copied().enumerate().filter(|pair| pair.1 > 20).collect(),
        forall(x).flat_map(|&x| 0..x % 3).collect(),
    )
}

#[kernel]
fn over_grids(a: &Array<i32, 2>) -> (i32, Vec<[usize; 2]>) {
    let total = forall(a.domain()).map(|[i, j]| a[[i, j]] * (i + j) as i32).sum();
    (total, forall(a.domain()).filter(|&at| a[at] > 40).collect())
}

#[kernel]
fn row_results(out: &mut [(i32, Option<i32>, bool)], x: &[i32]) {
    for (o, row) in forall(out).zip(x.chunks(9)) {
        *o = (forall(row).sum(), forall(row).copied().max(), forall(row).any(|&x| x == 0));
    }
}

fn chains_give_what_serial_ones_do(device: &Device) {
    for len in [0, 1, 70, 3001] {
        let x = &noise(len);
        agree!(device, totals(x));
        agree!(device, extremes(x));
        agree!(device, collected(x));
        agree!(device, row_results(&mut out, x), out = vec![(0, None, false); 40]);
        for sought in [-100, 3, 60, 100] {
            agree!(device, searches(x, sought));
        }
    }
    agree!(device, over_grids(&grid(device, [2..19, 1..8])));
}

#[kernel]
fn inverses(x: &[i32]) -> Vec<i32> {
    forall(x).map(|x| 1000 / x).collect()
}

#[kernel]
fn shifted(out: &mut [i32], x: &[i32]) {
    forall(x).enumerate().for_each(|(i, x)| out[i / 2] = *x);
}

#[kernel]
fn stops_early(x: &[i32], limit: i32) -> (bool, Option<usize>, Option<i32>) {
    (
        forall(0..x.len()).all(|i| x[i] < limit && x[i + 1] > -100),
        forall(x).position(|&y| x[y as usize..].iter().any(|z| 90 / z > limit)),
        forall(x).flat_map(|&y| [y, y - 1]).find(|y| 100 / y < limit),
    )
}

fn failures_are_those_of_a_loop(device: &Device) {
    for x in [[1, 2, 9, 0, 77], [3, 1, 0, 9, 2], [9, 1, 1, 1, 1], [2, 2, 1, 40, -3]] {
        for limit in [5, 30, 60, 200] {
            outcome!(device, stops_early(&x, limit));
        }
    }
    agree!(device, stops_early(&[2, 1, 1, 95, 0], 60));
    let x: Vec<i32> = (-70..30).collect();
    assert_eq!(both_panic!(device, inverses(&x)).panic().unwrap().index(), [70]);
    let race = shifted::call(&mut [0; 50], &x).on(device).run();
    assert_refused(race, ErrorKind::Race, &["`out`"]);
}

cases! {
    adaptors_stand_inside_or_outside, chains_give_what_serial_ones_do, failures_are_those_of_a_loop,
}
