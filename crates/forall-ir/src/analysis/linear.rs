//! Linear forms, and the one rule that says which operations keep integers linear.
//!
//! Each analysis of indices chooses its own unknowns, and applies [`Combination`] to them: `affine` to
//! forms in other values, `uniformity` and `piecewise` to the step along one loop index, and the export
//! to forms in the axes of a tensor.

use num_integer::Integer;

use crate::{BinaryOp, Op, UnaryOp};

/// `factors[0] × first operand + factors[1] × second operand`, modulo the range of the type.
#[derive(Clone, Copy)]
pub struct Combination {
    factors: [i128; 2],
}

impl Combination {
    /// What `op` computes on integers of this many bits, if that is linear. `constant` gives the
    /// operand with a number, if it is constant.
    pub fn of(op: &Op, bits: u32, constant: impl Fn(usize) -> Option<i128>) -> Option<Self> {
        let factors = match op {
            Op::Binary(BinaryOp::Add, _) => [1, 1],
            Op::Binary(BinaryOp::Sub, _) => [1, -1],
            Op::Binary(BinaryOp::Mul, _) => match constant(1) {
                Some(factor) => [factor, 0],
                None => [0, constant(0)?],
            },
            Op::Binary(BinaryOp::Shl, _) => [1 << (constant(1)? & i128::from(bits - 1)), 0],
            Op::Unary(UnaryOp::Neg) => [-1, 0],
            _ => return None,
        };
        Some(Self { factors })
    }

    /// The operands that count, by their numbers, with their factors.
    fn terms(self) -> impl Iterator<Item = (usize, i128)> {
        self.factors.into_iter().enumerate().filter(|&(_, factor)| factor != 0)
    }

    /// The result's form, from those of the operands.
    pub fn form<K: Copy + Ord>(
        self,
        operand: impl Fn(usize) -> Option<Linear<K>>,
    ) -> Option<Linear<K>> {
        let zero = Linear::constant(0);
        self.terms().try_fold(zero, |sum, (k, factor)| sum.plus_times(factor, &operand(k)?))
    }

    /// By how much the result grows when each operand grows by its step.
    pub fn step(self, operand: impl Fn(usize) -> Option<i64>) -> Option<i128> {
        self.terms().try_fold(0_i128, |sum, (k, factor)| {
            sum.checked_add(factor.checked_mul(operand(k)?.into())?)
        })
    }
}

/// `constant + Σ coefficient × key`, over the integers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Linear<K> {
    pub constant: i128,
    /// Sorted by key, with no zero coefficient.
    terms: Vec<(K, i128)>,
}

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
        let constant = self.constant.checked_add(factor.checked_mul(other.constant)?)?;
        let mut terms = Vec::with_capacity(self.terms.len() + other.terms.len());
        let mut own = self.terms.iter().copied().peekable();
        for &(key, coefficient) in &other.terms {
            terms.extend(std::iter::from_fn(|| own.next_if(|term| term.0 < key)));
            let known = own.next_if(|term| term.0 == key).map_or(0, |term| term.1);
            let sum = known.checked_add(factor.checked_mul(coefficient)?)?;
            terms.extend((sum != 0).then_some((key, sum)));
        }
        terms.extend(own);
        // The solver negates and subtracts them freely.
        let is_small = |number: i128| number.unsigned_abs() < 1 << 126;
        (is_small(constant) && terms.iter().all(|term| is_small(term.1)))
            .then_some(Self { constant, terms })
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
        self.terms.iter().try_fold(self.constant, |sum, &(key, coefficient)| {
            sum.checked_add(coefficient.checked_mul(value(key))?)
        })
    }

    /// Of the coefficients. It is zero if there are none.
    pub(super) fn common_factor(&self) -> i128 {
        self.terms.iter().fold(0, |factor, term| if factor == 1 { 1 } else { factor.gcd(&term.1) })
    }

    /// Divides by the common factor, rounding the constant down.
    pub(super) fn primitive(mut self) -> Self {
        if let factor @ 2.. = self.common_factor() {
            self.terms.iter_mut().for_each(|term| term.1 /= factor);
            self.constant = self.constant.div_euclid(factor);
        }
        self
    }
}
