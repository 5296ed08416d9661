//! Expressions, in Rust's order of evaluation.

use forall_ir::{Constant, Op, Scalar, Value};

use crate::builtins::library_function;
use crate::lowerer::{Lowered, Lowerer, Stop};
use crate::strings::CHAR;
use crate::val::{Kind, Place, Val};
use crate::{Hosted, Info, Ty, text};
use forall_tree::{Expr, InfoId, LocalId};

impl Lowerer<'_, '_> {
    fn at<T>(&mut self, line: u32, column: u32, lower: impl FnOnce(&mut Self) -> T) -> T {
        let outer =
            std::mem::replace(&mut self.builder.loc, self.activation.location(line, column));
        let lowered = lower(self);
        self.builder.loc = outer;
        lowered
    }

    pub fn exprs(&mut self, exprs: &'static [Expr]) -> Lowered<Vec<Val>> {
        exprs.iter().map(|expr| self.expr(expr)).collect()
    }

    /// A number or a `bool`, perhaps behind references.
    pub fn scalar(&mut self, expr: &'static Expr) -> Lowered<Value> {
        let value = self.expr(expr)?;
        self.as_scalar(value)
    }

    /// Whether it is a number or a `bool`, perhaps behind references.
    pub fn is_scalar(&mut self, value: &Val) -> Lowered<bool> {
        let place = self.autoderef(Place::Value(value.clone()))?;
        Ok(self.aggregate(&place).is_none() && matches!(self.read(&place)?, Val::Scalar(_)))
    }

    pub fn as_scalar(&mut self, value: Val) -> Lowered<Value> {
        match self.dereferenced(value)? {
            Val::Scalar(value) => Ok(value),
            _ => self.refuse(
                "this operation takes numbers and `bool`s, a type whose `impl` of it is marked `#[kernel]`, \
                 or one that is known to be a `Value` here",
            ),
        }
    }

    pub fn expr(&mut self, expr: &'static Expr) -> Lowered {
        match expr {
            Expr::At(line, column, inner) => self.at(*line, *column, |this| this.expr(inner)),
            _ => self.counted_expression(|this| this.unlocated_expr(expr)),
        }
    }

    fn unlocated_expr(&mut self, expr: &'static Expr) -> Lowered {
        match expr {
            _ if expr.is_place() => self.place(expr).and_then(|place| self.read(&place)),
            Expr::Borrow { place, mutable } => {
                self.place_for(place, *mutable).map(|place| Val::reference(place, *mutable))
            }

            Expr::Negate(a, overload) | Expr::Not(a, overload) => {
                self.unary_expr(matches!(expr, Expr::Negate(..)), a, *overload)
            }
            Expr::Binary(op, a, b, overload) => self.binary_expr(*op, a, b, *overload),
            Expr::Compare(op, a, b, overload) => {
                self.compare_expr(*op, a, b, *overload).map(Val::Scalar)
            }
            Expr::Cast(a, ty) => self.cast(a, *ty),

            Expr::Block(statements, value) => {
                self.statements(statements)?;
                self.expr(value)
            }
            Expr::Labelled(target, body) => self.labelled(*target, |this| this.expr(body)),
            Expr::If(condition, then, otherwise) => self.branch(condition, then, otherwise),
            Expr::Loop(each) => self.endless_loop(each),
            Expr::Jump(target, value) => {
                self.expr(value).and_then(|value| self.jump(*target, value))
            }
            Expr::Try(value) => self.question_mark(value),
            Expr::Unreachable => Err(Stop::Diverged),

            Expr::Function(callee) => Ok(self.function(*callee)),
            Expr::Closure(closure) => self.closure(closure),
            Expr::Call(callee, args) => self.call_expr(callee, args),
            Expr::Method(name, callee, args) => self.method(name, *callee, args),
            Expr::Derivative(name, callee, args) => self.derivative_expr(name, callee, args),
            Expr::Host(info, args) => self.host_call(*info, args),
            Expr::Format(format, args) => self.formatted(*format, args),
            Expr::Panic(template, format, args) => self.panic(template, *format, args),

            Expr::Let(..)
            | Expr::LetElse(..)
            | Expr::Alias(..)
            | Expr::Assign(..)
            | Expr::Update { .. }
            | Expr::When(..)
            | Expr::While(..)
            | Expr::For { .. }
            | Expr::Print(..) => self.statement(expr).map(|()| Val::UNIT),
            _ => self.new_value(expr),
        }
    }

    /// An expression of type `()`.
    fn statement(&mut self, expr: &'static Expr) -> Lowered<()> {
        match expr {
            Expr::Let(pattern, None) => self.declare_unassigned(pattern),
            Expr::Let(pattern, Some(value)) => self.declare_local(pattern, value, None)?,
            Expr::LetElse(pattern, value, otherwise) => {
                self.declare_local(pattern, value, Some(otherwise))?
            }
            Expr::Alias(local, value, written) => {
                self.activation.locals[*local] = Some(self.place_for(value, *written)?)
            }
            Expr::Assign(place, value) => {
                let value = self.expr(value)?;
                let place = self.place_for(place, true)?;
                self.write(&place, value)?;
            }
            Expr::Update { op, place, value, overload, is_call } => {
                self.update(*op, [place, value], *overload, *is_call)?
            }
            Expr::When(pattern, value, body) => self.when_matching(pattern, value, body)?,
            Expr::While(each, condition) => self.while_loop(each, condition)?,
            Expr::For { each, pattern, items, leaves } => {
                self.for_loop(each, pattern, items, *leaves)?
            }
            Expr::Print(template, format, args) => {
                let (message, shown) = self.message(template, *format, args)?;
                self.builder.effect(Op::Print(message), &shown);
            }
            _ => unreachable!("not a statement"),
        }
        Ok(())
    }

    /// A literal, a constant or an aggregate.
    fn new_value(&mut self, expr: &'static Expr) -> Lowered {
        let definition = self.activation.definition.clone();
        Ok(match expr {
            Expr::Bool(value) => Val::Scalar(self.builder.constant(*value)),
            Expr::IsDebugBuild => Val::Scalar(self.builder.constant(definition.is_debug_build)),
            Expr::Number(digits, ty) => {
                Val::Scalar(self.number(digits, self.scalar_type(self.info(*ty))?))
            }
            Expr::Text(value) => Val::scalars(
                Kind::Text,
                text::words_of(value).map(|word| self.builder.index(word as usize)),
            ),
            Expr::Constant(id) if let Info::Constant(ty, literal) = &definition.infos[*id] => {
                self.constant(ty, literal)?
            }
            &Expr::Constant(id) => self.native(move |this, fields| match &definition.infos[id] {
                Info::Constructor(path, ty) => this.constructed(path, ty, fields),
                _ => unreachable!("rustc has required a constant or a constructor"),
            }),
            Expr::Tuple(parts) => Val::Group(Kind::Tuple, self.exprs(parts)?),
            Expr::List(parts) => Val::Group(Kind::List, self.exprs(parts)?),
            Expr::Repeat(element, len) if let Info::Len(len) = definition.infos[*len] => {
                let element = self.expr(element)?;
                match element.plain_type(&self.builder.values) {
                    Some(ty) if !Ty::List(Box::new(ty.clone()), len).is_small() => {
                        Val::Repeat(Box::new(element), len)
                    }
                    _ => {
                        self.count(len, Default::default())?;
                        Val::Group(Kind::List, vec![element; len])
                    }
                }
            }
            Expr::RepeatedVector(element, len, clone) => {
                let element = self.expr(element)?;
                let len = self.scalar(len)?;
                self.repeated_vector(element, len, &definition.infos[*clone])?
            }
            Expr::ListedVector(elements, ty) => {
                let elements = self.exprs(elements)?;
                self.listed_vector(elements, &definition.infos[*ty])?
            }
            Expr::Forall(space, callee) => {
                if !matches!(self.info(*callee), Info::Function { path, .. } if library_function(path) == Some("forall"))
                {
                    return self.refuse("this `forall` is not the one from the `forall` crate");
                }
                self.expr(space).and_then(|space| self.parallel_iterator(space))?
            }
            Expr::Range { start, end, inclusive } => {
                let bounds = [start, end]
                    .into_iter()
                    .map(|bound| bound.as_ref().map_or(Ok(Val::Absent), |bound| self.expr(bound)));
                Val::Group(Kind::Range { inclusive: *inclusive }, bounds.collect::<Lowered<_>>()?)
            }
            Expr::Construct { function, ty, args } => self.construct_tuple(*function, *ty, args)?,
            Expr::Struct { name, ty, fields, rest } => {
                self.construct_struct(name, *ty, fields, rest.as_deref())?
            }
            _ => unreachable!("the macro records the right info for each expression"),
        })
    }

    pub fn place(&mut self, expr: &'static Expr) -> Lowered<Place> {
        self.place_for(expr, false)
    }

    /// A value that is no place becomes a temporary, which needs room only if it is `written`.
    pub fn place_for(&mut self, expr: &'static Expr, written: bool) -> Lowered<Place> {
        let place = self.unnamed_place(expr, written)?;
        self.name_array(expr, &place);
        Ok(place)
    }

    fn unnamed_place(&mut self, expr: &'static Expr, written: bool) -> Lowered<Place> {
        match expr {
            Expr::At(line, column, inner) if inner.is_place() => {
                self.at(*line, *column, |this| this.place_for(inner, written))
            }
            Expr::Local(local) => Ok(self.bound_local(*local)),
            Expr::Namesake(id) if let &Info::Local(local) = self.info(*id) => {
                Ok(self.bound_local(local))
            }
            Expr::UnlessHidden(id, local) => match self.info(*id) {
                Info::Local(_) => self.place_for(local, written),
                _ => self
                    .refuse("a `use` hides the variable of this name here: rename one of the two"),
            },
            Expr::Deref(reference) => {
                self.place(reference).and_then(|reference| self.dereference(&reference))
            }
            Expr::Field(base, name) => {
                let base = self.base(base, written)?;
                let number = match self.aggregate(&base) {
                    Some((Kind::Tuple, _)) => name.parse().ok(),
                    Some((Kind::Struct(adt), _)) if adt.is_hosted() => Some(0),
                    Some((Kind::Struct(adt), _)) => {
                        adt.variants[0].fields.iter().position(|field| *field == name)
                    }
                    Some((Kind::Range { .. }, _)) => Some(usize::from(name == "end")),
                    _ => None,
                };
                match number {
                    Some(number) => self.part(base, number),
                    None => self.mirrored_field(base, name, written),
                }
            }
            Expr::Index(base, index, overloads, [line, column]) => {
                let base = self.base(base, written)?;
                let index = self.expr(index)?;
                let is_element =
                    matches!(index, Val::Scalar(_)) && self.sequence_len(&base).is_some();
                if is_element {
                    return self.index(base, index);
                }
                self.at(*line, *column, |this| {
                    this.overloaded_index(base, index, *overloads, written)
                })
            }
            _ => match self.expr(expr)? {
                value @ Val::Ref { .. } => Ok(Place::Value(value)),
                value if written => self.variable("a temporary", value),
                value => Ok(Place::Value(value)),
            },
        }
    }

    fn bound_local(&self, local: LocalId) -> Place {
        self.activation.locals[local].clone().expect("a local is bound before it is used")
    }

    /// What a field, an index or a method applies to.
    pub fn base(&mut self, expr: &'static Expr, written: bool) -> Lowered<Place> {
        self.place_for(expr, written).and_then(|place| self.autoderef(place))
    }

    /// `*place`. A `Vec` stands for its slice, a `&str` for its text, and a mirror for what its type derefs to.
    pub fn dereference(&mut self, place: &Place) -> Lowered<Place> {
        if let Some((target, _)) = self.referent(place)? {
            return Ok(target);
        }
        let place = self.settled(place.clone())?;
        match self.hosted(&place)? {
            Some((Hosted::Object, _)) => return Err(self.behind_arc()),
            // A reference to a `dyn Fn`, or a `Box` of one, has come as the function itself.
            Some(_) => return Ok(place),
            None => {}
        }
        if self.is_mirrored(&place) {
            return Ok(place);
        }
        match self.read(&place)? {
            value @ (Val::Slice(_) | Val::Group(Kind::Text, _)) => Ok(Place::Value(value)),
            _ => self.refuse("a kernel can only dereference references"),
        }
    }

    fn cast(&mut self, a: &'static Expr, ty: InfoId) -> Lowered {
        let a = self.expr(a)?;
        let makes_char = matches!(self.info(ty), Info::Type(ty, _) if ty.is_char());
        let to = if makes_char { Scalar::U32 } else { self.scalar_type(self.info(ty))? };
        let number = match a {
            Val::Group(Kind::Enum(adt), parts) => self
                .as_scalar(parts[0].clone())
                .map(|variant| self.discriminant(adt, variant, to))?,
            Val::Group(Kind::Struct(adt), code) if *adt == CHAR => {
                self.as_scalar(code[0].clone()).map(|code| self.builder.cast(code, to))?
            }
            a => self.as_scalar(a).map(|a| self.builder.cast(a, to))?,
        };
        Ok(if makes_char {
            Val::scalars(Kind::Struct(&CHAR), [number])
        } else {
            Val::Scalar(number)
        })
    }

    pub fn number(&mut self, digits: &str, scalar: Scalar) -> Value {
        let constant = match (scalar, digits.strip_prefix('-')) {
            (Scalar::F32, _) => digits.parse::<f32>().ok().map(Constant::from),
            (Scalar::F64, _) => digits.parse::<f64>().ok().map(Constant::from),
            (_, Some(size)) => {
                size.parse().ok().map(|size: u128| Constant::from_bits(scalar, size.wrapping_neg()))
            }
            (_, None) => digits.parse().ok().map(|bits| Constant::from_bits(scalar, bits)),
        };
        // In a polymorphic kernel, a float's literal may stand for an integer.
        let whole = || digits.parse().ok().map(|float: f64| Constant::of(scalar, float as i128));
        self.builder.constant(constant.or_else(whole).expect("rustc has accepted the literal"))
    }
}
