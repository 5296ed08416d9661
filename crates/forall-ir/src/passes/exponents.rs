//! Emits the conversions between a float and the pair `(m, e)` that stands for `m * 2^e` in `Combiner::Scaled`.

use crate::{BinaryOp, Builder, Precision, Scalar, Term, Terms, Value};

/// The bits of a float's fraction, and the bias of its exponent.
fn format(x: Term) -> (i128, i128) {
    match x.scalar().precision() {
        Precision::Single => (23, 127),
        Precision::Double => (52, 1023),
    }
}

/// 0, an infinity and NaN are their own `m`.
pub fn split(builder: &mut Builder, x: Value) -> [Value; 2] {
    let terms = Terms::new(builder);
    let x = terms.of(x);
    let (fraction_bits, bias) = format(x);
    let is_subnormal = x.abs().lt(x.scalar().precision().min_positive());
    let normal = x.unless(is_subnormal, x * 2_f64.powi(fraction_bits as i32));
    let field = (2 * bias + 1) << fraction_bits;
    let m = (normal.bits() & !field | bias << fraction_bits).read_as(x.scalar());
    let e = ((normal.bits() & field) >> fraction_bits).cast(Scalar::I32) - bias;
    let e = e.unless(is_subnormal, e - fraction_bits);
    let is_ordinary = normal.ne(0) & normal.is_finite();
    [m.or_else(is_ordinary, x).value, e.or_else(is_ordinary, 0).cast(Scalar::I64).value]
}

/// `2^e` may be no float, so it multiplies in steps. Three take any `m` to 0 or to infinity.
pub fn join(builder: &mut Builder, [m, e]: [Value; 2]) -> Value {
    let terms = Terms::new(builder);
    let (mut x, mut rest) = (terms.of(m), terms.of(e));
    let (fraction_bits, bias) = format(x);
    for _ in 0..3 {
        let step = rest.binary(BinaryOp::Max, 1 - bias).binary(BinaryOp::Min, bias);
        x = x * ((step + bias) << fraction_bits).read_as(x.scalar());
        rest = rest - step;
    }
    x.value
}
