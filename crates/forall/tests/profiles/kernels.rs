use forall::prelude::*;

#[kernel]
pub fn successor(x: u8) -> u8 {
    debug_assert!(x != 7, "seven");
    x + 1
}
