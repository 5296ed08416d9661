//! The text tests of this crate's passes, whose cases are in `tests/passes`.
//!
//! A case is raised for a call in which every axis has 4 elements and every `u64` argument is 3.
//! Other scalars stay arguments of the module.

use forall_ir::passes::{blame, simplify};
use forall_ir::text::{Imports, parse};
use forall_ir::{Fault, Function, Parameter, Type};
use forall_runtime::word_count;

use crate::{Export, complete_rounds, export};

type Pass = fn(Function) -> Result<String, Fault>;

const PASSES: &[(&str, Pass)] = &[("swaps", swaps), ("raise", raise)];

fn swaps(function: Function) -> Result<String, Fault> {
    let before = format!("{:#}", simplify(function.clone())?);
    let after = format!("{:#}", simplify(complete_rounds(function)?)?);
    Ok(if after == before { "unchanged".to_owned() } else { after })
}

fn raise(function: Function) -> Result<String, Fault> {
    let mut words = Vec::new();
    let mut parameters = Vec::new();
    for (k, &param) in function.body.params.iter().enumerate() {
        let ty = function.values.ty(param);
        match ty.array() {
            // The slot, the address and the starts are zeros.
            Some(array) => words.extend([vec![0; 2 + array.rank], vec![4; array.rank]].concat()),
            None => words.extend(vec![3; word_count(ty)]),
        }
        parameters.push(Parameter {
            name: format!("p{k}"),
            is_fixed: *ty == Type::INDEX,
            is_returned: function.body.any(&|inst| inst.written_array() == Some(param)),
            ..Parameter::default()
        });
    }
    export(&Export { function: &function, parameters: &parameters, words: &words })
}

#[test]
fn passes() {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/passes");
    filetest::run(folder, PASSES, |pass, input| {
        let function: Function = parse(input, &Imports::default()).expect("valid IR");
        let function = blame("the input", function).expect("valid IR");
        pass(function).unwrap_or_else(|fault| format!("refused: {}", fault.message))
    });
}
