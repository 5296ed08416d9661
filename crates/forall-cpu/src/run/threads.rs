//! Shares numbered items between the calling thread and rayon's.
//!
//! The caller works too, and never waits for a helper that has not started. So a busy or blocked
//! pool slows a loop down but cannot stop it, and a call from inside the pool cannot deadlock.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread::{self, Thread};

/// Helpers finish their last item at about the time the caller does, so it waits awake at first.
const SPINS: u32 = 1 << 14;

/// Each worker has a run of the items, so that it meets the same data from loop to loop. When its
/// own are gone, it takes from the others.
pub struct Queue {
    runs: Vec<Run>,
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

/// Set in `Gate::state` once the caller is done. The other bits count the helpers inside.
const CLOSED: usize = 1 << (usize::BITS - 1);

struct Gate {
    state: AtomicUsize,
    caller: Thread,
    work: *const (dyn Fn(usize) + Sync),
}

// SAFETY: `work` is `Sync`, and is used only while the caller keeps it alive.
unsafe impl Send for Gate {}
// SAFETY: as above.
unsafe impl Sync for Gate {}

/// Runs `work(0)` here, and `work(k)` for each other worker that starts before that has returned.
pub fn with_helpers(workers: usize, work: &(dyn Fn(usize) + Sync)) {
    // SAFETY: only the lifetime changes. `Closing` waits for every helper that uses the pointer.
    let pointer = unsafe {
        std::mem::transmute::<&(dyn Fn(usize) + Sync), *const (dyn Fn(usize) + Sync)>(work)
    };
    let gate =
        Arc::new(Gate { state: AtomicUsize::new(0), caller: thread::current(), work: pointer });
    let _closing = Closing(&gate);
    for worker in 1..workers {
        let gate = gate.clone();
        rayon::spawn(move || gate.help(worker));
    }
    work(0);
}

impl Gate {
    fn help(&self, worker: usize) {
        let enter = |state: usize| (state & CLOSED == 0).then_some(state + 1);
        if self.state.fetch_update(Ordering::Acquire, Ordering::Relaxed, enter).is_ok() {
            // SAFETY: the gate was open, so the caller waits until this helper has left.
            unsafe { (*self.work)(worker) };
            if self.state.fetch_sub(1, Ordering::Release) == CLOSED + 1 {
                self.caller.unpark();
            }
        }
    }
}

struct Closing<'a>(&'a Gate);

impl Drop for Closing<'_> {
    fn drop(&mut self) {
        self.0.state.fetch_or(CLOSED, Ordering::Relaxed);
        let mut spins = 0..SPINS;
        while self.0.state.load(Ordering::Acquire) != CLOSED {
            if spins.next().is_some() { std::hint::spin_loop() } else { thread::park() }
        }
    }
}
