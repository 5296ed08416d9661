//! The language in which the table of `forall-math` gives the derivatives of the math functions.
//!
//! Evaluating a formula emits its instructions. Its value is the incoming tangent or cotangent,
//! the *factor*, times the partial derivative. The factor is part of the formula because a derivative
//! alone may overflow or underflow where the product does not.

use std::cell::RefCell;
use std::f64::consts::{FRAC_2_SQRT_PI, LN_2, LN_10};
use std::ops;

use forall_ir::{BinaryOp, Builder, CompareOp, MathOp, Terms, UnaryOp, Value};

use super::{Partial, gate};

/// A float in a formula. Its operators emit instructions.
#[derive(Clone, Copy)]
struct Real<'s, 'a> {
    partial: &'s RefCell<Partial<'a>>,
    source: Source,
}

/// Arguments and the result are fetched only if a formula uses them, since reverse mode has to keep
/// or recompute each value that is fetched.
#[derive(Clone, Copy)]
enum Source {
    Argument(usize),
    Result,
    Emitted(Value),
}

impl<'a> Real<'_, 'a> {
    fn value(self) -> Value {
        match self.source {
            Source::Argument(k) => self.partial.borrow_mut().arg(k),
            Source::Result => self.partial.borrow_mut().result(),
            Source::Emitted(value) => value,
        }
    }

    fn number(self, number: f64) -> Self {
        Self { source: Source::Emitted(self.partial.borrow_mut().number(number)), ..self }
    }

    fn factor(self) -> Self {
        Self { source: Source::Emitted(self.partial.borrow().factor), ..self }
    }
}

fn emit<'s, 'a, const N: usize>(
    args: [Real<'s, 'a>; N],
    make: impl FnOnce(&mut Partial<'a>, [Value; N]) -> Value,
) -> Real<'s, 'a> {
    let partial = args[0].partial;
    let values = args.map(Real::value);
    Real { partial, source: Source::Emitted(make(&mut partial.borrow_mut(), values)) }
}

/// Emits instructions that `fast_math` does not apply to.
fn emit_plain<'s, 'a, const N: usize>(
    args: [Real<'s, 'a>; N],
    make: impl FnOnce(&mut Builder, [Value; N]) -> Value,
) -> Real<'s, 'a> {
    emit(args, |partial, values| make(partial.primals.builder(), values))
}

macro_rules! operators {
    ($($op:ident $method:ident)*) => {$(
        impl ops::$op for Real<'_, '_> {
            type Output = Self;

            fn $method(self, other: Self) -> Self {
                emit([self, other], |partial, [a, b]| partial.apply(BinaryOp::$op, a, b))
            }
        }

        impl ops::$op<f64> for Real<'_, '_> {
            type Output = Self;

            fn $method(self, number: f64) -> Self {
                self.$method(self.number(number))
            }
        }
    )*};
}

operators!(Add add Sub sub Mul mul Div div);

impl ops::Neg for Real<'_, '_> {
    type Output = Self;

    fn neg(self) -> Self {
        emit([self], |partial, [a]| partial.negated(a))
    }
}

fn abs<'s, 'a>(x: Real<'s, 'a>) -> Real<'s, 'a> {
    emit_plain([x], |builder, [x]| builder.unary(UnaryOp::Abs, x))
}

fn sqrt<'s, 'a>(x: Real<'s, 'a>) -> Real<'s, 'a> {
    emit_plain([x], |builder, [x]| builder.unary(UnaryOp::Sqrt, x))
}

/// The factor times `derivative`. It is zero if the factor is, even against an infinity.
fn times<'s, 'a>(derivative: Real<'s, 'a>) -> Real<'s, 'a> {
    gated_product(derivative.factor(), derivative)
}

/// The factor over `divisor`. It is zero if the factor is, even against a zero.
fn over<'s, 'a>(divisor: Real<'s, 'a>) -> Real<'s, 'a> {
    gated_quotient(divisor.factor(), divisor)
}

/// `a * b`, which is zero if `a` is.
fn gated_product<'s, 'a>(a: Real<'s, 'a>, b: Real<'s, 'a>) -> Real<'s, 'a> {
    emit([a, b], |partial, [a, b]| partial.gated(BinaryOp::Mul, a, b))
}

/// `a / b`, which is zero if `a` is.
fn gated_quotient<'s, 'a>(a: Real<'s, 'a>, b: Real<'s, 'a>) -> Real<'s, 'a> {
    emit([a, b], |partial, [a, b]| partial.gated(BinaryOp::Div, a, b))
}

/// `(1 - x) * (1 + x)` loses no digits near 1, but its derivative does near 0.
fn one_minus_square<'s, 'a>(x: Real<'s, 'a>) -> Real<'s, 'a> {
    emit_plain([x, x.number(1.0)], |builder, values| {
        let terms = Terms::new(builder);
        let [x, one] = values.map(|value| terms.of(value));
        (one - x * x).or_else(x.abs().lt(0.5), (one - x) * (one + x)).value
    })
}

/// `1 / cosh² x`. As `1 - tanh² x` it would be zero long before it should, and `cosh` overflows.
fn sech_squared<'s, 'a>(x: Real<'s, 'a>) -> Real<'s, 'a> {
    let small = exp(abs(x) * -2.0);
    small * 4.0 / ((small + 1.0) * (small + 1.0))
}

/// The factor over `1 + x²`, which is `scale * (1 / scale + x * (x / scale))`. With `x` as the scale
/// where it is large, neither part overflows.
fn over_one_plus_square<'s, 'a>(x: Real<'s, 'a>) -> Real<'s, 'a> {
    let one = x.number(1.0);
    let [scale, rest] = [[one, x], [x, one]].map(|[if_small, if_large]| {
        emit_plain([abs(x), one, if_small, if_large], |builder, [size, one, a, b]| {
            let is_small = builder.compare(CompareOp::Le, size, one);
            builder.select(is_small, a, b)
        })
    });
    let inverse = one / scale;
    let product = x.factor() * inverse / (inverse + x * rest);
    emit_plain([x.factor(), product], |builder, [factor, product]| gate(builder, factor, product))
}

/// The factor times `side / radius²`, without the square, which may overflow or underflow.
fn times_over_square<'s, 'a>(side: Real<'s, 'a>, radius: Real<'s, 'a>) -> Real<'s, 'a> {
    emit([side, radius], |partial, [side, radius]| {
        let unit = partial.primals.builder().binary(BinaryOp::Div, side, radius);
        partial.times_ratio(unit, radius)
    })
}

/// The factor times `n * x^(n - 1)`, where `y` is `x^n`. If that power is out of range, it takes
/// `n * y / x` instead.
fn times_power_rule<'s, 'a>(x: Real<'s, 'a>, n: Real<'s, 'a>, y: Real<'s, 'a>) -> Real<'s, 'a> {
    let power = powf(x, n - 1.0);
    emit(
        [times(gated_product(n, power)), power, n * y, x],
        |partial, [direct, power, scaled, x]| {
            let in_parts = partial.times_ratio(scaled, x);
            let [is_kept, has_parts] = [power, scaled].map(|value| partial.is_normal(value));
            let builder = partial.primals.builder();
            let in_parts = builder.select(has_parts, in_parts, direct);
            builder.select(is_kept, direct, in_parts)
        },
    )
}

macro_rules! partials {
    ($(
        $(#[$doc:meta])* $op:ident: $origin:ident $name:ident($($arg:ident),+) -> $result:ident in $file:ident
        { slopes: [$($partial:expr),+] $(, export: $export:expr)? }
    )*) => {
        $(
            #[allow(dead_code, reason = "a formula may call any function of the table")]
            fn $name<'s, 'a>($($arg: Real<'s, 'a>),+) -> Real<'s, 'a> {
                emit([$($arg),+], |partial, args| partial.call(MathOp::$op, &args))
            }
        )*

        /// The factor times the partial derivative of `op` in its argument `k`.
        #[allow(unused_variables, reason = "a formula need not use all that its row names")]
        pub(super) fn times_math_partial(partial: Partial, op: MathOp, k: usize) -> Value {
            let partial = &RefCell::new(partial);
            match op {
                $(MathOp::$op => {
                    let [$($arg),+] = std::array::from_fn(|k| Real { partial, source: Source::Argument(k) });
                    let $result = Real { partial, source: Source::Result };
                    // The length makes a row with too few or too many formulas fail to compile.
                    let formulas: [&dyn Fn() -> Value; [$(stringify!($arg)),+].len()] =
                        [$(&|| $partial.value()),+];
                    formulas[k]()
                })*
            }
        }
    };
}

forall_math::math_functions!(partials);
