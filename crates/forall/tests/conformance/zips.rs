//! Which items the sides of a `zip` make, and in which order.

use forall::ErrorKind;
use forall::prelude::*;

use crate::oracle::assert_refused;

/// Counts its calls, and panics at the one that is `fatal`.
#[kernel]
fn noted(calls: &mut usize, fatal: usize, item: usize) -> usize {
    *calls += 1;
    assert!(*calls != fatal, "at {item}");
    item
}

/// `a` and `b` are such functions, and `m` and `n` are small.
macro_rules! effects {
    ($case:ident($a:ident, $b:ident, $m:ident, $n:ident): $($name:ident = $value:expr;)*) => {
        $(#[kernel]
        fn $name($m: usize, $n: usize, fatal: usize) -> [usize; 3] {
            let (mut first, mut second) = (0, 0);
            let $a = |item: usize| noted(&mut first, fatal, item);
            let $b = |item: usize| noted(&mut second, fatal, item + 10) - 10;
            let value = $value;
            [value, first, second]
        })*

        fn $case(device: &Device) {
            for (m, n, fatal) in (0..64).map(|k| (k % 4, k / 4 % 4, k / 16)) {
                $(outcome!(device, $name(m, n, fatal));)*
            }
        }
    };
}

#[kernel]
fn one_by_one(pairs: impl Iterator<Item = (usize, usize)>) -> usize {
    let mut total = 0;
    for (a, b) in pairs {
        total += 10 * a + b;
    }
    total
}

effects! { the_first_side_is_asked_first(a, b, m, n):
    inclusive = one_by_one((0..m).map(a).zip((1..=n).map(b)));
    filtered_second = (0..m).map(a).zip((0..n).map(b).filter(|k| *k != 1)).count();
    filtered_first = (0..m).map(a).filter(|k| *k != 1).zip((0..n).map(b)).count();
    nested = (0..3).map(a).zip((1..=m).map(b).zip(0..n)).any(|pair| pair.0 == 9) as usize;
    reduced = (1..=m).map(a).zip((0..n).map(b)).max().map_or(9, |pair| pair.0);
    skipped = (1..=m).map(a).zip((0..n).map(b)).skip(2).count();
    taken = (1..=m).map(a).zip((0..n).map(b)).take(2).count();
}

effects! { a_known_length_spares_the_last_item(a, b, m, n):
    random_access = one_by_one((0..m).map(a).zip((0..n).map(b)));
    folded = (1..=m).map(a).zip((0..n).rev().map(b)).count();
    chained = (0..m).chain(0..1).map(a).zip((0..n).map(b)).count();
    flattened = (0..m).flat_map(|k| [k, k]).map(a).zip((0..n).map(b)).count();
    nothing_to_skip = one_by_one((0..m).map(b).zip((0..n).map(a).skip(2)));
    nothing_to_take = (0..m).map(a).map(b).skip(n).take(2).count();
    stepped = (0..m).map(a).step_by(2).zip((0..n).map(b)).last().map_or(9, |pair| pair.0);
}

#[kernel]
fn shares(out: &mut [u32], x: &[u32]) {
    for i in forall(0..out.len()) {
        let few = (0..5_u32).filter(|k| *k < 1);
        out[i] = x[i..].iter().map(|x| 10 / x).zip(few).map(|pair| pair.0).sum();
    }
}

#[kernel]
fn numbered(start: u8, x: &[u32]) -> u32 {
    let mut total = 0;
    for (k, x) in (start..).zip(x).step_by(2) {
        total += u32::from(k) * x;
    }
    total
}

fn an_item_without_a_partner_can_panic(device: &Device) {
    agree!(device, shares(&mut out, &[1, 2, 5, 0]), out = [0; 2]);
    both_panic!(device, shares(&mut out, &[1, 2, 5, 0]), out = [0; 3]);
    for start in [250, 251, 252] {
        outcome!(device, numbered(start, &[1, 2, 3, 4]));
    }
}

#[kernel]
fn asked_twice(x: &[u32], n: usize) -> usize {
    x.iter().map(|x| 10 / x).zip(1..=n).step_by(2).skip(2).count()
}

#[kernel]
fn flattened_twice(x: &[u32], n: usize) -> usize {
    x.iter().map(|x| 10 / x).zip(1..=n).flat_map(|pair| 0..pair.1).step_by(2).count()
}

#[kernel]
fn advanced_by_nothing(x: &[u32], n: usize) -> usize {
    x.iter().map(|x| 10 / x).skip(1).take(n).chain(0..2).skip(1).count()
}

#[kernel]
fn harmless(x: &[u32], n: usize) -> usize {
    (0..).zip(x).step_by(2).skip(n).count()
        + x.iter().map(|x| x / 10).skip(1).take(n).chain(0..2).skip(1).count()
}

fn calls_that_only_skipping_makes_are_refused(device: &Device) {
    for call in [
        asked_twice::call(&[1, 0], 0),
        flattened_twice::call(&[1, 0], 0),
        advanced_by_nothing::call(&[0], 0),
    ] {
        assert_refused(call.on(device).run(), ErrorKind::Unsupported, &["`skip`", "empty"]);
    }
    agree!(device, harmless(&[1, 2, 3], 1));
}

cases! {
    the_first_side_is_asked_first, a_known_length_spares_the_last_item,
    an_item_without_a_partner_can_panic, calls_that_only_skipping_makes_are_refused,
}
