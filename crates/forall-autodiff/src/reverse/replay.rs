//! Runs again, in one iteration, just what its mirror needs.

use std::collections::BTreeMap;

use forall_ir::analysis::InstId;
use forall_ir::{
    ArrayType, BinaryOp, Builder, CompareOp, Inst, Message, Mode, Op, Rewrite, Rewriter, Type,
    Value,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::facts::Facts;
use super::frames::{from_corner, unchecked};
use super::plan::{Key, Plan};
use crate::structure::{ScopeId, controls};

/// The part of a parallel loop's body that some of its values depend on.
pub struct Slice {
    insts: FxHashSet<InstId>,
    /// The outer values that it uses.
    pub inputs: Vec<Value>,
    /// Whether a race could send it another way than the forward sweep, so that it needs its checks.
    is_checked: bool,
}

struct Slicer<'a, 'f> {
    facts: &'a Facts<'f>,
    forall: &'f Inst,
    slice: Slice,
    seen: FxHashSet<Value>,
    pending: Vec<Value>,
}

impl Slice {
    pub fn new<'f>(facts: &Facts<'f>, forall: &'f Inst, kept: Vec<Key>) -> Self {
        let slice = Self { insts: FxHashSet::default(), inputs: Vec::new(), is_checked: false };
        let mut slicer =
            Slicer { facts, forall, slice, seen: FxHashSet::default(), pending: Vec::new() };
        for key in kept {
            match key {
                Key::Primal(value) => {
                    slicer.pending.push(value);
                    slicer.fill(value);
                }
                Key::Trips(body) => slicer.add(facts.structure.scopes[body].owner.expect("a loop")),
                _ => unreachable!("an iteration cannot keep {key:?}"),
            }
        }
        while let Some(value) = slicer.pending.pop() {
            slicer.need(value);
        }
        slicer.slice
    }

    pub fn has(&self, inst: &Inst) -> bool {
        self.insts.contains(&InstId::of(inst))
    }
}

impl<'f> Slicer<'_, 'f> {
    fn add(&mut self, inst: &'f Inst) {
        let around = self.facts.structure.around(inst);
        for each in
            [inst].into_iter().chain(around).take_while(|each| !std::ptr::eq(*each, self.forall))
        {
            if self.slice.insts.insert(InstId::of(each)) {
                self.pending.extend(if each.regions.is_empty() {
                    &each.args
                } else {
                    controls(each)
                });
            }
        }
    }

    /// The mirror reads an iteration's own array as the replay leaves it, so that must make all its writes.
    fn fill(&mut self, array: Value) {
        let (structure, forall) = (&self.facts.structure, self.forall);
        if !self.facts.is_array(array) || !structure.is_private(array, forall) {
            return;
        }
        for &(write, handle) in &structure.writes {
            if structure.contains(forall, write) && structure.may_alias_in(forall, array, handle) {
                self.add(write);
            }
        }
    }

    fn need(&mut self, value: Value) {
        let (facts, structure) = (self.facts, &self.facts.structure);
        if facts.function.values.constant(value).is_some() || !self.seen.insert(value) {
            return;
        }
        if !structure.defines(self.forall, value) {
            return self.slice.inputs.push(value);
        }
        let maker = structure.maker(value).expect("it is in the loop");
        self.add(maker);
        self.pending.extend(structure.operands(value));
        structure.reductions_into(value).into_iter().for_each(|reduce| self.add(reduce));
        let Some((array, ..)) = maker.access() else {
            return;
        };
        let (forall, root) = (self.forall, structure.body_of(self.forall));
        for &(write, handle) in &structure.writes {
            if !structure.contains(forall, write) || !structure.may_alias_in(forall, array, handle)
            {
                continue;
            }
            if facts.may_follow(maker, array, write, root) {
                self.add(write);
            }
            let may_race = structure
                .foralls_around(write)
                .next()
                .is_some_and(|each| !structure.is_private(array, each));
            if may_race
                && facts.steering.contains(&value)
                && !std::mem::replace(&mut self.slice.is_checked, true)
            {
                forall.walk(&mut |inst| {
                    if matches!(inst.op, Op::Check(_)) {
                        self.add(inst);
                    }
                });
            }
        }
    }
}

/// The tape of one iteration. What a loop keeps has scratch memory, with a place for each run of
/// its region, and anything else has a variable.
#[derive(Default)]
pub struct Storage {
    places: FxHashMap<Key, Value>,
    /// For a loop's region: the variable that counts its runs, and how many there is room for.
    counters: FxHashMap<ScopeId, [Value; 2]>,
}

impl Storage {
    pub fn new(
        builder: &mut Builder,
        facts: &Facts,
        plan: &Plan,
        iteration: ScopeId,
        capacities: &BTreeMap<ScopeId, Value>,
    ) -> Self {
        let counters = capacities
            .iter()
            .map(|(&trip, &capacity)| {
                (trip, [builder.variable("a count of trips", Type::INDEX), capacity])
            })
            .collect();
        let mut places = FxHashMap::default();
        for scope in plan.keeping(facts, iteration) {
            for &key in &plan.records[scope].kept {
                let ty = facts.type_of(key);
                let place = match facts.trip_of(scope) {
                    Some(trip) => builder.value(
                        Op::Scratch,
                        &[capacities[&trip]],
                        ArrayType::of(ty.scalar().expect("no handle is kept here"), 1).into(),
                    ),
                    None => builder.variable("a kept value", ty),
                };
                places.insert(key, place);
            }
        }
        Self { places, counters }
    }

    /// `trip` is the region of the loop that `scope` is, or stands in.
    fn put(
        &self,
        builder: &mut Builder,
        scope: ScopeId,
        trip: Option<ScopeId>,
        kept: &[(Key, Value)],
        is_checked: bool,
    ) {
        let Some(&[counter, capacity]) = trip.and_then(|trip| self.counters.get(&trip)) else {
            return kept.iter().for_each(|(key, value)| builder.set(self.places[key], *value));
        };
        let at = builder.get(counter);
        if is_checked {
            let fits = builder.compare(CompareOp::Lt, at, capacity);
            builder.check(fits, Message::fixed("this loop ran longer for the derivative than before it, so its iterations race"), &[]);
        }
        kept.iter().for_each(|(key, value)| builder.store(self.places[key], 0, &[at], *value));
        if trip == Some(scope) {
            count(builder, counter, BinaryOp::Add);
        }
    }

    pub fn take(
        &self,
        builder: &mut Builder,
        scope: ScopeId,
        trip: Option<ScopeId>,
        kept: &[Key],
    ) -> Vec<Value> {
        let Some(&[counter, _]) = trip.and_then(|trip| self.counters.get(&trip)) else {
            return kept.iter().map(|key| builder.get(self.places[key])).collect();
        };
        if trip == Some(scope) {
            count(builder, counter, BinaryOp::Sub);
        }
        let at = builder.get(counter);
        kept.iter().map(|key| builder.load(self.places[key], 0, &[at])).collect()
    }
}

/// Adds or subtracts 1.
pub fn count(builder: &mut Builder, counter: Value, op: BinaryOp) {
    let one = builder.index(1);
    builder.update(counter, op, Mode::Plain, one);
}

pub struct Replay<'a, 'f> {
    facts: &'a Facts<'f>,
    plan: &'a Plan,
    iteration: ScopeId,
    slice: &'a Slice,
    storage: &'a Storage,
    corners: FxHashMap<Value, Vec<Value>>,
    /// The variable that counts the trips of each `While`, by its body.
    trips: FxHashMap<ScopeId, Value>,
}

impl<'a, 'f> Replay<'a, 'f> {
    /// The slice's inputs and the loop's indices are bound. Returns what the body itself keeps.
    pub fn run(
        rewriter: &mut Rewriter<'f>,
        facts: &'a Facts<'f>,
        plan: &'a Plan,
        iteration: ScopeId,
        storage: &'a Storage,
        corners: FxHashMap<Value, Vec<Value>>,
    ) -> Vec<Value> {
        let mut replay = Self {
            facts,
            plan,
            iteration,
            slice: &plan.slices[&iteration],
            storage,
            corners,
            trips: FxHashMap::default(),
        };
        rewriter.contents(facts.structure.scopes[iteration].region, &mut replay);
        replay.kept(rewriter, iteration).into_iter().map(|(_, value)| value).collect()
    }

    fn kept(&self, rewriter: &mut Rewriter, scope: ScopeId) -> Vec<(Key, Value)> {
        let value = |&key: &Key| match key {
            Key::Primal(old) => (key, rewriter.value(old)),
            Key::Trips(body) => (key, rewriter.builder.get(self.trips[&body])),
            _ => unreachable!("an iteration cannot keep {key:?}"),
        };
        self.plan.records[scope].kept.iter().map(value).collect()
    }

    /// What flows through `inst` and is not needed gets zeros, and is dead code.
    fn control_flow(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        let structure = &self.facts.structure;
        let flowing = inst.args.iter().chain(inst.regions.iter().flat_map(|region| &region.yields));
        for &value in flowing {
            let is_outer = !structure.is_within(structure.home(value), self.iteration);
            if is_outer && !self.slice.inputs.contains(&value) {
                rewriter.bind_zeros(&[value]);
            }
        }
        let body = structure.body_of(inst);
        if inst.op == Op::While {
            self.trips.insert(body, rewriter.builder.variable("a count of trips", Type::INDEX));
        }
        rewriter.copy_with(inst.op.clone(), inst, |rewriter, region| {
            let (yields, scope) = (rewriter.contents(region, self), structure.id(region));
            if let Some(&trips) = self.trips.get(&scope) {
                count(&mut rewriter.builder, trips, BinaryOp::Add);
            }
            if structure.iteration_of(scope) == Some(self.iteration) {
                let kept = self.kept(rewriter, scope);
                self.storage.put(
                    &mut rewriter.builder,
                    scope,
                    self.facts.trip_of(scope),
                    &kept,
                    self.slice.is_checked,
                );
            }
            yields
        });
    }
}

impl<'f> Rewrite<'f> for Replay<'_, 'f> {
    fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        if !self.slice.has(inst) {
            return rewriter.bind_zeros(&inst.results);
        }
        if !inst.regions.is_empty() {
            return self.control_flow(rewriter, inst);
        }
        let mut args = rewriter.values(&inst.args);
        if let Some(corner) = inst.args.first().and_then(|array| self.corners.get(array)) {
            from_corner(&mut rewriter.builder, &mut args, corner);
        }
        let results = rewriter.builder.emit(
            unchecked(&inst.op),
            &args,
            &rewriter.old.values.types(&inst.results),
        );
        rewriter.bind(&inst.results, &results);
    }
}
