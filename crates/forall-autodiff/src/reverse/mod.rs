//! Reverse mode.
//!
//! The forward sweep runs the function, and leaves on the tape what the reverse sweep cannot compute
//! again. The reverse sweep mirrors its regions, and adds cotangents into variables and shadows.
//!
//! A parallel loop leaves nothing but copies of the arrays that are overwritten later. Each
//! iteration of its mirror first *replays* what it needs of the original, with a tape of its own.
//! A plain call is never run again: what it gave is noted on the tape, and recalled.
//!
//! The reverse sweep is built twice. The first time, it only notes what it asks for, and from that
//! comes the plan of what each region keeps.

mod adjoints;
mod checkpoints;
mod ends;
mod facts;
mod frames;
mod parallel;
mod plan;
mod replay;
mod runs;
mod slice;
mod storage;
mod sweep;

use forall_ir::passes::{blame, prepare};
use forall_ir::{Fault, Function, Rewriter};

use crate::{Problem, normalize};
use facts::Facts;
use frames::Reverser;
use plan::Plan;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sweeps {
    Both,
    /// Both, with the seeds as parameters.
    Seeded,
    Record,
    Reverse,
    /// Both, but the gradients follow the results, and the shadows are not touched.
    Returning,
}

pub fn differentiate(problem: Problem, sweeps: Sweeps, names: &[&str]) -> Result<Function, Fault> {
    let mut problem = normalize::note_plain_calls(normalize::for_either_mode(problem)?)?;
    loop {
        problem = normalize::for_reverse_mode(problem)?;
        let facts = Facts::new(&problem, sweeps, names)?;
        let mut rehearsal =
            Reverser::new(&facts, Rewriter::start(&problem.function), Plan::new(&facts), true);
        rehearsal.reverse_function(Vec::new());
        let (plan, serial) = rehearsal.into_plan();
        match serial.apply(&problem.function) {
            Some(function) => problem.function = prepare(&blame("serialize", function)?)?,
            None => return blame("reverse", ends::build(&facts, plan)),
        }
    }
}
