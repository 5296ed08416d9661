//! Floats, against a shader compiler that may assume that there is no NaN and regroup as it likes.
//!
//! WGSL allows both, and Metal does both. So NaNs are found by their bits, and an operation that is not
//! under `fast_math` gets operands whose origin is `hidden`. That keeps compensated sums and the math
//! library as they are written.

use forall_gpu::lowering::floats::{
    bias, fraction_bits, from_wide_integer, is_nan, magnitude, remainder, saturated, sign,
    sign_mask, to_wide_integer,
};
use forall_ir::{
    BinaryOp, CompareOp, Constant, Mode, Op, Operand, Precision, Scalar, Term, UnaryOp,
    non_arithmetic_ops,
};

use super::fused::multiply_add;
use super::hidden_zero;
use crate::Abilities;

pub fn legal<'t>(
    abilities: &Abilities,
    op: &Op,
    args: &[Term<'t>],
    result: Scalar,
) -> Option<Term<'t>> {
    let (a, from) = (args[0], args[0].scalar());
    if !from.is_float() {
        return (*op == Op::Cast && result.is_float()).then(|| from_integer(abilities, a, result));
    }
    let is_double = match from.precision() {
        Precision::Single => false,
        Precision::Double => true,
    };
    Some(match *op {
        Op::Compare(op) => compare(op, a, args[1]),
        Op::Binary(BinaryOp::Min, _) => {
            a.unless(compare(CompareOp::Lt, args[1], a) | is_nan(a), args[1])
        }
        Op::Binary(BinaryOp::Max, _) => {
            a.unless(compare(CompareOp::Lt, a, args[1]) | is_nan(a), args[1])
        }
        Op::Binary(BinaryOp::Rem, _) => remainder(a, args[1]),
        Op::Binary(op, Mode::Plain) => exactly(op, a, args[1]),
        Op::MulAdd if abilities.fuses[usize::from(is_double)] => {
            a.terms.value(Op::MulAdd, &[0, 1, 2].map(|k| operand(args[k])), from)
        }
        Op::MulAdd => multiply_add(a, args[1], args[2]),
        // WGSL has no rounding away from zero, and drivers get that of `f64` wrong.
        Op::Unary(op @ UnaryOp::Round) => rounded(op, a),
        Op::Unary(
            op @ (UnaryOp::Floor | UnaryOp::Ceil | UnaryOp::Trunc | UnaryOp::RoundTiesEven),
        ) if is_double => rounded(op, a),
        // Some drivers subtract from zero, which loses the sign of a zero.
        Op::Unary(UnaryOp::Neg) => (a.bits() ^ sign_mask(a)).read_as(from),
        Op::Cast if result.is_float() => operand(a).cast(result),
        Op::Cast if result.bits() <= 32 => to_narrow_integer(a, result),
        Op::Cast => to_wide_integer(a, result),
        Op::Unary(
            UnaryOp::Not
            | UnaryOp::CountOnes
            | UnaryOp::LeadingZeros
            | UnaryOp::TrailingZeros
            | UnaryOp::SwapBytes
            | UnaryOp::ReverseBits
            | UnaryOp::Abs
            | UnaryOp::Sqrt
            | UnaryOp::Floor
            | UnaryOp::Ceil
            | UnaryOp::Trunc
            | UnaryOp::RoundTiesEven,
        )
        | Op::Binary(_, Mode::Fast | Mode::Checked)
        | Op::Overflows(_)
        | Op::Math(_)
        | Op::Select
        | Op::Bitcast
        | non_arithmetic_ops!() => return None,
    })
}

/// The same number, of which the shader compiler knows nothing.
fn hidden(x: Term) -> Term {
    (x.bits() ^ hidden_zero(x.terms).cast(x.scalar().unsigned())).read_as(x.scalar())
}

/// A compiler has no rule that changes the result for a constant but zero, whose fellow is hidden.
fn operand(x: Term) -> Term {
    if x.constant().is_some_and(|constant| constant.as_f64() != 0.0) { x } else { hidden(x) }
}

/// One operation, rounded by itself.
pub fn exactly<'t>(op: BinaryOp, a: Term<'t>, b: Term<'t>) -> Term<'t> {
    // `x - x` is not always zero, nor is a constant's reciprocal exact.
    let cancels = a.value == b.value && matches!(op, BinaryOp::Sub | BinaryOp::Div);
    let b = if cancels {
        (b.bits() + hidden_zero(b.terms).cast(b.scalar().unsigned())).read_as(b.scalar())
    } else {
        b
    };
    operand(a).binary(op, if op == BinaryOp::Div { hidden(b) } else { operand(b) })
}

fn compare<'t>(op: CompareOp, a: Term<'t>, b: Term<'t>) -> Term<'t> {
    match op {
        CompareOp::Ne => !compare(CompareOp::Eq, a, b),
        CompareOp::Eq if a.value == b.value => !is_nan(a),
        CompareOp::Eq | CompareOp::Lt | CompareOp::Le => {
            a.compare(op, b) & !(is_nan(a) | is_nan(b))
        }
    }
}

/// Adds to the bits what makes them carry where they should, and clears those behind the point.
fn rounded(op: UnaryOp, x: Term) -> Term {
    let (scalar, size, fraction) = (x.scalar(), magnitude(x), fraction_bits(x.scalar()));
    let [half, one] = [0.5, 1.0].map(|number| Constant::float(scalar, number).bits() as i128);
    let behind = -(size >> fraction) + (bias(scalar) + fraction);
    let mask = (1.like(size) << behind) - 1;
    let (added, reaches_one) = match op {
        UnaryOp::Trunc => (0.like(size), x.terms.constant(false)),
        UnaryOp::Round => ((mask >> 1) + 1, size.ge(half)),
        // At 1, the exponent's last bit stands in for the hidden one, and is odd too.
        UnaryOp::RoundTiesEven => ((mask >> 1) + ((size >> behind) & 1), size.gt(half)),
        UnaryOp::Neg
        | UnaryOp::Not
        | UnaryOp::CountOnes
        | UnaryOp::LeadingZeros
        | UnaryOp::TrailingZeros
        | UnaryOp::SwapBytes
        | UnaryOp::ReverseBits
        | UnaryOp::Abs
        | UnaryOp::Sqrt => unreachable!("{op:?} is no rounding"),
        UnaryOp::Floor | UnaryOp::Ceil => {
            let goes_out =
                sign(x).compare(if op == UnaryOp::Ceil { CompareOp::Eq } else { CompareOp::Ne }, 0);
            (mask.or_else(goes_out, 0), goes_out & size.ne(0))
        }
    };
    let whole =
        ((size + added) & !mask).unless(size.lt(one), one.like(size).or_else(reaches_one, 0));
    (whole.unless(size.ge((bias(scalar) + fraction) << fraction), size) | sign(x)).read_as(scalar)
}

fn to_narrow_integer(x: Term, to: Scalar) -> Term {
    saturated(x, x.cast(if to.is_signed() { Scalar::I32 } else { Scalar::U32 }).cast(to))
}

fn from_integer<'t>(abilities: &Abilities, x: Term<'t>, to: Scalar) -> Term<'t> {
    let from = x.scalar();
    if from.bits() <= abilities.integer_bits() {
        return if from == Scalar::Bool { x.cast(Scalar::U32) } else { x }.cast(to);
    }
    from_wide_integer(x, to)
}
