//! Cuts the ranges of a long inner sum into boxes that are short enough to sum in `f32`.

use forall_ir::{BinaryOp, Builder, Op, Rewriter, Scalar, Terms, Type, Value};

/// An `f32` sum of up to this many terms is accurate to about 1e-4. Its error grows with the count.
const SHORT_SUM: f64 = (1 << 13) as f64;
/// The most terms in a piece.
const MOST_TERMS: usize = 1 << 10;

/// Emits the sums over some ranges.
type SumOver<'a, 'f> = dyn Fn(&mut Rewriter<'f>, &[[Value; 2]]) -> Vec<Value> + 'a;

/// A variable of each type, with the sum of no terms.
pub fn empty_sums(builder: &mut Builder, scalars: &[Scalar]) -> Vec<Value> {
    let variable = |&scalar: &Scalar| {
        let nothing = builder.constant(BinaryOp::Add.identity(scalar).expect("it has one"));
        builder.variable_of(nothing)
    };
    scalars.iter().map(variable).collect()
}

pub struct Pieces {
    count: Value,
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
        Self { count, axes }
    }

    /// Emits a loop over the pieces, and adds up the sums that `sum_over` emits for each. It uses Kahan's
    /// summation, which carries each rounding error to the next term, so the count of pieces does not matter.
    pub fn sum<'f>(
        &self,
        rewriter: &mut Rewriter<'f>,
        scalars: &[Scalar],
        sum_over: &SumOver<'_, 'f>,
    ) -> Vec<Value> {
        let builder = &mut rewriter.builder;
        let [totals, errors] = [(); 2].map(|()| empty_sums(builder, scalars));
        let number = builder.open(&[Type::INDEX])[0];
        let ranges = self.ranges_of(builder, number);
        let parts = sum_over(rewriter, &ranges);
        let builder = &mut rewriter.builder;
        let terms = Terms::new(builder);
        for ((&total, &error), part) in totals.iter().zip(&errors).zip(parts) {
            let [total, error] = [total, error].map(|variable| terms.of(variable));
            let (before, term) = (total.get(), terms.of(part) + error.get());
            let after = before + term;
            total.set(after);
            error.set((term - (after - before)).or_else(after.is_finite(), 0));
        }
        let (body, zero) = (builder.close(&[]), builder.index(0));
        builder.append(Op::For { inclusive: false }, &[zero, self.count], vec![body], &[]);
        totals.into_iter().map(|total| builder.get(total)).collect()
    }

    fn ranges_of(&self, builder: &mut Builder, number: Value) -> Vec<[Value; 2]> {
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
