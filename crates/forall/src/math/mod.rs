//! The math library. It is kernel code, so it vectorizes and runs on every device.

use forall_ir::{Fault, FaultKind, Function, MathOp, Scalar, passes};
use forall_lower::{Kernel, Ty};

use crate::domain;

/// Replaces the math primitives of a prepared function.
pub(crate) fn expand(function: Function) -> Result<Function, Fault> {
    passes::expand_math(function, |op, scalar| {
        let kernel =
            kernel_for(op, scalar).ok_or_else(|| Fault::new(FaultKind::Unsupported, op.name()))?;
        let float = Ty::Scalar(scalar);
        passes::prepare(&forall_lower::lower(
            kernel,
            &vec![float.clone(); op.arity()],
            &float,
            &domain::library(),
        )?)
    })
}

fn kernel_for(_: MathOp, _: Scalar) -> Option<Kernel> {
    None
}
