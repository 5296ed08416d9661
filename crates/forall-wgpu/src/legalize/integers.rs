//! Spells out the operations on integers and `bool`s that WGSL lacks, or has only for some widths.
//!
//! For a width that the adapter lacks, only what `halves` can split is left.

use forall_ir::{BinaryOp, CompareOp, Op, Scalar, Term, UnaryOp};

use crate::Abilities;

pub fn legal<'t>(abilities: &Abilities, op: &Op, args: &[Term<'t>], _: Scalar) -> Option<Term<'t>> {
    let (a, scalar) = (args[0], args[0].scalar());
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
        Op::Binary(BinaryOp::Div, _) => divide(abilities, a, args[1]).0,
        Op::Binary(BinaryOp::Rem, _) => divide(abilities, a, args[1]).1,
        Op::Overflows(op) => overflows(abilities, op, a, args[1]),
        Op::Unary(UnaryOp::Neg) => -a,
        Op::Unary(UnaryOp::Not) => return None,
        Op::Unary(op) => on_bits(op, a),
        _ => return None,
    })
}

/// Of an integer of 64 or 128 bits.
pub fn half_of(bits: u32) -> Scalar {
    if bits == 128 { Scalar::U64 } else { Scalar::U32 }
}

fn size(x: Term) -> Term {
    x.unless(x.lt(0), -x).bits()
}

/// The quotient and the remainder. The remainder does not use `%`, which some drivers get wrong for
/// negative numbers.
fn divide<'t>(abilities: &Abilities, a: Term<'t>, b: Term<'t>) -> (Term<'t>, Term<'t>) {
    let (terms, scalar) = (a.terms, a.scalar());
    let quotient = match b.constant().map(|divisor| divisor.bits()) {
        // A check has failed before this, and WGSL would refuse the shader.
        Some(0) => b,
        Some(divisor) if divisor.is_power_of_two() && !scalar.is_signed() => {
            a >> i128::from(divisor.ilog2())
        }
        _ if scalar.bits() <= abilities.integer_bits() => a / b,
        _ if scalar.is_signed() => {
            let quotient = divide(abilities, size(a), size(b)).0.cast(scalar);
            quotient.unless((a ^ b).lt(0), -quotient)
        }
        _ => {
            let (half, quotient) = (half_of(scalar.bits()), terms.number(scalar, 0).variable());
            terms.either(
                ((a | b) >> i128::from(half.bits())).eq(0),
                || quotient.set(divide(abilities, a.cast(half), b.cast(half)).0.cast(scalar)),
                || divide_bit_by_bit(a, b, quotient),
            );
            quotient.get()
        }
    };
    (quotient, a - quotient * b)
}

fn divide_bit_by_bit<'t>(a: Term<'t>, b: Term<'t>, quotient: Term<'t>) {
    let (terms, scalar) = (a.terms, a.scalar());
    let (rest, left) = (a.variable(), terms.number(Scalar::U32, scalar.bits().into()).variable());
    terms.repeat(
        || left.get().ne(0),
        || {
            left.set(left.get() - 1);
            let (place, before) = (left.get().cast(scalar), rest.get());
            let fits = (before >> place).ge(b);
            rest.set(before.unless(fits, before - (b << place)));
            quotient.set(quotient.get() << 1 | fits.cast(scalar));
        },
    );
}

/// The upper half of the full product of two unsigned numbers.
pub fn high_product<'t>(abilities: &Abilities, a: Term<'t>, b: Term<'t>) -> Term<'t> {
    let (scalar, bits) = (a.scalar(), i128::from(a.scalar().bits()));
    if 2 * scalar.bits() <= abilities.integer_bits() {
        let double = if bits < 32 { Scalar::U32 } else { Scalar::U64 };
        return ((a.cast(double) * b.cast(double)) >> bits).cast(scalar);
    }
    let (half, mask) = (bits / 2, (1 << (bits / 2)) - 1);
    let one = (a >> half) * (b & mask) + (((a & mask) * (b & mask)) >> half);
    let other = (a & mask) * (b >> half) + (one & mask);
    (a >> half) * (b >> half) + (one >> half) + (other >> half)
}

fn overflows<'t>(abilities: &Abilities, op: BinaryOp, a: Term<'t>, b: Term<'t>) -> Term<'t> {
    match (op, a.scalar().is_signed()) {
        (BinaryOp::Add, false) => (a + b).lt(a),
        (BinaryOp::Sub, false) => a.lt(b),
        (_, false) => high_product(abilities, a, b).ne(0),
        (BinaryOp::Add, true) => (((a + b) ^ a) & ((a + b) ^ b)).lt(0),
        (BinaryOp::Sub, true) => ((a ^ b) & ((a - b) ^ a)).lt(0),
        (_, true) => {
            let most = a.terms.constant(a.scalar().max()).bits()
                + (a ^ b).lt(0).cast(a.scalar().unsigned());
            high_product(abilities, size(a), size(b)).ne(0) | (size(a) * size(b)).gt(most)
        }
    }
}

/// WGSL counts and reverses only 32 bits.
fn on_bits(op: UnaryOp, x: Term) -> Term {
    let (scalar, words) = (x.scalar(), x.words(Scalar::U32));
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
        _ => Term::from_words(&x.words(Scalar::U8).into_iter().rev().collect::<Vec<_>>(), scalar),
    }
}

/// A run of zeros goes on beyond the `nearer` word if it fills that.
fn longer_run<'t>(beyond: Term<'t>, nearer: Term<'t>) -> Term<'t> {
    nearer.unless(nearer.eq(32), beyond + 32)
}
