//! Keeps an element in a variable through an inner loop that only updates it, as in `out[[i, j]] += …`.

use forall_ir::analysis::{Aliases, InstId};
use forall_ir::{Function, Inst, Op, Rewrite, Rewriter, Value};
use rustc_hash::FxHashMap;

use super::versions::{Versioning, are_long, fixed_loops, remarked};

pub struct Promotion<'f> {
    pub function: &'f Function,
    pub aliases: Aliases,
}

pub struct Element<'f> {
    inner: &'f Inst,
    store: &'f Inst,
    /// All that may touch its array in the loop.
    accesses: Vec<&'f Inst>,
}

impl<'f> Versioning<'f> for Promotion<'f> {
    type Plan = Vec<Element<'f>>;

    fn plan(&self, forall: &'f Inst) -> Option<Self::Plan> {
        let mut elements: Vec<Element> = Vec::new();
        for inner in fixed_loops(self.function, forall, forall) {
            let (inside, changing) = (forall.inner_values(), inner.inner_values());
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
                let is_known =
                    elements.iter().any(|known| std::ptr::eq(known.accesses[0], accesses[0]));
                if !is_known
                    && !inside.contains(&array)
                    && !indices.iter().any(|index| changing.contains(index))
                    && accesses.iter().all(is_same)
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
        rewriter.copy_as(op, forall, &mut Keeper { elements, variables: FxHashMap::default() });
    }
}

struct Keeper<'a, 'f> {
    elements: &'a [Element<'f>],
    /// By access.
    variables: FxHashMap<InstId, Value>,
}

impl<'f> Rewrite<'f> for Keeper<'_, 'f> {
    fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        if let Some(&variable) = self.variables.get(&InstId::of(inst)) {
            if inst.results.is_empty() {
                let value = rewriter.value(inst.written_value());
                return rewriter.builder.set(variable, value);
            }
            let value = rewriter.builder.get(variable);
            return rewriter.bind(&inst.results, &[value]);
        }
        let mut kept = Vec::new();
        for element in self.elements.iter().filter(|element| std::ptr::eq(element.inner, inst)) {
            let (array, field, indices) = element.store.access().expect("an access");
            let (array, indices) = (rewriter.value(array), rewriter.values(indices));
            let before = rewriter.builder.load(array, field, &indices);
            let variable = rewriter.builder.variable_of(before);
            self.variables
                .extend(element.accesses.iter().map(|access| (InstId::of(access), variable)));
            kept.push((array, field, indices, variable));
        }
        rewriter.copy(inst, self);
        for (array, field, indices, variable) in kept {
            let after = rewriter.builder.get(variable);
            rewriter.builder.store(array, field, &indices, after);
        }
    }
}
