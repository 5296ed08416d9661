//! How often a counted loop must *poll*: ask whether an earlier iteration has panicked on another thread.
//!
//! Plain Rust would never have come to the loop then, so its bounds may be nonsense, such as `0..u64::MAX`.
//! Most loops need not poll. They are short, or they step through an array and so end with it.

use rustc_hash::FxHashMap;

use super::{Affine, Definitions};
use crate::{Function, Inst, Op, Region, Type, Value};

/// The trips between two polls, in a loop of `Pace::Stretches`.
pub const STRETCH: u128 = 1 << 12;
/// A loop that makes no more trips, with those of its inner loops, is soon over.
const FEW_TRIPS: u128 = 1 << 22;
/// The trips assumed for a loop that steps through an array. One is soon over, but not one inside another.
const ARRAY_TRIPS: u128 = 1 << 12;
/// A trip with more inner trips costs far more than a poll.
const LIGHT_TRIP: u128 = 1 << 6;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pace {
    /// It never polls.
    Free,
    EachTrip,
    /// Once in `STRETCH` trips. The loop is split in two, so that the inner one has no poll.
    Stretches,
}

/// By the index of a `For` or of an axis of a `Forall`, and by the counter of a `While`. By default, those with an index are free.
#[derive(Default)]
pub struct Paces(FxHashMap<Value, Pace>);

impl Paces {
    /// All are free if nothing can panic.
    pub fn new(function: &Function) -> Self {
        let mut paces = Self::default();
        if function.body.any(&|inst| inst.op.can_panic()) {
            paces.add(&Affine::new(&Definitions::new(function)), &function.body);
        }
        paces
    }

    pub fn of(&self, index: Value) -> Pace {
        self.0.get(&index).copied().unwrap_or(Pace::Free)
    }

    /// Whether `inst` is a loop that must poll.
    pub fn may_be_endless(&self, inst: &Inst) -> bool {
        match inst.op {
            Op::While => !inst.regions[1].params.iter().any(|param| self.0.contains_key(param)),
            _ => inst.axes().any(|[index, ..]| self.of(index) != Pace::Free),
        }
    }

    /// Returns the most trips that a loop in `region` makes without polling.
    fn add(&mut self, affine: &Affine, region: &Region) -> u128 {
        let mut most = 1;
        for inst in &region.body {
            let inner = inst.regions.iter().map(|inner| self.add(affine, inner));
            let mut trips = inner.max().unwrap_or(1);
            if inst.op == Op::While {
                let all = trips.saturating_mul(ARRAY_TRIPS);
                let counter = array_counter(affine, inst).filter(|_| all <= FEW_TRIPS);
                self.0.extend(counter.map(|counter| (counter, Pace::Free)));
                trips = if counter.is_some() { all } else { 1 };
            }
            for axis in inst.axes().collect::<Vec<_>>().into_iter().rev() {
                let pace;
                (pace, trips) = match trips.saturating_mul(most_trips(affine, inst, axis)) {
                    all if all <= FEW_TRIPS => (Pace::Free, all),
                    _ if trips > LIGHT_TRIP => (Pace::EachTrip, 1),
                    _ => (Pace::Stretches, trips * STRETCH),
                };
                self.0.insert(axis[0], pace);
            }
            most = most.max(trips);
        }
        most
    }
}

/// Whether each axis of a counted loop is short or steps through an array, whatever its bounds are.
pub fn is_bounded(affine: &Affine, inst: &Inst) -> bool {
    inst.axes().all(|axis| most_trips(affine, inst, axis) <= FEW_TRIPS)
}

fn most_trips(affine: &Affine, inst: &Inst, [index, start, end]: [Value; 3]) -> u128 {
    let values = &affine.definitions.function.values;
    let scalar = values.scalar(index);
    let [start, end] = [
        values.constant(start).unwrap_or(scalar.min()),
        values.constant(end).unwrap_or(scalar.max()),
    ];
    let span = (end.as_i128().wrapping_sub(start.as_i128()) as u128).saturating_add(1);
    if steps_through_array(affine, inst, index) { span.min(ARRAY_TRIPS) } else { span }
}

/// What a `While` counts up while it steps through an array, as a search does.
fn array_counter(affine: &Affine, inst: &Inst) -> Option<Value> {
    let (test, body) = (&inst.regions[0], &inst.regions[1]);
    let counts = |&k: &usize| {
        let counter = body.params[k];
        *affine.definitions.function.values.ty(counter) == Type::INDEX
            && test.yields[k + 1] == test.params[k]
            && affine.distance(counter, body.yields[k]) == Some(1)
            && steps_through_array(affine, inst, counter)
    };
    (0..body.params.len()).find(counts).map(|k| body.params[k])
}

fn steps_through_array(affine: &Affine, inst: &Inst, index: Value) -> bool {
    let inside = inst.inner_values();
    let is_fixed = |atom: Value| !inside.contains(&atom) || inst.axes().any(|axis| axis[0] == atom);
    let moves = |&position: &Value| {
        let form = affine.form(position);
        let is_widened =
            |atom| matches!(affine.definitions.op(atom), Some((Op::Cast, &[a])) if a == index);
        let (own, others): (Vec<Value>, _) =
            form.keys().partition(|&atom| atom == index || is_widened(atom));
        own.len() == 1 && others.into_iter().all(is_fixed)
    };
    let body = &inst.regions[inst.regions.len() - 1].body;
    body.iter().filter_map(Inst::access).any(|(.., indices)| indices.iter().any(moves))
}
