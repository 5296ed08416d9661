//! Keeps freed buffers for reuse. An allocator gives memory of this size back to the system, and the
//! page faults of getting it again can cost more than the loop that fills it.

use std::collections::VecDeque;
use std::ops::RangeInclusive;
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::Buffer;

pub const SIZES: RangeInclusive<usize> = 64 << 10..=MOST_BYTES / 2;
const MOST_BYTES: usize = 64 << 20;

/// The oldest first, each with its size.
fn spares() -> MutexGuard<'static, VecDeque<(usize, Buffer)>> {
    static SPARES: Mutex<VecDeque<(usize, Buffer)>> = Mutex::new(VecDeque::new());
    SPARES.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The latest of this size and alignment, which is the likeliest to be in a cache.
pub fn take(bytes: usize, align: usize) -> Option<Buffer> {
    let mut spares = SIZES.contains(&bytes).then(spares)?;
    let latest = spares.iter().rposition(|spare| spare.0 == bytes && spare.1.align() == align)?;
    spares.remove(latest).map(|spare| spare.1)
}

/// Dropping `buffer` must free it.
pub fn give(bytes: usize, buffer: Buffer) {
    let mut spares = spares();
    spares.push_back((bytes, buffer));
    let mut total: usize = spares.iter().map(|spare| spare.0).sum();
    while total > MOST_BYTES {
        total -= spares.pop_front().expect("the total is not zero").0;
    }
}
