//! Index-set splitting: runs the edges of a row apart from its interior, which then needs no boundary logic.
//!
//! ```text
//!                                        forall j in 0..n - 1 { out[j] = x[j + 1] }      // contiguous
//! forall j in 0..n {               =>    for j in n - 1..n { out[j] = x[(j + 1) % n] }
//!     out[j] = x[(j + 1) % n]
//! }
//! ```
//!
//! Where the pieces end is found at run time, so the code is really a loop over *runs*. At the start of
//! each, a scalar `probe` evaluates the piecewise linear indices, conditions and checks, and finds how far
//! off their next jump is. If the run is long enough, a copy of the body takes it in which those indices
//! are linear, those branches go one way, and those checks are gone. Otherwise the original body does.
//!
//! It is legal because the probe has shown that both bodies compute the same within the run, and the
//! iterations keep their order. A serial inner loop is treated as one run, to be rid of its checks.

mod probe;

use forall_ir::analysis::{InstId, Piecewise, Shape, Shapes};
use forall_ir::passes::versions::either;
use forall_ir::{
    BinaryOp, CompareOp, Forall, Function, Identity, Inst, Mode, Op, Rewrite, Rewriter, Type, Value,
};

use super::vector_width;
use crate::Cpu;
use crate::cost;
use probe::{Run, probe};

/// After each short run, the probes stand twice as far apart, up to this.
const LONGEST_STRETCH: i128 = 1 << 20;

/// `None` if no loop gains by it.
pub fn split_into_runs(task: &Function, cpu: &Cpu) -> Option<Function> {
    let mut splitter = Splitter { cpu, is_scalar: true, has_split: false };
    let split = Rewriter::run(task, &mut splitter);
    splitter.has_split.then_some(split)
}

struct Splitter<'c> {
    cpu: &'c Cpu,
    /// False inside a vectorized loop, whose serial loops are left alone.
    is_scalar: bool,
    has_split: bool,
}

impl<'f> Rewrite<'f> for Splitter<'_> {
    fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        let holds = |test: fn(&Op) -> bool| inst.regions[0].any(&|inner| test(&inner.op));
        match &inst.op {
            Op::Forall(forall) if !holds(|op| matches!(op, Op::Forall(_))) => {
                let piecewise = Piecewise::new(rewriter.old, inst);
                if vector_width::can_vectorize(rewriter.old, inst)
                    && gains_vectors(rewriter.old, inst, &piecewise)
                {
                    self.has_split = true;
                    return self.split_rows(rewriter, inst, forall, &piecewise);
                }
                self.is_scalar = forall.lanes[0] == 1;
                rewriter.copy(inst, self);
                self.is_scalar = true;
            }
            Op::For { inclusive: false }
                if self.is_scalar
                    && *rewriter.old.values.ty(inst.args[0]) == Type::INDEX
                    && !holds(Op::is_loop) =>
            {
                let piecewise = Piecewise::new(rewriter.old, inst);
                if !inst.any(&|inner| {
                    inner.op.can_panic() && piecewise.probed.contains(&InstId::of(inner))
                }) {
                    return rewriter.copy(inst, &mut Identity);
                }
                self.has_split = true;
                uncheck_serial_loop(rewriter, inst, &piecewise);
            }
            _ => rewriter.copy(inst, self),
        }
    }
}

/// Whether a run would be rid of a gather, or of a mask on memory.
fn gains_vectors(function: &Function, forall: &Inst, piecewise: &Piecewise) -> bool {
    let shapes = Shapes::new(function, forall);
    let is_tamed =
        |&value: &Value| shapes.of(value) == Shape::Varying && piecewise.step(value).is_some();
    forall.any(&|inst| match inst.access() {
        Some((.., indices)) => indices.iter().any(is_tamed),
        None => {
            inst.op == Op::If
                && is_tamed(&inst.args[0])
                && inst.any(&|inner| inner.access().is_some())
        }
    })
}

/// If the whole loop is one run, it needs none of the checks that the probe has made.
fn uncheck_serial_loop<'f>(rewriter: &mut Rewriter<'f>, inst: &'f Inst, piecewise: &Piecewise) {
    let index = inst.regions[0].params[0];
    let bounds = rewriter.values(&inst.args[..2]);
    let len = rewriter.builder.sub(bounds[1], bounds[0]);
    let most = rewriter.builder.binary_with(BinaryOp::Sub, len, 1);
    let runs = rewriter.builder.compare(CompareOp::Lt, bounds[0], bounds[1]);
    rewriter.bind(&[index], &bounds[..1]);
    let run = probe(rewriter, piecewise, inst, most, runs);
    let is_whole = rewriter.builder.compare(CompareOp::Eq, run.more, most);
    let is_linear = rewriter.builder.and(run.is_linear, is_whole);
    either(rewriter, inst, is_linear, |rewriter| {
        rewriter.copy(inst, &mut InRun { piecewise, run: &run, index, first: bounds[0] });
    });
}

impl Splitter<'_> {
    /// The outer axes keep the reductions. A loop of one axis gets an outer one with a single index.
    fn split_rows<'f>(
        &self,
        rewriter: &mut Rewriter<'f>,
        inst: &'f Inst,
        forall: &Forall,
        piecewise: &Piecewise,
    ) {
        let rank = forall.rank;
        let args = rewriter.values(&inst.args);
        let body = &inst.regions[0];
        let builder = &mut rewriter.builder;
        let start = args[rank - 1];
        let end = args[2 * rank - 1];
        let zero = builder.index(0);
        let one = builder.index(1);
        let (starts, mut ends) = if rank == 1 {
            (vec![zero], vec![one])
        } else {
            (args[..rank - 1].to_vec(), args[rank..2 * rank - 1].to_vec())
        };
        // An empty row must not leave the outer axes spinning.
        let is_filled = builder.compare(CompareOp::Lt, start, end);
        ends[0] = builder.select(is_filled, ends[0], starts[0]);
        let types =
            [vec![Type::INDEX; starts.len()], rewriter.old.values.types(&body.params[rank..])]
                .concat();
        let params = builder.open(&types);
        rewriter.bind(&body.params[..rank - 1], &params);
        rewriter.bind(&body.params[rank..], &params[starts.len()..]);

        let state = rewriter.builder.open(&[Type::INDEX; 2]);
        let goes_on = rewriter.builder.compare(CompareOp::Lt, state[0], end);
        let test = rewriter.builder.close(&[goes_on, state[0], state[1]]);
        let state = rewriter.builder.open(&[Type::INDEX; 2]);
        let next = self.one_run(rewriter, inst, forall, piecewise, [state[0], end], state[1]);
        let builder = &mut rewriter.builder;
        let step = builder.close(&next);
        builder.append(Op::While, &[start, one], vec![test, step], &[Type::INDEX; 2]);

        let rows = builder.close(&[]);
        let outer = Forall {
            rank: starts.len(),
            internal: forall.internal || rank == 1,
            lanes: [1, 1],
            ..forall.clone()
        };
        let bounds = [&starts[..], &ends, &args[2 * rank..]].concat();
        let results = builder.append(
            Op::Forall(outer),
            &bounds,
            vec![rows],
            &rewriter.old.values.types(&inst.results),
        );
        rewriter.bind(&inst.results, &results);
    }

    /// Returns where the next run starts, and the next `stretch`: the fewest iterations that the original
    /// body takes before there is another probe.
    fn one_run<'f>(
        &self,
        rewriter: &mut Rewriter<'f>,
        inst: &'f Inst,
        forall: &Forall,
        piecewise: &Piecewise,
        [first, end]: [Value; 2],
        stretch: Value,
    ) -> [Value; 2] {
        let body = &inst.regions[0];
        let index = inst.regions[0].params[forall.rank - 1];
        let left = rewriter.builder.sub(end, first);
        let most = rewriter.builder.binary_with(BinaryOp::Sub, left, 1);
        let shortest = rewriter.builder.index(self.cpu.threshold(cost::SHORTEST_RUN));
        let has_room = rewriter.builder.compare(CompareOp::Le, shortest, left);
        rewriter.bind(&[index], &[first]);
        let run = probe(rewriter, piecewise, inst, most, has_room);

        let builder = &mut rewriter.builder;
        let len = builder.binary_with(BinaryOp::Add, run.more, 1);
        let is_long = builder.compare(CompareOp::Le, shortest, len);
        let is_linear = builder.and(run.is_linear, is_long);
        let stretched = builder.binary(BinaryOp::Max, len, stretch);
        let stretched = builder.binary(BinaryOp::Min, stretched, left);
        let len = builder.select(is_linear, len, stretched);
        let stop = builder.add(first, len);

        let row = Op::Forall(Forall {
            rank: 1,
            reductions: Vec::new(),
            is_speculative: false,
            ..forall.with_remark("the edges of a row run apart from its interior")
        });
        // The few iterations between runs are not worth vectors, unless they do much arithmetic.
        let is_serial = !vector_width::is_mostly_arithmetic(rewriter.old, inst, self.cpu);
        let [linear, general] = [true, false].map(|is_linear| {
            rewriter.builder.open(&[]);
            let at = rewriter.builder.open(&[Type::INDEX]);
            rewriter.bind(&[index], &at);
            let is_serial = is_serial && !is_linear;
            if is_serial && !forall.internal {
                rewriter.builder.effect(Op::Iteration, &at);
            }
            if is_linear {
                rewriter.contents(body, &mut InRun { piecewise, run: &run, index, first });
            } else {
                rewriter.contents(body, &mut Identity);
            }
            rewriter.locate(inst);
            let region = rewriter.builder.close(&[]);
            let op = if is_serial { Op::For { inclusive: false } } else { row.clone() };
            rewriter.builder.append(op, &[first, stop], vec![region], &[]);
            rewriter.builder.close(&[])
        });
        let builder = &mut rewriter.builder;
        builder.versions(is_linear, linear, general);
        let one = builder.index(1);
        let longer = builder.add(stretch, stretch);
        let longer = builder.binary_with(BinaryOp::Min, longer, LONGEST_STRETCH);
        [stop, builder.select(is_linear, one, longer)]
    }
}

/// Rewrites a loop's body for a linear run.
struct InRun<'a, 'f> {
    piecewise: &'a Piecewise<'f>,
    run: &'a Run,
    /// The old index, and its first new value.
    index: Value,
    first: Value,
}

impl<'f> Rewrite<'f> for InRun<'_, '_> {
    fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        match inst.op {
            _ if !self.piecewise.probed.contains(&InstId::of(inst)) => {
                return rewriter.copy(inst, self);
            }
            Op::If => rewriter.copy(inst, self),
            // Neighbours then still differ by a constant, and share a register for their addresses.
            Op::Binary(op @ (BinaryOp::Add | BinaryOp::Sub), _)
                if self.piecewise.step(inst.results[0]) != Some(0) =>
            {
                return rewriter.copy_as(Op::Binary(op, Mode::Plain), inst, self);
            }
            _ => {}
        }
        for result in &inst.results {
            let Some(&(mut value)) = self.run.firsts.get(result) else {
                continue;
            };
            if let Some(step) = self.piecewise.step(*result).filter(|&step| step != 0) {
                let index = rewriter.value(self.index);
                let builder = &mut rewriter.builder;
                let trip = builder.sub(index, self.first);
                let trip = builder.cast(trip, builder.values.scalar(value));
                let gain = builder.binary_with(BinaryOp::Mul, trip, step.into());
                value = builder.add(value, gain);
            }
            rewriter.bind(&[*result], &[value]);
        }
    }
}
