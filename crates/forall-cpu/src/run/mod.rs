//! Runs a compiled host program, and serves its requests.

mod blocks;
mod launch;
mod plain;
mod printing;
mod queue;
mod routine;
mod team;

use std::any::Any;
use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use forall_ir::{Fault, Function, HostFunction, Launch, Loc, Shared, Type};
use forall_llvm::Symbol;
use forall_runtime::{Executable, Frame, Words, push_scalar, take_scalar, word_count};
use smallvec::SmallVec;

use crate::abi::{FINISHED, REQUEST_FAILED, REQUEST_SYMBOL, Request};
use crate::{Cpu, codegen, plan};
use launch::Task;
use routine::Routine;
use team::with_helpers;

pub struct Program {
    routine: Routine,
    services: Vec<Service>,
    result_words: usize,
}

/// A request, with what serving it needs.
struct Service {
    input_words: usize,
    serve: Box<Serve>,
}

/// Maps input words to output words. Only the host program may call it, with what its code passes.
type Serve = dyn Fn(&mut Frame, &[u64], &mut Words) -> Result<(), Fault> + Send + Sync;

struct Context<'a> {
    program: &'a Program,
    frame: *mut Frame,
    /// A fault, or a panic of the compiler, which must not unwind through generated code.
    failure: Option<Result<Fault, Box<dyn Any + Send>>>,
}

impl Program {
    pub fn new(function: &Function, cpu: &Cpu) -> Result<Self, Fault> {
        let mut lowered = codegen::host_program(function);
        let (likely, mut first_tasks) = (plan::likely_launches(function), Vec::new());
        let task = &mut |launch: Shared<Launch>| {
            let task = Arc::new(Task::new(launch.clone(), *cpu));
            first_tasks.extend(likely.contains(&&launch).then(|| task.clone()));
            task
        };
        let services =
            lowered.requests.drain(..).map(|request| Service::new(request, task)).collect();
        let symbol = Symbol { name: REQUEST_SYMBOL, address: serve_request as *const () };
        let result_words =
            function.values.types(&function.body.yields).iter().map(word_count).sum();
        let routine = beside_tasks(&first_tasks, || Routine::new(lowered, cpu.isa, symbol))?;
        Ok(Self { routine, services, result_words })
    }
}

/// Has helpers compile `tasks` while this thread does its `own` part, and then joins them.
fn beside_tasks<T>(tasks: &[Arc<Task>], own: impl FnOnce() -> T) -> T {
    if tasks.is_empty() {
        return own();
    }
    let next = AtomicUsize::new(0);
    let compile = |_| {
        while let Some(task) = tasks.get(next.fetch_add(1, Ordering::Relaxed)) {
            // A failure, or a panic of the compiler, comes again when the task is launched.
            let _ = catch_unwind(AssertUnwindSafe(|| task.routine(false).is_ok()));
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
        frame.results.resize(self.result_words, 0);
        let frame: *mut Frame = frame;
        let mut context = Context { program: self, frame, failure: None };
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
    let mut outputs = Words::new();
    context.failure = match catch_unwind(AssertUnwindSafe(|| {
        (service.serve)(frame, inputs, &mut outputs)
    })) {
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
    fn new(request: Request, task: &mut dyn FnMut(Shared<Launch>) -> Arc<Task>) -> Self {
        match request {
            Request::Launch(launch) => {
                let task = task(launch);
                let input_words = task.input_words();
                let serve = move |frame: &mut Frame, inputs: &[u64], outputs: &mut Words| {
                    // SAFETY: these are the arguments of the `Launch`, from the program that has it.
                    unsafe { task.launch(inputs, outputs, &mut frame.output, &frame.tape) }
                };
                Self { input_words, serve: Box::new(serve) }
            }
            Request::Print(site) => Self {
                input_words: site.word_count(),
                serve: Box::new(move |frame, words, _| {
                    frame.output.print(0, || site.render(words));
                    Ok(())
                }),
            },
            Request::Allocate { element_bytes, live, rank, copies, loc } => Self {
                input_words: live + 1 + rank,
                serve: allocation(element_bytes, live, copies, loc),
            },
            Request::Push { site, types, loc } => Self {
                input_words: types.iter().map(word_count).sum(),
                serve: Box::new(move |frame, words, _| {
                    // SAFETY: these are the arguments of the `Push`.
                    unsafe { frame.push_record(&site, &types, words) }
                        .map_err(|fault| fault.at(&loc))
                }),
            },
            Request::Pop { types, live } => Self {
                input_words: live,
                serve: Box::new(move |frame, live, outputs| {
                    frame.pop_record(&types, live, outputs);
                    Ok(())
                }),
            },
            Request::Host { function, inputs } => Self {
                input_words: inputs.iter().map(word_count).sum(),
                serve: Box::new(move |_, words, outputs| {
                    call_host(&function, &inputs, words, outputs)
                }),
            },
        }
    }
}

fn allocation(element_bytes: usize, live: usize, copies: bool, loc: Loc) -> Box<Serve> {
    Box::new(move |frame, inputs, outputs| {
        let (source, extents) = (copies.then_some([u64::MAX, inputs[live]]), &inputs[live + 1..]);
        // SAFETY: the source of a `Duplicate` is a live array with these extents. Its slot matters only to a mirror.
        let array = unsafe { frame.allocate(element_bytes, extents, source, &inputs[..live]) };
        outputs.extend(array.map_err(|fault| fault.at(&loc))?);
        Ok(())
    })
}

fn call_host(
    function: &HostFunction,
    types: &[Type],
    mut words: &[u64],
    outputs: &mut Words,
) -> Result<(), Fault> {
    let inputs = types
        .iter()
        .map(|ty| take_scalar(&mut words, ty.scalar().expect("host calls take scalars")));
    let inputs: SmallVec<[_; 8]> = inputs.collect();
    (function.run)(&inputs)?.into_iter().for_each(|output| push_scalar(outputs, output));
    Ok(())
}
