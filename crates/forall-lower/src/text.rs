//! In a kernel, a `&str` is four words: two that stand for its bytes, its length, and its address.
//!
//! The first three decide `==` on any device. The last two give Rust back the very `&str` that it
//! passed, so nothing is copied and nothing has to be freed.

use std::hash::{BuildHasher, RandomState};
use std::sync::LazyLock;

/// All zeros are the empty text, since zero is a value of every type.
pub type Words = [u64; WORDS];

pub const WORDS: usize = 4;
/// The number of the word that has the length.
pub const LEN: usize = 2;
/// Two texts are equal if they agree in this many of their first words.
pub const COMPARED: usize = 3;

/// A short text is its own digest. That of a longer one is 128 bits of hash under random keys, so
/// no input can be made to collide, and chance does it as often as with two `TypeId`s.
fn digest(text: &str) -> [u64; 2] {
    static KEYS: LazyLock<RandomState> = LazyLock::new(RandomState::new);
    let mut bytes = [0; 16];
    let Some(room) = bytes.get_mut(..text.len()) else {
        return [0_u8, 1].map(|half| KEYS.hash_one((half, text)));
    };
    room.copy_from_slice(text.as_bytes());
    let bits = u128::from_le_bytes(bytes);
    [bits as u64, (bits >> 64) as u64]
}

pub fn words_of(text: &str) -> Words {
    let [low, high] = digest(text);
    let address = if text.is_empty() { 0 } else { text.as_ptr().expose_provenance() };
    [low, high, text.len() as u64, address as u64]
}
