//! Estimates how long a parallel loop takes, in vector instructions.

use forall_ir::{Builder, Inst, Op, Region, Rewriter, Scalar, Value};
use rustc_hash::FxHashSet;

/// Less than this is done before another thread would have woken.
pub const PARALLEL_WORK: u64 = 1 << 16;
/// The same for a thread that is awake.
pub const SERIES_WORK: u64 = 1 << 14;
/// Enough to hide the cost of handing out a block.
pub const BLOCK_WORK: u64 = 1 << 13;
/// For a loop whose length depends on the iteration. It errs high, because a needless wake-up costs
/// microseconds and a missed one may cost minutes.
const UNKNOWN_TRIPS: f64 = 4096.0;
/// A plain call may take any time, so two of them are worth another thread.
pub const LONG_CALL: f64 = (PARALLEL_WORK / 2) as f64;
/// What it takes at least, for a choice that is costly where it errs high.
pub const SHORT_CALL: f64 = 16.0;
/// A look-up in a map, for each lane of a vector.
const NOTE: f64 = 256.0;

pub fn workers_for(work: u64) -> usize {
    if work < PARALLEL_WORK { 1 } else { crate::pool::threads() }
}

/// Builds the estimate, ahead of the loop. Each plain call counts for `call`.
pub fn estimate(rewriter: &mut Rewriter, forall: &Inst, call: f64) -> Value {
    let work = of_loop(rewriter, forall, &forall.inner_values(), call);
    rewriter.builder.cast(work, Scalar::U64)
}

fn of_loop(rewriter: &mut Rewriter, inst: &Inst, inside: &FxHashSet<Value>, call: f64) -> Value {
    // The lanes of a vector share no call.
    let lanes = if let Op::Forall(forall) = &inst.op { forall.lanes[1] } else { 1 };
    let mut work = of_regions(rewriter, &inst.regions, inside, call * f64::from(lanes));
    let mut scale = match &inst.op {
        Op::While => UNKNOWN_TRIPS,
        _ => 1.0 / f64::from(lanes),
    };
    for [_, start, end] in inst.axes() {
        if inside.contains(&start) || inside.contains(&end) {
            scale *= UNKNOWN_TRIPS;
        } else {
            let (start, end) = (rewriter.value(start), rewriter.value(end));
            let trips = trip_count(&mut rewriter.builder, start, end);
            work = rewriter.builder.mul(work, trips);
        }
    }
    let scale = rewriter.builder.constant(scale);
    rewriter.builder.mul(work, scale)
}

fn trip_count(builder: &mut Builder, start: Value, end: Value) -> Value {
    let len = builder.range_len(start, end);
    let len = builder.cast(len, builder.values.scalar(len).unsigned());
    builder.cast(len, Scalar::F64)
}

fn of_regions(
    rewriter: &mut Rewriter,
    regions: &[Region],
    inside: &FxHashSet<Value>,
    call: f64,
) -> Value {
    let insts = || regions.iter().flat_map(|region| &region.body);
    let of_inst = |inst: &Inst| match inst.op {
        Op::Plain(_) => call,
        Op::Note(_) | Op::Recall(_) => NOTE,
        // Memory is slower than arithmetic.
        _ if inst.access().is_some() => 4.0,
        _ => 1.0,
    };
    let own: f64 = insts().map(of_inst).sum();
    let mut work = rewriter.builder.constant(own + 1.0);
    for inst in insts().filter(|inst| !inst.regions.is_empty()) {
        let inner = if inst.op.is_loop() {
            of_loop(rewriter, inst, inside, call)
        } else {
            of_regions(rewriter, &inst.regions, inside, call)
        };
        work = rewriter.builder.add(work, inner);
    }
    work
}
