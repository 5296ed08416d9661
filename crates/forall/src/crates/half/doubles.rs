//! Takes an `f64` to an `f32` that rounds to the 16 bits that the crate gives for the `f64`.
//!
//! The crate has three ways. With F16C it rounds twice, on AArch64 once, and in software it ignores the low 32 bits.

use half::f16;

use crate::{detached, kernel, with_slopes_of};

/// Whether the crate rounds up a number that lies `excess` above a tie.
#[kernel(host)]
fn sees(excess: f64) -> bool {
    f16::from_f64(1.0 + f16::EPSILON.to_f64() / 2.0 + excess) > f16::ONE
}

#[kernel]
pub fn for_f16(x: f64) -> f32 {
    if sees(f64::EPSILON) {
        with_slopes_of(rounded_to_odd(detached(x)), x as f32)
    } else if sees(f32::EPSILON as f64) {
        x as f32
    } else {
        from_high_word(x)
    }
}

#[kernel]
pub fn from_high_word(x: f64) -> f32 {
    let fixed = detached(x);
    let high = f64::from_bits(fixed.to_bits() & 0xffff_ffff_0000_0000);
    with_slopes_of(rounded_to_odd(if fixed.is_nan() { fixed } else { high }), x as f32)
}

/// An inexact result has its last bit set, so that a second rounding is as good as a single one.
#[kernel]
fn rounded_to_odd(x: f64) -> f32 {
    let nearest = x as f32;
    let (size, exact) = ((nearest as f64).abs(), x.abs());
    let truncated = nearest.to_bits().wrapping_sub((size > exact) as u32);
    f32::from_bits(truncated | ((size > exact) | (size < exact)) as u32)
}
