//! Emits several iterations of a loop's body together, instruction by instruction.
//!
//! Each is a *lane*, with its own new values. What the lanes compute alike the builder emits only once.

use forall_ir::{Inst, Rewriter, Value, ValueList};
use rustc_hash::FxHashMap;

/// For each lane, the new values of the old ones that it has defined.
pub struct Lanes(Vec<FxHashMap<Value, Value>>);

impl Lanes {
    pub fn new(count: usize) -> Self {
        Self(vec![FxHashMap::default(); count])
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    pub fn define(&mut self, lane: usize, old: &[Value], new: &[Value]) {
        self.0[lane].extend(old.iter().copied().zip(new.iter().copied()));
    }

    pub fn values(&self, rewriter: &mut Rewriter, lane: usize, old: &[Value]) -> ValueList {
        let own = &self.0[lane];
        old.iter()
            .map(|old| own.get(old).copied().unwrap_or_else(|| rewriter.value(*old)))
            .collect()
    }

    /// Makes the rewriter see one lane's values.
    pub fn enter(&self, rewriter: &mut Rewriter, lane: usize) {
        self.0[lane].iter().for_each(|(&old, &new)| rewriter.bind(&[old], &[new]));
    }

    /// Has `emit` build `inst` for each lane, and bind its results.
    pub fn each<'f>(
        &mut self,
        rewriter: &mut Rewriter<'f>,
        inst: &Inst,
        mut emit: impl FnMut(&mut Rewriter<'f>, usize),
    ) {
        let used = [&inst.args[..], &inst.free_values(&rewriter.old.values)].concat();
        for lane in 0..self.count() {
            let own = used.iter().filter_map(|old| self.0[lane].get_key_value(old));
            own.for_each(|(&old, &new)| rewriter.bind(&[old], &[new]));
            rewriter.locate(inst);
            emit(rewriter, lane);
            self.define(lane, &inst.results, &rewriter.values(&inst.results));
        }
    }
}
