//! Runs a compiled host program, and serves its requests.

mod allocation;
mod batch;
mod blocks;
mod growth;
mod launch;
mod plain;
mod printing;
mod queue;
mod routine;
mod series;
mod stored;
mod task;
mod team;

use std::any::Any;
use std::cmp::Reverse;
use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use forall_ir::{Constant, Fault, FaultKind, Function, Launch, Shared, Type};
use forall_llvm::Symbol;
use forall_runtime::cache::Source;
use forall_runtime::{Executable, Frame, Words, push_scalar, take_scalar, word_count};
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use crate::abi::{FINISHED, REQUEST_FAILED, REQUEST_SYMBOL, Request};
use crate::{Cpu, codegen, plan};
use batch::Batch;
use routine::Routine;
pub use stored::Store;
use task::{Task, Variant};
use team::with_helpers;

pub struct Program {
    routine: Routine,
    services: Vec<Service>,
    tasks: Vec<Arc<Task>>,
}

/// A request, with what serving it needs.
struct Service {
    input_words: usize,
    serve: Box<Serve>,
    /// The number of its task, if it is a launch that may wait for a batch.
    deferred: Option<usize>,
}

/// Maps input words to output words. Only the host program may call it, with what its code passes.
type Serve = dyn Fn(&mut Frame, &[u64], &mut Words) -> Result<(), Fault> + Send + Sync;

struct Context<'a> {
    program: &'a Program,
    frame: *mut Frame,
    batch: Batch,
    /// A fault, or a panic of the compiler, which must not unwind through generated code.
    failure: Option<Result<Fault, Box<dyn Any + Send>>>,
}

const REQUESTS: Symbol = Symbol { name: REQUEST_SYMBOL, address: serve_request as *const () };

impl Program {
    /// Takes a planned function. With a store, the tasks keep their code there.
    pub fn compile(function: &Function, cpu: &Cpu, store: Option<Store>) -> Result<Self, Fault> {
        let preferred: FxHashSet<_> = plan::preferred_launches(function).into_iter().collect();
        let task = |launch: &Shared<Launch>| {
            Arc::new(Task::new(launch.clone(), preferred.contains(launch), *cpu, store))
        };
        let tasks: Vec<Arc<Task>> = plan::launches(function).into_iter().map(task).collect();
        let compile = || Routine::compile(codegen::host_program(function), cpu.isa, REQUESTS);
        Ok(Self::new(beside_tasks(&tasks, compile)?, tasks, cpu))
    }

    pub fn read(store: Store, source: &Source, cpu: &Cpu) -> Option<Self> {
        let (routine, tasks) = store.read_program(source.key, &source.imports, REQUESTS)?;
        let task = |(header, text)| Arc::new(Task::stored(header, text, *cpu, store));
        Some(Self::new(routine, tasks.into_iter().map(task).collect(), cpu))
    }

    pub fn write(&self, store: Store, source: &Source) {
        let tasks: Vec<_> = self.tasks.iter().map(|task| (&task.header, task.text())).collect();
        store.write_program(source.key, &source.imports, &self.routine, &tasks);
    }

    fn new(routine: Routine, tasks: Vec<Arc<Task>>, cpu: &Cpu) -> Self {
        let requests = routine.manifest.requests.iter().cloned();
        let services = requests.map(|request| Service::new(request, &tasks, cpu)).collect();
        Self { routine, services, tasks }
    }
}

/// Has helpers compile the preferred tasks while this thread does its `own` part, and then joins them.
fn beside_tasks<T>(tasks: &[Arc<Task>], own: impl FnOnce() -> T) -> T {
    let mut tasks: Vec<_> =
        tasks.iter().filter(|task| task.header.preferred_size.is_some()).collect();
    if tasks.is_empty() {
        return own();
    }
    tasks.sort_by_key(|task| Reverse(task.header.preferred_size));
    let next = AtomicUsize::new(0);
    let compile = |_| {
        while let Some(task) = tasks.get(next.fetch_add(1, Ordering::Relaxed)) {
            // A failure, or a panic of the compiler, comes again when the task is launched.
            let _ = catch_unwind(AssertUnwindSafe(|| task.routine(Variant::Usual).is_ok()));
        }
    };
    with_helpers(crate::pool::threads().min(1 + tasks.len()), &compile, || {
        let result = own();
        // With no helper in sight, the tasks can as well wait until they are needed.
        if next.load(Ordering::Relaxed) > 0 {
            compile(0);
        }
        result
    })
}

impl Executable for Program {
    unsafe fn run(&self, frame: &mut Frame) -> Result<(), Fault> {
        frame.results.resize(self.routine.manifest.result_words, 0);
        let frame: *mut Frame = frame;
        let mut context = Context { program: self, frame, batch: Batch::default(), failure: None };
        // SAFETY: the caller vouches for the arguments, and the results have room. The code
        // writes words of the frame only between requests, and a request does not move them.
        let outcome = unsafe {
            let arguments = (*frame).arguments.as_mut_ptr();
            self.routine.with_workspace(|workspace| {
                self.routine.call(
                    arguments,
                    (*frame).results.as_mut_ptr(),
                    (&raw mut context).cast(),
                    workspace,
                    &raw const (*frame).tape,
                )
            })
        };
        match context.failure {
            Some(Ok(fault)) => Err(fault),
            Some(Err(panic)) => resume_unwind(panic),
            None => outcome,
        }
    }
}

/// # Safety
/// Only a host program calls this, with its own context, and words for this request.
unsafe extern "C" fn serve_request(context: *mut c_void, number: usize, words: *mut u64) -> u32 {
    // SAFETY: the host program waits, so nothing else uses the context or the frame.
    let (context, frame) = unsafe {
        let context = &mut *context.cast::<Context>();
        let frame = &mut *context.frame;
        (context, frame)
    };
    let service = &context.program.services[number];
    // SAFETY: the program has written the inputs.
    let inputs = unsafe { std::slice::from_raw_parts(words, service.input_words) };
    // Only `FailedWithin` comes after a failure.
    if let Some(failure) = &mut context.failure {
        if let Ok(Fault { kind: FaultKind::Panic | FaultKind::Race, iteration, .. }) = failure {
            iteration.splice(..0, inputs.iter().map(|&index| index as usize));
        }
        return REQUEST_FAILED;
    }
    let mut outputs = Words::new();
    let (tasks, batch) = (&context.program.tasks, &mut context.batch);
    let serve = || {
        let waiting = service.deferred.filter(|&task| tasks[task].can_wait(inputs));
        if waiting.is_none_or(|task| batch.add(task, inputs)) {
            // SAFETY: only a request frees an array, and the program flushes before it touches theirs.
            unsafe { batch.run(tasks, &frame.tape) };
        }
        if waiting.is_some() { Ok(()) } else { (service.serve)(frame, inputs, &mut outputs) }
    };
    context.failure = match catch_unwind(AssertUnwindSafe(serve)) {
        Ok(Ok(())) => {
            // SAFETY: it has left room for the outputs after them.
            unsafe {
                words.add(inputs.len()).copy_from_nonoverlapping(outputs.as_ptr(), outputs.len())
            };
            return FINISHED;
        }
        Ok(Err(fault)) => Some(Ok(fault)),
        Err(panic) => Some(Err(panic)),
    };
    REQUEST_FAILED
}

impl Service {
    fn new(request: Request, tasks: &[Arc<Task>], cpu: &Cpu) -> Self {
        let litters = cpu.eager;
        let deferred = if let Request::Defer(number) = request { Some(number) } else { None };
        let (input_words, serve): (usize, Box<Serve>) = match request {
            Request::Flush => (0, Box::new(|_, _, _| Ok(()))),
            Request::FailedWithin(indices) => (indices, Box::new(|_, _, _| Ok(()))),
            Request::Launch(number) | Request::Defer(number) => {
                let task = tasks[number].clone();
                let input_words = task.header.input_words;
                let serve = move |frame: &mut Frame, inputs: &[u64], outputs: &mut Words| {
                    // SAFETY: these are the arguments of the `Launch`, from the program that has it.
                    unsafe { task.launch(inputs, outputs, &mut frame.output, &frame.tape) }
                };
                (input_words, Box::new(serve))
            }
            Request::Print(site) => (
                site.word_count(),
                Box::new(move |frame, words, _| {
                    frame.output.print(0, || site.render(words));
                    Ok(())
                }),
            ),
            Request::Allocate(allocation) => (
                allocation.input_words(),
                Box::new(move |frame, inputs, outputs| {
                    // SAFETY: these are the inputs of the request, from the program that has it.
                    outputs.extend(unsafe { allocation.serve(frame, inputs, litters) }?);
                    Ok(())
                }),
            ),
            Request::Push { site, types, loc } => (
                types.iter().map(word_count).sum(),
                Box::new(move |frame, words, _| {
                    // SAFETY: these are the arguments of the `Push`.
                    unsafe { frame.push_record(&site, &types, words) }
                        .map_err(|fault| fault.at(&loc))
                }),
            ),
            Request::Pop { types, live } => (
                live,
                Box::new(move |frame, live, outputs| {
                    frame.pop_record(&types, live, outputs);
                    Ok(())
                }),
            ),
            Request::Host { function, inputs } => (
                inputs.iter().map(word_count).sum(),
                Box::new(move |_, words, outputs| {
                    let results = (function.run)(&scalars(&inputs, words))?;
                    results.into_iter().for_each(|result| push_scalar(outputs, result));
                    Ok(())
                }),
            ),
            Request::Service { service, inputs, loc } => (
                inputs.iter().map(word_count).sum(),
                Box::new(move |frame, words, outputs| {
                    let result = match service {
                        forall_ir::Service::Threads => Some(crate::pool::threads().into()),
                        _ => service.run(&scalars(&inputs, words), &loc, &frame.inspections)?,
                    };
                    result.into_iter().for_each(|result| push_scalar(outputs, result));
                    Ok(())
                }),
            ),
        };
        Self { input_words, serve, deferred }
    }
}

fn scalars(types: &[Type], mut words: &[u64]) -> SmallVec<[Constant; 24]> {
    let take = |ty: &Type| take_scalar(&mut words, ty.scalar().expect("the host takes scalars"));
    types.iter().map(take).collect()
}
