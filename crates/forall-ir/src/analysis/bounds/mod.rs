//! Symbolic range analysis: bounds the integers inside a loop by values from ahead of it.
//!
//! ```text
//! forall i in 1..n {
//!     for k in 0..i { .. 2 * k + 1 .. }        // at most 2 (i - 1) + 1, so at most 2 n - 3
//! }
//! ```
//!
//! In a linear form, each value from inside the loop is replaced by its lower or upper bound, innermost
//! first, until only values from outside remain. Sizes are not known while compiling, so the answer is
//! code that runs ahead of the loop. It works in `i128`, and so is exact.
//!
//! A form stands for a value only if the arithmetic has not wrapped. Each such assumption becomes a
//! *goal*: a form that must not be negative. `proofs` turns the goals into a condition on the answer.

mod proofs;

use rustc_hash::FxHashSet;

use super::{Affine, Linear};
use crate::{BinaryOp, Constant, Op, Rewriter, Scalar, Value};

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

/// The least and the greatest that a value can be in a loop, as `i128`s from ahead of it.
struct Extremes {
    least: Value,
    greatest: Value,
    /// They hold only if this does.
    is_valid: Value,
}

/// Answers one question about the values `inside` a loop. It builds its code where the rewriter stands.
pub struct Bounds<'a, 'f> {
    affine: &'a Affine<'a, 'f>,
    inside: &'a FxHashSet<Value>,
    rewriter: &'a mut Rewriter<'f>,
    /// Goals that the forms made so far rely on.
    pending: Vec<Form>,
    /// Whether a bound so far may be far from what the values really reach.
    is_hopeful: bool,
    /// Whether the current goal has used the range of a wide type.
    is_loose: bool,
    /// Whether a `Select` is bounded by both its arms. One of those is often out of range where it is
    /// not chosen, as in `if i == 0 { n - 1 } else { i - 1 }`, so a proof does not try.
    joins_choices: bool,
    fuel: u32,
}

impl<'a, 'f> Bounds<'a, 'f> {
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
            joins_choices: false,
            fuel: FUEL,
        }
    }

    /// `value` equals a number between its extremes *modulo 2^64*, so `i + usize::MAX` counts as `i - 1`.
    /// An index that is in bounds is that number itself. `None` if there are no useful bounds.
    fn extremes(mut self, value: Value) -> Option<Extremes> {
        const LIMIT: i128 = 1 << 62;
        self.joins_choices = true;
        let form = self.wrapped(value)?;
        let least = self.extreme(&form, false)?;
        let greatest = self.extreme(&form, true)?;
        let mut goals = std::mem::take(&mut self.pending);
        goals.extend([least.offset(LIMIT)?, greatest.times(-1)?.offset(LIMIT)?]);
        let is_valid = self.prove_all(goals, &[])?;
        let [least, greatest] = [least, greatest].map(|form| self.evaluate(&form));
        Some(Extremes { least, greatest, is_valid })
    }

    /// Builds a condition under which `value - origin` is always from 0 to below `times * len`, without wrapping.
    /// `origin` and `len` are from outside the loop. `None` if no proof is in sight.
    pub fn prove_within(
        mut self,
        value: Value,
        origin: Option<Value>,
        (times, len): (i128, Value),
    ) -> Option<Value> {
        let mut form = self.exact(value)?;
        if let Some(origin) = origin {
            form = form.minus(&self.exact(origin)?)?;
        }
        let room = self.exact(len)?.times(times)?.minus(&form)?.offset(-1)?;
        let mut goals = std::mem::take(&mut self.pending);
        goals.extend([form, room]);
        self.prove_all(goals, &[])
    }

    fn scalar(&self, value: Value) -> Scalar {
        self.affine.definitions.function.values.scalar(value)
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
            Some((Op::Select, &[_, a, b])) if self.joins_choices => {
                let hull = if upper { BinaryOp::Max } else { BinaryOp::Min };
                return self.monotone_bound(hull, a, b, upper);
            }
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
        let extreme = self.evaluate(&form);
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

    fn evaluate(&mut self, form: &Form) -> Value {
        let sum = self.sum(form);
        self.rewriter.builder.binary_with(BinaryOp::Add, sum, form.constant)
    }
}

/// Builds the start and the end of a range within `0..extent` that holds each of `indices`, in every
/// iteration in which that is in bounds.
pub fn reached_range<'f>(
    affine: &Affine<'_, 'f>,
    inside: &FxHashSet<Value>,
    rewriter: &mut Rewriter<'f>,
    indices: &[Value],
    extent: Value,
) -> [Value; 2] {
    let each = indices.iter().map(|&index| Bounds::new(affine, inside, rewriter).extremes(index));
    let each: Option<Vec<Extremes>> = each.collect();
    let builder = &mut rewriter.builder;
    let zero = builder.index(0);
    let hull = each.into_iter().flatten().reduce(|a, b| Extremes {
        least: builder.binary(BinaryOp::Min, a.least, b.least),
        greatest: builder.binary(BinaryOp::Max, a.greatest, b.greatest),
        is_valid: builder.and(a.is_valid, b.is_valid),
    });
    let Some(Extremes { least, greatest, is_valid }) = hull else {
        return [zero, extent];
    };
    let beyond = builder.binary_with(BinaryOp::Add, greatest, 1);
    let limit = builder.cast(extent, Scalar::I128);
    let [start, end] = [(least, zero), (beyond, extent)].map(|(bound, otherwise)| {
        let bound = builder.binary_with(BinaryOp::Max, bound, 0);
        let bound = builder.binary(BinaryOp::Min, bound, limit);
        let bound = builder.cast(bound, Scalar::U64);
        builder.select(is_valid, bound, otherwise)
    });
    [start, builder.binary(BinaryOp::Max, end, start)]
}

/// Keeps coefficients so small that the sums of a test stay inside an `i128`.
fn small(coefficient: i128) -> Option<i128> {
    (coefficient.abs() <= 1 << 40).then_some(coefficient)
}
