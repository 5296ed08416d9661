//! Inlining: replaces every call by the callee's body.
//!
//! ```text
//! y = call square(x)    =>    y = x * x
//! ```
//!
//! Lowering has made loops of any recursion, so this ends. Each new instruction's location keeps the chain of calls, so a
//! panic still reports them all.

use crate::{Fault, Function, Inst, Op, Rewrite, Rewriter};

/// Only now is it known what stands inside a parallel loop, so this refuses what must not.
pub fn inline_calls(function: &Function) -> Result<Function, Fault> {
    let mut pass = Inliner { parallel_depth: 0, refusal: None };
    let function = Rewriter::run(function, &mut pass);
    pass.refusal.map_or(Ok(function), Err)
}

struct Inliner {
    parallel_depth: usize,
    refusal: Option<Fault>,
}

impl<'f> Rewrite<'f> for Inliner {
    fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        match &inst.op {
            Op::Call(callee) => {
                let args = rewriter.values(&inst.args);
                let results = rewriter.inline(callee, &args, self);
                rewriter.bind(&inst.results, &results);
            }
            Op::Forall(_) => {
                self.parallel_depth += 1;
                rewriter.copy(inst, self);
                self.parallel_depth -= 1;
            }
            Op::Allocate | Op::Duplicate if self.parallel_depth > 0 => {
                let refusal = Fault::unsupported(
                    "an array cannot be allocated inside a `forall`",
                    &rewriter.builder.loc,
                )
                .note("allocate it before the loop, or use a local array of fixed size");
                self.refusal.get_or_insert(refusal);
                rewriter.copy(inst, self);
            }
            _ => rewriter.copy(inst, self),
        }
    }
}
