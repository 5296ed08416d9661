//! Arithmetic, with Rust's results.

use std::cmp::Ordering;

use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::{InstBuilder, MemFlagsData, Value, types};
use forall_ir::{BinaryOp, CompareOp, Constant, Inst, Op, Scalar, UnaryOp};

use super::{Translator, scalar_type};

/// Whether Cranelift lacks it, for x86-64 or for AArch64.
fn needs_helper(op: &Op, args: Scalar, result: Scalar) -> bool {
    let is_wide = args.bits() == 128 || result.bits() == 128;
    match op {
        Op::Binary(BinaryOp::Rem, _) if args.is_float() => true,
        Op::Binary(BinaryOp::Div | BinaryOp::Rem, _) | Op::Overflows(BinaryOp::Mul) => is_wide,
        Op::Cast => is_wide && (args.is_float() || result.is_float()),
        _ => false,
    }
}

impl Translator<'_> {
    /// On scalars, which may be one lane of the instruction's vectors.
    pub(super) fn arithmetic(&mut self, inst: &Inst, args: &[Value]) -> Value {
        let values = &self.function.values;
        if inst.op == Op::Select {
            return self.ins().select(args[0], args[1], args[2]);
        }
        let [scalar, result] = [inst.args[0], inst.results[0]].map(|value| values.scalar(value));
        match (&inst.op, args) {
            (op, _) if needs_helper(op, scalar, result) => self.evaluate(op, args, scalar, result),
            (&Op::Unary(op), &[a]) => self.unary(op, scalar, a),
            (&Op::Binary(op, _), &[a, b]) => self.binary(op, scalar, a, b),
            (&Op::Compare(op), &[a, b]) => self.compare(op, scalar, a, b),
            (&Op::Overflows(op), &[a, b]) => self.overflows(op, scalar, a, b),
            (Op::MulAdd, &[a, b, c]) => self.ins().fma(a, b, c),
            (Op::Cast, &[a]) => self.cast(a, scalar, result),
            (Op::Bitcast, &[a]) if scalar.is_float() == result.is_float() => a,
            (Op::Bitcast, &[a]) => self.ins().bitcast(scalar_type(result), MemFlagsData::new(), a),
            (op, _) => unreachable!("the plan has lowered `{op}`"),
        }
    }

    pub(super) fn unary(&mut self, op: UnaryOp, scalar: Scalar, a: Value) -> Value {
        match op {
            UnaryOp::Neg if scalar.is_float() => self.ins().fneg(a),
            UnaryOp::Neg => self.ins().ineg(a),
            UnaryOp::Not => {
                let ones = self.number(scalar, -1);
                self.ins().bxor(a, ones)
            }
            UnaryOp::CountOnes => self.ins().popcnt(a),
            UnaryOp::LeadingZeros => self.ins().clz(a),
            UnaryOp::TrailingZeros => self.ins().ctz(a),
            UnaryOp::SwapBytes => self.ins().bswap(a),
            UnaryOp::ReverseBits => self.ins().bitrev(a),
            UnaryOp::Abs => self.ins().fabs(a),
            UnaryOp::Sqrt => self.ins().sqrt(a),
            UnaryOp::Floor => self.ins().floor(a),
            UnaryOp::Ceil => self.ins().ceil(a),
            UnaryOp::Trunc => self.ins().trunc(a),
            UnaryOp::RoundTiesEven => self.ins().nearest(a),
            // A whole half would carry the number just below a half up to one.
            UnaryOp::Round => {
                let half = Constant::float(scalar, 0.5);
                let nearly_half = self.constant(Constant::from_bits(scalar, half.bits() - 1));
                let step = self.ins().fcopysign(nearly_half, a);
                let sum = self.ins().fadd(a, step);
                self.ins().trunc(sum)
            }
        }
    }

    pub(super) fn binary(&mut self, op: BinaryOp, scalar: Scalar, a: Value, b: Value) -> Value {
        let is_float = scalar.is_float();
        let is_signed = scalar.is_signed();
        match op {
            // Cranelift's own would give a NaN.
            BinaryOp::Min | BinaryOp::Max => {
                let (low, high) = if op == BinaryOp::Min { (b, a) } else { (a, b) };
                let wins = self.compare(CompareOp::Lt, scalar, low, high);
                let better = self.ins().select(wins, b, a);
                if !is_float {
                    return better;
                }
                let is_nan = self.ins().fcmp(FloatCC::Unordered, a, a);
                self.ins().select(is_nan, b, better)
            }
            BinaryOp::Add if is_float => self.ins().fadd(a, b),
            BinaryOp::Sub if is_float => self.ins().fsub(a, b),
            BinaryOp::Mul if is_float => self.ins().fmul(a, b),
            BinaryOp::Div if is_float => self.ins().fdiv(a, b),
            BinaryOp::Add => self.ins().iadd(a, b),
            BinaryOp::Sub => self.ins().isub(a, b),
            BinaryOp::Mul => self.ins().imul(a, b),
            BinaryOp::Div if is_signed => self.ins().sdiv(a, b),
            BinaryOp::Div => self.ins().udiv(a, b),
            BinaryOp::Rem if is_signed => self.ins().srem(a, b),
            BinaryOp::Rem => self.ins().urem(a, b),
            BinaryOp::And => self.ins().band(a, b),
            BinaryOp::Or => self.ins().bor(a, b),
            BinaryOp::Xor => self.ins().bxor(a, b),
            // Cranelift too takes the amount modulo the width.
            BinaryOp::Shl | BinaryOp::Shr => {
                let amount =
                    if scalar.bits() == 128 { self.ins().ireduce(types::I64, b) } else { b };
                match op {
                    BinaryOp::Shl => self.ins().ishl(a, amount),
                    _ if is_signed => self.ins().sshr(a, amount),
                    _ => self.ins().ushr(a, amount),
                }
            }
        }
    }

    pub(super) fn compare(&mut self, op: CompareOp, scalar: Scalar, a: Value, b: Value) -> Value {
        let (of_floats, of_integers) = match op {
            CompareOp::Eq => (FloatCC::Equal, IntCC::Equal),
            CompareOp::Ne => (FloatCC::NotEqual, IntCC::NotEqual),
            CompareOp::Lt => (FloatCC::LessThan, IntCC::SignedLessThan),
            CompareOp::Le => (FloatCC::LessThanOrEqual, IntCC::SignedLessThanOrEqual),
        };
        match scalar {
            _ if scalar.is_float() => self.ins().fcmp(of_floats, a, b),
            _ if scalar.is_signed() => self.ins().icmp(of_integers, a, b),
            _ => self.ins().icmp(of_integers.unsigned(), a, b),
        }
    }

    fn overflows(&mut self, op: BinaryOp, scalar: Scalar, a: Value, b: Value) -> Value {
        let (_, overflows) = match (op, scalar.is_signed()) {
            (BinaryOp::Add, true) => self.ins().sadd_overflow(a, b),
            (BinaryOp::Add, false) => self.ins().uadd_overflow(a, b),
            (BinaryOp::Sub, true) => self.ins().ssub_overflow(a, b),
            (BinaryOp::Sub, false) => self.ins().usub_overflow(a, b),
            (_, true) => self.ins().smul_overflow(a, b),
            (_, false) => self.ins().umul_overflow(a, b),
        };
        overflows
    }

    fn cast(&mut self, a: Value, from: Scalar, to: Scalar) -> Value {
        let ty = scalar_type(to);
        match (from.is_float(), to.is_float(), to.bytes().cmp(&from.bytes())) {
            // Conversions have no narrow forms.
            (true, false, _) if to.bits() < 32 => {
                let mut value = self.cast(a, from, Scalar::I32);
                for (op, limit) in [(BinaryOp::Min, to.max()), (BinaryOp::Max, to.min())] {
                    let limit = self.number(Scalar::I32, limit.as_i128());
                    value = self.binary(op, Scalar::I32, value, limit);
                }
                self.cast(value, Scalar::I32, to)
            }
            (true, false, _) if to.is_signed() => self.ins().fcvt_to_sint_sat(ty, a),
            (true, false, _) => self.ins().fcvt_to_uint_sat(ty, a),
            (false, true, _) if from == Scalar::U64 => self.ins().fcvt_from_uint(ty, a),
            (false, true, _) => {
                let wide = self.cast(a, from, Scalar::I64);
                self.ins().fcvt_from_sint(ty, wide)
            }
            (_, _, Ordering::Equal) => a,
            (true, true, Ordering::Greater) => self.ins().fpromote(ty, a),
            (true, true, Ordering::Less) => self.ins().fdemote(ty, a),
            (_, _, Ordering::Less) => self.ins().ireduce(ty, a),
            _ if from.is_signed() => self.ins().sextend(ty, a),
            _ => self.ins().uextend(ty, a),
        }
    }
}
