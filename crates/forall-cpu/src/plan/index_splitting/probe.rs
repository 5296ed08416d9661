//! Builds the *probe*: scalar code that evaluates the first iteration of a run, and finds the run's length.
//!
//! For `(j + 1) % n` it computes the value `v`, and limits the run to `n - 1 - v` more iterations, after
//! which the remainder would jump to 0. Each comparison, minimum and overflow check sets a limit in the
//! same way. A probe has no effects and cannot fail: where the real iteration would panic, it only reports
//! that the run is not linear.

use forall_ir::analysis::{InstId, Piecewise};
use forall_ir::{
    BinaryOp, Builder, CompareOp, Identity, Inst, Mode, Op, Region, Rewrite, Rewriter, Scalar,
    Value,
};
use rustc_hash::FxHashMap;

/// What a probe has found, as new values.
pub struct Run {
    /// Whether the piecewise linear values have their steps, and the probed checks pass.
    pub is_linear: Value,
    /// For how many iterations after the first that stays so.
    pub more: Value,
    /// For each value in `Piecewise::needed`, what it is in the run's first iteration.
    pub firsts: FxHashMap<Value, Value>,
}

/// The loop's indices must be bound. The run has at most `most` iterations after the first. Unless
/// it `is_wanted`, the probe is skipped and the run is not linear.
pub fn probe<'f>(
    rewriter: &mut Rewriter<'f>,
    piecewise: &Piecewise,
    root: &'f Inst,
    most: Value,
    is_wanted: Value,
) -> Run {
    let builder = &mut rewriter.builder;
    let (is_linear, more) = (builder.variable_of(is_wanted), builder.variable_of(most));
    let mut firsts = Vec::new();
    root.walk(&mut |inst| {
        let needed = inst.results.iter().filter(|result| piecewise.needed.contains(result));
        firsts.extend(
            needed.map(|&result| {
                (result, builder.variable("", rewriter.old.values.ty(result).clone()))
            }),
        );
    });
    let mut prober =
        Prober { piecewise, is_linear, more, firsts: firsts.iter().copied().collect() };
    rewriter.builder.open(&[]);
    prober.region(rewriter, &root.regions[0]);
    rewriter.locate(root);
    let builder = &mut rewriter.builder;
    let probe = builder.close(&[]);
    builder.branch(is_wanted, probe, Region::default());
    let firsts = firsts.into_iter().map(|(old, variable)| (old, builder.get(variable))).collect();
    Run { is_linear: builder.get(is_linear), more: builder.get(more), firsts }
}

/// Its values are IR variables, which become the fields of a `Run`.
struct Prober<'a, 'f> {
    piecewise: &'a Piecewise<'f>,
    is_linear: Value,
    more: Value,
    firsts: FxHashMap<Value, Value>,
}

/// A new value, with its step.
type Moving = (Value, i64);

impl Prober<'_, '_> {
    fn require(&self, builder: &mut Builder, condition: Value, outcome: bool) {
        let holds = if outcome { condition } else { builder.not(condition) };
        builder.update(self.is_linear, BinaryOp::And, Mode::Plain, holds);
    }

    /// Ends the run before a value with this step has moved further than `room`.
    fn limit(&self, builder: &mut Builder, room: Value, step: i64) {
        let room = builder.cast(room, builder.values.scalar(room).unsigned());
        let room = builder.cast(room, Scalar::U64);
        let steps = builder.binary_with(BinaryOp::Div, room, step.abs().into());
        builder.update(self.more, BinaryOp::Min, Mode::Plain, steps);
    }

    fn stay_up_to(&self, builder: &mut Builder, (value, step): Moving, bound: Value) {
        let room = if step > 0 { builder.sub(bound, value) } else { builder.sub(value, bound) };
        self.limit(builder, room, step);
    }

    fn stay_in_range(&self, builder: &mut Builder, moving: Moving) {
        if moving.1 != 0 {
            let bound = end_of_range(builder, moving);
            self.stay_up_to(builder, moving, bound);
        }
    }

    /// Ends the run before a comparison with one moving side would change its outcome.
    fn keep(&self, builder: &mut Builder, op: CompareOp, outcome: Value, [a, b]: [Moving; 2]) {
        let (moving, fixed) = if a.1 != 0 { (a, b.0) } else { (b, a.0) };
        let just_before = builder.binary_with(BinaryOp::Sub, fixed, moving.1.signum().into());
        let bound = match op {
            CompareOp::Eq | CompareOp::Ne => {
                let is_there = builder.compare(CompareOp::Eq, moving.0, fixed);
                builder.select(is_there, fixed, just_before)
            }
            CompareOp::Lt | CompareOp::Le => {
                let end = end_of_range(builder, moving);
                let is_strict = op == CompareOp::Lt;
                if a.1 > b.1 {
                    builder.select(outcome, if is_strict { just_before } else { fixed }, end)
                } else {
                    builder.select(outcome, end, if is_strict { fixed } else { just_before })
                }
            }
        };
        self.stay_up_to(builder, moving, bound);
    }

    fn arithmetic(
        &self,
        builder: &mut Builder,
        op: BinaryOp,
        mode: Mode,
        [a, mut b]: [Moving; 2],
        step: i64,
    ) -> Value {
        let scalar = builder.values.scalar(a.0);
        let divides = matches!(op, BinaryOp::Div | BinaryOp::Rem) && scalar.is_integer();
        if divides {
            let is_unfit = builder.compare_with(CompareOp::Lt, b.0, 1);
            self.require(builder, is_unfit, false);
            b.0 = builder.binary_with(BinaryOp::Max, b.0, 1);
        }
        let result = builder.arithmetic(
            op,
            if mode == Mode::Checked { Mode::Plain } else { mode },
            a.0,
            b.0,
        );
        if mode == Mode::Checked {
            self.forbid_overflow(builder, op, [a, b], (result, step));
        }
        match op {
            _ if a.1 == 0 && b.1 == 0 => {}
            BinaryOp::Div | BinaryOp::Rem => {
                let is_negative = builder.compare_with(CompareOp::Lt, a.0, 0);
                self.require(builder, is_negative, false);
                self.stay_in_range(builder, a);
                let rest = builder.binary(BinaryOp::Rem, a.0, b.0);
                let bound = if a.1 > 0 {
                    builder.binary_with(BinaryOp::Sub, b.0, 1)
                } else {
                    builder.number_like(rest, 0)
                };
                self.stay_up_to(builder, (rest, a.1), bound);
            }
            BinaryOp::And => {
                let carried = builder.binary_with(BinaryOp::Add, b.0, 1);
                let unset = builder.not(carried);
                let low_ones = builder.binary(BinaryOp::And, b.0, unset);
                let low_part = builder.binary(BinaryOp::And, a.0, low_ones);
                self.stay_up_to(builder, (low_part, 1), low_ones);
            }
            BinaryOp::Min | BinaryOp::Max => {
                let [winner, loser] = if a.1 == step { [a, b] } else { [b, a] };
                let [low, high] =
                    if op == BinaryOp::Min { [winner, loser] } else { [loser, winner] };
                let wins = builder.compare(CompareOp::Le, low.0, high.0);
                self.require(builder, wins, true);
                self.keep(builder, CompareOp::Le, wins, [low, high]);
            }
            _ => {}
        }
        result
    }

    fn forbid_overflow(
        &self,
        builder: &mut Builder,
        op: BinaryOp,
        [a, b]: [Moving; 2],
        result: Moving,
    ) {
        let overflows = builder.overflows(op, a.0, b.0);
        self.require(builder, overflows, false);
        [a, b, result].into_iter().for_each(|moving| self.stay_in_range(builder, moving));
    }

    fn region<'f>(&mut self, rewriter: &mut Rewriter<'f>, region: &'f Region) {
        for inst in &region.body {
            rewriter.locate(inst);
            if self.piecewise.probed.contains(&InstId::of(inst)) {
                self.inst(rewriter, inst);
            } else {
                inst.regions.iter().for_each(|inner| self.region(rewriter, inner));
            }
        }
    }

    fn step(&self, old: Value) -> i64 {
        self.piecewise.step(old).expect("a probed value is piecewise linear")
    }

    /// Where its two operands have different steps, a choice must be the one that `Piecewise` expects.
    fn require_choice(&self, builder: &mut Builder, condition: Value, [a, b]: [Value; 2]) {
        if self.step(a) != self.step(b) {
            self.require(builder, condition, self.step(a) > self.step(b));
        }
    }

    fn branch<'f>(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        let condition = rewriter.value(inst.args[0]);
        let needed: Vec<usize> = (0..inst.results.len())
            .filter(|&k| self.piecewise.needed.contains(&inst.results[k]))
            .collect();
        let [then, otherwise] = [0, 1].map(|arm| {
            rewriter.builder.open(&[]);
            self.region(rewriter, &inst.regions[arm]);
            let yields: Vec<Value> =
                needed.iter().map(|&k| rewriter.value(inst.regions[arm].yields[k])).collect();
            rewriter.builder.close(&yields)
        });
        let results = rewriter.builder.branch(condition, then, otherwise);
        for (k, result) in needed.into_iter().zip(results) {
            self.require_choice(
                &mut rewriter.builder,
                condition,
                [0, 1].map(|arm| inst.regions[arm].yields[k]),
            );
            rewriter.bind(&[inst.results[k]], &[result]);
        }
    }

    fn value<'f>(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        let args: Vec<Moving> =
            inst.args.iter().map(|&arg| (rewriter.value(arg), self.step(arg))).collect();
        if let Op::Binary(op, mode) = inst.op {
            let result = self.arithmetic(
                &mut rewriter.builder,
                op,
                mode,
                [args[0], args[1]],
                self.step(inst.results[0]),
            );
            return rewriter.bind(&inst.results, &[result]);
        }
        rewriter.copy(inst, &mut Identity);
        let result = rewriter.value(inst.results[0]);
        let builder = &mut rewriter.builder;
        match (&inst.op, &args[..]) {
            _ if args.iter().all(|arg| arg.1 == 0) => {}
            (&Op::Compare(op), &[a, b]) => self.keep(builder, op, result, [a, b]),
            (&Op::Overflows(op), &[a, b]) => {
                let sum = (
                    builder.binary(op, a.0, b.0),
                    if op == BinaryOp::Add { a.1 + b.1 } else { a.1 - b.1 },
                );
                self.forbid_overflow(builder, op, [a, b], sum);
            }
            (Op::Cast, &[a])
                if builder.values.scalar(a.0).bits() < builder.values.scalar(result).bits() =>
            {
                self.stay_in_range(builder, a)
            }
            (Op::Wrap, &[index, (len, _), ..]) => {
                self.stay_in_range(builder, index);
                let end = if index.1 > 0 {
                    builder.binary_with(BinaryOp::Sub, len, 1)
                } else {
                    builder.index(0)
                };
                self.stay_up_to(builder, (result, index.1), end);
            }
            (Op::Select, _) => {
                self.require_choice(builder, args[0].0, [inst.args[1], inst.args[2]])
            }
            _ => {}
        }
    }
}

impl<'f> Rewrite<'f> for Prober<'_, '_> {
    fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        match inst.op {
            Op::If => self.branch(rewriter, inst),
            Op::Check(_) => {
                let holds = rewriter.value(inst.args[0]);
                self.require(&mut rewriter.builder, holds, true);
            }
            _ => self.value(rewriter, inst),
        }
        for result in &inst.results {
            if let Some(&variable) = self.firsts.get(result) {
                let first = rewriter.value(*result);
                rewriter.builder.set(variable, first);
            }
        }
    }
}

/// The end of its type that a value moves towards.
fn end_of_range(builder: &mut Builder, (value, step): Moving) -> Value {
    let scalar = builder.values.scalar(value);
    builder.constant(if step > 0 { scalar.max() } else { scalar.min() })
}
