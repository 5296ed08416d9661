//! Expands the operations that LLVM's NVPTX back end would get wrong, or would turn into calls to a
//! runtime library that a GPU does not have.
//!
//! ```text
//! x % y on floats                           =>    an exact long division
//! /, % and overflow tests on 128 bits       =>    64-bit operations
//! casts between floats and 128 bits         =>    operations on the float's bits
//! conversions of `bf16`                     =>    the same
//! ```
//!
//! The replacements come from `forall_gpu::lowering`, and give exactly Rust's results.

use forall_gpu::lowering::floats::{from_wide_integer, remainder, to_wide_integer};
use forall_gpu::lowering::integers::{divide, overflows};
use forall_ir::{BinaryOp, HalfFormat, Op, Scalar, Term, UnaryOp, non_arithmetic_ops};

const WIDEST: u32 = 64;

pub fn legal<'t>(op: &Op, args: &[Term<'t>], result: Scalar) -> Option<Term<'t>> {
    let a = args[0];
    let from = args[0].scalar();
    Some(match *op {
        Op::Binary(BinaryOp::Rem, _) if from.is_float() => remainder(a, args[1]),
        Op::Half(op) if op.format() == HalfFormat::Bf16 => op.spelled_out(a),
        Op::Cast if from.is_float() && result.bits() > WIDEST => to_wide_integer(a, result),
        _ if from.bits() <= WIDEST => return None,
        Op::Cast if result.is_float() => from_wide_integer(a, result),
        Op::Binary(BinaryOp::Div, _) => divide(WIDEST, a, args[1]).0,
        Op::Binary(BinaryOp::Rem, _) => divide(WIDEST, a, args[1]).1,
        Op::Overflows(op) => overflows(WIDEST, op, a, args[1]),
        Op::Unary(
            UnaryOp::Neg
            | UnaryOp::Not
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
            | UnaryOp::Round
            | UnaryOp::RoundTiesEven,
        )
        | Op::Binary(
            BinaryOp::Add
            | BinaryOp::Sub
            | BinaryOp::Mul
            | BinaryOp::And
            | BinaryOp::Or
            | BinaryOp::Xor
            | BinaryOp::Shl
            | BinaryOp::Shr
            | BinaryOp::Min
            | BinaryOp::Max,
            _,
        )
        | Op::Compare(_)
        | Op::MulAdd
        | Op::Math(_)
        | Op::Half(_)
        | Op::Select
        | Op::Cast
        | Op::Bitcast
        | non_arithmetic_ops!() => return None,
    })
}
