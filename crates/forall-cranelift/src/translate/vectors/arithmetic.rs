//! Arithmetic on vectors, with the results that scalars have.

use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::{self, InstBuilder, InstructionData, Opcode, types};
use forall_ir::{BinaryOp, CompareOp, Constant, Inst, Mode, Op, Scalar, Type, UnaryOp, Value};

use super::{Translator, Vector, scalar_type};

impl Translator<'_> {
    pub(super) fn vector_arithmetic(&mut self, inst: &Inst) -> Vector {
        let values = &self.function.values;
        let is_wide = |&value: &Value| values.scalar(value).bits() == 128;
        let has_wide = inst.args.iter().chain(&inst.results).any(is_wide);
        if let Some(vector) = (!has_wide).then(|| self.in_registers(inst)).flatten() {
            return vector;
        }
        let lane = |number: u32| {
            let args: Vec<ir::Value> =
                inst.args.iter().map(|&arg| self.lane(arg, number)).collect();
            self.arithmetic(inst, &args)
        };
        let lanes: Vec<ir::Value> = (0..values.ty(inst.results[0]).lanes()).map(lane).collect();
        self.pack(values.scalar(inst.results[0]), &lanes)
    }

    /// `None` where it takes a step for each lane.
    fn in_registers(&mut self, inst: &Inst) -> Option<Vector> {
        let values = &self.function.values;
        let [scalar, result] = [inst.args[0], inst.results[0]].map(|value| values.scalar(value));
        Some(match (&inst.op, &inst.args[..]) {
            (&Op::Unary(op), &[a]) => self.vector_unary(op, scalar, a)?,
            (&Op::Binary(op, mode), &[a, b]) => {
                let fused = (mode == Mode::Fast).then(|| self.fused(op, inst.results[0], [a, b]));
                fused.flatten().or_else(|| self.vector_binary(op, scalar, a, b))?
            }
            // As an unsigned integer, a lane of a mask is greater where it is set.
            (&Op::Compare(op), &[a, b]) => {
                let [a, b] = self.alike([a, b]);
                self.each_part([&a, &b], |this, [a, b]| this.compare(op, scalar, a, b))
            }
            (&Op::Overflows(op), &[a, b]) => self.vector_overflows(op, scalar, a, b)?,
            (Op::MulAdd, &[a, b, c]) => {
                let [a, b, c] = [a, b, c].map(|value| self.vector(value));
                self.each_part([&a, &b, &c], |this, [a, b, c]| this.ins().fma(a, b, c))
            }
            (Op::Select, &[condition, a, b]) => self.vector_select(condition, a, b),
            (Op::Cast, &[a]) => self.cast_vector(a, result)?,
            (Op::Bitcast, &[a]) => {
                let a = self.vector(a);
                let lane = if result == Scalar::Bool { a.lane } else { scalar_type(result) };
                self.each_part([&a], |this, [part]| this.reinterpreted(part, lane))
            }
            (op, _) => unreachable!("the plan has lowered `{op}`"),
        })
    }

    fn vector_unary(&mut self, op: UnaryOp, scalar: Scalar, a: Value) -> Option<Vector> {
        let a = self.vector(a);
        Some(match op {
            UnaryOp::Not => self.each_part([&a], |this, [a]| this.ins().bnot(a)),
            UnaryOp::Neg
            | UnaryOp::Abs
            | UnaryOp::Sqrt
            | UnaryOp::Floor
            | UnaryOp::Ceil
            | UnaryOp::Trunc
            | UnaryOp::RoundTiesEven => self.each_part([&a], |this, [a]| this.unary(op, scalar, a)),
            // A whole half would carry the number just below a half up to one.
            UnaryOp::Round => {
                let [half, sign] = [0.5, -0.0].map(|number| Constant::float(scalar, number));
                let [nearly_half, sign] = [Constant::from_bits(scalar, half.bits() - 1), sign]
                    .map(|constant| self.constant_vector(constant, a.lanes));
                self.each_part([&a, &nearly_half, &sign], |this, [a, nearly_half, sign]| {
                    let sign = this.ins().band(a, sign);
                    let step = this.ins().bor(sign, nearly_half);
                    let sum = this.ins().fadd(a, step);
                    this.ins().trunc(sum)
                })
            }
            UnaryOp::CountOnes
            | UnaryOp::LeadingZeros
            | UnaryOp::TrailingZeros
            | UnaryOp::SwapBytes
            | UnaryOp::ReverseBits => return None,
        })
    }

    /// Under `fast_math`, a sum takes in a product that has no other use. Notes such a product.
    fn fused(&mut self, op: BinaryOp, result: Value, args: [Value; 2]) -> Option<Vector> {
        if op == BinaryOp::Mul && self.has_fma && self.use_counts[result.index()] == 1 {
            self.factors[result.index()] = Some(args);
        }
        if !matches!(op, BinaryOp::Add | BinaryOp::Sub) {
            return None;
        }
        let (side, [a, b]) =
            (0..2).find_map(|side| Some((side, self.factors[args[side].index()]?)))?;
        let [a, b, c] = [a, b, args[1 - side]].map(|value| self.vector(value));
        Some(self.each_part([&a, &b, &c], |this, [mut a, b, mut c]| {
            if op == BinaryOp::Sub {
                let negated = if side == 0 { &mut c } else { &mut a };
                *negated = this.ins().fneg(*negated);
            }
            this.ins().fma(a, b, c)
        }))
    }

    fn vector_binary(
        &mut self,
        op: BinaryOp,
        scalar: Scalar,
        a: Value,
        b: Value,
    ) -> Option<Vector> {
        let exponent = |value: Value| {
            let bits = self.function.values.constant(value).filter(|_| scalar.is_integer())?.bits();
            bits.is_power_of_two().then(|| i64::from(bits.ilog2()))
        };
        let exponent = exponent(b);
        let [x, y] = self.alike([a, b]);
        let each = |this: &mut Self, x: &Vector, y: &Vector| {
            this.each_part([x, y], |this, [a, b]| this.binary(op, scalar, a, b))
        };
        Some(match (op, exponent) {
            (BinaryOp::Min | BinaryOp::Max, _) => self.extreme(op, scalar, &x, &y),
            (BinaryOp::Shl | BinaryOp::Shr, _) => {
                let amount = self.common_lane(&y)?;
                self.each_part([&x], |this, [a]| this.binary(op, scalar, a, amount))
            }
            (BinaryOp::Div, _) if scalar.is_float() => each(self, &x, &y),
            (BinaryOp::Mul, Some(exponent)) => self.shifted(BinaryOp::Shl, scalar, &x, exponent),
            (BinaryOp::Div, Some(exponent)) if !scalar.is_signed() => {
                self.shifted(BinaryOp::Shr, scalar, &x, exponent)
            }
            (BinaryOp::Rem, Some(exponent)) if !scalar.is_signed() => {
                self.each_part([&x], |this, [a]| {
                    let low = this.integer_like(a, !(-1 << exponent));
                    this.ins().band(a, low)
                })
            }
            (BinaryOp::Div | BinaryOp::Rem, _) => return None,
            // x86 multiplies no bytes.
            (BinaryOp::Mul, None) if x.lane == types::I8 => {
                let [x, y] = [x, y].map(|vector| self.resized(vector, types::I16, false));
                let product = each(self, &x, &y);
                self.resized(product, types::I8, false)
            }
            (BinaryOp::Mul, None)
            | (BinaryOp::Add | BinaryOp::Sub | BinaryOp::And | BinaryOp::Or | BinaryOp::Xor, _) => {
                each(self, &x, &y)
            }
        })
    }

    fn shifted(&mut self, op: BinaryOp, scalar: Scalar, vector: &Vector, bits: i64) -> Vector {
        let amount = self.integer(types::I32, bits);
        self.each_part([vector], |this, [a]| this.binary(op, scalar, a, amount))
    }

    /// The scalar that is in all its lanes, if that shows.
    fn common_lane(&self, vector: &Vector) -> Option<ir::Value> {
        let (graph, first) = (&self.builder.func.dfg, vector.parts[0]);
        let InstructionData::Unary { opcode: Opcode::Splat, arg } =
            graph.insts[graph.value_def(first).inst()?]
        else {
            return None;
        };
        vector.parts.iter().all(|&part| part == first).then_some(arg)
    }

    pub(super) fn extreme(
        &mut self,
        op: BinaryOp,
        scalar: Scalar,
        a: &Vector,
        b: &Vector,
    ) -> Vector {
        self.each_part([a, b], |this, [a, b]| match (op == BinaryOp::Min, scalar.is_signed()) {
            // Cranelift's own would give a NaN.
            (is_least, _) if scalar.is_float() => {
                let (low, high) = if is_least { (b, a) } else { (a, b) };
                let wins = this.ins().fcmp(FloatCC::LessThan, low, high);
                let better = this.blend(wins, b, a);
                let is_nan = this.ins().fcmp(FloatCC::Unordered, a, a);
                this.blend(is_nan, b, better)
            }
            (true, true) => this.ins().smin(a, b),
            (true, false) => this.ins().umin(a, b),
            (false, true) => this.ins().smax(a, b),
            (false, false) => this.ins().umax(a, b),
        })
    }

    fn blend(&mut self, mask: ir::Value, a: ir::Value, b: ir::Value) -> ir::Value {
        let mask = self.reinterpreted(mask, self.type_of(a).lane_type());
        self.ins().bitselect(mask, a, b)
    }

    fn vector_select(&mut self, condition: Value, a: Value, b: Value) -> Vector {
        let values = &self.function.values;
        let [x, y] = self.alike([a, b]);
        if *values.ty(condition) == Type::BOOL {
            let condition = self.operands(&[condition])[0];
            return self.each_part([&x, &y], |this, [a, b]| this.ins().select(condition, a, b));
        }
        let mask = self.mask(condition, x.lane);
        // This is how a loop carries a mask.
        let is = |value: Value, number: i128| {
            values.constant(value) == Some(Constant::of(values.scalar(value), number))
        };
        if x.lane.is_int() && is(a, -1) && is(b, 0) {
            return mask;
        }
        self.each_part([&mask, &x, &y], |this, [mask, a, b]| this.blend(mask, a, b))
    }

    fn vector_overflows(&mut self, op: BinaryOp, of: Scalar, a: Value, b: Value) -> Option<Vector> {
        let ([a, b], is_signed) = (self.alike([a, b]), of.is_signed());
        if op == BinaryOp::Mul {
            return self.products_overflow(a, b, is_signed);
        }
        Some(self.each_part([&a, &b], |this, [a, b]| {
            let wrapped = this.binary(op, of, a, b);
            if !is_signed {
                let (low, high) = if op == BinaryOp::Add { (wrapped, a) } else { (a, b) };
                return this.compare(CompareOp::Lt, of, low, high);
            }
            // The result lies on the wrong side of `a` for the sign of `b`.
            let zero = this.integer_like(a, 0);
            let is_negative = this.compare(CompareOp::Lt, of, b, zero);
            let (low, high) = if op == BinaryOp::Add { (wrapped, a) } else { (a, wrapped) };
            let has_moved_as_for_negative = this.compare(CompareOp::Lt, of, low, high);
            this.ins().bxor(is_negative, has_moved_as_for_negative)
        }))
    }

    fn products_overflow(&mut self, a: Vector, b: Vector, is_signed: bool) -> Option<Vector> {
        let narrow = a.lane;
        let wide = narrow.double_width().filter(|&wide| wide != types::I128)?;
        let [a, b] = [a, b].map(|vector| self.resized(vector, wide, is_signed));
        let exact = self.each_part([&a, &b], |this, [a, b]| this.ins().imul(a, b));
        let wrapped = self.resized(exact.clone(), narrow, is_signed);
        let wrapped = self.resized(wrapped, wide, is_signed);
        Some(
            self.each_part([&exact, &wrapped], |this, [a, b]| {
                this.ins().icmp(IntCC::NotEqual, a, b)
            }),
        )
    }
}
