//! Reductions into variables, and accumulations into arrays.

use forall::ErrorKind;
use forall::prelude::*;

use crate::oracle::{assert_refused, grid, noise};

const LENGTHS: [usize; 5] = [0, 1, 7, 67, 40_003];

#[kernel]
fn integers(x: &[i32]) -> ([i32; 9], (u8, i128, u64), [bool; 3]) {
    let (mut sum, mut difference, mut spelled, mut mirrored, mut product) = (1, 2, 3, 4, 5);
    let (mut and, mut or, mut low, mut high) = (-1, 256, 50, -500);
    let (mut xor, mut wide, mut hash) = (9_u8, 1_i128 << 100, 3_u64);
    let (mut all, mut any, mut odd) = (true, false, false);
    for i in forall(0..x.len()) {
        sum += x[i];
        difference -= x[i];
        spelled = spelled + x[i];
        mirrored = x[i] + mirrored;
        product *= if i < 9 { x[i] % 3 | 1 } else { -1 };
        and &= x[i] | 0x55;
        or |= x[i] & 0x33;
        low = x[i].min(low);
        if i % 3 == 0 {
            high = high.max(x[i]);
        }
        xor ^= x[i] as u8;
        wide += (x[i] as i128) << 60;
        hash = hash.wrapping_mul(x[i] as u64 | 1);
        all &= x[i] < 60;
        any |= x[i] == 5;
        odd ^= x[i] > 0;
    }
    (
        [sum, difference, spelled, mirrored, product, and, or, low, high],
        (xor, wide, hash),
        [all, any, odd],
    )
}

fn every_operator_reduces_integers(device: &Device) {
    for len in LENGTHS {
        agree!(device, integers(&noise(len)));
    }
}

#[kernel]
fn widen<T: Float>(bounds: &mut (T, T), x: T) {
    *bounds = (bounds.0.min(x), bounds.1.max(x));
}

#[kernel]
fn floats<T: Float>(x: &[T], sum: &mut T) -> ((T, T), [T; 2]) {
    let (mut bounds, mut rest) = ((T::zero() / T::zero(), -T::one()), [-T::zero(), T::one()]);
    for &x in forall(x) {
        widen(&mut bounds, x);
        *sum += x;
        rest[0] -= x;
        rest[1] *= if x < T::zero() { -T::one() } else { T::one() };
    }
    (bounds, rest)
}

fn floats_reduce_through_fields_and_calls(device: &Device) {
    for len in LENGTHS {
        let x: Vec<f32> = noise(len).into_iter().map(|x| x as f32 + 0.5).collect();
        agree!(device, floats(&x, &mut sum), sum = -0.0);
    }
    for x in [[f64::NAN, 2.0], [2.0, f64::NAN], [f64::NAN; 2], [f64::INFINITY; 2], [0.0; 2]] {
        agree!(device, floats(&x.repeat(20), &mut sum), sum = 1.0);
    }
}

#[kernel]
fn narrow(x: &[i8], start: i8, factor: u8) -> (i8, u8) {
    let (mut sum, mut product) = (start, 1);
    for i in forall(0..x.len()) {
        sum += x[i];
        product *= factor;
    }
    (sum, product)
}

fn a_total_that_does_not_fit_overflows(device: &Device) {
    agree!(device, narrow(&[1; 127], 0, 1));
    agree!(device, narrow(&[1; 255], -128, 0));
    agree!(device, narrow(&[-1; 7], -121, 2));
    for (x, factor) in
        [(&[1; 128][..], 1), (&[1; 256], 1), (&[-1; 129], 1), (&[0; 8], 2), (&[0; 64], 16)]
    {
        assert_eq!(outcome!(device, narrow(x, 0, factor)).is_some(), cfg!(debug_assertions));
    }
}

#[kernel]
fn cancel(x: &[i64], start: u64) -> (i64, u64, u8) {
    let (mut sum, mut left, mut product) = (0, start, 0_u8);
    for i in forall(0..x.len()) {
        sum += x[i];
        left -= x[i].abs_diff(0);
        product *= 200;
    }
    (sum, left, product)
}

fn a_reduction_that_no_order_overflows_succeeds(device: &Device) {
    agree!(device, cancel(&[i64::MAX / 20, i64::MIN / 20].repeat(20), u64::MAX));
}

#[kernel]
fn countdown(mut left: u64, a: &Array<i32, 2>) -> u64 {
    for i in forall(0..a.shape()[0]) {
        left -= 1;
        for j in 0..a.shape()[1] {
            for _ in forall(0..a[[i, j]].rem_euclid(3) as usize) {
                left -= 2;
            }
        }
    }
    left
}

fn a_reduction_spans_inner_loops(device: &Device) {
    agree!(device, countdown(u64::MAX, &grid(device, [33, 9])));
    // Which of the two updates is blamed depends on the order.
    let overflow = countdown::run(40, &grid(device, [33, 9])).err();
    let message = overflow.as_ref().map(|error| error.panic().unwrap().message());
    assert_eq!(message, cfg!(debug_assertions).then_some("attempt to subtract with overflow"));
}

#[kernel]
fn scatter(
    sums: &mut [(f32, u32)],
    highs: &mut Array<i32, 2>,
    bits: &mut [u8],
    x: &[i32],
) -> [i64; 4] {
    let mut local = [5; 4];
    for i in forall(0..x.len()) {
        let k = (x[i] + 60) as usize * 997 % sums.len();
        sums[k].0 += x[i] as f32;
        sums[k].1 += 1;
        highs[[1 + k % 2, i % 3]] = highs[[1 + k % 2, i % 3]].max(x[i]);
        bits[k] ^= i as u8;
        local[k % 4] -= x[i] as i64;
    }
    local
}

fn accumulations_work_at_any_size(device: &Device) {
    for (bins, len) in [(1, 0), (1, 67), (5, 40_003), (100_000, 67), (100_000, 40_003)] {
        agree!(
            device,
            scatter(&mut sums, &mut highs, &mut bits, &noise(len)),
            sums = vec![(1.0, 2); bins],
            highs = grid(device, [1..3, 0..3]),
            bits = vec![1; bins]
        );
    }
}

#[kernel]
fn mixed(a: &mut [i32], keys: &[i32]) {
    for i in forall(0..keys.len()) {
        a[(keys[i] & 3) as usize] += a[4];
        a[5 + (keys[i] & 1) as usize] |= 1 << (i % 30);
        a[7 + i] = keys[i];
    }
}

fn an_accumulated_array_may_be_used_in_other_ways(device: &Device) {
    for len in LENGTHS {
        agree!(device, mixed(&mut a, &noise(len)), a = noise(len + 7));
    }
}

#[kernel]
fn count(bins: &mut [u8], keys: &[usize]) {
    for i in forall(0..keys.len()) {
        bins[keys[i]] += 1;
    }
}

fn accumulations_are_checked(device: &Device) {
    agree!(device, count(&mut bins, &[1; 250]), bins = [0, 5]);
    assert_eq!(
        outcome!(device, count(&mut bins, &[1; 251]), bins = [0, 5]).is_some(),
        cfg!(debug_assertions)
    );
    assert_eq!(
        outcome!(device, count(&mut bins, &[1; 65_536]), bins = [0, 0]).is_some(),
        cfg!(debug_assertions)
    );
    both_panic!(device, count(&mut bins, &[0, 1, 2, 0]), bins = [0, 0]);
}

fn an_update_by_a_constant_zero_is_still_an_update(device: &Device) {
    #[kernel]
    fn times(a: u32, b: u32) -> u32 {
        a.wrapping_mul(b)
    }

    #[kernel]
    fn clear(masks: &mut [u32], products: &mut [u32], values: &[u32]) -> (u32, u32, u32, bool) {
        let (zero, mut mask, mut mixed, mut product, mut all) = (0, 7, 7, 3, true);
        for i in forall(0..values.len()) {
            mask &= 0;
            mixed &= values[i];
            mixed = zero & mixed;
            product = times(product, zero);
            all &= false;
            masks[0] &= zero;
            products[1] = times(products[1], values[i] * 0);
        }
        (mask, mixed, product, all)
    }
    for values in [&[][..], &[5; 70]] {
        agree!(device, clear(&mut masks, &mut products, values), masks = [9, 9], products = [9, 9]);
    }
}

macro_rules! not_reductions {
    ($($case:ident: |$total:ident, $x:ident| $body:block)*) => {$(
        fn $case(device: &Device) {
            #[kernel]
            fn update(values: &mut [i32]) -> i32 {
                let mut $total = 1;
                for $x in forall(values) $body
                $total
            }
            let mut values = [1, 2, 3];
            let result = update::call(&mut values).on(device).run();
            assert_refused(result, ErrorKind::Unsupported, &["`total`", file!()]);
            assert_eq!(values, [1, 2, 3]);
        }
    )*};
}

not_reductions! {
    a_plain_write_is_refused: |total, x| { total = *x; }
    a_conditional_write_is_refused: |total, x| { if *x > total { total = *x; } }
    a_read_under_reduction_is_refused: |total, x| { total += *x; *x = total; }
    mixed_operators_are_refused: |total, x| { total += *x; total *= 2; }
    subtracting_the_variable_is_refused: |total, x| { total = *x - total; }
    using_the_variable_twice_is_refused: |total, x| { total += total + *x; }
    division_is_refused: |total, x| { total /= *x; }
}

cases! {
    every_operator_reduces_integers, floats_reduce_through_fields_and_calls,
    a_total_that_does_not_fit_overflows, a_reduction_spans_inner_loops,
    a_reduction_that_no_order_overflows_succeeds,
    accumulations_work_at_any_size, an_accumulated_array_may_be_used_in_other_ways,
    an_update_by_a_constant_zero_is_still_an_update,
    accumulations_are_checked, a_plain_write_is_refused, a_conditional_write_is_refused,
    a_read_under_reduction_is_refused, mixed_operators_are_refused,
    subtracting_the_variable_is_refused, using_the_variable_twice_is_refused, division_is_refused,
}
