//! Register tiling for stencils: a thread executes a *strip* of iterations from neighbouring rows.
//!
//! ```text
//! a = x[i, j];  b = x[i + 1, j]          a = x[i, j];  b = x[i + 1, j];  c = x[i + 2, j]
//! y[i, j] = b - a                  =>    y[i, j] = b - a;  y[i + 1, j] = c - b
//! ```
//!
//! The rows share their loads, which the back end finds, and the work of finding their indices. Neighbouring threads
//! still take neighbouring columns. Interleaving is legal because the iterations are independent, and cannot panic or print.

use forall_ir::{BinaryOp, Inst, Op, Rewrite, Rewriter, Scalar, Terms, Value};

use super::grid::{Planner, block, strided_loop};
use super::lockstep::Lanes;

pub const STRIP_ROWS: u32 = 4;
/// In a longer body, the rows together would take so many registers that few threads could run.
const MOST_INSTRUCTIONS: usize = 160;

/// Whether `inst` keeps an iteration from running in step with others.
pub fn needs_own_iteration(inst: &Inst) -> bool {
    inst.op.can_panic()
        || matches!(inst.op, Op::Print(_) | Op::Local(_) | Op::Scratch | Op::Iteration)
}

pub fn suits_strips(forall: &Inst) -> bool {
    let body = &forall.regions[0];
    forall.axes().count() > 1
        && body.size() <= MOST_INSTRUCTIONS
        && !body.any(&|inst| needs_own_iteration(inst) || inst.op.is_loop())
}

impl<'f> Planner<'f> {
    /// Emits the loop's body for the strip that starts at the bound indices. The box has `rows_left` from there on, a `u32`.
    pub fn strip(&mut self, rewriter: &mut Rewriter<'f>, rows_left: Value) {
        let body = &self.task.forall().regions[0];
        let row = [body.params[self.task.launch.shape.rank - 2]];
        let first = rewriter.value(row[0]);
        let whole = block(rewriter, |rewriter| {
            let mut lanes = Lanes::new(STRIP_ROWS as usize);
            for lane in 0..lanes.count() {
                let index = rewriter.builder.binary_with(BinaryOp::Add, first, lane as i128);
                lanes.define(lane, &row, &[index]);
            }
            for inst in &body.body {
                lanes.each(rewriter, inst, |rewriter, _| self.inst(rewriter, inst));
            }
        });
        let last = block(rewriter, |rewriter| {
            let terms = Terms::new(&mut rewriter.builder);
            let [next, one] =
                [terms.number(Scalar::U32, 0).variable(), terms.number(Scalar::U32, 1)]
                    .map(|term| term.value);
            strided_loop(rewriter, next, rows_left, one, |rewriter, offset| {
                let terms = Terms::new(&mut rewriter.builder);
                let offset = terms.of(offset) & i128::from(STRIP_ROWS - 1);
                let index = (terms.of(first) + offset.cast(Scalar::U64)).value;
                rewriter.bind(&row, &[index]);
                self.thread_region(rewriter, body);
            });
        });
        let is_whole =
            Terms::new(&mut rewriter.builder).of(rows_left).ge(i128::from(STRIP_ROWS)).value;
        rewriter.builder.branch(is_whole, whole, last);
    }
}
