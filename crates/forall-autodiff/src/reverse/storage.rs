//! The private tape of one iteration of a parallel loop, which carries values from its replay to
//! its adjoint.

use std::collections::BTreeMap;

use forall_ir::{ArrayType, BinaryOp, Builder, CompareOp, Message, Mode, Op, Type, Value};
use rustc_hash::FxHashMap;

use super::facts::Facts;
use super::plan::{Key, Plan};
use crate::structure::ScopeId;

/// A value that is taped inside a serial loop gets a scratch array, with an element for each trip.
/// Any other value gets a variable.
#[derive(Default)]
pub struct Storage {
    places: FxHashMap<Key, Value>,
    /// For each loop region: the variable that counts its executions, and the capacity of its
    /// arrays.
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

    /// Tapes the values that `scope` keeps. `trip` is the region of the innermost serial loop
    /// around `scope`, which may be `scope` itself.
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

/// Increments or decrements the variable `counter`.
pub fn count(builder: &mut Builder, counter: Value, op: BinaryOp) {
    let one = builder.index(1);
    builder.update(counter, op, Mode::Plain, one);
}
