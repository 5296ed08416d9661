//! Random programs must do on every device what the interpreter does before any pass.
//!
//! `FORALL_RANDOM_PROGRAMS` sets how many run, and `FORALL_RANDOM_SEED` the first seed. If the
//! process dies, `--nocapture` shows the seed that killed it.

mod assembly;
mod chains;
mod derivatives;
#[cfg(feature = "__record")]
mod exports;
mod generate;
mod gpus;
mod inputs;
mod neighbours;
mod outcome;
mod plain_calls;
mod quotients;
mod races;
mod regressions;
mod shrink;
mod subnormals;

use std::cell::RefCell;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};

use fastrand::Rng;
use forall_cpu::{Cpu, Isa};
use forall_ir::text::{self, Printer};
use forall_ir::{Fault, FaultKind, Function, Level, passes, verify};
use forall_runtime::{Backend, Check, Executable, Interpreter};

use crate::generate::{Calls, Program, Purpose, Recipe, generate};
use crate::outcome::{describe_fault, difference, difference_in_calls, run};
use crate::quotients::may_round_otherwise;
use crate::shrink::shrink;
use crate::subnormals::computes_with_a_subnormal;

const INPUTS_PER_PROGRAM: usize = 5;
const INVALID: &str = "the oracle cannot run the program";

fn seeds(default_count: u64) -> Range<u64> {
    let setting = |name: &str| {
        let text = std::env::var(name).ok()?;
        Some(text.parse::<u64>().unwrap_or_else(|_| panic!("{name} is not a number: {text}")))
    };
    let first = setting("FORALL_RANDOM_SEED").unwrap_or(0);
    first..first.saturating_add(setting("FORALL_RANDOM_PROGRAMS").unwrap_or(default_count))
}

/// Tries every seed, then lists those that failed, and shrinks and prints the shortest of them.
fn for_each_program(
    seeds: impl IntoIterator<Item = u64>,
    recipe: impl Into<Recipe>,
    mut test: impl FnMut(&Program, &mut Rng) -> Result<(), String>,
) {
    let mut problem_of = |program: &Program, seed: u64| {
        let result = catch_unwind(AssertUnwindSafe(|| test(program, &mut Rng::with_seed(!seed))));
        result.unwrap_or_else(|_| Err("the test panicked".to_owned())).err()
    };
    let (recipe, mut failures) = (recipe.into(), Vec::new());
    for seed in seeds {
        eprint!("seed {seed}\r");
        let program = generate(seed, recipe);
        if let Some(problem) = problem_of(&program, seed) {
            eprintln!("seed {seed} failed: {problem}");
            failures.push((seed, program));
        }
    }
    let count = failures.len();
    let shortest = failures.into_iter().min_by_key(|failure| failure.1.function.values.count());
    if let Some((seed, mut program)) = shortest {
        // A program that has lost a check that it needs is no longer a valid one.
        shrink(&mut program, |smaller| problem_of(smaller, seed).is_some_and(|p| p != INVALID));
        let problem = problem_of(&program, seed).unwrap_or_default();
        panic!(
            "{count} failed. FORALL_RANDOM_SEED={seed} FORALL_RANDOM_PROGRAMS=1 shrinks to\n{}\n{problem}",
            program.function
        );
    }
}

/// What is held against the oracle, by name.
type Subjects = Vec<(String, Box<dyn Executable>)>;

/// Makes subjects of a prepared function. A new device gets one of these, and a test.
type Compiler<'a> = &'a dyn Fn(Function, &mut Rng) -> Result<Subjects, Fault>;

#[derive(Debug, Default)]
struct Tally {
    successes: usize,
    panics: usize,
    panics_in_parallel_loops: usize,
    flushed: usize,
    rounded_otherwise: usize,
    /// The runs whose plain calls were compared, and that made some.
    with_calls: usize,
}

fn compare(
    program: &Program,
    compiler: Compiler,
    rng: &mut Rng,
    tally: &mut Tally,
) -> Result<(), String> {
    let function = &program.function;
    let subjects = verify(function, Level::Source, "generate")
        .and_then(|_| compiler(passes::prepare(function)?, &mut rng.fork()))
        .map_err(|fault| describe_fault(&fault))?;
    let oracle = Interpreter::new(function.clone());
    for _ in 0..INPUTS_PER_PROGRAM {
        let arguments = inputs::arguments(rng, program);
        let (expected, calls) = (run(&oracle, function, &arguments), program.log.take());
        tally.with_calls += usize::from(expected.is_ok() && calls[0] > 0);
        match &expected {
            Ok(_) => tally.successes += 1,
            Err(fault) if fault.kind != FaultKind::Panic => return Err(INVALID.to_owned()),
            Err(fault) => {
                tally.panics += 1;
                tally.panics_in_parallel_loops += usize::from(!fault.iteration.is_empty());
            }
        }
        for (name, subject) in &subjects {
            let actual = run(&**subject, function, &arguments);
            let in_calls = difference_in_calls(program, [&expected, &actual], calls);
            let Some(difference) = difference(program, &expected, &actual).or(in_calls) else {
                continue;
            };
            if may_round_otherwise(name, function, &arguments) {
                tally.rounded_otherwise += 1;
            } else if name.starts_with("wgpu") && computes_with_a_subnormal(function, &arguments) {
                tally.flushed += 1;
            } else {
                return Err(format!("{name}: {difference}\n  on {arguments:?}"));
            }
        }
    }
    Ok(())
}

fn hold_against_oracle(seeds: Range<u64>, recipe: impl Into<Recipe>, compiler: Compiler) {
    let (mut tally, recipe @ Recipe(purpose, calls)) = (Tally::default(), recipe.into());
    for_each_program(seeds, recipe, |program, rng| compare(program, compiler, rng, &mut tally));
    eprintln!("{tally:?}");
    let runs = tally.successes + tally.panics;
    // A few programs are no sample.
    if runs >= 50 * INPUTS_PER_PROGRAM && purpose == Purpose::Values {
        assert!(tally.successes >= runs / 3, "too few successes: {tally:?}");
        assert!(tally.panics_in_parallel_loops >= runs / 10, "too few panics: {tally:?}");
        let has_few_excuses = tally.flushed <= runs / 20 && tally.rounded_otherwise <= runs / 4;
        assert!(has_few_excuses, "too many differences are excused: {tally:?}");
        assert!(
            calls == Calls::Nowhere || tally.with_calls >= runs / 5,
            "too few calls: {tally:?}"
        );
    }
}

fn after_each_pass(prepared: Function, _: &mut Rng) -> Result<Subjects, Fault> {
    let twice = passes::prepare(&prepared)?;
    let versioned = passes::version_checks(&passes::widen_reductions(&prepared));
    let versioned = passes::simplify(passes::blame("version_checks", versioned)?)?;
    let unrolled = passes::unroll_short_loops(&prepared).map(passes::simplify).transpose()?;
    Ok(vec![
        ("unrolled".to_owned(), Check.compile(unrolled.unwrap_or_else(|| prepared.clone()))?),
        ("prepared".to_owned(), Check.compile(prepared)?),
        ("prepared twice".to_owned(), Check.compile(twice)?),
        ("with checks proved".to_owned(), Check.compile(versioned)?),
    ])
}

/// With no code to generate, this gets through many more programs.
#[test]
fn passes_keep_the_meaning() {
    hold_against_oracle(seeds(200), Purpose::Values, &after_each_pass);
}

/// Imports name Rust code, so the parsed function gets those of the printed one.
fn through_text(function: &Function) -> Function {
    let (text, imports) = Printer::default().print(function);
    let parsed: Function = text::parse(&text, &imports).unwrap();
    assert_eq!(Printer::default().print(&parsed).0, text);
    parsed
}

#[test]
fn the_text_form_loses_nothing() {
    for calls in [Calls::Nowhere, Calls::Anywhere] {
        hold_against_oracle(seeds(30), Recipe(Purpose::Values, calls), &|prepared, _| {
            let lightened = passes::lighten_loops(prepared.clone())?;
            let parsed =
                |function| Ok(("parsed".to_owned(), Check.compile(through_text(function))?));
            [&prepared, &lightened].into_iter().map(parsed).collect()
        });
    }
}

/// The plans must show each of `remarks`, so that the programs are known to reach those transformations.
fn hold_the_cpu(programs: u64, recipe: impl Into<Recipe>, remarks: &[&str]) {
    let (seeds, plans) = (seeds(programs), RefCell::new(Vec::new()));
    hold_against_oracle(seeds.clone(), recipe, &|prepared, rng| {
        let isa = Isa::host().with_vector_bits(128 << rng.u32(..3));
        let cpu = Cpu { isa, eager: rng.u32(..5) > 0 };
        plans.borrow_mut().push(cpu.explain(prepared.clone())?);
        Ok(vec![(format!("{isa}, eager: {}", cpu.eager), cpu.compile(prepared)?)])
    });
    for remark in remarks {
        let count = plans.borrow().iter().filter(|plan| plan.contains(remark)).count();
        eprintln!("{count} with `{remark}`");
        assert!(count >= 3 || seeds.end - seeds.start < programs, "too few plans have `{remark}`");
    }
}

#[test]
fn the_cpu_agrees_with_the_interpreter() {
    hold_the_cpu(60, Purpose::Values, &["edges of a row", "past the caches", "strided"]);
}

#[test]
#[cfg(feature = "cranelift")]
fn cranelift_agrees_with_the_interpreter() {
    for (programs, purpose) in [(30, Purpose::Values), (15, Purpose::Nests)] {
        hold_against_oracle(seeds(programs), purpose, &|prepared, rng| {
            let isa = [Isa::SCALAR, Isa::fallback(), Isa::fallback()][rng.usize(..3)];
            let cpu = Cpu { isa, eager: rng.bool() };
            Ok(vec![(format!("{cpu:?}"), cpu.compile(prepared)?)])
        });
    }
}

#[test]
fn the_cpu_agrees_on_dense_nests() {
    hold_the_cpu(
        180,
        Purpose::Nests,
        &[
            "rows run together",
            "side by side",
            "become the last",
            "in a register",
            "own indices",
            "again in order",
        ],
    );
}
