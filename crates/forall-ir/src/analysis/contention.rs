//! The accumulations that the iterations of a parallel loop contend for.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Affine, Aliases, InstId, LoopAccesses};
use crate::{Accumulation, Forall, Inst, Loc, Mode, Op, Scalar, Value};

/// A field of an array that the loop only accumulates into, with one operator.
pub struct Target {
    pub array: Value,
    /// The first contended accumulation into it. The others have the same combiner.
    pub first: Accumulation,
    pub is_f32_sum: bool,
    pub loc: Loc,
}

pub struct Contention {
    /// The accumulations that two iterations of the outermost loop may aim at one element.
    pub contended: FxHashSet<InstId>,
    pub targets: Vec<Target>,
    /// For each accumulation into a target, that target's position in `targets`.
    pub target_of: FxHashMap<InstId, usize>,
}

impl Contention {
    /// Only what passes `can_copy` becomes a target.
    pub fn new<'f>(
        affine: &Affine<'_, 'f>,
        aliases: &Aliases,
        forall: &'f Inst,
        can_copy: impl Fn(Accumulation, Scalar) -> bool,
    ) -> Self {
        let outermost = LoopAccesses::of_nest(affine, forall).swap_remove(0);
        let values = &affine.definitions.function.values;
        let shares_arrays = matches!(forall.op, Op::Forall(Forall { shares_arrays: true, .. }));
        let mut this = Self {
            contended: FxHashSet::default(),
            targets: Vec::new(),
            target_of: FxHashMap::default(),
        };
        for access in &outermost.accesses {
            let Op::Accumulate(first @ Accumulation { atomic: true, .. }) = access.inst.op else {
                continue;
            };
            let rivals = outermost.accesses.iter().filter(|other| {
                let may_share = shares_arrays
                    && matches!(other.inst.op, Op::Accumulate(_))
                    && aliases.may_share(access.array, other.array)
                    && values.array(other.array).fields == values.array(access.array).fields;
                other.field == access.field
                    && (may_share
                        || aliases.may_alias_in_loop(&outermost.inside, access.array, other.array))
            });
            if !rivals.clone().any(|other| {
                matches!(other.inst.op, Op::Accumulate(_) | Op::Atomic(..))
                    && outermost.may_collide(access, other)
            }) {
                continue;
            }
            this.contended.insert(InstId::of(access.inst));
            let is_alike = |op: &Op| {
                matches!(op, Op::Accumulate(other)
                if other.op.combiner() == first.op.combiner() && (other.mode == Mode::Checked) == (first.mode == Mode::Checked))
            };
            if !this.target_of.contains_key(&InstId::of(access.inst))
                && !outermost.inside.contains(&access.array)
                && can_copy(first, values.scalar(access.inst.written_value()))
                && rivals.clone().all(|other| is_alike(&other.inst.op))
            {
                // Another handle of the same array is a target of its own, or is updated in place.
                let own = rivals.filter(|other| other.array == access.array);
                this.target_of
                    .extend(own.map(|other| (InstId::of(other.inst), this.targets.len())));
                this.targets.push(Target {
                    array: access.array,
                    first,
                    is_f32_sum: first.is_f32_sum(values.scalar(access.inst.written_value())),
                    loc: access.inst.loc.clone(),
                });
            }
        }
        this
    }
}
