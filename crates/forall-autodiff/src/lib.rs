//! Derivatives of whole functions, from IR to IR.
//!
//! This crate is not public API: depend on `forall`.
//!
//! `normalize` leaves only what has a direct rule. `forward` and `reverse` write variables and plain
//! loops, and `passes::prepare` finds the values and reductions in those, as in any kernel. Last,
//! `gather` turns the accumulations of the reverse sweep round.

#![forbid(unsafe_code)]

mod activity;
mod arguments;
mod arrays;
mod forward;
mod gather;
mod intervals;
mod normalize;
mod reverse;
mod slopes;
mod twins;

use forall_ir::analysis::structure;
use forall_ir::passes::{blame, prepare};
use forall_ir::{Access, Fault, Function, Value, Wrt};

use reverse::Sweeps;

/// Each derivative has the function's parameters, and says here what it returns.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Derivative {
    /// The results, then their tangents.
    Jvp,
    /// The results. Each has the seed 1.
    Grad,
    /// As `Grad`, with a parameter more for the seed of each result.
    Vjp,
    /// The results. It leaves the tape.
    Record,
    /// Nothing. It takes the tape, and a parameter more for the seed of each result.
    Reverse,
    /// As `Jvp`. Each shadow enters as a direction, and leaves as the Hessian's product with it.
    Hvp,
}

/// A function to differentiate. Its results are followed by a value for the shadow of each output.
#[derive(Clone)]
struct Problem<'w> {
    function: Function,
    wrt: &'w [Wrt],
    outputs: Vec<&'w Wrt>,
}

/// Takes a function as the front end makes it, and gives a prepared one. `names` are its
/// parameters', for messages.
pub fn differentiate(
    function: &Function,
    wrt: &[Wrt],
    names: &[&str],
    derivative: Derivative,
) -> Result<Function, Fault> {
    let is_output = |each: &&Wrt| each.access == Access::Mutable && derivative != Derivative::Hvp;
    let problem = normalize::with_outputs(function, wrt, wrt.iter().filter(is_output).collect());
    let made = match derivative {
        Derivative::Jvp => forward::differentiate(problem)?,
        Derivative::Grad => reverse::differentiate(problem, Sweeps::Both, names)?,
        Derivative::Vjp => reverse::differentiate(problem, Sweeps::Seeded, names)?,
        Derivative::Record => reverse::differentiate(problem, Sweeps::Record, names)?,
        Derivative::Reverse => reverse::differentiate(problem, Sweeps::Reverse, names)?,
        Derivative::Hvp => {
            let function = reverse::differentiate(problem, Sweeps::Returning, names)?;
            forward::differentiate(Problem { function, wrt, outputs: wrt.iter().collect() })?
        }
    };
    let prepared = prepare(&blame("expand_gates", slopes::expand_gates(&made))?)?;
    gather::gather_accumulations(prepared)
}

impl Problem<'_> {
    fn results(&self) -> &[Value] {
        let yields = &self.function.body.yields;
        &yields[..yields.len() - self.outputs.len()]
    }

    /// Each output, with what the function leaves in it.
    fn finals(&self) -> impl Iterator<Item = (&Wrt, Value)> {
        self.outputs
            .iter()
            .copied()
            .zip(self.function.body.yields[self.results().len()..].iter().copied())
    }

    fn param(&self, wrt: &Wrt) -> Value {
        self.function.body.params[wrt.param]
    }
}
