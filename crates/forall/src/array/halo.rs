//! Keeps a gradient from being read while a part of it lies in a halo.
//!
//! On a cluster, the outer cells of an array are copies of cells that other ranks own. A reverse sweep
//! adds into the shadows of those copies, and `forall-mpi` must send that home before the shadow is a
//! gradient. Until then the shadow is *open*. `value::halos` has what calls do with one.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use forall_ir::FaultKind;
use forall_lower::Literal;

use super::Array;
use crate::{Error, Result, Value};

/// Of the halo below and above the block, along each axis that a cluster can split.
pub(crate) type Widths = [[usize; 2]; 3];

#[derive(Default)]
pub(crate) struct Halo {
    pub widths: Widths,
    /// Present if a reverse sweep has written the array, or one that it was computed from. It says whether the halo has
    /// since been found to be zeros, and then there is nothing to send. It is behind a pointer as a `Buffer`'s cells are.
    is_blank: Option<Arc<AtomicBool>>,
}

impl Halo {
    #[inline]
    pub fn exists(&self) -> bool {
        // Every call asks this of every array, and `!=` would call `memcmp`.
        self.widths.as_flattened().iter().fold(0, |any, width| any | width) != 0
    }

    pub fn closed(widths: Widths) -> Self {
        Self { widths, ..Self::default() }
    }

    pub fn open(widths: Widths) -> Self {
        Self { widths, is_blank: Some(Arc::default()) }
    }

    #[inline]
    pub fn may_be_open(&self) -> bool {
        self.is_blank.is_some()
    }
}

impl Clone for Halo {
    fn clone(&self) -> Self {
        let is_blank =
            self.is_blank.as_ref().map(|flag| Arc::new(flag.load(Ordering::Relaxed).into()));
        Self { is_blank, ..*self }
    }
}

pub(crate) fn open_shadow() -> Error {
    Error::new(
        FaultKind::Unsupported,
        "this array is a shadow with a part of its gradient still in the halo, or was computed from one: \
         call `Blocks::reverse_exchange` on the shadow before it is read",
    )
}

fn has_nonzero_float(literal: &Literal) -> bool {
    match literal {
        Literal::Scalar(scalar) => scalar.scalar().is_float() && scalar.as_f64() != 0.0,
        Literal::Parts(parts) | Literal::Variant(_, parts) => parts.iter().any(has_nonzero_float),
        Literal::Packed(ty, table) => has_nonzero_float(&Literal::unpack(ty, table.bytes())),
        Literal::Array { .. } | Literal::Address(_) => unreachable!("an element is plain"),
    }
}

impl<T: Value + Copy, const N: usize> Array<T, N> {
    /// For `forall-mpi`: these outer cells are a halo, in which no gradient waits.
    #[doc(hidden)]
    pub fn __set_halo(&mut self, widths: [[usize; 2]; N]) {
        self.halo = Halo::closed(std::array::from_fn(|k| widths.get(k).map_or([0; 2], |&of| of)));
    }

    #[inline]
    pub(crate) fn is_open(&self) -> Result<bool> {
        self.halo
            .is_blank
            .as_ref()
            .map_or(Ok(false), |is_blank| self.has_anything_in_halo(is_blank))
    }

    #[inline]
    pub(crate) fn require_closed(&self) -> Result<()> {
        if self.is_open()? { Err(open_shadow()) } else { Ok(()) }
    }

    #[cold]
    fn has_anything_in_halo(&self, is_blank: &AtomicBool) -> Result<bool> {
        if is_blank.load(Ordering::Relaxed) {
            return Ok(false);
        }
        // One copy from a GPU is quicker than one for each page.
        self.buffer
            .mirror()
            .map_or(Ok(()), |mirror| mirror.fetch_all())
            .map_err(Error::from_fault)?;
        let start = self.domain.start();
        let end = self.domain.end();
        let is_in_halo = |at: &[usize; N]| {
            (0..N)
                .zip(self.halo.widths)
                .any(|(k, [below, above])| at[k] - start[k] < below || end[k] - at[k] <= above)
        };
        for (position, _) in self.domain.indices().enumerate().filter(|(_, at)| is_in_halo(at)) {
            if has_nonzero_float(&self.fetch(position)?.literal()) {
                return Ok(true);
            }
        }
        is_blank.store(true, Ordering::Relaxed);
        Ok(false)
    }
}
