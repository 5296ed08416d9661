//! Runs IR directly, one iteration after another. It is the reference for every other device.

mod awaited;
mod grid;
mod machine;
mod offload;
mod plain;
mod races;
mod stretches;
mod view;

use std::fmt;

use forall_ir::analysis::{Aliases, InstId, live_arrays_at_allocations};
use forall_ir::passes::refuse_evident_races;
use forall_ir::{Fault, Function, Op, Value};
use rustc_hash::{FxHashMap, FxHashSet};

pub use grid::{Grid, simulate};
pub use offload::{Argument, Axes, Offload};

use self::stretches::Stretches;
use crate::{Backend, Executable, Frame};

/// The `check` device.
pub struct Check;

impl Backend for Check {
    fn compile(&self, function: Function) -> Result<Box<dyn Executable>, Fault> {
        Ok(Box::new(Interpreter::new(refuse_evident_races(function)?).detecting_races()))
    }
}

impl fmt::Display for Check {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("check (interpreter with race detection, 1 thread)")
    }
}

pub struct Interpreter {
    /// The instructions live on the heap, so their ids outlast a move.
    function: Function,
    live_arrays: FxHashMap<InstId, Vec<Value>>,
    /// The accesses that may take part in a race.
    watched: FxHashSet<InstId>,
    stretches: Stretches,
}

impl Interpreter {
    /// Takes a function with no calls, before or after any pass.
    pub fn new(function: Function) -> Self {
        Self {
            live_arrays: live_arrays_at_allocations(&function),
            watched: FxHashSet::default(),
            stretches: Stretches::default(),
            function,
        }
    }

    /// For the host program of a GPU's plan, which has no parallel loops and must keep up with the device.
    pub fn skipping_repeats(mut self) -> Self {
        self.stretches = Stretches::new(&self.function);
        self
    }

    /// Accumulations must have been recognized, or they are reported as races.
    pub fn detecting_races(mut self) -> Self {
        let aliases = Aliases::new(&self.function);
        self.function.body.walk(&mut |forall| {
            if let Op::Forall(_) = forall.op {
                let written = aliases.written_in(forall);
                forall.walk(&mut |inst| {
                    if inst.touched_arrays().any(|array| written.contains(&array)) {
                        self.watched.insert(InstId::of(inst));
                    }
                });
            }
        });
        self
    }

    /// For the kernel of a GPU plan, all of which runs in parallel.
    pub fn detecting_races_of_threads(mut self) -> Self {
        let aliases = Aliases::new(&self.function);
        let mut written = FxHashSet::default();
        self.function.body.walk(&mut |inst| {
            written
                .extend(inst.written_array().into_iter().flat_map(|array| aliases.origins(array)))
        });
        self.function.body.walk(&mut |inst| {
            if inst.access().is_some_and(|(array, ..)| {
                aliases.origins(array).any(|origin| written.contains(&origin))
            }) {
                self.watched.insert(InstId::of(inst));
            }
        });
        self
    }

    pub fn function(&self) -> &Function {
        &self.function
    }

    /// Runs a host program whose launches go to `offload`. Some may still be on their way afterwards.
    ///
    /// # Safety
    /// As `Executable::run`.
    pub unsafe fn run_with(
        &self,
        frame: &mut Frame,
        offload: &mut dyn Offload,
    ) -> Result<(), Fault> {
        // SAFETY: the same contract.
        unsafe { machine::run(self, frame, Some(offload)) }.map_err(|fault| *fault)
    }
}

impl Executable for Interpreter {
    unsafe fn run(&self, frame: &mut Frame) -> Result<(), Fault> {
        // SAFETY: the same contract.
        unsafe { machine::run(self, frame, None) }.map_err(|fault| *fault)
    }
}
