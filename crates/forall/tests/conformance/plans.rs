//! Kernels that the CPU's plan transforms, at sizes round the edges of each transformation.

use forall::prelude::*;

type Matrix = Array<f32, 2>;

fn matrix(device: &Device, shape: [usize; 2]) -> Matrix {
    Array::from_fn(device, shape, |[i, j]| ((7 * i + 3 * j) % 11) as f32 - 4.0).unwrap()
}

#[kernel]
fn products(out: &mut Matrix, a: &Matrix, b: &Matrix) -> f32 {
    let mut greatest: f32 = 0.0;
    for [i, j] in forall(out.domain()) {
        let mut sum = 0.0;
        for k in 0..a.shape()[1] {
            sum += a[[i, k]] * b[[j, k]];
        }
        out[[i, j]] += sum;
        greatest = greatest.max(sum);
    }
    greatest
}

#[kernel]
fn products_in_place(out: &mut Matrix, a: &Matrix, b: &Matrix) {
    for [j, i] in forall([out.shape()[1], out.shape()[0]]) {
        for k in 0..a.shape()[1] {
            out[[i, j]] += a[[i, k]] * b[[k, j]];
        }
    }
}

#[kernel(fast_math)]
fn row_sums(out: &mut [f32], a: &Matrix) {
    for i in forall(0..out.len()) {
        for k in 0..a.shape()[1] {
            out[i] -= a[[i, k]] * a[[0, k]];
        }
    }
}

fn the_vector_axis_follows_memory(device: &Device) {
    for [rows, columns, depth] in [[3, 7, 31], [14, 19, 0], [13, 8, 45]] {
        agree!(
            device,
            products_in_place(&mut out, &a, &b),
            out = matrix(device, [rows, columns]),
            a = matrix(device, [rows, depth]),
            b = matrix(device, [depth, columns])
        );
        agree!(
            device,
            row_sums(&mut out, &a),
            out = vec![1.0; rows],
            a = matrix(device, [rows, depth])
        );
    }
}

fn rows_run_together(device: &Device) {
    for [rows, columns, depth] in [[11, 5, 3], [13, 17, 0], [25, 35, 9], [389, 9, 2]] {
        agree!(
            device,
            products(&mut out, &a, &b),
            out = matrix(device, [rows, columns]),
            a = matrix(device, [rows, depth]),
            b = matrix(device, [columns, depth])
        );
    }
    both_panic!(
        device,
        products(&mut out, &a, &b),
        out = matrix(device, [20, 20]),
        a = matrix(device, [20, 4]),
        b = matrix(device, [19, 4])
    );
}

#[kernel]
fn neighbours(out: &mut Matrix, v: &Matrix, shift: isize) {
    let n = v.shape()[1];
    for [i, j] in forall(v.domain()) {
        let periodic = v[v.domain().wrap([i, j], [1, shift])] + v[[i, (j + n - 1) % n]];
        let signed = v[[i, (j as i32 - 2).rem_euclid(n as i32) as usize]];
        let clamped = v[v.domain().clamp([i, j], [-1, shift])] + v[[i, j.saturating_sub(3)]];
        let chosen = v[[i, if j + 1 == n { 0 } else { j + 1 }]] + v[[i, (j + 5) & (n - 1)]];
        out[[i, j]] = periodic + 10.0 * signed + 100.0 * clamped + 1000.0 * chosen;
        if j > 0 && j < n - 1 {
            out[[i, j]] += v[[i, j - 1]] * v[[i, j + 1]];
        }
    }
}

#[kernel]
fn flattened(out: &mut [f32], v: &Matrix, width: usize) {
    for at in forall(0..out.len()) {
        out[at] = v[[at / width, at % width]];
    }
}

fn edges_run_apart(device: &Device) {
    for (n, shift) in [(1, 0), (5, -1), (64, 2), (101, -40), (70, 300), (9, isize::MIN)] {
        agree!(
            device,
            neighbours(&mut out, &v, shift),
            out = matrix(device, [2, n]),
            v = matrix(device, [2, n])
        );
    }
    for width in [1, 3, 50] {
        agree!(
            device,
            flattened(&mut out, &v, width),
            out = vec![0.0; 140],
            v = matrix(device, [140, 50])
        );
    }
    for width in [0, 51, 20] {
        both_panic!(
            device,
            flattened(&mut out, &v, width),
            out = vec![0.0; 140],
            v = matrix(device, [6, 50])
        );
    }
}

#[kernel]
fn ragged(out: &mut [i32], ends: &[u32], values: &[i32]) {
    for i in forall(1..ends.len()) {
        for k in ends[i - 1] as usize..ends[i] as usize {
            out[i] ^= values[values[k] as usize % 4];
        }
    }
}

fn a_ragged_row_keeps_its_panic(device: &Device) {
    agree!(device, ragged(&mut out, &[0, 2, 2, 1, 5], &[3, 1, 4, 1, 5]), out = [0; 5]);
    both_panic!(device, ragged(&mut out, &[0, 2, 6], &[3, 1, 4, 1, 5]), out = [0; 5]);
}

#[kernel(fast_math)]
fn softened(out: &mut [f32], x: &[f32]) {
    for i in forall(0..out.len()) {
        let inverse = 1.0 / (x[i] * x[i] + 1e-6).sqrt();
        out[i] = 1e30 * inverse * inverse * inverse;
    }
}

fn estimated_roots_keep_their_range(device: &Device) {
    let x: Vec<f32> =
        (0..99).map(|k| 1.7_f32.powi(k - 10)).chain([f32::INFINITY, f32::NAN, 0.0]).collect();
    let (mut expected, mut found) = (x.clone(), x.clone());
    softened(&mut expected, &x);
    softened::call(&mut found, &x).on(device).run().unwrap();
    for (a, b) in expected.into_iter().zip(found) {
        assert!(a == b || a.is_nan() && b.is_nan() || (a / b - 1.0).abs() < 2e-6, "{b} is not {a}");
    }
}

cases! { an_optional_element_is_a_plain_load, a_row_past_the_end_makes_no_trips, estimated_roots_keep_their_range, rows_run_together, the_vector_axis_follows_memory, edges_run_apart, a_ragged_row_keeps_its_panic }

#[kernel]
fn split(low: &mut [u64], high: &mut [u64]) {
    for i in forall(0..low.len()) {
        (low[i], high[i]) = (i as u64, !(i as u64));
    }
}

#[test]
fn large_outputs_are_streamed_at_any_alignment() {
    let len = (3 << 20) + 5;
    let (mut low, mut high) = (vec![7; len + 4], vec![7; len + 4]);
    assert!(split::call(&mut low, &mut high).explain().unwrap().contains("past the caches"));
    split::run(&mut low[1..=len], &mut high[2..len + 2]).unwrap();
    assert_eq!([low[0], low[len + 1], high[1], high[len + 2]], [7; 4]);
    assert!((0..len).all(|i| low[i + 1] == i as u64 && high[i + 2] == !(i as u64)));
}

#[kernel]
fn shifted(out: &mut [f32], a: &[f32]) {
    for i in forall(0..out.len()) {
        out[i] = a.get(i + 1).copied().unwrap_or(-1.0);
    }
}

fn an_optional_element_is_a_plain_load(device: &Device) {
    for len in [0, 1, 40, 99, 100, 200] {
        agree!(device, shifted(&mut out, &vec![2.0; len]), out = vec![0.0; 100]);
    }
}

#[kernel]
fn rehash(out: &mut Array<u64, 2>, b: &Array<u64, 2>) {
    for [i, j] in forall(out.domain()) {
        let mut state = 0;
        for k in 0..b.shape()[0] {
            state ^= b[[k, j]];
        }
        if state > 0 {
            for round in 0..out[[i, j]] {
                state = state.wrapping_mul(6364136223846793005).rotate_left(7) ^ round;
            }
            out[[i, j]] = state;
        }
    }
}

fn a_row_past_the_end_makes_no_trips(device: &Device) {
    let full = |device: &Device, rows, value| Array::from_fn(device, [rows, 8], |_| value).unwrap();
    agree!(device, rehash(&mut out, &full(device, 1, 1)), out = full(device, 13, 2));
}

#[kernel(fast_math)]
fn over_squares(out: &mut [f32], w: &[f32], x: &[f32]) {
    for i in forall(0..out.len()) {
        let v = 1.0 / x[i].sqrt();
        out[i] = w[i] * v * v;
    }
}

#[test]
fn an_inverse_root_is_not_squared_where_that_overflows() {
    let mut out = [f32::NAN; 2];
    over_squares::run(&mut out, &[0.0, 1e-20], &[1e-40; 2]).unwrap();
    assert!(out[0] == 0.0 && (out[1] / 1e20 - 1.0).abs() < 1e-4, "{out:?}");
}

#[kernel]
fn tally(bins: &mut [u32], values: &[u8], steps: usize) -> usize {
    for i in forall(0..values.len()) {
        bins[usize::from(values[i])] += 1;
    }
    let mut last = 0;
    for step in 0..steps {
        last = bins[step] as usize;
    }
    last
}

#[test]
fn explain_names_what_each_loop_does() {
    let (mut out, v) = (matrix(&Device::cpu(), [1, 1]), matrix(&Device::cpu(), [1, 1]));
    let text = products::call(&mut out, &v, &v).explain().unwrap();
    for part in [
        "plans.rs:14:",
        "in `products`",
        "lanes along the last axis",
        "rows run together",
        "side by side",
        "no checks remain",
    ] {
        assert!(text.contains(part), "no {part:?} in {text}");
    }
    let text = products_in_place::call(&mut out, &v, &v).explain().unwrap();
    assert!(
        text.contains("become the last")
            && text.contains("in a register")
            && text.contains("rows run together"),
        "{text}"
    );
    let text = row_sums::call(&mut [], &v).explain().unwrap();
    assert!(text.contains("own indices") && !text.contains("gather"), "{text}");
    let text = neighbours::call(&mut out, &v, 1).explain().unwrap();
    assert!(
        text.contains("edges of a row")
            && text.contains("no checks remain")
            && !text.contains("gather"),
        "{text}"
    );
    let text = ragged::call(&mut [], &[], &[]).explain().unwrap();
    assert!(text.contains("no vectors, because of the cost of a gather"), "{text}");
    let text = shifted::call(&mut [], &[]).explain().unwrap();
    assert!(text.contains("lanes along") && !text.contains("gather"), "{text}");
    let text = tally::call(&mut [], &[], 0).explain().unwrap();
    assert!(
        text.contains("into a copy")
            && text.contains("a scatter at")
            && text.contains("serial loop at"),
        "{text}"
    );
}
