//! Prefix sums.

use std::ops::Add;

use crate::{Value, forall, kernel};

/// It fixes the order of the additions, so it cannot depend on the device. With a power of two,
/// the lanes of a vector would compete for one set of the cache.
const BLOCK: usize = 1000;

/// Replaces each element with the sum of those up to and including it, and returns the total.
///
/// `prefix_sum::run` is parallel, and so is a call from another kernel. The order of the additions
/// depends only on the length, so every device gives the bits of the plain function. Sums of
/// non-negative floats never decrease, and the total is the last of them, or `T::default()` if
/// there is none.
///
/// For the exclusive sum, put a zero in front and scan the rest:
///
/// ```
/// let mut offsets = [0, 3, 1, 4];
/// assert_eq!(forall::prefix_sum::run(&mut offsets[1..])?, 8);
/// assert_eq!(offsets, [0, 3, 4, 8]);
/// # Ok::<(), forall::Error>(())
/// ```
///
/// # Panics
/// With overflow checks, if an integer sum does not fit. It may if that of any run of elements does not.
#[kernel]
pub fn prefix_sum<T: Value + Copy + Default + Add<Output = T>>(values: &mut [T]) -> T {
    let len = values.len();
    if len == 0 {
        return T::default();
    }
    // Whole blocks and a last one apart, so that the compiler can see that iterations share nothing.
    let blocks = (len - 1) / BLOCK;
    let rest = blocks * BLOCK;
    for block in forall(0..blocks) {
        scan_serially(values, block * BLOCK, BLOCK);
    }
    scan_serially(values, rest, len - rest);

    // The last element of each block becomes final, and is then the offset of the next.
    for block in 1..blocks {
        let start = block * BLOCK;
        values[start + BLOCK - 1] = values[start - 1] + values[start + BLOCK - 1];
    }
    for block in forall(1..blocks) {
        add_previous(values, block * BLOCK, BLOCK - 1);
    }
    if blocks > 0 {
        add_previous(values, rest, len - rest);
    }
    values[len - 1]
}

#[kernel]
fn scan_serially<T: Value + Copy + Add<Output = T>>(values: &mut [T], start: usize, len: usize) {
    let mut sum = values[start];
    for k in 1..len {
        sum = sum + values[start + k];
        values[start + k] = sum;
    }
}

/// Adds the element before a run to each one in it.
#[kernel]
fn add_previous<T: Value + Copy + Add<Output = T>>(values: &mut [T], start: usize, len: usize) {
    let offset = values[start - 1];
    for k in forall(0..len) {
        values[start + k] = offset + values[start + k];
    }
}
