//! Keeps the copies that the references of a plain call point to, and hands back what it has written.

use std::cell::Cell;
use std::panic::resume_unwind;

use forall_ir::{Fault, FaultKind};
use forall_lower::Literal;
use smallvec::SmallVec;

use crate::Value;

/// A `Box<T>`, with the functions for its `T`.
struct Referent {
    value: *mut (),
    free: unsafe fn(*mut ()),
    /// If the call may write it.
    read: Option<unsafe fn(*const ()) -> Literal>,
    /// If it is a reference or a view that the call could change, the words that it has had.
    pointer: SmallVec<[usize; 2]>,
}

/// An array of the kernel's, of which the call has a copy that it may write.
struct Original {
    data: *mut u8,
    bytes: usize,
    domain: Vec<usize>,
}

#[derive(Default)]
pub struct Referents {
    copies: Vec<Referent>,
    arrays: Vec<Original>,
    /// The address of the first plain value that may be written.
    first_written: Option<usize>,
}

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

thread_local! {
    /// The result of the latest plain call, until the kernel has copied its containers.
    static RETURNED: Cell<Option<Referents>> = const { Cell::new(None) };
}

/// The result of a plain call, whose containers stay where they are until `fetch_returned`.
pub fn returned<T: Value>(value: T) -> Literal {
    let literal = value.literal();
    if std::mem::needs_drop::<T>() {
        keep_returned(value);
    }
    literal
}

fn keep_returned<T>(value: T) {
    let mut keeper = RETURNED.take().unwrap_or_default();
    keeper.keep(value);
    RETURNED.set(Some(keeper));
}

/// Where elements that a plain call has made stay until the kernel has copied them.
pub fn keep_for_the_kernel<T>(elements: Vec<T>) -> *const T {
    let first = elements.as_ptr();
    keep_returned(elements);
    first
}

/// As `Library::keep_text`.
pub fn keep_text(text: String) -> usize {
    keep_for_the_kernel(text.into_bytes()).expose_provenance()
}

/// Drops what the kernel has had no use for.
pub fn forget_returned() {
    RETURNED.take();
}

/// As `Library::fetch_returned`.
pub fn fetch_returned(targets: &[u64], sources: &[u64]) {
    let _keeper = RETURNED.take();
    for (&target, source) in
        targets.iter().zip(sources.chunks(2)).filter(|(_, source)| source[1] > 0)
    {
        let [target, from] = [target, source[0]]
            .map(|address| std::ptr::with_exposed_provenance_mut::<u8>(address as usize));
        // SAFETY: only lowering gets this function. It has made an array of this size for each container of the keeper's.
        unsafe { target.copy_from_nonoverlapping(from, source[1] as usize) };
    }
}

/// Ends the call, as a panic would, with an error of its own kind.
pub fn refuse(what: &str) -> ! {
    let message = format!("in a kernel, a function that is not marked `#[kernel]` cannot {what}");
    resume_unwind(Box::new(Fault::new(FaultKind::Unsupported, message)))
}

impl Referents {
    pub fn add<T: Value>(&mut self, value: T, is_written: bool) -> *mut T {
        let value = Box::into_raw(Box::new(value));
        let is_pointer = is_written && (T::CONTENTS.is_reference || T::CONTENTS.is_view);
        let words = if is_pointer { size_of::<T>() / size_of::<usize>() } else { 0 };
        self.copies.push(Referent {
            value: value.cast(),
            free: free::<T>,
            read: (is_written && !is_pointer).then_some(literal_at::<T>),
            // SAFETY: a reference or a view is an address, and perhaps lengths and strides.
            pointer: (0..words).map(|k| unsafe { value.cast::<usize>().add(k).read() }).collect(),
        });
        self.note(value, is_written && !is_pointer)
    }

    /// For a value that is only read.
    pub fn keep<T>(&mut self, value: T) -> *mut T {
        let value = Box::into_raw(Box::new(value));
        self.copies.push(Referent {
            value: value.cast(),
            free: free::<T>,
            read: None,
            pointer: SmallVec::new(),
        });
        value
    }

    pub fn note<T>(&mut self, target: *mut T, is_written: bool) -> *mut T {
        self.first_written = self.first_written.or(is_written.then_some(target.addr()));
        target
    }

    pub fn first_written(&self) -> usize {
        self.first_written.unwrap_or_default()
    }

    pub fn add_array(&mut self, data: *mut u8, bytes: usize, domain: Vec<usize>) {
        self.arrays.push(Original { data, bytes, domain });
    }

    /// Writes the arrays back, and gives the other values that may have changed.
    ///
    /// # Safety
    /// Nothing borrows the copies any more, and the arrays are still lent.
    pub unsafe fn hand_back(&self) -> Vec<Literal> {
        let read = |each: &Referent| {
            // SAFETY: it has these words.
            let is_same = |(k, &word): (usize, &usize)| unsafe { each.value.cast::<usize>().add(k).read() } == word;
            if !each.pointer.iter().enumerate().all(is_same) {
                refuse("make a reference or a view point elsewhere: make a new one from it");
            }
            // SAFETY: it has the type that `read` is for.
            each.read.map(|read| unsafe { read(each.value) })
        };
        let changed: Vec<Literal> = self.copies.iter().filter_map(read).collect();
        let (mut pending, mut originals): (Vec<&Literal>, _) =
            (changed.iter().rev().collect(), self.arrays.iter());
        while let Some(literal) = pending.pop().filter(|_| originals.len() > 0) {
            match literal {
                Literal::Parts(parts) => pending.extend(parts.iter().rev()),
                Literal::Array { address, domain } => {
                    let original = originals.next().filter(|original| original.domain == *domain);
                    let original = original.unwrap_or_else(|| {
                        refuse("give an array another domain or shape, or a `Vec` or a `String` another length")
                    });
                    // SAFETY: both have the same type and domain, and the copy is still in its place.
                    unsafe {
                        original
                            .data
                            .copy_from(std::ptr::with_exposed_provenance(*address), original.bytes)
                    };
                }
                _ => {}
            }
        }
        changed
    }
}

impl Drop for Referent {
    fn drop(&mut self) {
        // SAFETY: `add` has paired them.
        unsafe { (self.free)(self.value) }
    }
}
