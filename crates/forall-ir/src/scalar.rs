//! Scalar types and their values.

use std::fmt;

/// Signedness is part of the type, so one `div` or `lt` serves all of them. `usize` is `U64`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Scalar {
    Bool,
    I8,
    I16,
    I32,
    I64,
    I128,
    U8,
    U16,
    U32,
    U64,
    U128,
    F32,
    F64,
}

/// How a scalar's bits are read. Code that treats types differently matches on this without a wildcard,
/// so that a new kind of number fails to compile wherever it needs a decision.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Bool,
    Signed,
    Unsigned,
    Float(Precision),
}

/// The format of a float.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Precision {
    Single,
    Double,
}

impl Precision {
    /// The bits of the significand, with the implicit one.
    pub const fn digits(self) -> u32 {
        match self {
            Self::Single => f32::MANTISSA_DIGITS,
            Self::Double => f64::MANTISSA_DIGITS,
        }
    }

    /// The least positive normal number.
    pub const fn min_positive(self) -> f64 {
        match self {
            Self::Single => f32::MIN_POSITIVE as f64,
            Self::Double => f64::MIN_POSITIVE,
        }
    }
}

impl Scalar {
    #[inline]
    pub const fn class(self) -> Class {
        match self {
            Self::Bool => Class::Bool,
            Self::I8 | Self::I16 | Self::I32 | Self::I64 | Self::I128 => Class::Signed,
            Self::U8 | Self::U16 | Self::U32 | Self::U64 | Self::U128 => Class::Unsigned,
            Self::F32 => Class::Float(Precision::Single),
            Self::F64 => Class::Float(Precision::Double),
        }
    }

    /// # Panics
    /// If this is no float.
    #[inline]
    pub fn precision(self) -> Precision {
        match self.class() {
            Class::Float(precision) => precision,
            Class::Bool | Class::Signed | Class::Unsigned => unreachable!("`{self}` is no float"),
        }
    }

    pub const fn bits(self) -> u32 {
        match self {
            Self::Bool => 1,
            Self::I8 | Self::U8 => 8,
            Self::I16 | Self::U16 => 16,
            Self::I32 | Self::U32 | Self::F32 => 32,
            Self::I64 | Self::U64 | Self::F64 => 64,
            Self::I128 | Self::U128 => 128,
        }
    }

    /// The size in memory, which is also the alignment.
    pub const fn bytes(self) -> usize {
        self.bits().div_ceil(8) as usize
    }

    pub const fn is_float(self) -> bool {
        matches!(self.class(), Class::Float(_))
    }

    pub const fn is_integer(self) -> bool {
        matches!(self.class(), Class::Signed | Class::Unsigned)
    }

    /// Whether this is a signed integer.
    pub const fn is_signed(self) -> bool {
        matches!(self.class(), Class::Signed)
    }

    /// The unsigned integer of the same size in memory.
    pub const fn unsigned(self) -> Self {
        match self {
            Self::Bool | Self::I8 | Self::U8 => Self::U8,
            Self::I16 | Self::U16 => Self::U16,
            Self::I32 | Self::U32 | Self::F32 => Self::U32,
            Self::I64 | Self::U64 | Self::F64 => Self::U64,
            Self::I128 | Self::U128 => Self::U128,
        }
    }

    /// The signed integer of the same size in memory.
    pub const fn signed(self) -> Self {
        match self {
            Self::Bool | Self::I8 | Self::U8 => Self::I8,
            Self::I16 | Self::U16 => Self::I16,
            Self::I32 | Self::U32 | Self::F32 => Self::I32,
            Self::I64 | Self::U64 | Self::F64 => Self::I64,
            Self::I128 | Self::U128 => Self::I128,
        }
    }

    /// The least value of an integer or `bool`.
    pub fn min(self) -> Constant {
        Constant::from_bits(self, u128::from(self.is_signed()) << (self.bits() - 1))
    }

    /// The greatest value of an integer or `bool`.
    pub fn max(self) -> Constant {
        Constant::from_bits(self, !self.min().bits())
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// A scalar value. Equality compares bits, so NaN equals itself and the two zeros differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Constant {
    scalar: Scalar,
    bits: u128,
}

impl Constant {
    /// Keeps the low bits that `scalar` has room for.
    #[inline]
    pub fn from_bits(scalar: Scalar, bits: u128) -> Self {
        let bits = bits & (u128::MAX >> (128 - scalar.bits()));
        Self { scalar, bits }
    }

    /// `value as scalar`.
    #[inline]
    pub fn of(scalar: Scalar, value: i128) -> Self {
        match scalar.class() {
            Class::Float(Precision::Single) => (value as f32).into(),
            Class::Float(Precision::Double) => (value as f64).into(),
            Class::Bool | Class::Signed | Class::Unsigned => Self::from_bits(scalar, value as u128),
        }
    }

    /// `value` rounded to the float type `scalar`.
    #[inline]
    pub fn float(scalar: Scalar, value: f64) -> Self {
        match scalar.precision() {
            Precision::Single => (value as f32).into(),
            Precision::Double => value.into(),
        }
    }

    #[inline]
    pub fn scalar(self) -> Scalar {
        self.scalar
    }

    #[inline]
    pub fn bits(self) -> u128 {
        self.bits
    }

    /// The form in which it crosses to a device or a plain call, least significant first.
    #[inline]
    pub fn words(self) -> impl Iterator<Item = u64> {
        (0..self.scalar.bits().div_ceil(64)).map(move |k| (self.bits >> (64 * k)) as u64)
    }

    /// Reads one off the front of `words`.
    #[inline]
    pub fn take(words: &mut &[u64], scalar: Scalar) -> Self {
        let own = words.split_off(..scalar.bytes().div_ceil(8)).expect("a word for each value");
        Self::from_bits(
            scalar,
            own.iter().rev().fold(0, |bits, &word| bits << 64 | u128::from(word)),
        )
    }

    #[inline]
    pub fn is_true(self) -> bool {
        self.bits != 0
    }

    /// The bits read as a signed number, whatever the type.
    #[inline]
    pub fn sign_extended(self) -> i128 {
        let unused = 128 - self.scalar.bits();
        (self.bits << unused) as i128 >> unused
    }

    /// The value of an integer. A `u128` above `i128::MAX` wraps.
    #[inline]
    pub fn as_i128(self) -> i128 {
        if self.scalar.is_signed() { self.sign_extended() } else { self.bits as i128 }
    }

    /// The value of a float. The bits of any other type are read as those of an `f64`.
    #[inline]
    pub fn as_f64(self) -> f64 {
        match self.scalar.class() {
            Class::Float(Precision::Single) => f32::from_bits(self.bits as u32).into(),
            Class::Float(Precision::Double) | Class::Bool | Class::Signed | Class::Unsigned => {
                f64::from_bits(self.bits as u64)
            }
        }
    }
}

impl From<bool> for Constant {
    #[inline]
    fn from(value: bool) -> Self {
        Self::from_bits(Scalar::Bool, value.into())
    }
}

impl From<usize> for Constant {
    #[inline]
    fn from(value: usize) -> Self {
        Self::from_bits(Scalar::U64, value as u128)
    }
}

impl From<f32> for Constant {
    #[inline]
    fn from(value: f32) -> Self {
        Self::from_bits(Scalar::F32, value.to_bits().into())
    }
}

impl From<f64> for Constant {
    #[inline]
    fn from(value: f64) -> Self {
        Self::from_bits(Scalar::F64, value.to_bits().into())
    }
}

/// As Rust's `{:?}` prints the value.
impl fmt::Display for Constant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.scalar.class() {
            Class::Bool => write!(f, "{}", self.is_true()),
            Class::Float(Precision::Single) => write!(f, "{:?}", self.as_f64() as f32),
            Class::Float(Precision::Double) => write!(f, "{:?}", self.as_f64()),
            Class::Signed => write!(f, "{}", self.as_i128()),
            Class::Unsigned => write!(f, "{}", self.bits),
        }
    }
}
