//! Prefix sums and other scans, in three levels: elements form blocks, and blocks form groups.
//!
//! The way up scans each block, then the blocks' totals within each group, then the groups' totals. Each
//! total stays in place, as the last element of its block or group. The way down adds to every other
//! element the totals before it, as `groups + (blocks + element)`.
//!
//! That grouping is the one in which the totals themselves were summed, and rounding is monotonic. So no
//! sum of non-negative floats exceeds the next, as `(groups + blocks) + element` could.

use std::ops::Add;

use crate::{Value, forall, kernel};

/// It fixes the order of the additions, so it cannot depend on the device. With a power of two,
/// the lanes of a vector would compete for one set of the cache.
const BLOCK: usize = 1000;
/// The number of blocks in a group.
const BLOCKS: usize = 200;
const GROUP: usize = BLOCKS * BLOCK;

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
    scan(values, &|a, b| a + b);
    if values.is_empty() { T::default() } else { values[values.len() - 1] }
}

/// Replaces each element with what `combine` makes of those up to and including it, from the left.
///
/// It is parallel as [`prefix_sum()`] is, so `combine` must be associative. It need not commute. The `check` device
/// tests that on the elements.
///
/// ```
/// # use forall::prelude::*;
/// /// Each pair stands for the step `y = a * y + b`.
/// #[kernel(associative)]
/// fn then(first: (f64, f64), second: (f64, f64)) -> (f64, f64) {
///     (second.0 * first.0, second.0 * first.1 + second.1)
/// }
///
/// let mut steps = [(0.5, 8.0), (0.5, 1.0), (2.0, 1.0)];
/// prefix_scan::run(&mut steps, then)?;
/// assert_eq!(steps.map(|(_, y)| y), [8.0, 5.0, 11.0]);
/// # Ok::<(), forall::Error>(())
/// ```
#[kernel]
pub fn prefix_scan<T: Value + Copy>(values: &mut [T], combine: impl Fn(T, T) -> T) {
    test_claim(values, &combine);
    scan(values, &combine);
}

/// A built-in, which does nothing but on the `check` device.
fn test_claim<T>(_values: &[T], _combine: &impl Fn(T, T) -> T) {}

#[kernel]
fn scan<T: Value + Copy>(values: &mut [T], combine: &impl Fn(T, T) -> T) {
    let len = values.len();
    if len == 0 {
        return;
    }
    for block in forall(0..len.div_ceil(BLOCK)) {
        let start = block * BLOCK;
        scan_serially(values, start, 1, BLOCK.min(len - start), combine);
    }
    let blocks = len / BLOCK;
    let groups = len / GROUP;
    // The conditions spare short arrays the launches that have nothing to do.
    if blocks > 1 {
        for group in forall(0..blocks.div_ceil(BLOCKS)) {
            let count = BLOCKS.min(blocks - group * BLOCKS);
            scan_serially(values, group * GROUP + BLOCK - 1, BLOCK, count, combine);
        }
    }
    if groups > 1 {
        // As a parallel loop it runs on the device, where the array is.
        for _ in forall(0..1) {
            scan_serially(values, GROUP - 1, GROUP, groups, combine);
        }
    }
    if len > BLOCK {
        for block in forall(1..blocks + 1) {
            add_totals(values, block, combine);
        }
    }
}

/// Scans `count` elements, one or more, that lie `stride` apart.
#[kernel]
fn scan_serially<T: Value + Copy>(
    values: &mut [T],
    start: usize,
    stride: usize,
    count: usize,
    combine: &impl Fn(T, T) -> T,
) {
    let mut sum = values[start];
    for k in 1..count {
        sum = combine(sum, values[start + k * stride]);
        values[start + k * stride] = sum;
    }
}

/// Completes the element before a block, and all of the block but its last. The last is the next block's
/// to read, and so also to complete.
#[kernel]
fn add_totals<T: Value + Copy>(values: &mut [T], block: usize, combine: &impl Fn(T, T) -> T) {
    let start = block * BLOCK;
    let previous = values[start - 1];
    // In the first group, and in the first block of any group, the previous element is complete already.
    let lacks_groups = block > BLOCKS && !block.is_multiple_of(BLOCKS);
    // The first group reads element 0 for nothing, which lets the compiler prove the index in bounds.
    let groups = values[(block / BLOCKS * GROUP).max(1) - 1];
    if lacks_groups {
        values[start - 1] = combine(groups, previous);
    }
    for k in forall(0..(BLOCK - 1).min(values.len() - start)) {
        let sum = combine(previous, values[start + k]);
        values[start + k] = if lacks_groups { combine(groups, sum) } else { sum };
    }
}
