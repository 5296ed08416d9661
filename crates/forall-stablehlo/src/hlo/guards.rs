//! Keeps XLA from computing other floats than Rust does.
//!
//! No guard is an operation that XLA can prove to change nothing. Its GPU pipeline removes a
//! `reduce_precision` to the same format, and then simplifies again. It keeps an `optimization_barrier`
//! until the module is scheduled, and no rule of its algebra knows whether a float is NaN.

use forall_ir::{BinaryOp, Constant};

use super::{Operand, Tensor};

impl Tensor<'_> {
    /// The same, if XLA must not even know a constant.
    pub fn hidden(self) -> Self {
        self.constant().map_or(self, |constant| {
            self.hlo
                .splat(constant, &[])
                .plain("optimization_barrier", &[])
                .broadcast(&[], &self.shape())
        })
    }

    /// The same floats, through a choice that XLA's algebra cannot make. The barrier is on the condition,
    /// since one on the floats would stop fusion.
    pub fn rounded(self) -> Self {
        self.unless(Constant::from(false).like(self).hidden(), 0)
    }

    /// The same for a product. LLVM would see through `rounded`, and fuse the product with a sum.
    pub fn rounded_product(self) -> Self {
        self.unless(self.is_nan(), f64::NAN)
    }

    /// XLA multiplies by the reciprocal of a divisor that is a constant or a broadcast. This one depends on
    /// the dividend, where the quotient is NaN anyway.
    pub fn exactly_divided(self, divisor: Self) -> Self {
        let dividend = self.hidden();
        dividend.binary(BinaryOp::Div, divisor.hidden().unless(dividend.is_nan(), dividend))
    }
}
