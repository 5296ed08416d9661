//! What a device has Rust do for it, even in a parallel loop: plain calls, and the notes of their results.

use forall_ir::{Fault, Op};

use crate::Tape;

/// The stack that a plain call can count on. A thread that Rust starts has twice as much in all.
const ROOM: usize = 1 << 20;

/// As large as a main thread's.
const NEW_STACK: usize = 8 << 20;

/// Runs `code` on a new stack, if little is left of this one.
#[inline]
pub fn with_room_for_plain_calls<R>(code: impl FnOnce() -> R) -> R {
    stacker::maybe_grow(ROOM, NEW_STACK, code)
}

/// Does an operation that `calls_rust`, on words as `PlainFunction::run` takes them.
#[inline]
pub fn call_rust(op: &Op, tape: &Tape, inputs: &[u64], outputs: &mut [u64]) -> Result<(), Fault> {
    match *op {
        Op::Plain(ref function) => (function.run)(inputs, outputs),
        Op::Note(site) => {
            let (keys, values) = inputs.split_at(site.keys);
            tape.notes.write(site, keys, values, |bytes| tape.make_room(bytes))
        }
        Op::Recall(site) => tape.notes.read(site, inputs, outputs),
        _ => unreachable!("`{op}` calls no Rust"),
    }
}
