//! The memory that a worker has for one `Scratch`.

use forall_ir::{Fault, Growth};
use forall_llvm::Symbol;
use forall_runtime::{Buffer, byte_size};

use crate::abi::{FINISHED, GROW_SYMBOL, REQUEST_FAILED, Scratch};

/// A task has the address of one that grows, and uses its first two words as `abi` says.
#[repr(C)]
pub struct Room {
    data: *mut u8,
    /// The items that the current iteration may use.
    len: usize,
    bytes_per_item: usize,
    growth: Growth,
    /// In bytes. An earlier iteration may have needed more than this one.
    capacity: usize,
    buffer: Buffer,
}

impl Room {
    pub fn new(scratch: &Scratch, len: usize) -> Result<Self, Fault> {
        let &Scratch { bytes_per_item, growth, .. } = scratch;
        let capacity = byte_size(bytes_per_item, &[len])?;
        let buffer = Buffer::uninitialized(capacity)?;
        Ok(Self { data: buffer.data(), len, bytes_per_item, growth, capacity, buffer })
    }

    /// What the task gets. It must not move while the task runs.
    pub fn word(&mut self) -> u64 {
        let address = if self.growth == Growth::None { self.data } else { (&raw mut *self).cast() };
        address.expose_provenance() as u64
    }

    fn reach(&mut self, index: usize) -> Result<(), Fault> {
        let len = index.saturating_add(1).max(2 * self.len);
        let (kept, bytes) =
            (self.len * self.bytes_per_item, byte_size(self.bytes_per_item, &[len])?);
        if bytes > self.capacity {
            let larger = Buffer::uninitialized(bytes)?;
            // SAFETY: both have room for the items that are in use.
            unsafe { larger.data().copy_from_nonoverlapping(self.data, kept) };
            (self.data, self.capacity, self.buffer) = (larger.data(), bytes, larger);
        }
        if self.growth == Growth::Zeros {
            // SAFETY: the buffer has these bytes.
            unsafe { self.data.add(kept).write_bytes(0, bytes - kept) };
        }
        self.len = len;
        Ok(())
    }
}

pub fn grow_symbol() -> Symbol {
    Symbol { name: GROW_SYMBOL, address: grow as *const () }
}

/// # Safety
/// Only a task calls this, with a room of its own worker.
unsafe extern "C" fn grow(room: *mut Room, index: usize) -> u32 {
    // SAFETY: the task waits, and no other thread has this room.
    unsafe { &mut *room }.reach(index).map_or(REQUEST_FAILED, |()| FINISHED)
}
