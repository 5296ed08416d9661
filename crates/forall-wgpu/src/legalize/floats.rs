//! Legalizes float operations, so that they keep IEEE 754 semantics under a fast-math shader
//! compiler.
//!
//! WGSL lets a compiler assume that there are no NaNs and reassociate freely, and Metal does both.
//! That would break compensated sums and the math library. So NaNs are detected by their bits, and
//! the operands of a strict operation are *hidden*:
//!
//! ```text
//! a + b     =>    from_bits(bits(a) ^ zero) + from_bits(bits(b) ^ zero)
//! a < b     =>    a < b && !(is_nan(a) || is_nan(b))
//! ```
//!
//! `zero` is an argument that is always 0, so the values are unchanged, but the compiler cannot see
//! where they come from. Operations under `fast_math` are left alone. Rounding, remainders and
//! conversions are expanded where WGSL or a driver differs from Rust.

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
    let a = args[0];
    let from = args[0].scalar();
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
        // WGSL cannot round halves away from zero, and drivers get the rounding of `f64` wrong.
        Op::Unary(op @ UnaryOp::Round) => rounded(op, a),
        Op::Unary(
            op @ (UnaryOp::Floor | UnaryOp::Ceil | UnaryOp::Trunc | UnaryOp::RoundTiesEven),
        ) if is_double => rounded(op, a),
        // Flip the sign bit. Some drivers compute `0 - x`, which loses the sign of a zero.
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
        | Op::Half(_)
        | Op::Select
        | Op::Bitcast
        | non_arithmetic_ops!() => return None,
    })
}

/// The same value, made opaque to the shader compiler.
fn hidden(x: Term) -> Term {
    (x.bits() ^ hidden_zero(x.terms).cast(x.scalar().unsigned())).read_as(x.scalar())
}

/// Hides `x` unless it is a nonzero constant. With the other operand hidden, no rewrite of such a
/// constant changes the result.
fn operand(x: Term) -> Term {
    if x.constant().is_some_and(|constant| constant.as_f64() != 0.0) { x } else { hidden(x) }
}

/// Emits one operation that is rounded on its own, and can be neither fused nor reassociated.
pub fn exactly<'t>(op: BinaryOp, a: Term<'t>, b: Term<'t>) -> Term<'t> {
    // Hide equal operands in two different ways, or `x - x` would fold to 0 even for a NaN. A
    // constant divisor is hidden too, or it would become an inexact reciprocal.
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

/// Rounds to an integer on the bits: adds an amount that carries into the integer part exactly when
/// the magnitude should round up, and then clears the fraction.
fn rounded(op: UnaryOp, x: Term) -> Term {
    let scalar = x.scalar();
    let size = magnitude(x);
    let fraction = fraction_bits(x.scalar());
    let [half, one] = [0.5, 1.0].map(|number| Constant::float(scalar, number).bits() as i128);
    let behind = -(size >> fraction) + (bias(scalar) + fraction);
    let mask = (1.like(size) << behind) - 1;
    let (added, reaches_one) = match op {
        UnaryOp::Trunc => (0.like(size), x.terms.constant(false)),
        UnaryOp::Round => ((mask >> 1) + 1, size.ge(half)),
        // Between 1 and 2, the lowest integer bit is the implicit one. The exponent's last bit is
        // read instead, and it is set too.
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
