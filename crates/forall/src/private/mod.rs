//! What the macros' output calls, so that rustc tells a body's types and callees.

/// Declares a trait whose method has the type that is listed for the first subject that fits.
///
/// A call such as `(&&slot).probe()` tries the impl for `&Slot` first, then the one for `Slot`. So it
/// chooses by what rustc can prove of a type where the kernel is written.
macro_rules! probe {
    ($probe:ident :: $method:ident { $([$($generics:tt)*] $subject:ty $(where [$($bounds:tt)*])? => $found:ty;)* }) => {
        pub trait $probe {
            type Found;

            fn $method(&self) -> Self::Found {
                $crate::private::dead()
            }
        }

        $(impl<$($generics)*> $probe for $subject $(where $($bounds)*)? {
            type Found = $found;
        })*
    };
}

mod callees;
pub mod families;
mod infos;
mod methods;
mod numbers;
pub mod operators;
mod overlays;
mod plain;
pub mod rivals;
mod slot;

pub use callees::*;
pub use infos::*;
pub use methods::*;
pub use operators::{Operator, operands};
pub use overlays::*;
pub use plain::*;
pub use rivals::takes;
pub use slot::*;

/// Those that a kernel can use.
pub mod std_macros {
    pub use crate::closure;
    pub use std::{
        assert, assert_eq, assert_ne, debug_assert, debug_assert_eq, debug_assert_ne, format,
        matches, panic, print, println, todo, unimplemented, unreachable, vec,
    };
}

/// What the copies of ndarray's macros use.
#[cfg(feature = "ndarray")]
pub mod ndarray {
    pub use ::ndarray::{Zip, arr1, arr2, arr3};

    pub mod macros {
        pub use ::ndarray::{array, azip, s};
    }
}

/// The traits that the copy of a body has in scope.
pub mod probes {
    pub use super::callees::{Owner as _, Unify as _};
    pub use super::families::{Membership as _, OutOfScope as _};
    pub use super::infos::{
        ConstantValue as _, Constructor as _, ErrorFormat as _, HiddenLocal as _, HostCall as _,
        LiteralType as _, NamedOther as _, NamedValue as _, Nullary as _, OptionalType as _,
        VariantTest as _,
    };
    pub use super::methods::{Holding as _, NumberTest as _, Origin as _};
    pub use super::operators::{
        CloneImpl as _, Comparison as _, DefaultImpl as _, ItemType as _, Marking as _,
        Overload as _,
    };
    pub use super::overlays::NoOverlay as _;
    pub use super::plain::{PlainFunction as _, PlainMethod as _};
    pub use super::rivals::Verdict as _;
    pub use super::slot::Peel as _;
    #[cfg(feature = "complex")]
    pub use crate::complex::ComplexMethods as _;
}
