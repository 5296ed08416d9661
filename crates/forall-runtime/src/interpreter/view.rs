//! An array, as the interpreter sees it.

use std::arch::asm;
use std::cell::{Cell, RefCell};
use std::mem::MaybeUninit;
use std::rc::Rc;
use std::sync::Arc;

use forall_ir::{ArrayType, Constant, Fault};
use smallvec::smallvec;

use super::Axes;
use super::races::History;
use crate::{ArrayWords, Buffer, Mirror, byte_size};

pub struct View<'f> {
    pub ty: Arc<ArrayType>,
    slot: u64,
    data: Cell<*mut u8>,
    /// The elements that one that grows has gained.
    gained: Cell<u64>,
    starts: Axes,
    extents: Axes,
    /// The memory of a local or a table.
    owned: Cell<Option<Buffer>>,
    pub history: Rc<RefCell<History<'f>>>,
    /// Where it starts in the array that the history is of.
    pub base: usize,
    /// On a device with memory of its own.
    pub mirror: Option<Arc<Mirror>>,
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
            data: Cell::new(std::ptr::with_exposed_provenance_mut(words.address as usize)),
            gained: Cell::new(0),
            starts: Axes::from_slice(words.starts),
            extents: Axes::from_slice(words.extents),
            owned: Cell::new(None),
            history: Rc::default(),
            base: 0,
            mirror: None,
        }
    }

    /// An array with memory of its own, which begins with `contents`.
    pub fn local(ty: &Arc<ArrayType>, extents: &[u64], contents: &[u8]) -> Result<Self, Fault> {
        let bytes = byte_size(
            ty.element_bytes,
            &extents.iter().map(|&extent| extent as usize).collect::<Vec<_>>(),
        )?;
        assert!(ty.rank == extents.len() && contents.len() <= bytes);
        let buffer = Buffer::zeroed(bytes)?;
        let address = buffer.data().expose_provenance() as u64;
        // SAFETY: the buffer has room for the contents and for the elements, and the view keeps it.
        let view = unsafe {
            contents.as_ptr().copy_to_nonoverlapping(buffer.data(), contents.len());
            Self::new(
                ty,
                ArrayWords { slot: u64::MAX, address, starts: &vec![0; ty.rank], extents },
            )
        };
        Ok(Self { owned: Cell::new(Some(buffer)), ..view })
    }

    /// The same elements, and the same history, with one axis.
    pub fn flattened(&self, ty: &Arc<ArrayType>) -> Self {
        Self {
            ty: ty.clone(),
            starts: smallvec![0],
            extents: smallvec![self.element_count() as u64],
            owned: Cell::new(None),
            data: self.data.clone(),
            gained: Cell::new(0),
            history: self.history.clone(),
            mirror: self.mirror.clone(),
            ..*self
        }
    }

    /// What lies at one index of the first axis, if that is in bounds.
    pub fn part(&self, ty: &Arc<ArrayType>, index: u64) -> Option<Self> {
        let offset = (index < self.extents[0])
            .then(|| self.bytes() / self.extents[0] as usize * index as usize)?;
        Some(Self {
            data: Cell::new(self.data.get().wrapping_add(offset)),
            starts: smallvec![0; ty.rank],
            extents: self.extents[1..].into(),
            base: self.base + offset,
            ..self.flattened(ty)
        })
    }

    pub fn bytes(&self) -> usize {
        self.extents
            .iter()
            .fold(self.ty.element_bytes, |bytes, &extent| bytes.wrapping_mul(extent as usize))
    }

    pub fn element_count(&self) -> usize {
        self.extents.iter().fold(1, |count, &extent| count.wrapping_mul(extent as usize))
    }

    /// Of an element, by its number in row-major order.
    pub fn indices_of(&self, element: usize) -> Vec<u64> {
        let mut rest = element as u64;
        let mut indices = self.extents.to_vec();
        for index in indices.iter_mut().rev() {
            (rest, *index) = (rest / *index, rest % *index);
        }
        indices
    }

    pub fn words(&self) -> ArrayWords<'_> {
        let address = self.data.get().expose_provenance() as u64;
        ArrayWords { slot: self.slot, address, starts: &self.starts, extents: &self.extents }
    }

    /// Makes room in a local of rank 1 for the element at `index`. What it gains is zeros.
    pub fn reach(&self, index: u64) -> Result<(), Fault> {
        let len = self.extents[0] + self.gained.get();
        if index >= len {
            let wanted = index.saturating_add(1).max(2 * len);
            let larger = Buffer::zeroed(byte_size(self.ty.element_bytes, &[wanted as usize])?)?;
            // SAFETY: the view has `len` elements, and the buffer more.
            unsafe {
                larger
                    .data()
                    .copy_from_nonoverlapping(self.data.get(), len as usize * self.ty.element_bytes)
            };
            self.data.set(larger.data());
            self.gained.set(wanted - self.extents[0]);
            self.owned.set(Some(larger));
        }
        Ok(())
    }

    /// `None` if an index is out of bounds.
    #[inline]
    pub fn locate(&self, field: usize, mut indices: impl Iterator<Item = u64>) -> Option<Spot> {
        let mut element = 0;
        for &extent in &self.extents {
            element = element * extent
                + indices.next().filter(|&index| index < extent + self.gained.get())?;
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
        let mut bits = MaybeUninit::<u128>::zeroed();
        // SAFETY: `locate` has checked that the spot is inside the view. The payload of another variant
        // may be uninitialized, so the assembly stands for code that gives such bytes any fixed value.
        let bits = unsafe {
            let place = bits.as_mut_ptr();
            self.data.get().add(spot.offset).copy_to_nonoverlapping(place.cast(), scalar.bytes());
            asm!("/* {} */", in(reg) place, options(nostack, preserves_flags));
            bits.assume_init()
        };
        Constant::from_bits(scalar, bits)
    }

    #[inline]
    pub fn write(&self, spot: Spot, value: Constant) {
        let count = self.ty.fields[spot.field].scalar.bytes();
        // SAFETY: as in `read`. A function writes only arrays that it was lent mutably, or owns.
        unsafe {
            self.data
                .get()
                .add(spot.offset)
                .copy_from_nonoverlapping(value.bits().to_le_bytes().as_ptr(), count)
        };
    }
}
