//! The methods of vectors of integers.

use super::Vector;
use crate::crates::algebra::{combined, holds_for_all};
use crate::crates::glam::types::{Integers, Signed, Unsigned};
use crate::kernel;
use crate::mirror::{parts, reinterpret, tabulate};

#[kernel(polymorphic)]
impl Vector {
    pub fn integer(self, k: usize) -> i64 {
        parts(&self)[k]
    }

    fn checked(self, component: &dyn Fn(usize) -> Option<i64>) -> Option<Self> {
        let all = tabulate(self.len(), |k| component(k).unwrap_or(0));
        if holds_for_all(self.len(), &|k| component(k).is_some()) { Some(all) } else { None }
    }

    fn gap(self, other: Self, k: usize) -> u64 {
        self.integer(k).abs_diff(other.integer(k))
    }

    /// The sum with or the difference from a vector of unsigned integers, and whether it has wrapped around.
    fn moved(self, other: Self, k: usize, is_up: bool) -> (i64, bool) {
        let (from, step) = (self.integer(k), other.integer(k) as i64);
        let to = if is_up { from.wrapping_add(step) } else { from.wrapping_sub(step) };
        (to, if is_up { to < from } else { to > from })
    }

    fn checked_move(self, other: Self, is_up: bool) -> Option<Self> {
        self.checked(&|k| {
            Some(self.moved(other, k, is_up)).filter(|moved| !moved.1).map(|moved| moved.0)
        })
    }

    fn saturating_move(self, other: Self, is_up: bool) -> Self {
        let least = 1_i64.rotate_right(1);
        tabulate(self.len(), |k| match self.moved(other, k, is_up) {
            (to, false) => to,
            _ => {
                if is_up {
                    !least
                } else {
                    least
                }
            }
        })
    }
}

macro_rules! arithmetic {
    ($class:ident, $left:ty: $($checked:ident $wrapping:ident $saturating:ident;)*) => {
        #[kernel(polymorphic, mirrors(for<V: Integers + $class> V))]
        impl Vector {$(
            fn $checked(self, other: Self) -> Option<Self> {
                self.checked(&|k| reinterpret(parts::<_, $left>(&self)[k].$checked(other.integer(k))))
            }

            fn $wrapping(self, other: Self) -> Self {
                tabulate(self.len(), |k| parts::<_, $left>(&self)[k].$wrapping(other.integer(k)))
            }

            fn $saturating(self, other: Self) -> Self {
                tabulate(self.len(), |k| parts::<_, $left>(&self)[k].$saturating(other.integer(k)))
            }
        )*}
    };
}

arithmetic! {
    Sized, i64:
    checked_add wrapping_add saturating_add;
    checked_sub wrapping_sub saturating_sub;
    checked_mul wrapping_mul saturating_mul;
    checked_div wrapping_div saturating_div;
}
arithmetic!(Unsigned, u64: checked_add_signed wrapping_add_signed saturating_add_signed;);

#[kernel(polymorphic, mirrors(for<V: Integers> V))]
impl Vector {
    fn manhattan_distance(self, other: Self) -> u64 {
        combined(self.len(), &|k| self.gap(other, k), &|a, b| a + b)
    }

    fn checked_manhattan_distance(self, other: Self) -> Option<u64> {
        combined(self.len(), &|k| Some(self.gap(other, k)), &|a, b| a?.checked_add(b?))
    }

    fn chebyshev_distance(self, other: Self) -> u64 {
        combined(self.len(), &|k| self.gap(other, k), &|a, b| a.max(b))
    }
}

#[kernel(polymorphic, mirrors(for<V: Integers + Signed> V))]
impl Vector {
    fn checked_add_unsigned(self, other: Self) -> Option<Self> {
        self.checked_move(other, true)
    }

    fn checked_sub_unsigned(self, other: Self) -> Option<Self> {
        self.checked_move(other, false)
    }

    fn wrapping_add_unsigned(self, other: Self) -> Self {
        tabulate(self.len(), |k| self.moved(other, k, true).0)
    }

    fn wrapping_sub_unsigned(self, other: Self) -> Self {
        tabulate(self.len(), |k| self.moved(other, k, false).0)
    }

    fn saturating_add_unsigned(self, other: Self) -> Self {
        self.saturating_move(other, true)
    }

    fn saturating_sub_unsigned(self, other: Self) -> Self {
        self.saturating_move(other, false)
    }
}
