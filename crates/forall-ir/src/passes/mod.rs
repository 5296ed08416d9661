//! Transformations from IR to IR that devices share. Each may run any number of times.
//!
//! Each file opens with what its pass does, and `tests/passes` shows each on real IR.

mod accumulations;
mod clearing;
mod collapse;
mod dead_code;
pub mod estimates;
mod expand_halves;
mod expand_math;
mod expand_wraps;
mod exponents;
mod extreme_updates;
mod fold_loops;
pub mod fusion;
mod growth;
mod half_slopes;
mod hoist;
mod host_calls;
mod inline;
mod launch_invariants;
mod opaque_updates;
mod ordered_products;
mod outline;
mod promote;
mod races;
mod reassociate;
mod reciprocals;
mod reductions;
mod reuse_loads;
mod scalar_replacement;
mod scratch;
mod serial;
mod split_locals;
mod strides;
#[cfg(test)]
mod text_tests;
mod unroll;
mod unswitch;
mod version_checks;
pub mod versions;
mod wide_reductions;
mod zero_guards;

pub use clearing::skip_clearing;
use collapse::collapse_nests;
pub use dead_code::remove_dead_code;
pub use expand_halves::expand_halves;
pub use expand_math::expand_math;
pub use expand_wraps::expand_wraps;
pub use growth::bound_growth;
pub use half_slopes::differentiate_with_halves;
pub use inline::inline_calls;
pub use outline::launch;
pub use races::{
    explain_races, guard_races, guard_races_serially, order_repeated_stores, refuse_evident_races,
};
pub use reassociate::reassociate;
pub use reciprocals::multiply_by_reciprocals;
use reuse_loads::reuse_loads;
pub use scalar_replacement::replace_scalars;
pub use serial::Serial;
use split_locals::SharedLocals;
pub use strides::{Strided, address_by_strides};
pub use unroll::unroll_short_loops;
pub use version_checks::{WithoutChecks, prove_all_checks, version_checks, version_inner_checks};
pub use wide_reductions::{scale_products, widen_reductions};
pub use zero_guards::skip_guards;

use crate::verify::verify_at;
use crate::{Fault, Function, Level, Op, verify};

/// Takes a function from the front end to the form that every device starts from: no calls and no
/// variables, and reductions and accumulations explicit.
pub fn prepare(function: &Function) -> Result<Function, Fault> {
    let function = blame("inline", inline::inline_calls(function)?)?;
    let calls_the_host = function.body.any(&|inst| matches!(inst.op, Op::Foreign(_)));
    let mut function = host_calls::fold_all(simplify(function)?, simplify)?;
    if function.body.any(&|inst| inst.op == Op::IsConstant) {
        let decided = blame("decide_constants", host_calls::decide_constants(&function))?;
        function = host_calls::fold_all(simplify(decided)?, simplify)?;
    }
    if let Some(marked) = growth::mark_growth(&function)? {
        function = simplify(blame("growth", marked)?)?;
    }
    if let Some(recognized) = extreme_updates::recognize_extremes(&function) {
        function = remove_dead_code(blame("extreme_updates", recognized)?);
    }
    let function = blame("reductions", reductions::recognize_reductions(&function)?)?;
    let mut function = simplify_with(function, SharedLocals::Keep)?;
    if let Some(ordered) = opaque_updates::order_opaque_updates(&function) {
        // The reducers of a loop that is now serial are variables, which inner parallel loops may update.
        let ordered = reductions::recognize_reductions(&blame("opaque_updates", ordered)?)?;
        function = simplify_with(blame("reductions", ordered)?, SharedLocals::Keep)?;
    }
    function = blame("expand_least", reductions::expand_least(function))?;
    if calls_the_host {
        function = host_calls::lift_all(function)?;
    }
    let function = blame("scratch", scratch::size_scratch(function)?)?;
    if function.body.any(&|inst| inst.op == Op::Reserve) {
        return prepare(&function);
    }
    let function = blame("accumulations", accumulations::recognize_accumulations(&function))?;
    if let Some(ordered) = ordered_products::order_products(&function) {
        return prepare(&blame("ordered_products", ordered)?);
    }
    let function = blame("reuse_loads", reuse_loads(&function))?;
    let function = blame("collapse", collapse_nests(&simplify(function)?))?;
    // Differentiation prepares its input too, which still has its rules.
    let has_rules = function.body.any(&|inst| matches!(inst.op, Op::Derivative(_)));
    verify(&function, if has_rules { Level::Source } else { Level::Prepared }, "prepare")?;
    Ok(function)
}

/// What every plan starts with: short loops unrolled, reductions that cannot overflow, and versions of
/// each parallel loop without the checks that can be proved ahead of it.
pub fn lighten_loops(mut function: Function) -> Result<Function, Fault> {
    while let Some(unrolled) = unroll_short_loops(&function) {
        // Indices that were in a local are seen to be the same only when that is gone.
        function = remove_dead_code(reuse_loads(&simplify(blame("unroll", unrolled)?)?));
    }
    let function = blame("widen_reductions", widen_reductions(&function))?;
    let function = simplify(blame("version_checks", version_checks(&function))?)?;
    // Without its overflow checks, a nest may have become perfect.
    blame("collapse", collapse_nests(&function))
}

/// Turns variables and small locals into values, folds, shares and hoists, and drops dead code.
pub fn simplify(function: Function) -> Result<Function, Fault> {
    // In the source, `sums[0] += x` is a reduction, as it is with a variable for each element.
    let shared =
        if function.has_implicit_updates { SharedLocals::Split } else { SharedLocals::Keep };
    simplify_with(function, shared)
}

fn simplify_with(mut function: Function, shared: SharedLocals) -> Result<Function, Fault> {
    loop {
        if function.body.any(&|inst| matches!(inst.op, Op::Variable(_))) {
            function = blame("promote", promote::promote_variables(&function))?;
        }
        function = blame("dead_code", remove_dead_code(function))?;
        function = blame("hoist", hoist::hoist_invariants(&function))?;
        if let Some(unswitched) = unswitch::unswitch_choices(&function) {
            function = blame("unswitch", unswitched)?;
        } else if let Some(split) = split_locals::split_locals(&function, shared) {
            function = blame("split_locals", split)?;
        } else if let Some(folded) = fold_loops::fold_loops(&function, |_| false) {
            function = blame("fold_loops", folded)?;
        } else {
            return blame("dead_code", remove_dead_code(function));
        }
    }
}

/// In a debug build, verifies what `pass` has made. Every build verifies before generating code.
pub fn blame(pass: &str, function: Function) -> Result<Function, Fault> {
    if cfg!(debug_assertions) {
        verify_at(&function, None, pass)?;
    }
    Ok(function)
}
