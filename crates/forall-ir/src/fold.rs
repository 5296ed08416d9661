//! Constant folding and algebraic identities. Outside `fast_math`, each holds for every input, NaN and zeros included.

use smallvec::SmallVec;

use crate::analysis::{Interval, fits, range_of, result_interval};
use crate::{
    BinaryOp, Builder, CompareOp, Constant, MachineOp, Mode, Op, Scalar, Type, UnaryOp, Value, eval,
};

/// How far back a comparison with a constant looks for a bound, as in `table[i.min(4)]`.
const BOUND_DEPTH: u32 = 4;

impl Builder {
    /// An equal value that costs less than a new instruction, if there is one.
    pub(crate) fn fold(&mut self, op: &Op, args: &[Value], ty: &Type) -> Option<Value> {
        let constants: Option<SmallVec<[Constant; 3]>> =
            args.iter().map(|&arg| self.values.constant(arg)).collect();
        if let (Some(constants), Some(scalar)) = (constants, ty.scalar()) {
            let folded = match op {
                Op::Machine(
                    MachineOp::Splat | MachineOp::Extract | MachineOp::Any | MachineOp::All,
                ) => Some(constants[0]),
                Op::Machine(MachineOp::Shuffle(_)) => {
                    args.iter().all(|&arg| arg == args[0]).then_some(constants[0])
                }
                // The choice depends on the branches around it, in all callers too.
                Op::IsConstant => None,
                _ => eval::apply(op, &constants, scalar),
            };
            if let Some(constant) = folded {
                return Some(self.values.intern(ty.clone(), constant));
            }
        }
        match (op, args) {
            (Op::Unary(UnaryOp::Not), &[a]) => self.fold_not(a),
            (&Op::Binary(op, mode), &[a, b]) => self.fold_binary(op, mode, a, b),
            // The tag of an `Option` that was made by a test.
            (&Op::Compare(op), &[a, b])
                if let Some(other) = self.values.constant(b).filter(|_| *ty == Type::BOOL)
                    && let Some((Op::Select, &[condition, x, y])) = self.definition(a)
                    && let [Some(x), Some(y)] = [x, y].map(|arm| self.values.constant(arm)) =>
            {
                let [x, y] = [x, y].map(|arm| self.constant(eval::compare(op, arm, other)));
                Some(self.select(condition, x, y))
            }
            (&Op::Compare(op), &[a, b]) => {
                let outcome = self.fold_compare(op, a, b)?;
                Some(self.values.intern(ty.clone(), outcome.into()))
            }
            (Op::Select, &[condition, a, b]) => self.fold_select(condition, a, b),
            (Op::Cast | Op::Bitcast, &[a]) if self.values.ty(a) == ty => Some(a),
            (Op::Cast, &[a]) => self.fold_cast(a, ty.scalar()?),
            (Op::Machine(MachineOp::Offset), &[pointer, bytes]) => {
                (self.values.constant(bytes)?.bits() == 0).then_some(pointer)
            }
            _ => None,
        }
    }

    /// What a `Load` gives, if it reads a table at constant indices.
    pub(crate) fn table_entry(&self, args: &[Value], field: usize) -> Option<Constant> {
        let (Op::Table(table), _) = self.definition(args[0])? else {
            return None;
        };
        let offset = self.values.constant_offset(args[0], field, &args[1..])?;
        let field = &self.values.array(args[0]).fields[field];
        let mut bytes = [0; 16];
        let len = field.scalar.bytes();
        bytes[..len].copy_from_slice(&table.bytes()[offset..][..len]);
        Some(Constant::from_bits(field.scalar, u128::from_le_bytes(bytes)))
    }

    fn fold_not(&mut self, a: Value) -> Option<Value> {
        match self.definition(a)? {
            (Op::Unary(UnaryOp::Not), &[inner]) => Some(inner),
            _ => None,
        }
    }

    fn fold_binary(&mut self, op: BinaryOp, mode: Mode, a: Value, b: Value) -> Option<Value> {
        let scalar = self.values.scalar(a);
        let is_identity = |value: Value| {
            self.values
                .constant(value)
                .is_some_and(|constant| Some(constant) == op.identity(scalar))
        };
        if is_identity(b) {
            return Some(a);
        }
        if op.is_commutative() && is_identity(a) {
            return Some(b);
        }
        if scalar.is_float() {
            // The slope of a square under a root meets that root's half.
            return match self.definition(a) {
                Some((Op::Binary(BinaryOp::Mul, Mode::Fast), &[whole, half]))
                    if (op, mode, a) == (BinaryOp::Add, Mode::Fast, b) =>
                {
                    (self.values.constant(half)?.as_f64() == 0.5).then_some(whole)
                }
                _ => None,
            };
        }
        let is_zero =
            |value: Value| self.values.constant(value).is_some_and(|constant| constant.bits() == 0);
        match (op, self.definition(a), self.definition(b)) {
            (BinaryOp::Shl | BinaryOp::Shr, ..) if is_zero(a) => Some(a),
            // `x = x * 0` is recognized as an update only while `x` is still an operand.
            (BinaryOp::Mul | BinaryOp::And, ..)
                if !self.has_implicit_updates
                    && let Some(zero) = [a, b].into_iter().find(|&value| is_zero(value)) =>
            {
                Some(zero)
            }
            (BinaryOp::And | BinaryOp::Or | BinaryOp::Min | BinaryOp::Max, ..) if a == b => Some(a),
            (BinaryOp::Sub, ..) if a == b => Some(self.number_like(a, 0)),
            (BinaryOp::Sub, Some((Op::Binary(BinaryOp::Add, _), &[x, y])), _)
                if mode == Mode::Plain =>
            {
                (x == b).then_some(y).or((y == b).then_some(x))
            }
            (BinaryOp::Add, _, Some((Op::Binary(BinaryOp::Sub, _), &[x, y])))
                if mode == Mode::Plain =>
            {
                (y == a).then_some(x)
            }
            _ => None,
        }
    }

    fn fold_compare(&self, op: CompareOp, a: Value, b: Value) -> Option<bool> {
        let scalar = self.values.scalar(a);
        let is = |value: Value, constant: Constant| self.values.constant(value) == Some(constant);
        match op {
            _ if scalar.is_float() => None,
            _ if a == b => Some(matches!(op, CompareOp::Eq | CompareOp::Le)),
            CompareOp::Lt | CompareOp::Le
                if let Some(limit) = self.values.constant(b).filter(|_| scalar.bits() <= 64)
                    && self.interval(a)[1] < limit.as_i128() + i128::from(op == CompareOp::Le) =>
            {
                Some(true)
            }
            CompareOp::Le if is(a, scalar.min()) || is(b, scalar.max()) => Some(true),
            CompareOp::Lt if is(b, scalar.min()) || is(a, scalar.max()) => Some(false),
            _ => None,
        }
    }

    /// Of an integer, from the last few operations that made it.
    pub fn interval(&self, value: Value) -> Interval {
        self.interval_within(value, BOUND_DEPTH)
    }

    fn interval_within(&self, value: Value, depth: u32) -> Interval {
        if let Some(constant) = self.values.constant(value) {
            return [constant.as_i128(); 2];
        }
        let scalar = self.values.scalar(value);
        let derived = self.definition(value).filter(|_| depth > 0).and_then(|(op, args)| {
            let operand = |&arg: &Value| {
                (self.values.scalar(arg), move || self.interval_within(arg, depth - 1))
            };
            result_interval(op, args.iter().map(operand))
        });
        derived.filter(|&interval| fits(interval, scalar)).unwrap_or_else(|| range_of(scalar))
    }

    fn fold_select(&mut self, condition: Value, a: Value, b: Value) -> Option<Value> {
        if let Some(constant) = self.values.constant(condition) {
            return Some(if constant.is_true() { a } else { b });
        }
        if a == b {
            return Some(a);
        }
        if let Some(opposite) = self.fold_not(condition) {
            return Some(self.select(opposite, b, a));
        }
        if self.values.ty(a) != self.values.ty(condition) {
            return None;
        }
        let truth = |value: Value| self.values.constant(value).map(Constant::is_true);
        Some(match (truth(a), truth(b)) {
            (Some(true), _) => self.binary(BinaryOp::Or, condition, b),
            (_, Some(false)) => self.binary(BinaryOp::And, condition, a),
            (Some(false), _) => {
                let opposite = self.not(condition);
                self.binary(BinaryOp::And, opposite, b)
            }
            (_, Some(true)) => {
                let opposite = self.not(condition);
                self.binary(BinaryOp::Or, opposite, a)
            }
            (None, None) => return None,
        })
    }

    /// Between integers, a cast that is no wider than an earlier one makes that one needless.
    fn fold_cast(&mut self, a: Value, to: Scalar) -> Option<Value> {
        let (Op::Cast, &[source]) = self.definition(a)? else {
            return None;
        };
        let (from, through) = (self.values.scalar(source), self.values.scalar(a));
        let integers = [from, through, to].iter().all(|scalar| scalar.is_integer());
        (integers && to.bits() <= through.bits()).then(|| self.cast(source, to))
    }
}
