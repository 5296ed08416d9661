//! The reciprocal of a square root, from the machine's estimate.

use forall_ir::analysis::Shape;
use forall_ir::{BinaryOp, CompareOp, Constant, Inst, MachineOp, Mode, Scalar, Value};

use super::Codegen;
use crate::plan::estimated_square;

impl Codegen<'_> {
    /// The reciprocal of the divisor of `inst`, if it is to be estimated.
    pub(super) fn inverse_root(&mut self, inst: &Inst) -> Option<Value> {
        let square = estimated_square(&self.definitions, self.task.as_ref()?.refined.isa, inst)
            .filter(|&square| self.shape(square) == Shape::Varying)?;
        let x = self.vector(square);
        let ty = self.vector_type(Scalar::F32);
        let y = self.machine(MachineOp::RootEstimate, &[x], ty.clone());
        let builder = &mut self.builder;
        let [three, minus_half] = [3.0, -0.5]
            .map(|number| builder.values.intern(ty.clone(), Constant::float(Scalar::F32, number)));
        let root = builder.mul(x, y);
        let one = builder.arithmetic(BinaryOp::Mul, Mode::Fast, root, y);
        let minus_two = builder.arithmetic(BinaryOp::Sub, Mode::Fast, one, three);
        // For an infinite `x` that is NaN, and the estimate is exact.
        let is_number = builder.compare(CompareOp::Lt, minus_two, minus_half);
        let factor = builder.select(is_number, minus_two, minus_half);
        let half = builder.mul(y, minus_half);
        Some(builder.mul(half, factor))
    }
}
