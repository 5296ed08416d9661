//! The kernel behind each primitive.

use forall_ir::MathOp;
use forall_lower::Kernel;

use crate::__private::{Slot, kernel_of};

macro_rules! kernels {
    ($($(#[$doc:meta])* $op:ident: $origin:ident $name:ident($($arg:ident),+) -> $result:ident in $file:ident $formulas:tt)*) => {
        pub fn of(op: MathOp) -> Kernel {
            match op {
                $(MathOp::$op => {
                    $(let $arg = Slot::NEW;)+
                    kernel_of(super::$file::$name::__Kernel.__kernel(($($arg,)+), Slot::NEW))
                })*
            }
        }
    };
}

forall_math::math_functions!(kernels);
