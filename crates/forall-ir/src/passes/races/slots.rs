//! Inspects the slots that a `fetch_add` will hand out, as in a counting sort.
//!
//! ```text
//! forall i {                                  forall i { demand[key[i]] += 1 }
//!     k = cursor[key[i]].fetch_add(1)   =>    forall c { for n in 0..demand[c] { mark a[cursor[c] + n] } }
//!     a[k] = x[i]
//! }
//! ```
//!
//! Which iteration gets which slot is open, but the set of slots is not. So where indices depend on nothing
//! but the counter and its slot, they can be marked ahead of the loop, at far less than the cost of a watch.

use rustc_hash::FxHashSet;

use super::dry_run::{DryRun, Findings, copy_safely, has_few_trips, inspect, most_trips};
use super::hazards::Hazard;
use super::marks::{Marker, can_mark, is_same_place};
use crate::analysis::{Access, InstId, LoopAccesses, Nest};
use crate::{
    Accumulation, ArrayType, BinaryOp, Identity, Mode, Op, Rewriter, Scalar, Value, ValueList,
};

pub struct Slots<'f> {
    /// The `fetch_add`, and what decides where and whether it runs.
    counter: Access<'f>,
    run: DryRun<'f>,
}

impl<'f> Slots<'f> {
    /// `None` unless one `fetch_add` decides all the indices of the hazard.
    pub fn new(
        nest: &Nest<'_, 'f>,
        outermost: &LoopAccesses<'_, 'f>,
        hazard: &Hazard<'f>,
    ) -> Option<Self> {
        let structure = nest.structure;
        let iteration = |access: &Access| structure.iteration_of(structure.scope_of(access.inst));
        let decides = |counter: &&Access| {
            let given = [counter.place(), counter.inst.results.to_vec()].concat();
            let follows = |access: &Access| {
                let is_written = |write: &Access| !write.is_read() && is_same_place(write, access);
                counter.number < access.number
                    && structure.is_within(
                        structure.scope_of(access.inst),
                        structure.scope_of(counter.inst),
                    )
                    && iteration(access) == iteration(counter)
                    && hazard.accesses.iter().any(is_written)
                    && access.place().iter().all(|&at| nest.is_determined(&nest.inside, at, &given))
            };
            nest.slot_step(counter.inst).is_some()
                && !counter.place().is_empty()
                && hazard.accesses.iter().all(follows)
        };
        let counter = outermost.accesses.iter().find(decides).filter(|_| can_mark(nest, hazard))?;
        Some(Self { run: DryRun::bounded(nest, &[counter])?, counter: counter.clone() })
    }

    /// Builds the inspection, and gives a condition that holds only if the hazard is no race.
    pub fn are_apart(
        &self,
        rewriter: &mut Rewriter<'f>,
        nest: &Nest<'_, 'f>,
        hazard: &Hazard<'f>,
    ) -> Value {
        let Self { counter, run } = self;
        let (counters, marker) = (rewriter.value(counter.array), Marker::new(rewriter, hazard));
        let builder = &mut rewriter.builder;
        let ends = builder.index_bounds(counters, counter.field);
        let domain = [vec![builder.index(0); ends.len()], ends.clone()].concat();
        let demands =
            builder.value(Op::Allocate, &domain, ArrayType::of(Scalar::U64, ends.len()).into());

        let bounds = rewriter.values(&nest.root.args[..2 * nest.root.axes().count()]);
        let [has_counted, _] =
            run.over(rewriter, nest, (&bounds, marker.target), |rewriter, findings| {
                run.iteration(rewriter, nest, findings, &mut |rewriter, inst| {
                    if InstId::of(inst) == InstId::of(counter.inst) {
                        let (at, builder) =
                            (rewriter.values(&counter.place()), &mut rewriter.builder);
                        let (is_inside, one) = (builder.is_in_bounds(&at, &ends), builder.index(1));
                        let add = Accumulation::new(0, BinaryOp::Add, Mode::Plain);
                        let args = [&[demands], &at[..], &[one]].concat();
                        builder
                            .when(is_inside, |builder| builder.effect(Op::Accumulate(add), &args));
                    }
                });
            });

        let most = most_trips(&mut rewriter.builder, &[counters, marker.target]);
        let [has_marked, count] = inspect(rewriter, &domain, most, |rewriter, at, findings| {
            let builder = &mut rewriter.builder;
            let first = builder.load(counters, counter.field, at);
            let trips = [builder.index(0), builder.load(demands, 0, at)];
            let is_short = has_few_trips(builder, &trips, findings.most_trips, false);
            let is_long = builder.not(is_short);
            findings.suspect(builder, is_long);
            let trips = [trips[0], builder.select(is_short, trips[1], trips[0])];

            let taken = builder.open(&[Scalar::U64.into()])[0];
            let taken = builder.cast(taken, builder.values.scalar(first));
            let step = nest.slot_step(counter.inst).expect("it hands out slots");
            let gone = builder.binary_with(BinaryOp::Mul, taken, step);
            let slot = builder.add(first, gone);
            let mut known = self.give(rewriter, nest, at, slot);
            for (k, write) in hazard.accesses.iter().enumerate() {
                if !hazard.accesses[..k].iter().any(|earlier| is_same_place(earlier, write)) {
                    write
                        .place()
                        .into_iter()
                        .for_each(|at| compute(rewriter, nest, at, &mut known, findings));
                    marker.at(rewriter, write, |bit| marker.mark(bit, findings.count));
                }
            }
            let body = rewriter.builder.close(&[]);
            rewriter.builder.append(Op::For { inclusive: false }, &trips, vec![body], &[]);
        });
        let are_distinct = marker.has_bits(&mut rewriter.builder, count);
        rewriter.builder.all([has_counted, has_marked, are_distinct])
    }

    /// Binds the counter's indices and the slot, and gives the old values that are now known.
    fn give(
        &self,
        rewriter: &mut Rewriter,
        nest: &Nest,
        at: &[Value],
        slot: Value,
    ) -> FxHashSet<Value> {
        let mut given: Vec<(Value, Value)> = vec![(self.counter.inst.results[0], slot)];
        for (old, &new) in self.counter.place().into_iter().zip(at) {
            given.push((old, new));
            if let Some([written, start]) = nest.as_offset(&nest.inside, old) {
                let start = rewriter.value(start);
                given.push((written, rewriter.builder.add(new, start)));
            }
        }
        let (old, new): (ValueList, ValueList) =
            given.into_iter().filter(|each| nest.inside.contains(&each.0)).unzip();
        rewriter.bind(&old, &new);
        old.into_iter().collect()
    }
}

/// Builds a value that those `known` determine.
fn compute<'f>(
    rewriter: &mut Rewriter<'f>,
    nest: &Nest<'_, 'f>,
    value: Value,
    known: &mut FxHashSet<Value>,
    findings: Findings,
) {
    if nest.inside.contains(&value) && known.insert(value) {
        let inst = nest.structure.definitions.inst(value).expect("it is determined");
        inst.args.iter().for_each(|&arg| compute(rewriter, nest, arg, known, findings));
        let is_covered = rewriter.builder.constant(true);
        copy_safely(rewriter, inst, is_covered, findings, &mut Identity);
    }
}
