//! Boxes of indices.

use std::array::from_fn;
use std::fmt;
use std::ops::{Range, RangeInclusive};

use forall_lower::messages;

use crate::kernel;

/// A box of indices with `N` axes, from 1 to 6. It need not start at 0.
///
/// Every method works in kernels too.
///
/// ```
/// use forall::Domain;
///
/// let grid = Domain::new([0..4, 0..6]);
/// assert_eq!(grid.shrink(1), Domain::new([1..3, 1..5]));
/// assert_eq!(grid.wrap([0, 5], [-1, 1]), [3, 0]);
/// assert_eq!(grid.clamp([0, 5], [-1, 1]), [0, 5]);
/// ```
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Domain<const N: usize> {
    pub(crate) start: [usize; N],
    /// `start + shape` does not overflow.
    pub(crate) shape: [usize; N],
}

mod sealed {
    pub trait Axis {
        /// The start and the end. `None` if the end is past `usize::MAX`.
        fn bounds(self) -> Option<(usize, usize)>;
    }

    pub trait IntoDomain<const N: usize> {
        fn try_into_domain(self) -> Option<super::Domain<N>>;
    }
}

/// One axis of a domain: a length `n`, which means `0..n`, or a range `a..b` or `a..=b`.
pub trait Axis: sealed::Axis {}

/// What describes a [`Domain`]: an array of [`Axis`], a single range, or a domain.
pub trait IntoDomain<const N: usize>: sealed::IntoDomain<N> {}

impl<A: sealed::Axis> Axis for A {}

impl<D: sealed::IntoDomain<N>, const N: usize> IntoDomain<N> for D {}

impl sealed::Axis for usize {
    fn bounds(self) -> Option<(usize, usize)> {
        Some((0, self))
    }
}

impl sealed::Axis for Range<usize> {
    fn bounds(self) -> Option<(usize, usize)> {
        Some((self.start, self.end))
    }
}

impl sealed::Axis for RangeInclusive<usize> {
    fn bounds(self) -> Option<(usize, usize)> {
        let end = self.end().checked_add(1)?;
        Some((*self.start(), if self.is_empty() { 0 } else { end }))
    }
}

impl<A: Axis, const N: usize> sealed::IntoDomain<N> for [A; N] {
    fn try_into_domain(self) -> Option<Domain<N>> {
        const { assert!(1 <= N && N <= 6, "a domain has 1 to 6 axes") };
        let mut domain = Domain { start: [0; N], shape: [0; N] };
        for (k, axis) in self.into_iter().enumerate() {
            let (start, end) = axis.bounds()?;
            (domain.start[k], domain.shape[k]) = (start, end.saturating_sub(start));
        }
        Some(domain)
    }
}

impl sealed::IntoDomain<1> for Range<usize> {
    fn try_into_domain(self) -> Option<Domain<1>> {
        [self].try_into_domain()
    }
}

impl sealed::IntoDomain<1> for RangeInclusive<usize> {
    fn try_into_domain(self) -> Option<Domain<1>> {
        [self].try_into_domain()
    }
}

impl<const N: usize> sealed::IntoDomain<N> for Domain<N> {
    fn try_into_domain(self) -> Option<Self> {
        Some(self)
    }
}

impl<const N: usize> Domain<N> {
    /// The domain with these axes. A range that ends before it starts is empty.
    ///
    /// # Panics
    /// If an axis includes `usize::MAX`.
    #[track_caller]
    pub fn new(axes: impl IntoDomain<N>) -> Self {
        let Some(domain) = Self::try_new(axes) else { panic!("{}", messages::AXIS_TOO_LONG) };
        domain
    }

    pub(crate) fn try_new(axes: impl IntoDomain<N>) -> Option<Self> {
        axes.try_into_domain()
    }

    /// The first index of each axis.
    pub fn start(self) -> [usize; N] {
        self.start
    }

    /// One past the last index of each axis.
    pub fn end(self) -> [usize; N] {
        from_fn(|k| self.start[k] + self.shape[k])
    }

    /// The length of each axis.
    pub fn shape(self) -> [usize; N] {
        self.shape
    }

    /// Whether `index` is in the domain.
    pub fn contains(self, index: [usize; N]) -> bool {
        (0..N).all(|k| index[k].wrapping_sub(self.start[k]) < self.shape[k])
    }

    /// The domain without a border of this width. It is empty if nothing is left.
    #[must_use]
    pub fn shrink(mut self, width: usize) -> Self {
        for k in 0..N {
            (self.start[k], self.shape[k]) = shrink_axis(self.start[k], self.shape[k], width);
        }
        self
    }

    /// The domain with a border of this width added.
    ///
    /// # Panics
    /// If an axis would start below 0 or end past `usize::MAX`.
    #[must_use]
    #[track_caller]
    pub fn grow(mut self, width: usize) -> Self {
        for k in 0..N {
            (self.start[k], self.shape[k]) = grow_axis(self.start[k], self.shape[k], width);
        }
        self
    }

    /// `index + offset`, wrapped round into the domain as on a torus.
    ///
    /// # Panics
    /// If the domain is empty.
    #[track_caller]
    pub fn wrap(self, mut index: [usize; N], offset: [isize; N]) -> [usize; N] {
        for k in 0..N {
            index[k] = wrap_axis(self.start[k], self.shape[k], index[k], offset[k]);
        }
        index
    }

    /// The index in the domain that is nearest to `index + offset`.
    ///
    /// # Panics
    /// If the domain is empty.
    #[track_caller]
    pub fn clamp(self, mut index: [usize; N], offset: [isize; N]) -> [usize; N] {
        for k in 0..N {
            index[k] = clamp_axis(self.start[k], self.shape[k], index[k], offset[k]);
        }
        index
    }

    pub(crate) fn indices(self) -> Indices<N> {
        Indices { domain: self, next: (!self.shape.contains(&0)).then_some(self.start) }
    }
}

/// The points of a domain, in row-major order.
#[derive(Clone, Debug)]
pub struct Indices<const N: usize> {
    domain: Domain<N>,
    next: Option<[usize; N]>,
}

impl<const N: usize> Iterator for Indices<N> {
    type Item = [usize; N];

    fn next(&mut self) -> Option<[usize; N]> {
        let (index, Domain { start, shape }) = (self.next?, self.domain);
        self.next = (0..N).rev().find(|&k| index[k] - start[k] + 1 < shape[k]).map(|axis| {
            let mut next = index;
            next[axis] += 1;
            next[axis + 1..].copy_from_slice(&start[axis + 1..]);
            next
        });
        Some(index)
    }
}

impl<const N: usize> fmt::Debug for Domain<N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list()
            .entries(self.start.into_iter().zip(self.end()).map(|(start, end)| start..end))
            .finish()
    }
}

// These wrap where they cannot overflow, so that a debug build has no checks to prove in them.

#[kernel]
pub(crate) fn shrink_axis(start: usize, len: usize, width: usize) -> (usize, usize) {
    (start.wrapping_add(width.min(len)), len.saturating_sub(width).saturating_sub(width))
}

#[kernel]
#[track_caller]
pub(crate) fn grow_axis(start: usize, len: usize, width: usize) -> (usize, usize) {
    let end = start.wrapping_add(len);
    assert!(width <= start && width <= !end, "cannot grow the axis {start}..{end} by {width}");
    (start.wrapping_sub(width), len.wrapping_add(width).wrapping_add(width))
}

/// In a kernel, this is an operation of the IR.
#[inline]
#[track_caller]
fn wrap_axis(start: usize, len: usize, index: usize, offset: isize) -> usize {
    if let Some(moved) = index.checked_add_signed(offset)
        && moved.wrapping_sub(start) < len
    {
        return moved;
    }
    assert!(len > 0, "{}", forall_lower::messages::EMPTY_TORUS);
    let from_start = index as i128 + offset as i128 - start as i128;
    start + from_start.rem_euclid(len as i128) as usize
}

#[kernel]
#[track_caller]
pub(crate) fn clamp_axis(start: usize, len: usize, index: usize, offset: isize) -> usize {
    assert!(len > 0, "cannot clamp an index into an empty domain");
    let step = offset.abs_diff(0);
    let moved =
        if offset < 0 { index.saturating_sub(step) } else { index.wrapping_add(step.min(!index)) };
    moved.max(start).min(start.wrapping_add(len).wrapping_sub(1))
}
