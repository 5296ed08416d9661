//! Loops in which a GPU's thread takes a few iterations with wide accesses, if the rows are aligned.

use forall::prelude::*;

use crate::oracle::{grid, noise};

/// More than fill the simulated GPUs.
const LONG: usize = 2100;

#[kernel]
fn shifted(y: &mut [f32], flags: &mut [bool], x: &[i16], from: usize, by: usize) -> i32 {
    let mut mixed = 0;
    for i in forall(from..y.len()) {
        y[i] += 0.5 * f32::from(x[i.wrapping_add(by)]);
        flags[i] = !flags[i] & (x[i] > 0);
        mixed ^= i32::from(x[i]) | i as i32;
    }
    mixed
}

fn a_row_may_start_and_end_anywhere(device: &Device) {
    let x: Vec<i16> = noise(LONG + 20).into_iter().map(|x| x as i16).collect();
    for (len, from, by) in [(0, 0, 0), (3, 0, 4), (1, 4, 8), (2, 1, 0), (0, 0, 2)] {
        agree!(
            device,
            shifted(&mut y, &mut flags, &x, from, by),
            y = vec![1.0; LONG + len],
            flags = [true, false, false].repeat(LONG)
        );
    }
}

#[kernel]
fn widened(out: &mut Array<i64, 2>, a: &Array<i32, 2>, scales: &[i32]) {
    for [i, j] in forall(out.domain()) {
        out[[i, j]] = i64::from(a[[i, j]] ^ scales[i]);
    }
}

fn rows_may_have_any_length(device: &Device) {
    for (written, read) in [(2..66, 0..70), (2..67, 0..70), (2..66, 0..67), (2..66, 1..67)] {
        agree!(
            device,
            widened(&mut out, &grid(device, [0..40, read.clone()]), &noise(40)),
            out = Array::zeros(device, [3..40, written.clone()]).unwrap()
        );
    }
}

#[kernel]
fn tally(bins: &mut [u32; 256], bytes: &[u8]) {
    for i in forall(0..bytes.len()) {
        let bin = &mut bins[usize::from(bytes[i])];
        *bin = bin.wrapping_add(1);
    }
}

fn a_run_may_accumulate_into_one_element(device: &Device) {
    let bytes: Vec<u8> = noise(LONG + 3).into_iter().map(|x| x as u8 & 0x83).collect();
    agree!(device, tally(&mut bins, &bytes), bins = [0; 256]);
}

#[test]
fn these_loops_get_runs() {
    let device = &Device::open("check-gpu").unwrap();
    let (mut out, a) = (Array::zeros(device, [1, 1]).unwrap(), grid(device, [1, 1]));
    for plan in [
        shifted::call(&mut [], &mut [], &[], 0, 0).on(device).explain(),
        widened::call(&mut out, &a, &[]).explain(),
        tally::call(&mut [0; 256], &[]).on(device).explain(),
    ] {
        assert!(plan.as_ref().unwrap().contains("wide accesses"), "{plan:?}");
    }
}

cases! { a_row_may_start_and_end_anywhere, rows_may_have_any_length, a_run_may_accumulate_into_one_element }
