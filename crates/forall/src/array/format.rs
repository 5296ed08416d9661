//! Shows an array's elements, or those at its edges.

use std::fmt::{self, Debug, Display, Formatter};

use super::{Array, count};
use crate::{Error, Result};

/// No more elements than this are shown.
const MOST: usize = 200;
/// How many are shown at each end of a long axis.
const EDGE: usize = 3;

/// Nested lists, one for each axis.
struct Elements<'a, T, const N: usize> {
    array: &'a Array<T, N>,
    show: fn(&T, &mut Formatter<'_>) -> fmt::Result,
    has_lines: bool,
}

/// For each axis, how many indices are shown. Half of them are at each end.
fn shown_counts<const N: usize>(shape: [usize; N]) -> [usize; N] {
    let is_short = |counts: [usize; N]| counts.iter().product::<usize>() <= MOST;
    if is_short(shape) {
        return shape;
    }
    let mut counts = shape.map(|len| len.min(2 * EDGE));
    for axis in 0..N {
        if !is_short(counts) {
            counts[axis] = counts[axis].min(2);
        }
    }
    counts
}

impl<T, const N: usize> Array<T, N> {
    /// The element at a position in row-major order. From a GPU, only the memory around it is copied.
    pub(super) fn fetch(&self, position: usize) -> Result<&T> {
        assert!(position < count(self.domain), "the position is outside the array");
        if let Some(mirror) = self.buffer.mirror() {
            let size = size_of::<T>();
            mirror
                .fetch_bytes(position * size..(position + 1) * size)
                .map_err(Error::from_fault)?;
        }
        // SAFETY: the host has this element now, and nothing writes it while the array is borrowed.
        Ok(unsafe { &*self.buffer.data().cast::<T>().add(position) })
    }
}

impl<T, const N: usize> Elements<'_, T, N> {
    /// `outer` is the row-major position among the axes before `axis`.
    fn list(&self, f: &mut Formatter<'_>, axis: usize, outer: usize) -> fmt::Result {
        let shape = self.array.domain.shape;
        if axis == N {
            // `to_string` would panic on an error.
            return match self.array.fetch(outer) {
                Ok(element) => (self.show)(element, f),
                Err(error) => write!(f, "<{:?} error>", error.kind()),
            };
        }
        let len = shape[axis];
        let shown = shown_counts(shape)[axis];
        let head = if shown == len { len } else { shown / 2 };
        let indices = (0..head).map(Some).chain((shown < len).then_some(None));
        f.write_str("[")?;
        for index in indices.chain((len - (shown - head)..len).map(Some)) {
            match index {
                Some(0) => {}
                _ if self.has_lines && axis + 1 < N => {
                    let gap = if axis + 2 < N { "\n" } else { "" };
                    write!(f, ",\n{gap}{:indent$}", "", indent = axis + 1)?;
                }
                _ => f.write_str(", ")?,
            }
            match index {
                Some(index) => self.list(f, axis + 1, outer * len + index)?,
                None => f.write_str("...")?,
            }
        }
        f.write_str("]")
    }
}

impl<T, const N: usize> Debug for Elements<'_, T, N> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if self.array.domain.shape.contains(&0) {
            return write!(f, "{}{}", "[".repeat(N), "]".repeat(N));
        }
        self.list(f, 0, 0)
    }
}

/// The elements as nested lists, a row to a line, each with the formatter's flags. Of more than 200,
/// it shows only those at the ends of each axis. The array can be on any device.
///
/// ```
/// # use forall::prelude::*;
/// let a = Array::from_fn(&Device::cpu(), [2, 1000], |[i, j]| (i + j) as f32)?;
/// assert_eq!(
///     format!("{a:.1}"),
///     "[[0.0, 1.0, 2.0, ..., 997.0, 998.0, 999.0],\n [1.0, 2.0, 3.0, ..., 998.0, 999.0, 1000.0]]"
/// );
/// # Ok::<(), forall::Error>(())
/// ```
impl<T: Display, const N: usize> Display for Array<T, N> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        Elements { array: self, show: T::fmt, has_lines: true }.fmt(f)
    }
}

/// The domain, the device, and the elements that `Display` shows.
impl<T: Debug, const N: usize> Debug for Array<T, N> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let elements = Elements { array: self, show: T::fmt, has_lines: f.alternate() };
        // The flags are meant for the elements alone.
        f.debug_struct("Array")
            .field("domain", &format_args!("{:?}", self.domain))
            .field("device", &format_args!("{:?}", self.device.name()))
            .field("elements", &elements)
            .finish()
    }
}
