//! Copies what an inner loop loads from far apart, again and again, to where it lies side by side.
//!
//! In `forall j { for a { for b { x[j, b] } } }`, the load does not depend on `a`. A loop ahead of
//! both fills a scratch array, in which the lanes of each `b` are neighbours.

use forall_ir::analysis::{Aliases, Definitions, InstId};
use forall_ir::{ArrayType, CompareOp, Identity, Inst, Op, Rewrite, Rewriter, Type, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Shapes;
use super::versions::{Versioning, are_long, fixed_loops, range_len, remarked};
use crate::Cpu;

/// Each lane has a copy of this many elements at most.
const LONGEST: i128 = 1 << 15;

pub struct Staging<'a, 'f> {
    pub definitions: Definitions<'f>,
    pub aliases: Aliases,
    pub cpu: &'a Cpu,
}

pub struct Staged<'f> {
    /// The loop that repeats the load, and the one whose index it has.
    outer: &'f Inst,
    inner: &'f Inst,
    /// The instructions in those that its indices need, in order, then the load.
    slice: Vec<&'f Inst>,
}

impl<'f> Versioning<'f> for Staging<'_, 'f> {
    type Plan = Vec<Staged<'f>>;

    fn plan(&self, forall: &'f Inst) -> Option<Self::Plan> {
        let (function, mut found) = (self.definitions.function, Vec::new());
        for outer in fixed_loops(function, forall, forall) {
            for inner in fixed_loops(function, forall, outer) {
                self.find(forall, outer, inner, &mut found);
            }
        }
        (!found.is_empty()).then_some(found)
    }

    fn pays(&self, rewriter: &mut Rewriter<'f>, _: &'f Inst, staged: &Self::Plan) -> Value {
        let is_reused = are_long(
            rewriter,
            staged.iter().map(|each| &each.outer.args[..]),
            self.cpu.threshold(2),
        );
        staged.iter().fold(is_reused, |all, each| {
            let len = range_len(rewriter, &each.inner.args);
            let fits = rewriter.builder.compare_with(CompareOp::Le, len, LONGEST);
            rewriter.builder.and(all, fits)
        })
    }

    fn build(&self, rewriter: &mut Rewriter<'f>, forall: &'f Inst, staged: &Self::Plan) {
        let lens = staged.iter().map(|each| range_len(rewriter, &each.inner.args)).collect();
        let op = remarked(
            forall,
            "loads that a nest repeats are first copied side by side, and only that copy gathers them",
        );
        rewriter.copy_as(op, forall, &mut Copier { staged, lens, copies: FxHashMap::default() });
    }
}

impl<'f> Staging<'_, 'f> {
    fn find(&self, forall: &Inst, outer: &'f Inst, inner: &'f Inst, found: &mut Vec<Staged<'f>>) {
        let (shapes, inside, written) = (
            Shapes::new(self.definitions.function, forall),
            forall.inner_values(),
            self.aliases.written_in(forall),
        );
        let (changing, index) = (outer.inner_values(), inner.regions[0].params[0]);
        for load in inner.regions[0].body.iter().filter(|inst| matches!(inst.op, Op::Load(_))) {
            let (array, _, indices) = load.access().expect("an access");
            let is_fixed = !inside.contains(&array) && !written.contains(&array);
            let mut slice = Vec::new();
            if is_fixed
                && !shapes.are_uniform(indices)
                && indices.iter().all(|&value| self.add_slice(value, index, &changing, &mut slice))
            {
                let steps = |value: &Value| {
                    *value == index || slice.iter().any(|inst| inst.results[0] == *value)
                };
                if !shapes.is_contiguous(load) || indices.iter().rev().skip(1).any(steps) {
                    slice.push(load);
                    found.push(Staged { outer, inner, slice });
                }
            }
        }
    }

    /// Whether `value` follows from `index` and from values that do not change.
    fn add_slice(
        &self,
        value: Value,
        index: Value,
        changing: &FxHashSet<Value>,
        slice: &mut Vec<&'f Inst>,
    ) -> bool {
        if value == index
            || !changing.contains(&value)
            || slice.iter().any(|inst| inst.results[0] == value)
        {
            return true;
        }
        let Some(inst) = self.definitions.inst(value).filter(|inst| inst.op.is_repeatable()) else {
            return false;
        };
        let follows = inst.args.iter().all(|&arg| self.add_slice(arg, index, changing, slice));
        slice.push(inst);
        follows
    }
}

struct Copier<'a, 'f> {
    staged: &'a [Staged<'f>],
    lens: Vec<Value>,
    /// For each load, its scratch array and its loop.
    copies: FxHashMap<InstId, (Value, &'f Inst)>,
}

/// The number of the trip that `inner` is on.
fn trip(rewriter: &mut Rewriter, inner: &Inst) -> Value {
    let [index, start] =
        [inner.regions[0].params[0], inner.args[0]].map(|value| rewriter.value(value));
    rewriter.builder.sub(index, start)
}

impl<'f> Rewrite<'f> for Copier<'_, 'f> {
    fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        if let Some(&(copy, inner)) = self.copies.get(&InstId::of(inst)) {
            let at = trip(rewriter, inner);
            let value = rewriter.builder.load(copy, 0, &[at]);
            return rewriter.bind(&inst.results, &[value]);
        }
        for (Staged { inner, slice, .. }, &len) in
            self.staged.iter().zip(&self.lens).filter(|each| std::ptr::eq(each.0.outer, inst))
        {
            let load = slice[slice.len() - 1];
            let ty = ArrayType::of(rewriter.old.values.scalar(load.results[0]), 1);
            let copy = rewriter.builder.value(Op::Scratch, &[len], ty.into());
            let index = rewriter.builder.open(&[Type::INDEX]);
            rewriter.bind(&inner.regions[0].params[..1], &index);
            for each in slice {
                rewriter.locate(each);
                rewriter.copy(each, &mut Identity);
            }
            let (at, value) = (trip(rewriter, inner), rewriter.value(load.results[0]));
            rewriter.builder.store(copy, 0, &[at], value);
            let (body, bounds) = (rewriter.builder.close(&[]), rewriter.values(&inner.args[..2]));
            rewriter.locate(inst);
            rewriter.builder.append(inner.op.clone(), &bounds, vec![body], &[]);
            self.copies.insert(InstId::of(load), (copy, inner));
        }
        rewriter.copy(inst, self);
    }
}
