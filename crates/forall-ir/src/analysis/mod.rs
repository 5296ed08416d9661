//! Facts about a function, which passes and plans read.

mod affine;
mod aliases;
mod contention;
mod definitions;
mod dependence;
mod floats;
mod liveness;
mod nesting;
mod paces;
mod solver;
pub mod structure;
mod updates;

pub use affine::{Affine, Linear};
pub use aliases::Aliases;
pub use contention::{Contention, Target};
pub use definitions::{Definitions, InstId};
pub use dependence::{Access, Collision, LoopAccesses, Unknown};
pub use floats::cannot_be_tiny;
pub use liveness::{live_arrays_at_allocations, live_results};
pub use nesting::{Conjunct, Enclosing, comparisons, walk_nested};
pub use paces::{Pace, Paces, STRETCH};
pub use updates::{Step, Update, Updates};
