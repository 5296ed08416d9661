//! Loop versioning: what the transformations of parallel loops have in common.
//!
//! ```text
//!                           if version(n >= 12) { the transformed loop }
//! forall i in 0..n   =>     else { the loop as it was }
//! ```
//!
//! Sizes are not known while compiling, so a test ahead of the loop chooses. Each version is compiled
//! only when a call first needs it.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::InstId;
use crate::{
    CompareOp, Forall, Function, Identity, Inst, Op, Region, Rewrite, Rewriter, Type, Value,
    ValueList,
};

/// A transformation of the loops that `candidates` lists.
pub trait Versioning<'f> {
    /// What it has found in a loop.
    type Plan;

    /// Whether it changes the order of the iterations, and so which of them panics first.
    const REORDERS: bool;

    /// Whether it also takes a loop with parallel loops inside.
    const TAKES_NESTS: bool = false;

    /// Whether it is so seldom chosen that the loop as it was stays the preferred version.
    const IS_RARE: bool = false;

    fn plan(&self, forall: &'f Inst) -> Option<Self::Plan>;

    /// Builds the condition under which the better version runs.
    fn pays(&self, rewriter: &mut Rewriter<'f>, forall: &'f Inst, plan: &Self::Plan) -> Value;

    /// Builds that version, and binds the loop's results.
    fn build(&self, rewriter: &mut Rewriter<'f>, forall: &'f Inst, plan: &Self::Plan);

    /// `None` if it finds nothing.
    fn apply(self, function: &'f Function) -> Option<Function>
    where
        Self: Sized,
    {
        let is_legal = |forall: &&Inst| {
            !Self::REORDERS
                || !can_panic(forall)
                || matches!(forall.op, Op::Forall(Forall { is_speculative: true, .. }))
        };
        let loops = candidates(function, Self::TAKES_NESTS).into_iter().filter(is_legal);
        let plans: FxHashMap<InstId, Self::Plan> =
            loops.filter_map(|forall| Some((InstId::of(forall), self.plan(forall)?))).collect();
        (!plans.is_empty()).then(|| Rewriter::run(function, &mut Versioner { pass: self, plans }))
    }
}

struct Versioner<'f, V: Versioning<'f>> {
    pass: V,
    plans: FxHashMap<InstId, V::Plan>,
}

impl<'f, V: Versioning<'f>> Rewrite<'f> for Versioner<'f, V> {
    fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        let Some(plan) = self.plans.get(&InstId::of(inst)) else {
            return rewriter.copy(inst, self);
        };
        let pays = self.pass.pays(rewriter, inst, plan);
        let [better, plain] =
            arms(rewriter, inst, |rewriter| self.pass.build(rewriter, inst, plan));
        let builder = &mut rewriter.builder;
        let results = if V::IS_RARE {
            let is_usual = builder.not(pays);
            builder.versions(is_usual, plain, better)
        } else {
            builder.versions(pays, better, plain)
        };
        rewriter.bind(&inst.results, &results);
    }
}

/// The outermost parallel loops that hold only counted serial loops, arithmetic, checks and ordinary
/// accesses. Of the versions that can panic only the preferred one counts, since the others seldom run.
pub fn candidates(function: &Function, takes_nests: bool) -> Vec<&Inst> {
    let mut preferred = FxHashSet::default();
    function.body.walk_preferred(&mut |inst| {
        preferred.extend(matches!(inst.op, Op::Forall(_)).then(|| InstId::of(inst)));
    });
    let is_irregular = |inst: &Inst| match inst.op {
        Op::Check(_) | Op::Binary(..) => false,
        Op::Forall(_) => !takes_nests,
        Op::Scratch => function.values.grows(inst.results[0]),
        Op::While | Op::Atomic(..) | Op::Print(_) | Op::Flatten => true,
        _ => inst.op.can_panic(),
    };
    let mut loops = Vec::new();
    let mut regions = vec![&function.body];
    while let Some(region) = regions.pop() {
        for inst in &region.body {
            if !matches!(inst.op, Op::Forall(_)) {
                regions.extend(&inst.regions);
            } else if !inst.regions[0].any(&is_irregular)
                && (preferred.contains(&InstId::of(inst)) || !can_panic(inst))
            {
                loops.push(inst);
            }
        }
    }
    loops
}

pub fn can_panic(inst: &Inst) -> bool {
    inst.any(&|inner| inner.op.can_panic())
}

/// Whether no check in the loop `outer` comes before `access`. Only then may it move ahead of that
/// loop, because such a check may be what keeps it in bounds.
pub fn precedes_all_checks(access: &Inst, outer: &Inst) -> bool {
    let mut first = None;
    outer.walk(&mut |inst| {
        if first.is_none() && (std::ptr::eq(inst, access) || matches!(inst.op, Op::Check(_))) {
            first = Some(inst);
        }
    });
    first.is_some_and(|first| std::ptr::eq(first, access))
}

/// The `seeds`, and the values in `insts` that may differ with them. All that a region yields is among those.
pub fn dependents(insts: &[Inst], seeds: impl IntoIterator<Item = Value>) -> FxHashSet<Value> {
    dependents_but(insts, seeds, &FxHashSet::default())
}

/// The same, but the indices of the `shared` loops do not differ, whatever their bounds are.
pub fn dependents_but(
    insts: &[Inst],
    seeds: impl IntoIterator<Item = Value>,
    shared: &FxHashSet<InstId>,
) -> FxHashSet<Value> {
    let mut values = FxHashSet::from_iter(seeds);
    let mut visit = |inst: &Inst| {
        if let Op::For { .. } = inst.op {
            let is_shared = shared.contains(&InstId::of(inst))
                || !inst.args[..2].iter().any(|bound| values.contains(bound));
            values.extend(&inst.regions[0].params[usize::from(is_shared)..]);
        }
        if !inst.regions.is_empty() || inst.args.iter().any(|arg| values.contains(arg)) {
            values.extend(&inst.results);
        }
    };
    insts.iter().for_each(|inst| inst.walk(&mut visit));
    values
}

/// Builds `if condition { better } else { inst as it is }`. `better` binds the results of `inst`.
pub fn either<'f>(
    rewriter: &mut Rewriter<'f>,
    inst: &'f Inst,
    condition: Value,
    better: impl FnOnce(&mut Rewriter<'f>),
) {
    let [better, plain] = arms(rewriter, inst, better);
    let results = rewriter.builder.versions(condition, better, plain);
    rewriter.bind(&inst.results, &results);
}

fn arms<'f>(
    rewriter: &mut Rewriter<'f>,
    inst: &'f Inst,
    better: impl FnOnce(&mut Rewriter<'f>),
) -> [Region; 2] {
    let close = |rewriter: &mut Rewriter| {
        let results: ValueList = rewriter.values(&inst.results);
        rewriter.locate(inst);
        rewriter.builder.close(&results)
    };
    rewriter.builder.open(&[]);
    better(rewriter);
    let better = close(rewriter);
    rewriter.builder.open(&[]);
    rewriter.copy(inst, &mut Identity);
    [better, close(rewriter)]
}

/// The loops over indices right inside `parent` whose bounds are known ahead of `forall`.
pub fn fixed_loops<'f>(function: &Function, forall: &Inst, parent: &'f Inst) -> Vec<&'f Inst> {
    let counted = parent.regions[0].body.iter().filter(|inst| {
        inst.op == Op::For { inclusive: false } && *function.values.ty(inst.args[0]) == Type::INDEX
    });
    let mut loops: Vec<&Inst> = counted.collect();
    if !loops.is_empty() {
        let inside = forall.inner_values();
        loops.retain(|inst| !inst.args[..2].iter().any(|bound| inside.contains(bound)));
    }
    loops
}

/// The length of an old range.
pub fn range_len(rewriter: &mut Rewriter, bounds: &[Value]) -> Value {
    let bounds = rewriter.values(&bounds[..2]);
    rewriter.builder.range_len(bounds[0], bounds[1])
}

/// Whether each old range has at least this many indices.
pub fn are_long<'v>(
    rewriter: &mut Rewriter,
    ranges: impl IntoIterator<Item = &'v [Value]>,
    least: usize,
) -> Value {
    let always = rewriter.builder.constant(true);
    let least = rewriter.builder.index(least);
    ranges.into_iter().fold(always, |all, bounds| {
        let len = range_len(rewriter, bounds);
        let is_long = rewriter.builder.compare(CompareOp::Le, least, len);
        rewriter.builder.and(all, is_long)
    })
}

/// The operation of a parallel loop, with a remark more.
pub fn remarked(forall: &Inst, remark: &'static str) -> Op {
    let Op::Forall(shape) = &forall.op else {
        unreachable!("it is a parallel loop");
    };
    Op::Forall(shape.with_remark(remark))
}
