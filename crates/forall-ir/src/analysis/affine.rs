//! Integers as linear forms.

use std::cell::RefCell;

use rustc_hash::FxHashMap;

use super::Definitions;
use crate::{BinaryOp, Op, UnaryOp, Value, syntax};

/// `constant + Σ coefficient × key`, over the integers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Linear<K> {
    pub constant: i128,
    /// Sorted by key, with no zero coefficient.
    terms: Vec<(K, i128)>,
}

syntax!(struct Linear<usize> { constant, terms });

impl<K: Copy + Ord> Linear<K> {
    pub fn constant(constant: i128) -> Self {
        Self { constant, terms: Vec::new() }
    }

    pub fn term(key: K) -> Self {
        Self { constant: 0, terms: vec![(key, 1)] }
    }

    pub fn terms(&self) -> &[(K, i128)] {
        &self.terms
    }

    pub fn keys(&self) -> impl Iterator<Item = K> {
        self.terms.iter().map(|&(key, _)| key)
    }

    pub fn as_constant(&self) -> Option<i128> {
        self.terms.is_empty().then_some(self.constant)
    }

    pub fn coefficient(&self, key: K) -> i128 {
        self.terms.iter().find(|term| term.0 == key).map_or(0, |term| term.1)
    }

    /// `self + factor × other`. Like all arithmetic here, `None` on overflow.
    pub fn plus_times(&self, factor: i128, other: &Self) -> Option<Self> {
        let mut sum = self.clone();
        sum.constant = sum.constant.checked_add(factor.checked_mul(other.constant)?)?;
        for &(key, coefficient) in &other.terms {
            let added = factor.checked_mul(coefficient)?;
            match sum.terms.binary_search_by_key(&key, |term| term.0) {
                Ok(at) => sum.terms[at].1 = sum.terms[at].1.checked_add(added)?,
                Err(at) => sum.terms.insert(at, (key, added)),
            }
        }
        sum.terms.retain(|term| term.1 != 0);
        Some(sum)
    }

    pub fn minus(&self, other: &Self) -> Option<Self> {
        self.plus_times(-1, other)
    }

    pub fn times(&self, factor: i128) -> Option<Self> {
        Self::constant(0).plus_times(factor, self)
    }

    pub fn offset(&self, by: i128) -> Option<Self> {
        self.plus_times(1, &Self::constant(by))
    }

    /// Keeps the constant, and the terms whose keys pass `test`.
    pub fn retaining(&self, test: impl Fn(K) -> bool) -> Self {
        let terms = self.terms.iter().copied().filter(|term| test(term.0)).collect();
        Self { constant: self.constant, terms }
    }

    /// Replaces every key with a form.
    pub fn substitute<L: Copy + Ord>(
        &self,
        mut form: impl FnMut(K) -> Option<Linear<L>>,
    ) -> Option<Linear<L>> {
        let start = Linear::constant(self.constant);
        self.terms
            .iter()
            .try_fold(start, |sum, &(key, coefficient)| sum.plus_times(coefficient, &form(key)?))
    }

    /// Gives the keys other names, of which no two may be the same.
    pub fn renamed<L: Copy + Ord>(&self, name: impl Fn(K) -> L) -> Linear<L> {
        self.substitute(|key| Some(Linear::term(name(key)))).expect("the coefficients stay")
    }

    pub fn evaluate(&self, value: impl Fn(K) -> i128) -> Option<i128> {
        Some(self.substitute::<K>(|key| Some(Self::constant(value(key))))?.constant)
    }

    /// Divides by a common factor of the coefficients, rounding the constant down.
    pub(super) fn divided(&self, factor: i128) -> Self {
        let terms =
            self.terms.iter().map(|&(key, coefficient)| (key, coefficient / factor)).collect();
        Self { constant: self.constant.div_euclid(factor), terms }
    }
}

/// Larger forms are left as atoms. With small coefficients, no loop that ends can step an index
/// right round the 64-bit range, and sums of 64-bit terms stay far inside an `i128`.
const LARGEST_COEFFICIENT: i128 = 1 << 24;
const MOST_TERMS: usize = 16;

/// Finds the linear form of integer values of up to 64 bits. Its keys are *atoms*: values that are
/// not sums, multiples or truncations of others.
pub struct Affine<'d, 'f> {
    pub definitions: &'d Definitions<'f>,
    forms: RefCell<FxHashMap<Value, Linear<Value>>>,
}

impl<'d, 'f> Affine<'d, 'f> {
    pub fn new(definitions: &'d Definitions<'f>) -> Self {
        let affine = Self { definitions, forms: RefCell::default() };
        // In the order of definition, so that a long chain of sums is no deep recursion.
        definitions.function.body.walk(&mut |inst| {
            for &result in &inst.results {
                if let Some(form) = affine.decompose(result) {
                    affine.forms.borrow_mut().insert(result, form);
                }
            }
        });
        affine
    }

    /// A form that equals `value` *modulo the range of its type*, since the arithmetic may wrap.
    pub fn form(&self, value: Value) -> Linear<Value> {
        match self.definitions.function.values.constant(value) {
            Some(constant) => Linear::constant(constant.as_i128()),
            None => self.forms.borrow().get(&value).cloned().unwrap_or_else(|| Linear::term(value)),
        }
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
            (Op::Binary(BinaryOp::Add, _), &[a, b]) => operand(a).plus_times(1, &operand(b))?,
            (Op::Binary(BinaryOp::Sub, _), &[a, b]) => operand(a).minus(&operand(b))?,
            (Op::Binary(BinaryOp::Mul, _), &[a, b]) => match (operand(a), operand(b)) {
                (a, b) if b.terms.is_empty() => a.times(b.constant)?,
                (a, b) => b.times(a.as_constant()?)?,
            },
            (Op::Binary(BinaryOp::Shl, _), &[a, b]) => {
                operand(a).times(1 << (values.constant(b)?.bits() as u32 % bits))?
            }
            (Op::Unary(UnaryOp::Neg), &[a]) => operand(a).times(-1)?,
            (Op::Cast, &[a]) if width(a)? >= bits => self.form(a),
            _ => return None,
        };
        let small = form.terms.len() <= MOST_TERMS
            && form.terms.iter().all(|term| term.1.abs() <= LARGEST_COEFFICIENT)
            && form.constant.abs() < 1 << 62;
        small.then_some(form)
    }
}
