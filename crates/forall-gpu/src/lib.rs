//! What forall's GPU devices share, and a simulated one.
//!
//! This crate is not public API: depend on `forall`.
//!
//! `plan` turns each parallel loop into the IR of one thread. `run` interprets the host program, and
//! hands those kernels to a [`Gpu`], which compiles and dispatches them.

mod device;
mod explain;
pub mod lowering;
mod plan;
mod run;
mod simulator;

pub use device::{Dispatch, Gpu, Input, Limits, Pipeline};
pub use explain::{explain, listing};
pub use plan::{Kernel, Usage};
pub use run::GpuBackend;
pub use simulator::Simulator;
