//! Finds the values that are piecewise linear in a loop's index, for index-set splitting.
//!
//! `(j + 1) % n`, `j.min(last)` and `j > 0` are linear or constant in `j`, but for a few jumps. The stretch of
//! iterations between two jumps is a *run*. This analysis gives each such value the step that it should
//! have within a run. Where the jumps are is known only at run time, so it also lists the instructions
//! that a *probe* must evaluate at the start of a run, to confirm the steps and find the next jump.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Combination, InstId};
use crate::{BinaryOp, Function, Inst, Op, Region, UnaryOp, Value};

/// A smaller constant divisor or mask makes runs too short for vectors.
const SHORTEST_PERIOD: i128 = 64;
const LARGEST_STEP: i64 = 1 << 16;

pub struct Piecewise<'f> {
    function: &'f Function,
    inside: FxHashSet<Value>,
    /// What each piecewise linear value gains from one iteration of a run to the next.
    steps: FxHashMap<Value, i64>,
    /// Those that depend on the index, and so may change from run to run.
    moving: FxHashSet<Value>,
    /// What the probe works out, and the branches that it follows for that.
    pub probed: FxHashSet<InstId>,
    /// The values that the probe must compute for a run's first iteration.
    pub needed: FxHashSet<Value>,
}

impl<'f> Piecewise<'f> {
    /// For the last axis of a loop.
    pub fn new(function: &'f Function, root: &Inst) -> Self {
        let mut steps: FxHashMap<Value, i64> = root.axes().map(|[index, ..]| (index, 0)).collect();
        let [index, ..] = root.axes().last().expect("an axis");
        steps.insert(index, 1);
        let mut this = Self {
            function,
            inside: root.inner_values(),
            steps,
            moving: FxHashSet::from_iter([index]),
            probed: FxHashSet::default(),
            needed: FxHashSet::default(),
        };
        this.find_steps(&root.regions[0]);
        this.demand(&root.regions[0], true);
        this
    }

    /// `None` if the value is not piecewise linear.
    pub fn step(&self, value: Value) -> Option<i64> {
        if self.inside.contains(&value) { self.steps.get(&value).copied() } else { Some(0) }
    }

    pub fn moves(&self, value: Value) -> bool {
        self.moving.contains(&value)
    }

    pub fn is_piecewise_branch(&self, inst: &Inst) -> bool {
        inst.op == Op::If && self.step(inst.args[0]).is_some()
    }

    fn find_steps(&mut self, region: &Region) {
        for inst in &region.body {
            inst.regions.iter().for_each(|inner| self.find_steps(inner));
            for (k, &result) in inst.results.iter().enumerate() {
                let yields = inst.regions.iter().filter_map(|arm| arm.yields.get(k));
                let operands: Vec<Value> = inst.args.iter().chain(yields).copied().collect();
                let is_pure = inst.op == Op::If || inst.op.is_repeatable();
                let steps: Option<Vec<i64>> =
                    operands.iter().map(|&value| self.step(value)).collect();
                if is_pure
                    && self.function.values.ty(result).scalar().is_some()
                    && let Some(step) =
                        steps.and_then(|steps| self.rule(&inst.op, &operands, &steps, result))
                    && (-LARGEST_STEP..=LARGEST_STEP).contains(&step)
                {
                    self.steps.insert(result, step);
                    if operands.iter().any(|&value| self.moves(value)) {
                        self.moving.insert(result);
                    }
                }
            }
        }
    }

    /// The step of a result. A `Min`, `Max` or choice is expected to take the operand with the greater step.
    fn rule(&self, op: &Op, operands: &[Value], steps: &[i64], result: Value) -> Option<i64> {
        use BinaryOp::{Add, And, Div, Max, Min, Rem, Sub};
        let values = &self.function.values;
        if steps.iter().all(|&step| step == 0) {
            return Some(0);
        }
        let constant = |k: usize| Some(values.constant(operands[k])?.sign_extended());
        let is_long = || {
            values
                .constant(operands[1])
                .is_none_or(|period| period.as_i128() >= SHORTEST_PERIOD - 1)
        };
        let is_word = values.scalar(result).is_integer() && values.scalar(result).bits() <= 64;
        match (op, steps) {
            (Op::Compare(_) | Op::Overflows(Add | Sub), [_, 0] | [0, _]) => Some(0),
            (Op::Cast | Op::Bitcast, &[a]) if is_word => Some(a),
            (Op::Unary(UnaryOp::Not), &[a]) => Some(-a),
            (Op::Binary(Rem, _), &[a, 0]) if is_long() => Some(a),
            (Op::Wrap, &[a, 0, 0, 0]) if is_long() => Some(a),
            (Op::Binary(And, _), &[1, 0]) if is_long() => Some(1),
            (Op::Binary(Div, _), &[_, 0]) if is_long() => Some(0),
            (Op::Binary(Min | Max, _), &[a, 0] | &[0, a]) => Some(a.max(0)),
            (Op::Select | Op::If, &[_, a, b]) => (a == b || a <= 0 || b <= 0).then_some(a.max(b)),
            _ => {
                let combination = Combination::of(op, values.scalar(result).bits(), constant)?;
                combination.step(|k| Some(steps[k]))?.try_into().ok()
            }
        }
    }

    /// Fills `probed` and `needed`, going backwards from what a run can simplify: indices, branches, and
    /// the checks that are sure to be reached. Returns whether the probe has anything to do in the region.
    fn demand(&mut self, region: &Region, is_reached: bool) -> bool {
        let mut has_any = false;
        for inst in region.body.iter().rev() {
            let mut is_probed = inst.results.iter().any(|result| self.needed.contains(result));
            if self.is_piecewise_branch(inst) {
                for flow in inst.flows() {
                    if self.needed.contains(&flow.targets[0]) {
                        self.need(&flow.sources);
                    }
                }
                is_probed |= self.moves(inst.args[0]);
                inst.regions.iter().for_each(|arm| is_probed |= self.demand(arm, is_reached));
            } else {
                inst.regions.iter().for_each(|inner| has_any |= self.demand(inner, false));
            }
            let operands =
                if let Op::Check(_) = inst.op { &inst.args[..1] } else { &inst.args[..] };
            is_probed |= is_reached
                && inst.op.can_panic()
                && inst.access().is_none()
                && !inst.op.calls_rust()
                && operands.iter().chain(&inst.results).all(|&value| self.step(value).is_some());
            if is_probed {
                self.probed.insert(InstId::of(inst));
                self.need(operands);
                self.need(if inst.op == Op::If { &[] } else { &inst.results });
            }
            self.need(inst.access().map_or(&[], |(.., indices)| indices));
            has_any |= is_probed;
        }
        has_any
    }

    fn need(&mut self, values: &[Value]) {
        self.needed.extend(values.iter().filter(|value| self.steps.contains_key(value)));
    }
}
