//! The direction of the step that breaks ties: the probe of each input.
//!
//! Any direction gives the right derivative, as long as it lies on no kink. So the weights of the inputs are
//! irregular, and a sum of a few of them with small coefficients is 0 only by a rare accident. Within that, they are chosen so that
//! ties between unrelated values keep their usual sides: they fall from each input to the next.

use forall_ir::{BinaryOp, Builder, Constant, Field, Mode, Precision, Scalar, Term, Terms, Value};

use crate::arrays::{each_scalar, is_float};

#[derive(Clone, Copy)]
pub struct Step {
    pub heading: Heading,
    pub is_second_order: bool,
}

impl Step {
    /// Relative to each input. It is small, so that the function is nearly linear over it. But where first-order
    /// terms cancel, their rounding must not hide the second-order one.
    pub fn size(self, scalar: Scalar) -> f64 {
        0.5_f64.powi(match (scalar.precision(), self.is_second_order) {
            (Precision::Double, _) => 30,
            (Precision::Single, false) => 24,
            (Precision::Single, true) => 12,
        })
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Heading {
    /// Earlier inputs rise further, so the first wins a maximum.
    Up,
    Down,
    /// Towards the middle of an array's values, and later inputs further. So the first wins both its maximum
    /// and its minimum, and a value at a bound moves inside.
    Inward,
}

/// One of `count` sources of probes. Each has its own band of weights.
#[derive(Clone, Copy)]
pub struct Source {
    pub step: Step,
    pub number: usize,
    pub count: usize,
    /// It tells apart two sources in one band.
    pub salt: usize,
    /// Whether the weights of even a long array fall in order. Then neighbours may get equal ones.
    pub is_ordered: Value,
}

impl Source {
    pub fn of_scalar(self, builder: &mut Builder, x: Value) -> Value {
        let terms = Terms::new(builder);
        let x = terms.of(x);
        self.probe(x, self.jitter(terms.constant(0_usize), x.scalar()), x).value
    }

    /// Fills the float fields of `probes` with those of the elements of `array`.
    pub fn fill(self, builder: &mut Builder, probes: Value, array: Value) {
        let middles = self.middles(builder, array);
        let fields = builder.values.array(array).fields.len();
        each_scalar(builder, array, true, is_float, |builder, field, indices| {
            let (x, bounds) =
                (builder.load(array, field, indices), builder.index_bounds(array, field));
            let terms = Terms::new(builder);
            let x = terms.of(x);
            let (mut position, mut len) = (terms.constant(0_usize), terms.constant(1_usize));
            for (&index, &bound) in indices.iter().zip(&bounds) {
                position = position * terms.of(bound) + terms.of(index);
                len = len * terms.of(bound);
            }
            (position, len) = (position * fields as i128 + field as i128, len * fields as i128);
            let jitter = self.jitter(position, x.scalar());
            // In order, each weight keeps fewer irregular bits, the longer the array is.
            let most = if x.scalar() == Scalar::F32 { 1 << 6 } else { 1 << 20 };
            let in_order = (position.cast(x.scalar()) + jitter) / len.cast(x.scalar());
            let place = in_order.or_else(terms.of(self.is_ordered) | len.lt(most + 1), jitter);
            let probe = self.probe(x, place, middles[field].map_or(x, |middle| terms.of(middle)));
            let probe = probe.value;
            builder.store(probes, field, indices, probe);
        });
    }

    /// A number between 0 and 1 that looks random.
    fn jitter(self, position: Term, scalar: Scalar) -> Term {
        let terms = position.terms;
        let hash = terms.hash(&[terms.constant(self.number), terms.constant(self.salt), position]);
        if scalar.precision() == Precision::Double {
            return hash.cast(scalar) * 0.5_f64.powi(32);
        }
        // An `f32` has so few digits that a long array would have equal neighbours. So its last ones are a
        // cube modulo this prime, which no two of that many positions in a row share.
        const PRIME: i128 = 131;
        let rest = position.cast(Scalar::U32) % PRIME;
        ((hash >> 19) * PRIME + rest * rest * rest % PRIME).cast(scalar) / (PRIME << 13)
    }

    /// `place` is between 0 and 1, and says how late in this source `x` comes.
    fn probe<'t>(self, x: Term<'t>, place: Term<'t>, middle: Term<'t>) -> Term<'t> {
        let lateness = (place + self.number as f64) / self.count as f64;
        let [falling, rising] = [-lateness + 2.0, lateness + 1.0];
        let weight = match self.step.heading {
            Heading::Up => falling,
            Heading::Down => -falling,
            Heading::Inward => falling.unless(x.lt(middle), rising).unless(x.gt(middle), -rising),
        };
        // The step of a tiny input would underflow.
        let least = x.scalar().precision().min_positive().powf(0.7);
        weight
            * self.step.size(x.scalar())
            * x.abs().unless(x.abs().lt(least), least).unless(x.eq(0), 1)
    }

    /// For each field, the mean of its least and its greatest value, if the heading needs that.
    fn middles(self, builder: &mut Builder, array: Value) -> Vec<Option<Value>> {
        const EXTREMES: [BinaryOp; 2] = [BinaryOp::Min, BinaryOp::Max];
        let fields = builder.values.array(array).fields.clone();
        if self.step.heading != Heading::Inward {
            return vec![None; fields.len()];
        }
        let start = |field: &Field| {
            let nothing = is_float(field).then(|| Constant::float(field.scalar, f64::NAN))?;
            let nothing = builder.constant(nothing);
            Some(EXTREMES.map(|_| builder.variable_of(nothing)))
        };
        let extremes: Vec<Option<[Value; 2]>> = fields.iter().map(start).collect();
        each_scalar(builder, array, true, is_float, |builder, field, indices| {
            let x = builder.load(array, field, indices);
            for (&variable, op) in extremes[field].iter().flatten().zip(EXTREMES) {
                builder.update(variable, op, Mode::Plain, x);
            }
        });
        let terms = Terms::new(builder);
        let mean = |[low, high]: [Value; 2]| (terms.of(low).get() + terms.of(high).get()) * 0.5;
        extremes.into_iter().map(|pair| Some(mean(pair?).value)).collect()
    }
}
