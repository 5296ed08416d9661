//! What is made once, or fails once, however many threads ask for it.

use std::sync::{Mutex, OnceLock, PoisonError};

use forall_ir::{Fault, FaultKind};

/// It does not keep a lack of memory, which may pass.
pub struct Memo<T> {
    kept: OnceLock<Result<T, Fault>>,
    making: Mutex<()>,
}

impl<T> Memo<T> {
    pub const fn new() -> Self {
        Self { kept: OnceLock::new(), making: Mutex::new(()) }
    }

    #[inline]
    pub fn get(&self) -> Option<&Result<T, Fault>> {
        self.kept.get()
    }

    #[inline]
    pub fn get_or_make(&self, make: impl FnOnce() -> Result<T, Fault>) -> Result<&T, Fault> {
        match self.kept.get() {
            Some(Ok(value)) => Ok(value),
            _ => self.make(make),
        }
    }

    #[cold]
    fn make(&self, make: impl FnOnce() -> Result<T, Fault>) -> Result<&T, Fault> {
        let _making = self.making.lock().unwrap_or_else(PoisonError::into_inner);
        let kept = match self.kept.get() {
            Some(kept) => kept,
            None => match make() {
                Err(fault) if fault.kind == FaultKind::Memory => return Err(fault),
                made => self.kept.get_or_init(|| made),
            },
        };
        kept.as_ref().map_err(Clone::clone)
    }
}

impl<T> Default for Memo<T> {
    fn default() -> Self {
        Self::new()
    }
}
