//! What a kernel runs for a slice's `sort` and `binary_search`.
//!
//! Lowering calls these with slices of any element and with any test, so their types here only satisfy rustc. They
//! move elements and lend them to the test, and do nothing that depends on the type.

use std::mem::swap;

use crate::{forall, kernel};

pub type Element = u8;
pub type IsLess = fn(&Element, &Element) -> bool;

/// The length of the runs that insertion sorts.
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

#[kernel]
fn insertion_sort(run: &mut [Element], is_less: &impl Fn(&Element, &Element) -> bool) {
    for next in 1..run.len() {
        let mut at = next;
        while at > 0 && is_less(&run[at], &run[at.wrapping_sub(1)]) {
            run.swap(at, at.wrapping_sub(1));
            at = at.wrapping_sub(1);
        }
    }
}

/// `out` is as long as `a` and `b` together. Of equal elements, those of `a` come first.
#[kernel]
fn merge(
    out: &mut [Element],
    a: &[Element],
    b: &[Element],
    is_less: &impl Fn(&Element, &Element) -> bool,
) {
    let (mut i, mut j) = (0_usize, 0_usize);
    while i < a.len() && j < b.len() {
        let (first, second) = (a[i], b[j]);
        let takes_second = is_less(&second, &first);
        out[i.wrapping_add(j)] = if takes_second { second } else { first };
        (i, j) =
            (i.wrapping_add(usize::from(!takes_second)), j.wrapping_add(usize::from(takes_second)));
    }
    for rest in i..a.len() {
        out[rest.wrapping_add(j)] = a[rest];
    }
    for rest in j..b.len() {
        out[a.len().wrapping_add(rest)] = b[rest];
    }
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
        insertion_sort(run, &is_less);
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
            assert!(
                first <= last && last - first <= out.len(),
                "user-provided comparison function does not correctly implement a total order"
            );
            merge(out, &a[first..last], &b[counts[0] - first..counts[1] - last], &is_less);
        }
        swap(&mut from, &mut to);
        width *= 2;
    }
    from
}
