//! Small arrays that a loop only accumulates into: each group has a copy in shared memory.

use forall_ir::{Accumulation, Builder, Constant, GpuId, Rewriter, Scalar, Term, Terms, Value};

use super::exchange::{Exchange, barrier, shared_array};
use super::grid::{Planner, attempt, leave_if, strided_loop};
use super::{Task, id, load, offsets, store};
use crate::Limits;

/// Larger copies would leave room for too few groups at a time.
const MOST_BYTES: usize = 8 << 10;

/// For each target of the loop's contention.
#[derive(Default)]
pub struct Copies(Vec<Copy>);

#[derive(Clone)]
struct Copy {
    original: Value,
    array: Value,
    /// As `u32`, of each index.
    bounds: Vec<Value>,
    len: Value,
    identity: Value,
}

/// How many scalars each copy has room for.
pub fn copy_capacity(task: &Task, limits: &Limits) -> usize {
    let bytes = MOST_BYTES.min(limits.shared_bytes - Exchange::bytes(limits.group_size));
    bytes / task.contention.targets.len() / 16 * 4
}

impl<'f> Planner<'f> {
    /// Builds a loop in which the threads of a group share the numbers below `len`.
    pub fn share_out(
        &mut self,
        rewriter: &mut Rewriter<'f>,
        len: Value,
        body: impl FnOnce(&mut Self, &mut Rewriter<'f>, Value),
    ) {
        let terms = Terms::new(&mut rewriter.builder);
        let scalar = terms.of(len).scalar();
        let [next, step] = [
            id(&terms, GpuId::Thread).cast(scalar).variable(),
            terms.number(scalar, self.group_size.into()),
        ]
        .map(|term| term.value);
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
            self.share_out(rewriter, len, |_, rewriter, number| {
                let terms = Terms::new(&mut rewriter.builder);
                store(array, terms.of(number), terms.of(identity));
            });
            self.copies.0.push(Copy { original, array, bounds, len, identity });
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
        let (copy, terms) = (&self.copies.0[target], Terms::new(builder));
        let number = copy
            .bounds
            .iter()
            .zip(&args[1..])
            .fold(terms.number(Scalar::U32, 0), |number, (&bound, &index)| {
                number * terms.of(bound) + terms.of(index).cast(Scalar::U32)
            });
        let args = [copy.array, number.cast(Scalar::U64).value, args[args.len() - 1]];
        self.accumulate(builder, Accumulation { field: 0, atomic: true, ..accumulation }, &args);
    }

    /// A sum that overflows here counts as the failure of an iteration after the `count` others.
    pub fn merge_copies(&mut self, rewriter: &mut Rewriter<'f>, count: Value) {
        barrier(&Terms::new(&mut rewriter.builder));
        attempt(rewriter, |rewriter| {
            leave_if(self.failures.has_failed(&Terms::new(&mut rewriter.builder)));
            rewriter.builder.set(self.item, count);
            for (target, copy) in self.task.contention.targets.iter().zip(self.copies.0.clone()) {
                rewriter.builder.loc = target.loc.clone();
                self.share_out(rewriter, copy.len, |this, rewriter, number| {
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
