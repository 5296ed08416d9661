//! Emits a *dry run* of a slice: a copy without visible effects, which records why it stops instead
//! of panicking.
//!
//! ```text
//! check i < len                  if stop == RUNNING && !(i < len) { stop = FAILED }
//! a = load x[i]            =>    a = if stop == RUNNING { load x[i] } else { 0 }
//! b = foreign prime(k)           if stop == RUNNING && status == PENDING { stop = FIRST_CALL }
//! ```
//!
//! Up to its stop, a dry run computes what the original would. It cannot be observed, because the
//! outer arrays that it writes are privatized. After a stop its values are meaningless, but it is
//! still safe: accesses that need a check are skipped, and loops make no more trips.

use rustc_hash::FxHashMap;

use super::site::{PENDING, SUCCEEDED};
use super::slice::Slice;
use super::tables::fixed_offset;
use crate::analysis::InstId;
use crate::analysis::structure::Structure;
use crate::passes::launch_invariants::{Invariants, Lifted};
use crate::{
    Accumulation, BinaryOp, Builder, CompareOp, Inst, Mode, Op, Rewrite, Rewriter, Type, Value,
    ValueList,
};

/// The values of the `stop` variable, a `u64` that says why an iteration has stopped.
pub const RUNNING: usize = 0;
pub const FAILED: usize = 1;
pub const OUT_OF_TRIPS: usize = 2;
pub const OUT_OF_DOMAIN: usize = 3;
/// The stop `FIRST_CALL + k` means that the iteration has reached call `k`, which has not run yet.
pub const FIRST_CALL: usize = 4;

/// For each host call: its stop, and the new values of its results followed by its status.
#[derive(Default)]
pub struct Outcomes(FxHashMap<InstId, (usize, ValueList)>);

impl Outcomes {
    /// Records the outcome of `call`. Calls are numbered in the order in which they are added.
    pub fn add(
        &mut self,
        builder: &mut Builder,
        invariants: &mut Invariants,
        call: &Inst,
        values: ValueList,
    ) {
        let is_valid =
            builder.compare_with(CompareOp::Eq, values[values.len() - 1], SUCCEEDED.into());
        for (&result, &value) in call.results.iter().zip(&values) {
            invariants.lifted.insert(result, Lifted { value, is_valid });
        }
        self.0.insert(InstId::of(call), (FIRST_CALL + self.len(), values));
    }

    pub fn of(&self, call: &Inst) -> Option<&[Value]> {
        self.0.get(&InstId::of(call)).map(|(_, values)| &values[..])
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }
}

/// What a dry run needs from ahead of the loop: the lengths of its scratch arrays, and private
/// copies of the outer arrays that it writes.
pub struct Privatized {
    lens: FxHashMap<InstId, Value>,
    /// Each old handle that is now bound to a private copy, with its previous binding.
    originals: Vec<(Value, Value)>,
}

impl Privatized {
    pub fn new<'f>(
        rewriter: &mut Rewriter<'f>,
        invariants: &Invariants<'_, 'f>,
        slice: &Slice<'f>,
    ) -> Self {
        let mut lens = FxHashMap::default();
        let mut originals = Vec::new();
        for &inst in slice.insts().iter().filter(|inst| inst.op == Op::Scratch) {
            // A length that varies between iterations is refused by a later pass, so any value will
            // do.
            let len = invariants.scratch_len(rewriter, inst);
            lens.insert(InstId::of(inst), len.unwrap_or_else(|| rewriter.builder.index(0)));
        }
        let written: Vec<Value> =
            slice.insts().iter().filter_map(|each| each.written_array()).collect();
        let aliases = &invariants.structure.aliases;
        let values = &rewriter.old.values;
        for array in invariants.forall.free_values(values) {
            if written
                .iter()
                .any(|&each| aliases.may_alias_in_loop(&invariants.inside, array, each))
            {
                let original = rewriter.value(array);
                let copy =
                    rewriter.builder.value(Op::Duplicate, &[original], values.ty(array).clone());
                rewriter.bind(&[array], &[copy]);
                originals.push((array, original));
            }
        }
        Self { lens, originals }
    }

    /// Binds the privatized handles to the original arrays again.
    pub fn restore_bindings(self, rewriter: &mut Rewriter) {
        self.originals
            .into_iter()
            .for_each(|(array, original)| rewriter.bind(&[array], &[original]));
    }
}

pub struct DryRun<'a, 'f> {
    pub structure: &'a Structure<'f>,
    pub slice: &'a Slice<'f>,
    pub privatized: &'a Privatized,
    pub outcomes: &'a Outcomes,
    /// The variable that says why the iteration has stopped.
    pub stop: Value,
    /// The limit on the trips of each execution of a loop, if any.
    pub most_trips: Option<Value>,
}

impl<'f> Rewrite<'f> for DryRun<'_, 'f> {
    fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        if !self.slice.has(inst) {
            return rewriter.bind_zeros(&inst.results);
        }
        let mut args = rewriter.values(&inst.args);
        let types = rewriter.old.values.types(&inst.results);
        let builder = &mut rewriter.builder;
        let op = match inst.op {
            Op::Check(_) => {
                let fails = builder.not(args[0]);
                return self.stop_if(builder, fails, FAILED);
            }
            Op::Foreign(_) => return self.host_call(rewriter, inst),
            Op::Reduce(op, _) => return builder.update(args[0], op, Mode::Plain, args[1]),
            Op::ReduceLeast { .. } => {
                let (variables, terms) = args.split_at(args.len() / 2);
                return builder.contribute_serially(&inst.op, variables, terms);
            }
            Op::For { .. } | Op::Forall(_) => return self.counted_loop(rewriter, inst),
            Op::While => return self.while_loop(rewriter, inst),
            Op::If => return rewriter.copy(inst, self),
            Op::Binary(op, mode) => {
                if mode == Mode::Checked && !self.slice.is_proved(inst) {
                    let overflows = builder.overflows(op, args[0], args[1]);
                    self.stop_if(builder, overflows, FAILED);
                }
                Op::Binary(op, Mode::Plain)
            }
            Op::Accumulate(each) => Op::Accumulate(Accumulation { mode: Mode::Plain, ..each }),
            Op::Scratch => {
                args[0] = self.privatized.lens[&InstId::of(inst)];
                Op::Scratch
            }
            _ => inst.op.clone(),
        };
        let needs_checks = inst.access().is_some() && fixed_offset(self.structure, inst).is_none()
            || op.is_repeatable() && !builder.values.can_speculate(&op, &args);
        let runs = if needs_checks { self.is_running(builder) } else { builder.constant(true) };
        let results = builder.or_zeros(runs, |builder| builder.emit(op, &args, &types));
        rewriter.bind(&inst.results, &results);
    }
}

impl<'f> DryRun<'_, 'f> {
    pub fn is_running(&self, builder: &mut Builder) -> Value {
        let stop = builder.get(self.stop);
        builder.compare_with(CompareOp::Eq, stop, RUNNING as i128)
    }

    /// Stops the iteration if `condition` holds, unless it has already stopped.
    pub fn stop_if(&self, builder: &mut Builder, condition: Value, stop: usize) {
        let is_running = self.is_running(builder);
        let stops = builder.and(is_running, condition);
        let new = builder.index(stop);
        let old = builder.get(self.stop);
        let stop = builder.select(stops, new, old);
        builder.set(self.stop, stop);
    }

    fn host_call(&self, rewriter: &mut Rewriter<'f>, inst: &Inst) {
        let (stop, values) = &self.outcomes.0[&InstId::of(inst)];
        let builder = &mut rewriter.builder;
        let status = values[values.len() - 1];
        let is_pending = builder.compare_with(CompareOp::Eq, status, PENDING.into());
        self.stop_if(builder, is_pending, *stop);
        let has_failed = builder.compare_with(CompareOp::Ne, status, SUCCEEDED.into());
        self.stop_if(builder, has_failed, FAILED);
        rewriter.bind(&inst.results, values);
    }

    /// Emits a `While` that also ends as soon as the iteration stops.
    fn repeat(
        &mut self,
        rewriter: &mut Rewriter<'f>,
        test: impl FnOnce(&mut Self, &mut Rewriter<'f>) -> Value,
        body: impl FnOnce(&mut Self, &mut Rewriter<'f>),
    ) {
        let trips = rewriter.builder.variable("trips", Type::INDEX);
        rewriter.builder.open(&[]);
        let has_more = test(self, rewriter);
        let builder = &mut rewriter.builder;
        if let Some(most) = self.most_trips {
            let made = builder.get(trips);
            let is_spent = builder.compare(CompareOp::Eq, made, most);
            let is_cut = builder.and(has_more, is_spent);
            self.stop_if(builder, is_cut, OUT_OF_TRIPS);
        }
        let is_running = self.is_running(builder);
        let goes_on = builder.and(has_more, is_running);
        let test = builder.close(&[goes_on]);
        builder.open(&[]);
        let one = builder.index(1);
        builder.update(trips, BinaryOp::Add, Mode::Plain, one);
        body(self, rewriter);
        let body = rewriter.builder.close(&[]);
        rewriter.builder.append(Op::While, &[], vec![test, body], &[]);
    }

    fn while_loop(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        let state = variables(rewriter, &inst.args);
        let run = |this: &mut Self, rewriter: &mut Rewriter<'f>, k: usize| {
            bind_to_variables(rewriter, &inst.regions[k].params, &state);
            let yields = rewriter.contents(&inst.regions[k], this);
            rewriter.builder.set_all(&state, &yields[yields.len() - state.len()..]);
            yields
        };
        self.repeat(
            rewriter,
            |this, rewriter| run(this, rewriter, 0)[0],
            |this, rewriter| drop(run(this, rewriter, 1)),
        );
        bind_to_variables(rewriter, &inst.results, &state);
    }

    /// Emits a `For` or an inner `Forall`. The latter runs serially too, since the first stop in
    /// serial order is the one that counts.
    fn counted_loop(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        let axes: Vec<[Value; 3]> = inst.axes().collect();
        let state = variables(rewriter, &inst.args[2 * axes.len()..]);
        let has_trips = axes.iter().map(|axis| {
            let bounds = [axis[1], axis[2]].map(|bound| rewriter.value(bound));
            rewriter.builder.has_trips(bounds, inst.op == Op::For { inclusive: true })
        });
        let has_trips: Vec<Value> = has_trips.collect();
        let has_trips = rewriter.builder.all(has_trips);
        self.axes(rewriter, inst, &axes, has_trips, &state);
        bind_to_variables(rewriter, &inst.results, &state);
    }

    fn axes(
        &mut self,
        rewriter: &mut Rewriter<'f>,
        inst: &'f Inst,
        axes: &[[Value; 3]],
        has_trips: Value,
        state: &[Value],
    ) {
        let Some((&[index, start, end], inner)) = axes.split_first() else {
            let body = &inst.regions[0];
            let params = &body.params[body.params.len() - state.len()..];
            match inst.op {
                Op::Forall(_) => rewriter.bind(params, state),
                _ => bind_to_variables(rewriter, params, state),
            }
            let yields = rewriter.contents(body, self);
            return rewriter.builder.set_all(state, &yields);
        };
        let next = variables(rewriter, &[start])[0];
        let end = rewriter.value(end);
        let has_more = rewriter.builder.variable_of(has_trips);
        self.repeat(
            rewriter,
            |_, rewriter| rewriter.builder.get(has_more),
            |this, rewriter| {
                let builder = &mut rewriter.builder;
                let at = builder.get(next);
                let after = builder.binary_with(BinaryOp::Add, at, 1);
                let is_inclusive = inst.op == Op::For { inclusive: true };
                let more =
                    builder.compare(CompareOp::Ne, if is_inclusive { at } else { after }, end);
                builder.set_all(&[next, has_more], &[after, more]);
                rewriter.bind(&[index], &[at]);
                this.axes(rewriter, inst, inner, has_trips, state);
            },
        );
    }
}

/// Creates a variable for each old value, initialized to that value.
fn variables(rewriter: &mut Rewriter, initial: &[Value]) -> ValueList {
    rewriter.values(initial).into_iter().map(|each| rewriter.builder.variable_of(each)).collect()
}

fn bind_to_variables(rewriter: &mut Rewriter, old: &[Value], variables: &[Value]) {
    let values: ValueList = variables.iter().map(|&each| rewriter.builder.get(each)).collect();
    rewriter.bind(old, &values);
}
