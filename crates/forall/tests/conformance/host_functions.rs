//! Host functions, overlays and atomics.

use forall::ErrorKind;
use forall::prelude::*;

use crate::oracle::{assert_refused, noise};

#[derive(Clone, Copy, Debug, Value)]
struct Parsed {
    digits: u8,
    value: Option<f64>,
}

#[kernel(host)]
fn reversed(n: i32) -> Parsed {
    let text: String = n.to_string().chars().rev().collect();
    Parsed { digits: text.len() as u8, value: text.parse().ok() }
}

#[kernel(host)]
fn prime(k: usize) -> i32 {
    assert!(k < 4, "only four primes, not {k}");
    Vec::from([2, 3, 5, 7])[k]
}

#[kernel]
fn uses_the_host(out: &mut [f64], n: i32) {
    for step in 0..3 {
        for i in forall(0..out.len()) {
            let parsed = reversed(n + step);
            out[i] += parsed.value.unwrap_or(0.5) * f64::from(parsed.digits)
                + reversed(prime(3) * 602).value.unwrap();
        }
    }
}

#[kernel]
fn varying(out: &mut [i32]) {
    for i in forall(0..out.len()) {
        out[i] = prime(i);
    }
}

#[kernel]
fn from_memory(out: &mut [i32], k: &mut [usize]) {
    for _ in 0..2 {
        for i in forall(0..out.len()) {
            out[i] += prime(k[0]);
        }
        k[0] += 1;
    }
}

fn host_functions_fold_or_run_before_the_launch(device: &Device) {
    agree!(device, uses_the_host(&mut out, -2), out = [0.0; 19]);
    agree!(device, uses_the_host(&mut out, 98), out = [0.0; 19]);
    assert!(uses_the_host::call(&mut [], 0).code(Target::Ir).unwrap().contains("4124"));
    agree!(device, from_memory(&mut out, &mut k), out = [0; 19], k = [1]);
    assert_refused(
        varying::call(&mut [0; 2]).on(device).run(),
        ErrorKind::Unsupported,
        &["prime", "varying", "#[overlay"],
    );
}

#[kernel]
fn guarded(out: &mut [i32], k: usize) {
    for i in forall(0..out.len()) {
        out[i] = match out[i] {
            1 => prime(k),
            2 => prime(9),
            other => other + 1,
        };
    }
}

fn a_host_panic_counts_only_if_reached(device: &Device) {
    agree!(device, guarded(&mut out, 8), out = [0; 19]);
    agree!(device, guarded(&mut out, 8), out = [0; 0]);
    agree!(device, guarded(&mut out, 2), out = [0, 1, 5]);
    for (mut out, k) in [([0, 1], 8), ([0, 2], 9)] {
        let error = guarded::call(&mut out, 8).on(device).run().unwrap_err();
        assert_eq!(error.panic().unwrap().message(), format!("only four primes, not {k}"));
    }
}

#[kernel(host)]
fn ones(n: u32) -> u32 {
    format!("{n:b}").matches('1').count() as u32
}

#[overlay(ones, consistent)]
fn ones_by_counting(n: u32) -> u32 {
    n.count_ones()
}

#[kernel]
fn place(_: u32) -> u32 {
    1
}

#[overlay(place)]
fn place_anywhere(n: u32) -> u32 {
    place(n) + 10
}

#[overlay(place, on = "cpu")]
fn place_on_cpu(_: u32) -> u32 {
    20
}

#[overlay(place, on = "cuda")]
fn place_on_cuda(_: u32) -> u32 {
    30
}

#[kernel]
fn halved<T: Float>(x: T) -> T {
    x
}

#[overlay(halved)]
fn really_halved<T: Float>(x: T) -> T {
    x * T::of(0.5)
}

#[kernel]
fn overlaid(n: u32) -> ([u32; 4], f32, f64) {
    ([ones(n), ones(255), place(n), [n].map(place)[0]], halved(n as f32), halved(3.0))
}

#[kernel]
fn contested() -> u32 {
    0
}

#[overlay(contested)]
fn one_claim() -> u32 {
    1
}

#[overlay(contested)]
fn another_claim() -> u32 {
    2
}

fn the_most_specific_overlay_wins(device: &Device) {
    let place = match device.name().split(['-', ':']).next() {
        Some("cpu") => 20,
        Some("cuda") => 30,
        _ => 11,
    };
    assert_eq!(overlaid::call(7).on(device).run().unwrap(), ([3, 8, place, place], 3.5, 1.5));
    assert_eq!(place::call(7).on(device).run().unwrap(), place);
    assert_refused(
        contested::call().on(device).run(),
        ErrorKind::Unsupported,
        &["one_claim", "another_claim"],
    );
}

#[kernel]
fn exchange<T: Value + Atomic + Copy>(
    cells: &mut [[T; 4]],
    old: &mut [([T; 3], Result<T, T>)],
    x: &[T],
) {
    for i in forall(0..x.len()) {
        let [a, b, c, d] = &mut cells[i];
        old[i] = (
            [a.fetch_min(x[i]), b.fetch_max(x[i]), c.fetch_add(x[i])],
            d.compare_exchange(x[0], x[i]),
        );
    }
}

fn atomics_return_the_old_value(device: &Device) {
    agree!(
        device,
        exchange(&mut cells, &mut old, &[3, 4, -6]),
        cells = [[5; 4], [-1; 4], [-2, -2, i32::MIN, 3]],
        old = [([0; 3], Ok(0)); 3]
    );
    agree!(
        device,
        exchange(&mut cells, &mut old, &[3_u8, 200, 6]),
        cells = [[3; 4], [100; 4], [255; 4]],
        old = [([0; 3], Ok(0)); 3]
    );
    agree!(
        device,
        exchange(&mut cells, &mut old, &[0.0, f32::NAN, -6.0]),
        cells = [[5.0, 5.0, 5.0, -0.0], [0.0; 4], [f32::NAN; 4]],
        old = [([0.0; 3], Ok(0.0)); 3]
    );
}

#[kernel]
fn contend(tickets: &mut [u32], cells: &mut [i32], x: &[i32]) -> u32 {
    let mut winners = 0;
    for i in forall(0..x.len()) {
        tickets[cells[0].fetch_add(1) as usize] += 1;
        cells[1].fetch_min(x[i]);
        cells[2].fetch_max(x[i]);
        if cells[3].compare_exchange(0, 1).is_ok() {
            winners += 1;
        }
    }
    winners
}

fn iterations_may_share_an_atomic(device: &Device) {
    agree!(
        device,
        contend(&mut tickets, &mut cells, &noise(5000)),
        tickets = vec![0; 5000],
        cells = [0; 4]
    );
}

cases! {
    host_functions_fold_or_run_before_the_launch, a_host_panic_counts_only_if_reached,
    the_most_specific_overlay_wins, atomics_return_the_old_value, iterations_may_share_an_atomic,
}
