//! The table of math functions, from which every stage of the compiler takes its part.
//!
//! This crate is not public API: depend on `forall`.
//!
//! It is a crate of its own because the syntax tree and the IR both need it, and neither knows the other.

#![forbid(unsafe_code)]

/// Calls the macro `$reader` with all the rows of the table.
///
/// ```text
/// /// The natural logarithm of each element.
/// Ln: std ln(x) -> y in logarithm { slopes: [over(x)], export: native("log", [x]) }
/// ```
///
/// | Part | What follows from it |
/// |---|---|
/// | the comment | The documentation of the method of array expressions. |
/// | `Ln` | The variant of `forall_ir::MathOp`. |
/// | `std` or `own` | Whether std's floats have the method. If so, std evaluates a call on constants. |
/// | `ln(x) -> y` | The method's name in kernels and on arrays, its arguments, and a name for its result. |
/// | `in logarithm` | The file of `forall/src/math` whose kernel of that name is the function's body. |
/// | `slopes` | One formula for each argument. `times(s)` says that the partial derivative is `s`, and `over(s)` that it is `1 / s`. |
/// | `export` | A formula in StableHLO. If the row has none, an export contains the function's body. |
///
/// A formula is a Rust expression that may call any function of the table. What else it may call is
/// in `forall-autodiff/src/partials/formulas.rs` for a slope, and in `forall-stablehlo/src/hlo/math.rs`
/// for an export.
#[macro_export]
macro_rules! math_functions {
    ($reader:ident) => {
        $reader! {
            /// e to the power of each element.
            Exp: std exp(x) -> y in exponential { slopes: [times(y)], export: native("exponential", [x]) }
            /// 2 to the power of each element.
            Exp2: std exp2(x) -> y in exponential { slopes: [times(y * LN_2)], export: powf(2.like(x), x) }
            /// `exp(x) - 1` of each element, accurate near zero.
            ExpM1: std exp_m1(x) -> y in exponential { slopes: [times(exp(x))], export: native("exponential_minus_one", [x]) }

            /// The natural logarithm of each element.
            Ln: std ln(x) -> y in logarithm { slopes: [over(x)], export: native("log", [x]) }
            /// The base-2 logarithm of each element.
            Log2: std log2(x) -> y in logarithm { slopes: [over(x) / LN_2], export: ln(x) / LN_2 }
            /// The base-10 logarithm of each element.
            Log10: std log10(x) -> y in logarithm { slopes: [over(x) / LN_10], export: ln(x) / LN_10 }
            /// `ln(1 + x)` of each element, accurate near zero.
            Ln1p: std ln_1p(x) -> y in logarithm { slopes: [over(x + 1.0)], export: native("log_plus_one", [x]) }

            /// Each element to the power `other`.
            Powf: std powf(x, n) -> y in power {
                slopes: [times_power_rule(x, n, y), times(gated_product(y, ln(x)))],
                export: native("power", [x, n])
            }

            /// The sine of each element.
            Sin: std sin(x) -> y in circular { slopes: [times(cos(x))], export: native("sine", [x]) }
            /// The cosine of each element.
            Cos: std cos(x) -> y in circular { slopes: [times(-sin(x))], export: native("cosine", [x]) }
            /// The tangent of each element.
            Tan: std tan(x) -> y in circular { slopes: [times(y * y + 1.0)], export: native("tan", [x]) }

            /// The arcsine of each element.
            Asin: std asin(x) -> y in inverse_circular {
                slopes: [over(sqrt(one_minus_square(x)))],
                export: atan2(x, sqrt(one_minus_square(x)))
            }
            /// The arccosine of each element.
            Acos: std acos(x) -> y in inverse_circular {
                slopes: [over(-sqrt(one_minus_square(x)))],
                export: atan2(sqrt(one_minus_square(x)), x)
            }
            /// The arctangent of each element.
            Atan: std atan(x) -> y in inverse_circular { slopes: [over_one_plus_square(x)], export: atan2(x, 1.like(x)) }
            /// The angle of each point `(other, self)`, as [`f32::atan2`].
            Atan2: std atan2(y, x) -> angle in inverse_circular {
                slopes: [times_over_square(x, hypot(y, x)), times_over_square(-y, hypot(y, x))],
                export: native("atan2", [y, x])
            }

            /// The hyperbolic sine of each element.
            Sinh: std sinh(x) -> y in hyperbolic { slopes: [times(cosh(x))], export: sinh_from_exp(x) }
            /// The hyperbolic cosine of each element.
            Cosh: std cosh(x) -> y in hyperbolic { slopes: [times(sinh(x))], export: cosh_from_exp(x) }
            /// The hyperbolic tangent of each element.
            Tanh: std tanh(x) -> y in hyperbolic { slopes: [times(sech_squared(x))], export: native("tanh", [x]) }
            /// The inverse hyperbolic sine of each element.
            Asinh: std asinh(x) -> y in hyperbolic { slopes: [over(hypot(x, x.number(1.0)))] }
            /// The inverse hyperbolic cosine of each element.
            Acosh: std acosh(x) -> y in hyperbolic { slopes: [over(sqrt(x - 1.0) * sqrt(x + 1.0))] }
            /// The inverse hyperbolic tangent of each element.
            Atanh: std atanh(x) -> y in hyperbolic { slopes: [over(one_minus_square(x))] }

            /// The cube root of each element.
            Cbrt: std cbrt(x) -> y in roots { slopes: [over(y * y * 3.0)], export: native("cbrt", [x]) }
            /// The length of each vector `(self, other)`.
            Hypot: std hypot(x, y) -> length in roots {
                slopes: [times(gated_quotient(x, length)), times(gated_quotient(y, length))],
                export: scaled_hypot(x, y)
            }

            /// The error function of each element.
            Erf: own erf(x) -> y in error_function { slopes: [times(exp(-(x * x)) * FRAC_2_SQRT_PI)] }
        }
    };
}
