//! Interval arithmetic on integers whose bounds are known while compiling.
//!
//! The builder folds comparisons with it, such as the check of `table[i.min(4)]`, and so does the
//! export, which knows all sizes. Bounds that depend on a call's arguments are in `bounds`.

use smallvec::SmallVec;

use crate::{BinaryOp, Op, Scalar};

/// The least and the greatest value.
pub type Interval = [i128; 2];

/// All values of an integer type. That of a `u128` is cut short.
pub fn range_of(scalar: Scalar) -> Interval {
    [scalar.min().as_i128(), scalar.max().bits().min(i128::MAX as u128) as i128]
}

pub fn fits([least, most]: Interval, scalar: Scalar) -> bool {
    range_of(scalar)[0] <= least && most <= range_of(scalar)[1]
}

/// What `op` can give before any wrapping, so the result lies in it only if that [`fits`].
/// Each argument comes with its type, and with a way to find its interval.
pub fn result_interval(
    op: &Op,
    args: impl Iterator<Item = (Scalar, impl FnOnce() -> Interval)>,
) -> Option<Interval> {
    if !matches!(op, Op::Cast | Op::Select | Op::Binary(..)) {
        return None;
    }
    let operands = args.skip(usize::from(*op == Op::Select)).map(|(scalar, interval)| {
        (!scalar.is_float() && scalar != Scalar::U128).then(|| (scalar, interval()))
    });
    let operands: SmallVec<[(Scalar, Interval); 2]> = operands.collect::<Option<_>>()?;
    let (scalar, [a, a_most]) = operands[0];
    let (_, [b, b_most]) = operands[operands.len() - 1];
    let corners = |op: fn(i128, i128) -> Option<i128>| {
        let all = [op(a, b)?, op(a, b_most)?, op(a_most, b)?, op(a_most, b_most)?];
        Some([all.into_iter().min()?, all.into_iter().max()?])
    };
    match *op {
        Op::Cast => Some([a, a_most]),
        Op::Select => Some([a.min(b), a_most.max(b_most)]),
        Op::Binary(BinaryOp::Add, _) => corners(i128::checked_add),
        Op::Binary(BinaryOp::Sub, _) => corners(i128::checked_sub),
        Op::Binary(BinaryOp::Mul, _) => corners(i128::checked_mul),
        Op::Binary(BinaryOp::Div, _) if b > 0 => corners(i128::checked_div),
        Op::Binary(BinaryOp::Min, _) => Some([a.min(b), a_most.min(b_most)]),
        Op::Binary(BinaryOp::Max, _) => Some([a.max(b), a_most.max(b_most)]),
        Op::Binary(BinaryOp::Rem, _) if a >= 0 && b > 0 => Some([0, a_most.min(b_most - 1)]),
        Op::Binary(BinaryOp::And, _) => {
            let masks = [[a, a_most], [b, b_most]].into_iter().filter(|mask| mask[0] >= 0);
            Some([0, masks.map(|mask| mask[1]).min()?])
        }
        Op::Binary(BinaryOp::Shr, _) if b == b_most => {
            Some([a, a_most].map(|end| end >> (b & i128::from(scalar.bits() - 1))))
        }
        _ => None,
    }
}
