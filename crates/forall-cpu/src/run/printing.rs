//! Collects what the tasks of one launch print.

use std::sync::Mutex;

use forall_llvm::Symbol;
use forall_runtime::Output;

use crate::abi::{BLOCK_NUMBER, MessageSite, PRINT_SYMBOL, PRINTER};

pub struct Printer<'a> {
    pub sites: &'a [MessageSite],
    pub output: Mutex<Output>,
}

pub fn print_symbol() -> Symbol {
    Symbol { name: PRINT_SYMBOL, address: print as *const () }
}

/// # Safety
/// Only a task calls this, with the words of its block, and the values of this site.
unsafe extern "C" fn print(block: *const u64, site: usize, values: *const u64) {
    // SAFETY: the launch has put its printer in the block, and keeps it until all tasks are done.
    let (number, printer) = unsafe {
        (
            *block.add(BLOCK_NUMBER),
            &*std::ptr::with_exposed_provenance::<Printer>(*block.add(PRINTER) as usize),
        )
    };
    let site = &printer.sites[site];
    // SAFETY: the caller's promise.
    let words = unsafe { std::slice::from_raw_parts(values, site.word_count()) };
    // A user's `Display` may panic, which must not unwind through generated code.
    let render = || {
        std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| site.render(words)))
            .unwrap_or_default()
    };
    printer.output.lock().expect("printing does not panic").print(number, render);
}
