//! Patterns for groups of operations, so that a back end's dispatch needs no wildcard.
//!
//! A new operation fails to compile until it is in `arithmetic_ops` or `non_arithmetic_ops`. The first then
//! makes each back end's arithmetic ask for it. The second leaves it to each back end's dispatch over
//! instructions, which must therefore not use that pattern.

/// The operations that compute one scalar or vector from others.
#[macro_export]
macro_rules! arithmetic_ops {
    () => {
        $crate::Op::Unary(_)
            | $crate::Op::Binary(..)
            | $crate::Op::Compare(_)
            | $crate::Op::Overflows(_)
            | $crate::Op::MulAdd
            | $crate::Op::Math(_)
            | $crate::Op::Select
            | $crate::Op::Cast
            | $crate::Op::Bitcast
            | $crate::Op::Half(_)
    };
}

/// The operations that make, measure or access an array.
#[macro_export]
macro_rules! array_ops {
    () => {
        $crate::Op::Start(_)
            | $crate::Op::Extent(_)
            | $crate::Op::Allocate
            | $crate::Op::Duplicate
            | $crate::Op::Local(_)
            | $crate::Op::Table(_)
            | $crate::Op::Scratch
            | $crate::Op::Flatten
            | $crate::Op::Load(_)
            | $crate::Op::Store(_)
            | $crate::Op::Accumulate(_)
            | $crate::Op::Atomic(..)
    };
}

/// All but `arithmetic_ops`.
#[macro_export]
macro_rules! non_arithmetic_ops {
    () => {
        $crate::array_ops!()
            | $crate::Op::Variable(_)
            | $crate::Op::Get
            | $crate::Op::Set
            | $crate::Op::Reduce(..)
            | $crate::Op::ReduceLeast { .. }
            | $crate::Op::ReduceScaled
            | $crate::Op::Least { .. }
            | $crate::Op::Check(_)
            | $crate::Op::Call(_)
            | $crate::Op::Host(_)
            | $crate::Op::Service(_)
            | $crate::Op::Wrap
            | $crate::Op::Version
            | $crate::Op::Foreign(_)
            | $crate::Op::Plain(_)
            | $crate::Op::IsConstant
            | $crate::Op::Reserve
            | $crate::Op::Print(_)
            | $crate::Op::Publish(_)
            | $crate::Op::Push(_)
            | $crate::Op::Pop(_)
            | $crate::Op::Note(_)
            | $crate::Op::Recall(_)
            | $crate::Op::Iteration
            | $crate::Op::Derivative(_)
            | $crate::Op::If
            | $crate::Op::For { .. }
            | $crate::Op::While
            | $crate::Op::Forall(_)
            | $crate::Op::Launch(_)
            | $crate::Op::Machine(_)
            | $crate::Op::Gpu(_)
    };
}
