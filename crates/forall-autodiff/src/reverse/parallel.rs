//! The mirror of a parallel loop, whose iterations each replay their own part first.

use forall_ir::analysis::InstId;
use forall_ir::{ArrayType, Forall, Inst, Mode, Op, Type, Value};

use super::frames::Reverser;
use super::plan::{Key, Snapshots};
use super::replay::Replay;
use super::slice::Slice;
use super::storage::Storage;
use crate::slopes::Primals;
use crate::structure::ScopeId;

impl<'f> Reverser<'_, 'f> {
    pub fn reverse_forall(&mut self, inst: &'f Inst, forall: &Forall) {
        let (body, scope) = (&inst.regions[0], self.facts.structure.body_of(inst));
        for (k, &result) in inst.results.iter().enumerate() {
            self.reducers.remove(&body.params[forall.rank + k]);
            if let Some(cotangent) = self.cotangent(result) {
                self.reducers.insert(body.params[forall.rank + k], cotangent);
                self.add_cotangent(inst.args[2 * forall.rank + k], Mode::Plain, cotangent);
            }
        }
        let bounds = self.primals(&inst.args[..2 * forall.rank]);
        let position = self.facts.structure.position(inst);
        let Snapshots { whole, boxed } =
            self.plan.snapshots.get(&position).cloned().unwrap_or_default();

        let indices = self.builder().open(&vec![Type::INDEX; forall.rank]);
        self.enter(scope);
        if !self.is_rehearsal {
            for &array in whole.iter().chain(&boxed) {
                let copy = self.get(Key::Snapshot(position, array));
                self.frame().values.insert(Key::Primal(array), copy);
                if boxed.contains(&array) {
                    let corner = self.builder().starts(copy);
                    self.frame().corners.insert(array, corner);
                }
            }
            self.frame()
                .values
                .extend(body.params.iter().copied().map(Key::Primal).zip(indices.iter().copied()));
            self.rewriter.bind(&body.params, &indices);
            let kept = self.replay(scope);
            self.provide(kept, None);
        }
        self.reverse_body(body);
        self.settle();
        if self.is_rehearsal {
            self.plan_replay(inst, scope);
        } else {
            self.frames.pop();
        }
        let region = self.builder().close(&[]);
        self.rewriter.locate(inst);
        let mirror = Forall {
            shares_arrays: self.may_read_an_array_twice(inst),
            ..Forall::internal(forall.rank)
        };
        self.builder().append(Op::Forall(mirror), &bounds, vec![region], &[]);
    }

    /// Two handles that are only read may be of one array, and the mirror adds into their shadows.
    fn may_read_an_array_twice(&self, forall: &Inst) -> bool {
        let (facts, mut written) = (self.facts, Vec::new());
        forall.walk(&mut |inst| written.extend(inst.written_array()));
        let mut read = forall.free_values(&facts.function.values);
        read.retain(|&value| {
            facts.is_array(value) && facts.active.has(value) && !written.contains(&value)
        });
        (0..read.len()).any(|k| {
            read[..k].iter().any(|&other| facts.structure.aliases.may_alias(other, read[k]))
        })
    }

    /// Returns what the body itself keeps.
    fn replay(&mut self, scope: ScopeId) -> Vec<Value> {
        let inputs = self.plan.slices[&scope].inputs.clone();
        let values = self.primals(&inputs);
        self.rewriter.bind(&inputs, &values);
        let capacities = self
            .plan
            .counted(self.facts, scope)
            .into_iter()
            .map(|trip| (trip, self.get(Key::Capacity(trip))))
            .collect();
        let storage =
            Storage::new(&mut self.rewriter.builder, self.facts, &self.plan, scope, &capacities);
        let corners = self.frames.iter().flat_map(|frame| frame.corners.clone()).collect();
        let kept =
            Replay::run(&mut self.rewriter, self.facts, &self.plan, scope, &storage, corners);
        self.frame().storage = storage;
        kept
    }

    /// Ends the rehearsal of a parallel loop: finds what its replay runs, and what that needs.
    fn plan_replay(&mut self, inst: &'f Inst, scope: ScopeId) {
        let (facts, structure) = (self.facts, &self.facts.structure);
        let scopes = self.plan.keeping(facts, scope).chain([scope]);
        let slice = Slice::new(
            facts,
            inst,
            scopes.flat_map(|each| self.plan.records[each].kept.clone()).collect(),
        );
        self.primals(&slice.inputs);
        self.get_all(self.plan.counted(facts, scope).into_iter().map(Key::Capacity));
        // The order of atomics cannot be had again.
        inst.walk(&mut |inner| {
            if matches!(inner.op, Op::Atomic(..)) && slice.has(inner) {
                self.serial.isolate(structure, inner);
            }
        });
        let (arrays, position) =
            (self.frames.pop().expect("a frame").arrays, structure.position(inst));
        let mut snapshots = Snapshots::default();
        for array in arrays {
            if facts.is_stable(array, inst) {
                self.primal(array);
            } else if structure.foralls_around(inst).next().is_some() {
                // Nothing can be copied here, so the loop around it keeps what this one reads.
                self.serial.loops.insert(InstId::of(inst));
            } else {
                if can_be_boxed(facts.function.values.array(array), array, inst) {
                    &mut snapshots.boxed
                } else {
                    &mut snapshots.whole
                }
                .push(array);
                self.get(Key::Snapshot(position, array));
            }
        }
        self.plan.snapshots.insert(position, snapshots);
        self.plan.slices.insert(scope, slice);
    }
}

fn can_be_boxed(ty: &ArrayType, array: Value, forall: &Inst) -> bool {
    let passes_it_on = |inst: &Inst| {
        inst.access().is_none() && inst.args.contains(&array)
            || inst.regions.iter().any(|region| region.yields.contains(&array))
    };
    ty.rank > 0 && !ty.fields_overlap() && !forall.any(&passes_it_on)
}
