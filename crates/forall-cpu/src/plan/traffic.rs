//! Chooses the accesses that prefetch, the one at whose cache lines a row's vectors start, and the stores that may be
//! *streamed*: written past the caches.
//!
//! An ordinary store first reads its cache line. For an array that is too large to stay in the cache, and
//! that the loop only fills, that read is wasted. No choice changes the IR or any result. The code
//! generator follows them, and a launch picks the streaming code only if its arrays are large.

use forall_ir::analysis::{Affine, Definitions, InstId, Shapes};
use forall_ir::{Forall, Function, Inst, Op, Region, Scalar, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use super::is_heavy;
use crate::cost;

#[derive(Default)]
pub struct Traffic {
    pub prefetched: FxHashSet<InstId>,
    /// Those that move on to the next row before the hardware has noticed them. Each prefetches along this axis.
    pub descending: FxHashMap<InstId, usize>,
    /// A vector that straddles two lines takes twice as long.
    pub aligned: FxHashSet<InstId>,
    /// Stores that fill an array that the loop does not read.
    pub streamed: FxHashSet<InstId>,
    /// The bytes of one element of each array that the loop steps through. Zero if no store can be streamed.
    pub bytes: u64,
}

impl Traffic {
    pub fn new(task: &Function) -> Self {
        let definitions = Definitions::new(task);
        let mut this = Self::default();
        let affine = Affine::new(&definitions);
        task.body.walk(&mut |inst| {
            if matches!(inst.op, Op::Forall(_)) && !inst.regions[0].any(&|inner| inner.op.is_loop())
            {
                this.add(&affine, inst);
            }
            if inst.is_vectorized() {
                this.add_descending(&affine, inst);
            }
        });
        this
    }

    /// It happens in an inner loop that walks down the columns, and in the tile of a transposition.
    fn add_descending(&mut self, affine: &Affine, forall: &Inst) {
        let function = affine.definitions.function;
        let (shapes, inside) = (Shapes::new(function, forall), forall.inner_values());
        let is_short = |inst: &Inst| {
            let trips = affine.distance(inst.args[0], inst.args[1]);
            trips.is_some_and(|trips| trips <= 2 * cost::PREFETCH_ROWS as i128)
        };
        let descends = |inst: &Inst| match inst.op {
            Op::For { .. } => !is_short(inst) && !inst.regions[0].any(&|inner| inner.op.is_loop()),
            Op::Forall(Forall { rank: 2, internal: true, .. }) => {
                inst.any(&|inner| shapes.jumps_rows(inner))
            }
            _ => false,
        };
        let axis_of = |access: &Inst, index: Value| {
            let (array, _, indices) = access.access().filter(|each| !inside.contains(&each.0))?;
            let outer = &indices[..function.values.array(array).rank.saturating_sub(1)];
            let axis = outer.iter().position(|&each| affine.form(each).coefficient(index) == 1)?;
            shapes.is_contiguous(access).then_some((InstId::of(access), axis))
        };
        forall.walk(&mut |inst| {
            if descends(inst) {
                let Region { params, body, .. } = &inst.regions[0];
                self.descending.extend(body.iter().filter_map(|access| axis_of(access, params[0])));
            }
        });
    }

    fn add(&mut self, affine: &Affine, inst: &Inst) {
        let (Op::Forall(forall), function) = (&inst.op, affine.definitions.function) else {
            return;
        };
        let shapes = Shapes::new(function, inst);
        let inside = inst.inner_values();
        let mut by_array: FxHashMap<Value, Vec<&Inst>> = FxHashMap::default();
        for access in &inst.regions[0].body {
            if let Some((array, ..)) = access.access()
                && !inside.contains(&array)
                && shapes.is_contiguous(access)
            {
                by_array.entry(array).or_default().push(access);
            }
        }
        // The hardware keeps up with plain streams, but not with a stencil's rows or a scalar loop.
        let row = |access: &&Inst| -> Vec<i128> {
            let outer = access
                .access()
                .expect("an access")
                .2
                .split_last()
                .map_or(&[][..], |(_, outer)| outer);
            outer.iter().map(|&index| affine.form(index).constant).collect()
        };
        let is_stencil = by_array
            .values()
            .any(|accesses| accesses.iter().any(|access| row(access) != row(&accesses[0])));
        if is_stencil || forall.lanes[0] == 1 {
            self.prefetched.extend(
                by_array
                    .values()
                    .filter_map(|accesses| accesses.iter().copied().max_by_key(row))
                    .map(InstId::of),
            );
        }

        let is_alone = |store: &Inst| {
            !inst.any(&|other| {
                other
                    .touched_arrays()
                    .any(|array| array == store.args[0] && !matches!(other.op, Op::Store(_)))
            })
        };
        let stores: Vec<&Inst> = by_array
            .values()
            .flatten()
            .copied()
            .filter(|access| matches!(access.op, Op::Store(_)) && is_alone(access))
            .filter(|store| function.values.scalar(store.written_value()) != Scalar::Bool)
            .collect();
        // With vectors that start at a cache line, a sum's grouping, and so its bits, would depend on the address.
        let is_ordered = inst.any(&|inner| {
            inner.contribution().is_some()
                || matches!(inner.op, Op::Accumulate(_)) && !shapes.is_contiguous(inner)
        });
        if forall.lanes[0] == 1 || is_ordered || is_heavy(inst) {
            return;
        }
        let is_written = |access: &&Inst| {
            shapes.is_contiguous(access)
                && inst.any(&|write| {
                    write.written_array().is_some() && write.access() == access.access()
                })
        };
        let accesses = inst.regions[0].body.iter();
        let mut own = accesses
            .filter(|access| access.access().is_some_and(|each| by_array.contains_key(&each.0)));
        self.aligned.extend(own.find(is_written).map(InstId::of));
        if (1..=cost::MOST_STREAMS).contains(&stores.len()) {
            self.streamed.extend(stores.into_iter().map(InstId::of));
            self.bytes = self.bytes.max(
                by_array
                    .keys()
                    .map(|&array| function.values.array(array).element_bytes as u64)
                    .sum(),
            );
        }
    }
}
