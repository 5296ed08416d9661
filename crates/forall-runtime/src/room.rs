//! Asks for memory ahead of work that cannot report a lack of it.
//!
//! Rust's collections, LLVM, new threads and new stacks end the process or panic when the system refuses
//! them memory, as it does under `ulimit -v`. So such work starts only when there is room for it.

use std::sync::atomic::{AtomicUsize, Ordering};

use forall_ir::{Fault, FaultKind};

/// For the small allocations of a compilation. glibc maps this much to give a thread an arena, and
/// without one it takes a page for each allocation.
pub const HEAP_BYTES: usize = 128 << 20;

static PROMISED: AtomicUsize = AtomicUsize::new(0);

/// While it lives, no other `Room` counts on its bytes.
#[must_use = "the room is given up when it is dropped"]
pub struct Room(usize);

impl Room {
    /// `purpose` ends the sentence "too little memory to".
    pub fn reserve(bytes: usize, purpose: &str) -> Result<Self, Fault> {
        let others = PROMISED.fetch_add(bytes, Ordering::Relaxed);
        let room = Self(bytes);
        if can_map(others + bytes) {
            return Ok(room);
        }
        let message = format!(
            "there is too little memory to {purpose}, which may take {} MiB",
            bytes.div_ceil(1 << 20)
        );
        Err(Fault::new(FaultKind::Memory, message)
            .note("free some arrays, or raise the limit that `ulimit -v` or `ulimit -d` shows"))
    }
}

impl Drop for Room {
    fn drop(&mut self) {
        PROMISED.fetch_sub(self.0, Ordering::Relaxed);
    }
}

/// The pages are never touched, so this is quick.
#[cfg(target_os = "linux")]
pub(crate) fn can_map(bytes: usize) -> bool {
    use libc::{MAP_ANONYMOUS, MAP_FAILED, MAP_NORESERVE, MAP_PRIVATE, PROT_READ, PROT_WRITE};

    let access = PROT_READ | PROT_WRITE;
    let flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    // SAFETY: the mapping is new, and nothing else knows of it when it goes.
    unsafe {
        let mapping = libc::mmap(std::ptr::null_mut(), bytes, access, flags, -1, 0);
        mapping != MAP_FAILED && libc::munmap(mapping, bytes) == 0
    }
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn can_map(bytes: usize) -> bool {
    let mut block = Vec::<u8>::new();
    let is_there = block.try_reserve_exact(bytes).is_ok();
    // Or the optimizer would drop the allocation, and take it to succeed.
    std::hint::black_box(&block);
    is_there
}
