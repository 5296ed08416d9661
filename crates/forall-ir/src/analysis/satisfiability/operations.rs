//! The constraints of each integer operation that is not linear.
//!
//! They hold for all operands, even a divisor of zero, since an operation may stand in a branch that
//! is not taken.

use super::translate::{Form, Formula, UNBOUNDED};
use crate::analysis::range_of;
use crate::analysis::solver::System;
use crate::{BinaryOp, Op, Scalar, UnaryOp, Value};

/// Each run of ones in a mask costs two divisions.
const MOST_RUNS: usize = 2;

impl Formula<'_> {
    /// A form that equals the result modulo the range of its type, `scalar`.
    pub(super) fn operation(&mut self, op: &Op, args: &[Value], scalar: Scalar) -> Option<Form> {
        match (op, args) {
            (Op::Cast, &[a]) => Some(self.exact(a)),
            (Op::Unary(UnaryOp::Not), &[a]) => {
                self.modular(a).times(-1)?.offset(if scalar == Scalar::Bool { 1 } else { -1 })
            }
            (&Op::Binary(op, _), &[a, b]) => self.binary(op, a, b, scalar),
            (&Op::Compare(op), &[a, b]) => {
                let [holds, fails] = [true, false].map(|each| self.comparison(op, a, b, each));
                self.truth(holds?, fails?)
            }
            (&Op::Overflows(op), &[a, b]) if self.scalar(a).bits() <= 64 => {
                let (x, y) = (self.exact(a), self.exact(b));
                let result = match op {
                    BinaryOp::Add => x.plus_times(1, &y),
                    BinaryOp::Sub => x.minus(&y),
                    _ => self.product(&x, &y),
                }?;
                let [least, most] = range_of(self.scalar(a));
                let margins = [result.offset(-least)?, result.times(-1)?.offset(most)?];
                let beyond = |margin: &Form| Some(System::of([], [margin.times(-1)?.offset(-1)?]));
                let outside = margins.iter().map(beyond).collect::<Option<_>>()?;
                self.truth(outside, vec![System::of([], margins)])
            }
            (Op::Select, &[condition, a, b]) => {
                let condition = self.exact(condition);
                if let Some(known) = condition.as_constant() {
                    return Some(self.modular(if known == 1 { a } else { b }));
                }
                let arms = [(self.exact(a), condition.offset(-1)?), (self.exact(b), condition)];
                self.one_of(arms.map(|(arm, zero)| (arm, System::of([zero], []))))
            }
            (Op::Wrap, &[index, len, start, offset]) => {
                let [index, len, start, offset] =
                    [index, len, start, offset].map(|arg| self.exact(arg));
                let moved = index.plus_times(1, &offset)?.minus(&start)?;
                self.divide(&moved, &len, false).map(|[_, remainder]| remainder)
            }
            _ => None,
        }
    }

    fn binary(&mut self, op: BinaryOp, a: Value, b: Value, scalar: Scalar) -> Option<Form> {
        match op {
            BinaryOp::Mul | BinaryOp::Shl => {
                let factor = if op == BinaryOp::Mul { self.modular(b) } else { self.power(b)? };
                let a = self.modular(a);
                return self.product(&a, &factor);
            }
            BinaryOp::Shr => {
                let (a, power) = (self.exact(a), self.power(b)?);
                return self.divide(&a, &power, false).map(|[quotient, _]| quotient);
            }
            _ => {}
        }
        let (a, b) = (self.exact(a), self.exact(b));
        let sum = a.plus_times(1, &b)?;
        match op {
            BinaryOp::Div | BinaryOp::Rem => {
                let [quotient, remainder] = self.divide(&a, &b, true)?;
                Some(if op == BinaryOp::Div { quotient } else { remainder })
            }
            BinaryOp::Min | BinaryOp::Max => {
                let gap = b.minus(&a)?.times(if op == BinaryOp::Min { 1 } else { -1 })?;
                let reverse = gap.times(-1)?;
                self.one_of([(a, System::of([], [gap])), (b, System::of([], [reverse]))])
            }
            BinaryOp::And => self.common_bits(&a, &b, scalar),
            BinaryOp::Or => sum.minus(&self.common_bits(&a, &b, scalar)?),
            BinaryOp::Xor => sum.plus_times(-2, &self.common_bits(&a, &b, scalar)?),
            BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul | BinaryOp::Shl | BinaryOp::Shr => None,
        }
    }

    /// What a shift by `amount` multiplies or divides by.
    fn power(&mut self, amount: Value) -> Option<Form> {
        let bits = Some(self.scalar(amount).bits()).filter(|&bits| bits <= 64)?;
        if let Some(amount) = self.exact(amount).as_constant() {
            return Some(Form::constant(1 << (amount & i128::from(bits - 1))));
        }
        let known = self.powers.get(&amount).cloned();
        let power = known.unwrap_or_else(|| self.unknown([1, 1 << (bits - 1)]));
        Some(self.powers.entry(amount).or_insert(power).clone())
    }

    /// An unknown that is 1 in some cases, and 0 in the others.
    fn truth(&mut self, ones: Vec<System<usize>>, zeros: Vec<System<usize>>) -> Option<Form> {
        let truth = self.unknown([0, 1]);
        let [one, zero] = [truth.offset(-1)?, truth.clone()].map(|form| System::of([form], []));
        let ones = ones.iter().map(|case| case.and(&one));
        self.choose(ones.chain(zeros.iter().map(|case| case.and(&zero))).collect());
        Some(truth)
    }

    /// An unknown that equals one of two forms, each in its own case.
    fn one_of(&mut self, arms: [(Form, System<usize>); 2]) -> Option<Form> {
        let [a, b] = arms.each_ref().map(|arm| self.interval(&arm.0));
        let chosen = self.unknown([a[0].min(b[0]), a[1].max(b[1])]);
        let case = |(form, case): &(Form, System<usize>)| {
            Some(case.and(&System::of([chosen.minus(form)?], [])))
        };
        self.choose(arms.iter().map(case).collect::<Option<_>>()?);
        Some(chosen)
    }

    /// The quotient and the remainder by a positive divisor. They round down, or else towards zero.
    fn divide(&mut self, a: &Form, divisor: &Form, truncates: bool) -> Option<[Form; 2]> {
        let ([least, most], [_, largest]) = (self.interval(a), self.interval(divisor));
        let may_be_negative = truncates && least < 0;
        let quotient = match divisor.as_constant() {
            Some(..=0) => return None,
            Some(_) if least == UNBOUNDED[0] || most == UNBOUNDED[1] => UNBOUNDED,
            Some(divisor) if truncates => [least / divisor, most / divisor],
            Some(divisor) => [least.div_euclid(divisor), most.div_euclid(divisor)],
            None if self.interval(divisor)[0] < 0 => UNBOUNDED,
            None => [least.min(0), most.max(0)],
        };
        let quotient = match quotient {
            [first, last] if first == last => Form::constant(first),
            range => self.unknown(range),
        };
        let remainder = self.unknown(match self.interval(divisor) {
            [..0, _] => UNBOUNDED,
            _ => [if may_be_negative { -largest } else { 0 }, (largest - 1).max(0)],
        });
        let rest = a.minus(&self.product(&quotient, divisor)?)?.minus(&remainder)?;
        let case = |sign: i128| {
            let size = remainder.times(sign)?;
            let mut bounds = vec![divisor.minus(&size)?.offset(-1)?, size];
            if may_be_negative {
                bounds.push(a.times(sign)?);
            }
            Some(System::of([rest.clone()], bounds))
        };
        let mut cases = vec![case(1)?, System::of([], [divisor.times(-1)?])];
        if may_be_negative {
            cases.push(case(-1)?);
        }
        self.choose(cases);
        Some([quotient, remainder])
    }

    /// `a & b`, of two conditions, of numbers whose bits lie apart, or with a mask that is constant or one less than a power of two.
    fn common_bits(&mut self, a: &Form, b: &Form, scalar: Scalar) -> Option<Form> {
        let are_disjoint = |high: &Form, low: &Form| {
            let zeros = (high.common_factor() | high.constant).trailing_zeros().min(64);
            matches!(self.interval(low), [least, most] if least >= 0 && most < 1 << zeros)
        };
        let (number, mask) = match (a.as_constant(), b.as_constant()) {
            (_, Some(mask)) => (a, mask),
            (Some(mask), _) => (b, mask),
            _ if are_disjoint(a, b) || are_disjoint(b, a) => return Some(Form::constant(0)),
            _ if scalar == Scalar::Bool => {
                let both = self.unknown([0, 1]);
                let excess = both.minus(a)?.minus(b)?.offset(1)?;
                self.system.nonnegative.extend([a.minus(&both)?, b.minus(&both)?, excess]);
                return Some(both);
            }
            _ => {
                let power = |mask: &Form| {
                    mask.offset(1).filter(|next| self.powers.values().any(|p| p == next))
                };
                let (number, power) =
                    [(a, b), (b, a)].into_iter().find_map(|(x, y)| Some((x, power(y)?)))?;
                return self.divide(number, &power, false).map(|[_, remainder]| remainder);
            }
        };
        // The bits from `low` up to `high` are `number % 2^high - number % 2^low`.
        let bit = |k: u32| k < scalar.bits() && mask >> k & 1 == 1;
        let is_edge = |&k: &u32| bit(k) != k.checked_sub(1).is_some_and(bit);
        let edges: Vec<u32> = (0..=scalar.bits()).filter(is_edge).collect();
        if edges.len() > 2 * MOST_RUNS || scalar.bits() > 64 {
            return None;
        }
        edges.iter().zip([-1, 1].into_iter().cycle()).try_fold(
            Form::constant(0),
            |sum, (&k, sign)| {
                let low_bits = match k {
                    0 => Form::constant(0),
                    _ if k == scalar.bits() || scalar == Scalar::Bool => number.clone(),
                    _ => self.divide(number, &Form::constant(1 << k), false)?[1].clone(),
                };
                sum.plus_times(sign, &low_bits)
            },
        )
    }
}
