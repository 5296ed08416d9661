//! Constant data.

use std::fmt;

/// A plain call may borrow a table, as a type of any alignment up to a cache line's.
const ALIGNMENT: usize = 64;
/// A larger table is never written out in generated code or in a cache entry. They refer to it.
const LARGEST_INLINE_BYTES: usize = 4096;

/// Bytes in the host's order, which generated code can read where they are.
pub struct Table {
    /// It has room to spare, so that the bytes can start at a multiple of `ALIGNMENT`.
    storage: Box<[u8]>,
    len: usize,
}

impl Table {
    /// `fill` is given `len` zeros.
    pub fn new(len: usize, fill: impl FnOnce(&mut [u8])) -> Self {
        let mut table = Self { storage: vec![0; len + ALIGNMENT - 1].into(), len };
        let start = table.start();
        fill(&mut table.storage[start..][..len]);
        table
    }

    pub fn of(bytes: &[u8]) -> Self {
        Self::new(bytes.len(), |own| own.copy_from_slice(bytes))
    }

    fn start(&self) -> usize {
        self.storage.as_ptr().addr().wrapping_neg() % ALIGNMENT
    }

    pub fn bytes(&self) -> &[u8] {
        &self.storage[self.start()..][..self.len]
    }

    pub fn is_large(&self) -> bool {
        self.len > LARGEST_INLINE_BYTES
    }
}

impl fmt::Debug for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a table of {} bytes", self.len)
    }
}
