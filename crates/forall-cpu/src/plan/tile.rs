//! Register tiling: several rows of a parallel loop run through its inner loops together, and share
//! the loads that do not depend on the row.
//!
//! `forall [i, j] { body }` becomes `forall [band, j] { for group in band { body, once for each row } }`.
//! The groups of a band meet the same columns, which `stage` can then copy side by side.

use forall_ir::analysis::{Affine, Aliases, Definitions};
use forall_ir::{
    Accumulation, BinaryOp, CompareOp, Function, Inst, Op, Region, Rewrite, Rewriter, Value,
    ValueList,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::privatize::Sharing;
use super::{Shapes, either, is_plain};
use crate::Cpu;

/// Each row also takes a general register for its address.
const MOST_ROWS: u32 = 6;
const MOST_GROUPS_IN_A_BAND: i128 = 64;
const MOST_INSTRUCTIONS: usize = 1024;

pub fn tile_loops(function: Function, cpu: &Cpu) -> Function {
    if !function.body.any(&is_candidate) {
        return function;
    }
    let definitions = Definitions::new(&function);
    let mut tiler =
        Tiler { affine: Affine::new(&definitions), aliases: Aliases::new(&function), cpu };
    Rewriter::run(&function, &mut tiler)
}

fn is_candidate(inst: &Inst) -> bool {
    matches!(&inst.op, Op::Forall(forall) if forall.rank >= 2)
        && is_plain(inst)
        && inst.any(&|inner| matches!(inner.op, Op::For { .. }))
        && !inst.any(&|inner| matches!(inner.op, Op::Local(_) | Op::Scratch))
}

/// The values that may differ from row to row. All that a loop carries is among them.
fn per_row(forall: &Inst, row: Value) -> FxHashSet<Value> {
    let mut values = FxHashSet::from_iter([row]);
    forall.regions[0].walk(&mut |inst| {
        if let Op::For { .. } = inst.op {
            let is_shared = !inst.args[..2].iter().any(|bound| values.contains(bound));
            values.extend(&inst.regions[0].params[usize::from(is_shared)..]);
        }
        if !inst.regions.is_empty() || inst.args.iter().any(|arg| values.contains(arg)) {
            values.extend(&inst.results);
        }
    });
    values
}

struct Tiler<'a, 'f> {
    affine: Affine<'a, 'f>,
    aliases: Aliases,
    cpu: &'a Cpu,
}

impl<'f> Tiler<'_, 'f> {
    /// How many rows should go together. `None` if they would share no vector.
    fn rows(&self, forall: &'f Inst, per_row: &FxHashSet<Value>) -> Option<u32> {
        let shapes = Shapes::new(self.affine.definitions.function, forall);
        let shares = |inst: &&Inst| {
            let is_shared = |load: &Inst| {
                matches!(load.op, Op::Load(_))
                    && !per_row.contains(&load.results[0])
                    && (self.cpu.eager || !shapes.are_uniform(&load.results))
            };
            matches!(inst.op, Op::For { .. })
                && !per_row.contains(&inst.regions[0].params[0])
                && inst.any(&is_shared)
        };
        let carried =
            forall.regions[0].body.iter().filter(shares).map(|inst| inst.results.len()).max()?;
        // Each row has two vectors of each carried value, in three quarters of the registers.
        let rows = (self.cpu.isa.registers * 3 / 8 / (carried as u32).max(1))
            .min(if self.cpu.eager { 2 } else { MOST_ROWS });
        let rows = rows.min((MOST_INSTRUCTIONS / forall.regions[0].size()) as u32);
        (rows > 1 && !Sharing::new(&self.affine, &self.aliases, forall).is_contended())
            .then_some(rows)
    }
}

impl<'f> Rewrite<'f> for Tiler<'_, 'f> {
    fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        let Op::Forall(forall) = &inst.op else {
            return rewriter.copy(inst, self);
        };
        let axis = forall.rank.saturating_sub(2);
        let [row, start, end] = inst.axes().nth(axis).expect("an axis");
        let per_row = per_row(inst, row);
        // What one row stores, another's load must not be taken for.
        let written = self.aliases.written_in(inst);
        let reads_written = |load: &Inst| {
            matches!(load.op, Op::Load(_))
                && written.contains(&load.args[0])
                && !per_row.contains(&load.results[0])
        };
        let Some(rows) = (is_candidate(inst) && !inst.any(&reads_written))
            .then(|| self.rows(inst, &per_row))
            .flatten()
        else {
            return rewriter.copy(inst, &mut forall_ir::Identity);
        };

        let (mut args, [start, end]) =
            (rewriter.values(&inst.args), [start, end].map(|bound| rewriter.value(bound)));
        let builder = &mut rewriter.builder;
        let len = builder.range_len(start, end);
        let least = builder.index(if self.cpu.eager { 1 } else { 2 * rows as usize });
        let (is_long, is_small) = (
            builder.compare(CompareOp::Le, least, len),
            builder.compare_with(CompareOp::Lt, len, 1 << 62),
        );
        let pays = builder.and(is_long, is_small);
        either(rewriter, inst, pays, |rewriter| {
            let builder = &mut rewriter.builder;
            let last = builder.binary_with(BinaryOp::Sub, len, 1);
            let last_group = builder.binary_with(BinaryOp::Div, last, rows.into());
            let last_band = builder.binary_with(
                BinaryOp::Div,
                last_group,
                if self.cpu.eager { 2 } else { MOST_GROUPS_IN_A_BAND },
            );
            let bands = builder.binary_with(BinaryOp::Add, last_band, 1);
            let groups = builder.binary(BinaryOp::Div, last_group, bands);
            let (zero, groups) = (builder.index(0), builder.binary_with(BinaryOp::Add, groups, 1));
            (args[axis], args[forall.rank + axis]) = (zero, bands);

            let body = &inst.regions[0];
            rewriter.open(body);
            let band = rewriter.value(row);
            let builder = &mut rewriter.builder;
            let earlier = builder.mul(band, groups);
            let group = builder.open(&[forall_ir::Type::INDEX])[0];
            let group = builder.add(earlier, group);
            let first = builder.binary_with(BinaryOp::Mul, group, rows.into());
            // A row past the end repeats the last, without its effects.
            let (is_real, indices) = (0..rows)
                .map(|number| {
                    let offset = builder.binary_with(BinaryOp::Add, first, number.into());
                    let inside = builder.binary(BinaryOp::Min, offset, last);
                    (builder.compare(CompareOp::Le, offset, last), builder.add(start, inside))
                })
                .unzip();
            let mut jam =
                Jam { per_row: &per_row, copies: FxHashMap::from_iter([(row, indices)]), is_real };
            rewriter.contents(body, &mut jam);
            rewriter.locate(inst);
            let builder = &mut rewriter.builder;
            let inner = builder.close(&[]);
            builder.append(Op::For { inclusive: false }, &[zero, groups], vec![inner], &[]);
            let body = builder.close(&[]);
            builder.append(
                Op::Forall(forall.with_remark("several rows run together, and share their loads")),
                &args,
                vec![body],
                &rewriter.old.values.types(&inst.results),
            )
        });
    }
}

/// Copies each instruction once for each row, unless the rows share it.
struct Jam<'a> {
    per_row: &'a FxHashSet<Value>,
    copies: FxHashMap<Value, ValueList>,
    /// For each row.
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

    fn shared_loop<'f>(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst, body: &'f Region) {
        let args =
            [rewriter.values(&inst.args[..2]).to_vec(), self.all_copies(rewriter, &inst.args[2..])]
                .concat();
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
        let results = rewriter.builder.append(inst.op.clone(), &args, vec![region], &types[1..]);
        self.bind_copies(&inst.results, &results);
    }
}

impl<'f> Rewrite<'f> for Jam<'_> {
    fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        match &inst.regions[..] {
            [body] if !self.per_row.contains(&body.params[0]) => {
                return self.shared_loop(rewriter, inst, body);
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
            // The new indices would hide that no two iterations meet.
            Op::Accumulate(accumulation) => {
                Op::Accumulate(Accumulation { atomic: false, ..accumulation })
            }
            Op::Store(_) | Op::Reduce(..) => inst.op.clone(),
            _ => return rewriter.copy(inst, self),
        };
        let args = rewriter.values(&inst.args);
        rewriter.builder.when(self.is_real, |builder| builder.effect(op, &args));
    }
}
