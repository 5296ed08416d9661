//! Ranges and domains with more items than a `usize` can count.

use forall::prelude::*;

const FAR: [usize; 4] = [1, 1 << 63, usize::MAX - 1, usize::MAX];

macro_rules! long_ranges {
    ($($case:ident: $kernel:ident, $counter:ident, $ty:ty;)*) => {$(
        #[kernel]
        fn $kernel(a: $ty, b: $ty, n: usize) -> [Option<$ty>; 9] {
            [
                (a..=b).rev().next(),
                (a..b).rev().skip(n).next(),
                (a..=b).skip(n).skip(n).next(),
                (a..=b).step_by(n).take(3).last(),
                (a..=b).rev().step_by(n).take(3).last(),
                (a..=b).skip(n).last(),
                (a..b).max(),
                (a..b).chain(a..=b).skip(n).next(),
                (a..=b).rev().zip(a..b).map(|pair| pair.0 ^ pair.1).next(),
            ]
        }

        #[kernel]
        fn $counter(way: u8, a: $ty, b: $ty, n: usize) -> Option<usize> {
            match way {
                0 => Some((a..=b).count()),
                1 => Some((a..b).skip(n).count()),
                2 => (a..=b).enumerate().skip(n).next().map(|pair| pair.0),
                _ => (a..).step_by(n).take(3).last().map(|item| (item >> 60) as usize),
            }
        }

        fn $case(device: &Device) {
            let (least, most) = (<$ty>::MIN, <$ty>::MAX);
            for (a, b) in [(least, most), (least + 1, most), (0, most / 2), (most, most), (most, least)] {
                for n in FAR {
                    agree!(device, $kernel(a, b, n));
                    // Without overflow checks, std leaves it open whether `a..` panics or wraps at its type's end.
                    for way in 0..if cfg!(debug_assertions) { 4 } else { 3 } {
                        outcome!(device, $counter(way, a, b, n));
                    }
                }
            }
        }
    )*};
}

long_ranges! {
    unsigned_64: items_u64, counts_u64, u64;
    signed_64: items_i64, counts_i64, i64;
    unsigned_128: items_u128, counts_u128, u128;
    signed_128: items_i128, counts_i128, i128;
}

#[kernel]
fn boxed(side: usize) -> usize {
    let mut count = 0;
    for [_, j] in forall([side, side]) {
        assert!(j != 3, "reached");
        count += 1;
    }
    count
}

#[kernel]
fn nest(hits: &mut [u32], side: usize) {
    for _ in forall(0..side) {
        for [_, k] in forall([side, side]) {
            assert!(k != 3, "reached");
            hits[k % 2] |= 1;
        }
    }
}

#[test]
fn a_count_that_wraps_to_zero_still_runs() {
    for device in &["cpu", "check-gpu"].map(|name| Device::open(name).unwrap()) {
        for side in [1 << 32, usize::MAX] {
            both_panic!(device, boxed(side));
            both_panic!(device, nest(&mut [0; 2], side));
        }
    }
}

cases!(unsigned_64, signed_64, unsigned_128, signed_128);
