//! Host programs: the code around the parallel loops.

use std::mem::swap;

use forall::prelude::*;

use crate::oracle::grid;

#[kernel]
fn allocate(a: &Array<i32, 2>) -> (Array<i32, 2>, [Array<i32, 2>; 2], Array<(u8, f64), 1>) {
    let mut copy = a.clone();
    let snapshot = copy.clone();
    for x in forall(&mut copy) {
        *x += 1;
    }
    (copy, [snapshot, a.zeros_like()], Array::full(2..a.len(), (7, -0.5)))
}

fn kernels_allocate_and_return_arrays(device: &Device) {
    for domain in [[1..4, 2..9], [0..0, 0..3]] {
        let (copy, [snapshot, zeros], full) = allocate::run(&grid(device, domain.clone())).unwrap();
        let expected = allocate(&grid(&Device::cpu(), domain));
        for (got, expected) in
            [(copy, &expected.0), (snapshot, &expected.1[0]), (zeros, &expected.1[1])]
        {
            assert_eq!((got.device(), got.domain()), (device, expected.domain()));
            assert_eq!(got.to_vec().unwrap(), expected.to_vec().unwrap());
        }
        assert_eq!((full.device(), full.domain()), (device, expected.2.domain()));
        assert_eq!(full.to_vec().unwrap(), expected.2.to_vec().unwrap());
    }
}

#[kernel]
fn exchange(a: &mut Array<i32, 1>, b: &mut Array<i32, 1>, times: usize) {
    for _ in 0..times {
        swap(a, b);
        for [i] in forall(a.domain()) {
            a[i] += b.len() as i32;
        }
    }
}

fn swaps_exchange_domains_too(device: &Device) {
    for times in 0..4 {
        agree!(
            device,
            exchange(&mut a, &mut b, times),
            a = grid(device, 2..9),
            b = grid(device, [30])
        );
    }
}

#[kernel]
fn halved(a: Array<i32, 1>) -> Array<i32, 1> {
    let mut half = Array::full([a.len() / 2], 0);
    for i in forall(0..half.len()) {
        half[i] = a[2 * i] + a[2 * i + 1];
    }
    half
}

#[kernel]
fn pyramid(mut a: Array<i32, 1>, other: Array<i32, 1>, len: usize) -> Array<i32, 1> {
    while a.len() > len {
        a = halved(a);
        if a.len() == 3 {
            return other;
        }
    }
    a
}

fn arrays_move_in_and_out(device: &Device) {
    for len in [100, 30, 6, 1] {
        agree!(device, pyramid(grid(device, [100]), grid(device, 4..6), len));
    }
}

#[kernel]
fn converge(u: &mut Array<i32, 1>, v: &mut Array<i32, 1>, rounds: &mut (u32, bool)) {
    loop {
        let (to, from) = if rounds.1 { (&mut *u, &*v) } else { (&mut *v, &*u) };
        let mut changed = false;
        for [i] in forall(from.domain()) {
            to[i] = from[i].max(from[from.domain().clamp([i], [-1])]);
            changed |= to[i] != from[i];
        }
        *rounds = (rounds.0 + 1, !rounds.1);
        if !changed {
            break;
        }
    }
}

fn a_reduction_steers_the_host_program(device: &Device) {
    agree!(
        device,
        converge(&mut u, &mut v, &mut rounds),
        u = grid(device, [50]),
        v = grid(device, [50]),
        rounds = (0, false)
    );
}

#[kernel]
fn interrupted(a: &mut Array<i32, 1>, log: &mut [u8], stage: &mut u32) {
    *a = Array::full(1..4, 5);
    *stage = 1;
    log[0] = 1;
    for x in forall(&mut *a) {
        *x += 1;
    }
    for i in forall(1..9) {
        assert!(a[i] == 6);
    }
    *stage = 2;
    log[1] = 1;
    *a = a.zeros_like();
}

fn writes_before_a_panic_are_visible(device: &Device) {
    let (mut a, mut log, mut stage) = (grid(device, [20]), [0; 2], 0);
    let error = interrupted::run(&mut a, &mut log, &mut stage).unwrap_err();
    assert_eq!(error.panic().unwrap().index(), [4]);
    assert_eq!((a.domain(), a.to_vec().unwrap()), (Domain::new(1..4), vec![6; 3]));
    assert_eq!((log, stage), ([1, 0], 1));
}

#[kernel]
fn workspace(out: &mut [usize]) {
    for i in forall(0..out.len()) {
        let mut own = Array::full([i + 1], i);
        own[i / 2] += 1;
        out[i] = own[0] + own[i];
    }
}

/// Only the host program is promised that it can allocate.
fn allocating_in_a_parallel_loop_works_or_is_refused(device: &Device) {
    let (mut out, mut expected) = ([0; 20], [0; 20]);
    workspace(&mut expected);
    match workspace::call(&mut out).on(device).run() {
        Ok(()) => assert_eq!(out, expected),
        Err(error) => assert_eq!(error.kind(), forall::ErrorKind::Unsupported, "{error}"),
    }
}

#[kernel]
fn ring(steps: usize, last: usize) -> f32 {
    let mut levels = [Array::full([5], 1.0), Array::full([5], 2.0), Array::full([4], 3.0)];
    for step in 0..steps {
        for i in forall(0..last) {
            levels[step % 3][i] += levels[step * step % 3][i] * i as f32;
        }
    }
    levels[steps % 3][3] + levels[steps % 2].len() as f32
}

fn arrays_are_chosen_at_run_time(device: &Device) {
    agree!(device, ring(7, 4));
    agree!(device, ring(2, 5));
    both_panic!(device, ring(3, 5));
}

#[kernel]
fn elu(x: &[f32]) -> f32 {
    let mut total = 0.0;
    for i in forall(0..x.len()) {
        total += x[i].max(0.0) + x[i].min(0.0).exp_m1();
        if x[i] != 0.0 {
            total += 3.0 * x[i];
        }
    }
    total
}

fn ties_are_settled_in_f32(device: &Device) {
    let mut slopes = [0.0; 100];
    elu::diff(wrt(&[0.0; 100], &mut slopes)).grad().on(device).run().unwrap();
    assert_eq!(slopes, [4.0; 100]);
}

cases! {
    ties_are_settled_in_f32, arrays_are_chosen_at_run_time,
    kernels_allocate_and_return_arrays, swaps_exchange_domains_too, arrays_move_in_and_out,
    a_reduction_steers_the_host_program, writes_before_a_panic_are_visible,
    allocating_in_a_parallel_loop_works_or_is_refused,
}
