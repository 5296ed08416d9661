//! Sorting and searching slices.

use forall::prelude::*;

use crate::oracle::noise;

#[kernel]
fn sort(pairs: &mut [(i32, u32)], how: u8) {
    match how {
        0 => pairs.sort(),
        1 => pairs.sort_unstable(),
        2 => pairs.sort_by_key(|pair| pair.0 / 4),
        _ => pairs.sort_by(|a, b| b.0.cmp(&a.0)),
    }
}

#[kernel]
fn sort_rows(pairs: &mut [(i32, u32)], width: usize) {
    for row in forall(pairs.chunks_mut(width)) {
        row.sort_by_key(|pair| pair.0 % 5);
    }
}

#[kernel]
fn medians(out: &mut [f32], x: &[f32]) {
    for (o, w) in forall(out).zip(x.windows(5)) {
        let mut near = [w[0], w[1], w[2], w[3], w[4]];
        near.sort_by(|a, b| a.partial_cmp(b).unwrap());
        *o = near[2];
    }
}

#[kernel]
fn ranks(x: &[f32]) -> Vec<usize> {
    let mut order: Vec<usize> = (0..x.len()).collect();
    order.sort_by(|&i, &j| x[i].total_cmp(&x[j]));
    order
}

fn pairs(len: usize) -> Vec<(i32, u32)> {
    noise(len).into_iter().zip((0..len as u32).rev()).collect()
}

fn floats(len: usize) -> Vec<f32> {
    noise(len).into_iter().map(|x| x as f32).collect()
}

fn sorts_are_stable(device: &Device) {
    for len in [0, 1, 2, 9, 100, 4500] {
        for how in 0..4 {
            agree!(device, sort(&mut all, how), all = pairs(len));
        }
        agree!(device, ranks(&floats(len)));
    }
    agree!(device, sort_rows(&mut all, 37), all = pairs(400));
    agree!(device, medians(&mut out, &floats(50)), out = [0.0; 46]);
}

#[kernel]
fn sort_floats(x: &mut [f32]) {
    x.sort_by(|a, b| a.partial_cmp(b).unwrap());
}

fn a_panic_loses_no_element(device: &Device) {
    let mut x = floats(300);
    x[200] = f32::NAN;
    let start = x.clone();
    both_panic!(device, sort_floats(&mut x), x = start.clone());
    assert!(sort_floats::call(&mut x).on(device).run().is_err());
    let bits = |x: &[f32]| {
        let mut bits: Vec<u32> = x.iter().map(|x| x.to_bits()).collect();
        bits.sort();
        bits
    };
    assert_eq!(bits(&x), bits(&start));
}

type Found = Result<usize, usize>;

#[kernel]
fn search(out: &mut [(usize, Found, Found, Found)], sorted: &[i32]) {
    for (k, o) in forall(out).enumerate() {
        let sought = k as i32 - 70;
        *o = (
            sorted.partition_point(|&x| x < sought),
            sorted.binary_search(&sought),
            sorted.binary_search_by(|x| x.cmp(&sought)),
            sorted.binary_search_by_key(&(sought / 2), |x| x / 2),
        );
    }
}

fn searches_find_what_std_does(device: &Device) {
    for len in [0, 1, 2, 50, 700] {
        let mut sorted = noise(len);
        sorted.sort();
        agree!(device, search(&mut out, &sorted), out = [(0, Ok(0), Ok(0), Ok(0)); 150]);
    }
}

cases! { sorts_are_stable, a_panic_loses_no_element, searches_find_what_std_does }
