//! Passes vectors and slices. Plain elements are used in place. A vector that a kernel has made or replaced is copied
//! out when the call ends, and so are elements that have gone as [pools](super::pools).

use forall_ir::{Fault, FaultKind};
use forall_lower::Access;
use forall_runtime::{ArrayWords, Buffer, Frame};

use super::Arguments;
use super::pools::{Element, Pool, address_of, take_vector};
use crate::{Device, Value};

/// A `&mut Vec` among the arguments, or a `&mut` to a slice that has been packed.
pub struct LentVector {
    target: *mut (),
    /// Of its words among the arguments.
    at: usize,
    slot: u64,
    write_back: unsafe fn(&Self, &Frame, &Device) -> Result<Option<Buffer>, Fault>,
}

impl LentVector {
    /// Gives it what the kernel has last published. Returns its old memory, which another vector or a result may have taken over.
    ///
    /// # Safety
    /// It is still borrowed, and the old memory of the others is still there.
    pub unsafe fn write_back(
        &self,
        frame: &Frame,
        device: &Device,
    ) -> Result<Option<Buffer>, Fault> {
        // SAFETY: the caller's promise, and the function is the one for its type.
        unsafe { (self.write_back)(self, frame, device) }
    }
}

impl Arguments {
    /// # Safety
    /// As `Value::pass`.
    pub(super) unsafe fn vector<T: Value>(&mut self, this: *mut Vec<T>, access: Access) {
        // SAFETY: the caller's promise. Only a vector that is not shared is written.
        let (data, len) = unsafe {
            (
                if access == Access::Shared { (*this).as_ptr() } else { (*this).as_mut_ptr() },
                (*this).len(),
            )
        };
        let at = self.frame.arguments.len();
        if T::CONTENTS.is_plain {
            self.frame.push_array(data.cast(), &[0], &[len]);
            self.frame.arguments.push(len as u64);
        } else {
            // SAFETY: these are its elements.
            unsafe { self.packed(data, len, true) };
        }
        let slot = self.frame.arguments[at];
        match access {
            Access::Owned if T::CONTENTS.is_plain => {
                // SAFETY: an owned value is not dropped, so its memory can move.
                self.frame.own(slot, Buffer::from_vec(unsafe { this.read() }));
            }
            // SAFETY: as above, and the kernel has a copy.
            Access::Owned => unsafe { this.drop_in_place() },
            Access::Mutable => self.vectors.push(LentVector {
                target: this.cast(),
                at,
                slot,
                write_back: restore_vector::<T>,
            }),
            Access::Shared => {}
        }
    }

    /// # Safety
    /// As `Value::pass`, for the elements.
    #[inline]
    pub(super) unsafe fn slice<T: Value>(&mut self, slice: *mut [T], access: Access) {
        if T::CONTENTS.is_plain {
            self.frame.push_array(slice.cast(), &[0], &[slice.len()]);
            return;
        }
        let at = self.frame.arguments.len();
        // SAFETY: the caller's promise.
        unsafe { self.packed(slice.cast::<T>(), slice.len(), false) };
        if access == Access::Mutable {
            self.vectors.push(LentVector {
                target: slice.cast(),
                at,
                slot: self.frame.arguments[at],
                write_back: restore_slice::<T>,
            });
        }
    }

    /// # Safety
    /// There are `len` values at `first`.
    unsafe fn packed<T: Value>(&mut self, first: *const T, len: usize, is_vector: bool) {
        let element = Element::of::<T>();
        // SAFETY: the caller's promise.
        let pools = unsafe { element.pack(first.cast(), len, &mut self.findings) }.unwrap_or_else(
            |fault| {
                self.failure = Some(fault);
                (0..=element.pool_count())
                    .map(|_| Pool { buffer: Buffer::from_vec(Vec::<u128>::new()), len: 0 })
                    .collect()
            },
        );
        for (number, Pool { buffer, len }) in pools.into_iter().enumerate() {
            self.owned(buffer, &[len]);
            self.frame.arguments.extend((is_vector || number > 0).then_some(len as u64));
        }
        std::mem::take(&mut self.findings.devices)
            .iter()
            .for_each(|device| self.note_device(device));
    }
}

/// # Safety
/// As `LentVector::write_back`, for a `Vec<T>`.
unsafe fn restore_vector<T: Value>(
    lent: &LentVector,
    frame: &Frame,
    device: &Device,
) -> Result<Option<Buffer>, Fault> {
    let mut words = &frame.arguments[lent.at..];
    let (array, len) = take_vector(&mut words);
    // SAFETY: the caller's promise. The kernel has written all elements below its length, which its array has room for.
    unsafe {
        let vector = &mut *lent.target.cast::<Vec<T>>();
        if T::CONTENTS.is_plain && array.slot == lent.slot {
            vector.set_len(len);
            return Ok(None);
        }
        let old = std::mem::replace(vector, fetched((array, len), &mut words, frame, device)?);
        Ok(T::CONTENTS.is_plain.then(|| Buffer::from_vec(old)))
    }
}

/// # Safety
/// As `LentVector::write_back`, for a `[T]`.
unsafe fn restore_slice<T: Value>(
    lent: &LentVector,
    frame: &Frame,
    device: &Device,
) -> Result<Option<Buffer>, Fault> {
    let mut words = &frame.arguments[lent.at..];
    let table = ArrayWords::take(&mut words, 1);
    let len = table.extents[0] as usize;
    // SAFETY: the caller's promise, and a slice keeps its length.
    unsafe {
        let slice = std::slice::from_raw_parts_mut(lent.target.cast::<T>(), len);
        slice.swap_with_slice(&mut fetched((table, len), &mut words, frame, device)?);
    }
    Ok(None)
}

/// # Safety
/// The array is one of the frame's, and starts with this many values of this type. Their pools are the next of the `words`.
pub unsafe fn fetched<T: Value>(
    vector: (ArrayWords, usize),
    words: &mut &[u64],
    frame: &Frame,
    device: &Device,
) -> Result<Vec<T>, Fault> {
    // SAFETY: the caller's promise.
    unsafe {
        if !T::CONTENTS.is_plain {
            return Element::of::<T>().unpack(vector, words, frame, device);
        }
        frame.fetch(vector.0.slot).and_then(|()| copied(address_of(vector.0).cast(), vector.1))
    }
}

/// # Safety
/// There are `len` values at `first`, which are plain or are given up.
pub unsafe fn copied<T>(first: *const T, len: usize) -> Result<Vec<T>, Fault> {
    let mut vector = Vec::<T>::new();
    vector
        .try_reserve_exact(len)
        .map_err(|error| Fault::new(FaultKind::Memory, error.to_string()))?;
    // SAFETY: the caller's promise, and the vector has room.
    unsafe {
        vector
            .as_mut_ptr()
            .cast::<u8>()
            .copy_from_nonoverlapping(first.cast(), len * size_of::<T>());
        vector.set_len(len);
    }
    Ok(vector)
}
