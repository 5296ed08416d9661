//! Estimates how many *steps* (instructions) one iteration of a parallel loop runs. The host uses
//! that to keep each dispatch shorter than the driver's watchdog allows.

use forall_ir::{Inst, Op, Region, Rewriter, Scalar, Value};
use rustc_hash::FxHashSet;

/// The assumed trip count of a loop whose length is not known before the launch.
const UNKNOWN_TRIPS: f64 = 256.0;

/// Emits the estimate ahead of the loop. It is computed in floats, so that it saturates instead of
/// wrapping.
pub fn steps(rewriter: &mut Rewriter, forall: &Inst) -> Value {
    let steps = of_regions(rewriter, &forall.regions, &forall.inner_values());
    rewriter.builder.cast(steps, Scalar::U64)
}

fn of_regions(rewriter: &mut Rewriter, regions: &[Region], inside: &FxHashSet<Value>) -> Value {
    let insts = || regions.iter().flat_map(|region| &region.body);
    let mut steps = rewriter.builder.constant(1.0 + insts().count() as f64);
    for inst in insts().filter(|inst| !inst.regions.is_empty()) {
        let mut inner = of_regions(rewriter, &inst.regions, inside);
        let mut guess = if inst.op == Op::While { UNKNOWN_TRIPS } else { 1.0 };
        for [_, start, end] in inst.axes() {
            if inside.contains(&start) || inside.contains(&end) {
                guess *= UNKNOWN_TRIPS;
                continue;
            }
            let [start, end] = [start, end].map(|bound| rewriter.value(bound));
            let builder = &mut rewriter.builder;
            let len = builder.range_len(start, end);
            let len = builder.cast(len, builder.values.scalar(len).unsigned());
            let trips = builder.cast(len, Scalar::F64);
            inner = builder.mul(inner, trips);
        }
        let guess = rewriter.builder.constant(guess);
        let inner = rewriter.builder.mul(inner, guess);
        steps = rewriter.builder.add(steps, inner);
    }
    steps
}
