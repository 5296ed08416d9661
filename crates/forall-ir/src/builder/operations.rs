//! A method for each common operation, which works out the type of its result.

use super::Builder;
use crate::{
    BinaryOp, CompareOp, Constant, HalfOp, Message, Mode, Op, Scalar, Shared, Type, UnaryOp, Value,
};

impl Builder {
    pub fn constant(&mut self, constant: impl Into<Constant>) -> Value {
        let constant = constant.into();
        self.values.intern(constant.scalar().into(), constant)
    }

    pub fn index(&mut self, index: usize) -> Value {
        self.constant(index)
    }

    /// `number`, in the type of `like`.
    pub fn number_like(&mut self, like: Value, number: i128) -> Value {
        let constant = Constant::of(self.values.scalar(like), number);
        self.values.intern(self.values.ty(like).clone(), constant)
    }

    pub fn zero(&mut self, ty: &Type) -> Value {
        self.values.intern(ty.clone(), Constant::of(ty.scalar().unwrap_or(Scalar::U64), 0))
    }

    fn type_like(&self, like: Value, scalar: Scalar) -> Type {
        Type::with_lanes(scalar, self.values.ty(like).lanes())
    }

    pub fn unary(&mut self, op: UnaryOp, a: Value) -> Value {
        self.value(Op::Unary(op), &[a], self.values.ty(a).clone())
    }

    pub fn not(&mut self, a: Value) -> Value {
        self.unary(UnaryOp::Not, a)
    }

    pub fn arithmetic(&mut self, op: BinaryOp, mode: Mode, a: Value, b: Value) -> Value {
        self.value(Op::Binary(op, mode), &[a, b], self.values.ty(a).clone())
    }

    pub fn binary(&mut self, op: BinaryOp, a: Value, b: Value) -> Value {
        self.arithmetic(op, Mode::Plain, a, b)
    }

    pub fn binary_with(&mut self, op: BinaryOp, a: Value, number: i128) -> Value {
        let b = self.number_like(a, number);
        self.binary(op, a, b)
    }

    pub fn add(&mut self, a: Value, b: Value) -> Value {
        self.binary(BinaryOp::Add, a, b)
    }

    pub fn sub(&mut self, a: Value, b: Value) -> Value {
        self.binary(BinaryOp::Sub, a, b)
    }

    pub fn product(&mut self, counts: &[Value]) -> Value {
        let one = self.index(1);
        counts.iter().fold(one, |product, &factor| self.mul(product, factor))
    }

    pub fn mul(&mut self, a: Value, b: Value) -> Value {
        self.binary(BinaryOp::Mul, a, b)
    }

    /// `end - start`, or zero for an empty range.
    pub fn range_len(&mut self, start: Value, end: Value) -> Value {
        let end = self.binary(BinaryOp::Max, end, start);
        self.sub(end, start)
    }

    /// Of two conditions. Unlike `binary`, it is constant if either is false.
    pub fn and(&mut self, a: Value, b: Value) -> Value {
        let absorbing = [a, b].into_iter().find(|&part| self.outcome(part) == Some(false));
        absorbing.unwrap_or_else(|| self.binary(BinaryOp::And, a, b))
    }

    /// Of two conditions. Unlike `binary`, it is constant if either is true.
    pub fn or(&mut self, a: Value, b: Value) -> Value {
        let absorbing = [a, b].into_iter().find(|&part| self.outcome(part) == Some(true));
        absorbing.unwrap_or_else(|| self.binary(BinaryOp::Or, a, b))
    }

    pub fn all(&mut self, conditions: impl IntoIterator<Item = Value>) -> Value {
        conditions.into_iter().fold(self.constant(true), |all, holds| self.and(all, holds))
    }

    /// Whether a range is not empty.
    pub fn has_trips(&mut self, [start, end]: [Value; 2], inclusive: bool) -> Value {
        self.compare(if inclusive { CompareOp::Le } else { CompareOp::Lt }, start, end)
    }

    pub fn compare(&mut self, op: CompareOp, a: Value, b: Value) -> Value {
        self.value(Op::Compare(op), &[a, b], self.type_like(a, Scalar::Bool))
    }

    pub fn compare_with(&mut self, op: CompareOp, a: Value, number: i128) -> Value {
        let b = self.number_like(a, number);
        self.compare(op, a, b)
    }

    pub fn overflows(&mut self, op: BinaryOp, a: Value, b: Value) -> Value {
        self.value(Op::Overflows(op), &[a, b], self.type_like(a, Scalar::Bool))
    }

    pub fn select(&mut self, condition: Value, a: Value, b: Value) -> Value {
        self.value(Op::Select, &[condition, a, b], self.values.ty(a).clone())
    }

    pub fn cast(&mut self, a: Value, to: Scalar) -> Value {
        self.value(Op::Cast, &[a], self.type_like(a, to))
    }

    pub fn half(&mut self, op: HalfOp, a: Value) -> Value {
        self.value(Op::Half(op), &[a], self.type_like(a, op.signature()[1]))
    }

    pub fn bitcast(&mut self, a: Value, to: Scalar) -> Value {
        self.value(Op::Bitcast, &[a], self.type_like(a, to))
    }

    pub fn check(&mut self, condition: Value, message: Shared<Message>, args: &[Value]) {
        self.effect(Op::Check(message), &[&[condition], args].concat());
    }

    pub fn starts(&mut self, array: Value) -> Vec<Value> {
        let axes = 0..self.values.array(array).rank;
        axes.map(|axis| self.value(Op::Start(axis), &[array], Type::INDEX)).collect()
    }

    pub fn extents(&mut self, array: Value) -> Vec<Value> {
        let axes = 0..self.values.array(array).rank;
        axes.map(|axis| self.value(Op::Extent(axis), &[array], Type::INDEX)).collect()
    }

    /// The bound of each index of an access to `field`.
    pub fn index_bounds(&mut self, array: Value, field: usize) -> Vec<Value> {
        let mut bounds = self.extents(array);
        let inner = self.values.array(array).fields[field].inner.clone();
        bounds.extend(inner.iter().map(|axis| self.index(axis.len)));
        bounds
    }

    pub fn is_in_bounds(&mut self, indices: &[Value], bounds: &[Value]) -> Value {
        let each =
            indices.iter().zip(bounds).map(|(&at, &end)| self.compare(CompareOp::Lt, at, end));
        let each: Vec<Value> = each.collect();
        self.all(each)
    }

    pub fn element_count(&mut self, array: Value) -> Value {
        let extents = self.extents(array);
        self.product(&extents)
    }

    pub fn load(&mut self, array: Value, field: usize, indices: &[Value]) -> Value {
        let scalar = self.values.array(array).fields[field].scalar;
        self.value(Op::Load(field), &[&[array], indices].concat(), scalar.into())
    }

    pub fn store(&mut self, array: Value, field: usize, indices: &[Value], value: Value) {
        self.effect(Op::Store(field), &[&[array], indices, &[value]].concat());
    }

    pub fn variable(&mut self, name: &str, content: Type) -> Value {
        self.value(Op::Variable(name.into()), &[], Type::variable(content))
    }

    pub fn get(&mut self, variable: Value) -> Value {
        let content = self.values.ty(variable).content().expect("a variable").clone();
        self.value(Op::Get, &[variable], content)
    }

    /// `variable = variable op value`.
    pub fn update(&mut self, variable: Value, op: BinaryOp, mode: Mode, value: Value) {
        let old = self.get(variable);
        let new = self.arithmetic(op, mode, old, value);
        self.set(variable, new);
    }

    pub fn variable_of(&mut self, initial: Value) -> Value {
        let variable = self.variable("", self.values.ty(initial).clone());
        self.set(variable, initial);
        variable
    }

    pub fn set(&mut self, variable: Value, value: Value) {
        self.effect(Op::Set, &[variable, value]);
    }
}
