//! What a program carries with it to tell, while it runs, whether a loop races. `passes::races` makes it.

mod guard;
mod report;
mod verdicts;

pub use guard::{GuardedPair, RaceGuard};
pub use report::{RaceReport, Site, StampLayout};
pub use verdicts::{Inspections, LastingVerdicts, Verdicts};
