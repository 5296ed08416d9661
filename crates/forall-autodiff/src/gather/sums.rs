//! An accumulation into one element, for all trips of a loop, becomes a sum and one accumulation.

use forall_ir::analysis::InstId;
use forall_ir::{BinaryOp, CompareOp, Function, Inst, Op, Rewrite, Rewriter, Value};
use rustc_hash::FxHashMap;

use super::sites::is_float_sum;
use super::sites::mode_of_sum;
use crate::structure::Structure;

/// `None` if there is none.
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
        Rewriter::run(structure.function, &mut Summer { sums, totals: FxHashMap::default() })
    })
}

struct Summer<'f> {
    /// By loop.
    sums: FxHashMap<InstId, Vec<&'f Inst>>,
    totals: FxHashMap<InstId, Value>,
}

impl<'f> Rewrite<'f> for Summer<'f> {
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
            let (place, total) = (
                rewriter.values(&site.args[..site.args.len() - 1]),
                rewriter.builder.get(self.totals[&InstId::of(site)]),
            );
            add_if_any(rewriter, site, &place, total);
        }
    }
}

/// Where nothing was added, the element need not exist.
pub fn add_if_any(rewriter: &mut Rewriter, site: &Inst, place: &[Value], total: Value) {
    let has_any = rewriter.builder.compare_with(CompareOp::Ne, total, 0);
    rewriter
        .builder
        .when(has_any, |builder| builder.effect(site.op.clone(), &[place, &[total]].concat()));
}
