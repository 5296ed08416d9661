//! Builds one trip of the loop of a recursion.
//!
//! ```text
//! a                      if running { a }
//! if c {                 if running && c || resumed == 1 {
//!     call         =>        if running { push; running = false } else if resumed == 1 { pop; running = true }
//!     b                      if running { b }
//! }                      }
//! ```
//!
//! A trip that resumes a call finds its way there with `running` false, and one that makes a call finds its way out so.

use std::ops::Range;

use forall_ir::analysis::InstId;
use forall_ir::{
    BinaryOp, CompareOp, Constant, DerivativeOp, Identity, Inst, Op, Region, Rewriter, Scalar,
    Type, Value, ValueList,
};
use rustc_hash::FxHashMap;

use super::frames::{Frames, Storage};
use super::stack::Stack;

/// The numbers of the calls in a region.
fn calls_in(frames: &Frames, region: &Region) -> Range<usize> {
    let mut numbers = Vec::new();
    region.walk(&mut |inst| numbers.extend(number_of(frames, inst)));
    numbers.first().map_or(0..0, |&first| first..first + numbers.len())
}

fn number_of(frames: &Frames, inst: &Inst) -> Option<usize> {
    frames.calls.iter().position(|call| call.0 == InstId::of(inst)).map(|at| at + 1)
}

fn has_call(frames: &Frames, inst: &Inst) -> bool {
    inst.any(&|inner| number_of(frames, inner).is_some())
}

/// Those of the regions that a trip may enter or leave in their middle.
pub fn split_insts<'f>(frames: &Frames, region: &'f Region) -> Vec<&'f Inst> {
    let inner =
        region.body.iter().filter(|inst| has_call(frames, inst)).flat_map(|inst| &inst.regions);
    region.body.iter().chain(inner.flat_map(|inner| split_insts(frames, inner))).collect()
}

pub struct Trip<'t, 'f> {
    rewriter: &'t mut Rewriter<'f>,
    frames: &'t Frames<'f>,
    stack: &'t Stack,
    /// These two are variables. The second has the number of the call that the trip has yet to find, or else 0.
    running: Value,
    resumed: Value,
    /// The variable that stands for each value or variable of the regions that are split.
    variables: FxHashMap<Value, Value>,
}

impl<'t, 'f> Trip<'t, 'f> {
    /// Returns the variable that says whether the trip has reached the end of the body.
    pub fn build(
        rewriter: &'t mut Rewriter<'f>,
        frames: &'t Frames<'f>,
        stack: &'t Stack,
        call: Value,
    ) -> Value {
        let starts = rewriter.builder.compare_with(CompareOp::Eq, call, 0);
        let [running, resumed] =
            [starts, call].map(|initial| rewriter.builder.variable_of(initial));
        let mut trip =
            Self { rewriter, frames, stack, running, resumed, variables: FxHashMap::default() };
        for inst in split_insts(frames, frames.body)
            .into_iter()
            .filter(|inst| !matches!(inst.op, Op::Local(_)))
        {
            let indices = inst.axes().map(|axis| axis[0]).filter(|_| has_call(frames, inst));
            indices.chain(inst.results.iter().copied()).for_each(|old| trip.declare(old, &inst.op));
        }
        trip.region(frames.body);
        running
    }

    fn declare(&mut self, old: Value, maker: &Op) {
        let ty = self.rewriter.old.values.ty(old);
        let name = if let Op::Variable(name) = maker { name } else { "a caller's value" };
        let variable = self.rewriter.builder.variable(name, ty.content().unwrap_or(ty).clone());
        if let Some(origin) = self.frames.only_origin(old) {
            let origin = self.rewriter.value(origin);
            self.rewriter.builder.set(variable, origin);
        }
        self.variables.insert(old, variable);
    }

    /// The new value for an old one, which is also bound to it.
    fn fetch(&mut self, old: Value) -> Value {
        if let Some(&variable) = self.variables.get(&old) {
            let is_variable = self.rewriter.old.values.ty(old).content().is_some();
            let new = if is_variable { variable } else { self.rewriter.builder.get(variable) };
            self.rewriter.bind(&[old], &[new]);
        }
        self.rewriter.value(old)
    }

    fn when(
        &mut self,
        condition: Value,
        then: impl FnOnce(&mut Self),
        otherwise: impl FnOnce(&mut Self),
    ) {
        self.rewriter.builder.open_arm(condition, true);
        then(self);
        let then = self.rewriter.builder.close(&[]);
        self.rewriter.builder.open_arm(condition, false);
        otherwise(self);
        let otherwise = self.rewriter.builder.close(&[]);
        self.rewriter.builder.branch(condition, then, otherwise);
    }

    fn if_running(&mut self, then: impl FnOnce(&mut Self)) {
        let is_running = self.rewriter.builder.get(self.running);
        self.when(is_running, then, |_| {});
    }

    /// Whether the trip goes into a region with these `calls`, as it does when it is running if `condition` holds.
    fn enters(&mut self, condition: Value, calls: Range<usize>) -> Value {
        let builder = &mut self.rewriter.builder;
        let (is_running, call) = (builder.get(self.running), builder.get(self.resumed));
        let later = builder.binary_with(BinaryOp::Sub, call, calls.start as i128);
        let (runs, resumes) = (
            builder.and(is_running, condition),
            builder.compare_with(CompareOp::Lt, later, calls.len() as i128),
        );
        builder.or(runs, resumes)
    }

    fn region(&mut self, region: &'f Region) {
        let frames = self.frames;
        for run in region.body.chunk_by(|a, b| !has_call(frames, a) && !has_call(frames, b)) {
            let inst = &run[0];
            self.rewriter.locate(inst);
            match inst.op {
                _ if !has_call(frames, inst) => self.if_running(|this| this.straight(run)),
                Op::If => {
                    let condition = self.fetch(inst.args[0]);
                    let enters = self.enters(condition, calls_in(frames, &inst.regions[0]));
                    self.when(
                        enters,
                        |this| this.region(&inst.regions[0]),
                        |this| this.region(&inst.regions[1]),
                    );
                }
                Op::For { inclusive } => self.counted_loop(inst, inclusive),
                Op::While => {
                    let test = |this: &mut Self| {
                        this.region(&inst.regions[0]);
                        this.fetch(inst.regions[0].yields[0])
                    };
                    self.repeat(test, &inst.regions[1], |_| {});
                }
                _ => self.call(number_of(frames, inst).expect("no other operation has one inside")),
            }
        }
    }

    /// Instructions without a call.
    fn straight(&mut self, run: &'f [Inst]) {
        let values = &self.rewriter.old.values;
        for inst in run {
            self.rewriter.locate(inst);
            match inst.op {
                // The loop that had this marker is no longer one that can be run again from a snapshot.
                Op::Local(_) | Op::Derivative(DerivativeOp::Checkpoint) => {}
                Op::Variable(_) if self.frames.only_origin(inst.results[0]).is_some() => {}
                Op::Variable(_) => {
                    let zero = self
                        .rewriter
                        .builder
                        .zero(values.ty(inst.results[0]).content().expect("a variable"));
                    self.rewriter.builder.set(self.variables[&inst.results[0]], zero);
                }
                _ => {
                    inst.free_values(values)
                        .iter()
                        .chain(&inst.args)
                        .for_each(|&old| _ = self.fetch(old));
                    self.rewriter.copy(inst, &mut Identity);
                    for &old in
                        inst.results.iter().filter(|&&old| self.frames.only_origin(old).is_none())
                    {
                        let new = self.rewriter.value(old);
                        self.rewriter.builder.set(self.variables[&old], new);
                    }
                }
            }
        }
    }

    fn repeat(
        &mut self,
        test: impl FnOnce(&mut Self) -> Value,
        body: &'f Region,
        step: impl FnOnce(&mut Self),
    ) {
        self.rewriter.builder.open(&[]);
        let holds = test(self);
        let goes_on = self.enters(holds, calls_in(self.frames, body));
        let test = self.rewriter.builder.close(&[goes_on]);
        self.rewriter.builder.open(&[]);
        self.region(body);
        self.if_running(step);
        let body = self.rewriter.builder.close(&[]);
        self.rewriter.builder.append(Op::While, &[], vec![test, body], &[]);
    }

    fn counted_loop(&mut self, inst: &'f Inst, inclusive: bool) {
        let index = self.variables[&inst.regions[0].params[0]];
        let has_more = self.rewriter.builder.variable("a loop's end", Type::BOOL);
        self.if_running(|this| {
            let bounds = [inst.args[0], inst.args[1]].map(|old| this.fetch(old));
            let has_trips = this.rewriter.builder.has_trips(bounds, inclusive);
            this.rewriter.builder.set(index, bounds[0]);
            this.rewriter.builder.set(has_more, has_trips);
        });
        self.repeat(
            |this| this.rewriter.builder.get(has_more),
            &inst.regions[0],
            |this| {
                let (end, builder) = (this.fetch(inst.args[1]), &mut this.rewriter.builder);
                let done = builder.get(index);
                let next = builder.binary_with(BinaryOp::Add, done, 1);
                let is_inside =
                    builder.compare(CompareOp::Lt, if inclusive { done } else { next }, end);
                builder.set(index, next);
                builder.set(has_more, is_inside);
            },
        );
    }

    fn call(&mut self, number: usize) {
        let builder = &mut self.rewriter.builder;
        let (is_running, depth) = (builder.get(self.running), self.stack.frames.len.variable);
        let [none, own] =
            [0, number].map(|call| builder.constant(Constant::of(Scalar::U32, call as i128)));
        let [no, yes] = [false, true].map(|is_running| builder.constant(is_running));
        let push = |this: &mut Self| {
            let builder = &mut this.rewriter.builder;
            let frame = builder.get(depth);
            this.stack.admit(builder, frame);
            let frames = builder.get(this.stack.frames.array.variable);
            builder.store(frames, 0, &[frame], own);
            let next = builder.binary_with(BinaryOp::Add, frame, 1);
            builder.set(depth, next);
            builder.set(this.running, no);
            this.transfer(number, frame, true);
        };
        let pop = |this: &mut Self| {
            let builder = &mut this.rewriter.builder;
            let frame = builder.get(depth);
            builder.set(this.resumed, none);
            builder.set(this.running, yes);
            this.transfer(number, frame, false);
        };
        self.when(is_running, push, |this| {
            let call = this.rewriter.builder.get(this.resumed);
            let is_own = this.rewriter.builder.compare(CompareOp::Eq, call, own);
            this.when(is_own, pop, |_| {});
        });
    }

    /// Saves what a call keeps, or restores it.
    fn transfer(&mut self, number: usize, frame: Value, saves: bool) {
        let frames = self.rewriter.builder.get(self.stack.frames.array.variable);
        for (old, storage) in &self.frames.calls[number - 1].1 {
            let own = self.variables.get(old).copied().unwrap_or_else(|| self.rewriter.value(*old));
            let builder = &mut self.rewriter.builder;
            match *storage {
                Storage::Field(field) if saves => {
                    let value = builder.get(own);
                    builder.store(frames, field, &[frame], value);
                }
                Storage::Field(field) => {
                    let value = builder.load(frames, field, &[frame]);
                    builder.set(own, value);
                }
                Storage::Bank(bank) => {
                    let top = self.stack.banks[bank][0];
                    let handle = builder.get(if saves { own } else { top });
                    builder.set(if saves { top } else { own }, handle);
                }
                Storage::Fields(ref fields) => {
                    for (local, &field) in fields.iter().enumerate() {
                        let bounds = builder.index_bounds(own, local);
                        builder.serial_nest(&[], &bounds, &mut |builder, at| {
                            let in_frame =
                                ValueList::from_iter([frame].into_iter().chain(at.iter().copied()));
                            let mut ends = [(own, local, at), (frames, field, &in_frame[..])];
                            ends.rotate_left(usize::from(!saves));
                            let value = builder.load(ends[0].0, ends[0].1, ends[0].2);
                            builder.store(ends[1].0, ends[1].1, ends[1].2, value);
                        });
                    }
                }
            }
        }
    }
}
