//! Raises a product whose factors have their exponents apart (`Combiner::Scaled`).
//!
//! The exponents are an ordinary sum. The rest of each factor is below 2, so a few dozen can be multiplied
//! without overflow. Then the powers of two move over to the exponents, and the next level does the same.

use forall_ir::{BinaryOp, Constant, Inst, Scalar, UnaryOp};

use super::values::positions;
use super::{Cell, Raiser, Val};
use crate::hlo::Tensor;

const FACTORS_AT_ONCE: u64 = 64;

impl<'a> Raiser<'a> {
    pub(super) fn reduce_scaled(&mut self, inst: &Inst) {
        let cells = [inst.args[0], inst.args[1]].map(Cell::Value);
        let (kept, all) = (self.outer_lanes[&inst.args[0]], self.all_lanes());
        let exponents = self.combine(BinaryOp::Add, &self.scalar(inst.args[3]), kept);
        let exponents = self.binary(BinaryOp::Add, &self.get(cells[1]), &exponents);
        let factors = self.active_terms(BinaryOp::Mul, &self.scalar(inst.args[2]));
        self.note_size(all);

        // The lanes that are kept come first, and the others become one last axis.
        let (shape, axis) = (self.shape(kept), kept.count_ones() as usize);
        let order = [positions(kept, all), positions(all & !kept, all)].concat();
        let mut len: u64 = self.shape(all & !kept).into_iter().product();
        let mut factors =
            self.tensor(&factors, all).transpose(&order).reshape(&[&shape[..], &[len]].concat());
        let mut exponents = self.tensor(&exponents, kept);
        while len != 1 {
            let groups = len.div_ceil(FACTORS_AT_ONCE).max(1);
            let mut padding = vec![0; axis + 1];
            padding[axis] = groups * FACTORS_AT_ONCE - len;
            let padded =
                factors.pad(Constant::of(factors.scalar(), 1), &vec![0; axis + 1], &padding);
            let grouped = padded.reshape(&[&shape[..], &[groups, FACTORS_AT_ONCE]].concat());
            let [rest, carried] = below_two(grouped.reduce(BinaryOp::Mul, &[axis + 1]));
            (factors, len) = (rest, groups);
            exponents = exponents + carried.reduce(BinaryOp::Add, &[axis]);
        }
        let [total, carried] =
            below_two(self.tensor(&self.get(cells[0]), kept) * factors.reshape(&shape));
        self.set(cells[0], Val::Varying(total, kept));
        self.set(cells[1], Val::Varying(exponents + carried, kept));
    }
}

/// Splits a number below 2^64 into one below 2 and an exponent.
fn below_two(mut x: Tensor) -> [Tensor; 2] {
    let mut exponent = x.hlo.splat(Constant::of(Scalar::I64, 0), &x.shape());
    for step in [32, 16, 8, 4, 2, 1] {
        let is_large = !x.unary(UnaryOp::Abs).lt(2_f64.powi(step));
        x = x.unless(is_large, x * 0.5_f64.powi(step));
        exponent = exponent + is_large.convert(Scalar::I64) * i128::from(step);
    }
    [x, exponent]
}
