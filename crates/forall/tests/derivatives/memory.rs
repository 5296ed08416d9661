//! Arrays that are overwritten, and locals.

use forall::prelude::*;

use crate::oracle::*;

#[kernel]
fn squares(a: &[f64]) -> f64 {
    a.iter().enumerate().map(|(i, v)| (1.0 + 0.1 * i as f64) * v * v).sum()
}

#[kernel]
fn red_black(x: &Vector) -> f64 {
    let mut u = x.clone();
    for sweep in 0..4 {
        for k in forall(0..(u.len() - 2) / 2) {
            let i = 2 * k + 1 + sweep % 2;
            u[i] = (u[i - 1] * u[i + 1]).sqrt() + 0.1 * u[i] * u[i];
        }
    }
    squares(u.as_slice())
}

#[kernel]
fn history(x: &[f64], steps: usize) -> f64 {
    let mut u = Array::full([steps + 1, x.len()], 0.0);
    u.as_mut_slice()[..x.len()].copy_from_slice(x);
    for t in 0..steps {
        for i in forall(1..x.len()) {
            u[[t + 1, i]] = (u[[t, i]] * u[[t, i - 1]] + 0.3).sin();
        }
    }
    squares(&u.as_slice()[steps * x.len()..])
}

#[kernel]
fn short_history(x: &Vector) -> f64 {
    history(x.as_slice(), 4)
}

#[kernel]
fn elimination(x: &Vector) -> f64 {
    let mut a = Array::full([5, 5], 0.0);
    for [i, j] in forall(a.domain()) {
        a[[i, j]] = x[5 * i + j] + if i == j { 3.0 } else { 0.0 };
    }
    for k in 0..5 {
        for i in forall(k + 1..5) {
            let factor = a[[i, k]] / a[[k, k]];
            for j in k..5 {
                a[[i, j]] -= factor * a[[k, j]];
            }
        }
    }
    (0..5).map(|k| a[[k, k]]).product()
}

#[kernel]
fn sorted(x: &Vector) -> f64 {
    let mut v = vec![0.0; x.len()];
    v.copy_from_slice(x.as_slice());
    for i in 1..v.len() {
        let mut j = i;
        while j > 0 && v[j - 1] > v[j] {
            v.swap(j - 1, j);
            j -= 1;
        }
        v[0] *= 0.99 + 0.001 * v[i];
    }
    prefix_sum(&mut v);
    squares(&v)
}

#[kernel]
fn new_each_step(x: &Vector) -> f64 {
    let mut v = x.clone();
    for step in 0..3 {
        let mut next = Array::full([v.len() - 1], 0.0);
        let mut weights = [x[0], x[1], 1.0];
        weights[step] *= v[step];
        for i in forall(0..next.len()) {
            next[i] = (weights[i % 3] * v[i] * v[i + 1]).cos();
        }
        v = next;
    }
    squares(v.as_slice())
}

#[kernel]
fn tridiagonal(x: &Vector) -> f64 {
    let (n, mut total) = (x.len() / 3, 0.0);
    for system in forall(0..11) {
        let (mut upper, mut right) = (vec![0.0; n], vec![0.0; n]);
        for k in 0..n {
            let (c, d) = if k == 0 { (0.0, 0.0) } else { (upper[k - 1], right[k - 1]) };
            let pivot = 4.0 + system as f64 - x[k] * c;
            upper[k] = x[n + k] / pivot;
            right[k] = (x[2 * n + k] - x[k] * d) / pivot;
        }
        for k in (0..n - 1).rev() {
            right[k] -= upper[k] * right[k + 1];
        }
        total += squares(&right);
    }
    total
}

#[kernel]
fn tiles(x: &Vector) -> f64 {
    let mut total = 0.0;
    for block in forall(0..3) {
        let (mut fixed, mut tile) = ([0.0; 8], [0.0; 8]);
        for k in forall(0..8) {
            fixed[k] = x[k + block].exp();
        }
        for round in 0..2 {
            for k in forall(0..8) {
                tile[k] = x[8 * round + k] * fixed[7 - k] + 0.5 * tile[k];
            }
            for k in forall(0..8) {
                total += (tile[(k + 3) % 8] * fixed[k]).sin();
            }
        }
    }
    total
}

#[kernel]
fn swapped_scratch(x: &Vector) -> f64 {
    const TABLE: [f64; 40] = [0.7; 40];
    let mut total = 0.0;
    for i in forall(0..9) {
        let (mut old, mut new) = (vec![x[i]; 4], vec![0.0; 4]);
        for _ in 0..i % 4 {
            for k in 0..4 {
                new[k] = (old[k] * old[(k + 1) % 4] + x[k] * TABLE[i + k]).sin();
            }
            std::mem::swap(&mut old, &mut new);
        }
        total += squares(&old);
    }
    total
}

/// Nothing but the derivative's own products reads these arrays again.
#[kernel]
fn last_contents(x: &Vector) -> f64 {
    let mut total = 0.0;
    for i in forall(0..x.len()) {
        let (mut old, mut new, mut fixed) = (vec![x[i]; 4], vec![0.0; 4], [0.5; 40]);
        if i % 2 == 1 {
            for k in 0..4 {
                new[k] = 3.0 * old[k];
            }
            std::mem::swap(&mut old, &mut new);
        }
        fixed[i] = x[0];
        total += squares(&old) + squares(&fixed);
    }
    total
}

#[kernel]
fn last_contents_in_a_nest(x: &Vector) -> f64 {
    let mut total = 0.0;
    for i in forall(0..x.len()) {
        let (mut row, mut weights, mut order) = (vec![0.0; 5], vec![0.0; 5], vec![0; 5]);
        for k in forall(0..5) {
            (row[k], weights[k], order[k]) = (x[i] + x[k], (i + k) as f64, (i + 2 * k) % 5);
        }
        for k in forall(0..5) {
            total += row[k] * row[order[k]];
        }
        for k in 0..5 {
            total += weights[k] * x[order[k]];
        }
    }
    total
}

#[kernel]
fn last_contents_of_a_trip(x: &Vector) -> f64 {
    let mut total = 0.0;
    for step in checkpointed(0..3, 2) {
        let mut shared = vec![x[step]; 3];
        shared[step] = x[0].sin();
        total += squares(&shared);
        for i in forall(0..x.len()) {
            let (mut sums, mut k) = (vec![1.0; 3], 0);
            while k < i {
                let mut own = [x[k]; 36];
                own[k] = shared[k % 3];
                sums[k % 3] += squares(&own).sin();
                k += 1;
            }
            for j in forall(0..x.len()) {
                sums[j % 3] += x[j];
            }
            let other = if i % 2 == 0 { &sums } else { &shared };
            total += squares(&sums).sin() * squares(other).cos();
        }
    }
    total
}

#[kernel]
fn own_element(x: &Vector) -> f64 {
    let mut u = x.clone();
    for i in forall(0..u.len()) {
        while u[i] < 4.0 {
            u[i] *= 1.0 + x[i];
        }
    }
    squares(u.as_slice())
}

#[derive(Clone, Copy, Value)]
enum Cell {
    Empty,
    Single(f32),
    Double(f64, bool),
}

#[kernel]
fn enums(x: &Vector) -> f64 {
    let (mut cells, mut total) = (Array::full([x.len()], Cell::Empty), 0.0);
    for round in 0..2 {
        for i in 0..x.len() {
            cells[i] = match cells[i] {
                Cell::Double(old, true) => Cell::Double(old * x[i], false),
                _ if (i + round) % 3 == 0 => Cell::Single(2.0),
                _ => Cell::Double(x[i].sin(), i % 2 == 0),
            };
        }
        for i in forall(0..x.len()) {
            total += match cells[i] {
                Cell::Empty => 0.0,
                Cell::Single(v) => v as f64 * x[i],
                Cell::Double(v, _) => v * v,
            };
        }
    }
    total
}

fn arrays_may_be_overwritten(device: &Device) {
    differentiates!(device, red_black, 23);
    differentiates!(device, short_history, 19);
    differentiates!(device, elimination, 25);
    differentiates!(device, own_element, 21);
}

#[kernel]
fn picked_by_one_iteration(x: &Vector) -> f64 {
    let mut picked = [x[0]; 3];
    for i in forall(0..x.len()) {
        if i == 2 {
            for k in 0..2 {
                picked[k] = x[i + k] * x[i];
            }
        }
    }
    picked[0] * picked[1].sin() + picked[2]
}

fn the_host_program_may_use_memory(device: &Device) {
    differentiates!(device, picked_by_one_iteration, 6);
    differentiates!(device, sorted, 11);
    differentiates!(device, new_each_step, 14);
    differentiates!(device, enums, 13);
}

fn iterations_may_have_memory(device: &Device) {
    differentiates!(device, tridiagonal, 15);
    differentiates!(device, tiles, 16);
    differentiates!(device, swapped_scratch, 9);
    differentiates!(device, last_contents, 6);
    differentiates!(device, last_contents_of_a_trip, 4);
    differentiates!(device, last_contents_in_a_nest, 6);
}

#[kernel]
fn plain_sums(x: &[f64], weight: f64) -> f64 {
    let mut total = 0.0;
    for i in forall(0..x.len()) {
        total += 2.0 * x[i];
    }
    for i in 0..x.len() {
        if i == 1 << 40 {
            break;
        }
        total += weight.floor() * x[i];
    }
    total
}

fn a_tape_keeps_only_what_is_needed(device: &Device) {
    let (x, mut dx) = (points(1000), vec![0.0; 1000]);
    let (_, tape) = plain_sums::diff(wrt(&x, &mut dx), 3.5).record().on(device).run().unwrap();
    assert!(tape.bytes() < 200, "{tape:?}");
    // One row for each step, and not the whole history.
    let (_, tape) = history::diff(wrt(&x, &mut dx), 30).record().on(device).run().unwrap();
    assert!(tape.bytes() < 3 * 31 * 8000, "{tape:?}");
}

cases! {
    arrays_may_be_overwritten, the_host_program_may_use_memory, iterations_may_have_memory, a_tape_keeps_only_what_is_needed,
}
