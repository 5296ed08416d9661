//! Finds writes of the form `place = place op x op y …`.

use rustc_hash::FxHashMap;

use super::{Definitions, Enclosing, InstId, walk_nested};
use crate::{BinaryOp, Inst, Mode, Op, Value};

pub struct Step<'f> {
    pub inst: &'f Inst,
    pub op: BinaryOp,
    pub mode: Mode,
    pub operand: Value,
}

pub struct Update<'f> {
    /// The `Get` or `Load`. Nothing but the first step uses it, and nothing but the next uses a step.
    pub read: &'f Inst,
    /// In the order in which they apply.
    pub steps: Vec<Step<'f>>,
}

pub struct Updates<'a, 'f> {
    definitions: &'a Definitions<'f>,
    uses: &'a [u32],
    /// The instructions of the loop nest, in program order.
    order: Vec<&'f Inst>,
    /// For each of them, its position and its innermost loop.
    places: FxHashMap<InstId, (usize, InstId)>,
}

impl<'a, 'f> Updates<'a, 'f> {
    pub fn new(definitions: &'a Definitions<'f>, uses: &'a [u32], forall: &'f Inst) -> Self {
        let mut order = Vec::new();
        let mut places = FxHashMap::default();
        walk_nested(forall, &mut |inst, around| {
            let innermost = around.iter().rev().find_map(|enclosing| match enclosing {
                Enclosing::Loop(inst) => Some(*inst),
                Enclosing::Arm(..) => None,
            });
            places.insert(InstId::of(inst), (order.len(), InstId::of(innermost.unwrap_or(forall))));
            order.push(inst);
        });
        Self { definitions, uses, order, places }
    }

    /// Explains `write` as an update of what a read that passes `is_read` gave, in the same trip
    /// of the same loop, with no instruction between them that `interferes`.
    pub fn find(
        &self,
        write: &'f Inst,
        is_read: impl Fn(&Inst) -> bool,
        interferes: impl Fn(&Inst) -> bool,
    ) -> Option<Update<'f>> {
        let is_current = |read: &Inst| is_read(read) && self.is_current(read, write, &interferes);
        self.trace(write.written_value(), &is_current)
    }

    /// As `find`, where `write` takes one member of the tuple that `least` gives. It returns the read.
    pub fn find_member(
        &self,
        write: &Inst,
        least: &Inst,
        position: usize,
        interferes: impl Fn(&Inst) -> bool,
    ) -> Option<&'f Inst> {
        let flow = [least.args[position], least.results[position]];
        // The contribution will stand where `least` does, so the write must run whenever that does.
        let is_straight = self.between(least, write).iter().all(|inst| inst.regions.is_empty());
        self.definitions.inst(flow[0]).filter(|read| {
            flow.iter().all(|value| self.uses[value.index()] == 1)
                && self.is_current(read, write, &interferes)
                && is_straight
        })
    }

    /// From `first` up to just before `last`, in program order.
    pub fn between(&self, first: &Inst, last: &Inst) -> &[&'f Inst] {
        let [start, end] = [first, last].map(|inst| self.places.get(&InstId::of(inst)));
        &self.order[start.map_or(0, |place| place.0)..end.map_or(0, |place| place.0)]
    }

    fn is_current(&self, read: &Inst, write: &Inst, interferes: &dyn Fn(&Inst) -> bool) -> bool {
        let [read_trip, write_trip] =
            [read, write].map(|inst| self.places.get(&InstId::of(inst)).map(|place| place.1));
        read_trip == write_trip && !self.between(read, write).iter().any(|inst| interferes(inst))
    }

    fn trace(&self, value: Value, is_read: &dyn Fn(&Inst) -> bool) -> Option<Update<'f>> {
        let inst = self.definitions.inst(value).filter(|_| self.uses[value.index()] == 1)?;
        if is_read(inst) {
            return Some(Update { read: inst, steps: Vec::new() });
        }
        let (&Op::Binary(op, mode), &[a, b]) = (&inst.op, &inst.args[..]) else {
            return None;
        };
        op.combiner()?;
        let (mut update, operand) = match self.trace(a, is_read) {
            Some(update) => (update, b),
            None if op.is_commutative() => (self.trace(b, is_read)?, a),
            None => return None,
        };
        update.steps.push(Step { inst, op, mode, operand });
        Some(update)
    }
}

impl Update<'_> {
    /// The instructions that a `Reduce` or an `Accumulate` for each step makes needless.
    pub fn insts(&self) -> impl Iterator<Item = InstId> {
        self.steps.iter().map(|step| step.inst).chain([self.read]).map(InstId::of)
    }
}
