//! `Vec` as an argument, a field, a result and an iteration's own.

use forall::ErrorKind;
use forall::prelude::*;

use crate::oracle::{assert_refused, noise};

#[kernel]
fn edit(v: &mut Vec<i32>, step: u8, n: usize) -> Option<i32> {
    match step {
        0 => v.push(n as i32),
        1 => return v.pop(),
        2 => v.extend((0..n).map(|k| k as i32 * 3)),
        3 => v.resize(n, -7),
        4 => v.retain(|x| x % 3 != 0),
        5 => v.truncate(n),
        6 => v.insert(n, 99),
        7 => return Some(v.remove(n)),
        8 => return Some(v.swap_remove(n)),
        9 => v.extend_from_slice(&[1, 1, 2]),
        10 => {
            v.iter_mut().for_each(|x| *x /= 40);
            v.dedup();
        }
        11 => {
            let mut tail = v[n..].to_vec();
            v.append(&mut tail);
            return Some(tail.len() as i32);
        }
        12 => *v = v.iter().rev().filter(|&&x| x > 0).copied().collect(),
        13 => return std::mem::take(v).last().copied(),
        14 => {
            let copy = v.clone();
            v.clear();
            v.extend(&copy[..n]);
            v.reverse();
        }
        _ => *v = vec![n as i32, 2, 3],
    }
    None
}

#[kernel]
fn edit_own(out: &mut [(usize, i32, Option<i32>)], x: &[i32], step: u8, n: usize) {
    for (i, o) in forall(out).enumerate() {
        let mut v = x[..i].to_vec();
        v.extend([5, 6, 7, 8]);
        let result = edit(&mut v, step, n);
        *o = (v.len(), v.iter().fold(0, |hash: i32, &x| hash.wrapping_mul(31) ^ x), result);
    }
}

fn methods_are_those_of_std(device: &Device) {
    for step in 0..16 {
        for (len, n) in [(0, 0), (5, 2), (5, 5), (5, 9), (300, 200)] {
            outcome!(device, edit(&mut v, step, n), v = noise(len));
        }
        agree!(device, edit_own(&mut out, &noise(70), step, 3), out = [(0, 0, None); 70]);
    }
}

#[derive(Clone, Debug, Default, Value)]
struct Cloud {
    name: u8,
    points: Vec<(i32, bool)>,
    weights: Vec<f32>,
}

#[kernel]
fn split(cloud: &mut Cloud, spare: Vec<f32>) -> Cloud {
    let mut other = Cloud { name: cloud.name + 1, weights: spare, ..Cloud::default() };
    for &(x, is_kept) in &cloud.points {
        if !is_kept {
            other.points.push((x, true));
        }
    }
    cloud.points.retain(|point| point.1);
    std::mem::swap(&mut cloud.weights, &mut other.weights);
    for weight in forall(&mut other.weights) {
        *weight *= 2.0;
    }
    other
}

#[kernel]
fn twin(cloud: &Cloud) -> Cloud {
    let mut copy = cloud.clone();
    copy.weights[0] = cloud.points.len() as f32;
    copy
}

fn cloud(len: usize) -> Cloud {
    let points = noise(len).into_iter().map(|x| (x, x % 2 == 0)).collect();
    Cloud { name: 3, points, weights: vec![1.5; len] }
}

fn fields_and_results_hold_vectors(device: &Device) {
    for len in [0, 1, 100] {
        agree!(device, split(&mut whole, vec![0.25; 3]), whole = cloud(len));
        outcome!(device, twin(&whole), whole = cloud(len));
    }
}

#[kernel]
fn fail_midway(v: &mut Vec<i32>, n: i32) {
    for k in 0..n {
        v.push(100 / (50 - k));
    }
}

#[kernel]
fn keep_large(v: &mut Vec<i32>) {
    v.retain(|x| 100 / (x - 7) > 0);
}

fn a_panic_keeps_what_was_pushed(device: &Device) {
    let (mut kept, mut expected) = (vec![1], vec![1]);
    assert!(fail_midway::call(&mut kept, 60).on(device).run().is_err());
    fail_midway(&mut expected, 50);
    assert_eq!(kept, expected);
    let mut all = vec![9, 1, 10, 7, 3];
    assert!(keep_large::call(&mut all).on(device).run().is_err());
    assert_eq!(all, [9, 1, 10, 7, 3]);
}

/// The length of a Collatz sequence, and a digest of it backwards.
#[kernel]
fn trails(out: &mut [(usize, u32)], padding: usize) {
    for (i, o) in forall(out).enumerate() {
        let (mut trail, mut n) = (Vec::new(), i as u32 + 1);
        while n != 1 {
            trail.push(n);
            n = if n % 2 == 0 { n / 2 } else { 3 * n + 1 };
        }
        trail.resize(trail.len() + padding * (i % 2), 1);
        o.0 = trail.len();
        while let Some(n) = trail.pop() {
            o.1 = o.1.rotate_left(3) ^ n;
        }
    }
}

#[kernel]
fn triangle(out: &mut [i32], x: &[i32]) {
    for i in forall(0..out.len()) {
        let mut row = vec![1; i + 1];
        for k in 1..=i {
            row[k] = row[k - 1] % 100 + x[k];
        }
        out[i] = row.iter().sum();
    }
}

fn an_iteration_grows_its_own(device: &Device) {
    agree!(device, trails(&mut out, 0), out = vec![(0, 0); 300]);
    agree!(device, trails(&mut out, 700), out = vec![(0, 0); 9]);
    agree!(device, triangle(&mut out, &noise(200)), out = vec![0; 200]);
    let (mut long, mut expected) = ([(0, 0); 4], [(0, 0); 4]);
    trails(&mut expected, 50_000);
    match trails::call(&mut long, 50_000).on(device).run() {
        Ok(()) => assert_eq!(long, expected),
        lack => {
            assert!(!device.name().starts_with("cpu"));
            assert_refused(lack, ErrorKind::Memory, &["with_capacity", "vectors.rs"]);
        }
    }
}

#[kernel]
fn push_shared(v: &mut Vec<usize>) {
    for i in forall(0..10) {
        v.push(i);
    }
}

fn iterations_cannot_push_to_one_vector(device: &Device) {
    let mut v = vec![1];
    assert_refused(push_shared::call(&mut v).on(device).run(), ErrorKind::Unsupported, &["`v`"]);
    assert_eq!(v, [1]);
}

fn double_last(v: &mut Vec<i32>, grows: bool) {
    *v.last_mut().unwrap() *= 2;
    v.extend(grows.then_some(0));
}

#[kernel]
fn lend(v: &mut Vec<i32>, grows: bool) {
    v.copy_within(1..3, 0);
    double_last(v, grows);
}

#[kernel]
fn capacity(v: &Vec<i32>) -> usize {
    v.capacity()
}

fn plain_calls_get_a_copy(device: &Device) {
    agree!(device, lend(&mut v, false), v = noise(5));
    assert_refused(
        lend::call(&mut noise(5), true).on(device).run(),
        ErrorKind::Unsupported,
        &["another length"],
    );
    assert_refused(
        capacity::call(&noise(5)).on(device).run(),
        ErrorKind::Unsupported,
        &["`capacity`"],
    );
}

cases! {
    plain_calls_get_a_copy,
    methods_are_those_of_std, fields_and_results_hold_vectors, a_panic_keeps_what_was_pushed,
    an_iteration_grows_its_own, iterations_cannot_push_to_one_vector,
}
