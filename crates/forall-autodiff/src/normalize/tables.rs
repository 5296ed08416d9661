//! Expresses the product, minimum and maximum reductions of an outermost parallel loop by
//! operations that have simple derivatives.
//!
//! Each iteration writes its own contribution to a table. A minimum or a maximum is then a load
//! from the first entry that attains it, and a product is a tree of ordinary multiplications.
//!
//! ```text
//! m = init                         t[0] = init
//! forall i { m = max(m, x[i]) } => forall i { t[i + 1] = x[i] }
//!                                  m = t[first k with t[k] == max(t)]
//! ```
//!
//! This is legal because a reduction may be grouped in any way. The usual derivative of a product
//! divides by each factor. This one does not, so zeros and underflow need no special care, in
//! derivatives of any order.

use forall_ir::{
    ArrayType, BinaryOp, Builder, CompareOp, Forall, Function, Inst, Mode, Op, Rewrite, Rewriter,
    Type, UnaryOp, Value,
};
use rustc_hash::FxHashMap;

use super::order::is_sum;
use crate::activity::Marks;

/// Runs the pass. `None` if there is no such reduction. `order` must have run, so that they are all
/// in outermost loops.
pub fn tabulate_reductions(function: &Function, active: &Marks) -> Option<Function> {
    let is_wanted = |inst: &Inst| !tabulated(inst, active).is_empty();
    function.body.any(&is_wanted).then(|| {
        Rewriter::run(function, &mut Tabulator { active, variables: FxHashMap::default() })
    })
}

/// The position and the operator of each reduction of `inst` that needs a table.
fn tabulated(inst: &Inst, active: &Marks) -> Vec<(usize, BinaryOp)> {
    let Op::Forall(forall) = &inst.op else {
        return Vec::new();
    };
    forall
        .reductions
        .iter()
        .copied()
        .enumerate()
        .filter(|&(k, op)| !is_sum(op) && active.has(inst.results[k]))
        .collect()
}

struct Tabulator<'a> {
    active: &'a Marks,
    /// For each reducer, the variable with the current iteration's contribution.
    variables: FxHashMap<Value, Value>,
}

impl<'f> Rewrite<'f> for Tabulator<'_> {
    fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        if let Op::Reduce(op, mode) = inst.op
            && let Some(&variable) = self.variables.get(&inst.args[0])
        {
            let value = rewriter.value(inst.args[1]);
            return rewriter.builder.update(variable, op, mode, value);
        }
        let wanted = tabulated(inst, self.active);
        if wanted.is_empty() {
            return rewriter.copy(inst, self);
        }
        let (rank, args, builder) =
            (inst.axes().count(), rewriter.values(&inst.args), &mut rewriter.builder);
        let lens: Vec<Value> =
            (0..rank).map(|axis| builder.range_len(args[axis], args[rank + axis])).collect();
        let count = lens.iter().copied().reduce(|a, b| builder.mul(a, b)).expect("an axis");
        let (zero, len) = (builder.index(0), builder.binary_with(BinaryOp::Add, count, 1));
        let table = |&(k, _): &(usize, BinaryOp)| {
            let initial = args[2 * rank + k];
            let table = builder.value(
                Op::Allocate,
                &[zero, len],
                ArrayType::of(builder.values.scalar(initial), 1).into(),
            );
            builder.store(table, 0, &[zero], initial);
            table
        };
        let tables: Vec<Value> = wanted.iter().map(table).collect();

        rewriter.copy_with(inst.op.clone(), inst, |rewriter, body| {
            for &(k, op) in &wanted {
                let identity = rewriter.builder.constant(
                    op.identity(rewriter.old.values.scalar(inst.results[k])).expect("it reduces"),
                );
                self.variables
                    .insert(body.params[rank + k], rewriter.builder.variable_of(identity));
            }
            let yields = rewriter.contents(body, self);
            let (indices, builder) = (rewriter.values(&body.params[..rank]), &mut rewriter.builder);
            let number = (0..rank).fold(zero, |outer, axis| {
                let rows = if axis == 0 { zero } else { builder.mul(outer, lens[axis]) };
                let offset = builder.sub(indices[axis], args[axis]);
                builder.add(rows, offset)
            });
            let entry = builder.binary_with(BinaryOp::Add, number, 1);
            for (&(k, _), &table) in wanted.iter().zip(&tables) {
                let own = builder.get(self.variables[&body.params[rank + k]]);
                builder.store(table, 0, &[entry], own);
            }
            yields
        });
        for ((k, op), table) in wanted.into_iter().zip(tables) {
            let total = if op == BinaryOp::Mul {
                product(&mut rewriter.builder, table)
            } else {
                extreme(&mut rewriter.builder, op, table, len)
            };
            rewriter.bind(&[inst.results[k]], &[total]);
        }
    }
}

fn extreme(builder: &mut Builder, op: BinaryOp, table: Value, len: Value) -> Value {
    let zero = builder.index(0);
    let mut reduce = |op: BinaryOp,
                      initial: &dyn Fn(&mut Builder) -> Value,
                      term: &dyn Fn(&mut Builder, Value, Value) -> Value| {
        let initial = initial(builder);
        let total = builder.variable_of(initial);
        builder.parallel_loop(Forall::internal(1), &[zero, len], |builder, at| {
            let entry = builder.load(table, 0, at);
            let term = term(builder, at[0], entry);
            builder.update(total, op, Mode::Plain, term);
        });
        builder.get(total)
    };
    let best = reduce(op, &|builder| builder.load(table, 0, &[zero]), &|_, _, entry| entry);
    let first = reduce(BinaryOp::Min, &|_| len, &|builder, at, entry| {
        let is_best = builder.compare(CompareOp::Eq, entry, best);
        builder.select(is_best, at, len)
    });
    // If all entries are NaN, none equals the best and `first` is `len`. Then take entry 0.
    let first = builder.binary(BinaryOp::Rem, first, len);
    builder.load(table, 0, &[first])
}

/// Emits the product of a table: it multiplies the second half into the first until one entry is
/// left.
fn product(builder: &mut Builder, table: Value) -> Value {
    let (ty, zero): (Type, _) = (builder.values.ty(table).clone(), builder.index(0));
    let last = builder.extents(table)[0];
    let last = builder.binary_with(BinaryOp::Sub, last, 1);
    let (bits, unused) = (builder.index(64), builder.unary(UnaryOp::LeadingZeros, last));
    let levels = builder.sub(bits, unused);

    let level = builder.open(&[Type::INDEX, ty.clone()])[1];
    let len = builder.extents(level)[0];
    let (pairs, more) =
        (builder.binary_with(BinaryOp::Shr, len, 1), builder.binary_with(BinaryOp::Add, len, 1));
    let half = builder.binary_with(BinaryOp::Shr, more, 1);
    let next = builder.value(Op::Allocate, &[zero, half], ty.clone());
    builder.parallel_loop(Forall::internal(1), &[zero, pairs], |builder, at| {
        let other = builder.add(at[0], half);
        let [a, b] = [at[0], other].map(|index| builder.load(level, 0, &[index]));
        let product = builder.mul(a, b);
        builder.store(next, 0, at, product);
    });
    let is_odd = builder.compare(CompareOp::Ne, pairs, half);
    builder.when(is_odd, |builder| {
        let middle = builder.load(level, 0, &[pairs]);
        builder.store(next, 0, &[pairs], middle);
    });
    let body = builder.close(&[next]);
    let last =
        builder.append(Op::For { inclusive: false }, &[zero, levels, table], vec![body], &[ty])[0];
    builder.load(last, 0, &[zero])
}
