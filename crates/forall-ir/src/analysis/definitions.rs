//! Where each value comes from.

use crate::{Function, Inst, Op, Value};

/// Identifies an instruction for as long as its function is borrowed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct InstId(usize);

impl InstId {
    pub fn of(inst: &Inst) -> Self {
        Self(std::ptr::from_ref(inst).addr())
    }
}

pub struct Definitions<'f> {
    pub function: &'f Function,
    results: Vec<Option<&'f Inst>>,
    params: Vec<Option<&'f Inst>>,
}

impl<'f> Definitions<'f> {
    pub fn new(function: &'f Function) -> Self {
        let mut results = vec![None; function.values.count()];
        let mut params = results.clone();
        function.body.walk(&mut |inst| {
            for result in &inst.results {
                results[result.index()] = Some(inst);
            }
            for param in inst.regions.iter().flat_map(|region| &region.params) {
                params[param.index()] = Some(inst);
            }
        });
        Self { function, results, params }
    }

    /// The instruction whose result `value` is.
    pub fn inst(&self, value: Value) -> Option<&'f Inst> {
        self.results[value.index()]
    }

    pub fn op(&self, value: Value) -> Option<(&'f Op, &'f [Value])> {
        self.inst(value).map(|inst| (&inst.op, &inst.args[..]))
    }

    /// The instruction that has `value` as a result, or as a parameter of a region.
    pub fn maker(&self, value: Value) -> Option<&'f Inst> {
        self.inst(value).or(self.params[value.index()])
    }

    /// The start and end of a loop index, and whether the end is included.
    pub fn index_range(&self, index: Value) -> Option<(Value, Value, bool)> {
        let inst = self.params[index.index()]?;
        let [_, start, end] = inst.axes().find(|axis| axis[0] == index)?;
        Some((start, end, inst.op == Op::For { inclusive: true }))
    }
}
