//! What the plain calls of a forward sweep have given, where the reverse sweep runs their code again.
//!
//! The iterations of a parallel loop leave notes in any order, and nobody knows how many until they
//! have run. So this part of the tape is a map, from the indices of the loops around a call.

use std::hash::BuildHasher;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use forall_ir::{Fault, FaultKind, NoteSite};
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

/// So many that threads seldom meet.
const SHARDS: usize = 64;
/// Neighbouring iterations share a page, and so a look-up that stays in the cache.
const PAGE_LEN: u64 = u64::BITS as u64;

#[derive(Default)]
pub struct Notes {
    /// Made for the first note, since most calls have none.
    shards: OnceLock<Box<[Shard; SHARDS]>>,
    bytes: AtomicUsize,
}

#[derive(Default)]
#[repr(align(128))]
struct Shard(Mutex<Pages>);

type Pages = FxHashMap<PageId, Page>;

/// The number of the site, then the keys, of which the last counts pages.
type PageId = SmallVec<[u64; 4]>;

#[derive(Default)]
struct Page {
    /// A bit for each note that it has.
    present: u64,
    /// Those of each note in turn, up to the last one.
    words: Vec<u64>,
}

/// The page of a note, and its place in that.
fn locate(site: NoteSite, keys: &[u64]) -> (PageId, usize) {
    let (last, outer) = keys.split_last().expect("a note has a key");
    let id = [site.number as u64].into_iter().chain(outer.iter().copied());
    (id.chain([last / PAGE_LEN]).collect(), (last % PAGE_LEN) as usize)
}

impl Notes {
    pub fn bytes(&self) -> usize {
        self.bytes.load(Ordering::Relaxed)
    }

    fn pages_with(&self, id: &PageId) -> MutexGuard<'_, Pages> {
        let shards =
            self.shards.get_or_init(|| Box::new(std::array::from_fn(|_| Shard::default())));
        // The map itself goes by the lowest and the highest bits.
        let shard = &shards[(FxBuildHasher.hash_one(id) >> 32) as usize % SHARDS];
        shard.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// `make_room` is asked before it grows by some bytes.
    pub fn write(
        &self,
        site: NoteSite,
        keys: &[u64],
        values: &[u64],
        make_room: impl FnOnce(usize) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        let too_long = |_| Fault::new(FaultKind::Memory, "cannot allocate a longer tape");
        let (id, place) = locate(site, keys);
        let mut pages = self.pages_with(&id);
        pages.try_reserve(1).map_err(too_long)?;
        let page = pages.entry(id).or_default();
        let start = place * values.len();
        let end = (place + 1) * values.len();
        if end > page.words.len() {
            // It doubles, so that threads seldom meet at the count.
            let more = (place + 1).next_power_of_two() * values.len() - page.words.len();
            let bytes = 8 * more + if page.present == 0 { size_of::<(PageId, Page)>() } else { 0 };
            make_room(bytes)?;
            page.words.try_reserve_exact(more).map_err(too_long)?;
            page.words.resize(page.words.len() + more, 0);
            self.bytes.fetch_add(bytes, Ordering::Relaxed);
        }
        page.words[start..end].copy_from_slice(values);
        page.present |= 1 << place;
        Ok(())
    }

    pub fn read(&self, site: NoteSite, keys: &[u64], values: &mut [u64]) -> Result<(), Fault> {
        let (id, place) = locate(site, keys);
        let pages = self.pages_with(&id);
        let page = pages.get(&id).filter(|page| page.present >> place & 1 == 1).ok_or_else(|| {
            Fault::new(FaultKind::Tape, "the reverse sweep has come to a plain call that the kernel did not make")
                .note("its way there depends on a race, or on the order in which floats are accumulated")
        })?;
        values.copy_from_slice(&page.words[place * values.len()..][..values.len()]);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn notes_come_back_by_site_and_keys_in_any_order() {
        let notes = Notes::default();
        let sites = [0, 1].map(|number| NoteSite { number, keys: 2 });
        let keys = [[0, 63], [0, 0], [0, 64], [1, 0], [u64::MAX, u64::MAX], [0, 5]];
        let value = |site: NoteSite, [a, b]: [u64; 2]| [a ^ site.number as u64, b];
        for (site, keys) in sites.into_iter().flat_map(|site| keys.map(|keys| (site, keys))) {
            notes.write(site, &keys, &value(site, keys), |_| Ok(())).unwrap();
        }
        let mut found = [0; 2];
        for (site, keys) in sites.into_iter().flat_map(|site| keys.map(|keys| (site, keys))) {
            notes.read(site, &keys, &mut found).unwrap();
            assert_eq!(found, value(site, keys));
        }
        for missing in [[0, 1], [2, 0]] {
            assert_eq!(
                notes.read(sites[0], &missing, &mut found).unwrap_err().kind,
                FaultKind::Tape
            );
        }
    }
}
