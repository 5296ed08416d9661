//! Check elimination by loop versioning: proves a parallel loop's checks once, ahead of it.
//!
//! ```text
//! forall i in 0..n {                 if version(n <= len) { forall i in 0..n { x[i] = 0 } }
//!     check i < len            =>    else { the loop as it was }
//!     x[i] = 0
//! }
//! ```
//!
//! It is legal because `analysis::Bounds` builds a condition under which the check cannot fail. A proof that
//! does not hold costs only speed: the version with the checks runs, and panics where the plain function would.
//!
//! Some proofs are *hopeful*: they may fail though the check never does, as when a branch keeps it from the
//! extreme indices. Those get a version of their own, so that they do not take the others down with them.

use rustc_hash::FxHashSet;

use crate::analysis::{Affine, Bounds, Definitions, InstId, walk_nested};
use crate::{Function, Inst, Mode, Op, Rewrite, Rewriter, Value, ValueList};

pub fn version_checks(function: &Function) -> Function {
    let definitions = Definitions::new(function);
    Rewriter::run(function, &mut Versioner { affine: Affine::new(&definitions) })
}

/// The same for the innermost serial loops of each iteration, whose bounds may be data, as those of a sparse row are.
/// The proof then runs in every iteration, so a hopeful one is not tried.
pub fn version_inner_checks(function: &Function) -> Function {
    let definitions = Definitions::new(function);
    let mut pass = InnerVersioner { affine: Affine::new(&definitions), is_parallel: false };
    Rewriter::run(function, &mut pass)
}

struct InnerVersioner<'d, 'f> {
    affine: Affine<'d, 'f>,
    is_parallel: bool,
}

impl<'f> Rewrite<'f> for InnerVersioner<'_, 'f> {
    fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        let is_innermost =
            matches!(inst.op, Op::For { .. }) && !inst.regions[0].any(&|inner| inner.op.is_loop());
        if self.is_parallel && is_innermost {
            let [evident, safe, _] = tiers(&self.affine, rewriter, inst);
            let results = version(rewriter, inst, evident.checks, &[safe]);
            return rewriter.bind(&inst.results, &results);
        }
        let outer = self.is_parallel;
        self.is_parallel |= matches!(inst.op, Op::Forall(_));
        rewriter.copy(inst, self);
        self.is_parallel = outer;
    }
}

struct Versioner<'d, 'f> {
    affine: Affine<'d, 'f>,
}

/// Checks that cannot fail if `condition` holds.
struct Tier {
    condition: Value,
    checks: FxHashSet<InstId>,
}

impl<'f> Rewrite<'f> for Versioner<'_, 'f> {
    fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        let Op::Forall(_) = inst.op else {
            return rewriter.copy(inst, self);
        };
        let [evident, safe, hopeful] = tiers(&self.affine, rewriter, inst);
        let results = version(rewriter, inst, evident.checks, &[safe, hopeful]);
        rewriter.bind(&inst.results, &results);
    }
}

/// The checks of a loop that are proved while compiling; by a test that should pass if they do; by one that may fail anyway.
fn tiers<'f>(affine: &Affine<'_, 'f>, rewriter: &mut Rewriter<'f>, inst: &'f Inst) -> [Tier; 3] {
    let always = rewriter.builder.constant(true);
    let [mut evident, mut safe, mut hopeful] =
        [(); 3].map(|()| Tier { condition: always, checks: FxHashSet::default() });
    let inside = inst.inner_values();
    walk_nested(inst, &mut |check, around| {
        let Some(proof) = Bounds::new(affine, &inside, rewriter).prove(check, around) else {
            return;
        };
        let tier = match rewriter.builder.outcome(proof.condition) {
            Some(false) => return,
            Some(true) => &mut evident,
            None if proof.is_hopeful => &mut hopeful,
            None => &mut safe,
        };
        tier.condition = rewriter.builder.and(tier.condition, proof.condition);
        tier.checks.insert(InstId::of(check));
    });
    [evident, safe, hopeful]
}

fn version<'f>(
    rewriter: &mut Rewriter<'f>,
    inst: &'f Inst,
    proved: FxHashSet<InstId>,
    tiers: &[Tier],
) -> ValueList {
    let Some((tier, rest)) = tiers.split_first() else {
        rewriter.locate(inst);
        rewriter.copy(inst, &mut Remover { proved });
        return rewriter.values(&inst.results);
    };
    if tier.checks.is_empty() {
        return version(rewriter, inst, proved, rest);
    }
    let [fast, checked] = [(&proved | &tier.checks, rest), (proved, &[])].map(|(proved, tiers)| {
        rewriter.builder.open(&[]);
        let results = version(rewriter, inst, proved, tiers);
        rewriter.builder.close(&results)
    });
    match inst.op {
        Op::Forall(_) => rewriter.builder.versions(tier.condition, fast, checked),
        _ => rewriter.builder.branch(tier.condition, fast, checked),
    }
}

struct Remover {
    proved: FxHashSet<InstId>,
}

impl<'f> Rewrite<'f> for Remover {
    fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        match (self.proved.contains(&InstId::of(inst)), &inst.op) {
            (false, _) => rewriter.copy(inst, self),
            (true, &Op::Binary(op, _)) => rewriter.copy_as(Op::Binary(op, Mode::Plain), inst, self),
            (true, _) => {}
        }
    }
}

/// Builds a condition under which nothing in a parallel loop can panic.
pub fn prove_all_checks<'f>(
    affine: &Affine<'_, 'f>,
    rewriter: &mut Rewriter<'f>,
    forall: &'f Inst,
) -> Value {
    let (inside, mut all) = (forall.inner_values(), rewriter.builder.constant(true));
    walk_nested(forall, &mut |check, around| {
        if check.op.can_panic() {
            let proof = Bounds::new(affine, &inside, rewriter).prove(check, around);
            let holds =
                proof.map_or_else(|| rewriter.builder.constant(false), |proof| proof.condition);
            all = rewriter.builder.and(all, holds);
        }
    });
    all
}

/// Drops all checks, and leaves the other instructions without regions to another pass.
pub struct WithoutChecks<'a, 'f>(pub &'a mut dyn Rewrite<'f>);

impl<'f> Rewrite<'f> for WithoutChecks<'_, 'f> {
    fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        match inst.op {
            Op::Check(_) => {}
            Op::Binary(op, Mode::Checked) => {
                rewriter.copy_as(Op::Binary(op, Mode::Plain), inst, self)
            }
            _ if inst.regions.is_empty() => self.0.inst(rewriter, inst),
            _ => rewriter.copy(inst, self),
        }
    }
}
