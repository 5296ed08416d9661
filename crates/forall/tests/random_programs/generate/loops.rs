//! Serial and parallel loops, with bounds that keep a run short.

use forall_ir::{BinaryOp, CompareOp, Forall, Mode, Op, Scalar, Type, Value};

use super::{Generator, Index, Place, Right, Span};

/// How often a region may run, which bounds the interpreter's time.
const MOST_TRIPS: usize = 4000;
/// The most trips of a loop that does not run over a domain.
const SHORT: usize = 4;

#[derive(Clone, Copy)]
struct Range {
    bounds: [Value; 2],
    within: Span,
    margin: i128,
}

impl Range {
    fn index(self, value: Value) -> Index {
        Index { value, within: self.within, margin: self.margin }
    }
}

impl Generator {
    /// Counts a loop of `trips` towards the scope's, if there is room.
    fn repeat(&mut self, trips: usize) -> Option<()> {
        (self.scope.trips * trips <= MOST_TRIPS).then(|| self.scope.trips *= trips)
    }

    fn range(&mut self) -> Option<Range> {
        let is_short = self.chance(if self.scope.trips == 1 { 10 } else { 35 });
        let long = if is_short { None } else { self.long_range() };
        long.or_else(|| self.short_range())
    }

    fn short_range(&mut self) -> Option<Range> {
        self.repeat(SHORT)?;
        let start = match self.rng.u32(..3) {
            0 => self.index().value,
            _ => self.builder.index(self.rng.usize(..3) / 2),
        };
        let len = match self.rng.bool() {
            true => self.small(Scalar::U64, SHORT as i128 - 1),
            false => self.builder.index(self.rng.usize(..=SHORT)),
        };
        let bounds = [start, self.builder.add(start, len)];
        Some(Range { bounds, within: Span::Unknown, margin: 0 })
    }

    fn long_range(&mut self) -> Option<Range> {
        let ([mut start, mut end], within) = if self.chance(50) {
            self.repeat(self.size)?;
            (self.common, Span::Common)
        } else {
            let place = self.recent(self.scope.arrays.clone())?;
            let array = self.handle(&place);
            let axis = self.rng.usize(..self.axis_count(array));
            let [start, extent] = self.axis(array, 0, axis);
            let len = self.builder.values.constant(extent);
            self.repeat(len.map_or(self.size, |len| len.bits() as usize))?;
            ([start, self.builder.add(start, extent)], Span::Axis(place.root, axis))
        };
        let margin = self.one_of(&[0, 0, 0, 1, 1, 2]);
        if margin > 0 {
            start = self.builder.binary_with(BinaryOp::Add, start, margin);
            end = self.builder.binary_with(BinaryOp::Max, end, margin);
            end = self.builder.binary_with(BinaryOp::Sub, end, margin);
        }
        if self.chance(20) {
            let cut = self.index().value;
            match self.rng.bool() {
                true => start = self.builder.binary(BinaryOp::Max, start, cut),
                false => end = self.builder.binary(BinaryOp::Min, end, cut),
            }
        }
        Some(Range { bounds: [start, end], within, margin })
    }

    pub(super) fn for_loop(&mut self) -> Option<()> {
        self.scoped(|this| {
            let inclusive = this.chance(25);
            let bounds = if this.chance(30) {
                let bounds = this.typed_range()?;
                let index = this.builder.open(&this.builder.values.types(&bounds[..1]))[0];
                this.scope.values.push(index);
                bounds
            } else {
                let mut range = this.range()?;
                if inclusive {
                    range.margin -= 1;
                }
                let index = this.builder.open(&[Type::INDEX])[0];
                this.scope.indices.push(range.index(index));
                range.bounds
            };
            this.block();
            let body = this.builder.close(&[]);
            this.builder.append(Op::For { inclusive }, &bounds, vec![body], &[]);
            Some(())
        })
    }

    /// A short range of any integer type, which may reach the type's end.
    fn typed_range(&mut self) -> Option<[Value; 2]> {
        self.repeat(SHORT)?;
        let scalar = self.integer_type();
        let len = self.small(scalar, SHORT as i128 - 1);
        Some(if self.chance(25) {
            let end = self.builder.constant(scalar.max());
            [self.builder.sub(end, len), end]
        } else {
            let start = self.expression(scalar, 1);
            [start, self.builder.add(start, len)]
        })
    }

    pub(super) fn while_loop(&mut self) -> Option<()> {
        self.scoped(|this| {
            this.repeat(2 * SHORT)?;
            let limit = match this.rng.bool() {
                true => this.small(Scalar::U64, 2 * SHORT as i128 - 1),
                false => this.builder.index(SHORT),
            };
            let zero = this.builder.index(0);
            let counter = this.variable_with(zero);

            this.builder.open(&[]);
            let goes_on = this.scoped(|this| {
                if this.chance(25) {
                    this.block();
                }
                let count = this.builder.get(counter);
                let is_below = this.builder.compare(CompareOp::Lt, count, limit);
                let other = if this.chance(50) { this.condition() } else { is_below };
                this.builder.and(is_below, other)
            });
            let test = this.builder.close(&[goes_on]);

            this.builder.open(&[]);
            let count = this.builder.get(counter);
            this.scope.indices.push(Index { value: count, within: Span::Unknown, margin: 0 });
            this.block();
            let next = this.builder.binary_with(BinaryOp::Add, count, 1);
            this.essential(|this| this.builder.set(counter, next));
            let body = this.builder.close(&[]);
            this.builder.append(Op::While, &[], vec![test, body], &[]);
            Some(())
        })
    }

    pub(super) fn parallel_loop(&mut self) -> Option<()> {
        self.scoped(|this| {
            let rank = this.one_of(&[1, 1, 1, 1, 2, 2, 3]);
            let mut ranges: Vec<Range> = (0..rank).map_while(|_| this.range()).collect();
            ranges.first()?;
            ranges.reverse();
            let params = this.builder.open(&vec![Type::INDEX; ranges.len()]);
            let indices: Vec<Index> =
                ranges.iter().zip(params).map(|(range, value)| range.index(value)).collect();
            this.share_places(&indices);
            this.scope.indices.extend(indices);
            this.scope.is_parallel = true;
            if this.chance(90) || this.parallel_loop().is_none() {
                this.block();
            }
            let body = this.builder.close(&[]);
            let bounds: Vec<Value> =
                (0..2).flat_map(|side| ranges.iter().map(move |r| r.bounds[side])).collect();
            let op = Op::Forall(Forall::new(ranges.len()));
            this.at_new_line().append(op, &bounds, vec![body], &[]);
            Some(())
        })
    }

    /// A parallel loop round counted ones, which fold loads into a variable.
    pub(super) fn dense_nest(&mut self) {
        let (rank, range) = (
            self.one_of(&[1, 2, 2]),
            Range { bounds: self.common, within: Span::Common, margin: 0 },
        );
        self.scoped(|this| {
            let indices: Vec<Index> = this
                .builder
                .open(&vec![Type::INDEX; rank])
                .into_iter()
                .map(|value| range.index(value))
                .collect();
            this.share_places(&indices);
            this.scope.indices = indices;
            this.scope.is_parallel = true;
            let depth = this.one_of(&[1, 1, 2]) + usize::from(rank == 1 && this.rng.bool());
            this.scope.trips = this.size.pow((rank + depth) as u32);
            let (scalar, zero) = (
                if this.chance(50) { this.integer_type() } else { this.scalar() },
                this.builder.index(0),
            );
            let zero = this.convert(zero, scalar);
            let total = this.variable_with(zero);
            this.fold_loads(total, range, depth);
            let sum = this.builder.get(total);
            this.scope.shown = Some(sum);
            if !this.checks_overflow || this.store_own_element(sum).is_none() {
                this.block();
            }
            let (body, bounds) =
                (this.builder.close(&[]), range.bounds.map(|bound| vec![bound; rank]).concat());
            this.at_new_line().append(Op::Forall(Forall::new(rank)), &bounds, vec![body], &[]);
        });
    }

    fn fold_loads(&mut self, total: Value, range: Range, depth: usize) {
        self.scoped(|this| {
            let index = this.builder.open(&[Type::INDEX])[0];
            this.scope.indices.push(range.index(index));
            if depth > 1 {
                this.fold_loads(total, range, depth - 1);
            }
            for _ in 0..this.one_of(&[1, 1, 1, 2, 3]) {
                let old = this.builder.get(total);
                let scalar = this.builder.values.scalar(old);
                let term = this.load().unwrap_or(old);
                let term = this.convert(term, scalar);
                let op = match scalar {
                    Scalar::Bool => BinaryOp::Xor,
                    _ => this.one_of(&[BinaryOp::Sub, BinaryOp::Add, BinaryOp::Add]),
                };
                let is_checked = this.checks_overflow && scalar.is_integer() && this.chance(50);
                let mode = if is_checked { Mode::Checked } else { Mode::Plain };
                let new = this.at_new_line().arithmetic(op, mode, term, old);
                this.builder.set(total, new);
            }
            if !this.checks_overflow && this.chance(25) {
                this.block();
            } else if this.chance(if this.checks_overflow { 15 } else { 40 }) {
                // An element that the loop's own index does not choose.
                this.scope.indices.pop();
                this.store();
            }
            let body = this.builder.close(&[]);
            this.at_new_line().append(Op::For { inclusive: false }, &range.bounds, vec![body], &[]);
        });
    }

    /// Narrows the right to write to what the iterations of a new parallel loop can share.
    fn share_places(&mut self, indices: &[Index]) {
        let mut variables = std::mem::take(&mut self.scope.variables);
        for place in variables.iter_mut().filter(|place| place.right == Right::Write) {
            place.right = if self.chance(50) { self.update_right() } else { Right::Read };
        }
        self.scope.variables = variables;

        let mut arrays = std::mem::take(&mut self.scope.arrays);
        for place in arrays.iter_mut().filter(|place| place.right == Right::Write) {
            let array = self.handle(place);
            if place.own.len() + indices.len() <= self.axis_count(array) && self.chance(55) {
                self.deal_out(place, indices);
            } else {
                place.right = if self.chance(30) { self.update_right() } else { Right::Read };
            }
        }
        self.scope.arrays = arrays;
    }

    /// Gives each iteration its own part of an array, by a one-to-one function of its indices.
    fn deal_out(&mut self, place: &mut Place, indices: &[Index]) {
        let mut indices = indices.to_vec();
        if self.chance(20) {
            self.rng.shuffle(&mut indices);
        }
        for index in indices {
            let own = match self.rng.u32(..10) {
                0 => self.mirrored(index),
                1 => self.stretched(index),
                2 | 3 => self.shifted(index),
                _ => index,
            };
            place.own.push(own);
        }
    }
}
