//! Builds, ahead of a loop, a condition under which one of its checks cannot fail.
//!
//! ```text
//! forall i in 0..n { check i + 1 < len }        // cannot fail if n + 1 <= len
//! ```
//!
//! A check becomes goals. A goal holds if its least value is not negative, or if it follows from a
//! *fact*: a condition of a branch around the check.

use super::{Atom, Bounds, Form, SMALL_RANGE, small};
use crate::analysis::{Conjunct, Enclosing, comparisons};
use crate::{BinaryOp, CompareOp, Inst, Mode, Op, Value};

pub struct Proof {
    pub condition: Value,
    /// Whether it may well fail although the check never does.
    pub is_hopeful: bool,
}

/// `form >= 0` wherever the check runs, if all of `premises` are.
pub(super) struct Fact {
    form: Form,
    premises: Vec<Form>,
}

impl Bounds<'_, '_> {
    /// `None` if `inst` checks nothing, or no proof is in sight.
    pub fn prove(mut self, inst: &Inst, around: &[Enclosing]) -> Option<Proof> {
        let mut condition = self.rewriter.builder.constant(true);
        let mut excuse = self.rewriter.builder.constant(false);
        match inst.op {
            Op::Check(_) => {
                let (needed, excused) = self.without_excuse(inst.args[0]);
                excuse = excused;
                for part in comparisons(self.affine.definitions, needed, true) {
                    let holds = self.require(part)?;
                    condition = self.rewriter.builder.and(condition, holds);
                }
            }
            Op::Binary(op, Mode::Checked) => {
                self.require_no_overflow(op, inst.args[0], inst.args[1])?
            }
            _ => return None,
        }
        let goals = std::mem::take(&mut self.pending);
        let (facts, unreached) = self.surroundings(around);
        let proved = self.prove_all(goals, &facts)?;
        let builder = &mut self.rewriter.builder;
        condition = builder.and(condition, proved);
        if builder.outcome(condition) == Some(false) {
            return None;
        }
        let unreached = builder.or(unreached, excuse);
        Some(Proof { condition: builder.or(condition, unreached), is_hopeful: self.is_hopeful })
    }

    /// Takes `a || b` apart, if `a` is from outside the loop: into `b`, and `a` as a new value, the *excuse*.
    /// The check of an array that the loop may or may not choose has this form.
    fn without_excuse(&mut self, condition: Value) -> (Value, Value) {
        if let Some((Op::Binary(BinaryOp::Or, _), &[a, b])) = self.affine.definitions.op(condition)
            && let Some(excuse) = self.outside(a, true)
        {
            return (b, excuse);
        }
        (condition, self.rewriter.builder.constant(false))
    }

    /// An old condition from outside the loop, as a new value that is true if it has `outcome`.
    fn outside(&mut self, condition: Value, outcome: bool) -> Option<Value> {
        let condition =
            (!self.inside.contains(&condition)).then(|| self.rewriter.value(condition))?;
        Some(if outcome { condition } else { self.rewriter.builder.not(condition) })
    }

    /// Adds goals, and returns a condition that must hold besides.
    fn require(&mut self, part: Conjunct) -> Option<Value> {
        let (op, a, b) = match part {
            Conjunct::Other(condition, outcome) => return self.outside(condition, outcome),
            Conjunct::Compare(op, a, b) if self.inside.contains(&a) || self.inside.contains(&b) => {
                (op, a, b)
            }
            Conjunct::Compare(op, a, b) => {
                let (a, b) = (self.rewriter.value(a), self.rewriter.value(b));
                return Some(self.rewriter.builder.compare(op, a, b));
            }
        };
        let strict = match op {
            CompareOp::Lt => 1,
            CompareOp::Le => 0,
            CompareOp::Eq | CompareOp::Ne => return None,
        };
        // With `MIN <= a <= b <= MAX`, neither side has wrapped.
        let (low, high) = (self.wrapped(a)?, self.wrapped(b)?);
        self.pending.push(high.minus(&low)?.offset(-strict)?);
        self.require_in_range(a, &low, [true, false])?;
        self.require_in_range(b, &high, [false, true])?;
        Some(self.rewriter.builder.constant(true))
    }

    fn require_no_overflow(&mut self, op: BinaryOp, a: Value, b: Value) -> Option<()> {
        let (x, y) = (self.exact(a)?, self.exact(b)?);
        let result = match (op, x.as_constant(), y.as_constant()) {
            (BinaryOp::Add, ..) => x.plus_times(1, &y)?,
            (BinaryOp::Sub, ..) => x.minus(&y)?,
            (_, Some(factor), _) => y.times(small(factor)?)?,
            (_, _, Some(factor)) => x.times(small(factor)?)?,
            _ => return self.product_bound(a, b, true).map(drop),
        };
        self.require_within(self.scalar(a), &result, [true, true])
    }

    /// What the branches around a check tell, and a condition under which it never runs.
    fn surroundings(&mut self, around: &[Enclosing]) -> (Vec<Fact>, Value) {
        let mut facts = Vec::new();
        let mut unreached = self.rewriter.builder.constant(false);
        // If the outermost loop is empty, it does not matter which version runs.
        for enclosing in &around[1..] {
            let mut skips = Vec::new();
            match *enclosing {
                Enclosing::Arm(condition, outcome) => match self.outside(condition, !outcome) {
                    Some(skipped) => skips.push(skipped),
                    None => {
                        self.is_hopeful = true;
                        for part in comparisons(self.affine.definitions, condition, outcome) {
                            facts.extend(self.facts(part).into_iter().flatten());
                            self.pending.clear();
                        }
                    }
                },
                Enclosing::Loop(inst) => {
                    self.is_hopeful |= inst.op == Op::While;
                    for [_, start, end] in inst.axes() {
                        if !self.inside.contains(&start) && !self.inside.contains(&end) {
                            let op = if inst.op == (Op::For { inclusive: true }) {
                                CompareOp::Lt
                            } else {
                                CompareOp::Le
                            };
                            let (start, end) =
                                (self.rewriter.value(start), self.rewriter.value(end));
                            skips.push(self.rewriter.builder.compare(op, end, start));
                        }
                    }
                }
            }
            unreached =
                skips.into_iter().fold(unreached, |any, skip| self.rewriter.builder.or(any, skip));
        }
        (facts, unreached)
    }

    fn facts(&mut self, part: Conjunct) -> Option<Vec<Fact>> {
        let Conjunct::Compare(op, a, b) = part else {
            return None;
        };
        let gap = self.exact(b)?.minus(&self.exact(a)?)?;
        let both_ways = [gap.clone(), gap.times(-1)?];
        let fact = |form: Form, extra: Option<Form>| Fact {
            form,
            premises: self.pending.iter().cloned().chain(extra).collect(),
        };
        match op {
            CompareOp::Lt => Some(vec![fact(gap.offset(-1)?, None)]),
            CompareOp::Le => Some(vec![fact(gap, None)]),
            CompareOp::Eq => Some(both_ways.map(|gap| fact(gap, None)).into()),
            // As in `if i != 0`: a gap that is never negative, and is not zero, is positive.
            CompareOp::Ne => {
                both_ways.into_iter().map(|gap| Some(fact(gap.offset(-1)?, Some(gap)))).collect()
            }
        }
    }

    pub(super) fn prove_all(&mut self, goals: Vec<Form>, facts: &[Fact]) -> Option<Value> {
        let mut all = self.rewriter.builder.constant(true);
        for goal in goals {
            let proved = self.prove_goal(&goal, facts)?;
            all = self.rewriter.builder.and(all, proved);
        }
        Some(all)
    }

    /// A goal follows from a fact that it differs from by a fixed amount, or else from the ranges.
    /// A premise may use only earlier facts, so that no proof goes round in a circle.
    fn prove_goal(&mut self, goal: &Form, facts: &[Fact]) -> Option<Value> {
        self.fuel = self.fuel.checked_sub(1)?;
        let mut proofs = vec![self.prove_from_ranges(goal, facts)];
        for (k, fact) in facts.iter().enumerate() {
            let margin = goal.minus(&fact.form)?;
            if varies(goal) && !varies(&margin) {
                let premises = self.prove_all(fact.premises.clone(), &facts[..k]);
                let margin = self.test(&margin);
                proofs.push(premises.map(|premises| self.rewriter.builder.and(premises, margin)));
            }
        }
        proofs.into_iter().flatten().reduce(|a, b| self.rewriter.builder.or(a, b))
    }

    fn prove_from_ranges(&mut self, goal: &Form, facts: &[Fact]) -> Option<Value> {
        self.is_loose = false;
        let least = self.extreme(goal, false);
        let premises = std::mem::take(&mut self.pending);
        let least = least?;
        // With a wide type's whole range in it, a goal is worth a test only if it has room to spare.
        if self.is_loose && least.constant < SMALL_RANGE * SMALL_RANGE && !self.is_evident(&least) {
            return None;
        }
        let holds = self.test(&least);
        let premises = self.prove_all(premises, facts)?;
        Some(self.rewriter.builder.and(holds, premises))
    }

    /// Whether the types alone show that a form of values from ahead of the loop is not negative.
    fn is_evident(&self, form: &Form) -> bool {
        let values = &self.rewriter.builder.values;
        let least = form.terms().iter().try_fold(form.constant, |sum, &(atom, coefficient)| {
            let Atom::Ahead(value) = atom else {
                return None;
            };
            let scalar = values.scalar(value);
            let limit = if coefficient > 0 { scalar.min() } else { scalar.max() };
            (scalar.bits() <= 64)
                .then(|| sum.checked_add(coefficient.checked_mul(limit.as_i128())?))?
        });
        least.is_some_and(|least| least >= 0)
    }

    fn test(&mut self, form: &Form) -> Value {
        if self.is_evident(form) {
            return self.rewriter.builder.constant(true);
        }
        let sum = self.sum(form);
        let builder = &mut self.rewriter.builder;
        let least = builder.number_like(sum, form.constant.saturating_neg());
        builder.compare(CompareOp::Le, least, sum)
    }
}

fn varies(form: &Form) -> bool {
    form.keys().any(|atom| matches!(atom, Atom::Inside(_)))
}
