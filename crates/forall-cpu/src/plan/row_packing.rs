//! Packs a whole row that each lane gathers from again and again, where `packing` cannot tell which part it needs.
//!
//! ```text
//!                                          forall i {
//! forall i {                                   if i is in bounds { for c in 0..len { copy[c] = x[i, c] } }
//!     for r { for c in 0..r { x[i, c] } }  =>  for r { for c in 0..r { copy[c] } }
//! }                                        }
//! ```
//!
//! It is legal because the loop does not write `x`, and the copying tests its own bounds.

use forall_ir::analysis::{Aliases, InstId, Shapes};
use forall_ir::passes::versions::{Versioning, range_len, remarked};
use forall_ir::{
    ArrayType, Function, Inst, Op, Rewrite, Rewriter, Scalar, Terms, Value, ValueList,
};
use rustc_hash::FxHashMap;

use crate::cost;

pub struct RowPacking<'f> {
    pub function: &'f Function,
    pub aliases: Aliases,
}

pub struct Row<'f> {
    /// The first nest that loads from it, and those of its loops round the load whose bounds are fixed.
    nest: &'f Inst,
    fixed: Vec<&'f Inst>,
    loads: Vec<&'f Inst>,
}

impl Row<'_> {
    /// The array, the field, and the indices but the last.
    fn place(load: &Inst) -> (Value, usize, &[Value]) {
        let (array, field, indices) = load.access().expect("an access");
        (array, field, &indices[..indices.len().saturating_sub(1)])
    }

    /// Builds the bound of each index.
    fn bounds(&self, rewriter: &mut Rewriter) -> Vec<Value> {
        let (array, field, _) = Self::place(self.loads[0]);
        let array = rewriter.value(array);
        rewriter.builder.index_bounds(array, field)
    }
}

/// Visits what stands in the counted loops of `path` and those inside them, with the loops round it.
fn walk_loops<'f>(path: &mut Vec<&'f Inst>, visit: &mut dyn FnMut(&'f Inst, &[&'f Inst])) {
    for inst in &path[path.len() - 1].regions[0].body {
        visit(inst, path);
        if matches!(inst.op, Op::For { .. }) {
            path.push(inst);
            walk_loops(path, visit);
            path.pop();
        }
    }
}

impl<'f> Versioning<'f> for RowPacking<'f> {
    type Plan = Vec<Row<'f>>;

    const REORDERS: bool = false;

    fn plan(&self, forall: &'f Inst) -> Option<Self::Plan> {
        let is_nest = |inst: &&Inst| {
            matches!(inst.op, Op::For { .. }) && inst.regions[0].any(&|inner| inner.op.is_loop())
        };
        let nests: Vec<&Inst> = forall.regions[0].body.iter().filter(is_nest).collect();
        if nests.is_empty() {
            return None;
        }
        let (shapes, inside) = (Shapes::new(self.function, forall), forall.inner_values());
        let (written, mut rows) = (self.aliases.written_in(forall), Vec::<Row>::new());
        for nest in nests {
            let changing = nest.inner_values();
            walk_loops(&mut vec![nest], &mut |load, path| {
                if !matches!(load.op, Op::Load(_)) || !shapes.is_gather(load) {
                    return;
                }
                let ((array, _, outer), last) =
                    (Row::place(load), &load.args[load.args.len() - 1..]);
                let is_fixed =
                    |each: &&Inst| !each.args[..2].iter().any(|bound| inside.contains(bound));
                let fixed: Vec<&Inst> = path.iter().copied().filter(is_fixed).collect();
                if inside.contains(&array)
                    || written.contains(&array)
                    || outer.iter().any(|index| changing.contains(index))
                    || !shapes.are_uniform(last)
                {
                    return;
                }
                match rows.iter_mut().find(|row| Row::place(row.loads[0]) == Row::place(load)) {
                    Some(row) => row.loads.push(load),
                    None if (1..path.len()).contains(&fixed.len()) => {
                        rows.push(Row { nest, fixed, loads: vec![load] })
                    }
                    None => {}
                }
            });
        }
        (!rows.is_empty()).then_some(rows)
    }

    /// The fixed loops alone load as much as the copying does.
    fn pays(&self, rewriter: &mut Rewriter<'f>, _: &'f Inst, rows: &Self::Plan) -> Value {
        let is_reused = |row: &Row| {
            let len = row.bounds(rewriter).pop().expect("it has an index");
            let trips: Vec<Value> =
                row.fixed.iter().map(|each| range_len(rewriter, &each.args)).collect();
            let terms = Terms::new(&mut rewriter.builder);
            let loads = trips
                .into_iter()
                .map(|trips| terms.of(trips).cast(Scalar::F64))
                .reduce(|a, b| a * b);
            let len = terms.of(len);
            (loads.expect("a loop is fixed").ge(len.cast(Scalar::F64))
                & len.lt(cost::LONGEST_PACKED_COPY))
            .value
        };
        let conditions: Vec<Value> = rows.iter().map(is_reused).collect();
        rewriter.builder.all(conditions)
    }

    fn build(&self, rewriter: &mut Rewriter<'f>, forall: &'f Inst, rows: &Self::Plan) {
        let bounds = rows.iter().map(|row| row.bounds(rewriter)).collect();
        let op = remarked(
            forall,
            "rows that a nest reads again and again are first copied side by side",
        );
        rewriter.copy_as(op, forall, &mut Copier { rows, bounds, copies: FxHashMap::default() });
    }
}

struct Copier<'a, 'f> {
    rows: &'a [Row<'f>],
    bounds: Vec<Vec<Value>>,
    /// The scratch array for each load.
    copies: FxHashMap<InstId, Value>,
}

impl<'f> Rewrite<'f> for Copier<'_, 'f> {
    fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        if let Some(&copy) = self.copies.get(&InstId::of(inst)) {
            let at = rewriter.value(inst.args[inst.args.len() - 1]);
            let value = rewriter.builder.load(copy, 0, &[at]);
            return rewriter.bind(&inst.results, &[value]);
        }
        for (row, bounds) in
            self.rows.iter().zip(&self.bounds).filter(|each| std::ptr::eq(each.0.nest, inst))
        {
            let (array, field, outer) = Row::place(row.loads[0]);
            let ty = ArrayType::of(rewriter.old.values.array(array).fields[field].scalar, 1);
            let (array, outer) = (rewriter.value(array), rewriter.values(outer));
            rewriter.locate(row.loads[0]);
            let (builder, len) = (&mut rewriter.builder, bounds[outer.len()]);
            let copy = builder.value(Op::Scratch, &[len], ty.into());
            let (is_inside, zero) = (builder.is_in_bounds(&outer, bounds), builder.index(0));
            builder.when(is_inside, |builder| {
                builder.counted_loop([zero, len], &[], |builder, at, _| {
                    let value = builder.load(array, field, &[&outer[..], &[at]].concat());
                    builder.store(copy, 0, &[at], value);
                    ValueList::new()
                });
            });
            self.copies.extend(row.loads.iter().map(|load| (InstId::of(load), copy)));
        }
        rewriter.locate(inst);
        rewriter.copy(inst, self);
    }
}
