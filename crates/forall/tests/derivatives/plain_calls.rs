//! Derivatives around unmarked functions, which run just as often as in plain Rust.

use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};

use forall::ErrorKind;
use forall::prelude::*;

use crate::oracle::*;

static CALLS: AtomicUsize = AtomicUsize::new(0);

/// The tests take turns at the count.
fn counter() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}

fn calls_of<R>(run: impl FnOnce() -> R) -> usize {
    CALLS.store(0, Relaxed);
    run();
    CALLS.load(Relaxed)
}

fn weight(k: usize) -> f64 {
    CALLS.fetch_add(1, Relaxed);
    0.5 + (k as f64).sin().abs()
}

fn bucket(x: f64) -> usize {
    CALLS.fetch_add(1, Relaxed);
    (3.0 * x) as usize
}

fn hidden_sine(x: f64) -> f64 {
    x.sin()
}

fn hidden_bits(x: f64) -> u64 {
    x.to_bits()
}

fn fill(values: &mut [f64], first: usize) {
    values.iter_mut().zip(first..).for_each(|(value, k)| *value = weight(k));
}

fn largest_at(values: &[f64]) -> usize {
    CALLS.fetch_add(1, Relaxed);
    (0..values.len()).max_by(|&a, &b| values[a].total_cmp(&values[b])).unwrap()
}

fn hidden_sum(values: &[f64]) -> f64 {
    values.iter().sum()
}

/// Every mode agrees with differences, and makes the calls of the plain function.
macro_rules! runs_once {
    ($device:expr, $f:ident, $len:literal) => {{
        let (_turn, device) = (counter(), $device);
        differentiates!(device, $f, $len);
        let [x, mut dx] = [(); 2].map(|()| vector(device, &points($len)));
        let (expected, tape) =
            (calls_of(|| $f(&vector(&Device::cpu(), &points($len)))), Cell::new(None));
        let found = [
            calls_of(|| $f::diff(wrt(&x, &mut dx)).grad().run().unwrap()),
            calls_of(|| $f::diff(wrt(&x, &mut dx)).jvp().run().unwrap()),
            calls_of(|| $f::diff(wrt(&x, &mut dx)).hvp().run().unwrap()),
            calls_of(|| tape.set(Some($f::diff(wrt(&x, &mut dx)).record().run().unwrap().1))),
        ];
        let tape = tape.take().unwrap();
        let reversing = calls_of(|| $f::diff(wrt(&x, &mut dx)).reverse(tape, 1.0).run().unwrap());
        assert!(expected > 0);
        assert_eq!((found, reversing), ([expected; 4], 0), stringify!($f));
    }};
}

/// Those that run plain calls in a `forall`.
fn cpus() -> [Device; 2] {
    ["cpu", "check"].map(|name| Device::open(name).unwrap())
}

#[kernel]
fn on_the_host(x: &Vector) -> f64 {
    let mut total = 0.0;
    for step in 0..3 {
        let scale = weight(step) * x[bucket(x[step])];
        for i in forall(0..x.len()) {
            total += (scale * x[i]).sin();
        }
    }
    total
}

#[kernel]
fn stepping(x: &Vector) -> f64 {
    let mut v = x.clone();
    for step in checkpointed(3..20_i8, 2) {
        let rate = if step % 4 == 0 { 1.0 } else { weight(step as usize) };
        weight(0);
        for i in forall(0..v.len()) {
            v[i] += 0.1 * (rate * v[i]).cos();
        }
    }
    v[0] * v[3]
}

#[kernel]
fn scaled(values: &mut [f64], by: usize) {
    for k in 0..2 {
        values[k] *= weight(by + k);
    }
}

#[adjoint(scaled)]
fn scaled_adjoint(_: &mut [f64], by: usize, shadow: &mut [f64], _: &mut usize) {
    for k in 0..2 {
        shadow[k] *= 0.5 + ((by + k) as f64).sin().abs();
    }
}

#[kernel]
fn with_adjoints(x: &Vector) -> f64 {
    let mut v = x.clone();
    scaled(v.as_mut_slice(), 9);
    for step in checkpointed(0..7, 2) {
        scaled(v.as_mut_slice(), step);
        v[1] = (v[0] * v[1]).sin() + v[2];
    }
    v[0] * v[1]
}

fn calls_of_the_host_program_run_once(device: &Device) {
    runs_once!(device, on_the_host, 9);
    runs_once!(device, stepping, 9);
    runs_once!(device, with_adjoints, 4);
}

#[kernel]
fn refilled(x: &Vector) -> f64 {
    let (mut v, mut w) = (x.clone(), x.zeros_like());
    for step in checkpointed(0..6, 2) {
        fill(&mut w.as_mut_slice()[1..4], step);
        let top = v[largest_at(v.as_slice())];
        for i in forall(0..v.len()) {
            v[i] += 0.1 * (w[i] * v[i] * top).sin();
        }
    }
    v[1] * v[2]
}

/// The array is varied only after the first call, and is not read after the second.
#[kernel]
fn borrowed_before_and_after(x: &Vector) -> f64 {
    let mut w = x.zeros_like();
    fill(w.as_mut_slice(), 0);
    let mut total = 0.0;
    for i in forall(0..x.len()) {
        w[i] *= x[i];
        total += w[i] * w[i];
    }
    fill(w.as_mut_slice(), 5);
    total
}

fn borrows_of_the_host_program_run_once(device: &Device) {
    runs_once!(device, refilled, 6);
    runs_once!(device, borrowed_before_and_after, 6);
}

#[kernel]
fn with_rows(x: &Vector) -> f64 {
    let (mut rows, mut total) = (Array::full([3 * x.len()], 0.0), 0.0);
    for i in forall(0..x.len()) {
        let mut own = [0.0; 4];
        fill(&mut own, i);
        fill(&mut rows.as_mut_slice()[3 * i..3 * (i + 1)], 2 * i);
        own[i % 4] *= x[i];
        total += (own[0] * own[1] * own[2] * rows[3 * i + 1] * x[i]).sin();
    }
    total
}

#[test]
fn borrows_in_a_forall_run_once() {
    cpus().iter().for_each(|device| runs_once!(device, with_rows, 11));
}

#[kernel]
fn through_a_read(x: &Vector) -> f64 {
    hidden_sum(x.as_slice())
}

#[kernel]
fn through_a_write(x: &Vector) -> f64 {
    let mut v = x.clone();
    fill(&mut v.as_mut_slice()[..1], 0);
    v[0] * v[1]
}

#[kernel]
fn through_a_later_trip(x: &Vector) -> f64 {
    let (mut v, mut total) = (x.zeros_like(), 0.0);
    for i in 0..x.len() {
        total += hidden_sum(v.as_slice());
        v[i] = x[i];
    }
    total
}

#[test]
fn a_derivative_through_a_borrow_is_refused() {
    let [x, mut dx] = [(); 2].map(|()| vector(&Device::cpu(), &points(3)));
    let refused =
        |result, name| assert_refused::<f64>(result, ErrorKind::Unsupported, &[name, "#[kernel]"]);
    refused(through_a_read::diff(wrt(&x, &mut dx)).grad().run(), "hidden_sum");
    refused(through_a_write::diff(wrt(&x, &mut dx)).grad().run(), "fill");
    refused(through_a_later_trip::diff(wrt(&x, &mut dx)).grad().run(), "hidden_sum");
}

#[kernel]
fn weighted(x: &Vector) -> f64 {
    let mut total = 0.0;
    for i in forall(0..x.len()) {
        total += (weight(i) * x[i]).sin() * x[bucket(x[i])];
    }
    total
}

/// Nothing tells ahead of the loop how many calls it makes.
#[kernel]
fn searching(x: &Vector) -> f64 {
    let mut total = 0.0;
    for [i, j] in forall([x.len(), 2]) {
        let (mut k, mut value) = (i + j, x[i]);
        while weight(k) < 1.45 {
            value = (value * weight(k + 7)).sin();
            k += 1;
        }
        total += value;
    }
    total
}

#[kernel]
fn stepping_in_parallel(x: &Vector) -> f64 {
    let mut v = x.clone();
    for step in checkpointed(0..9, 2) {
        for i in forall(0..v.len()) {
            v[i] += 0.1 * (weight(step * i) * v[i]).cos();
        }
    }
    v[0] * v[3]
}

#[test]
fn calls_in_a_forall_run_once() {
    for device in &cpus() {
        runs_once!(device, weighted, 70);
        runs_once!(device, searching, 9);
        runs_once!(device, stepping_in_parallel, 9);
    }
}

#[test]
fn the_results_count_towards_the_tape() {
    let _turn = counter();
    for device in &cpus() {
        let [x, mut dx] = [1.0, 0.0].map(|value| vector(device, &[value; 4096]));
        let limited = weighted::diff(wrt(&x, &mut dx)).tape_limit(20_000).grad().run();
        assert_refused(limited, ErrorKind::Memory, &["limit is 20000"]);
        assert_eq!(dx.to_vec().unwrap(), [0.0; 4096]);
        let (_, tape) = weighted::diff(wrt(&x, &mut dx)).record().run().unwrap();
        // The copy of `x`, and two results for each iteration.
        assert!((3 * 8 * 4096..4 * 8 * 4096).contains(&tape.bytes()), "{tape:?}");
    }
}

#[kernel]
fn through_a_result(x: f64) -> f64 {
    2.0 * hidden_sine(x)
}

#[kernel]
fn through_bits(x: f64) -> f64 {
    f64::from_bits(hidden_bits(x))
}

#[kernel]
fn sine(x: f64) -> f64 {
    hidden_sine(x)
}

#[derivative(sine)]
fn sine_rule(x: f64, dx: f64) -> f64 {
    hidden_sine(x + std::f64::consts::FRAC_PI_2) * dx
}

#[kernel]
fn ruled(x: &[f64]) -> f64 {
    let mut total = 0.0;
    for i in forall(0..x.len()) {
        total += sine(x[i]);
    }
    total
}

#[test]
fn a_derivative_through_a_result_needs_a_rule() {
    let (words, mut dx) = (["hidden_sine", "#[kernel]", "#[derivative]", "plain_calls.rs"], 1.0);
    assert_refused(
        through_a_result::diff(wrt(1.0, &mut dx)).grad().run(),
        ErrorKind::Unsupported,
        &words,
    );
    assert_refused(
        through_a_result::diff(wrt(1.0, &mut dx)).jvp().run(),
        ErrorKind::Unsupported,
        &words,
    );
    assert_refused(
        through_bits::diff(wrt(1.0, &mut dx)).grad().run(),
        ErrorKind::Unsupported,
        &["hidden_bits"],
    );

    let (x, mut dx) = (points(5), vec![0.0; 5]);
    assert_checks(ruled::diff(wrt(&x[..], &mut dx[..])));
    // The rule's own slope leads through a call.
    assert_refused(
        ruled::diff(wrt(&x[..], &mut dx[..])).hvp().run(),
        ErrorKind::Unsupported,
        &words,
    );
}

#[test]
fn a_gpu_and_an_export_name_the_call() {
    let gpu = Device::open("check-gpu").unwrap();
    let [x, mut dx] = [(); 2].map(|()| vector(&gpu, &points(5)));
    let words = ["weight", "#[kernel]", "plain_calls.rs"];
    assert_refused(weighted::call(&x).run(), ErrorKind::Unsupported, &words);
    assert_refused(weighted::diff(wrt(&x, &mut dx)).grad().run(), ErrorKind::Unsupported, &words);
    assert_refused(on_the_host::call(&x).code(Target::StableHlo), ErrorKind::Unsupported, &words);
    let plan = on_the_host::call(&x).explain().unwrap();
    assert!(plan.contains("plain call of") && plan.contains("weight` at"), "{plan}");
}

cases!(calls_of_the_host_program_run_once, borrows_of_the_host_program_run_once);
