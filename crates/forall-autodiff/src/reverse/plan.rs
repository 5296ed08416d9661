//! Decides for each region which primals are taped and which are recomputed.
//!
//! Adjoints request primals by `Key`. A key's *recipe* lists the keys that it can be recomputed
//! from, and its *home* is the region that defines it. A key without a recipe must be *kept*, that
//! is, taped at the end of each execution of its home.

use std::collections::BTreeSet;

use forall_ir::{ArrayType, Inst, Op, Shared, TapeSite, Type, Value};
use rustc_hash::FxHashMap;

use super::checkpoints::State;
use super::facts::{Facts, is_view};
use super::slice::Slice;
use crate::arrays::shadow_type;
use crate::structure::{ScopeId, TOP};

/// Something from the forward sweep that the reverse sweep needs. The order is topological: a key
/// sorts after the keys in its recipe.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Key {
    /// The trip count of the `While` with this body.
    Trips(ScopeId),
    /// The most times that a loop's region runs in any one iteration of the enclosing parallel
    /// loop. It sizes the iteration's tape.
    Capacity(ScopeId),
    /// A copy of an array, taken for the instruction at this position.
    Snapshot(usize, Value),
    /// The table of a `stored` result, for the parallel loop at this position.
    Table(usize, Value),
    /// One number of an array's domain. The starts come first, then the extents.
    Domain(Value, usize),
    Primal(Value),
    Shadow(Value),
}

/// The plan for one region: what it tapes, what its adjoint recomputes, and its tape site.
#[derive(Clone)]
pub struct Record {
    pub kept: Vec<Key>,
    pub recomputed: Vec<Key>,
    pub site: Shared<TapeSite>,
}

/// The arrays that must be copied for an instruction, for its replay or for its custom adjoint.
#[derive(Clone, Default)]
pub struct Snapshots {
    pub whole: Vec<Value>,
    /// Arrays of which only the bounding box of the loop's accesses is copied. The copy's domain
    /// starts where the box does.
    pub boxed: Vec<Value>,
    /// The results of inner loops that get a table.
    pub stored: Vec<Value>,
}

pub struct Plan {
    /// Indexed by scope.
    pub records: Vec<Record>,
    /// Keyed by the position of the instruction.
    pub snapshots: FxHashMap<usize, Snapshots>,
    /// Keyed by the body of a parallel loop, as `states` is by that of a checkpointed one.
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

    /// The regions nested in the parallel body `iteration` that tape something, except those in
    /// inner parallel loops.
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

    /// The serial loop regions in `iteration` whose executions must be counted, to index the
    /// iteration's tape.
    pub fn counted(&self, facts: &Facts, iteration: ScopeId) -> BTreeSet<ScopeId> {
        self.keeping(facts, iteration).filter_map(|scope| facts.trip_of(scope)).collect()
    }
}

impl Facts<'_> {
    /// The region of the innermost loop around `scope`, or `scope` itself, if that loop is serial.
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
            Key::Snapshot(position, _) | Key::Table(position, _) => {
                structure.scope_of(structure.insts[position])
            }
            Key::Domain(value, _) | Key::Primal(value) | Key::Shadow(value) => {
                structure.home(value)
            }
        }
    }

    pub fn type_of(&self, key: Key) -> Type {
        match key {
            Key::Trips(_) | Key::Capacity(_) | Key::Domain(..) => Type::INDEX,
            Key::Snapshot(_, value) | Key::Primal(value) => self.function.values.ty(value).clone(),
            Key::Table(position, value) => {
                let rank = self.structure.insts[position].axes().count();
                ArrayType::of(self.function.values.scalar(value), rank).into()
            }
            Key::Shadow(value) => shadow_type(self.function.values.ty(value)),
        }
    }

    pub fn domain_keys(&self, array: Value) -> Vec<Key> {
        (0..2 * self.function.values.array(array).rank).map(|k| Key::Domain(array, k)).collect()
    }

    /// The keys from which the reverse sweep can recompute `key`. `None` if it must be taped.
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
                (!self.shadowed_early.has(value)).then(|| self.domain_keys(value))?
            }
            (_, Some(inst)) => self.can_recompute(inst).then(|| primals(&inst.args))?,
            (_, None)
                if structure.definitions.index_range(value).is_some()
                    || self.is_break_flag(value) =>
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
            // Top-level code runs only once, so keeping its results is cheaper than recomputing
            // them.
            _ if self.structure.scope_of(inst) == TOP => false,
            Op::Start(_) | Op::Extent(_) => false,
            Op::Load(_) => self.is_stable(inst.args[0], inst),
            _ => inst.op.is_repeatable(),
        }
    }

    /// The transitive closure of `start` under recipes. Only keys of `scope` that pass `goes_on`
    /// are expanded.
    fn closure(
        &self,
        scope: ScopeId,
        start: &BTreeSet<Key>,
        goes_on: impl Fn(Key) -> bool,
    ) -> BTreeSet<Key> {
        let mut found: BTreeSet<Key> = BTreeSet::new();
        let mut pending: Vec<Key> = start.iter().copied().collect();
        while let Some(key) = pending.pop() {
            if found.insert(key) && self.home(key) == scope && goes_on(key) {
                pending.extend(self.recipe(key).unwrap_or_default());
            }
        }
        found
    }

    /// Chooses what `scope` tapes to meet the requests `asked`. Also returns the keys that it needs
    /// from outer scopes.
    ///
    /// It compares two cuts through the data flow and takes the smaller. The *late* cut tapes each
    /// requested value that cannot be recomputed from those already available. The *early* cut
    /// tapes the values without a recipe, and recomputes all others.
    pub fn plan_region(&self, scope: ScopeId, asked: &BTreeSet<Key>) -> (Record, Vec<Key>) {
        let is_own = |key: &Key| self.home(*key) == scope;
        let is_handle = |key: Key| self.type_of(key).array().is_some();
        let all = self.closure(scope, asked, |_| true);
        let wanted = self.closure(scope, asked, is_handle);
        let mut at_hand = BTreeSet::new();
        let mut late = BTreeSet::new();
        let mut early = BTreeSet::new();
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
        // A parallel body's values come straight from its replay, so the late cut is free there.
        // The early cut must not add a handle, which would keep a whole array alive.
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
