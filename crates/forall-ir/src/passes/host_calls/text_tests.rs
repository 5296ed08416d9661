//! The text tests of the passes for host calls, whose cases are in `tests/host_calls`.
//!
//! The import `@0` is the host function `twice`, which doubles a `u64` and panics on 0.

use super::lift::{Reach, lift_host_calls};
use super::{bundle, decide_constants, fold_all, tables};
use crate::passes::{blame, remove_dead_code, simplify};
use crate::text::{Imports, Printer, parse};
use crate::{Constant, Fault, FaultKind, Function, HostFunction, Shared};

type Pass = fn(&Function) -> Result<Function, Fault>;

const PASSES: &[(&str, Pass)] = &[
    ("fold", |function| fold_all(function.clone(), simplify)),
    ("decide_constants", |function| Ok(decide_constants(function))),
    ("bundle", |function| Ok(bundle::bundle_constants(function))),
    ("first", |function| simplify(lift_host_calls(function, Reach::Shared)?)),
    ("inspector", |function| simplify(lift_host_calls(function, Reach::Any)?)),
    ("tables", |function| Ok(tables::make_tables(function))),
];

fn imports() -> Imports {
    let run = Box::new(|args: &[Constant]| match args[0].bits() as usize {
        0 => Err(Fault::new(FaultKind::Panic, "nothing to double")),
        number => Ok(vec![(2 * number).into()]),
    });
    Printer::default().print(&Shared::new(HostFunction { name: "twice", run })).1
}

#[test]
fn passes() {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/host_calls");
    filetest::run(folder, PASSES, |pass, input| {
        let function: Function = parse(input, &imports()).expect("valid IR");
        let function = blame("the input", function).expect("valid IR");
        let output = pass(&function).and_then(|output| blame("the pass", remove_dead_code(output)));
        match output.map(|output| format!("{output:#}")) {
            Ok(output) if output == format!("{function:#}") => "unchanged".to_owned(),
            Ok(output) => output,
            Err(fault) => format!("refused: {}", fault.message),
        }
    });
}
