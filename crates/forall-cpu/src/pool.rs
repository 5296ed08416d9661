//! The threads that may help: rayon's current pool, unless there is no memory to start it.
//!
//! rayon tries once to start its global pool, and after a failure every use of it panics. So it is left
//! alone unless all its threads fit. Loops then use a smaller pool of their own, or the calling thread.

use std::error::Error;
use std::sync::{LazyLock, Mutex, OnceLock, PoisonError};

use forall_runtime::{HEAP_BYTES, Room};
use rayon::{ThreadPool, ThreadPoolBuilder};

/// A stack, and the arena that glibc maps for each thread.
const THREAD_BYTES: usize =
    if cfg!(all(target_os = "linux", target_env = "gnu")) { 67 << 20 } else { 3 << 20 };

enum Pool {
    Rayons,
    Own(ThreadPool),
}

/// As rayon counts those of its global pool.
static WANTED_THREADS: LazyLock<usize> = LazyLock::new(|| {
    let setting = std::env::var("RAYON_NUM_THREADS").ok().and_then(|text| text.parse().ok());
    setting
        .filter(|&threads| threads > 0)
        .unwrap_or_else(|| std::thread::available_parallelism().map_or(1, usize::from))
        .min(rayon::max_num_threads())
});

#[inline]
fn current() -> Option<&'static Pool> {
    static STARTED: OnceLock<Pool> = OnceLock::new();
    static STARTING: Mutex<()> = Mutex::new(());
    if rayon::current_thread_index().is_some() {
        return Some(&Pool::Rayons);
    }
    STARTED.get().or_else(|| {
        let _starting = STARTING.lock().unwrap_or_else(PoisonError::into_inner);
        STARTED.get().or_else(|| start().map(|pool| STARTED.get_or_init(|| pool)))
    })
}

#[cold]
fn start() -> Option<Pool> {
    // The threads must leave enough for the compilations that they are to help with.
    let room = |threads| Room::reserve(threads * THREAD_BYTES + 2 * HEAP_BYTES, "start threads");
    static GLOBAL_HAS_FAILED: OnceLock<()> = OnceLock::new();
    if GLOBAL_HAS_FAILED.get().is_none()
        && let Ok(_room) = room(*WANTED_THREADS)
    {
        // An error without a cause says that the program has started the pool itself.
        match ThreadPoolBuilder::new().build_global() {
            Err(error) if error.source().is_some() => GLOBAL_HAS_FAILED.get_or_init(|| ()),
            _ => return Some(Pool::Rayons),
        };
    }
    let fewer = std::iter::successors(Some(*WANTED_THREADS / 2), |threads| Some(threads / 2));
    fewer.take_while(|&threads| threads > 1).find_map(|threads| {
        let _room = room(threads).ok()?;
        let pool = ThreadPoolBuilder::new().num_threads(threads).build().ok()?;
        // Each takes its memory when it starts, which must be while the room is held.
        pool.broadcast(|_| ());
        tracing::warn!(target: "forall", "the system has no room for {} threads, so the cpu device uses {threads}", *WANTED_THREADS);
        Some(Pool::Own(pool))
    })
}

/// Once it has been more than 1, it stays the same for this thread.
#[inline]
pub fn threads() -> usize {
    match current() {
        Some(Pool::Rayons) => rayon::current_num_threads(),
        Some(Pool::Own(pool)) => pool.current_num_threads(),
        None => 1,
    }
}

/// Only after `threads` has been more than 1.
pub fn spawn(job: impl FnOnce() + Send + 'static) {
    match current() {
        Some(Pool::Own(pool)) => pool.spawn(job),
        _ => rayon::spawn(job),
    }
}
