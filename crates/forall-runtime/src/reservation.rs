//! A range of the host's addresses that takes no memory, and is not counted against the machine's, until parts of it
//! are *committed*. It gives an array on a GPU its place on the host.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};

use forall_ir::{Fault, FaultKind};

/// A multiple of every system's page.
const GRAIN: usize = 64 << 10;
/// Linux limits the pieces that a process's memory is cut into, so a range is committed in at most this many.
const MOST_PIECES: usize = 256;
const MOST_SPARES: usize = 256;
const MOST_SPARE_BYTES: usize = 64 << 30;

/// The address and size of ranges that were never committed. A time loop would otherwise ask the system in each step.
static SPARES: Mutex<Vec<(usize, usize)>> = Mutex::new(Vec::new());

pub struct Reservation {
    address: usize,
    bytes: usize,
    is_committed: AtomicBool,
}

impl Reservation {
    /// Smaller buffers are not worth one.
    pub const LEAST_BYTES: usize = GRAIN;

    pub fn new(wanted: usize) -> Result<Self, Fault> {
        let refusal = || {
            Fault::new(
                FaultKind::Memory,
                format!("out of memory: cannot reserve addresses for {wanted} bytes"),
            )
        };
        let bytes = wanted.checked_next_multiple_of(GRAIN).ok_or_else(refusal)?;
        let mut spares = SPARES.lock().unwrap_or_else(PoisonError::into_inner);
        let spare =
            spares.iter().rposition(|spare| spare.1 == bytes).map(|at| spares.swap_remove(at).0);
        let address = spare.or_else(|| system::reserve(bytes)).or_else(|| {
            // SAFETY: nothing refers to a spare.
            spares
                .drain(..)
                .for_each(|(address, bytes)| unsafe { system::release(address, bytes) });
            system::reserve(bytes)
        });
        Ok(Self {
            address: address.ok_or_else(refusal)?,
            bytes,
            is_committed: AtomicBool::new(false),
        })
    }

    pub fn data(&self) -> *mut u8 {
        std::ptr::with_exposed_provenance_mut(self.address)
    }

    /// Makes these bytes readable and writable. Those that were committed before keep their contents.
    pub fn commit(&self, bytes: Range<usize>) -> Result<(), Fault> {
        let piece = (self.bytes / MOST_PIECES).next_multiple_of(GRAIN).max(GRAIN);
        let (start, end) =
            (bytes.start / piece * piece, bytes.end.next_multiple_of(piece).min(self.bytes));
        self.is_committed.store(true, Ordering::Relaxed);
        // SAFETY: the range lies in the reservation, and starts at a page.
        unsafe { system::commit(self.address + start, end - start) }.then_some(()).ok_or_else(
            || {
                Fault::new(
                    FaultKind::Memory,
                    format!(
                        "out of memory: the host has no room for {} bytes of an array on a GPU",
                        end - start
                    ),
                )
            },
        )
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        let mut spares = SPARES.lock().unwrap_or_else(PoisonError::into_inner);
        let has_room = spares.len() < MOST_SPARES
            && spares.iter().map(|spare| spare.1).sum::<usize>() + self.bytes <= MOST_SPARE_BYTES;
        if has_room && !*self.is_committed.get_mut() {
            spares.push((self.address, self.bytes));
        } else {
            // SAFETY: this owns the range.
            unsafe { system::release(self.address, self.bytes) };
        }
    }
}

#[cfg(unix)]
mod system {
    use std::ptr::{null_mut, with_exposed_provenance_mut};

    pub fn reserve(bytes: usize) -> Option<usize> {
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
        // SAFETY: a new mapping at an address of the system's choice changes no other.
        let data = unsafe { libc::mmap(null_mut(), bytes, libc::PROT_NONE, flags, -1, 0) };
        (data != libc::MAP_FAILED).then(|| data.expose_provenance())
    }

    /// # Safety
    /// They are whole pages of a reservation.
    pub unsafe fn commit(address: usize, bytes: usize) -> bool {
        let access = libc::PROT_READ | libc::PROT_WRITE;
        // SAFETY: the caller's promise.
        unsafe { libc::mprotect(with_exposed_provenance_mut(address), bytes, access) == 0 }
    }

    /// # Safety
    /// They are a whole reservation, which nothing uses any more.
    pub unsafe fn release(address: usize, bytes: usize) {
        // SAFETY: the caller's promise.
        unsafe { libc::munmap(with_exposed_provenance_mut(address), bytes) };
    }
}

#[cfg(windows)]
mod system {
    use std::ptr::{null, with_exposed_provenance, with_exposed_provenance_mut};

    use windows_sys::Win32::System::Memory::{
        MEM_COMMIT, MEM_RELEASE, MEM_RESERVE, PAGE_NOACCESS, PAGE_READWRITE, VirtualAlloc,
        VirtualFree,
    };

    pub fn reserve(bytes: usize) -> Option<usize> {
        // SAFETY: a new range at an address of the system's choice changes no other.
        let data = unsafe { VirtualAlloc(null(), bytes, MEM_RESERVE, PAGE_NOACCESS) };
        (!data.is_null()).then(|| data.expose_provenance())
    }

    /// # Safety
    /// They are whole pages of a reservation.
    pub unsafe fn commit(address: usize, bytes: usize) -> bool {
        // SAFETY: the caller's promise.
        !unsafe {
            VirtualAlloc(with_exposed_provenance(address), bytes, MEM_COMMIT, PAGE_READWRITE)
        }
        .is_null()
    }

    /// # Safety
    /// They are a whole reservation, which nothing uses any more.
    pub unsafe fn release(address: usize, _: usize) {
        // SAFETY: the caller's promise.
        unsafe { VirtualFree(with_exposed_provenance_mut(address), 0, MEM_RELEASE) };
    }
}

#[cfg(test)]
mod tests {
    use super::Reservation;

    #[test]
    fn more_than_the_machine_has_takes_only_what_is_committed() {
        let reservation = Reservation::new(1 << 38).unwrap();
        let at = (1 << 37) + 5;
        reservation.commit(at..at + 1).unwrap();
        // SAFETY: the byte is committed.
        unsafe { reservation.data().add(at).write(7) };
        reservation.commit(at - 3..at + 9).unwrap();
        // SAFETY: as above.
        assert_eq!(unsafe { reservation.data().add(at).read() }, 7);
        assert!(Reservation::new(usize::MAX - 5).is_err() && Reservation::new(1 << 62).is_err());
    }
}
