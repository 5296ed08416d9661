//! What the disk cache keeps for the CPU, so that a later process runs no pass and no code generator.
//!
//! | Entry | Key | Parts |
//! |---|---|---|
//! | a host program | the lowered function | its manifest, its object file, its tasks' headers, each task's IR |
//! | a task | its IR | its manifest, its object file |
//!
//! Most versions of a loop never run, so a task's IR is parsed only if its own entry is missing.

use std::hash::Hash;

use forall_ir::text::{self, Imports, Printer};
use forall_ir::{Fault, FaultKind, Launch, syntax};
use forall_llvm::{Llvm, Symbol};
use forall_runtime::cache::{Cache, Entry, Key};

use super::routine::Routine;
use super::task::{Header, Variant};
use crate::abi::Manifest;
use crate::generator::Code;
use crate::{Cpu, cost};

const MANIFEST: usize = 0;
const OBJECT: usize = 1;
const HEADERS: usize = 2;
const FIRST_TASK: usize = 3;

/// The entries of one compiler, for one processor.
#[derive(Clone, Copy)]
pub struct Store {
    cache: &'static Cache,
    llvm: &'static Llvm,
    target: Key,
}

/// A task's IR as text.
pub struct TaskText {
    text: String,
    imports: Imports,
}

/// The rest of a task, in its program's entry.
struct StoredHeader {
    header: Header,
    imports: Imports,
}

syntax!(struct StoredHeader { header, imports });

impl TaskText {
    pub fn new(launch: &Launch) -> Self {
        let (text, imports) = Printer::default().importing_tables().print(launch);
        Self { text, imports }
    }

    pub fn parse(&self) -> Result<Launch, Fault> {
        text::parse(&self.text, &self.imports).map_err(|error| {
            Fault::new(FaultKind::Internal, format!("a cached loop does not parse: {error}"))
        })
    }
}

impl Store {
    pub fn new(cache: &'static Cache, compiler: Key, llvm: &'static Llvm, cpu: &Cpu) -> Self {
        Self {
            cache,
            llvm,
            target: Key::of((compiler, llvm.version(), llvm.host(), cpu, cost::caches())),
        }
    }

    fn key(&self, source: impl Hash) -> Key {
        Key::of((self.target, source))
    }

    fn task_key(&self, task: &TaskText, variant: Variant) -> Key {
        self.key((Key::of_text(&task.text, &task.imports), variant))
    }

    /// Whatever fails here fails again, with its own message, when the routine is compiled instead.
    fn routine(&self, entry: &Entry, imports: &Imports, service: Symbol) -> Option<Routine> {
        let manifest: Manifest = text::parse(entry.text(MANIFEST)?, imports).ok()?;
        let code = self.llvm.load_object(entry.part(OBJECT)?, &Routine::symbols(service)).ok()?;
        Some(Routine::new(Code::Llvm(code), manifest))
    }

    /// Nothing is written if the routine refers to code that a later process could not supply.
    fn write(&self, key: Key, routine: &Routine, imports: &Imports, more: &[&[u8]]) -> Option<()> {
        let manifest = imports.text_of(&routine.manifest)?;
        self.cache.write(key, &[&[manifest.as_bytes(), routine.code.object()?], more].concat());
        Some(())
    }

    pub fn read_task(&self, task: &TaskText, variant: Variant, service: Symbol) -> Option<Routine> {
        self.routine(&self.cache.read(self.task_key(task, variant))?, &task.imports, service)
    }

    pub fn write_task(&self, task: &TaskText, variant: Variant, routine: &Routine) {
        self.write(self.task_key(task, variant), routine, &task.imports, &[]);
    }

    pub fn read_program(
        &self,
        source: Key,
        imports: &Imports,
        service: Symbol,
    ) -> Option<(Routine, Vec<(Header, TaskText)>)> {
        let entry = self.cache.read(self.key(source))?;
        let headers: Vec<StoredHeader> = text::parse(entry.text(HEADERS)?, imports).ok()?;
        let task = |(StoredHeader { header, imports }, part): (StoredHeader, usize)| {
            Some((header, TaskText { text: entry.text(part)?.to_owned(), imports }))
        };
        let tasks = headers.into_iter().zip(FIRST_TASK..).map(task).collect::<Option<_>>()?;
        Some((self.routine(&entry, imports, service)?, tasks))
    }

    pub fn write_program(
        &self,
        source: Key,
        imports: &Imports,
        routine: &Routine,
        tasks: &[(&Header, &TaskText)],
    ) {
        let header = |&(header, task): &(&Header, &TaskText)| StoredHeader {
            header: header.clone(),
            imports: task.imports.clone(),
        };
        if let Some(headers) = imports.text_of(&tasks.iter().map(header).collect::<Vec<_>>()) {
            let texts = std::iter::once(&headers).chain(tasks.iter().map(|(_, task)| &task.text));
            let parts: Vec<&[u8]> = texts.map(|text| text.as_bytes()).collect();
            self.write(self.key(source), routine, imports, &parts);
        }
    }
}
