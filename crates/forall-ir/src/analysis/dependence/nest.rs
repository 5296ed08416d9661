//! An outermost parallel loop, with what its handles and values stem from.

use std::collections::BTreeSet;

use rustc_hash::FxHashSet;

use crate::analysis::structure::Structure;
use crate::{Atomic, BinaryOp, Inst, Op, Value};

/// Bounds the search for what a value is made of.
const MOST_VISITS: usize = 200;
/// With such steps, a counter of 64 bits cannot wrap right round in a loop that ends.
const LARGEST_STEP: i128 = 1 << 12;

pub struct Nest<'a, 'f> {
    pub structure: &'a Structure<'f>,
    pub root: &'f Inst,
    pub inside: FxHashSet<Value>,
    /// The handles in it whose arrays it may write.
    pub written: FxHashSet<Value>,
}

impl<'a, 'f> Nest<'a, 'f> {
    pub fn new(structure: &'a Structure<'f>, root: &'f Inst) -> Self {
        let inside = root.inner_values();
        let mut nest = Self { structure, root, inside, written: FxHashSet::default() };
        let (mut used, mut changed) = (FxHashSet::default(), FxHashSet::default());
        root.walk(&mut |inst| {
            used.extend(inst.touched_arrays());
            changed.extend(inst.changed_arrays());
        });
        let changed: BTreeSet<Value> =
            changed.iter().flat_map(|&each| nest.sources(each)).collect();
        used.retain(|&handle| !nest.sources(handle).is_disjoint(&changed));
        nest.written = used.into_iter().chain(changed).collect();
        nest
    }

    /// The captured handles and the loop's own locals that `array` may stand for. These are all different
    /// arrays, if the loop writes them.
    pub fn sources(&self, array: Value) -> BTreeSet<Value> {
        let values = &self.structure.function.values;
        let (mut sources, mut seen, mut pending) = (BTreeSet::new(), BTreeSet::new(), vec![array]);
        while let Some(handle) = pending.pop() {
            if values.constant(handle).is_some() || !seen.insert(handle) {
                continue;
            }
            let mut operands = self.structure.operands(handle);
            operands
                .retain(|&each| self.inside.contains(&handle) && values.ty(each).array().is_some());
            sources.extend(operands.is_empty().then_some(handle));
            pending.extend(operands);
        }
        sources
    }

    /// The handle that `array` is the flattened form of, or else itself.
    pub fn unflattened(&self, array: Value) -> Value {
        match self.structure.definitions.op(array) {
            Some((Op::Flatten, &[whole])) if self.inside.contains(&array) => {
                self.unflattened(whole)
            }
            _ => array,
        }
    }

    /// The handle from ahead of the loop that `array` surely stands for.
    pub fn captured(&self, array: Value) -> Option<Value> {
        Some(self.unflattened(array)).filter(|whole| !self.inside.contains(whole))
    }

    /// Whether `value` is the same in all iterations of a loop in which the `given` values are. The loop
    /// is this one or one inside it, and defines the values `inside`.
    pub fn is_determined(&self, inside: &FxHashSet<Value>, value: Value, given: &[Value]) -> bool {
        // An index counts from the domain's start, so it also gives what the user wrote.
        let written = given.iter().filter_map(|&index| Some(self.as_offset(inside, index)?[0]));
        let mut seen: FxHashSet<Value> = given.iter().copied().chain(written).collect();
        let mut pending = vec![value];
        while let Some(value) = pending.pop() {
            if !inside.contains(&value) || !seen.insert(value) {
                continue;
            }
            let is_pure = |inst: &&Inst| match inst.op {
                Op::Load(_) => !self.written.contains(&inst.args[0]),
                _ => inst.op.is_repeatable() || inst.op == Op::Flatten,
            };
            match self.structure.definitions.inst(value).filter(is_pure) {
                Some(inst) if seen.len() < MOST_VISITS => pending.extend(&inst.args),
                _ => return false,
            }
        }
        true
    }

    /// An index into an `Array` as what the user wrote, and the start of the domain from which it counts.
    pub fn as_offset(&self, inside: &FxHashSet<Value>, index: Value) -> Option<[Value; 2]> {
        match self.structure.definitions.op(index)? {
            (Op::Binary(BinaryOp::Sub, _), &[written, start]) if !inside.contains(&start) => {
                Some([written, start])
            }
            _ => None,
        }
    }

    /// For a `fetch_add` of a small constant to an array that nothing else in the loop writes: that constant.
    pub fn slot_step(&self, inst: &Inst) -> Option<i128> {
        let Op::Atomic(_, Atomic::Fetch(BinaryOp::Add)) = inst.op else {
            return None;
        };
        let step = self.structure.function.values.constant(inst.written_value())?;
        let is_alone = !self.inside.contains(&inst.args[0])
            && self.structure.writes_in(self.root, inst.args[0]).count() == 1;
        let step =
            (step.scalar().is_integer() && step.scalar().bits() <= 64).then(|| step.as_i128())?;
        (is_alone && (1..=LARGEST_STEP).contains(&step)).then_some(step)
    }
}
