//! The programs that fix the public API. `FORALL_DEVICE` chooses their device.

mod gradients;
mod language;
mod loops;
mod overlays;
mod panics;
#[cfg(all(feature = "glam", feature = "nalgebra", feature = "ndarray"))]
mod programs {
    mod fem;
    mod mpm;
    mod ocean;
    mod ode;
    mod portable;
    mod sph;
    mod trace;
}
#[cfg(all(feature = "cuda", feature = "wgpu"))]
mod targets;
