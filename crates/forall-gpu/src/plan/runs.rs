//! Thread coarsening: a thread executes a *run* of consecutive iterations in lockstep, so that
//! their accesses combine into vector loads and stores.
//!
//! ```text
//! v = x[i]                   run(2); v0 = x[i]; v1 = x[i + 1]
//! y[i] = v * a         =>    w0 = v0 * a; w1 = v1 * a
//!                            run(2); y[i] = w0; y[i + 1] = w1
//! ```
//!
//! `run(n)` tells the back end that the next `n` accesses are adjacent and aligned.
//!
//! Interleaving is legal because the iterations are independent and the body cannot panic or print.
//! The host checks alignment at each launch, and gives any leftover iterations to the ordinary
//! kernel.

use forall_ir::analysis::{Affine, Contention, InstId, Linear};
use forall_ir::{
    Accumulation, BinaryOp, GpuOp, Inst, Launch, Op, Rewrite, Rewriter, Value, ValueList,
};
use rustc_hash::FxHashSet;

use super::grid::Planner;
use super::lockstep::Lanes;
use super::strips::needs_own_iteration;
use crate::Limits;

const LONGEST_RUN: usize = 4;
/// The most instructions for each vector access. A loop with more is not limited by memory, and
/// gains nothing.
const MOST_WORK: usize = 48;

pub struct Runs {
    pub len: u32,
    wide: FxHashSet<InstId>,
    /// For each vector access: its array, and the offset of its last index from the loop's index.
    /// Both refer to captured values by position. The host uses them to check that each run starts
    /// at a multiple of `len`.
    pub shifts: Vec<(usize, Linear<usize>)>,
}

impl Runs {
    /// `None` if the loop is not suitable. A suitable one neither panics nor prints, so no
    /// iteration needs its own number.
    pub fn new(
        affine: &Affine,
        launch: &Launch,
        contention: &Contention,
        limits: &Limits,
    ) -> Option<Self> {
        let function = &launch.task;
        let forall = launch.task.body.body.last()?;
        let body = &forall.regions[0];
        let [index, ..] = forall.axes().last()?;
        let captured = |value: Value| {
            function.body.params[1 + 2 * launch.shape.rank..].iter().position(|&each| each == value)
        };
        let walks = |inst: &Inst| {
            inst.access().is_some_and(|(.., at)| {
                at.iter().any(|&each| affine.form(each).coefficient(index) != 0)
            })
        };
        let shift = |inst: &Inst| {
            let (array, field, at) = inst.access()?;
            let ty = function.values.array(array);
            let (&last, outer) = at.split_last()?;
            let is_dense =
                ty.element_bytes == ty.fields[field].scalar.bytes() && at.len() == ty.rank;
            let stays_in_row = outer.iter().all(|&each| {
                affine.form(each).keys().all(|atom| {
                    atom != index && (captured(atom).is_some() || body.params.contains(&atom))
                })
            });
            let is_alone = !matches!(inst.op, Op::Atomic(..)) && !is_shared(contention, inst);
            let shift = affine
                .form(last)
                .minus(&Linear::term(index))?
                .substitute(|atom| captured(atom).map(Linear::term))?;
            // A constant offset, as in a stencil, would be misaligned. Such loops do better with a
            // thread for each iteration.
            (is_dense && stays_in_row && is_alone && shift.constant == 0)
                .then_some((captured(array)?, shift))
        };
        let wide: Vec<&Inst> = body.body.iter().filter(|inst| inst.any(&walks)).collect();
        let shifts = wide.iter().map(|inst| shift(inst)).collect::<Option<_>>()?;
        let widest =
            wide.iter().map(|inst| function.values.array(inst.args[0]).element_bytes).max()?;
        let len = LONGEST_RUN.min(limits.run_bytes / widest) as u32;
        let is_too_much = |inst: &Inst| needs_own_iteration(inst) || inst.op.is_loop();
        let suits = len > 1 && !body.any(&is_too_much) && body.size() <= MOST_WORK * wide.len();
        suits.then(|| Self { len, wide: wide.into_iter().map(InstId::of).collect(), shifts })
    }
}

fn is_shared(contention: &Contention, inst: &Inst) -> bool {
    contention.contended.contains(&InstId::of(inst))
        || contention.target_of.contains_key(&InstId::of(inst))
}

impl<'f> Planner<'f> {
    /// Emits the loop's body for one run, whose first index on the last axis is `first`.
    pub fn run(&mut self, rewriter: &mut Rewriter<'f>, first: Value) {
        let runs = self.task.runs.as_ref().expect("it has runs");
        let body = &self.task.forall().regions[0];
        let index = body.params[self.task.launch.shape.rank - 1];
        let mut lanes = Lanes::new(runs.len as usize);
        for lane in 0..lanes.count() {
            lanes.define(
                lane,
                &[index],
                &[rewriter.builder.binary_with(BinaryOp::Add, first, lane as i128)],
            );
        }
        for inst in &body.body {
            self.in_step(rewriter, inst, runs.wide.contains(&InstId::of(inst)), &mut lanes);
        }
    }

    /// Emits `inst` once for each iteration of the run.
    fn in_step(
        &mut self,
        rewriter: &mut Rewriter<'f>,
        inst: &'f Inst,
        is_wide: bool,
        lanes: &mut Lanes,
    ) {
        let marker = Op::Gpu(GpuOp::Run(lanes.count()));
        let mut updates = Vec::<ValueList>::new();
        rewriter.locate(inst);
        if is_wide {
            rewriter.builder.effect(marker.clone(), &[]);
        }
        lanes.each(rewriter, inst, |rewriter, _| match inst.op {
            Op::Accumulate(_) if is_wide => updates.push(rewriter.values(&inst.args)),
            _ => self.inst(rewriter, inst),
        });
        // These accumulations are uncontended, so they can be split into one vector load and one
        // vector store.
        if let (Op::Accumulate(Accumulation { field, op, mode, .. }), true) = (&inst.op, is_wide) {
            let builder = &mut rewriter.builder;
            let last = inst.args.len() - 1;
            let olds: Vec<Value> =
                updates.iter().map(|args| builder.load(args[0], *field, &args[1..last])).collect();
            let news: Vec<Value> = updates
                .iter()
                .zip(olds)
                .map(|(args, old)| builder.arithmetic(*op, *mode, old, args[last]))
                .collect();
            builder.effect(marker, &[]);
            updates
                .iter()
                .zip(news)
                .for_each(|(args, new)| builder.store(args[0], *field, &args[1..last], new));
        }
    }
}
