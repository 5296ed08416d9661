//! Automatic differentiation of whole functions, from IR to IR.
//!
//! This crate is not public API: depend on `forall`.
//!
//! `normalize` rewrites the function until every operation has a derivative rule, and `activity`
//! finds the values that need derivatives. `ties` makes sure that its kinks take consistent sides. `forward` or `reverse` then builds the derivative, with
//! the rules in `partials`. Both emit mutable variables and leave it to `passes::prepare` to
//! recover SSA form and reductions, as for any kernel. Last, `gather` removes atomic updates from
//! the reverse sweep where it can. `inner` fits a derivative into the kernel that takes it.
//!
//! # Terms
//!
//! - A *primal* is a value of the original function.
//! - Its *tangent* is its derivative in the direction of the inputs' tangents (forward mode).
//! - Its *cotangent*, or adjoint, is the derivative of the outputs with respect to it (reverse
//!   mode). The *adjoint of* an instruction or a region is the code that propagates cotangents
//!   through it.
//! - A *shadow* is the memory for the tangents or cotangents of an array or an argument.
//! - A *seed* is the cotangent that the caller gives for a result.
//! - A *handle* is an IR value that refers to an array. Several handles may alias one array.
//! - The *host program* is the code outside all parallel loops.
//! - A serial loop makes *trips*, and a parallel loop has *iterations*.
//! - A *plain call* (`Op::Plain`) runs ordinary Rust code, which may have side effects.
//! - In a pass, an *old* value belongs to the input function and a *new* one to the output.

#![forbid(unsafe_code)]

mod activity;
mod arguments;
mod arrays;
mod borrows;
mod enum_shadows;
mod expand;
mod forward;
mod gather;
mod inner;
mod normalize;
mod opaque;
mod partials;
mod reverse;
#[cfg(test)]
mod text_tests;
mod ties;
mod twins;

use forall_ir::analysis::structure;
use forall_ir::passes::{blame, prepare};
use forall_ir::{Access, EnumShadow, Fault, Function, Value, Wrt};

pub use borrows::{Borrow, read_through_lenders};
pub use inner::differentiate_inner;
pub use ties::{Report, Settings, Stage, Verdict, classify, settle};

use reverse::Sweeps;

/// Which derivative to build. Each takes the function's parameters, the shadows among them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Derivative {
    /// Forward mode. It returns the results, then their tangents.
    Jvp,
    /// Reverse mode with the seed 1 for each result. It returns the results.
    Grad,
    /// Like `Grad`, with an extra parameter for the seed of each result.
    Vjp,
    /// Only the forward sweep. It returns the results and leaves the tape for `Reverse`.
    Record,
    /// Only the reverse sweep. It consumes the tape, has an extra parameter for the seed of each
    /// result, and returns nothing.
    Reverse,
    /// Forward over reverse. It returns what `Jvp` does. Each shadow holds a direction on entry,
    /// and the product of the Hessian with that direction on exit.
    Hvp,
}

/// A function to differentiate. It yields its own results, followed by the final value of each of
/// `outputs`, the parameters whose shadows it must update.
#[derive(Clone)]
struct Problem<'w> {
    function: Function,
    wrt: &'w [Wrt],
    outputs: Vec<&'w Wrt>,
}

/// Differentiates a function from the front end with respect to `wrt`, and returns a prepared
/// function. `names` are the names of the parameters, for error messages.
pub fn differentiate(
    function: &Function,
    wrt: &[Wrt],
    enum_shadows: &[EnumShadow],
    names: &[&str],
    derivative: Derivative,
    stage: Stage,
) -> Result<Function, Fault> {
    let made = if enum_shadows.is_empty() {
        unprepared(function, wrt, names, derivative, stage)?
    } else {
        let (widened, wrt) = enum_shadows::with_copies(function, wrt, enum_shadows);
        let names = Vec::from_iter(
            names.iter().copied().chain(enum_shadows.iter().map(|shadow| names[shadow.param])),
        );
        let made = unprepared(&widened, &wrt, &names, derivative, stage)?;
        enum_shadows::make_copies(&made, function.body.params.len(), enum_shadows)
    };
    gather::gather_accumulations(prepare(&made)?)
}

fn unprepared(
    function: &Function,
    wrt: &[Wrt],
    names: &[&str],
    derivative: Derivative,
    stage: Stage,
) -> Result<Function, Fault> {
    let problem = normalize::for_either_mode(Problem::new(function, wrt, derivative), derivative)?;
    let problem = normalize::with_distinct_stores(problem)?;
    let made = ties::build_stage(problem, derivative, stage, &|problem| {
        apply_mode(problem, derivative, names, &|gradient| gradient)
    })?;
    blame("expand", expand::expand_derivative_ops(&made))
}

/// `between` rewrites the gradient that forward mode then takes for an `Hvp`.
fn apply_mode(
    problem: Problem,
    derivative: Derivative,
    names: &[&str],
    between: &dyn Fn(Function) -> Function,
) -> Result<Function, Fault> {
    match derivative {
        Derivative::Jvp => forward::differentiate(problem),
        Derivative::Grad => reverse::differentiate(problem, Sweeps::Both, names),
        Derivative::Vjp => reverse::differentiate(problem, Sweeps::Seeded, names),
        Derivative::Record => reverse::differentiate(problem, Sweeps::Record, names),
        Derivative::Reverse => reverse::differentiate(problem, Sweeps::Reverse, names),
        Derivative::Hvp => {
            let wrt = problem.wrt;
            let function = between(reverse::differentiate(problem, Sweeps::Returning, names)?);
            let gradient = Problem { function, wrt, outputs: wrt.iter().collect() };
            forward::differentiate(normalize::for_either_mode(gradient, Derivative::Jvp)?)
        }
    }
}

impl<'w> Problem<'w> {
    fn new(function: &Function, wrt: &'w [Wrt], derivative: Derivative) -> Self {
        let is_output =
            |each: &&Wrt| each.access == Access::Mutable && derivative != Derivative::Hvp;
        normalize::with_outputs(function, wrt, wrt.iter().filter(is_output).collect())
    }

    fn results(&self) -> &[Value] {
        let yields = &self.function.body.yields;
        &yields[..yields.len() - self.outputs.len()]
    }

    /// Pairs each output parameter with its value at the end of the function.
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
