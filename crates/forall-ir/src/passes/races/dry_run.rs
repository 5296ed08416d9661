//! Runs the index arithmetic of a loop ahead of it, with no effect and no panic.
//!
//! ```text
//! forall i {                             forall i {
//!     check i < p.len()                      k = if i < p.len() { load p[i] } else { 0 }
//!     k = load p[i]                =>        (whatever an inspection does with k)
//!     a[k] = f(x[i])                     }
//! }
//! ```
//!
//! It reads the arrays as they are before the loop. That is what the loop reads too, up to its first race,
//! as long as no iteration reads back its own writes. After a panic of the real loop, a dry run computes
//! nonsense, but that can only add accesses. So can leaving out a condition, which it does if it must.

use std::collections::BTreeSet;

use rustc_hash::FxHashSet;

use crate::analysis::{Access, InstId, Nest, Slice};
use crate::{
    BinaryOp, Builder, Combiner, CompareOp, Forall, Inst, Mode, Op, Rewrite, Rewriter, Scalar,
    Terms, Type, Value,
};

/// A loop may have bounds that only a panic keeps it from reaching. So a dry run gives up on one with far
/// more trips than the arrays have elements.
const TRIPS_PER_ELEMENT: i128 = 64;
const LEAST_TRIPS: usize = 1 << 16;

pub struct DryRun<'f> {
    pub slice: Slice<'f>,
    /// The `If`s whose arms both run.
    dropped: FxHashSet<InstId>,
    /// The captured handles whose elements it reads, constant tables aside.
    pub arrays: BTreeSet<Value>,
}

/// The reducers of an inspection's loop, and the most trips of a loop inside it.
#[derive(Clone, Copy)]
pub struct Findings {
    pub is_suspect: Value,
    pub count: Value,
    pub most_trips: Value,
}

impl<'f> DryRun<'f> {
    /// What decides where and whether the accesses run. `None` if the loop's own effects have a part in it.
    pub fn exact(nest: &Nest<'_, 'f>, accesses: &[&Access<'f>]) -> Option<Self> {
        Self::of(nest, criteria(nest, accesses), &FxHashSet::default())
    }

    /// The same, for a run that is sure to end. It leaves out the conditions that it cannot compute. In a
    /// time loop that leaves the indices alone, it also leaves out those that change, so as to run once.
    pub fn bounded(nest: &Nest<'_, 'f>, accesses: &[&Access<'f>]) -> Option<Self> {
        let structure = nest.structure;
        let around = accesses.iter().flat_map(|access| structure.around(access.inst));
        let mut branches: Vec<&Inst> = around
            .filter(|inst| inst.op == Op::If && structure.contains(nest.root, inst))
            .collect();
        branches.sort_by_key(|inst| structure.position(inst));
        branches.dedup_by_key(|inst| InstId::of(inst));

        let run = |criteria, dropped: &FxHashSet<InstId>| {
            let run = Self::of(nest, criteria, dropped)?;
            run.slice.insts.iter().all(|inst| inst.op != Op::While).then_some(run)
        };
        let is_steady =
            |run: &Self| run.arrays.iter().all(|&array| super::memo::is_steady(nest, array));
        let all = branches.iter().map(|inst| InstId::of(inst)).collect();
        let stays = run(criteria(nest, accesses), &all).is_some_and(|run| is_steady(&run));
        let mut dropped = FxHashSet::default();
        for branch in branches {
            let condition = run((Vec::new(), branch.args.to_vec()), &dropped);
            if condition.is_none_or(|run| stays && !is_steady(&run)) {
                dropped.insert(InstId::of(branch));
            }
        }
        run(criteria(nest, accesses), &dropped)
    }

    /// The part of this run that some of its accesses need.
    pub fn part(&self, nest: &Nest<'_, 'f>, accesses: &[&Access<'f>]) -> Self {
        Self::of(nest, criteria(nest, accesses), &self.dropped).expect("the whole can run")
    }

    fn of(
        nest: &Nest<'_, 'f>,
        criteria: (Vec<&'f Inst>, Vec<Value>),
        dropped: &FxHashSet<InstId>,
    ) -> Option<Self> {
        let structure = nest.structure;
        let is_dropped = |inst: &Inst| dropped.contains(&InstId::of(inst));
        let needs =
            |inst: &'f Inst| Some(if is_dropped(inst) { &[] } else { Slice::operands(inst) });
        let slice = Slice::new(structure, nest.root, criteria, needs);
        let is_needed =
            |inst: &Inst| inst.results.iter().any(|result| slice.values.contains(result));
        let can_run = |inst: &&Inst| match inst.op {
            Op::Store(_) => {
                structure.is_private(inst.args[0], nest.root)
                    && !structure.around(inst).any(is_dropped)
            }
            Op::If => !(is_dropped(inst) && is_needed(inst)),
            Op::Forall(_) => !is_needed(inst),
            Op::Load(_) | Op::Local(_) | Op::Scratch | Op::Flatten | Op::For { .. } | Op::While => {
                true
            }
            _ => inst.op.is_repeatable(),
        };
        if !slice.insts.iter().all(can_run) {
            return None;
        }
        let loads = slice.insts.iter().filter(|inst| matches!(inst.op, Op::Load(_)));
        let mut arrays: BTreeSet<Value> =
            loads.flat_map(|load| nest.sources(load.args[0])).collect();
        arrays.retain(|&array| {
            !nest.inside.contains(&array)
                && !matches!(structure.definitions.op(array), Some((Op::Table(_), _)))
        });
        Some(Self { slice, dropped: dropped.clone(), arrays })
    }

    pub fn is_exact(&self) -> bool {
        self.dropped.is_empty()
    }

    /// Builds one iteration. `visit` comes ahead of each instruction of the regions that run.
    pub fn iteration(
        &self,
        rewriter: &mut Rewriter<'f>,
        nest: &Nest<'_, 'f>,
        findings: Findings,
        visit: &mut dyn FnMut(&mut Rewriter<'f>, &'f Inst),
    ) {
        rewriter.contents(
            &nest.root.regions[0],
            &mut Runner { run: self, findings, visit, covered: FxHashSet::default() },
        );
    }

    /// Builds a loop with the indices of the nest's, over `bounds`. It gives whether the loop ran and found
    /// nothing suspect, and its count. `target` is the new handle of an array that it is about.
    pub fn over(
        &self,
        rewriter: &mut Rewriter<'f>,
        nest: &Nest<'_, 'f>,
        (bounds, target): (&[Value], Value),
        body: impl FnOnce(&mut Rewriter<'f>, Findings),
    ) -> [Value; 2] {
        let mut arrays: Vec<Value> = self.arrays.iter().map(|&old| rewriter.value(old)).collect();
        arrays.push(target);
        rewriter.locate(nest.root);
        let most_trips = most_trips(&mut rewriter.builder, &arrays);
        inspect(rewriter, bounds, most_trips, |rewriter, indices, findings| {
            rewriter.bind(&nest.root.regions[0].params, indices);
            body(rewriter, findings);
        })
    }
}

/// Builds an inspection's loop over `bounds`, as `DryRun::over` does.
pub fn inspect<'f>(
    rewriter: &mut Rewriter<'f>,
    bounds: &[Value],
    most_trips: Value,
    body: impl FnOnce(&mut Rewriter<'f>, &[Value], Findings),
) -> [Value; 2] {
    let builder = &mut rewriter.builder;
    let (loc, rank) = (builder.loc.clone(), bounds.len() / 2);
    let is_small = has_few_trips(builder, bounds, most_trips, false);
    builder.open_arm(is_small, true);
    let indices = builder.open(&vec![Type::INDEX; rank]);
    let [is_suspect, count] = [Type::BOOL, Type::INDEX].map(|ty| builder.param(Type::variable(ty)));
    body(rewriter, &indices, Findings { is_suspect, count, most_trips });

    let builder = &mut rewriter.builder;
    builder.loc = loc;
    let region = builder.close(&[]);
    let reductions = [BinaryOp::Or, BinaryOp::Add].map(Combiner::Operator).into();
    let forall = Forall { reductions, ..Forall::internal(rank) }.with_remark(INSPECTS);
    let args = [bounds, &[builder.constant(false), builder.index(0)]].concat();
    let totals =
        builder.append(Op::Forall(forall), &args, vec![region], &[Type::BOOL, Type::INDEX]);
    let is_clean = builder.not(totals[0]);
    let totals = builder.close_or_zeros(is_small, &[is_clean, totals[1]]);
    [totals[0], totals[1]]
}

/// The most trips of a loop over these arrays that an inspection follows.
pub fn most_trips(builder: &mut Builder, arrays: &[Value]) -> Value {
    arrays.iter().fold(builder.index(LEAST_TRIPS), |sum, &array| {
        let scalars = builder.values.array(array).scalar_count() as i128;
        let elements = builder.element_count(array);
        let trips = builder.binary_with(BinaryOp::Mul, elements, scalars * TRIPS_PER_ELEMENT);
        builder.add(sum, trips)
    })
}

pub const INSPECTS: &str = "it runs ahead of the real loop, to look for races";

impl Findings {
    pub fn suspect(self, builder: &mut Builder, condition: Value) {
        builder.effect(Op::Reduce(BinaryOp::Or, Mode::Plain), &[self.is_suspect, condition]);
    }
}

pub fn criteria<'f>(nest: &Nest<'_, 'f>, accesses: &[&Access<'f>]) -> (Vec<&'f Inst>, Vec<Value>) {
    let around = accesses.iter().flat_map(|access| nest.structure.around(access.inst).next());
    let places = accesses.iter().flat_map(|access| {
        let chosen = nest.captured(access.array).is_none().then_some(access.array);
        access.place().into_iter().chain(chosen)
    });
    (around.collect(), places.collect())
}

/// Whether a loop over `(starts.., ends..)` has at most `most` iterations, or one more if `inclusive`.
pub fn has_few_trips(
    builder: &mut Builder,
    bounds: &[Value],
    most: Value,
    inclusive: bool,
) -> Value {
    let (starts, ends) = bounds.split_at(bounds.len() / 2);
    let lens: Vec<Value> =
        starts.iter().zip(ends).map(|(&a, &b)| builder.range_len(a, b)).collect();
    let terms = Terms::new(builder);
    let most = terms.of(most) - i128::from(inclusive);
    let lens = lens.into_iter().map(|len| terms.of(len).bits());
    let (mut count, mut is_few) = (terms.constant(1_usize), terms.constant(true));
    for len in lens {
        let (wide, len) = (len.scalar().bits() > 64, len.cast(Scalar::U64));
        let overflows = terms.value(Op::Overflows(BinaryOp::Mul), &[count, len], Scalar::Bool);
        count = count * len;
        is_few = is_few & !overflows & terms.constant(!wide);
    }
    (is_few & most.ge(count)).value
}

struct Runner<'a, 'f> {
    run: &'a DryRun<'f>,
    findings: Findings,
    visit: &'a mut dyn FnMut(&mut Rewriter<'f>, &'f Inst),
    /// The loads whose bounds have been tested ahead of their loop.
    covered: FxHashSet<InstId>,
}

impl<'f> Runner<'_, 'f> {
    /// For a serial loop, builds one test for all loads at its own index, such as those of a row's columns.
    fn cover_loads(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) -> Value {
        let mut is_covered = rewriter.builder.constant(true);
        let (Op::For { inclusive: false }, Some([index, _, end])) = (&inst.op, inst.axes().next())
        else {
            return is_covered;
        };
        for load in inst.regions[0].body.iter().filter(|each| self.run.slice.has(each)) {
            if let (Op::Load(_), &[array, at]) = (&load.op, &load.args[..])
                && at == index
                && self.run.arrays.contains(&array)
                && rewriter.old.values.array(array).rank == 1
            {
                let ([array, end], builder) =
                    ([array, end].map(|old| rewriter.value(old)), &mut rewriter.builder);
                let len = builder.extents(array)[0];
                let fits = builder.compare(CompareOp::Le, end, len);
                is_covered = builder.and(is_covered, fits);
                self.covered.insert(InstId::of(load));
            }
        }
        is_covered
    }
}

impl<'f> Rewrite<'f> for Runner<'_, 'f> {
    fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        (self.visit)(rewriter, inst);
        if !self.run.slice.has(inst) {
            return rewriter.bind_zeros(&inst.results);
        }
        if self.run.dropped.contains(&InstId::of(inst)) {
            inst.regions.iter().for_each(|arm| drop(rewriter.contents(arm, self)));
            return rewriter.bind_zeros(&inst.results);
        }
        if self.covered.contains(&InstId::of(inst)) {
            return rewriter.copy(inst, self);
        }
        let is_covered = self.cover_loads(rewriter, inst);
        copy_safely(rewriter, inst, is_covered, self.findings, self);
    }
}

/// Copies an instruction so that it cannot fail, and gives zeros where it would. A loop that is too long, or
/// not `is_covered`, is skipped as suspect.
pub fn copy_safely<'f>(
    rewriter: &mut Rewriter<'f>,
    inst: &'f Inst,
    is_covered: Value,
    findings: Findings,
    pass: &mut dyn Rewrite<'f>,
) {
    let args = rewriter.values(&inst.args);
    let builder = &mut rewriter.builder;
    let is_safe = match inst.op {
        Op::For { .. } | Op::Forall(_) => {
            let bounds = &args[..2 * inst.axes().count()];
            let inclusive = inst.op == Op::For { inclusive: true };
            let is_short = has_few_trips(builder, bounds, findings.most_trips, inclusive);
            let is_short = builder.and(is_short, is_covered);
            let is_long = builder.not(is_short);
            findings.suspect(builder, is_long);
            is_short
        }
        _ if let Some((_, field, indices)) = inst.access() => {
            let bounds = builder.index_bounds(args[0], field);
            builder.is_in_bounds(&args[1..=indices.len()], &bounds)
        }
        Op::Wrap => builder.compare_with(CompareOp::Ne, args[1], 0),
        Op::Binary(BinaryOp::Div | BinaryOp::Rem, _)
            if builder.values.scalar(args[0]).is_integer() =>
        {
            let terms = Terms::new(builder);
            let (a, b) = (terms.of(args[0]), terms.of(args[1]));
            let overflows = a.eq(terms.constant(a.scalar().min())) & b.eq(-1);
            (b.ne(0) & !(overflows & terms.constant(a.scalar().is_signed()))).value
        }
        _ => builder.constant(true),
    };
    let op = match &inst.op {
        &Op::Binary(op, Mode::Checked) => Op::Binary(op, Mode::Plain),
        Op::Forall(forall) => Op::Forall(Forall { internal: true, ..forall.clone() }),
        op => op.clone(),
    };
    if builder.outcome(is_safe) == Some(true) {
        return rewriter.copy_as(op, inst, pass);
    }
    builder.open_arm(is_safe, true);
    rewriter.copy_as(op, inst, pass);
    let results = rewriter.values(&inst.results);
    let results = rewriter.builder.close_or_zeros(is_safe, &results);
    rewriter.bind(&inst.results, &results);
}
