//! Activity analysis for plain calls, which have no derivative and so must not be active.
//!
//! Here the analysis of arrays is flow-sensitive, since the flow-insensitive one would refuse valid
//! programs: a call may fill an array that becomes varied only later, or change one that is never
//! read again.

use forall_ir::{DerivativeOp, Fault, Inst, Op, Value};

use super::{Graph, Marks};
use crate::structure::Structure;

pub struct Variation<'f> {
    pub values: Marks,
    /// The plain calls that have a varied input, in program order.
    calls: Vec<&'f Inst>,
    /// `None` if the function has no plain call.
    structure: Option<Structure<'f>>,
}

/// The results of a call, and the arrays that it may write.
pub fn outputs(call: &Inst) -> Vec<Value> {
    call.results.iter().copied().chain(call.changed_arrays()).collect()
}

/// Whether what `earlier` writes to the array `handle` may reach `later`, either in program order
/// or through the back edge of a serial loop.
fn may_pass(structure: &Structure, earlier: &Inst, later: &Inst, handle: Value) -> bool {
    let is_made = matches!(
        structure.definitions.op(handle),
        Some((Op::Local(_) | Op::Scratch | Op::Allocate | Op::Duplicate, _))
    );
    // Only serial loops count: a dependence between parallel iterations would be a race.
    let carries = |each: &Inst| {
        matches!(each.op, Op::For { .. } | Op::While)
            && structure.contains(each, earlier)
            && !(is_made && structure.defines(each, handle))
    };
    structure.position(earlier) < structure.position(later) || structure.around(later).any(carries)
}

/// Whether `inst` reads or writes whole arrays, as opposed to single elements.
fn moves_arrays(inst: &Inst) -> bool {
    matches!(
        inst.op,
        Op::Duplicate | Op::Push(_) | Op::Pop(_) | Op::Derivative(DerivativeOp::Opaque(_))
    )
}

impl<'f> Graph<'f> {
    pub(super) fn variation(&self, inputs: &[Value]) -> Variation<'f> {
        let has_calls = self.function.body.any(&|inst| inst.plain().is_some());
        let structure = has_calls.then(|| Structure::new(self.function));
        let mut calls: Vec<&Inst> = Vec::new();
        loop {
            let mut starts = inputs.to_vec();
            starts.extend(calls.iter().flat_map(|call| outputs(call)));
            let values = self.reach(&starts, self.edges.iter().copied());
            let Some(known) = &structure else {
                return Variation { values, calls, structure };
            };
            let is_varied_at = |call: &Inst, array: Value| {
                let is_it = |other: Value| self.node(other) == self.node(array);
                let varies_it = |inst: &Inst| match inst.written_array() {
                    Some(written) => is_it(written) && values.has(inst.written_value()),
                    None if moves_arrays(inst) => {
                        let given = if inst.op == Op::Duplicate { &[][..] } else { &inst.args };
                        inst.results.iter().chain(given).copied().any(is_it)
                    }
                    None => {
                        inst.changed_arrays().any(is_it)
                            && calls.iter().any(|&varied| std::ptr::eq(varied, inst))
                    }
                };
                let mut earlier = known.insts.iter().filter(|inst| varies_it(inst));
                values.has(array)
                    && (inputs.iter().copied().any(is_it)
                        || earlier.any(|inst| may_pass(known, inst, call, array)))
            };
            let takes_varied = |call: &&Inst| {
                call.plain().is_some()
                    && (values.has_any(call.unborrowed_args())
                        || call.borrows().any(|borrowed| is_varied_at(call, borrowed.array)))
            };
            let found: Vec<&Inst> = known.insts.iter().copied().filter(takes_varied).collect();
            if found.len() == calls.len() {
                return Variation { values, calls, structure };
            }
            calls = found;
        }
    }

    pub(super) fn refuse_plain_calls(
        &self,
        variation: &Variation,
        useful: &Marks,
    ) -> Result<(), Fault> {
        let Some(structure) = &variation.structure else {
            return Ok(());
        };
        let values = &self.function.values;
        // An integer result is useful only if it is reinterpreted as a useful float. Otherwise its
        // derivative is zero, as after a cast.
        let is_useful = |result: Value| match values.ty(result).has_floats() {
            true => useful.has(result),
            false => structure.insts.iter().any(|inst| {
                inst.op == Op::Bitcast
                    && inst.args[0] == result
                    && values.ty(inst.results[0]).has_floats()
                    && useful.has(inst.results[0])
            }),
        };
        let is_useful_after = |call: &Inst, array: Value| {
            let is_it = |&other: &Value| self.node(other) == self.node(array);
            let reads_it = |inst: &&Inst| {
                let reads =
                    moves_arrays(inst) || inst.access().is_some() && useful.has_any(&inst.results);
                let mut handles = inst.args.iter().filter(|arg| is_it(arg));
                reads && handles.any(|&handle| may_pass(structure, call, inst, handle))
            };
            useful.has(array)
                && (self.function.body.yields.iter().any(is_it)
                    || structure.insts.iter().any(reads_it))
        };
        let culprit = variation.calls.iter().find(|call| {
            call.results.iter().any(|&result| is_useful(result))
                || call.changed_arrays().any(|array| is_useful_after(call, array))
        });
        culprit.map_or(Ok(()), |call| {
            Err(call.refuse_plain_call("it has no derivative, and this one leads through it").note(
                "or give it, or a function that calls it, a `#[derivative]` or an `#[adjoint]`",
            ))
        })
    }
}
