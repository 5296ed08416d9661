//! What a trial takes and gives. Its `Report` sums up the outputs in a few numbers, by which two trials can
//! be compared on any device.

use forall_ir::{BinaryOp, Builder, Constant, Mode, Scalar, Term, Terms, Type, Value};

use super::direction::Step;
use super::lean::probe;
use crate::arrays::{each_scalar, is_float};

/// How many more trips a loop may make with flips than twice those of the longest loop without.
pub const SPARE_TRIPS: u64 = 1 << 12;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Settings {
    /// As in `direction::Source`.
    pub is_ordered: bool,
    /// A bit for each switch that may flip. Past 64 switches, they share bits.
    pub flips: u64,
    pub most_trips: u64,
}

impl Settings {
    pub(super) const TYPES: [Type; 3] = [Type::BOOL, Type::INDEX, Type::INDEX];
    /// With these, a leaning function computes what the plain one does.
    pub(super) const NO_FLIPS: Self = Self { is_ordered: false, flips: 0, most_trips: u64::MAX };

    pub fn arguments(self) -> [Constant; 3] {
        let [flips, most_trips] = [self.flips, self.most_trips].map(|word| word as usize);
        [self.is_ordered.into(), flips.into(), most_trips.into()]
    }
}

/// With `F` for floats and `I` for integers, it is either what a trial gave or the values that stand for that.
#[derive(Clone, Copy, Debug)]
pub struct Report<F = f64, I = u64> {
    /// Not 0 if a kink has left its usual side.
    pub leaning_kinks: I,
    /// A bit for each switch that has wanted to flip, whether or not it was allowed to.
    pub wanted_flips: I,
    pub most_trips: I,
    /// How many outputs are infinite or NaN, and how many NaNs have come to a site, which may hide them.
    pub broken: I,
    /// A sum of the other outputs with irregular weights, and how far rounding may move it.
    pub fingerprint: F,
    pub doubt: F,
}

impl<F, I> Report<F, I> {
    /// `parts` are the results of a trial.
    pub(super) fn from_parts<P: Copy>(
        parts: &[P],
        float: impl Fn(P) -> F,
        integer: impl Fn(P) -> I,
    ) -> Self {
        let [leaning_kinks, wanted_flips, most_trips, broken] =
            [0, 1, 2, 3].map(|k| integer(parts[k]));
        let [fingerprint, doubt] = [4, 5].map(|k| float(parts[k]));
        Self { leaning_kinks, wanted_flips, most_trips, broken, fingerprint, doubt }
    }
}

impl Report {
    /// Reads the results of `Stage::Trial`, which are one word each.
    pub fn from_words(words: &[u64]) -> Self {
        Self::from_parts(words, f64::from_bits, |word| word)
    }
}

/// The variables in which a trial gathers its report.
pub struct Tally {
    leaning_kinks: Value,
    wanted_flips: Value,
    most_trips: Value,
    broken: Value,
}

impl Tally {
    pub fn new(builder: &mut Builder) -> Self {
        let leaning_kinks = builder.variable("", Type::BOOL);
        let [wanted_flips, most_trips, broken] =
            [(); 3].map(|()| builder.variable("", Type::INDEX));
        Self { leaning_kinks, wanted_flips, most_trips, broken }
    }

    pub fn note_operands(&self, builder: &mut Builder, operands: &[Value]) {
        let terms = Terms::new(builder);
        let each = operands.iter().map(|&operand| terms.of(operand).ne(terms.of(operand)));
        let has_nan = each.fold(terms.constant(false), |any, is_nan| any | is_nan);
        let count = has_nan.cast(Scalar::U64).value;
        builder.update(self.broken, BinaryOp::Add, Mode::Plain, count);
    }

    pub fn note_kink(&self, builder: &mut Builder, has_left: Value) {
        builder.update(self.leaning_kinks, BinaryOp::Or, Mode::Plain, has_left);
    }

    pub fn note_switch(&self, builder: &mut Builder, bit: Value, wants_to_flip: Value) {
        let none = builder.index(0);
        let wanted = builder.select(wants_to_flip, bit, none);
        builder.update(self.wanted_flips, BinaryOp::Or, Mode::Plain, wanted);
    }

    pub fn note_trips(&self, builder: &mut Builder, trips: Value) {
        builder.update(self.most_trips, BinaryOp::Max, Mode::Plain, trips);
    }

    /// Emits the parts of a `Report`. Its floats are `f64` only if an output is.
    pub fn report(self, builder: &mut Builder, outputs: &[Value], step: Step) -> Vec<Value> {
        let has_f64 = |&output: &Value| match builder.values.ty(output).array() {
            Some(array) => array.fields.iter().any(|field| field.scalar == Scalar::F64),
            None => builder.values.scalar(output) == Scalar::F64,
        };
        let float = if outputs.iter().any(has_f64) { Scalar::F64 } else { Scalar::F32 };
        let [fingerprint, doubt] = [(); 2].map(|()| builder.variable("", float.into()));
        let totals = [self.broken, fingerprint, doubt];
        for (number, &output) in outputs.iter().enumerate() {
            if builder.values.ty(output).array().is_none() {
                add_output(builder, totals, step, output, &[number], &[]);
                continue;
            }
            each_scalar(builder, output, true, is_float, |builder, field, indices| {
                let y = builder.load(output, field, indices);
                add_output(builder, totals, step, y, &[number, field], indices);
            });
        }
        let variables = [self.leaning_kinks, self.wanted_flips, self.most_trips].into_iter();
        let mut parts: Vec<Value> = variables.chain(totals).map(|each| builder.get(each)).collect();
        parts[0] = builder.cast(parts[0], Scalar::U64);
        parts
    }
}

/// Adds `y` to the count of broken outputs, or else to the fingerprint and its doubt.
fn add_output(
    builder: &mut Builder,
    totals: [Value; 3],
    step: Step,
    y: Value,
    keys: &[usize],
    indices: &[Value],
) {
    let float = builder.values.ty(totals[1]).content().and_then(Type::scalar).expect("a variable");
    let terms = Terms::new(builder);
    let y = terms.of(y);
    let keys = keys.iter().map(|&key| terms.constant(key));
    let keys: Vec<Term> = keys.chain(indices.iter().map(|&index| terms.of(index))).collect();
    // The weights are small, so that the sum cannot overflow.
    let weight = (terms.hash(&keys).cast(float) * 0.5_f64.powi(32) + 1.0) * 0.5_f64.powi(24);
    let term = (y.cast(float) * weight).or_else(y.is_finite(), 0);
    // Two arms that agree may still round differently, and so may an accumulation that runs twice.
    let tolerance = if y.scalar() == Scalar::F32 { 2e-5 } else { 1e-9 };
    // An output near 0 is a difference of larger numbers, whose size its slope shows.
    let size = y.abs() + probe(y).abs() / step.size(y.scalar());
    let doubt =
        (size.cast(float) * weight * tolerance).or_else(size.is_finite(), term.abs() * tolerance);
    let parts = [(!y.is_finite()).cast(Scalar::U64), term, doubt];
    for (total, part) in totals.into_iter().zip(parts.map(|part| part.value)) {
        builder.update(total, BinaryOp::Add, Mode::Plain, part);
    }
}
