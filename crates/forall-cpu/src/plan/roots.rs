//! Finds the divisions by a square root that an estimate and one step of Newton's method can do.

use forall_ir::analysis::Definitions;
use forall_ir::{BinaryOp, Inst, Mode, Op, Scalar, UnaryOp, Value};

use crate::Isa;

/// How far back to look for a lower bound.
const DEPTH: u32 = 8;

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

/// Whether a float is surely neither negative, zero nor subnormal.
pub fn cannot_be_tiny(definitions: &Definitions, value: Value) -> bool {
    least(definitions, value, DEPTH).is_some_and(|least| least >= f32::MIN_POSITIVE.into())
}

/// A bound that is not negative, below which a float cannot lie.
fn least(definitions: &Definitions, value: Value, depth: u32) -> Option<f64> {
    if let Some(constant) = definitions.function.values.constant(value) {
        return Some(constant.as_f64()).filter(|&number| number >= 0.0);
    }
    let of = |term: Value| least(definitions, term, depth - 1);
    match definitions.op(value).filter(|_| depth > 0)? {
        (Op::Binary(BinaryOp::Mul, _), &[a, b]) if a == b => Some(0.0),
        (Op::Unary(UnaryOp::Abs), _) => Some(0.0),
        (Op::Binary(BinaryOp::Add, _), &[a, b]) => Some(of(a)?.max(of(b)?)),
        _ => None,
    }
}
