//! What forall's GPU devices share, and a simulated GPU.
//!
//! This crate is not public API: depend on `forall`.
//!
//! `plan` outlines each parallel loop and turns it into the IR of one GPU thread. `lowering` has
//! the parts of code generation that CUDA and WGSL share. `run` interprets the host program and
//! hands the kernels to a [`Gpu`], which compiles and dispatches them.
//!
//! # Terms
//!
//! - The *host program* is the code outside parallel loops. It runs on the CPU.
//! - A *task* is an outlined parallel loop, and a *launch* is one execution of it.
//! - A *layout* is a mapping of iterations to threads. A [`Kernel`] is a task compiled for one
//!   *variant*: a layout, with what else the sizes of a launch decide.
//! - A launch cuts its domain into rectangular *boxes*, and enqueues one *dispatch* of a kernel for
//!   each.
//! - A *group* is a workgroup (CUDA's thread block), and a *subgroup* is a warp.
//! - A *team* is a group whose threads cooperate on one iteration.
//! - A *worker* is whatever takes whole iterations: a thread, a team or the group of a tile.
//! - A *run* is a few consecutive iterations that one thread executes together, and a *strip* is a
//!   few from neighbouring rows. A *tile* is a rectangle of iterations that a group executes together.
//! - A *word* is a `u32`, and a *handle* is an IR value that refers to an array.

mod device;
mod explain;
pub mod lowering;
mod plan;
mod run;
mod simulator;
#[cfg(test)]
mod text_tests;

pub use device::{Dispatch, Gpu, Input, Limits, Pipeline};
pub use explain::{explain, listing};
pub use plan::{Kernel, Usage, is_check};
pub use run::GpuBackend;
pub use simulator::Simulator;
