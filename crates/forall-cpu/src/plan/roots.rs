//! Finds the divisions by a square root that an estimate and one step of Newton's method can do.

use forall_ir::analysis::{Definitions, cannot_be_tiny};
use forall_ir::{BinaryOp, Inst, Mode, Op, Scalar, UnaryOp, Value};

use crate::Isa;

/// The number under the root. The estimate takes a subnormal one for zero, so it must be none.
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
