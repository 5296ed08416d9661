//! A kernel compiler for stable Rust.
//!
//! Write an ordinary function whose parallel loops say [`forall()`], and mark it [`#[kernel]`](kernel).
//! It stays a plain function, and gains a companion that runs it vectorized on every core, with the
//! same values and the same panics.
//!
//! ```
//! use forall::prelude::*;
//!
//! #[kernel]
//! fn dot(a: &[f32], b: &[f32]) -> f32 {
//!     let mut total = 0.0;
//!     for i in forall(0..a.len()) {
//!         total += a[i] * b[i];
//!     }
//!     total
//! }
//!
//! assert_eq!(dot(&[1.0, 2.0], &[3.0, 4.0]), 11.0);
//! assert_eq!(dot::run(&[1.0, 2.0], &[3.0, 4.0])?, 11.0);
//!
//! let error = dot::run(&[1.0, 2.0], &[3.0]).unwrap_err();
//! let panic = error.panic().unwrap();
//! assert_eq!(panic.message(), "index out of bounds: the len is 1 but the index is 1");
//! assert_eq!(panic.index(), [1]);
//! # Ok::<(), forall::Error>(())
//! ```

#![warn(missing_docs)]

// The macro's output names this crate, here too.
extern crate self as forall;

mod arg_extreme;
mod array;
mod atomic;
mod call;
#[cfg(feature = "complex")]
mod complex;
mod device;
mod domain;
mod error;
pub mod exact;
pub mod expr;
mod library;
mod math;
mod number;
#[allow(missing_docs)]
mod private;
mod random;
mod scan;
mod space;
#[allow(missing_docs)]
mod value;

pub use arg_extreme::{ArgMax, ArgMin};
pub use array::Array;
pub use atomic::Atomic;
pub use call::{Call, Target};
pub use device::Device;
pub use domain::{Axis, Domain, IntoDomain};
pub use error::{Error, ErrorKind, Location, Panic, Result};
pub use math::{Erf, erf};
pub use number::{Exact, Float};
pub use random::Rng;
pub use scan::prefix_sum;
pub use space::{Space, forall};
pub use value::Value;

/// Makes a function a kernel, or all those of an `impl` block or a trait.
///
/// The function stays as it is. Beside a free function appears a type of the same name, with two
/// functions that take the same arguments: `run` gives the [`Result`], and `call` gives a [`Call`]
/// to place on a device, run or list. A kernel can call other kernels.
///
/// `#[kernel(fast_math)]` allows fused multiply-add, reassociation and refined reciprocals, in the
/// function and in those it calls. It drops no check, and never assumes that values are finite.
///
/// `#[kernel(host)]` marks a pure function whose body is any Rust. With constant arguments it is
/// evaluated while compiling, and with arguments that are the same for a whole `forall`, on the
/// host before that. For other calls it needs an [`overlay`].
pub use forall_macros::kernel;

/// Replaces a kernel function on devices: `#[overlay(f)]` on a function with the signature of `f`.
///
/// `on = "cpu"`, `"cuda"` or `"wgpu"` limits it to one kind of device, and then it wins over one
/// for all. `consistent` promises the same results as `f`, so calls with constant arguments still
/// fold through `f`. Plain Rust always runs `f`.
pub use forall_macros::overlay;

/// Makes a struct or an enum a [`Value`](trait@Value).
pub use forall_macros::Value;

/// What a module with kernels needs.
pub mod prelude {
    pub use crate::expr::Expression;
    pub use crate::{
        ArgMax, ArgMin, Array, Atomic, Device, Domain, Exact, Float, Rng, Target, Value, erf,
        forall, kernel, overlay, prefix_sum,
    };
}

/// What `#[kernel]` expands to. Not public API.
#[doc(hidden)]
pub mod __private {
    pub use forall_lower::{Definition, Info, Overlay, Shadowing};
    pub use inventory;

    pub use crate::call::{Argument, prepare_call};
    pub use crate::private::*;
    pub use crate::value::Decoder;

    pub mod derive {
        pub use forall_lower::{Access, Adt, Literal, Ty, Variant};

        pub use crate::value::{Arguments, Contents, Decoder, address_of, enum_type, within};
    }
}

#[cfg(doctest)]
#[doc = include_str!("../../../README.md")]
struct Readme;
