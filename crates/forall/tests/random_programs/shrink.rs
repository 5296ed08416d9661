//! Cuts a failing program down to what makes it fail.

use forall_ir::passes::remove_dead_code;
use forall_ir::{Function, Inst, Op, Region, Type};

use crate::generate::{ESSENTIAL, Program};

/// Drops one statement after another, as long as the program `still_fails`.
pub fn shrink(program: &mut Program, mut still_fails: impl FnMut(&Program) -> bool) {
    let mut kept = 0;
    loop {
        let mut smaller = program.function.clone();
        if !remove(&program.function, &mut smaller.body, &mut { kept }) {
            return;
        }
        let before = std::mem::replace(&mut program.function, remove_dead_code(smaller));
        if !still_fails(program) {
            program.function = before;
            kept += 1;
        }
    }
}

/// Removes the optional statement that comes after `skip` others, if there is one.
fn remove(function: &Function, region: &mut Region, skip: &mut usize) -> bool {
    for at in (0..region.body.len()).rev() {
        if is_optional(function, &region.body[at]) {
            if *skip == 0 {
                region.body.remove(at);
                return true;
            }
            *skip -= 1;
        }
        if region.body[at].regions.iter_mut().any(|inner| remove(function, inner, skip)) {
            return true;
        }
    }
    false
}

/// Half a swap would leave two variables with one array.
fn is_optional(function: &Function, inst: &Inst) -> bool {
    let moves_array =
        inst.op == Op::Set && matches!(function.values.ty(inst.args[1]), Type::Array(_));
    inst.results.is_empty() && !moves_array && inst.loc.function != ESSENTIAL
}
