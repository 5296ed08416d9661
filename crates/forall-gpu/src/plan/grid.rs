//! Builds the skeleton of a kernel: a grid-stride loop that distributes the iterations over the
//! workers.
//!
//! ```text
//! forall i in 0..n {               total = 0
//!     sum += x[i]            =>    for item in (worker..count).step_by(workers) {
//! }                                    total += x[start + item]
//!                                  }
//!                                  partials[group] = all-reduce of total in the group
//! ```
//!
//! Where the device can have a thread for each iteration, and nothing is kept for each worker, there is no loop.
//! `totals` or the host then combines the groups' partial results. Each iteration runs exactly once, and the
//! iterations and reductions of a parallel loop may run in any order, so any such distribution is
//! legal.

use forall_ir::analysis::Interval;
use forall_ir::{
    ArrayType, Builder, Combiner, CompareOp, GpuId, GpuOp, Op, Region, Rewriter, Scalar, Term,
    Terms, Type, Value,
};
use rustc_hash::FxHashMap;

use super::copies::Copies;
use super::exchange::Exchange;
use super::failures::Failures;
use super::locals::Locals;
use super::tiles::Side;
use super::totals::leave_totals;
use super::{
    Extra, Grain, Kernel, LARGEST_SMALL, Layout, Numbers, Sites, Task, Variant, id, offsets, word,
};
use crate::Limits;

pub struct Planner<'f> {
    pub task: &'f Task,
    pub layout: Layout,
    pub group_size: u32,
    /// The variable with the number of the current iteration within the box.
    pub item: Value,
    /// The indices of the enclosing inner parallel loops, for panic messages.
    pub inner_indices: Vec<Value>,
    pub failures: Failures,
    pub exchange: Exchange,
    pub copies: Copies,
    pub locals: Locals,
    /// The trips of an inner loop for which a tile copies its loads at a time.
    pub stretch: u32,
    /// Whether the accumulation that is being emitted is one of the task's `crowded`.
    pub is_crowded: bool,
    pub extras: Vec<Extra>,
    /// The buffer for prints, once the first print has been emitted.
    pub printed: Option<Value>,
    pub prints: Sites,
}

/// The parameters that describe the box, axis by axis.
struct Shape {
    starts: Vec<Value>,
    extents: Vec<Value>,
    shares: Vec<Value>,
}

/// Also returns the ranges of the parameters, as the host guarantees them.
pub fn build(
    task: &Task,
    variant: Variant,
    limits: &Limits,
) -> (Kernel, FxHashMap<Value, Interval>) {
    let old = &task.launch.task;
    let forall = task.forall();
    let (layout, shape) = (variant.layout, &task.launch.shape);
    let mut rewriter = Rewriter::new(old, Builder::new(old.loc.clone()));
    let (mut ranges, small) = (FxHashMap::default(), i128::from(LARGEST_SMALL));
    for (k, &captured) in task.captured().iter().enumerate() {
        let ty = old.values.ty(captured);
        let mut param = rewriter.builder.param(ty.clone());
        if variant.numbers == Numbers::FromZero && task.measures.origins.contains(&k) {
            param = rewriter.builder.zero(ty);
        } else if variant.numbers != Numbers::Any && task.measures.sizes.contains(&k) {
            ranges.insert(param, [if *ty == Type::INDEX { 0 } else { -small }, small]);
        }
        rewriter.bind(&[captured], &[param]);
    }
    let builder = &mut rewriter.builder;
    let [starts, extents, shares] = [Scalar::U64, Scalar::U32, Scalar::U32]
        .map(|scalar| (0..shape.rank).map(|_| builder.param(scalar.into())).collect::<Vec<_>>());
    if variant.numbers != Numbers::Any {
        ranges.extend(starts.iter().chain(&shares).map(|&param| (param, [0, small])));
    }
    let axes = Shape { starts, extents, shares };
    let [count, workers, dispatch, sure_workers, first_partial] =
        [(); 5].map(|()| builder.param(Scalar::U32.into()));
    let record_number = builder.params().len();
    let record = builder.param(words_type());
    let group_size = variant.group_size(limits);
    let has_subgroups = limits.has_subgroups && group_size > 1 && !variant.has_small_groups;
    let item = builder.variable("item", Scalar::U32.into());
    let mut planner = Planner {
        task,
        layout,
        group_size,
        item,
        inner_indices: Vec::new(),
        failures: Failures::new(builder, task, record, dispatch, item),
        exchange: Exchange::new(builder, group_size, has_subgroups),
        copies: Copies::default(),
        locals: Locals::new(limits),
        stretch: variant.stretch(task, limits),
        is_crowded: false,
        extras: Vec::new(),
        printed: None,
        prints: Sites::default(),
    };
    let reducers = &forall.regions[0].params[shape.rank..];
    let totals = start_totals(&mut rewriter, &shape.reductions, reducers);
    match layout {
        Layout::Copies => planner.make_copies(&mut rewriter, limits),
        Layout::Teams if task.can_fail => planner.exchange.lower_flag(&mut rewriter.builder),
        _ => {}
    }

    let has_a_worker_for_each = layout == Layout::Threads
        && limits.most_groups >= limits.most_iterations
        && totals.is_empty()
        && !forall.any(&|inst| matches!(inst.op, Op::Local(_) | Op::Scratch));
    attempt(&mut rewriter, |rewriter| {
        let terms = Terms::new(&mut rewriter.builder);
        let first = planner.worker(&terms, variant.works_in_groups());
        terms.when(first.ge(terms.of(sure_workers)), || {
            leave_if(first.ge(terms.of(workers)));
            planner.failures.leave_after_a_failed_dispatch(&terms);
        });
        terms.of(item).set(first);
        if has_a_worker_for_each {
            if task.may_hang {
                planner.failures.poll(&terms);
            }
            let first = first.value;
            return planner.share(rewriter, &axes, first, variant, limits);
        }
        strided_loop(rewriter, item, count, workers, |rewriter, number| {
            let terms = Terms::new(&mut rewriter.builder);
            match layout {
                Layout::Teams => {}
                _ if task.may_hang => planner.failures.poll(&terms),
                _ => planner.failures.poll_now_and_then(&terms),
            }
            planner.share(rewriter, &axes, number, variant, limits);
        });
    });
    if layout == Layout::Copies {
        planner.merge_copies(&mut rewriter, count);
    }
    let mut builder = rewriter.builder;
    builder.loc = old.loc.clone();
    planner.leave_partials(&mut builder, &totals, first_partial);
    let panics = planner.failures.report(&mut builder);
    let kernel = Kernel {
        function: builder.finish(&[]),
        group_size,
        usage: Vec::new(),
        record: record_number,
        shares_arrays: shape.shares_arrays,
        extras: planner.extras,
        panics,
        prints: planner.prints,
    };
    (kernel, ranges)
}

impl<'f> Planner<'f> {
    /// Emits the iterations of the share with this `number`.
    fn share(
        &mut self,
        rewriter: &mut Rewriter<'f>,
        axes: &Shape,
        number: Value,
        variant: Variant,
        limits: &Limits,
    ) {
        let (body, rank) = (&self.task.forall().regions[0], self.task.launch.shape.rank);
        let lens = variant.share(self.task, limits);
        let terms = Terms::new(&mut rewriter.builder);
        let shares: Vec<Term> = axes.shares.iter().map(|&each| terms.of(each)).collect();
        // The masks change no number. They show later passes that it is small.
        let mask = i128::from(Limits::MOST_ITERATIONS) - 1;
        let mut offsets = offsets(terms.of(number) & mask, &shares);
        let mut sides = [Side { index: None, len: 1, left: word(&terms, 1).value }; 2];
        for ((axis, side), len) in
            (0..rank).rev().zip(sides.iter_mut().rev()).zip(lens.into_iter().rev())
        {
            let mut offset = offsets[axis].cast(Scalar::U32);
            if len > 1 {
                offset = (offset * i128::from(len)) & mask;
            }
            offsets[axis] = offset.cast(Scalar::U64);
            let left = (terms.of(axes.extents[axis]) - offset).value;
            *side = Side { index: Some(body.params[axis]), len, left };
        }
        let at =
            offsets.into_iter().zip(&axes.starts).map(|(offset, &start)| offset + terms.of(start));
        let at: Vec<Value> = at.map(|index| index.value).collect();
        rewriter.bind(&body.params[..rank], &at);
        match variant.grain {
            _ if variant.layout == Layout::Teams => drop(self.team_region(rewriter, body)),
            Grain::Single => drop(self.thread_region(rewriter, body)),
            Grain::Run => self.run(rewriter, at[rank - 1]),
            Grain::Strip => self.strip(rewriter, sides[0].left),
            Grain::Tile { side } => self.tile(rewriter, sides, side),
        }
    }

    /// The global number of this team if `is_team`, and else of this thread.
    pub fn worker<'t>(&self, terms: &'t Terms<'t>, is_team: bool) -> Term<'t> {
        let group = id(terms, GpuId::Group);
        if is_team { group } else { group * i128::from(self.group_size) + id(terms, GpuId::Thread) }
    }

    pub fn add_extra(&mut self, builder: &mut Builder, extra: Extra, ty: Type) -> Value {
        self.extras.push(extra);
        builder.at_depth(0, |builder| builder.param(ty))
    }

    fn leave_partials(&mut self, builder: &mut Builder, totals: &[Value], first: Value) {
        if totals.is_empty() {
            return;
        }
        let partials = self.add_extra(builder, Extra::Partials, words_type());
        let terms = Terms::new(builder);
        let own =
            terms.of(first) + id(&terms, GpuId::Group) * word(&terms, self.task.total_words());
        leave_totals(&self.exchange, self.task, totals, (partials, own));
    }
}

pub fn words_type() -> Type {
    ArrayType::of(Scalar::U32, 1).into()
}

/// Replaces each reducer by a variable for this thread's partial result, initialized to the
/// identity.
pub fn start_totals(
    rewriter: &mut Rewriter,
    combiners: &[Combiner],
    reducers: &[Value],
) -> Vec<Value> {
    let values = &rewriter.old.values;
    let scalar =
        |k: usize| values.ty(reducers[k]).content().and_then(Type::scalar).expect("a scalar");
    let start = |identity| {
        let identity = rewriter.builder.constant(identity);
        rewriter.builder.variable_of(identity)
    };
    let totals: Vec<Value> =
        Combiner::identities(combiners, scalar).into_iter().map(start).collect();
    rewriter.bind(reducers, &totals);
    totals
}

pub fn leave_if(condition: Term) {
    condition.terms.when(condition, || condition.terms.effect(Op::Gpu(GpuOp::Leave), &[]));
}

pub fn block<'f>(rewriter: &mut Rewriter<'f>, build: impl FnOnce(&mut Rewriter<'f>)) -> Region {
    rewriter.builder.open(&[]);
    build(rewriter);
    rewriter.builder.close(&[])
}

/// Emits a `Try`: a block that a `Leave` inside it exits.
pub fn attempt<'f>(rewriter: &mut Rewriter<'f>, build: impl FnOnce(&mut Rewriter<'f>)) {
    let region = block(rewriter, build);
    rewriter.builder.append(Op::Gpu(GpuOp::Try), &[], vec![region], &[]);
}

/// Emits `while next < end { body(next); next += step }`, where `next` is a variable. The addition
/// must not be able to overflow.
pub fn strided_loop<'f>(
    rewriter: &mut Rewriter<'f>,
    next: Value,
    end: Value,
    step: Value,
    body: impl FnOnce(&mut Rewriter<'f>, Value),
) {
    let builder = &mut rewriter.builder;
    builder.open(&[]);
    let number = builder.get(next);
    let goes_on = builder.compare(CompareOp::Lt, number, end);
    let test = builder.close(&[goes_on]);
    let body = block(rewriter, |rewriter| {
        let number = rewriter.builder.get(next);
        body(rewriter, number);
        let after = rewriter.builder.add(number, step);
        rewriter.builder.set(next, after);
    });
    rewriter.builder.append(Op::While, &[], vec![test, body], &[]);
}
