//! Runs a *batch* of short loops, one after another, with the workers in step.
//!
//! Handing out a loop takes a dozen cache lines from core to core. So the host program runs ahead of the loops that
//! cannot fail, and the workers are called once for all of them. Each takes the same *part* of every loop, even of a tiny
//! one, so its data stays in its own cache. Between two loops, they pass on only one counter each.

use std::cell::Cell;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};

use forall_runtime::{Output, Tape, Words};
use smallvec::SmallVec;

use super::series::workers_for_batch;
use super::task::Task;
use super::team::with_helpers;
use crate::cost;

/// How often a worker looks for another's part to be done, before it tries to do that itself.
const PATIENCE: u32 = 1 << 9;

#[derive(Default)]
pub struct Batch {
    /// The number of each loop's task, and where its inputs are.
    loops: Vec<(usize, Range<usize>)>,
    words: Vec<u64>,
}

thread_local! {
    /// An empty one, which keeps its memory from call to call.
    static SPARE: Cell<Batch> = Cell::default();
}

/// In the loops of a batch. Others poll it, so it has cache lines of its own.
#[derive(Default)]
#[repr(align(128))]
struct Count(AtomicUsize);

#[derive(Default)]
struct Part {
    claimed: Count,
    done: Count,
    /// Otherwise its own worker has not come yet, or has lost its core, and no one waits for that.
    is_attended: AtomicBool,
}

impl Batch {
    /// Takes the arguments of a launch that `can_wait`. Returns whether the batch is now full.
    pub fn add(&mut self, task: usize, inputs: &[u64]) -> bool {
        if self.loops.capacity() == 0 {
            *self = SPARE.try_with(Cell::take).unwrap_or_default();
        }
        let start = self.words.len();
        self.words.extend_from_slice(inputs);
        self.loops.push((task, start..self.words.len()));
        self.loops.len() == cost::LONGEST_BATCH
    }

    /// Leaves the batch empty.
    ///
    /// # Safety
    /// The program with these `tasks` has filled it. It has neither freed nor touched their arrays since, but
    /// to read what they do not write.
    #[inline]
    pub unsafe fn run(&mut self, tasks: &[Arc<Task>], tape: &Tape) {
        if !self.loops.is_empty() {
            // SAFETY: the caller's promise.
            unsafe { self.run_loops(tasks, tape) };
            self.loops.clear();
            self.words.clear();
            _ = SPARE.try_with(|spare| spare.set(std::mem::take(self)));
        }
    }

    /// # Safety
    /// As `run`.
    unsafe fn run_loops(&self, tasks: &[Arc<Task>], tape: &Tape) {
        let each = |number: usize| {
            let (task, inputs) = self.loops[number].clone();
            (&tasks[task], &self.words[inputs])
        };
        let count = self.loops.len();
        if count < each(0).0.cpu.threshold(cost::SHORTEST_BATCH) {
            for (task, inputs) in (0..count).map(each) {
                // SAFETY: the caller's promise.
                unsafe { task.launch(inputs, &mut Words::new(), &mut Output::default(), tape) }
                    .expect("it cannot fail");
            }
            return;
        }
        let workers = workers_for_batch((0..count).map(|number| each(number).1[0]));
        in_step(count, workers, &|number, part| {
            let (task, inputs) = each(number);
            // SAFETY: the caller's promise. Each part runs once, after all parts of the loops before.
            unsafe { task.run_part(inputs, [part, workers], tape) }
        });
    }
}

/// Calls `run(step, part)` for each of `steps` and each of the workers' parts. A step starts when the one before is done.
/// As in any team, nobody waits for a worker that is not at work.
fn in_step(steps: usize, workers: usize, run: &(dyn Fn(usize, usize) + Sync)) {
    if workers == 1 {
        return (0..steps).for_each(|step| run(step, 0));
    }
    let parts: SmallVec<[Part; 4]> = (0..workers).map(|_| Part::default()).collect();
    let attempt = |step: usize, number: usize| {
        let Part { claimed, done, .. } = &parts[number];
        let is_free = claimed.0.load(Relaxed) == step
            && claimed.0.compare_exchange(step, step + 1, Relaxed, Relaxed).is_ok();
        if is_free {
            run(step, number);
            done.0.store(step + 1, Release);
        }
        is_free
    };
    let wait_for = |step: usize, number: usize| {
        let (part, mut looks) = (&parts[number], 0_u32);
        while part.done.0.load(Acquire) <= step {
            if looks == PATIENCE || looks == 0 && !part.is_attended.load(Relaxed) {
                if attempt(step, number) {
                    part.is_attended.store(false, Relaxed);
                }
            } else if looks > PATIENCE {
                std::thread::yield_now();
            }
            std::hint::spin_loop();
            looks = looks.saturating_add(1);
        }
    };
    let work = |worker: usize| {
        for step in 0..steps {
            if !parts[worker].is_attended.load(Relaxed) {
                parts[worker].is_attended.store(true, Relaxed);
            }
            attempt(step, worker);
            (worker..workers).chain(0..worker).for_each(|number| wait_for(step, number));
        }
    };
    parts[0].is_attended.store(true, Relaxed);
    with_helpers(workers, &work, || work(0));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_part_runs_once_after_the_step_before_however_few_threads_come() {
        for (threads, workers) in [(2, 2), (3, 3), (64, 64), (2, 5), (8, 3)] {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            let runs: Vec<AtomicUsize> = (0..200).map(|_| AtomicUsize::new(0)).collect();
            let early = AtomicUsize::new(0);
            pool.install(|| {
                in_step(runs.len(), workers, &|step, part| {
                    let is_early = step > 0 && runs[step - 1].load(Relaxed) != workers;
                    early.fetch_add(is_early.into(), Relaxed);
                    if (step + part) % 7 == 0 {
                        std::thread::yield_now();
                    }
                    runs[step].fetch_add(1, Relaxed);
                })
            });
            assert_eq!(early.into_inner(), 0);
            assert!(runs.into_iter().all(|count| count.into_inner() == workers));
        }
    }
}
