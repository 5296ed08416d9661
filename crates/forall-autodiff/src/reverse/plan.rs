//! What each region keeps for its mirror, and what the mirror computes again.

use std::collections::BTreeSet;

use forall_ir::{Inst, Op, Shared, TapeSite, Type, Value};
use rustc_hash::FxHashMap;

use super::checkpoints::State;
use super::facts::{Facts, is_view};
use super::slice::Slice;
use crate::arrays::shadow_type;
use crate::structure::{ScopeId, TOP};

/// Something of the forward sweep that the reverse sweep asks for. It sorts after what it is made of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Key {
    /// How often the body of a `While` ran.
    Trips(ScopeId),
    /// The most runs of a loop's region in one iteration of the parallel loop around it.
    Capacity(ScopeId),
    /// A copy of an array, for the instruction at this position.
    Snapshot(usize, Value),
    /// A start or, after those, an extent.
    Domain(Value, usize),
    Primal(Value),
    Shadow(Value),
}

#[derive(Clone)]
pub struct Record {
    pub kept: Vec<Key>,
    pub recomputed: Vec<Key>,
    pub site: Shared<TapeSite>,
}

/// The arrays that an instruction needs copies of, for a replay or for a rule.
#[derive(Clone, Default)]
pub struct Snapshots {
    pub whole: Vec<Value>,
    /// Each has only the box of elements that a parallel loop can reach, and starts where that does.
    pub boxed: Vec<Value>,
}

pub struct Plan {
    /// By scope.
    pub records: Vec<Record>,
    /// By position.
    pub snapshots: FxHashMap<usize, Snapshots>,
    /// These two are by the body of a loop.
    pub slices: FxHashMap<ScopeId, Slice>,
    pub states: FxHashMap<ScopeId, State>,
}

impl Plan {
    pub fn new(facts: &Facts) -> Self {
        let empty = Record {
            kept: Vec::new(),
            recomputed: Vec::new(),
            site: Shared::new(TapeSite { copies: Vec::new() }),
        };
        Self {
            records: vec![empty; facts.structure.scopes.len()],
            snapshots: FxHashMap::default(),
            slices: FxHashMap::default(),
            states: FxHashMap::default(),
        }
    }

    /// The regions inside an iteration, and outside any inner parallel loop, that keep something.
    pub fn keeping<'a>(
        &'a self,
        facts: &'a Facts,
        iteration: ScopeId,
    ) -> impl Iterator<Item = ScopeId> + 'a {
        (iteration + 1..self.records.len()).filter(move |&scope| {
            !self.records[scope].kept.is_empty()
                && facts.structure.iteration_of(scope) == Some(iteration)
        })
    }

    /// The regions of serial loops whose runs an iteration counts, to have a place for what they keep.
    pub fn counted(&self, facts: &Facts, iteration: ScopeId) -> BTreeSet<ScopeId> {
        self.keeping(facts, iteration).filter_map(|scope| facts.trip_of(scope)).collect()
    }
}

impl Facts<'_> {
    /// The region of the innermost serial loop that has `scope`, in the same iteration.
    pub fn trip_of(&self, scope: ScopeId) -> Option<ScopeId> {
        let structure = &self.structure;
        let is_loop =
            |&each: &ScopeId| structure.scopes[each].owner.is_some_and(|owner| owner.op.is_loop());
        structure.outwards(scope).find(is_loop).filter(|&each| !structure.is_parallel_body(each))
    }

    pub fn home(&self, key: Key) -> ScopeId {
        let structure = &self.structure;
        let owner = |scope: ScopeId| structure.scopes[scope].owner.expect("it is a loop's");
        match key {
            Key::Trips(scope) => structure.scope_of(owner(scope)),
            Key::Capacity(scope) => structure
                .scope_of(structure.foralls_around(owner(scope)).last().expect("it is in one")),
            Key::Snapshot(position, _) => structure.scope_of(structure.insts[position]),
            Key::Domain(value, _) | Key::Primal(value) | Key::Shadow(value) => {
                structure.home(value)
            }
        }
    }

    pub fn type_of(&self, key: Key) -> Type {
        match key {
            Key::Trips(_) | Key::Capacity(_) | Key::Domain(..) => Type::INDEX,
            Key::Snapshot(_, value) | Key::Primal(value) => self.function.values.ty(value).clone(),
            Key::Shadow(value) => shadow_type(self.function.values.ty(value)),
        }
    }

    pub fn domain_keys(&self, array: Value) -> Vec<Key> {
        (0..2 * self.function.values.array(array).rank).map(|k| Key::Domain(array, k)).collect()
    }

    /// What the reverse sweep can compute `key` from. `None` if it must be kept.
    pub fn recipe(&self, key: Key) -> Option<Vec<Key>> {
        let (Key::Primal(value) | Key::Shadow(value)) = key else {
            return None;
        };
        let structure = &self.structure;
        let primals = |values: &[Value]| values.iter().copied().map(Key::Primal).collect();
        let mut keys: Vec<Key> = match (key, structure.definitions.inst(value)) {
            (Key::Shadow(_), Some(inst)) if is_view(inst) => inst
                .args
                .iter()
                .map(|&arg| if self.is_array(arg) { Key::Shadow(arg) } else { Key::Primal(arg) })
                .collect(),
            (Key::Shadow(_), Some(inst)) if matches!(inst.op, Op::Local(_) | Op::Scratch) => {
                primals(&inst.args)
            }
            (Key::Shadow(_), _) => {
                (!self.travelling.has(value)).then(|| self.domain_keys(value))?
            }
            (_, Some(inst)) => self.can_recompute(inst).then(|| primals(&inst.args))?,
            (_, None)
                if structure.definitions.index_range(value).is_some()
                    || self.is_lowered_flag(value) =>
            {
                Vec::new()
            }
            (_, None) => vec![Key::Primal(self.induction(value)?.0)],
        };
        keys.retain(|&key| !self.is_constant(key));
        Some(keys)
    }

    pub fn is_constant(&self, key: Key) -> bool {
        matches!(key, Key::Primal(value) | Key::Shadow(value) if self.function.values.constant(value).is_some())
    }

    fn can_recompute(&self, inst: &Inst) -> bool {
        match inst.op {
            Op::Select | Op::Flatten | Op::Table(_) if self.is_array(inst.results[0]) => true,
            // It runs once, so to keep it costs nothing.
            _ if self.structure.scope_of(inst) == TOP => false,
            Op::Start(_) | Op::Extent(_) => false,
            Op::Load(_) => self.is_stable(inst.args[0], inst),
            _ => inst.op.is_repeatable(),
        }
    }

    /// Follows recipes from `start`, through the keys of `scope` that pass `goes_on`.
    fn closure(
        &self,
        scope: ScopeId,
        start: &BTreeSet<Key>,
        goes_on: impl Fn(Key) -> bool,
    ) -> BTreeSet<Key> {
        let (mut found, mut pending): (BTreeSet<Key>, Vec<Key>) =
            (BTreeSet::new(), start.iter().copied().collect());
        while let Some(key) = pending.pop() {
            if found.insert(key) && self.home(key) == scope && goes_on(key) {
                pending.extend(self.recipe(key).unwrap_or_default());
            }
        }
        found
    }

    /// Decides how a scope meets what its mirror asks for, and says what that asks of outer scopes.
    ///
    /// It keeps either each value that cannot be computed from those before it, or the values that
    /// all are computed from, whichever are fewer.
    pub fn settle(&self, scope: ScopeId, asked: &BTreeSet<Key>) -> (Record, Vec<Key>) {
        let is_own = |key: &Key| self.home(*key) == scope;
        let is_handle = |key: Key| self.type_of(key).array().is_some();
        let (all, wanted) =
            (self.closure(scope, asked, |_| true), self.closure(scope, asked, is_handle));
        let (mut at_hand, mut late, mut early) =
            (BTreeSet::new(), BTreeSet::new(), BTreeSet::new());
        for &key in all.iter().filter(|key| is_own(key)) {
            let recipe = self.recipe(key);
            early.extend(recipe.is_none().then_some(key));
            let follows = recipe
                .is_some_and(|keys| keys.iter().all(|key| !is_own(key) || at_hand.contains(key)));
            if follows || wanted.contains(&key) {
                at_hand.insert(key);
                late.extend((!follows).then_some(key));
            }
        }
        // A replay has its own values at hand, and a handle would keep a whole array.
        let is_early = early.len() < late.len()
            && !self.structure.is_parallel_body(scope)
            && early.difference(&late).all(|&key| !is_handle(key));
        let kept = if is_early { early } else { late };
        let (own, outer): (Vec<Key>, Vec<Key>) =
            self.closure(scope, asked, |key| !kept.contains(&key)).into_iter().partition(is_own);
        let is_callers = |key: &Key| matches!(*key, Key::Primal(value) if self.is_array(value) && self.structure.maker(value).is_none());
        let record = Record {
            recomputed: own.into_iter().filter(|key| !kept.contains(key)).collect(),
            site: Shared::new(TapeSite { copies: kept.iter().map(is_callers).collect() }),
            kept: kept.into_iter().collect(),
        };
        (record, outer)
    }
}
