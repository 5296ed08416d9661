//! Unroll-and-jam: runs several rows of a parallel loop through its inner loops together, so that they
//! share the loads that do not depend on the row.
//!
//! ```text
//!                                        forall [band, j] {
//! forall [i, j] {                            for each group of rows i, i + 1 in the band {
//!     for k {                      =>            for k {
//!         s += a[i, k] * b[k, j]                     x = b[k, j]
//!     }                                              s0 += a[i, k] * x;  s1 += a[i + 1, k] * x
//!     out[i, j] = s                              }
//! }                                              out[i, j] = s0;  out[i + 1, j] = s1
//!                                        }   }
//! ```
//!
//! A *group* is the rows that run together, and a *band* is the groups that one new iteration runs in turn.
//! They all read the same columns of `b`, which `packing` can then copy once for the band.
//! A row past the end repeats the last one, without its stores, so no remainder loop is needed.
//! An inner loop whose bounds follow the row is *staggered*: each row runs alone before and after the trips that all have.
//!
//! It is legal because the rows are independent iterations, and each keeps the order of its own instructions.
//! It reorders the iterations, so a loop that can panic must have been made speculative first.

use forall_ir::analysis::{Affine, Aliases, InstId, Shapes};
use forall_ir::passes::versions::{Versioning, are_long, dependents_but, range_len, remarked};
use forall_ir::{
    Accumulation, BinaryOp, CompareOp, Inst, Op, Rewrite, Rewriter, Type, Value, ValueList,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::privatize::Sharing;
use crate::Cpu;
use crate::cost;

pub struct UnrollAndJam<'a, 'f> {
    pub affine: &'a Affine<'a, 'f>,
    pub aliases: &'a Aliases,
    pub cpu: &'a Cpu,
}

pub struct Tile {
    axis: usize,
    rows: u32,
    per_row: FxHashSet<Value>,
}

impl UnrollAndJam<'_, '_> {
    fn staggered_loops(&self, forall: &Inst, row: Value) -> FxHashSet<InstId> {
        let (inside, values) = (forall.inner_values(), &self.affine.definitions.function.values);
        let follows =
            |&bound: &Value| matches!(self.affine.slope(bound, row, &inside), Some(-1..=1));
        let is_staggered = |inst: &&Inst| {
            matches!(inst.op, Op::For { .. })
                && *values.ty(inst.args[0]) == Type::INDEX
                && inst.args[..2].iter().all(follows)
        };
        forall.regions[0].body.iter().filter(is_staggered).map(InstId::of).collect()
    }
}

impl<'f> Versioning<'f> for UnrollAndJam<'_, 'f> {
    type Plan = Tile;

    const REORDERS: bool = true;

    fn plan(&self, forall: &'f Inst) -> Option<Tile> {
        let axis = forall.axes().count().checked_sub(2)?;
        let body = &forall.regions[0];
        if !body.any(&|inst| inst.op.is_loop())
            || body.any(&|inst| matches!(inst.op, Op::Local(_) | Op::Scratch))
        {
            return None;
        }
        let shapes = Shapes::new(self.affine.definitions.function, forall);
        let row = body.params[axis];
        let per_row = dependents_but(&body.body, [row], &self.staggered_loops(forall, row));
        let is_shared =
            |load: &Inst| matches!(load.op, Op::Load(_)) && !per_row.contains(&load.results[0]);
        let shares_vectors = |inst: &&Inst| {
            inst.op.is_loop()
                && !per_row.contains(&inst.regions[0].params[0])
                && inst.any(&|load| {
                    is_shared(load) && (self.cpu.eager || !shapes.are_uniform(&load.results))
                })
        };
        let carried =
            body.body.iter().filter(shares_vectors).map(|inst| inst.results.len()).max()?;
        // Use three quarters of the registers, at two vectors for each value that a row carries.
        let rows = (self.cpu.isa.registers * 3 / 8 / (carried as u32).max(1))
            .min(if self.cpu.eager { 2 } else { cost::MOST_JAMMED_ROWS });
        let rows = rows.min((cost::MOST_JAMMED_INSTRUCTIONS / body.size()) as u32);
        // A shared load runs once for all rows, so it would miss what one row has stored.
        let written = self.aliases.written_in(forall);
        let reads_back =
            |load: &Inst| matches!(load.op, Op::Load(_)) && written.contains(&load.args[0]);
        // A row past the end may read what the last row has stored, so no trip count may depend on that.
        let has_own_trips =
            |inst: &Inst| inst.op.is_loop() && per_row.contains(&inst.regions[0].params[0]);
        let is_unsafe = body.any(&|load| is_shared(load) && reads_back(load))
            || body.any(&reads_back) && body.any(&has_own_trips)
            || Sharing::new(self.affine, self.aliases, forall).is_contended();
        (rows > 1 && !is_unsafe).then_some(Tile { axis, rows, per_row })
    }

    fn pays(&self, rewriter: &mut Rewriter<'f>, forall: &'f Inst, tile: &Tile) -> Value {
        let [_, bounds @ ..] = forall.axes().nth(tile.axis).expect("an axis");
        let is_long = are_long(rewriter, [&bounds[..]], self.cpu.threshold(2 * tile.rows as usize));
        let len = range_len(rewriter, &bounds);
        let cannot_wrap = rewriter.builder.compare_with(CompareOp::Lt, len, 1 << 62);
        rewriter.builder.and(is_long, cannot_wrap)
    }

    fn build(
        &self,
        rewriter: &mut Rewriter<'f>,
        forall: &'f Inst,
        &Tile { axis, rows, ref per_row }: &Tile,
    ) {
        let [row, start, end] = forall.axes().nth(axis).expect("an axis");
        let mut args = rewriter.values(&forall.args);
        let len = range_len(rewriter, &[start, end]);
        let start = rewriter.value(start);
        let builder = &mut rewriter.builder;
        let last = builder.binary_with(BinaryOp::Sub, len, 1);
        let last_group = builder.binary_with(BinaryOp::Div, last, rows.into());
        let last_band = builder.binary_with(
            BinaryOp::Div,
            last_group,
            if self.cpu.eager { 2 } else { cost::MOST_GROUPS_IN_A_BAND },
        );
        let bands = builder.binary_with(BinaryOp::Add, last_band, 1);
        let groups = builder.binary(BinaryOp::Div, last_group, bands);
        let zero = builder.index(0);
        let groups = builder.binary_with(BinaryOp::Add, groups, 1);
        (args[axis], args[forall.axes().count() + axis]) = (zero, bands);

        rewriter.open(&forall.regions[0]);
        let band = rewriter.value(row);
        let builder = &mut rewriter.builder;
        let earlier = builder.mul(band, groups);
        let group = builder.open(&[Type::INDEX])[0];
        let group = builder.add(earlier, group);
        let first = builder.binary_with(BinaryOp::Mul, group, rows.into());
        // A row past the end repeats the last, without its effects.
        let each_row = (0..rows).map(|number| {
            let offset = builder.binary_with(BinaryOp::Add, first, number.into());
            let inside = builder.binary(BinaryOp::Min, offset, last);
            (builder.compare(CompareOp::Le, offset, last), builder.add(start, inside))
        });
        let (is_real, indices) = each_row.unzip();
        rewriter.contents(
            &forall.regions[0],
            &mut Jam { per_row, copies: FxHashMap::from_iter([(row, indices)]), is_real },
        );

        rewriter.locate(forall);
        let builder = &mut rewriter.builder;
        let inner = builder.close(&[]);
        builder.append(Op::For { inclusive: false }, &[zero, groups], vec![inner], &[]);
        let op = remarked(forall, "several rows run together, and share their loads");
        let body = builder.close(&[]);
        let results =
            builder.append(op, &args, vec![body], &rewriter.old.values.types(&forall.results));
        rewriter.bind(&forall.results, &results);
    }
}

/// Copies each instruction once for each row, unless the rows share it.
struct Jam<'a> {
    per_row: &'a FxHashSet<Value>,
    copies: FxHashMap<Value, ValueList>,
    /// For each row, whether it lies before the end.
    is_real: ValueList,
}

impl Jam<'_> {
    fn select_row(&self, rewriter: &mut Rewriter, row: usize, old: &[Value]) {
        for value in old {
            if let Some(copies) = self.copies.get(value) {
                rewriter.bind(&[*value], &[copies[row]]);
            }
        }
    }

    /// All rows' copies of the first value, then those of the second, and so on.
    fn all_copies(&self, rewriter: &mut Rewriter, old: &[Value]) -> Vec<Value> {
        let copies = |value: &Value| {
            self.copies.get(value).map_or_else(
                || vec![rewriter.value(*value); self.is_real.len()],
                |copies| copies.to_vec(),
            )
        };
        old.iter().flat_map(copies).collect()
    }

    fn bind_copies(&mut self, old: &[Value], new: &[Value]) {
        self.copies.extend(
            old.iter().copied().zip(new.chunks(self.is_real.len()).map(ValueList::from_slice)),
        );
    }

    fn jammed_loop<'f>(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        let [starts, ends] = [0, 1].map(|k| self.all_copies(rewriter, &inst.args[k..=k]));
        let [from, to] = [(&starts, BinaryOp::Max), (&ends, BinaryOp::Min)].map(|(bounds, op)| {
            let most = bounds
                .iter()
                .copied()
                .reduce(|a, b| if a == b { a } else { rewriter.builder.binary(op, a, b) });
            most.expect("there are rows")
        });
        let step = i128::from(inst.op == Op::For { inclusive: true });
        let mut carried = self.all_copies(rewriter, &inst.args[2..]);
        for (row, (&start, &end)) in
            starts.iter().zip(&ends).enumerate().filter(|each| *each.1.0 != from)
        {
            let builder = &mut rewriter.builder;
            let before = builder.binary_with(BinaryOp::Sub, from, step);
            let bounds = [start, builder.binary(BinaryOp::Min, end, before)];
            self.alone(rewriter, inst, row, [start, from], bounds, &mut carried);
        }
        carried = self.shared_loop(rewriter, inst, [from, to], &carried);
        for (row, &end) in ends.iter().enumerate().filter(|each| *each.1 != to) {
            let builder = &mut rewriter.builder;
            let after = builder.binary_with(BinaryOp::Add, to, step);
            let bounds = [builder.binary(BinaryOp::Max, from, after), end];
            self.alone(rewriter, inst, row, [to, end], bounds, &mut carried);
        }
        self.bind_copies(&inst.results, &carried);
    }

    /// Builds some trips of one row, which it has only if `low < high`.
    fn alone<'f>(
        &self,
        rewriter: &mut Rewriter<'f>,
        inst: &'f Inst,
        row: usize,
        [low, high]: [Value; 2],
        bounds: [Value; 2],
        carried: &mut [Value],
    ) {
        self.select_row(rewriter, row, &inst.free_values(&rewriter.old.values));
        let (builder, rows) = (&mut rewriter.builder, self.is_real.len());
        let mut args = bounds.to_vec();
        if inst.op == (Op::For { inclusive: true }) {
            let has_trips = builder.compare(CompareOp::Lt, low, high);
            for (bound, empty) in args.iter_mut().zip([1, 0]) {
                let empty = builder.index(empty);
                *bound = builder.select(has_trips, *bound, empty);
            }
        }
        args.extend(carried.iter().skip(row).step_by(rows));
        let body = rewriter.region(&inst.regions[0], &mut OneRow { is_real: self.is_real[row] });
        let types = rewriter.old.values.types(&inst.results);
        let results = rewriter.builder.append(inst.op.clone(), &args, vec![body], &types);
        carried.iter_mut().skip(row).step_by(rows).zip(results).for_each(|(old, new)| *old = new);
    }

    fn shared_loop<'f>(
        &mut self,
        rewriter: &mut Rewriter<'f>,
        inst: &'f Inst,
        bounds: [Value; 2],
        carried: &[Value],
    ) -> Vec<Value> {
        let (body, args) = (&inst.regions[0], [&bounds, carried].concat());
        let types = rewriter.builder.values.types(&args[1..]);
        let params = rewriter.builder.open(&types);
        rewriter.bind(&body.params[..1], &params);
        self.bind_copies(&body.params[1..], &params[1..]);
        for inner in &body.body {
            rewriter.locate(inner);
            self.inst(rewriter, inner);
        }
        let yields = self.all_copies(rewriter, &body.yields);
        let region = rewriter.builder.close(&yields);
        rewriter.builder.append(inst.op.clone(), &args, vec![region], &types[1..]).to_vec()
    }
}

impl<'f> Rewrite<'f> for Jam<'_> {
    fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        match &inst.regions[..] {
            [body] if !self.per_row.contains(&body.params[0]) => {
                return self.jammed_loop(rewriter, inst);
            }
            [] if inst.results.first().is_some_and(|result| !self.per_row.contains(result)) => {
                return rewriter.copy(inst, self);
            }
            _ => {}
        }
        let used = [&inst.args[..], &inst.free_values(&rewriter.old.values)].concat();
        for (row, &is_real) in self.is_real.iter().enumerate() {
            self.select_row(rewriter, row, &used);
            OneRow { is_real }.inst(rewriter, inst);
            for &result in &inst.results {
                self.copies.entry(result).or_default().push(rewriter.value(result));
            }
        }
    }
}

struct OneRow {
    is_real: Value,
}

impl<'f> Rewrite<'f> for OneRow {
    fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        let op = match inst.op {
            // `plan` has found no contention. `outline` could not prove that again from the new indices.
            Op::Accumulate(accumulation) => {
                Op::Accumulate(Accumulation { atomic: false, ..accumulation })
            }
            Op::Store(_) | Op::Reduce(..) | Op::ReduceLeast { .. } | Op::ReduceScaled => {
                inst.op.clone()
            }
            _ => return rewriter.copy(inst, self),
        };
        let args = rewriter.values(&inst.args);
        rewriter.builder.when(self.is_real, |builder| builder.effect(op, &args));
    }
}
