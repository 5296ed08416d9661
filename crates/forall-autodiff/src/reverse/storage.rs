//! Where one iteration keeps values, from its replay to its mirror.

use std::collections::BTreeMap;

use forall_ir::{ArrayType, BinaryOp, Builder, CompareOp, Message, Mode, Op, Type, Value};
use rustc_hash::FxHashMap;

use super::facts::Facts;
use super::plan::{Key, Plan};
use crate::structure::ScopeId;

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
    pub fn put(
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
