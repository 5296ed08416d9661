//! Reorders a sum under `fast_math`, so that each of its products can fuse with an addition.
//!
//! ```text
//! x * x + y * y + c    =>    c + x * x + y * y        // two fused multiply-adds, and no multiplication
//! ```
//!
//! It is legal if no term can be negative. Then nothing cancels, and no partial sum overflows unless the
//! total does, so only the rounding changes. Any other sum keeps its written order.

use crate::analysis::{Definitions, cannot_be_negative};
use crate::{BinaryOp, Function, Inst, Mode, Op, Rewrite, Rewriter, Value};

/// In a longer sum, one multiplication more or less does not matter.
const MOST_TERMS: usize = 8;

pub fn reassociate(function: &Function) -> Function {
    let mut pass =
        Reassociator { definitions: Definitions::new(function), uses: function.use_counts() };
    Rewriter::run(function, &mut pass)
}

struct Reassociator<'f> {
    definitions: Definitions<'f>,
    uses: Vec<u32>,
}

impl Reassociator<'_> {
    /// The operands of a fast addition whose result has no other use.
    fn addends(&self, value: Value) -> Option<[Value; 2]> {
        let inst = self.definitions.inst(value).filter(|_| self.uses[value.index()] == 1)?;
        (inst.op == Op::Binary(BinaryOp::Add, Mode::Fast)).then(|| [inst.args[0], inst.args[1]])
    }

    /// The terms of `products + other` in their new order, if that is legal and better.
    fn reordered(&self, inst: &Inst) -> Option<Vec<Value>> {
        let (Op::Binary(BinaryOp::Add, Mode::Fast), &[mut sum, other]) = (&inst.op, &inst.args[..])
        else {
            return None;
        };
        let is_product = |&term: &Value| {
            matches!(self.definitions.op(term), Some((Op::Binary(BinaryOp::Mul, _), _)))
        };
        let mut terms = Vec::new();
        while let Some([rest, last]) = self.addends(sum)
            && terms.len() < MOST_TERMS
        {
            terms.push(last);
            sum = rest;
        }
        terms.push(sum);
        let is_better = terms.len() > 1 && terms.iter().all(is_product) && !is_product(&other);
        terms.push(other);
        terms.reverse();
        (is_better && terms.iter().all(|&term| cannot_be_negative(&self.definitions, term)))
            .then_some(terms)
    }
}

impl<'f> Rewrite<'f> for Reassociator<'f> {
    fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        if let Some(terms) = self.reordered(inst) {
            let terms = rewriter.values(&terms).into_iter();
            let add = |sum, term| rewriter.builder.arithmetic(BinaryOp::Add, Mode::Fast, sum, term);
            let sum = terms.reduce(add).expect("a term");
            return rewriter.bind(&inst.results, &[sum]);
        }
        rewriter.copy(inst, self);
    }
}
