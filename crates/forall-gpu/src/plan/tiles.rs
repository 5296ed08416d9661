//! Tiling through shared memory and registers: a group executes a rectangle of iterations, and each of its threads a
//! small square of them in step.
//!
//! ```text
//! forall [i, j] {                            for each stretch of k {
//!     for k {                                    the group copies a[rows, stretch] and b[stretch, columns];  barrier
//!         s += a[i, k] * b[k, j]       =>        for k in the stretch { s00 += a0 * b0;  s01 += a0 * b1;  .. }
//!     }                                          barrier
//! }                                          }
//! ```
//!
//! `staging` finds those loads. The iterations are independent and cannot panic, and each keeps the order of its own
//! instructions. An iteration past the edge of the box must come to the barriers too, so it repeats the last one, without
//! its effects. A copy likewise takes only elements that some iteration reads, so all are in bounds.

use forall_ir::analysis::InstId;
use forall_ir::passes::versions::dependents;
use forall_ir::{
    BinaryOp, GpuId, Inst, Rewrite, Rewriter, Scalar, Term, Terms, Type, Value, ValueList,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::exchange::{barrier, shared_array};
use super::grid::Planner;
use super::lockstep::Lanes;
use super::staging::{Follows, StagedLoad, StagedLoop, Staging};
use super::{id, load, store};

/// One of the two axes of a tile. A loop of rank 1 has a single row.
#[derive(Clone, Copy)]
pub struct Side {
    /// The old index. The rewriter has it bound to the tile's first.
    pub index: Option<Value>,
    pub len: u32,
    /// How many the box has from the tile's first on, as a `u32`.
    pub left: Value,
}

/// An iteration of the thread.
struct Lane {
    /// Its row and column in the tile.
    position: [Value; 2],
    is_in_box: Value,
}

/// Where a staged load finds its elements in the current trip.
#[derive(Clone, Copy)]
struct Cache {
    array: Value,
    first: Value,
    follows: Follows,
}

struct Tile<'a, 'f> {
    planner: &'a mut Planner<'f>,
    staging: &'f Staging,
    sides: [Side; 2],
    /// The new indices of the tile's first row and column.
    firsts: [Value; 2],
    own: Vec<Lane>,
    lanes: Lanes,
    /// The values that may be made up in an iteration past the edge.
    doubtful: FxHashSet<Value>,
    caches: FxHashMap<InstId, Cache>,
}

/// Keeps the rows of a cache in different banks, and each aligned for vector loads.
const PADDING: u32 = 4;

/// The trips in a stretch, for a tile with these sides. It is 0 if the caches do not fit `bytes`.
pub fn stretch_len(staging: &Staging, sides: [u32; 2], side: u32, bytes: usize) -> u32 {
    let loads = staging.loops.iter().flat_map(|each| &each.loads);
    let of_trip = loads.map(|load| pitch(load.follows, sides) as usize * load.bytes).sum::<usize>();
    let padding = 16 * staging.loops.iter().map(|each| each.loads.len()).sum::<usize>();
    let most = (bytes.saturating_sub(padding) / of_trip).min((sides[1] / side) as usize);
    most.checked_ilog2().map_or(0, |power| 1 << power)
}

/// The elements of a cache for one trip.
fn width(follows: Follows, [rows, columns]: [u32; 2]) -> u32 {
    match follows {
        Follows::Row => rows,
        Follows::Column => columns,
        Follows::Neither => 1,
    }
}

fn pitch(follows: Follows, sides: [u32; 2]) -> u32 {
    width(follows, sides) + if follows == Follows::Neither { 0 } else { PADDING }
}

impl Side {
    /// The index at a position in the tile, or the box's last if that comes first.
    fn clamped<'t>(self, first: Value, position: Term<'t>) -> Value {
        let terms = position.terms;
        let offset =
            position.binary(BinaryOp::Min, terms.of(self.left) - 1) & i128::from(self.len - 1);
        (terms.of(first) + offset.cast(Scalar::U64)).value
    }
}

impl<'f> Planner<'f> {
    /// Emits the loop's body for a tile, of which each thread takes `side` iterations along each axis.
    pub fn tile(&mut self, rewriter: &mut Rewriter<'f>, sides: [Side; 2], side: u32) {
        let staging = self.task.staging.as_ref().expect("it suits tiles");
        let body = &self.task.forall().regions[0];
        let zero = rewriter.builder.index(0);
        let firsts = sides.map(|side| side.index.map_or(zero, |index| rewriter.value(index)));
        let terms = Terms::new(&mut rewriter.builder);
        let (thread, across) = (id(&terms, GpuId::Thread), i128::from(sides[1].len / side));
        let side = i128::from(side);
        // A square is in one piece, so that its thread reads the caches in vectors. A single row is dealt out, so
        // that neighbouring threads store to neighbouring elements.
        let positions: Vec<[Term; 2]> = match sides[0].index {
            Some(_) => (0..side * side)
                .map(|k| [thread / across * side + k / side, thread % across * side + k % side])
                .collect(),
            None => (0..side)
                .map(|k| [thread.terms.number(Scalar::U32, 0), thread + k * across])
                .collect(),
        };
        let (mut own, mut lanes) = (Vec::new(), Lanes::new(positions.len()));
        for (lane, position) in positions.into_iter().enumerate() {
            let mut is_in_box = terms.constant(true);
            for axis in 0..2 {
                if let Some(index) = sides[axis].index {
                    is_in_box = is_in_box & position[axis].lt(terms.of(sides[axis].left));
                    lanes.define(
                        lane,
                        &[index],
                        &[sides[axis].clamped(firsts[axis], position[axis])],
                    );
                }
            }
            own.push(Lane {
                position: position.map(|each| each.value),
                is_in_box: is_in_box.value,
            });
        }
        let mut made_up = Vec::new();
        body.walk(&mut |inst| {
            made_up
                .extend(inst.results.iter().filter(|_| inst.any(&|each| is_noticed(staging, each))))
        });
        let doubtful =
            if made_up.is_empty() { FxHashSet::default() } else { dependents(&body.body, made_up) };
        let caches = FxHashMap::default();
        let mut tile = Tile { planner: self, staging, sides, firsts, own, lanes, doubtful, caches };
        body.body.iter().for_each(|inst| tile.inst(rewriter, inst));
    }
}

/// Whether other iterations could tell that an instruction has run.
fn is_noticed(staging: &Staging, inst: &Inst) -> bool {
    inst.op.has_effect()
        || inst.access().is_some_and(|(array, ..)| staging.written.contains(&array))
}

impl<'f> Tile<'_, 'f> {
    fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        if let Some(staged) = self.staging.loops.iter().find(|each| each.id == InstId::of(inst)) {
            return self.staged_loop(rewriter, inst, staged);
        }
        let values = &rewriter.old.values;
        let is_guarded = inst.any(&|each| {
            is_noticed(self.staging, each)
                || !values.can_speculate(&each.op, &each.args)
                    && each.args.iter().any(|arg| self.doubtful.contains(arg))
        });
        let cache = self.caches.get(&InstId::of(inst)).copied();
        let mut loaded: FxHashMap<ValueList, Value> = FxHashMap::default();
        self.lanes.each(rewriter, inst, |rewriter, lane| {
            let Lane { position: [row, column], is_in_box } = self.own[lane];
            let results = if let Some(Cache { array, first, follows }) = cache {
                let terms = Terms::new(&mut rewriter.builder);
                let at = match follows {
                    Follows::Row => terms.of(first) + terms.of(row),
                    Follows::Column => terms.of(first) + terms.of(column),
                    Follows::Neither => terms.of(first),
                };
                let element = loaded.entry([at.value][..].into());
                [*element.or_insert_with(|| load(array, at).value)][..].into()
            } else if is_guarded {
                rewriter.builder.open_arm(is_in_box, true);
                self.planner.inst(rewriter, inst);
                let results = rewriter.values(&inst.results);
                rewriter.builder.close_or_zeros(is_in_box, &results)
            } else {
                return self.planner.inst(rewriter, inst);
            };
            rewriter.bind(&inst.results, &results);
        });
    }

    /// The host has made sure that it has a trip.
    fn staged_loop(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst, staged: &StagedLoop) {
        let (body, count) = (&inst.regions[0], self.lanes.count());
        let lens = self.sides.map(|side| side.len);
        let stretch = self.planner.stretch;
        let initial: ValueList = (0..count)
            .flat_map(|lane| self.lanes.values(rewriter, lane, &inst.args[2..]))
            .collect();
        let types = rewriter.builder.values.types(&initial);
        let [start, end] = [0, 1].map(|k| rewriter.value(inst.args[k]));
        rewriter.locate(inst);
        let terms = Terms::new(&mut rewriter.builder);
        let stretches = ((terms.of(end) - terms.of(start) - 1) >> i128::from(stretch.ilog2())) + 1;
        let outer_bounds = [terms.constant(0_usize).value, stretches.value];

        let outer = rewriter.builder.open(&[&[Type::INDEX], &types[..]].concat());
        let terms = Terms::new(&mut rewriter.builder);
        let first = terms.of(start) + terms.of(outer[0]) * i128::from(stretch);
        let trips =
            (terms.of(end) - first).binary(BinaryOp::Min, i128::from(stretch)).cast(Scalar::U32);
        let (first, inner_bounds) =
            (first.value, [terms.number(Scalar::U32, 0).value, trips.value]);
        let along = Side { index: Some(body.params[0]), len: stretch, left: inner_bounds[1] };
        let arrays: Vec<Value> = staged
            .loads
            .iter()
            .map(|load| self.copy(rewriter, inst, load, (along, first)))
            .collect();
        barrier(&Terms::new(&mut rewriter.builder));

        let inner = rewriter.builder.open(&[&[Scalar::U32.into()], &types[..]].concat());
        let terms = Terms::new(&mut rewriter.builder);
        let index = terms.of(first) + terms.of(inner[0]).cast(Scalar::U64);
        for (load, array) in staged.loads.iter().zip(arrays) {
            let first = (terms.of(inner[0]) * i128::from(pitch(load.follows, lens))).value;
            self.caches.insert(load.id, Cache { array, first, follows: load.follows });
        }
        let width = inst.results.len();
        for lane in 0..count {
            self.lanes.define(lane, &body.params[..1], &[index.value]);
            self.lanes.define(lane, &body.params[1..], &inner[1 + lane * width..]);
        }
        body.body.iter().for_each(|each| self.inst(rewriter, each));
        let next: ValueList =
            (0..count).flat_map(|lane| self.lanes.values(rewriter, lane, &body.yields)).collect();
        rewriter.locate(inst);
        let mut close = |bounds: [Value; 2], carried: &[Value], yields: &[Value]| {
            let (region, args) = (rewriter.builder.close(yields), [&bounds, carried].concat());
            let results = rewriter.builder.append(inst.op.clone(), &args, vec![region], &types);
            if bounds == inner_bounds {
                barrier(&Terms::new(&mut rewriter.builder));
            }
            results
        };
        let after_stretch = close(inner_bounds, &outer[1..], &next);
        let results = close(outer_bounds, &initial, &after_stretch);
        (0..count)
            .for_each(|lane| self.lanes.define(lane, &inst.results, &results[lane * width..]));
    }

    /// Emits the group's copy of what a load reads in the stretch `along`, and returns the cache.
    fn copy(
        &mut self,
        rewriter: &mut Rewriter<'f>,
        inner: &'f Inst,
        staged: &StagedLoad,
        (along, first): (Side, Value),
    ) -> Value {
        let outer = &self.planner.task.forall().regions[0];
        let insts = || outer.body.iter().chain(&inner.regions[0].body);
        let source = insts().find(|inst| InstId::of(inst) == staged.id).expect("it is in the loop");
        let lens = self.sides.map(|side| side.len);
        let (width, pitch) = (width(staged.follows, lens), pitch(staged.follows, lens));
        let scalar = rewriter.old.values.scalar(source.results[0]);
        let cache = shared_array(&mut rewriter.builder, scalar, (along.len * pitch) as usize);
        let (len, threads) = (along.len * width, self.planner.group_size);
        for round in (0..len).step_by(threads as usize) {
            let terms = Terms::new(&mut rewriter.builder);
            let number = id(&terms, GpuId::Thread) + i128::from(round);
            let is_needed =
                if len < threads { number.lt(i128::from(len)) } else { terms.constant(true) };
            let (stretch, width) = (i128::from(along.len), i128::from(width));
            // Neighbouring threads read neighbouring elements.
            let [trip, position] = match staged.is_along_loop {
                true => [number % stretch, number / stretch],
                false => [number / width, number % width],
            };
            let mut indices = vec![(along.index, along.clamped(first, trip))];
            for (axis, follows) in [Follows::Row, Follows::Column].into_iter().enumerate() {
                let side = self.sides[axis];
                indices.extend(
                    (staged.follows == follows)
                        .then(|| (side.index, side.clamped(self.firsts[axis], position))),
                );
            }
            let (place, is_needed) = ((trip * i128::from(pitch) + position).value, is_needed.value);
            indices.into_iter().for_each(|(old, new)| rewriter.bind(old.as_slice(), &[new]));
            rewriter.builder.open_arm(is_needed, true);
            for inst in
                insts().filter(|inst| staged.slice.contains(&InstId::of(inst))).chain([source])
            {
                rewriter.copy(inst, self.planner);
            }
            let element = rewriter.value(source.results[0]);
            let terms = Terms::new(&mut rewriter.builder);
            store(cache, terms.of(place), terms.of(element));
            rewriter.builder.close_or_zeros(is_needed, &[]);
        }
        cache
    }
}
