//! The `cpu` device.
//!
//! This crate is not public API: depend on `forall`.
//!
//! `plan` decides, in ordinary IR, which versions of each parallel loop exist and how wide they
//! run. `codegen` vectorizes them into machine-level IR, and `run` spreads them over threads.

mod abi;
mod codegen;
mod cost;
mod explain;
mod generator;
mod isa;
#[cfg(feature = "cranelift")]
mod no_llvm;
mod plan;
mod pool;
mod run;

use std::fmt;

use forall_ir::{Fault, Function, Launch, Level, Shared, verify};
use forall_llvm::{Llvm, Machine, emit};
use forall_runtime::cache::Source;
use forall_runtime::{Backend, Executable};

pub use isa::Isa;

use crate::generator::Generator;

#[derive(Clone, Copy, Debug, Hash)]
pub struct Cpu {
    pub isa: Isa,
    /// For tests: transforms every loop that can be, whether or not it pays.
    pub eager: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Listing {
    Llvm,
    Assembly,
}

impl Cpu {
    pub fn new(isa: Isa) -> Self {
        Self { isa, eager: false }
    }

    /// With no more than this machine's code generator can do.
    fn attainable(&self) -> Result<Self, Fault> {
        Ok(Self { isa: Generator::for_isa(self.isa)?.isa(self.isa), ..*self })
    }

    fn without_vectors(&self) -> Self {
        Self { isa: self.isa.with_vector_bits(Isa::SCALAR.vector_bits), ..*self }
    }

    /// The least size from which a transformation pays.
    fn threshold(&self, usual: usize) -> usize {
        if self.eager { 1 } else { usual }
    }

    /// How the likeliest version of each loop runs.
    pub fn explain(&self, function: Function) -> Result<String, Fault> {
        let cpu = self.attainable()?;
        explain::explain(&plan::plan(function, &cpu)?, &cpu)
    }

    /// The host program with its tasks, and the machine-level IR of each task that most likely runs.
    pub fn stages(&self, function: Function) -> Result<(Function, Vec<Function>), Fault> {
        let planned = plan::plan(function, self)?;
        let vectorize = |launch: &Shared<Launch>| {
            Ok(codegen::task(&plan::refine(launch, self)?, false).function)
        };
        let tasks = plan::preferred_launches(&planned)
            .into_iter()
            .map(vectorize)
            .collect::<Result<_, Fault>>()?;
        Ok((planned, tasks))
    }

    /// The host program, then every version of every loop, for `machine` or else for this one.
    pub fn listing(
        &self,
        function: Function,
        kind: Listing,
        machine: Option<&Machine>,
    ) -> Result<String, Fault> {
        let llvm = Llvm::get()?;
        let machine = machine.unwrap_or(llvm.host());
        let planned = plan::plan(function, self)?;
        let host = codegen::host_program(&planned);
        let tasks = plan::launches(&planned)
            .into_iter()
            .map(|launch| plan::refine(launch, self).map(|task| codegen::task(&task, self.eager)));
        let tasks = tasks.collect::<Result<Vec<_>, Fault>>()?;
        let listings = std::iter::once(&host).chain(&tasks).enumerate().map(|(number, lowered)| {
            let loc = &lowered.function.loc;
            let name = if number == 0 {
                "host".to_owned()
            } else {
                format!("loop{number}_line{}", loc.line)
            };
            let text = emit(
                verify(&lowered.function, Level::Machine, "codegen")?,
                &name,
                machine.convention(),
            );
            match kind {
                Listing::Llvm => llvm.optimized_text(&text, machine, lowered.effort),
                Listing::Assembly => llvm.assembly(&text, machine, lowered.effort),
            }
        });
        Ok(listings.collect::<Result<Vec<_>, Fault>>()?.join("\n"))
    }
}

impl Backend for Cpu {
    fn compile(&self, function: Function) -> Result<Box<dyn Executable>, Fault> {
        let cpu = self.attainable()?;
        Ok(Box::new(run::Program::compile(&plan::plan(function, &cpu)?, &cpu, None)?))
    }

    fn compile_cached(&self, source: &Source) -> Result<Box<dyn Executable>, Fault> {
        let Some(llvm) = Generator::for_isa(self.isa)?.llvm() else {
            return self.compile(source.prepared()?);
        };
        let store = run::Store::new(source.cache, source.compiler, llvm, self);
        if let Some(program) = run::Program::read(store, source, self) {
            return Ok(Box::new(program));
        }
        let planned = plan::plan((source.prepare)()?, self)?;
        let program = run::Program::compile(&planned, self, Some(store))?;
        program.write(store, source);
        Ok(Box::new(program))
    }
}

impl fmt::Display for Cpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let threads = pool::threads();
        let threads = format!("{threads} thread{}", if threads == 1 { "" } else { "s" });
        match Generator::for_isa(self.isa) {
            Ok(generator) => write!(f, "cpu ({}, {threads}, {generator})", generator.isa(self.isa)),
            Err(_) => write!(f, "cpu ({}, {threads}, no code generator)", self.isa),
        }
    }
}
