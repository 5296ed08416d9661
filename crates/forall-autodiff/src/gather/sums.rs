//! Scalar replacement: turns accumulations into a loop-invariant element into a reduction.
//!
//! ```text
//! forall i {                       sum = 0
//!     da[k] += f(i)          =>    forall i { sum += f(i) }
//! }                                if sum != 0 { da[k] += sum }
//! ```
//!
//! This is legal if the array and the indices do not change in the loop, and nothing but other
//! float sums touches the array there. It only reassociates a sum whose order was already
//! unspecified. The sum is hoisted out of as many loops as allow it, up to the outermost parallel
//! one.

use forall_ir::analysis::InstId;
use forall_ir::{BinaryOp, CompareOp, Function, Inst, Op, Rewrite, Rewriter, Value};
use rustc_hash::FxHashMap;

use super::sites::is_float_sum;
use super::sites::mode_of_sum;
use crate::structure::Structure;

/// Runs the pass. `None` if there is nothing to replace.
pub fn sum_in_variables(structure: &Structure) -> Option<Function> {
    let mut sums: FxHashMap<InstId, Vec<&Inst>> = FxHashMap::default();
    for &site in structure.insts.iter().filter(|inst| is_float_sum(structure.function, inst)) {
        let Some(outermost) = structure
            .foralls_around(site)
            .last()
            .filter(|forall| matches!(&forall.op, Op::Forall(forall) if forall.internal))
        else {
            continue;
        };
        let place = &site.args[..site.args.len() - 1];
        let looks = |other: &Inst| {
            !is_float_sum(structure.function, other)
                && other
                    .touched_arrays()
                    .any(|array| structure.may_alias_in(outermost, array, place[0]))
        };
        let loops = structure.around(site).filter(|each| {
            each.op.is_loop()
                && (std::ptr::eq(*each, outermost) || structure.contains(outermost, each))
        });
        let unchanged = loops.take_while(|each| {
            place.iter().all(|&value| !structure.defines(each, value)) && !each.any(&looks)
        });
        if let Some(each) = unchanged.last() {
            sums.entry(InstId::of(each)).or_default().push(site);
        }
    }
    (!sums.is_empty()).then(|| {
        Rewriter::run(structure.function, &mut SumHoister { sums, totals: FxHashMap::default() })
    })
}

struct SumHoister<'f> {
    /// For each loop, the accumulations that are hoisted out of it.
    sums: FxHashMap<InstId, Vec<&'f Inst>>,
    totals: FxHashMap<InstId, Value>,
}

impl<'f> Rewrite<'f> for SumHoister<'f> {
    fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        if let Some(&total) = self.totals.get(&InstId::of(inst)) {
            let value = rewriter.value(inst.written_value());
            return rewriter.builder.update(total, BinaryOp::Add, mode_of_sum(inst), value);
        }
        let sites = self.sums.remove(&InstId::of(inst)).unwrap_or_default();
        for site in &sites {
            let total = rewriter
                .builder
                .variable("a sum", rewriter.old.values.ty(site.written_value()).clone());
            self.totals.insert(InstId::of(site), total);
        }
        rewriter.copy(inst, self);
        for site in sites {
            let place = rewriter.values(&site.args[..site.args.len() - 1]);
            let total = rewriter.builder.get(self.totals[&InstId::of(site)]);
            add_if_any(rewriter, site, &place, total);
        }
    }
}

/// Adds `total` to the element at `place`, unless it is zero. If no term was ever added, the index
/// may be out of bounds.
pub fn add_if_any(rewriter: &mut Rewriter, site: &Inst, place: &[Value], total: Value) {
    let has_any = rewriter.builder.compare_with(CompareOp::Ne, total, 0);
    rewriter
        .builder
        .when(has_any, |builder| builder.effect(site.op.clone(), &[place, &[total]].concat()));
}
