//! Gives a parallel loop a better version, which runs where its sizes suit it.

use forall_ir::{
    CompareOp, Function, Identity, Inst, Op, Rewrite, Rewriter, Type, Value, ValueList,
};

/// A transformation of outermost parallel loops that are `is_plain`.
pub trait Versioning<'f> {
    /// What it has found in a loop.
    type Plan;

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
        let is_wanted = |inst: &Inst| matches!(inst.op, Op::Forall(_)) && is_plain(inst);
        let mut has_plan = false;
        function.body.walk(&mut |inst| has_plan |= is_wanted(inst) && self.plan(inst).is_some());
        has_plan.then(|| Rewriter::run(function, &mut Versioner(self)))
    }
}

struct Versioner<V>(V);

impl<'f, V: Versioning<'f>> Rewrite<'f> for Versioner<V> {
    fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        let Op::Forall(_) = inst.op else {
            return rewriter.copy(inst, self);
        };
        let Some(plan) = is_plain(inst).then(|| self.0.plan(inst)).flatten() else {
            return rewriter.copy(inst, &mut Identity);
        };
        let pays = self.0.pays(rewriter, inst, &plan);
        either(rewriter, inst, pays, |rewriter| self.0.build(rewriter, inst, &plan));
    }
}

/// Whether a loop has only counted serial loops and plain memory in it, and cannot panic. Then its
/// iterations may be reordered and interleaved, and its loads repeated or made early.
fn is_plain(forall: &Inst) -> bool {
    !forall.regions[0].any(&|inst| {
        inst.op.can_panic()
            || matches!(
                inst.op,
                Op::Forall(_) | Op::While | Op::Atomic(..) | Op::Print(_) | Op::Flatten
            )
    })
}

/// Builds `if condition { better } else { inst as it is }`. `better` binds the results of `inst`.
pub fn either<'f>(
    rewriter: &mut Rewriter<'f>,
    inst: &'f Inst,
    condition: Value,
    better: impl FnOnce(&mut Rewriter<'f>),
) {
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
    let plain = close(rewriter);
    let results = rewriter.builder.versions(condition, better, plain);
    rewriter.bind(&inst.results, &results);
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
    let (always, least) = (rewriter.builder.constant(true), rewriter.builder.index(least));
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
