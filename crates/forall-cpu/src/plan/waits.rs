//! Finds the loops in which one lane of a vector could keep an earlier lane from its panic for ever.
//!
//! ```text
//! while i > 3 && k != 0 { k += 2 }      // lane 4 never leaves, and the vector waits for it
//! assert!(i != 3)                       // so lane 3 never comes here
//! ```
//!
//! The plain function panics at 3, and never starts 4. If the waiting lanes have had no effect yet,
//! `codegen::patience` can put them off, and start them again after the earlier ones. If they have, the
//! parallel loop must stay scalar.

use std::cell::LazyCell;

use forall_ir::analysis::structure::controls;
use forall_ir::analysis::{Enclosing, InstId, Paces, Shapes, walk_nested};
use forall_ir::{Function, Inst, Op};
use rustc_hash::{FxHashMap, FxHashSet};

#[derive(Default)]
pub struct Waits {
    /// The loops with no effect before or in them, so that a lane can be stopped and run again later.
    pub repeatable: FxHashSet<InstId>,
    /// Those that only scalar code gets right.
    pub unrepeatable: FxHashSet<InstId>,
}

impl Waits {
    pub fn new(function: &Function, forall: &Inst, shapes: &Shapes) -> Self {
        let mut waits = Self::default();
        let paces = LazyCell::new(|| Paces::new(function));
        let mut positions = FxHashMap::default();
        let mut panics = Vec::new();
        let mut first_effect = usize::MAX;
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
            // Inside another loop, all of that loop's body can run both before this one and after it.
            let outermost = around[1..].iter().find_map(|each| match *each {
                Enclosing::Loop(outer) => Some(outer),
                Enclosing::Arm(..) => None,
            });
            let (own, all) = (span(inst), span(outermost.unwrap_or(inst)));
            if around[1..].iter().chain([&Enclosing::Loop(inst)]).any(parts_lanes)
                && panics.iter().any(|panic| *panic >= all.start && !own.contains(panic))
                // Even a search that ends counts its trips, since a loop round it may not.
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
