//! The interpreter's state, and a step for each operation.

use std::rc::Rc;

use forall_ir::analysis::InstId;
use forall_ir::{
    Atomic, BinaryOp, Combiner, CompareOp, Constant, Fault, FaultKind, Forall, Function, Growth,
    Inst, MathOp, Mode, Op, Region, Type, Value, eval,
};
use smallvec::SmallVec;

use super::awaited::PutOff;
use super::grid::ThreadState;
use super::races::{Nest, Touch};
use super::stretches::SeenInputs;
use super::view::{Spot, View};
use super::{Interpreter, Offload};
use crate::{ArrayWords, Frame, Words, push_scalar, take_scalar, word_count};

pub type Step<T = ()> = Result<T, Box<Fault>>;

#[derive(Clone)]
pub enum Datum<'f> {
    Scalar(Constant),
    Array(Rc<View<'f>>),
    /// A scalar that needs the result of a launch, by its number.
    Awaited(usize),
    /// No array, or not yet computed.
    Nothing,
}

type Data<'f> = SmallVec<[Datum<'f>; 4]>;

pub struct Machine<'f> {
    program: &'f Interpreter,
    pub function: &'f Function,
    pub frame: &'f mut Frame,
    /// By value. A variable's entry is what it holds.
    pub data: Vec<Datum<'f>>,
    pub nest: Nest,
    pub offload: Option<&'f mut dyn Offload>,
    pub put_off: PutOff<'f>,
    pub seen_inputs: SeenInputs,
    /// Of all serial loops so far.
    pub trips: u64,
    pub thread: ThreadState,
}

/// # Safety
/// As `Executable::run`.
pub unsafe fn run<'f>(
    program: &'f Interpreter,
    frame: &'f mut Frame,
    offload: Option<&'f mut dyn Offload>,
) -> Step {
    // SAFETY: the caller's promise.
    let mut machine = unsafe { Machine::new(program, frame, offload) };
    machine.body(&program.function.body)?;
    machine.await_all(&program.function.body.yields)?;
    machine.frame.results = machine.words(&program.function.body.yields)[..].into();
    Ok(())
}

impl<'f> Machine<'f> {
    /// # Safety
    /// As `Executable::run`.
    pub unsafe fn new(
        program: &'f Interpreter,
        frame: &'f mut Frame,
        offload: Option<&'f mut dyn Offload>,
    ) -> Self {
        let function = &program.function;
        let values = &function.values;
        let initial = |value: Value| match (values.constant(value), values.ty(value)) {
            (Some(constant), Type::Scalar(_)) => Datum::Scalar(constant),
            _ => Datum::Nothing,
        };
        let data = values.all().map(initial).collect();
        let arguments = frame.arguments.clone();
        let (nest, thread, put_off, seen_inputs) = Default::default();
        let mut machine = Self {
            program,
            function,
            frame,
            data,
            nest,
            offload,
            put_off,
            seen_inputs,
            trips: 0,
            thread,
        };
        // SAFETY: the caller vouches for the frame's arrays.
        unsafe { machine.receive(&function.body.params, &arguments) };
        machine
    }

    fn with_mirror(&mut self, mut view: View<'f>) -> Datum<'f> {
        let ArrayWords { slot, address, .. } = view.words();
        // SAFETY: a view is of a live array, and uses its mirror only when it is accessed.
        view.mirror = unsafe { self.frame.mirror([slot, address], view.bytes()) };
        Datum::Array(Rc::new(view))
    }

    #[inline]
    pub fn scalar(&self, value: Value) -> Constant {
        match self.data[value.index()] {
            Datum::Scalar(constant) => constant,
            _ => unreachable!("verified to be a scalar"),
        }
    }

    pub fn scalars(&self, values: &[Value]) -> SmallVec<[Constant; 3]> {
        values.iter().map(|&value| self.scalar(value)).collect()
    }

    pub fn view(&self, value: Value) -> Option<&Rc<View<'f>>> {
        match &self.data[value.index()] {
            Datum::Array(view) => Some(view),
            _ => None,
        }
    }

    fn read(&self, values: &[Value]) -> Data<'f> {
        values.iter().map(|value| self.data[value.index()].clone()).collect()
    }

    pub fn write(&mut self, values: &[Value], data: impl IntoIterator<Item = Datum<'f>>) {
        for (value, datum) in values.iter().zip(data) {
            self.data[value.index()] = datum;
        }
    }

    pub fn assign(&mut self, targets: &[Value], sources: &[Value]) {
        match (targets, sources) {
            ([], _) => {}
            ([target], [source]) => self.data[target.index()] = self.data[source.index()].clone(),
            // A source may be a target too.
            _ => self.write(targets, self.read(sources)),
        }
    }

    #[inline]
    pub fn put(&mut self, value: Value, constant: Constant) {
        self.data[value.index()] = Datum::Scalar(constant);
    }

    pub fn words(&self, values: &[Value]) -> Words {
        let mut words = Words::new();
        for &value in values {
            match &self.data[value.index()] {
                Datum::Array(view) => view.words().push(&mut words),
                &Datum::Scalar(scalar) => push_scalar(&mut words, scalar),
                Datum::Awaited(_) => unreachable!("the host has waited for it"),
                Datum::Nothing => {
                    words.resize(words.len() + word_count(self.function.values.ty(value)), 0)
                }
            }
        }
        words
    }

    /// # Safety
    /// The arrays in `words` stay valid for as long as `values` are used.
    unsafe fn receive(&mut self, values: &[Value], mut words: &[u64]) {
        for &value in values {
            self.data[value.index()] = match self.function.values.ty(value) {
                Type::Array(ty) => match ArrayWords::take(&mut words, ty.rank) {
                    ArrayWords { address: 0, .. } => Datum::Nothing,
                    // SAFETY: the caller's promise.
                    array => self.with_mirror(unsafe { View::new(ty, array) }),
                },
                _ => Datum::Scalar(take_scalar(&mut words, self.function.values.scalar(value))),
            };
        }
    }

    fn live_slots(&self, inst: &Inst) -> Vec<u64> {
        let live = self.program.live_arrays[&InstId::of(inst)].iter();
        live.filter_map(|&array| Some(self.view(array)?.words().slot)).collect()
    }

    fn panic(&self, message: impl Into<String>, inst: &Inst) -> Box<Fault> {
        Box::new(Fault::panic(message, &inst.loc, self.nest.current().indices.clone()))
    }

    pub fn body(&mut self, region: &'f Region) -> Step {
        let depth = self.nest.depth();
        let stretches = self.program.stretches.of(region);
        crate::stack::with_region_stack(|| self.run_all(&region.body, stretches))??;
        self.nest.finish(depth);
        Ok(())
    }

    pub fn inst(&mut self, inst: &'f Inst) -> Step {
        let args = &inst.args[..];
        let results = &inst.results[..];
        if self.offload.is_some() {
            if !self.put_off.is_empty() && self.defers(inst)? {
                return Ok(());
            } else if inst.access().is_some() {
                self.fetch(inst)?;
            }
        }
        match &inst.op {
            &Op::Binary(op, mode) => {
                let result =
                    self.combine(inst, op, mode, self.scalar(args[0]), self.scalar(args[1]))?;
                self.put(results[0], result);
            }
            Op::Unary(_)
            | Op::Compare(_)
            | Op::Overflows(_)
            | Op::MulAdd
            | Op::Math(MathOp::Exp)
            | Op::Half(_)
            | Op::Cast
            | Op::Wrap
            | Op::Version
            | Op::Bitcast => {
                let result = eval::apply(
                    &inst.op,
                    &self.scalars(args),
                    self.function.values.scalar(results[0]),
                );
                self.put(results[0], result.expect("these cannot fail"));
            }
            Op::Select => self
                .assign(results, &args[if self.scalar(args[0]).is_true() { 1..2 } else { 2..3 }]),
            Op::Start(_) | Op::Extent(_) => self.measure(inst),
            Op::Allocate | Op::Duplicate | Op::Local(_) | Op::Scratch | Op::Table(_) => {
                let view = self.new_array(inst).map_err(|fault| fault.at(&inst.loc))?;
                let array = self.with_mirror(view);
                self.write(results, [array]);
            }
            Op::Load(_) => {
                let (view, spot) = self.touch(inst)?;
                self.put(results[0], view.read(spot));
            }
            Op::Store(_) => {
                let (view, spot) = self.touch(inst)?;
                view.write(spot, self.scalar(inst.written_value()));
            }
            Op::Accumulate(a) => {
                let (view, spot) = self.touch(inst)?;
                view.write(
                    spot,
                    self.combine(
                        inst,
                        a.op,
                        a.mode,
                        view.read(spot),
                        self.scalar(inst.written_value()),
                    )?,
                );
            }
            &Op::Atomic(_, kind) => {
                let (view, spot) = self.touch(inst)?;
                let old = view.read(spot);
                let value = self.scalar(inst.written_value());
                match kind {
                    Atomic::Fetch(BinaryOp::And) => view
                        .write(spot, Constant::from_bits(old.scalar(), old.bits() & value.bits())),
                    Atomic::Fetch(op) => {
                        view.write(spot, self.combine(inst, op, Mode::Plain, old, value)?)
                    }
                    Atomic::CompareExchange if old == self.scalar(args[args.len() - 2]) => {
                        view.write(spot, value)
                    }
                    Atomic::CompareExchange => {}
                }
                self.put(results[0], old);
            }
            Op::Flatten => {
                let ty = self.function.values.ty(results[0]).array().expect("an array");
                let flat = self
                    .view(args[0])
                    .map_or(Datum::Nothing, |view| Datum::Array(Rc::new(view.flattened(ty))));
                self.write(results, [flat]);
            }
            Op::Print(message) => {
                self.settle()?;
                let values = self.scalars(args);
                self.frame.output.print(0, || message.render(&values));
            }
            Op::Variable(_) => {
                let scalar = self.function.values.ty(results[0]).content().and_then(Type::scalar);
                self.write(
                    results,
                    [scalar
                        .map_or(Datum::Nothing, |scalar| Datum::Scalar(Constant::of(scalar, 0)))],
                );
            }
            Op::Get => self.assign(results, args),
            Op::Set => self.assign(&args[..1], &args[1..]),
            &Op::Reduce(op, mode) => {
                let total =
                    self.combine(inst, op, mode, self.scalar(args[0]), self.scalar(args[1]))?;
                self.put(args[0], total);
            }
            &Op::Least { keys } | &Op::ReduceLeast { keys } => {
                let (totals, terms) = args.split_at(args.len() / 2);
                let mut least = self.scalars(totals);
                Combiner::Least { keys, len: terms.len() }.apply(&mut least, &self.scalars(terms));
                let targets = if results.is_empty() { totals } else { results };
                self.write(targets, least.into_iter().map(Datum::Scalar));
            }
            Op::ReduceScaled => {
                let mut product = self.scalars(&args[..2]);
                Combiner::Scaled.apply(&mut product, &self.scalars(&args[2..]));
                self.write(&args[..2], product.into_iter().map(Datum::Scalar));
            }
            Op::Check(_) if self.scalar(args[0]).is_true() => {}
            Op::Check(message) => {
                let iteration = self.nest.current().indices.clone();
                return Err(Box::new(message.fault(
                    &self.scalars(&args[1..]),
                    &inst.loc,
                    iteration,
                )));
            }
            Op::Host(function) => {
                self.settle()?;
                let outputs = (function.run)(&self.scalars(args))?;
                self.write(results, outputs.into_iter().map(Datum::Scalar));
            }
            Op::Service(service) => {
                let output =
                    service.run(&self.scalars(args), &inst.loc, &self.frame.inspections)?;
                self.write(results, output.into_iter().map(Datum::Scalar));
            }
            Op::Plain(_) | Op::Note(_) | Op::Recall(_) => self.plain_call(inst)?,
            &Op::Publish(param) => {
                let before = self.function.body.params[..param].iter();
                let at: usize =
                    before.map(|&param| word_count(self.function.values.ty(param))).sum();
                let words = self.words(args);
                self.frame.arguments[at..at + words.len()].copy_from_slice(&words);
            }
            Op::Push(site) => {
                let types = self.function.values.types(args);
                let words = self.words(args);
                // SAFETY: they are the words of live values.
                unsafe { self.frame.push_record(site, &types, &words) }
                    .map_err(|fault| fault.at(&inst.loc))?;
            }
            Op::Pop(_) => {
                let live = self.live_slots(inst);
                let mut words = Words::new();
                self.frame.pop_record(&self.function.values.types(results), &live, &mut words);
                // SAFETY: the frame keeps them for as long as a later instruction may use them.
                unsafe { self.receive(results, &words) };
            }
            Op::Iteration => {
                let indices: Vec<usize> =
                    args.iter().map(|&index| self.scalar(index).bits() as usize).collect();
                self.nest.start(self.nest.depth(), &indices);
            }
            Op::If => {
                let arm = &inst.regions[usize::from(!self.scalar(args[0]).is_true())];
                self.body(arm)?;
                self.assign(results, &arm.yields);
            }
            &Op::For { inclusive } => self.counted_loop(inst, inclusive)?,
            Op::While => self.while_loop(inst)?,
            Op::Forall(forall) => self.parallel_loop(inst, forall)?,
            Op::Launch(launch) => self.launch(inst, launch)?,
            &Op::Gpu(op) => self.thread_op(inst, op)?,
            Op::Call(_)
            | Op::Foreign(_)
            | Op::IsConstant
            | Op::Reserve
            | Op::Math(_)
            | Op::Derivative(_)
            | Op::Machine(_) => {
                return Err(internal("cannot be interpreted", inst));
            }
        }
        Ok(())
    }

    /// Runs a `Start` or an `Extent`. Hoisting can ask these of a handle that refers to nothing yet.
    #[inline]
    pub fn measure(&mut self, inst: &Inst) {
        let size = self.view(inst.args[0]).map_or(0, |view| match inst.op {
            Op::Start(axis) => view.words().starts[axis],
            Op::Extent(axis) => view.words().extents[axis],
            _ => unreachable!("it asks for a size"),
        });
        self.data[inst.results[0].index()] = Datum::Scalar((size as usize).into());
    }

    #[inline]
    fn combine(
        &self,
        inst: &Inst,
        op: BinaryOp,
        mode: Mode,
        a: Constant,
        b: Constant,
    ) -> Step<Constant> {
        eval::binary(op, mode, a, b).ok_or_else(|| match mode {
            Mode::Checked => self.panic(op.overflow_message(), inst),
            _ => internal("lacks its check", inst),
        })
    }

    fn new_array(&mut self, inst: &Inst) -> Result<View<'f>, Fault> {
        let ty = self.function.values.ty(inst.results[0]).array().expect("an array");
        let words = self.words(&inst.args);
        let (source, domain) = match &inst.op {
            Op::Local(_) | Op::Scratch => return View::local(ty, &words, &[]),
            Op::Table(table) => return View::local(ty, &[], table.bytes()),
            Op::Duplicate => (Some([words[0], words[1]]), &words[2..]),
            _ => (None, &words[..]),
        };
        let (starts, extents) = domain[..2 * ty.rank].split_at(ty.rank);
        let live = self.live_slots(inst);
        // SAFETY: the source is a live array of this type and these extents. The frame keeps the
        // new one for as long as a later instruction may use it.
        unsafe {
            let [slot, address] = self.frame.allocate(ty.element_bytes, extents, source, &live)?;
            // A plan may name a box that needs no zeros.
            if let (None, Some((firsts, lens))) =
                (source, domain[2 * ty.rank..].split_at_checked(ty.rank))
                && ty.rank > 0
                && lens == extents
                && firsts.iter().all(|&first| first == 0)
            {
                self.frame.leave_uncleared(slot)?;
            }
            Ok(View::new(ty, ArrayWords { slot, address, starts, extents }))
        }
    }

    /// Finds the element of an access, and reports a race on it.
    #[inline]
    pub fn touch(&self, inst: &'f Inst) -> Step<(&View<'f>, Spot)> {
        let (array, field, indices) = inst.access().expect("an access");
        let indices = || indices.iter().map(|&index| self.scalar(index).bits() as u64);
        if let Some(view) = self.view(array).filter(|view| view.ty.growth != Growth::None) {
            view.reach(indices().next().expect("it has an axis"))
                .map_err(|fault| fault.at(&inst.loc))?;
        }
        let found =
            self.view(array).and_then(|view| Some((&**view, view.locate(field, indices())?)));
        let (view, spot) = found.ok_or_else(|| internal("lacks its check", inst))?;
        if self.is_watched(inst) {
            let stored = matches!(inst.op, Op::Store(_)).then(|| self.scalar(inst.written_value()));
            let touch = Touch::of_access(inst, stored, &self.nest);
            self.watch(view, spot.offset, touch, || indices().collect())?;
        }
        Ok((view, spot))
    }

    /// Whether it may take part in a race.
    #[inline]
    pub fn is_watched(&self, inst: &Inst) -> bool {
        self.program.watched.contains(&InstId::of(inst))
    }

    /// Records a touch of the scalar at `offset`, and reports a race on it.
    pub fn watch(
        &self,
        view: &View<'f>,
        offset: usize,
        touch: Touch<'f>,
        indices: impl FnOnce() -> Vec<u64>,
    ) -> Step {
        let Some(rival) = view.history.borrow_mut().record(&self.nest, view.base + offset, &touch)
        else {
            return Ok(());
        };
        let starts = view.words().starts.iter().chain(std::iter::repeat(&0));
        let element: Vec<usize> =
            indices().iter().zip(starts).map(|(index, start)| (index + start) as usize).collect();
        let accesses =
            [&rival, &touch].map(|each| (each.verb, &each.iteration.indices[..], &each.inst.loc));
        Err(Box::new(Fault::race(&element, accesses)))
    }

    fn counted_loop(&mut self, inst: &'f Inst, inclusive: bool) -> Step {
        let body = &inst.regions[0];
        let (mut index, end) = (self.scalar(inst.args[0]), self.scalar(inst.args[1]));
        let carried = &body.params[1..];
        self.assign(carried, &inst.args[2..]);
        let mut more =
            eval::compare(if inclusive { CompareOp::Le } else { CompareOp::Lt }, index, end);
        while more {
            self.count_trip()?;
            self.put(body.params[0], index);
            self.body(body)?;
            self.assign(carried, &body.yields);
            let next = Constant::from_bits(index.scalar(), index.bits().wrapping_add(1));
            more = end != if inclusive { index } else { next };
            index = next;
        }
        self.assign(&inst.results, carried);
        Ok(())
    }

    fn while_loop(&mut self, inst: &'f Inst) -> Step {
        let (test, body) = (&inst.regions[0], &inst.regions[1]);
        self.assign(&test.params, &inst.args);
        loop {
            self.count_trip()?;
            self.body(test)?;
            self.await_all(&test.yields[..1])?;
            if !self.scalar(test.yields[0]).is_true() {
                self.assign(&inst.results, &test.yields[1..]);
                return Ok(());
            }
            self.assign(&body.params, &test.yields[1..]);
            self.body(body)?;
            self.assign(&test.params, &body.yields);
        }
    }

    fn parallel_loop(&mut self, inst: &'f Inst, forall: &Forall) -> Step {
        let body = &inst.regions[0];
        let (indices, reducers) = body.params.split_at(forall.rank);
        let (bounds, initial) = inst.args.split_at(2 * forall.rank);
        let bounds: Vec<usize> =
            bounds.iter().map(|&bound| self.scalar(bound).bits() as usize).collect();
        let (starts, ends) = bounds.split_at(forall.rank);
        self.assign(reducers, initial);

        let depth = self.nest.depth();
        let mut at = starts.to_vec();
        let mut more = starts.iter().zip(ends).all(|(start, end)| start < end);
        while more {
            self.nest.start(depth, if forall.internal { &[] } else { &at });
            self.write(indices, at.iter().map(|&index| Datum::Scalar(index.into())));
            self.body(body)?;
            more = (0..forall.rank).rev().any(|axis| {
                at[axis] = if at[axis] + 1 < ends[axis] { at[axis] + 1 } else { starts[axis] };
                at[axis] != starts[axis]
            });
        }
        self.nest.finish(depth);
        self.assign(&inst.results, reducers);
        Ok(())
    }
}

pub fn internal(problem: &str, inst: &Inst) -> Box<Fault> {
    Box::new(Fault::new(FaultKind::Internal, format!("`{}` {problem}", inst.op)).at(&inst.loc))
}
