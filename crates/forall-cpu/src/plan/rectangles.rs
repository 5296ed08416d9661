//! Turns a nest over rows and columns into parallel loops of one rank more, which can then be blocked.
//!
//! ```text
//! forall i {                            for each band of rows {
//!     for j in 0..=i {                      forall [i in band, j in 0..=its last row] {
//!         s = sum over k          =>            s = sum over k
//!         out[i, j] = s                         if j <= i { out[i, j] = s }
//! }   }                                 }   }
//! ```
//!
//! The columns may be a serial loop whose trips are independent, a parallel loop, or a last axis under a test
//! such as `j <= i`. A triangle is covered by the rectangles of a few bands, and a full nest by one.
//!
//! Outside the triangle, what depends only on the row or only on the column is done anyway, so that the inner loops have
//! no branch. That is legal because some iteration inside would have done the same. All else keeps the test.

use forall_ir::analysis::{Affine, Aliases};
use forall_ir::passes::versions::{Versioning, can_panic, dependents, fixed_loops};
use forall_ir::{
    BinaryOp, CompareOp, Forall, Identity, Inst, Op, Region, Rewrite, Rewriter, Terms, Type, Value,
};
use rustc_hash::FxHashSet;

use super::inner_vectors::has_independent_trips;
use crate::{Cpu, cost};

/// Between two indices below this, a bound that follows the row cannot wrap.
const LARGEST_INDEX: i128 = 1 << 62;

pub struct Rectangles<'a, 'f> {
    pub affine: &'a Affine<'a, 'f>,
    pub aliases: &'a Aliases,
    pub cpu: &'a Cpu,
}

pub struct Nest<'f> {
    /// The axes of the parallel loop up to that of the rows.
    rank: usize,
    /// What comes before the columns, and then their loop or their test.
    prelude: &'f [Inst],
    inner: &'f Inst,
    column: Value,
    is_triangle: bool,
    /// The values that differ from row to row, and from column to column.
    varying: [FxHashSet<Value>; 2],
    written: FxHashSet<Value>,
}

impl<'f> Versioning<'f> for Rectangles<'_, 'f> {
    type Plan = Nest<'f>;

    const REORDERS: bool = true;
    const TAKES_NESTS: bool = true;

    fn plan(&self, forall: &'f Inst) -> Option<Nest<'f>> {
        let (function, axes) =
            (self.affine.definitions.function, forall.axes().collect::<Vec<_>>());
        let (inner, prelude) = forall.regions[0].body.split_last()?;
        let body = inner.regions.first()?;
        if !forall.results.is_empty()
            || !inner.results.is_empty()
            || fixed_loops(function, forall, inner).is_empty()
        {
            return None;
        }
        let (inside, written) = (forall.inner_values(), self.aliases.written_in(forall));
        let rank = axes.len() - usize::from(inner.op == Op::If);
        let row = axes[rank.checked_sub(1)?][0];
        let (column, is_triangle) = if inner.op == Op::If {
            let (op, compared) = self.affine.definitions.op(inner.args[0])?;
            let is_diagonal = matches!(op, Op::Compare(CompareOp::Lt | CompareOp::Le))
                && [row, axes[rank][0]].iter().all(|index| compared.contains(index));
            (is_diagonal && inner.regions[1].body.is_empty()).then_some((axes[rank][0], true))?
        } else {
            let [[column, start, end]] = inner.axes().collect::<Vec<_>>()[..] else { return None };
            let slope = |bound: Value| Some(self.affine.slope(bound, row, &inside)?.abs());
            let slopes = slope(start)? + slope(end)?;
            let is_parallel = matches!(inner.op, Op::Forall(_))
                || has_independent_trips(self.affine, inner, &inside);
            (slopes <= 1 && is_parallel && *function.values.ty(column) == Type::INDEX)
                .then_some((column, slopes == 1))?
        };
        let is_repeatable = |inst: &Inst| match inst.op {
            Op::Load(_) => !written.contains(&inst.args[0]) && inner.op != Op::If,
            _ => function.values.can_speculate(&inst.op, &inst.args),
        };
        let is_irregular = |inst: &Inst| {
            matches!(inst.op, Op::Forall(_) | Op::Local(_) | Op::Scratch | Op::Accumulate(_))
        };
        if can_panic(forall) || !prelude.iter().all(is_repeatable) || body.any(&is_irregular) {
            return None;
        }
        // What a guarded instruction gives is made up outside the triangle.
        let mut made_up = Vec::new();
        body.walk(&mut |inst| {
            let is_free = match inst.op {
                Op::Load(_) => !written.contains(&inst.args[0]),
                _ => function.values.can_speculate(&inst.op, &inst.args),
            };
            made_up.extend(inst.results.iter().filter(|_| !is_free));
        });
        let varying = [row, column].map(|index| {
            let seeds = dependents(prelude, [index].into_iter().chain(made_up.iter().copied()));
            dependents(&body.body, seeds)
        });
        Some(Nest { rank, prelude, inner, column, is_triangle, varying, written })
    }

    fn pays(&self, rewriter: &mut Rewriter<'f>, forall: &'f Inst, nest: &Nest<'f>) -> Value {
        let [first, end] = nest.rows(rewriter, forall);
        let last = rewriter.builder.binary_with(BinaryOp::Sub, end, 1);
        let ends = [first, last].map(|row| nest.columns(rewriter, forall, row));
        let terms = Terms::new(&mut rewriter.builder);
        let [first, end] = [first, end].map(|row| terms.of(row));
        let [top, bottom] = ends.map(|range| range.map(|bound| terms.of(bound)));
        let is_filled =
            [[first, end], top, bottom].map(|[start, end]| start.lt(end) & end.lt(LARGEST_INDEX));
        let widest = (top[1] - top[0]).binary(BinaryOp::Max, bottom[1] - bottom[0]);
        let least = self.cpu.threshold(cost::SHORTEST_CONTIGUOUS_LOOP) as i128;
        (is_filled[0] & is_filled[1] & is_filled[2] & widest.ge(least)).value
    }

    fn build(&self, rewriter: &mut Rewriter<'f>, forall: &'f Inst, nest: &Nest<'f>) {
        let [first, end] = nest.rows(rewriter, forall);
        let terms = Terms::new(&mut rewriter.builder);
        let rows = terms.of(end) - terms.of(first);
        let height = match nest.is_triangle {
            true if self.cpu.eager => terms.constant(3_usize),
            true => (rows / (cost::BANDS_OF_A_TRIANGLE * cost::BAND_GRAIN) + 1) * cost::BAND_GRAIN,
            false => rows,
        };
        let bands =
            if nest.is_triangle { (rows - 1) / height + 1 } else { terms.constant(1_usize) };
        let [height, bands, zero] = [height, bands, terms.constant(0_usize)].map(|each| each.value);

        let band = rewriter.builder.open(&[Type::INDEX])[0];
        let terms = Terms::new(&mut rewriter.builder);
        let top = terms.of(first) + terms.of(band) * terms.of(height);
        let below = (top + terms.of(height)).binary(BinaryOp::Min, terms.of(end));
        let [top, below, bottom] = [top, below, below - 1].map(|each| each.value);
        let [upper, lower] = [top, bottom].map(|row| nest.columns(rewriter, forall, row));
        let left = rewriter.builder.binary(BinaryOp::Min, upper[0], lower[0]);
        let right = rewriter.builder.binary(BinaryOp::Max, upper[1], lower[1]);
        let outer: Vec<[Value; 3]> = forall.axes().take(nest.rank - 1).collect();
        let [starts, ends] = [1, 2]
            .map(|side| outer.iter().map(|axis| rewriter.value(axis[side])).collect::<Vec<_>>());
        let args = [&starts[..], &[top, left], &ends, &[below, right]].concat();

        let indices = rewriter.builder.open(&vec![Type::INDEX; nest.rank + 1]);
        let [start, end] = nest.columns(rewriter, forall, indices[nest.rank - 1]);
        rewriter.bind(&[&forall.regions[0].params[..nest.rank], &[nest.column]].concat(), &indices);
        for inst in nest.prelude {
            rewriter.locate(inst);
            rewriter.copy(inst, &mut Identity);
        }
        let terms = Terms::new(&mut rewriter.builder);
        let column = terms.of(indices[nest.rank]);
        let is_inside = (column.ge(terms.of(start)) & column.lt(terms.of(end))
            | terms.constant(!nest.is_triangle))
        .value;
        rewriter.contents(&nest.inner.regions[0], &mut Guard { nest, is_inside });
        rewriter.locate(forall);
        let remark = match nest.is_triangle {
            true => "its triangle runs as a few rectangles",
            false => "an inner loop has become its last axis",
        };
        let builder = &mut rewriter.builder;
        let Op::Forall(shape) = &forall.op else { unreachable!("it is a parallel loop") };
        let nests = [
            (Op::Forall(Forall { rank: nest.rank + 1, ..shape.with_remark(remark) }), &args[..]),
            (Op::For { inclusive: false }, &[zero, bands]),
        ];
        for (op, bounds) in nests {
            let body: Region = builder.close(&[]);
            builder.append(op, bounds, vec![body], &[]);
        }
    }
}

impl<'f> Nest<'f> {
    /// Builds the bounds of the rows, without an empty one at the tip of the triangle.
    fn rows(&self, rewriter: &mut Rewriter<'f>, forall: &'f Inst) -> [Value; 2] {
        let [_, start, end] = forall.axes().nth(self.rank - 1).expect("an axis");
        let [start, end] = [start, end].map(|bound| rewriter.value(bound));
        if !self.is_triangle {
            return [start, end];
        }
        let last = rewriter.builder.binary_with(BinaryOp::Sub, end, 1);
        let [top, bottom] = [start, last].map(|row| self.columns(rewriter, forall, row));
        let terms = Terms::new(&mut rewriter.builder);
        let has_rows = terms.of(start).lt(terms.of(end));
        let is_empty = |[start, end]: [Value; 2]| has_rows & terms.of(start).eq(terms.of(end));
        let start = terms.of(start).unless(is_empty(top), terms.of(start) + 1);
        [start.value, terms.of(end).unless(is_empty(bottom), terms.of(last)).value]
    }

    /// Builds the bounds of the columns in a row.
    fn columns(&self, rewriter: &mut Rewriter<'f>, forall: &'f Inst, row: Value) -> [Value; 2] {
        let own = forall.regions[0].params[self.rank - 1];
        if self.inner.op == Op::If {
            let [_, start, end] = forall.axes().last().expect("an axis");
            let [start, end] = [start, end].map(|bound| rewriter.value(bound));
            let test = self.prelude.iter().find(|inst| inst.results[0] == self.inner.args[0]);
            let test = test.expect("it depends on both indices");
            let (is_upper, is_strict) =
                (test.args[0] == own, test.op == Op::Compare(CompareOp::Lt));
            let builder = &mut rewriter.builder;
            let diagonal = builder.binary_with(BinaryOp::Add, row, (is_upper == is_strict).into());
            return match is_upper {
                true => [builder.binary(BinaryOp::Max, start, diagonal), end],
                false => [start, builder.binary(BinaryOp::Min, end, diagonal)],
            };
        }
        // The bounds depend on nothing else in the loop, so any values will do for the rest.
        rewriter.bind_zeros(&forall.regions[0].params);
        rewriter.bind(&[own], &[row]);
        for inst in self.prelude {
            match inst.op {
                Op::Load(_) => rewriter.bind_zeros(&inst.results),
                _ => rewriter.copy(inst, &mut Identity),
            }
        }
        let [start, end] = [0, 1].map(|k| rewriter.value(self.inner.args[k]));
        let is_inclusive = self.inner.op == Op::For { inclusive: true };
        [start, rewriter.builder.binary_with(BinaryOp::Add, end, is_inclusive.into())]
    }
}

/// Puts under the test what may not run outside the triangle.
struct Guard<'a, 'f> {
    nest: &'a Nest<'f>,
    is_inside: Value,
}

impl<'f> Rewrite<'f> for Guard<'_, 'f> {
    fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        let varies = |values: &[Value]| {
            self.nest
                .varying
                .each_ref()
                .map(|varying| values.iter().any(|value| varying.contains(value)))
        };
        let runs_anyway = match inst.op {
            Op::For { .. } => varies(&inst.args[..2]) == [false; 2],
            Op::Load(_) => {
                varies(&inst.args) != [true; 2] && !self.nest.written.contains(&inst.args[0])
            }
            _ => rewriter.old.values.can_speculate(&inst.op, &inst.args),
        };
        if runs_anyway || !self.nest.is_triangle {
            return rewriter.copy(inst, self);
        }
        rewriter.builder.open_arm(self.is_inside, true);
        rewriter.copy(inst, &mut Identity);
        let results = rewriter.values(&inst.results);
        let results = rewriter.builder.close_or_zeros(self.is_inside, &results);
        rewriter.bind(&inst.results, &results);
    }
}
