//! Builds, ahead of a loop, a condition under which one of its checks cannot fail.
//!
//! A check becomes *goals*: linear forms that must not be negative. In a goal, each value from
//! inside the loop is replaced by the bound that makes the goal least, innermost first, until only
//! values from outside remain. The code that tests the result works in `i128`, so it is exact.

use rustc_hash::FxHashSet;

use crate::analysis::{Affine, Conjunct, Enclosing, Linear, comparisons};
use crate::{BinaryOp, CompareOp, Constant, Inst, Mode, Op, Rewriter, Scalar, Value};

/// The range of a type says something useful about data only up to this size: a table may well
/// have an entry for each `u16`, but not for each `u32`.
const SMALL_RANGE: i128 = 1 << 16;

/// Bounds the work on one check.
const FUEL: u32 = 200;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Atom {
    /// A value of the new function, ahead of the loop.
    Ahead(Value),
    /// A value of the old function, inside the loop. Later ones sort last.
    Inside(Value),
}

type Form = Linear<Atom>;

pub struct Proof {
    pub condition: Value,
    /// Whether it may well fail although the check never does.
    pub is_hopeful: bool,
}

/// `form >= 0` wherever the check runs, if all of `premises` are.
struct Fact {
    form: Form,
    premises: Vec<Form>,
}

pub struct Prover<'a, 'f> {
    affine: &'a Affine<'a, 'f>,
    inside: &'a FxHashSet<Value>,
    rewriter: &'a mut Rewriter<'f>,
    /// Goals that the forms made so far rely on.
    pending: Vec<Form>,
    is_hopeful: bool,
    /// Whether the current goal has used the range of a wide type.
    is_loose: bool,
    fuel: u32,
}

impl<'a, 'f> Prover<'a, 'f> {
    pub fn new(
        affine: &'a Affine<'a, 'f>,
        inside: &'a FxHashSet<Value>,
        rewriter: &'a mut Rewriter<'f>,
    ) -> Self {
        Self {
            affine,
            inside,
            rewriter,
            pending: Vec::new(),
            is_hopeful: false,
            is_loose: false,
            fuel: FUEL,
        }
    }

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

    /// Takes `a || b` apart, if `a` is from outside the loop: into `b`, and `a` as a new value. The
    /// check of an array that the loop may or may not choose has this form.
    fn without_excuse(&mut self, condition: Value) -> (Value, Value) {
        if let Some((Op::Binary(BinaryOp::Or, _), &[a, b])) = self.affine.definitions.op(condition)
            && let Some(excuse) = self.outside(a, true)
        {
            return (b, excuse);
        }
        (condition, self.rewriter.builder.constant(false))
    }

    fn scalar(&self, value: Value) -> Scalar {
        self.affine.definitions.function.values.scalar(value)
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

    fn require_within(
        &mut self,
        scalar: Scalar,
        form: &Form,
        [from_below, from_above]: [bool; 2],
    ) -> Option<()> {
        if from_below {
            self.pending.push(form.offset(-scalar.min().as_i128())?);
        }
        if from_above {
            self.pending.push(form.times(-1)?.offset(scalar.max().as_i128())?);
        }
        Some(())
    }

    fn require_in_range(&mut self, value: Value, form: &Form, sides: [bool; 2]) -> Option<()> {
        let is_itself = !self.inside.contains(&value) || *form == Linear::term(Atom::Inside(value));
        if is_itself { Some(()) } else { self.require_within(self.scalar(value), form, sides) }
    }

    /// A form that equals `value` modulo the range of its type.
    fn wrapped(&mut self, value: Value) -> Option<Form> {
        if !self.scalar(value).is_integer() || self.scalar(value).bits() > 64 {
            return None;
        }
        if !self.inside.contains(&value) {
            let new = self.rewriter.value(value);
            return Some(self.ahead(new));
        }
        self.affine.form(value).substitute(|atom| match self.affine.definitions.op(atom) {
            _ if !self.inside.contains(&atom) => self.wrapped(atom),
            // A widening keeps the number, so it is its operand, unless it drops a sign.
            Some((Op::Cast, &[narrow]))
                if self.scalar(narrow).is_integer()
                    && self.scalar(narrow).bits() < self.scalar(atom).bits()
                    && self.affine.form(narrow) != Linear::term(narrow) =>
            {
                let form = self.exact(narrow)?;
                self.require_within(
                    self.scalar(atom),
                    &form,
                    [!self.scalar(atom).is_signed(), false],
                )?;
                Some(form)
            }
            _ => Some(Linear::term(Atom::Inside(atom))),
        })
    }

    /// A form that equals `value`, given the goals that this adds.
    fn exact(&mut self, value: Value) -> Option<Form> {
        self.fuel = self.fuel.checked_sub(1)?;
        let form = self.wrapped(value)?;
        self.require_in_range(value, &form, [true, true])?;
        Some(form)
    }

    fn ahead(&self, value: Value) -> Form {
        match self.rewriter.builder.values.constant(value) {
            Some(constant) => Linear::constant(constant.as_i128()),
            None => Linear::term(Atom::Ahead(value)),
        }
    }

    /// What the branches around a check tell, and a condition under which it never runs.
    fn surroundings(&mut self, around: &[Enclosing]) -> (Vec<Fact>, Value) {
        let mut facts = Vec::new();
        let mut unreached = self.rewriter.builder.constant(false);
        // An empty outermost loop runs no version at all.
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

    fn prove_all(&mut self, goals: Vec<Form>, facts: &[Fact]) -> Option<Value> {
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
        let (holds, premises) = (self.test(&least), self.prove_all(premises, facts)?);
        Some(self.rewriter.builder.and(holds, premises))
    }

    /// The greatest or least that `form` can be, in values from ahead of the loop.
    fn extreme(&mut self, form: &Form, greatest: bool) -> Option<Form> {
        let mut form = form.clone();
        while let Some(&(atom @ Atom::Inside(value), coefficient)) = form.terms().last() {
            self.fuel = self.fuel.checked_sub(1)?;
            let bound = self.bound(value, greatest == (coefficient > 0))?;
            form = form.retaining(|other| other != atom).plus_times(coefficient, &bound)?;
            form.terms().iter().try_for_each(|term| small(term.1).map(drop))?;
        }
        Some(form)
    }

    /// An upper or lower bound of an atom, in earlier values.
    fn bound(&mut self, atom: Value, upper: bool) -> Option<Form> {
        let definitions = self.affine.definitions;
        if let Some((start, end, inclusive)) = definitions.index_range(atom) {
            return if upper {
                self.exact(end)?.offset(i128::from(inclusive) - 1)
            } else {
                self.exact(start)
            };
        }
        let scalar = self.scalar(atom);
        let unsigned = !scalar.is_signed();
        let inside = self.inside;
        let fixed = |value: Value| !inside.contains(&value);
        let constant =
            |value: Value| definitions.function.values.constant(value).map(Constant::as_i128);
        match definitions.op(atom) {
            Some((&Op::Binary(op, _), &[a, b])) => match op {
                BinaryOp::Mul if self.is_structured(a) && self.is_structured(b) => {
                    return self.product_bound(a, b, upper);
                }
                BinaryOp::Rem | BinaryOp::And if unsigned && !upper => {
                    return Some(Linear::constant(0));
                }
                BinaryOp::Rem if unsigned && fixed(b) => return self.hopeful_bound(b)?.offset(-1),
                BinaryOp::And if unsigned && (fixed(a) || fixed(b)) => {
                    return self.hopeful_bound(if fixed(a) { a } else { b });
                }
                BinaryOp::Min | BinaryOp::Max
                    if upper == (op == BinaryOp::Min) && (fixed(a) || fixed(b)) =>
                {
                    return self.hopeful_bound(if fixed(a) { a } else { b });
                }
                BinaryOp::Min | BinaryOp::Max => return self.monotone_bound(op, a, b, upper),
                BinaryOp::Div if constant(b).is_some_and(|divisor| divisor > 0) => {
                    return self.monotone_bound(op, a, b, upper);
                }
                BinaryOp::Shr
                    if constant(b)
                        .is_some_and(|shift| (0..scalar.bits().into()).contains(&shift)) =>
                {
                    return self.monotone_bound(op, a, b, upper);
                }
                BinaryOp::Div | BinaryOp::Shr if unsigned && upper => return self.hopeful_bound(a),
                _ => {}
            },
            Some((Op::Wrap, _)) if !upper => return Some(Linear::constant(0)),
            Some((Op::Wrap, &[_, len, ..])) if fixed(len) => {
                return self.hopeful_bound(len)?.offset(-1);
            }
            Some((Op::Cast, &[narrow])) if self.scalar(narrow) == Scalar::Bool => {
                return Some(Linear::constant(upper.into()));
            }
            Some((Op::Cast, &[narrow]))
                if self.scalar(narrow).is_integer()
                    && self.scalar(narrow).bits() < scalar.bits() =>
            {
                let form = self.exact(narrow)?;
                self.require_within(
                    scalar,
                    &form,
                    [unsigned && self.scalar(narrow).is_signed(), false],
                )?;
                return Some(form);
            }
            _ => {}
        }
        let limit = if upper { scalar.max() } else { scalar.min() }.as_i128();
        self.is_hopeful = true;
        self.is_loose |= limit.abs() > SMALL_RANGE;
        Some(Linear::constant(limit))
    }

    /// A bound that may never be reached.
    fn hopeful_bound(&mut self, value: Value) -> Option<Form> {
        self.is_hopeful = true;
        self.exact(value)
    }

    /// Whether a factor is more than data, of which only the type is known.
    fn is_structured(&self, value: Value) -> bool {
        !matches!(self.affine.definitions.op(value), Some((Op::Load(_), _)))
            || !self.inside.contains(&value)
    }

    /// The extreme of an old value, as a new `i128`.
    fn extreme_value(&mut self, value: Value, greatest: bool) -> Option<Value> {
        let form = self.exact(value)?;
        let form = self.extreme(&form, greatest)?;
        let sum = self.sum(&form);
        let extreme = self.rewriter.builder.binary_with(BinaryOp::Add, sum, form.constant);
        // Held to the range of the type, it is as small as any other term of a later sum.
        let scalar = self.scalar(value);
        let (op, limit) =
            if greatest { (BinaryOp::Min, scalar.max()) } else { (BinaryOp::Max, scalar.min()) };
        Some(self.rewriter.builder.binary_with(op, extreme, limit.as_i128()))
    }

    /// For an operation that never falls as its varying operands rise.
    fn monotone_bound(&mut self, op: BinaryOp, a: Value, b: Value, upper: bool) -> Option<Form> {
        let was_loose = std::mem::take(&mut self.is_loose);
        let (x, y) = (self.extreme_value(a, upper)?, self.extreme_value(b, upper)?);
        let bound = self.rewriter.builder.binary(op, x, y);
        let bound = self.ahead(bound);
        let is_small = bound.as_constant().is_some_and(|bound| bound.abs() <= SMALL_RANGE);
        self.is_loose = was_loose || self.is_loose && !is_small;
        Some(bound)
    }

    /// For factors that are not negative, and whose product fits.
    fn product_bound(&mut self, a: Value, b: Value, upper: bool) -> Option<Form> {
        let was_loose = std::mem::take(&mut self.is_loose);
        let [least, most] = [false, true].map(|greatest| {
            Some([self.extreme_value(a, greatest)?, self.extreme_value(b, greatest)?])
        });
        if std::mem::replace(&mut self.is_loose, was_loose) {
            return None;
        }
        for (least, most) in least?.into_iter().zip(most?) {
            // Below 2^63, the product cannot overflow the `i128`.
            self.pending.extend([
                self.ahead(least),
                self.ahead(most),
                self.ahead(most).times(-1)?.offset(i64::MAX.into())?,
            ]);
        }
        let [least, most] = [least?, most?].map(|[x, y]| {
            let product = self.rewriter.builder.mul(x, y);
            self.ahead(product)
        });
        self.require_within(self.scalar(a), &most, [false, true])?;
        Some(if upper { most } else { least })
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

    /// The terms of a form, without its constant, as an `i128`.
    fn sum(&mut self, form: &Form) -> Value {
        let builder = &mut self.rewriter.builder;
        let mut sum = builder.zero(&Scalar::I128.into());
        for &(atom, coefficient) in form.terms() {
            let Atom::Ahead(value) = atom else {
                unreachable!("values from inside the loop have been replaced");
            };
            let wide = builder.cast(value, Scalar::I128);
            let term = builder.binary_with(BinaryOp::Mul, wide, coefficient.abs());
            sum = if coefficient > 0 { builder.add(sum, term) } else { builder.sub(sum, term) };
        }
        sum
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

/// Keeps coefficients so small that the sums of a test stay inside an `i128`.
fn small(coefficient: i128) -> Option<i128> {
    (coefficient.abs() <= 1 << 40).then_some(coefficient)
}
