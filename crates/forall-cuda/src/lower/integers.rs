//! Picks short sequences for the operations on integers that LLVM makes long ones of.
//!
//! ```text
//! t / n, for a parameter n             =>    (mul.hi(t, magic) + t) >> shift
//! a.abs_diff(b) as u32, on bytes       =>    sad.u32
//! ```

use forall_gpu::lowering::Unpacker;
use forall_ir::{BinaryOp, Inst, Op, Scalar, Terms, Value};

use super::{Lowering, assembly};

impl Lowering<'_, '_> {
    /// `None` leaves `inst` to LLVM.
    pub(super) fn integer_instruction(
        &mut self,
        unpacker: &mut Unpacker,
        inst: &Inst,
    ) -> Option<Value> {
        match (&inst.op, &inst.args[..]) {
            (&Op::Binary(op @ (BinaryOp::Div | BinaryOp::Rem), _), &[dividend, divisor]) => {
                let (input, is_small) =
                    (self.as_parameter(divisor)?, self.is_below_2_to_31(dividend));
                let (args, builder) = (unpacker.values(&inst.args), &mut unpacker.builder);
                let quotient = self.signature.divide(builder, args[0], is_small, input);
                let whole = builder.mul(quotient, args[1]);
                Some(if op == BinaryOp::Div { quotient } else { builder.sub(args[0], whole) })
            }
            (Op::Cast, &[gap]) => {
                let ends = unpacker.values(self.ends_of_short_distance(gap)?);
                let terms = Terms::new(&mut unpacker.builder);
                let ends = [0, 1].map(|k| terms.of(ends[k]).cast(Scalar::U32));
                let distance = assembly("sad.u32 $0, $1, $2, 0;", &ends, Scalar::U32);
                Some(distance.cast(self.kernel.function.values.scalar(inst.results[0])).value)
            }
            _ => None,
        }
    }

    /// The two unsigned integers of under 32 bits, if `gap` is the larger less the smaller.
    fn ends_of_short_distance(&self, gap: Value) -> Option<&[Value]> {
        let operands = |value: Value, wanted: BinaryOp| match self.affine.definitions.op(value)? {
            (&Op::Binary(op, _), args) if op == wanted => Some(args),
            _ => None,
        };
        let sides = operands(gap, BinaryOp::Sub)?;
        let ends = operands(sides[0], BinaryOp::Max)?;
        let is_short = matches!(self.kernel.function.values.scalar(gap), Scalar::U8 | Scalar::U16);
        (is_short && operands(sides[1], BinaryOp::Min)? == ends).then_some(ends)
    }

    /// The position of the parameter whose low bits a `u32` is.
    fn as_parameter(&self, value: Value) -> Option<usize> {
        let function = &self.kernel.function;
        let source = match self.affine.definitions.op(value) {
            Some((Op::Cast, &[wide]))
                if matches!(function.values.scalar(wide), Scalar::U64 | Scalar::I64) =>
            {
                wide
            }
            _ => value,
        };
        let position = function.body.params.iter().position(|&param| param == source);
        position.filter(|_| function.values.scalar(value) == Scalar::U32)
    }

    /// Of a `u32`. It knows the way in which a plan takes a thread's number apart.
    fn is_below_2_to_31(&self, value: Value) -> bool {
        match self.affine.definitions.op(value) {
            Some((Op::Binary(BinaryOp::And, _), &[_, mask])) => {
                self.kernel.function.values.constant(mask).is_some_and(|mask| mask.bits() < 1 << 31)
            }
            Some((Op::Binary(BinaryOp::Div, _), &[dividend, _])) => self.is_below_2_to_31(dividend),
            _ => false,
        }
    }
}
