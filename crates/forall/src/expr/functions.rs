//! What nodes do to elements: a type for each function.

use std::ops;

use crate::{Float, Value, erf, kernel};

#[kernel]
pub trait Unary<T>: Value + Copy {
    type Output: Value + Copy;

    fn apply(x: T) -> Self::Output;
}

#[kernel]
pub trait Binary<T>: Value + Copy {
    type Output: Value + Copy;

    fn apply(x: T, y: T) -> Self::Output;
}

/// Integers and floats have these methods from different traits. Kernels have them built in.
pub trait Number: Value + Copy {
    /// What `min` and `max` with any number leave that number.
    fn neutral_for_min() -> Self;
    fn neutral_for_max() -> Self;
    fn min(self, other: Self) -> Self;
    fn max(self, other: Self) -> Self;
}

pub trait Signed: Value + Copy {
    fn abs(self) -> Self;
}

impl<T: Float> Number for T {
    fn neutral_for_min() -> T {
        T::nan()
    }

    fn neutral_for_max() -> T {
        T::nan()
    }

    fn min(self, other: T) -> T {
        num_traits::Float::min(self, other)
    }

    fn max(self, other: T) -> T {
        num_traits::Float::max(self, other)
    }
}

impl<T: Float> Signed for T {
    fn abs(self) -> T {
        num_traits::Float::abs(self)
    }
}

macro_rules! integers {
    ($($signed:ident $unsigned:ident)*) => {$(
        integers!(@number $signed);
        integers!(@number $unsigned);

        impl Signed for $signed {
            fn abs(self) -> Self {
                <$signed>::abs(self)
            }
        }
    )*};
    (@number $integer:ident) => {
        impl Number for $integer {
            fn neutral_for_min() -> Self {
                Self::MAX
            }

            fn neutral_for_max() -> Self {
                Self::MIN
            }

            fn min(self, other: Self) -> Self {
                Ord::min(self, other)
            }

            fn max(self, other: Self) -> Self {
                Ord::max(self, other)
            }
        }
    };
}

integers!(i8 u8 i16 u16 i32 u32 i64 u64 i128 u128 isize usize);

macro_rules! functions {
    ($arity:ident: $($name:ident [$($bound:tt)*] ($($x:ident),*) -> $output:ident $body:block)*) => {$(
        #[derive(Clone, Copy, Value)]
        pub struct $name;

        #[kernel]
        impl<T: Value + Copy + $($bound)*> $arity<T> for $name {
            type Output = $output;

            fn apply($($x: T),*) -> $output $body
        }
    )*};
}

functions! {
    Binary:
    Add [ops::Add<Output = T>] (x, y) -> T { x + y }
    Sub [ops::Sub<Output = T>] (x, y) -> T { x - y }
    Mul [ops::Mul<Output = T>] (x, y) -> T { x * y }
    Div [ops::Div<Output = T>] (x, y) -> T { x / y }
    Rem [ops::Rem<Output = T>] (x, y) -> T { x % y }
    BitAnd [ops::BitAnd<Output = T>] (x, y) -> T { x & y }
    BitOr [ops::BitOr<Output = T>] (x, y) -> T { x | y }
    BitXor [ops::BitXor<Output = T>] (x, y) -> T { x ^ y }
    Lt [PartialOrd] (x, y) -> bool { x < y }
    Le [PartialOrd] (x, y) -> bool { x <= y }
    Gt [PartialOrd] (x, y) -> bool { x > y }
    Ge [PartialOrd] (x, y) -> bool { x >= y }
    Equal [PartialEq] (x, y) -> bool { x == y }
    NotEqual [PartialEq] (x, y) -> bool { x != y }
    Min [Number] (x, y) -> T { x.min(y) }
    Max [Number] (x, y) -> T { x.max(y) }
    Powf [Float] (x, y) -> T { x.powf(y) }
    Atan2 [Float] (x, y) -> T { x.atan2(y) }
    Hypot [Float] (x, y) -> T { x.hypot(y) }
}

functions! {
    Unary:
    Neg [ops::Neg<Output = T>] (x) -> T { -x }
    Not [ops::Not<Output = T>] (x) -> T { !x }
    Abs [Signed] (x) -> T { x.abs() }
    Floor [Float] (x) -> T { x.floor() }
    Ceil [Float] (x) -> T { x.ceil() }
    Round [Float] (x) -> T { x.round() }
    Sqrt [Float] (x) -> T { x.sqrt() }
    Cbrt [Float] (x) -> T { x.cbrt() }
    Exp [Float] (x) -> T { x.exp() }
    Exp2 [Float] (x) -> T { x.exp2() }
    ExpM1 [Float] (x) -> T { x.exp_m1() }
    Ln [Float] (x) -> T { x.ln() }
    Log2 [Float] (x) -> T { x.log2() }
    Log10 [Float] (x) -> T { x.log10() }
    Ln1p [Float] (x) -> T { x.ln_1p() }
    Sin [Float] (x) -> T { x.sin() }
    Cos [Float] (x) -> T { x.cos() }
    Tan [Float] (x) -> T { x.tan() }
    Asin [Float] (x) -> T { x.asin() }
    Acos [Float] (x) -> T { x.acos() }
    Atan [Float] (x) -> T { x.atan() }
    Sinh [Float] (x) -> T { x.sinh() }
    Cosh [Float] (x) -> T { x.cosh() }
    Tanh [Float] (x) -> T { x.tanh() }
    Erf [Float] (x) -> T { erf(x) }
}
