//! What a kernel runs for a slice's `sort` and `binary_search`.
//!
//! Lowering calls these with slices of any element and with any test, so their types here only satisfy rustc. They
//! move elements and lend them to the test, and do nothing that depends on the type.

use std::mem::swap;

use crate::{forall, kernel};

pub type Element = u8;
pub type IsLess = fn(&Element, &Element) -> bool;

/// The length of the runs that are sorted without a merge.
const RUN: usize = 8;
/// The elements that one iteration sorts by itself, within a core's cache.
const BLOCK: usize = 2048;

/// The last index of `0..len` that is not greater than what is sought, or else 0.
#[kernel]
pub fn bisect(len: usize, is_greater: impl Fn(usize) -> bool) -> usize {
    let (mut base, mut size) = (0_usize, len);
    while size > 1 {
        let half = size / 2;
        let middle = base.wrapping_add(half);
        base = if is_greater(middle) { base } else { middle };
        size = size.wrapping_sub(half);
    }
    base
}

/// Odd-even transposition, which has no branch on the data.
#[kernel]
fn sort_run(run: &mut [Element], is_less: &impl Fn(&Element, &Element) -> bool) {
    for pass in 0..run.len() {
        for pair in run[pass % 2..].chunks_exact_mut(2) {
            let (a, b) = (pair[0], pair[1]);
            (pair[0], pair[1]) = if is_less(&b, &a) { (b, a) } else { (a, b) };
        }
    }
}

#[kernel]
fn require_total_order(holds: bool) {
    assert!(holds, "user-provided comparison function does not correctly implement a total order");
}

/// `out` is as long as `a` and `b` together. Of equal elements, those of `a` come first. It works from both ends,
/// since each step has to wait for the last one at its own end.
#[kernel]
fn merge(
    out: &mut [Element],
    a: &[Element],
    b: &[Element],
    is_less: &impl Fn(&Element, &Element) -> bool,
) {
    let (mut i, mut j, mut i_end, mut j_end) = (0_usize, 0_usize, a.len(), b.len());
    let is_sorted = !a.is_empty() && !b.is_empty() && !is_less(&b[0], &a[a.len() - 1]);
    while !is_sorted && i < i_end && j < j_end {
        let (front, back) = (i.wrapping_add(j), i_end.wrapping_add(j_end));
        for step in 0..(i_end - i).min(j_end - j) {
            let (first, second) = (a[i], b[j]);
            let takes_second = is_less(&second, &first);
            out[front.wrapping_add(step)] = if takes_second { second } else { first };
            i = i.wrapping_add(usize::from(!takes_second));
            j = j.wrapping_add(usize::from(takes_second));

            let (first, second) = (a[i_end.wrapping_sub(1)], b[j_end.wrapping_sub(1)]);
            let takes_first = is_less(&second, &first);
            out[back.wrapping_sub(step).wrapping_sub(1)] = if takes_first { first } else { second };
            i_end = i_end.wrapping_sub(usize::from(takes_first));
            j_end = j_end.wrapping_sub(usize::from(!takes_first));
        }
        require_total_order(i <= i_end && j <= j_end);
    }
    out[i + j..i_end + j].copy_from_slice(&a[i..i_end]);
    out[i_end + j..i_end + j_end].copy_from_slice(&b[j..j_end]);
}

/// Stable. Each merge goes to `spare` and back, so a panic loses no element.
#[kernel]
pub fn sort_serially(
    items: &mut [Element],
    spare: &mut [Element],
    is_less: impl Fn(&Element, &Element) -> bool,
) {
    let len = items.len();
    for run in items.chunks_mut(RUN) {
        sort_run(run, &is_less);
    }
    let mut width = RUN;
    while width < len {
        for (pair, merged) in items.chunks_mut(2 * width).zip(spare.chunks_mut(2 * width)) {
            let (a, b) = pair.split_at(width.min(pair.len()));
            merge(merged, a, b, &is_less);
            pair.copy_from_slice(merged);
        }
        width *= 2;
    }
}

/// How many of the first `count` elements of their merge come from `a`.
#[kernel]
fn share_of_first(
    a: &[Element],
    b: &[Element],
    count: usize,
    is_less: &impl Fn(&Element, &Element) -> bool,
) -> usize {
    let (mut low, mut high) = (count.saturating_sub(b.len()), count.min(a.len()));
    while low < high {
        let middle = low + (high - low) / 2;
        if is_less(&b[count - middle - 1], &a[middle]) {
            high = middle;
        } else {
            low = middle + 1;
        }
    }
    low
}

/// Stable. It returns the one of the two that has the result. Each iteration fills one block of the other.
#[kernel(unsafe(no_races))]
pub fn sort_in_parallel<'a>(
    mut from: &'a mut [Element],
    mut to: &'a mut [Element],
    is_less: impl Fn(&Element, &Element) -> bool,
) -> &'a mut [Element] {
    let len = from.len();
    for (block, spare) in forall(from.chunks_mut(BLOCK).zip(to.chunks_mut(BLOCK))) {
        sort_serially(block, spare, &is_less);
    }
    let mut width = BLOCK;
    while width < len {
        for (number, out) in forall(to.chunks_mut(BLOCK).enumerate()) {
            let skipped = number * BLOCK % (2 * width);
            let start = number * BLOCK - skipped;
            let pair = &from[start..len.min(start + 2 * width)];
            let (a, b) = pair.split_at(width.min(pair.len()));
            let counts = [skipped, skipped + out.len()];
            let [first, last] = counts.map(|count| share_of_first(a, b, count, &is_less));
            require_total_order(first <= last && last - first <= out.len());
            merge(out, &a[first..last], &b[counts[0] - first..counts[1] - last], &is_less);
        }
        swap(&mut from, &mut to);
        width *= 2;
    }
    from
}
