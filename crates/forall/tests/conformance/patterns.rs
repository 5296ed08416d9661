//! `match` and its relatives, `Option` and `Result`.

use std::cmp::Ordering;

use forall::prelude::*;

use crate::oracle::noise;

const LIMIT: i32 = 40;
const ORIGIN: (i32, bool) = (0, true);

#[kernel]
fn classify(out: &mut [i32]) {
    for i in forall(0..out.len()) {
        let mut x = i as i32 - 50;
        let mut guards = 0;
        let class = match (x, i % 2 == 0) {
            ORIGIN => 1,
            (..-45, _) | (LIMIT.., false) => 2,
            (n @ (-3 | 5 | 7..=9), _)
                if {
                    guards += 1;
                    n != 8
                } =>
            {
                n
            }
            (-20..0, even) if even => {
                x = LIMIT;
                3
            }
            (LIMIT, _) => 4,
            (i32::MIN..=-1, _) => 5,
            _ => 6,
        };
        let size = match x as f32 * 0.5 {
            0.0 => 0,
            -4.5..4.5 => 1,
            _ => 2,
        };
        let side = match x.cmp(&7) {
            Ordering::Less => 1,
            Ordering::Equal => 2,
            Ordering::Greater => 3,
        };
        out[i] = class
            + 100 * guards
            + 1000 * size
            + 10_000 * side
            + matches!(x, 1 | 10..20 if x != 12) as i32 * 100_000;
    }
}

#[kernel]
fn alternatives(pair: (i32, i32)) -> i32 {
    match pair {
        (x, 0) | (0, x) => x,
        (x, _) | (_, x) if x > 5 => 10 * x,
        _ => -1,
    }
}

fn arms_are_tried_in_order(device: &Device) {
    agree!(device, classify(&mut out), out = [0; 101]);
    for pair in [(3, 0), (0, 4), (6, 1), (1, 7), (1, 1)] {
        agree!(device, alternatives(pair));
    }
}

#[kernel]
fn ends(x: &mut [i32]) -> i32 {
    match x {
        [] => 0,
        [only] => *only,
        [1, second] => *second,
        [first, .., last] => {
            std::mem::swap(first, last);
            *first - *last
        }
    }
}

#[kernel]
fn tail(x: &[i32]) -> i32 {
    let (mut rest, mut sum) = (x, 0);
    while let [first, ..] = rest {
        sum = 2 * sum + first;
        rest = &rest[1..];
    }
    sum
}

fn slices_match_by_length(device: &Device) {
    for start in [&[][..], &[4], &[1, 2], &[2, 1], &[1, 2, 7]] {
        agree!(device, ends(&mut x), x = start.to_vec());
        agree!(device, tail(start));
    }
}

#[kernel]
fn chains(out: &mut [Option<(i32, u8)>], x: &[i32]) {
    for i in forall(0..out.len()) {
        let Some(&here) = x.get(i) else { continue };
        if let Some((sum, _)) = &mut out[i]
            && let Ok(small) = u8::try_from(here)
            && small > 9
        {
            *sum += i32::from(small);
        } else if let Some((old, ref mut count)) = out[i] {
            *count += (old < here) as u8;
        } else {
            let (mut next, mut steps) = (Some(here.unsigned_abs()), 0);
            while let Some(n) = next
                && steps < 5
            {
                next = n.checked_sub(11);
                steps += 1;
            }
            out[i] = next.map(|n| (n as i32, steps));
        }
    }
}

fn conditions_bind(device: &Device) {
    agree!(
        device,
        chains(&mut out, &noise(40)),
        out = [Some((1, 2)), None, Some((-30, 0))].repeat(15)
    );
}

#[kernel]
fn options(a: Option<i32>, b: Option<i32>) -> ([Option<i32>; 6], [i32; 5], [bool; 4]) {
    let mut c = a;
    if let Some(c) = c.as_mut() {
        *c += 1;
    }
    (
        [
            a.or(b),
            a.or_else(|| b),
            a.and_then(|a| b.map(|b| a - b)),
            a.filter(|a| *a > 0),
            c.as_ref().copied(),
            a.ok_or(1_u8).ok(),
        ],
        [
            a.unwrap_or(7),
            a.unwrap_or_default(),
            a.unwrap_or_else(|| 8),
            a.map_or(9, i32::abs),
            a.map_or_else(|| 1, |a| a * 2),
        ],
        [a.is_some_and(|a| a > 0), a.is_none_or(|a| a > 0), a < b, a == b],
    )
}

#[derive(Clone, Copy, Debug, PartialEq, Value)]
enum Fault {
    Negative(i32),
    TooLarge { by: f32 },
    Missing,
}

#[kernel]
fn checked(x: Option<i32>) -> Result<u8, Fault> {
    let x = x.ok_or(Fault::Missing)?;
    if x < 0 {
        return Err(Fault::Negative(x));
    }
    u8::try_from(x).map_err(|_| Fault::TooLarge { by: (x - 255) as f32 })
}

#[kernel]
fn results(x: Option<i32>) -> (Result<u8, Fault>, Option<Fault>, u8, bool) {
    let r = checked(x);
    (
        r.and_then(|n| checked(Some(i32::from(n) * 2))).or_else(|_| r.map(|n| n / 2)),
        r.err(),
        r.unwrap_or_else(|fault| (fault == Fault::Missing) as u8),
        r.is_ok_and(|n| n > 9),
    )
}

#[kernel]
fn walk(x: &[i32], from: usize) -> Option<i32> {
    let mut sum = 0_i32;
    for k in from..from + 3 {
        sum = sum.checked_add(*x.get(k)?)?;
    }
    Some(sum)
}

#[kernel]
fn receivers_come_first(mut a: Option<i32>, x: &mut [Option<i32>], mut list: [i32; 1]) -> [i32; 3] {
    [
        a.unwrap_or({
            a = Some(9);
            1
        }) + a.unwrap(),
        x[0].unwrap_or({
            x[0] = None;
            1
        }),
        list.map({
            list[0] = 9;
            |x: i32| x
        })[0]
            + list[0],
    ]
}

const INPUTS: [Option<i32>; 5] = [None, Some(-3), Some(4), Some(200), Some(300)];

fn options_and_results_have_their_methods(device: &Device) {
    for a in INPUTS {
        agree!(device, options(a, None));
        agree!(device, options(a, Some(4)));
        agree!(device, results(a));
        agree!(device, receivers_come_first(a, &mut x, [2]), x = [a]);
    }
    for from in 0..4 {
        agree!(device, walk(&[i32::MAX, 1, 2, 3, 4], from));
    }
}

#[kernel]
fn insist(way: u8, x: Option<i32>) -> i32 {
    match way {
        0 => x.unwrap(),
        1 => x.expect("no {x}"),
        2 => checked(x).unwrap().into(),
        3 => checked(x).expect("in range").into(),
        4 => i8::try_from(x.unwrap_or(0)).unwrap().into(),
        5 => {
            let narrow: u16 = x.unwrap_or(0).try_into().expect("narrow");
            narrow.into()
        }
        _ => unreachable!("way {way} with {x:?}"),
    }
}

fn unwrapping_panics_with_rusts_words(device: &Device) {
    for (way, x) in (0..7).flat_map(|way| INPUTS.map(|x| (way, x))) {
        outcome!(device, insist(way, x));
    }
}

cases! {
    arms_are_tried_in_order, slices_match_by_length, conditions_bind,
    options_and_results_have_their_methods, unwrapping_panics_with_rusts_words,
}
