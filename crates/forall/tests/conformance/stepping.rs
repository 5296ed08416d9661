//! Iterators in variables, the user's own, and the adaptors that have state.

use std::iter;

use forall::prelude::*;

use crate::oracle::noise;

#[kernel]
fn digest(items: impl Iterator<Item = i32>) -> i32 {
    items.fold(7, |hash, x| hash.wrapping_mul(31) ^ x)
}

/// Uses an iterator in several goes.
#[kernel]
fn in_parts(mut items: impl Iterator<Item = i32>) -> [i32; 6] {
    let first = items.next().unwrap_or(-1);
    let three = digest(items.by_ref().take(3));
    let found = items.position(|x| x > 10).map_or(-1, |at| at as i32);
    let mut until = 0;
    for x in &mut items {
        if x < 0 {
            break;
        }
        until += x;
    }
    [first, three, found, until, items.nth(1).unwrap_or(-1), digest(items)]
}

#[kernel]
fn resumed(x: &[i32]) -> [[i32; 6]; 8] {
    let all = || x.iter().copied();
    [
        in_parts(all().rev()),
        in_parts(all().filter(|x| x % 3 != 0).enumerate().map(|(k, x)| x + k as i32)),
        in_parts(all().filter(|&x| x < 40).skip(2).step_by(2).chain(1..9)),
        in_parts(all().filter(|&x| x > -30).zip(all().filter(|&x| x < 30)).map(|(a, b)| a - b)),
        in_parts(all().take_while(|&x| x != 63).take(19)),
        in_parts(x.chunks(3).flat_map(|piece| piece.iter().map(move |x| x + piece[0]))),
        in_parts(all().skip_while(|&x| x < 20).scan(0, |sum, x| {
            *sum += x;
            (*sum < 150).then_some(*sum)
        })),
        in_parts(
            iter::once(5)
                .chain(x.iter().map(|&x| (x > 0).then_some(x)).flatten())
                .chain(x.last().copied()),
        ),
    ]
}

#[kernel]
fn runs(x: &[i32]) -> (i32, usize, Option<i32>) {
    let (mut items, mut hash) = (x.iter().peekable(), 0_i32);
    while let Some(&first) = items.next() {
        let mut len = 1;
        while items.peek().is_some_and(|&&next| (next < 0) == (first < 0)) {
            items.next();
            len += 1;
        }
        hash = hash.wrapping_mul(5) ^ len;
    }
    let (mut ends, mut numbers) = (x.iter(), 3..x.len() as i32);
    while let (Some(a), Some(b)) = (ends.next(), ends.next_back())
        && a < b
    {
        hash ^= numbers.next().unwrap_or(0);
    }
    (hash + numbers.sum::<i32>(), ends.len(), ends.rev().find_map(|&x| (x > 50).then_some(x)))
}

#[kernel]
fn made(n: i32) -> (i32, (Vec<i32>, Vec<i32>), (Vec<i32>, Vec<bool>)) {
    let mut calls = 0;
    let halves = iter::successors(Some(n), |&k| (k > 1).then_some(k / 2));
    let counted = iter::from_fn(|| {
        calls += 1;
        (calls < 4).then_some(calls)
    });
    let hash =
        digest(halves.chain(counted).chain(iter::repeat(n).take(2)).chain(iter::repeat_n(3, 2)));
    (
        hash + calls,
        (0..n).partition(|k| k % 3 == 0),
        iter::zip(0..n, (0..).map_while(|k| (k < 4).then_some(k > 1))).unzip(),
    )
}

#[kernel]
fn in_iterations(out: &mut [([[i32; 6]; 8], i32, i32)], x: &[i32]) {
    for (n, o) in forall(out).enumerate() {
        *o = (resumed(&x[..3 * n]), runs(&x[n..]).0, made(n as i32).0);
    }
}

/// A `zip` that is folded takes no item beyond the last pair, if std trusts both lengths.
#[kernel]
fn zipped(x: &[i32]) -> [Option<i32>; 7] {
    let (mut a, mut b, mut c) =
        (x.iter().copied(), (0..3).chain(5..40).peekable(), 0..=x.len() as i32);
    let mut d = x.iter().copied().filter(|&x| x != 0);
    let products = [
        a.by_ref().zip(0..2).map(|(x, k)| x * k).sum::<_>(),
        b.by_ref().zip(c.by_ref()).map(|(x, k)| x * k).sum(),
        d.by_ref().zip(0..2).map(|(x, k)| x * k).sum::<i32>(),
    ];
    let halves = x.iter().map(|&x| (x < 50).then_some(x / 2)).collect::<Option<Vec<_>>>();
    let odd = b.next_if(|k| k % 2 == 1);
    [
        Some(products.iter().sum()),
        a.next(),
        odd,
        b.next(),
        c.next(),
        d.next(),
        halves.map(|all| all.len() as i32),
    ]
}

fn iterators_go_on_where_they_were(device: &Device) {
    for len in [0, 1, 5, 40] {
        agree!(device, zipped(&noise(len)));
        agree!(device, resumed(&noise(len)));
        agree!(device, runs(&noise(len)));
        agree!(device, made(len as i32));
    }
    agree!(device, in_iterations(&mut out, &noise(40)), out = [([[0; 6]; 8], 0, 0); 11]);
}

#[derive(Clone, Value)]
struct Collatz(u32);

#[kernel]
impl Iterator for Collatz {
    type Item = i32;

    fn next(&mut self) -> Option<Self::Item> {
        let now = self.0;
        self.0 = if now % 2 == 0 { now / 2 } else { 3 * now + 1 };
        (now > 1).then_some(now as i32)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (0, None)
    }
}

#[derive(Value)]
struct Links<'a> {
    next: &'a [usize],
    at: Option<usize>,
}

#[kernel]
impl<'a> Iterator for Links<'a> {
    type Item = &'a usize;

    fn next(&mut self) -> Option<&'a usize> {
        let link = &self.next[self.at.take()?];
        self.at = (*link != 0).then_some(*link);
        Some(link)
    }
}

#[derive(Value)]
struct Countdown(i32);

impl Countdown {
    fn count(self) -> usize {
        1000
    }
}

#[kernel]
impl Iterator for Countdown {
    type Item = i32;

    fn next(&mut self) -> Option<i32> {
        self.0 -= 1;
        (self.0 > 0).then_some(self.0)
    }
}

#[kernel]
fn own_iterators(out: &mut [([i32; 6], usize, usize)], next: &[usize]) -> usize {
    for (n, o) in forall(out).enumerate() {
        let mut steps = Collatz(n as u32 + 1);
        o.1 = steps.clone().filter(|x| x % 2 == 1).count() + steps.next().is_some() as usize;
        o.0 = in_parts(steps);
        for (link, k) in (Links { next, at: Some(n) }).zip(Countdown(4)) {
            o.2 += link * k as usize;
        }
    }
    Countdown(5).count()
}

fn users_write_iterators(device: &Device) {
    let next: Vec<usize> = (0..20).map(|k| k * 2 / 3).collect();
    agree!(device, own_iterators(&mut out, &next), out = [([0; 6], 0, 0); 20]);
    both_panic!(device, own_iterators(&mut out, &next), out = [([0; 6], 0, 0); 21]);
}

#[kernel]
fn nearest(out: &mut [Option<(i32, i32)>], a: &[i32], b: &[i32; 3]) {
    for (k, o) in forall(out).enumerate() {
        let mut best: Option<(i32, &i32)> = None;
        for x in a.iter().chain(b) {
            let distance = (x - 7 * k as i32).abs();
            if best.is_none_or(|best| distance < best.0) {
                best = Some((distance, x));
            }
        }
        *o = best.map(|(distance, x)| (distance, *x));
    }
}

fn a_loop_may_set_a_reference(device: &Device) {
    for len in [0, 9] {
        agree!(device, nearest(&mut out, &noise(len), &[3, 40, 77]), out = [None; 13]);
    }
}

cases! { iterators_go_on_where_they_were, users_write_iterators, a_loop_may_set_a_reference }
