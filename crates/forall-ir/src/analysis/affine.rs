//! Writes each integer of a function as a linear form in other values.
//!
//! `2 * (i + 1) - n` becomes `2 i - n + 2`, so two indices can be compared by subtracting their forms.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Combination, Definitions, Linear};
use crate::{Inst, Op, Value};

/// Larger forms are left as atoms. With small coefficients, no loop that ends can step an index
/// right round the 64-bit range, and sums of 64-bit terms stay far inside an `i128`.
const LARGEST_COEFFICIENT: i128 = 1 << 24;
const MOST_TERMS: usize = 16;

/// Finds the linear form of integer values of up to 64 bits. Its keys are *atoms*: values that are
/// not sums, multiples or truncations of others.
pub struct Affine<'d, 'f> {
    pub definitions: &'d Definitions<'f>,
    forms: FxHashMap<Value, Linear<Value>>,
}

impl<'d, 'f> Affine<'d, 'f> {
    pub fn new(definitions: &'d Definitions<'f>) -> Self {
        let mut affine = Self { definitions, forms: FxHashMap::default() };
        // In the order of definition, so that a long chain of sums is no deep recursion.
        definitions.function.body.walk(&mut |inst| {
            for &result in &inst.results {
                if let Some(form) = affine.decompose(result) {
                    affine.forms.insert(result, form);
                }
            }
        });
        affine
    }

    /// A form that equals `value` *modulo the range of its type*, since the arithmetic may wrap.
    pub fn form(&self, value: Value) -> Linear<Value> {
        match self.definitions.function.values.constant(value) {
            Some(constant) => Linear::constant(constant.as_i128()),
            None => self.forms.get(&value).cloned().unwrap_or_else(|| Linear::term(value)),
        }
    }

    /// `to - from`, if it is a constant.
    pub fn distance(&self, from: Value, to: Value) -> Option<i128> {
        self.form(to).minus(&self.form(from))?.as_constant()
    }

    /// How much `value` grows with `index`, if it depends on nothing else from `inside` a loop.
    pub fn slope(&self, value: Value, index: Value, inside: &FxHashSet<Value>) -> Option<i128> {
        let form = self.form(value);
        let is_known = form.keys().all(|atom| atom == index || !inside.contains(&atom));
        is_known.then(|| form.coefficient(index))
    }

    /// For each axis of a loop, by how much one of the `positions` is ahead of its index.
    pub fn leads(&self, positions: &[Value], of: &Inst) -> Option<Vec<Linear<Value>>> {
        let lead = |(&position, [index, ..]): (&Value, [Value; 3])| {
            self.form(position).minus(&Linear::term(index))
        };
        (positions.len() == of.axes().count())
            .then(|| positions.iter().zip(of.axes()).map(lead).collect())?
    }

    fn decompose(&self, value: Value) -> Option<Linear<Value>> {
        let values = &self.definitions.function.values;
        let width = |value: Value| {
            let scalar = values.ty(value).scalar()?;
            (scalar.is_integer() && scalar.bits() <= 64).then_some(scalar.bits())
        };
        let bits = width(value)?;
        // Adding `usize::MAX` is meant as subtracting 1.
        let operand = |value: Value| match values.constant(value) {
            Some(constant) if bits == 64 => Linear::constant(constant.sign_extended()),
            _ => self.form(value),
        };
        let form = match self.definitions.op(value)? {
            (Op::Cast, &[a]) if width(a)? >= bits => self.form(a),
            (op, args) => Combination::of(op, bits, |k| operand(args[k]).as_constant())?
                .form(|k| Some(operand(args[k])))?,
        };
        let small = form.terms().len() <= MOST_TERMS
            && form.terms().iter().all(|term| term.1.abs() <= LARGEST_COEFFICIENT)
            && form.constant.abs() < 1 << 62;
        small.then_some(form)
    }
}
