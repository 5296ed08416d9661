//! Loops whose lanes lie apart, idle or part ways.

use forall::prelude::*;

use crate::oracle::{grid, noise};

#[kernel]
fn interpolate(out: &mut [i32], table: &[i32], at: &[i32]) {
    for i in forall(0..at.len()) {
        let k = (at[i] + 60) as usize;
        let low = 3 * table[k];
        assert!(at[i] != 1000, "a mark at {i}");
        out[i] = low + table[k + 1] - table[k + 2];
    }
}

#[kernel]
fn group_sums(sums: &mut Array<i32, 2>, back: &mut Array<i32, 2>, x: &Array<i32, 2>) {
    let [n, d] = x.shape();
    for i in forall(0..n) {
        let (group, mut running) = ((x[[i, 0]] & 3) as usize, 0_i32);
        for k in 0..d {
            sums[[group, k]] += x[[i, k]];
        }
        for k in (0..d).rev() {
            running = running.wrapping_mul(3).wrapping_add(x[[i, k]]);
            back[[i, k]] = running;
        }
    }
}

#[kernel]
fn count_some(bins: &mut [[i32; 3]], x: &[i32]) {
    for i in forall(0..x.len()) {
        if x[i] % 3 == 0 {
            for k in 0..3 {
                bins[(x[i] & 7) as usize][k] += x[i] + k as i32;
            }
        }
    }
}

#[kernel]
fn extremes(out: &mut [[f32; 3]], x: &Array<f32, 2>, start: f32) {
    let [n, m] = x.shape();
    for j in forall(0..m) {
        let column = |i: usize| x[[i, j]];
        let (top, least) =
            ((0..n).map(column).fold(-9.0, f32::max), (0..n).map(column).fold(9.0, f32::min));
        out[j] = [top, least, (0..n).map(column).fold(start, f32::max)];
    }
}

#[kernel]
fn step_bytes(out: &mut [u8], x: &[u8]) {
    for i in forall(1..x.len()) {
        let sum = x[i].wrapping_add(x[i - 1]);
        out[i] = u8::from(sum < 90 || sum & 1 == 0 && x[i - 1] > 7);
    }
}

/// Each iteration of a row reads the pivot, which one of them keeps as it is.
#[kernel]
fn shorten(path: &mut Array<i32, 2>) {
    let n = path.shape()[0];
    for k in 0..n {
        for [i, j] in forall([n, n]) {
            let through = path[[i, k]].wrapping_add(path[[k, j]]);
            if through < path[[i, j]] {
                path[[i, j]] = through;
            }
        }
    }
}

fn neighbouring_gathers_keep_the_first_panic(device: &Device) {
    let mut at = noise(70);
    agree!(device, interpolate(&mut out, &noise(130), &at), out = vec![0; 70]);
    for (lane, index) in [(37, 68), (37, 69), (37, 70), (37, 1000)] {
        at[lane] = index;
        let len = if index == 1000 { 1061 } else { 130 };
        both_panic!(device, interpolate(&mut out, &noise(len), &at), out = vec![0; 70]);
    }
}

fn lanes_walk_along_rows_of_any_length(device: &Device) {
    for d in [1, 3, 4, 11] {
        for width in [d, d - 1] {
            outcome!(
                device,
                group_sums(&mut sums, &mut back, &x),
                sums = grid(device, [4, width]),
                back = grid(device, [if width == d { 45 } else { 1 }, d]),
                x = grid(device, [if width == d { 45 } else { 1 }, d])
            );
        }
    }
}

fn idle_lanes_do_nothing(device: &Device) {
    for n in [0, 5, 64, 333] {
        agree!(device, count_some(&mut bins, &noise(n)), bins = vec![[1; 3]; 8]);
        let bytes: Vec<u8> = noise(n + 1).into_iter().map(|x| x as u8).collect();
        agree!(device, step_bytes(&mut out, &bytes), out = vec![9; n + 80]);
    }
    let lengths = |device: &Device| {
        Array::from_vec(device, [19, 19], noise(361).into_iter().map(i32::abs).collect()).unwrap()
    };
    agree!(device, shorten(&mut path), path = lengths(device));
}

fn a_running_extreme_passes_over_nans(device: &Device) {
    let value = |[i, j]: [usize; 2]| {
        if j % 5 == 0 || (i + j) % 3 == 0 { f32::NAN } else { (i * j % 23) as f32 - 11.5 }
    };
    for start in [f32::NAN, 2.0] {
        agree!(
            device,
            extremes(&mut out, &x, start),
            out = vec![[0.0; 3]; 37],
            x = Array::from_fn(device, [7, 37], value).unwrap()
        );
    }
}

cases!(
    neighbouring_gathers_keep_the_first_panic,
    lanes_walk_along_rows_of_any_length,
    idle_lanes_do_nothing,
    a_running_extreme_passes_over_nans,
);
