//! The modes must agree with each other and with finite differences, and keep every panic.

use fastrand::Rng;
use forall_autodiff::{Derivative, Stage, differentiate};
use forall_cpu::{Cpu, Isa};
use forall_ir::{
    Access, Constant, DerivativeOp, Fault, FaultKind, Function, Inst, Op, Region, Scalar, Shadow,
    Type, Value, Wrt, passes,
};
use forall_runtime::{Backend, Check, Executable, Interpreter, Tape};

use crate::generate::{Calls, Program, Purpose, Recipe};
use crate::inputs::{self, Argument};
use crate::outcome::{
    Outcome, describe_fault, difference, difference_in_calls, run, run_with_tape,
};
use crate::{INVALID, for_each_program, seeds};

const STEP: f64 = 1e-7;

pub fn map_floats(arguments: &[Argument], mut map: impl FnMut(f64) -> f64) -> Vec<Argument> {
    let mut map = |value: Constant| Constant::float(Scalar::F64, map(value.as_f64()));
    let mapped = arguments.iter().cloned().map(|argument| match argument {
        Argument::Scalar(value) if value.scalar().is_float() => Argument::Scalar(map(value)),
        Argument::Array(mut array) => {
            for (offset, scalar) in array.scalars().into_iter().filter(|at| at.1.is_float()) {
                array.write(offset, map(array.read(offset, scalar)));
            }
            Argument::Array(array)
        }
        other => other,
    });
    mapped.collect()
}

fn floats(arguments: &[Argument]) -> Vec<f64> {
    let mut found = Vec::new();
    map_floats(arguments, |value| {
        found.push(value);
        value
    });
    found
}

/// The sum of the products, and that of their sizes.
fn dot(weights: &[Argument], values: &[Argument]) -> [f64; 2] {
    let pairs = floats(weights).into_iter().zip(floats(values)).filter(|pair| pair.0 != 0.0);
    pairs.fold([0.0; 2], |[sum, size], (a, b)| [sum + a * b, size + (a * b).abs()])
}

/// Gives every parameter a shadow, after the last.
pub fn with_shadows(mut function: Function) -> (Function, Vec<Wrt>) {
    let params = function.body.params.clone();
    let mut wrt = Vec::new();
    for (param, &value) in params.iter().enumerate() {
        let ty = function.values.ty(value).clone();
        let has_floats = match &ty {
            Type::Array(array) => array.fields.iter().any(|field| field.scalar.is_float()),
            _ => function.values.scalar(value).is_float(),
        };
        let shadow = Shadow::Param(params.len() + param);
        wrt.extend(has_floats.then(|| Wrt {
            param,
            shadow,
            access: Access::Owned,
            name: param.to_string(),
        }));
        function.body.params.push(function.values.fresh(ty));
    }
    (function, wrt)
}

/// Marks the serial loops of the host program that have plain calls.
fn add_checkpoints(region: &mut Region, snapshots: Value) {
    for inst in region.body.iter_mut().filter(|inst| !matches!(inst.op, Op::Forall(_))) {
        inst.regions.iter_mut().for_each(|inner| add_checkpoints(inner, snapshots));
        // The test of a checkpointed loop only looks at its state.
        let is_passive = |test: &Region| {
            test.yields[1..] == test.params[..]
                && test.body.iter().all(|each| each.op.is_repeatable())
        };
        let can_be_marked = match inst.op {
            Op::While => is_passive(&inst.regions[0]),
            _ => inst.op.is_loop(),
        };
        if can_be_marked && inst.has_plain_call() {
            let mark = Inst {
                op: Op::Derivative(DerivativeOp::Checkpoint),
                args: [snapshots].into_iter().collect(),
                results: Default::default(),
                regions: Vec::new(),
                loc: inst.loc.clone(),
            };
            inst.regions.last_mut().expect("a body").body.insert(0, mark);
        }
    }
}

struct Compiled(Function, Box<dyn Executable>);

impl Compiled {
    /// Every pass runs twice before the derivative is taken, and twice after.
    fn new(
        function: &Function,
        kind: Derivative,
        stage: Stage,
        backend: &dyn Backend,
    ) -> Result<Self, Fault> {
        let twice = |function: &Function| passes::prepare(&passes::prepare(function)?);
        let (mut function, wrt) = with_shadows(twice(function)?);
        if kind != Derivative::Jvp && function.body.size().is_multiple_of(2) {
            let snapshots = function.values.intern(Type::INDEX, 2_usize.into());
            add_checkpoints(&mut function.body, snapshots);
        }
        let names = vec![""; function.body.params.len()];
        let made = twice(&differentiate(&function, &wrt, &[], &names, kind, stage)?)?;
        Ok(Self(made.clone(), backend.compile(made)?))
    }

    fn run(&self, arguments: &[&[Argument]], tape: &mut Tape) -> Outcome {
        run_with_tape(&*self.1, &self.0, &arguments.concat(), tape)
    }
}

#[derive(Debug, Default)]
struct Tally {
    runs: usize,
    panics: usize,
    transposes: usize,
    differences: usize,
    /// The programs whose derivative leads through a plain call.
    refused: usize,
    /// Those whose reverse sweep recalls what one gave.
    recalling: usize,
}

fn compare(
    program: &Program,
    backend: &dyn Backend,
    rng: &mut Rng,
    tally: &mut Tally,
) -> Result<(), String> {
    let function = &program.function;
    let mut summed = function.clone();
    let is_float = |value| *function.values.ty(value) == Scalar::F64.into();
    summed.body.yields.retain(|value| is_float(*value));
    let compile = |function, kind| {
        Compiled::new(function, kind, Stage::Whole, backend).map_err(|fault| describe_fault(&fault))
    };
    let [jvp, record, reverse] = [Derivative::Jvp, Derivative::Record, Derivative::Reverse]
        .map(|kind| compile(function, kind));
    if jvp.as_ref().is_err_and(|refusal| refusal.contains("this one leads through it")) {
        tally.refused += 1;
        return Ok(());
    }
    let (jvp, record, reverse, grad) =
        (jvp?, record?, reverse?, compile(&summed, Derivative::Grad)?);
    tally.recalling += usize::from(reverse.0.body.any(&|inst| matches!(inst.op, Op::Recall(_))));
    let (oracle, count) = (Interpreter::new(function.clone()), function.body.yields.len());

    for _ in 0..2 {
        let x = map_floats(&inputs::arguments(rng, program), |_| inputs::moderate(rng).as_f64());
        let (v, zeros) =
            (map_floats(&x, |_| inputs::moderate(rng).as_f64()), map_floats(&x, |_| 0.0));
        let mut tape = Tape::default();
        program.log.take();
        let (expected, calls) = (run(&oracle, function, &x), program.log.take());
        let with_the_same_calls = |actual: Outcome| {
            difference_in_calls(program, [&expected, &actual], calls).map_or(Ok(actual), Err)
        };
        let outcomes = [
            with_the_same_calls(jvp.run(&[&x, &v], &mut Tape::default()))?,
            with_the_same_calls(record.run(&[&x, &zeros], &mut tape))?,
            with_the_same_calls(grad.run(&[&x, &zeros], &mut Tape::default()))?,
        ];
        tally.runs += 1;
        let y = match expected {
            Ok(outputs) => outputs[..count].to_vec(),
            Err(fault) if fault.kind != FaultKind::Panic => return Err(INVALID.to_owned()),
            expected => {
                tally.panics += 1;
                match outcomes.iter().find_map(|actual| difference(program, &expected, actual)) {
                    Some(difference) => return Err(format!("{difference}\n  on {x:?}")),
                    None => continue,
                }
            }
        };
        let [forward, _, summed] = match outcomes {
            [Ok(a), Ok(b), Ok(c)] => [a, b, c],
            _ if !program.checked_updates.is_empty() => continue,
            _ => {
                return Err(format!(
                    "{:?}",
                    outcomes.map(|each| each.err().map(|fault| describe_fault(&fault)))
                ));
            }
        };
        let tangents = &forward[count..2 * count];
        let w =
            map_floats(&y, |y| if y.abs() < 1e9 { inputs::moderate(rng).as_f64() } else { 0.0 });
        let backward =
            reverse.run(&[&x, &zeros, &w], &mut tape).map_err(|fault| describe_fault(&fault))?;
        if program.log.take()[0] > 0 {
            return Err("the reverse sweep has made a plain call".to_owned());
        }
        let agree = |what: &str, [a, size]: [f64; 2], [b, other]: [f64; 2]| match (a - b).abs()
            > 1e-9 * (1.0 + size + other)
        {
            true => Err(format!("{what}: {a} is not {b}\n  on {x:?}")),
            false => Ok(usize::from(a.is_finite() && b.is_finite() && a != 0.0)),
        };
        let along = dot(&w, tangents);
        tally.transposes +=
            agree("⟨w, Jv⟩ = ⟨Jᵀw, v⟩", along, dot(&v, &backward[x.len()..2 * x.len()]))?;
        let scalars = tangents.iter().filter(|tangent| matches!(tangent, Argument::Scalar(_)));
        let scalars: Vec<Argument> = scalars.cloned().collect();
        agree(
            "grad",
            dot(&map_floats(&scalars, |_| 1.0), &scalars),
            dot(&v, &summed[summed.len() - x.len()..]),
        )?;

        let [below, above] = [-STEP, STEP].map(|step| {
            let mut parts = floats(&v).into_iter();
            let moved = map_floats(&x, |x| x + step * parts.next().expect("one for each"));
            run(&oracle, function, &moved)
                .map_or(f64::NAN, |outputs| (dot(&w, &outputs)[0] - dot(&w, &y)[0]) / step)
        });
        // Where the two sides differ there is a kink, and no slope.
        let tolerance = 1e-4 * (1.0 + along[1]) + 1e-7 * dot(&w, &y)[1];
        if (above - below).abs() < tolerance && along[0].is_finite() {
            tally.differences += usize::from(along[0] != 0.0);
            if (above - along[0]).abs() > 2.0 * tolerance {
                return Err(format!("jvp gives {}, and differences {above}\n  on {x:?}", along[0]));
            }
        }
    }
    Ok(())
}

pub fn hold_together(programs: u64, calls: Calls, backend: &dyn Backend) {
    let mut tally = Tally::default();
    for_each_program(seeds(programs), Recipe(Purpose::Derivatives, calls), |program, rng| {
        compare(program, backend, rng, &mut tally)
    });
    eprintln!("{tally:?}");
    // A few programs are no sample.
    if tally.runs >= 100 {
        assert!(
            tally.transposes.min(tally.differences) >= tally.runs / 3,
            "too few slopes: {tally:?}"
        );
        assert!(tally.panics >= tally.runs / 10, "too few panics: {tally:?}");
        assert!(tally.refused <= tally.runs / 4, "too many refusals: {tally:?}");
        assert!(
            calls == Calls::Nowhere || tally.recalling >= tally.runs / 10,
            "too few notes: {tally:?}"
        );
    }
}

#[test]
fn derivatives_agree_in_the_interpreter() {
    hold_together(60, Calls::Nowhere, &Check);
}

#[test]
fn derivatives_agree_on_the_cpu() {
    hold_together(6, Calls::Nowhere, &Cpu { isa: Isa::host(), eager: true });
}
