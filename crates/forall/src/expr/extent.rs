//! Broadcasting, which the host works out before the loop.

use std::array::from_fn;
use std::ops::Range;

use forall_ir::FaultKind;

use crate::{Array, Device, Domain, Error, Result};

const MAX_RANK: usize = 6;

/// The indices of an expression. Axes are aligned at the last, and missing ones have length 1.
#[derive(Clone, Copy)]
pub struct Extent<'a> {
    rank: usize,
    start: [usize; MAX_RANK],
    shape: [usize; MAX_RANK],
    /// Whether no array is stretched, so that one row-major position serves them all.
    pub is_flat: bool,
    /// That of the first array. The call refuses the others if they are elsewhere.
    pub device: Option<&'a Device>,
}

impl<'a> Extent<'a> {
    pub const SCALAR: Self =
        Self { rank: 0, start: [0; MAX_RANK], shape: [1; MAX_RANK], is_flat: true, device: None };

    pub fn of<T, const N: usize>(array: &'a Array<T, N>) -> Self {
        let mut extent = Self { rank: N, device: Some(&array.device), ..Self::SCALAR };
        extent.start[MAX_RANK - N..].copy_from_slice(&array.domain.start);
        extent.shape[MAX_RANK - N..].copy_from_slice(&array.domain.shape);
        extent
    }

    pub fn join(self, other: Self) -> Result<Self> {
        if self.rank == 0 || other.rank == 0 {
            return Ok(if self.rank == 0 { other } else { self });
        }
        let shared = || (0..MAX_RANK).filter(|&k| self.shape[k] != 1 && other.shape[k] != 1);
        if shared().any(|k| self.shape[k] != other.shape[k]) {
            let a = self.shape();
            let b = other.shape();
            return Err(shape_error(format!("the shapes {a:?} and {b:?} do not broadcast")));
        }
        if shared().any(|k| self.start[k] != other.start[k]) {
            let a = self.axes();
            let b = other.axes();
            return Err(shape_error(format!(
                "the domains {a:?} and {b:?} do not broadcast: they start at different indices"
            )));
        }
        let leader = |k: usize| {
            let yields = k < MAX_RANK - self.rank || self.shape[k] == 1 && other.shape[k] != 1;
            if yields { &other } else { &self }
        };
        Ok(Self {
            rank: self.rank.max(other.rank),
            start: from_fn(|k| leader(k).start[k]),
            shape: from_fn(|k| leader(k).shape[k]),
            is_flat: self.is_flat && other.is_flat && self.shape == other.shape,
            device: self.device,
        })
    }

    /// As `join`, but `target` does not stretch.
    pub fn stretch_to(self, target: Self) -> Result<Self> {
        let joined = target.join(self)?;
        if joined.shape() != target.shape() {
            let a = self.shape();
            let b = target.shape();
            return Err(shape_error(format!(
                "cannot assign an expression of shape {a:?} to an array of shape {b:?}"
            )));
        }
        Ok(joined)
    }

    pub fn shape(&self) -> &[usize] {
        &self.shape[MAX_RANK - self.rank..]
    }

    pub fn flat_len(&self) -> usize {
        // It is the shape of an array, so only an empty one can overflow on the way.
        self.shape().iter().copied().fold(1, usize::wrapping_mul)
    }

    pub fn domain<const N: usize>(&self) -> Domain<N> {
        let last = |all: [usize; MAX_RANK]| from_fn(|k| all[MAX_RANK - N + k]);
        Domain { start: last(self.start), shape: last(self.shape) }
    }

    fn axes(&self) -> Vec<Range<usize>> {
        let axis = |k: usize| self.start[k]..self.start[k] + self.shape[k];
        (MAX_RANK - self.rank..MAX_RANK).map(axis).collect()
    }
}

pub fn shape_error(message: String) -> Error {
    Error::new(FaultKind::Shape, message)
}
