//! Closures, subslices, iterators and scratch vectors.

use forall::ErrorKind;
use forall::prelude::*;

use crate::oracle::{assert_refused, grid, noise};

#[kernel]
fn twice(mut f: impl FnMut(i32) -> i32, x: i32) -> i32 {
    let once = f(x);
    f(once)
}

#[kernel]
fn square(x: i32) -> i32 {
    x * x
}

#[kernel]
fn closures(out: &mut [[i32; 6]], x: &[i32]) {
    for i in forall(0..x.len()) {
        let (mut calls, mut offset) = (0, x[i]);
        let frozen = move |y: i32| y + offset;
        offset += 100;
        let mut counting = |y: i32| {
            calls += 1;
            if y < 0 {
                return -y;
            }
            y + calls
        };
        let counted = counting(1) + twice(&mut counting, x[i]);
        let nested = |a: i32| twice(|b| frozen(a) * b, 1);
        out[i] =
            [counted, calls, nested(2), offset, twice(square, x[i] % 9), twice(i32::abs, x[i])];
    }
}

#[kernel]
fn own_state(mut n: i32) -> [i32; 3] {
    let mut next = move || {
        n += 1;
        n
    };
    [next(), next(), n]
}

#[kernel]
fn tables<const N: usize>(k: usize) -> (usize, usize) {
    let mut sum = 0;
    let table: [usize; N] = std::array::from_fn(|i| {
        sum += i * k;
        sum
    });
    (table.map(|x| x + sum)[k], sum)
}

fn closures_capture_as_in_rust(device: &Device) {
    agree!(device, closures(&mut out, &noise(37)), out = [[0; 6]; 37]);
    assert_refused(
        own_state::call(1).on(device).run(),
        ErrorKind::Unsupported,
        &["`move` closure"],
    );
    agree!(device, tables::<4>(3));
    agree!(device, tables::<100>(77));
}

#[kernel]
fn each_prefix(x: &[i32], mut visit: impl FnMut(usize, &[i32])) {
    for last in 0..x.len() {
        visit(last, &x[..=last]);
    }
}

#[kernel]
fn applied<T, F: Fn(T) -> i32>(f: F, x: T) -> i32 {
    f(x)
}

struct Pairs;

#[kernel]
impl Pairs {
    fn of_ends(x: &[i32], f: impl Fn((i32, &i32)) -> i32) -> i32 {
        f((x[0], &x[x.len() - 1]))
    }
}

/// Each body needs the types of its parameters, which only the callee's bounds tell.
#[kernel]
fn unannotated(x: &[i32]) -> [i32; 5] {
    let mut total = 0;
    each_prefix(x, |last, prefix| total += prefix[last] * prefix.len() as i32);
    let distances: [usize; 3] = std::array::from_fn(|k| k.abs_diff(1));
    [
        total,
        twice(|y| y.pow(2), x[1]),
        applied(|pair| pair.1.abs(), (x[0], x[1])),
        Pairs::of_ends(x, |ends| ends.0 - ends.1),
        distances[2] as i32,
    ]
}

fn closures_take_their_types_from_the_callee(device: &Device) {
    assert_eq!(unannotated::call(&[5, -2, 3]).on(device).run().unwrap(), [10, 16, 2, 2, 1]);
}

#[kernel]
fn digest(x: &[i32]) -> i32 {
    x.iter().fold(x.len() as i32, |hash, x| hash.wrapping_mul(31).wrapping_add(*x))
}

#[kernel]
fn cut(way: u8, x: &mut [i32], a: usize, b: usize) -> i32 {
    match way {
        0 => digest(&x[a..b]),
        1 => digest(&x[a..=b]),
        2 => digest(&x[a..][..b]),
        3 => digest(&[1, 2, 3, 4][..=a]) + x[a..][b],
        4 => {
            let (left, right) = x.split_at_mut(a);
            left.copy_from_slice(&right[..b]);
            right[b..].fill(9);
            0
        }
        5 => {
            x.swap(a, b);
            x.first().unwrap() - x.last().unwrap()
        }
        6 => x
            .windows(a)
            .map(digest)
            .chain(x.chunks(b).rev().map(digest))
            .fold(0, |a, b| a / 2 + b / 2),
        _ => {
            for (k, chunk) in x.chunks_exact_mut(a).enumerate() {
                chunk[b] = k as i32;
            }
            digest(if a < b { &x[..1] } else { &x[1..] })
        }
    }
}

fn subslices_and_their_panics(device: &Device) {
    for way in 0..8 {
        for (a, b) in [
            (0, 0),
            (2, 2),
            (1, 3),
            (3, 1),
            (2, 5),
            (5, 5),
            (6, 2),
            (7, 6),
            (1, 0),
            (1, usize::MAX),
        ] {
            outcome!(device, cut(way, &mut x, a, b), x = noise(5));
        }
    }
}

#[kernel]
fn rows(a: &mut Array<i32, 2>, sums: &mut [i32]) {
    let [height, width] = a.shape();
    for i in forall(0..height) {
        sums[i] = digest(&a.as_slice()[i * width..][..width]);
    }
    for i in forall(0..height) {
        let row = &mut a.as_mut_slice()[i * width..(i + 1) * width];
        let (mut low, mut high) = (0, 0);
        for x in row.iter_mut() {
            let side = if *x < 0 { &mut low } else { &mut high };
            *side += *x;
            *x = low + 2 * high;
        }
    }
}

fn arrays_are_slices_in_row_major_order(device: &Device) {
    agree!(device, rows(&mut a, &mut sums), a = grid(device, [2..21, 3..8]), sums = [0; 19]);
}

/// Runs each chain in every iteration of a parallel loop, on slices of many lengths.
macro_rules! chains {
    ($case:ident($x:ident, $n:ident): $($name:ident = $chain:expr;)*) => {
        $(#[kernel]
        fn $name(out: &mut [i64], all: &[i32]) {
            for i in forall(0..out.len()) {
                let ($x, $n) = (&all[i..i + i % 8], i % 5);
                let _ = ($x, $n);
                for item in $chain {
                    if item as i64 % 7 == 3 {
                        continue;
                    }
                    out[i] = out[i].wrapping_mul(131).wrapping_add(item as i64 + 1);
                    if item as i64 % 11 == 5 {
                        break;
                    }
                }
            }
        })*

        fn $case(device: &Device) {
            $(agree!(device, $name(&mut out, &noise(50)), out = [0; 40]);)*
        }
    };
}

chains! { indexed_adaptors(x, n):
    stepped = (-9..n as i32).step_by(n + 1).rev().skip(1);
    to_the_top = (250..=255_u8).rev().step_by(n + 1).chain((-128..=127_i8).step_by(50).map(|k| k as u8));
    numbered = x.iter().enumerate().skip(n).rev().take(3).map(|(k, x)| k as i32 * x);
    zipped = x.iter().zip(1..).zip(x.iter().skip(n).cloned()).map(|((a, k), b)| a * k - b);
    zipped_back = x.iter().zip(0..n).rev().enumerate().map(|(j, (a, k))| a * (k + 2 * j) as i32);
}

chains! { pushed_adaptors(x, n):
    filtered = x.iter().copied().filter(|x| x % 2 == 0).rev().enumerate().skip(1).map(|(k, x)| x + k as i32);
    joined = x.iter().chain(&[1, 2, 4]).step_by(n + 1).take(3).copied();
    flattened = (0..n).flat_map(|a| (a..n).map(move |b| a * 10 + b)).zip(x).map(|(a, b)| a as i32 + b);
    cut_short = x.iter().filter_map(|&x| u8::try_from(x).ok()).take_while(|&x| x < 50).chain([8, 9]);
    endless = (n..).filter(|k| k % 3 == 0).take(x.len());
}

#[kernel]
#[allow(clippy::double_ended_iterator_last)]
fn consumers(x: &[i32]) -> ([Option<i32>; 6], [usize; 3], [bool; 3], f32, i64) {
    let mut visits = 0;
    let any = x.iter().any(|&x| {
        visits += 1;
        x > 20
    });
    x.iter().for_each(|_| visits += 100);
    (
        [
            x.iter().copied().min(),
            x.iter().max().copied(),
            x.iter().map(|x| x + 1).last(),
            x.iter().copied().reduce(|a, b| a - b),
            x.iter().rev().find(|x| **x < 0).copied(),
            x.iter().copied().skip(2).next(),
        ],
        [
            visits,
            x.iter().filter(|x| **x > 0).count(),
            x.iter().position(|x| x % 3 == 0).unwrap_or(99),
        ],
        [any, x.iter().all(|x| *x != 0), x.contains(&5)],
        x.iter().map(|&x| x as f32).sum(),
        x.iter().take(4).map(|&x| i64::from(x)).product::<i64>(),
    )
}

#[kernel]
fn narrow_sum(x: &[u8]) -> u8 {
    x.iter().sum()
}

/// Rust would also divide by the items that `take` leaves out.
#[kernel]
fn passed_over(x: &[i32], n: usize) -> i32 {
    x.iter().map(|x| 60 / x).take(n).rev().sum()
}

fn consumers_agree(device: &Device) {
    for len in [0, 1, 3, 20] {
        agree!(device, consumers(&noise(len)));
    }
    assert_eq!(outcome!(device, narrow_sum(&[200, 56])).is_some(), cfg!(debug_assertions));
    assert_refused(
        passed_over::call(&[1, 2, 0], 2).on(device).run(),
        ErrorKind::Unsupported,
        &["reverse"],
    );
}

#[kernel]
fn scratch(out: &mut [i32], x: &[i32], n: usize) {
    let mut shared = vec![1; n + 1];
    for k in forall(0..n) {
        shared[k] += x[k];
    }
    for i in forall(0..out.len()) {
        let mut own = vec![(x[i], 0_u8); n];
        for k in 1..own.len() {
            own[k].0 += own[k - 1].0 + shared[k];
        }
        own[i % 3].1 += 1;
        out[i] = own.iter().map(|&(sum, mark)| sum * i32::from(mark + 1)).sum::<i32>()
            + digest(&shared) / 2;
    }
}

#[kernel]
fn double_buffered(out: &mut [i32], n: usize) {
    for i in forall(0..out.len()) {
        let (mut now, mut next) = (vec![1; n], vec![0; n]);
        for _ in 0..i % 4 {
            for k in 0..n {
                next[k] = now[(k + 1) % n] + now[k] + (i * k) as i32;
            }
            std::mem::swap(&mut now, &mut next);
        }
        out[i] = digest(&now);
    }
}

fn vectors_are_scratch(device: &Device) {
    for n in [3, 30] {
        agree!(device, scratch(&mut out, &noise(37), n), out = [0; 37]);
    }
    agree!(device, double_buffered(&mut out, 5), out = [0; 37]);
    both_panic!(device, scratch(&mut out, &noise(37), 2), out = [0; 37]);
}

#[kernel]
fn count_from(start: i8, n: usize) -> i32 {
    let mut total = 0;
    for k in (start..).take(n) {
        total += k as i32;
    }
    total
}

fn an_open_range_overflows_as_in_rust(device: &Device) {
    for (start, n) in [(120, 7), (120, 8), (120, 20), (-128, 255), (-128, 256), (127, 0)] {
        // Rust blames a line of its own library, so only the outcomes are compared.
        let plain = std::panic::catch_unwind(|| count_from(start, n));
        assert_eq!(count_from::call(start, n).on(device).run().ok(), plain.ok());
    }
}

fn extremes_break_ties_as_in_std(device: &Device) {
    #[kernel]
    fn extremes(x: &[f32], keys: &mut u32) -> [Option<usize>; 4] {
        let numbered = || x.iter().enumerate();
        let mut key = |value: f32| {
            *keys += 1;
            (value as i32).abs()
        };
        [
            numbered().min_by(|a, b| a.1.total_cmp(b.1)).map(|found| found.0),
            numbered().max_by(|a, b| a.1.partial_cmp(b.1).unwrap()).map(|found| found.0),
            (0..x.len()).min_by_key(|&k| key(x[k])),
            numbered().max_by_key(|pair| (key(*pair.1), pair.0 / 4)).map(|found| found.0),
        ]
    }
    for x in [&[][..], &[2.0], &[1.0, -3.0, 3.0, -3.0, -1.0, 3.0, 2.0]] {
        agree!(device, extremes(x, &mut keys), keys = 0);
    }
    both_panic!(device, extremes(&[1.0, f32::NAN], &mut 0));
}

fn any_float_has_sums_and_products(device: &Device) {
    #[kernel]
    fn totals<T: Float>(x: &[T]) -> [T; 4] {
        [x.iter().sum(), x.iter().copied().sum(), x.iter().product(), x.iter().copied().product()]
    }
    agree!(device, totals(&[1.5_f32, 4.0]));
}

cases! {
    extremes_break_ties_as_in_std, any_float_has_sums_and_products,
    an_open_range_overflows_as_in_rust, closures_take_their_types_from_the_callee,
    closures_capture_as_in_rust, subslices_and_their_panics, arrays_are_slices_in_row_major_order,
    indexed_adaptors, pushed_adaptors, consumers_agree, vectors_are_scratch,
}
