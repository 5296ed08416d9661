//! Privatization: gives each thread its own copy of an array that the threads would contend for.
//!
//! ```text
//!                                   copies = [[identity; bins.len()]; workers]
//! forall i {                  =>    forall i { copies[worker, k[i]] += 1 }
//!     bins[k[i]] += 1               forall b { for w in 0..workers { bins[b] += copies[w, b] } }
//! }
//! ```
//!
//! It is legal because the loop only accumulates into the array, with one combiner, so the terms may be
//! grouped in any way. Where the copies would cost more than the loop, the accumulations are atomic instead.
//!
//! The copy of an `f32` sum is in `f64`, so that it cannot stall. A long one gets such a copy even if there is one
//! thread, or room for only one copy, which the threads then share.

use forall_ir::analysis::{Affine, Aliases, Contention, InstId, Target, fits};
use forall_ir::passes::estimates::{has_long_sums, scalar_count};
use forall_ir::passes::launch;
use forall_ir::{
    Accumulation, ArrayType, BinaryOp, Builder, CompareOp, Forall, Inst, Message, Mode, Op,
    Rewrite, Rewriter, Scalar, Type, Value,
};

use crate::Cpu;
use crate::cost;

#[derive(Clone, Copy)]
pub enum Strategy<'a> {
    /// No two threads contend.
    Alone,
    Atomic,
    Copies(&'a Copies<'a>),
    /// All threads accumulate atomically into the first worker's copy.
    OneCopy(&'a Copies<'a>),
}

impl Strategy<'_> {
    /// What the task needs besides the loop's free values.
    pub fn captured(self) -> Vec<Value> {
        match self {
            Self::Copies(copies) | Self::OneCopy(copies) => {
                copies.each.iter().flat_map(|copy| [copy.array, copy.spacing]).collect()
            }
            _ => Vec::new(),
        }
    }
}

/// The contention of a loop, with the targets that can be copied.
pub struct Sharing(Contention);

impl Sharing {
    pub fn new<'f>(affine: &Affine<'_, 'f>, aliases: &Aliases, forall: &'f Inst) -> Self {
        Self(Contention::new(affine, aliases, forall, |first, scalar| {
            copy_type(first, scalar).is_some()
        }))
    }

    /// The same with only the `f32` sums as targets.
    pub fn of_sums<'f>(affine: &Affine<'_, 'f>, aliases: &Aliases, forall: &'f Inst) -> Self {
        Self(Contention::new(affine, aliases, forall, Accumulation::is_f32_sum))
    }

    pub fn has_long_sums(&self, rewriter: &mut Rewriter, forall: &Inst) -> Option<Value> {
        has_long_sums(rewriter, forall, &self.0)
    }

    pub fn is_contended(&self) -> bool {
        !self.0.contended.is_empty()
    }

    /// Builds the test of whether copies cost less than atomics. `None` if nothing can be copied.
    pub fn copies_pay(
        &self,
        rewriter: &mut Rewriter,
        workers: Value,
        work: Value,
    ) -> Option<Value> {
        let counts = self.0.targets.iter().map(|target| {
            let array = rewriter.value(target.array);
            scalar_count(&mut rewriter.builder, array, target.first.field)
        });
        let counts: Vec<Value> = counts.collect();
        let builder = &mut rewriter.builder;
        let each = counts.into_iter().reduce(|a, b| builder.add(a, b))?;
        let [workers, work] = [workers, work].map(|count| builder.cast(count, Scalar::F64));
        let total = builder.mul(each, workers);
        let cap = builder.constant(cost::MOST_COPIED_ELEMENTS);
        let limit = builder.binary(BinaryOp::Min, work, cap);
        Some(builder.compare(CompareOp::Le, total, limit))
    }

    /// The pass that makes a task's accumulations follow `strategy`.
    pub fn rewrite<'a>(
        &'a self,
        strategy: Strategy<'a>,
        worker: Value,
        captured: &'a [Value],
    ) -> Redirect<'a> {
        Redirect { sharing: self, strategy, worker, captured }
    }
}

/// The type of a copy's elements. Partial sums of a checked sum get a wider one, where they
/// cannot overflow before the total does.
fn copy_type(accumulation: Accumulation, scalar: Scalar) -> Option<Scalar> {
    match (accumulation.mode, accumulation.op.combiner()?, scalar.bits()) {
        (Mode::Checked, BinaryOp::Add, ..=32) => Some(Scalar::I64),
        (Mode::Checked, BinaryOp::Add, 64) => Some(Scalar::I128),
        (Mode::Checked, ..) => None,
        _ if accumulation.is_f32_sum(scalar) => Some(Scalar::F64),
        _ => Some(scalar),
    }
}

/// Whether a sum of type `wide` has room for more such terms than a thread could add in days.
fn cannot_overflow(builder: &Builder, term: Value, wide: Scalar) -> bool {
    const MOST_TERMS: i128 = 1 << 47;
    fits(builder.interval(term).map(|end| end * MOST_TERMS), wide)
}

fn product(builder: &mut Builder, factors: &[Value]) -> Value {
    let one = builder.index(1);
    factors.iter().fold(one, |product, &factor| builder.mul(product, factor))
}

pub struct Redirect<'a> {
    sharing: &'a Sharing,
    strategy: Strategy<'a>,
    worker: Value,
    captured: &'a [Value],
}

impl<'f> Rewrite<'f> for Redirect<'_> {
    fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        let Op::Accumulate(accumulation) = inst.op else {
            return rewriter.copy(inst, self);
        };
        let id = InstId::of(inst);
        if let (Strategy::Copies(_) | Strategy::OneCopy(_), Some(&target)) =
            (self.strategy, self.sharing.0.target_of.get(&id))
        {
            let copies = self.captured[2 * target];
            let spacing = self.captured[2 * target + 1];
            let mut args = rewriter.values(&inst.args);
            let builder = &mut rewriter.builder;
            let value = args.pop().expect("a value");
            let wide = builder.values.array(copies).fields[0].scalar;
            let is_exact =
                accumulation.mode == Mode::Checked && cannot_overflow(builder, value, wide);
            let mode = if is_exact { Mode::Plain } else { accumulation.mode };
            args.push(builder.cast(value, wide));
            args[0] = copies;
            let atomic = matches!(self.strategy, Strategy::OneCopy(_));
            let worker = if atomic { builder.index(0) } else { self.worker };
            args.insert(1, builder.at_depth(0, |builder| builder.mul(worker, spacing)));
            return builder.effect(
                Op::Accumulate(Accumulation { field: 0, mode, atomic, ..accumulation }),
                &args,
            );
        }
        let atomic =
            !matches!(self.strategy, Strategy::Alone) && self.sharing.0.contended.contains(&id);
        rewriter.copy_as(Op::Accumulate(Accumulation { atomic, ..accumulation }), inst, self);
    }
}

/// For each target, an array with one more axis in front. Worker `w` has its copy at `w * spacing` on it.
pub struct Copies<'a> {
    each: Vec<Copy<'a>>,
}

struct Copy<'a> {
    target: &'a Target,
    original: Value,
    bounds: Vec<Value>,
    array: Value,
    spacing: Value,
}

impl<'a> Copies<'a> {
    pub fn allocate(
        sharing: &'a Sharing,
        rewriter: &mut Rewriter,
        workers: Value,
        cpu: &Cpu,
    ) -> Self {
        let copy = |target: &'a Target| {
            let original = rewriter.value(target.array);
            let builder = &mut rewriter.builder;
            let scalar = builder.values.array(original).fields[target.first.field].scalar;
            let scalar = copy_type(target.first, scalar).expect("a target can be copied");
            let bounds = builder.index_bounds(original, target.first.field);
            let spacing = spacing(builder, &bounds, scalar);
            let extents = [&[builder.mul(workers, spacing)], &bounds[..]].concat();
            let starts = vec![builder.index(0); extents.len()];
            let array = builder.value(
                Op::Allocate,
                &[&starts[..], &extents].concat(),
                ArrayType::of(scalar, extents.len()).into(),
            );

            let identity = target
                .first
                .op
                .combiner()
                .and_then(|op| op.identity(scalar))
                .expect("it accumulates");
            if identity.bits() != 0 {
                launch_over(builder, &extents, &[array], cpu, |builder, indices, captured| {
                    let identity = builder.constant(identity);
                    builder.store(captured[0], 0, indices, identity);
                });
            }
            Copy { target, original, bounds, array, spacing }
        };
        Self { each: sharing.0.targets.iter().map(copy).collect() }
    }

    pub fn merge(&self, builder: &mut Builder, workers: Value, cpu: &Cpu) {
        for copy in &self.each {
            let Accumulation { field, op, mode, .. } = copy.target.first;
            builder.loc = copy.target.loc.clone();
            let captured = [copy.original, copy.array, copy.spacing, workers];
            launch_over(builder, &copy.bounds, &captured, cpu, |builder, indices, captured| {
                let &[original, copies, spacing, workers] = captured else {
                    unreachable!("four were captured");
                };
                let before = builder.load(original, field, indices);
                let start = builder.cast(before, builder.values.array(copies).fields[0].scalar);
                let zero = builder.index(0);
                let total =
                    builder.counted_loop([zero, workers], &[start], |builder, worker, total| {
                        let row = builder.mul(worker, spacing);
                        let part = builder.load(copies, 0, &[&[row], indices].concat());
                        [builder.arithmetic(
                            op.combiner().expect("it accumulates"),
                            mode,
                            total[0],
                            part,
                        )][..]
                            .into()
                    })[0];
                let after = builder.cast(total, builder.values.scalar(before));
                if mode == Mode::Checked {
                    let widened = builder.cast(after, builder.values.scalar(total));
                    let fits = builder.compare(CompareOp::Eq, widened, total);
                    builder.check(fits, Message::fixed(op.overflow_message()), &[]);
                }
                builder.store(original, field, indices, after);
            });
        }
    }
}

/// The step between two workers on the leading axis. Small copies get unused ones between them, so that
/// no two threads share a cache line.
fn spacing(builder: &mut Builder, bounds: &[Value], scalar: Scalar) -> Value {
    let count = product(builder, bounds);
    let bytes = builder.binary_with(BinaryOp::Mul, count, scalar.bytes() as i128);
    let bytes = builder.binary_with(BinaryOp::Max, bytes, 1);
    let gap = builder.number_like(bytes, cost::COPY_SPACING_BYTES);
    let rows = builder.binary(BinaryOp::Div, gap, bytes);
    let rows = builder.binary_with(BinaryOp::Add, rows, 2);
    let is_small = builder.compare_with(CompareOp::Lt, bytes, 64 * cost::COPY_SPACING_BYTES);
    let one = builder.index(1);
    builder.select(is_small, rows, one)
}

/// Launches `body` for all indices below `extents`, which may be none.
fn launch_over(
    host: &mut Builder,
    extents: &[Value],
    captured: &[Value],
    cpu: &Cpu,
    body: impl FnOnce(&mut Builder, &[Value], &[Value]),
) {
    let rank = extents.len();
    if rank == 0 {
        return body(host, &[], captured);
    }
    let forall = Forall { lanes: [cpu.isa.vector_bits / 32; 2], ..Forall::internal(rank) };
    let args = [&vec![host.index(0); rank], extents].concat();
    let head = [product(host, extents), host.index(usize::MAX)];
    launch(host, &forall, head, &args, captured, |mut builder, _, captured| {
        let indices = builder.open(&vec![Type::INDEX; rank]);
        body(&mut builder, &indices, captured);
        let region = builder.close(&[]);
        (builder, region)
    });
}
