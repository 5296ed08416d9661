//! Builds an estimate of a parallel loop's *work*, in vector instructions, from its bounds.
//!
//! A launch uses it to decide how many threads to wake, and into how many blocks to cut the domain.

use crate::cost;
use forall_ir::{BinaryOp, Builder, Inst, Op, Region, Rewriter, Scalar, Service, Type, Value};
use rustc_hash::FxHashSet;

/// Builds the estimate, ahead of the loop. Each plain call counts for `call`.
pub fn estimate(rewriter: &mut Rewriter, forall: &Inst, call: f64) -> Value {
    let work = of_loop(rewriter, forall, &forall.inner_values(), call);
    rewriter.builder.cast(work, Scalar::U64)
}

/// Builds the number of threads, or 0 if the work is not large. Small work must not start a pool.
pub fn threads_if(builder: &mut Builder, is_large: Value) -> Value {
    let count =
        |builder: &mut Builder| builder.emit(Op::Service(Service::Threads), &[], &[Type::INDEX]);
    builder.or_zeros(is_large, count)[0]
}

fn of_loop(rewriter: &mut Rewriter, inst: &Inst, inside: &FxHashSet<Value>, call: f64) -> Value {
    // The lanes of a vector share no call.
    let lanes = if let Op::Forall(forall) = &inst.op { forall.lanes[1] } else { 1 };
    let mut work = of_regions(rewriter, &inst.regions, inside, call * f64::from(lanes));
    let mut scale = match &inst.op {
        Op::While => cost::UNKNOWN_TRIPS,
        _ => 1.0 / f64::from(lanes),
    };
    let rank = inst.axes().count();
    for (axis, [_, start, end]) in inst.axes().enumerate() {
        if inside.contains(&start) || inside.contains(&end) {
            scale *= cost::UNKNOWN_TRIPS;
        } else {
            let (start, end) = (rewriter.value(start), rewriter.value(end));
            let mut trips = trip_count(&mut rewriter.builder, start, end);
            // Each row takes a vector at least.
            if lanes > 1 && axis > 0 && axis + 1 == rank {
                let least = rewriter.builder.constant(f64::from(lanes));
                trips = rewriter.builder.binary(BinaryOp::Max, trips, least);
            }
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
        Op::Note(_) | Op::Recall(_) => cost::NOTE,
        _ if inst.access().is_some() => cost::ACCESS,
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
