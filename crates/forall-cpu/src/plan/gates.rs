//! Runs a loop of sums without its guards against `0 × ∞`, and again with them if a sum is NaN.
//!
//! Derivatives are full of *gates*, `if a == 0 { 0 } else { a * b }`. Without its gate the product is
//! zero too, or else NaN. Where a NaN can only spread to the loop's results, those tell which it was.

use forall_ir::analysis::{Definitions, InstId};
use forall_ir::{
    BinaryOp, CompareOp, Function, Identity, Inst, Mode, Op, Region, Rewrite, Rewriter, UnaryOp,
    Value,
};
use rustc_hash::FxHashSet;

pub fn skip_gates(function: Function) -> Function {
    let mut skipper = Skipper { definitions: Definitions::new(&function) };
    if function.body.any(&|inst| skipper.gates(inst).is_some()) {
        return Rewriter::run(&function, &mut skipper);
    }
    function
}

struct Skipper<'f> {
    definitions: Definitions<'f>,
}

impl Skipper<'_> {
    fn is_zero(&self, value: Value) -> bool {
        let constant = self.definitions.function.values.constant(value);
        constant.is_some_and(|constant| constant.scalar().is_float() && constant.bits() == 0)
    }

    /// Only under `fast_math`, since the product may be the other zero.
    fn is_gate(&self, inst: &Inst) -> bool {
        let (Op::Select, &[condition, zero, product]) = (&inst.op, &inst.args[..]) else {
            return false;
        };
        matches!(self.definitions.op(condition), Some((Op::Compare(CompareOp::Eq), &[factor, bound]))
            if self.is_zero(zero) && self.is_zero(bound) && self.is_multiple(product, factor, 2))
    }

    fn is_multiple(&self, product: Value, factor: Value, depth: u32) -> bool {
        product == factor
            || depth > 0
                && matches!(self.definitions.op(product), Some((Op::Binary(BinaryOp::Mul, Mode::Fast), args))
            if args.iter().any(|&arg| self.is_multiple(arg, factor, depth - 1)))
    }

    /// A loop's gates, if it has some and can do without them.
    fn gates(&self, inst: &Inst) -> Option<FxHashSet<InstId>> {
        let ([body], true) = (&inst.regions[..], matches!(inst.op, Op::For { .. } | Op::Forall(_)))
        else {
            return None;
        };
        let values = &self.definitions.function.values;
        let gates: FxHashSet<InstId> =
            body.body.iter().filter(|each| self.is_gate(each)).map(InstId::of).collect();
        if gates.is_empty()
            || !inst
                .results
                .iter()
                .all(|&result| values.ty(result).scalar().is_some_and(|scalar| scalar.is_float()))
        {
            return None;
        }
        let carried = &body.params[body.params.len() - inst.results.len()..];
        let mut suspects: FxHashSet<Value> = carried.iter().copied().collect();
        for each in &body.body {
            let is_suspect = |k: usize| suspects.contains(&each.args[k]);
            let is_touched =
                gates.contains(&InstId::of(each)) || (0..each.args.len()).any(is_suspect);
            let is_safe = match each.op {
                _ if gates.contains(&InstId::of(each)) => true,
                Op::Reduce(BinaryOp::Add | BinaryOp::Sub, _) => carried.contains(&each.args[0]),
                _ if each.op.has_effect() || !each.regions.is_empty() => false,
                // A suspect condition is fine if only gates use it.
                Op::Binary(BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul, _)
                | Op::Unary(UnaryOp::Neg)
                | Op::MulAdd
                | Op::Compare(_) => true,
                Op::Binary(BinaryOp::Div, _) => !is_suspect(1),
                Op::Select => !is_suspect(0),
                _ => !is_touched,
            };
            is_safe.then_some(())?;
            suspects.extend(each.results.iter().filter(|_| is_touched));
        }
        Some(gates)
    }
}

impl<'f> Rewrite<'f> for Skipper<'f> {
    fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        let Some(gates) = self.gates(inst) else {
            return rewriter.copy(inst, self);
        };
        rewriter.copy(inst, &mut Ungated(gates));
        let (hoped, builder) = (rewriter.values(&inst.results), &mut rewriter.builder);
        let never = builder.constant(false);
        let has_nan = hoped.iter().fold(never, |any, &sum| {
            let is_nan = builder.compare(CompareOp::Ne, sum, sum);
            builder.or(any, is_nan)
        });
        builder.open(&[]);
        rewriter.copy(inst, &mut Identity);
        let results = rewriter.values(&inst.results);
        let again = rewriter.builder.close(&results);
        let results =
            rewriter.builder.branch(has_nan, again, Region { yields: hoped, ..Region::default() });
        rewriter.bind(&inst.results, &results);
    }
}

struct Ungated(FxHashSet<InstId>);

impl<'f> Rewrite<'f> for Ungated {
    fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        if !self.0.contains(&InstId::of(inst)) {
            return rewriter.copy(inst, self);
        }
        let product = rewriter.value(inst.args[2]);
        rewriter.bind(&inst.results, &[product]);
    }
}
