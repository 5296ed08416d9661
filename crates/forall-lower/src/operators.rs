//! Rust's operators on primitives, with their panics.

use forall_ir::{BinaryOp, CompareOp, Mode, Scalar, UnaryOp, Value};

use crate::lowerer::{Lowered, Lowerer};
use crate::tree::{Comparison, Expr};
use crate::val::Val;

impl Lowerer<'_, '_> {
    pub fn checks_overflow(&self) -> bool {
        self.activation.definition.body.checks_overflow
    }

    pub fn negate(&mut self, a: Value) -> Value {
        let scalar = self.scalar_of(a);
        if scalar.is_integer() && self.checks_overflow() {
            let fits = self.builder.compare_with(CompareOp::Ne, a, scalar.min().as_i128());
            self.check(fits, "attempt to negate with overflow");
        }
        self.builder.unary(UnaryOp::Neg, a)
    }

    pub fn binary(&mut self, op: BinaryOp, a: Value, mut b: Value) -> Value {
        let scalar = self.scalar_of(a);
        let mut mode = Mode::Plain;
        match op {
            _ if scalar.is_float() && self.activation.fast_math => mode = Mode::Fast,
            _ if !scalar.is_integer() => {}
            BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul if self.checks_overflow() => {
                mode = Mode::Checked
            }
            BinaryOp::Div | BinaryOp::Rem => self.check_division(op, a, b),
            BinaryOp::Shl | BinaryOp::Shr => b = self.shift_amount(op, scalar, b),
            _ => {}
        }
        self.builder.arithmetic(op, mode, a, b)
    }

    fn check_division(&mut self, op: BinaryOp, a: Value, b: Value) {
        let is_nonzero = self.builder.compare_with(CompareOp::Ne, b, 0);
        let by_zero = match op {
            BinaryOp::Div => "attempt to divide by zero",
            _ => "attempt to calculate the remainder with a divisor of zero",
        };
        self.check(is_nonzero, by_zero);
        let scalar = self.scalar_of(a);
        if scalar.is_signed() {
            let not_least = self.builder.compare_with(CompareOp::Ne, a, scalar.min().as_i128());
            let not_minus_one = self.builder.compare_with(CompareOp::Ne, b, -1);
            let fits = self.builder.or(not_least, not_minus_one);
            self.check(fits, op.overflow_message());
        }
    }

    /// The amount may be of any integer type.
    fn shift_amount(&mut self, op: BinaryOp, shifted: Scalar, amount: Value) -> Value {
        if self.checks_overflow() {
            let unsigned = self.builder.cast(amount, self.scalar_of(amount).unsigned());
            let fits = self.builder.compare_with(CompareOp::Lt, unsigned, shifted.bits().into());
            self.check(fits, op.overflow_message());
        }
        self.builder.cast(amount, shifted)
    }

    pub fn compare_expr(&mut self, op: Comparison, a: &Expr, b: &Expr) -> Lowered<Value> {
        let (a, b) = (self.expr(a)?, self.expr(b)?);
        match op {
            Comparison::Eq => self.compare(CompareOp::Eq, a, b),
            Comparison::Ne => self.compare(CompareOp::Ne, a, b),
            Comparison::Lt => self.compare(CompareOp::Lt, a, b),
            Comparison::Le => self.compare(CompareOp::Le, a, b),
            Comparison::Gt => self.compare(CompareOp::Lt, b, a),
            Comparison::Ge => self.compare(CompareOp::Le, b, a),
        }
    }

    /// Aggregates compare lexicographically: the first parts that differ decide.
    fn compare(&mut self, op: CompareOp, a: Val, b: Val) -> Lowered<Value> {
        match (self.dereferenced(a)?, self.dereferenced(b)?) {
            (Val::Scalar(a), Val::Scalar(b)) => Ok(self.builder.compare(op, a, b)),
            (Val::Group(_, a), Val::Group(_, b)) => {
                let (a_len, b_len) = (self.builder.index(a.len()), self.builder.index(b.len()));
                let mut outcome = self.builder.compare(op, a_len, b_len);
                for (a, b) in a.into_iter().zip(b).rev() {
                    let equal = self.compare(CompareOp::Eq, a.clone(), b.clone())?;
                    outcome = if op == CompareOp::Eq {
                        self.builder.and(equal, outcome)
                    } else {
                        let decided = self.compare(op, a, b)?;
                        self.builder.select(equal, outcome, decided)
                    };
                }
                Ok(outcome)
            }
            _ => self.refuse("a kernel cannot compare slices or large arrays as a whole: compare their elements in a loop"),
        }
    }
}
