//! An array, as the interpreter sees it.

use std::cell::RefCell;
use std::sync::Arc;

use forall_ir::{ArrayType, Constant, Fault};

use super::races::History;
use crate::{ArrayWords, Buffer};

pub struct View<'f> {
    pub ty: Arc<ArrayType>,
    slot: u64,
    data: *mut u8,
    starts: Vec<u64>,
    extents: Vec<u64>,
    /// The memory of a local or a table.
    _owned: Option<Buffer>,
    pub history: RefCell<History<'f>>,
}

/// Where one scalar lies in a view. Only `View::locate` makes one.
#[derive(Clone, Copy)]
pub struct Spot {
    pub offset: usize,
    field: usize,
}

impl View<'_> {
    /// # Safety
    /// `words` describe valid memory of type `ty`, for as long as the view is accessed.
    pub unsafe fn new(ty: &Arc<ArrayType>, words: ArrayWords) -> Self {
        Self {
            ty: ty.clone(),
            slot: words.slot,
            data: std::ptr::with_exposed_provenance_mut(words.address as usize),
            starts: words.starts.to_vec(),
            extents: words.extents.to_vec(),
            _owned: None,
            history: RefCell::default(),
        }
    }

    /// An array of rank 0 with memory of its own, which begins with `contents`.
    pub fn local(ty: &Arc<ArrayType>, contents: &[u8]) -> Result<Self, Fault> {
        assert!(ty.rank == 0 && contents.len() <= ty.element_bytes);
        let buffer = Buffer::zeroed(ty.element_bytes)?;
        let address = buffer.data().expose_provenance() as u64;
        // SAFETY: the buffer has room for the contents and for the one element, and the view keeps it.
        let view = unsafe {
            contents.as_ptr().copy_to_nonoverlapping(buffer.data(), contents.len());
            Self::new(ty, ArrayWords { slot: u64::MAX, address, starts: &[], extents: &[] })
        };
        Ok(Self { _owned: Some(buffer), ..view })
    }

    pub fn words(&self) -> ArrayWords<'_> {
        let address = self.data.expose_provenance() as u64;
        ArrayWords { slot: self.slot, address, starts: &self.starts, extents: &self.extents }
    }

    /// `None` if an index is out of bounds.
    #[inline]
    pub fn locate(&self, field: usize, mut indices: impl Iterator<Item = u64>) -> Option<Spot> {
        let mut element = 0;
        for &extent in &self.extents {
            element = element * extent + indices.next().filter(|&index| index < extent)?;
        }
        let mut offset = element as usize * self.ty.element_bytes + self.ty.fields[field].offset;
        for axis in &self.ty.fields[field].inner {
            offset +=
                indices.next().filter(|&index| index < axis.len as u64)? as usize * axis.stride;
        }
        Some(Spot { offset, field })
    }

    #[inline]
    pub fn read(&self, spot: Spot) -> Constant {
        let scalar = self.ty.fields[spot.field].scalar;
        let mut bytes = [0; 16];
        // SAFETY: `locate` has checked that the spot is inside the view.
        unsafe {
            self.data.add(spot.offset).copy_to_nonoverlapping(bytes.as_mut_ptr(), scalar.bytes())
        };
        Constant::from_bits(scalar, u128::from_le_bytes(bytes))
    }

    #[inline]
    pub fn write(&self, spot: Spot, value: Constant) {
        let count = self.ty.fields[spot.field].scalar.bytes();
        // SAFETY: as in `read`. A function writes only arrays that it was lent mutably, or owns.
        unsafe {
            self.data
                .add(spot.offset)
                .copy_from_nonoverlapping(value.bits().to_le_bytes().as_ptr(), count)
        };
    }
}
