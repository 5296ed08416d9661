//! Serves the plain calls of one run of a routine.

use std::cell::Cell;

use forall_ir::Fault;
use forall_llvm::Symbol;
use forall_runtime::{Tape, call_rust};

use crate::abi::{FINISHED, PLAIN_CALLS, PLAIN_SYMBOL, PlainSite, REQUEST_FAILED};

pub struct PlainCalls<'a> {
    pub sites: &'a [PlainSite],
    /// A host program's requests change it, so there is a reference to it only during a call.
    pub tape: *const Tape,
    /// Of the latest call that has failed. In vector code that is the earliest lane's.
    pub fault: Cell<Option<Fault>>,
}

pub fn plain_symbol() -> Symbol {
    Symbol { name: PLAIN_SYMBOL, address: call as *const () }
}

/// # Safety
/// Only a routine calls this, with its workspace, and the words of this site.
unsafe extern "C" fn call(workspace: *const u64, site: usize, words: *mut u64) -> u32 {
    // SAFETY: `Routine::call` has put them in the workspace, and keeps them until the routine returns.
    let calls = unsafe { &*workspace.add(PLAIN_CALLS).cast::<*const PlainCalls>().read() };
    let site = &calls.sites[site];
    // SAFETY: the routine has written all these words, and waits.
    let words =
        unsafe { std::slice::from_raw_parts_mut(words, site.input_words + site.output_words) };
    let (inputs, outputs) = words.split_at_mut(site.input_words);
    // SAFETY: the tape outlives the routine, and no request is served while this call runs.
    match call_rust(&site.op, unsafe { &*calls.tape }, inputs, outputs) {
        Ok(()) => FINISHED,
        Err(fault) => {
            calls.fault.set(Some(fault));
            REQUEST_FAILED
        }
    }
}
