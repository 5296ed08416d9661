//! Dependence queries for `gather`: which accumulations of a parallel loop contend, and which may
//! be delayed until after the loop.
//!
//! A *site* is one `Accumulate` instruction. A site is *exclusive* if no two iterations direct it
//! at the same element.

use std::collections::BTreeSet;

use forall_ir::analysis::{Access, Affine, LoopAccesses};
use forall_ir::{Accumulation, BinaryOp, Function, Inst, Mode, Op, Value};

use crate::structure::Structure;

pub fn is_float_sum(function: &Function, inst: &Inst) -> bool {
    matches!(inst.op, Op::Accumulate(Accumulation { op: BinaryOp::Add, .. }))
        && function.values.scalar(inst.written_value()).is_float()
}

/// An accumulation, and whether it is exclusive.
pub type Site<'f> = (&'f Inst, bool);

/// A parallel loop with the analyses of its function.
pub struct Nest<'a, 'f> {
    pub structure: &'a Structure<'f>,
    pub affine: &'a Affine<'a, 'f>,
    pub forall: &'f Inst,
    pub shares_arrays: bool,
}

impl<'f> Nest<'_, 'f> {
    pub fn is_inside(&self, value: Value) -> bool {
        self.structure.defines(self.forall, value)
    }

    /// The loops and branches between the parallel loop and `inst`, innermost first.
    pub fn path(&self, inst: &Inst) -> impl Iterator<Item = &'f Inst> {
        self.structure.around(inst).take_while(|each| !std::ptr::eq(*each, self.forall))
    }

    /// Whether `inst` is in no inner loop, so that an iteration runs it at most once.
    pub fn is_flat(&self, inst: &Inst) -> bool {
        self.path(inst).all(|each| !each.op.is_loop())
    }

    /// Whether two accesses may be to the same field of the same array.
    pub fn may_meet(&self, a: &Inst, b: &Inst) -> bool {
        let [(x, field, _), (y, other, _)] = [a, b].map(|inst| inst.access().expect("an access"));
        let values = &self.structure.function.values;
        let may_share = self.shares_arrays
            && self.structure.aliases.may_share(x, y)
            && values.array(x).fields == values.array(y).fields
            && [a, b].iter().all(|inst| matches!(inst.op, Op::Accumulate(_)));
        field == other && (may_share || self.structure.may_alias_in(self.forall, x, y))
    }

    /// For each array, the accumulations that must move so that the remaining ones do not contend.
    /// An array is omitted if one of them cannot be delayed until after the loop.
    pub fn contending(&self) -> Vec<Vec<Site<'f>>> {
        let all = LoopAccesses::of_nest(self.affine, self.forall).swap_remove(0);
        let mut groups: Vec<Vec<&Access>> = Vec::new();
        for access in
            all.accesses.iter().filter(|access| matches!(access.inst.op, Op::Accumulate(_)))
        {
            match groups
                .iter_mut()
                .find(|group| group.iter().any(|other| self.may_meet(access.inst, other.inst)))
            {
                Some(group) => group.push(access),
                None => groups.push(vec![access]),
            }
        }
        let moved = groups.into_iter().filter_map(|mut group| {
            // Prefer to move the sites that add the same value, since they can share a temporary.
            let values: Vec<Value> =
                group.iter().map(|access| access.inst.written_value()).collect();
            group.sort_by_key(|access| {
                values.iter().filter(|&&value| value == access.inst.written_value()).count()
            });
            let mut staying: Vec<&Access> = Vec::new();
            let mut moving: Vec<Site> = Vec::new();
            for access in group {
                let is_exclusive = !all.may_collide(access, access);
                if is_exclusive && staying.iter().all(|other| !all.may_collide(access, other)) {
                    staying.push(access);
                } else {
                    moving.push((access.inst, is_exclusive));
                }
            }
            moving.iter().all(|&(site, _)| self.can_wait(site, &all.accesses)).then_some(moving)
        });
        moved.collect()
    }

    /// Whether `site` may be delayed until after the loop: it is a float sum into an outer array,
    /// which nothing but other sums accesses later in the iteration.
    fn can_wait(&self, site: &Inst, accesses: &[Access]) -> bool {
        let structure = self.structure;
        let may_follow = |other: &Inst| {
            structure.position(other) > structure.position(site)
                || self.path(site).any(|each| each.op.is_loop() && structure.contains(each, other))
        };
        let sees_it = |other: &Access| {
            !is_float_sum(structure.function, other.inst)
                && match other.inst.plain() {
                    Some(_) => structure.may_alias_in(self.forall, site.args[0], other.array),
                    None => self.may_meet(site, other.inst),
                }
                && may_follow(other.inst)
        };
        is_float_sum(structure.function, site)
            && !self.is_inside(site.args[0])
            && !accesses.iter().any(sees_it)
    }

    /// The loop indices that `values` are computed from. `None` unless they are computed from those
    /// and loop-invariant values alone, by operations that are safe to speculate.
    pub fn indices_behind(&self, values: &[Value]) -> Option<BTreeSet<Value>> {
        let definitions = &self.structure.definitions;
        let mut seen = BTreeSet::new();
        let mut pending = values.to_vec();
        while let Some(value) = pending.pop() {
            if self.is_inside(value)
                && seen.insert(value)
                && definitions.index_range(value).is_none()
            {
                let (op, args) = definitions.op(value)?;
                self.structure
                    .function
                    .values
                    .can_speculate(op, args)
                    .then(|| pending.extend(args))?;
            }
        }
        seen.retain(|&value| definitions.index_range(value).is_some());
        Some(seen)
    }
}

pub fn mode_of_sum(site: &Inst) -> Mode {
    if let Op::Accumulate(accumulation) = site.op { accumulation.mode } else { Mode::Plain }
}
