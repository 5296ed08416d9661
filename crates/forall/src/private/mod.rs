//! What the macros' output calls, so that rustc tells a body's types and callees.

mod callees;
pub mod guards;
mod infos;
pub mod operators;
mod slot;

pub use callees::*;
pub use infos::*;
pub use operators::{Operator, operands, operator};
pub use slot::*;

/// Those that a kernel can use.
pub mod std_macros {
    pub use std::{
        assert, assert_eq, assert_ne, debug_assert, debug_assert_eq, debug_assert_ne, matches,
        panic, print, println, todo, unimplemented, unreachable, vec,
    };
}

/// The traits that the copy of a body has in scope.
///
/// Most choose between impls by what rustc can prove of a type where the kernel is written: a call
/// such as `(&&slot).probe()` tries the impl for `&Slot` first, then the one for `Slot`.
pub mod probes {
    pub use super::callees::{NoOverlay as _, Origin as _, Owner as _};
    pub use super::guards::Lookup as _;
    pub use super::infos::{
        CloneVerdict as _, ConstantValue as _, DefaultValue as _, ErrorFormat as _, HostCall as _,
        Nullary as _, OptionalType as _,
    };
    pub use super::operators::{Comparison as _, Overload as _};
    pub use super::slot::Peel as _;
    #[cfg(feature = "complex")]
    pub use crate::complex::ComplexMethods as _;
}
