//! *Guards* keep XLA's algebraic simplifier from changing the results of float operations.
//!
//! XLA rewrites `a / b / c` to `a / (b * c)`, for example, which rounds differently from Rust. A
//! guard is an identity that XLA cannot prove to be one. A `reduce_precision` to the same format
//! does not work, because the GPU pipeline removes it and then simplifies again. These guards rely
//! on two facts: an `optimization_barrier` stays until scheduling, and no rewrite rule knows
//! whether a float is NaN.

use forall_ir::{BinaryOp, Constant};

use super::{Operand, Tensor};

impl Tensor<'_> {
    /// Hides a constant from XLA behind a barrier. Any other tensor is returned as it is.
    pub fn hidden(self) -> Self {
        self.constant().map_or(self, |constant| {
            self.hlo
                .splat(constant, &[])
                .plain("optimization_barrier", &[])
                .broadcast(&[], &self.shape())
        })
    }

    /// Forces the value to be rounded here, by passing it through a select that XLA cannot fold.
    /// The barrier is on the condition, since one on the floats would prevent fusion.
    pub fn rounded(self) -> Self {
        self.unless(Constant::from(false).like(self).hidden(), 0)
    }

    /// Like `rounded`, for a product. LLVM would see through `rounded`, and fuse the product with a
    /// following addition.
    pub fn rounded_product(self) -> Self {
        self.unless(self.is_nan(), f64::NAN)
    }

    /// A true division. XLA multiplies by the reciprocal if the divisor is a constant or a
    /// broadcast. So this makes the divisor depend on the dividend, in the case where the quotient
    /// is NaN anyway.
    pub fn exactly_divided(self, divisor: Self) -> Self {
        let dividend = self.hidden();
        dividend.binary(BinaryOp::Div, divisor.hidden().unless(dividend.is_nan(), dividend))
    }
}
