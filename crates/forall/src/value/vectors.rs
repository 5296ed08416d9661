//! A `Vec` is used in place, as a slice is. One that a kernel has made or replaced is copied out when the call ends.

use forall_ir::{Fault, FaultKind};
use forall_runtime::{ArrayWords, Buffer, Frame};

/// A `&mut Vec` among the arguments, with the function for its type.
pub struct LentVector {
    vector: *mut (),
    /// Of its words among the arguments.
    at: usize,
    slot: u64,
    write_back: unsafe fn(&Self, &Frame) -> Result<Option<Buffer>, Fault>,
}

impl LentVector {
    pub fn new<T>(vector: *mut Vec<T>, at: usize, slot: u64) -> Self {
        Self { vector: vector.cast(), at, slot, write_back: write_back::<T> }
    }

    /// Gives it what the kernel has last published. Returns its old memory, which another vector or a result may have taken over.
    ///
    /// # Safety
    /// It is still borrowed, and the old memory of the others is still there.
    pub unsafe fn write_back(&self, frame: &Frame) -> Result<Option<Buffer>, Fault> {
        // SAFETY: the caller's promise, and `new` has paired the two.
        unsafe { (self.write_back)(self, frame) }
    }
}

/// # Safety
/// As `LentVector::write_back`, for a `Vec<T>`.
unsafe fn write_back<T>(lent: &LentVector, frame: &Frame) -> Result<Option<Buffer>, Fault> {
    let mut words = &frame.arguments[lent.at..];
    let (array, len) = (ArrayWords::take(&mut words, 1), words[0] as usize);
    // SAFETY: the caller's promise. The kernel has written all elements below its length, which its array has room for.
    unsafe {
        let vector = &mut *lent.vector.cast::<Vec<T>>();
        if array.slot == lent.slot {
            vector.set_len(len);
            return Ok(None);
        }
        Ok(Some(Buffer::from_vec(std::mem::replace(vector, fetched(frame, array, len)?))))
    }
}

/// # Safety
/// The array is one of the frame's, and starts with `len` values of this plain type.
pub unsafe fn fetched<T>(frame: &Frame, array: ArrayWords, len: usize) -> Result<Vec<T>, Fault> {
    frame.fetch(array.slot)?;
    // SAFETY: the caller's promise.
    unsafe { copied(std::ptr::with_exposed_provenance(array.address as usize), len) }
}

/// # Safety
/// There are `len` values of this plain type at `first`.
pub unsafe fn copied<T>(first: *const T, len: usize) -> Result<Vec<T>, Fault> {
    let mut vector = Vec::<T>::new();
    vector
        .try_reserve_exact(len)
        .map_err(|error| Fault::new(FaultKind::Memory, error.to_string()))?;
    // SAFETY: the caller's promise, and the vector has room. A plain value is its bytes.
    unsafe {
        vector
            .as_mut_ptr()
            .cast::<u8>()
            .copy_from_nonoverlapping(first.cast(), len * size_of::<T>());
        vector.set_len(len);
    }
    Ok(vector)
}
