//! One compiled function, and how to call it.

use std::ffi::c_void;
use std::mem::MaybeUninit;

use forall_ir::{Fault, verify};
use forall_llvm::Symbol;
use forall_runtime::Buffer;

use crate::Isa;
use crate::abi::{Entry, FIRST_SITE, MessageSite, PanicSite, RECORD_VALUES, Scratch};
use crate::codegen::Lowered;
use crate::generator::{Code, Generator};

pub struct Routine {
    code: Code,
    workspace_bytes: usize,
    sites: Vec<PanicSite>,
    pub prints: Vec<MessageSite>,
    pub scratch: Vec<Scratch>,
}

impl Routine {
    pub fn new(lowered: Lowered, isa: Isa, symbols: &[Symbol]) -> Result<Self, Fault> {
        let code = Generator::for_isa(isa)?.load(
            verify(&lowered.function, "codegen")?,
            lowered.effort,
            symbols,
        )?;
        Ok(Self {
            code,
            workspace_bytes: lowered.workspace_bytes,
            sites: lowered.sites,
            prints: lowered.prints,
            scratch: lowered.scratch,
        })
    }

    /// Lends `run` a workspace for this routine.
    #[inline]
    pub fn with_workspace(
        &self,
        run: impl FnOnce(*mut u8) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        let mut on_stack = MaybeUninit::<[u128; 64]>::uninit();
        if self.workspace_bytes <= size_of_val(&on_stack) {
            return run(on_stack.as_mut_ptr().cast());
        }
        let on_heap = Buffer::uninitialized(self.workspace_bytes)
            .map_err(|fault| fault.note("it is for the kernel's local arrays"))?;
        run(on_heap.data())
    }

    /// A failed request is no error here: its context has the fault.
    ///
    /// # Safety
    /// The pointers are as `abi::Entry` describes them, with the workspace from `with_workspace`.
    #[inline]
    pub unsafe fn call(
        &self,
        arguments: *mut u64,
        results: *mut u64,
        context: *mut c_void,
        workspace: *mut u8,
    ) -> Result<(), Fault> {
        // SAFETY: `codegen` makes functions of this signature, and the caller vouches for the rest.
        let status = unsafe {
            std::mem::transmute::<*const (), Entry>(self.code.address())(
                arguments, results, context, workspace,
            )
        };
        match status.checked_sub(FIRST_SITE) {
            None => Ok(()),
            // SAFETY: the code has written this site's record.
            Some(site) => Err(unsafe { read_record(&self.sites[site as usize], workspace.cast()) }),
        }
    }
}

/// # Safety
/// `record` is a failure record of `site`.
#[cold]
unsafe fn read_record(site: &PanicSite, record: *const u64) -> Fault {
    let count = site.message.word_count();
    // SAFETY: the caller's promise.
    let (values, iteration) =
        unsafe { std::slice::from_raw_parts(record.add(RECORD_VALUES), count + site.indices) }
            .split_at(count);
    Fault::panic(
        site.message.render(values),
        &site.loc,
        iteration.iter().map(|&index| index as usize).collect(),
    )
}
