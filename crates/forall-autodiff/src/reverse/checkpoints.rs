//! Binomial checkpointing of a serial loop, after Griewank and Walther's *revolve*. It trades
//! recomputation for a tape that does not grow with the number of steps.
//!
//! ```text
//! for k in 0..n { tape step(k) }         push(state); for k in 0..n { step(k) }
//! for k in (0..n).rev() {          =>    for k in (0..n).rev() {
//!     adjoint(k)                             pop the latest state
//! }                                          run on to step k, pushing some states
//!                                            tape step(k); adjoint(k)
//!                                        }
//! ```
//!
//! A saved state holds everything that a step changes, so a step that runs again from it computes
//! the same values. Its side effects are suppressed (see `runs`). States are used in last-in,
//! first-out order, so they are stored on the tape.

use forall_ir::{
    BinaryOp, Builder, CompareOp, Inst, Op, Rewriter, Service, Shared, TapeSite, Type, Value,
};

use super::adjoints::{Carried, flowing, index_of_trip};
use super::facts::Facts;
use super::frames::Reverser;
use super::plan::Key;
use super::storage::count;
use super::sweep::ForwardSweep;
use crate::arrays::{add_into, clear, domain, duplicate, require_domain};
use crate::partials::Primals;

/// The layout of a checkpoint. A record holds the number of the next step, the loop-carried values,
/// their shadows, and the outer arrays that the loop writes.
#[derive(Clone)]
pub struct State {
    site: Shared<TapeSite>,
    types: Vec<Type>,
    /// The positions of the carried handles whose shadows are carried too.
    shadowed: Vec<usize>,
    written: Vec<Value>,
}

impl State {
    fn new(facts: &Facts, inst: &Inst) -> Self {
        let structure = &facts.structure;
        let mut written = inst.free_values(&facts.function.values);
        written.retain(|&value| {
            structure.writes.iter().any(|&(write, handle)| {
                structure.contains(inst, write) && structure.aliases.may_alias(handle, value)
            })
        });
        let shadowed: Vec<usize> = (0..inst.results.len())
            .filter(|&k| facts.shadowed_early.has(inst.results[k]))
            .collect();
        let keys = (inst.results.iter().copied().map(Key::Primal))
            .chain(shadowed.iter().map(|&k| Key::Shadow(inst.results[k])))
            .chain(written.iter().copied().map(Key::Primal));
        let each = keys.map(|key| {
            (facts.type_of(key), matches!(key, Key::Primal(value) if facts.is_array(value)))
        });
        let (types, copies) = [(Type::INDEX, false)].into_iter().chain(each).unzip();
        Self { site: Shared::new(TapeSite { copies }), types, shadowed, written }
    }

    /// Assembles the record for step `at`. The carried values are those at the end of `list`.
    fn record(
        &self,
        sweep: &ForwardSweep,
        rewriter: &mut Rewriter,
        inst: &Inst,
        at: Value,
        list: &[Value],
    ) -> Vec<Value> {
        let mut record = vec![at];
        record.extend(rewriter.values(&list[list.len() - inst.results.len()..]));
        record.extend(
            self.shadowed.iter().map(|&k| sweep.shadows.of(rewriter, flowing(inst, list, k))),
        );
        record.extend(rewriter.values(&self.written));
        record
    }

    pub fn push_initial(&self, sweep: &ForwardSweep, rewriter: &mut Rewriter, inst: &Inst) {
        let zero = rewriter.builder.index(0);
        let record = self.record(sweep, rewriter, inst, zero, &inst.args);
        rewriter.builder.effect(Op::Push(self.site.clone()), &record);
    }

    fn pop(&self, builder: &mut Builder) -> Vec<Value> {
        builder.emit(Op::Pop(self.site.clone()), &[], &self.types).to_vec()
    }

    fn shadows<'r>(&self, record: &'r [Value]) -> &'r [Value] {
        &record[record.len() - self.written.len() - self.shadowed.len()..][..self.shadowed.len()]
    }

    /// Emits one step that starts from `record`, and returns the record after it.
    fn step<'f>(
        &self,
        sweep: &mut ForwardSweep<'_, 'f>,
        rewriter: &mut Rewriter<'f>,
        inst: &'f Inst,
        start: Option<Value>,
        mut record: Vec<Value>,
    ) -> Vec<Value> {
        let at = record[0];
        rewriter.bind(&self.written, &record[record.len() - self.written.len()..]);
        if let Some(start) = start {
            let index = index_of_trip(&mut rewriter.builder, start, at);
            rewriter.bind(&inst.regions[0].params, &[index]);
        }
        let next = rewriter.builder.binary_with(BinaryOp::Add, at, 1);
        for region in &inst.regions {
            rewriter.bind(&region.params[region.params.len() - inst.results.len()..], &record[1..]);
            sweep.shadows.made.extend(
                self.shadowed
                    .iter()
                    .map(|&k| flowing(inst, &region.params, k))
                    .zip(self.shadows(&record).iter().copied()),
            );
            sweep.run(rewriter, region);
            record = self.record(sweep, rewriter, inst, next, &region.yields);
        }
        rewriter.locate(inst);
        record
    }
}

impl<'f> Reverser<'_, 'f> {
    pub fn reverse_checkpointed(
        &mut self,
        inst: &'f Inst,
        trips: Value,
        snapshots: Value,
        carried: &Carried,
    ) {
        let facts = self.facts;
        let body = self.facts.structure.body_of(inst);
        let state = self.plan.states.entry(body).or_insert_with(|| State::new(facts, inst)).clone();
        let snapshots = self.primal(snapshots);
        let start = (inst.op != Op::While).then(|| self.primal(inst.args[0]));
        let mut inputs = Vec::new();
        let mut shadows = Vec::new();
        for value in inst.free_values(&facts.function.values) {
            shadows.extend(
                facts.shadowed_early.has(value).then(|| (value, self.get(Key::Shadow(value)))),
            );
            match facts.is_array(value) {
                true if state.written.contains(&value) => {}
                true => inputs.push((value, self.original_array(inst, value, false))),
                false => inputs.push((value, self.primal(value))),
            }
        }
        // An array that a step allocates gets a new shadow each time the step runs, so cotangents
        // must be moved from one run's shadow to the next.
        let is_remade = |&k: &usize| {
            facts
                .structure
                .aliases
                .origins(inst.results[k])
                .any(|origin| facts.structure.defines(inst, origin))
        };
        let held = state.shadowed.iter().any(is_remade).then(|| {
            let last = self.get_all(state.shadowed.iter().map(|&k| Key::Shadow(inst.results[k])));
            last.into_iter().map(|shadow| self.builder().variable_of(shadow)).collect::<Vec<_>>()
        });
        let one = self.builder().index(1);
        let stored = self.builder().variable_of(one);

        self.count_down(trips, |this, trip| {
            this.enter(body);
            if !this.is_planning {
                let mut sweep = ForwardSweep::new(facts, &this.plan, true);
                let rewriter = &mut this.rewriter;
                inputs.iter().for_each(|&(old, new)| rewriter.bind(&[old], &[new]));
                sweep.shadows.made.extend(shadows);
                let before = Schedule { state: &state, inst, start, snapshots, stored }
                    .run_to(trip, &mut sweep, rewriter);
                sweep.records = true;
                let after = state.step(&mut sweep, rewriter, inst, start, before.clone());
                if let Some(held) = &held {
                    hand_over(
                        &mut rewriter.builder,
                        held,
                        state.shadows(&after),
                        state.shadows(&before),
                    );
                }
                let written = state
                    .written
                    .iter()
                    .copied()
                    .zip(before[before.len() - state.written.len()..].iter().copied());
                this.frame().values.extend(
                    inputs.into_iter().chain(written).map(|(old, new)| (Key::Primal(old), new)),
                );
            }
            this.reverse_region(inst, inst.regions.last().expect("a body"), carried, Some(trip));
            this.frames.pop();
        });
        let is_unused = self.builder().compare_with(CompareOp::Eq, trips, 0);
        self.builder().when(is_unused, |builder| drop(state.pop(builder)));
    }
}

/// Moves the cotangents from the shadows in the variables `held` into the shadows `after` a
/// recomputed step, which may be the same arrays. Then sets the variables to the shadows `before`
/// it.
fn hand_over(builder: &mut Builder, held: &[Value], after: &[Value], before: &[Value]) {
    let mut take = |&variable: &Value| {
        let shadow = builder.get(variable);
        let taken = duplicate(builder, shadow);
        clear(builder, shadow, true);
        taken
    };
    for (taken, &shadow) in held.iter().map(&mut take).collect::<Vec<_>>().into_iter().zip(after) {
        let wanted = domain(builder, taken);
        require_domain(
            builder,
            shadow,
            &wanted,
            "an array of a repeated step".to_owned(),
            "before, it had".to_owned(),
        );
        add_into(builder, shadow, taken);
    }
    held.iter().zip(before).for_each(|(&variable, &shadow)| builder.set(variable, shadow));
}

struct Schedule<'a, 'f> {
    state: &'a State,
    inst: &'f Inst,
    /// The first index of a `For`.
    start: Option<Value>,
    snapshots: Value,
    /// A variable with the number of checkpoints on the tape.
    stored: Value,
}

impl<'f> Schedule<'_, 'f> {
    /// Emits the recomputation up to step `goal`, and returns its record. Only checkpoints of
    /// earlier steps remain on the tape.
    fn run_to(
        &self,
        goal: Value,
        sweep: &mut ForwardSweep<'_, 'f>,
        rewriter: &mut Rewriter<'f>,
    ) -> Vec<Value> {
        let state = self.state;
        let builder = &mut rewriter.builder;
        sweep.records = false;
        let latest = state.pop(builder);
        count(builder, self.stored, BinaryOp::Sub);

        let record = builder.open(&state.types);
        let is_early = builder.compare(CompareOp::Lt, record[0], goal);
        let test = builder.close(&[&[is_early], &record[..]].concat());

        let record = builder.open(&state.types);
        builder.effect(Op::Push(state.site.clone()), &record);
        let stored = builder.get(self.stored);
        let gap = builder.sub(goal, record[0]);
        let room = builder.sub(self.snapshots, stored);
        count(builder, self.stored, BinaryOp::Add);
        let stride =
            builder.value(Op::Service(Service::CheckpointStride), &[gap, room], Type::INDEX);

        let params = builder.open(&[&[Type::INDEX], &state.types[..]].concat());
        let next = state.step(sweep, rewriter, self.inst, self.start, params[1..].to_vec());
        let builder = &mut rewriter.builder;
        let step = builder.close(&next);
        let zero = builder.index(0);
        let advanced = builder.append(
            Op::For { inclusive: false },
            &[&[zero, stride], &record[..]].concat(),
            vec![step],
            &state.types,
        );
        let body = builder.close(&advanced);
        builder.append(Op::While, &latest, vec![test, body], &state.types).to_vec()
    }
}
