//! The text tests of this crate's passes, whose cases are in `tests/passes`.
//!
//! A case is differentiated with respect to each parameter `%x` for which it also has a parameter
//! `%dx`, the shadow. The output is simplified, so that it shows values instead of variables.

use forall_ir::passes::{blame, prepare, simplify};
use forall_ir::text::{Imports, parse};
use forall_ir::{Access, Fault, Function, Shadow, Wrt};

use crate::normalize::{self, handles, order, rules, steering, tables};
use crate::reverse::{self, Sweeps};
use crate::structure::Structure;
use crate::ties::lean::{Role, lean};
use crate::ties::sites::Sites;
use crate::ties::watch::count_ties;
use crate::{Derivative, Problem, expand, forward, gather, ties};

/// `None` if the pass does not apply.
type Pass = fn(Problem) -> Result<Option<Function>, Fault>;

const PASSES: &[(&str, Pass)] = &[
    ("expand_rules", |problem| rules::expand_rules(&problem, false)),
    ("order_updates", |problem| {
        let structure = Structure::new(&problem.function);
        Ok(order::order_updates(&structure, &problem.active_values()?).apply(&problem.function))
    }),
    ("tabulate_reductions", |problem| {
        let tabulated = tables::tabulate_reductions(&problem.function, &problem.active_values()?);
        tabulated.as_ref().map(prepare).transpose()
    }),
    ("note_plain_calls", |problem| Ok(Some(normalize::note_plain_calls(problem)?.function))),
    ("allocate_host_locals", |problem| {
        Ok(handles::allocate_host_locals(&Structure::new(&problem.function)))
    }),
    ("number_handles", |problem| {
        handles::number_handles(&Structure::new(&problem.function), &problem.active_values()?)
    }),
    ("make_reproducible", |problem| {
        Ok(steering::make_reproducible(&Structure::new(&problem.function)))
    }),
    ("count_ties", |problem| {
        let problem = normalize::for_either_mode(problem, Derivative::Grad)?;
        let sites = Sites::new(&problem, Derivative::Grad)?;
        (!sites.is_empty()).then(|| prepare(&count_ties(&problem.function, &sites))).transpose()
    }),
    ("lean", |problem| {
        let problem = normalize::for_either_mode(problem, Derivative::Grad)?;
        let sites = Sites::new(&problem, Derivative::Grad)?;
        Ok(Some(lean(&problem, &sites, Role::Derivative)))
    }),
    ("probes", |problem| {
        let problem = normalize::for_either_mode(problem, Derivative::Grad)?;
        Ok(Some(ties::leaning(problem, Derivative::Grad, Role::Trial)?.function))
    }),
    ("forward", |problem| {
        forward::differentiate(normalize::for_either_mode(problem, Derivative::Grad)?).map(Some)
    }),
    ("reverse", |problem| {
        let problem = normalize::for_either_mode(problem, Derivative::Grad)?;
        prepare(&reverse::differentiate(problem, Sweeps::Both, &[])?).map(Some)
    }),
    ("expand", |problem| Ok(Some(expand::expand_derivative_ops(&problem.function)))),
    ("sum_in_variables", |problem| {
        gather::sums::sum_in_variables(&Structure::new(&problem.function))
            .map(|summed| prepare(&summed))
            .transpose()
    }),
    ("gather", |problem| gather::gather_accumulations(problem.function).map(Some)),
];

/// The parameters that have a shadow. Their names are only in the text.
fn with_respect_to(input: &str, function: &Function) -> Vec<Wrt> {
    let signature = input.lines().find(|line| line.starts_with("fn ")).expect("a function");
    let names: Vec<&str> =
        signature.split('%').filter_map(|rest| Some(rest.split_once(':')?.0)).collect();
    let wrt = |(param, &name): (usize, &&str)| {
        let shadow = names.iter().position(|other| other.strip_prefix('d') == Some(name))?;
        let value = function.body.params[param];
        let access = match function.values.ty(value).array() {
            None => Access::Owned,
            Some(_) if function.body.any(&|inst| inst.written_array() == Some(value)) => {
                Access::Mutable
            }
            Some(_) => Access::Shared,
        };
        Some(Wrt { param, shadow: Shadow::Param(shadow), access, name: name.to_owned() })
    };
    names.iter().enumerate().filter_map(wrt).collect()
}

#[test]
fn passes() {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/passes");
    filetest::run(folder, PASSES, |pass, input| {
        let function: Function = parse(input, &Imports::default()).expect("valid IR");
        let function = blame("the input", function).expect("valid IR");
        let wrt = with_respect_to(input, &function);
        let outputs = wrt.iter().filter(|wrt| wrt.access == Access::Mutable).collect();
        let mut problem = normalize::with_outputs(&function, &wrt, outputs);
        problem.function = simplify(problem.function).expect("valid IR");
        let before = format!("{:#}", problem.function);
        match pass(problem).and_then(|output| output.map(simplify).transpose()) {
            Ok(Some(output)) if format!("{output:#}") != before => format!("{output:#}"),
            Ok(_) => "unchanged".to_owned(),
            Err(fault) => format!("refused: {}", fault.message),
        }
    });
}
