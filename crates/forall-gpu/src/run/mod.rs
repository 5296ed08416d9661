//! Executes a plan. The host program runs in the interpreter, which enqueues each launch and
//! continues without waiting for it.
//!
//! A loop's kernel is planned and compiled when a launch first needs that variant.

mod boxes;
mod entries;
mod launch;
mod session;
mod sizes;
mod totals;

use std::fmt;
use std::sync::{Arc, Mutex, OnceLock};

use forall_ir::{Fault, Function, Launch, Level, Op, Shared, verify};
use forall_runtime::{
    ArrayWords, Backend, Executable, Frame, Interpreter, Memory, Remote, with_deep_stack,
    word_count,
};
use rustc_hash::FxHashMap;

use crate::plan::{Task, Variant, plan_host, plan_kernel, plan_totals};
use crate::{Gpu, Kernel, Pipeline};
use session::Session;

/// Implements the runtime's `Backend` for any `Gpu`.
pub struct GpuBackend {
    gpu: &'static dyn Gpu,
    spares: Arc<Mutex<Spares>>,
}

/// Small buffers that later calls can reuse.
#[derive(Default)]
struct Spares {
    /// Error records that are still all zeros.
    clean_records: Vec<Remote>,
    totals: Vec<Remote>,
}

impl GpuBackend {
    pub fn new(gpu: &'static dyn Gpu) -> Self {
        Self { gpu, spares: Arc::default() }
    }
}

impl Backend for GpuBackend {
    fn compile(&self, function: Function) -> Result<Box<dyn Executable>, Fault> {
        let limits = self.gpu.limits();
        let host = plan_host(function, &limits)?;
        verify(&host, Level::Planned, "outline")?;
        let mut loops = FxHashMap::default();
        host.body.walk(&mut |inst| {
            if let Op::Launch(launch) = &inst.op {
                loops.insert(
                    launch.clone(),
                    Task::new(launch, &limits).map(|task| Loop {
                        task,
                        first: OnceLock::new(),
                        totals: OnceLock::new(),
                    }),
                );
            }
        });
        Ok(Box::new(Program {
            gpu: self.gpu,
            spares: self.spares.clone(),
            host: Interpreter::new(host).skipping_repeats(),
            loops,
        }))
    }

    fn memory(&self) -> Option<&'static dyn Memory> {
        Some(self.gpu)
    }
}

impl fmt::Display for GpuBackend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.gpu.fmt(f)
    }
}

struct Program {
    gpu: &'static dyn Gpu,
    spares: Arc<Mutex<Spares>>,
    host: Interpreter,
    /// `None` for a launch whose loop has been removed as dead code.
    loops: FxHashMap<Shared<Launch>, Option<Loop>>,
}

struct Loop {
    task: Task,
    /// The kernels are compiled on first use. An error is not kept, since it may be a passing lack of memory.
    first: OnceLock<Box<Known>>,
    totals: OnceLock<Compiled>,
}

/// A link in the list of the variants that have been compiled. It only grows, so it needs no lock.
struct Known {
    variant: Variant,
    compiled: Compiled,
    next: OnceLock<Box<Known>>,
}

struct Compiled {
    kernel: Kernel,
    pipeline: Box<dyn Pipeline>,
}

impl Compiled {
    fn new(
        gpu: &'static dyn Gpu,
        plan: impl FnOnce() -> Result<Kernel, Fault> + Send,
    ) -> Result<Self, Fault> {
        let _span = tracing::info_span!(target: "forall", "compile_loop").entered();
        with_deep_stack(|| {
            let kernel = plan()?;
            Ok(Self { pipeline: gpu.compile(&kernel)?, kernel })
        })
    }
}

impl Loop {
    fn compiled(&self, gpu: &'static dyn Gpu, variant: Variant) -> Result<&Compiled, Fault> {
        let mut link = &self.first;
        loop {
            match link.get() {
                Some(known) if known.variant == variant => return Ok(&known.compiled),
                Some(known) => link = &known.next,
                None => {
                    let compiled =
                        Compiled::new(gpu, || plan_kernel(&self.task, variant, &gpu.limits()))?;
                    link.get_or_init(|| {
                        Box::new(Known { variant, compiled, next: OnceLock::new() })
                    });
                }
            }
        }
    }

    fn totals(&self, gpu: &'static dyn Gpu) -> Result<&Compiled, Fault> {
        if let Some(compiled) = self.totals.get() {
            return Ok(compiled);
        }
        let compiled = Compiled::new(gpu, || plan_totals(&self.task, &gpu.limits()))?;
        Ok(self.totals.get_or_init(|| compiled))
    }
}

impl Executable for Program {
    unsafe fn run(&self, frame: &mut Frame) -> Result<(), Fault> {
        frame.use_memory(self.gpu);
        let mut session = Session::new(self);
        // SAFETY: the caller upholds the contract of `run`, which is also that of `run_with`.
        let ran = unsafe { self.host.run_with(frame, &mut session) };
        // A failed launch precedes, in program order, any error that the host has met since.
        let outcome = session.finish(frame).and(ran);
        let fetched = frame.fetch_visitors();
        outcome.and(fetched)?;
        // A large fixed-size array is returned as an array of rank 0, which the caller reads in
        // place. So it must be downloaded now.
        let function = self.host.function();
        let mut words = &frame.results[..];
        for ty in function.values.types(&function.body.yields) {
            let mut own = words.split_off(..word_count(&ty)).expect("words for each result");
            if ty.array().is_some_and(|array| array.rank == 0) {
                frame.fetch(ArrayWords::take(&mut own, 0).slot)?;
            }
        }
        Ok(())
    }
}
