//! The texts of forall's own panics, for plain Rust and for devices alike.

use std::fmt::Debug;

pub const AXIS_TOO_LONG: &str = "an axis must end below `usize::MAX`";
pub const EMPTY_TORUS: &str = "cannot wrap an index into an empty domain";
pub const NO_SNAPSHOTS: &str = "`checkpointed` needs at least one snapshot";

pub fn out_of_bounds(starts: &[usize], extents: &[usize], index: &[usize]) -> String {
    let axes: Vec<_> =
        starts.iter().zip(extents).map(|(&start, &extent)| start..start + extent).collect();
    match (&axes[..], index) {
        ([axis], &[index]) if axis.start == 0 => past_the_end(axis.end, index),
        _ => format!("index out of bounds: the domain is {axes:?} but the index is {index:?}"),
    }
}

/// As Rust says it of slices.
pub(crate) fn past_the_end(len: usize, index: usize) -> String {
    format!("index out of bounds: the len is {len} but the index is {index}")
}

/// As Rust says it, given the start, the end as it was written, and the slice's length.
pub(crate) fn bad_range([start, last, len]: [usize; 3], inclusive: bool) -> String {
    if start > len {
        format!("range start index {start} out of range for slice of length {len}")
    } else if last > len || inclusive && last == len {
        format!("range end index {last} out of range for slice of length {len}")
    } else {
        format!("slice index starts at {start} but ends at {}", last + usize::from(inclusive))
    }
}

pub fn inexact(value: impl Debug, target: &str) -> String {
    format!("{value:?} cannot be represented exactly as {target}")
}
