//! Scalar replacement: keeps an array element in a register through an inner loop that updates it.
//!
//! ```text
//!                                      sum = out[i]
//! for k in 0..n {                      for k in 0..n {
//!     out[i] = out[i] + x[k]     =>        sum = sum + x[k]
//! }                                    }
//!                                      out[i] = sum
//! ```
//!
//! It is legal because nothing else in the inner loop can touch that array. The version runs only if the
//! loop has a trip, since the element may otherwise be out of bounds. For the same reason, no check may
//! come before its first unconditional access. If the parallel loop can panic, the stores stay too, so
//! that the element holds what the plain function would have left in it.

use forall_ir::analysis::{Aliases, InstId};
use forall_ir::{Function, Inst, Op, Rewrite, Rewriter, Value};
use rustc_hash::FxHashMap;

use super::versions::{
    Versioning, are_long, can_panic, fixed_loops, precedes_all_checks, remarked,
};

pub struct ScalarReplacement<'f> {
    pub function: &'f Function,
    pub aliases: Aliases,
}

pub struct Element<'f> {
    inner: &'f Inst,
    store: &'f Inst,
    /// All that may touch its array in the loop.
    accesses: Vec<&'f Inst>,
}

impl<'f> Versioning<'f> for ScalarReplacement<'f> {
    type Plan = Vec<Element<'f>>;

    const REORDERS: bool = false;

    fn plan(&self, forall: &'f Inst) -> Option<Self::Plan> {
        let mut elements: Vec<Element> = Vec::new();
        for inner in fixed_loops(self.function, forall, forall) {
            let inside = forall.inner_values();
            let changing = inner.inner_values();
            for store in &inner.regions[0].body {
                let (Op::Store(_), Some((array, field, indices))) = (&store.op, store.access())
                else {
                    continue;
                };
                let mut accesses = Vec::new();
                inner.walk(&mut |inst| {
                    let may_touch = inst.access().is_some_and(|(other, ..)| {
                        self.aliases.may_alias_in_loop(&inside, array, other)
                    });
                    accesses.extend(may_touch.then_some(inst));
                });
                let is_same = |inst: &&Inst| {
                    matches!(inst.op, Op::Load(_) | Op::Store(_))
                        && inst.access() == Some((array, field, indices))
                };
                // An access in a branch does not show that the element is in bounds.
                let first_sure = inner.regions[0].body.iter().find(is_same);
                let is_known =
                    elements.iter().any(|known| std::ptr::eq(known.accesses[0], accesses[0]));
                if !is_known
                    && !inside.contains(&array)
                    && !indices.iter().any(|index| changing.contains(index))
                    && accesses.iter().all(is_same)
                    && first_sure.is_some_and(|access| precedes_all_checks(access, inner))
                {
                    elements.push(Element { inner, store, accesses });
                }
            }
        }
        (!elements.is_empty()).then_some(elements)
    }

    /// An element may lie out of bounds if its loop never runs.
    fn pays(&self, rewriter: &mut Rewriter<'f>, _: &'f Inst, elements: &Self::Plan) -> Value {
        are_long(rewriter, elements.iter().map(|element| &element.inner.args[..]), 1)
    }

    fn build(&self, rewriter: &mut Rewriter<'f>, forall: &'f Inst, elements: &Self::Plan) {
        let op = remarked(forall, "an element stays in a register through an inner loop");
        rewriter.copy_as(
            op,
            forall,
            &mut Replacer {
                elements,
                keeps_stores: can_panic(forall),
                variables: FxHashMap::default(),
            },
        );
    }
}

struct Replacer<'a, 'f> {
    elements: &'a [Element<'f>],
    keeps_stores: bool,
    /// The variable that stands in for the element, by each load and store of it.
    variables: FxHashMap<InstId, Value>,
}

impl<'f> Rewrite<'f> for Replacer<'_, 'f> {
    fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        if let Some(&variable) = self.variables.get(&InstId::of(inst)) {
            if inst.results.is_empty() {
                let value = rewriter.value(inst.written_value());
                rewriter.builder.set(variable, value);
                if self.keeps_stores {
                    rewriter.copy(inst, self);
                }
                return;
            }
            let value = rewriter.builder.get(variable);
            return rewriter.bind(&inst.results, &[value]);
        }
        let mut kept = Vec::new();
        for element in self.elements.iter().filter(|element| std::ptr::eq(element.inner, inst)) {
            let (array, field, indices) = element.store.access().expect("an access");
            let array = rewriter.value(array);
            let indices = rewriter.values(indices);
            let before = rewriter.builder.load(array, field, &indices);
            let variable = rewriter.builder.variable_of(before);
            self.variables
                .extend(element.accesses.iter().map(|access| (InstId::of(access), variable)));
            kept.extend((!self.keeps_stores).then_some((array, field, indices, variable)));
        }
        rewriter.copy(inst, self);
        for (array, field, indices, variable) in kept {
            let after = rewriter.builder.get(variable);
            rewriter.builder.store(array, field, &indices, after);
        }
    }
}
