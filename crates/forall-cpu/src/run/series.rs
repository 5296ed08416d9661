//! Decides how many threads share a loop.
//!
//! A short loop is worth helpers only if they are still awake from the one before, and then only on some machines: it depends
//! on how long a cache line takes from core to core. So a series of such loops tries both ways from time to time, and
//! keeps the faster. No result depends on that.

use std::cell::RefCell;
use std::time::{Duration, Instant};

use super::team::LINGER;
use crate::{cost, pool};

/// The loops of one trial, and the batches of one. In its first half, helpers wake and data finds its caches.
const LOOPS: u32 = 64;
const BATCHES: u32 = 3;
/// The trials that would fit between one pair of them and the next.
const PERIOD: u32 = 32;

#[derive(Default)]
struct Series<const TRIAL: u32> {
    /// When the last loop started, and its work.
    last: Option<(Instant, u64)>,
    position: u32,
    /// The seconds and the work of the trial with helpers, and of that without.
    trials: [[f64; 2]; 2],
}

impl<const TRIAL: u32> Series<TRIAL> {
    /// Whether a loop that starts now gets helpers. It belongs to the series if the last one started `within` this time.
    fn shares(&mut self, now: Instant, work: u64, within: Duration) -> bool {
        let last = self.last.replace((now, work));
        let Some((start, done)) = last.filter(|last| now - last.0 < within) else {
            return false;
        };
        if let Some([seconds, total]) = self.trials.get_mut((self.position / TRIAL) as usize) {
            let kept = f64::from(self.position % TRIAL > TRIAL / 2);
            *seconds = kept * *seconds + (now - start).as_secs_f64();
            *total = kept * *total + done as f64;
        }
        self.position = (self.position + 1) % (PERIOD * TRIAL);
        let [shared, alone] = self.trials.map(|[seconds, work]| seconds / work);
        match self.position / TRIAL {
            0 => true,
            1 => false,
            _ => shared < alone,
        }
    }
}

pub fn workers_for(work: u64) -> usize {
    thread_local!(static SERIES: RefCell<Series<LOOPS>> = RefCell::default());
    let is_shared = work >= cost::PARALLEL_WORK
        || work >= cost::SERIES_WORK
            && SERIES.with_borrow_mut(|series| series.shares(Instant::now(), work, LINGER));
    if is_shared { pool::threads() } else { 1 }
}

/// For a batch of loops with these `works`.
pub fn workers_for_batch(works: impl ExactSizeIterator<Item = u64>) -> usize {
    thread_local!(static SERIES: RefCell<Series<BATCHES>> = RefCell::default());
    let count = works.len() as u64;
    let work = works.fold(0, u64::saturating_add);
    let (most, within) = (work / count / cost::STEP_WORK, LINGER * count as u32);
    let is_shared = work / count >= cost::PARALLEL_WORK
        || most > 1 && SERIES.with_borrow_mut(|series| series.shares(Instant::now(), work, within));
    if is_shared { pool::threads().min(most as usize) } else { 1 }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_series_keeps_the_faster_way_and_follows_a_change() {
        let (mut series, mut now) = (Series::<LOOPS>::default(), Instant::now());
        let mut shared_loops = |[shared, alone]: [u64; 2]| {
            let mut run = |_: &u32| {
                let shares = series.shares(now, 20_000, LINGER);
                now += Duration::from_micros(if shares { shared } else { alone });
                shares
            };
            (0..PERIOD * LOOPS).filter(&mut run).count() as u32
        };
        assert!(shared_loops([3, 2]) <= LOOPS + 1);
        assert!(shared_loops([2, 3]) >= (PERIOD - 1) * LOOPS - 1);
        assert!(shared_loops([200, 200]) <= 1);
    }
}
