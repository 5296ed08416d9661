//! Array types, indices and accesses.

use forall_ir::{
    ArrayType, BinaryOp, CompareOp, Constant, Field, InnerAxis, Mode, Op, Scalar, Type, Value,
};

use super::{Choices, Generator, Index, Place, Purpose, Right, Span};

impl Index {
    fn unknown(value: Value) -> Self {
        Self { value, within: Span::Unknown, margin: 0 }
    }
}

impl Generator {
    pub(super) fn array_type(&mut self) -> ArrayType {
        if self.purpose == Purpose::Nests && self.chance(80) {
            return ArrayType::of(self.scalar(), 2);
        }
        let most = match self.size {
            ..10 => 3,
            10..50 => 2,
            _ => 1,
        };
        let rank = self.rng.usize(1..=most);
        let lens = if self.chance(10) { vec![self.rng.usize(1..=4)] } else { Vec::new() };
        self.layout(rank, &lens)
    }

    /// Structs of a few fields, inside fixed-size arrays of these lengths.
    fn layout(&mut self, rank: usize, lens: &[usize]) -> ArrayType {
        let (mut fields, mut bytes, mut alignment) = (Vec::new(), 0_usize, 1);
        for _ in 0..self.one_of(&[1, 1, 1, 2, 3]) {
            let scalar = self.scalar();
            let offset = bytes.next_multiple_of(scalar.bytes());
            fields.push(Field { scalar, offset, inner: Vec::new() });
            bytes = offset + scalar.bytes();
            alignment = alignment.max(scalar.bytes());
        }
        bytes = bytes.next_multiple_of(alignment);
        for &len in lens.iter().rev() {
            for field in &mut fields {
                field.inner.insert(0, InnerAxis { len, stride: bytes });
            }
            bytes *= len;
        }
        ArrayType::new(rank, bytes, fields)
    }

    pub(super) fn declare_local(&mut self) -> Option<()> {
        self.declare_local_with(Self::content)
    }

    /// `content` takes a field's type, and whether its floats are whole.
    pub(super) fn declare_local_with(
        &mut self,
        content: fn(&mut Self, Scalar, bool) -> Value,
    ) -> Option<()> {
        let lens = self.one_of(&[&[2][..], &[3], &[4], &[7], &[19], &[40], &[2, 3], &[4, 5]]);
        if self.scope.trips * lens.iter().product::<usize>() > 20_000 {
            return None;
        }
        let (ty, whole) = (self.layout(0, lens), self.has_whole_floats(30));
        let fill: Vec<_> = ty.fields.iter().map(|f| content(self, f.scalar, whole)).collect();
        let root = self.builder.value(Op::Local("local".into()), &[], ty.into());
        self.essential(|this| this.fill(root, lens, &[], &fill));
        self.scope.arrays.push(Place::new(root, whole));
        Some(())
    }

    fn fill(&mut self, local: Value, lens: &[usize], at: &[Value], fields: &[Value]) {
        match lens {
            [] => (0..).zip(fields).for_each(|(k, &value)| self.builder.store(local, k, at, value)),
            &[len @ ..=4, ref rest @ ..] => {
                for index in 0..len {
                    let index = self.builder.index(index);
                    self.fill(local, rest, &[at, &[index]].concat(), fields);
                }
            }
            &[len, ref rest @ ..] => {
                let bounds = [self.builder.index(0), self.builder.index(len)];
                let index = self.builder.open(&[Scalar::U64.into()])[0];
                self.fill(local, rest, &[at, &[index]].concat(), fields);
                let body = self.builder.close(&[]);
                self.builder.append(Op::For { inclusive: false }, &bounds, vec![body], &[]);
            }
        }
    }

    pub(super) fn handle(&mut self, place: &Place) -> Value {
        if self.is_variable(place) { self.builder.get(place.root) } else { place.root }
    }

    /// Inner axes count too.
    pub(super) fn axis_count(&self, array: Value) -> usize {
        self.builder.values.array(array).index_count(0)
    }

    /// The start and the extent.
    pub(super) fn axis(&mut self, array: Value, field: usize, axis: usize) -> [Value; 2] {
        let start = self.builder.starts(array).get(axis).copied();
        let start = start.unwrap_or_else(|| self.builder.index(0));
        [start, self.builder.index_bounds(array, field)[axis]]
    }

    pub(super) fn index(&mut self) -> Index {
        const FORMS: Choices<Index, Index> = &[
            (12, |_, index| Some(index)),
            (8, |this, index| Some(this.shifted(index))),
            (1, |this, index| Some(this.mirrored(index))),
            (1, |this, index| Some(this.stretched(index))),
            (2, |this, _| Some(Index::unknown(this.builder.index(this.rng.usize(..4))))),
            (3, Generator::combined),
            (3, Generator::divided),
            (1, Generator::narrowed),
            (2, Generator::wrapped),
            (2, |this, _| {
                let offset = this.small(Scalar::U64, 7);
                Some(Index::unknown(this.index_arithmetic(BinaryOp::Add, this.common[0], offset)))
            }),
        ];
        if self.purpose == Purpose::Nests && self.chance(90) {
            return self.one_of(&self.scope.indices.clone());
        }
        let index = self.recent(self.scope.indices.clone()).expect("one is a parameter");
        self.choose(FORMS, index)
    }

    fn index_arithmetic(&mut self, op: BinaryOp, a: Value, b: Value) -> Value {
        let is_checked = self.checks_overflow && (op == BinaryOp::Add || self.takes_risk());
        let mode = if is_checked { Mode::Checked } else { Mode::Plain };
        self.at_new_line().arithmetic(op, mode, a, b)
    }

    pub(super) fn shifted(&mut self, index: Index) -> Index {
        let distance = self.one_of(&[1, 1, 1, 2, 3]);
        let op = self.one_of(&[BinaryOp::Add, BinaryOp::Sub]);
        let by = self.builder.number_like(index.value, distance);
        let value = self.index_arithmetic(op, index.value, by);
        Index { value, margin: index.margin - distance, ..index }
    }

    /// Reflects it in the middle of the common range.
    pub(super) fn mirrored(&mut self, index: Index) -> Index {
        let offset = self.index_arithmetic(BinaryOp::Sub, index.value, self.common[0]);
        let last = self.builder.binary_with(BinaryOp::Sub, self.common[1], 1);
        let value = self.index_arithmetic(BinaryOp::Sub, last, offset);
        if index.within == Span::Common { Index { value, ..index } } else { Index::unknown(value) }
    }

    pub(super) fn stretched(&mut self, index: Index) -> Index {
        let factor = self.builder.index(self.rng.usize(2..=3));
        Index::unknown(self.index_arithmetic(BinaryOp::Mul, index.value, factor))
    }

    fn combined(&mut self, index: Index) -> Option<Index> {
        use BinaryOp::*;
        let other = self.index().value;
        Some(Index::unknown(match self.one_of(&[Add, Add, Sub, Sub, Mul, Min, Max]) {
            op @ (Min | Max) => self.builder.binary(op, index.value, other),
            op => self.index_arithmetic(op, index.value, other),
        }))
    }

    fn divided(&mut self, index: Index) -> Option<Index> {
        let op = self.one_of(&[BinaryOp::Div, BinaryOp::Rem, BinaryOp::Shr, BinaryOp::And]);
        let by = if op != BinaryOp::Shr && self.chance(25) {
            self.one_of(&[63, 64, 95, 127])
        } else {
            self.rng.u8(1..=if op == BinaryOp::Shr { 2 } else { 7 })
        };
        Some(Index::unknown(self.builder.binary_with(op, index.value, by.into())))
    }

    /// As `Domain::wrap` does, round the common range or a fixed one.
    fn wrapped(&mut self, index: Index) -> Option<Index> {
        let len = match self.one_of(&[0, 0, 0, 1, 5, 64]) {
            0 => self.builder.range_len(self.common[0], self.common[1]),
            len => self.builder.index(len),
        };
        let len = self.builder.binary_with(BinaryOp::Max, len, 1);
        let offset = self.one_of(&[-70, -1, -1, 0, 1, 2, i64::MIN]);
        let offset = self.builder.constant(Constant::of(Scalar::I64, offset.into()));
        let args = [index.value, len, self.common[0], offset];
        let position = self.builder.value(Op::Wrap, &args, Type::INDEX);
        Some(Index::unknown(self.builder.add(self.common[0], position)))
    }

    /// `(i as i32 + 1) as usize`, and the like.
    fn narrowed(&mut self, index: Index) -> Option<Index> {
        let scalar = self.one_of(&[Scalar::I8, Scalar::U8, Scalar::I32, Scalar::U32, Scalar::I64]);
        let narrow = self.builder.cast(index.value, scalar);
        let distance = self.one_of(&[-1, 0, 1, 120]);
        let by = self.builder.number_like(narrow, distance);
        let moved = self.index_arithmetic(BinaryOp::Add, narrow, by);
        Some(Index::unknown(self.builder.cast(moved, Scalar::U64)))
    }

    pub(super) fn index_condition(&mut self) -> Value {
        let a = self.index().value;
        let b = if self.chance(50) { self.index().value } else { self.common[self.rng.usize(..2)] };
        if self.chance(50) { self.compare(a, b) } else { self.compare(b, a) }
    }

    pub(super) fn load(&mut self) -> Option<Value> {
        let arrays = self.scope.arrays.clone();
        let place = self.recent(arrays.iter().filter(|place| place.is_readable()))?;
        self.access(place, |this, array, field, at| {
            let scalar = this.builder.values.array(array).fields[field].scalar;
            Some(match at {
                Some(at) => this.builder.load(array, field, at),
                None => this.constant(scalar),
            })
        })
    }

    pub(super) fn store(&mut self) -> Option<()> {
        let arrays = self.scope.arrays.clone();
        let place = self.recent(arrays.iter().filter(|place| place.right != Right::Read))?;
        self.access(place, |this, array, field, at| {
            let (at, scalar) = (at?, this.builder.values.array(array).fields[field].scalar);
            let value = this.next_value(place, scalar, |this| this.builder.load(array, field, at));
            this.builder.store(array, field, at, value);
            None
        });
        Some(())
    }

    /// Writes without reading, as a loop must that is to run again after a panic.
    pub(super) fn store_own_element(&mut self, value: Value) -> Option<()> {
        let place = self.scope.arrays.iter().find(|place| place.right == Right::Write)?.clone();
        self.access(&place, |this, array, field, at| {
            let value = this.convert(value, this.builder.values.array(array).fields[field].scalar);
            this.builder.store(array, field, at?, value);
            None
        });
        Some(())
    }

    /// Picks an element and a field. `touch` gets no offsets where a guard has skipped the access.
    fn access(
        &mut self,
        place: &Place,
        touch: impl Fn(&mut Self, Value, usize, Option<&[Value]>) -> Option<Value>,
    ) -> Option<Value> {
        let array = self.handle(place);
        let field = self.rng.usize(..self.builder.values.array(array).fields.len());
        let mut guard = self.builder.constant(true);
        let mut subscripts = Vec::new();
        for axis in 0..self.axis_count(array) {
            let domain = self.axis(array, field, axis);
            let own = place.own.get(axis).copied();
            let Index { mut value, within, margin } = own.unwrap_or_else(|| self.index());
            let is_covered = within == Span::Axis(place.root, axis)
                || within == Span::Common && axis < self.builder.values.array(array).rank;
            if !(is_covered && margin >= 0 || self.takes_risk()) {
                if own.is_none() && self.chance(60) {
                    value = self.forced_inside(value, domain);
                } else {
                    let is_inside = self.guard(value, domain);
                    guard = self.builder.and(guard, is_inside);
                }
            }
            subscripts.push((value, domain));
        }
        let results = self.branch(guard, |this, taken| {
            let offsets: Option<Vec<Value>> = taken.then(|| {
                subscripts.iter().map(|&(index, domain)| this.offset(index, domain)).collect()
            });
            touch(this, array, field, offsets.as_deref()).into_iter().collect()
        });
        results.first().copied()
    }

    fn offset(&mut self, index: Value, [start, extent]: [Value; 2]) -> Value {
        let offset = self.builder.sub(index, start);
        let is_inside = self.builder.compare(CompareOp::Lt, offset, extent);
        self.check(is_inside, "out of bounds", &[start, extent, index]);
        offset
    }

    /// A risky one lets one index too many through, which a prover must notice.
    fn guard(&mut self, index: Value, [start, extent]: [Value; 2]) -> Value {
        let below = if self.takes_risk() { CompareOp::Le } else { CompareOp::Lt };
        if self.chance(30) {
            let offset = self.builder.sub(index, start);
            return self.builder.compare(below, offset, extent);
        }
        let end = self.builder.add(start, extent);
        let from_start = self.builder.compare(CompareOp::Le, start, index);
        let before_end = self.builder.compare(below, index, end);
        self.builder.and(from_start, before_end)
    }

    /// Clamps or wraps. A risky one leaves room for one index too many.
    fn forced_inside(&mut self, index: Value, [start, extent]: [Value; 2]) -> Value {
        let slack = self.takes_risk().into();
        let extent = self.builder.binary_with(BinaryOp::Add, extent, slack);
        if self.chance(40) {
            let offset = self.divide(BinaryOp::Rem, index, extent);
            return self.builder.add(start, offset);
        }
        let end = self.builder.add(start, extent);
        let last = self.builder.binary_with(BinaryOp::Sub, end, 1);
        let raised = self.builder.binary(BinaryOp::Max, index, start);
        self.builder.binary(BinaryOp::Min, raised, last)
    }
}
