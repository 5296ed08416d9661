//! Lets kernels work in memory that an array's owner has only borrowed.
//!
//! Safe code can move an array out from behind a `&mut`, and keep it for longer than any borrow. So the
//! array has memory of its own all along, untouched, and only a running kernel sees the lender's.
//! Any other use *settles* the loan: the contents move to the array's own memory, for good.

use std::sync::{Arc, Condvar, Mutex, MutexGuard, Once, PoisonError};

use crate::copying;

pub struct Loan {
    lender: usize,
    own: usize,
    bytes: usize,
    settled: Once,
    /// How many `Visit`s there are.
    visits: Mutex<usize>,
    has_none: Condvar,
}

/// Keeps a loan from ending while a kernel runs.
pub struct Visit(Arc<Loan>);

impl Loan {
    /// # Safety
    /// Both have `bytes` bytes. Nothing else uses `lender` until `end`, nor `own` until `settle` or `cancel`.
    pub(crate) unsafe fn new(lender: *mut u8, own: *mut u8, bytes: usize) -> Self {
        Self {
            lender: lender.expose_provenance(),
            own: own.expose_provenance(),
            bytes,
            settled: Once::new(),
            visits: Mutex::new(0),
            has_none: Condvar::new(),
        }
    }

    fn visits(&self) -> MutexGuard<'_, usize> {
        self.visits.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Whether the contents are still in the lender's memory.
    pub fn is_open(&self) -> bool {
        !self.settled.is_completed()
    }

    /// `None` once it is settled.
    pub fn visit(self: &Arc<Self>) -> Option<Visit> {
        let mut visits = self.visits();
        self.is_open().then(|| {
            *visits += 1;
            Visit(self.clone())
        })
    }

    /// The caller has borrowed the array, so a kernel that runs meanwhile only reads it.
    #[cold]
    pub fn settle(&self) {
        self.settled.call_once(|| {
            let _span = copying("host", "host", self.bytes);
            let lender = std::ptr::with_exposed_provenance::<u8>(self.lender);
            let own = std::ptr::with_exposed_provenance_mut(self.own);
            // SAFETY: the promise of `new`, since the loan has neither ended nor been cancelled.
            unsafe { lender.copy_to_nonoverlapping(own, self.bytes) };
        });
    }

    /// For an array that is dropped, and so needs no contents.
    pub(crate) fn cancel(&self) {
        self.settled.call_once(|| ());
    }

    /// Gives the lender its memory back. The array may be in a kernel on another thread, so this may wait.
    pub fn end(&self) {
        let _none = self.has_none.wait_while(self.visits(), |visits| *visits > 0);
        self.settle();
    }
}

impl Visit {
    /// Of the contents.
    pub fn address(&self) -> u64 {
        self.0.lender as u64
    }
}

impl Drop for Visit {
    fn drop(&mut self) {
        *self.0.visits() -= 1;
        self.0.has_none.notify_all();
    }
}
