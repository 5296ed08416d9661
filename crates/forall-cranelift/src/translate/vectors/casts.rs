//! Rust's `as` on vectors. Lanes become twice or half as wide in each step.

use cranelift_codegen::ir::{self, InstBuilder, types};
use forall_ir::{BinaryOp, Class, Constant, Scalar, Value};

use super::shuffles::Place;
use super::{Translator, Vector, lanes_in_register, part_count, register_type, scalar_type};

impl Translator<'_> {
    /// `None` where it takes a step for each lane. Neither type has 128 bits.
    pub(super) fn cast_vector(&mut self, value: Value, to: Scalar) -> Option<Vector> {
        let (from, lane) = (self.function.values.scalar(value), scalar_type(to));
        let vector = self.vector(value);
        Some(match (from.class(), to.class()) {
            (_, Class::Bool) => unreachable!("verified to give no `bool`"),
            (Class::Bool, Class::Float(_)) => return None,
            (Class::Bool, Class::Signed | Class::Unsigned) => {
                let mask = self.mask(value, lane);
                self.each_part([&mask], |this, [part]| this.ins().ineg(part))
            }
            (Class::Signed | Class::Unsigned, Class::Signed | Class::Unsigned) => {
                self.resized(vector, lane, from.is_signed())
            }
            (Class::Signed | Class::Unsigned, Class::Float(_)) => {
                return self.floats_of_integers(vector, from, lane);
            }
            (Class::Float(_), Class::Signed | Class::Unsigned) => {
                return self.integers_of_floats(vector, to);
            }
            (Class::Float(_), Class::Float(_)) if from == to => vector,
            (Class::Float(_), Class::Float(_)) if to == Scalar::F64 => {
                self.widened_low(vector, |this, part| this.ins().fvpromote_low(part))
            }
            (Class::Float(_), Class::Float(_)) => {
                let halves = self.each_part([&vector], |this, [part]| this.ins().fvdemote(part));
                self.narrowed(&halves.parts, vector.lanes, lane, 1)
            }
        })
    }

    pub(super) fn resized(&mut self, mut vector: Vector, to: ir::Type, is_signed: bool) -> Vector {
        while vector.lane.bits() < to.bits() {
            vector = self.widened(vector, |this, part, is_upper| match (is_signed, is_upper) {
                (true, false) => this.ins().swiden_low(part),
                (true, true) => this.ins().swiden_high(part),
                (false, false) => this.ins().uwiden_low(part),
                (false, true) => this.ins().uwiden_high(part),
            });
        }
        while vector.lane.bits() > to.bits() {
            let half = vector.lane.half_width().expect("it has 16 bits or more");
            vector = self.narrowed(&vector.parts, vector.lanes, half, 2);
        }
        vector
    }

    /// `widen` makes a register of the lower or the upper half of a part.
    fn widened(
        &mut self,
        vector: Vector,
        widen: impl Fn(&mut Self, ir::Value, bool) -> ir::Value,
    ) -> Vector {
        let wide = vector.lane.double_width().expect("it has 32 bits or fewer");
        let parts = (0..part_count(wide, vector.lanes))
            .map(|number| widen(self, vector.parts[number / 2], number % 2 == 1))
            .collect();
        self.joined(parts, vector.lanes)
    }

    /// For an instruction that takes only the lower half.
    fn widened_low(
        &mut self,
        vector: Vector,
        widen: impl Fn(&mut Self, ir::Value) -> ir::Value,
    ) -> Vector {
        self.widened(vector, |this, part, is_upper| {
            let half = if is_upper { this.upper_half(part) } else { part };
            widen(this, half)
        })
    }

    /// Each of the `parts` has half a register's worth of lanes, `step` apart.
    fn narrowed(&mut self, parts: &[ir::Value], lanes: u32, lane: ir::Type, step: u32) -> Vector {
        let half = lanes_in_register(lane) / 2;
        let parts = parts.chunks(2).map(|pair| {
            let of = |&part: &ir::Value| (0..half).map(move |number| (part, number * step));
            self.register_of(lane, &pair.iter().flat_map(of).collect::<Vec<Place>>())
        });
        Vector { lane, lanes, parts: parts.collect() }
    }

    fn floats_of_integers(&mut self, vector: Vector, from: Scalar, to: ir::Type) -> Option<Vector> {
        // Narrower integers fit `i32`, which x86 converts in one step.
        let is_signed = from.is_signed() || from.bits() < 32;
        let convert = |this: &mut Self, part: ir::Value| match is_signed {
            true => this.ins().fcvt_from_sint(register_type(to), part),
            false => this.ins().fcvt_from_uint(register_type(to), part),
        };
        let lane = if from.bits() == 64 { types::I64 } else { types::I32 };
        let vector = self.resized(vector, lane, from.is_signed());
        if lane.bits() == to.bits() {
            return Some(self.each_part([&vector], |this, [part]| convert(this, part)));
        }
        (to == types::F64).then(|| {
            self.widened_low(vector, |this, part| {
                let wide = match is_signed {
                    true => this.ins().swiden_low(part),
                    false => this.ins().uwiden_low(part),
                };
                convert(this, wide)
            })
        })
    }

    fn integers_of_floats(&mut self, vector: Vector, to: Scalar) -> Option<Vector> {
        if vector.lane != types::F32 || to.bits() > 32 {
            return None;
        }
        let mut integers = self.each_part([&vector], |this, [part]| match to {
            Scalar::U32 => this.ins().fcvt_to_uint_sat(types::I32X4, part),
            _ => this.ins().fcvt_to_sint_sat(types::I32X4, part),
        });
        if to.bits() < 32 {
            for (op, limit) in [(BinaryOp::Min, to.max()), (BinaryOp::Max, to.min())] {
                let limit = Constant::of(Scalar::I32, limit.as_i128());
                let limit = self.constant_vector(limit, vector.lanes);
                integers = self.extreme(op, Scalar::I32, &integers, &limit);
            }
        }
        Some(self.resized(integers, scalar_type(to), true))
    }
}
