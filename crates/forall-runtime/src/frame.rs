//! The arguments, results and arrays of one call.
//!
//! Values cross between the host and a device as 64-bit words. A scalar takes one, zero-extended,
//! or two if it has 128 bits, the low one first. An array takes its slot in the frame, its address,
//! its starts and its extents.

use std::sync::Arc;

use forall_ir::{Constant, Fault, Inspections, Scalar, Type};
use smallvec::SmallVec;

use crate::buffer::likely_align;
use crate::far::Far;
use crate::{Buffer, Output, Tape, byte_size};

pub type Words = SmallVec<[u64; 32]>;

pub fn word_count(ty: &Type) -> usize {
    match ty {
        Type::Scalar(scalar) => scalar.bytes().div_ceil(8),
        Type::Array(array) => 2 + 2 * array.rank,
        _ => unreachable!("{ty} does not cross to a device"),
    }
}

#[inline]
pub fn push_scalar(words: &mut Words, value: Constant) {
    value.words().for_each(|word| words.push(word));
}

/// Reads a scalar off the front of `words`.
#[inline]
pub fn take_scalar(words: &mut &[u64], scalar: Scalar) -> Constant {
    Constant::take(words, scalar)
}

#[derive(Clone, Copy)]
pub struct ArrayWords<'w> {
    pub slot: u64,
    pub address: u64,
    pub starts: &'w [u64],
    pub extents: &'w [u64],
}

impl<'w> ArrayWords<'w> {
    /// Reads an array off the front of `words`.
    #[inline]
    pub fn take(words: &mut &'w [u64], rank: usize) -> Self {
        let own = words.split_off(..2 + 2 * rank).expect("words for each array");
        let (starts, extents) = own[2..].split_at(rank);
        Self { slot: own[0], address: own[1], starts, extents }
    }

    pub fn push(self, words: &mut Words) {
        words.extend([self.slot, self.address]);
        words.extend_from_slice(self.starts);
        words.extend_from_slice(self.extents);
    }
}

#[derive(Default)]
pub struct Frame {
    /// A `Publish` overwrites its parameter's words.
    pub arguments: Words,
    pub results: SmallVec<[u64; 6]>,
    pub output: Output,
    pub tape: Tape,
    pub inspections: Inspections,
    /// Where each array argument stands in `arguments`. The n-th starts out in slot n.
    pub(crate) handles: SmallVec<[usize; 8]>,
    /// By slot. The arrays that the caller only lends are not here. The tape may share them.
    pub(crate) owned: Vec<Option<Arc<Buffer>>>,
    /// Present if the device has memory of its own.
    pub(crate) far: Option<Box<Far>>,
}

impl Frame {
    /// Adds an array argument, and returns its slot.
    #[inline(always)]
    pub fn push_array(&mut self, data: *const u8, starts: &[usize], extents: &[usize]) -> u64 {
        let slot = self.handles.len() as u64;
        self.handles.push(self.arguments.len());
        // Pushes are inlined and unrolled, which `extend` of a chain is not.
        self.arguments.push(slot);
        self.arguments.push(data.expose_provenance() as u64);
        for axes in [starts, extents] {
            axes.iter().for_each(|&word| self.arguments.push(word as u64));
        }
        slot
    }

    /// Says that the latest array argument has the contents of `buffer`, and keeps them.
    #[inline]
    pub fn note_edition(&mut self, buffer: &Buffer) {
        self.inspections.editions.resize(self.handles.len() - 1, 0);
        self.inspections.editions.push(buffer.edition());
    }

    /// The position of each array among the arguments, and its address.
    pub fn array_addresses(&self) -> impl Iterator<Item = (usize, usize)> {
        self.handles.iter().map(|&at| (at, self.arguments[at + 1] as usize))
    }

    /// Makes the frame the owner of a slot's memory.
    pub fn own(&mut self, slot: u64, buffer: impl Into<Arc<Buffer>>) {
        let slot = slot as usize;
        self.owned.resize_with(self.owned.len().max(slot + 1), || None);
        self.owned[slot] = Some(buffer.into());
    }

    pub fn take(&mut self, slot: u64) -> Buffer {
        self.owned[slot as usize].take().and_then(Arc::into_inner).expect("an array has one owner")
    }

    pub(crate) fn owner_of(&self, slot: u64) -> Option<&Arc<Buffer>> {
        self.owned.get(slot as usize)?.as_ref()
    }

    /// The slot that has this memory, or else a free one.
    pub(crate) fn adopt(&mut self, buffer: Arc<Buffer>) -> u64 {
        let known = self
            .owned
            .iter()
            .position(|own| own.as_ref().is_some_and(|own| Arc::ptr_eq(own, &buffer)));
        let free = || (self.handles.len()..).find(|&slot| self.owner_of(slot as u64).is_none());
        let slot = known.or_else(free).expect("slots are endless") as u64;
        self.own(slot, buffer);
        slot
    }

    /// Frees the arrays that are neither in one of the `live` slots nor held by an argument.
    pub(crate) fn reclaim(&mut self, live: &[u64]) {
        for (slot, buffer) in (0..).zip(&mut self.owned) {
            if !live.contains(&slot) && self.handles.iter().all(|&at| self.arguments[at] != slot) {
                *buffer = None;
            }
        }
    }

    /// Makes an array, of zeros or copied from `source`, and returns its slot and address. First
    /// it frees those that are not `live`.
    ///
    /// # Safety
    /// `source`, if given, is the slot and the address of an array of this size.
    pub unsafe fn allocate(
        &mut self,
        element_bytes: usize,
        extents: &[u64],
        source: Option<[u64; 2]>,
        live: &[u64],
    ) -> Result<[u64; 2], Fault> {
        self.allocate_with(element_bytes, extents, live, |frame, align, bytes| {
            // A handle may refer to no array yet.
            match (source.filter(|source| source[1] != 0), frame.memory()) {
                // SAFETY: the caller's promise.
                (Some(source), _) => unsafe { frame.copy_of(source, element_bytes, bytes) },
                (None, Some(memory)) => Ok(frame.count_far(Buffer::mirrored(memory, bytes)?)),
                (None, None) => Buffer::zeroed_for(align, bytes),
            }
        })
    }

    /// The same, where `make` is given an alignment and a size in bytes.
    pub fn allocate_with(
        &mut self,
        element_bytes: usize,
        extents: &[u64],
        live: &[u64],
        make: impl FnOnce(&mut Self, usize, usize) -> Result<Buffer, Fault>,
    ) -> Result<[u64; 2], Fault> {
        self.reclaim(live);
        let extents: SmallVec<[usize; 8]> = extents.iter().map(|&extent| extent as usize).collect();
        let buffer = make(self, likely_align(element_bytes), byte_size(element_bytes, &extents)?)?;
        let address = buffer.data().expose_provenance() as u64;
        Ok([self.adopt(Arc::new(buffer)), address])
    }
}
