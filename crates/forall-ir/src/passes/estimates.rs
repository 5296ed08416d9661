//! Emits estimates, ahead of a parallel loop, of how often its instructions will run.
//!
//! They are computed in `f64`, so that they saturate instead of wrapping.

use rustc_hash::FxHashSet;

use crate::analysis::{Contention, InstId};
use crate::{Builder, Inst, Op, Region, Rewriter, Scalar, Terms, Value};

/// The assumed trip count of a loop whose length is not known before the launch.
const UNKNOWN_TRIPS: f64 = 256.0;

/// With no more terms than this, a loop adds each to its element. It may run many times, so even a short
/// one can make an element stall.
const FEW_TERMS: f64 = 32.0;
/// An array may have more elements than there are terms, by a factor of 2 to 64: 1 for this many terms.
const TERMS_FOR_MORE_ROOM: f64 = (1 << 15) as f64;

/// The sum of the `weight`s of the instructions that one iteration runs, if it takes both arms of each branch.
pub fn in_one_iteration(
    rewriter: &mut Rewriter,
    forall: &Inst,
    weight: &dyn Fn(&Inst) -> f64,
) -> Value {
    of_regions(rewriter, &forall.regions, &forall.inner_values(), weight)
}

/// How often the body of `forall` runs.
pub fn iterations(rewriter: &mut Rewriter, forall: &Inst) -> Value {
    trips(rewriter, forall, &FxHashSet::default())
}

/// Whether the `f32` sums into the targets of a loop need more care than adding each term to its element.
/// `None` if it has no such sums.
///
/// Care costs a pass over the arrays. The more terms there are, the more is at stake, and so the larger the
/// arrays may be for them.
pub fn has_long_sums(
    rewriter: &mut Rewriter,
    forall: &Inst,
    contention: &Contention,
) -> Option<Value> {
    let targets = contention.targets.iter().filter(|target| target.is_f32_sum);
    let lens = targets.map(|target| {
        let array = rewriter.value(target.array);
        scalar_count(&mut rewriter.builder, array, target.first.field)
    });
    let lens: Vec<Value> = lens.collect();
    let len = lens.into_iter().reduce(|a, b| rewriter.builder.add(a, b))?;
    let is_term = |inst: &Inst| {
        let target = contention.target_of.get(&InstId::of(inst));
        f64::from(target.is_some_and(|&target| contention.targets[target].is_f32_sum))
    };
    let factors = [in_one_iteration(rewriter, forall, &is_term), iterations(rewriter, forall)];
    let terms = Terms::new(&mut rewriter.builder);
    let count = terms.of(factors[0]) * terms.of(factors[1]);
    let room = count / TERMS_FOR_MORE_ROOM;
    let room = room.unless(room.lt(2), 2).unless(room.gt(64), 64);
    Some((count.gt(FEW_TERMS) & (count * room).ge(terms.of(len))).value)
}

/// How many scalars one field of an array has in all.
pub fn scalar_count(builder: &mut Builder, array: Value, field: usize) -> Value {
    let bounds = builder.index_bounds(array, field);
    let count = builder.product(&bounds);
    builder.cast(count, Scalar::F64)
}

fn of_regions(
    rewriter: &mut Rewriter,
    regions: &[Region],
    inside: &FxHashSet<Value>,
    weight: &dyn Fn(&Inst) -> f64,
) -> Value {
    let insts = || regions.iter().flat_map(|region| &region.body);
    let mut total = rewriter.builder.constant(insts().map(weight).sum::<f64>());
    for inst in insts().filter(|inst| !inst.regions.is_empty()) {
        let each = of_regions(rewriter, &inst.regions, inside, weight);
        let trips = trips(rewriter, inst, inside);
        let all = rewriter.builder.mul(each, trips);
        total = rewriter.builder.add(total, all);
    }
    total
}

/// It is 1 for a branch. A bound among the values `inside` is not known yet.
fn trips(rewriter: &mut Rewriter, inst: &Inst, inside: &FxHashSet<Value>) -> Value {
    let mut trips =
        rewriter.builder.constant(if inst.op == Op::While { UNKNOWN_TRIPS } else { 1.0 });
    for [_, start, end] in inst.axes() {
        let len = if inside.contains(&start) || inside.contains(&end) {
            rewriter.builder.constant(UNKNOWN_TRIPS)
        } else {
            let [start, end] = [start, end].map(|bound| rewriter.value(bound));
            let builder = &mut rewriter.builder;
            let len = builder.range_len(start, end);
            let len = builder.cast(len, builder.values.scalar(len).unsigned());
            builder.cast(len, Scalar::F64)
        };
        trips = rewriter.builder.mul(trips, len);
    }
    trips
}
