//! One compiled function, and how to call it.

use std::cell::Cell;
use std::ffi::c_void;
use std::mem::MaybeUninit;

use forall_ir::{Fault, Level, PlainFunction, verify};
use forall_llvm::Symbol;
use forall_runtime::{Buffer, Tape, with_room_for_plain_calls};

use super::growth::grow_symbol;
use super::plain::{PlainCalls, plain_symbol};
use crate::Isa;
use crate::abi::{
    Entry, FIRST_SITE, Manifest, MessageSite, PLAIN_CALLS, PanicSite, RECORD_VALUES, TABLES,
};
use crate::codegen::Lowered;
use crate::generator::{Code, Generator};

/// It stands on the stack.
type SmallWorkspace = [u128; 64];

pub struct Routine {
    pub code: Code,
    pub manifest: Manifest,
    table_addresses: Vec<usize>,
}

impl Routine {
    pub fn new(code: Code, manifest: Manifest) -> Self {
        let addresses =
            manifest.tables.iter().map(|table| table.bytes().as_ptr().expose_provenance());
        Self { code, table_addresses: addresses.collect(), manifest }
    }

    /// The functions that a routine may call: its `service`, and those for plain calls and growth.
    pub fn symbols(service: Symbol) -> [Symbol; 3] {
        [service, plain_symbol(), grow_symbol()]
    }

    pub fn compile(lowered: Lowered, isa: Isa, service: Symbol) -> Result<Self, Fault> {
        let function = verify(&lowered.function, Level::Machine, "codegen")?;
        let code =
            Generator::for_isa(isa)?.load(function, lowered.effort, &Self::symbols(service))?;
        Ok(Self::new(code, lowered.manifest))
    }

    /// For a task without scratch.
    pub fn cannot_fail(&self) -> bool {
        self.manifest.sites.is_empty()
            && self.manifest.plain_calls.is_empty()
            && self.manifest.workspace_bytes <= size_of::<SmallWorkspace>()
    }

    /// Lends `run` a workspace for this routine.
    #[inline]
    pub fn with_workspace(
        &self,
        run: impl FnOnce(*mut u8) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        let mut on_stack = MaybeUninit::<SmallWorkspace>::uninit();
        if self.manifest.workspace_bytes <= size_of::<SmallWorkspace>() {
            return run(on_stack.as_mut_ptr().cast());
        }
        let on_heap = Buffer::uninitialized(self.manifest.workspace_bytes)
            .map_err(|fault| fault.note("it is for the kernel's local arrays"))?;
        run(on_heap.data())
    }

    /// A failed request is no error here: its context has the fault.
    ///
    /// # Safety
    /// The pointers are as `abi::Entry` describes them, with the workspace from `with_workspace`.
    /// `tape` is the call's, which only the routine's own requests change.
    #[inline]
    pub unsafe fn call(
        &self,
        arguments: *mut u64,
        results: *mut u64,
        context: *mut c_void,
        workspace: *mut u8,
        tape: *const Tape,
    ) -> Result<(), Fault> {
        // SAFETY: every workspace has this word.
        unsafe {
            workspace.cast::<*const usize>().add(TABLES).write(self.table_addresses.as_ptr())
        };
        // SAFETY: `codegen` makes functions of this signature, and the caller vouches for the rest.
        let run = || unsafe {
            std::mem::transmute::<*const (), Entry>(self.code.address())(
                arguments, results, context, workspace,
            )
        };
        let (status, left) = match self.manifest.plain_calls.is_empty() {
            true => (run(), None),
            // SAFETY: the caller's promise.
            false => unsafe { self.serve_plain_calls(workspace, tape, run) }?,
        };
        match status.checked_sub(FIRST_SITE) {
            None => Ok(()),
            Some(site) => {
                // SAFETY: the code has written this site's record.
                Err(unsafe {
                    read_record(&self.manifest.sites[site as usize], workspace.cast(), left)
                })
            }
        }
    }

    /// Gives the status of `run`, and the fault that a plain call has left.
    ///
    /// # Safety
    /// `workspace` is that of `run`.
    #[inline(never)]
    unsafe fn serve_plain_calls(
        &self,
        workspace: *mut u8,
        tape: *const Tape,
        run: impl FnOnce() -> u32,
    ) -> Result<(u32, Option<Box<Fault>>), Fault> {
        let calls = PlainCalls { sites: &self.manifest.plain_calls, tape, fault: Cell::new(None) };
        // SAFETY: every workspace has this word.
        unsafe { workspace.cast::<*const PlainCalls>().add(PLAIN_CALLS).write(&raw const calls) };
        Ok((with_room_for_plain_calls(run)?, calls.fault.take().map(Box::new)))
    }
}

/// # Safety
/// `record` is a failure record of `site`.
#[cold]
unsafe fn read_record(site: &PanicSite, record: *const u64, left: Option<Box<Fault>>) -> Fault {
    let count = site.message.as_ref().map_or(0, MessageSite::word_count);
    // SAFETY: the caller's promise.
    let (values, iteration) =
        unsafe { std::slice::from_raw_parts(record.add(RECORD_VALUES), count + site.indices) }
            .split_at(count);
    let iteration = iteration.iter().map(|&index| index as usize).collect();
    match &site.message {
        Some(shown) => shown.message.fault(&shown.values(values), &site.loc, iteration),
        None => PlainFunction::blame(*left.expect("the call has failed"), &site.loc, iteration),
    }
}
