//! What a device has Rust do for it, even in a parallel loop: plain calls, and the notes of their results.

use forall_ir::{Fault, Op};

use crate::Tape;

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
