//! Puts the `f32` sums of a stretch of an iteration next to one another, at its end.
//!
//! ```text
//! grid[i] += a;  check i + 1 < n;  grid[i + 1] += b    =>    check i + 1 < n;  grid[i] += a;  grid[i + 1] += b
//! ```
//!
//! Each such atomic has rare cases, a spill (`long_sums`) and on CUDA a tiny term, and a *batch* of them needs only
//! one test for each. It is legal because they pass nothing that touches a written array. An iteration that fails may then
//! have made fewer of its accumulations, as it has where they go to a group's copy.

use forall_ir::analysis::Aliases;
use forall_ir::{Function, Identity, Inst, Op, Region, Rewrite, Rewriter, Value, ValueList};
use rustc_hash::FxHashSet;

/// The terms and addresses of a batch take registers.
const LONGEST_BATCH: usize = 9;

pub fn is_f32_sum(function: &Function, inst: &Inst) -> bool {
    matches!(inst.op, Op::Accumulate(each) if each.is_f32_sum(function.values.scalar(inst.written_value())))
}

pub fn batch_sums(function: Function) -> Function {
    if !function.body.any(&|inst| is_f32_sum(&function, inst)) {
        return function;
    }
    Rewriter::run(&function, &mut Batcher { aliases: Aliases::new(&function) })
}

struct Batcher {
    aliases: Aliases,
}

impl<'f> Rewrite<'f> for Batcher {
    fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        let Op::Forall(_) = inst.op else {
            return rewriter.copy(inst, self);
        };
        let written = self.aliases.written_in(inst);
        rewriter
            .copy_with(inst.op.clone(), inst, |rewriter, body| batched(rewriter, body, &written));
    }
}

fn batched<'f>(
    rewriter: &mut Rewriter<'f>,
    region: &'f Region,
    written: &FxHashSet<Value>,
) -> ValueList {
    let mut waiting = Vec::new();
    let emit = |rewriter: &mut Rewriter<'f>, waiting: &mut Vec<&'f Inst>| {
        for sum in waiting.drain(..) {
            rewriter.locate(sum);
            rewriter.copy(sum, &mut Identity);
        }
    };
    for inst in &region.body {
        let is_sum = is_f32_sum(rewriter.old, inst);
        let can_pass = match inst.op {
            Op::Load(_) => !written.contains(&inst.args[0]),
            _ => is_sum || inst.op.is_repeatable() || matches!(inst.op, Op::Check(_)),
        };
        if !can_pass || waiting.len() == LONGEST_BATCH {
            emit(rewriter, &mut waiting);
        }
        if is_sum {
            waiting.push(inst);
        } else {
            rewriter.locate(inst);
            rewriter.copy_with(inst.op.clone(), inst, |rewriter, inner| {
                batched(rewriter, inner, written)
            });
        }
    }
    emit(rewriter, &mut waiting);
    rewriter.values(&region.yields)
}
