//! Software versions of float operations that a GPU lacks or computes differently from Rust.
//!
//! ```text
//! x % y          =>    long division of the mantissas
//! x as i128      =>    shift the mantissa by the exponent, then saturate
//! n as f32       =>    normalize, convert the leading bits, then scale
//! ```
//!
//! They work on the bits with integer arithmetic, so they give Rust's result whatever the device
//! does with NaNs or subnormal numbers.

use forall_ir::{BinaryOp, Constant, Scalar, Term, UnaryOp};

pub fn fraction_bits(scalar: Scalar) -> i128 {
    i128::from(scalar.precision().digits()) - 1
}

pub fn bias(scalar: Scalar) -> i128 {
    let exponent_bits = scalar.bits() - scalar.precision().digits();
    (1 << (exponent_bits - 1)) - 1
}

pub fn sign_mask(x: Term) -> i128 {
    1 << (x.scalar().bits() - 1)
}

pub fn sign(x: Term) -> Term {
    x.bits() & sign_mask(x)
}

/// The bits without the sign. As integers, they are ordered like the absolute values.
pub fn magnitude(x: Term) -> Term {
    x.bits() & (sign_mask(x) - 1)
}

pub fn infinity_bits(scalar: Scalar) -> i128 {
    Constant::float(scalar, f64::INFINITY).bits() as i128
}

pub fn is_nan(x: Term) -> Term {
    magnitude(x).gt(infinity_bits(x.scalar()))
}

/// The biased exponent (1 for a subnormal number), and the mantissa as an integer with its implicit
/// bit.
fn parts(x: Term) -> (Term, Term) {
    let fraction = fraction_bits(x.scalar());
    let exponent = (magnitude(x) >> fraction).binary(BinaryOp::Max, 1);
    (exponent, magnitude(x) - ((exponent - 1) << fraction))
}

/// The exact remainder. A GPU's own rounds the quotient first. This divides the mantissas, a few
/// bits at a time.
pub fn remainder<'t>(x: Term<'t>, y: Term<'t>) -> Term<'t> {
    let terms = x.terms;
    let scalar = x.scalar();
    let fraction = fraction_bits(scalar);
    let infinity = infinity_bits(scalar);
    let spare = i128::from(scalar.bits()) - fraction - 1;
    let is_undefined = magnitude(x).ge(infinity) | is_nan(y) | magnitude(y).eq(0);
    let result =
        x.bits().unless(is_undefined, Constant::float(scalar, f64::NAN).bits() as i128).variable();
    terms.when(!is_undefined & magnitude(x).ge(magnitude(y)), || {
        let (above, dividend) = parts(x);
        let (exponent, divisor) = parts(y);
        let rest = (dividend % divisor).variable();
        let gap = (above - exponent).variable();
        terms.repeat(
            || gap.get().ne(0),
            || {
                let step = gap.get().binary(BinaryOp::Min, spare);
                rest.set((rest.get() << step) % divisor);
                gap.set(gap.get() - step);
            },
        );
        let rest = rest.get();
        let shift = (rest.unary(UnaryOp::LeadingZeros) - spare).binary(BinaryOp::Min, exponent - 1);
        result.set(
            ((rest << shift) + ((exponent - 1 - shift) << fraction)).unless(rest.eq(0), 0)
                | sign(x),
        );
    });
    result.get().read_as(scalar)
}

/// Gives a float-to-integer conversion Rust's semantics: `converted` is replaced by 0 if `x` is
/// NaN, and by the nearest bound if `x` is out of range.
pub fn saturated<'t>(x: Term<'t>, converted: Term<'t>) -> Term<'t> {
    let terms = x.terms;
    let to = converted.scalar();
    let limit =
        Constant::float(x.scalar(), 2_f64.powi((to.bits() - u32::from(to.is_signed())) as i32));
    let is_negative = sign(x).ne(0);
    let is_large = magnitude(x).ge(limit.bits() as i128);
    let bound = terms.constant(to.min()).or_else(is_negative, terms.constant(to.max()));
    converted
        .unless(if to.is_signed() { is_large } else { is_large | is_negative }, bound)
        .unless(is_nan(x), 0)
}

pub fn to_wide_integer(x: Term, to: Scalar) -> Term {
    let (exponent, mantissa) = parts(x);
    let point = bias(x.scalar()) + fraction_bits(x.scalar());
    let down = (-exponent + point).binary(BinaryOp::Min, fraction_bits(x.scalar()) + 1);
    let size = (mantissa >> down)
        .cast(to)
        .or_else(exponent.lt(point), mantissa.cast(to) << (exponent - point).cast(to));
    saturated(x, size.unless(sign(x).ne(0), -size))
}

/// Converts an integer that is wider than the float type `to`, with correct rounding.
pub fn from_wide_integer(x: Term, to: Scalar) -> Term {
    let from = x.scalar();
    // The leading bits round like the whole number if their last bit is a sticky bit, which is set
    // if any dropped bit is.
    let size = x.unless(x.lt(0), -x).bits();
    let dropped = i128::from(from.bits() - to.bits());
    let zeros = size.unary(UnaryOp::LeadingZeros);
    let top = size << zeros;
    let word = to.unsigned();
    let leading = (top >> dropped).cast(word) | (top << i128::from(to.bits())).ne(0).cast(word);
    let scale = ((-zeros.cast(word) + (bias(to) + dropped)) << fraction_bits(to)).read_as(to);
    ((leading.cast(to) * scale).bits() | x.lt(0).cast(word) << i128::from(to.bits() - 1))
        .read_as(to)
}
