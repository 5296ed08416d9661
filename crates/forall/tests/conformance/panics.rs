//! Messages, places and iterations of panics.

use forall::prelude::*;

use crate::oracle::{grid, noise};

const LIMIT: i32 = 3;

#[kernel]
fn fail(way: u32, n: i32, x: f32, wide: u128) {
    for i in forall(0..20) {
        let (pair, list, width) = ((n, i > 3), [x, -x], i + 2);
        if i < 6 {
            continue;
        }
        assert!(way != 0);
        assert!(way != 1 || n > LIMIT);
        assert!(way != 2, "{n} and {} and {0:+.2} {{literally}} {LIMIT}", x * 2.0);
        assert!(way != 3, "{n:>width$} {x:e} {wide:#x} {name:?} {list:?}", name = pair);
        assert!(way != 4, "{:.*} {} {}", i, x, "text", 'c',);
        assert_eq!(way == 5, false);
        assert_eq!((way == 6, x), (false, x), "in {i}");
        assert_ne!(way, 7);
        assert_ne!([way, 1], [8, 1], "{}", n as u8);
        if way == 9 {
            panic!();
        } else if way == 10 {
            panic!("{{only text}}");
        } else if way == 11 {
            unreachable!();
        } else if way == 12 {
            unreachable!("{wide}");
        } else if way == 13 {
            todo!("{:?}", i..width);
        } else if way == 14 {
            unimplemented!();
        }
        assert!(way != 15, "{}", list[i]);
        assert!(
            way != 16,
            "a message that is long enough to spread the assertion over several lines: {}",
            1 / (way - 16 + 1)
        );
        debug_assert_eq!(way == 17, false, "only with debug assertions");
    }
}

fn messages_are_those_of_std(device: &Device) {
    for way in 0..17 {
        let error = both_panic!(device, fail(way, -5, 0.1, u128::MAX - 1));
        assert_eq!(error.panic().unwrap().index(), [6]);
    }
    assert_eq!(outcome!(device, fail(17, -5, 0.1, 0)).is_some(), cfg!(debug_assertions));
    agree!(device, fail(18, -5, 0.1, 0));
}

#[kernel]
fn quoted(x: &[f32], n: i32) {
    assert!(-n > 0 && !(x[0] < x[x.len() - 1].exact::<f32>()) && [n, 1] == [0, 1]);
}

fn an_assertion_quotes_its_condition(device: &Device) {
    both_panic!(device, quoted(&[1.0], 1));
}

#[kernel]
#[rustfmt::skip]
fn spread(a: &Array<i32, 2>, x: &[i32], k: [usize; 5]) -> i32 {
    let local = [1, 2, 3];
    let sum = x[k[0]]
        + local[k[1]]
        + a
            [[k[2], 2]];
    let quotient = sum
        / k[3] as i32;
    quotient + k[4]
        .exact::<i8>() as i32
}

fn an_expression_over_several_lines_blames_the_same_one(device: &Device) {
    let ways =
        [[2, 0, 1, 1, 0], [0, 3, 1, 1, 0], [0, 0, 0, 1, 0], [0, 0, 1, 0, 0], [0, 0, 1, 1, 200]];
    for k in ways {
        both_panic!(device, spread(&grid(device, [1..3, 2..4]), &[1, 2], k));
    }
}

#[kernel]
fn two_checks(x: &[i32], first: usize, second: usize) {
    for i in forall(0..x.len()) {
        assert!(i < first || x[i] > 100, "first check at {i}");
        assert!(i < second || x[i] > 100, "second check at {i}");
    }
}

fn the_first_failing_iteration_is_reported(device: &Device) {
    let x = noise(300_000);
    for (first, second) in
        [(0, 0), (3, 2), (2, 3), (17, 16), (150_000, 149_999), (299_999, 300_000)]
    {
        let error = both_panic!(device, two_checks(&x, first, second));
        assert_eq!(error.panic().unwrap().index(), [first.min(second)]);
    }
}

#[kernel]
fn spin_after(out: &mut [u32], failing: usize, step: u32) {
    for i in forall(0..out.len()) {
        assert!(i != failing, "stopped at {i}");
        let mut k = 1_u32;
        while i > failing && k != 0 {
            k = k.wrapping_add(step);
        }
        out[i] = k;
    }
}

#[kernel]
fn spin_and_count(bins: &mut [u32; 2], x: &[u32]) {
    for i in forall(0..x.len()) {
        assert!(x[i] != 7);
        let (mut rest, mut bin) = (x[i], 0);
        while rest % 2 == 0 {
            (rest, bin) = (rest / 2, bin ^ 1);
        }
        bins[bin] += 1;
    }
}

/// An interpreter takes each later thread up to its next look at the others, so it gets fewer of them.
fn length_past(device: &Device, failing: usize) -> usize {
    if device.name().starts_with("check") { failing + 600 } else { 100_000 }
}

fn a_later_endless_iteration_does_not_hide_a_panic(device: &Device) {
    for failing in [0, 2, 21, 40_000] {
        both_panic!(
            device,
            spin_after(&mut out, failing, 2),
            out = vec![0; length_past(device, failing)]
        );
    }
    // The first thread of a group would come to the endless one next.
    let mut x = [2; 1000];
    (x[100], x[256]) = (7, 0);
    both_panic!(device, spin_and_count(&mut bins, &x), bins = [0; 2]);
}

#[kernel]
fn count_after(out: &mut [u32], way: u32, failing: usize, end: u64) {
    for i in forall(0..out.len()) {
        assert!(i != failing, "stopped at {i}");
        let mut k = out[i];
        if way == 0 {
            for trip in 0..if i > failing { end } else { 3 } {
                k = k.wrapping_mul(k) ^ trip as u32;
            }
        } else if way == 1 && i > failing {
            for trip in -1..=(end / 2) as i64 {
                k = k.wrapping_mul(k) ^ trip as u32;
            }
        } else if way == 2 && i > failing {
            for a in 0..end as u16 {
                for b in 0..end as u16 {
                    for c in 0..end as u8 {
                        k = k.wrapping_mul(k) ^ u32::from(a ^ b) ^ u32::from(c);
                    }
                }
            }
        }
        out[i] = k;
    }
}

fn a_later_endless_for_does_not_hide_a_panic(device: &Device) {
    for way in 0..3 {
        for failing in [0, 21, 40_000] {
            both_panic!(
                device,
                count_after(&mut out, way, failing, u64::MAX),
                out = vec![3; length_past(device, failing)]
            );
        }
    }
}

#[kernel]
fn sums(out: &mut [i32], start: i32, end: i32) {
    for i in forall(0..out.len()) {
        let mut sum = 60 / out[i];
        for k in start..end {
            sum = sum.wrapping_mul(3).wrapping_add(k);
        }
        for k in start..=end {
            sum = sum.wrapping_mul(3).wrapping_add(k);
        }
        out[i] = sum;
    }
}

fn a_loop_that_can_give_way_makes_all_its_trips(device: &Device) {
    for (start, end) in [(1, 0), (0, 0), (-4095, 0), (-1, 4095), (i32::MAX - 8193, i32::MAX)] {
        agree!(device, sums(&mut out, start, end), out = [1, 2, 3]);
    }
}

#[kernel]
fn spin_before(out: &mut [u32], failing: usize, trips: &[u64]) -> u32 {
    let mut total = 0;
    for i in forall(0..out.len()) {
        let (mut k, mut left) = (out[i], trips[i]);
        while left > 0 && i % 2 == 0 {
            (k, left) = (k.wrapping_mul(k) ^ left as u32, left - 1);
        }
        if i % 2 == 1 {
            for trip in 0..left {
                k = k.wrapping_mul(k) ^ trip as u32;
            }
        }
        assert!(i != failing, "stopped at {i}");
        out[i] = k;
        total ^= k;
    }
    total
}

#[kernel]
fn write_and_spin_before(out: &mut [u32], failing: usize, trips: &[u64]) {
    for i in forall(0..out.len()) {
        out[i] += 1;
        let mut k = 0_u32;
        for trip in 0..trips[i] {
            k = k.wrapping_mul(k) ^ trip as u32;
        }
        assert!(i != failing, "stopped at {i}");
        out[i] ^= k;
    }
}

#[kernel]
fn search(rows: usize, columns: usize) -> u32 {
    let mut total = 0;
    for i in forall(0..rows) {
        assert!(i != 5, "stopped at {i}");
        for j in forall(0..if i > 5 { columns } else { 1 }) {
            total ^= (j as u32).wrapping_mul(j as u32);
        }
    }
    total
}

/// The threads of a real GPU may wait for one another after a loop, and so do the iterations of an export.
#[test]
fn an_endless_iteration_does_not_keep_an_earlier_one_from_its_panic() {
    for name in ["cpu", "cpu-128", "cpu-512", "check-gpu"] {
        let device = &Device::open(name).unwrap();
        for failing in [0, 1, 2, 65] {
            let mut trips = [2; 70];
            trips[failing + 1..].fill(u64::MAX);
            both_panic!(device, spin_before(&mut out, failing, &trips), out = [3; 70]);
            both_panic!(device, write_and_spin_before(&mut out, failing, &trips), out = [3; 70]);
        }
        let mut trips = [2; 70];
        (trips[1], trips[2], trips[63], trips[66]) = (70_000, 140_000, 70_000, 70_000);
        for failing in [64, 70] {
            outcome!(device, spin_before(&mut out, failing, &trips), out = [3; 70]);
            outcome!(device, write_and_spin_before(&mut out, failing, &trips), out = [3; 70]);
        }
        both_panic!(device, search(100_000, usize::MAX));
        both_panic!(device, search(usize::MAX, 1));
    }
}

#[kernel]
fn shift(a: &mut [i32], n: usize) {
    for i in forall(0..n) {
        a[2 * i + 1] = a[i + 50];
    }
}

/// Iterations 25 and 1 would share an element, if there were one.
fn a_race_beyond_the_array_is_a_panic(device: &Device) {
    both_panic!(device, shift(&mut a, 30), a = [0; 51]);
}

#[kernel]
fn unused(x: &[i32], n: usize, divisor: i32) -> i32 {
    let mut sum = 0;
    for i in forall(0..n) {
        let _ = 7 / divisor;
        let _unread = x[i];
        if i > 50 {
            sum += x[1000];
        }
    }
    sum
}

fn checks_are_neither_dropped_nor_hoisted(device: &Device) {
    agree!(device, unused(&[], 0, 0));
    agree!(device, unused(&[0; 40], 40, 1));
    both_panic!(device, unused(&[0; 40], 40, 0));
    both_panic!(device, unused(&[0; 40], 41, 1));
    both_panic!(device, unused(&[0; 60], 60, 1));
}

#[kernel]
fn strided(out: &mut [i32], x: &[i32], stride: usize, offset: usize) {
    for i in forall(0..out.len()) {
        out[i] = x[i * stride + offset];
    }
}

fn indices_that_overflow_are_not_proved_in_bounds(device: &Device) {
    let cases =
        [(2, 1), (2, 2), (0, 65), (usize::MAX, 40), (1 << 63, 0), (1 << 59, 0), (1, usize::MAX)];
    for (stride, offset) in cases {
        outcome!(device, strided(&mut out, &noise(66), stride, offset), out = [0; 33]);
    }
}

#[kernel]
#[track_caller]
fn require(ok: bool) {
    assert!(ok, "required");
}

#[kernel]
#[track_caller]
fn require_small(x: &[i32], k: usize) {
    require(x[k] < 100);
}

#[kernel]
fn tracked(x: &[i32]) {
    for i in forall(0..3) {
        require_small(x, i);
    }
}

fn track_caller_blames_the_caller(device: &Device) {
    both_panic!(device, tracked(&[1, 200, 3]));
    both_panic!(device, tracked(&[1, 2]));
}

macro_rules! divider {
    ($name:ident) => {
        #[kernel]
        fn $name(n: i32) -> i32 {
            7 / n
        }
    };
}

divider!(divide);

/// Plain Rust blames the line that invokes the macro, which says less.
fn a_kernel_from_a_macro_blames_the_line_in_it(device: &Device) {
    let error = divide::call(0).on(device).run().unwrap_err();
    assert_eq!(error.panic().unwrap().location().line(), line!() - 10);
}

#[kernel]
fn assign(a: &mut Array<i32, 1>, s: &mut [i32], k: [usize; 6]) {
    a[k[0]] = s[k[1]];
    a[k[2]] += s[k[3]];
    (s[k[4]], a[k[5]]) = (1, 2);
}

fn the_sides_of_an_assignment_fail_in_rusts_order(device: &Device) {
    for k in [[7, 8, 0, 0, 0, 0], [0, 0, 7, 8, 0, 0], [0, 0, 0, 0, 7, 8]] {
        both_panic!(device, assign(&mut a, &mut [0], k), a = grid(device, [2]));
    }
}

const LEAF: u32 = line!() + 3;
#[kernel]
fn leaf(code: usize, failing: usize) {
    assert!(code < failing, "code {code}");
}

#[kernel]
fn branch(code: usize, failing: usize) {
    for k in forall(3..code % 10 + 4) {
        leaf(10 * code + k, failing);
    }
}

#[kernel]
fn root(failing: usize) {
    for [i, j] in forall([1..4, 2..6]) {
        branch(10 * i + j, failing);
    }
}

fn an_error_lists_iterations_and_calls(device: &Device) {
    let error = both_panic!(device, root(245));
    assert_eq!(error.panic().unwrap().index(), [2, 4, 5]);
    let file = file!();
    let expected = format!(
        "kernel panicked: code 245\n  in iteration [2, 4, 5]\n  in `leaf` at {file}:{LEAF}:5\n  \
         called from `branch` at {file}:{}:9\n  called from `root` at {file}:{}:9",
        LEAF + 6,
        LEAF + 13,
    );
    assert_eq!(error.to_string(), expected);
    assert_eq!(both_panic!(device, leaf(1, 0)).panic().unwrap().index(), [0; 0]);
}

#[kernel]
fn by_element(a: &Array<i32, 2>, forbidden: i32) {
    for x in forall(a) {
        assert!(*x != forbidden);
    }
}

fn a_loop_over_elements_reports_the_elements_index(device: &Device) {
    let a = Array::from_fn(device, [1..4, 5..9], |[i, j]| (10 * i + j) as i32).unwrap();
    let error = by_element::run(&a, 27).unwrap_err();
    assert_eq!(error.panic().unwrap().index(), [2, 7]);
}

#[kernel]
fn staged(out: &mut [i32], src: &[i32]) {
    for block in forall(0..out.len() / 8) {
        let mut tile = [0; 8];
        for k in forall(0..8) {
            tile[k] = src[8 * block + k];
        }
        for k in forall(0..8) {
            out[8 * block + k] = tile[7 - k];
        }
    }
}

fn a_panic_beside_a_barrier_leaves_the_device_usable(device: &Device) {
    let error = both_panic!(device, staged(&mut out, &noise(21)), out = [0; 32]);
    assert_eq!(error.panic().unwrap().index(), [2, 5]);
    agree!(device, staged(&mut out, &noise(32)), out = [0; 32]);
}

fn a_kernel_may_do_nothing_but_panic(device: &Device) {
    #[kernel]
    fn first<const N: usize>(x: [f32; N]) -> f32 {
        assert!(N >= 3, "it needs three axes");
        x[0]
    }

    #[kernel]
    fn each(values: &[f32]) {
        for _ in forall(values) {
            panic!("always");
        }
    }
    both_panic!(device, first([1.0; 2]));
    both_panic!(device, each(&[1.0; 2]));
}

/// The outer loop changes lengths, so it runs serially and launches the inner one.
#[kernel]
fn quotients(rows: &mut [Vec<i32>], divisors: &[i32]) {
    for row in forall(0..rows.len()) {
        let mut total = 0_i32;
        for k in forall(0..divisors.len()) {
            total = total.wrapping_add(100 / divisors[k].wrapping_sub(row as i32));
        }
        rows[row].push(total);
    }
}

fn a_loop_that_runs_serially_is_part_of_the_iteration(device: &Device) {
    let error = both_panic!(device, quotients(&mut rows, &[7, 8, 9, 2]), rows = vec![vec![]; 4]);
    assert_eq!(error.panic().unwrap().index(), [2, 3]);
}

cases! {
    a_loop_that_runs_serially_is_part_of_the_iteration,
    a_kernel_may_do_nothing_but_panic,
    messages_are_those_of_std, an_assertion_quotes_its_condition,
    a_kernel_from_a_macro_blames_the_line_in_it, the_sides_of_an_assignment_fail_in_rusts_order,
    an_expression_over_several_lines_blames_the_same_one,
    the_first_failing_iteration_is_reported, a_later_endless_iteration_does_not_hide_a_panic,
    a_later_endless_for_does_not_hide_a_panic, a_loop_that_can_give_way_makes_all_its_trips,
    a_race_beyond_the_array_is_a_panic,
    checks_are_neither_dropped_nor_hoisted, indices_that_overflow_are_not_proved_in_bounds,
    track_caller_blames_the_caller, an_error_lists_iterations_and_calls,
    a_loop_over_elements_reports_the_elements_index,
    a_panic_beside_a_barrier_leaves_the_device_usable,
}
