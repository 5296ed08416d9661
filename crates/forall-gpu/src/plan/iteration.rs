//! Lowers the body of a parallel loop for a single thread.
//!
//! ```text
//! check ok                    =>    if !ok { record the failure; leave }
//! reduce(add) sum, v          =>    total = total + v             // a variable
//! a[i] += v, uncontended      =>    a[i] = a[i] + v
//! a[p[i]] += v, contended     =>    atomic a[p[i]] += v
//! forall j { .. }             =>    for j { .. }
//! ```
//!
//! An inner parallel loop may run in any order, so it may run serially. An accumulation loses its
//! atomicity only if dependence analysis proves that no other iteration touches the element, or if
//! one thread runs everything.

use forall_ir::analysis::{InstId, Pace};
use forall_ir::{
    Accumulation, Atomic, BinaryOp, Builder, CompareOp, Forall, GpuOp, Inst, Message, Mode, Op,
    Region, Rewrite, Rewriter, Scalar, Shared, Terms, Value, ValueList,
};
use forall_runtime::MOST_PRINTS;

use super::failures::entry;
use super::grid::{Planner, words_type};
use super::{Extra, Layout, store, word};

impl<'f> Rewrite<'f> for Planner<'f> {
    fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        if self.interleaved_access(rewriter, inst) {
            return;
        }
        let args = rewriter.values(&inst.args);
        let builder = &mut rewriter.builder;
        match &inst.op {
            Op::Check(message) => {
                let terms = Terms::new(builder);
                self.failures.fail_if(
                    !terms.of(args[0]),
                    message.clone(),
                    &self.inner_indices,
                    &args[1..],
                );
            }
            &Op::Binary(op, mode) => {
                let result = self.arithmetic(builder, op, mode, args[0], args[1]);
                rewriter.bind(&inst.results, &[result]);
            }
            Op::Reduce(..) | Op::ReduceLeast { .. } | Op::ReduceScaled => {
                let (variables, terms) = args.split_at(args.len() / 2);
                builder.contribute_serially(&inst.op, variables, terms);
            }
            &Op::Accumulate(accumulation) => {
                let id = InstId::of(inst);
                let atomic = match self.layout {
                    Layout::Alone => false,
                    Layout::Teams => true,
                    _ => self.task.contention.contended.contains(&id),
                };
                self.is_crowded = atomic && self.task.crowded.contains(&id);
                match self
                    .task
                    .contention
                    .target_of
                    .get(&id)
                    .filter(|_| self.layout == Layout::Copies)
                {
                    Some(&target) => self.accumulate_in_copy(builder, target, accumulation, &args),
                    None => {
                        self.accumulate(builder, Accumulation { atomic, ..accumulation }, &args)
                    }
                }
            }
            &Op::Atomic(field, kind) if self.layout == Layout::Alone => {
                let old = unshared_update(builder, field, kind, &args);
                rewriter.bind(&inst.results, &[old]);
            }
            Op::Print(message) => self.print(builder, message, &args),
            Op::Iteration => self.inner_indices.extend(args),
            Op::Local(_) | Op::Scratch => self.local(rewriter, inst, false),
            Op::Forall(forall) => self.serial_loop(rewriter, inst, forall),
            &Op::For { inclusive }
                if self.task.paces.of(inst.regions[0].params[0]) == Pace::Stretches =>
            {
                self.loop_in_stretches(rewriter, inst, inclusive)
            }
            Op::Unary(_)
            | Op::Compare(_)
            | Op::Overflows(_)
            | Op::MulAdd
            | Op::Math(_)
            | Op::Half(_)
            | Op::Select
            | Op::Cast
            | Op::Bitcast
            | Op::Start(_)
            | Op::Extent(_)
            | Op::Allocate
            | Op::Duplicate
            | Op::Table(_)
            | Op::Flatten
            | Op::Load(_)
            | Op::Store(_)
            | Op::Atomic(..)
            | Op::Variable(_)
            | Op::Get
            | Op::Set
            | Op::Least { .. }
            | Op::Call(_)
            | Op::Host(_)
            | Op::Service(_)
            | Op::Wrap
            | Op::Version
            | Op::Foreign(_)
            | Op::Plain(_)
            | Op::IsConstant
            | Op::Reserve
            | Op::Publish(_)
            | Op::Push(_)
            | Op::Pop(_)
            | Op::Note(_)
            | Op::Recall(_)
            | Op::Derivative(_)
            | Op::If
            | Op::For { .. }
            | Op::While
            | Op::Launch(_)
            | Op::Machine(_)
            | Op::Gpu(_) => rewriter.copy_with(inst.op.clone(), inst, |rewriter, region| {
                if self.starts_an_endless_trip(inst, region) {
                    self.failures.poll_now_and_then(&Terms::new(&mut rewriter.builder));
                }
                self.thread_region(rewriter, region)
            }),
        }
    }
}

impl<'f> Planner<'f> {
    pub fn thread_region(&mut self, rewriter: &mut Rewriter<'f>, region: &'f Region) -> ValueList {
        let depth = self.inner_indices.len();
        let yields = rewriter.contents(region, self);
        self.inner_indices.truncate(depth);
        yields
    }

    /// Whether `region` is the body of a loop that may not terminate. Such a loop must poll for
    /// failures, since in serial order an earlier iteration's panic would have kept it from
    /// running.
    pub fn starts_an_endless_trip(&self, inst: &Inst, region: &Region) -> bool {
        self.task.can_fail
            && self.task.paces.may_be_endless(inst)
            && inst.regions.last().is_some_and(|body| std::ptr::eq(body, region))
    }

    fn loop_in_stretches(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst, inclusive: bool) {
        let args = rewriter.values(&inst.args);
        let types = rewriter.old.values.types(&inst.results);
        let stretches = rewriter.builder.open_stretches(&args, inclusive);
        let terms = Terms::new(&mut rewriter.builder);
        terms.when(terms.of(stretches.is_later), || self.failures.poll(&terms));
        rewriter.open(&inst.regions[0]);
        let next = self.thread_region(rewriter, &inst.regions[0]);
        rewriter.locate(inst);
        let builder = &mut rewriter.builder;
        let body = builder.close(&next);
        let results = builder.append(Op::For { inclusive }, &stretches.inner, vec![body], &types);
        let results = builder.close_stretches(stretches, &results);
        rewriter.bind(&inst.results, &results);
    }

    /// Emits the body of the inner parallel loop `inst` for the indices `at`.
    pub fn inner_iteration(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst, at: &[Value]) {
        let depth = self.inner_indices.len();
        rewriter.bind(&inst.regions[0].params, at);
        if self.starts_an_endless_trip(inst, &inst.regions[0]) {
            self.failures.poll_now_and_then(&Terms::new(&mut rewriter.builder));
        }
        if matches!(inst.op, Op::Forall(Forall { internal: false, .. })) {
            self.inner_indices.extend(at);
        }
        self.thread_region(rewriter, &inst.regions[0]);
        self.inner_indices.truncate(depth);
    }

    fn serial_loop(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst, forall: &Forall) {
        let args = rewriter.values(&inst.args);
        let totals: Vec<Value> = args[2 * forall.rank..]
            .iter()
            .map(|&initial| rewriter.builder.variable_of(initial))
            .collect();
        rewriter.bind(&inst.regions[0].params[forall.rank..], &totals);
        nest(rewriter, inst, forall.rank, |rewriter, at| self.inner_iteration(rewriter, inst, &at));
        let results: Vec<Value> = totals.iter().map(|&total| rewriter.builder.get(total)).collect();
        rewriter.bind(&inst.results, &results);
    }

    fn check_overflow(&mut self, builder: &mut Builder, op: BinaryOp, a: Value, b: Value) {
        let overflows = builder.overflows(op, a, b);
        let terms = Terms::new(builder);
        self.failures.fail_if(
            terms.of(overflows),
            Message::fixed(op.overflow_message()),
            &self.inner_indices,
            &[],
        );
    }

    fn arithmetic(
        &mut self,
        builder: &mut Builder,
        op: BinaryOp,
        mode: Mode,
        a: Value,
        b: Value,
    ) -> Value {
        if mode != Mode::Checked {
            return builder.arithmetic(op, mode, a, b);
        }
        self.check_overflow(builder, op, a, b);
        builder.binary(op, a, b)
    }

    /// Emits an accumulation. Any `Accumulate` that this leaves in the kernel is atomic and has no
    /// overflow check.
    pub fn accumulate(
        &mut self,
        builder: &mut Builder,
        accumulation: Accumulation,
        args: &[Value],
    ) {
        let Accumulation { field, op, mode, atomic, .. } = accumulation;
        let (&value, place) = args.split_last().expect("a value");
        let is_crowded = std::mem::take(&mut self.is_crowded);
        if !atomic {
            let old = builder.load(place[0], field, &place[1..]);
            let new = self.arithmetic(builder, op, mode, old, value);
            builder.store(place[0], field, &place[1..], new);
        } else if mode == Mode::Checked {
            let old = builder.value(
                Op::Atomic(field, Atomic::Fetch(op)),
                args,
                builder.values.ty(value).clone(),
            );
            self.check_overflow(builder, op, old, value);
        } else {
            if is_crowded {
                builder.effect(Op::Gpu(GpuOp::Crowded), &[]);
            }
            builder.effect(Op::Accumulate(accumulation), args);
        }
    }

    fn print(&mut self, builder: &mut Builder, message: &Shared<Message>, args: &[Value]) {
        let printed =
            self.printed.unwrap_or_else(|| self.add_extra(builder, Extra::Prints, words_type()));
        self.printed = Some(printed);
        let values = &self.task.launch.task.values;
        self.task.forall().walk(&mut |inst| {
            if let Op::Print(_) = inst.op {
                let words: usize =
                    inst.args.iter().map(|&arg| values.scalar(arg).bytes().div_ceil(4)).sum();
                self.prints.entry_words = self.prints.entry_words.max(2 + words);
            }
        });
        let terms = Terms::new(builder);
        let count = [terms.of(printed), terms.constant(0_usize), word(&terms, 1)];
        let number = terms.value(Op::Atomic(0, Atomic::Fetch(BinaryOp::Add)), &count, Scalar::U32);
        terms.when(number.lt(word(&terms, MOST_PRINTS)), || {
            let first = number * word(&terms, self.prints.entry_words) + 1;
            let words = std::iter::once(terms.of(self.item).get()).chain(entry(
                &terms,
                &mut self.prints.each,
                message.clone(),
                &[],
                args,
            ));
            (0..).zip(words).for_each(|(k, each): (i128, _)| store(printed, first + k, each));
        });
    }
}

/// Emits serial loops over the first `rank` axes of a parallel loop.
pub fn nest<'f>(
    rewriter: &mut Rewriter<'f>,
    forall: &'f Inst,
    rank: usize,
    body: impl FnOnce(&mut Rewriter<'f>, Vec<Value>),
) {
    let bounds: Vec<ValueList> = forall.axes().map(|axis| rewriter.values(&axis[1..])).collect();
    // Skip the whole nest if any inner axis is empty, since an outer one may be very long.
    let mut has_any = rewriter.builder.constant(true);
    for axis in &bounds[1..] {
        let is_open = rewriter.builder.compare(CompareOp::Lt, axis[0], axis[1]);
        has_any = rewriter.builder.and(has_any, is_open);
    }
    rewriter.builder.open(&[]);
    let at = (0..rank).map(|_| rewriter.builder.open(&[Scalar::U64.into()])[0]).collect();
    body(rewriter, at);
    for axis in bounds[..rank].iter().rev() {
        let region = rewriter.builder.close(&[]);
        rewriter.builder.append(Op::For { inclusive: false }, axis, vec![region], &[]);
    }
    let loops = rewriter.builder.close(&[]);
    rewriter.builder.branch(has_any, loops, Region::default());
}

fn unshared_update(builder: &mut Builder, field: usize, kind: Atomic, args: &[Value]) -> Value {
    let (place, operands) = args.split_at(1 + builder.values.array(args[0]).index_count(field));
    let old = builder.load(place[0], field, &place[1..]);
    let terms = Terms::new(builder);
    let (old, operand) = (terms.of(old), terms.of(operands[0]));
    let new = match kind {
        Atomic::Fetch(op) => old.binary(op, operand),
        Atomic::CompareExchange => old.unless(old.bits().eq(operand.bits()), terms.of(operands[1])),
    };
    terms.with(|builder| builder.store(place[0], field, &place[1..], new.value));
    old.value
}
