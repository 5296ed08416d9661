//! The loops and branches around an instruction.

use super::Definitions;
use crate::{BinaryOp, CompareOp, Inst, Op, UnaryOp, Value};

#[derive(Clone, Copy)]
pub enum Enclosing<'f> {
    Loop(&'f Inst),
    /// The arm in which a condition has this outcome.
    Arm(Value, bool),
}

impl Enclosing<'_> {
    pub fn is_same(&self, other: &Enclosing) -> bool {
        match (*self, *other) {
            (Self::Loop(a), Enclosing::Loop(b)) => std::ptr::eq(a, b),
            (Self::Arm(a, x), Enclosing::Arm(b, y)) => (a, x) == (b, y),
            _ => false,
        }
    }
}

/// Visits each instruction inside `root`, with what encloses it from `root` inwards.
pub fn walk_nested<'f>(root: &'f Inst, visit: &mut dyn FnMut(&'f Inst, &[Enclosing<'f>])) {
    fn walk<'f>(
        inst: &'f Inst,
        around: &mut Vec<Enclosing<'f>>,
        visit: &mut dyn FnMut(&'f Inst, &[Enclosing<'f>]),
    ) {
        for (k, region) in inst.regions.iter().enumerate() {
            around.push(if inst.op == Op::If {
                Enclosing::Arm(inst.args[0], k == 0)
            } else {
                Enclosing::Loop(inst)
            });
            for inner in &region.body {
                visit(inner, around);
                walk(inner, around, visit);
            }
            around.pop();
        }
    }
    walk(root, &mut Vec::new(), visit);
}

/// A part of a condition that must hold.
pub enum Conjunct {
    /// Of integers.
    Compare(CompareOp, Value, Value),
    /// A condition that is no comparison of integers, and its outcome.
    Other(Value, bool),
}

/// Splits `condition == outcome` into parts that all hold.
pub fn comparisons(definitions: &Definitions, condition: Value, outcome: bool) -> Vec<Conjunct> {
    /// Conditions are graphs, whose trees can be huge.
    const MOST_PARTS: usize = 64;
    let mut parts = Vec::new();
    let mut pending = vec![(condition, outcome)];
    while let Some((condition, outcome)) = pending.pop() {
        match (definitions.op(condition), outcome) {
            (Some((Op::Unary(UnaryOp::Not), &[a])), _) => pending.push((a, !outcome)),
            (Some((Op::Binary(BinaryOp::And, _), &[a, b])), true)
            | (Some((Op::Binary(BinaryOp::Or, _), &[a, b])), false)
                if parts.len() + pending.len() < MOST_PARTS =>
            {
                pending.extend([(b, outcome), (a, outcome)]);
            }
            (Some((&Op::Compare(op), &[a, b])), _)
                if definitions.function.values.scalar(a).is_integer() =>
            {
                parts.push(match (op, outcome) {
                    (_, true) => Conjunct::Compare(op, a, b),
                    (CompareOp::Eq, false) => Conjunct::Compare(CompareOp::Ne, a, b),
                    (CompareOp::Ne, false) => Conjunct::Compare(CompareOp::Eq, a, b),
                    (CompareOp::Lt, false) => Conjunct::Compare(CompareOp::Le, b, a),
                    (CompareOp::Le, false) => Conjunct::Compare(CompareOp::Lt, b, a),
                });
            }
            _ => parts.push(Conjunct::Other(condition, outcome)),
        }
    }
    parts
}
