//! Vectors of conditions. A mask keeps the width of the lanes that were compared until a use needs another.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self, InstBuilder, types};
use forall_ir::Value;

use super::{Translator, Vector, lanes_in_register};

impl Translator<'_> {
    /// With lanes as wide as `lane`.
    pub(super) fn mask(&mut self, mask: Value, lane: ir::Type) -> Vector {
        let values = &self.function.values;
        if let Some(constant) = values.constant(mask) {
            return self.constant_mask(constant.is_true(), lane.as_int(), values.ty(mask).lanes());
        }
        let vector = self.vector(mask);
        self.resized(vector, lane.as_int(), true)
    }

    pub(super) fn constant_mask(&mut self, holds: bool, lane: ir::Type, lanes: u32) -> Vector {
        let bits = self.integer(lane, -i64::from(holds));
        self.splat(bits, lanes)
    }

    /// Two vectors of one type, with lanes of one width even if they are masks.
    pub(super) fn alike(&mut self, pair: [Value; 2]) -> [Vector; 2] {
        let vectors = pair.map(|value| self.vector(value));
        if vectors[0].lane == vectors[1].lane {
            return vectors;
        }
        // The narrower takes fewer registers, and a constant has any width for free.
        let widths = (0..2).filter(|&side| self.function.values.constant(pair[side]).is_none());
        let lane = widths.map(|side| vectors[side].lane).min_by_key(|lane| lane.bits());
        pair.map(|mask| self.mask(mask, lane.expect("constants have one width")))
    }

    pub(super) fn any(&mut self, mask: Value) -> ir::Value {
        if let Some(joined) = self.folded(mask, |this, a, b| this.ins().bor(a, b)) {
            return self.ins().vany_true(joined);
        }
        let bits = self.lane_bits(mask);
        self.is_not_zero(bits)
    }

    pub(super) fn all(&mut self, mask: Value) -> ir::Value {
        if let Some(joined) = self.folded(mask, |this, a, b| this.ins().band(a, b)) {
            return self.ins().vall_true(joined);
        }
        let (bits, all) = (self.lane_bits(mask), self.bits_of_all_lanes(mask));
        self.ins().icmp(IntCC::Equal, bits, all)
    }

    /// Its parts as one. `None` if the last has lanes to spare.
    fn folded(
        &mut self,
        mask: Value,
        join: fn(&mut Self, ir::Value, ir::Value) -> ir::Value,
    ) -> Option<ir::Value> {
        let Vector { lane, lanes, parts } = self.vector(mask);
        let whole = lanes.is_multiple_of(lanes_in_register(lane)).then_some(parts)?;
        whole.into_iter().reduce(|a, b| join(self, a, b))
    }

    fn bits_of_all_lanes(&mut self, mask: Value) -> ir::Value {
        let lanes = self.function.values.ty(mask).lanes();
        self.integer(types::I64, (u64::MAX >> (64 - lanes)) as i64)
    }

    pub(super) fn lane_bits(&mut self, mask: Value) -> ir::Value {
        let vector = self.vector(mask);
        let mut bits = self.integer(types::I64, 0);
        let firsts = (0..).step_by(lanes_in_register(vector.lane) as usize);
        for (first, part) in firsts.zip(vector.parts) {
            let own = self.ins().vhigh_bits(types::I32, part);
            let (own, first) =
                (self.ins().uextend(types::I64, own), self.integer(types::I32, first));
            let placed = self.ins().ishl(own, first);
            bits = self.ins().bor(bits, placed);
        }
        let all = self.bits_of_all_lanes(mask);
        self.ins().band(bits, all)
    }
}
