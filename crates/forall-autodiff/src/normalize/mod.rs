//! Rewrites a function, with the same meaning, until each active operation has a direct rule.

mod handles;
mod notes;
mod order;
mod rules;
mod steering;
mod tables;

use forall_ir::passes::{blame, inline_calls, prepare, simplify};
use forall_ir::{Fault, Function, Inst, Op, Rewrite, Rewriter, Value, Wrt};
use rustc_hash::FxHashMap;

pub use notes::note_plain_calls;
pub use steering::steering_values;

use crate::Problem;
use crate::structure::Structure;

/// Makes what the function last publishes for each output a result.
pub fn with_outputs<'w>(function: &Function, wrt: &'w [Wrt], outputs: Vec<&'w Wrt>) -> Problem<'w> {
    /// A variable for each output, by parameter.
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

/// Leaves no rules to apply, and no active reduction or accumulation but sums.
pub fn for_either_mode(mut problem: Problem) -> Result<Problem, Fault> {
    problem.function = simplify(blame("inline", inline_calls(&problem.function)?)?)?;
    while let Some(function) = rules::expand_rules(&problem)? {
        problem.function = simplify(blame("expand_rules", function)?)?;
    }
    problem.function = prepare(&problem.function)?;
    loop {
        let (structure, active) = (Structure::new(&problem.function), problem.active_values()?);
        let ordered = order::order_updates(&structure, &active).apply(&problem.function);
        match ordered.or_else(|| tables::tabulate_reductions(&problem.function, &active)) {
            Some(function) => problem.function = prepare(&blame("normalize", function)?)?,
            None => return Ok(problem),
        }
    }
}

/// Also makes sure that what is computed again comes out the same, and that each shadow can be found.
pub fn for_reverse_mode(mut problem: Problem) -> Result<Problem, Fault> {
    loop {
        let (structure, active) = (Structure::new(&problem.function), problem.active_values()?);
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
