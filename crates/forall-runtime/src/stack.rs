//! Gives recursion a larger stack than its thread has, or says that there is no memory for one.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use forall_ir::{Fault, FaultKind};

use crate::room::{HEAP_BYTES, Room, can_map};

/// The deepest program that lowering admits takes less.
const COMPILER_BYTES: usize = 32 << 20;
/// One region of the interpreter takes less, with the functions that it calls.
const REGION_BYTES: usize = 256 << 10;
/// What a plain call can count on. A thread that Rust starts has twice as much in all.
const PLAIN_CALL_BYTES: usize = 1 << 20;

thread_local! {
    static IS_COMPILING: Cell<bool> = const { Cell::new(false) };
}

/// The room of a thread's outermost compilation, which serves those inside it too.
struct Compiling {
    _room: Room,
}

impl Compiling {
    fn start() -> Result<Option<Self>, Fault> {
        if IS_COMPILING.get() {
            return Ok(None);
        }
        let _room = Room::reserve(HEAP_BYTES, "compile a kernel")?;
        IS_COMPILING.set(true);
        Ok(Some(Self { _room }))
    }
}

impl Drop for Compiling {
    fn drop(&mut self) {
        IS_COMPILING.set(false);
    }
}

/// Runs a compilation. Passes recurse on regions, of which the stack of a spawned thread would hold too few.
pub fn with_deep_stack<R>(work: impl FnOnce() -> Result<R, Fault>) -> Result<R, Fault> {
    let _compiling = Compiling::start()?;
    if has_left(COMPILER_BYTES) {
        return work();
    }
    // A generous stack costs nothing, unless it takes the place of LLVM and the threads.
    let is_roomy = can_map(2 << 30);
    on_new_stack(if is_roomy { 8 * COMPILER_BYTES } else { 2 * COMPILER_BYTES }, work)?
}

/// Runs one region of the interpreter.
#[inline]
pub(crate) fn with_region_stack<R>(work: impl FnOnce() -> R) -> Result<R, Fault> {
    if has_left(REGION_BYTES) { Ok(work()) } else { on_new_stack(16 << 20, work) }
}

/// Runs code that makes plain calls. A new stack is as large as a main thread's.
#[inline]
pub fn with_room_for_plain_calls<R>(work: impl FnOnce() -> R) -> Result<R, Fault> {
    if has_left(PLAIN_CALL_BYTES) { Ok(work()) } else { on_new_stack(8 << 20, work) }
}

#[inline]
fn has_left(bytes: usize) -> bool {
    stacker::remaining_stack().is_some_and(|left| left >= bytes)
}

fn on_new_stack<R>(bytes: usize, work: impl FnOnce() -> R) -> Result<R, Fault> {
    // Guard pages come on top.
    let mut room = Some(Room::reserve(bytes + (1 << 20), "make a stack")?);
    let outcome = catch_unwind(AssertUnwindSafe(|| {
        stacker::grow(bytes, || {
            room = None;
            work()
        })
    }));
    match outcome {
        Ok(result) => Ok(result),
        // stacker has panicked before the work began, so another thread has just taken the memory.
        Err(_) if room.is_some() => {
            Err(Fault::new(FaultKind::Memory, "there is too little memory to make a stack"))
        }
        Err(panic) => resume_unwind(panic),
    }
}
