//! Loops that the CPU's plan transforms though checks remain in them. They must report the first panic.

use forall::prelude::*;

type Matrix = Array<i32, 2>;

/// Small numbers, but for those that are listed.
fn matrix(device: &Device, shape: [usize; 2], odd: &[([usize; 2], i32)]) -> Matrix {
    let usual = |[i, j]: [usize; 2]| ((7 * i + 3 * j) % 11) as i32;
    let element = |at| odd.iter().find(|each| each.0 == at).map_or(usual(at), |each| each.1);
    Array::from_fn(device, shape, element).unwrap()
}

#[kernel]
fn products(out: &mut Matrix, a: &Matrix, b: &Matrix) -> i32 {
    let mut greatest = 0;
    for [i, j] in forall(out.domain()) {
        let mut sum = 0;
        for k in 0..a.shape()[1] {
            sum += a[[i, k]] * b[[j, k]];
        }
        assert!(sum >= 0, "{sum} at {i}, {j}");
        out[[i, j]] = sum;
        greatest = greatest.max(sum);
    }
    greatest
}

#[kernel]
fn transposed(out: &mut Matrix, x: &Matrix) {
    for [i, j] in forall([x.shape()[1], x.shape()[0]]) {
        assert!(x[[j, i]] >= 0, "at {i}, {j}");
        out[[j, i]] = 2 * x[[j, i]];
    }
}

#[kernel]
fn row_sums(out: &mut [i32], a: &Matrix) {
    for i in forall(0..out.len()) {
        for k in 0..a.shape()[1] {
            out[i] += a[[i, k]];
            assert!(out[i] >= 0, "at {i}, {k}");
        }
    }
}

#[kernel]
fn row_maxima(out: &mut [i32], a: &Matrix) {
    for i in forall(0..out.len()) {
        let mut greatest = 0;
        for k in 0..a.shape()[1] {
            assert!(a[[i, k]] >= 0, "at {i}, {k}");
            greatest = greatest.max(a[[i, k]]);
        }
        out[i] = greatest;
    }
}

fn results_agree(device: &Device) {
    for [rows, columns] in [[3, 5], [25, 70]] {
        let a = |device: &Device| matrix(device, [rows, columns], &[]);
        agree!(
            device,
            products(&mut out, &a(device), &a(device)),
            out = matrix(device, [rows; 2], &[])
        );
        agree!(device, transposed(&mut out, &a(device)), out = a(device));
        agree!(device, row_sums(&mut out, &a(device)), out = vec![1; rows]);
        agree!(device, row_maxima(&mut out, &a(device)), out = vec![1; rows]);
    }
}

cases! { results_agree }

#[test]
fn the_first_panic_in_serial_order_is_reported() {
    let device = &Device::cpu();
    // In the order of each transformed loop, the second of these comes first.
    let bad = |device: &Device| matrix(device, [150, 140], &[([148, 1], -9999), ([149, 0], -9999)]);
    let by_columns = |device: &Device| matrix(device, [150, 140], &[([148, 1], -1), ([2, 7], -1)]);
    both_panic!(device, transposed(&mut out, &by_columns(device)), out = bad(device));
    both_panic!(device, row_sums(&mut out, &bad(device)), out = vec![1; 150]);
    both_panic!(device, row_maxima(&mut out, &bad(device)), out = vec![1; 150]);
    let a = |device: &Device| matrix(device, [150, 4], &[([0, 0], 0), ([0, 1], 9), ([1, 0], 9)]);
    let b = |device: &Device| matrix(device, [150, 4], &[([149, 1], -9999), ([0, 0], -9999)]);
    let error = both_panic!(
        device,
        products(&mut out, &a(device), &b(device)),
        out = matrix(device, [150; 2], &[])
    );
    assert_eq!(error.panic().unwrap().index(), [0, 149]);

    let mut sums = vec![1; 150];
    row_sums::run(&mut sums, &bad(device)).unwrap_err();
    assert_eq!(sums[148], 1 + bad(device)[[148, 0]] - 9999, "its own writes have happened");
}

#[test]
fn each_transformation_applies() {
    let a = matrix(&Device::cpu(), [1, 1], &[]);
    let plans = [
        (products::call(&mut a.clone(), &a, &a).explain(), "rows run together"),
        (products::call(&mut a.clone(), &a, &a).explain(), "side by side"),
        (transposed::call(&mut a.clone(), &a).explain(), "become the last"),
        (row_sums::call(&mut [], &a).explain(), "in a register"),
        (row_maxima::call(&mut [], &a).explain(), "own indices"),
    ];
    for (plan, remark) in plans {
        let plan = plan.unwrap();
        assert!(plan.contains(remark) && plan.contains("these checks remain"), "{plan}");
    }
}

#[kernel]
fn add_where_present(out: &mut [f32], at: &[usize], x: &[f32]) {
    for i in forall(0..at.len()) {
        let j = at[i];
        for k in 0..x.len() {
            let old = if j < out.len() { out[j] } else { 0.0 };
            out[j] = old + x[k];
        }
    }
}

#[test]
fn an_element_is_not_loaded_ahead_of_its_check() {
    let device = &Device::cpu();
    both_panic!(device, add_where_present(&mut out, &[1 << 44], &[1.0]), out = [0.0]);
    let listing = add_where_present::call(&mut [], &[], &[]).explain().unwrap();
    assert!(!listing.contains("in a register"), "{listing}");
}

#[kernel]
fn nests(out: &mut Matrix, trips: &Matrix) {
    for [i, j] in forall([trips.shape()[1], trips.shape()[0]]) {
        let count = trips[[j, i]] as u16;
        assert!(count != 7);
        let mut state = 1_i32;
        for a in 0..count {
            for b in 0..count {
                for c in 0..count {
                    state = state.wrapping_mul(31) ^ i32::from(a ^ b ^ c);
                }
            }
        }
        out[[j, i]] = state;
    }
}

#[test]
fn an_iteration_that_is_never_reached_does_not_run_first() {
    let device = &Device::cpu();
    let trips = |device: &Device| matrix(device, [2, 9], &[([1, 0], 7), ([0, 1], 65535)]);
    both_panic!(device, nests(&mut out, &trips(device)), out = trips(device));
}

#[kernel]
fn much_arithmetic(out: &mut [f32], rows: usize, columns: usize) {
    for [_, j] in forall([rows, columns]) {
        let x = out[j];
        out[j] = (x.exp() + 1.0).ln().tanh() + x.cbrt();
    }
}

#[test]
fn a_row_as_long_as_can_be_is_not_skipped() {
    let device = &Device::cpu();
    both_panic!(device, much_arithmetic(&mut out, 100_000, usize::MAX), out = [0.0; 0]);
}
