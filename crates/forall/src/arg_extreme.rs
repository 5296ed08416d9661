//! Reductions that find where the least or the greatest value is.
//!
//! Each reduces a tuple of a sort key, an index and a value. The key is an integer, so that every device
//! orders subnormal numbers alike. The value rides along as it is, and so has a derivative.

use std::fmt;

use crate::random::is_single;
use crate::{Float, Value, kernel};

const SIGN: u64 = 1 << 63;

/// A sort key, an index and a value.
type Candidate<T> = (u64, usize, T);

/// Kernels have this built in, as a combiner. On a tie it gives `a`.
fn least_candidate<T>(a: Candidate<T>, b: Candidate<T>) -> Candidate<T> {
    if (b.0, b.1) < (a.0, a.1) { b } else { a }
}

/// A float, or an integer of at most 64 bits.
#[kernel]
pub trait Ordered: Value + Copy {
    /// An integer that sorts as the number does. A NaN has none.
    fn sort_key(self) -> Option<u64>;

    /// The same number, but `0.0` for `-0.0`.
    fn canonical(self) -> Self;

    /// Any number.
    fn placeholder() -> Self;
}

#[kernel]
impl<T: Float> Ordered for T {
    fn sort_key(self) -> Option<u64> {
        // An `f32` is not widened, as some devices have no `f64`.
        let size = if is_single::<T>() {
            self.abs().to_f32().unwrap().to_bits() as u64
        } else {
            self.abs().to_f64().unwrap().to_bits()
        };
        let key = if self.is_sign_negative() { SIGN.wrapping_sub(size) } else { SIGN | size };
        (!self.is_nan()).then_some(key)
    }

    fn canonical(self) -> Self {
        // Some devices would flush a subnormal number in a sum.
        if self.sort_key() == Some(SIGN) { self + T::zero() } else { self }
    }

    fn placeholder() -> Self {
        T::zero()
    }
}

macro_rules! integers {
    ($($integer:ident)* => $bias:tt) => {$(
        #[kernel]
        #[allow(clippy::unnecessary_cast, clippy::identity_op)]
        impl Ordered for $integer {
            fn sort_key(self) -> Option<u64> {
                Some(self as u64 ^ $bias)
            }

            fn canonical(self) -> Self {
                self
            }

            fn placeholder() -> Self {
                0
            }
        }
    )*};
}

integers!(i8 i16 i32 i64 isize => SIGN);
integers!(u8 u16 u32 u64 usize => 0);

macro_rules! extreme {
    ($(#[$docs:meta])* $name:ident, flip = $flip:tt) => {
        $(#[$docs])*
        #[derive(Clone, Copy, Value)]
        pub struct $name<T> {
            best: Candidate<T>,
        }

        #[kernel]
        impl<T: Ordered> $name<T> {
            /// One that has seen no value.
            pub fn new() -> Self {
                Self { best: (u64::MAX, usize::MAX, T::placeholder()) }
            }

            /// Takes `value` into account, unless it is NaN. `index` must be less than `usize::MAX`.
            pub fn update(&mut self, value: T, index: usize) {
                let candidate = match value.sort_key() {
                    Some(key) => (key ^ $flip, index, value),
                    None => Self::new().best,
                };
                self.best = least_candidate(self.best, candidate);
            }

            /// The winning value and its index, if there is one. A zero comes back as `0.0`.
            pub fn get(self) -> Option<(T, usize)> {
                let (_, index, value) = self.best;
                (index != usize::MAX).then_some((value.canonical(), index))
            }
        }

        #[kernel]
        impl<T: Ordered> Default for $name<T> {
            fn default() -> Self {
                Self::new()
            }
        }

        impl<T: Ordered + fmt::Debug> fmt::Debug for $name<T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_tuple(stringify!($name)).field(&self.get()).finish()
            }
        }
    };
}

const ASCENDING: u64 = 0;
const DESCENDING: u64 = u64::MAX;

extreme! {
    /// A reduction that finds the least value and its index.
    ///
    /// `T` is a [`Float`] or an integer of at most 64 bits. Of equal values the one with the lowest
    /// index wins, `-0.0` equals `0.0`, and a NaN never wins.
    ///
    /// ```
    /// use forall::prelude::*;
    ///
    /// #[kernel]
    /// fn nearest(xs: &[f32], to: f32) -> Option<(f32, usize)> {
    ///     let mut best = ArgMin::new();
    ///     for i in forall(0..xs.len()) {
    ///         best.update((xs[i] - to).abs(), i);
    ///     }
    ///     best.get()
    /// }
    ///
    /// assert_eq!(nearest::run(&[f32::NAN, 9.0, 4.0, 6.0], 5.0)?, Some((1.0, 2)));
    /// assert_eq!(nearest::run(&[], 5.0)?, None);
    /// # Ok::<(), forall::Error>(())
    /// ```
    ArgMin, flip = ASCENDING
}

extreme! {
    /// A reduction that finds the greatest value and its index, by the rules of [`ArgMin`].
    ArgMax, flip = DESCENDING
}
