//! What nodes do to elements: a type for each function.

use std::ops;

use crate::{Float, Value, kernel};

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

/// Integers and floats have `min` and `max` from different traits.
#[kernel]
pub trait Number: Value + Copy {
    /// What `min` and `max` with any number leave that number.
    fn neutral_for_min() -> Self;
    fn neutral_for_max() -> Self;
    fn lesser(self, other: Self) -> Self;
    fn greater(self, other: Self) -> Self;
}

#[kernel]
pub trait Signed: Value + Copy {
    fn magnitude(self) -> Self;
}

macro_rules! number {
    ($number:ident $(: $bound:ident)?, $for_min:expr, $for_max:expr) => {
        #[kernel]
        impl$(<$number: $bound>)? Number for $number {
            fn neutral_for_min() -> Self {
                $for_min
            }

            fn neutral_for_max() -> Self {
                $for_max
            }

            fn lesser(self, other: Self) -> Self {
                self.min(other)
            }

            fn greater(self, other: Self) -> Self {
                self.max(other)
            }
        }
    };
}

macro_rules! signed {
    ($number:ident $(: $bound:ident)?) => {
        #[kernel]
        impl$(<$number: $bound>)? Signed for $number {
            fn magnitude(self) -> Self {
                self.abs()
            }
        }
    };
}

number!(T: Float, T::nan(), T::nan());
signed!(T: Float);

macro_rules! integers {
    ($($signed:ident $unsigned:ident)*) => {$(
        number!($signed, Self::MAX, Self::MIN);
        number!($unsigned, Self::MAX, Self::MIN);
        signed!($signed);
    )*};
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
    Min [Number] (x, y) -> T { x.lesser(y) }
    Max [Number] (x, y) -> T { x.greater(y) }
}

functions! {
    Unary:
    Neg [ops::Neg<Output = T>] (x) -> T { -x }
    Not [ops::Not<Output = T>] (x) -> T { !x }
    Abs [Signed] (x) -> T { x.magnitude() }
    Floor [Float] (x) -> T { x.floor() }
    Ceil [Float] (x) -> T { x.ceil() }
    Round [Float] (x) -> T { x.round() }
    Sqrt [Float] (x) -> T { x.sqrt() }
}

macro_rules! math_function {
    ($op:ident $name:ident $x:ident) => {
        functions! { Unary: $op [Float] (x) -> T { x.$name() } }
    };
    ($op:ident $name:ident $x:ident $y:ident) => {
        functions! { Binary: $op [Float] (x, y) -> T { x.$name(y) } }
    };
}

macro_rules! math_functions {
    ($($(#[$doc:meta])* $op:ident: $origin:ident $name:ident($($arg:ident),+) -> $result:ident in $file:ident $formulas:tt)*) => {
        $(math_function!($op $name $($arg)+);)*
    };
}

forall_math::math_functions!(math_functions);
