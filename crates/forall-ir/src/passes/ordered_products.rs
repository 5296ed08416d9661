//! Makes a parallel loop serial if several iterations may multiply one float element.
//!
//! ```text
//! forall i { accumulate(mul) a[k[i]], x[i] }    =>    for i { a[k[i]] = a[k[i]] * x[i] }
//! ```
//!
//! In another order the product could overflow or underflow where the plain function's does not, and an
//! element has no room for an exponent of its own, as a reduction has. Serial order is always legal.

use super::Serial;
use crate::analysis::structure::Structure;
use crate::{Accumulation, BinaryOp, Function, Inst, Op};

/// `None` if there is no such loop.
pub fn order_products(function: &Function) -> Option<Function> {
    let is_product = |inst: &Inst| {
        matches!(inst.op, Op::Accumulate(Accumulation { op: BinaryOp::Mul, .. }))
            && function.values.scalar(inst.written_value()).is_float()
    };
    let structure = function.body.any(&is_product).then(|| Structure::new(function))?;
    let mut serial = Serial::default();
    for inst in structure.insts.iter().filter(|inst| is_product(inst)) {
        serial.isolate(&structure, inst);
    }
    serial.apply(function)
}
