//! The parts of loop fusion that the plans of the CPU and of GPUs share.
//!
//! `chains` finds the neighbouring parallel loops that can run together. `recomputation` does without an array that only
//! carries values from one to the next, and `temporaries` puts off its allocation, or shrinks it. A fused version runs only
//! if no check in it can fail, which a *rehearsal* finds out ahead of the loops.

pub mod chains;
mod recomputation;
mod temporaries;

pub use recomputation::{Costs, Recomputation, accesses};
pub use temporaries::{Contraction, Temporaries};

use super::prove_all_checks;
use crate::analysis::Affine;
use crate::{Identity, Inst, Mode, Op, Rewriter, Value};
use chains::Chain;

/// Builds what stands between the loops of a chain, and the condition that nothing in it fails.
pub fn rehearse<'f>(
    affine: &Affine<'_, 'f>,
    temporaries: &Temporaries<'f>,
    rewriter: &mut Rewriter<'f>,
    chain: &Chain<'f>,
) -> Value {
    let mut conditions = Vec::new();
    for inst in chain.insts {
        rewriter.locate(inst);
        match inst.op {
            Op::Forall(_) => conditions.push(prove_all_checks(affine, rewriter, inst)),
            _ => conditions.extend(speculate(temporaries, rewriter, inst)),
        }
    }
    rewriter.builder.all(conditions)
}

/// Builds an instruction from between two loops ahead of both, and gives the condition that it does not fail.
pub fn speculate<'f>(
    temporaries: &Temporaries<'f>,
    rewriter: &mut Rewriter<'f>,
    inst: &'f Inst,
) -> Option<Value> {
    match inst.op {
        _ if temporaries.defers(rewriter, inst) => None,
        Op::Publish(_) => None,
        Op::Check(_) => Some(rewriter.value(inst.args[0])),
        Op::Binary(op, Mode::Checked) => {
            rewriter.copy_as(Op::Binary(op, Mode::Plain), inst, &mut Identity);
            let args = rewriter.values(&inst.args);
            let overflows = rewriter.builder.overflows(op, args[0], args[1]);
            Some(rewriter.builder.not(overflows))
        }
        _ => {
            rewriter.copy(inst, &mut Identity);
            None
        }
    }
}
