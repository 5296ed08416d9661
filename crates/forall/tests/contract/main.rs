//! The programs that fix the public API. `FORALL_DEVICE` chooses their device.

mod gradients;
mod language;
mod loops;
mod overlays;
mod panics;
#[cfg(feature = "ndarray")]
mod programs {
    mod ocean;
    mod portable;
}
#[cfg(all(feature = "cuda", feature = "wgpu"))]
mod targets;
