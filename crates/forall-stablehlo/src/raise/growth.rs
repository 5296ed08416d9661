//! Range analysis for counters that a serial loop carries.
//!
//! A gradient counts the trips of inner loops to size their tapes, and a tensor needs a static
//! size. If a trip adds at most `c` to a counter, then `n` trips add at most `n * c`.

use forall_ir::analysis::InstId;
use forall_ir::{BinaryOp, Inst, Op, Region, Scalar, Value};

use super::{Raiser, Val};

impl<'a> Raiser<'a> {
    /// A bound on `value - from`, if `regions` compute the `u64` `value` from `from` by adding
    /// constants.
    fn growth(&self, regions: &[&Region], value: Value, from: Value) -> Option<u64> {
        if value == from {
            return Some(0);
        }
        let (maker, k) = regions.iter().flat_map(|region| &region.body).find_map(|inst| {
            Some((inst, inst.results.iter().position(|&result| result == value)?))
        })?;
        let of = |value: Value| self.growth(regions, value, from);
        match maker.op {
            Op::Binary(BinaryOp::Add, _) => [[0, 1], [1, 0]].into_iter().find_map(|[own, step]| {
                let step = self.function.values.constant(maker.args[step])?;
                of(maker.args[own])?.checked_add(step.bits() as u64)
            }),
            Op::Select => Some(of(maker.args[1])?.max(of(maker.args[2])?)),
            Op::If => maker.regions.iter().try_fold(0, |most, arm| {
                Some(self.growth(&[regions, &[arm]].concat(), arm.yields[k], from)?.max(most))
            }),
            Op::For { .. } => of(maker.args[2 + k])?.checked_add(self.loop_growth(maker, k)?),
            _ => None,
        }
    }

    /// A bound on how much a counted loop adds in all to its `k`th carried value.
    fn loop_growth(&self, inst: &Inst, k: usize) -> Option<u64> {
        let body = &inst.regions[0];
        self.growth(&[body], body.yields[k], body.params[1 + k])?
            .checked_mul(*self.most_trips.get(&InstId::of(inst))?)
    }

    /// Records the ranges of the counters among the results of a counted loop.
    pub(super) fn bound_counts(&mut self, inst: &Inst) {
        for (k, &result) in inst.results.iter().enumerate() {
            if let [Val::Varying(tensor, lanes)] = self.datum(result).parts[..]
                && tensor.scalar() == Scalar::U64
                && let Some(growth) = self.loop_growth(inst, k)
            {
                let [least, most] = self.range(&self.scalar(inst.args[2 + k]));
                let bounded = self.within(tensor, lanes, Some([least, most + i128::from(growth)]));
                self.bind(&[result], [bounded]);
            }
        }
    }
}
