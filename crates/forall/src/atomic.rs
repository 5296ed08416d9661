//! Updates of one element that return what it held.

use crate::Exact;
use crate::private::takes::Mutable;
use crate::private::{Builtin, dead};

/// Shows a kernel that the trait is in scope.
macro_rules! sibling {
    ($name:ident($($params:tt)*)) => {
        #[doc(hidden)]
        fn $name(&mut self, _: impl Sized, $($params)*) -> Builtin<Mutable, true> {
            dead()
        }
    };
}

/// Read-modify-write operations on an element of an array or a slice.
///
/// Within a `forall` each is one indivisible step, so iterations may share the element. Which of
/// them sees which old value depends on their order, unlike with `+=`, which gives no old value.
///
/// ```
/// use forall::prelude::*;
///
/// #[kernel]
/// fn compact(kept: &mut [f32], count: &mut [usize], xs: &[f32]) {
///     for i in forall(0..xs.len()) {
///         if xs[i] > 0.0 {
///             kept[count[0].fetch_add(1)] = xs[i];
///         }
///     }
/// }
///
/// let (mut kept, mut count) = ([0.0; 3], [0]);
/// compact::run(&mut kept, &mut count, &[-1.0, 2.0, 0.0])?;
/// assert_eq!(kept[..count[0]], [2.0]);
/// # Ok::<(), forall::Error>(())
/// ```
pub trait Atomic: Exact {
    /// Adds `value`, and returns the old value. An integer wraps, as std's atomics do.
    fn fetch_add(&mut self, value: Self) -> Self;

    /// Keeps the lesser, and returns the old value.
    fn fetch_min(&mut self, value: Self) -> Self;

    /// Keeps the greater, and returns the old value.
    fn fetch_max(&mut self, value: Self) -> Self;

    /// Stores `new` if the element has the bits of `expected`.
    ///
    /// # Errors
    /// If it has not. Either way, the result holds the old value.
    fn compare_exchange(&mut self, expected: Self, new: Self) -> Result<Self, Self>;

    sibling!(__method1_fetch_add(_: Self));
    sibling!(__method1_fetch_min(_: Self));
    sibling!(__method1_fetch_max(_: Self));
    sibling!(__method2_compare_exchange(_: Self, _: Self));
}

macro_rules! atomics {
    ($($number:ty),* => $add:expr) => {$(
        impl Atomic for $number {
            fn fetch_add(&mut self, value: Self) -> Self {
                std::mem::replace(self, $add(*self, value))
            }

            fn fetch_min(&mut self, value: Self) -> Self {
                std::mem::replace(self, (*self).min(value))
            }

            fn fetch_max(&mut self, value: Self) -> Self {
                std::mem::replace(self, (*self).max(value))
            }

            fn compare_exchange(&mut self, expected: Self, new: Self) -> Result<Self, Self> {
                if self.to_ne_bytes() == expected.to_ne_bytes() { Ok(std::mem::replace(self, new)) } else { Err(*self) }
            }
        }
    )*};
}

atomics!(i8, i16, i32, i64, isize, u8, u16, u32, u64, usize => Self::wrapping_add);
atomics!(f32, f64 => std::ops::Add::add);
