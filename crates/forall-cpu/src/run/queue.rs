//! Hands numbered items out to workers.

use std::sync::atomic::{AtomicUsize, Ordering};

use smallvec::SmallVec;

/// Each worker has a run of the items, so that it meets the same data from loop to loop. When its
/// own are gone, it takes from the others.
pub struct Queue {
    runs: SmallVec<[Run; 8]>,
}

#[repr(align(128))]
struct Run {
    next: AtomicUsize,
    end: usize,
}

impl Queue {
    pub fn new(items: usize, workers: usize) -> Self {
        let run = |k: usize| Run {
            next: AtomicUsize::new(items * k / workers),
            end: items * (k + 1) / workers,
        };
        Self { runs: (0..workers).map(run).collect() }
    }

    /// Worker 0 always takes the lowest item that is left. So the first item to fail is reached
    /// even if later ones never end.
    pub fn items_for(&self, worker: usize) -> impl Iterator<Item = usize> {
        let (before, from_own) = self.runs.split_at(worker);
        from_own.iter().chain(before).flat_map(|run| {
            std::iter::repeat_with(|| run.next.fetch_add(1, Ordering::Relaxed))
                .take_while(|&item| item < run.end)
        })
    }
}
