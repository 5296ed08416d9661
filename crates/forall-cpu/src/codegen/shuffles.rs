//! Rearranges the lanes of several vectors, in steps that each take two.

use forall_ir::{MachineOp, Type, Value};

use super::Codegen;

/// The number of a vector, and a lane of it. `None` where any value will do.
pub type Pick = Option<(usize, u32)>;

impl Codegen<'_> {
    fn lanes_in(&self, vector: Value) -> u32 {
        self.builder.values.ty(vector).lanes()
    }

    pub(super) fn shuffle(&mut self, sources: &[Value], picks: impl Iterator<Item = u32>) -> Value {
        let picks: Vec<u32> = picks.collect();
        if picks.iter().copied().eq(0..self.lanes_in(sources[0])) {
            return sources[0];
        }
        let ty = Type::Vector(self.builder.values.scalar(sources[0]), picks.len() as u32);
        self.machine(MachineOp::Shuffle(picks.into()), sources, ty)
    }

    /// Of a power of two of equal vectors.
    pub(super) fn concatenate(&mut self, parts: &[Value]) -> Value {
        if let &[whole] = parts {
            return whole;
        }
        let (low, high) = parts.split_at(parts.len() / 2);
        let halves = [self.concatenate(low), self.concatenate(high)];
        self.shuffle(&halves, 0..2 * self.lanes_in(halves[0]))
    }

    pub(super) fn split(&mut self, vector: Value, lanes: u32) -> Vec<Value> {
        let starts = (0..self.lanes_in(vector)).step_by(lanes as usize);
        starts.map(|start| self.shuffle(&[vector], start..start + lanes)).collect()
    }

    /// A vector as long as each of the `sources`, of any of their lanes.
    pub(super) fn pick(&mut self, sources: &[Value], picks: &[Pick]) -> Value {
        let mut used: Vec<usize> = picks.iter().flatten().map(|pick| pick.0).collect();
        used.sort_unstable();
        used.dedup();
        let lanes = picks.len() as u32;
        let (low, high) = used.split_at(used.len().div_ceil(2));
        // A side with one source is taken as it is. Otherwise its lanes are first put in their places.
        let mut side = |numbers: &[usize]| match *numbers {
            [] => None,
            [only] => Some(sources[only]),
            _ => {
                let own = picks.iter().map(|pick| pick.filter(|pick| numbers.contains(&pick.0)));
                Some(self.pick(sources, &own.collect::<Vec<Pick>>()))
            }
        };
        let sides: Vec<Value> = [side(low), side(high)].into_iter().flatten().collect();
        let lane = |(own, pick): (u32, &Pick)| {
            pick.map_or(own, |(source, lane)| {
                let (side, skipped) = if low.contains(&source) { (low, 0) } else { (high, lanes) };
                skipped + if side.len() == 1 { lane } else { own }
            })
        };
        if sides.is_empty() { sources[0] } else { self.shuffle(&sides, (0..).zip(picks).map(lane)) }
    }

    /// With `n` vectors, transposes each square that `n` neighbouring lanes of them make.
    pub(super) fn transpose(&mut self, mut vectors: Vec<Value>) -> Vec<Value> {
        let (n, lanes) = (vectors.len() as u32, self.lanes_in(vectors[0]));
        for _ in 0..n.ilog2() {
            let interleave = |k: u32| {
                let pair = [k / 2, (k + n) / 2].map(|number| vectors[number as usize]);
                let pick = |lane: u32| lane % 2 * lanes + lane / n * n + (k % 2 * n + lane % n) / 2;
                self.shuffle(&pair, (0..lanes).map(pick))
            };
            vectors = (0..n).map(interleave).collect();
        }
        vectors
    }
}
