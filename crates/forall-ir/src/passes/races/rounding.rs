//! Takes `fast_math` away from what decides the accesses that are tested ahead of a loop.
//!
//! A code generator may round each copy of such an operation differently. The test would then clear
//! other indices than those that the loop goes on to use.

use rustc_hash::FxHashSet;

use super::dry_run::criteria;
use super::steps::LoopPlan;
use crate::analysis::Slice;
use crate::{Function, Inst, Mode, Op, Region, Value};

/// `None` if all of it already rounds strictly. The values keep their numbers.
pub fn round_strictly<'a, 'f: 'a>(
    function: &Function,
    plans: impl Iterator<Item = &'a LoopPlan<'a, 'f>>,
) -> Option<Function> {
    let is_fast = |inst: &Inst| matches!(inst.op, Op::Binary(_, Mode::Fast));
    let mut results = FxHashSet::default();
    for LoopPlan { nest, steps, .. } in plans.filter(|plan| plan.nest.root.any(&is_fast)) {
        let rehearsed = steps.iter().filter(|each| {
            each.edges.is_some() || each.slots.is_some() || each.marks.is_some() || each.learns
        });
        let accesses: Vec<_> = rehearsed.flat_map(|each| &each.hazard.accesses).collect();
        let slice = Slice::new(nest.structure, nest.root, criteria(nest, &accesses), |inst| {
            Some(Slice::operands(inst))
        });
        results.extend(
            slice.insts.into_iter().filter(|inst| is_fast(inst)).map(|inst| inst.results[0]),
        );
    }
    (!results.is_empty()).then(|| {
        let mut strict = function.clone();
        make_plain(&mut strict.body, &results);
        strict
    })
}

fn make_plain(region: &mut Region, results: &FxHashSet<Value>) {
    for inst in &mut region.body {
        match &mut inst.op {
            Op::Binary(_, mode) if results.contains(&inst.results[0]) => *mode = Mode::Plain,
            _ => inst.regions.iter_mut().for_each(|inner| make_plain(inner, results)),
        }
    }
}
