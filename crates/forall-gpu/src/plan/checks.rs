//! Arranges the checks of a thread. `hasten_checks` moves each ahead of the arithmetic that it does not need, so that
//! `narrowing` knows more there. `merge_checks` then gives neighbouring checks one branch between them.
//!
//! ```text
//! if a { fail };  b = j >= m;  if b { fail }    =>    b = j >= m;  if a | b { if a { fail };  fail }
//! ```
//!
//! Besides the branches, that saves the moves which an assembler would put ahead of each. Both are legal because only harmless
//! arithmetic changes places with a check, and the checks keep their order.

use forall_ir::{Function, Identity, Inst, Op, Region, Rewriter, Value, ValueList, ValueTable};
use rustc_hash::FxHashMap;

use super::failures::is_check;
use super::grid::block;

/// The values of their messages stay in registers until the branch.
const MOST_CHECKS: usize = 8;

pub fn hasten_checks(values: &ValueTable, region: &mut Region) {
    // The arithmetic that has been passed over, and the position in that list of what makes each value.
    let (mut passed, mut makers) = (Vec::<Option<Inst>>::new(), FxHashMap::default());
    for mut inst in std::mem::take(&mut region.body) {
        inst.regions.iter_mut().for_each(|inner| hasten_checks(values, inner));
        if values.can_speculate(&inst.op, &inst.args) {
            makers.insert(inst.results[0], passed.len());
            passed.push(Some(inst));
            continue;
        } else if is_check(&inst) || matches!(inst.op, Op::Load(_)) {
            let (mut needed, mut pending) =
                (Vec::new(), [&inst.args[..], &inst.free_values(values)].concat());
            while let Some(value) = pending.pop() {
                if let Some((position, maker)) =
                    makers.remove(&value).and_then(|k| Some((k, passed[k].take()?)))
                {
                    pending.extend(&maker.args);
                    needed.push((position, maker));
                }
            }
            needed.sort_by_key(|each| each.0);
            region.body.extend(needed.into_iter().map(|each| each.1));
        } else {
            region.body.extend(passed.drain(..).flatten());
            makers.clear();
        }
        region.body.push(inst);
    }
    region.body.extend(passed.into_iter().flatten());
}

pub fn merge_checks(function: &Function) -> Function {
    let mut rewriter = Rewriter::start(function);
    let results = merged(&mut rewriter, &function.body);
    rewriter.builder.finish(&results)
}

fn merged<'f>(rewriter: &mut Rewriter<'f>, region: &'f Region) -> ValueList {
    let mut waiting = Vec::new();
    for inst in &region.body {
        let can_overtake =
            is_check(inst) || rewriter.old.values.can_speculate(&inst.op, &inst.args);
        if !can_overtake || waiting.len() == MOST_CHECKS {
            emit(rewriter, &std::mem::take(&mut waiting));
        }
        if is_check(inst) {
            waiting.push(inst);
        } else {
            rewriter.locate(inst);
            rewriter.copy_with(inst.op.clone(), inst, merged);
        }
    }
    emit(rewriter, &waiting);
    rewriter.values(&region.yields)
}

fn emit<'f>(rewriter: &mut Rewriter<'f>, checks: &[&'f Inst]) {
    let each = |rewriter: &mut Rewriter<'f>, checks: &[&'f Inst]| {
        for &check in checks {
            rewriter.locate(check);
            rewriter.copy(check, &mut Identity);
        }
    };
    let [earlier @ .., last] = checks else { return };
    if earlier.is_empty() {
        return each(rewriter, checks);
    }
    let conditions: Vec<Value> = checks.iter().map(|check| rewriter.value(check.args[0])).collect();
    let any = conditions.into_iter().reduce(|any, fails| rewriter.builder.or(any, fails));
    let failing = block(rewriter, |rewriter| {
        each(rewriter, earlier);
        rewriter.contents(&last.regions[0], &mut Identity);
    });
    rewriter.builder.branch(any.expect("there are several"), failing, Region::default());
}
