//! A 16-bit float, its operators and its methods.

use std::cmp::Ordering;
use std::ops::{Add, Div, Mul, Neg, Rem, Sub};

use super::{NAME, Real, narrow, shortened, widen};
use crate::crates::half::doubles::from_high_word;
use crate::diff::slopes::derivative_order;
use crate::mirror::Like;
use crate::private::operators::library_operand;
use crate::value::mirrored::{mirrored_adt, mirrored_value};
use crate::{Value, kernel};

const SIGN: u16 = 0x8000;
const SIZE: u16 = !SIGN;
const ONE: u16 = Real::ONE.to_bits();
const INFINITY: u16 = Real::INFINITY.to_bits();
const LEAST_NORMAL: u16 = Real::MIN_POSITIVE.to_bits();

#[derive(Clone, Copy, Default, Value)]
#[value(mirrors)]
pub struct Half {
    bits: u16,
}

mirrored_value!([] Real, mirrored_adt!(NAME, ["bits"], Half), { bits: u16 = 0 } => Self::from_bits(bits));
library_operand!([] Real);

macro_rules! operators {
    ($($op:ident $name:ident $symbol:tt)*) => {$(
        #[kernel(mirrors)]
        impl $op for Half {
            type Output = Self;

            fn $name(self, other: Self) -> Self {
                Self::from_f32(self.to_f32() $symbol other.to_f32())
            }
        }
    )*};
}

operators!(Add add + Sub sub - Mul mul * Div div / Rem rem %);

#[kernel(mirrors)]
impl Neg for Half {
    type Output = Self;

    fn neg(self) -> Self {
        // Bits have no slope.
        if derivative_order() == 0 {
            Self { bits: self.bits ^ SIGN }
        } else {
            Self::from_f32(-self.to_f32())
        }
    }
}

#[kernel]
impl PartialEq for Half {
    fn eq(&self, other: &Self) -> bool {
        self.to_f32() == other.to_f32()
    }
}

#[kernel]
impl PartialOrd for Half {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        self.to_f32().partial_cmp(&other.to_f32())
    }
}

macro_rules! conversions {
    ($($name:ident: |$x:ident: $from:ty| -> $to:ty $body:block)*) => {$(
        #[kernel(mirrors(std::convert::From::from))]
        fn $name(_like: Like<$to>, $x: $from) -> $to $body
    )*};
}

conversions! {
    into_f32: |x: Half| -> f32 { x.to_f32() }
    into_f64: |x: Half| -> f64 { x.to_f64() }
    from_i8: |x: i8| -> Half { Half::from_f32(x as f32) }
    from_u8: |x: u8| -> Half { Half::from_f32(x as f32) }
}

#[kernel(mirrors(Real))]
impl Half {
    fn from_bits(bits: u16) -> Self {
        Self { bits }
    }

    fn to_bits(self) -> u16 {
        self.bits
    }

    #[kernel(names(from_f32, from_f32_const))]
    pub fn from_f32(value: f32) -> Self {
        Self { bits: narrow(value) }
    }

    #[kernel(names(to_f32, to_f32_const))]
    pub fn to_f32(self) -> f32 {
        widen(self.bits)
    }

    fn from_f64(value: f64) -> Self {
        Self::from_f32(shortened(value))
    }

    fn from_f64_const(value: f64) -> Self {
        Self::from_f32(from_high_word(value))
    }

    #[kernel(names(to_f64, to_f64_const))]
    fn to_f64(self) -> f64 {
        self.to_f32() as f64
    }

    /// All targets are little-endian.
    #[kernel(names(to_le_bytes, to_ne_bytes))]
    fn to_le_bytes(self) -> [u8; 2] {
        [self.bits as u8, (self.bits >> 8) as u8]
    }

    fn to_be_bytes(self) -> [u8; 2] {
        [(self.bits >> 8) as u8, self.bits as u8]
    }

    #[kernel(names(from_le_bytes, from_ne_bytes))]
    fn from_le_bytes(bytes: [u8; 2]) -> Self {
        Self { bits: (bytes[1] as u16) << 8 | bytes[0] as u16 }
    }

    fn from_be_bytes(bytes: [u8; 2]) -> Self {
        Self::from_le_bytes([bytes[1], bytes[0]])
    }

    fn is_nan(self) -> bool {
        self.bits & SIZE > INFINITY
    }

    fn is_infinite(self) -> bool {
        self.bits & SIZE == INFINITY
    }

    fn is_finite(self) -> bool {
        self.bits & SIZE < INFINITY
    }

    fn is_normal(self) -> bool {
        self.is_finite() & (self.bits & SIZE >= LEAST_NORMAL)
    }

    fn is_sign_positive(self) -> bool {
        !self.is_sign_negative()
    }

    fn is_sign_negative(self) -> bool {
        // A derivative breaks the ties of floats, and would not see one in their bits.
        if derivative_order() == 0 { self.bits >= SIGN } else { self.to_f32().is_sign_negative() }
    }

    fn signum(self) -> Self {
        let one = Self { bits: if self.is_sign_negative() { ONE | SIGN } else { ONE } };
        if self.is_nan() { self } else { one }
    }

    fn copysign(self, sign: Self) -> Self {
        if derivative_order() == 0 {
            Self { bits: self.bits & SIZE | sign.bits & SIGN }
        } else {
            Self::from_f32(self.to_f32().copysign(sign.to_f32()))
        }
    }

    fn max(self, other: Self) -> Self {
        if self.is_nan() | (other.to_f32() > self.to_f32()) { other } else { self }
    }

    fn min(self, other: Self) -> Self {
        if self.is_nan() | (other.to_f32() < self.to_f32()) { other } else { self }
    }

    fn clamp(self, min: Self, max: Self) -> Self {
        assert!(min <= max);
        let raised = if self.to_f32() < min.to_f32() { min } else { self };
        if raised.to_f32() > max.to_f32() { max } else { raised }
    }

    fn total_cmp(&self, other: &Self) -> Ordering {
        if derivative_order() == 0 {
            self.rank().cmp(&other.rank())
        } else {
            self.to_f32().total_cmp(&other.to_f32())
        }
    }
}

#[kernel]
impl Half {
    /// Its place in the total order.
    fn rank(self) -> u16 {
        if self.bits >= SIGN { !self.bits } else { self.bits | SIGN }
    }
}
