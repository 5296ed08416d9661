//! Rewrites a function into an equivalent one in which every active operation has a derivative
//! rule.
//!
//! This file only orders the passes. Each of them keeps the function's results, and `prepare` runs
//! after it, until none applies any more.
//!
//! | Pass | Removes | For |
//! |---|---|---|
//! | `rules` | calls with a `#[derivative]` | both modes |
//! | `adjoints` | kinks with inconsistent sides in an `#[adjoint]` | second derivatives |
//! | `order` | parallel updates other than sums | both modes |
//! | `tables` | product, minimum and maximum reductions | both modes |
//! | `passes::races` | stores that iterations repeat | both modes |
//! | `notes` | the need to repeat a plain call | reverse mode |
//! | `handles` | arrays that the reverse sweep could not find | reverse mode |
//! | `steering` | control flow that recomputation could change | reverse mode |

mod adjoints;
pub mod handles;
mod notes;
pub mod order;
pub mod rules;
pub mod steering;
pub mod tables;

use forall_ir::passes::{blame, inline_calls, order_repeated_stores, prepare, simplify};
use forall_ir::{Fault, Function, Inst, Op, Rewrite, Rewriter, Value, Wrt};
use rustc_hash::FxHashMap;

pub use notes::{is_or_hides_call, note_plain_calls};
pub use steering::steering_values;

use crate::activity::Marks;
use crate::structure::Structure;
use crate::{Derivative, Problem};

/// Appends to the function's results the final value of each `&mut` parameter in `outputs`, which
/// is the last value that the function publishes for it.
pub fn with_outputs<'w>(function: &Function, wrt: &'w [Wrt], outputs: Vec<&'w Wrt>) -> Problem<'w> {
    /// Maps the number of each output parameter to a variable with its current value.
    struct Tracker(FxHashMap<usize, Value>);

    impl<'f> Rewrite<'f> for Tracker {
        fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
            rewriter.copy(inst, self);
            if let Op::Publish(param) = inst.op
                && let Some(&variable) = self.0.get(&param)
            {
                let value = rewriter.value(inst.args[0]);
                rewriter.builder.set(variable, value);
            }
        }
    }

    let mut rewriter = Rewriter::start(function);
    let builder = &mut rewriter.builder;
    let mut tracker = Tracker(
        outputs
            .iter()
            .map(|wrt| (wrt.param, builder.variable_of(builder.params()[wrt.param])))
            .collect(),
    );
    let mut results = rewriter.contents(&function.body, &mut tracker);
    results.extend(outputs.iter().map(|wrt| rewriter.builder.get(tracker.0[&wrt.param])));
    Problem { function: rewriter.builder.finish(&results), wrt, outputs }
}

/// Inlines calls, expands derivative rules, and prepares the function.
pub fn without_rules(mut problem: Problem, derivative: Derivative) -> Result<Problem, Fault> {
    problem.function = simplify(blame("inline", inline_calls(&problem.function)?)?)?;
    let mut is_differentiated = derivative == Derivative::Hvp;
    while let Some(function) = rules::expand_rules(&problem, is_differentiated)? {
        problem.function = simplify(blame("expand_rules", function)?)?;
        // The rules that those rules call are for the second derivative, which is the last.
        is_differentiated = false;
    }
    if derivative == Derivative::Hvp {
        problem.function = adjoints::with_leaning_adjoints(&problem)?;
    }
    problem.function = prepare(&problem.function)?;
    Ok(problem)
}

/// Leaves sums as the only reductions and accumulations of the values that `marks` finds.
pub fn with_only_sums<'w>(
    mut problem: Problem<'w>,
    marks: fn(&Problem<'w>) -> Result<Marks, Fault>,
) -> Result<Problem<'w>, Fault> {
    loop {
        let structure = Structure::new(&problem.function);
        let active = marks(&problem)?;
        let ordered = order::order_updates(&structure, &active).apply(&problem.function);
        match ordered.or_else(|| tables::tabulate_reductions(&problem.function, &active)) {
            Some(function) => problem.function = prepare(&blame("normalize", function)?)?,
            None => return Ok(problem),
        }
    }
}

/// What both modes need of a function.
pub fn for_either_mode(problem: Problem, derivative: Derivative) -> Result<Problem, Fault> {
    with_only_sums(without_rules(problem, derivative)?, Problem::active_values)
}

/// Leaves no parallel loop in which two iterations store to one active element. Their bits may be the same,
/// but only the last has the derivative. Unlike the other passes, it must run just once.
pub fn with_distinct_stores(mut problem: Problem) -> Result<Problem, Fault> {
    let active = problem.active_values()?;
    if let Some(ordered) = order_repeated_stores(&problem.function, &|array| active.has(array))? {
        problem.function = prepare(&ordered)?;
        return with_only_sums(problem, Problem::active_values);
    }
    Ok(problem)
}

/// The further steps that reverse mode needs: recomputation must take the same path as the forward
/// sweep, and the reverse sweep must be able to find each array and its shadow.
pub fn for_reverse_mode(mut problem: Problem) -> Result<Problem, Fault> {
    loop {
        let structure = Structure::new(&problem.function);
        let active = problem.active_values()?;
        let rewritten = handles::allocate_host_locals(&structure)
            .or_else(|| steering::make_reproducible(&structure));
        let rewritten = if rewritten.is_some() {
            rewritten
        } else {
            handles::number_handles(&structure, &active)?
        };
        match rewritten {
            Some(function) => problem.function = prepare(&blame("normalize", function)?)?,
            None => return Ok(problem),
        }
    }
}
