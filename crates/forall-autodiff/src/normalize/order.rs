//! Finds the parallel loops whose derivative depends on the order of their iterations.

use forall_ir::analysis::InstId;
use forall_ir::passes::Serial;
use forall_ir::{Accumulation, Atomic, BinaryOp, Inst, Op};

use crate::activity::{Marks, touches_active};
use crate::structure::Structure;

pub fn is_sum(op: BinaryOp) -> bool {
    op.combiner() == Some(BinaryOp::Add)
}

/// For the active updates that are no sums. The reductions of an outermost loop have `tables`.
pub fn order_updates(structure: &Structure, active: &Marks) -> Serial {
    let (mut serial, uses) = (Serial::default(), structure.function.use_counts());
    for &inst in &structure.insts {
        match inst.op {
            Op::Reduce(op, _) if !is_sum(op) && active.has(inst.args[0]) => {
                let loops: Vec<&Inst> = structure.foralls_around(inst).collect();
                let inner = loops[..loops.len() - 1].iter();
                let shared = inner.filter(|each| {
                    structure.is_within(structure.body_of(each), structure.home(inst.args[0]))
                });
                serial.loops.extend(shared.map(|each| InstId::of(each)));
            }
            Op::Forall(ref forall) if structure.foralls_around(inst).next().is_some() => {
                let mut totals = forall.reductions.iter().zip(&inst.results);
                if totals.any(|(&op, &total)| !is_sum(op) && active.has(total)) {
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
