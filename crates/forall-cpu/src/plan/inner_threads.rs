//! Gives the threads to the inner parallel loops, where the outer one has only a few iterations.
//!
//! ```text
//! forall block in 0..3 {                    for block in 0..3 {
//!     forall i in 0..len[block] { .. }  =>      forall i in 0..len[block] { .. }
//! }                                         }
//! ```
//!
//! Serial order is always legal. The choice does not depend on the number of threads, since the bits of a sum would.

use forall_ir::analysis::InstId;
use forall_ir::passes::Serial;
use forall_ir::passes::estimates::{in_one_iteration, iterations};
use forall_ir::passes::versions::{Versioning, can_panic};
use forall_ir::{Function, Inst, Op, Region, Rewrite, Rewriter, Terms, Value};
use rustc_hash::FxHashSet;

use crate::{Cpu, cost};

pub struct InnerThreads<'a, 'f> {
    pub function: &'f Function,
    pub cpu: &'a Cpu,
}

/// The parallel loops in `region` that are in no other there.
fn outermost<'f>(region: &'f Region, found: &mut Vec<&'f Inst>) {
    for inst in &region.body {
        match inst.op {
            Op::Forall(_) => found.push(inst),
            _ => inst.regions.iter().for_each(|inner| outermost(inner, found)),
        }
    }
}

impl<'f> Versioning<'f> for InnerThreads<'_, 'f> {
    /// The inner loops.
    type Plan = Vec<&'f Inst>;

    const REORDERS: bool = false;
    const TAKES_NESTS: bool = true;
    const IS_RARE: bool = true;

    /// A panic in a task would not name the outer iteration, and a task cannot share the reducers of the host.
    fn plan(&self, forall: &'f Inst) -> Option<Self::Plan> {
        let (values, mut inner) = (&self.function.values, Vec::new());
        outermost(&forall.regions[0], &mut inner);
        let is_apart = |inst: &&Inst| {
            inst.free_values(values).iter().all(|&free| values.ty(free).content().is_none())
        };
        let is_written =
            matches!(&forall.op, Op::Forall(shape) if !shape.internal && !shape.shares_arrays);
        (is_written && !inner.is_empty() && !can_panic(forall) && inner.iter().all(is_apart))
            .then_some(inner)
    }

    fn pays(&self, rewriter: &mut Rewriter<'f>, forall: &'f Inst, inner: &Self::Plan) -> Value {
        let (inside, mut shared) = (forall.inner_values(), FxHashSet::default());
        inner.iter().for_each(|each| each.walk(&mut |inst| shared.extend([InstId::of(inst)])));
        let is_launch = |inst: &Inst| inner.iter().any(|&each| std::ptr::eq(each, inst));
        let is_ragged = inner
            .iter()
            .flat_map(|inst| inst.axes())
            .any(|[_, bounds @ ..]| bounds.iter().any(|bound| inside.contains(bound)));
        let counts = [
            iterations(rewriter, forall),
            in_one_iteration(rewriter, forall, &|inst| f64::from(is_launch(inst))),
            in_one_iteration(rewriter, forall, &|inst| {
                f64::from(shared.contains(&InstId::of(inst)))
            }),
            in_one_iteration(rewriter, forall, &|inst| {
                f64::from(!shared.contains(&InstId::of(inst)))
            }),
        ];
        let terms = Terms::new(&mut rewriter.builder);
        let [trips, launches, parallel, serial] = counts.map(|count| terms.of(count));
        if self.cpu.eager {
            return trips.lt(3).value;
        }
        let is_long = parallel.ge(launches * trips * cost::INSTRUCTIONS_FOR_INNER_THREADS);
        // Nothing is known of their lengths, but a few launches cost little.
        let may_be_long =
            terms.constant(is_ragged) & (launches * trips).lt(cost::FEW_ITERATIONS / 2.0);
        (trips.lt(cost::FEW_ITERATIONS) & (serial * trips).lt(parallel) & (is_long | may_be_long))
            .value
    }

    fn build(&self, rewriter: &mut Rewriter<'f>, forall: &'f Inst, _: &Self::Plan) {
        let mut serial = Serial::default();
        serial.loops.insert(InstId::of(forall));
        serial.inst(rewriter, forall);
    }
}
