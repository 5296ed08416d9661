//! How many items an iterator has, and where they lie in the one that it adapts.

use forall_ir::{BinaryOp, CompareOp, Scalar, Value};

use super::Iter;
use crate::lowerer::Lowerer;

#[derive(Clone, Copy)]
pub enum Length {
    /// A `u64`.
    Count(Value),
    /// Of a range that may have more than `usize::MAX` items: the position of the last, which is
    /// zero if there is none, and whether there is one.
    Long {
        last: Value,
        has_items: Value,
    },
    Endless,
}

impl Lowerer<'_, '_> {
    /// Of an iterator that `has_length`.
    pub(super) fn length(&mut self, iterator: &Iter) -> Length {
        match iterator {
            &Iter::Range { start, end, inclusive } => self.range_length(start, end, inclusive),
            Iter::From(_) => Length::Endless,
            Iter::Elements { len, .. } | Iter::Pieces { len, .. } => Length::Count(*len),
            Iter::Grid(grid) => Length::Count(self.grid_len(grid)),
            Iter::Rev(inner)
            | Iter::Parallel { core: inner, .. }
            | Iter::Enumerate(inner)
            | Iter::Copied(inner, _)
            | Iter::Calling(inner)
            | Iter::Checkpointed(inner, _)
            | Iter::Apply(_, inner, _) => self.length(inner),
            Iter::Skip(inner, count) => match self.length(inner) {
                Length::Count(len) => Length::Count(self.builder.range_len(*count, len)),
                Length::Long { last, has_items } => {
                    let [count, last] = self.alike([*count, last]);
                    let is_left = self.builder.compare(CompareOp::Le, count, last);
                    let has_items = self.builder.and(has_items, is_left);
                    Length::Long { last: self.builder.range_len(count, last), has_items }
                }
                Length::Endless => Length::Endless,
            },
            Iter::StepBy(inner, step) => match self.length(inner) {
                Length::Count(len) => Length::Count(self.div_ceil(len, *step)),
                Length::Long { last, has_items } => {
                    let [last, step] = self.alike([last, *step]);
                    Length::Long { last: self.builder.binary(BinaryOp::Div, last, step), has_items }
                }
                Length::Endless => Length::Endless,
            },
            Iter::Take(inner, count) => {
                let len = self.iterator_len(inner);
                Length::Count(self.builder.binary(BinaryOp::Min, len, *count))
            }
            Iter::Zip(a, b) => match (self.length(a), self.length(b)) {
                (Length::Endless, other) | (other, Length::Endless) => other,
                (
                    Length::Long { last: a, has_items: has_a },
                    Length::Long { last: b, has_items: has_b },
                ) => {
                    let [a, b] = self.alike([a, b]);
                    let last = self.builder.binary(BinaryOp::Min, a, b);
                    Length::Long { last, has_items: self.builder.and(has_a, has_b) }
                }
                (a, b) => {
                    let [a, b] = [a, b].map(|length| self.saturated(length, Scalar::U64));
                    Length::Count(self.builder.binary(BinaryOp::Min, a, b))
                }
            },
            Iter::Chain(..)
            | Iter::Once(_)
            | Iter::Visit { .. }
            | Iter::Pulled { .. }
            | Iter::Cursor { .. } => {
                unreachable!("it has no length")
            }
        }
    }

    fn range_length(&mut self, start: Value, end: Value, inclusive: bool) -> Length {
        let scalar = self.scalar_of(start);
        let span = self.builder.range_len(start, end);
        let span = self.builder.cast(span, scalar.unsigned());
        let span = if scalar.bits() < 64 { self.builder.cast(span, Scalar::U64) } else { span };
        if !inclusive && scalar.bits() <= 64 {
            return Length::Count(span);
        }
        let before = if inclusive { CompareOp::Le } else { CompareOp::Lt };
        let has_items = self.builder.compare(before, start, end);
        let one = self.builder.cast(has_items, self.scalar_of(span));
        match (inclusive, scalar.bits() < 64) {
            (true, true) => Length::Count(self.builder.add(span, one)),
            (true, false) => Length::Long { last: span, has_items },
            (false, _) => Length::Long { last: self.builder.sub(span, one), has_items },
        }
    }

    /// It stops at `usize::MAX`, which no loop reaches.
    pub(super) fn iterator_len(&mut self, iterator: &Iter) -> Value {
        let length = self.length(iterator);
        self.saturated(length, Scalar::U64)
    }

    /// The count, or the greatest number of the type.
    pub(super) fn saturated(&mut self, length: Length, scalar: Scalar) -> Value {
        match length {
            Length::Count(len) => self.builder.cast(len, scalar),
            Length::Long { last, has_items } => {
                let most = self.builder.constant(scalar.max());
                let most = self.builder.binary_with(BinaryOp::Sub, most, 1);
                let [last, most] = self.alike([last, most]);
                let last = self.builder.binary(BinaryOp::Min, last, most);
                let [last, one] = [last, has_items].map(|part| self.builder.cast(part, scalar));
                self.builder.add(last, one)
            }
            Length::Endless => self.builder.constant(scalar.max()),
        }
    }

    /// The position of the last item, if there is one.
    pub(super) fn last_position(&mut self, length: Length) -> Value {
        match length {
            Length::Count(len) => self.builder.binary_with(BinaryOp::Sub, len, 1),
            Length::Long { last, .. } => last,
            Length::Endless => unreachable!("it has no last item"),
        }
    }

    /// Positions are `u64`s, or `u128`s where a range is that wide. This gives both one type.
    pub(super) fn alike(&mut self, positions: [Value; 2]) -> [Value; 2] {
        let is_wide = positions.iter().any(|&position| self.scalar_of(position).bits() > 64);
        positions.map(|own| if is_wide { self.builder.cast(own, Scalar::U128) } else { own })
    }

    /// The type that holds each position in an iterator.
    pub(super) fn position_type(&self, iterator: &Iter) -> Scalar {
        let is_wide = |part: &Iter| matches!(part, &(Iter::Range { start, .. } | Iter::From(start)) if self.scalar_of(start).bits() > 64);
        if iterator.any(&is_wide) { Scalar::U128 } else { Scalar::U64 }
    }

    /// Where an item of `skip` or `step_by` lies in `inner`. Past the end of an open range's type,
    /// the position wraps as its items do, or else stays where the range's check fails.
    pub(super) fn further(&mut self, inner: &Iter, op: BinaryOp, both: [Value; 2]) -> Value {
        let number = both[0];
        let count = self.builder.cast(both[1], self.position_type(inner));
        let [number, count] = self.alike([number, count]);
        if self.checks_overflow() && inner.is_endless() {
            self.saturating_position(op, number, count)
        } else {
            self.builder.binary(op, number, count)
        }
    }

    pub(super) fn saturating_position(&mut self, op: BinaryOp, a: Value, b: Value) -> Value {
        let wrapped = self.builder.binary(op, a, b);
        let overflows = self.builder.overflows(op, a, b);
        let greatest = self.builder.constant(self.scalar_of(a).max());
        self.builder.select(overflows, greatest, wrapped)
    }
}
