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
//! thread, or room for only one copy, which the threads then share. Copies that would overflow the cache
//! stay in `f32`, and have `spills`.
//!
//! The fields of one array stay together in its copy. If all lanes of a vector aim at one element, each may get a
//! *slot* of its own there.

mod copies;
pub mod spills;

use forall_ir::analysis::{Affine, Aliases, Contention, InstId, Shapes, fits};
use forall_ir::passes::estimates::{has_long_sums, scalar_count};
use forall_ir::{
    Accumulation, BinaryOp, Builder, CompareOp, Function, Inst, Mode, Op, Rewrite, Rewriter,
    Scalar, Value,
};

pub use copies::Copies;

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
    /// Copies in `f32`, and the one that takes their spills.
    Spilling([&'a Copies<'a>; 2]),
}

impl Strategy<'_> {
    /// What the task needs besides the loop's free values.
    pub fn captured(self) -> Vec<Value> {
        match self {
            Self::Copies(copies) | Self::OneCopy(copies) => copies.handles(),
            Self::Spilling(both) => both.map(Copies::handles).concat(),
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

    fn has_target(&self, inst: &Inst) -> bool {
        self.0.target_of.contains_key(&InstId::of(inst))
    }

    /// Builds the test of whether copies should have spills. `None` unless all are `f32` sums that each iteration adds to.
    pub fn spills_pay(&self, rewriter: &mut Rewriter, forall: &Inst, cpu: &Cpu) -> Option<Value> {
        let is_f32_sum = |inst: &&Inst| {
            self.has_target(inst)
                && matches!(inst.op, Op::Accumulate(each) if each.is_f32_sum(rewriter.old.values.scalar(inst.written_value())))
        };
        let count = forall.regions[0].body.iter().filter(is_f32_sum).count();
        let scalars = self
            .scalars(rewriter, &self.single_slots())
            .filter(|_| count == self.0.target_of.len())?;
        let least = cpu.threshold(cost::caches().largest_wide_copy() / size_of::<f64>());
        let least = rewriter.builder.constant(least as f64);
        Some(rewriter.builder.compare(CompareOp::Lt, least, scalars))
    }

    /// One for each target.
    pub fn single_slots(&self) -> Vec<u32> {
        vec![1; self.0.targets.len()]
    }

    /// The slots of each target, if an inner loop would otherwise add up the lanes of a vector for some of them.
    pub fn lane_slots(&self, function: &Function, forall: &Inst, cpu: &Cpu) -> Option<Vec<u32>> {
        if !forall.is_vectorized() {
            return None;
        }
        let (shapes, mut slots) = (Shapes::new(function, forall), self.single_slots());
        for nest in forall.regions[0].body.iter().filter(|inst| !inst.regions.is_empty()) {
            let changing = nest.inner_values();
            nest.walk(&mut |inst| {
                if let Some(&target) = self.0.target_of.get(&InstId::of(inst))
                    && let Some((.., indices)) = inst.access()
                    && let (first, scalar) =
                        (self.0.targets[target].first, function.values.scalar(inst.written_value()))
                    && first.mode != Mode::Checked
                    && scalar != Scalar::Bool
                    && shapes.is_one_place(inst)
                    && indices.iter().any(|index| changing.contains(index))
                {
                    slots[target] =
                        cpu.isa.lanes_of(copy_type(first, scalar).map_or(1, Scalar::bytes));
                }
            });
        }
        (slots != self.single_slots()).then_some(slots)
    }

    /// Builds the test of whether copies cost less than atomics. `None` if nothing can be copied.
    pub fn copies_pay(
        &self,
        rewriter: &mut Rewriter,
        [workers, work]: [Value; 2],
        slots: &[u32],
    ) -> Option<Value> {
        let (each, builder) = (self.scalars(rewriter, slots)?, &mut rewriter.builder);
        let [workers, work] = [workers, work].map(|count| builder.cast(count, Scalar::F64));
        let total = builder.mul(each, workers);
        let cap = builder.constant(cost::MOST_COPIED_ELEMENTS);
        let limit = builder.binary(BinaryOp::Min, work, cap);
        Some(builder.compare(CompareOp::Le, total, limit))
    }

    /// Of one worker's copies, as an `f64`.
    fn scalars(&self, rewriter: &mut Rewriter, slots: &[u32]) -> Option<Value> {
        let counts = self.0.targets.iter().zip(slots).map(|(target, &slots)| {
            let (array, builder) = (rewriter.value(target.array), &mut rewriter.builder);
            let count = scalar_count(builder, array, target.first.field);
            let slots = builder.constant(f64::from(slots));
            builder.mul(count, slots)
        });
        let counts: Vec<Value> = counts.collect();
        counts.into_iter().reduce(|a, b| rewriter.builder.add(a, b))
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

pub struct Redirect<'a> {
    sharing: &'a Sharing,
    strategy: Strategy<'a>,
    worker: Value,
    captured: &'a [Value],
}

impl Redirect<'_> {
    /// The accumulation into a copy that stands for `site`, and its arguments but the term.
    fn place(
        &self,
        rewriter: &mut Rewriter,
        site: &Inst,
        accumulation: Accumulation,
    ) -> (Accumulation, Vec<Value>) {
        let (Strategy::Copies(all) | Strategy::OneCopy(all)) = self.strategy else {
            unreachable!("the others have no copies of one kind");
        };
        let (number, field, slots) = all.place_of(self.sharing.0.target_of[&InstId::of(site)]);
        let [copies, spacing] = [0, 1].map(|k| self.captured[2 * number + k]);
        let indices = rewriter.values(&site.args[1..site.args.len() - 1]);
        let (builder, atomic) =
            (&mut rewriter.builder, matches!(self.strategy, Strategy::OneCopy(_)));
        let worker = if atomic { builder.index(0) } else { self.worker };
        let row = builder.at_depth(0, |builder| builder.mul(worker, spacing));
        let slot = (slots > 1).then(|| builder.index(0));
        (
            Accumulation { field, atomic, slots, ..accumulation },
            [&[copies, row], &indices[..], slot.as_slice()].concat(),
        )
    }
}

impl<'f> Rewrite<'f> for Redirect<'_> {
    fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        let Op::Accumulate(accumulation) = inst.op else {
            return rewriter.copy(inst, self);
        };
        if matches!(self.strategy, Strategy::Copies(_) | Strategy::OneCopy(_))
            && self.sharing.has_target(inst)
        {
            let (accumulation, mut args) = self.place(rewriter, inst, accumulation);
            let (value, builder) = (rewriter.value(inst.written_value()), &mut rewriter.builder);
            let wide = builder.values.array(args[0]).fields[accumulation.field].scalar;
            let is_exact =
                accumulation.mode == Mode::Checked && cannot_overflow(builder, value, wide);
            let mode = if is_exact { Mode::Plain } else { accumulation.mode };
            args.push(builder.cast(value, wide));
            return builder.effect(Op::Accumulate(Accumulation { mode, ..accumulation }), &args);
        }
        let id = InstId::of(inst);
        let atomic =
            !matches!(self.strategy, Strategy::Alone) && self.sharing.0.contended.contains(&id);
        rewriter.copy_as(Op::Accumulate(Accumulation { atomic, ..accumulation }), inst, self);
    }
}
