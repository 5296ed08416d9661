//! The text tests of the legalization passes, whose cases are in `tests/passes`.
//!
//! An input is the code of one thread. The adapter is the minimal one, which has no 64-bit integers.

use forall_gpu::Kernel;
use forall_gpu::lowering::expand;
use forall_ir::passes::{blame, remove_dead_code};
use forall_ir::text::{Imports, parse};
use forall_ir::{Fault, Function};

use crate::Abilities;
use crate::legalize::{floats, flows, halves, integers, memory, nesting, spaces};

const ADAPTER: Abilities = Abilities::MINIMAL;

type Pass = fn(&Function) -> Result<Function, Fault>;

const PASSES: &[(&str, Pass)] = &[
    ("memory", |function| {
        let (spaces, routes) =
            spaces::choose_spaces(&Kernel::unplanned(function.clone()), &ADAPTER);
        Ok(memory::lower_memory(function, &spaces, &routes).0)
    }),
    ("flows", |function| Ok(flows::use_variables(function))),
    ("nesting", nesting::flatten_branches),
    ("floats", |function| Ok(legalize_floats(function, &ADAPTER))),
    ("fused", |function| {
        Ok(legalize_floats(function, &Abilities { fuses: [false; 2], ..ADAPTER }))
    }),
    ("integers", |function| {
        Ok(expand(function, |inst, args, result| integers::legal(&ADAPTER, &inst.op, args, result)))
    }),
    ("halves", |function| Ok(halves::split(function, 64, &ADAPTER))),
];

fn legalize_floats(function: &Function, abilities: &Abilities) -> Function {
    expand(function, |inst, args, result| floats::legal(abilities, &inst.op, args, result))
}

#[test]
fn passes() {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/passes");
    filetest::run(folder, PASSES, |pass, input| {
        let function: Function = parse(input, &Imports::default()).expect("valid IR");
        let function = blame("the input", function).expect("valid IR");
        let output = pass(&function).and_then(|output| blame("the pass", remove_dead_code(output)));
        match output.map(|output| format!("{output:#}")) {
            Ok(output) if output == format!("{function:#}") => "unchanged".to_owned(),
            Ok(output) => output,
            Err(fault) => format!("refused: {}", fault.message),
        }
    });
}
