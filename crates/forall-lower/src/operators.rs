//! Rust's operators, with their panics.

use forall_ir::{BinaryOp, CompareOp, Mode, Scalar, UnaryOp, Value};

use crate::lowerer::{Lowered, Lowerer};
use crate::val::{Kind, Place, Val};
use crate::{Info, Kernel, Ty};
use forall_tree::{Comparison, Expr, InfoId, Operator};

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

fn is_users(ty: &Ty) -> bool {
    ty.adt().is_some_and(|adt| !adt.is_std)
}

impl Lowerer<'_, '_> {
    pub fn checks_overflow(&self) -> bool {
        self.activation.definition.checks_overflow
    }

    fn overload(&self, id: InfoId) -> Option<Kernel> {
        if let Info::Overload(kernel) = self.info(id) { Some(*kernel) } else { None }
    }

    pub fn unary_expr(&mut self, negates: bool, a: &'static Expr, overload: InfoId) -> Lowered {
        let a = self.expr(a)?;
        match self.overload(overload) {
            Some(kernel) => self.call_kernel(kernel, vec![a]),
            None => self
                .as_scalar(a)
                .map(|a| Val::Scalar(if negates { self.negate(a) } else { self.builder.not(a) })),
        }
    }

    pub fn binary_expr(
        &mut self,
        op: Operator,
        a: &'static Expr,
        b: &'static Expr,
        overload: InfoId,
    ) -> Lowered {
        let (a, b) = (self.expr(a)?, self.expr(b)?);
        if let Some(kernel) = self.overload(overload) {
            return self.call_kernel(kernel, vec![a, b]);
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
        let overload = self.overload(overload);
        let (place, value) = if overload.is_some()
            || is_call.is_some_and(|id| matches!(self.info(id), Info::Flag(true)))
        {
            (self.place_for(place, true)?, self.expr(value)?)
        } else {
            let value = self.expr(value)?;
            (self.place_for(place, true)?, value)
        };
        if let Some(kernel) = overload {
            return self.call_kernel(kernel, vec![Val::reference(place, true), value]).map(drop);
        }
        let (value, old) =
            (self.as_scalar(value)?, self.read(&place).and_then(|old| self.as_scalar(old))?);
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

    pub fn compare_expr(
        &mut self,
        op: Comparison,
        a: &'static Expr,
        b: &'static Expr,
        overload: InfoId,
    ) -> Lowered<Value> {
        let (a, b) = (self.expr(a)?, self.expr(b)?);
        let (a, b) = (self.dereferenced(a)?, self.dereferenced(b)?);
        if let Some(kernel) = self.overload(overload) {
            let outcome = self.call_kernel(kernel, vec![a.borrowed(), b.borrowed()])?;
            return self.overloaded_comparison(op, outcome);
        }
        let definition = self.activation.definition.clone();
        for side in [&a, &b] {
            self.require_structural(
                side,
                &definition.infos[overload],
                "comparison",
                "mark its `impl` with `#[kernel]`. An enum whose discriminants descend needs a written one",
            )?;
        }
        match op {
            Comparison::Eq => self.compare(CompareOp::Eq, a, b),
            Comparison::Ne if matches!(a, Val::Scalar(_)) => self.compare(CompareOp::Ne, a, b),
            Comparison::Ne => {
                self.compare(CompareOp::Eq, a, b).map(|equal| self.builder.not(equal))
            }
            Comparison::Lt => self.compare(CompareOp::Lt, a, b),
            Comparison::Le => self.compare(CompareOp::Le, a, b),
            Comparison::Gt => self.compare(CompareOp::Lt, b, a),
            Comparison::Ge => self.compare(CompareOp::Le, b, a),
        }
    }

    /// `outcome` is what `eq` or `partial_cmp` has returned.
    fn overloaded_comparison(&mut self, op: Comparison, outcome: Val) -> Lowered<Value> {
        let [less, equal, greater] = [0, 1, 2];
        let orders: &[usize] = match op {
            Comparison::Eq => return self.as_scalar(outcome),
            Comparison::Ne => return self.as_scalar(outcome).map(|equal| self.builder.not(equal)),
            Comparison::Lt => &[less],
            Comparison::Le => &[less, equal],
            Comparison::Gt => &[greater],
            Comparison::Ge => &[greater, equal],
        };
        let outcome = Place::Value(outcome);
        let is_ordered = self.is_variant(&outcome, 1)?;
        self.and_then(is_ordered, |this| {
            let (order, never) = (this.payload(&outcome, 1)?, this.builder.constant(false));
            orders.iter().try_fold(never, |any, &number| {
                this.is_variant(&order, number).map(|is| this.builder.or(any, is))
            })
        })
    }

    /// Refuses to compare or clone a user's type part by part, unless its own `impl` does just that.
    pub fn require_structural(
        &mut self,
        value: &Val,
        verdict: &Info,
        what: &str,
        remedy: &str,
    ) -> Lowered<()> {
        let has_users = self.has_users_type(value)
            // The verdict knows what is behind a reference.
            || matches!(verdict, Info::IsStructural(_)) && value.any(&|part| matches!(part, Val::Ref { .. }));
        if has_users && !matches!(verdict, Info::IsStructural(is_structural) if is_structural()) {
            return self.refuse(format!(
                "this {what} of a struct or an enum is not known to be the derived one: {remedy}"
            ));
        }
        Ok(())
    }

    fn has_users_type(&self, value: &Val) -> bool {
        value.any(&|part| match part {
            Val::Group(Kind::Struct(adt) | Kind::Enum(adt), _) => !adt.is_std,
            Val::Repeat(..) | Val::Stored(_) => {
                part.plain_type(&self.builder.values).is_some_and(|ty| ty.any(&is_users))
            }
            Val::Slice(slice) => slice.row.ty.any(&is_users),
            Val::Ref { place, .. } => self.may_hold_users_type(place),
            _ => false,
        })
    }

    fn may_hold_users_type(&self, place: &Place) -> bool {
        match place {
            Place::Value(value) => self.has_users_type(value),
            Place::Memory(memory) => memory.ty.any(&is_users),
            Place::Cell(_) => false,
            Place::Group(Kind::Struct(adt) | Kind::Enum(adt), _) if !adt.is_std => true,
            Place::Group(_, places) | Place::Choice(_, places) => {
                places.iter().any(|place| self.may_hold_users_type(place))
            }
            Place::Deferred(_) | Place::Pointer(_) => true,
        }
    }

    /// Aggregates compare lexicographically: the first parts that differ decide.
    pub fn compare(&mut self, op: CompareOp, a: Val, b: Val) -> Lowered<Value> {
        let is_sequence =
            |value: &Val| matches!(value, Val::Slice(_) | Val::Stored(_) | Val::Repeat(..));
        match (self.dereferenced(a)?, self.dereferenced(b)?) {
            (Val::Scalar(a), Val::Scalar(b)) => Ok(self.builder.compare(op, a, b)),
            // The variants differ, and have decided.
            (Val::Absent, _) | (_, Val::Absent) => Ok(self.builder.constant(op != CompareOp::Lt)),
            (Val::Group(kind, a), Val::Group(_, b))
                if kind != Kind::Text || op == CompareOp::Eq =>
            {
                let a = if kind == Kind::Text { a[..crate::text::COMPARED].to_vec() } else { a };
                let b = if kind == Kind::Text { b[..crate::text::COMPARED].to_vec() } else { b };
                let (a_len, b_len) = (self.builder.index(a.len()), self.builder.index(b.len()));
                let mut outcome = self.builder.compare(op, a_len, b_len);
                let variant = matches!(kind, Kind::Enum(_))
                    .then(|| self.as_scalar(a[0].clone()))
                    .transpose()?;
                for (number, (a, b)) in a.into_iter().zip(b).enumerate().rev() {
                    let counts = match variant.filter(|_| number > 0) {
                        Some(variant) => {
                            self.builder.compare_with(CompareOp::Eq, variant, number as i128 - 1)
                        }
                        None => self.builder.constant(true),
                    };
                    outcome = self.compare_parts(op, counts, [a, b], outcome)?;
                }
                Ok(outcome)
            }
            (a, b) if op == CompareOp::Eq && (is_sequence(&a) || is_sequence(&b)) => {
                self.sequences_equal(Place::Value(a), Place::Value(b))
            }
            _ => self.refuse("a kernel cannot compare these values"),
        }
    }

    /// The outcome if these parts count and differ, and else `later`.
    fn compare_parts(
        &mut self,
        op: CompareOp,
        counts: Value,
        [a, b]: [Val; 2],
        later: Value,
    ) -> Lowered<Value> {
        // The payload of another variant may hold references to nothing.
        if [&a, &b].iter().any(|side| side.any(&|part| matches!(part, Val::Ref { .. })))
            && self.builder.outcome(counts).is_none()
        {
            return self.refuse(
                "a kernel cannot compare enums that hold references: use `copied`, or `match`",
            );
        }
        let equal = self.compare(CompareOp::Eq, a.clone(), b.clone())?;
        let decided = if op == CompareOp::Eq {
            self.builder.constant(false)
        } else {
            self.compare(op, a, b)?
        };
        let outcome = self.builder.select(equal, later, decided);
        Ok(self.builder.select(counts, outcome, later))
    }

    fn sequences_equal(&mut self, a: Place, b: Place) -> Lowered<Value> {
        let [len, other] = [&a, &b].map(|side| self.sequence_len(side).expect("a sequence"));
        let same_len = self.builder.compare(CompareOp::Eq, len, other);
        self.and_then(same_len, |this| {
            let all = this.builder.variable("a comparison", forall_ir::Type::BOOL);
            this.builder.set(all, same_len);
            this.count_up(len, false, &mut |this, index| {
                let [a, b] = [&a, &b]
                    .map(|side| this.item(side.clone(), index).and_then(|item| this.read(&item)));
                let (equal, so_far) = (this.compare(CompareOp::Eq, a?, b?)?, this.builder.get(all));
                let both = this.builder.and(so_far, equal);
                this.builder.set(all, both);
                Ok(())
            })?;
            Ok(this.builder.get(all))
        })
    }
}
