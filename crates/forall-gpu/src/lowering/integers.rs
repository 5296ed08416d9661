//! Software versions of operations on integers that are wider than the target supports.
//!
//! ```text
//! a / b on u128        =>    a 64-bit division if both fit, else shift and subtract
//! overflows(a + b)     =>    a + b < a                            // unsigned
//! atomic x += a        =>    an atomic addition for each word, with carries
//! ```
//!
//! Each gives the exact result. The parameter `widest` is the number of bits that the target can
//! multiply and divide natively.

use forall_ir::{BinaryOp, Scalar, Term};

/// The unsigned type for half of an integer of 64 or 128 bits.
pub fn half_of(bits: u32) -> Scalar {
    if bits == 128 { Scalar::U64 } else { Scalar::U32 }
}

fn size(x: Term) -> Term {
    x.unless(x.lt(0), -x).bits()
}

/// Returns the quotient and the remainder. The remainder is computed without `%`, which some
/// drivers get wrong for negative numbers.
pub fn divide<'t>(widest: u32, a: Term<'t>, b: Term<'t>) -> (Term<'t>, Term<'t>) {
    let terms = a.terms;
    let scalar = a.scalar();
    let quotient = match b.constant().map(|divisor| divisor.bits()) {
        // This is unreachable, since a check for zero comes first, but WGSL would reject a division
        // by the constant 0.
        Some(0) => b,
        Some(divisor) if divisor.is_power_of_two() && !scalar.is_signed() => {
            a >> i128::from(divisor.ilog2())
        }
        _ if scalar.bits() <= widest => a / b,
        _ if scalar.is_signed() => {
            let quotient = divide(widest, size(a), size(b)).0.cast(scalar);
            quotient.unless((a ^ b).lt(0), -quotient)
        }
        _ => {
            let half = half_of(scalar.bits());
            let quotient = terms.number(scalar, 0).variable();
            terms.either(
                ((a | b) >> i128::from(half.bits())).eq(0),
                || quotient.set(divide(widest, a.cast(half), b.cast(half)).0.cast(scalar)),
                || divide_bit_by_bit(a, b, quotient),
            );
            quotient.get()
        }
    };
    (quotient, a - quotient * b)
}

fn divide_bit_by_bit<'t>(a: Term<'t>, b: Term<'t>, quotient: Term<'t>) {
    let terms = a.terms;
    let scalar = a.scalar();
    let rest = a.variable();
    let left = terms.number(Scalar::U32, scalar.bits().into()).variable();
    terms.repeat(
        || left.get().ne(0),
        || {
            left.set(left.get() - 1);
            let place = left.get().cast(scalar);
            let before = rest.get();
            let fits = (before >> place).ge(b);
            rest.set(before.unless(fits, before - (b << place)));
            quotient.set(quotient.get() << 1 | fits.cast(scalar));
        },
    );
}

/// The upper half of the full product of two unsigned numbers.
pub fn high_product<'t>(widest: u32, a: Term<'t>, b: Term<'t>) -> Term<'t> {
    let scalar = a.scalar();
    let bits = i128::from(a.scalar().bits());
    if 2 * scalar.bits() <= widest {
        let double = if bits < 32 { Scalar::U32 } else { Scalar::U64 };
        return ((a.cast(double) * b.cast(double)) >> bits).cast(scalar);
    }
    let half = bits / 2;
    let mask = (1 << (bits / 2)) - 1;
    let one = (a >> half) * (b & mask) + (((a & mask) * (b & mask)) >> half);
    let other = (a & mask) * (b >> half) + (one & mask);
    (a >> half) * (b >> half) + (one >> half) + (other >> half)
}

pub fn overflows<'t>(widest: u32, op: BinaryOp, a: Term<'t>, b: Term<'t>) -> Term<'t> {
    match (op, a.scalar().is_signed()) {
        (BinaryOp::Add, false) => (a + b).lt(a),
        (BinaryOp::Sub, false) => a.lt(b),
        (_, false) => high_product(widest, a, b).ne(0),
        (BinaryOp::Add, true) => (((a + b) ^ a) & ((a + b) ^ b)).lt(0),
        (BinaryOp::Sub, true) => ((a ^ b) & ((a - b) ^ a)).lt(0),
        (_, true) => {
            let most = a.terms.constant(a.scalar().max()).bits()
                + (a ^ b).lt(0).cast(a.scalar().unsigned());
            high_product(widest, size(a), size(b)).ne(0) | (size(a) * size(b)).gt(most)
        }
    }
}

/// Accumulates into an integer that is wider than any atomic, one word at a time. Intermediate
/// states may be torn, but the total is right once all threads are done. `fetch(k, op, term)` must
/// atomically update word `k` and return its old value.
pub fn update_by_words<'t>(
    op: BinaryOp,
    value: Term<'t>,
    word: Scalar,
    fetch: impl Fn(usize, BinaryOp, Term<'t>) -> Term<'t>,
) {
    let (op, value) = if op == BinaryOp::Sub { (BinaryOp::Add, -value) } else { (op, value) };
    let mut carry = value.terms.number(word, 0);
    for (k, own) in value.words(word).into_iter().enumerate() {
        let term = own + carry;
        let old = fetch(k, op, term);
        if op == BinaryOp::Add {
            carry = (term.lt(own) | (old + term).lt(old)).cast(word);
        }
    }
}
