//! Unrolls the innermost counted loops of a thread, so that several loads are on their way at once, and share
//! their address arithmetic and the loop's test.
//!
//! ```text
//! for k in a..b {                      for k in (a..).step_by(2), while two trips are left {
//!     j = column[k]                        j0 = column[k];  j1 = column[k + 1]
//!     check j < n              =>          check j0 < n;  check j1 < n
//!     s += x[j]                            x0 = x[j0];  x1 = x[j1];  s += x0;  s += x1
//! }                                    }
//!                                      the loop as it was, for the trips that are left
//! ```
//!
//! The *front* of the body runs for all trips before the rest does. It has only what needs no earlier trip and changes nothing,
//! and a check only if that is the loop's one effect. So the same panic comes first, and the same things happen before it.

use forall_ir::analysis::{Affine, Aliases, Definitions, InstId};
use forall_ir::{
    BinaryOp, CompareOp, Function, Identity, Inst, Op, Region, Rewrite, Rewriter, Terms, Value,
    ValueList,
};
use rustc_hash::FxHashSet;

use super::failures::is_check;
use super::lockstep::Lanes;

/// A loop with a constant number of trips up to this is unrolled whole.
const MOST_TRIPS: i128 = 16;

/// An unrolled body has at most `most_instructions`.
pub fn unroll(function: &Function, most_instructions: usize) -> Function {
    let (definitions, aliases) = (Definitions::new(function), Aliases::new(function));
    let mut written = FxHashSet::default();
    function.body.walk(&mut |inst| {
        written.extend(inst.written_array().into_iter().flat_map(|array| aliases.origins(array)));
    });
    let affine = Affine::new(&definitions);
    Rewriter::run(function, &mut Unroller { affine, aliases, written, most_instructions })
}

struct Unroller<'d, 'f> {
    affine: Affine<'d, 'f>,
    aliases: Aliases,
    written: FxHashSet<Value>,
    most_instructions: usize,
}

/// The instructions that run when no check fails. Casts between integers mostly cost nothing.
fn usual_size(function: &Function, region: &Region) -> usize {
    let size = |inst: &Inst| match inst.op {
        Op::Cast
            if inst
                .args
                .iter()
                .chain(&inst.results)
                .all(|&each| !function.values.ty(each).has_floats()) =>
        {
            0
        }
        _ if is_check(inst) => 1,
        _ => 1 + inst.regions.iter().map(|inner| usual_size(function, inner)).sum::<usize>(),
    };
    region.body.iter().map(size).sum()
}

impl<'f> Unroller<'_, 'f> {
    fn front(&self, body: &Region) -> FxHashSet<InstId> {
        let values = &self.affine.definitions.function.values;
        let has_effect = |inst: &Inst| inst.any(&|inner| inner.op.has_effect());
        let has_one_effect = body.body.iter().filter(|inst| has_effect(inst)).count() == 1;
        let mut later: FxHashSet<Value> = body.params[1..].iter().copied().collect();
        let mut front = FxHashSet::default();
        for inst in &body.body {
            let can_lead = match inst.op {
                Op::Load(_) => {
                    self.aliases.origins(inst.args[0]).all(|each| !self.written.contains(&each))
                }
                _ if is_check(inst) => has_one_effect,
                _ => inst.op.is_repeatable(),
            };
            let mut used = inst.args.iter().copied().chain(inst.free_values(values));
            if can_lead && !used.any(|value| later.contains(&value)) {
                front.insert(InstId::of(inst));
            } else if has_effect(inst) {
                break;
            } else {
                later.extend(&inst.results);
            }
        }
        front
    }

    /// Emits `count` trips from the index `first` on, and returns what they carry out.
    fn trips(
        &self,
        rewriter: &mut Rewriter<'f>,
        body: &'f Region,
        (first, count): (Value, usize),
        mut carried: ValueList,
    ) -> ValueList {
        let (front, mut lanes) = (self.front(body), Lanes::new(count));
        for lane in 0..count {
            let index = rewriter.builder.binary_with(BinaryOp::Add, first, lane as i128);
            lanes.define(lane, &body.params[..1], &[index]);
        }
        let (front, rest): (Vec<&Inst>, Vec<&Inst>) =
            body.body.iter().partition(|inst| front.contains(&InstId::of(inst)));
        for inst in front {
            lanes.each(rewriter, inst, |rewriter, _| rewriter.copy(inst, &mut Identity));
        }
        for lane in 0..count {
            lanes.enter(rewriter, lane);
            rewriter.bind(&body.params[1..], &carried);
            for &inst in &rest {
                rewriter.locate(inst);
                rewriter.copy(inst, &mut Identity);
            }
            carried = rewriter.values(&body.yields);
        }
        carried
    }

    fn whole(&self, rewriter: &mut Rewriter<'f>, inst: &'f Inst, trips: usize) -> ValueList {
        let args = rewriter.values(&inst.args);
        let initial = ValueList::from_slice(&args[2..]);
        let runs = rewriter.builder.compare(CompareOp::Lt, args[0], args[1]);
        rewriter.builder.open(&[]);
        let results = self.trips(rewriter, &inst.regions[0], (args[0], trips), initial.clone());
        let all = rewriter.builder.close(&results);
        rewriter.builder.branch(runs, all, Region { yields: initial, ..Region::default() })
    }

    fn partly(&self, rewriter: &mut Rewriter<'f>, inst: &'f Inst, factor: usize) -> ValueList {
        let (body, mut args) = (&inst.regions[0], rewriter.values(&inst.args));
        let types = rewriter.builder.values.types(&args[1..]);
        let (op, start, shift) = (&inst.op, args[0], i128::from(factor.ilog2()));
        let len = rewriter.builder.range_len(start, args[1]);
        let terms = Terms::new(&mut rewriter.builder);
        let rounds = (terms.of(len).bits() >> shift).cast(terms.of(len).scalar());
        let rest = (terms.of(start) + rounds * factor as i128).value;
        let bounds = [terms.number(rounds.scalar(), 0).value, rounds.value];

        let params = rewriter.builder.open(&types);
        let terms = Terms::new(&mut rewriter.builder);
        let first = (terms.of(start) + terms.of(params[0]) * factor as i128).value;
        let next = self.trips(rewriter, body, (first, factor), params[1..].into());
        rewriter.locate(inst);
        let (region, initial) = (rewriter.builder.close(&next), [&bounds, &args[2..]].concat());
        let carried = rewriter.builder.append(op.clone(), &initial, vec![region], &types[1..]);

        args[0] = rest;
        args[2..].copy_from_slice(&carried);
        let region = rewriter.region(body, &mut Identity);
        rewriter.builder.append(op.clone(), &args, vec![region], &types[1..])
    }
}

impl<'f> Rewrite<'f> for Unroller<'_, 'f> {
    fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        let is_wanted = inst.op == (Op::For { inclusive: false })
            && (32..=64).contains(&rewriter.old.values.scalar(inst.args[0]).bits())
            && inst.regions[0].any(&|inner| inner.access().is_some())
            && !inst.regions[0]
                .any(&|inner| inner.op.is_loop() || matches!(inner.op, Op::Local(_)));
        if !is_wanted {
            return rewriter.copy(inst, self);
        }
        let most = self.most_instructions / usual_size(rewriter.old, &inst.regions[0]).max(1);
        let results = match self.affine.distance(inst.args[0], inst.args[1]) {
            Some(trips @ 1..=MOST_TRIPS) if trips as usize <= 2 * most => {
                self.whole(rewriter, inst, trips as usize)
            }
            // The trips of a body with branches would take more registers, and not overlap.
            _ if most >= 2
                && !inst.regions[0]
                    .body
                    .iter()
                    .any(|inner| inner.op == Op::If && !is_check(inner)) =>
            {
                self.partly(rewriter, inst, if most >= 4 { 4 } else { 2 })
            }
            _ => return rewriter.copy(inst, self),
        };
        rewriter.bind(&inst.results, &results);
    }
}
