//! Traits for the numbers in kernels.

use std::any::type_name;
use std::fmt::{Debug, Display, LowerExp};
use std::iter::{Product, Sum};

use forall_lower::messages;

use crate::Value;
use crate::private::takes::ByValue;
use crate::private::{Builtin, Slot, dead};
use sealed::Wide;

/// `f32` or `f64`, for kernels that are generic over the precision.
pub trait Float:
    num_traits::Float
    + num_traits::NumAssign
    + Sum
    + for<'a> Sum<&'a Self>
    + Product
    + for<'a> Product<&'a Self>
    + crate::Erf
    + crate::Atomic
    + crate::private::operators::Operand
    + Exact
    + Value
    + crate::ZerosLike<Zeros = Self>
    + Default
    + Display
    + LowerExp
    + Send
    + Sync
    + 'static
{
    /// The nearest value of this type, as in `T::of(0.5)`.
    fn of(value: f64) -> Self {
        Self::nearest(Wide::Float(value))
    }
}

impl Float for f32 {}

impl Float for f64 {}

/// Conversions between numbers that lose nothing.
pub trait Exact: sealed::Number {
    /// The same number as a `T`. A NaN converts to another float.
    ///
    /// ```
    /// use forall::Exact;
    ///
    /// assert_eq!(3.0_f32.exact::<u8>(), 3);
    /// ```
    ///
    /// # Panics
    /// If `T` cannot hold exactly this value, where `as` would round, wrap or saturate.
    #[track_caller]
    fn exact<T: Exact>(self) -> T {
        let value = self.widened();
        let converted = T::nearest(value);
        assert!(converted.widened().same(value), "{}", messages::inexact(self, type_name::<T>()));
        converted
    }

    /// Shows a kernel that this trait is in scope.
    #[doc(hidden)]
    fn __method0_exact<T>(&mut self, _: Slot<T>) -> Builtin<ByValue, true> {
        dead()
    }
}

mod sealed {
    use super::Debug;

    /// Any number, without loss.
    #[derive(Clone, Copy)]
    pub enum Wide {
        Natural(u128),
        Negative(i128),
        Float(f64),
    }

    pub trait Number: Copy + Debug {
        fn widened(self) -> Wide;
        /// As `as` converts.
        fn nearest(wide: Wide) -> Self;
    }
}

impl Wide {
    fn same(self, other: Self) -> bool {
        match (self, other) {
            (Self::Natural(a), Self::Natural(b)) => a == b,
            (Self::Negative(a), Self::Negative(b)) => a == b,
            (Self::Float(a), Self::Float(b)) => a == b || a.is_nan() && b.is_nan(),
            // Both conversions can round or saturate, but only at 2^128 do they hide each other.
            (Self::Float(a), Self::Natural(b)) => a == b as f64 && a as u128 == b && b != u128::MAX,
            (Self::Float(a), Self::Negative(b)) => a == b as f64 && a as i128 == b,
            (_, Self::Float(_)) => other.same(self),
            _ => false,
        }
    }
}

macro_rules! numbers {
    ($($number:ty),* => |$value:ident| $widened:expr) => {$(
        impl Exact for $number {}

        #[allow(clippy::cast_lossless, clippy::unnecessary_cast)]
        impl sealed::Number for $number {
            fn widened(self) -> Wide {
                let $value = self;
                $widened
            }

            fn nearest(wide: Wide) -> Self {
                match wide {
                    Wide::Natural(value) => value as Self,
                    Wide::Negative(value) => value as Self,
                    Wide::Float(value) => value as Self,
                }
            }
        }
    )*};
}

numbers!(u8, u16, u32, u64, u128, usize => |value| Wide::Natural(value as u128));
numbers!(i8, i16, i32, i64, i128, isize => |value| if value < 0 { Wide::Negative(value as i128) } else { Wide::Natural(value as u128) });
numbers!(f32, f64 => |value| Wide::Float(value as f64));
