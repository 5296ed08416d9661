//! Makes each parallel loop give the plain function's result, or fail with a race.
//!
//! ```text
//!                               is_clean = prove_apart(sizes..) || recall(keys..) || inspection
//! forall i { a[p[i]] = x }  =>  if version(is_clean) { forall i { a[p[i]] = x } }
//!                               else { forall i { claim stamps[p[i]], i;  a[p[i]] = x } }
//! ```
//!
//! `hazards` finds the accesses that cannot be proved apart while compiling. For each such hazard, `steps`
//! chooses tests to run ahead of the loop: a proof from the sizes, or an `inspection` of the index arrays,
//! which `memo` spares a time loop from repeating. A test may be unsure, but never passes a race. If it is
//! unsure the loop runs under `watch`, which is exact. So the verdict does not depend on which test ran.

mod dry_run;
mod explain;
mod hazards;
mod inspection;
mod marks;
mod memo;
mod planes;
mod repeats;
mod rounding;
mod slots;
mod stamps;
mod steps;
mod watch;

use rustc_hash::FxHashMap;

pub use explain::explain_races;

use super::{Serial, blame, simplify};
use crate::analysis::structure::Structure;
use crate::analysis::{Affine, InstId, Nest};
use crate::{
    Builder, Fault, Function, Identity, Inst, Op, Region, Rewrite, Rewriter, Scalar, Value,
    ValueList,
};
use hazards::Proofs;
use memo::Generations;
use steps::{LoopPlan, Steps};

/// What a loop does when the tests ahead of it are unsure.
#[derive(Clone, Copy)]
enum Fallback<'a> {
    /// It runs as it is, on a device that finds races itself.
    None,
    /// It is watched, with stamps of this type.
    Watched(Scalar),
    /// It runs in order, and is watched.
    Serial,
    /// The same, but only if it may store twice to one element of the arrays that this picks.
    SerialAtRepeats(&'a dyn Fn(Value) -> bool),
}

/// For a device that has atomics on integers of the type `stamp`.
pub fn guard_races(function: Function, stamp: Scalar) -> Result<Function, Fault> {
    if function.has_guards {
        return Ok(function);
    }
    Ok(guard(&function, Fallback::Watched(stamp))?.unwrap_or(function))
}

/// For a target without atomics.
pub fn guard_races_serially(function: Function) -> Result<Function, Fault> {
    Ok(guard(&function, Fallback::Serial)?.unwrap_or(function))
}

/// Only refuses, ahead of a loop, the races that its sizes show. That is for a device that watches every
/// access, and makes it leave the arrays as the others do.
pub fn refuse_evident_races(function: Function) -> Result<Function, Fault> {
    Ok(guard(&function, Fallback::None)?.unwrap_or(function))
}

/// Iterations may store the same bits to one element, but their derivatives need not be the same. So where
/// that happens to an array that `is_active`, the loop runs in order. `None` if it happens nowhere.
pub fn order_repeated_stores(
    function: &Function,
    is_active: &dyn Fn(Value) -> bool,
) -> Result<Option<Function>, Fault> {
    guard(function, Fallback::SerialAtRepeats(is_active))
}

fn guard(function: &Function, fallback: Fallback) -> Result<Option<Function>, Fault> {
    let structure = Structure::new(function);
    let affine = Affine::new(&structure.definitions);
    let nests = nests(&structure);
    let proofs = Proofs::default();
    let plans = nests.iter().filter_map(|nest| LoopPlan::new(nest, &affine, fallback, &proofs));
    let plans: FxHashMap<InstId, LoopPlan> =
        plans.map(|plan| (InstId::of(plan.nest.root), plan)).collect();
    if plans.is_empty() {
        return Ok(None);
    } else if let Some(strict) = rounding::round_strictly(function, plans.values()) {
        return Ok(Some(guard(&strict, fallback)?.unwrap_or(strict)));
    }
    let mut rewriter = Rewriter::start(function);
    let steps = nests.iter().filter_map(|nest| plans.get(&InstId::of(nest.root)));
    let arrays = steps.flat_map(|plan| &plan.steps).flat_map(Steps::remembered_arrays);
    let generations = Generations::new(&mut rewriter.builder, &structure, arrays);
    let results = rewriter.contents(&function.body, &mut Guard { plans, generations, fallback });
    let guarded = rewriter.builder.finish(&results);

    let mut serial = Serial::default();
    guarded
        .body
        .walk(&mut |inst| serial.loops.extend(watch::is_in_order(inst).then(|| InstId::of(inst))));
    let guarded = serial.apply(&guarded).unwrap_or(guarded);
    simplify(blame("races", guarded)?).map(Some)
}

/// The user's outermost parallel loops.
fn nests<'a, 'f>(structure: &'a Structure<'f>) -> Vec<Nest<'a, 'f>> {
    let is_root = |inst: &&&Inst| {
        matches!(&inst.op, Op::Forall(forall) if !forall.internal)
            && structure.foralls_around(inst).next().is_none()
    };
    structure.insts.iter().filter(is_root).map(|root| Nest::new(structure, root)).collect()
}

struct Guard<'a, 'f> {
    plans: FxHashMap<InstId, LoopPlan<'a, 'f>>,
    generations: Generations<'a, 'f>,
    fallback: Fallback<'a>,
}

impl<'f> Rewrite<'f> for Guard<'_, 'f> {
    fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        match self.plans.get(&InstId::of(inst)) {
            Some(plan) => {
                let results = self.guarded_loop(rewriter, plan);
                rewriter.bind(&inst.results, &results);
            }
            None if matches!(inst.op, Op::Forall(_)) => rewriter.copy(inst, &mut Identity),
            None => rewriter.copy_with(inst.op.clone(), inst, |rewriter, region| {
                self.generations.define(&mut rewriter.builder, &region.params);
                rewriter.contents(region, self)
            }),
        }
        self.generations.after(&mut rewriter.builder, inst);
    }
}

impl<'f> Guard<'_, 'f> {
    fn guarded_loop(&self, rewriter: &mut Rewriter<'f>, plan: &LoopPlan<'_, 'f>) -> ValueList {
        let root = plan.nest.root;
        let test = |steps: &Steps<'f>| {
            steps.is_clean(rewriter, plan.nest, &self.generations, self.fallback)
        };
        let are_clean: Vec<Value> = plan.steps.iter().map(test).collect();
        let as_it_is = |rewriter: &mut Rewriter<'f>| {
            rewriter.locate(root);
            rewriter.copy(root, &mut Identity);
            rewriter.values(&root.results)
        };
        if let Fallback::None = self.fallback {
            return as_it_is(rewriter);
        }
        let deciding = plan.steps.iter().zip(&are_clean).filter(|each| each.0.is_tested);
        let is_clean = rewriter.builder.all(deciding.map(|each| *each.1));
        self.fallback.either(rewriter, is_clean, as_it_is, |rewriter| {
            let builder = &mut rewriter.builder;
            let is_suspect = |&is_clean: &Value| match are_clean.len() {
                1 => builder.constant(true),
                _ => builder.not(is_clean),
            };
            let suspects: Vec<Value> = are_clean.iter().map(is_suspect).collect();
            let (results, has_repeats) =
                watch::watched_loop(rewriter, plan, &suspects, self.fallback);
            for steps in &plan.steps {
                steps.learn(rewriter, plan.nest, &self.generations, has_repeats);
            }
            results
        })
    }
}

impl Fallback<'_> {
    /// Builds the choice between what usually runs and what is always right.
    fn either<'f>(
        self,
        rewriter: &mut Rewriter<'f>,
        is_usual: Value,
        usual: impl FnOnce(&mut Rewriter<'f>) -> ValueList,
        otherwise: impl FnOnce(&mut Rewriter<'f>) -> ValueList,
    ) -> ValueList {
        if rewriter.builder.outcome(is_usual) == Some(false) {
            return otherwise(rewriter);
        }
        let (usual, otherwise) = (arm(rewriter, usual), arm(rewriter, otherwise));
        let choose = match self {
            Self::Watched(_) => Builder::versions,
            Self::None | Self::Serial | Self::SerialAtRepeats(_) => Builder::branch,
        };
        choose(&mut rewriter.builder, is_usual, usual, otherwise)
    }
}

fn arm<'f>(
    rewriter: &mut Rewriter<'f>,
    build: impl FnOnce(&mut Rewriter<'f>) -> ValueList,
) -> Region {
    rewriter.builder.open(&[]);
    let results = build(rewriter);
    rewriter.builder.close(&results)
}
