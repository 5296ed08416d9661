//! Prints types, constants and arithmetic as WGSL.
//!
//! WGSL has no integers of 8 or 16 bits. They are held in 32 bits, and are always sign- or
//! zero-extended.

use forall_ir::{
    BinaryOp, CompareOp, Constant, Inst, Op, Scalar, UnaryOp, ValueTable, non_arithmetic_ops,
};

use super::argument;
use crate::legalize::HIDDEN_ZERO;

/// The WGSL type that holds a scalar.
pub fn type_name(scalar: Scalar) -> Scalar {
    match scalar {
        Scalar::I8 | Scalar::I16 => Scalar::I32,
        Scalar::U8 | Scalar::U16 => Scalar::U32,
        Scalar::Bool
        | Scalar::I32
        | Scalar::I64
        | Scalar::I128
        | Scalar::U32
        | Scalar::U64
        | Scalar::U128
        | Scalar::F32
        | Scalar::F64 => scalar,
    }
}

pub fn literal(constant: Constant) -> String {
    let scalar = constant.scalar();
    let number = constant.as_f64();
    match type_name(scalar) {
        Scalar::Bool => constant.to_string(),
        Scalar::U32 => format!("{constant}u"),
        Scalar::U64 => format!("{constant}lu"),
        // The magnitude of `i64::MIN` does not fit in a literal.
        Scalar::I64 if constant == scalar.min() => format!("i64({} - 1)", constant.as_i128() + 1),
        held @ (Scalar::I32 | Scalar::I64) => format!("{held}({constant})"),
        Scalar::F32 if (number as f32).is_normal() || constant.bits() == 0 => {
            format!("({:e}f)", number as f32)
        }
        Scalar::F64 if number.is_normal() || constant.bits() == 0 => format!("({number:e}lf)"),
        Scalar::I8 | Scalar::I16 | Scalar::I128 | Scalar::U8 | Scalar::U16 | Scalar::U128 => {
            unreachable!("WGSL has no `{scalar}`")
        }
        // A constant expression must not be infinite or NaN, and the compiler may flush it or drop
        // the sign of a zero. So compute it from its bits at run time.
        Scalar::F32 | Scalar::F64 => format!(
            "bitcast<{scalar}>({} ^ {}({}))",
            literal(Constant::from_bits(scalar.unsigned(), constant.bits())),
            scalar.unsigned(),
            argument(HIDDEN_ZERO)
        ),
    }
}

/// Wraps a 32-bit result to a narrow integer type, and extends it again.
fn wrapped(text: String, scalar: Scalar) -> String {
    match scalar {
        Scalar::U8 | Scalar::U16 => format!("({text}) & {}u", scalar.max()),
        Scalar::I8 | Scalar::I16 => format!("extractBits({text}, 0u, {}u)", scalar.bits()),
        Scalar::Bool
        | Scalar::I32
        | Scalar::I64
        | Scalar::I128
        | Scalar::U32
        | Scalar::U64
        | Scalar::U128
        | Scalar::F32
        | Scalar::F64 => text,
    }
}

/// Prints an `Add`, a `Sub` or a `Mul`, in a form that DirectX's compiler DXC gets right too.
fn wrapping(values: &ValueTable, inst: &Inst, symbol: &str, args: &[String]) -> String {
    let scalar = values.scalar(inst.results[0]);
    // In HLSL a signed overflow is undefined, and naga guards against it only for 32 bits.
    let computed = if scalar == Scalar::I64 { Scalar::U64 } else { scalar };
    let constants = [0, 1].map(|side| values.constant(inst.args[side]));
    let [a, b] = [0, 1].map(|side| match constants[side] {
        Some(constant) => literal(Constant::from_bits(computed, constant.bits())),
        None => cast(&args[side], scalar, computed),
    });
    let mut text = format!("{a} {symbol} {b}");
    // Where such a result of narrower numbers is compared with their range, DXC's optimizer makes an
    // overflow test that its validator then refuses. One more term keeps it from seeing that.
    let may_be_widened = matches!(
        (&inst.op, scalar),
        (Op::Binary(BinaryOp::Add, _), Scalar::I32 | Scalar::I64)
            | (Op::Binary(BinaryOp::Mul, _), Scalar::I64 | Scalar::U64)
    );
    if may_be_widened && constants == [None, None] {
        text += &format!(" + {computed}({})", argument(HIDDEN_ZERO));
    }
    wrapped(cast(&text, computed, scalar), scalar)
}

/// Prints an arithmetic instruction. `args` is the text of its operands.
pub fn expression(values: &ValueTable, inst: &Inst, args: &[String]) -> String {
    let op = &inst.op;
    let [from, to] = [inst.args[0], inst.results[0]].map(|value| values.scalar(value));
    let call = |name: &str| format!("{name}({})", args.join(", "));
    let infix = |symbol: &str| format!("{} {symbol} {}", args[0], args[1]);
    match *op {
        Op::Unary(op) => match op {
            UnaryOp::Not if to == Scalar::Bool => format!("!{}", args[0]),
            UnaryOp::Not => wrapped(format!("~{}", args[0]), to),
            UnaryOp::CountOnes => call("countOneBits"),
            UnaryOp::LeadingZeros => call("countLeadingZeros"),
            UnaryOp::TrailingZeros => call("countTrailingZeros"),
            UnaryOp::ReverseBits => call("reverseBits"),
            UnaryOp::Abs => call("abs"),
            UnaryOp::Sqrt => call("sqrt"),
            UnaryOp::Floor => call("floor"),
            UnaryOp::Ceil => call("ceil"),
            UnaryOp::Trunc => call("trunc"),
            UnaryOp::RoundTiesEven => call("round"),
            UnaryOp::Neg | UnaryOp::Round | UnaryOp::SwapBytes => {
                unreachable!("`legalize` spells it out")
            }
        },
        Op::Binary(op, _) => {
            let shift = |symbol: &str| match values.constant(inst.args[1]) {
                Some(amount) => {
                    format!("{} {symbol} {}u", args[0], amount.bits() as u32 % to.bits())
                }
                None => format!(
                    "{} {symbol} ({} & {}u)",
                    args[0],
                    cast(&args[1], from, Scalar::U32),
                    to.bits() - 1
                ),
            };
            let wrapping = |symbol: &str| wrapping(values, inst, symbol, args);
            match op {
                BinaryOp::Add => wrapping("+"),
                BinaryOp::Sub => wrapping("-"),
                BinaryOp::Mul => wrapping("*"),
                BinaryOp::Div => infix("/"),
                BinaryOp::And => infix("&"),
                BinaryOp::Or => infix("|"),
                BinaryOp::Xor => infix("^"),
                BinaryOp::Shl => wrapped(shift("<<"), to),
                BinaryOp::Shr => shift(">>"),
                BinaryOp::Min => call("min"),
                BinaryOp::Max => call("max"),
                BinaryOp::Rem => unreachable!("`legalize` spells it out"),
            }
        }
        Op::Compare(op) => infix(match op {
            CompareOp::Eq => "==",
            CompareOp::Ne => "!=",
            CompareOp::Lt => "<",
            CompareOp::Le => "<=",
        }),
        Op::MulAdd => call("fma"),
        Op::Select => format!("select({}, {}, {})", args[2], args[1], args[0]),
        Op::Bitcast if from.is_float() || to.is_float() => call(&format!("bitcast<{to}>")),
        Op::Cast | Op::Bitcast => wrapped(cast(&args[0], from, to), to),
        Op::Overflows(_) | Op::Math(_) | Op::Half(_) | non_arithmetic_ops!() => {
            unreachable!("`legalize` leaves no `{op}`")
        }
    }
}

/// Prints a conversion. An integer changes its width first and its signedness second, so that only
/// a signed source is sign-extended.
fn cast(text: &str, from: Scalar, to: Scalar) -> String {
    let from = type_name(from);
    let to = type_name(to);
    let resized = if from.is_signed() { to.signed() } else { to.unsigned() };
    match from.is_integer() && to.is_integer() && from.bits() != to.bits() && resized != to {
        true => format!("{to}({resized}({text}))"),
        false if from == to => text.to_owned(),
        false => format!("{to}({text})"),
    }
}
