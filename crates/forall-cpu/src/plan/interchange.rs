//! Loop interchange: makes the axis along which a parallel loop gathers least its last, the vectorized one.
//!
//! ```text
//! forall [i, j] { out[j, i] = x[j, i] }    =>    forall [j, i] { out[j, i] = x[j, i] }
//! ```
//!
//! It is legal because the iterations of a `forall` may run in any order. If the loop can panic, it
//! must have been made speculative first.

use forall_ir::analysis::Shapes;
use forall_ir::passes::versions::{Versioning, are_long, remarked};
use forall_ir::{Function, Identity, Inst, Rewriter, Value};

use crate::{Cpu, cost};

pub struct Interchange<'a, 'f> {
    pub function: &'f Function,
    pub cpu: &'a Cpu,
}

impl<'f> Versioning<'f> for Interchange<'_, 'f> {
    /// The axis.
    type Plan = usize;

    const REORDERS: bool = true;

    fn plan(&self, forall: &'f Inst) -> Option<usize> {
        let last = forall.axes().count().checked_sub(1).filter(|&last| last > 0)?;
        let gathers = |axis: &usize| {
            Shapes::along(self.function, forall, forall.regions[0].params[*axis])
                .gather_count(forall)
        };
        (0..=last).rev().min_by_key(gathers).filter(|&best| best != last)
    }

    fn pays(&self, rewriter: &mut Rewriter<'f>, forall: &'f Inst, &axis: &usize) -> Value {
        let [_, bounds @ ..] = forall.axes().nth(axis).expect("an axis");
        are_long(rewriter, [&bounds[..]], self.cpu.threshold(cost::SHORTEST_VECTORIZED_AXIS))
    }

    fn build(&self, rewriter: &mut Rewriter<'f>, forall: &'f Inst, &axis: &usize) {
        let rank = forall.axes().count();
        let body = &forall.regions[0];
        let mut args = rewriter.values(&forall.args);
        let mut params = body.params.clone();
        args[axis..rank].rotate_left(1);
        args[rank + axis..2 * rank].rotate_left(1);
        params[axis..rank].rotate_left(1);
        let new = rewriter.builder.open(&self.function.values.types(&params));
        rewriter.bind(&params, &new);
        rewriter.contents(body, &mut Identity);
        rewriter.locate(forall);
        let op = remarked(forall, "an earlier axis has become the last");
        let body = rewriter.builder.close(&[]);
        let results = rewriter.builder.append(
            op,
            &args,
            vec![body],
            &self.function.values.types(&forall.results),
        );
        rewriter.bind(&forall.results, &results);
    }
}
