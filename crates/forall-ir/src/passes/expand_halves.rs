//! Spells out the conversions of 16-bit floats that a device has no instruction for.
//!
//! ```text
//! y = widen(bf16) h    =>    bits = (h as u32) << 16;  ...quiet a NaN...;  y = bitcast bits
//! ```

use crate::{Function, HalfFormat, Inst, Op, Rewrite, Rewriter, Terms};

/// The conversions of the formats in `kept` stay.
pub fn expand_halves(function: Function, kept: &[HalfFormat]) -> Function {
    if !function.body.any(&|inst| matches!(inst.op, Op::Half(op) if !kept.contains(&op.format()))) {
        return function;
    }
    Rewriter::run(&function, &mut Expander { kept })
}

struct Expander<'k> {
    kept: &'k [HalfFormat],
}

impl<'f> Rewrite<'f> for Expander<'_> {
    fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        match inst.op {
            Op::Half(op) if !self.kept.contains(&op.format()) => {
                let arg = rewriter.value(inst.args[0]);
                let terms = Terms::new(&mut rewriter.builder);
                let result = op.spelled_out(terms.of(arg)).value;
                rewriter.bind(&inst.results, &[result]);
            }
            _ => rewriter.copy(inst, self),
        }
    }
}
