//! Expresses the product, minimum and maximum reductions of an outermost parallel loop by
//! operations that have simple derivatives.
//!
//! Each iteration writes its own contribution to a table. A minimum or a maximum is then a load
//! from an entry that attains it, and so is the value of an `ArgMin`. A product is a tree of
//! ordinary multiplications.
//!
//! ```text
//! m = init                         t[0] = init
//! forall i { m = max(m, x[i]) } => forall i { t[i + 1] = x[i] }
//!                                  m = t[winner(max) t]
//! ```
//!
//! This is legal because a reduction may be grouped in any way. The usual derivative of a product
//! divides by each factor. This one does not, so zeros and underflow need no special care, in
//! derivatives of any order. Which entry is the winner is left to `ties`.

use std::ops::Range;

use forall_ir::{
    ArrayType, BinaryOp, Builder, Combiner, CompareOp, Contribution, DerivativeOp, Forall,
    Function, Inst, Op, Rewrite, Rewriter, Type, UnaryOp, Value, ValueList,
};
use rustc_hash::FxHashMap;

use super::order::needs_order;
use crate::activity::Marks;

/// Runs the pass. `None` if there is no such reduction. `order` must have run, so that they are all
/// in outermost loops.
pub fn tabulate_reductions(function: &Function, active: &Marks) -> Option<Function> {
    let is_wanted = |inst: &Inst| !tabulated(inst, active).is_empty();
    function.body.any(&is_wanted).then(|| {
        Rewriter::run(function, &mut Tabulator { active, variables: FxHashMap::default() })
    })
}

/// The reductions of a loop that get tables, with the numbers of their results.
fn tabulated(inst: &Inst, active: &Marks) -> Vec<(Combiner, Range<usize>)> {
    let Op::Forall(forall) = &inst.op else {
        return Vec::new();
    };
    Combiner::spans(&forall.reductions)
        .filter(|(combiner, span)| needs_order(*combiner, &inst.results[span.clone()], active))
        .collect()
}

/// One reduction. Entry 0 of its tables has the initial value, and each iteration has a later one.
struct Tabulation {
    combiner: Combiner,
    span: Range<usize>,
    /// One for each member of the tuple that is no key.
    tables: Vec<Value>,
    /// If it has keys, variables for the least of them so far, and then for the entry that has those.
    winner: ValueList,
}

impl Tabulation {
    fn new(
        builder: &mut Builder,
        (combiner, span): (Combiner, Range<usize>),
        initial: &[Value],
        len: Value,
    ) -> Self {
        let keys = if let Combiner::Least { keys, .. } = combiner { keys } else { 0 };
        let (keys, members) = initial[span.clone()].split_at(keys);
        let zero = builder.index(0);
        let table = |&member: &Value| {
            let ty = ArrayType::of(builder.values.scalar(member), 1);
            let table = builder.value(Op::Allocate, &[zero, len], ty.into());
            builder.store(table, 0, &[zero], member);
            table
        };
        let tables = members.iter().map(table).collect();
        let first = keys.iter().chain((!keys.is_empty()).then_some(&zero));
        let winner = first.map(|&value| builder.variable_of(value)).collect();
        Self { combiner, span, tables, winner }
    }

    /// Takes the result of the iteration that has this entry.
    fn record(&self, builder: &mut Builder, entry: Value, own: &[Value]) {
        let (keys, members) = own.split_at(own.len() - self.tables.len());
        for (&table, &member) in self.tables.iter().zip(members) {
            builder.store(table, 0, &[entry], member);
        }
        if !keys.is_empty() {
            // With the entry as the last key, the first iteration wins a tie, as in the plain function.
            let op = Op::ReduceLeast { keys: self.winner.len() };
            builder.contribute(&op, &self.winner, &[keys, &[entry]].concat());
        }
    }

    fn totals(&self, builder: &mut Builder) -> Vec<Value> {
        match self.combiner {
            Combiner::Operator(BinaryOp::Mul) => vec![product(builder, self.tables[0])],
            Combiner::Operator(op) => {
                let winner = Op::Derivative(DerivativeOp::Winner(op));
                let entry = builder.value(winner, &self.tables, Type::INDEX);
                vec![builder.load(self.tables[0], 0, &[entry])]
            }
            Combiner::Scaled => unreachable!("only a device's plan scales products"),
            Combiner::Least { .. } => {
                let mut totals: Vec<Value> =
                    self.winner.iter().map(|&variable| builder.get(variable)).collect();
                let entry = totals.pop().expect("the last is the entry");
                totals.extend(self.tables.iter().map(|&table| builder.load(table, 0, &[entry])));
                totals
            }
        }
    }
}

struct Tabulator<'a> {
    active: &'a Marks,
    /// For each reducer, the variable with the current iteration's contribution.
    variables: FxHashMap<Value, Value>,
}

impl<'f> Rewrite<'f> for Tabulator<'_> {
    fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        if let Some(Contribution { reducers, terms, .. }) = inst.contribution()
            && self.variables.contains_key(&reducers[0])
        {
            let variables: ValueList = reducers.iter().map(|each| self.variables[each]).collect();
            let terms = rewriter.values(terms);
            return rewriter.builder.contribute(&inst.op, &variables, &terms);
        }
        let wanted = tabulated(inst, self.active);
        if wanted.is_empty() {
            return rewriter.copy(inst, self);
        }
        let rank = inst.axes().count();
        let args = rewriter.values(&inst.args);
        let builder = &mut rewriter.builder;
        let lens: Vec<Value> =
            (0..rank).map(|axis| builder.range_len(args[axis], args[rank + axis])).collect();
        let count = lens.iter().copied().reduce(|a, b| builder.mul(a, b)).expect("an axis");
        let zero = builder.index(0);
        let len = builder.binary_with(BinaryOp::Add, count, 1);
        let tabulate = |reduction| Tabulation::new(builder, reduction, &args[2 * rank..], len);
        let tabulations: Vec<Tabulation> = wanted.into_iter().map(tabulate).collect();

        rewriter.copy_with(inst.op.clone(), inst, |rewriter, body| {
            let reducers = &body.params[rank..];
            for Tabulation { combiner, span, .. } in &tabulations {
                for (member, k) in span.clone().enumerate() {
                    let scalar = rewriter.old.values.scalar(inst.results[k]);
                    let identity = rewriter.builder.constant(combiner.identity(member, scalar));
                    self.variables.insert(reducers[k], rewriter.builder.variable_of(identity));
                }
            }
            let yields = rewriter.contents(body, self);
            let indices = rewriter.values(&body.params[..rank]);
            let builder = &mut rewriter.builder;
            let number = (0..rank).fold(zero, |outer, axis| {
                let rows = if axis == 0 { zero } else { builder.mul(outer, lens[axis]) };
                let offset = builder.sub(indices[axis], args[axis]);
                builder.add(rows, offset)
            });
            let entry = builder.binary_with(BinaryOp::Add, number, 1);
            for tabulation in &tabulations {
                let tuple = reducers[tabulation.span.clone()].iter();
                let own: ValueList = tuple.map(|each| builder.get(self.variables[each])).collect();
                tabulation.record(builder, entry, &own);
            }
            yields
        });
        for tabulation in tabulations {
            let totals = tabulation.totals(&mut rewriter.builder);
            rewriter.bind(&inst.results[tabulation.span], &totals);
        }
    }
}

/// Emits the product of a table: it multiplies neighbours until one entry is left. So each partial
/// product is the ratio of two that the plain function has.
fn product(builder: &mut Builder, table: Value) -> Value {
    let (ty, zero): (Type, _) = (builder.values.ty(table).clone(), builder.index(0));
    let last = builder.extents(table)[0];
    let last = builder.binary_with(BinaryOp::Sub, last, 1);
    let bits = builder.index(64);
    let unused = builder.unary(UnaryOp::LeadingZeros, last);
    let levels = builder.sub(bits, unused);

    let level = builder.open(&[Type::INDEX, ty.clone()])[1];
    let len = builder.extents(level)[0];
    let (pairs, more) =
        (builder.binary_with(BinaryOp::Shr, len, 1), builder.binary_with(BinaryOp::Add, len, 1));
    let half = builder.binary_with(BinaryOp::Shr, more, 1);
    let next = builder.value(Op::Allocate, &[zero, half], ty.clone());
    builder.parallel_loop(Forall::internal(1), &[zero, pairs], |builder, at| {
        let even = builder.binary_with(BinaryOp::Mul, at[0], 2);
        let odd = builder.binary_with(BinaryOp::Add, even, 1);
        let [a, b] = [even, odd].map(|index| builder.load(level, 0, &[index]));
        let product = builder.mul(a, b);
        builder.store(next, 0, at, product);
    });
    let is_odd = builder.compare(CompareOp::Ne, pairs, half);
    builder.when(is_odd, |builder| {
        let last = builder.binary_with(BinaryOp::Sub, len, 1);
        let last = builder.load(level, 0, &[last]);
        builder.store(next, 0, &[pairs], last);
    });
    let body = builder.close(&[next]);
    let last =
        builder.append(Op::For { inclusive: false }, &[zero, levels, table], vec![body], &[ty])[0];
    builder.load(last, 0, &[zero])
}
