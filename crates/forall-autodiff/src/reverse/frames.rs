//! The state of the reverse sweep: a frame for each region that is being mirrored.

use std::collections::BTreeSet;

use forall_ir::{BinaryOp, Builder, Inst, Mode, Op, Rewriter, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use super::facts::{Facts, is_view};
use super::plan::{Key, Plan};
use super::storage::Storage;
use crate::arrays::clear;
use crate::slopes::Primals;
use crate::structure::ScopeId;
use forall_ir::passes::Serial;

#[derive(Default)]
pub struct Frame {
    pub scope: ScopeId,
    depth: usize,
    pub values: FxHashMap<Key, Value>,
    /// A variable for each scalar of the region that has got some.
    cotangents: FxHashMap<Value, Value>,
    /// In a rehearsal: what has been asked of the region.
    asked: BTreeSet<Key>,
    /// In a rehearsal of a region that is replayed: the outer arrays that it reads.
    pub arrays: BTreeSet<Value>,
    /// In an iteration: the index at which the copy of an array starts.
    pub corners: FxHashMap<Value, Vec<Value>>,
    /// In an iteration: its tape.
    pub storage: Storage,
}

pub struct Reverser<'a, 'f> {
    pub facts: &'a Facts<'f>,
    pub rewriter: Rewriter<'f>,
    pub plan: Plan,
    pub is_rehearsal: bool,
    pub frames: Vec<Frame>,
    /// The loops that a rehearsal finds no parallel mirror for.
    pub serial: Serial,
    /// The cotangent of each reducer's result.
    pub reducers: FxHashMap<Value, Value>,
    /// The values that have got a cotangent from an operation under `fast_math`.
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
        is_rehearsal: bool,
    ) -> Self {
        Self {
            facts,
            rewriter,
            plan,
            is_rehearsal,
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

    /// A rehearsal notes the wish, and gets a stand-in.
    pub fn get(&mut self, key: Key) -> Value {
        let (facts, ty) = (self.facts, self.facts.type_of(key));
        match key {
            Key::Primal(constant) if facts.is_constant(key) => {
                return self.rewriter.value(constant);
            }
            _ if facts.is_constant(key) => return self.builder().zero(&ty),
            _ if !self.is_rehearsal => {
                return *self
                    .frames
                    .iter()
                    .rev()
                    .find_map(|frame| frame.values.get(&key))
                    .expect("the rehearsal has asked for it");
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

    /// Starts the mirror of a region, in the region that is open.
    pub fn enter(&mut self, scope: ScopeId) {
        let depth = self.builder().depth();
        self.frames.push(Frame { scope, depth, ..Frame::default() });
    }

    /// Takes what the region has kept off its tape.
    pub fn fetch(&mut self) -> Vec<Value> {
        let (facts, scope) = (self.facts, self.frame().scope);
        let (record, builder) = (&self.plan.records[scope], &mut self.rewriter.builder);
        match facts.structure.iteration_of(scope) {
            _ if self.is_rehearsal => Vec::new(),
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

    /// Makes all that the mirror will ask for, from what was `kept`. `trip` counts a loop's from 0.
    pub fn provide(&mut self, kept: Vec<Value>, trip: Option<Value>) {
        if self.is_rehearsal {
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
        let (facts, ty) = (self.facts, self.facts.type_of(key));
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
            (_, None) if facts.is_lowered_flag(old) => self.builder().constant(false),
            (_, None) => {
                let (initial, step) = facts.induction(old).expect("an index is there already");
                let (initial, step, builder) =
                    (self.primal(initial), self.primal(step), self.builder());
                let trip = builder.cast(trip.expect("it is a loop's"), builder.values.scalar(step));
                let advance = builder.mul(trip, step);
                builder.add(initial, advance)
            }
        }
    }

    fn new_shadow(&mut self, array: Value, inst: Option<&Inst>) -> Value {
        let (facts, ty) = (self.facts, self.facts.type_of(Key::Shadow(array)));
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

    /// In a rehearsal, decides what the region keeps.
    pub fn settle(&mut self) {
        if self.is_rehearsal {
            let (scope, asked) = (self.frame().scope, std::mem::take(&mut self.frame().asked));
            let (record, outer) = self.facts.settle(scope, &asked);
            self.plan.records[scope] = record;
            self.get_all(outer);
        }
    }

    pub fn leave(&mut self) {
        self.settle();
        self.frames.pop();
    }

    /// `None` if it has got none.
    pub fn cotangent(&mut self, old: Value) -> Option<Value> {
        let variable = *self.frames.iter().rev().find_map(|frame| frame.cotangents.get(&old))?;
        Some(self.builder().get(variable))
    }

    /// One that adding to costs nothing.
    pub fn nothing_like(&mut self, old: Value) -> Value {
        let identity = BinaryOp::Add.identity(self.facts.function.values.scalar(old));
        self.builder().constant(identity.expect("it has one"))
    }

    pub fn add_cotangent(&mut self, old: Value, mode: Mode, more: Value) {
        if !self.facts.active.has(old) {
            return;
        }
        self.used_fast.extend((mode == Mode::Fast).then_some(old));
        let (home, nothing) = (self.facts.structure.home(old), self.nothing_like(old));
        let (frame, builder) = (
            self.frames.iter_mut().rfind(|frame| frame.scope == home).expect("it is open"),
            &mut self.rewriter.builder,
        );
        let variable = *frame.cotangents.entry(old).or_insert_with(|| {
            builder.at_depth(frame.depth, |builder| builder.variable_of(nothing))
        });
        builder.update(variable, BinaryOp::Add, mode, more);
    }
}

/// The forward sweep has found that it does not overflow.
pub fn unchecked(op: &Op) -> Op {
    if let &Op::Binary(op, Mode::Checked) = op { Op::Binary(op, Mode::Plain) } else { op.clone() }
}

/// Turns the arguments of an access to an array into those for a copy that starts at `corner`.
pub fn from_corner(builder: &mut Builder, args: &mut [Value], corner: &[Value]) {
    args[1..]
        .iter_mut()
        .zip(corner)
        .for_each(|(index, &start)| *index = builder.sub(*index, start));
}
