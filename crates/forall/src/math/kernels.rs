//! The kernel behind each primitive.

use forall_ir::MathOp;
use forall_lower::Kernel;

use super::{
    circular, error_function, exponential, hyperbolic, inverse_circular, logarithm, power, roots,
};
use crate::__private::{Slot, kernel_of};

pub fn of(op: MathOp) -> Kernel {
    macro_rules! unary {
        ($kernel:ty) => {
            kernel_of(<$kernel>::__Kernel.__kernel((Slot::NEW,), Slot::NEW))
        };
    }
    macro_rules! binary {
        ($kernel:ty) => {
            kernel_of(<$kernel>::__Kernel.__kernel((Slot::NEW, Slot::NEW), Slot::NEW))
        };
    }
    match op {
        MathOp::Exp => unary!(exponential::exp),
        MathOp::Exp2 => unary!(exponential::exp2),
        MathOp::ExpM1 => unary!(exponential::exp_m1),
        MathOp::Ln => unary!(logarithm::ln),
        MathOp::Log2 => unary!(logarithm::log2),
        MathOp::Log10 => unary!(logarithm::log10),
        MathOp::Ln1p => unary!(logarithm::ln_1p),
        MathOp::Powf => binary!(power::powf),
        MathOp::Sin => unary!(circular::sin),
        MathOp::Cos => unary!(circular::cos),
        MathOp::Tan => unary!(circular::tan),
        MathOp::Asin => unary!(inverse_circular::asin),
        MathOp::Acos => unary!(inverse_circular::acos),
        MathOp::Atan => unary!(inverse_circular::atan),
        MathOp::Atan2 => binary!(inverse_circular::atan2),
        MathOp::Sinh => unary!(hyperbolic::sinh),
        MathOp::Cosh => unary!(hyperbolic::cosh),
        MathOp::Tanh => unary!(hyperbolic::tanh),
        MathOp::Cbrt => unary!(roots::cbrt),
        MathOp::Hypot => binary!(roots::hypot),
        MathOp::Erf => unary!(error_function::erf),
    }
}
