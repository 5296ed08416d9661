//! Finds the divisions by a square root that can use the processor's estimate of `1 / sqrt`.
//!
//! ```text
//! x / sqrt(r)    =>    y = estimate(r);  x * (-0.5 y) * (r y y - 3)        // one step of Newton's method
//! ```
//!
//! That is legal for an `f32` under `fast_math`, since it changes only the last bits. But the estimate takes
//! a subnormal number for zero, so `analysis::floats` must show that `r` is none. `codegen::roots` builds it.

use forall_ir::analysis::{Definitions, cannot_be_tiny};
use forall_ir::{BinaryOp, Inst, Mode, Op, Scalar, UnaryOp, Value};

use crate::Isa;

/// The number under the root, if `inst` is such a division.
pub fn estimated_square(definitions: &Definitions, isa: Isa, inst: &Inst) -> Option<Value> {
    if inst.op != Op::Binary(BinaryOp::Div, Mode::Fast) || !isa.estimates_roots() {
        return None;
    }
    let (Op::Unary(UnaryOp::Sqrt), &[square]) = definitions.op(inst.args[1])? else {
        return None;
    };
    let is_single = definitions.function.values.scalar(square) == Scalar::F32;
    (is_single && cannot_be_tiny(definitions, square)).then_some(square)
}
