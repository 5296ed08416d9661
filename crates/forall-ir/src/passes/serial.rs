//! Makes chosen parallel loops serial, for passes that need their iterations in order.
//!
//! ```text
//! sum = forall i in 0..n {           v = variable
//!     reduce(add) x[i]         =>    for i in 0..n { iteration i;  set v, (get v) + x[i] }
//! }                                  sum = get v
//! ```
//!
//! Serial order is one of those that a `forall` allows, so this is always legal. `Iteration` keeps the index
//! in the report of a panic.

use rustc_hash::{FxHashMap, FxHashSet};

use super::growth::bound_growth_on_the_host;
use crate::analysis::InstId;
use crate::analysis::structure::Structure;
use crate::{
    Accumulation, Atomic, BinaryOp, CompareOp, Contribution, Forall, Function, Inst, Mode, Op,
    Rewrite, Rewriter, Type, Value, ValueList,
};

#[derive(Default)]
pub struct Serial {
    pub loops: FxHashSet<InstId>,
    /// The accumulations and atomics that no other iteration can then meet.
    exclusive: FxHashSet<InstId>,
    /// Atomic sums whose result is not used, which are accumulations.
    pub relaxed: FxHashSet<InstId>,
    /// The variables that stand for the reducers of those loops.
    variables: FxHashMap<Value, Value>,
    parallel_depth: usize,
}

impl Serial {
    /// Leaves no parallel loop and no accumulation. `is_in_iteration` says that the function will stand in a parallel loop.
    pub fn everything(function: &Function, is_in_iteration: bool) -> Function {
        let mut serial = Self { parallel_depth: is_in_iteration.into(), ..Self::default() };
        function.body.walk(&mut |inst| match inst.op {
            Op::Forall(_) => drop(serial.loops.insert(InstId::of(inst))),
            Op::Accumulate(_) => drop(serial.exclusive.insert(InstId::of(inst))),
            _ => {}
        });
        serial.apply(function).unwrap_or_else(|| function.clone())
    }

    /// Makes an update of an element an ordinary load and store.
    pub fn isolate(&mut self, structure: &Structure, update: &Inst) {
        let sharing = structure
            .foralls_around(update)
            .filter(|forall| !structure.is_private(update.args[0], forall));
        self.loops.extend(sharing.map(InstId::of));
        self.exclusive.insert(InstId::of(update));
    }

    /// `None` if there is nothing to do.
    pub fn apply(mut self, function: &Function) -> Option<Function> {
        let is_empty =
            self.loops.is_empty() && self.exclusive.is_empty() && self.relaxed.is_empty();
        (!is_empty).then(|| bound_growth_on_the_host(Rewriter::run(function, &mut self)))
    }

    fn serial_loop<'f>(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst, forall: &Forall) {
        let initial = rewriter.values(&inst.args[2 * forall.rank..]);
        let variables: Vec<Value> =
            initial.iter().map(|&value| rewriter.builder.variable_of(value)).collect();
        self.variables.extend(
            inst.regions[0].params[forall.rank..].iter().copied().zip(variables.iter().copied()),
        );
        let axes: Vec<ValueList> = inst.axes().map(|axis| rewriter.values(&axis[1..])).collect();
        let indices: Vec<Value> =
            axes.iter().map(|_| rewriter.builder.open(&[Type::INDEX])[0]).collect();
        rewriter.bind(&inst.regions[0].params, &indices);
        if !forall.internal {
            rewriter.builder.effect(Op::Iteration, &indices);
        }
        rewriter.contents(&inst.regions[0], self);
        rewriter.locate(inst);
        for bounds in axes.iter().rev() {
            let body = rewriter.builder.close(&[]);
            rewriter.builder.append(Op::For { inclusive: false }, bounds, vec![body], &[]);
        }
        let totals: Vec<Value> =
            variables.iter().map(|&variable| rewriter.builder.get(variable)).collect();
        rewriter.bind(&inst.results, &totals);
    }
}

impl<'f> Rewrite<'f> for Serial {
    fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        let id = InstId::of(inst);
        match inst.op {
            Op::Forall(ref forall) if self.loops.contains(&id) => {
                self.serial_loop(rewriter, inst, forall)
            }
            Op::Forall(_) => {
                self.parallel_depth += 1;
                rewriter.copy(inst, self);
                self.parallel_depth -= 1;
            }
            _ if let Some(Contribution { reducers, terms, .. }) = inst.contribution()
                && self.variables.contains_key(&reducers[0]) =>
            {
                let variables: ValueList =
                    reducers.iter().map(|each| self.variables[each]).collect();
                let terms = rewriter.values(terms);
                rewriter.builder.contribute(&inst.op, &variables, &terms);
            }
            Op::Accumulate(_) | Op::Atomic(..)
                if self.parallel_depth == 0 || self.exclusive.contains(&id) =>
            {
                load_and_store(rewriter, inst)
            }
            Op::Scratch if self.parallel_depth == 0 => {
                let domain = [rewriter.builder.index(0), rewriter.value(inst.args[0])];
                let types = rewriter.old.values.types(&inst.results);
                let array = rewriter.builder.emit(Op::Allocate, &domain, &types);
                rewriter.bind(&inst.results, &array);
            }
            Op::Atomic(field, _) if self.relaxed.contains(&id) => {
                let args = rewriter.values(&inst.args);
                rewriter.builder.effect(
                    Op::Accumulate(Accumulation::new(field, BinaryOp::Add, Mode::Plain)),
                    &args,
                );
            }
            _ => rewriter.copy(inst, self),
        }
    }
}

fn load_and_store(rewriter: &mut Rewriter, inst: &Inst) {
    let (_, field, indices) = inst.access().expect("an access");
    let args = rewriter.values(&inst.args);
    let builder = &mut rewriter.builder;
    let (indices, operands) = args[1..].split_at(indices.len());
    let old = builder.load(args[0], field, indices);
    let new = match inst.op {
        Op::Accumulate(Accumulation { op, mode, .. }) => {
            builder.arithmetic(op, mode, old, operands[0])
        }
        Op::Atomic(_, Atomic::Fetch(op)) => builder.binary(op, old, operands[0]),
        _ => {
            let [found, expected] = [old, operands[0]]
                .map(|value| builder.bitcast(value, builder.values.scalar(old).unsigned()));
            let is_expected = builder.compare(CompareOp::Eq, found, expected);
            builder.select(is_expected, operands[1], old)
        }
    };
    builder.store(args[0], field, indices, new);
    rewriter.bind(&inst.results, &[old]);
}
