//! The conversions that lowering has built in.

use half::{bf16, f16};

pub fn widen_f16(bits: u16) -> f32 {
    f16::from_bits(bits).to_f32()
}

pub fn narrow_f16(value: f32) -> u16 {
    f16::from_f32(value).to_bits()
}

pub fn widen_bf16(bits: u16) -> f32 {
    bf16::from_bits(bits).to_f32()
}

pub fn narrow_bf16(value: f32) -> u16 {
    bf16::from_f32(value).to_bits()
}
