//! What differs between systems: the helpers that code calls, how it calls them, and how it is linked.

mod functions;
mod objects;
mod runs;

use forall_ir::{Function, Level, verify};

use crate::jit::NAMELESS;
use crate::{Effort, Llvm, Machine, emit};

fn object(function: &Function, machine: &Machine, effort: Effort) -> Vec<u8> {
    let function = verify(function, Level::Machine, "a test").unwrap();
    let text = emit(function, NAMELESS, machine.convention());
    Llvm::get().unwrap().object(&text, machine, effort).unwrap()
}
