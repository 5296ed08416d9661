//! Copies what an inner loop loads from far apart, again and again, to where it lies side by side.
//!
//! In `forall j { for a { for b { x[j, b] } } }`, the load does not depend on `a`. A loop ahead of
//! both fills a scratch array, in which the lanes of each `b` are neighbours.

use forall_ir::analysis::{Aliases, Definitions, InstId};
use forall_ir::{
    ArrayType, BinaryOp, CompareOp, Function, Identity, Inst, Op, Rewrite, Rewriter, Type, Value,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Shapes, either, is_plain};
use crate::Cpu;

/// Each lane has a copy of this many elements at most.
const LONGEST: i128 = 1 << 15;
const COUNTED: Op = Op::For { inclusive: false };

pub fn stage_loads(function: Function, cpu: &Cpu) -> Function {
    let has_loop = |inst: &Inst| inst.regions[0].body.iter().any(|inner| inner.op == COUNTED);
    let has_nest = |inst: &Inst| {
        inst.regions[0].body.iter().any(|inner| inner.op == COUNTED && has_loop(inner))
    };
    if !function.body.any(&|inst| matches!(inst.op, Op::Forall(_)) && has_nest(inst)) {
        return function;
    }
    Rewriter::run(
        &function,
        &mut Stager {
            definitions: Definitions::new(&function),
            aliases: Aliases::new(&function),
            cpu,
        },
    )
}

struct Stager<'a, 'f> {
    definitions: Definitions<'f>,
    aliases: Aliases,
    cpu: &'a Cpu,
}

struct Staged<'f> {
    /// The loop that repeats the load, and the one whose index it has.
    outer: &'f Inst,
    inner: &'f Inst,
    /// The instructions in those that its indices need, in order, then the load.
    slice: Vec<&'f Inst>,
}

impl<'f> Stager<'_, 'f> {
    fn find(&self, forall: &'f Inst) -> Vec<Staged<'f>> {
        let (shapes, inside, written) = (
            Shapes::new(self.definitions.function, forall),
            forall.inner_values(),
            self.aliases.written_in(forall),
        );
        let loops = |inst: &'f Inst| {
            inst.regions[0].body.iter().filter(|each| {
                each.op == COUNTED
                    && *self.definitions.function.values.ty(each.args[0]) == Type::INDEX
                    && !each.args[..2].iter().any(|bound| inside.contains(bound))
            })
        };
        let mut found = Vec::new();
        for outer in loops(forall) {
            let changing = outer.inner_values();
            for inner in loops(outer) {
                let index = inner.regions[0].params[0];
                for load in
                    inner.regions[0].body.iter().filter(|inst| matches!(inst.op, Op::Load(_)))
                {
                    let (array, _, indices) = load.access().expect("an access");
                    let is_fixed = !inside.contains(&array) && !written.contains(&array);
                    let mut slice = Vec::new();
                    if is_fixed
                        && !shapes.are_uniform(indices)
                        && indices
                            .iter()
                            .all(|&value| self.add_slice(value, index, &changing, &mut slice))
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
        }
        found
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

impl<'f> Rewrite<'f> for Stager<'_, 'f> {
    fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        let Op::Forall(forall) = &inst.op else {
            return rewriter.copy(inst, self);
        };
        let staged = if is_plain(inst) { self.find(inst) } else { Vec::new() };
        if staged.is_empty() {
            return rewriter.copy(inst, &mut Identity);
        }
        let mut pays = rewriter.builder.constant(true);
        let mut lens = Vec::new();
        for Staged { outer, inner, .. } in &staged {
            let [repeats, len] = [outer, inner].map(|each| {
                let bounds = rewriter.values(&each.args[..2]);
                rewriter.builder.range_len(bounds[0], bounds[1])
            });
            let builder = &mut rewriter.builder;
            let least = builder.index(if self.cpu.eager { 1 } else { 2 });
            let (is_reused, fits) = (
                builder.compare(CompareOp::Le, least, repeats),
                builder.compare_with(CompareOp::Le, len, LONGEST),
            );
            pays = [is_reused, fits]
                .into_iter()
                .fold(pays, |all, part| builder.binary(BinaryOp::And, all, part));
            lens.push(len);
        }
        either(rewriter, inst, pays, |rewriter| {
            let op = Op::Forall(
                forall.with_remark("loads that a nest repeats are first copied side by side"),
            );
            rewriter.copy_as(
                op,
                inst,
                &mut Copier { staged: &staged, lens, copies: FxHashMap::default() },
            );
            rewriter.values(&inst.results)
        });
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
            rewriter.builder.append(COUNTED, &bounds, vec![body], &[]);
            self.copies.insert(InstId::of(load), (copy, inner));
        }
        rewriter.copy(inst, self);
    }
}
