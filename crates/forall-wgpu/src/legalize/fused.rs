//! Emulates a fused multiply-add, for an adapter whose `fma` rounds twice.
//!
//! ```text
//! fma(a, b, c)    =>    (p, e1) = the product a * b and its rounding error
//!                       (s, e2) = the sum p + c and its rounding error
//!                       s + round_to_odd(e1 + e2)
//! ```
//!
//! This is Boldo and Melquiond's algorithm. It is correctly rounded unless the product overflows or
//! its error term underflows.

use forall_gpu::lowering::floats::{fraction_bits, infinity_bits, magnitude, sign};
use forall_ir::BinaryOp::{Add, Mul, Sub};
use forall_ir::Term;

use super::floats::exactly;

/// Splits `x` into two numbers of half the precision whose sum is `x`, so that their products are
/// exact.
fn halves(x: Term) -> [Term; 2] {
    let cut = fraction_bits(x.scalar()) / 2 + 1;
    let high = ((x.bits() + (1 << (cut - 1))) >> cut << cut).read_as(x.scalar());
    [high, exactly(Sub, x, high)]
}

/// The rounded sum and its exact rounding error (the Fast2Sum algorithm).
fn sum<'t>(a: Term<'t>, b: Term<'t>) -> (Term<'t>, Term<'t>) {
    let is_first = magnitude(a).ge(magnitude(b));
    let large = a.or_else(is_first, b);
    let small = b.or_else(is_first, a);
    let total = exactly(Add, a, b);
    (total, exactly(Add, exactly(Sub, large, total), small))
}

pub fn multiply_add<'t>(a: Term<'t>, b: Term<'t>, c: Term<'t>) -> Term<'t> {
    let scalar = a.scalar();
    let product = exactly(Mul, a, b);
    let [a_high, a_low] = halves(a);
    let [b_high, b_low] = halves(b);
    let first = exactly(Sub, exactly(Mul, a_high, b_high), product);
    let product_error = [(a_high, b_low), (a_low, b_high), (a_low, b_low)]
        .into_iter()
        .fold(first, |error, (x, y)| exactly(Add, error, exactly(Mul, x, y)));

    let (head, sum_error) = sum(product, c);
    let (tail, rest) = sum(sum_error, product_error);
    let toward_zero = tail.bits() - sign(tail).ne(sign(rest)).cast(scalar.unsigned());
    let odd = tail.bits().or_else(magnitude(rest).eq(0), toward_zero | 1).read_as(scalar);

    let is_finite = |x: Term<'t>| magnitude(x).lt(infinity_bits(scalar));
    let result = exactly(Add, head, odd).or_else(is_finite(tail) & magnitude(tail).ne(0), head);
    result.unless(is_finite(a) & is_finite(b) & !is_finite(c), c)
}
