//! The levels of the IR, and the operations that each may hold.
//!
//! One set of types serves the whole pipeline, so only the verifier can say that an operation should
//! be gone by now, or has come too early.

use crate::{GpuOp, MathOp, Op};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    /// From the front end or from differentiation, with calls, variables and derivative rules.
    Source,
    /// From `passes::prepare`: one function in SSA form, with explicit reductions. An export starts here.
    Prepared,
    /// A host program and its tasks. The math functions are expanded, and loops have versions.
    Planned,
    /// What one thread of a GPU runs. It still has arrays, but no parallel loops or checks.
    Thread,
    /// What a code generator takes: no arrays, only addresses or words of memory.
    Machine,
}

impl Level {
    pub fn admits(self, op: &Op) -> bool {
        use Level::{Machine, Planned, Prepared, Source, Thread};
        let levels: &[Self] = match op {
            Op::Unary(_)
            | Op::Binary(..)
            | Op::Compare(_)
            | Op::Overflows(_)
            | Op::MulAdd
            | Op::Select
            | Op::Cast
            | Op::Bitcast
            | Op::Half(_)
            | Op::If
            | Op::For { .. }
            | Op::While => return !(op.can_panic() && matches!(self, Thread | Machine)),
            Op::Call(_)
            | Op::Foreign(_)
            | Op::IsConstant
            | Op::Reserve
            | Op::Least { .. }
            | Op::Derivative(_) => &[Source],
            Op::Forall(forall) if forall.is_speculative => &[Planned],
            Op::Variable(_) | Op::Get | Op::Set => &[Source, Thread, Machine],
            // CUDA has an instruction for it.
            Op::Math(MathOp::Exp) => &[Source, Prepared, Planned, Thread],
            Op::Math(_) => &[Source, Prepared],
            Op::Allocate
            | Op::Duplicate
            | Op::Scratch
            | Op::Reduce(..)
            | Op::ReduceLeast { .. }
            | Op::Check(_)
            | Op::Host(_)
            | Op::Service(_)
            | Op::Plain(_)
            | Op::Print(_)
            | Op::Publish(_)
            | Op::Push(_)
            | Op::Pop(_)
            | Op::Note(_)
            | Op::Recall(_)
            | Op::Iteration
            | Op::Wrap
            | Op::Forall(_) => &[Source, Prepared, Planned],
            Op::Start(_)
            | Op::Extent(_)
            | Op::Local(_)
            | Op::Table(_)
            | Op::Flatten
            | Op::Load(_)
            | Op::Store(_)
            | Op::Accumulate(_)
            | Op::Atomic(..) => &[Source, Prepared, Planned, Thread],
            Op::Version => &[Source, Prepared, Planned],
            Op::Launch(_) | Op::ReduceScaled => &[Planned],
            Op::Gpu(GpuOp::Argument(_) | GpuOp::Word(..)) | Op::Machine(_) => &[Machine],
            Op::Gpu(GpuOp::Shared | GpuOp::Part | GpuOp::Peek | GpuOp::Run(_)) => &[Thread],
            Op::Gpu(
                GpuOp::Id(_)
                | GpuOp::Barrier
                | GpuOp::Shuffle
                | GpuOp::Try
                | GpuOp::Leave
                | GpuOp::Crowded,
            ) => &[Thread, Machine],
        };
        levels.contains(&self)
    }
}
