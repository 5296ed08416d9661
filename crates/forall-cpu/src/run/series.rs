//! Decides how many threads share a loop.
//!
//! A short loop is worth helpers only if they are still awake from the one before, and then only on some machines: it depends
//! on how long a cache line takes from core to core. So a series of such loops tries both ways from time to time, and
//! keeps the faster. No result depends on that.

use std::cell::RefCell;
use std::time::Instant;

use super::team::LINGER;
use crate::{cost, pool};

/// The loops of one trial. In its first half, helpers wake and data finds its caches.
const TRIAL: u32 = 64;
/// The loops from one pair of trials to the next.
const PERIOD: u32 = 32 * TRIAL;

#[derive(Default)]
struct Series {
    /// When the last loop started, and its work.
    last: Option<(Instant, u64)>,
    position: u32,
    /// The seconds and the work of the trial with helpers, and of that without.
    trials: [[f64; 2]; 2],
}

impl Series {
    /// Whether a loop that starts now gets helpers.
    fn shares(&mut self, now: Instant, work: u64) -> bool {
        let last = self.last.replace((now, work));
        let Some((start, done)) = last.filter(|last| now - last.0 < LINGER) else {
            return false;
        };
        if let Some([seconds, total]) = self.trials.get_mut((self.position / TRIAL) as usize) {
            let kept = f64::from(self.position % TRIAL > TRIAL / 2);
            *seconds = kept * *seconds + (now - start).as_secs_f64();
            *total = kept * *total + done as f64;
        }
        self.position = (self.position + 1) % PERIOD;
        let [shared, alone] = self.trials.map(|[seconds, work]| seconds / work);
        match self.position / TRIAL {
            0 => true,
            1 => false,
            _ => shared < alone,
        }
    }
}

pub fn workers_for(work: u64) -> usize {
    thread_local!(static SERIES: RefCell<Series> = RefCell::default());
    let is_shared = work >= cost::PARALLEL_WORK
        || work >= cost::SERIES_WORK
            && SERIES.with_borrow_mut(|series| series.shares(Instant::now(), work));
    if is_shared { pool::threads() } else { 1 }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_series_keeps_the_faster_way_and_follows_a_change() {
        let (mut series, mut now) = (Series::default(), Instant::now());
        let mut shared_loops = |[shared, alone]: [u64; 2]| {
            let mut run = |_: &u32| {
                let shares = series.shares(now, 20_000);
                now += Duration::from_micros(if shares { shared } else { alone });
                shares
            };
            (0..PERIOD).filter(&mut run).count() as u32
        };
        assert!(shared_loops([3, 2]) <= TRIAL + 1);
        assert!(shared_loops([2, 3]) >= PERIOD - TRIAL - 1);
        assert!(shared_loops([200, 200]) <= 1);
    }
}
