//! `str`, whose receiver here is its bytes.

use crate::kernel;

pub struct Texts;

#[kernel]
impl Texts {
    pub fn chars(bytes: &[u8]) -> impl Iterator<Item = char> {
        Self::char_indices(bytes).map(|(_, character)| character)
    }

    pub fn char_indices(bytes: &[u8]) -> impl Iterator<Item = (usize, char)> {
        // In UTF-8, all but the first byte of a character start with the bits `10`.
        let starts = (0..bytes.len()).filter(move |&at| bytes[at] >> 6 != 0b10);
        starts.map(move |at| {
            let ones = (!bytes[at]).leading_zeros();
            let mut code = (bytes[at] & (0x7F >> ones)) as u32;
            for next in 1..ones as usize {
                code = code << 6 | (bytes[at + next] & 0x3F) as u32;
            }
            (at, char::from_u32(code).unwrap_or('\0'))
        })
    }
}
