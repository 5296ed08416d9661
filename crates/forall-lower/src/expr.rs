//! Expressions, in Rust's order of evaluation.

use forall_ir::{Constant, Message, Scalar, Value};

use crate::lowerer::{Lowered, Lowerer, Stop};
use crate::tree::{BinaryOp, Expr, InfoId};
use crate::val::{Kind, Place, Val};
use crate::{Info, Literal, SMALL_AGGREGATE, Ty};

impl Expr {
    fn is_place(&self) -> bool {
        match self {
            Self::At(_, _, inner) => inner.is_place(),
            Self::Local(_) | Self::Field(..) | Self::Index(..) | Self::Deref(_) => true,
            _ => false,
        }
    }
}

impl Lowerer<'_, '_> {
    fn at<T>(&mut self, line: u32, column: u32, lower: impl FnOnce(&mut Self) -> T) -> T {
        let outer =
            std::mem::replace(&mut self.builder.loc, self.activation.location(line, column));
        let lowered = lower(self);
        self.builder.loc = outer;
        lowered
    }

    pub fn exprs(&mut self, exprs: &[Expr]) -> Lowered<Vec<Val>> {
        exprs.iter().map(|expr| self.expr(expr)).collect()
    }

    /// A number or a `bool`, perhaps behind references.
    pub fn scalar(&mut self, expr: &Expr) -> Lowered<Value> {
        let value = self.expr(expr)?;
        self.as_scalar(value)
    }

    pub fn as_scalar(&mut self, value: Val) -> Lowered<Value> {
        match self.dereferenced(value)? {
            Val::Scalar(value) => Ok(value),
            _ => self.refuse("in a kernel, this operation takes only numbers and `bool`s"),
        }
    }

    pub fn expr(&mut self, expr: &Expr) -> Lowered {
        let scalar = |value: Lowered<Value>| value.map(Val::Scalar);
        let unit = |done: Lowered<()>| done.map(|()| Val::UNIT);
        match *expr {
            Expr::At(line, column, inner) => self.at(line, column, |this| this.expr(inner)),
            Expr::Bool(value) => Ok(Val::Scalar(self.builder.constant(value))),
            Expr::Number(digits, ty) => scalar(self.number(digits, ty)),
            Expr::Constant(id) => self.constant(id),
            Expr::Local(_) | Expr::Field(..) | Expr::Index(..) | Expr::Deref(_) => {
                self.place(expr).and_then(|place| self.read(&place))
            }
            Expr::Borrow { place, mutable } => {
                Ok(Val::reference(self.place_for(place, mutable)?, mutable))
            }

            Expr::Negate(a) => scalar(self.scalar(a).map(|a| self.negate(a))),
            Expr::Not(a) => scalar(self.scalar(a).map(|a| self.builder.not(a))),
            Expr::Binary(op, a, b) => scalar(self.binary_expr(op, a, b)),
            Expr::Compare(op, a, b) => scalar(self.compare_expr(op, a, b)),
            Expr::Cast(a, ty) => scalar(self.cast(a, ty)),

            Expr::Tuple(parts) => Ok(Val::Group(Kind::Tuple, self.exprs(parts)?)),
            Expr::List(parts) => Ok(Val::Group(Kind::List, self.exprs(parts)?)),
            Expr::Repeat(element, len) => self.repeat(element, len),
            Expr::Range { start, end, inclusive } => {
                Ok(Val::Group(Kind::Range { inclusive }, vec![self.expr(start)?, self.expr(end)?]))
            }

            Expr::Let(ref pattern, None) => {
                self.declare_unassigned(pattern);
                Ok(Val::UNIT)
            }
            Expr::Let(ref pattern, Some(init)) if init.is_place() => {
                unit(self.place(init).and_then(|place| self.bind(pattern, place, None)))
            }
            Expr::Let(ref pattern, Some(init)) => {
                unit(self.expr(init).and_then(|value| self.bind_value(pattern, value)))
            }
            Expr::Assign(place, value) => unit(self.assign(place, value)),
            Expr::Update(op, place, value, is_call) => unit(self.update(op, place, value, is_call)),

            Expr::Block(statements, value) => {
                statements.iter().try_for_each(|statement| self.expr(statement).map(drop))?;
                self.expr(value)
            }
            Expr::Labelled(target, body) => self.labelled(target, |this| this.expr(body)),
            Expr::If(condition, then, otherwise) => self.branch(condition, then, otherwise),
            Expr::While(ref each, condition) => unit(self.while_loop(each, condition)),
            Expr::Loop(ref each) => self.endless_loop(each),
            Expr::For { ref each, ref pattern, range, leaves } => {
                unit(self.for_loop(each, pattern, range, leaves))
            }
            Expr::Forall { ref each, ref pattern, space, callee } => {
                unit(self.parallel_loop(each, pattern, space, callee))
            }
            Expr::Jump(target, value) => self.jump(target, value),

            Expr::Call(callee, args) => self.call(callee, args),
            Expr::Method(name, args, result) => self.method(name, args, result),
            Expr::Panic(template, format, args) => self.panic(template, format, args),
        }
    }

    pub fn place(&mut self, expr: &Expr) -> Lowered<Place> {
        self.place_for(expr, false)
    }

    /// A value that is no place becomes a temporary, which needs room only if it is `written`.
    fn place_for(&mut self, expr: &Expr, written: bool) -> Lowered<Place> {
        match *expr {
            Expr::At(line, column, inner) if inner.is_place() => {
                self.at(line, column, |this| this.place_for(inner, written))
            }
            Expr::Local(local) => Ok(self.activation.locals[local]
                .clone()
                .expect("a local is bound before it is used")),
            Expr::Deref(reference) => {
                let reference = self.place(reference)?;
                self.referent(&reference)?
                    .map(|(target, _)| target)
                    .ok_or_else(|| self.refusal("a kernel can only dereference references"))
            }
            Expr::Field(base, name) => {
                let base = self.place_for(base, written)?;
                let base = self.autoderef(base)?;
                match (self.aggregate(&base), name, name.parse()) {
                    (Some((Kind::Tuple, _)), _, Ok(number)) => self.part(base, number),
                    (Some((Kind::Range { .. }, _)), "start" | "end", _) => {
                        self.part(base, usize::from(name == "end"))
                    }
                    _ => self.refuse(format!("a kernel cannot use the field `{name}`")),
                }
            }
            Expr::Index(base, index) => {
                let base = self.place_for(base, written)?;
                let base = self.autoderef(base)?;
                let index = self.expr(index)?;
                self.index(base, index)
            }
            _ => {
                let value = self.expr(expr)?;
                if written { self.variable("a temporary", value) } else { Ok(Place::Value(value)) }
            }
        }
    }

    fn assign(&mut self, place: &Expr, value: &Expr) -> Lowered<()> {
        let value = self.expr(value)?;
        let place = self.place_for(place, true)?;
        self.write(&place, value)
    }

    /// Rust evaluates the right side first for primitives, and the left for a call of `AddAssign`.
    fn update(
        &mut self,
        op: BinaryOp,
        place: &Expr,
        value: &Expr,
        is_call: Option<InfoId>,
    ) -> Lowered<()> {
        let (place, value) = if is_call.is_some_and(|id| matches!(self.info(id), Info::Flag(true)))
        {
            (self.place_for(place, true)?, self.scalar(value)?)
        } else {
            let value = self.scalar(value)?;
            (self.place_for(place, true)?, value)
        };
        let old = self.read(&place).and_then(|old| self.as_scalar(old))?;
        let new = self.binary(op, old, value);
        self.write(&place, Val::Scalar(new))
    }

    fn binary_expr(&mut self, op: BinaryOp, a: &Expr, b: &Expr) -> Lowered<Value> {
        let (a, b) = (self.scalar(a)?, self.scalar(b)?);
        Ok(self.binary(op, a, b))
    }

    fn cast(&mut self, a: &Expr, ty: InfoId) -> Lowered<Value> {
        let (a, to) = (self.scalar(a)?, self.scalar_type(self.info(ty))?);
        Ok(self.builder.cast(a, to))
    }

    fn number(&mut self, digits: &str, ty: InfoId) -> Lowered<Value> {
        let scalar = self.scalar_type(self.info(ty))?;
        let constant = match (scalar, digits.strip_prefix('-')) {
            (Scalar::F32, _) => digits.parse::<f32>().ok().map(Constant::from),
            (Scalar::F64, _) => digits.parse::<f64>().ok().map(Constant::from),
            (_, Some(size)) => {
                size.parse().ok().map(|size: u128| Constant::from_bits(scalar, size.wrapping_neg()))
            }
            (_, None) => digits.parse().ok().map(|bits| Constant::from_bits(scalar, bits)),
        };
        Ok(self.builder.constant(constant.expect("rustc has accepted the literal")))
    }

    fn constant(&mut self, id: InfoId) -> Lowered {
        let definition = self.activation.definition.clone();
        let Info::Constant(literal) = &definition.infos[id] else {
            unreachable!("the macro records a constant here");
        };
        let value = self.literal(literal);
        match value.plain_type(&self.builder.values) {
            Some(ty @ Ty::List(..)) if !ty.is_small() => self.spill(value).map(Val::Stored),
            _ => Ok(value),
        }
    }

    fn literal(&mut self, literal: &Literal) -> Val {
        let (kind, parts) = match literal {
            Literal::Scalar(constant) => return Val::Scalar(self.builder.constant(*constant)),
            Literal::Ref(target) => {
                return Val::reference(Place::Value(self.literal(target)), false);
            }
            Literal::Tuple(parts) => (Kind::Tuple, &parts[..]),
            Literal::List(parts) => (Kind::List, &parts[..]),
            Literal::Range(parts) => (Kind::Range { inclusive: false }, &parts[..]),
            Literal::Domain(parts) => (Kind::Domain, &parts[..]),
        };
        Val::Group(kind, parts.iter().map(|part| self.literal(part)).collect())
    }

    fn repeat(&mut self, element: &Expr, len: InfoId) -> Lowered {
        let (element, &Info::Len(len)) = (self.expr(element)?, self.info(len)) else {
            unreachable!("the macro records a length here");
        };
        Ok(match element.plain_type(&self.builder.values) {
            Some(ty) if !Ty::List(Box::new(ty.clone()), len).is_small() => {
                Val::Repeat(Box::new(element), len)
            }
            _ => Val::Group(Kind::List, vec![element; len]),
        })
    }

    fn panic(&mut self, template: &'static str, format: InfoId, args: &[Expr]) -> Lowered {
        let mut shown = Vec::new();
        for arg in self.exprs(args)? {
            let Some(leaves) = self.dereferenced(arg)?.small_leaves() else {
                return self.refuse(format!(
                    "a message in a kernel can show numbers, `bool`s, domains, and tuples and arrays of up to {SMALL_AGGREGATE} of them"
                ));
            };
            shown.extend(leaves);
        }
        let &Info::Format(render) = self.info(format) else {
            unreachable!("the macro records a format here");
        };
        let never = self.builder.constant(false);
        self.builder.check(never, Message::new(template, render), &shown);
        Err(Stop::Diverged)
    }
}
