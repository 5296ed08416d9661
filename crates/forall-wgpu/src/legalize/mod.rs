//! Legalization: rewrites a planned kernel until every operation exists in WGSL and has the IR's
//! semantics there.
//!
//! | Pass, in order | Removes |
//! |---|---|
//! | `memory`, with `spaces` and `words` | parameters and arrays, for words of the shader's variables |
//! | `flows` | the results of branches and loops, and counted loops |
//! | `nesting` | deeply nested branches |
//! | `floats`, with `fused` | float operations that a shader compiler could change |
//! | `integers` | integer operations that WGSL lacks |
//! | `halves` | integers that are wider than the adapter's |

pub mod floats;
pub mod flows;
mod fused;
pub mod halves;
pub mod integers;
pub mod memory;
pub mod nesting;
pub mod spaces;
mod words;

use forall_gpu::Kernel;
use forall_gpu::lowering::expand;
use forall_ir::passes::{blame, expand_halves, remove_dead_code};
use forall_ir::{Fault, Function, GpuOp, Op, Scalar, Term, Terms};

pub use memory::pack_arguments;
pub use spaces::{Home, Space};

use crate::Abilities;

/// The position of an argument word that is always zero. The shader compiler cannot know that, so
/// mixing it into a value blocks optimizations.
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
    function = blame("expand_halves", expand_halves(function, &[]))?;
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
