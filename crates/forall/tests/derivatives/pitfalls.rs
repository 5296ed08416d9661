//! Gradients that other compilers have got wrong.

use forall::prelude::*;

use crate::oracle::*;

#[kernel]
fn after_a_loop(x: &[f64]) -> f64 {
    let mut t = 2.0;
    for k in 0..x.len() {
        t += x[k];
    }
    1.0 / t
}

#[kernel]
fn long_tape(x: f64, c: f64, n: usize) -> f64 {
    let mut v = x;
    for _ in 0..n {
        v *= c;
    }
    v
}

#[kernel]
fn long_tapes(x: f64, c: f64, n: usize) -> f64 {
    let mut total = 0.0;
    for _ in forall(0..2) {
        total += 0.5 * long_tape(x, c, n);
    }
    total
}

fn loops_keep_every_trip(device: &Device) {
    let mut dx = [0.0; 3];
    after_a_loop::diff(wrt(&[1.0, 2.0, 3.0], &mut dx)).grad().on(device).run().unwrap();
    assert_eq!(dx, [-0.015625; 3]);
    for n in [0, 31, 147, 100_000] {
        let (mut dx, mut dc) = (0.0, 0.0);
        long_tape::diff(wrt(2.0, &mut dx), wrt(1.0, &mut dc), n).grad().on(device).run().unwrap();
        assert_eq!((dx, dc), (1.0, 2.0 * n as f64));
        long_tapes::diff(wrt(2.0, &mut dx), wrt(1.0, &mut dc), n).grad().on(device).run().unwrap();
        assert_eq!((dx, dc), (2.0, 4.0 * n as f64));
    }
}

#[kernel]
fn scale_thrice(a: &mut Vector, t: f64) {
    for _ in 0..3 {
        for i in forall(0..a.len()) {
            a[i] *= t;
        }
    }
}

#[kernel]
fn square(x: &Vector) -> f64 {
    x[0] * x[0]
}

fn overwritten_values_are_kept(device: &Device) {
    let (mut a, mut da, mut dt) = (vector(device, &[5.0]), vector(device, &[1.0]), 0.0);
    scale_thrice::diff(wrt(&mut a, &mut da), wrt(2.0, &mut dt)).grad().run().unwrap();
    assert_eq!((at(&a, 0), at(&da, 0), dt), (40.0, 8.0, 60.0));

    let (mut x, mut dx) = (vector(device, &[7.0]), vector(device, &[0.0]));
    let (_, tape) = square::diff(wrt(&x, &mut dx)).record().run().unwrap();
    x.assign(1.0).unwrap();
    square::diff(wrt(&x, &mut dx)).reverse(tape, 1.0).run().unwrap();
    assert_eq!(at(&dx, 0), 14.0);
}

#[kernel]
fn root_at_zero(p: f64, q: f64) -> f64 {
    let r = (p * p + q * q).sqrt();
    r * r
}

#[kernel]
fn not_taken(x: &[f64], g: &[f64]) -> f64 {
    let mut total = 0.0;
    for i in forall(0..x.len()) {
        let s = 3.0 * x[i];
        total += if g[i].is_finite() { s * g[i] } else { s };
    }
    total
}

fn zero_beats_infinity(device: &Device) {
    for (p, q) in [(0.0, 0.0), (3.0, 4.0)] {
        let (mut dp, mut dq) = (0.0, 0.0);
        root_at_zero::diff(wrt(p, &mut dp), wrt(q, &mut dq)).grad().on(device).run().unwrap();
        let (_, slope) =
            root_at_zero::diff(wrt(p, &mut 1.0), wrt(q, &mut 0.0)).jvp().on(device).run().unwrap();
        assert_close("root", &[dp, dq, slope], &[2.0 * p, 2.0 * q, 2.0 * p], 1e-15);
    }
    let (x, g, mut dx, mut dg) = ([1.0; 2], [f64::INFINITY, 2.0], [0.0; 2], [0.0; 2]);
    not_taken::diff(wrt(&x, &mut dx), wrt(&g, &mut dg)).grad().on(device).run().unwrap();
    assert_eq!((dx, dg), ([3.0, 6.0], [0.0, 3.0]));
    assert_eq!(
        not_taken::diff(wrt(&x, &mut dx), wrt(&g, &mut dg)).jvp().on(device).run().unwrap().1,
        54.0
    );
}

cases! { loops_keep_every_trip, overwritten_values_are_kept, zero_beats_infinity }
