//! Each pass on the small functions in `tests/passes`.

use super::*;
use crate::analysis::InstId;
use crate::text::{Imports, parse};

type Pass = fn(Function) -> Result<Function, Fault>;

fn serial(function: Function) -> Result<Function, Fault> {
    let mut serial = Serial::default();
    serial.loops.extend(function.body.body.iter().map(InstId::of));
    Ok(serial.apply(&function).unwrap())
}

fn with_a_library(function: Function) -> Result<Function, Fault> {
    let code = "fn \"exp\" |%x: f32| {\n %y: f32 = add %x, 1.0_f32\n yield %y\n}";
    expand_math(function, &|_, _| true, |_, _| Ok(parse(code, &Imports::default()).unwrap()))
}

const PASSES: &[(&str, Pass)] = &[
    ("accumulations", |f| Ok(accumulations::recognize_accumulations(&f))),
    ("collapse", |f| Ok(collapse_nests(&f))),
    ("dead_code", |f| Ok(remove_dead_code(f))),
    ("wide_reductions", |f| Ok(widen_reductions(&f))),
    ("expand_least", |f| Ok(reductions::expand_least(f))),
    ("expand_halves", |f| Ok(expand_halves(f, &[crate::HalfFormat::F16]))),
    ("expand_math", with_a_library),
    ("expand_wraps", |f| Ok(remove_dead_code(expand_wraps(f)))),
    ("fold", |f| Ok(crate::Rewriter::run(&f, &mut crate::Identity))),
    ("fold_loops", |f| Ok(fold_loops::fold_loops(&f, |_| false).unwrap_or(f))),
    ("growth", |f| Ok(growth::mark_growth(&f)?.unwrap_or(f))),
    ("bound_growth", |f| Ok(bound_growth(f))),
    ("half_slopes", |f| Ok(half_slopes::with_ghosts(&f, &[])?.0)),
    ("hoist", |f| Ok(hoist::hoist_invariants(&f))),
    ("inline", |f| inline_calls(&f)),
    ("opaque_updates", |f| Ok(opaque_updates::order_opaque_updates(&f).unwrap_or(f))),
    ("ordered_products", |f| Ok(ordered_products::order_products(&f).unwrap_or(f))),
    ("promote", |f| Ok(promote::promote_variables(&f))),
    ("races", |f| guard_races(f, crate::Scalar::U64)),
    ("reassociate", |f| Ok(remove_dead_code(reassociate(&f)))),
    ("reductions", |f| reductions::recognize_reductions(&f)),
    ("reuse_loads", |f| Ok(reuse_loads(&f))),
    ("scratch", |f| scratch::size_scratch(f).map(remove_dead_code)),
    ("serial", serial),
    ("split_locals", |f| Ok(split_locals::split_locals(&f, SharedLocals::Keep).unwrap_or(f))),
    ("unroll", |f| Ok(unroll_short_loops(&f).unwrap_or(f))),
    ("unswitch", |f| Ok(unswitch::unswitch_choices(&f).unwrap_or(f))),
    ("verify", |f| verify(&f, Level::Prepared, "the test").map(drop).map(|()| f)),
    ("version_checks", |f| Ok(remove_dead_code(version_checks(&f)))),
    ("version_inner_checks", |f| Ok(remove_dead_code(version_inner_checks(&f)))),
    ("zero_guards", |f| Ok(remove_dead_code(skip_guards(f, &|_| true)))),
];

#[test]
fn passes() {
    filetest::run("tests/passes", PASSES, |pass, input| {
        let function: Function = parse(input, &Imports::default()).unwrap();
        let before = format!("{function:#}");
        match pass(function).and_then(|made| blame("the pass", made)) {
            Ok(made) if format!("{made:#}") == before => "unchanged".to_owned(),
            Ok(made) => format!("{made:#}"),
            Err(fault) => format!("refused: {}", fault.message),
        }
    });
}
