//! Facts about a function, which passes, plans, derivatives and the export all ask for here.
//!
//! | Question | Analysis |
//! |---|---|
//! | Where is a value defined, what encloses it, and who needs it? | `definitions`, `structure`, `nesting`, `liveness` |
//! | Which operations are linear? | `linear` |
//! | What is an index, in terms of other values? | `affine` |
//! | How does it change from one iteration to the next? | `uniformity`, `piecewise` |
//! | How large can a number be? | `interval` for constant bounds, `bounds` for symbolic ones, `floats` |
//! | Can two handles be of one array? | `aliases` |
//! | Can two iterations touch one element? | `dependence`, with `satisfiability` and `solver`, and `contention` |
//! | What in a loop decides a value? | `slice` |
//! | Is a write an update of what was there? | `updates` |
//! | Can a loop run for ever? | `paces` |
//!
//! An analysis borrows its function, so a pass that changes the function asks again.

mod affine;
mod aliases;
mod bounds;
mod contention;
mod definitions;
mod dependence;
mod floats;
mod interval;
mod linear;
mod liveness;
mod nesting;
mod paces;
mod piecewise;
mod satisfiability;
mod slice;
mod solver;
pub mod structure;
mod uniformity;
mod updates;

pub use affine::Affine;
pub use aliases::Aliases;
pub use bounds::{Bounds, reached_range};
pub use contention::{Contention, Target};
pub use definitions::{Definitions, InstId};
pub use dependence::{
    Access, Answer, Ascending, Input, LARGEST_SIZE, LoopAccesses, Nest, Query, When,
};
pub use floats::{
    cannot_be_below, cannot_be_nan, cannot_be_negative, cannot_be_tiny, loosely_rounded,
    rounded_values,
};
pub use interval::{Interval, fits, range_of, result_interval};
pub use linear::{Combination, Linear};
pub use liveness::{live_after, live_arrays_at_allocations, live_results};
pub use nesting::{Conjunct, Enclosing, comparisons, walk_nested};
pub use paces::{Pace, Paces, STRETCH, is_bounded};
pub use piecewise::Piecewise;
pub use slice::Slice;
pub use uniformity::{Shape, Shapes};
pub use updates::{Step, Update, Updates};
