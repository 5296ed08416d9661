//! Under `fast_math`, `x² + y² + c` starts from `c`, so that every square fuses with an addition.
//!
//! No term is negative, so the order changes only the rounding. Regrouping other sums, or products,
//! could cancel or overflow where the written order does not, and is left alone.

use forall_ir::analysis::Definitions;
use forall_ir::{BinaryOp, Function, Inst, Mode, Op, Rewrite, Rewriter, Value};

const MOST_TERMS: usize = 8;

pub fn start_from_constants(function: &Function) -> Function {
    Rewriter::run(
        function,
        &mut Regrouper { definitions: Definitions::new(function), uses: function.use_counts() },
    )
}

struct Regrouper<'f> {
    definitions: Definitions<'f>,
    uses: Vec<u32>,
}

impl Regrouper<'_> {
    /// The terms of a sum of squares that nothing else uses, the last first.
    fn squares(&self, mut sum: Value) -> Option<Vec<Value>> {
        let is_square = |value: Value| matches!(self.definitions.op(value), Some((Op::Binary(BinaryOp::Mul, Mode::Fast), &[a, b])) if a == b);
        let mut terms = Vec::new();
        while let Some((Op::Binary(BinaryOp::Add, Mode::Fast), &[rest, last])) =
            self.definitions.op(sum)
            && self.uses[sum.index()] == 1
            && terms.len() < MOST_TERMS
        {
            terms.push(last);
            sum = rest;
        }
        terms.push(sum);
        terms.iter().all(|&term| is_square(term)).then_some(terms)
    }
}

impl<'f> Rewrite<'f> for Regrouper<'f> {
    fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        if inst.op == Op::Binary(BinaryOp::Add, Mode::Fast)
            && rewriter
                .old
                .values
                .constant(inst.args[1])
                .is_some_and(|constant| constant.as_f64() >= 0.0)
            && let Some(squares) = self.squares(inst.args[0])
        {
            let (start, squares) = (rewriter.value(inst.args[1]), rewriter.values(&squares));
            let sum = squares.iter().rfold(start, |sum, &square| {
                rewriter.builder.arithmetic(BinaryOp::Add, Mode::Fast, sum, square)
            });
            return rewriter.bind(&inst.results, &[sum]);
        }
        rewriter.copy(inst, self);
    }
}
