//! What is known of the size of a float.

use super::Definitions;
use crate::{BinaryOp, Op, UnaryOp, Value};

/// How far back to look for a lower bound.
const DEPTH: u32 = 8;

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
