//! Moves lanes from place to place.

use cranelift_codegen::ir::{self, InstBuilder, types};
use forall_ir::Value;

use super::{REGISTER_BYTES, Translator, Vector, lanes_in_register};

/// A register, and one of its lanes.
pub type Place = (ir::Value, u32);

impl Translator<'_> {
    pub(super) fn shuffle(&mut self, sources: &[Value], picks: &[u32]) -> Vector {
        let sources = self.alike([sources[0], sources[sources.len() - 1]]);
        let Vector { lane, lanes, .. } = sources[0];
        let each = lanes_in_register(lane);
        let place = |pick: &u32| {
            let (source, number) = (&sources[(pick / lanes) as usize], pick % lanes);
            (source.parts[(number / each) as usize], number % each)
        };
        let parts = picks
            .chunks(each as usize)
            .map(|chunk| self.register_of(lane, &chunk.iter().map(place).collect::<Vec<Place>>()));
        Vector { lane, lanes: picks.len() as u32, parts: parts.collect() }
    }

    /// A register whose first lanes come from `places`, which count in lanes of this type too.
    pub(super) fn register_of(&mut self, lane: ir::Type, places: &[Place]) -> ir::Value {
        let each = lanes_in_register(lane);
        let mut places = places.to_vec();
        loop {
            let first = places[0].0;
            if (0..).zip(&places).all(|(own, &place)| place == (first, own)) {
                return self.reinterpreted(first, lane);
            }
            // An instruction takes two registers. Its result has their lanes in their places.
            let second = places.iter().map(|place| place.0).find(|&part| part != first);
            let pick = |own: u32| match places.get(own as usize) {
                Some(&(part, number)) if part == first => number,
                Some(&(part, number)) if Some(part) == second => each + number,
                // x86 has a quick shuffle that takes its upper half from the second register.
                _ if second.is_some() && own >= each / 2 => each + own,
                _ => own,
            };
            let width = REGISTER_BYTES / each;
            let bytes = (0..REGISTER_BYTES).map(|at| (pick(at / width) * width + at % width) as u8);
            let pattern = self.builder.func.dfg.immediates.push(bytes.collect());
            let [a, b] =
                [first, second.unwrap_or(first)].map(|part| self.reinterpreted(part, types::I8));
            let joined = self.ins().shuffle(a, b, pattern);
            for (own, place) in (0..).zip(&mut places) {
                if place.0 == first || Some(place.0) == second {
                    *place = (joined, own);
                }
            }
        }
    }

    /// Moves the upper half of a register to the lower.
    pub(super) fn upper_half(&mut self, part: ir::Value) -> ir::Value {
        let lane = self.type_of(part).lane_type();
        let moved = self.register_of(types::I64, &[(part, 1)]);
        self.reinterpreted(moved, lane)
    }
}
