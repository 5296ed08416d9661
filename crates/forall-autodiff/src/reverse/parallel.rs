//! The adjoint of a parallel loop, which is again a parallel loop.
//!
//! Each iteration replays the slice of the original body that its adjoint needs, so the forward
//! sweep tapes nothing per iteration but what is `stored`.
//!
//! ```text
//! forall i {                       forall i {
//!     t = x[p[i]]                      j = p[i]; t = x[j]           // replay
//!     y[i] = t * t           =>        g = dy[i]; dy[i] = 0         // adjoint
//! }                                    dx[j] += 2 * g * t           // atomic
//!                                  }
//! ```
//!
//! The iterations of the original are independent, so their adjoints may run in any order too.
//! Reads that iterations shared become accumulations, which commute. If an array that the replay
//! reads is overwritten in the meantime, the replay reads a snapshot that the forward sweep took.
//! That is of the `whole` array, or `boxed`: of only the index ranges that the loop reads, from a `corner`.

use forall_ir::analysis::InstId;
use forall_ir::{ArrayType, Forall, Inst, Mode, Op, Type, Value};
use rustc_hash::FxHashMap;

use super::frames::Reverser;
use super::plan::{Key, Snapshots};
use super::replay::Replay;
use super::slice::Slice;
use super::storage::Storage;
use super::stored;
use crate::partials::Primals;
use crate::structure::ScopeId;

impl<'f> Reverser<'_, 'f> {
    pub fn reverse_forall(&mut self, inst: &'f Inst, forall: &Forall) {
        let body = &inst.regions[0];
        let scope = self.facts.structure.body_of(inst);
        for (k, &result) in inst.results.iter().enumerate() {
            self.reducers.remove(&body.params[forall.rank + k]);
            if let Some(cotangent) = self.cotangent(result) {
                self.reducers.insert(body.params[forall.rank + k], cotangent);
                self.add_cotangent(inst.args[2 * forall.rank + k], Mode::Plain, cotangent);
            }
        }
        let bounds = self.primals(&inst.args[..2 * forall.rank]);
        let position = self.facts.structure.position(inst);
        let Snapshots { whole, boxed, stored } =
            self.plan.snapshots.get(&position).cloned().unwrap_or_default();

        let indices = self.builder().open(&vec![Type::INDEX; forall.rank]);
        self.enter(scope);
        if !self.is_planning {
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
            let tables =
                stored.into_iter().map(|value| (value, self.get(Key::Table(position, value))));
            let tables = tables.collect();
            let kept = self.replay(scope, tables);
            self.provide(kept, None);
        }
        self.reverse_body(body);
        self.plan_region();
        if self.is_planning {
            self.plan_replay(inst, scope);
        } else {
            self.frames.pop();
        }
        let region = self.builder().close(&[]);
        self.rewriter.locate(inst);
        let adjoint = Forall {
            shares_arrays: self.may_read_an_array_twice(inst),
            ..Forall::internal(forall.rank)
        };
        self.builder().append(Op::Forall(adjoint), &bounds, vec![region], &[]);
    }

    /// Whether two read-only handles in the loop may alias. Then the adjoint writes to their
    /// shadows, which breaks the usual rule that written handles are distinct arrays.
    fn may_read_an_array_twice(&self, forall: &Inst) -> bool {
        let facts = self.facts;
        let mut written = Vec::new();
        forall.walk(&mut |inst| written.extend(inst.written_array()));
        let mut read = forall.free_values(&facts.function.values);
        read.retain(|&value| {
            facts.is_array(value) && facts.active.has(value) && !written.contains(&value)
        });
        (0..read.len()).any(|k| {
            read[..k].iter().any(|&other| facts.structure.aliases.may_alias(other, read[k]))
        })
    }

    /// Emits the replay of an iteration, and returns the values that the body's own region keeps.
    fn replay(&mut self, scope: ScopeId, tables: FxHashMap<Value, Value>) -> Vec<Value> {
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
        let kept = Replay::run(
            &mut self.rewriter,
            self.facts,
            &self.plan,
            scope,
            &storage,
            (corners, tables),
        );
        self.frame().storage = storage;
        kept
    }

    /// Finishes planning a parallel loop: computes the slice to replay, and requests its inputs and
    /// snapshots.
    fn plan_replay(&mut self, inst: &'f Inst, scope: ScopeId) {
        let facts = self.facts;
        let structure = &self.facts.structure;
        let scopes = self.plan.keeping(facts, scope).chain([scope]);
        let slice = Slice::new(
            facts,
            inst,
            scopes.flat_map(|each| self.plan.records[each].kept.clone()).collect(),
        );
        self.primals(&slice.inputs);
        self.get_all(self.plan.counted(facts, scope).into_iter().map(Key::Capacity));
        // A replay cannot reproduce the order in which atomics ran, so their loops become serial.
        inst.walk(&mut |inner| {
            if matches!(inner.op, Op::Atomic(..)) && slice.has(inner) {
                self.serial.isolate(structure, inner);
            }
        });
        let arrays = self.frames.pop().expect("a frame").arrays;
        let position = structure.position(inst);
        let mut snapshots = Snapshots::default();
        for array in arrays {
            if facts.is_stable(array, inst) {
                self.primal(array);
            } else if structure.foralls_around(inst).next().is_some() {
                // An inner loop cannot take a snapshot. Make it serial, so that the enclosing
                // iteration tapes what it reads.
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
        snapshots.stored = stored::choose(facts, &self.plan, inst, &slice);
        self.get_all(snapshots.stored.iter().map(|&value| Key::Table(position, value)));
        self.plan.snapshots.insert(position, snapshots);
        self.plan.slices.insert(scope, slice);
    }
}

/// Whether a snapshot of part of `array` is enough. The loop must use the handle only to access
/// elements.
fn can_be_boxed(ty: &ArrayType, array: Value, forall: &Inst) -> bool {
    let passes_it_on = |inst: &Inst| {
        inst.access().is_none() && inst.args.contains(&array)
            || inst.regions.iter().any(|region| region.yields.contains(&array))
    };
    ty.rank > 0 && !ty.fields_overlap() && !forall.any(&passes_it_on)
}
