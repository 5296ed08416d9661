//! The functions of `libm` that std lacks.
//!
//! They are no primitives, but kernels that their callers inline. So each has its derivative as a rule, and turns off its
//! caller's `fast_math`. A rule calls only functions that have rules too, or that serve the second derivative.

// They never run as plain Rust.
#![allow(dead_code)]

use super::special_coefficients as coefficients;
use super::{Bits, Real, bits, coefficients as elementary, pairs, power, quadrants};

pub mod bessel;
pub mod bessel_orders;
pub mod error_functions;
pub mod exponents;
pub mod gamma;
mod polygamma;
