//! Expands the operations on integers and `bool`s that WGSL lacks, or has only for some widths.
//!
//! ```text
//! a % b                   =>    a - a / b * b
//! a < b on bool           =>    !a & b
//! count_ones(a) on u64    =>    count_ones(low word) + count_ones(high word)
//! ```
//!
//! Each is an identity on all inputs that the checks before it allow. For a width that the adapter
//! lacks, only operations that `halves` can split remain.

use forall_gpu::lowering::integers::{divide, overflows};
use forall_ir::{BinaryOp, CompareOp, Op, Scalar, Term, UnaryOp, non_arithmetic_ops};

use crate::Abilities;

pub fn legal<'t>(abilities: &Abilities, op: &Op, args: &[Term<'t>], _: Scalar) -> Option<Term<'t>> {
    let a = args[0];
    let scalar = args[0].scalar();
    let is_wide = scalar.bits() > abilities.integer_bits();
    Some(match *op {
        _ if scalar.is_float() => return None,
        Op::Binary(BinaryOp::Min, _) if scalar == Scalar::Bool => a & args[1],
        Op::Binary(BinaryOp::Max, _) if scalar == Scalar::Bool => a | args[1],
        Op::Binary(BinaryOp::Xor, _) if scalar == Scalar::Bool => a.ne(args[1]),
        Op::Compare(CompareOp::Lt) if scalar == Scalar::Bool => !a & args[1],
        Op::Compare(CompareOp::Le) if scalar == Scalar::Bool => !a | args[1],
        Op::Binary(BinaryOp::Min, _) if is_wide => a.unless(args[1].lt(a), args[1]),
        Op::Binary(BinaryOp::Max, _) if is_wide => a.unless(a.lt(args[1]), args[1]),
        Op::Binary(BinaryOp::Div, _) => divide(abilities.integer_bits(), a, args[1]).0,
        Op::Binary(BinaryOp::Rem, _) => divide(abilities.integer_bits(), a, args[1]).1,
        Op::Overflows(op) => overflows(abilities.integer_bits(), op, a, args[1]),
        Op::Unary(UnaryOp::Neg) => -a,
        Op::Unary(UnaryOp::Not) => return None,
        Op::Unary(op) => on_bits(op, a),
        Op::Binary(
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

/// Counts or reorders bits, word by word, because WGSL has these operations only for 32 bits.
fn on_bits(op: UnaryOp, x: Term) -> Term {
    let scalar = x.scalar();
    let words = x.words(Scalar::U32);
    let unused = i128::from(32_u32.saturating_sub(scalar.bits()));
    let counts = words.iter().map(|word| word.unary(op));
    match op {
        UnaryOp::CountOnes => counts.reduce(|a, b| a + b).expect("a word").cast(scalar),
        UnaryOp::LeadingZeros => (counts.reduce(longer_run).expect("a word") - unused).cast(scalar),
        UnaryOp::TrailingZeros => counts
            .rev()
            .reduce(longer_run)
            .expect("a word")
            .binary(BinaryOp::Min, i128::from(scalar.bits()))
            .cast(scalar),
        UnaryOp::ReverseBits => {
            Term::from_words(&counts.rev().map(|word| word >> unused).collect::<Vec<_>>(), scalar)
        }
        UnaryOp::SwapBytes => {
            Term::from_words(&x.words(Scalar::U8).into_iter().rev().collect::<Vec<_>>(), scalar)
        }
        UnaryOp::Neg
        | UnaryOp::Not
        | UnaryOp::Abs
        | UnaryOp::Sqrt
        | UnaryOp::Floor
        | UnaryOp::Ceil
        | UnaryOp::Trunc
        | UnaryOp::Round
        | UnaryOp::RoundTiesEven => unreachable!("{op:?} neither counts nor reorders bits"),
    }
}

/// Combines the zero counts of two words. The run of zeros extends into `beyond` only if it fills
/// the `nearer` word.
fn longer_run<'t>(beyond: Term<'t>, nearer: Term<'t>) -> Term<'t> {
    nearer.unless(nearer.eq(32), beyond + 32)
}
