//! Conversions of 16-bit floats. The IR has no such type, and holds their bits in a `u16`.

use crate::{BinaryOp, Constant, Scalar, Term};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum HalfFormat {
    /// IEEE 754's binary16.
    F16,
    /// The high half of an `f32`.
    Bf16,
}

/// A NaN becomes quiet, and keeps its sign and the top of its payload. NVIDIA's instructions give a NaN of their own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum HalfOp {
    /// `(u16) -> f32`, exactly.
    Widen(HalfFormat),
    /// `(f32) -> u16`, to the nearest, with ties to even.
    Narrow(HalfFormat),
}

const INFINITY: u32 = f32::INFINITY.to_bits();
const QUIET: u32 = 1 << 22;
const F16_INFINITY: u32 = 0x7c00;
const F16_LEAST_NORMAL: u32 = 0x0400;
/// How many more bits of fraction an `f32` has than an `f16`.
const EXTRA: u32 = 13;
/// The difference of the two biases, in the place of an `f32`'s exponent.
const REBIAS: u32 = (127 - 15) << 23;
/// The least subnormal `f16`. It is also the last place of 0.5 as an `f32`, so a sum with that rounds to a multiple of it.
const F16_STEP: f32 = 1.0 / (1 << 24) as f32;

impl HalfOp {
    pub fn format(self) -> HalfFormat {
        let (Self::Widen(format) | Self::Narrow(format)) = self;
        format
    }

    /// The types of the argument and of the result.
    pub fn signature(self) -> [Scalar; 2] {
        match self {
            Self::Widen(_) => [Scalar::U16, Scalar::F32],
            Self::Narrow(_) => [Scalar::F32, Scalar::U16],
        }
    }

    pub(crate) fn evaluate(self, a: Constant) -> Constant {
        let bits = a.bits() as u32;
        let quieted = |bits: u32| if f32::from_bits(bits).is_nan() { bits | QUIET } else { bits };
        let rounded = |bits: u32, by: u32| (bits + (1 << (by - 1)) - 1 + (bits >> by & 1)) >> by;
        let result = match self {
            Self::Widen(HalfFormat::Bf16) => quieted(bits << 16),
            Self::Narrow(HalfFormat::Bf16) if f32::from_bits(bits).is_nan() => quieted(bits) >> 16,
            Self::Narrow(HalfFormat::Bf16) => rounded(bits, 16),
            Self::Widen(HalfFormat::F16) => {
                let size = match bits & 0x7fff {
                    size @ ..F16_LEAST_NORMAL => (size as f32 * F16_STEP).to_bits(),
                    size @ ..F16_INFINITY => (size << EXTRA) + REBIAS,
                    size => quieted(size << EXTRA | INFINITY),
                };
                size | (bits & 0x8000) << 16
            }
            Self::Narrow(HalfFormat::F16) => {
                let size = match bits & 0x7fff_ffff {
                    size if size < (F16_LEAST_NORMAL << EXTRA) + REBIAS => {
                        (f32::from_bits(size) / F16_STEP).round_ties_even() as u32
                    }
                    size @ ..=INFINITY => rounded(size - REBIAS, EXTRA).min(F16_INFINITY),
                    size => quieted(size) >> EXTRA & 0x7fff,
                };
                size | bits >> 16 & 0x8000
            }
        };
        Constant::from_bits(self.signature()[1], result.into())
    }

    /// The same in other operations, for a device that has no instruction. It is right where subnormal `f32`s count as zero.
    pub fn spelled_out(self, a: Term<'_>) -> Term<'_> {
        let [infinity, quiet, f16_infinity, least_normal, extra, rebias] =
            [INFINITY, QUIET, F16_INFINITY, F16_LEAST_NORMAL, EXTRA, REBIAS].map(i128::from);
        let bits = a.bits().cast(Scalar::U32);
        let result = match self {
            Self::Widen(HalfFormat::Bf16) => {
                let wide = bits << 16;
                wide.unless((wide & 0x7fff_ffff).gt(infinity), wide | quiet)
            }
            Self::Narrow(HalfFormat::Bf16) => {
                rounded(bits, 16).unless((bits & 0x7fff_ffff).gt(infinity), (bits | quiet) >> 16)
            }
            Self::Widen(HalfFormat::F16) => {
                let size = bits & 0x7fff;
                let subnormal = size.cast(Scalar::I32).cast(Scalar::F32) * f64::from(F16_STEP);
                let size = ((size << extra) + rebias)
                    .unless(size.lt(least_normal), subnormal.bits())
                    .unless(size.eq(f16_infinity), infinity)
                    .unless(size.gt(f16_infinity), size << extra | (infinity | quiet));
                size | (bits & 0x8000) << 16
            }
            Self::Narrow(HalfFormat::F16) => {
                let size = bits & 0x7fff_ffff;
                let subnormal = (a.abs() + 0.5).bits() - i128::from(0.5_f32.to_bits());
                let size = (rounded(size - rebias, extra).binary(BinaryOp::Min, f16_infinity))
                    .unless(size.lt((least_normal << extra) + rebias), subnormal)
                    .unless(size.gt(infinity), (size | quiet) >> extra & 0x7fff);
                size | bits >> 16 & 0x8000
            }
        };
        result.read_as(self.signature()[1])
    }
}

/// Drops the low bits, and rounds to the nearest with ties to even. A carry goes on into the exponent.
fn rounded(bits: Term<'_>, dropped: i128) -> Term<'_> {
    (bits + ((1 << (dropped - 1)) - 1) + (bits >> dropped & 1)) >> dropped
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::text::{Imports, parse};
    use crate::{Builder, Function, Terms};

    /// `forall`'s tests hold `evaluate` against the crate `half`.
    #[test]
    fn the_spelled_out_conversions_give_the_same_bits() {
        let loc = parse::<Function>("fn \"same\" |%x: f32| {\n yield %x\n}", &Imports::default())
            .unwrap()
            .loc;
        let halves = (0..=u16::MAX).map(u32::from);
        // The ties of `bf16` and of `f16`'s normal numbers, their neighbours, and many ties of subnormal ones.
        let low_halves = [0, 1, 0x0fff, 0x1000, 0x1001, 0x3000, 0x7fff, 0x8000, 0x8001, 0xf000];
        let singles = halves.clone().flat_map(|high| low_halves.map(|low| high << 16 | low));
        for format in [HalfFormat::F16, HalfFormat::Bf16] {
            let widenings = halves.clone().map(|bits| (HalfOp::Widen(format), bits));
            for (op, bits) in
                widenings.chain(singles.clone().map(|bits| (HalfOp::Narrow(format), bits)))
            {
                let mut builder = Builder::new(loc.clone());
                let (terms, a) =
                    (Terms::new(&mut builder), Constant::from_bits(op.signature()[0], bits.into()));
                assert_eq!(
                    op.spelled_out(terms.constant(a)).constant(),
                    Some(op.evaluate(a)),
                    "{op:?} {bits:#x}"
                );
            }
        }
    }
}
