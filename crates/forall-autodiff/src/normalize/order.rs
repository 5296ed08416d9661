//! Serializes the parallel loops whose active updates have no order-independent derivative.
//!
//! The adjoint of a sum is the same for every term. The adjoint of a product, a minimum or an
//! atomic whose result is used depends on the value before each update, which only a serial loop
//! defines.
//!
//! ```text
//! forall i { a[0] *= x[i] }    =>    for i { a[0] = a[0] * x[i] }
//! ```
//!
//! This is always legal, since serial order is one of the orders that a parallel loop allows. An
//! atomic addition whose result is unused just becomes an accumulation. The reductions of an
//! outermost loop stay parallel, and `tables` handles them.

use forall_ir::analysis::InstId;
use forall_ir::passes::Serial;
use forall_ir::{Accumulation, Atomic, BinaryOp, Combiner, Inst, Op, Value};

use crate::activity::{Marks, touches_active};
use crate::structure::Structure;

/// Whether a reduction with these results, or reducers, is active and no sum.
pub fn needs_order(combiner: Combiner, totals: &[Value], active: &Marks) -> bool {
    combiner != Combiner::Operator(BinaryOp::Add) && active.has_any(totals)
}

fn is_sum(op: BinaryOp) -> bool {
    op.combiner() == Some(BinaryOp::Add)
}

/// Finds the loops to serialize and the atomics to relax. `Serial::apply` does the rewriting.
pub fn order_updates(structure: &Structure, active: &Marks) -> Serial {
    let mut serial = Serial::default();
    let uses = structure.function.use_counts();
    for &inst in &structure.insts {
        match inst.op {
            _ if let Some(each) = inst.contribution()
                && needs_order(each.combiner, each.reducers, active) =>
            {
                let loops: Vec<&Inst> = structure.foralls_around(inst).collect();
                let inner = loops[..loops.len() - 1].iter();
                let shared = inner.filter(|each| {
                    structure.is_within(structure.body_of(each), structure.home(inst.args[0]))
                });
                serial.loops.extend(shared.map(|each| InstId::of(each)));
            }
            Op::Forall(ref forall) if structure.foralls_around(inst).next().is_some() => {
                let mut totals = Combiner::spans(&forall.reductions);
                if totals.any(|(each, span)| needs_order(each, &inst.results[span], active)) {
                    serial.loops.insert(InstId::of(inst));
                }
            }
            _ if !touches_active(structure.function, active, inst) => {}
            Op::Atomic(_, Atomic::Fetch(BinaryOp::Add)) if uses[inst.results[0].index()] == 0 => {
                serial.relaxed.insert(InstId::of(inst));
            }
            Op::Accumulate(Accumulation { op, .. }) if is_sum(op) => {}
            Op::Accumulate(_) | Op::Atomic(..) => serial.isolate(structure, inst),
            _ => {}
        }
    }
    serial
}
