//! The card's memory. No address in it is one of the host's, and every access is checked.

use std::collections::BTreeMap;

/// An allocation's number stands above these bits of its addresses.
const OFFSET_BITS: u32 = 36;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Space {
    Global,
    Shared,
    Local,
    Param,
}

impl Space {
    pub fn parse(word: &str) -> Option<Self> {
        let names = [
            ("global", Self::Global),
            ("shared", Self::Shared),
            ("local", Self::Local),
            ("param", Self::Param),
        ];
        names.into_iter().find(|each| each.0 == word).map(|each| each.1)
    }

    /// Where it lies among generic addresses.
    pub fn window(self) -> u64 {
        (self as u64) << 62
    }

    /// The space of a generic address, and the address in that.
    pub fn of(address: u64) -> (Self, u64) {
        let space =
            [Self::Global, Self::Shared, Self::Local, Self::Param][(address >> 62) as usize];
        (space, address - space.window())
    }
}

pub struct Allocation {
    bytes: Vec<u8>,
    /// The latest launches that have read it through the read-only cache, and written it.
    cached_in: u64,
    written_in: u64,
}

pub struct Global {
    allocations: BTreeMap<u64, Allocation>,
    made: u64,
    pub launch: u64,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Use {
    Read,
    CachedRead,
    Write,
}

impl Global {
    pub const EMPTY: Self = Self { allocations: BTreeMap::new(), made: 0, launch: 0 };

    pub fn used_bytes(&self) -> usize {
        self.allocations.values().map(|each| each.bytes.len()).sum()
    }

    /// It starts with garbage.
    pub fn allocate(&mut self, len: usize) -> u64 {
        let mut bytes = vec![0; len];
        bytes[..len.min(1 << 20)].fill(0xa5);
        self.made += 1;
        self.allocations.insert(self.made, Allocation { bytes, cached_in: 0, written_in: 0 });
        self.made << OFFSET_BITS
    }

    pub fn free(&mut self, address: u64) -> bool {
        address.trailing_zeros() >= OFFSET_BITS
            && self.allocations.remove(&(address >> OFFSET_BITS)).is_some()
    }

    pub fn bytes(&mut self, address: u64, len: usize, usage: Use) -> Result<&mut [u8], String> {
        let allocation = self
            .allocations
            .get_mut(&(address >> OFFSET_BITS))
            .ok_or("an address of no allocation")?;
        match usage {
            Use::Read => return part(&mut allocation.bytes, address % (1 << OFFSET_BITS), len),
            Use::CachedRead => allocation.cached_in = self.launch,
            Use::Write => allocation.written_in = self.launch,
        }
        if allocation.cached_in == allocation.written_in {
            return Err(
                "a launch writes an array that it reads through the read-only cache".to_owned()
            );
        }
        part(&mut allocation.bytes, address % (1 << OFFSET_BITS), len)
    }
}

pub fn part(bytes: &mut [u8], offset: u64, len: usize) -> Result<&mut [u8], String> {
    let size = bytes.len();
    let part = bytes.get_mut(offset as usize..).and_then(|rest| rest.get_mut(..len));
    part.ok_or_else(|| format!("{len} bytes at {offset} lie outside the {size} that there are"))
}
