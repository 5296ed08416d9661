//! The threads of rayon's that help one calling thread. They stay awake from loop to loop.
//!
//! The caller works too, and never waits for a helper that has not started. So a busy or blocked
//! pool slows a loop down but cannot stop it, and a call from inside the pool cannot deadlock.

use std::cell::UnsafeCell;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use crate::pool;

/// How long a helper waits for another loop before it goes back to its pool.
pub const LINGER: Duration = Duration::from_micros(100);
/// Helpers finish their last item at about the time the caller does, so it waits awake at first.
const SPINS: u32 = 1 << 14;

/// `Team::state` has the number of the latest job, whether that is open, and the helpers inside it.
const NEXT_JOB: u64 = 1 << 32;
const OPEN: u64 = 1 << 31;
const INSIDE: u64 = OPEN - 1;

type Work<'a> = dyn Fn(usize) + Sync + 'a;

#[repr(align(128))]
struct Team {
    state: AtomicU64,
    /// The work, and how many workers it is for.
    job: UnsafeCell<(*const Work<'static>, usize)>,
    caller: Thread,
    /// For each worker, whether it is helping or has been asked to.
    is_hired: Box<[AtomicBool]>,
}

// SAFETY: the caller writes `job` only while it is closed and empty, and helpers read it only from
// inside. The work is `Sync`, and outlives its job.
unsafe impl Send for Team {}
// SAFETY: as above.
unsafe impl Sync for Team {}

thread_local! {
    /// A thread always spawns into the same pool.
    static TEAM: Arc<Team> = Arc::new(Team {
        state: AtomicU64::new(0),
        job: UnsafeCell::new((&|_| (), 0)),
        caller: thread::current(),
        is_hired: (0..pool::threads()).map(|_| AtomicBool::new(false)).collect(),
    });
}

/// Runs `own` here, and `work(k)` for each other worker that starts before that has returned.
/// `work` must not panic. If `own` calls this again, as a plain call may, it gets no helpers.
pub fn with_helpers<T>(workers: usize, work: &Work, own: impl FnOnce() -> T) -> T {
    // A thread that is ending has no team. Nor is one made before there is a pool, whose size it takes.
    let Some(Ok(team)) = (workers > 1).then(|| TEAM.try_with(Arc::as_ptr)) else {
        return own();
    };
    // SAFETY: this thread keeps its team alive until it ends.
    let team = unsafe { &*team };
    // Only this thread opens and closes the job.
    if team.state.load(Relaxed) & OPEN != 0 {
        return own();
    }
    // SAFETY: no job is open or has a helper inside. Only the work's lifetime changes, and `Closing`
    // waits for every helper that uses the pointer.
    unsafe {
        *team.job.get() = (std::mem::transmute::<&Work, *const Work<'static>>(work), workers);
    }
    team.state.fetch_add(NEXT_JOB | OPEN, SeqCst);
    let _closing = Closing(team);
    for (worker, is_hired) in team.is_hired.iter().enumerate().take(workers).skip(1) {
        if !is_hired.load(SeqCst) && !is_hired.swap(true, SeqCst) {
            let team = TEAM.with(Arc::clone);
            pool::spawn(move || team.help(worker));
        }
    }
    own()
}

impl Team {
    fn help(&self, worker: usize) {
        let mut done = None;
        let mut since = Instant::now();
        let is_new =
            |state: u64, done: Option<u64>| state & OPEN != 0 && done != Some(state / NEXT_JOB);
        for spins in 1_u64.. {
            if let Ok(state) = self
                .state
                .fetch_update(Acquire, Relaxed, |state| is_new(state, done).then_some(state + 1))
            {
                // SAFETY: the job was open, so the caller waits until this helper has left.
                let (work, workers) = unsafe { *self.job.get() };
                if worker < workers {
                    // SAFETY: as above.
                    unsafe { (*work)(worker) };
                }
                if self.state.fetch_sub(1, Release) & (OPEN | INSIDE) == 1 {
                    self.caller.unpark();
                }
                (done, since) = (Some(state / NEXT_JOB), Instant::now());
            } else if spins % 64 == 0 && since.elapsed() > LINGER {
                // Either the caller sees that this helper is gone, or the helper sees the new job.
                self.is_hired[worker].store(false, SeqCst);
                if !is_new(self.state.load(SeqCst), done)
                    || self.is_hired[worker].swap(true, SeqCst)
                {
                    return;
                }
            } else {
                std::hint::spin_loop();
            }
        }
    }
}

struct Closing<'a>(&'a Team);

impl Drop for Closing<'_> {
    fn drop(&mut self) {
        self.0.state.fetch_and(!OPEN, Relaxed);
        let mut spins = 0..SPINS;
        while self.0.state.load(Acquire) & INSIDE != 0 {
            if spins.next().is_some() { std::hint::spin_loop() } else { thread::park() }
        }
    }
}
