//! Regroups squares under `fast_math`, so that they are ready sooner.
//!
//! `x² + y² + c` starts from `c`, and then every square fuses with an addition. With `v = 1 / sqrt(r)`,
//! `(x * v) * v` becomes `x * v²` if `r` is too large for that to overflow. Both change only the rounding. Regrouping other sums or products
//! could cancel or overflow where the written order does not, and is left alone.

use forall_ir::analysis::{Definitions, cannot_be_tiny};
use forall_ir::{BinaryOp, Function, Inst, Mode, Op, Rewrite, Rewriter, UnaryOp, Value};

const MOST_TERMS: usize = 8;

pub fn regroup_squares(function: &Function) -> Function {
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
    fn is_inverse_root(&self, value: Value) -> bool {
        matches!(self.definitions.op(value), Some((Op::Binary(BinaryOp::Div, _), &[one, root]))
            if self.definitions.function.values.constant(one).is_some_and(|one| one.as_f64() == 1.0)
                && matches!(self.definitions.op(root), Some((Op::Unary(UnaryOp::Sqrt), &[square])) if cannot_be_tiny(&self.definitions, square)))
    }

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
        if let (Op::Binary(BinaryOp::Mul, Mode::Fast), &[left, root]) = (&inst.op, &inst.args[..])
            && let Some((Op::Binary(BinaryOp::Mul, Mode::Fast), &[rest, again])) =
                self.definitions.op(left)
            && again == root
            && rest > root
            && self.uses[left.index()] == 1
            && self.is_inverse_root(root)
        {
            let ([rest, root], builder) =
                ([rest, root].map(|value| rewriter.value(value)), &mut rewriter.builder);
            let square = builder.arithmetic(BinaryOp::Mul, Mode::Fast, root, root);
            let product = builder.arithmetic(BinaryOp::Mul, Mode::Fast, rest, square);
            return rewriter.bind(&inst.results, &[product]);
        }
        rewriter.copy(inst, self);
    }
}
