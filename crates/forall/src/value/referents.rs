//! Keeps the copies that the references of a plain call point to.

use forall_lower::Literal;
use smallvec::SmallVec;

use crate::Value;

/// A `Box<T>`, with the functions for its `T`.
struct Referent {
    value: *mut (),
    free: unsafe fn(*mut ()),
    /// If the call may write it.
    read: Option<unsafe fn(*const ()) -> Literal>,
    /// If it is a `&mut` that the call may write through, the words that it has had.
    pointer: SmallVec<[usize; 2]>,
}

#[derive(Default)]
pub struct Referents(Vec<Referent>);

/// # Safety
/// `value` points to a `T`.
pub unsafe fn literal_at<T: Value>(value: *const ()) -> Literal {
    // SAFETY: the caller's promise.
    unsafe { &*value.cast::<T>() }.literal()
}

/// # Safety
/// `value` is a `Box<T>`, and is not used again.
unsafe fn free<T>(value: *mut ()) {
    // SAFETY: the caller's promise.
    drop(unsafe { Box::from_raw(value.cast::<T>()) });
}

impl Referents {
    pub fn add<T: Value>(&mut self, value: T, is_written: bool) -> *mut T {
        let value = Box::into_raw(Box::new(value));
        let is_pointer = is_written && T::CONTENTS.is_reference;
        let words = if is_pointer { size_of::<T>() / size_of::<usize>() } else { 0 };
        self.0.push(Referent {
            value: value.cast(),
            free: free::<T>,
            read: (is_written && !is_pointer).then_some(literal_at::<T>),
            // SAFETY: a reference is an address, and perhaps a length.
            pointer: (0..words).map(|k| unsafe { value.cast::<usize>().add(k).read() }).collect(),
        });
        value
    }

    /// # Safety
    /// Nothing borrows them any more.
    pub unsafe fn changed(&self) -> Vec<Literal> {
        let read = |each: &Referent| {
            // SAFETY: it has these words, and the type that `read` is for.
            unsafe {
                let is_same =
                    |(k, &word): (usize, &usize)| each.value.cast::<usize>().add(k).read() == word;
                assert!(
                    each.pointer.iter().enumerate().all(is_same),
                    "in a kernel, a function that is not marked `#[kernel]` cannot make a reference point elsewhere"
                );
                each.read.map(|read| read(each.value))
            }
        };
        self.0.iter().filter_map(read).collect()
    }
}

impl Drop for Referent {
    fn drop(&mut self) {
        // SAFETY: `add` has paired them.
        unsafe { (self.free)(self.value) }
    }
}
