//! Tuples, local arrays, constants, patterns, generics and calls.

use forall::prelude::*;

use crate::oracle::noise;

#[kernel]
fn patterns((a, [b, c]): (i32, [i32; 2]), &d: &i32) -> [i32; 8] {
    let [first, .., last] = [a, b, c, d];
    let [_, _, third, _] = [a, b, c, d];
    let (mut x, _, mut y) = (first, (), last);
    (x, y) = (y, x + y);
    let mut list = [0; 3];
    [list[2], _, list[0]] = [x, 5, y];
    (list[1], ..) = (third, 1, 2);
    let late;
    if a > b {
        late = 1;
    } else {
        late = 2;
    }
    let x = {
        let x = x * 2;
        x + 1
    };
    let mut pair = (a, (b, c));
    let (left, (_, right)) = &mut pair;
    *left += *right;
    let (ref mut inner, _) = pair.1;
    *inner -= 1;
    [x, y, list[0], list[1], list[2], late, pair.0, pair.1.0]
}

fn patterns_bind_and_assign(device: &Device) {
    agree!(device, patterns((1, [20, 300]), &4000));
    agree!(device, patterns((7, [-2, 5]), &0));
}

#[kernel]
fn bump(counter: &mut usize) -> usize {
    *counter += 1;
    *counter
}

#[kernel]
fn order(mut n: usize) -> ([usize; 8], usize, (usize, usize)) {
    let mut list = [0; 8];
    list[bump(&mut n)] = bump(&mut n);
    list[bump(&mut n)] += 10 * bump(&mut n);
    let sum = n + bump(&mut n) + n;
    let copy = list;
    list[0] = 99;
    (copy, sum + list[0], (n, bump(&mut n)))
}

fn operands_are_evaluated_in_rusts_order(device: &Device) {
    agree!(device, order(0));
}

#[kernel]
fn comparisons(a: (i32, f32), b: (i32, f32)) -> [bool; 6] {
    [a == b, a != b, a < b, a >= b, [a.0, 1] == [b.0, 1], [a.1, 1.0] <= [b.1, 0.0]]
}

fn tuples_and_arrays_compare(device: &Device) {
    for b in [(1, 2.0), (1, 3.0), (0, 9.0), (1, f32::NAN), (2, f32::NAN)] {
        agree!(device, comparisons((1, 2.0), b));
    }
}

#[kernel]
fn scratch<const N: usize>(out: &mut [i32], x: &[i32]) {
    for i in forall(0..x.len()) {
        let mut local = [1; N];
        for k in 0..i % 7 {
            local[(i * 31 + k * k) % N] += x[i];
        }
        let copy = local;
        local[i * 31 % N] = -1;
        out[i] = copy[i * 31 % N] + 3 * local[(i * 31 + 1) % N] + local[N - 1];
    }
}

fn local_arrays_of_any_size_are_private(device: &Device) {
    agree!(device, scratch::<1>(&mut out, &noise(37)), out = [0; 37]);
    agree!(device, scratch::<5>(&mut out, &noise(37)), out = [0; 37]);
    agree!(device, scratch::<300>(&mut out, &noise(37)), out = [0; 37]);
}

#[kernel]
fn huge_local(out: &mut [u64], k: usize) {
    for i in forall(0..out.len()) {
        let mut local = [3_u64; 400_000];
        local[k + i] = i as u64;
        out[i] = local[k] + local[399_999];
    }
}

/// The plain function would overflow a test's stack.
fn a_local_may_be_larger_than_the_stack(device: &Device) {
    let mut out = [0; 2];
    huge_local::call(&mut out, 200_000).on(device).run().unwrap();
    assert_eq!(out, [3, 6]);
}

const PRIMES: [u16; 6] = [2, 3, 5, 7, 11, 13];
const STEPS: [[(i8, f32); 2]; 2] = [[(-1, 0.5), (2, 1.5)], [(3, -2.0), (-4, 8.0)]];
const NAMES: &[u8] = &[4, 5, 6];
static SCALE: f32 = 2.5;

#[kernel]
fn lookup(out: &mut [f32]) {
    const LOCAL: usize = 2 * 3;
    for i in forall(0..out.len()) {
        let (step, weight) = STEPS[i % 2][i / 2 % 2];
        let whole = PRIMES[i % LOCAL] + NAMES[i % NAMES.len()] as u16 + b'a' as u16;
        out[i] = f32::from(whole) * weight + step as f32 * SCALE + std::f32::consts::PI;
    }
}

fn constants_and_tables_are_read(device: &Device) {
    agree!(device, lookup(&mut out), out = [0.0; 41]);
}

macro_rules! hygienic {
    ($theirs:ident) => {
        #[kernel]
        fn two_xs($theirs: i32) -> i32 {
            let x = 100;
            x - $theirs
        }
    };
}

hygienic!(x);

fn names_from_macros_stay_apart(device: &Device) {
    agree!(device, two_xs(1));
}

#[kernel]
fn padded(out: &mut [(u8, f64, [i16; 3], bool)]) {
    for i in forall(0..out.len()) {
        let (a, b, mut c, d) = out[i];
        c[i % 3] += i as i16;
        out[i] = (a + d as u8, b * i as f64, c, i % 2 == 0);
    }
}

fn elements_may_be_tuples(device: &Device) {
    agree!(device, padded(&mut out), out = [(1, 0.5, [1, 2, 3], true); 35]);
}

#[kernel]
fn horner<T: Float, const N: usize>(coefficients: [T; N], x: T) -> T {
    let mut value = T::zero();
    for k in 0..N {
        value = value * x + coefficients[k];
    }
    value.abs().sqrt().max(T::one()) / N.exact::<T>()
}

#[kernel]
fn plus<const K: i32>(x: i32) -> i32 {
    x + K
}

#[kernel]
fn both(x: i32) -> (i32, i32) {
    (plus::<1>(x), plus::<{ -2 }>(x))
}

fn each_instantiation_runs_its_own_code(device: &Device) {
    agree!(device, horner([0.1_f32, 0.2, 0.3], 7.0));
    agree!(device, horner([0.1_f64, 0.2, 0.3], 7.0));
    agree!(device, horner([], 7.0_f64));
    agree!(device, plus::<1>(5));
    agree!(device, plus::<2>(5));
    agree!(device, both(5));
}

#[kernel]
fn sort_two(a: &mut i32, b: &mut i32) {
    if *a > *b {
        std::mem::swap(a, b);
    }
}

#[kernel]
fn total(values: &[i32]) -> i32 {
    let mut sum = 0;
    for k in 0..values.len() {
        sum = 2 * sum + values[k];
    }
    sum
}

#[kernel]
fn borrowing(out: &mut [i32], x: &[i32]) {
    for i in forall(0..x.len()) {
        let (mut low, mut high) = (x[i], 0);
        sort_two(&mut low, &mut high);
        sort_two(&mut out[i], &mut high);
        let mut list = [low, high, 1];
        let chosen = &mut list[i % 3];
        *chosen += 1000;
        out[i] += total(&list) + *if i % 2 == 0 { &low } else { &high };
    }
}

fn references_reach_their_places(device: &Device) {
    agree!(device, borrowing(&mut out, &noise(37)), out = [9; 37]);
}

#[kernel]
fn choose_element(mut list: [i32; 3], k: usize) -> [i32; 3] {
    let chosen = if k > 2 { &mut list[0] } else { &mut list[k] };
    *chosen += 1000;
    list
}

fn a_reference_may_be_to_either_of_two_elements(device: &Device) {
    agree!(device, choose_element([1, 2, 3], 1));
    agree!(device, choose_element([1, 2, 3], 7));
}

#[kernel]
fn by_reference<T: Float>(x: &T, n: &u8, list: &[[u8; 2]]) -> (T, u8, f64, usize) {
    let wide: f64 = list[0][1].into();
    (x.abs() + T::max(*x, T::one()), n + 1 + (n & list[0][0]) + !n / 2, wide, list[1].len())
}

fn operators_and_methods_see_through_references(device: &Device) {
    agree!(device, by_reference(&-2.5_f32, &7, &[[3, 4]; 2]));
    both_panic!(device, by_reference(&-2.5_f32, &7, &[[3, 4]]));
}

#[kernel(fast_math)]
fn fast(out: &mut [f32], x: &[f32]) {
    for i in forall(0..out.len()) {
        out[i] = if x[i].is_nan() { -1.0 } else { x[i] * 3.0 + 1.0 };
    }
}

fn fast_math_keeps_checks_and_special_values(device: &Device) {
    let x = [1.0, f32::NAN, f32::INFINITY, -2.0, f32::NEG_INFINITY].repeat(7);
    agree!(device, fast(&mut out, &x), out = [0.0; 35]);
    both_panic!(device, fast(&mut out, &x), out = [0.0; 36]);
}

fn unary_operators_take_references(device: &Device) {
    #[kernel]
    fn negate(out: &mut [f32], values: &[f32], flags: &[bool], x: &i8) -> (i8, usize, u64, f32) {
        for (out, value) in out.iter_mut().zip(values) {
            *out = -value;
        }
        (-x, flags.iter().filter(|&flag| !flag).count(), !(1 << 40), -x as f32)
    }
    agree!(device, negate(&mut out, &[1.0, 0.0], &[true, false, false], &5), out = [9.0; 2]);
}

cases! {
    unary_operators_take_references,
    patterns_bind_and_assign, operands_are_evaluated_in_rusts_order, tuples_and_arrays_compare,
    local_arrays_of_any_size_are_private, a_local_may_be_larger_than_the_stack,
    constants_and_tables_are_read, names_from_macros_stay_apart, elements_may_be_tuples,
    each_instantiation_runs_its_own_code, references_reach_their_places,
    a_reference_may_be_to_either_of_two_elements, operators_and_methods_see_through_references,
    fast_math_keeps_checks_and_special_values,
}
