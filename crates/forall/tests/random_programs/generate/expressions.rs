//! Scalar expressions. None depends on a NaN's payload or on the sign of a zero from `min` or `max`.

use forall_ir::{BinaryOp, CompareOp, Constant, Message, Mode, Op, Scalar, UnaryOp, Value};

use super::{Choices, Generator, Purpose};

/// The type to make, and how deep the operands may be.
type Wanted = (Scalar, u32);

impl Generator {
    pub(super) fn expression(&mut self, scalar: Scalar, depth: u32) -> Value {
        const LEAVES: Choices<Wanted, Value> = &[
            (2, |this, (scalar, _)| Some(this.constant(scalar))),
            (3, |this, (scalar, _)| {
                let value = this.recent(this.scope.values.clone())?;
                Some(this.convert(value, scalar))
            }),
            (2, |this, (scalar, _)| {
                let index = this.recent(this.scope.indices.clone())?;
                Some(this.convert(index.value, scalar))
            }),
            (4, Generator::read_variable),
            (4, |this, (scalar, _)| this.load().map(|value| this.convert(value, scalar))),
        ];
        const BRANCHES: Choices<Wanted, Value> = &[
            (10, Generator::binary),
            (2, Generator::unary),
            (2, Generator::select),
            (1, Generator::conditional),
            (1, Generator::bitcast),
            (1, Generator::mul_add),
            (25, Generator::comparison),
            (2, Generator::overflows),
            (2, |this, (scalar, depth)| {
                let from = this.scalar();
                let value = this.expression(from, depth);
                Some(this.convert(value, scalar))
            }),
        ];
        if self.wants_call(5) {
            self.call_expression(scalar)
        } else if depth == 0 || self.chance(20) {
            self.choose(LEAVES, (scalar, 0))
        } else {
            self.choose(BRANCHES, (scalar, depth - 1))
        }
    }

    pub(super) fn condition(&mut self) -> Value {
        if self.chance(35) { self.index_condition() } else { self.expression(Scalar::Bool, 2) }
    }

    /// An integer in `0..=mask`, as a `scalar`.
    pub(super) fn small(&mut self, scalar: Scalar, mask: i128) -> Value {
        let from = self.integer_type();
        let value = self.expression(from, 1);
        let value = self.builder.binary_with(BinaryOp::And, value, mask);
        self.convert(value, scalar)
    }

    pub(super) fn convert(&mut self, value: Value, to: Scalar) -> Value {
        let builder = &mut self.builder;
        match (builder.values.scalar(value), to) {
            (from, _) if from == to => value,
            (from, Scalar::Bool) if from.is_float() => {
                builder.compare_with(CompareOp::Lt, value, 2)
            }
            (_, Scalar::Bool) => {
                let bit = builder.binary_with(BinaryOp::And, value, 1);
                builder.compare_with(CompareOp::Eq, bit, 0)
            }
            (Scalar::Bool, _) if to.is_float() => {
                let number = builder.cast(value, Scalar::U8);
                builder.cast(number, to)
            }
            // A large number would swallow the step of a finite difference.
            (_, Scalar::F64) if self.purpose == Purpose::Derivatives => {
                let low = builder.binary_with(BinaryOp::And, value, 7);
                builder.cast(low, to)
            }
            _ => builder.cast(value, to),
        }
    }

    /// `value`, or one in place of `number`.
    pub(super) fn avoiding(&mut self, value: Value, number: i128) -> Value {
        let is_number = self.builder.compare_with(CompareOp::Eq, value, number);
        let one = self.builder.number_like(value, 1);
        self.builder.select(is_number, one, value)
    }

    pub(super) fn check(&mut self, condition: Value, text: &'static str, shown: &[Value]) {
        let render = move |values: &[Constant]| {
            let show = |value: &Constant| match value.scalar().is_float() {
                true => format!(" {:?}", value.as_f64()),
                false => format!(" {:#x}", value.bits()),
            };
            text.to_owned() + &values.iter().map(show).collect::<String>()
        };
        self.at_new_line().check(condition, Message::new(text, render), shown);
    }

    fn read_variable(&mut self, (scalar, _): Wanted) -> Option<Value> {
        let variables = self.scope.variables.clone();
        let place = self.recent(variables.iter().filter(|place| place.is_readable()))?;
        let value = self.builder.get(place.root);
        Some(self.convert(value, scalar))
    }

    fn binary(&mut self, (scalar, depth): Wanted) -> Option<Value> {
        use BinaryOp::*;
        let op = self.one_of(match scalar {
            Scalar::Bool => &[And, Or, Xor, And, Or, Min, Max],
            _ if scalar.is_float() => &[Add, Add, Sub, Sub, Mul, Mul, Div, Rem, Min, Max],
            _ => &[Add, Add, Add, Sub, Sub, Mul, Mul, Div, Rem, And, Or, Xor, Shl, Shr, Min, Max],
        });
        let mut a = self.expression(scalar, depth);
        let mut b =
            if self.chance(25) { self.constant(scalar) } else { self.expression(scalar, depth) };
        let mut mode = Mode::Plain;
        match op {
            Add | Sub | Mul | Div
                if scalar.is_float()
                    && self.purpose == Purpose::Derivatives
                    && self.checks_overflow =>
            {
                mode = Mode::Fast
            }
            Min | Max if scalar.is_float() => b = self.avoiding(b, 0),
            Add | Sub | Mul if scalar.is_integer() && self.checks_overflow && self.chance(50) => {
                mode = Mode::Checked;
                if !self.takes_risk() {
                    a = self.builder.binary_with(And, a, 7);
                    a = self.builder.binary_with(Or, a, 8);
                    b = self.builder.binary_with(And, b, 7);
                }
            }
            Div | Rem if scalar.is_integer() => return Some(self.division(op, a, b)),
            _ => {}
        }
        Some(self.at_new_line().arithmetic(op, mode, a, b))
    }

    fn division(&mut self, op: BinaryOp, a: Value, b: Value) -> Value {
        if self.takes_risk() {
            return self.divide(op, a, b);
        }
        if self.chance(50) {
            let b = self.avoiding(b, 0);
            return self.divide(op, a, b);
        }
        // The lanes that skip the division hold a zero divisor.
        let is_nonzero = self.builder.compare_with(CompareOp::Ne, b, 0);
        self.branch(is_nonzero, |this, taken| vec![if taken { this.divide(op, a, b) } else { a }])
            [0]
    }

    pub(super) fn divide(&mut self, op: BinaryOp, a: Value, b: Value) -> Value {
        let is_nonzero = self.builder.compare_with(CompareOp::Ne, b, 0);
        self.check(is_nonzero, "zero divisor", &[]);
        let scalar = self.builder.values.scalar(a);
        if scalar.is_signed() {
            let not_least = self.builder.compare_with(CompareOp::Ne, a, scalar.min().as_i128());
            let not_minus_one = self.builder.compare_with(CompareOp::Ne, b, -1);
            let fits = self.builder.or(not_least, not_minus_one);
            self.check(fits, op.overflow_message(), &[]);
        }
        self.builder.binary(op, a, b)
    }

    fn unary(&mut self, (scalar, depth): Wanted) -> Option<Value> {
        use UnaryOp::*;
        let op = self.one_of(match scalar {
            _ if scalar.is_float() => &[Neg, Abs, Sqrt, Floor, Ceil, Trunc, Round],
            _ if scalar.is_signed() => &[Neg, Not],
            _ => &[Not],
        });
        let a = self.expression(scalar, depth);
        Some(self.builder.unary(op, a))
    }

    fn select(&mut self, (scalar, depth): Wanted) -> Option<Value> {
        let condition = self.expression(Scalar::Bool, depth);
        let [a, b] = [(); 2].map(|()| self.expression(scalar, depth));
        Some(self.builder.select(condition, a, b))
    }

    fn conditional(&mut self, (scalar, depth): Wanted) -> Option<Value> {
        let condition = self.expression(Scalar::Bool, depth);
        Some(self.branch(condition, |this, _| vec![this.expression(scalar, depth)])[0])
    }

    fn bitcast(&mut self, (scalar, depth): Wanted) -> Option<Value> {
        let from = match scalar {
            _ if self.purpose == Purpose::Derivatives => return None,
            Scalar::F32 => Scalar::U32,
            Scalar::F64 => Scalar::U64,
            Scalar::U32 => Scalar::F32,
            Scalar::U64 => Scalar::F64,
            _ => return None,
        };
        let mut value = self.expression(from, depth);
        if from.is_float() {
            let is_nan = self.builder.compare(CompareOp::Ne, value, value);
            let one = self.builder.number_like(value, 1);
            value = self.builder.select(is_nan, one, value);
        }
        Some(self.builder.bitcast(value, scalar))
    }

    fn mul_add(&mut self, (scalar, depth): Wanted) -> Option<Value> {
        scalar.is_float().then(|| {
            let args = [(); 3].map(|()| self.expression(scalar, depth));
            self.builder.value(Op::MulAdd, &args, scalar.into())
        })
    }

    fn comparison(&mut self, (scalar, depth): Wanted) -> Option<Value> {
        (scalar == Scalar::Bool).then(|| {
            let compared = self.scalar();
            let [a, b] = [(); 2].map(|()| self.expression(compared, depth));
            self.compare(a, b)
        })
    }

    pub(super) fn compare(&mut self, a: Value, b: Value) -> Value {
        use CompareOp::*;
        let op = self.one_of(&[Eq, Ne, Lt, Lt, Le, Le]);
        self.builder.compare(op, a, b)
    }

    fn overflows(&mut self, (scalar, depth): Wanted) -> Option<Value> {
        (scalar == Scalar::Bool).then(|| {
            let integer = self.integer_type();
            let op = self.one_of(&[BinaryOp::Add, BinaryOp::Sub, BinaryOp::Mul]);
            let [a, b] = [(); 2].map(|()| self.expression(integer, depth));
            self.builder.overflows(op, a, b)
        })
    }
}
