//! Program slicing for the replay of a parallel loop: finds the instructions that an iteration must
//! run again to reproduce the values that its adjoint needs.
//!
//! The slice is closed under data dependence, control dependence, and dependence through memory
//! within the loop.

use forall_ir::analysis::InstId;
use forall_ir::{Inst, Op, Value};
use rustc_hash::FxHashSet;

use super::facts::Facts;
use super::plan::Key;
use crate::structure::{controls, inputs};

/// A backward slice of a parallel loop's body.
pub struct Slice {
    insts: FxHashSet<InstId>,
    /// The values from outside the loop that it uses.
    pub inputs: Vec<Value>,
    /// Whether a race could make the replay take another path than the forward sweep. Then it keeps
    /// its checks, to stay memory-safe.
    pub is_checked: bool,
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
        // A plain call is never replayed. The stores that `normalize::notes` put after it redo its
        // writes.
        if inst.plain().is_some() {
            return;
        }
        let around = self.facts.structure.around(inst);
        for each in
            [inst].into_iter().chain(around).take_while(|each| !std::ptr::eq(*each, self.forall))
        {
            if self.slice.insts.insert(InstId::of(each)) {
                self.pending.extend(if each.regions.is_empty() {
                    inputs(each)
                } else {
                    controls(each)
                });
            }
        }
    }

    /// Adds all writes to `array`, if it is private to the iteration. The adjoint reads such an
    /// array in the state in which the replay leaves it.
    fn fill(&mut self, array: Value) {
        let structure = &self.facts.structure;
        let forall = self.forall;
        if !self.facts.is_array(array) || !structure.is_private(array, forall) {
            return;
        }
        structure.writes_in(forall, array).for_each(|write| self.add(write));
    }

    fn need(&mut self, value: Value) {
        let facts = self.facts;
        let structure = &self.facts.structure;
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
        let forall = self.forall;
        let root = structure.body_of(self.forall);
        for write in structure.writes_in(forall, array) {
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
