//! Runs a loop of float sums without its guards against `0 × ∞`, and again with them if a sum is NaN.
//!
//! ```text
//! for k {                                            for k { sum += a * b }
//!     sum += if a == 0 { 0 } else { a * b }    =>    if sum.is_nan() { the original loop }
//! }
//! ```
//!
//! Every derivative has such guards, so that an unused infinity does not spoil a gradient. Without its
//! guard, a product is the same, or a zero of the other sign, which `fast_math` allows, or NaN. It is
//! legal if the loop has no effects, and a NaN can only spread to its results: through arithmetic, but into
//! no branch, index or divisor.

use rustc_hash::FxHashSet;

use crate::analysis::{Definitions, InstId};
use crate::{
    BinaryOp, CompareOp, Function, Identity, Inst, Mode, Op, Region, Rewrite, Rewriter, UnaryOp,
    Value,
};

/// It takes the loops that are `wanted`.
pub fn skip_guards(function: Function, wanted: &dyn Fn(&Inst) -> bool) -> Function {
    let mut skipper = Skipper { definitions: Definitions::new(&function), wanted };
    if function.body.any(&|inst| skipper.guards(inst).is_some()) {
        return Rewriter::run(&function, &mut skipper);
    }
    function
}

struct Skipper<'f> {
    definitions: Definitions<'f>,
    wanted: &'f dyn Fn(&Inst) -> bool,
}

impl Skipper<'_> {
    fn is_zero(&self, value: Value) -> bool {
        let constant = self.definitions.function.values.constant(value);
        constant.is_some_and(|constant| constant.scalar().is_float() && constant.bits() == 0)
    }

    /// Only under `fast_math`, since the product may be the other zero.
    fn is_guard(&self, inst: &Inst) -> bool {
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

    /// A loop's guards, if it has some and can do without them.
    fn guards(&self, inst: &Inst) -> Option<FxHashSet<InstId>> {
        let ([body], true) = (&inst.regions[..], matches!(inst.op, Op::For { .. } | Op::Forall(_)))
        else {
            return None;
        };
        let values = &self.definitions.function.values;
        let guards: FxHashSet<InstId> =
            body.body.iter().filter(|each| self.is_guard(each)).map(InstId::of).collect();
        if guards.is_empty()
            || !(self.wanted)(inst)
            || !inst
                .results
                .iter()
                .all(|&result| values.ty(result).scalar().is_some_and(|scalar| scalar.is_float()))
        {
            return None;
        }
        let carried = &body.params[body.params.len() - inst.results.len()..];
        // The values that may be NaN only because a guard is gone.
        let mut affected: FxHashSet<Value> = carried.iter().copied().collect();
        for each in &body.body {
            let is_affected = |k: usize| affected.contains(&each.args[k]);
            let is_touched =
                guards.contains(&InstId::of(each)) || (0..each.args.len()).any(is_affected);
            let is_safe = match each.op {
                _ if guards.contains(&InstId::of(each)) => true,
                Op::Reduce(BinaryOp::Add | BinaryOp::Sub, _) => carried.contains(&each.args[0]),
                _ if each.op.has_effect() || !each.regions.is_empty() => false,
                // Arithmetic passes a NaN on. A comparison is affected too, so only a guard may use it.
                Op::Binary(BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul, _)
                | Op::Unary(UnaryOp::Neg)
                | Op::MulAdd
                | Op::Compare(_) => true,
                Op::Binary(BinaryOp::Div, _) => !is_affected(1),
                Op::Select => !is_affected(0),
                _ => !is_touched,
            };
            is_safe.then_some(())?;
            affected.extend(each.results.iter().filter(|_| is_touched));
        }
        Some(guards)
    }
}

impl<'f> Rewrite<'f> for Skipper<'f> {
    fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        let Some(guards) = self.guards(inst) else {
            return rewriter.copy(inst, self);
        };
        rewriter.copy(inst, &mut Unguarded(guards));
        let hoped = rewriter.values(&inst.results);
        let builder = &mut rewriter.builder;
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

struct Unguarded(FxHashSet<InstId>);

impl<'f> Rewrite<'f> for Unguarded {
    fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        if !self.0.contains(&InstId::of(inst)) {
            return rewriter.copy(inst, self);
        }
        let product = rewriter.value(inst.args[2]);
        rewriter.bind(&inst.results, &[product]);
    }
}
