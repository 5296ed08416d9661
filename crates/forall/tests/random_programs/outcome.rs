//! Runs a program, and compares what two runs gave.

use forall_ir::{Constant, Fault, FaultKind, Function, Scalar, Type};
use forall_runtime::{
    ArrayWords, Buffer, Executable, Frame, Interpreter, Tape, push_scalar, take_scalar,
};

use crate::generate::{Overflow, Program};
use crate::inputs::{Argument, Array};

/// The results, then the arguments as the run left them.
pub type Outcome = Result<Vec<Argument>, Fault>;

const GUARD: [u8; 256] = [0xa5; 256];

pub fn run(executable: &dyn Executable, function: &Function, arguments: &[Argument]) -> Outcome {
    run_with_tape(executable, function, arguments, &mut Tape::default())
}

/// # Panics
/// If the run writes just outside an array.
pub fn run_with_tape(
    executable: &dyn Executable,
    function: &Function,
    arguments: &[Argument],
    tape: &mut Tape,
) -> Outcome {
    let mut frame = Frame::default();
    std::mem::swap(&mut frame.tape, tape);
    let mut lent = Vec::new();
    for argument in arguments {
        match argument {
            &Argument::Scalar(value) => push_scalar(&mut frame.arguments, value),
            Argument::Array(array) => {
                let guarded = [&GUARD, &array.bytes[..], &GUARD].concat();
                // SAFETY: these are the vector's bytes.
                let buffer = unsafe { Buffer::copy_of(guarded.as_ptr(), guarded.len()) }?;
                let data = buffer.data().wrapping_add(GUARD.len());
                frame.push_array(data, &array.starts, &array.extents);
                lent.push(buffer);
            }
        }
    }
    // SAFETY: the arguments were made for this function, and each array has memory of its own.
    let status = unsafe { executable.run(&mut frame) };

    std::mem::swap(&mut frame.tape, tape);

    let (mut afterwards, mut words, mut buffers) = (Vec::new(), &frame.arguments[..], lent.iter());
    for argument in arguments {
        let array = match argument {
            Argument::Scalar(value) => {
                afterwards.push(Argument::Scalar(take_scalar(&mut words, value.scalar())));
                continue;
            }
            Argument::Array(array) => array,
        };
        ArrayWords::take(&mut words, array.ty.rank);
        let buffer = buffers.next().expect("one for each array");
        let len = array.bytes.len();
        // SAFETY: the buffer was made with this length.
        let guarded = unsafe { std::slice::from_raw_parts(buffer.data(), len + 2 * GUARD.len()) };
        assert!(
            guarded.starts_with(&GUARD) && guarded.ends_with(&GUARD),
            "wrote outside {array:?}"
        );
        let bytes = guarded[GUARD.len()..][..len].to_vec();
        afterwards.push(Argument::Array(Array { bytes, ..Array::clone(array) }));
    }
    status?;

    let mut words = &frame.results[..];
    let results = function.body.yields.iter().map(|&value| match function.values.ty(value) {
        Type::Array(ty) => {
            let array = ArrayWords::take(&mut words, ty.rank);
            let [starts, extents] = [array.starts, array.extents]
                .map(|words| words.iter().map(|&word| word as usize).collect::<Vec<_>>());
            frame.fetch(array.slot).expect("a result can be fetched");
            let data = std::ptr::with_exposed_provenance(array.address as usize);
            let len = ty.element_bytes * extents.iter().product::<usize>();
            // SAFETY: the frame or `lent` still owns each array that is returned.
            let bytes = unsafe { std::slice::from_raw_parts(data, len) }.to_vec();
            Argument::Array(Array { ty: (**ty).clone(), starts, extents, bytes })
        }
        _ => Argument::Scalar(take_scalar(&mut words, function.values.scalar(value))),
    });
    Ok(results.chain(afterwards).map(without_payloads).collect())
}

fn without_payloads(argument: Argument) -> Argument {
    let canonical = |value: Constant| match value.scalar() {
        scalar @ (Scalar::F32 | Scalar::F64) if value.as_f64().is_nan() => {
            Constant::float(scalar, f64::NAN)
        }
        _ => value,
    };
    match argument {
        Argument::Scalar(value) => Argument::Scalar(canonical(value)),
        Argument::Array(mut array) => {
            for (offset, scalar) in array.scalars().into_iter().filter(|at| at.1.is_float()) {
                array.write(offset, canonical(array.read(offset, scalar)));
            }
            Argument::Array(array)
        }
    }
}

/// Describes the first way in which `actual` is wrong.
pub fn difference(program: &Program, expected: &Outcome, actual: &Outcome) -> Option<String> {
    let overflow = |outcome: &Outcome| {
        let line = outcome.as_ref().err()?.location.as_ref()?.line;
        program.checked_updates.get(&line).copied()
    };
    let agree = match (expected, actual) {
        (Ok(expected), Ok(actual)) => {
            let mut pairs = expected.iter().zip(actual).enumerate();
            return pairs.find_map(|(k, (a, b))| Some(format!("output {k}: {}", mismatch(a, b)?)));
        }
        (Err(fault), _) | (_, Err(fault)) if fault.kind != FaultKind::Panic => false,
        (_, Err(fault)) if fault.kind != FaultKind::Panic => false,
        // A device may group a checked update as it likes, and report its overflow after the loop.
        (Ok(_), Err(_)) => overflow(actual) == Some(Overflow::InSomeOrders),
        (Err(_), Ok(_)) => overflow(expected) == Some(Overflow::InSomeOrders),
        (Err(a), Err(b)) => a == b || overflow(expected).or(overflow(actual)).is_some(),
    };
    (!agree).then(|| format!("expected {}, got {}", describe(expected), describe(actual)))
}

/// For a function whose every result and panic a device must match.
pub fn exact_difference(
    subject: &dyn Executable,
    function: &Function,
    arguments: &[Argument],
) -> Option<String> {
    let oracle = Interpreter::new(function.clone());
    match (run(&oracle, function, arguments), run(subject, function, arguments)) {
        (Ok(expected), Ok(actual)) => {
            expected.iter().zip(&actual).find_map(|(a, b)| mismatch(a, b))
        }
        (Err(expected), Err(actual)) if expected == actual => None,
        (expected, actual) => {
            Some(format!("expected {}, got {}", describe(&expected), describe(&actual)))
        }
    }
}

/// Empties the log of the run that has just ended, and holds it against the oracle's `calls`. After a
/// panic in a parallel loop, later iterations may have made theirs.
pub fn difference_in_calls(
    program: &Program,
    outcomes: [&Outcome; 2],
    calls: [u64; 2],
) -> Option<String> {
    let made = program.log.take();
    let is_exact = |outcome: &&Outcome| match outcome {
        Ok(_) => true,
        Err(fault) => fault.iteration.is_empty() && program.checked_updates.is_empty(),
    };
    (outcomes.iter().all(is_exact) && made != calls)
        .then(|| format!("expected the count and checksum {calls:?} of plain calls, got {made:?}"))
}

pub fn mismatch(expected: &Argument, actual: &Argument) -> Option<String> {
    match (expected, actual) {
        (Argument::Scalar(a), Argument::Scalar(b)) if a == b => None,
        (Argument::Array(a), Argument::Array(b)) if a == b => None,
        (Argument::Array(a), Argument::Array(b)) if a.extents == b.extents => {
            let differing = a.scalars().into_iter().find_map(|(offset, scalar)| {
                let (x, y) = (a.read(offset, scalar), b.read(offset, scalar));
                (x != y).then(|| format!("expected {x} at byte {offset} of {a:?}, got {y}"))
            });
            differing.or_else(|| Some(format!("the starts or the padding of {a:?} differ")))
        }
        _ => Some(format!("expected {expected:?}, got {actual:?}")),
    }
}

fn describe(outcome: &Outcome) -> String {
    outcome.as_ref().map_or_else(describe_fault, |_| "success".to_owned())
}

pub fn describe_fault(fault: &Fault) -> String {
    let Fault { kind, message, location, iteration, .. } = fault;
    let line = location.as_ref().map(|location| location.line).unwrap_or_default();
    format!("{kind:?} `{message}` at line {line} in iteration {iteration:?}")
}
