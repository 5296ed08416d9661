//! Stores the results of a costly inner loop, which the replay of a parallel loop would otherwise compute again.
//!
//! ```text
//! forall i { s = dot(w[i], x); y[i] = tanh(s) }    =>    forall i { s = dot(w[i], x); if pays { table[i] = s } .. }
//!                                                        forall i { s = if pays { table[i] } else { dot(w[i], x) } .. }
//! ```
//!
//! The sizes decide whether it pays. Where it does not, the table is empty. A loop in a time loop always
//! recomputes, since its tables would make the tape grow with each step.

use forall_ir::{
    ArrayType, BinaryOp, Builder, CompareOp, Inst, Op, Rewriter, Scalar, Terms, Value, ValueList,
};

use super::facts::Facts;
use super::plan::Plan;
use super::slice::Slice;

/// A loop that runs fewer instructions is quicker than a store and a load far from the caches.
const LEAST_INSTRUCTIONS: f64 = 128.0;
/// Assumed for a loop inside it, or whose length depends on the iteration.
const TRIPS: f64 = 16.0;
const MOST_RESULTS: usize = 4;
/// A loop may have far more iterations than its arrays have elements.
const MOST_ITERATIONS: f64 = (1 << 24) as f64;

/// The results to store, for a parallel loop whose replay is `slice`.
pub fn choose(facts: &Facts, plan: &Plan, forall: &Inst, slice: &Slice) -> Vec<Value> {
    let structure = &facts.structure;
    if structure.around(forall).any(|outer| outer.op.is_loop()) {
        return Vec::new();
    }
    let tapes = |inner: &Inst| {
        inner.regions.iter().any(|region| !plan.records[structure.id(region)].kept.is_empty())
    };
    let only_computes = |inner: &Inst| {
        matches!(inner.op, Op::Check(_) | Op::Binary(..)) || !inner.op.has_effect() && !tapes(inner)
    };
    let gives_only_results = |inst: &&Inst| {
        inst.op == Op::For { inclusive: false }
            && slice.has(inst)
            && inst.results.len() <= MOST_RESULTS
            && !inst.results.iter().any(|&result| facts.is_array(result))
            && !inst.any(&|inner| !only_computes(inner))
    };
    let is_long = |inst: &&Inst| {
        let [start, end] = [0, 1].map(|k| facts.function.values.constant(inst.args[k]));
        start.zip(end).is_none_or(|(start, end)| {
            (end.as_i128() as f64 - start.as_i128() as f64) * trip_size(inst) >= LEAST_INSTRUCTIONS
        })
    };
    let loops = forall.regions[0].body.iter().filter(gives_only_results).filter(is_long);
    loops.flat_map(|inst| inst.results.iter().copied()).collect()
}

fn trip_size(inst: &Inst) -> f64 {
    let is_nest = inst.regions[0].any(&|inner| inner.op.is_loop());
    inst.regions[0].size() as f64 * if is_nest { TRIPS } else { 1.0 }
}

/// The table for one of the chosen results, ahead of `forall`. Its domain is the loop's, unless it is empty.
pub fn allocate(facts: &Facts, rewriter: &mut Rewriter, forall: &Inst, result: Value) -> Value {
    let inner = facts.structure.maker(result).expect("a loop makes it");
    let mut len_of = |bounds: &[Value]| {
        let bounds = rewriter.values(bounds);
        [bounds[0], rewriter.builder.range_len(bounds[0], bounds[1])]
    };
    let is_fixed = !inner.args[..2].iter().any(|&bound| facts.structure.defines(forall, bound));
    let trips = is_fixed.then(|| len_of(&inner.args[..2])[1]);
    let (starts, lens): (Vec<Value>, Vec<Value>) =
        forall.axes().map(|axis| len_of(&axis[1..]).into()).unzip();

    let terms = Terms::new(&mut rewriter.builder);
    // Not every GPU has `f64`.
    let number = |count: Value| terms.of(count).cast(Scalar::F32);
    let trips = trips.map_or(terms.constant(TRIPS as f32), number);
    let count = lens.iter().fold(terms.constant(1_f32), |count, &len| count * number(len));
    let is_short = trips.lt(LEAST_INSTRUCTIONS / trip_size(inner));
    let is_refused = is_short.binary(BinaryOp::Or, count.gt(MOST_ITERATIONS)).value;

    let (builder, ty) = (&mut rewriter.builder, facts.function.values.scalar(result));
    let zero = builder.index(0);
    let lens: Vec<Value> =
        lens.into_iter().map(|len| builder.select(is_refused, zero, len)).collect();
    builder.value(
        Op::Allocate,
        &[&starts[..], &lens].concat(),
        ArrayType::of(ty, lens.len()).into(),
    )
}

fn is_filled(builder: &mut Builder, table: Value) -> Value {
    let len = builder.extents(table)[0];
    builder.compare_with(CompareOp::Ne, len, 0)
}

fn entry(builder: &mut Builder, table: Value, iteration: &[Value]) -> Vec<Value> {
    let starts = builder.starts(table);
    iteration.iter().zip(starts).map(|(&index, start)| builder.sub(index, start)).collect()
}

pub fn store(builder: &mut Builder, table: Value, iteration: &[Value], value: Value) {
    let (is_filled, entry) = (is_filled(builder, table), entry(builder, table, iteration));
    builder.when(is_filled, |builder| builder.store(table, 0, &entry, value));
}

/// For the replay of a loop over `start..end`: an end with which it makes no trips, if its results are in the table.
pub fn replayed_end(builder: &mut Builder, table: Value, [start, end]: [Value; 2]) -> Value {
    let is_filled = is_filled(builder, table);
    builder.select(is_filled, start, end)
}

/// The stored result if there is one, or else the `replayed` one.
pub fn load(builder: &mut Builder, table: Value, iteration: &[Value], replayed: Value) -> Value {
    let (is_filled, entry) = (is_filled(builder, table), entry(builder, table, iteration));
    let load = |builder: &mut Builder| ValueList::from_slice(&[builder.load(table, 0, &entry)]);
    let stored = builder.or_zeros(is_filled, load)[0];
    builder.select(is_filled, stored, replayed)
}
