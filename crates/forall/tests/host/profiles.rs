//! A kernel checks for overflow if its own crate does, whatever that has for `debug_assertions`.

use forall::ErrorKind;
use forall::prelude::*;

use crate::assert_fails;

#[kernel]
fn both(wrapped: u8, checked: u8) -> [u8; 2] {
    [wrapping_crate::successor(wrapped), checked_crate::successor(checked)]
}

#[test]
fn overflow_checks_and_debug_assertions_are_the_defining_crates() {
    assert_eq!(both(255, 7), [0, 8]);
    assert_eq!(both::run(255, 7).unwrap(), [0, 8]);
    assert_fails(both::run(0, 255), ErrorKind::Panic, &["attempt to add with overflow"]);
    assert_fails(both::run(7, 0), ErrorKind::Panic, &["seven"]);
}
