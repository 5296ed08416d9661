//! The stack that a user's own code runs on.

/// What a plain call can count on. A thread that Rust starts has twice as much in all.
const ROOM: usize = 1 << 20;

/// As large as a main thread's.
const NEW_STACK: usize = 8 << 20;

/// Runs `code` on a new stack, if little is left of this one.
#[inline]
pub fn with_room_for_plain_calls<R>(code: impl FnOnce() -> R) -> R {
    stacker::maybe_grow(ROOM, NEW_STACK, code)
}
