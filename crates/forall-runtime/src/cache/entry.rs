//! The bytes of an entry: a checksum, then each part behind its length.

use std::ops::Range;

use super::Key;

const CHECKSUM_BYTES: usize = 16;

/// The parts that were written, all whole.
pub struct Entry {
    bytes: Vec<u8>,
    parts: Vec<Range<usize>>,
}

/// It covers the key too, so that an entry is of no use under another name.
fn checksum(key: Key, contents: &[u8]) -> [u8; CHECKSUM_BYTES] {
    Key::of((key, contents)).0.to_le_bytes()
}

pub fn encode(key: Key, parts: &[&[u8]]) -> Vec<u8> {
    let mut bytes = vec![0; CHECKSUM_BYTES];
    for part in parts {
        bytes.extend((part.len() as u64).to_le_bytes());
        bytes.extend_from_slice(part);
    }
    let (head, contents) = bytes.split_at_mut(CHECKSUM_BYTES);
    head.copy_from_slice(&checksum(key, contents));
    bytes
}

impl Entry {
    pub(super) fn decode(key: Key, bytes: Vec<u8>) -> Option<Self> {
        let (found, mut rest) = bytes.split_first_chunk()?;
        if *found != checksum(key, rest) {
            return None;
        }
        let mut parts = Vec::new();
        while let Some((len, after)) = rest.split_first_chunk() {
            let start = bytes.len() - after.len();
            rest = after.get(u64::from_le_bytes(*len) as usize..)?;
            parts.push(start..bytes.len() - rest.len());
        }
        Some(Self { bytes, parts })
    }

    pub fn part(&self, number: usize) -> Option<&[u8]> {
        Some(&self.bytes[self.parts.get(number)?.clone()])
    }

    pub fn text(&self, number: usize) -> Option<&str> {
        str::from_utf8(self.part(number)?).ok()
    }
}
