//! Turns the panic of a user's function, which a kernel has called, into a fault.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, Once};

use forall_ir::{Fault, FaultKind, Location, interned};

thread_local! {
    static IS_QUIET: Cell<bool> = const { Cell::new(false) };
    /// The file, the line and the column of the latest quiet panic.
    static PLACE: Cell<Option<(&'static str, u32, u32)>> = const { Cell::new(None) };
}

/// The panic comes back as an error, so it is kept from the process's hook, which would print it.
pub fn quietly<T>(run: impl FnOnce() -> T) -> Result<T, Fault> {
    static HOOK: Once = Once::new();
    if !HOOK.is_completed() && !std::thread::panicking() {
        HOOK.call_once(|| {
            let hook = panic::take_hook();
            panic::set_hook(Box::new(move |info| match IS_QUIET.get() {
                true => PLACE
                    .set(info.location().map(|at| (interned(at.file()), at.line(), at.column()))),
                false => hook(info),
            }));
        });
    }
    let outer = IS_QUIET.replace(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(run));
    IS_QUIET.set(outer);
    outcome.map_err(|payload| {
        if let Some(fault) = payload.downcast_ref::<Fault>() {
            return fault.clone();
        }
        let text = payload
            .downcast_ref::<String>()
            .map(String::as_str)
            .or(payload.downcast_ref::<&str>().copied());
        Fault::new(
            FaultKind::Panic,
            text.unwrap_or("a function that the kernel called has panicked"),
        )
    })
}

/// As `quietly`, with the line of the panic unless that is std's, or forall's own as the caller
/// of a `#[track_caller]` function. Then the line of the call says more.
pub fn located<T>(function: &'static str, run: impl FnOnce() -> T) -> Result<T, Fault> {
    PLACE.set(None);
    quietly(run).map_err(|fault| match PLACE.take() {
        Some((file, line, column)) if !is_a_librarys(file) => {
            fault.at(&Arc::new(Location { function, file, line, column, ..Location::default() }))
        }
        _ => fault,
    })
}

fn is_a_librarys(file: &str) -> bool {
    let file = file.replace('\\', "/");
    ["library/core/src/", "library/std/src/", "library/alloc/src/", "/src/private/plain.rs"]
        .iter()
        .any(|part| file.contains(part))
}
