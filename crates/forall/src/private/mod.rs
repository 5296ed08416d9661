//! What the macros' output calls, so that rustc tells a body's types and callees.

/// Declares a trait whose method has the type that is listed for the first subject that fits.
///
/// A call such as `(&&slot).probe()` tries the impl for `&Slot` first, then the one for `Slot`. So it
/// chooses by what rustc can prove of a type where the kernel is written.
macro_rules! probe {
    ($probe:ident :: $method:ident $cases:tt) => {
        probe!(@ $probe [$probe] $method $cases);
    };
    // With a parameter that rustc infers from the one `impl` that meets the bounds.
    ($probe:ident<$inferred:ident> :: $method:ident $cases:tt) => {
        probe!(@ $probe <$inferred> [$probe<$inferred>] $method $cases);
    };
    (@ $probe:ident $(<$inferred:ident>)? [$whole:path] $method:ident { $([$($generics:tt)*] $subject:ty $(where [$($bounds:tt)*])? => $found:ty;)* }) => {
        pub trait $probe $(<$inferred>)? {
            type Found;

            fn $method(&self) -> Self::Found {
                $crate::private::dead()
            }
        }

        $(impl<$($generics)*> $whole for $subject $(where $($bounds)*)? {
            type Found = $found;
        })*
    };
}

mod callees;
pub mod families;
mod infos;
mod methods;
mod mirrors;
mod numbers;
pub mod operators;
mod overlays;
mod plain;
pub mod rivals;
mod slot;

pub use callees::*;
pub use infos::*;
pub use methods::*;
pub use mirrors::*;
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

/// What the copies of nalgebra's macros use.
#[cfg(feature = "nalgebra")]
pub mod nalgebra {
    pub use ::nalgebra::OPoint;

    pub use crate::crates::nalgebra::matrix_of;

    pub mod macros {
        pub use ::nalgebra::{matrix, point, vector};
    }
}

/// The traits that the copy of a body has in scope.
pub mod probes {
    pub use super::callees::{AnyResult as _, OwnOnly as _, Owner as _, Unify as _};
    pub use super::families::{Membership as _, MirrorMembership as _, OutOfScope as _};
    pub use super::infos::{
        ConstantValue as _, Constructor as _, ErrorFormat as _, HiddenLocal as _, HostCall as _,
        LiteralType as _, MirroredLiteral as _, MirroredType as _, NamedOther as _,
        NamedValue as _, Nullary as _, OptionalType as _, VariantTest as _,
    };
    pub use super::methods::{Holding as _, MirroredOrigin as _, NumberTest as _, Origin as _};
    pub use super::mirrors::{FreeMirror as _, NoMirror as _, NoSwizzles as _, OwnersMirror as _};
    pub use super::operators::{
        CloneImpl as _, Comparison as _, DefaultImpl as _, ItemType as _, Marking as _,
        Overload as _,
    };
    pub use super::overlays::NoOverlay as _;
    pub use super::plain::{PlainFunction as _, PlainMethod as _};
    pub use super::rivals::Verdict as _;
    pub use super::slot::Peel as _;
}
