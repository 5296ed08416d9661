//! Device memory: a caching allocator, and copies to and from the host.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use cudarc::driver::sys;
use forall_ir::{Fault, FaultKind};
use forall_runtime::{Memory, Remote};

use super::driver::{Context, checked, queried};
use super::{Cuda, locked};

/// Sizes are multiples of this. The driver aligns allocations to it anyway.
const GRAIN: usize = 256;
/// The pool caches at most `1 / KEPT_PART` of the card's memory.
const KEPT_PART: usize = 8;

/// Caches freed blocks, because the driver synchronizes the whole card whenever it frees one. Reuse
/// is safe without waiting: all work is on one stream, so a block's next use runs after its last.
pub struct Pool {
    context: &'static Context,
    most_bytes: usize,
    free: Mutex<FreeBlocks>,
}

struct Allocation {
    pool: &'static Pool,
    address: u64,
    bytes: usize,
}

#[derive(Default)]
struct FreeBlocks {
    /// The address and size of each, the oldest first.
    each: VecDeque<(u64, usize)>,
    bytes: usize,
}

pub fn address(remote: &Remote) -> u64 {
    remote.downcast_ref::<Allocation>().expect("it is this device's").address
}

/// Rounds up to one of eight sizes between consecutive powers of two, so that freed blocks match
/// later requests.
fn size_class(bytes: usize) -> usize {
    let step = GRAIN.max((1 << bytes.max(1).ilog2()) / 8);
    bytes.max(1).checked_next_multiple_of(step).unwrap_or(usize::MAX)
}

impl Pool {
    pub fn new(context: &'static Context, total_bytes: usize) -> Self {
        Self { context, most_bytes: total_bytes / KEPT_PART, free: Mutex::default() }
    }

    fn take(&'static self, needed: usize) -> Result<Allocation, Fault> {
        let allocation = |(address, bytes)| Allocation { pool: self, address, bytes };
        let class = size_class(needed);
        // A block that is too large to cache need not be rounded up to its class.
        let bytes = if class <= self.most_bytes {
            class
        } else {
            needed.checked_next_multiple_of(GRAIN).unwrap_or(needed)
        };
        let mut free = locked(&self.free);
        if let Some(at) = free.each.iter().rposition(|block| block.1 == bytes) {
            free.bytes -= bytes;
            return Ok(allocation(free.each.remove(at).expect("it has been found")));
        }
        // SAFETY: it writes an address.
        let fresh =
            || self.context.enter(|| unsafe { queried(|place| sys::cuMemAlloc_v2(place, bytes)) });
        let address = fresh().or_else(|fault| match fault.kind {
            FaultKind::Memory => self.shrink(&mut free, 0).and_then(|()| fresh()),
            _ => Err(fault),
        });
        address
            .map(|address| allocation((address, bytes)))
            .map_err(|fault| fault.note(format!("{needed} more bytes were asked for")))
    }

    /// Frees the oldest blocks until at most `most_bytes` remain cached.
    fn shrink(&self, free: &mut FreeBlocks, most_bytes: usize) -> Result<(), Fault> {
        while free.bytes > most_bytes {
            self.context.wait()?;
            let (address, bytes) = free.each.pop_front().expect("some block has those bytes");
            free.bytes -= bytes;
            // SAFETY: nothing refers to the block, and the launches that used it are done.
            self.context.enter(|| checked(unsafe { sys::cuMemFree_v2(address) }))?;
        }
        Ok(())
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        let mut free = locked(&self.pool.free);
        let at = if self.bytes > self.pool.most_bytes { 0 } else { free.each.len() };
        free.each.insert(at, (self.address, self.bytes));
        free.bytes += self.bytes;
        // The error can be dropped: a card that has failed reports it again at its next use.
        drop(self.pool.shrink(&mut free, self.pool.most_bytes));
    }
}

impl Memory for Cuda {
    fn allocate(&self, bytes: usize) -> Result<Remote, Fault> {
        let allocation = self.pool.take(bytes)?;
        // SAFETY: the allocation has these bytes.
        let clear =
            |stream| unsafe { sys::cuMemsetD8Async(allocation.address, 0, bytes.max(1), stream) };
        self.context.enqueue(clear)?;
        Ok(Arc::new(allocation))
    }

    fn allocate_uncleared(&self, bytes: usize) -> Result<Remote, Fault> {
        Ok(Arc::new(self.pool.take(bytes)?))
    }

    fn copy(&self, from: &Remote, to: &Remote, bytes: usize) -> Result<(), Fault> {
        // SAFETY: both were allocated with these bytes.
        let copy = |stream| unsafe {
            sys::cuMemcpyDtoDAsync_v2(address(to), address(from), bytes, stream)
        };
        self.context.enqueue(copy)
    }

    unsafe fn upload(
        &self,
        from: *const u8,
        to: &Remote,
        range: Range<usize>,
    ) -> Result<(), Fault> {
        let to = address(to) + range.start as u64;
        // SAFETY: the caller's promise. The driver may read pinned memory late, so this waits.
        let copy =
            |stream| unsafe { sys::cuMemcpyHtoDAsync_v2(to, from.cast(), range.len(), stream) };
        self.context.enqueue(copy).and_then(|()| self.context.wait())
    }

    unsafe fn download(
        &self,
        from: &Remote,
        range: Range<usize>,
        to: *mut u8,
    ) -> Result<(), Fault> {
        let from = address(from) + range.start as u64;
        // SAFETY: the caller's promise, and this waits until the bytes are there.
        let copy =
            |stream| unsafe { sys::cuMemcpyDtoHAsync_v2(to.cast(), from, range.len(), stream) };
        self.context.enqueue(copy).and_then(|()| self.context.wait())
    }
}

#[cfg(test)]
mod tests {
    use super::size_class;

    #[test]
    fn a_size_class_wastes_at_most_an_eighth() {
        assert_eq!(
            [0, 1, 256, 257, 1 << 20, (1 << 20) + 1].map(size_class),
            [256, 256, 256, 512, 1 << 20, 9 << 17]
        );
        assert_eq!(size_class(usize::MAX - 5), usize::MAX);
    }
}
