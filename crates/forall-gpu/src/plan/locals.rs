//! Allocates the local arrays of an iteration.
//!
//! ```text
//! t = local    =>    t = local                    // small, and used by one thread
//!              or    t = shared                   // small, and used by a team
//!              or    t = part(scratch, worker)    // large, or of dynamic length
//! ```
//!
//! `scratch` is a buffer in device memory with a part for each worker. A worker runs one iteration
//! at a time, and a local is written before it is read, so its iterations can reuse the same
//! memory.

use forall_ir::{ArrayType, GpuOp, Inst, Op, Rewriter, Scalar, Terms};

use super::exchange::Exchange;
use super::grid::Planner;
use super::{Extra, Len};
use crate::Limits;

/// The most thread-private memory for locals. More would take registers or stack from other
/// threads.
const OWN_BYTES: usize = 2048;

/// The bytes of thread-private and of shared memory that are still free for locals.
pub struct Budget {
    own: usize,
    shared: usize,
}

impl Budget {
    pub fn new(limits: &Limits) -> Self {
        Self { own: OWN_BYTES, shared: limits.shared_bytes - Exchange::bytes(limits.team_size) }
    }
}

impl<'f> Planner<'f> {
    pub fn local(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst, for_each_team: bool) {
        let values = &rewriter.old.values;
        let builder = &mut rewriter.builder;
        let ty = values.ty(inst.results[0]).clone();
        let array = values.array(inst.results[0]);
        let left = if for_each_team { &mut self.budget.shared } else { &mut self.budget.own };
        let handle = match left.checked_sub(array.element_bytes.max(1).next_multiple_of(16)) {
            Some(rest) if inst.op != Op::Scratch => {
                *left = rest;
                match for_each_team {
                    true => builder
                        .at_depth(0, |builder| builder.value(Op::Gpu(GpuOp::Shared), &[], ty)),
                    false => builder.value(inst.op.clone(), &[], ty),
                }
            }
            _ => {
                let len = inst.args.first().map(|&len| match values.constant(len) {
                    Some(len) => Len::Fixed(len.bits() as u64),
                    None => Len::Captured(
                        self.task
                            .captured()
                            .iter()
                            .position(|&each| each == len)
                            .expect("it is from outside the loop"),
                    ),
                });
                let extra =
                    Extra::Scratch { element_bytes: array.element_bytes, len, for_each_team };
                let all = self.add_extra(
                    builder,
                    extra,
                    ArrayType { rank: array.rank + 1, ..array.clone() }.into(),
                );
                let terms = Terms::new(builder);
                terms
                    .value(
                        Op::Gpu(GpuOp::Part),
                        &[terms.of(all), self.worker(&terms, for_each_team).cast(Scalar::U64)],
                        ty,
                    )
                    .value
            }
        };
        rewriter.bind(&inst.results, &[handle]);
    }
}
