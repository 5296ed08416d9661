//! Host memory for arrays.

use std::alloc::{self, Layout};
use std::mem::ManuallyDrop;
use std::ptr::NonNull;
use std::sync::{Arc, OnceLock};

use forall_ir::{Fault, FaultKind};

use crate::{Memory, Mirror, Newest, spares};

/// A cache line, which is also the widest vector.
const ALIGNMENT: usize = 64;

/// Owned bytes. What they mean is up to the owner.
pub struct Buffer {
    data: NonNull<u8>,
    allocation: NonNull<u8>,
    layout: Layout,
    /// The size that it was made for, while it can still become a spare.
    reusable_for: Option<usize>,
    /// If it has one, that says which of the bytes are up to date.
    pub(crate) mirror: OnceLock<Arc<Mirror>>,
}

// SAFETY: a buffer owns its allocation like a `Vec<u8>`. Its mirror fills bytes in under a lock, before any thread reads them.
unsafe impl Send for Buffer {}
// SAFETY: as above.
unsafe impl Sync for Buffer {}

/// The size of an array, or an error if it has more elements or bytes than an address can count.
pub fn byte_size(element_bytes: usize, extents: &[usize]) -> Result<usize, Fault> {
    if extents.contains(&0) {
        return Ok(0);
    }
    let count = extents.iter().try_fold(1_usize, |count, &extent| count.checked_mul(extent));
    count.and_then(|count| count.checked_mul(element_bytes)).ok_or_else(|| {
        let message = format!("the size of an array of shape {extents:?}, with {element_bytes}-byte elements, overflows");
        Fault::new(FaultKind::Memory, message)
    })
}

impl Buffer {
    pub fn zeroed(bytes: usize) -> Result<Self, Fault> {
        match Self::spare(bytes) {
            Some(spare) => {
                // SAFETY: it was made for this many bytes.
                unsafe { spare.data().write_bytes(0, bytes) };
                Ok(spare)
            }
            None => Self::allocate(bytes, alloc::alloc_zeroed),
        }
    }

    pub fn uninitialized(bytes: usize) -> Result<Self, Fault> {
        Self::spare(bytes).map_or_else(|| Self::allocate(bytes, alloc::alloc), Ok)
    }

    /// # Safety
    /// `source` is valid for reading `bytes` bytes.
    pub unsafe fn copy_of(source: *const u8, bytes: usize) -> Result<Self, Fault> {
        let buffer = Self::uninitialized(bytes)?;
        // SAFETY: the new buffer has room for them, and overlaps nothing.
        unsafe { source.copy_to_nonoverlapping(buffer.data(), bytes) };
        Ok(buffer)
    }

    /// Zeros, for a device with memory of its own. They take none until they are used.
    pub fn mirrored(memory: &'static dyn Memory, bytes: usize) -> Result<Self, Fault> {
        let buffer = Self::allocate(bytes, alloc::alloc)?;
        // SAFETY: the buffer has these bytes, and keeps the mirror.
        let mirror = unsafe { Mirror::new(memory, buffer.data(), bytes, Newest::Nowhere) };
        buffer.mirror.get_or_init(|| Arc::new(mirror));
        Ok(buffer)
    }

    /// Such a buffer, whose place on the device is taken at once.
    pub fn resident(memory: &'static dyn Memory, bytes: usize) -> Result<Self, Fault> {
        let buffer = Self::mirrored(memory, bytes)?;
        buffer.mirror().expect("it is mirrored").on_device(false)?;
        Ok(buffer)
    }

    /// Such a buffer with a copy of host memory, on the device.
    ///
    /// # Safety
    /// `source` is valid for reading `bytes` bytes.
    pub unsafe fn uploaded(
        memory: &'static dyn Memory,
        source: *const u8,
        bytes: usize,
    ) -> Result<Self, Fault> {
        let buffer = Self::mirrored(memory, bytes)?;
        let remote = buffer.mirror().expect("it is mirrored").on_device(true)?;
        // SAFETY: the caller's promise.
        unsafe { memory.upload(source, &remote, 0..bytes) }?;
        Ok(buffer)
    }

    /// Such a buffer with a copy of another.
    pub fn mirrored_copy(
        memory: &'static dyn Memory,
        source: &Mirror,
        bytes: usize,
    ) -> Result<Self, Fault> {
        let buffer = Self::mirrored(memory, bytes)?;
        source.copy_to(buffer.mirror().expect("it is mirrored"))?;
        Ok(buffer)
    }

    #[inline]
    pub fn mirror(&self) -> Option<&Arc<Mirror>> {
        self.mirror.get()
    }

    fn spare(bytes: usize) -> Option<Self> {
        let mut spare = spares::take(bytes)?;
        spare.reusable_for = Some(bytes);
        Some(spare)
    }

    fn allocate(bytes: usize, allocator: unsafe fn(Layout) -> *mut u8) -> Result<Self, Fault> {
        let refusal = || {
            Fault::new(FaultKind::Memory, format!("out of memory: cannot allocate {bytes} bytes"))
        };
        // Aligning by hand lets the allocator hand out untouched zero pages.
        let padded = bytes.checked_add(ALIGNMENT).ok_or_else(refusal)?;
        let layout = Layout::array::<u8>(padded).map_err(|_| refusal())?;
        // SAFETY: the layout is not empty.
        let allocation = NonNull::new(unsafe { allocator(layout) }).ok_or_else(refusal)?;
        // SAFETY: the offset is less than the padding.
        let data = unsafe { allocation.add(allocation.addr().get().wrapping_neg() % ALIGNMENT) };
        #[cfg(target_os = "linux")]
        ask_for_huge_pages(data.as_ptr(), bytes);
        Ok(Self {
            data,
            allocation,
            layout,
            reusable_for: spares::SIZES.contains(&bytes).then_some(bytes),
            mirror: OnceLock::new(),
        })
    }

    /// Takes over the memory of a vector, whose elements will not be dropped.
    pub fn from_vec<T>(elements: Vec<T>) -> Self {
        let mut elements = ManuallyDrop::new(elements);
        let layout = Layout::array::<T>(elements.capacity()).expect("the vector has this layout");
        let data =
            NonNull::new(elements.as_mut_ptr().cast()).expect("a vector's pointer is not null");
        Self { data, allocation: data, layout, reusable_for: None, mirror: OnceLock::new() }
    }

    pub fn bytes(&self) -> usize {
        self.layout.size()
    }

    #[inline]
    pub fn data(&self) -> *mut u8 {
        self.data.as_ptr()
    }
}

/// They save most page faults, and most misses in the translation cache. It is only advice.
#[cfg(target_os = "linux")]
fn ask_for_huge_pages(data: *mut u8, bytes: usize) {
    const HUGE_PAGE: usize = 2 << 20;
    let skipped = data.align_offset(HUGE_PAGE);
    let len = bytes.saturating_sub(skipped) / HUGE_PAGE * HUGE_PAGE;
    if len > 0 {
        // SAFETY: the range lies inside the allocation, and this advice changes no contents.
        unsafe { libc::madvise(data.add(skipped).cast(), len, libc::MADV_HUGEPAGE) };
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        if let Some(bytes) = self.reusable_for {
            spares::give(bytes, Self { reusable_for: None, mirror: OnceLock::new(), ..*self });
        } else if self.layout.size() > 0 {
            // SAFETY: the global allocator made it, with this layout.
            unsafe { alloc::dealloc(self.allocation.as_ptr(), self.layout) };
        }
    }
}
