//! Each device must give the verdict of the interpreter that watches every access, and without a race
//! the result of the serial program. Derivatives are held against those of the serial program too.

mod generate;

use std::collections::BTreeMap;

use fastrand::Rng;
use forall_autodiff::{Derivative, Stage, differentiate};
use forall_cpu::{Cpu, Isa};
use forall_gpu::{GpuBackend, Limits, Simulator};
use forall_ir::analysis::InstId;
use forall_ir::{Fault, FaultKind, Function, Op, passes};
use forall_runtime::{Backend, Check, Interpreter};

use crate::derivatives::{map_floats, with_shadows};
use crate::inputs::Argument;
use crate::outcome::{Outcome, describe_fault, mismatch, run};
use crate::{Subjects, seeds, through_text};
use generate::{Kind, arguments, generate};

const RUNS_PER_PROGRAM: usize = 8;

/// How often each verdict has come, and each way to keep an array free of races.
type Tally = BTreeMap<&'static str, usize>;

fn verdict(outcome: &Outcome) -> Option<FaultKind> {
    outcome.as_ref().err().map(|fault| fault.kind)
}

/// `serial` is the outcome of the plain function. One that both races and panics may report either.
fn difference(watched: &Outcome, serial: &Outcome, actual: &Outcome) -> Option<String> {
    let is_right = match (watched, serial, actual) {
        (Ok(_), Ok(expected), Ok(actual)) => {
            let mut pairs = expected.iter().zip(actual).enumerate();
            return pairs.find_map(|(k, (a, b))| Some(format!("output {k}: {}", mismatch(a, b)?)));
        }
        (_, Err(_), _) => matches!(verdict(actual), Some(FaultKind::Panic | FaultKind::Race)),
        _ => verdict(watched) == verdict(actual),
    };
    let describe =
        |outcome: &Outcome| outcome.as_ref().map_or_else(describe_fault, |_| "success".into());
    (!is_right).then(|| format!("expected {}, got {}", describe(watched), describe(actual)))
}

fn for_each_loop(
    count: u64,
    kind: Kind,
    test: impl Fn(&Function, &mut Rng, &mut Tally) -> Result<(), String>,
) {
    let (mut tally, mut failures) = (Tally::new(), Vec::new());
    for seed in seeds(count) {
        eprint!("seed {seed}\r");
        let function = generate(seed, kind);
        let explained = passes::explain_races(&passes::prepare(&function).unwrap());
        for way in [
            "while compiling",
            "from the sizes",
            "that ascend",
            "the slots",
            "indices repeat",
            "loop runs",
        ] {
            *tally.entry(way).or_default() += usize::from(explained.contains(way));
        }
        if let Err(problem) = test(&function, &mut Rng::with_seed(!seed), &mut tally) {
            eprintln!("seed {seed} failed: {problem:.300}");
            failures.push((function.values.count(), seed, problem, function));
        }
    }
    eprintln!("{tally:?}");
    if let Some((_, seed, problem, function)) = failures.iter().min_by_key(|failure| failure.0) {
        let function = passes::prepare(function).unwrap();
        panic!(
            "{} failed, such as FORALL_RANDOM_SEED={seed}\n{function}\n{problem}",
            failures.len()
        );
    }
    let runs = seeds(count).count() * RUNS_PER_PROGRAM;
    // A few programs are no sample.
    let least =
        ["race", "success"].map(|name| tally.get(name).copied()).into_iter().flatten().min();
    assert!(runs < 400 || least.is_none_or(|least| least > runs / 5), "one-sided: {tally:?}");
    assert!(runs < 1200 || tally.values().all(|&count| count > 0), "a way is not taken: {tally:?}");
}

fn count(tally: &mut Tally, outcome: &Outcome) {
    let name = match verdict(outcome) {
        None => "success",
        Some(FaultKind::Race) => "race",
        Some(_) => "panic",
    };
    *tally.entry(name).or_default() += 1;
}

fn hold(
    programs: u64,
    kind: Kind,
    compile: impl Fn(Function, &mut Rng) -> Result<Subjects, Fault>,
) {
    for_each_loop(programs, kind, |function, rng, tally| {
        let prepared = passes::prepare(function).map_err(|fault| describe_fault(&fault))?;
        let subjects = compile(prepared.clone(), rng).map_err(|fault| describe_fault(&fault))?;
        let oracles =
            [Interpreter::new(prepared).detecting_races(), Interpreter::new(function.clone())];
        for _ in 0..RUNS_PER_PROGRAM {
            let arguments = arguments(rng, function);
            let [watched, serial] =
                oracles.each_ref().map(|oracle| run(oracle, function, &arguments));
            count(tally, &watched);
            for (name, subject) in &subjects {
                let actual = run(&**subject, function, &arguments);
                if let Some(difference) = difference(&watched, &serial, &actual) {
                    return Err(format!(
                        "{name}: {difference}\n  with the sizes {:?}",
                        &arguments[8..]
                    ));
                }
            }
        }
        Ok(())
    });
}

#[test]
fn the_guards_agree_with_the_interpreter() {
    hold(150, Kind::WithBorrows, |prepared, _| {
        let watched = through_text(&passes::guard_races(prepared.clone(), forall_ir::Scalar::U32)?);
        let serial = passes::guard_races_serially(prepared.clone())?;
        Ok(vec![
            ("check".to_owned(), Check.compile(prepared)?),
            // These also show that the guards' own accesses do not race.
            ("watched".to_owned(), Box::new(Interpreter::new(watched).detecting_races())),
            ("serial".to_owned(), Box::new(Interpreter::new(serial))),
        ])
    });
}

#[test]
fn the_cpu_gives_the_verdict() {
    hold(25, Kind::WithBorrows, |prepared, rng| {
        let cpu =
            Cpu { isa: Isa::host().with_vector_bits(128 << rng.u32(..3)), eager: rng.u32(..5) > 0 };
        Ok(vec![(format!("{cpu:?}"), cpu.compile(prepared)?)])
    });
}

#[test]
#[cfg(feature = "cranelift")]
fn cranelift_gives_the_verdict() {
    hold(10, Kind::WithBorrows, |prepared, _| {
        Ok(vec![(
            "cranelift".to_owned(),
            Cpu { isa: Isa::fallback(), eager: true }.compile(prepared)?,
        )])
    });
}

#[test]
fn the_gpu_plan_gives_the_verdict() {
    const POOR: Limits = Limits {
        atomic_bits: 32,
        shared_atomic_bits: 32,
        most_iterations: 7,
        ..Simulator::TINY.limits
    };
    static SIMULATORS: [Simulator; 2] =
        [Simulator::TINY, Simulator { limits: POOR, ..Simulator::TINY }];
    hold(50, Kind::Portable, |prepared, rng| {
        let simulator = &SIMULATORS[rng.usize(..2)];
        Ok(vec![(format!("{:?}", simulator.limits), GpuBackend::new(simulator).compile(prepared)?)])
    });
}

#[cfg(feature = "wgpu")]
#[test]
fn wgpu_gives_the_verdict() {
    let backends = [false, true].map(|is_minimal| {
        GpuBackend::new(Box::leak(Box::new(forall_wgpu::Wgpu::open(0, is_minimal).unwrap())))
    });
    hold(40, Kind::Portable, |prepared, rng| {
        Ok(vec![("wgpu".to_owned(), backends[rng.usize(..2)].compile(prepared)?)])
    });
}

#[cfg(feature = "cuda")]
#[test]
fn cuda_gives_the_verdict() {
    let backend = GpuBackend::new(Box::leak(Box::new(forall_cuda::Cuda::open(0).unwrap())));
    hold(40, Kind::Portable, |prepared, _| {
        Ok(vec![("cuda".to_owned(), backend.compile(prepared)?)])
    });
}

fn made_serial(function: &Function) -> Function {
    let mut serial = passes::Serial::default();
    function.body.walk(&mut |inst| {
        serial.loops.extend(matches!(inst.op, Op::Forall(_)).then(|| InstId::of(inst)));
    });
    serial.apply(function).unwrap()
}

/// A derivative may run a loop in order for reasons of its own, and then gives the plain function's result.
#[test]
fn derivatives_give_the_verdict() {
    static SIMULATOR: Simulator = Simulator::TINY;
    for_each_loop(30, Kind::Differentiable, |function, rng, tally| {
        let kind =
            [Derivative::Grad, Derivative::Grad, Derivative::Jvp, Derivative::Hvp][rng.usize(..4)];
        let [derivative, in_order] = [function.clone(), made_serial(function)].map(|function| {
            let (function, wrt) = with_shadows(function);
            differentiate(
                &function,
                &wrt,
                &[],
                &vec![""; function.body.params.len()],
                kind,
                Stage::Whole,
            )
        });
        let derivative = derivative.map_err(|fault| describe_fault(&fault))?;
        let backend: Box<dyn Backend> = match rng.u32(..3) {
            0 => Box::new(Cpu { isa: Isa::host(), eager: true }),
            _ => Box::new(GpuBackend::new(&SIMULATOR)),
        };
        let subjects =
            [&Check, &*backend].map(|backend| backend.compile(derivative.clone()).unwrap());
        let primal = Interpreter::new(passes::prepare(function).unwrap()).detecting_races();
        let in_order = Interpreter::new(in_order.map_err(|fault| describe_fault(&fault))?);
        for _ in 0..RUNS_PER_PROGRAM {
            let point = arguments(rng, function);
            let direction =
                map_floats(&point, |_| f64::from(u8::from(kind != Derivative::Grad) * rng.u8(..9)));
            let arguments: Vec<Argument> = [&point[..], &direction].concat();
            let (watched, serial) =
                (run(&primal, function, &point), run(&in_order, &derivative, &arguments));
            count(tally, &watched);
            let [checked, actual] =
                subjects.each_ref().map(|each| run(&**each, &derivative, &arguments));
            let expected = if watched.is_ok() { &watched } else { &checked };
            for outcome in [&checked, &actual] {
                if let Some(difference) = difference(expected, &serial, outcome) {
                    return Err(format!(
                        "{kind:?} on {backend}: {difference}\n  with the sizes {:?}",
                        &point[8..]
                    ));
                }
            }
        }
        Ok(())
    });
}

#[cfg(feature = "__record")]
#[test]
#[ignore = "it only writes into the folder FORALL_RECORD, as .ci/xla has it"]
fn record() {
    for_each_loop(15, Kind::Portable, |function, rng, _| {
        let prepared = passes::prepare(function).unwrap();
        let recorder = crate::exports::Recorder {
            folder: std::env::var_os("FORALL_RECORD").unwrap().into(),
            prepared: passes::guard_races_serially(prepared.clone()).unwrap(),
            oracle: Interpreter::new(prepared).detecting_races(),
        };
        let serial = Interpreter::new(function.clone());
        for arguments in [(); 3].map(|()| arguments(rng, function)) {
            if run(&serial, function, &arguments).is_ok() {
                drop(run(&recorder, function, &arguments));
            }
        }
        Ok(())
    });
}
