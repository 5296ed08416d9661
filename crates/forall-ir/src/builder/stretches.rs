//! Cuts a counted loop into stretches, between which something else can happen.
//!
//! ```text
//!                                    for stretch in 0..(end - start).div_ceil(STRETCH) {
//! for k in start..end { .. }    =>       from = start + stretch * STRETCH
//!                                        for k in from..min(end, from + STRETCH) { .. }
//!                                    }
//! ```

use super::Builder;
use crate::analysis::STRETCH;
use crate::{BinaryOp, CompareOp, Op, Value, ValueList};

/// The outer loop, while it is open.
pub struct Stretches {
    /// The arguments of the `For` over one stretch.
    pub inner: Vec<Value>,
    /// Whether a whole stretch has come before this one.
    pub is_later: Value,
    outer: Vec<Value>,
}

impl Builder {
    /// Takes the arguments of a `For` whose index has at least 16 bits.
    pub fn open_stretches(&mut self, args: &[Value], inclusive: bool) -> Stretches {
        let start = args[0];
        let end = args[1];
        let scalar = self.values.scalar(args[0]);
        let stretch = STRETCH as i128;
        let excluded = i128::from(!inclusive);
        let span = self.sub(end, start);
        let span = self.cast(span, scalar.unsigned());
        let last_trip = self.binary_with(BinaryOp::Sub, span, excluded);
        let last = self.binary_with(BinaryOp::Shr, last_trip, STRETCH.ilog2().into());
        let has_trips = self.has_trips([start, end], inclusive);
        let zero = self.number_like(last, 0);
        let count = self.binary_with(BinaryOp::Add, last, 1);
        let outer = [&[zero, self.select(has_trips, count, zero)], &args[2..]].concat();

        let mut inner = self.open(&self.values.types(&outer[1..])).to_vec();
        let number = inner[0];
        let skipped = self.binary_with(BinaryOp::Mul, number, stretch);
        let skipped = self.cast(skipped, scalar);
        let from = self.add(start, skipped);
        let full = self.binary_with(BinaryOp::Add, from, stretch - 1 + excluded);
        let is_last = self.compare(CompareOp::Eq, number, last);
        inner.splice(..1, [from, self.select(is_last, end, full)]);
        Stretches { inner, is_later: self.compare(CompareOp::Ne, number, zero), outer }
    }

    /// Takes the results of the inner loop, and gives those of the whole.
    pub fn close_stretches(&mut self, stretches: Stretches, results: &[Value]) -> ValueList {
        let region = self.close(results);
        let types = self.values.types(results);
        self.append(Op::For { inclusive: false }, &stretches.outer, vec![region], &types)
    }
}
