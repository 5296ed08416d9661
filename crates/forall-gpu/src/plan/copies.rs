//! Privatization in shared memory, for small arrays that a loop only accumulates into
//! (`Layout::Copies`).
//!
//! ```text
//! forall i {                       copy[..] = 0; barrier             // in each group
//!     bins[f(i)] += 1        =>    for this thread's i { atomic copy[f(i)] += 1 }
//! }                                barrier
//!                                  for this thread's k { atomic bins[k] += copy[k] }
//! ```
//!
//! Atomics on shared memory are cheaper, and only one group contends for them. This is legal
//! because accumulations may be applied in any order and grouping, and the loop never reads the
//! array.

use forall_ir::analysis::{Contention, Target};
use forall_ir::{
    Accumulation, Builder, Constant, GpuId, Rewriter, Scalar, Term, Terms, Value, ValueTable,
};

use super::exchange::{Exchange, barrier, shared_array};
use super::grid::{Planner, attempt, leave_if, strided_loop};
use super::long_sums::{Spill, spill};
use super::{Task, id, load, offsets, store};
use crate::Limits;

/// The most shared memory for all copies. More would leave room for too few groups at a time.
const MOST_BYTES: usize = 16 << 10;

/// A copy for each array in the task's `Contention::targets`.
#[derive(Default)]
pub struct Copies(Vec<Copy>);

#[derive(Clone)]
struct Copy {
    original: Value,
    array: Value,
    /// The bound of each index, as a `u32`.
    bounds: Vec<Value>,
    len: Value,
    identity: Value,
    /// For an `f32` sum, the variable with this thread's last draw for a spill.
    draw: Option<Value>,
}

/// How many scalars each copy has room for.
pub fn copy_capacity(task: &Task, limits: &Limits) -> usize {
    capacity_for(&task.launch.task.values, &task.contention, limits)
}

pub fn capacity_for(values: &ValueTable, contention: &Contention, limits: &Limits) -> usize {
    let bytes = MOST_BYTES.min(limits.shared_bytes - Exchange::bytes(limits.group_size));
    let size = |target: &Target| {
        values.array(target.array).fields[target.first.field].scalar.bytes().max(4)
    };
    bytes / contention.targets.iter().map(size).sum::<usize>() / 4 * 4
}

impl<'f> Planner<'f> {
    /// Emits a loop that distributes `0..len`, a `u32`, cyclically over the threads of a group.
    fn for_each_scalar(
        &mut self,
        rewriter: &mut Rewriter<'f>,
        len: Value,
        body: impl FnOnce(&mut Self, &mut Rewriter<'f>, Value),
    ) {
        let terms = Terms::new(&mut rewriter.builder);
        let step = terms.number(Scalar::U32, self.group_size.into()).value;
        let next = id(&terms, GpuId::Thread).variable().value;
        strided_loop(rewriter, next, len, step, |rewriter, number| body(self, rewriter, number));
    }

    pub fn make_copies(&mut self, rewriter: &mut Rewriter<'f>, limits: &Limits) {
        for target in &self.task.contention.targets {
            let original = rewriter.value(target.array);
            let builder = &mut rewriter.builder;
            let scalar = builder.values.array(original).fields[target.first.field].scalar;
            let array = shared_array(builder, scalar, copy_capacity(self.task, limits));
            let bounds: Vec<Value> = builder
                .index_bounds(original, target.first.field)
                .into_iter()
                .map(|bound| builder.cast(bound, Scalar::U32))
                .collect();
            let one = builder.constant(Constant::of(Scalar::U32, 1));
            let len = bounds.iter().fold(one, |len, &bound| builder.mul(len, bound));
            let identity = builder.constant(
                target
                    .first
                    .op
                    .combiner()
                    .and_then(|op| op.identity(scalar))
                    .expect("it accumulates"),
            );
            self.for_each_scalar(rewriter, len, |_, rewriter, number| {
                let terms = Terms::new(&mut rewriter.builder);
                store(array, terms.of(number), terms.of(identity));
            });
            let terms = Terms::new(&mut rewriter.builder);
            let draw = target
                .is_f32_sum
                .then(|| terms.hash(&[self.worker(&terms, false)]).variable().value);
            self.copies.0.push(Copy { original, array, bounds, len, identity, draw });
        }
        barrier(&Terms::new(&mut rewriter.builder));
    }

    pub fn accumulate_in_copy(
        &mut self,
        builder: &mut Builder,
        target: usize,
        accumulation: Accumulation,
        args: &[Value],
    ) {
        let copy = &self.copies.0[target];
        let terms = Terms::new(builder);
        let number = copy
            .bounds
            .iter()
            .zip(&args[1..])
            .fold(terms.number(Scalar::U32, 0), |number, (&bound, &index)| {
                number * terms.of(bound) + terms.of(index).cast(Scalar::U32)
            });
        let (&term, element) = args.split_last().expect("a term");
        let (own, draw) = ([copy.array, number.cast(Scalar::U64).value, term], copy.draw);
        self.accumulate(builder, Accumulation { field: 0, atomic: true, ..accumulation }, &own);
        if let Some(draw) = draw {
            let terms = Terms::new(builder);
            // A linear congruential generator, whose high bits are the good ones.
            let next = terms.of(draw).get() * 0x2c92_77b5 + 0x2c1b_3c6d;
            terms.of(draw).set(next);
            spill(
                next,
                &[Spill { partial: own[..2].into(), sum: accumulation, element: element.into() }],
            );
        }
    }

    /// Emits the accumulation of each copy into its original. An overflow here is reported as a
    /// failure of iteration `count`, after all real ones.
    pub fn merge_copies(&mut self, rewriter: &mut Rewriter<'f>, count: Value) {
        barrier(&Terms::new(&mut rewriter.builder));
        attempt(rewriter, |rewriter| {
            leave_if(self.failures.has_failed(&Terms::new(&mut rewriter.builder)));
            rewriter.builder.set(self.item, count);
            for (target, copy) in self.task.contention.targets.iter().zip(self.copies.0.clone()) {
                rewriter.builder.loc = target.loc.clone();
                self.for_each_scalar(rewriter, copy.len, |this, rewriter, number| {
                    let terms = Terms::new(&mut rewriter.builder);
                    let part = load(copy.array, terms.of(number));
                    terms.when(part.bits().ne(terms.of(copy.identity).bits()), || {
                        let bounds: Vec<Term> =
                            copy.bounds.iter().map(|&bound| terms.of(bound)).collect();
                        let mut args = vec![copy.original];
                        args.extend(
                            offsets(terms.of(number), &bounds)
                                .into_iter()
                                .chain([part])
                                .map(|each| each.value),
                        );
                        let op = target.first.op.combiner().expect("it accumulates");
                        terms.with(|builder| {
                            this.accumulate(builder, Accumulation { op, ..target.first }, &args)
                        });
                    });
                });
            }
        });
    }
}
