//! The programs that fix the public API. `FORALL_DEVICE` chooses their device.

mod language;
mod loops;
mod overlays;
mod panics;
