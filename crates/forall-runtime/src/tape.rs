//! The stack on which a forward sweep leaves what the reverse sweep needs.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use forall_ir::{Fault, FaultKind, TapeSite, Type};
use rustc_hash::FxHashMap;
use sysinfo::System;

use crate::notes::Notes;
use crate::{ArrayWords, Buffer, Frame, Words, byte_size, word_count};

/// The system is asked for its free memory each time a tape grows by this much, and must have twice
/// as much left. An allocator promises memory that is not there, and the process would be killed.
const STEP: usize = 128 << 20;

#[derive(Default)]
pub struct Tape {
    words: Vec<u64>,
    /// For each array in the words, its memory, unless the caller has only lent it.
    arrays: Vec<Option<Arc<Buffer>>>,
    /// How often each of those stands in `arrays`, by address.
    counts: FxHashMap<u64, usize>,
    array_bytes: usize,
    /// Whether the arrays lie in the memory of a device, which refuses them itself when it is full.
    has_far_arrays: bool,
    pub(crate) notes: Notes,
    /// The size at which the system was last asked.
    approved: AtomicUsize,
    pub limit: Option<usize>,
    /// Whether it is from the variant of a derivative that breaks ties, whose records differ.
    pub is_leaning: bool,
}

impl Tape {
    pub fn bytes(&self) -> usize {
        8 * self.words.len() + self.array_bytes + self.notes.bytes()
    }

    pub(crate) fn make_room(&self, more: usize) -> Result<(), Fault> {
        self.make_room_on_host(more, more)
    }

    fn make_room_for_array(&self, bytes: usize) -> Result<(), Fault> {
        self.make_room_on_host(bytes, if self.has_far_arrays { 0 } else { bytes })
    }

    /// Of the `more` bytes, `near` are the host's.
    fn make_room_on_host(&self, more: usize, near: usize) -> Result<(), Fault> {
        let wanted = self.bytes().saturating_add(more);
        let refusal = |reason: String| {
            Fault::new(FaultKind::Memory, format!("the tape needs {wanted} bytes or more, {reason}"))
                .note("a loop over `checkpointed(0..n, snapshots)` recomputes its steps, and keeps only that many")
        };
        if let Some(limit) = self.limit.filter(|&limit| wanted > limit) {
            return Err(refusal(format!("and its limit is {limit}")));
        }
        let on_host =
            wanted - (more - near) - if self.has_far_arrays { self.array_bytes } else { 0 };
        if on_host > self.approved.load(Ordering::Relaxed) + STEP && sysinfo::IS_SUPPORTED_SYSTEM {
            if free_memory() < near.saturating_add(2 * STEP) as u64 {
                return Err(refusal("and the machine is running out of memory".to_owned()));
            }
            self.approved.store(on_host, Ordering::Relaxed);
        }
        Ok(())
    }
}

fn free_memory() -> u64 {
    let mut system = System::new();
    system.refresh_memory();
    let in_group = system.cgroup_limits().map(|group| group.total_memory.saturating_sub(group.rss));
    system.available_memory().min(in_group.unwrap_or(u64::MAX))
}

impl Frame {
    /// # Safety
    /// `words` are values of `types`, and their arrays are live.
    pub unsafe fn push_record(
        &mut self,
        site: &TapeSite,
        types: &[Type],
        mut words: &[u64],
    ) -> Result<(), Fault> {
        self.tape.has_far_arrays = self.memory().is_some();
        self.tape.make_room(8 * words.len())?;
        (self.tape.words.try_reserve(words.len()))
            .map_err(|_| Fault::new(FaultKind::Memory, "cannot allocate a longer tape"))?;
        let mut copied: Vec<(u64, Arc<Buffer>)> = Vec::new();
        for (ty, &copies) in types.iter().zip(&site.copies) {
            let mut own =
                Words::from_slice(words.split_off(..word_count(ty)).expect("words for each value"));
            if let Type::Array(ty) = ty {
                let array = ArrayWords::take(&mut &own[..], ty.rank);
                let buffer = match copied.iter().find(|copy| copy.0 == array.address) {
                    _ if array.address == 0 => None,
                    Some(copy) => Some(copy.1.clone()),
                    None if copies => {
                        let extents: Vec<usize> =
                            array.extents.iter().map(|&extent| extent as usize).collect();
                        let bytes = byte_size(ty.element_bytes, &extents)?;
                        self.tape.make_room_for_array(bytes)?;
                        // SAFETY: the caller's promise.
                        let copy = Arc::new(unsafe {
                            self.copy_of([array.slot, array.address], ty.element_bytes, bytes)
                        }?);
                        // Empty arrays may share an address with any other.
                        copied.extend((bytes > 0).then(|| (array.address, copy.clone())));
                        Some(copy)
                    }
                    None => self.owner_of(array.slot).cloned(),
                };
                if let Some(buffer) = &buffer {
                    own[1] = buffer.data().expose_provenance() as u64;
                    if !self.tape.counts.contains_key(&own[1]) {
                        self.tape.make_room_for_array(buffer.bytes())?;
                        self.tape.array_bytes += buffer.bytes();
                    }
                    *self.tape.counts.entry(own[1]).or_default() += 1;
                }
                self.tape.arrays.push(buffer);
            }
            self.tape.words.extend_from_slice(&own);
        }
        Ok(())
    }

    /// Like an allocation, it frees the arrays that are not `live`.
    pub fn pop_record(&mut self, types: &[Type], live: &[u64], words: &mut Words) {
        let start = self.tape.words.len() - types.iter().map(word_count).sum::<usize>();
        let mut end = words.len() + self.tape.words.len() - start;
        words.extend(self.tape.words.drain(start..));
        if types.iter().any(|ty| ty.array().is_some()) {
            self.reclaim(live);
        }
        for ty in types.iter().rev() {
            end -= word_count(ty);
            if ty.array().is_some()
                && let Some(buffer) = self.tape.arrays.pop().expect("an entry for each array")
            {
                let address = words[end + 1];
                let count = self.tape.counts.get_mut(&address).expect("it was counted");
                *count -= 1;
                if *count == 0 {
                    self.tape.counts.remove(&address);
                    self.tape.array_bytes -= buffer.bytes();
                }
                words[end] = self.adopt(buffer);
            }
        }
    }
}
