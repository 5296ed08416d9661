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
//!
//! An [`Array`] keeps data on a [`Device`], [`Diff`] differentiates a kernel, and [`expr`] computes on whole arrays
//! without one. The manual is the repository's `docs` folder.
//!
//! | Feature | Adds |
//! |---|---|
//! | `cranelift`, on by default | slower code for a machine with no LLVM |
//! | `cuda`, `wgpu` | GPUs, and their forms of [`Target`] |
//! | `glam`, `nalgebra`, `complex`, `half`, `libm` | the types and the functions of those crates in kernels |
//! | `ndarray` | ndarray's arrays in kernels, and conversions |

#![warn(missing_docs)]

// The macro's output names this crate, here too.
extern crate self as forall;

mod arg_extreme;
mod array;
mod atomic;
mod call;
mod crates;
mod device;
mod diff;
mod domain;
mod error;
pub mod exact;
mod export;
pub mod expr;
mod library;
mod math;
pub mod mirror;
mod number;
mod ordering;
#[allow(missing_docs)]
mod private;
mod program;
mod random;
mod scan;
mod space;
#[allow(dead_code)]
mod standard;
#[allow(missing_docs)]
mod value;
#[cfg(test)]
mod walkthrough;

pub use arg_extreme::{ArgMax, ArgMin};
pub use array::Array;
#[cfg(feature = "ndarray")]
pub use array::BorrowedArray;
pub use atomic::Atomic;
pub use call::{Call, Target};
pub use device::Device;
pub use diff::{
    Diff, GradientCheck, Jacobian, Tape, Unknowns, Wrt, ZerosLike, checkpointed, detached,
    find_root, fixed_point, grad, hessian, jacobian, with_slopes_of, wrt,
};
pub use domain::{Axis, Domain, IntoDomain};
pub use error::{Error, ErrorKind, Location, Panic, Result};
pub use math::{Erf, erf};
pub use number::{Exact, Float};
pub use random::Rng;
pub use scan::{prefix_scan, prefix_sum};
pub use space::{Space, forall};
pub use value::Value;

/// Makes a function a kernel, or all those of an `impl` block or a trait.
///
/// The function stays as it is. Beside a free function appears a type of the same name, with
/// functions that take the same arguments: `run` gives the [`Result`], `call` gives a [`Call`] to
/// place on a device, run or list, and `diff` gives a [`Diff`]. `grad`, `jacobian` and `hessian` give those derivatives
/// in the first argument. A kernel can call other kernels.
///
/// Any other function, method or operator on [`Value`](trait@Value)s is a *plain call*: the real Rust runs,
/// each time that it is reached. That works on the CPU, and outside parallel loops on every device.
///
/// `#[kernel(fast_math)]` allows fused multiply-add, reassociation and refined reciprocals, in the
/// function and in those it calls. It drops no check, and never assumes that values are finite.
///
/// `#[kernel(unsafe(no_races))]` promises that the function's own parallel loops do not race, and drops the
/// inspections and watches that would find out. Bounds are still checked.
///
/// `#[kernel(associative)]` marks a function of two values whose calls may be regrouped, though not reordered. Then
/// `total = f(total, term)` in a `forall` is a reduction. The `check` device tests the claim.
///
/// `#[kernel(mirrors(path))]` makes it stand for another crate's function, as the module [`mirror`] describes.
///
/// `#[kernel(host)]` marks a pure function whose body is any Rust. With constant arguments and under no
/// branch it is evaluated while compiling. With arguments that are the same for a whole `forall`, it runs
/// on the host before that, if an iteration would call it. For other calls it needs an [`overlay`]. One that
/// takes slices, arrays or a `&mut`, or returns a container, is a plain call.
pub use forall_macros::kernel;

/// A closure that a kernel compiles in, where a bare one would be a plain call. So it vectorizes, runs on GPUs and
/// differentiates. It is an ordinary closure too, and goes wherever an `Fn` bound does.
///
/// Its body is kernel code. What it captures must be [`Value`](trait@Value)s, which it only reads, and other values
/// of those cause no recompile.
///
/// ```
/// # use forall::prelude::*;
/// #[kernel]
/// fn integral(f: impl Fn(f64) -> f64, steps: usize) -> f64 {
///     let width = 1.0 / steps as f64;
///     forall(0..steps).map(|i| width * f((i as f64 + 0.5) * width)).sum()
/// }
///
/// let slope = 6.0;
/// assert_eq!(integral::run(closure!(|x| slope * x), 4)?, 3.0);
/// # Ok::<(), forall::Error>(())
/// ```
pub use forall_macros::closure;

/// Replaces a kernel function on devices: `#[overlay(f)]` on a function with the signature of `f`.
///
/// `on = "cpu"`, `"cuda"` or `"wgpu"` limits it to one kind of device, and then it wins over one
/// for all. `consistent` promises the same results as `f`, so calls with constant arguments still
/// fold through `f`. Plain Rust always runs `f`.
///
/// ```
/// # use forall::prelude::*;
/// #[kernel(host)]
/// fn digits(n: u32) -> u32 {
///     n.to_string().len() as u32
/// }
///
/// #[overlay(digits, consistent)]
/// fn digits_by_division(n: u32) -> u32 {
///     1 + (1..10).filter(|&k| n >= 10_u32.pow(k)).count() as u32
/// }
///
/// assert_eq!(Array::full([2], 1234).map(digits::kernel).sum()?, 8);
/// # Ok::<(), forall::Error>(())
/// ```
pub use forall_macros::overlay;

/// Gives a function of numbers its derivative, for both modes: `#[derivative(f)]` on a function that
/// takes the arguments of `f`, then a tangent for each, and returns the tangent of the result.
///
/// It must be linear in the tangents. Those of integers are zero.
///
/// ```
/// # use forall::prelude::*;
/// #[kernel]
/// fn softplus(x: f64) -> f64 {
///     x.max(0.0) + (-x.abs()).exp().ln_1p()
/// }
///
/// #[derivative(softplus)]
/// fn logistic(x: f64, dx: f64) -> f64 {
///     dx / (1.0 + (-x).exp())
/// }
///
/// assert_eq!(softplus::diff(wrt(0.0, &mut 1.0)).jvp().run()?.1, 0.5);
/// # Ok::<(), forall::Error>(())
/// ```
pub use forall_macros::derivative;

/// Gives a function over arrays its derivatives: `#[adjoint(f)]` on a function that takes the
/// arguments of `f` as the call left them, then a `&mut` shadow for each, then `(result, seed)` if
/// `f` has a result.
///
/// It treats the shadows as [`Diff::grad`] does. Outside parallel loops, forward mode transposes it, if it is linear in the
/// seed, and is refused otherwise.
///
/// ```
/// # use forall::prelude::*;
/// #[kernel]
/// fn norm(x: &[f64]) -> f64 {
///     x.iter().map(|x| x * x).sum::<f64>().sqrt()
/// }
///
/// #[adjoint(norm)]
/// fn norm_adjoint(x: &[f64], dx: &mut [f64], (norm, seed): (f64, f64)) {
///     for i in forall(0..x.len()) {
///         dx[i] += seed * x[i] / norm;
///     }
/// }
///
/// let mut dx = [0.0; 2];
/// norm::diff(wrt(&[3.0, 4.0], &mut dx)).grad().run()?;
/// assert_eq!(dx, [0.6, 0.8]);
/// # Ok::<(), forall::Error>(())
/// ```
pub use forall_macros::adjoint;

/// Makes a struct or an enum a [`Value`](trait@Value).
///
/// ```
/// # use forall::prelude::*;
/// #[derive(Value)]
/// struct Rod {
///     heat: Array<f32, 1>,
///     loss: f32,
/// }
///
/// #[kernel]
/// fn cool(rod: &mut Rod) {
///     for heat in forall(&mut rod.heat) {
///         *heat -= rod.loss;
///     }
/// }
///
/// let mut rod = Rod { heat: Array::full([2], 3.0), loss: 1.0 };
/// cool::run(&mut rod)?;
/// assert_eq!(rod.heat.to_vec()?, [2.0, 2.0]);
/// # Ok::<(), forall::Error>(())
/// ```
pub use forall_macros::Value;

/// What a module with kernels needs.
pub mod prelude {
    pub use crate::expr::Expression;
    pub use crate::{
        ArgMax, ArgMin, Array, Atomic, Device, Domain, Exact, Float, Rng, Target, Value, ZerosLike,
        adjoint, checkpointed, closure, derivative, erf, forall, kernel, overlay, prefix_scan,
        prefix_sum, wrt,
    };
}

/// What `#[kernel]` expands to. Not public API.
#[doc(hidden)]
pub mod __private {
    pub use forall_lower::{
        Definition, Info, MirrorBody, MirrorParam, MirrorSource, Overlay, Platform, Role, Shadowing,
    };
    pub use inventory;

    pub use crate::call::{Argument, prepare_call};
    pub use crate::diff::{GradOf, HessianOf, JacobianOf, MaybeWrt, prepare_diff};
    pub use crate::private::*;
    pub use crate::value::{Decoder, HostFunction, Invoke, MarkedFunction, register_closure};

    pub mod derive {
        pub use forall_lower::{Access, Adt, Impls, Literal, Trait, Ty, Variant};

        pub use crate::diff::Part;
        pub use crate::private::{Declared, as_mirror, into_real};
        pub use crate::value::{
            Arguments, Container, Contents, Decoder, Repr, address_of, enum_type, no_function,
            within,
        };
        pub use crate::value::{
            Findings, gather_field, gather_variant, spread_field, spread_variant,
        };
    }
}

#[cfg(doctest)]
#[doc = include_str!("../../../README.md")]
struct Readme;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/migrating.md")]
struct Migrating;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/collections.md")]
struct Collections;

#[cfg(all(doctest, feature = "ndarray"))]
#[doc = include_str!("../../../docs/ecosystem.md")]
struct Ecosystem;

#[cfg(all(doctest, feature = "nalgebra"))]
#[doc = include_str!("../../../docs/other-crates.md")]
struct OtherCrates;
