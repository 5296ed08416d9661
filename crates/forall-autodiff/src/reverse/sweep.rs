//! The forward sweep: a copy of the function that also saves what the `Plan` asks for.
//!
//! ```text
//! for k { y = y * x }              for k { push(y); y = y * x }
//! forall i { a[i] = f(a[i]) }  =>  snapshot = copy of a
//!                                  forall i { a[i] = f(a[i]) }
//! ```
//!
//! Each region of the host program pushes one record when it ends, so the reverse sweep can pop it
//! on entering the region's adjoint. The added code only reads the function's own state, so the
//! results and the panics are those of the original.

use std::cell::LazyCell;

use forall_ir::analysis::{Affine, reached_range};
use forall_ir::{
    BinaryOp, DerivativeOp, Inst, Mode, Op, OpaqueCall, Region, Rewrite, Rewriter, Shared, Type,
    Value, ValueList,
};
use rustc_hash::FxHashMap;

use super::facts::{Facts, is_view};
use super::plan::{Key, Plan};
use super::runs::Run;
use super::storage::count;
use super::stored;
use crate::arrays::{domain, duplicate, each_scalar, zeros_for};
use crate::structure::ScopeId;
use crate::twins::{Twins, copy_flows};

pub struct ForwardSweep<'a, 'f> {
    pub facts: &'a Facts<'f>,
    pub plan: &'a Plan,
    pub shadows: Twins<'a>,
    /// Whether to write the tape. It is false in the steps of a checkpointed loop that only advance
    /// the state.
    pub records: bool,
    /// Whether this is a recomputation, whose side effects have already happened.
    is_repeated: bool,
    made: FxHashMap<Key, Value>,
}

impl<'a> AsMut<Twins<'a>> for ForwardSweep<'a, '_> {
    fn as_mut(&mut self) -> &mut Twins<'a> {
        &mut self.shadows
    }
}

impl<'a, 'f> ForwardSweep<'a, 'f> {
    pub fn new(facts: &'a Facts<'f>, plan: &'a Plan, is_repeated: bool) -> Self {
        Self {
            facts,
            plan,
            shadows: Twins::shadows(&facts.shadowed_early),
            records: true,
            is_repeated,
            made: FxHashMap::default(),
        }
    }

    /// The values that `scope` keeps. Call it at the end of that region.
    pub fn kept(&self, rewriter: &mut Rewriter, scope: ScopeId) -> Vec<Value> {
        let value = |&key: &Key| match key {
            Key::Primal(old) => rewriter.value(old),
            Key::Shadow(old) => self.shadows.of(rewriter, old),
            Key::Domain(old, k) => {
                let array = rewriter.value(old);
                domain(&mut rewriter.builder, array)[k]
            }
            _ => self.made[&key],
        };
        self.plan.records[scope].kept.iter().map(value).collect()
    }

    pub fn push(&self, rewriter: &mut Rewriter, scope: ScopeId) {
        let kept = self.kept(rewriter, scope);
        if !kept.is_empty() {
            rewriter.builder.effect(Op::Push(self.plan.records[scope].site.clone()), &kept);
        }
    }

    /// Copies `region` into the builder's current region, pushes its record, and returns its
    /// yields.
    pub fn run(&mut self, rewriter: &mut Rewriter<'f>, region: &'f Region) -> ValueList {
        let yields = rewriter.contents(region, self);
        if self.records {
            self.push(rewriter, self.facts.structure.id(region));
        }
        yields
    }

    fn control_flow(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        let body = self.facts.structure.body_of(inst);
        let records = self.records;
        if records && let Some(state) = self.plan.states.get(&body) {
            self.copy_whole(rewriter, inst);
            state.push_initial(self, rewriter, inst);
            self.records = false;
        }
        let trips = (inst.op == Op::While)
            .then(|| rewriter.builder.variable("a count of trips", Type::INDEX));
        copy_flows(self, rewriter, inst, |this, rewriter, region| {
            if let Some(trips) = trips.filter(|_| this.facts.structure.id(region) == body) {
                count(&mut rewriter.builder, trips, BinaryOp::Add);
            }
            this.run(rewriter, region)
        });
        self.made.extend(trips.map(|trips| (Key::Trips(body), rewriter.builder.get(trips))));
        self.records = records;
    }

    fn copy_whole(&mut self, rewriter: &mut Rewriter, inst: &Inst) {
        let position = self.facts.structure.position(inst);
        for &array in
            self.plan.snapshots.get(&position).into_iter().flat_map(|snapshots| &snapshots.whole)
        {
            let original = rewriter.value(array);
            self.made
                .insert(Key::Snapshot(position, array), duplicate(&mut rewriter.builder, original));
        }
    }

    fn copy_boxes(&mut self, rewriter: &mut Rewriter<'f>, inst: &Inst) {
        let structure = &self.facts.structure;
        let position = structure.position(inst);
        let slice = &self.plan.slices[&structure.body_of(inst)];
        let affine = LazyCell::new(|| Affine::new(&structure.definitions));
        let inside = LazyCell::new(|| inst.inner_values());
        for &array in &self.plan.snapshots[&position].boxed {
            let mut accesses = Vec::new();
            inst.walk(&mut |inner| {
                accesses.extend(inner.access().filter(|each| {
                    each.0 == array && (inner.written_array().is_none() || slice.has(inner))
                }))
            });
            let original = rewriter.value(array);
            let (mut starts, mut extents) = (Vec::new(), Vec::new());
            for (axis, extent) in rewriter.builder.extents(original).into_iter().enumerate() {
                let indices: Vec<Value> = accesses.iter().map(|each| each.2[axis]).collect();
                let [start, end] = reached_range(&affine, &inside, rewriter, &indices, extent);
                starts.push(start);
                extents.push(rewriter.builder.sub(end, start));
            }
            let builder = &mut rewriter.builder;
            let copy = builder.value(
                Op::Allocate,
                &[&starts[..], &extents].concat(),
                builder.values.ty(original).clone(),
            );
            each_scalar(
                builder,
                copy,
                true,
                |_| true,
                |builder, field, indices| {
                    let mut source = indices.to_vec();
                    source
                        .iter_mut()
                        .zip(&starts)
                        .for_each(|(index, &start)| *index = builder.add(*index, start));
                    let value = builder.load(original, field, &source);
                    builder.store(copy, field, indices, value);
                },
            );
            self.made.insert(Key::Snapshot(position, array), copy);
        }
    }

    fn parallel_loop(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        let mut measure = Measure {
            facts: self.facts,
            plan: self.plan,
            is_repeated: self.is_repeated,
            capacities: FxHashMap::default(),
            counters: FxHashMap::default(),
            forall: inst,
            tables: FxHashMap::default(),
        };
        if self.records && self.facts.has_adjoint(inst) {
            self.copy_whole(rewriter, inst);
            self.copy_boxes(rewriter, inst);
            let position = self.facts.structure.position(inst);
            for &result in &self.plan.snapshots[&position].stored {
                let table = stored::allocate(self.facts, rewriter, inst, result);
                measure.tables.insert(result, table);
                self.made.insert(Key::Table(position, result), table);
            }
            inst.walk(&mut |inner| {
                if let Op::Forall(_) = inner.op {
                    let counted =
                        self.plan.counted(self.facts, self.facts.structure.body_of(inner));
                    measure.capacities.extend(counted.into_iter().map(|trip| {
                        (trip, rewriter.builder.variable("the most trips", Type::INDEX))
                    }));
                }
            });
        }
        measure.inst(rewriter, inst);
        self.made.extend(
            measure
                .capacities
                .into_iter()
                .map(|(trip, most)| (Key::Capacity(trip), rewriter.builder.get(most))),
        );
    }
}

impl<'f> Rewrite<'f> for ForwardSweep<'_, 'f> {
    fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        let run = Run::of(self.facts, self.plan, inst, self.is_repeated);
        match &inst.op {
            _ if run.rewrites(rewriter, inst) => return,
            Op::Derivative(DerivativeOp::Checkpoint) => return,
            Op::If | Op::For { .. } | Op::While => return self.control_flow(rewriter, inst),
            Op::Forall(_) => return self.parallel_loop(rewriter, inst),
            Op::Derivative(DerivativeOp::Opaque(call)) => {
                // It stays opaque, for a second derivative.
                let OpaqueCall { primal, adjoint, writes } = &**call;
                let (adjoint, writes) = (adjoint.clone(), writes.clone());
                let call = OpaqueCall { primal: run.function(primal), adjoint, writes };
                let op = Op::Derivative(DerivativeOp::Opaque(Shared::new(call)));
                rewriter.copy_as(op, inst, self);
                if self.records {
                    self.copy_whole(rewriter, inst);
                }
            }
            _ => rewriter.copy(inst, self),
        }
        for &result in inst.results.iter().filter(|&&result| self.facts.shadowed_early.has(result))
        {
            if is_view(inst) {
                self.shadows.follow(rewriter, inst);
            } else {
                let array = rewriter.value(result);
                self.shadows.made.insert(result, zeros_for(&mut rewriter.builder, array));
            }
        }
    }
}

/// Copies a parallel loop, and instruments it to measure how large an iteration's tape must be, and to fill its tables.
struct Measure<'a, 'f> {
    facts: &'a Facts<'f>,
    plan: &'a Plan,
    is_repeated: bool,
    /// For each counted region, a variable with the maximum over all iterations. `counters` has the
    /// current iteration's count.
    capacities: FxHashMap<ScopeId, Value>,
    counters: FxHashMap<ScopeId, Value>,
    forall: &'f Inst,
    tables: FxHashMap<Value, Value>,
}

impl<'f> Rewrite<'f> for Measure<'_, 'f> {
    fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        if Run::of(self.facts, self.plan, inst, self.is_repeated).rewrites(rewriter, inst)
            || inst.op == Op::Derivative(DerivativeOp::Checkpoint)
        {
            return;
        }
        rewriter.copy_with(inst.op.clone(), inst, |rewriter, region| {
            let scope = self.facts.structure.id(region);
            let mut counted = self.plan.counted(self.facts, scope);
            counted.retain(|trip| self.capacities.contains_key(trip));
            self.counters.extend(
                counted.iter().map(|&trip| {
                    (trip, rewriter.builder.variable("a count of trips", Type::INDEX))
                }),
            );
            if let Some(&counter) = self.counters.get(&scope) {
                count(&mut rewriter.builder, counter, BinaryOp::Add);
            }
            let yields = rewriter.contents(region, self);
            for trip in counted {
                let runs = rewriter.builder.get(self.counters[&trip]);
                rewriter.builder.update(self.capacities[&trip], BinaryOp::Max, Mode::Plain, runs);
            }
            yields
        });
        for (result, &table) in
            inst.results.iter().filter_map(|result| self.tables.get_key_value(result))
        {
            let iteration: Vec<Value> =
                self.forall.axes().map(|[index, ..]| rewriter.value(index)).collect();
            let value = rewriter.value(*result);
            stored::store(&mut rewriter.builder, table, &iteration, value);
        }
    }
}
