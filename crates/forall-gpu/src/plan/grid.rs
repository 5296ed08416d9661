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
//! The host then combines the groups' partial results. Each iteration runs exactly once, and the
//! iterations and reductions of a parallel loop may run in any order, so any such distribution is
//! legal.

use forall_ir::{
    ArrayType, Builder, Combiner, CompareOp, GpuId, GpuOp, Op, Region, Rewriter, Scalar, Term,
    Terms, Type, Value,
};

use super::copies::Copies;
use super::exchange::Exchange;
use super::failures::Failures;
use super::locals::Budget;
use super::{Extra, Kernel, Layout, Sites, Task, id, offsets, store, word};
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
    pub budget: Budget,
    pub extras: Vec<Extra>,
    /// The buffer for prints, once the first print has been emitted.
    pub printed: Option<Value>,
    pub prints: Sites,
}

pub fn build(task: &Task, layout: Layout, in_runs: bool, limits: &Limits) -> Kernel {
    let old = &task.launch.task;
    let forall = task.forall();
    let shape = &task.launch.shape;
    let mut rewriter = Rewriter::new(old, Builder::new(old.loc.clone()));
    for &captured in task.captured() {
        let param = rewriter.builder.param(old.values.ty(captured).clone());
        rewriter.bind(&[captured], &[param]);
    }
    let builder = &mut rewriter.builder;
    let [starts, extents] = [Scalar::U64, Scalar::U32]
        .map(|scalar| (0..shape.rank).map(|_| builder.param(scalar.into())).collect::<Vec<_>>());
    let [count, workers, dispatch] = [(); 3].map(|()| builder.param(Scalar::U32.into()));
    let record_number = builder.params().len();
    let record = builder.param(words_type());
    let group_size = match layout {
        Layout::Teams => limits.team_size,
        Layout::Alone => 1,
        _ => limits.group_size,
    };
    let item = builder.variable("item", Scalar::U32.into());
    let mut planner = Planner {
        task,
        layout,
        group_size,
        item,
        inner_indices: Vec::new(),
        failures: Failures::new(builder, task, record, dispatch, item),
        exchange: Exchange::new(builder, group_size, limits.has_subgroups && group_size > 1),
        copies: Copies::default(),
        budget: Budget::new(limits),
        extras: Vec::new(),
        printed: None,
        prints: Sites::default(),
    };
    let (indices, reducers) = forall.regions[0].params.split_at(shape.rank);
    let totals = start_totals(&mut rewriter, &shape.reductions, reducers);
    match layout {
        Layout::Copies => planner.make_copies(&mut rewriter, limits),
        Layout::Teams if task.can_fail => planner.exchange.lower_flag(&mut rewriter.builder),
        _ => {}
    }

    attempt(&mut rewriter, |rewriter| {
        let terms = Terms::new(&mut rewriter.builder);
        let first = planner.worker(&terms, layout == Layout::Teams);
        planner.failures.leave_after_a_failed_dispatch(&terms);
        leave_if(first.ge(terms.of(workers)));
        terms.of(item).set(first);
        strided_loop(rewriter, item, count, workers, |rewriter, number| {
            let terms = Terms::new(&mut rewriter.builder);
            match layout {
                Layout::Teams => {}
                _ if task.may_hang => planner.failures.poll(&terms),
                _ => planner.failures.poll_now_and_then(&terms),
            }
            let extents: Vec<Term> = extents.iter().map(|&extent| terms.of(extent)).collect();
            let mut offsets = offsets(terms.of(number), &extents);
            let runs = task.runs.as_ref().filter(|_| in_runs);
            offsets[shape.rank - 1] =
                offsets[shape.rank - 1] * runs.map_or(1, |runs| i128::from(runs.len));
            let at: Vec<Value> = offsets
                .into_iter()
                .zip(&starts)
                .map(|(offset, &start)| (offset + terms.of(start)).value)
                .collect();
            rewriter.bind(indices, &at);
            match (layout, runs) {
                (Layout::Teams, _) => drop(planner.team_region(rewriter, &forall.regions[0])),
                (_, Some(runs)) => planner.run(rewriter, runs, at[shape.rank - 1]),
                (_, None) => drop(planner.thread_region(rewriter, &forall.regions[0])),
            }
        });
    });
    if layout == Layout::Copies {
        planner.merge_copies(&mut rewriter, count);
    }
    let mut builder = rewriter.builder;
    builder.loc = old.loc.clone();
    planner.leave_partials(&mut builder, &totals);
    let panics = planner.failures.report(&mut builder);
    Kernel {
        function: builder.finish(&[]),
        group_size,
        usage: Vec::new(),
        record: record_number,
        shares_arrays: shape.shares_arrays,
        extras: planner.extras,
        panics,
        prints: planner.prints,
    }
}

impl Planner<'_> {
    /// The global number of this team if `is_team`, and else of this thread.
    pub fn worker<'t>(&self, terms: &'t Terms<'t>, is_team: bool) -> Term<'t> {
        let group = id(terms, GpuId::Group);
        if is_team { group } else { group * i128::from(self.group_size) + id(terms, GpuId::Thread) }
    }

    pub fn add_extra(&mut self, builder: &mut Builder, extra: Extra, ty: Type) -> Value {
        self.extras.push(extra);
        builder.at_depth(0, |builder| builder.param(ty))
    }

    fn leave_partials(&mut self, builder: &mut Builder, totals: &[Value]) {
        if totals.is_empty() {
            return;
        }
        let partials = self.add_extra(builder, Extra::Partials, words_type());
        let terms = Terms::new(builder);
        let combined = self.exchange.totals(&terms, &self.task.launch.shape.reductions, totals);
        let words: Vec<Term> = combined.iter().flat_map(|total| total.words(Scalar::U32)).collect();
        terms.when(id(&terms, GpuId::Thread).eq(0), || {
            let first = id(&terms, GpuId::Group) * word(&terms, words.len());
            (0..).zip(&words).for_each(|(k, &each): (i128, _)| store(partials, first + k, each));
        });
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
