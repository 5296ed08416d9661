//! Rust's operators, with their panics.

use forall_ir::{BinaryOp, CompareOp, Mode, Scalar, UnaryOp, Value};

use crate::Info;
use crate::lowerer::{Lowered, Lowerer};
use crate::val::Val;
use forall_tree::{Expr, InfoId, Operator};

fn binary_op(op: Operator) -> BinaryOp {
    match op {
        Operator::Add => BinaryOp::Add,
        Operator::Sub => BinaryOp::Sub,
        Operator::Mul => BinaryOp::Mul,
        Operator::Div => BinaryOp::Div,
        Operator::Rem => BinaryOp::Rem,
        Operator::And => BinaryOp::And,
        Operator::Or => BinaryOp::Or,
        Operator::Xor => BinaryOp::Xor,
        Operator::Shl => BinaryOp::Shl,
        Operator::Shr => BinaryOp::Shr,
    }
}

impl Lowerer<'_, '_> {
    pub fn checks_overflow(&self) -> bool {
        self.activation.definition.checks_overflow
    }

    /// Calls the `impl` of an operator, unless it is one of Rust's own on numbers and `bool`s.
    fn overloaded(
        &mut self,
        name: &str,
        found: InfoId,
        operands: Vec<Val>,
    ) -> Lowered<Option<Val>> {
        let plain = match *self.info(found) {
            Info::Overload(kernel) => return self.call_kernel(kernel, operands).map(Some),
            Info::Unmarked { plain, .. } => plain,
            _ => None,
        };
        if let Some(value) = self.mirrored_operator(name, &operands, plain)? {
            return Ok(Some(value));
        }
        let Some(plain) = plain else { return Ok(None) };
        let mut are_scalars = true;
        for operand in &operands {
            are_scalars &= self.is_scalar(operand)?;
        }
        (!are_scalars).then(|| self.plain_call(name, plain, operands)).transpose()
    }

    pub fn unary_expr(&mut self, negates: bool, a: &'static Expr, overload: InfoId) -> Lowered {
        let a = self.expr(a)?;
        if self.has_ndarray(std::slice::from_ref(&a))?
            && let Some(value) = self.ndarray_unary(negates, &a)?
        {
            return Ok(value);
        }
        if let Some(value) =
            self.overloaded(if negates { "Neg" } else { "Not" }, overload, vec![a.clone()])?
        {
            return Ok(value);
        }
        self.as_scalar(a)
            .map(|a| Val::Scalar(if negates { self.negate(a) } else { self.builder.not(a) }))
    }

    pub fn binary_expr(
        &mut self,
        op: Operator,
        a: &'static Expr,
        b: &'static Expr,
        overload: InfoId,
    ) -> Lowered {
        let (a, b) = (self.expr(a)?, self.expr(b)?);
        if self.has_ndarray(&[a.clone(), b.clone()])?
            && let Some(value) = self.ndarray_binary(binary_op(op), &a, &b)?
        {
            return Ok(value);
        }
        if let Some(value) =
            self.overloaded(op.trait_name(), overload, vec![a.clone(), b.clone()])?
        {
            return Ok(value);
        }
        let (a, b) = (self.as_scalar(a)?, self.as_scalar(b)?);
        Ok(Val::Scalar(self.binary(binary_op(op), a, b)))
    }

    /// Rust evaluates the right side first for primitives, and the left for a call of `AddAssign`.
    pub fn update(
        &mut self,
        op: Operator,
        [place, value]: [&'static Expr; 2],
        overload: InfoId,
        is_call: Option<InfoId>,
    ) -> Lowered<()> {
        let (place, value) = if !matches!(self.info(overload), Info::None)
            || is_call.is_some_and(|id| matches!(self.info(id), Info::Flag(true)))
        {
            (self.place_for(place, true)?, self.expr(value)?)
        } else {
            let value = self.expr(value)?;
            (self.place_for(place, true)?, value)
        };
        let name = format!("{}Assign", op.trait_name());
        let operands = vec![Val::reference(place.clone(), true), value.clone()];
        if self.has_ndarray(&operands)?
            && self.ndarray_update(binary_op(op), &operands[0], &value)?
            || self.overloaded(&name, overload, operands)?.is_some()
        {
            return Ok(());
        }
        let value = self.as_scalar(value)?;
        let old = self.read(&place).and_then(|old| self.as_scalar(old))?;
        let new = self.binary(binary_op(op), old, value);
        self.write(&place, Val::Scalar(new))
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
            BinaryOp::Div | BinaryOp::Rem => {
                self.check_divisor(op, b);
                let fits = self.quotient_fits(a, b);
                self.check(fits, op.overflow_message());
            }
            BinaryOp::Shl | BinaryOp::Shr => b = self.shift_amount(op, scalar, b),
            _ => {}
        }
        self.builder.arithmetic(op, mode, a, b)
    }

    pub fn check_divisor(&mut self, op: BinaryOp, b: Value) {
        let is_nonzero = self.builder.compare_with(CompareOp::Ne, b, 0);
        let by_zero = match op {
            BinaryOp::Div => "attempt to divide by zero",
            _ => "attempt to calculate the remainder with a divisor of zero",
        };
        self.check(is_nonzero, by_zero);
    }

    /// False for `MIN / -1`.
    pub fn quotient_fits(&mut self, a: Value, b: Value) -> Value {
        let scalar = self.scalar_of(a);
        if !scalar.is_signed() {
            return self.builder.constant(true);
        }
        let not_least = self.builder.compare_with(CompareOp::Ne, a, scalar.min().as_i128());
        let not_minus_one = self.builder.compare_with(CompareOp::Ne, b, -1);
        self.builder.or(not_least, not_minus_one)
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
}
