//! Cuts the ranges of a long inner sum into boxes that are short enough to sum in `f32`.

use forall_ir::passes::estimates::SHORT_SUM;
use forall_ir::{BinaryOp, Builder, Scalar, Terms, Value};

/// The most terms in a piece.
const MOST_TERMS: usize = 1 << 10;

pub struct Pieces {
    /// The range of the pieces' numbers.
    pub numbers: [Value; 2],
    /// From the last to the first.
    axes: Vec<Axis>,
}

struct Axis {
    start: Value,
    len: Value,
    piece_len: Value,
    pieces: Value,
}

impl Pieces {
    pub fn are_needless(builder: &mut Builder, ranges: &[[Value; 2]]) -> Value {
        let lens: Vec<Value> =
            ranges.iter().map(|&[start, end]| builder.range_len(start, end)).collect();
        let terms = Terms::new(builder);
        let lens = lens.into_iter().map(|len| terms.of(len).cast(Scalar::F32));
        (!lens.fold(terms.constant(1_f32), |count, len| count * len).gt(SHORT_SUM)).value
    }

    /// A piece takes as much as it can of the last axis, then of the one before.
    pub fn new(builder: &mut Builder, ranges: &[[Value; 2]]) -> Self {
        let (mut room, mut count) = (builder.index(MOST_TERMS), builder.index(1));
        let mut axes = Vec::new();
        for &[start, end] in ranges.iter().rev() {
            let len = builder.range_len(start, end);
            let terms = Terms::new(builder);
            let at_least_one = terms.of(len).binary(BinaryOp::Max, 1);
            let piece_len = at_least_one.binary(BinaryOp::Min, terms.of(room));
            let pieces = (at_least_one - 1) / piece_len + 1;
            (room, count) = ((terms.of(room) / piece_len).value, (terms.of(count) * pieces).value);
            axes.push(Axis { start, len, piece_len: piece_len.value, pieces: pieces.value });
        }
        Self { numbers: [builder.index(0), count], axes }
    }

    pub fn ranges_of(&self, builder: &mut Builder, number: Value) -> Vec<[Value; 2]> {
        let terms = Terms::new(builder);
        let mut rest = terms.of(number);
        let range = |axis: &Axis| {
            let [start, len, piece_len, pieces] =
                [axis.start, axis.len, axis.piece_len, axis.pieces].map(|value| terms.of(value));
            let first = rest % pieces * piece_len;
            rest = rest / pieces;
            [start + first, start + first + piece_len.binary(BinaryOp::Min, len - first)]
                .map(|bound| bound.value)
        };
        let mut ranges: Vec<[Value; 2]> = self.axes.iter().map(range).collect();
        ranges.reverse();
        ranges
    }
}
