//! Makes the code that reports a panic compare anew, to find out which of several merged checks has failed.
//!
//! ```text
//! a = i >= n;  if a | b { if a { .. } .. }    =>    a = i >= n;  if a | b { if copy(i) >= n { .. } .. }
//! ```
//!
//! The assembler would otherwise compute each comparison twice in every thread: once in the chain for the one
//! branch, and once by itself. LLVM cannot see through the copy, so it does not undo this.

use forall_gpu::is_check;
use forall_ir::analysis::Definitions;
use forall_ir::{Function, Inst, MachineOp, Op, Rewrite, Rewriter, UnaryOp, Value};

pub fn compare_anew(function: &Function) -> Function {
    Rewriter::run(function, &mut Pass { definitions: Definitions::new(function), is_cold: false })
}

struct Pass<'f> {
    definitions: Definitions<'f>,
    is_cold: bool,
}

impl<'f> Pass<'f> {
    /// `None` unless `condition` compares integers that fit a register.
    fn repeat(&self, rewriter: &mut Rewriter<'f>, condition: Value) -> Option<Value> {
        let (op, a, b) = match self.definitions.op(condition)? {
            (&Op::Compare(op), &[a, b]) => (op, a, b),
            (Op::Unary(UnaryOp::Not), &[holds]) => {
                let holds = self.repeat(rewriter, holds)?;
                return Some(rewriter.builder.not(holds));
            }
            _ => return None,
        };
        let scalar = rewriter.old.values.ty(a).scalar().filter(|scalar| scalar.is_integer())?;
        let text = match scalar.bits() {
            32 => "mov.b32 $0, $1;",
            64 => "mov.b64 $0, $1;",
            _ => return None,
        };
        let [a, b] = [a, b].map(|operand| rewriter.value(operand));
        let copy =
            rewriter.builder.value(Op::Machine(MachineOp::Assembly(text)), &[a], scalar.into());
        Some(rewriter.builder.compare(op, copy, b))
    }
}

impl<'f> Rewrite<'f> for Pass<'f> {
    fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        if !is_check(inst) {
            return rewriter.copy(inst, self);
        }
        let (condition, was_cold) = (inst.args[0], std::mem::replace(&mut self.is_cold, true));
        let first = rewriter.value(condition);
        if was_cold && let Some(again) = self.repeat(rewriter, condition) {
            rewriter.bind(&[condition], &[again]);
        }
        rewriter.copy(inst, self);
        rewriter.bind(&[condition], &[first]);
        self.is_cold = was_cold;
    }
}
