//! Prefix sums, in three levels: elements form blocks, and blocks form groups.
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
    let len = values.len();
    if len == 0 {
        return T::default();
    }
    for block in forall(0..len.div_ceil(BLOCK)) {
        let start = block * BLOCK;
        scan_serially(values, start, 1, BLOCK.min(len - start));
    }
    let blocks = len / BLOCK;
    let groups = len / GROUP;
    // The conditions spare short arrays the launches that have nothing to do.
    if blocks > 1 {
        for group in forall(0..blocks.div_ceil(BLOCKS)) {
            let count = BLOCKS.min(blocks - group * BLOCKS);
            scan_serially(values, group * GROUP + BLOCK - 1, BLOCK, count);
        }
    }
    if groups > 1 {
        // As a parallel loop it runs on the device, where the array is.
        for _ in forall(0..1) {
            scan_serially(values, GROUP - 1, GROUP, groups);
        }
    }
    if len > BLOCK {
        for block in forall(1..blocks + 1) {
            add_totals(values, block);
        }
    }
    values[len - 1]
}

/// Scans `count` elements, one or more, that lie `stride` apart.
#[kernel]
fn scan_serially<T: Value + Copy + Add<Output = T>>(
    values: &mut [T],
    start: usize,
    stride: usize,
    count: usize,
) {
    let mut sum = values[start];
    for k in 1..count {
        sum = sum + values[start + k * stride];
        values[start + k * stride] = sum;
    }
}

/// Completes the element before a block, and all of the block but its last. The last is the next block's
/// to read, and so also to complete.
#[kernel]
fn add_totals<T: Value + Copy + Add<Output = T>>(values: &mut [T], block: usize) {
    let start = block * BLOCK;
    let previous = values[start - 1];
    // In the first group, and in the first block of any group, the previous element is complete already.
    let lacks_groups = block > BLOCKS && !block.is_multiple_of(BLOCKS);
    // The first group reads element 0 for nothing, which lets the compiler prove the index in bounds.
    let groups = values[(block / BLOCKS * GROUP).max(1) - 1];
    if lacks_groups {
        values[start - 1] = groups + previous;
    }
    for k in forall(0..(BLOCK - 1).min(values.len() - start)) {
        let sum = previous + values[start + k];
        values[start + k] = if lacks_groups { groups + sum } else { sum };
    }
}
