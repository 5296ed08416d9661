//! Control flow, in the host program and diverging across lanes.

use forall::prelude::*;

use crate::oracle::noise;

/// A case that runs `$f: fn(i32) -> i32` alone, and in a parallel loop on many values.
macro_rules! everywhere {
    ($($case:ident: $f:ident,)*) => {
        $(fn $case(device: &Device) {
            #[kernel]
            fn map(values: &mut [i32]) {
                for value in forall(values) {
                    *value = $f(*value);
                }
            }
            for x in [-60, -1, 0, 1, 5, 27] {
                agree!(device, $f(x));
            }
            agree!(device, map(&mut values), values = noise(131));
        })*
        cases!($($case),*);
    };
}

#[kernel]
fn collatz(mut x: i32) -> i32 {
    let mut steps = 0;
    while x > 1 {
        x = if x % 2 == 0 { x / 2 } else { 3 * x + 1 };
        steps += 1;
    }
    steps
}

#[kernel]
fn labels(x: i32) -> i32 {
    let mut sum = 0;
    'rows: for row in -3..x % 9 {
        let mut column = 0;
        while column < 6 {
            column += 1;
            if (row + column + x) % 4 == 0 {
                continue;
            } else if column == row {
                continue 'rows;
            } else if sum > 90 + x {
                break 'rows;
            } else if column * row > 12 {
                break;
            }
            sum += column;
        }
        sum += 7;
    }
    sum
}

#[kernel]
fn break_values(x: i32) -> i32 {
    let mut k = 0;
    let (a, b) = 'search: loop {
        let inner = loop {
            k += 1;
            if k * k > x + 30 {
                break 'search (k, -1);
            }
            if k % 3 == 0 {
                break k + x;
            }
        };
        if inner % 5 == 0 {
            break (inner, k);
        }
    };
    let c = 'block: {
        if a % 2 == 0 {
            break 'block 10;
        }
        k += 1;
        20
    };
    a * 1000 + b * 50 + c + k
}

#[kernel]
fn early(x: i32) -> i32 {
    let positive = if x < 0 { return -x } else { x };
    for a in 2..positive {
        for b in 2..=a {
            if a * b == x {
                return 100 * a + b;
            }
        }
    }
    positive + if x == 1 { return 7 } else { 1 }
}

#[kernel]
fn noted(log: &mut i32, digit: i32, answer: bool) -> bool {
    *log = *log * 10 + digit;
    answer
}

#[kernel]
fn lazy(x: i32) -> i32 {
    let mut log = 0;
    let a = noted(&mut log, 1, x > 0) && noted(&mut log, 2, 60 / x > 3)
        || noted(&mut log, 3, x % 2 == 0);
    let b = noted(&mut log, 4, a) | noted(&mut log, 5, x == 0 || 7 % x == 0);
    while log < 1_000_000 && noted(&mut log, 6, is_small(x)) {}
    2 * log + b as i32
}

#[kernel]
fn is_small(x: i32) -> bool {
    x < 5
}

#[kernel]
fn range_ends(x: i32) -> i32 {
    let mut sum = 0;
    for k in x as u8 | 0xe0..=u8::MAX {
        sum += k as i32;
    }
    for k in i64::MAX - (x & 3) as i64..=i64::MAX {
        sum += (k % 10) as i32;
    }
    for k in u128::MAX - 1..=u128::MAX {
        sum += (k % 10) as i32;
    }
    for k in i8::MIN..x as i8 {
        sum ^= k as i32;
    }
    for k in 3..=x % 5 {
        sum += k;
    }
    sum
}

#[kernel]
fn moving_bounds(x: i32) -> i32 {
    let (mut end, mut a, mut b) = (x % 11, 0, 1);
    for mut k in 0..end {
        end -= 1;
        k *= 2;
        (a, b) = (b, a + k);
    }
    end + 10 * a + 1000 * b
}

everywhere! {
    while_loops_end_apart: collatz,
    labels_leave_the_right_loop: labels,
    breaks_carry_values: break_values,
    returns_leave_early: early,
    operators_short_circuit: lazy,
    ranges_reach_the_ends_of_their_types: range_ends,
    a_range_is_evaluated_once: moving_bounds,
}
