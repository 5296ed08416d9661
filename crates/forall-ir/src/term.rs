//! Builds arithmetic with Rust's operators, for passes that spell out a formula or a routine.

use std::cell::RefCell;
use std::ops;

use crate::{BinaryOp, Builder, CompareOp, Constant, Op, Region, Scalar, Type, UnaryOp, Value};

pub struct Terms<'b>(RefCell<&'b mut Builder>);

/// A value. Integer operators wrap.
#[derive(Clone, Copy)]
pub struct Term<'t> {
    pub terms: &'t Terms<'t>,
    pub value: Value,
}

/// A term, or a number that takes the type of the other operand.
pub trait Operand<'t> {
    fn like(self, other: Term<'t>) -> Term<'t>;
}

impl<'t> Operand<'t> for Term<'t> {
    fn like(self, _: Self) -> Self {
        self
    }
}

impl<'t> Operand<'t> for i128 {
    fn like(self, other: Term<'t>) -> Term<'t> {
        other.terms.build(|builder| builder.number_like(other.value, self))
    }
}

impl<'t> Operand<'t> for f64 {
    fn like(self, other: Term<'t>) -> Term<'t> {
        let number = Constant::float(other.scalar(), self);
        other
            .terms
            .build(|builder| builder.values.intern(builder.values.ty(other.value).clone(), number))
    }
}

impl<'t> Terms<'t> {
    pub fn new(builder: &'t mut Builder) -> Self {
        Self(RefCell::new(builder))
    }

    /// `build` must use no term.
    pub fn with<R>(&self, build: impl FnOnce(&mut Builder) -> R) -> R {
        build(&mut self.0.borrow_mut())
    }

    pub fn of(&'t self, value: Value) -> Term<'t> {
        Term { terms: self, value }
    }

    pub fn build(&'t self, build: impl FnOnce(&mut Builder) -> Value) -> Term<'t> {
        self.of(self.with(build))
    }

    pub fn constant(&'t self, constant: impl Into<Constant>) -> Term<'t> {
        self.build(|builder| builder.constant(constant))
    }

    pub fn number(&'t self, scalar: Scalar, number: i128) -> Term<'t> {
        self.constant(Constant::of(scalar, number))
    }

    pub fn value(&'t self, op: Op, args: &[Term], result: impl Into<Type>) -> Term<'t> {
        let args: Vec<Value> = args.iter().map(|arg| arg.value).collect();
        self.build(|builder| builder.value(op, &args, result.into()))
    }

    pub fn effect(&self, op: Op, args: &[Term]) {
        let args: Vec<Value> = args.iter().map(|arg| arg.value).collect();
        self.with(|builder| builder.effect(op, &args));
    }

    fn region(&self, build: impl FnOnce() -> Vec<Value>) -> Region {
        self.with(|builder| builder.open(&[]));
        let yields = build();
        self.with(|builder| builder.close(&yields))
    }

    fn block(&self, build: impl FnOnce()) -> Region {
        self.region(|| {
            build();
            Vec::new()
        })
    }

    pub fn when(&self, condition: Term, then: impl FnOnce()) {
        self.either(condition, then, || ());
    }

    pub fn either(&self, condition: Term, then: impl FnOnce(), otherwise: impl FnOnce()) {
        let (then, otherwise) = (self.block(then), self.block(otherwise));
        self.with(|builder| builder.branch(condition.value, then, otherwise));
    }

    /// A `While` that keeps its state in variables.
    pub fn repeat(&self, test: impl FnOnce() -> Term<'t>, body: impl FnOnce()) {
        let regions = vec![self.region(|| vec![test().value]), self.block(body)];
        self.with(|builder| builder.append(Op::While, &[], regions, &[]));
    }
}

impl<'t> Term<'t> {
    pub fn scalar(self) -> Scalar {
        self.terms.with(|builder| builder.values.scalar(self.value))
    }

    pub fn constant(self) -> Option<Constant> {
        self.terms.with(|builder| builder.values.constant(self.value))
    }

    pub fn unary(self, op: UnaryOp) -> Self {
        self.terms.build(|builder| builder.unary(op, self.value))
    }

    /// `And` also takes floats, and works on their bits.
    pub fn binary(self, op: BinaryOp, other: impl Operand<'t>) -> Self {
        let other = other.like(self);
        if op == BinaryOp::And && self.scalar().is_float() {
            return (self.bits() & other.bits()).read_as(self.scalar());
        }
        self.terms.build(|builder| builder.binary(op, self.value, other.value))
    }

    pub fn compare(self, op: CompareOp, other: impl Operand<'t>) -> Self {
        let other = other.like(self);
        self.terms.build(|builder| builder.compare(op, self.value, other.value))
    }

    pub fn eq(self, other: impl Operand<'t>) -> Self {
        self.compare(CompareOp::Eq, other)
    }

    pub fn ne(self, other: impl Operand<'t>) -> Self {
        self.compare(CompareOp::Ne, other)
    }

    pub fn lt(self, other: impl Operand<'t>) -> Self {
        self.compare(CompareOp::Lt, other)
    }

    pub fn gt(self, other: impl Operand<'t>) -> Self {
        other.like(self).lt(self)
    }

    pub fn ge(self, other: impl Operand<'t>) -> Self {
        other.like(self).compare(CompareOp::Le, self)
    }

    pub fn abs(self) -> Self {
        self.unary(UnaryOp::Abs)
    }

    pub fn is_finite(self) -> Self {
        self.abs().lt(f64::INFINITY)
    }

    /// `self` if the condition holds, else `other`.
    pub fn or_else(self, condition: Self, other: impl Operand<'t>) -> Self {
        let other = other.like(self);
        self.terms.build(|builder| builder.select(condition.value, self.value, other.value))
    }

    /// `other` if the condition holds, else `self`.
    pub fn unless(self, condition: Self, other: impl Operand<'t>) -> Self {
        other.like(self).or_else(condition, self)
    }

    pub fn cast(self, to: Scalar) -> Self {
        self.terms.build(|builder| builder.cast(self.value, to))
    }

    /// The unsigned integer of the same bytes.
    pub fn bits(self) -> Self {
        let scalar = self.scalar();
        if scalar.is_float() {
            self.terms.build(|builder| builder.bitcast(self.value, scalar.unsigned()))
        } else {
            self.cast(scalar.unsigned())
        }
    }

    /// What the low bits of an integer are as a `scalar`.
    pub fn read_as(self, scalar: Scalar) -> Self {
        match scalar {
            Scalar::Bool => (self & 1).ne(0),
            _ if scalar.is_float() => {
                let bits = self.cast(scalar.unsigned());
                self.terms.build(|builder| builder.bitcast(bits.value, scalar))
            }
            _ => self.cast(scalar),
        }
    }

    /// Its bits in pieces of the unsigned type `word`, the lowest first.
    pub fn words(self, word: Scalar) -> Vec<Self> {
        let bits = self.bits();
        let shifts = (0..bits.scalar().bits()).step_by(word.bits() as usize);
        shifts.map(|shift| (bits >> i128::from(shift)).cast(word)).collect()
    }

    /// Undoes `words`.
    pub fn from_words(words: &[Self], scalar: Scalar) -> Self {
        let shifts = (0..).step_by(words[0].scalar().bits() as usize);
        let placed = words
            .iter()
            .zip(shifts)
            .map(|(word, shift): (_, i128)| word.cast(scalar.unsigned()) << shift);
        placed.reduce(|a, b| a | b).expect("a word").read_as(scalar)
    }

    /// A variable that starts with this value.
    pub fn variable(self) -> Self {
        self.terms.build(|builder| builder.variable_of(self.value))
    }

    pub fn get(self) -> Self {
        self.terms.build(|builder| builder.get(self.value))
    }

    pub fn set(self, value: Self) {
        self.terms.with(|builder| builder.set(self.value, value.value));
    }
}

macro_rules! operators {
    ($($name:ident $method:ident $op:ident),*) => {$(
        impl<'t, O: Operand<'t>> ops::$name<O> for Term<'t> {
            type Output = Self;

            fn $method(self, other: O) -> Self {
                self.binary(BinaryOp::$op, other)
            }
        }
    )*};
}

operators!(Add add Add, Sub sub Sub, Mul mul Mul, Div div Div, Rem rem Rem, Shl shl Shl, Shr shr Shr);
operators!(BitAnd bitand And, BitOr bitor Or, BitXor bitxor Xor);

impl ops::Not for Term<'_> {
    type Output = Self;

    fn not(self) -> Self {
        self.unary(UnaryOp::Not)
    }
}

impl ops::Neg for Term<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        if self.scalar().is_float() { self.unary(UnaryOp::Neg) } else { 0.like(self) - self }
    }
}

impl<'t> Terms<'t> {
    /// A `u32` that looks random, from some integers. Each one counts by its low 32 bits.
    pub fn hash(&'t self, parts: &[Term<'t>]) -> Term<'t> {
        parts.iter().fold(self.number(Scalar::U32, 0x2545_f491), |hash, part| {
            // Odd multipliers and shifts that fold the high bits down are both one to one.
            let hash = (hash + part.cast(Scalar::U32)) * 0x2c1b_3c6d;
            let hash = (hash ^ hash >> 15) * 0x297a_2d39;
            (hash ^ hash >> 14) * 0x4cf5_ad43
        })
    }
}
