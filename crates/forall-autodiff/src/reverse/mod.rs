//! Reverse mode: propagates cotangents from the results back to the inputs.
//!
//! The *forward sweep* runs the function, and pushes on the *tape* what cannot be recomputed later.
//! The *reverse sweep* then runs the adjoint of each active instruction, from last to first. It
//! accumulates the cotangents of scalars in variables, and those of arrays in shadows.
//!
//! ```text
//! for k in 0..n {                  for k in 0..n { push(y); y = y * x }
//!     y = y * x              =>    for k in (0..n).rev() {
//! }                                    y = pop(); dx += dy * y; dy = dy * x
//!                                  }
//! ```
//!
//! This is the chain rule in reverse order. It is correct as long as each adjoint sees the primals
//! that its instruction saw, so each primal is either taped or recomputed from unchanged inputs.
//!
//! A parallel loop tapes only copies of the arrays that it reads and that are overwritten later.
//! Each iteration of its adjoint first *replays* (recomputes) the needed part of the original
//! iteration, with a private tape, but for the `stored` results of costly inner loops. A plain call is never repeated: its outputs are saved and looked
//! up.
//!
//! The reverse sweep is built twice. The *planning pass* only records which primals the adjoints
//! ask for, and its code is thrown away. From that comes the `Plan` of what each region tapes and
//! recomputes, and the second pass emits both sweeps by it.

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
mod stored;
mod sweep;

use forall_ir::passes::{blame, prepare};
use forall_ir::{Fault, Function, Rewriter};

pub use adjoints::trip_count;
pub use runs::Run;

use crate::{Problem, normalize};
use facts::Facts;
use frames::Reverser;
use plan::Plan;

/// Which sweeps the generated function contains. See `Derivative`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sweeps {
    Both,
    /// Both sweeps, with the seeds as parameters instead of 1.
    Seeded,
    /// Only the forward sweep, which fills the tape.
    Record,
    /// Only the reverse sweep, which reads that tape.
    Reverse,
    /// Both sweeps. The gradients are returned after the results, and the shadows are left alone.
    Returning,
}

/// Takes a function from `normalize::for_either_mode`.
pub fn differentiate(problem: Problem, sweeps: Sweeps, names: &[&str]) -> Result<Function, Fault> {
    let mut problem = normalize::note_plain_calls(problem)?;
    loop {
        // Planning may find loops that must be serial. Then it starts again on the changed function.
        problem = normalize::for_reverse_mode(problem)?;
        let facts = Facts::new(&problem, sweeps, names)?;
        let mut planner =
            Reverser::new(&facts, Rewriter::start(&problem.function), Plan::new(&facts), true);
        planner.reverse_function(Vec::new());
        let (plan, serial) = planner.into_plan();
        match serial.apply(&problem.function) {
            Some(function) => problem.function = prepare(&blame("serialize", function)?)?,
            None => return blame("reverse", ends::build(&facts, plan)),
        }
    }
}
