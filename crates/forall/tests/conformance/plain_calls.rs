//! Functions, methods and operators that are not marked: the real Rust runs.

use std::ops::{Add, AddAssign, Index, IndexMut, Mul, Neg};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use forall::ErrorKind;
use forall::prelude::*;

use crate::oracle::{assert_refused, grid, noise};

fn has_rust_in_loops(device: &Device) -> bool {
    device.name() == "check" || device.name().starts_with("cpu")
}

fn digits(n: i32) -> i32 {
    assert!(n != 1000, "{n} is too round");
    n.to_string().len() as i32
}

fn wide<T: From<u8>, const N: usize>(x: u8) -> (T, usize) {
    (x.into(), N)
}

#[kernel]
fn elementwise(out: &mut [i32], x: &[i32]) -> f32 {
    let mut total = 0.0;
    for i in forall(0..x.len()) {
        if x[i] % 3 != 0 {
            out[i] = digits(x[i]) + [x[i], 5].map(digits)[0] + wide::<i128, 3>(i as u8).0 as i32;
            total += (x[i] as f32).next_up().round() + x[i].signum().to_be_bytes()[3] as f32;
        }
    }
    total
}

fn a_loop_may_call_anything_on_the_cpu(device: &Device) {
    if !has_rust_in_loops(device) {
        let outcome = elementwise::call(&mut [0], &[1]).on(device).run();
        return assert_refused(
            outcome,
            ErrorKind::Unsupported,
            &["digits", "#[kernel]", "plain_calls.rs"],
        );
    }
    agree!(device, elementwise(&mut out, &noise(3001)), out = vec![0; 3001]);
    let mut x = noise(3001);
    (x[1234], x[2345]) = (1000, 1000);
    let error = both_panic!(device, elementwise(&mut out, &x), out = vec![0; 3001]);
    assert_eq!(error.panic().unwrap().index(), [1234]);
}

fn count(address: usize) -> usize {
    // SAFETY: the test passes the address of its counter.
    unsafe { &*std::ptr::with_exposed_provenance::<AtomicUsize>(address) }.fetch_add(1, Relaxed)
}

#[kernel]
fn counted(x: &[i32], counter: usize) {
    for i in forall(0..x.len()) {
        for _ in 0..x[i] % 4 {
            count(counter);
        }
    }
}

fn each_call_that_is_reached_runs_once(device: &Device) {
    let (x, counter) = (noise(5000), AtomicUsize::new(0));
    let outcome =
        counted::call(&x, std::ptr::from_ref(&counter).expose_provenance()).on(device).run();
    let expected: i32 = x.iter().map(|x| (x % 4).max(0)).sum();
    assert_eq!(outcome.is_ok(), has_rust_in_loops(device));
    assert_eq!(counter.into_inner(), if outcome.is_ok() { expected as usize } else { 0 });
}

/// Rust reorders these fields.
#[derive(Clone, Copy, Debug, Value)]
struct Pair<T> {
    flag: bool,
    x: T,
    y: [T; 2],
}

impl<T: Copy + Add<Output = T>> Pair<T> {
    fn new(x: T) -> Self {
        Self { flag: true, x, y: [x + x; 2] }
    }

    fn sum(&self) -> T {
        self.x + self.y[0] + self.y[1]
    }

    fn grow(&mut self, by: &T) -> &T {
        (self.x, self.flag) = (self.x + *by, !self.flag);
        &self.y[0]
    }
}

impl Add for Pair<i32> {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        Self { x: self.x + other.sum(), ..self }
    }
}

#[allow(clippy::suspicious_op_assign_impl)]
impl AddAssign<i32> for Pair<i32> {
    fn add_assign(&mut self, other: i32) {
        self.y[1] -= other;
    }
}

impl Mul<&Pair<i32>> for i32 {
    type Output = i32;
    fn mul(self, other: &Pair<i32>) -> i32 {
        self * other.sum()
    }
}

impl Neg for Pair<i32> {
    type Output = Option<i32>;
    fn neg(self) -> Option<i32> {
        self.flag.then_some(-self.x)
    }
}

impl Index<usize> for Pair<i32> {
    type Output = i32;
    fn index(&self, k: usize) -> &i32 {
        if k == 0 { &self.x } else { &self.y[2 - k] }
    }
}

impl IndexMut<usize> for Pair<i32> {
    fn index_mut(&mut self, k: usize) -> &mut i32 {
        self.flag = false;
        if k == 0 { &mut self.x } else { &mut self.y[2 - k] }
    }
}

#[kernel]
fn thrice<T: Value + Copy + Add<Output = T>>(x: T) -> T {
    x + x + x
}

#[kernel]
fn product<A: Value + Mul<B, Output = i32>, B: Value>(a: A, b: B) -> i32 {
    a * b
}

#[kernel]
fn algebra(pair: &mut Pair<i32>, k: usize) -> Option<i32> {
    let mut own = Pair::new(k as i32) + *pair;
    own += *pair.grow(&3);
    own[k % 3] += 2 * &own;
    pair[(k + 1) % 3] = own[0] + own[1] + own.sum();
    own.grow(&1);
    own.x += product(3, &thrice(own)) + product(2, 3);
    -own
}

#[kernel]
fn serial_algebra(pairs: &mut [Pair<i32>]) {
    for k in 0..pairs.len() {
        pairs[k].x += algebra(&mut pairs[k], k).unwrap_or(1);
    }
}

#[kernel]
fn parallel_algebra(pairs: &mut [Pair<i32>], shared: &mut Pair<i32>) {
    for k in forall(0..pairs.len()) {
        pairs[k].x += algebra(&mut pairs[k], k).unwrap_or(1) + shared.sum();
    }
}

fn methods_and_operators_need_no_mark(device: &Device) {
    agree!(device, serial_algebra(&mut pairs), pairs = [Pair::new(2); 4]);
    if has_rust_in_loops(device) {
        agree!(
            device,
            parallel_algebra(&mut pairs, &mut shared),
            pairs = [Pair::new(2); 37],
            shared = Pair::new(1)
        );
    }
}

const TABLE: [i32; 40] = [7; 40];

fn spread(x: &[i32]) -> i32 {
    x.iter().max().unwrap_or(&0) - x.iter().min().unwrap_or(&0)
}

fn flip(pairs: &mut [Pair<i32>], extra: Option<&[i32; 40]>) {
    pairs.reverse();
    pairs[0].x += extra.map_or(0, |extra| extra[39]);
}

fn ends(x: [i32; 40], name: &str) -> i32 {
    x[0] - x[39] + name.len() as i32
}

#[kernel]
fn row(own: &mut [i32], all: &[i32], grids: &[[i32; 40]], k: usize) {
    own.sort_unstable();
    let mut local = [own[0], all[k], 9];
    local[1..].rotate_left(1);
    #[allow(clippy::useless_vec)]
    let mut pairs = vec![Pair::new(own[1]); 3];
    pairs[2].x = 5;
    flip(&mut pairs[1..], (k > 0).then_some(&grids[k % 2]));
    own[0] = spread(all)
        + spread(&all[k..])
        + spread(&local)
        + spread(&grids[1][k..])
        + spread(&TABLE[k..]);
    own[1] = pairs[1].x
        + local[2]
        + ends(grids[k % 2], "four")
        + all.binary_search(&3).unwrap_or_else(|at| at) as i32;
}

#[kernel]
fn serial_rows(out: &mut [i32], all: &[i32], grids: &[[i32; 40]]) {
    for k in 0..out.len() / 4 {
        row(&mut out[4 * k..4 * k + 4], all, grids, k);
    }
}

#[kernel]
fn parallel_rows(out: &mut [i32], all: &[i32], grids: &[[i32; 40]]) {
    for k in forall(0..out.len() / 4) {
        row(&mut out[4 * k..4 * k + 4], all, grids, k);
    }
}

fn slices_are_lent(device: &Device) {
    let (all, grids) =
        (Vec::from_iter(-9..30), [0, 1].map(|k| std::array::from_fn(|i| noise(80)[2 * i + k])));
    agree!(device, serial_rows(&mut out, &all, &grids), out = noise(12));
    if has_rust_in_loops(device) {
        agree!(device, parallel_rows(&mut out, &all, &grids), out = noise(140));
    }
}

#[derive(Value)]
struct Fields {
    now: Array<i32, 2>,
    next: Array<i32, 2>,
    steps: u32,
}

impl Fields {
    fn corner(&self) -> i32 {
        self.now[self.now.domain().start()]
    }

    fn advance(&mut self) {
        self.next[[1, 1]] += self.corner();
        std::mem::swap(&mut self.now, &mut self.next);
        self.steps += 1;
    }
}

fn shrink(a: &mut Array<i32, 2>) {
    *a = Array::full([1, 1], 0);
}

fn copy_of(a: &Array<i32, 2>) -> Array<i32, 2> {
    a.clone()
}

#[kernel]
fn simulate(a: &mut Array<i32, 2>) -> u32 {
    let mut fields = Fields { now: a.clone(), next: a.zeros_like(), steps: 0 };
    for _ in 0..3 {
        fields.advance();
        let corner = fields.corner();
        for index in forall(a.domain()) {
            fields.now[index] += corner + 1;
            a[index] += fields.now[index];
        }
    }
    fields.steps
}

#[kernel]
fn reshapes(a: &mut Array<i32, 2>) {
    shrink(a);
}

#[kernel]
fn copies(a: &Array<i32, 2>) -> Array<i32, 2> {
    copy_of(a)
}

fn the_host_program_lends_arrays_on_every_device(device: &Device) {
    agree!(device, simulate(&mut a), a = grid(device, [1..4, 0..5]));
    let mut a = grid(device, [2, 2]);
    assert_refused(
        reshapes::call(&mut a).on(device).run(),
        ErrorKind::Unsupported,
        &["another domain"],
    );
    agree!(device, copies(&a), a = grid(device, [1..3, 0..2]));
}

mod halve {
    pub fn halve(x: Option<&i32>, rest: Option<&[i32]>) -> i32 {
        x.unwrap_or(&8) / 2 + rest.map_or(0, |rest| rest.len() as i32)
    }
}

use halve::halve;

fn give_up(x: i32) -> ! {
    panic!("{x} is too much")
}

#[kernel]
fn shifted(out: &mut [i32], x: &[i32]) {
    for i in 0..out.len() {
        let half = halve(x.get(i + 2), (i < x.len()).then(|| &x[i..]));
        out[i] = if half < 100 { half } else { give_up(half) };
    }
}

fn a_reference_may_be_absent_and_a_call_need_not_return(device: &Device) {
    agree!(device, shifted(&mut out, &[1, 2, 30]), out = [0; 5]);
    both_panic!(device, shifted(&mut out, &[1, 2, 300]), out = [0; 5]);
}

fn deposit(total: &mut i32, x: i32) {
    *total += x;
}

#[kernel]
fn binned(bins: &mut [i32], pairs: &mut [Pair<i32>], rows: &mut [i32], x: &[i32]) {
    for i in forall(0..x.len()) {
        deposit(&mut bins[i % 2], x[i]);
    }
    for i in forall(0..x.len()) {
        let k = x[i].unsigned_abs() as usize % 2;
        pairs[k] += x[i];
        rows[k..k + 2].rotate_left(1);
    }
}

fn no_update_through_a_plain_call_is_lost(device: &Device) {
    agree!(
        device,
        binned(&mut bins, &mut pairs, &mut rows, &noise(99)),
        bins = [0; 2],
        pairs = [Pair::new(1); 2],
        rows = [1, 2, 3]
    );
}

cases! {
    a_reference_may_be_absent_and_a_call_need_not_return, no_update_through_a_plain_call_is_lost,
    a_loop_may_call_anything_on_the_cpu, each_call_that_is_reached_runs_once, methods_and_operators_need_no_mark,
    slices_are_lent, the_host_program_lends_arrays_on_every_device,
}
