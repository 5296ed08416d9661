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

use rustc_hash::FxHashMap;

use super::versions::{
    Versioning, are_long, can_panic, fixed_loops, precedes_all_checks, remarked,
};
use crate::analysis::{Aliases, InstId};
use crate::{Function, Inst, Op, Rewrite, Rewriter, Value};

/// `None` if there is no such element.
pub fn replace_scalars(function: &Function) -> Option<Function> {
    ScalarReplacement { function, aliases: Aliases::new(function) }.apply(function)
}

struct ScalarReplacement<'f> {
    function: &'f Function,
    aliases: Aliases,
}

struct Element<'f> {
    /// The loops that lead to its store, from the outermost through which it stays the same.
    loops: Vec<&'f Inst>,
    store: &'f Inst,
    /// All that may touch its array in them.
    accesses: Vec<&'f Inst>,
}

impl<'f> ScalarReplacement<'f> {
    /// Adds the elements that `path` and the loops inside it update. Each loop of `path` stands right in the one before.
    fn find(&self, forall: &Inst, path: &mut Vec<&'f Inst>, elements: &mut Vec<Element<'f>>) {
        let last = path[path.len() - 1];
        for store in last.regions[0].body.iter().filter(|inst| matches!(inst.op, Op::Store(_))) {
            let is_known =
                |known: &Element| known.accesses.iter().any(|each| std::ptr::eq(*each, store));
            if !elements.iter().any(is_known) {
                elements.extend(
                    (0..path.len()).find_map(|first| self.element(forall, &path[first..], store)),
                );
            }
        }
        for inner in fixed_loops(self.function, forall, last) {
            path.push(inner);
            self.find(forall, path, elements);
            path.pop();
        }
    }

    fn element(&self, forall: &Inst, loops: &[&'f Inst], store: &'f Inst) -> Option<Element<'f>> {
        let ((array, field, indices), outer) = (store.access()?, loops[0]);
        let changing = outer.inner_values();
        if indices.iter().any(|index| changing.contains(index)) {
            return None;
        }
        let (inside, mut accesses) = (forall.inner_values(), Vec::new());
        outer.walk(&mut |inst| {
            let may_touch = inst
                .access()
                .is_some_and(|(other, ..)| self.aliases.may_alias_in_loop(&inside, array, other));
            accesses.extend(may_touch.then_some(inst));
        });
        let is_same = |inst: &&Inst| {
            matches!(inst.op, Op::Load(_) | Op::Store(_))
                && inst.access() == Some((array, field, indices))
        };
        // An access in a branch does not show that the element is in bounds.
        let first_sure = loops[loops.len() - 1].regions[0].body.iter().find(is_same)?;
        let is_legal = !changing.contains(&array)
            && accesses.iter().all(is_same)
            && precedes_all_checks(first_sure, outer)
            && !outer.any(&|inst| matches!(inst.op, Op::Forall(_)));
        is_legal.then(|| Element { loops: loops.to_vec(), store, accesses })
    }
}

impl<'f> Versioning<'f> for ScalarReplacement<'f> {
    type Plan = Vec<Element<'f>>;

    const REORDERS: bool = false;
    const TAKES_NESTS: bool = true;

    fn plan(&self, forall: &'f Inst) -> Option<Self::Plan> {
        let (mut elements, mut parents) = (Vec::new(), vec![forall]);
        while let Some(parent) = parents.pop() {
            let fixed = fixed_loops(self.function, forall, parent);
            for inst in parent.regions[0].body.iter().filter(|inst| !inst.regions.is_empty()) {
                match fixed.iter().any(|each| std::ptr::eq(*each, inst)) {
                    true => self.find(forall, &mut vec![inst], &mut elements),
                    false => parents.push(inst),
                }
            }
        }
        (!elements.is_empty()).then_some(elements)
    }

    /// An element may lie out of bounds if its loop never runs.
    fn pays(&self, rewriter: &mut Rewriter<'f>, _: &'f Inst, elements: &Self::Plan) -> Value {
        let loops = elements.iter().flat_map(|element| &element.loops);
        are_long(rewriter, loops.map(|inner| &inner.args[..]), 1)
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
        for element in self.elements.iter().filter(|element| std::ptr::eq(element.loops[0], inst)) {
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
