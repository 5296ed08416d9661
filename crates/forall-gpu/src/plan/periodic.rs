//! Wraps a periodic index round without a remainder, for which a GPU has no instruction.
//!
//! ```text
//! forall i in 0..n { x[(i + 1) % n] }    =>    if version(i + 1 is always below 2 n) {
//!                                                  forall i in 0..n { x[if i + 1 < n { i + 1 } else { i + 1 - n }] }
//!                                              } else { the loop as it was }
//! ```
//!
//! `Wrap` gets the same, if its index is within the axis and its step is no longer than that.

use forall_ir::analysis::{Affine, Bounds, Definitions, InstId};
use forall_ir::passes::versions::either;
use forall_ir::{BinaryOp, Function, Inst, Op, Rewrite, Rewriter, Scalar, Terms, Type, Value};
use rustc_hash::FxHashSet;

pub fn version_periodic_indices(function: Function) -> Function {
    if !function.body.any(&|inst| matches!(inst.op, Op::Wrap | Op::Binary(BinaryOp::Rem, _))) {
        return function;
    }
    let definitions = Definitions::new(&function);
    let mut preferred = FxHashSet::default();
    function.body.walk_preferred(&mut |inst| {
        preferred.extend(matches!(inst.op, Op::Forall(_)).then(|| InstId::of(inst)));
    });
    Rewriter::run(&function, &mut Versioner { affine: Affine::new(&definitions), preferred })
}

struct Versioner<'d, 'f> {
    affine: Affine<'d, 'f>,
    preferred: FxHashSet<InstId>,
}

impl<'f> Versioner<'_, 'f> {
    /// Builds the condition under which `inst` goes round at most once.
    fn is_near(
        &self,
        rewriter: &mut Rewriter<'f>,
        inside: &FxHashSet<Value>,
        inst: &Inst,
    ) -> Option<Value> {
        let is_fixed = |args: &[Value]| !args.iter().any(|arg| inside.contains(arg));
        match (&inst.op, &inst.args[..]) {
            // Only a neighbour's index is likely to be near: one that is about the loop's own, plus the period.
            (Op::Binary(BinaryOp::Rem, _), &[index, len]) if is_fixed(&[len]) => {
                let (values, form) = (&rewriter.old.values, self.affine.form(index));
                let is_index = |atom: Value| {
                    let range = self.affine.definitions.index_range(atom);
                    form.coefficient(atom) == 1 && range.is_some() || !inside.contains(&atom)
                };
                (*values.ty(index) == Type::INDEX
                    && values.constant(len).is_none()
                    && form.keys().all(is_index))
                .then(|| {
                    Bounds::new(&self.affine, inside, rewriter).prove_within(index, None, (2, len))
                })?
            }
            (Op::Wrap, &[index, len, start, step]) if is_fixed(&[len, start, step]) => {
                let bounds = Bounds::new(&self.affine, inside, rewriter);
                let is_within = bounds.prove_within(index, Some(start), (1, len))?;
                let [len, step] = [len, step].map(|each| rewriter.value(each));
                let terms = Terms::new(&mut rewriter.builder);
                let [len, step] = [len, step].map(|each| terms.of(each).cast(Scalar::I128));
                Some((terms.of(is_within) & len.ge(step) & len.ge(-step) & len.lt(1 << 62)).value)
            }
            _ => None,
        }
    }
}

impl<'f> Rewrite<'f> for Versioner<'_, 'f> {
    fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        let Op::Forall(_) = inst.op else {
            return rewriter.copy(inst, self);
        };
        let (mut near, mut conditions) = (Near::default(), Vec::new());
        if self.preferred.contains(&InstId::of(inst)) {
            let inside = inst.inner_values();
            inst.walk(&mut |inner| {
                let holds = self.is_near(rewriter, &inside, inner);
                if let Some(holds) =
                    holds.filter(|&holds| rewriter.builder.outcome(holds) != Some(false))
                {
                    conditions.push(holds);
                    near.0.insert(InstId::of(inner));
                }
            });
        }
        if conditions.is_empty() {
            return rewriter.copy(inst, &mut near);
        }
        let all = rewriter.builder.all(conditions);
        either(rewriter, inst, all, |rewriter| rewriter.copy(inst, &mut near));
    }
}

#[derive(Default)]
struct Near(FxHashSet<InstId>);

impl<'f> Rewrite<'f> for Near {
    fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        if !self.0.contains(&InstId::of(inst)) {
            return rewriter.copy(inst, self);
        }
        let args = rewriter.values(&inst.args);
        let terms = Terms::new(&mut rewriter.builder);
        let [mut index, len] = [0, 1].map(|k| terms.of(args[k]));
        if let &[.., start, step] = &args[2..] {
            let step = terms.of(step);
            let forwards = step.cast(Scalar::U64) + len.or_else(step.lt(0), 0);
            index = index - terms.of(start) + forwards;
        }
        let wrapped = (index - len).unless(index.lt(len), index).value;
        rewriter.bind(&inst.results, &[wrapped]);
    }
}
