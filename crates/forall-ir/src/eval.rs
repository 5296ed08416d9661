//! Scalar arithmetic, shared by constant folding and the interpreter.

use std::cmp::Ordering;

use crate::{
    BinaryOp, Class, CompareOp, Constant, Mode, Op, Precision, Scalar, UnaryOp, non_arithmetic_ops,
};

/// The result of an arithmetic operation, or `None` if it would panic or is no arithmetic.
#[inline]
pub fn apply(op: &Op, args: &[Constant], result: Scalar) -> Option<Constant> {
    Some(match (op, args) {
        (&Op::Unary(op), &[a]) => unary(op, a),
        (&Op::Binary(op, mode), &[a, b]) => binary(op, mode, a, b)?,
        (&Op::Compare(op), &[a, b]) => compare(op, a, b).into(),
        (&Op::Overflows(op), &[a, b]) => overflows(op, a, b).into(),
        (Op::MulAdd, &[a, b, c]) => match result.precision() {
            Precision::Single => {
                (a.as_f64() as f32).mul_add(b.as_f64() as f32, c.as_f64() as f32).into()
            }
            Precision::Double => a.as_f64().mul_add(b.as_f64(), c.as_f64()).into(),
        },
        _ if matches!(op, Op::IsConstant) => true.into(),
        (Op::Math(op), _) => op.fold(args)?,
        (Op::Select, &[condition, a, b]) => {
            if condition.is_true() {
                a
            } else {
                b
            }
        }
        (Op::Wrap, &[index, len, start, offset]) => {
            let moved = index.as_i128() + offset.as_i128() - start.as_i128();
            Constant::of(result, moved.rem_euclid(len.as_i128().max(1)))
        }
        (Op::Version, &[condition]) => condition,
        (Op::Half(op), &[a]) => op.evaluate(a),
        (Op::Cast, &[a]) => cast(a, result),
        (Op::Bitcast, &[a]) => Constant::from_bits(result, a.bits()),
        (
            Op::Unary(_)
            | Op::Binary(..)
            | Op::Compare(_)
            | Op::Overflows(_)
            | Op::MulAdd
            | Op::Select
            | Op::Cast
            | Op::Bitcast
            | Op::Half(_)
            | non_arithmetic_ops!(),
            _,
        ) => return None,
    })
}

// An f64 has more than twice an f32's precision, so for the basic operations, rounding its result
// to f32 gives the correctly rounded f32 result.

fn unary(op: UnaryOp, a: Constant) -> Constant {
    let scalar = a.scalar();
    let bits = |bits: u128| Constant::from_bits(scalar, bits);
    let float = |f: fn(f64) -> f64| Constant::float(scalar, f(a.as_f64()));
    let sign = 1 << (scalar.bits() - 1);
    let unused = 128 - scalar.bits();
    match op {
        UnaryOp::Neg if scalar.is_float() => bits(a.bits() ^ sign),
        UnaryOp::Neg => bits(a.bits().wrapping_neg()),
        UnaryOp::Not => bits(!a.bits()),
        UnaryOp::CountOnes => bits(a.bits().count_ones().into()),
        UnaryOp::LeadingZeros => bits((a.bits().leading_zeros() - unused).into()),
        UnaryOp::TrailingZeros => bits(a.bits().trailing_zeros().min(scalar.bits()).into()),
        UnaryOp::SwapBytes => bits(a.bits().swap_bytes() >> unused),
        UnaryOp::ReverseBits => bits(a.bits().reverse_bits() >> unused),
        UnaryOp::RoundTiesEven => float(f64::round_ties_even),
        UnaryOp::Abs => bits(a.bits() & !sign),
        UnaryOp::Sqrt => float(f64::sqrt),
        UnaryOp::Floor => float(f64::floor),
        UnaryOp::Ceil => float(f64::ceil),
        UnaryOp::Trunc => float(f64::trunc),
        UnaryOp::Round => float(f64::round),
    }
}

/// `None` if the operation would panic.
#[inline]
pub fn binary(op: BinaryOp, mode: Mode, a: Constant, b: Constant) -> Option<Constant> {
    let scalar = a.scalar();
    if let BinaryOp::Min | BinaryOp::Max = op {
        let (low, high) = if op == BinaryOp::Min { (b, a) } else { (a, b) };
        let replaced = compare(CompareOp::Lt, low, high) || compare(CompareOp::Ne, a, a);
        return Some(if replaced { b } else { a });
    }
    if scalar.is_float() {
        let x = a.as_f64();
        let y = b.as_f64();
        let value = match op {
            BinaryOp::Add => x + y,
            BinaryOp::Sub => x - y,
            BinaryOp::Mul => x * y,
            BinaryOp::Div => x / y,
            BinaryOp::Rem => x % y,
            BinaryOp::And
            | BinaryOp::Or
            | BinaryOp::Xor
            | BinaryOp::Shl
            | BinaryOp::Shr
            | BinaryOp::Min
            | BinaryOp::Max => unreachable!("{op:?} is no arithmetic on floats"),
        };
        return Some(Constant::float(scalar, value));
    }
    if mode == Mode::Checked && overflows(op, a, b) {
        return None;
    }
    let x = a.bits();
    let y = b.bits();
    let signed = scalar.is_signed();
    let shift = y as u32 & (scalar.bits() - 1);
    let bits = match op {
        BinaryOp::Add => x.wrapping_add(y),
        BinaryOp::Sub => x.wrapping_sub(y),
        BinaryOp::Mul => x.wrapping_mul(y),
        BinaryOp::Div | BinaryOp::Rem if signed && a == scalar.min() && b.as_i128() == -1 => {
            return None;
        }
        BinaryOp::Div if signed => a.as_i128().checked_div(b.as_i128())? as u128,
        BinaryOp::Rem if signed => a.as_i128().checked_rem(b.as_i128())? as u128,
        BinaryOp::Div => x.checked_div(y)?,
        BinaryOp::Rem => x.checked_rem(y)?,
        BinaryOp::And => x & y,
        BinaryOp::Or => x | y,
        BinaryOp::Xor => x ^ y,
        BinaryOp::Shl => x << shift,
        BinaryOp::Shr if signed => (a.as_i128() >> shift) as u128,
        BinaryOp::Shr => x >> shift,
        BinaryOp::Min | BinaryOp::Max => unreachable!("handled above"),
    };
    Some(Constant::from_bits(scalar, bits))
}

pub(crate) fn overflows(op: BinaryOp, a: Constant, b: Constant) -> bool {
    let scalar = a.scalar();
    macro_rules! outside_range {
        ($read:ident) => {{
            let (x, y) = (a.$read(), b.$read());
            let exact = match op {
                BinaryOp::Add => x.checked_add(y),
                BinaryOp::Sub => x.checked_sub(y),
                BinaryOp::Mul => x.checked_mul(y),
                BinaryOp::Div
                | BinaryOp::Rem
                | BinaryOp::And
                | BinaryOp::Or
                | BinaryOp::Xor
                | BinaryOp::Shl
                | BinaryOp::Shr
                | BinaryOp::Min
                | BinaryOp::Max => unreachable!("{op:?} is never checked"),
            };
            exact.is_none_or(|exact| exact < scalar.min().$read() || exact > scalar.max().$read())
        }};
    }
    if scalar.is_signed() { outside_range!(as_i128) } else { outside_range!(bits) }
}

#[inline]
pub fn compare(op: CompareOp, a: Constant, b: Constant) -> bool {
    let order = match a.scalar().class() {
        Class::Float(_) => a.as_f64().partial_cmp(&b.as_f64()),
        Class::Signed => Some(a.as_i128().cmp(&b.as_i128())),
        Class::Bool | Class::Unsigned => Some(a.bits().cmp(&b.bits())),
    };
    match op {
        CompareOp::Eq => order == Some(Ordering::Equal),
        CompareOp::Ne => order != Some(Ordering::Equal),
        CompareOp::Lt => order == Some(Ordering::Less),
        CompareOp::Le => order.is_some_and(Ordering::is_le),
    }
}

pub fn cast(a: Constant, to: Scalar) -> Constant {
    match (a.scalar().class(), to.class()) {
        (Class::Float(_), Class::Float(_)) => Constant::float(to, a.as_f64()),
        (Class::Float(_), Class::Signed) => {
            Constant::of(to, (a.as_f64() as i128).clamp(to.min().as_i128(), to.max().as_i128()))
        }
        (Class::Float(_), Class::Bool | Class::Unsigned) => {
            Constant::from_bits(to, (a.as_f64() as u128).min(to.max().bits()))
        }
        (Class::Bool | Class::Unsigned, Class::Float(Precision::Single)) => {
            (a.bits() as f32).into()
        }
        (Class::Bool | Class::Unsigned, Class::Float(Precision::Double)) => {
            (a.bits() as f64).into()
        }
        (Class::Bool | Class::Unsigned, Class::Bool | Class::Signed | Class::Unsigned)
        | (Class::Signed, _) => Constant::of(to, a.as_i128()),
    }
}
