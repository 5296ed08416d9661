//! Marked `From`, `Sum`, `Product` and `Ord`, constructors as functions, and code over num-traits.

use std::cmp::{Ordering, Reverse};
use std::iter::{Product, Sum};

use forall::prelude::*;
use num_traits::{AsPrimitive, FloatConst, FromPrimitive, Num, NumCast, PrimInt};

use crate::oracle::noise;

#[derive(Clone, Copy, Debug, Default, PartialEq, Value)]
struct Pair<T>(T, T);

#[derive(Clone, Copy, Debug, Value)]
enum Reading {
    Missing,
    Seen(i32),
}

#[kernel]
impl From<i32> for Pair<i32> {
    fn from(x: i32) -> Self {
        Pair(x, 100 / x)
    }
}

#[kernel]
impl From<&Reading> for i32 {
    fn from(reading: &Reading) -> i32 {
        if let Reading::Seen(x) = *reading { x } else { -1 }
    }
}

#[kernel]
impl<T: Num + Copy + Value> Sum for Pair<T> {
    fn sum<I: Iterator<Item = Self>>(items: I) -> Self {
        items.fold(Pair(T::zero(), T::zero()), |a, b| Pair(a.0 + b.0, a.1 + b.1))
    }
}

#[kernel]
impl<'a> Product<&'a Pair<i32>> for Pair<i32> {
    fn product<I>(mut items: I) -> Self
    where
        I: Iterator<Item = &'a Self>,
    {
        let mut total = items.next().copied().unwrap_or_default();
        for item in items {
            total = Pair(total.0 ^ item.1, total.1 - item.0);
        }
        total
    }
}

#[kernel]
fn converted(out: &mut [(Pair<i32>, i32, Option<i32>)], x: &[i32]) -> Pair<i32> {
    for (o, w) in forall(out).zip(x.windows(3)) {
        let pairs = [w[0].into(), Pair::from(w[1]), Pair(w[2], 1)];
        let readings = w.iter().copied().map(Reading::Seen).chain([Reading::Missing]);
        let total = readings.map(|reading| -> i32 { (&reading).into() }).sum();
        *o = (pairs.iter().product(), total, w.iter().copied().map(Some).nth(2).flatten());
    }
    forall(x).copied().map(Pair::from).sum()
}

fn conversions_and_totals_are_compiled(device: &Device) {
    let mut x: Vec<i32> = noise(40).into_iter().map(|x| x | 1).collect();
    agree!(device, converted(&mut out, &x), out = [(Pair(0, 0), 0, None); 38]);
    x[20] = 0;
    both_panic!(device, converted(&mut out, &x), out = [(Pair(0, 0), 0, None); 38]);
}

#[derive(Clone, Copy, Debug, PartialEq, Value)]
struct Event {
    time: f32,
    id: u8,
}

impl Eq for Event {}

#[kernel]
impl Ord for Event {
    fn cmp(&self, other: &Self) -> Ordering {
        self.time.total_cmp(&other.time).reverse().then_with(|| (self.id % 4).cmp(&(other.id % 4)))
    }
}

#[kernel]
impl PartialOrd for Event {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

#[kernel]
fn ordered(events: &mut [Event]) -> (Option<Event>, Result<usize, usize>, bool) {
    let latest = forall(&events).max().copied();
    events.sort_by_key(|event| Reverse(event.id / 9));
    events.sort();
    (
        latest,
        events.binary_search(&Event { time: 2.0, id: 1 }),
        events[0].cmp(&events[1]).then(Ordering::Less).is_lt(),
    )
}

fn users_give_orders(device: &Device) {
    let events = || {
        (0..).zip(noise(90)).map(|(id, x)| Event { time: (x / 9) as f32, id }).collect::<Vec<_>>()
    };
    agree!(device, ordered(&mut all), all = events());
}

#[kernel]
fn horner<T: Num + Copy + PartialOrd>(coefficients: &[T], x: T) -> T {
    let total = coefficients.iter().fold(T::zero(), |total, &c| total * x + c);
    if total.is_zero() { T::one() } else { total }
}

#[kernel]
fn bits<T: PrimInt>(x: T) -> (u32, Option<T>, T, Option<u8>) {
    let spread = (x << 2 | x >> 1) & T::max_value();
    (
        spread.count_ones() + x.leading_zeros(),
        x.checked_mul(&x),
        x.saturating_sub(T::from(100).unwrap()).min(x.pow(1)),
        x.to_u8(),
    )
}

#[kernel]
fn scaled<T, U>(x: U, n: usize) -> (T, Option<i8>, Option<u16>)
where
    T: num_traits::Float + FloatConst + FromPrimitive + 'static,
    U: AsPrimitive<T>,
    usize: AsPrimitive<T>,
{
    let y = (x.as_() * T::from_f64(2.5).unwrap() + n.as_()).abs().max(T::PI());
    (y, NumCast::from(y), num_traits::cast(-y / T::from_usize(100).unwrap()))
}

#[kernel]
fn generic(
    out: &mut [(i32, f32, (u32, Option<i8>, i8, Option<u8>), (f32, Option<i8>, Option<u16>))],
    x: &[i32],
) {
    for (k, o) in forall(out).enumerate() {
        *o = (
            horner(&x[..3], x[k]),
            horner(&[1.0, 0.5], x[k] as f32),
            bits(x[k] as i8),
            scaled::<f32, i32>(x[k], k),
        );
    }
}

fn code_may_be_generic_over_num_traits(device: &Device) {
    agree!(device, generic(&mut out, &noise(60)), out = [Default::default(); 60]);
}

#[kernel]
fn drained(v: &mut Vec<i32>, n: usize) -> (Vec<i32>, Vec<i32>, i32) {
    let mut next = 0;
    v.resize_with(8, || {
        next += 2;
        next
    });
    let middle = v.drain(2..n).sum();
    let tail = v.split_off(n - 1);
    let [first, rest @ ..] = [1, 2, n as i32];
    v[1..].fill_with(|| first);
    ([tail.clone(), Vec::from(rest), rest[1..].into()].concat(), tail, middle)
}

fn vectors_are_taken_apart(device: &Device) {
    for n in [1, 2, 4, 7, 9] {
        outcome!(device, drained(&mut v, n), v = noise(5));
    }
}

cases! { conversions_and_totals_are_compiled, users_give_orders, code_may_be_generic_over_num_traits, vectors_are_taken_apart }
