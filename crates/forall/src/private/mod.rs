//! What the macro's copy of a body calls, so that rustc tells its types and callees.

mod infos;
mod slot;

pub use infos::*;
pub use slot::*;
