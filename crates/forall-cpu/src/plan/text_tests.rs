//! Each pass of the plan on the small functions in `tests/passes`.

use forall_ir::text::{Imports, parse};

use super::*;

/// With narrow vectors, and the same on every machine.
const CPU: Cpu = Cpu { isa: Isa::SSE2, eager: false };

fn vectorize(function: &Function, cpu: &Cpu) -> Option<Function> {
    let host = outline::outline_loops(function, cpu);
    Some(crate::codegen::task(&refine(launches(&host)[0], cpu).unwrap(), false).function)
}

const OTHERS: [(&str, Transformation); 7] = [
    ("early_checks", |f, _| Some(early_checks::hasten_checks(f.clone()))),
    ("row_unrolling", |f, _| row_unrolling::unroll_rows(f)),
    ("reciprocals", |f, cpu| simplify(with_reciprocals(f, cpu)?).ok()),
    ("codegen", vectorize),
    ("index_splitting", |f, cpu| simplify(index_splitting::split_into_runs(f, cpu)?).ok()),
    ("outline", |f, cpu| Some(outline::outline_loops(f, cpu))),
    ("vector_width", |f, cpu| Some(choose_lanes(f, cpu))),
];

#[test]
fn passes() {
    filetest::run(
        "tests/passes",
        &[&WITH_CHECKS[..], &TRANSFORMATIONS, &OTHERS].concat(),
        |pass, input| {
            let function: Function = parse(input, &Imports::default()).unwrap();
            let made = pass(&function, &CPU).map(|made| blame("the pass", made).unwrap());
            let text = made.map(|made| format!("{:#}", remove_dead_code(made)));
            text.filter(|text| *text != format!("{function:#}")).unwrap_or("unchanged".to_owned())
        },
    );
}
