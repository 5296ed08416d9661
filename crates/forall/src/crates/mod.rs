//! The mirrors of other crates, each behind the feature of its name. They use what [`mirror`](crate::mirror) describes.
//!
//! Plain Rust runs the real crate, and devices run these. So each rounds in the order of its original where that is
//! the same on all processors, and panics where that does.

// They never run as plain Rust, their types stand for others, and they have the signatures and the tests of their originals.
#![allow(
    dead_code,
    unconditional_panic,
    clippy::wrong_self_convention,
    clippy::should_implement_trait,
    clippy::needless_range_loop,
    clippy::neg_cmp_op_on_partial_ord,
    clippy::out_of_bounds_indexing,
    clippy::unnecessary_cast
)]

#[cfg(any(feature = "glam", feature = "nalgebra"))]
mod algebra;
#[cfg(feature = "complex")]
mod complex;
#[cfg(feature = "glam")]
mod glam;
#[cfg(feature = "half")]
mod half;
#[cfg(feature = "libm")]
mod libm;
#[cfg(feature = "nalgebra")]
pub(crate) mod nalgebra;
#[cfg(any(feature = "glam", feature = "nalgebra"))]
mod small_angles;
