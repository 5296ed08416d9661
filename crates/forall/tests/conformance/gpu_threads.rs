//! What a GPU's plan does to one thread and to the host program: narrow integers, unrolled loops, combined atomics,
//! interleaved locals, fused loops and results that the host does not wait for.

use forall::prelude::*;

use crate::oracle::{grid, noise};

#[kernel]
fn measured(out: &mut [[u64; 4]], from: usize, n: usize, shift: i64) {
    for i in forall(from..from + out.len()) {
        let below =
            (i.wrapping_sub(3) < n) as u64 + 2 * ((i as i64).wrapping_add(shift) < 5) as u64;
        let mut trips = 0;
        for k in i.wrapping_sub(2)..n.min(i + 2) {
            trips += 1 + (k as u64 & 1);
        }
        out[i - from] =
            [below, trips, (i / n.max(1) + i % n.max(1)) as u64, i.wrapping_sub(1) as f32 as u64];
    }
}

fn integers_may_outgrow_32_bits(device: &Device) {
    let edges = [0, 7, 1 << 27, (1 << 28) + 1, (1 << 31) - 2, (1 << 32) - 2, 1 << 40];
    for (from, n) in edges.into_iter().flat_map(|from| edges.map(|n| (from, n))) {
        let shift = [-3, -(1 << 28), i64::MIN][(from + n) % 3];
        agree!(device, measured(&mut out, from, n, shift), out = [[0; 4]; 5]);
    }
}

#[kernel]
fn neighbours(out: &mut Array<i32, 1>, x: &Array<i32, 1>, step: isize, far: usize) {
    let n = x.len();
    for i in forall(0..out.len()) {
        out[i] = x[(i + n - 1) % n] ^ x[(i + far) % n] << 8 ^ x[x.domain().wrap([i], [step])] << 16;
    }
}

fn periodic_indices_may_go_round_many_times(device: &Device) {
    for (len, n, step, far) in [
        (9, 9, -1, 1),
        (9, 9, 9, 9),
        (9, 9, -9, 0),
        (9, 9, -10, 1),
        (9, 9, 2, 10),
        (20, 3, 1, 1),
        (1, 1, -1, 1),
    ] {
        agree!(
            device,
            neighbours(&mut out, &grid(device, [n]), step, far),
            out = grid(device, [len])
        );
    }
}

#[kernel]
fn rows(y: &mut [f32], starts: &[u32], columns: &[u32], x: &[f32]) {
    for i in forall(0..y.len()) {
        let mut total = 0.0;
        for k in starts[i] as usize..starts[i + 1] as usize {
            total = 2.0 * total + x[columns[k] as usize];
        }
        y[i] = total;
    }
}

fn an_unrolled_loop_panics_in_order(device: &Device) {
    let (starts, x) = ([0, 0, 3, 7, 16, 14, 25], [1.0, 2.0, 3.0]);
    let mut columns: Vec<u32> = (0..25).map(|k| k * k % 3).collect();
    agree!(device, rows(&mut y, &starts, &columns, &x), y = [0.0; 6]);
    both_panic!(device, rows(&mut y, &starts, &columns[..23], &x), y = [0.0; 6]);
    (columns[8], columns[9]) = (50, 40);
    both_panic!(device, rows(&mut y, &starts, &columns, &x), y = [0.0; 6]);
}

#[kernel]
fn margins(sums: &mut [f32], wide: &mut [u64], a: &Array<i32, 2>) {
    for [i, j] in forall(a.domain()) {
        sums[i] -= a[[i, j]] as f32;
        if i != 2 || j != 40 {
            wide[i] = wide[i].wrapping_add((a[[i, j]] as u64) << 20);
        }
    }
}

/// Rows of 70 leave some warps with one element, and others with two.
fn a_row_accumulates_into_one_element(device: &Device) {
    for (rows, len) in [(9, 9), (5, 6000)] {
        agree!(
            device,
            margins(&mut sums, &mut wide, &grid(device, [rows, 70])),
            sums = vec![1.0; len],
            wide = vec![1; len]
        );
    }
}

#[kernel]
fn reversed(out: &mut [i32], len: usize) {
    for i in forall(0..out.len()) {
        let (mut fixed, mut pairs) = ([0_i32; 600], vec![(0, 0); len]);
        for k in 0..len {
            fixed[k * 7 % 600] += (i + k) as i32;
            pairs[len - 1 - k] = (k as i32, i as i32);
        }
        out[i] = fixed[i * 7 % 600] + pairs[i % len].0 - pairs[0].1;
    }
}

fn large_locals_are_each_threads_own(device: &Device) {
    agree!(device, reversed(&mut out, 11), out = [0; 37]);
}

#[kernel]
fn leapfrog(x: &mut [f32], v: &mut [f32], rounds: usize, moved: usize) {
    let mut slope = vec![0.0; x.len()];
    for i in forall(0..x.len() - 1) {
        slope[i] = x[i + 1] - x[i];
    }
    for i in forall(1..x.len() - 1) {
        v[i] += slope[i] - slope[i - 1];
    }
    for _ in 0..rounds {
        for i in forall(0..v.len()) {
            v[i] -= x[i];
        }
        for i in forall(0..moved) {
            x[i] += v[i];
        }
    }
}

fn fused_loops_keep_their_values_and_panics(device: &Device) {
    let start = |len| noise(len).into_iter().map(|x| x as f32).collect::<Vec<f32>>();
    for moved in [40, 17] {
        agree!(device, leapfrog(&mut x, &mut v, 2, moved), x = start(40), v = start(40));
    }
    both_panic!(device, leapfrog(&mut x, &mut v, 2, 41), x = start(40), v = start(40));
}

#[kernel]
fn misfit(u: &mut [f32], steps: usize, limit: f32, bad: usize) -> (f32, f32, usize) {
    let (mut total, mut scaled, mut taken) = (0.0, 1.0, 0);
    for step in 0..steps {
        let mut most = 0.0_f32;
        for i in forall(0..u.len()) {
            u[i] += 1.0;
            total += u[i];
            most = most.max(u[i]);
        }
        scaled = 0.5 * scaled + most;
        assert!(step != bad, "at {total}");
    }
    while total < limit {
        for i in forall(0..u.len()) {
            total += u[i].abs();
        }
        taken += 1;
    }
    (total, scaled, taken)
}

fn sums_go_on_from_launch_to_launch(device: &Device) {
    for len in [3, 4500] {
        let start = || noise(len).into_iter().map(|x| (x % 4) as f32).collect::<Vec<f32>>();
        agree!(device, misfit(&mut u, 5, 30.0 * len as f32, 9), u = start());
        both_panic!(device, misfit(&mut u, 5, 0.0, 3), u = start());
    }
}

#[kernel]
fn driven(u: &mut [f32], heard: &mut [f32], pulse: &[f32], steps: usize, source: usize) -> usize {
    let mut loud = 0;
    for step in 0..steps {
        for i in forall(0..u.len()) {
            u[i] = 0.5 * u[i] + 1.0;
        }
        u[source] += pulse[step];
        if step % 2 == 1 {
            heard[step / 2] = u[source - 1].max(u[source]);
        }
        for i in forall(0..u.len()) {
            u[i] *= 2.0;
        }
        // The host needs this one.
        if step == 2 && u[source] > 9.0 {
            loud += 1;
        }
    }
    loud
}

fn a_time_loop_stores_single_elements_between_its_launches(device: &Device) {
    let pulse = [1.0, 8.0, 2.0, 4.0, 0.0];
    agree!(device, driven(&mut u, &mut heard, &pulse, 5, 7), u = [0.0; 40], heard = [0.0; 2]);
    // The copy of so long a trace would not pay.
    agree!(
        device,
        driven(&mut u, &mut heard, &pulse, 2, 7),
        u = [0.0; 40],
        heard = vec![0.0; 9000]
    );
    for (steps, source) in [(6, 7), (5, 40), (5, 0)] {
        both_panic!(
            device,
            driven(&mut u, &mut heard, &pulse, steps, source),
            u = [0.0; 40],
            heard = [0.0; 3]
        );
    }
}

cases! {
    a_time_loop_stores_single_elements_between_its_launches,
    integers_may_outgrow_32_bits, periodic_indices_may_go_round_many_times, an_unrolled_loop_panics_in_order,
    a_row_accumulates_into_one_element, large_locals_are_each_threads_own, fused_loops_keep_their_values_and_panics,
    sums_go_on_from_launch_to_launch,
}
