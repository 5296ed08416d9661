//! Rewrites a kernel until each operation means in WGSL what it means in the IR.
//!
//! What is left has no parameters, handles or counted loops. Its state is in variables, its memory is
//! words, and its integers are no wider than the adapter's.

mod floats;
mod flows;
mod fused;
mod halves;
mod integers;
mod memory;
mod nesting;
mod spaces;
mod words;

use forall_gpu::Kernel;
use forall_gpu::lowering::expand;
use forall_ir::passes::{blame, remove_dead_code};
use forall_ir::{Fault, Function, GpuOp, Op, Scalar, Term, Terms};

pub use memory::pack_arguments;
pub use spaces::{Home, Space};

use crate::Abilities;

/// The word of the arguments that is always zero, which a shader compiler cannot know.
pub const HIDDEN_ZERO: usize = 0;

pub struct Legal {
    pub function: Function,
    pub spaces: Vec<Space>,
    pub argument_words: usize,
}

pub fn legalize(kernel: &Kernel, abilities: &Abilities) -> Result<Legal, Fault> {
    let (spaces, routes) = spaces::choose_spaces(kernel, abilities);
    let (function, argument_words) = memory::lower_memory(&kernel.function, &spaces, &routes);
    let mut function = blame("flows", flows::use_variables(&blame("memory", function)?))?;
    function = blame("nesting", nesting::flatten_branches(&function)?)?;
    function = blame(
        "floats",
        expand(&function, |inst, args, result| floats::legal(abilities, &inst.op, args, result)),
    )?;
    function = blame(
        "integers",
        expand(&function, |inst, args, result| integers::legal(abilities, &inst.op, args, result)),
    )?;
    for bits in [128, 64].into_iter().filter(|&bits| bits > abilities.integer_bits()) {
        function = blame("halves", halves::split(&function, bits, abilities))?;
    }
    Ok(Legal { function: remove_dead_code(function), spaces, argument_words })
}

fn hidden_zero<'t>(terms: &'t Terms<'t>) -> Term<'t> {
    terms.value(Op::Gpu(GpuOp::Argument(HIDDEN_ZERO)), &[], Scalar::U32)
}
