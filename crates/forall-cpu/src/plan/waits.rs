//! The loops in which a lane could keep an earlier one waiting for ever, and so from its panic.
//!
//! ```text
//! while i > 3 && k != 0 { k += 2 }      // lane 4 never leaves
//! assert!(i != 3)                       // lane 3 never comes here
//! ```
//!
//! Code can put such lanes off and start them again, if they have done nothing yet that can be seen.

use std::cell::LazyCell;

use forall_ir::analysis::structure::controls;
use forall_ir::analysis::{Enclosing, InstId, Paces, walk_nested};
use forall_ir::{Function, Inst, Op};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Shapes;

#[derive(Default)]
pub struct Waits {
    /// Those whose lanes can start again.
    pub repeatable: FxHashSet<InstId>,
    /// Those that only scalar code gets right.
    pub unrepeatable: FxHashSet<InstId>,
}

impl Waits {
    pub fn new(function: &Function, forall: &Inst, shapes: &Shapes) -> Self {
        let (mut waits, paces) = (Self::default(), LazyCell::new(|| Paces::new(function)));
        let (mut positions, mut panics, mut first_effect) =
            (FxHashMap::default(), Vec::new(), usize::MAX);
        forall.walk(&mut |inst| {
            let position = positions.len();
            positions.insert(InstId::of(inst), position);
            panics.extend(inst.op.can_panic().then_some(position));
            let can_repeat =
                matches!(inst.op, Op::Check(_) | Op::Binary(..) | Op::While | Op::Iteration)
                    || inst.written_array().is_some_and(|array| shapes.is_private(array));
            if inst.op.has_effect() && !can_repeat {
                first_effect = first_effect.min(position);
            }
        });
        let span = |inst: &Inst| {
            let start = positions[&InstId::of(inst)];
            start..start + 1 + inst.regions.iter().map(|region| region.size()).sum::<usize>()
        };
        walk_nested(forall, &mut |inst, around| {
            if !inst.op.is_loop() {
                return;
            }
            let parts_lanes = |each: &Enclosing| match *each {
                Enclosing::Arm(condition, _) => !shapes.are_uniform(&[condition]),
                Enclosing::Loop(each) => !shapes.are_uniform(controls(each)),
            };
            // What an outer loop holds comes both before and after.
            let outermost = around[1..].iter().find_map(|each| match *each {
                Enclosing::Loop(outer) => Some(outer),
                Enclosing::Arm(..) => None,
            });
            let (own, all) = (span(inst), span(outermost.unwrap_or(inst)));
            if around[1..].iter().chain([&Enclosing::Loop(inst)]).any(parts_lanes)
                && panics.iter().any(|panic| *panic >= all.start && !own.contains(panic))
                && (inst.op == Op::While || paces.may_be_endless(inst))
            {
                let kind = if first_effect < all.end {
                    &mut waits.unrepeatable
                } else {
                    &mut waits.repeatable
                };
                kind.insert(InstId::of(inst));
            }
        });
        waits
    }
}
