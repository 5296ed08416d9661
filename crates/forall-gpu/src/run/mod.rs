//! Executes a plan. The host program runs in the interpreter, which enqueues each launch and
//! continues without waiting for it.
//!
//! A loop's kernel is planned and compiled when a launch first needs that layout.

mod boxes;
mod entries;
mod launch;
mod session;
mod sizes;

use std::fmt;
use std::sync::{Arc, Mutex, OnceLock};

use forall_ir::{Fault, Function, Launch, Level, Op, Shared, verify};
use forall_runtime::{
    ArrayWords, Backend, Executable, Frame, Interpreter, Memory, Remote, with_deep_stack,
    word_count,
};
use rustc_hash::FxHashMap;

use crate::plan::{Layout, Task, plan_host, plan_kernel};
use crate::{Gpu, Kernel, Pipeline};
use session::Session;

/// Implements the runtime's `Backend` for any `Gpu`.
pub struct GpuBackend {
    gpu: &'static dyn Gpu,
    /// A pool of error records that are still all zeros, for later calls to reuse.
    clean_records: Arc<Mutex<Vec<Remote>>>,
}

impl GpuBackend {
    pub fn new(gpu: &'static dyn Gpu) -> Self {
        Self { gpu, clean_records: Arc::default() }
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
                    Task::new(launch, &limits)
                        .map(|task| Loop { task, compiled: Default::default() }),
                );
            }
        });
        Ok(Box::new(Program {
            gpu: self.gpu,
            clean_records: self.clean_records.clone(),
            host: Interpreter::new(host),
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
    clean_records: Arc<Mutex<Vec<Remote>>>,
    host: Interpreter,
    /// `None` for a launch whose loop has been removed as dead code.
    loops: FxHashMap<Shared<Launch>, Option<Loop>>,
}

struct Loop {
    task: Task,
    /// Indexed by layout, then by whether the kernel takes runs, and filled on first use. An error
    /// is not cached, since it may be a passing lack of memory.
    compiled: [[OnceLock<Compiled>; 2]; 4],
}

struct Compiled {
    kernel: Kernel,
    pipeline: Box<dyn Pipeline>,
}

impl Loop {
    fn compiled(
        &self,
        gpu: &'static dyn Gpu,
        layout: Layout,
        in_runs: bool,
    ) -> Result<&Compiled, Fault> {
        let entry = &self.compiled[layout as usize][usize::from(in_runs)];
        if let Some(compiled) = entry.get() {
            return Ok(compiled);
        }
        let _span = tracing::info_span!(target: "forall", "compile_loop").entered();
        let compiled = with_deep_stack(|| {
            let kernel = plan_kernel(&self.task, layout, in_runs, &gpu.limits())?;
            Ok::<_, Fault>(Compiled { pipeline: gpu.compile(&kernel)?, kernel })
        })?;
        Ok(entry.get_or_init(|| compiled))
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
