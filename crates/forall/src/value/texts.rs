//! Gives Rust back the texts that it has passed to a kernel.
//!
//! A text comes back as the `&str` that went in, so rustc's check of the plain function's lifetimes
//! holds for it. Only a tape outlives what its call has borrowed, and so it has copies.

use std::sync::{Arc, PoisonError, RwLock};

use forall_ir::Constant;
use forall_ir::interned;
use forall_lower::text::{self, COMPARED, Words};

/// An argument of a recording, with the address by which the tape knows it.
pub struct Recorded {
    address: usize,
    copy: Box<str>,
}

/// Those of the tapes that are being reversed, whose originals may be gone.
static DEPARTED: RwLock<Vec<Arc<Recorded>>> = RwLock::new(Vec::new());

/// While it lives, its text is not looked for at its address.
pub struct Departed(Arc<Recorded>);

impl Recorded {
    pub fn new(text: &str) -> Self {
        Self { address: text.as_ptr().addr(), copy: text.into() }
    }

    pub fn is_still(&self, text: &str) -> bool {
        self.address == text.as_ptr().addr() && *self.copy == *text
    }

    pub fn depart(self) -> Departed {
        let recorded = Arc::new(self);
        DEPARTED.write().unwrap_or_else(PoisonError::into_inner).push(recorded.clone());
        Departed(recorded)
    }

    /// A host function may have returned a part of it.
    fn part(&self, words @ [.., len, address]: Words) -> Option<&str> {
        let start = (address as usize).checked_sub(self.address)?;
        let part = self.copy.get(start..start + len as usize)?;
        (text::words_of(part)[..COMPARED] == words[..COMPARED]).then_some(part)
    }
}

impl Drop for Departed {
    fn drop(&mut self) {
        let mut all = DEPARTED.write().unwrap_or_else(PoisonError::into_inner);
        all.retain(|other| !Arc::ptr_eq(other, &self.0));
    }
}

/// # Safety
/// The words are zeros, or those of a text that lives for `'a`, or of one that has departed.
pub unsafe fn with_words<'a>(words @ [.., len, address]: Words) -> &'a str {
    if len == 0 {
        return "";
    }
    let departed = DEPARTED.read().unwrap_or_else(PoisonError::into_inner);
    if let Some(part) = departed.iter().find_map(|recorded| recorded.part(words)) {
        // Whoever gets the text may take it for a `&'static str`, and nothing tells whether it was one.
        return interned(part);
    }
    let first = std::ptr::with_exposed_provenance(address as usize);
    // SAFETY: the caller's promise.
    unsafe { str::from_utf8_unchecked(std::slice::from_raw_parts(first, len as usize)) }
}

/// The text of an `expect` that has failed.
pub fn shown(values: &[Constant]) -> String {
    // SAFETY: lowering gives the words of a text, and the call that has it is still running.
    unsafe { with_words(std::array::from_fn(|k| values[k].bits() as u64)) }.to_owned()
}
