//! Host memory for arrays.

use std::alloc::{self, Layout};
use std::mem::ManuallyDrop;
use std::ptr::NonNull;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{Arc, OnceLock};

use forall_ir::{Fault, FaultKind};
use tracing::span::EnteredSpan;

use crate::reservation::Reservation;
use crate::{Loan, Memory, Mirror, Newest, spares};

/// A cache line, which is also the widest vector.
pub const ALIGNMENT: usize = 64;

/// Owned bytes. What they mean is up to the owner.
pub struct Buffer {
    data: NonNull<u8>,
    allocation: NonNull<u8>,
    layout: Layout,
    /// The size that it was made for, while it can still become a spare.
    reusable_for: Option<usize>,
    /// While it is open, the bytes are in the lender's memory.
    loan: Option<Arc<Loan>>,
    /// How often the owner may have changed the contents.
    changes: u64,
    cells: Arc<Cells>,
}

/// What changes behind a `&Buffer`. Were it in the buffer itself, rustc would have to assume that any store changes an
/// `Array`'s fields, and plain loops would load them at each access.
#[derive(Default)]
struct Cells {
    /// If it has one, that says which of the bytes are up to date.
    mirror: OnceLock<Arc<Mirror>>,
    /// Zero until somebody asks for it.
    edition: AtomicU64,
    /// The buffer's `changes` when it got that.
    changes: AtomicU64,
}

// SAFETY: a buffer owns its allocation like a `Vec<u8>`. Its mirror or loan fills bytes in under a lock, before any thread reads them.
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

fn lack_of_memory(bytes: usize) -> Fault {
    Fault::new(FaultKind::Memory, format!("out of memory: cannot allocate {bytes} bytes"))
}

/// The span of a copy. Each side is `host` or `device`.
pub fn copying(from: &'static str, to: &'static str, bytes: usize) -> EnteredSpan {
    tracing::debug_span!(target: "forall", "copy", from, to, bytes).entered()
}

/// That of a number of this size, and of most structs. A wrong guess only makes `into_vec` fail.
pub(crate) fn likely_align(element_bytes: usize) -> usize {
    1 << element_bytes.trailing_zeros().min(3)
}

impl Buffer {
    pub fn zeroed(bytes: usize) -> Result<Self, Fault> {
        Self::zeroed_for(1, bytes)
    }

    /// One that can become a vector of elements with the alignment `align`.
    pub fn zeroed_for(align: usize, bytes: usize) -> Result<Self, Fault> {
        // SAFETY: it is given memory of this size, and clears it all.
        unsafe { Self::zeroed_by(align, bytes, |data| data.write_bytes(0, bytes)) }
    }

    /// The same, where `clear` writes the zeros if the memory has been used before.
    ///
    /// # Safety
    /// It writes all of them.
    pub unsafe fn zeroed_by(
        align: usize,
        bytes: usize,
        clear: impl FnOnce(*mut u8),
    ) -> Result<Self, Fault> {
        let spare = Self::spare(bytes, align).inspect(|spare| clear(spare.data()));
        spare.map_or_else(|| Self::allocate(bytes, align, alloc::alloc_zeroed), Ok)
    }

    pub fn uninitialized(bytes: usize) -> Result<Self, Fault> {
        Self::uninitialized_for(1, bytes)
    }

    pub fn uninitialized_for(align: usize, bytes: usize) -> Result<Self, Fault> {
        Self::spare(bytes, align).map_or_else(|| Self::allocate(bytes, align, alloc::alloc), Ok)
    }

    /// # Safety
    /// `source` is valid for reading `bytes` bytes.
    pub unsafe fn copy_of(source: *const u8, bytes: usize) -> Result<Self, Fault> {
        // SAFETY: the same contract.
        unsafe { Self::copy_for(1, source, bytes) }
    }

    /// `align` is as in `zeroed_for`.
    ///
    /// # Safety
    /// As `copy_of`.
    pub unsafe fn copy_for(align: usize, source: *const u8, bytes: usize) -> Result<Self, Fault> {
        let buffer = Self::uninitialized_for(align, bytes)?;
        let _span = copying("host", "host", bytes);
        // SAFETY: the new buffer has room for them, and overlaps nothing.
        unsafe { source.copy_to_nonoverlapping(buffer.data(), bytes) };
        Ok(buffer)
    }

    /// Zeros, for a device with memory of its own. They take none until they are used.
    pub fn mirrored(memory: &'static dyn Memory, bytes: usize) -> Result<Self, Fault> {
        if bytes >= Reservation::LEAST_BYTES {
            let layout = Layout::array::<u8>(bytes).map_err(|_| lack_of_memory(bytes))?;
            let mirror = Mirror::reserving(memory, bytes)?;
            let data = NonNull::new(mirror.at(0)).expect("a reservation is not at 0");
            let buffer = Self::of_parts(data, data, layout);
            buffer.mirror_or(|| Arc::new(mirror));
            return Ok(buffer);
        }
        let buffer = Self::allocate(bytes, 1, alloc::alloc)?;
        // SAFETY: the buffer has these bytes, and keeps the mirror.
        let mirror = unsafe { Mirror::new(memory, buffer.data(), bytes, Newest::Nowhere) };
        buffer.mirror_or(|| Arc::new(mirror));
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
        let remote = buffer.mirror().expect("it is mirrored").overwritten()?;
        let _span = copying("host", "device", bytes);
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
        self.cells.mirror.get()
    }

    pub(crate) fn mirror_or(&self, new: impl FnOnce() -> Arc<Mirror>) -> &Arc<Mirror> {
        self.cells.mirror.get_or_init(new)
    }

    fn spare(bytes: usize, align: usize) -> Option<Self> {
        let mut spare = spares::take(bytes, align)?;
        spare.reusable_for = Some(bytes);
        Some(spare)
    }

    fn allocate(
        bytes: usize,
        align: usize,
        allocator: unsafe fn(Layout) -> *mut u8,
    ) -> Result<Self, Fault> {
        let refusal = || lack_of_memory(bytes);
        // Aligning by hand lets the allocator hand out untouched zero pages.
        let padded = bytes.checked_add(ALIGNMENT).ok_or_else(refusal)?;
        let layout = Layout::from_size_align(padded, align).map_err(|_| refusal())?;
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
            loan: None,
            changes: 0,
            cells: Arc::default(),
        })
    }

    /// Takes over the memory of a vector, whose elements will not be dropped.
    pub fn from_vec<T>(elements: Vec<T>) -> Self {
        Self::from_vec_at(elements, 0)
    }

    /// The same, but the data starts at the element number `first`.
    pub fn from_vec_at<T>(elements: Vec<T>, first: usize) -> Self {
        assert!(first <= elements.len(), "the data starts outside the vector");
        let mut elements = ManuallyDrop::new(elements);
        let layout = Layout::array::<T>(elements.capacity()).expect("the vector has this layout");
        let start = NonNull::new(elements.as_mut_ptr()).expect("a vector's pointer is not null");
        // SAFETY: it is inside the vector, or at its end.
        let data = unsafe { start.add(first) }.cast();
        Self::of_parts(data, start.cast(), layout)
    }

    fn of_parts(data: NonNull<u8>, allocation: NonNull<u8>, layout: Layout) -> Self {
        Self {
            data,
            allocation,
            layout,
            reusable_for: None,
            loan: None,
            changes: 0,
            cells: Arc::default(),
        }
    }

    /// A vector that has this memory, and where in it the `len` elements start. Copies of the first
    /// stand before them. It fails if they are elsewhere, or if a vector would free the memory wrongly.
    ///
    /// # Safety
    /// The buffer owns `len` initialized elements.
    pub unsafe fn into_vec<T: Copy>(self, len: usize) -> Result<(Vec<T>, usize), Self> {
        let data = self.data().cast::<T>();
        let size = size_of::<T>();
        let skipped = data.addr() - self.allocation.addr().get();
        let fits = self.align() == align_of::<T>()
            && self.bytes().is_multiple_of(size)
            && skipped.is_multiple_of(size);
        if !fits || len == 0 || size == 0 || self.mirror().is_some() {
            return Err(self);
        }
        let first = skipped / size;
        let (start, capacity) = (self.allocation.as_ptr().cast::<T>(), self.bytes() / size);
        // Without memory, it frees none.
        let mut this = self;
        (this.layout, this.reusable_for) = (Layout::new::<()>(), None);
        // SAFETY: the global allocator made it with the layout of such a vector, whose elements are then all initialized.
        unsafe {
            (0..first).for_each(|k| start.add(k).write(*data));
            Ok((Vec::from_raw_parts(start, first + len, capacity), first))
        }
    }

    /// One that stands for `elements`, and frees nothing.
    ///
    /// # Safety
    /// It is only read, and not after the borrow has ended.
    pub unsafe fn borrowing<T>(elements: &[T]) -> Self {
        let data = NonNull::from(elements).cast();
        Self::of_parts(data, data, Layout::new::<()>())
    }

    /// One whose contents are `elements`, which kernels use in place while the loan is open.
    ///
    /// # Safety
    /// The loan is ended before anything else uses `elements`, and before their borrow ends.
    pub unsafe fn on_loan<T: Copy>(elements: &mut [T]) -> Result<(Self, Arc<Loan>), Fault> {
        let bytes = size_of_val(elements);
        let mut buffer = Self::uninitialized_for(align_of::<T>(), bytes)?;
        // SAFETY: the caller's promise. The buffer settles the loan before it is read, and cancels it when dropped.
        let loan =
            Arc::new(unsafe { Loan::new(elements.as_mut_ptr().cast(), buffer.data(), bytes) });
        buffer.loan = Some(loan.clone());
        Ok((buffer, loan))
    }

    #[inline]
    pub fn loan(&self) -> Option<&Arc<Loan>> {
        self.loan.as_ref()
    }

    /// A number that stands for the present contents, and never for others. With it, a call can skip
    /// the inspection of an index array that an earlier call has made.
    #[inline]
    pub fn edition(&self) -> u64 {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        let Cells { edition, changes, .. } = &*self.cells;
        match (changes.load(Acquire), edition.load(Relaxed)) {
            (changes, edition @ 1..) if changes == self.changes => edition,
            _ => {
                // Threads that come here at once get different numbers, each of which is right.
                let new = NEXT.fetch_add(1, Relaxed);
                edition.store(new, Relaxed);
                changes.store(self.changes, Release);
                new
            }
        }
    }

    /// The owner calls this before anything may change the contents.
    #[inline]
    pub fn end_edition(&mut self) {
        self.changes = self.changes.wrapping_add(1);
    }

    pub(crate) fn align(&self) -> usize {
        self.layout.align()
    }

    pub fn bytes(&self) -> usize {
        self.layout.size()
    }

    #[inline]
    pub fn data(&self) -> *mut u8 {
        if let Some(loan) = &self.loan {
            loan.settle();
        }
        self.unsettled_data()
    }

    /// It has the contents only once the loan, if there is one, is settled.
    #[inline]
    pub fn unsettled_data(&self) -> *mut u8 {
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
        if let Some(loan) = &self.loan {
            loan.cancel();
        }
        if let Some(bytes) = self.reusable_for {
            spares::give(bytes, Self::of_parts(self.data, self.allocation, self.layout));
        } else if self.layout.size() > 0
            && !self.mirror().is_some_and(|mirror| mirror.is_reserved())
        {
            // SAFETY: the global allocator made it, with this layout.
            unsafe { alloc::dealloc(self.allocation.as_ptr(), self.layout) };
        }
    }
}
