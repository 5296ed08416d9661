//! What a frame does for a device with memory of its own.

use std::sync::Arc;

use forall_ir::Fault;
use rustc_hash::FxHashMap;

use crate::buffer::likely_align;
use crate::{Buffer, Frame, Memory, Mirror, Newest, Words};

#[derive(Default)]
pub struct Far {
    memory: Option<&'static dyn Memory>,
    /// By slot: the lent arrays that live on the device.
    resident: FxHashMap<u64, Arc<Mirror>>,
    /// By slot: the lent host memory that visits it for this call.
    visiting: FxHashMap<u64, Arc<Mirror>>,
    allocated_bytes: usize,
}

/// What a caller would get back if the call ended now.
pub struct Published {
    arguments: Words,
    owned: Vec<Option<Arc<Buffer>>>,
}

impl Frame {
    /// Says that the array argument in `slot` lives on a device.
    #[cold]
    pub fn lend_mirror(&mut self, slot: u64, mirror: &Arc<Mirror>) {
        self.far.get_or_insert_default().resident.insert(slot, mirror.clone());
    }

    pub fn use_memory(&mut self, memory: &'static dyn Memory) {
        self.far.get_or_insert_default().memory = Some(memory);
    }

    pub(crate) fn memory(&self) -> Option<&'static dyn Memory> {
        self.far.as_ref()?.memory
    }

    /// `None` on a device that works in the host's memory.
    ///
    /// # Safety
    /// They are the slot, the address and the size of a live array, which outlives the use of its mirror.
    pub(crate) unsafe fn mirror(
        &mut self,
        [slot, address]: [u64; 2],
        bytes: usize,
    ) -> Option<Arc<Mirror>> {
        let memory = self.memory()?;
        let host = std::ptr::with_exposed_provenance(address as usize);
        // SAFETY: the caller's promise. Only an array that a kernel may write is ever fetched.
        let new = || Arc::new(unsafe { Mirror::new(memory, host, bytes, Newest::Host) });
        if let Some(owner) = self.owner_of(slot) {
            return Some(owner.mirror_or(new).clone());
        }
        let Far { resident, visiting, .. } = &mut **self.far.as_mut()?;
        Some(match resident.get(&slot) {
            Some(mirror) => mirror.clone(),
            None if slot < self.handles.len() as u64 => {
                visiting.entry(slot).or_insert_with(new).clone()
            }
            // A table, which never changes.
            None => new(),
        })
    }

    /// # Safety
    /// As `mirror`.
    pub(crate) unsafe fn copy_of(
        &mut self,
        source: [u64; 2],
        element_bytes: usize,
        bytes: usize,
    ) -> Result<Buffer, Fault> {
        // SAFETY: the caller's promise.
        unsafe {
            match self
                .memory()
                .zip(self.mirror(source, bytes).filter(|mirror| !mirror.is_only_on_host()))
            {
                Some((memory, mirror)) => {
                    Ok(self.count_far(Buffer::mirrored_copy(memory, &mirror, bytes)?))
                }
                None => {
                    let data = std::ptr::with_exposed_provenance(source[1] as usize);
                    Buffer::copy_for(likely_align(element_bytes), data, bytes)
                }
            }
        }
    }

    /// Says that a launch is about to write all of the new array in `slot`.
    pub(crate) fn leave_uncleared(&self, slot: u64) -> Result<(), Fault> {
        let mirror = self.owner_of(slot).and_then(|owner| owner.mirror());
        mirror.map_or(Ok(()), |mirror| mirror.overwritten().map(drop))
    }

    pub(crate) fn count_far(&mut self, buffer: Buffer) -> Buffer {
        self.far.get_or_insert_default().allocated_bytes += buffer.bytes();
        buffer
    }

    /// How much of the device's memory the call has asked for so far, whether or not it has freed it.
    pub fn allocated_bytes(&self) -> usize {
        self.far.as_ref().map_or(0, |far| far.allocated_bytes)
    }

    /// Brings back what kernels have written to the caller's host memory.
    pub fn fetch_visitors(&self) -> Result<(), Fault> {
        self.far
            .iter()
            .flat_map(|far| far.visiting.values())
            .try_for_each(|mirror| mirror.fetch_all())
    }

    /// Lets the host read the array in `slot` at its address.
    pub fn fetch(&self, slot: u64) -> Result<(), Fault> {
        let lent = || self.far.as_ref()?.resident.get(&slot);
        self.owner_of(slot)
            .map_or_else(lent, |owner| owner.mirror())
            .map_or(Ok(()), |mirror| mirror.fetch_all())
    }

    pub fn published(&self) -> Published {
        let is_held = |slot: u64| self.handles.iter().any(|&at| self.arguments[at] == slot);
        let owned =
            (0..).zip(&self.owned).map(|(slot, buffer)| buffer.clone().filter(|_| is_held(slot)));
        Published { arguments: self.arguments.clone(), owned: owned.collect() }
    }

    /// For a host program that has run ahead of a loop that failed. It must not go on.
    pub fn go_back_to(&mut self, published: Published) {
        (self.arguments, self.owned) = (published.arguments, published.owned);
    }
}
