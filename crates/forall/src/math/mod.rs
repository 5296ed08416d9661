//! The math library. It is kernel code, so it vectorizes and runs on every device.
//!
//! Each family's file is compiled twice, with `Real` as `f32` and as `f64`, and only the
//! coefficients differ. The code is straight-line but for rare cases, never panics, and uses no
//! type wider than `Real`.

// A cast that one precision needs does nothing in the other.
#![allow(clippy::duplicate_mod, clippy::unnecessary_cast)]

use forall_ir::analysis::loosely_rounded;
use forall_ir::{Fault, Function, Inst, MathOp, Precision, Scalar, passes};
use forall_lower::{Kernel, Platform, Ty};
use rustc_hash::FxHashSet;

use crate::library::library;
use crate::private::takes::ByValue;
use crate::private::{Builtin, Slot, dead};
use crate::{Float, kernel};

mod coefficients;
#[cfg(feature = "libm")]
#[path = "special/coefficients.rs"]
mod special_coefficients;

#[path = "."]
pub(crate) mod single {
    pub type Real = f32;
    pub type Bits = u32;
    pub type Signed = i32;

    use super::coefficients::single as coefficients;
    #[cfg(feature = "libm")]
    use super::special_coefficients::single as special_coefficients;

    mod bits;
    mod circular;
    pub mod error_function;
    mod exponential;
    mod hyperbolic;
    mod inverse_circular;
    pub mod kernels;
    mod logarithm;
    mod pairs;
    mod power;
    mod quadrants;
    mod roots;
    #[cfg(feature = "libm")]
    pub mod special;
}

#[path = "."]
pub(crate) mod double {
    pub type Real = f64;
    pub type Bits = u64;
    pub type Signed = i64;

    use super::coefficients::double as coefficients;
    #[cfg(feature = "libm")]
    use super::special_coefficients::double as special_coefficients;

    mod bits;
    mod circular;
    pub mod error_function;
    mod exponential;
    mod hyperbolic;
    mod inverse_circular;
    pub mod kernels;
    mod logarithm;
    mod pairs;
    mod power;
    mod quadrants;
    mod roots;
    #[cfg(feature = "libm")]
    pub mod special;
}

pub(crate) use double::error_function::erf as erf_f64;
pub(crate) use single::error_function::erf as erf_f32;

/// The error function, within 2 ULP, in kernels and in plain Rust. std's is not stable yet.
///
/// ```
/// assert!((forall::erf(1.0_f64) - 0.842_700_792_949_715).abs() < 1e-15);
/// ```
#[kernel]
pub fn erf<T: Float>(x: T) -> T {
    x.erf()
}

/// The method behind [`erf()`]. Called on `f32` or `f64` by name, it collides with std's unstable one.
#[doc(hidden)]
pub trait Erf: sealed::Sealed {
    fn erf(self) -> Self;

    /// Shows a kernel that this trait is in scope.
    fn __method0_erf(&mut self, _: Slot<Self>) -> Builtin<ByValue, true> {
        dead()
    }
}

impl Erf for f32 {
    fn erf(self) -> Self {
        erf_f32(self)
    }
}

impl Erf for f64 {
    fn erf(self) -> Self {
        erf_f64(self)
    }
}

mod sealed {
    pub trait Sealed {}

    impl Sealed for f32 {}

    impl Sealed for f64 {}
}

/// Replaces the math primitives of a prepared function. CUDA has a shorter way to an `f32` exponential, which it
/// takes under `fast_math`.
pub(crate) fn expand(function: Function, platform: Option<Platform>) -> Result<Function, Fault> {
    let mut kept = FxHashSet::default();
    if platform == Some(Platform::Cuda) {
        kept = loosely_rounded(&function);
        kept.retain(|&result| function.values.scalar(result) == Scalar::F32);
    }
    let is_wanted = |op, inst: &Inst| op != MathOp::Exp || !kept.contains(&inst.results[0]);
    passes::expand_math(function, &is_wanted, prepared)
}

pub(crate) fn expand_only(
    function: Function,
    is_wanted: fn(MathOp) -> bool,
) -> Result<Function, Fault> {
    passes::expand_math(function, &|op, _| is_wanted(op), prepared)
}

fn prepared(op: MathOp, scalar: Scalar) -> Result<Function, Fault> {
    let float = Ty::Scalar(scalar);
    passes::prepare(
        &forall_lower::lower(
            kernel_for(op, scalar),
            &vec![float.clone(); op.arity()],
            &float,
            &library(None),
            forall_lower::Derivatives::default(),
        )?
        .function,
    )
}

fn kernel_for(op: MathOp, scalar: Scalar) -> Kernel {
    match scalar.precision() {
        Precision::Single => single::kernels::of(op),
        Precision::Double => double::kernels::of(op),
    }
}

#[cfg(test)]
mod tests {
    use forall_ir::{MathOp, Op, Scalar};

    #[test]
    fn the_library_cannot_panic_and_needs_no_library() {
        for &op in MathOp::ALL {
            for scalar in [Scalar::F32, Scalar::F64] {
                let function = super::prepared(op, scalar).unwrap();
                function.body.walk(&mut |inst| {
                    assert!(!inst.op.can_panic() && !matches!(inst.op, Op::Math(_)), "{function}");
                });
                assert!(scalar == Scalar::F64 || !function.to_string().contains("f64"));
            }
        }
    }
}
