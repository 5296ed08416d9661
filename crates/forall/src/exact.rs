//! Irrational constants that compare exactly with floats, in plain Rust and in kernels.
//!
//! `std::f32::consts::PI` is a little more than π, and `std::f64::consts::PI` a little less, so
//! `x < consts::PI` is wrong for one `f64`. `x < exact::PI` is right for all, and as cheap.
//!
//! ```
//! use forall::exact::PI;
//!
//! assert!(std::f64::consts::PI < PI && PI < std::f32::consts::PI);
//! assert_eq!(PI.round_up::<f32>(), std::f32::consts::PI);
//! ```

use std::cmp::Ordering;
use std::f64::consts;

use crate::{Float, Value, kernel};

/// A number that lies strictly between two neighbouring floats.
///
/// It compares with `f32` and `f64`, on either side. It equals none, and is unordered with NaN.
#[derive(Clone, Copy, Debug, PartialEq, Value)]
pub struct Irrational {
    below_f32: f32,
    above_f32: f32,
    below_f64: f64,
    above_f64: f64,
}

/// π, half a turn.
pub const PI: Irrational = Irrational::just_above(consts::PI);
/// τ = 2π, a whole turn.
pub const TAU: Irrational = Irrational::just_above(consts::TAU);
/// e, the base of the natural logarithm.
pub const E: Irrational = Irrational::just_above(consts::E);
/// √2
pub const SQRT_2: Irrational = Irrational::just_above(consts::SQRT_2.next_down());
/// ln 2
pub const LN_2: Irrational = Irrational::just_above(consts::LN_2);

impl Irrational {
    const fn just_above(below_f64: f64) -> Self {
        let nearest = below_f64 as f32;
        let below_f32 = if nearest as f64 > below_f64 { nearest.next_down() } else { nearest };
        Self {
            below_f32,
            above_f32: below_f32.next_up(),
            below_f64,
            above_f64: below_f64.next_up(),
        }
    }
}

#[kernel]
impl Irrational {
    /// The greatest `T` that is less than this number.
    pub fn round_down<T: Float>(self) -> T {
        of_precision::<T>(self.below_f32, self.below_f64)
    }

    /// The least `T` that is greater than this number.
    pub fn round_up<T: Float>(self) -> T {
        of_precision::<T>(self.above_f32, self.above_f64)
    }
}

#[kernel]
fn of_precision<T: Float>(single: f32, double: f64) -> T {
    if T::epsilon() == T::of(f64::EPSILON) { T::of(double) } else { T::of(single as f64) }
}

macro_rules! comparisons {
    ($($float:ident: $below:ident),*) => {$(
        #[kernel]
        impl PartialEq<Irrational> for $float {
            fn eq(&self, _: &Irrational) -> bool {
                false
            }
        }

        #[kernel]
        impl PartialEq<$float> for Irrational {
            fn eq(&self, _: &$float) -> bool {
                false
            }
        }

        #[kernel]
        impl PartialOrd<Irrational> for $float {
            fn partial_cmp(&self, other: &Irrational) -> Option<Ordering> {
                order(*self <= other.$below, *self > other.$below)
            }
        }

        #[kernel]
        impl PartialOrd<$float> for Irrational {
            fn partial_cmp(&self, other: &$float) -> Option<Ordering> {
                order(self.$below < *other, self.$below >= *other)
            }
        }
    )*};
}

comparisons!(f32: below_f32, f64: below_f64);

#[kernel]
fn order(is_less: bool, is_greater: bool) -> Option<Ordering> {
    let order = if is_less { Ordering::Less } else { Ordering::Greater };
    if is_less | is_greater { Some(order) } else { None }
}
