//! Emits the replay of one iteration of a parallel loop: the instructions of its `Slice`, and the
//! writes to the iteration's tape.
//!
//! ```text
//! check j < n                      for k in 0..m {
//! for k in 0..m { t = t * x[j] }  =>   tape[k] = t; t = t * x[j]
//! y[i] = t                         }
//! ```
//!
//! Checks can be omitted because the forward sweep has passed them on the same values. The
//! exception is a slice whose path a race could change (`Slice::is_checked`).

use forall_ir::{BinaryOp, Inst, Op, Rewrite, Rewriter, Type, Value};
use rustc_hash::FxHashMap;

use super::facts::Facts;
use super::frames::{from_corner, unchecked};
use super::plan::{Key, Plan};
use super::runs::Run;
use super::slice::Slice;
use super::storage::{Storage, count};
use super::stored;
use crate::structure::ScopeId;

pub struct Replay<'a, 'f> {
    facts: &'a Facts<'f>,
    plan: &'a Plan,
    iteration: ScopeId,
    slice: &'a Slice,
    storage: &'a Storage,
    corners: FxHashMap<Value, Vec<Value>>,
    /// For each result that is `stored`.
    tables: FxHashMap<Value, Value>,
    /// For the body of each `While`, the variable that counts its trips.
    trips: FxHashMap<ScopeId, Value>,
}

impl<'a, 'f> Replay<'a, 'f> {
    /// Emits the replay, and returns the values that the body's own region keeps. The slice's
    /// inputs and the loop's indices must be bound.
    pub fn run(
        rewriter: &mut Rewriter<'f>,
        facts: &'a Facts<'f>,
        plan: &'a Plan,
        iteration: ScopeId,
        storage: &'a Storage,
        (corners, tables): (FxHashMap<Value, Vec<Value>>, FxHashMap<Value, Value>),
    ) -> Vec<Value> {
        let mut replay = Self {
            facts,
            plan,
            iteration,
            slice: &plan.slices[&iteration],
            storage,
            corners,
            tables,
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

    fn stored_loop(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        let (mut args, table) = (rewriter.values(&inst.args), self.tables[&inst.results[0]]);
        args[1] = stored::replayed_end(&mut rewriter.builder, table, [args[0], args[1]]);
        let body = rewriter.region(&inst.regions[0], self);
        rewriter.locate(inst);
        let types = rewriter.old.values.types(&inst.results);
        let replayed = rewriter.builder.append(inst.op.clone(), &args, vec![body], &types);
        let forall = self.facts.structure.scopes[self.iteration].owner.expect("a parallel loop");
        let iteration: Vec<Value> =
            forall.axes().map(|[index, ..]| rewriter.value(index)).collect();
        for (result, replayed) in inst.results.iter().zip(replayed) {
            let value =
                stored::load(&mut rewriter.builder, self.tables[result], &iteration, replayed);
            rewriter.bind(&[*result], &[value]);
        }
    }

    /// Copies a branch or a loop. Carried values outside the slice are bound to zero, and dead code
    /// elimination removes them.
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
        if inst.results.iter().any(|result| self.tables.contains_key(result)) {
            return self.stored_loop(rewriter, inst);
        }
        if inst.op == Op::While {
            self.trips.insert(body, rewriter.builder.variable("a count of trips", Type::INDEX));
        }
        rewriter.copy_with(inst.op.clone(), inst, |rewriter, region| {
            let yields = rewriter.contents(region, self);
            let scope = structure.id(region);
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
        if Run::Again.rewrites(rewriter, inst) {
            return;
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
