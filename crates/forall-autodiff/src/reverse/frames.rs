//! The state of the code generator for the reverse sweep.
//!
//! It keeps a stack of *frames*, one for each region whose adjoint is being emitted. A frame holds
//! the region's primals, restored from the tape or recomputed, and the variables with its
//! cotangents. In the planning pass a frame collects the requests for primals instead.

use std::collections::BTreeSet;

use forall_ir::{BinaryOp, Builder, Inst, Mode, Op, Rewriter, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use super::facts::{Facts, is_view};
use super::plan::{Key, Plan};
use super::storage::Storage;
use crate::arrays::clear;
use crate::partials::Primals;
use crate::structure::ScopeId;
use forall_ir::passes::Serial;

#[derive(Default)]
pub struct Frame {
    pub scope: ScopeId,
    depth: usize,
    pub values: FxHashMap<Key, Value>,
    /// The variable with the cotangent of each scalar of the region, created at its first
    /// contribution.
    cotangents: FxHashMap<Value, Value>,
    /// While planning: the keys of this region that adjoints have requested.
    asked: BTreeSet<Key>,
    /// While planning a replayed region: the outer arrays that it reads.
    pub arrays: BTreeSet<Value>,
    /// In a parallel loop's body: for each array that is replaced by a partial snapshot, the index
    /// at which the snapshot starts.
    pub corners: FxHashMap<Value, Vec<Value>>,
    /// In a parallel loop's body: the iteration's private tape.
    pub storage: Storage,
}

pub struct Reverser<'a, 'f> {
    pub facts: &'a Facts<'f>,
    pub rewriter: Rewriter<'f>,
    pub plan: Plan,
    pub is_planning: bool,
    pub frames: Vec<Frame>,
    /// The loops that must be serialized, because planning has found no parallel adjoint for them.
    pub serial: Serial,
    /// For each reducer, the cotangent of the reduction's result.
    pub reducers: FxHashMap<Value, Value>,
    /// The values whose cotangent has a contribution from a `fast_math` operation.
    pub used_fast: FxHashSet<Value>,
}

impl Primals for Reverser<'_, '_> {
    fn builder(&mut self) -> &mut Builder {
        &mut self.rewriter.builder
    }

    fn primal(&mut self, old: Value) -> Value {
        self.get(Key::Primal(old))
    }
}

impl<'a, 'f> Reverser<'a, 'f> {
    pub fn new(
        facts: &'a Facts<'f>,
        rewriter: Rewriter<'f>,
        plan: Plan,
        is_planning: bool,
    ) -> Self {
        Self {
            facts,
            rewriter,
            plan,
            is_planning,
            frames: Vec::new(),
            serial: Serial::default(),
            reducers: FxHashMap::default(),
            used_fast: FxHashSet::default(),
        }
    }

    pub fn into_plan(self) -> (Plan, Serial) {
        (self.plan, self.serial)
    }

    pub fn frame(&mut self) -> &mut Frame {
        self.frames.last_mut().expect("a frame")
    }

    /// Returns the new value for `key`. The planning pass records the request in the frame that
    /// owns the key, and returns a placeholder.
    pub fn get(&mut self, key: Key) -> Value {
        let facts = self.facts;
        let ty = self.facts.type_of(key);
        match key {
            Key::Primal(constant) if facts.is_constant(key) => {
                return self.rewriter.value(constant);
            }
            _ if facts.is_constant(key) => return self.builder().zero(&ty),
            _ if !self.is_planning => {
                return *self
                    .frames
                    .iter()
                    .rev()
                    .find_map(|frame| frame.values.get(&key))
                    .expect("the planning pass has asked for it");
            }
            _ => {}
        }
        let home = facts.home(key);
        for frame in self.frames.iter_mut().rev() {
            match key {
                _ if frame.scope == home => frame.asked.insert(key),
                Key::Primal(array) if facts.is_array(array) && facts.is_replayed(frame.scope) => {
                    frame.arrays.insert(array)
                }
                _ => continue,
            };
            break;
        }
        self.builder().values.fresh(ty)
    }

    pub fn get_all(&mut self, keys: impl IntoIterator<Item = Key>) -> Vec<Value> {
        keys.into_iter().map(|key| self.get(key)).collect()
    }

    pub fn primals(&mut self, old: &[Value]) -> Vec<Value> {
        self.get_all(old.iter().copied().map(Key::Primal))
    }

    /// Opens the frame of `scope`. Its adjoint goes into the builder's current region.
    pub fn enter(&mut self, scope: ScopeId) {
        let depth = self.builder().depth();
        self.frames.push(Frame { scope, depth, ..Frame::default() });
    }

    /// Pops the values that the current frame's region has taped.
    pub fn fetch(&mut self) -> Vec<Value> {
        let facts = self.facts;
        let scope = self.frame().scope;
        let record = &self.plan.records[scope];
        let builder = &mut self.rewriter.builder;
        match facts.structure.iteration_of(scope) {
            _ if self.is_planning => Vec::new(),
            Some(iteration) => {
                let frame =
                    self.frames.iter().rfind(|frame| frame.scope == iteration).expect("it is open");
                frame.storage.take(builder, scope, facts.trip_of(scope), &record.kept)
            }
            None if record.kept.is_empty() => Vec::new(),
            None => builder
                .emit(
                    Op::Pop(record.site.clone()),
                    &[],
                    &record.kept.iter().map(|&key| facts.type_of(key)).collect::<Vec<_>>(),
                )
                .to_vec(),
        }
    }

    /// Fills the current frame with the taped values `kept`, and recomputes the rest from them. In
    /// a loop, `trip` is the number of the trip, counted from 0.
    pub fn provide(&mut self, kept: Vec<Value>, trip: Option<Value>) {
        if self.is_planning {
            return;
        }
        let scope = self.frame().scope;
        let record = self.plan.records[scope].clone();
        self.frame().values.extend(record.kept.into_iter().zip(kept));
        for key in record.recomputed {
            if !self.frame().values.contains_key(&key) {
                let value = self.recompute(key, trip);
                self.frame().values.insert(key, value);
            }
        }
    }

    fn recompute(&mut self, key: Key, trip: Option<Value>) -> Value {
        let (Key::Primal(old) | Key::Shadow(old)) = key else {
            unreachable!("{key:?} has no recipe");
        };
        let facts = self.facts;
        let ty = self.facts.type_of(key);
        let inst = facts.structure.definitions.inst(old);
        inst.inspect(|inst| self.rewriter.locate(inst));
        match (key, inst) {
            (Key::Shadow(_), _) => self.new_shadow(old, inst),
            (_, Some(inst)) => {
                let mut args = self.primals(&inst.args);
                if let Some(corner) =
                    self.frames.iter().find_map(|frame| frame.corners.get(inst.args.first()?))
                {
                    from_corner(&mut self.rewriter.builder, &mut args, corner);
                }
                self.builder().value(unchecked(&inst.op), &args, ty)
            }
            (_, None) if facts.is_break_flag(old) => self.builder().constant(false),
            (_, None) => {
                let (initial, step) = facts.induction(old).expect("an index is there already");
                let initial = self.primal(initial);
                let step = self.primal(step);
                let builder = self.builder();
                let trip = builder.cast(trip.expect("it is a loop's"), builder.values.scalar(step));
                let advance = builder.mul(trip, step);
                builder.add(initial, advance)
            }
        }
    }

    fn new_shadow(&mut self, array: Value, inst: Option<&Inst>) -> Value {
        let facts = self.facts;
        let ty = self.facts.type_of(Key::Shadow(array));
        match inst {
            Some(view) if is_view(view) => {
                let args = self.get_all(view.args.iter().map(|&arg| {
                    if facts.is_array(arg) { Key::Shadow(arg) } else { Key::Primal(arg) }
                }));
                self.builder().value(view.op.clone(), &args, ty)
            }
            Some(local) if matches!(local.op, Op::Local(_) | Op::Scratch) => {
                let args = self.primals(&local.args);
                let shadow = self.builder().value(local.op.clone(), &args, ty);
                clear(self.builder(), shadow, false);
                shadow
            }
            _ => {
                let domain = self.get_all(facts.domain_keys(array));
                self.builder().value(Op::Allocate, &domain, ty)
            }
        }
    }

    /// While planning, decides what the current region tapes, and passes its needs on to the outer
    /// frames.
    pub fn plan_region(&mut self) {
        if self.is_planning {
            let scope = self.frame().scope;
            let asked = std::mem::take(&mut self.frame().asked);
            let (record, outer) = self.facts.plan_region(scope, &asked);
            self.plan.records[scope] = record;
            self.get_all(outer);
        }
    }

    pub fn leave(&mut self) {
        self.plan_region();
        self.frames.pop();
    }

    /// The current cotangent of `old`. `None` if nothing has contributed to it.
    pub fn cotangent(&mut self, old: Value) -> Option<Value> {
        let variable = *self.frames.iter().rev().find_map(|frame| frame.cotangents.get(&old))?;
        Some(self.builder().get(variable))
    }

    /// The additive identity in the type of `old`. An addition to it folds away.
    pub fn identity_like(&mut self, old: Value) -> Value {
        let identity = BinaryOp::Add.identity(self.facts.function.values.scalar(old));
        self.builder().constant(identity.expect("it has one"))
    }

    pub fn add_cotangent(&mut self, old: Value, mode: Mode, more: Value) {
        if !self.facts.active.has(old) {
            return;
        }
        self.used_fast.extend((mode == Mode::Fast).then_some(old));
        let home = self.facts.structure.home(old);
        let nothing = self.identity_like(old);
        let frame = self.frames.iter_mut().rfind(|frame| frame.scope == home).expect("it is open");
        let builder = &mut self.rewriter.builder;
        let variable = *frame.cotangents.entry(old).or_insert_with(|| {
            builder.at_depth(frame.depth, |builder| builder.variable_of(nothing))
        });
        builder.update(variable, BinaryOp::Add, mode, more);
    }
}

/// Drops an overflow check. The forward sweep has already passed it.
pub fn unchecked(op: &Op) -> Op {
    if let &Op::Binary(op, Mode::Checked) = op { Op::Binary(op, Mode::Plain) } else { op.clone() }
}

/// Rebases the indices of an access, whose arguments are `args`, onto a partial snapshot that
/// starts at `corner`.
pub fn from_corner(builder: &mut Builder, args: &mut [Value], corner: &[Value]) {
    args[1..]
        .iter_mut()
        .zip(corner)
        .for_each(|(index, &start)| *index = builder.sub(*index, start));
}
