//! Loops with random index arithmetic and index data. About half of their runs race.

use std::sync::Arc;

use fastrand::Rng;
use forall_ir::{
    ArrayType, Atomic, BinaryOp, Borrow, Builder, CompareOp, Constant, Field, Forall, Function,
    InnerAxis, Location, Message, Op, PlainFunction, Scalar, Shared, Type, Value, ValueList,
};

use crate::inputs::{Argument, Array};

const LEN: usize = 400;
const SIDE: usize = 20;
const LOCAL_LEN: usize = 48;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Portable,
    WithBorrows,
    /// The data is `f64`, and there are no atomics.
    Differentiable,
}

/// The parameters are two arrays to write, data, three index arrays, slots, their counters, and three sizes.
struct Generator {
    rng: Rng,
    builder: Builder,
    kind: Kind,
    scalar: Scalar,
    targets: [Value; 2],
    data: Value,
    tables: [Value; 3],
    slots: [Value; 2],
    sizes: [Value; 3],
    indices: Vec<Value>,
    /// Indices that are likely an iteration's own, the innermost loop's last.
    own: Vec<Value>,
    numbers: Vec<Value>,
    local: Option<Value>,
}

fn table_type() -> Type {
    ArrayType::of(Scalar::U32, 1).into()
}

pub fn generate(seed: u64, kind: Kind) -> Function {
    let mut rng = Rng::with_seed(seed);
    let scalars = [Scalar::F32, Scalar::U8, Scalar::I32, Scalar::U64];
    let scalar = if kind == Kind::Differentiable { Scalar::F64 } else { scalars[rng.usize(..4)] };
    let mut ty = ArrayType::of(scalar, if rng.u32(..4) == 0 { 2 } else { 1 });
    if rng.u32(..4) == 0 {
        let inner = vec![InnerAxis { len: 2, stride: scalar.bytes() }];
        ty.fields.push(Field { scalar, offset: scalar.bytes(), inner });
        ty.element_bytes *= 3;
    }
    let mut builder = Builder::for_source(line(0));
    let targets = [(); 2].map(|()| builder.param(ty.clone().into()));
    let data = builder.param(ArrayType::of(scalar, 1).into());
    let tables = [(); 3].map(|()| builder.param(table_type()));
    let slots = [(); 2].map(|()| builder.param(table_type()));
    let sizes = [(); 3].map(|()| builder.param(Type::INDEX));
    let (indices, own, numbers, local) = Default::default();
    let mut generator = Generator {
        rng,
        builder,
        kind,
        scalar,
        targets,
        data,
        tables,
        slots,
        sizes,
        indices,
        own,
        numbers,
        local,
    };
    generator.program();
    let total = generator.weighed_total();
    generator.builder.finish(&total)
}

fn line(line: u32) -> Arc<Location> {
    Arc::new(Location { function: "random", file: "random", line, ..Location::default() })
}

impl Generator {
    fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.rng.usize(..items.len())]
    }

    fn small(&mut self, range: std::ops::Range<usize>) -> Value {
        let number = self.rng.usize(range);
        self.builder.index(number)
    }

    fn size(&mut self) -> Value {
        self.sizes[self.rng.usize(..3)]
    }

    /// One loop, or a time loop around it, which may change an index array on the way.
    fn program(&mut self) {
        if self.rng.u32(..3) > 0 {
            return self.parallel_loop(0);
        }
        let bounds = [self.builder.index(0), self.builder.index(3)];
        let step = self.builder.open(&[Type::INDEX])[0];
        self.parallel_loop(0);
        if self.rng.bool() {
            let (table, at, to) =
                (self.pick(&self.tables.clone()), self.small(0..6), self.small(0..6));
            let is_due = self.builder.compare_with(CompareOp::Eq, step, 1);
            self.builder.open_arm(is_due, true);
            let entry = self.load(table, 0, &[to]);
            self.store(table, 0, &[at], entry);
            self.builder.close_or_zeros(is_due, &[]);
        }
        let body = self.builder.close(&[]);
        self.builder.append(Op::For { inclusive: false }, &bounds, vec![body], &[]);
    }

    /// For a gradient, a result in which each element counts differently.
    fn weighed_total(&mut self) -> Vec<Value> {
        if self.kind != Kind::Differentiable {
            return Vec::new();
        }
        let mut total = self.builder.constant(0.0_f64);
        for target in self.targets {
            let flat = self.flattened(target);
            let bounds = [self.builder.index(0), self.builder.index(LEN)];
            total = self.builder.counted_loop(bounds, &[total], |builder, k, total| {
                let (element, weight) = (builder.load(flat, 0, &[k]), builder.cast(k, Scalar::F64));
                let weight = builder.binary_with(BinaryOp::Add, weight, 1);
                let term = builder.mul(element, weight);
                ValueList::from_slice(&[builder.add(total[0], term)])
            })[0];
        }
        vec![total]
    }

    fn flattened(&mut self, array: Value) -> Value {
        let ty = self.builder.values.array(array).clone();
        match ty.rank {
            1 => array,
            _ => self.builder.value(Op::Flatten, &[array], ArrayType { rank: 1, ..ty }.into()),
        }
    }

    fn scoped(&mut self, build: impl FnOnce(&mut Self)) {
        let saved = (
            self.indices.clone(),
            self.own.clone(),
            self.numbers.clone(),
            self.local,
            self.targets,
        );
        build(self);
        (self.indices, self.own, self.numbers, self.local, self.targets) = saved;
    }

    fn parallel_loop(&mut self, depth: usize) {
        let rank = if depth == 0 && self.rng.u32(..5) == 0 { 2 } else { 1 };
        let start = self.small(0..2);
        let bounds = match rank {
            _ if depth > 0 => self.inner_bounds().to_vec(),
            1 => vec![start, self.sizes[0]],
            _ => vec![start, self.builder.index(0), self.sizes[1], self.sizes[2]],
        };
        self.scoped(|this| {
            let indices = this.builder.open(&vec![Type::INDEX; rank]);
            this.enter(&indices);
            if depth == 0 && this.rng.u32(..8) == 0 {
                let bounds = this.row();
                return this.serial_loop(2, bounds);
            }
            if depth == 0 {
                this.top_of_iteration();
            }
            this.statements(depth + 1);
        });
        let body = self.builder.close(&[]);
        self.builder.append(Op::Forall(Forall::new(rank)), &bounds, vec![body], &[]);
    }

    /// Adds the indices of a loop, and an index that likely differs between its iterations.
    fn enter(&mut self, indices: &[Value]) {
        for &index in indices {
            let mut own = index;
            if let Some(&outer) = self.own.last().filter(|_| self.rng.u32(..3) > 0) {
                let stride = if self.rng.bool() { self.size() } else { self.small(3..6) };
                let row = self.builder.mul(outer, stride);
                own = self.builder.add(row, index);
            }
            self.indices.push(index);
            self.own.push(own);
        }
        for _ in 0..self.rng.u32(..3) {
            let own = self.own.pop().unwrap();
            let own = self.transformed(own);
            self.own.push(own);
        }
    }

    fn top_of_iteration(&mut self) {
        match self.rng.u32(..12) {
            0 => {
                let fixed = self.builder.compare_with(CompareOp::Lt, self.sizes[2], 2);
                let (condition, [a, b]) =
                    (if self.rng.bool() { fixed } else { self.condition() }, self.targets);
                self.targets[0] = self.builder.select(condition, a, b);
            }
            1 => {
                let bounds = [self.builder.index(0), self.table_entry(self.indices[0])];
                let swapped = self.builder.counted_loop(bounds, &self.targets, |_, _, handles| {
                    ValueList::from_slice(&[handles[1], handles[0]])
                });
                self.targets = [swapped[0], swapped[1]];
            }
            2 => self.targets[0] = self.flattened(self.targets[0]),
            3 | 4 => {
                let inner = vec![InnerAxis { len: LOCAL_LEN, stride: self.scalar.bytes() }];
                let fields = vec![Field { scalar: self.scalar, offset: 0, inner }];
                let ty = ArrayType::new(0, LOCAL_LEN * self.scalar.bytes(), fields);
                let local = self.builder.value(Op::Local("tile".into()), &[], ty.into());
                let bounds = [self.builder.index(0), self.builder.index(LOCAL_LEN)];
                let zero = self.builder.zero(&self.scalar.into());
                self.builder.counted_loop(bounds, &[], |builder, k, _| {
                    builder.store(local, 0, &[k], zero);
                    ValueList::new()
                });
                self.local = Some(local);
                self.parallel_loop(1);
            }
            5 | 6 if self.kind != Kind::Differentiable => self.take_a_slot(),
            _ => {}
        }
    }

    /// What is stored depends on the slot alone, so the order of the atomics does not show.
    fn take_a_slot(&mut self) {
        let [slots, counters] = self.slots;
        let key = self.table_entry(self.indices[0]);
        let key = self.builder.binary_with(BinaryOp::Rem, key, self.rng.i128(1..4));
        let step = self.builder.constant(Constant::of(Scalar::U32, self.rng.i128(1..3)));
        self.check_bounds(counters, 0, &[key]);
        let add = Op::Atomic(0, Atomic::Fetch(BinaryOp::Add));
        let slot = self.builder.value(add, &[counters, key, step], Scalar::U32.into());
        let [at, value] =
            [(); 2].map(|()| self.builder.binary_with(BinaryOp::Div, slot, self.rng.i128(1..4)));
        let (at, stride) = (self.builder.cast(at, Scalar::U64), self.small(0..8));
        let row = self.builder.mul(key, stride);
        let at = self.builder.add(row, at);
        self.store(slots, 0, &[at], value);
    }

    fn inner_bounds(&mut self) -> [Value; 2] {
        if self.rng.u32(..3) > 0 {
            let end = if self.rng.bool() { self.sizes[2] } else { self.small(1..4) };
            return [self.builder.index(0), end];
        }
        self.row()
    }

    /// The bounds of a row of a sparse matrix.
    fn row(&mut self) -> [Value; 2] {
        let row = self.pick(&self.indices.clone());
        let next = self.builder.binary_with(BinaryOp::Add, row, 1);
        self.own.clear();
        [row, next].map(|at| {
            let entry = self.load(self.tables[2], 0, &[at]);
            self.builder.cast(entry, Scalar::U64)
        })
    }

    fn table_entry(&mut self, at: Value) -> Value {
        let table = self.tables[self.rng.usize(..2)];
        let entry = self.load(table, 0, &[at]);
        self.builder.cast(entry, Scalar::U64)
    }

    fn transformed(&mut self, index: Value) -> Value {
        let (size, small) = (self.size(), self.small(1..5));
        let divisor = self.builder.binary_with(BinaryOp::Max, size, 1);
        let either = if self.rng.bool() { size } else { small };
        match self.rng.u32(..19) {
            0..=3 => self.table_entry(index),
            4 => self.builder.add(index, either),
            5 => self.builder.mul(index, either),
            6 => {
                let op = self.pick(&[BinaryOp::Add, BinaryOp::Mul]);
                let moved = self.builder.binary(op, index, either);
                self.builder.binary(BinaryOp::Rem, moved, divisor)
            }
            7 => {
                let offset = self.builder.constant(Constant::of(Scalar::I64, self.rng.i128(-2..3)));
                let start = self.builder.index(0);
                self.builder.value(Op::Wrap, &[index, divisor, start, offset], Type::INDEX)
            }
            8 => {
                let op = self.pick(&[BinaryOp::Min, BinaryOp::Max]);
                self.builder.binary(op, index, either)
            }
            9 => {
                let op = self.pick(&[BinaryOp::Div, BinaryOp::Xor, BinaryOp::Or, BinaryOp::Shr]);
                self.builder.binary(op, index, small)
            }
            10 => {
                let by = if self.rng.bool() { divisor } else { small };
                let [row, column] =
                    [BinaryOp::Div, BinaryOp::Rem].map(|op| self.builder.binary(op, index, by));
                let row = self.builder.mul(row, either);
                self.builder.add(row, column)
            }
            11 => {
                let narrow = self.pick(&[Scalar::U8, Scalar::I8, Scalar::I32]);
                let narrow = self.builder.cast(index, narrow);
                let factor = self.pick(&[1, -1, 3, 16, 64]);
                let scaled = self.builder.binary_with(BinaryOp::Mul, narrow, factor);
                let op = self.pick(&[BinaryOp::Add, BinaryOp::Rem, BinaryOp::Div]);
                let scaled = self.builder.binary_with(op, scaled, 7);
                let byte = self.builder.cast(scaled, Scalar::U8);
                self.builder.cast(byte, Scalar::U64)
            }
            12 => {
                // It wraps below zero, as it would in a release build.
                let back = self.builder.sub(index, either);
                self.builder.binary(BinaryOp::Rem, back, divisor)
            }
            13 => {
                let last = self.builder.binary(BinaryOp::Max, size, index);
                self.builder.sub(last, index)
            }
            14 => {
                let (condition, moved) = (self.condition(), self.builder.add(index, either));
                self.builder.select(condition, index, moved)
            }
            15 => {
                let hash = self.builder.binary_with(BinaryOp::Mul, index, 0x9e37_79b9_7f4a_7c15);
                self.builder.binary_with(BinaryOp::Shr, hash, 57)
            }
            16 => {
                let one = self.builder.index(1);
                let span = self.builder.binary(BinaryOp::Shl, one, self.sizes[2]);
                let mask = self.builder.sub(span, one);
                let op = self.pick(&[BinaryOp::And, BinaryOp::Xor, BinaryOp::Or]);
                let (low, twice) =
                    (self.builder.binary(op, index, mask), self.builder.add(index, index));
                let high = self.builder.binary(BinaryOp::Shr, index, self.sizes[2]);
                if self.rng.bool() {
                    self.builder.sub(twice, low)
                } else {
                    self.builder.add(high, low)
                }
            }
            17 => {
                let next = self.builder.binary_with(BinaryOp::Add, index, 1);
                let square = self.builder.mul(index, next);
                let row = self.builder.binary_with(BinaryOp::Shl, index, self.rng.i128(1..3));
                let (own, half) = (
                    self.pick(&self.indices.clone()),
                    self.builder.binary_with(BinaryOp::Div, square, 2),
                );
                if self.rng.bool() {
                    self.builder.add(half, own)
                } else {
                    self.builder.binary(BinaryOp::Or, row, own)
                }
            }
            _ => either,
        }
    }

    fn index(&mut self) -> Value {
        let own = self.own.last().copied().unwrap_or(self.indices[self.indices.len() - 1]);
        match self.rng.u32(..10) {
            0..=6 => own,
            7 => {
                let index = self.pick(&self.indices.clone());
                self.transformed(index)
            }
            _ => self.transformed(own),
        }
    }

    fn condition(&mut self) -> Value {
        let mut index = self.pick(&self.indices.clone());
        if let Some(&number) = self.numbers.last().filter(|_| self.rng.u32(..3) == 0) {
            // Numbers are whole, so this is no tie.
            let limit = if self.scalar.is_float() {
                Constant::float(self.scalar, 2.5)
            } else {
                Constant::of(self.scalar, 3)
            };
            let limit = self.builder.constant(limit);
            return self.builder.compare(CompareOp::Lt, number, limit);
        }
        match self.rng.u32(..3) {
            0 => index = self.table_entry(index),
            1 => index = self.builder.binary_with(BinaryOp::Rem, index, self.rng.i128(2..4)),
            _ => {}
        }
        let bound = if self.rng.bool() { self.size() } else { self.small(0..3) };
        let op = self.pick(&[CompareOp::Eq, CompareOp::Eq, CompareOp::Lt, CompareOp::Ne]);
        self.builder.compare(op, index, bound)
    }

    fn check_bounds(&mut self, array: Value, field: usize, indices: &[Value]) {
        self.builder.loc = line(self.builder.values.count() as u32);
        for (&index, bound) in indices.iter().zip(self.builder.index_bounds(array, field)) {
            let is_inside = self.builder.compare(CompareOp::Lt, index, bound);
            self.builder.check(is_inside, Message::fixed("index out of bounds"), &[]);
        }
    }

    fn load(&mut self, array: Value, field: usize, indices: &[Value]) -> Value {
        self.check_bounds(array, field, indices);
        self.builder.load(array, field, indices)
    }

    fn store(&mut self, array: Value, field: usize, indices: &[Value], value: Value) {
        self.check_bounds(array, field, indices);
        self.builder.store(array, field, indices, value);
    }

    fn place(&mut self) -> (Value, usize, Vec<Value>) {
        let index = self.index();
        if let Some(local) = self.local.filter(|_| self.rng.bool()) {
            return (
                local,
                0,
                vec![self.builder.binary_with(BinaryOp::Rem, index, LOCAL_LEN as i128)],
            );
        }
        let array = self.targets[usize::from(self.rng.u32(..3) == 0)];
        let ty = self.builder.values.array(array).clone();
        let mut indices = match ty.rank {
            1 => vec![index],
            _ if self.indices.len() > 1 && self.rng.bool() => {
                let k = self.rng.usize(..2);
                vec![self.indices[k], self.indices[1 - k]]
            }
            _ => [BinaryOp::Div, BinaryOp::Rem]
                .map(|op| self.builder.binary_with(op, index, SIDE as i128))
                .into(),
        };
        let field = self.rng.usize(..ty.fields.len());
        if field == 1 {
            let inner = if self.rng.bool() { self.small(0..2) } else { self.index() };
            indices.push(self.builder.binary_with(BinaryOp::And, inner, 1));
        }
        (array, field, indices)
    }

    /// Often the same for all iterations, or for all that store at `index`.
    fn value(&mut self, index: Value) -> Value {
        let at = match self.rng.u32(..6) {
            0 | 1 if !self.numbers.is_empty() => {
                let number = self.pick(&self.numbers.clone());
                return self.builder.binary_with(BinaryOp::Add, number, 1);
            }
            0 => return self.builder.constant(Constant::of(self.scalar, self.rng.i128(0..2))),
            1 => self.small(0..2),
            2 => index,
            _ => self.pick(&self.indices.clone()),
        };
        self.load(self.data, 0, &[at])
    }

    fn statements(&mut self, depth: usize) {
        for _ in 0..self.rng.u32(1..4) {
            self.statement(depth);
        }
    }

    fn statement(&mut self, depth: usize) {
        let (array, field, at) = self.place();
        match self.rng.u32(..if depth < 3 { 15 } else { 10 }) {
            0..=2 => {
                let value = self.value(at[0]);
                self.store(array, field, &at, value);
            }
            3 => {
                // The same place in all fields, and in both arrays if they have one shape.
                let ty = self.builder.values.ty(array).clone();
                let arrays =
                    self.targets.into_iter().filter(|&each| *self.builder.values.ty(each) == ty);
                let rank = self.builder.values.array(array).rank;
                for array in arrays.collect::<Vec<_>>() {
                    for cell in 0..self.builder.values.array(array).scalar_count() {
                        let inner = cell.checked_sub(1).map(|inner| self.builder.index(inner));
                        let indices: Vec<Value> = at[..rank].iter().copied().chain(inner).collect();
                        let value = self.value(at[0]);
                        self.store(array, cell.min(1), &indices, value);
                    }
                }
            }
            4 | 5 => {
                let number = self.load(array, field, &at);
                self.numbers.push(number);
                let (array, field, at) = self.place();
                let value = self.builder.binary_with(BinaryOp::Add, number, 1);
                self.store(array, field, &at, value);
            }
            6 | 7 => {
                let is_smooth = self.kind == Kind::Differentiable || self.rng.u32(..4) > 0;
                let (term, old) = (self.value(at[0]), self.load(array, field, &at));
                let new = self.builder.binary(
                    if is_smooth { BinaryOp::Add } else { BinaryOp::Max },
                    old,
                    term,
                );
                self.store(array, field, &at, new);
            }
            8 if self.kind == Kind::WithBorrows => self.borrow(),
            8 | 9 => {
                let number = self.load(array, field, &at);
                self.numbers.push(number);
            }
            10 | 11 => {
                let condition = self.condition();
                self.builder.open_arm(condition, true);
                self.scoped(|this| this.statements(depth + 1));
                self.builder.close_or_zeros(condition, &[]);
            }
            12 => self.scoped(|this| this.parallel_loop(depth)),
            _ => self.scoped(|this| {
                let bounds = this.inner_bounds();
                this.serial_loop(depth, bounds);
            }),
        }
    }

    /// A `for`, with an index that it steps by hand, or a `while`.
    fn serial_loop(&mut self, depth: usize, [start, end]: [Value; 2]) {
        let first = self.index();
        let (next, stepped) = (self.builder.variable_of(start), self.builder.variable_of(first));
        let is_counted = self.rng.u32(..3) > 0;
        self.builder.open(&[]);
        let index = self.builder.get(next);
        let has_more = self.builder.compare(CompareOp::Lt, index, end);
        let test = self.builder.close(&[has_more]);

        let params = self.builder.open(if is_counted { &[Type::INDEX] } else { &[] });
        let index = params.first().copied().unwrap_or_else(|| self.builder.get(next));
        self.enter(&[index]);
        if self.rng.u32(..4) == 0 {
            self.own.push(self.builder.get(stepped));
        }
        self.statements(depth + 1);
        for (variable, step) in [(next, self.builder.index(1)), (stepped, self.sizes[0])] {
            self.builder.update(variable, BinaryOp::Add, forall_ir::Mode::Plain, step);
        }
        let body = self.builder.close(&[]);
        match is_counted {
            true => {
                self.builder.append(Op::For { inclusive: false }, &[start, end], vec![body], &[])
            }
            false => self.builder.append(Op::While, &[], vec![test, body], &[]),
        };
    }

    /// The callee does nothing, since what it borrows decides the verdict.
    fn borrow(&mut self) {
        let array = self.flattened(self.targets[0]);
        let (index, len) = (self.index(), self.small(1..3));
        let first = self.builder.mul(index, len);
        let end = self.builder.add(first, len);
        self.check_bounds(array, 0, &[first]);
        self.check_bounds(array, 0, &[end]);
        let borrows = vec![Borrow { is_window: true, is_mutable: self.rng.bool() }];
        let callee =
            PlainFunction { name: "idle".to_owned(), borrows, run: Box::new(|_, _| Ok(())) };
        self.builder.effect(Op::Plain(Shared::new(callee)), &[array, first, len]);
    }
}

pub fn arguments(rng: &mut Rng, function: &Function) -> Vec<Argument> {
    let n = [rng.usize(..4), rng.usize(4..10), rng.usize(10..20)][rng.usize(..3)];
    let mut permutation = || {
        let mut numbers: Vec<usize> = (0..LEN).collect();
        rng.shuffle(&mut numbers[..24]);
        for _ in 0..[0, 0, 1, 8][rng.usize(..4)] {
            numbers[rng.usize(..n + 1)] = numbers[rng.usize(..n + 1)];
        }
        numbers
    };
    let [p, q] = [(); 2].map(|()| permutation());
    let mut starts: Vec<usize> =
        (0..LEN).map(|row| (2 * row + rng.usize(..3)).min(LEN - 9)).collect();
    if rng.u32(..3) == 0 {
        starts[rng.usize(..n + 1)] = rng.usize(..12);
    }
    let variety = [1, 2, 6][rng.usize(..3)];
    let [a, b, data] =
        [6, 6, variety].map(|most| (0..3 * LEN).map(|_| rng.usize(..most)).collect::<Vec<_>>());
    let counters = (0..LEN).map(|key| key * [3, 20][variety % 2]).collect();
    let contents = [a, b, data, p, q, starts, vec![0; LEN], counters];
    let arrays = function.body.params.iter().zip(contents).map(|(&param, numbers)| {
        let ty = function.values.array(param).clone();
        let (starts, extents) =
            if ty.rank == 1 { (vec![0], vec![LEN]) } else { (vec![0, 3], vec![SIDE; 2]) };
        let mut array = Array { bytes: vec![0; LEN * ty.element_bytes], ty, starts, extents };
        for ((offset, scalar), number) in array.scalars().into_iter().zip(numbers) {
            array.write(offset, Constant::of(scalar, number as i128));
        }
        Argument::Array(array)
    });
    let sizes = [n, [n, n + 1, rng.usize(..6)][rng.usize(..3)], rng.usize(..5)];
    arrays.chain(sizes.map(|size| Argument::Scalar(size.into()))).collect()
}
