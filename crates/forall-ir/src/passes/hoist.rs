//! Loop-invariant code motion: moves an instruction out of each loop in which its operands do not change.
//!
//! ```text
//! for k in 0..n {                  t = a * b
//!     out[k] = a * b         =>    for k in 0..n { out[k] = t }
//! }
//! ```
//!
//! The instruction then runs even where the loop has no trips, or a branch would have skipped it. So only
//! those move that have no effect and cannot fail: no load, no checked arithmetic, and no division by a variable.

use crate::{Function, Inst, Rewrite, Rewriter};

pub fn hoist_invariants(function: &Function) -> Function {
    Rewriter::run(function, &mut Hoister { loop_depths: Vec::new() })
}

struct Hoister {
    /// The depth of the region that holds each open loop.
    loop_depths: Vec<usize>,
}

impl<'f> Rewrite<'f> for Hoister {
    fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        if inst.op.is_loop() {
            self.loop_depths.push(rewriter.builder.depth());
            rewriter.copy(inst, self);
            self.loop_depths.pop();
            return;
        }
        let args = rewriter.values(&inst.args);
        let builder = &mut rewriter.builder;
        let needed = args.iter().map(|&arg| builder.depth_of(arg)).max().unwrap_or(0);
        match self.loop_depths.iter().find(|&&depth| depth >= needed) {
            Some(&depth) if builder.values.can_speculate(&inst.op, &args) => {
                let types = rewriter.old.values.types(&inst.results);
                let results =
                    builder.at_depth(depth, |builder| builder.emit(inst.op.clone(), &args, &types));
                rewriter.bind(&inst.results, &results);
            }
            _ => rewriter.copy(inst, self),
        }
    }
}
