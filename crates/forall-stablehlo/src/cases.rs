//! Records calls as test cases, so that a test can check that XLA computes the same results from
//! their exports.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Write;
use std::path::Path;

use forall_ir::{Fault, FaultKind, Field, Function, Inst, Op, Parameter, Type};
use forall_runtime::{ArrayWords, Frame, take_scalar};

use crate::{Export, export};

/// A case that is larger than this is not recorded.
const MOST_BYTES: usize = 4 << 20;

/// Takes one value off the front of `words`, and returns the bytes of each tensor that represents
/// it.
///
/// # Safety
///
/// An array's words must hold the address of its elements in the host's memory.
unsafe fn tensors(ty: &Type, words: &mut &[u64]) -> Vec<Vec<u8>> {
    let Some(ty) = ty.array() else {
        let value = take_scalar(words, ty.scalar().expect("a scalar"));
        return vec![value.bits().to_le_bytes()[..value.scalar().bytes()].to_vec()];
    };
    let array = ArrayWords::take(words, ty.rank);
    let count = if array.address == 0 {
        0
    } else {
        array.extents.iter().copied().fold(1, u64::wrapping_mul) as usize
    };
    let field = |field: &Field| {
        let within = field.offsets();
        let offsets = (0..count).flat_map(|element| {
            within.iter().map(move |offset| element * ty.element_bytes + offset)
        });
        let bytes = offsets.flat_map(|offset| offset..offset + field.scalar.bytes());
        // SAFETY: the caller's promise. The fields do not overlap, or the export would have failed.
        bytes
            .map(|at| unsafe {
                std::ptr::with_exposed_provenance::<u8>(array.address as usize + at).read()
            })
            .collect()
    };
    ty.fields.iter().map(field).collect()
}

fn write(folder: &Path, prefix: &str, suffix: &str, bytes: &[u8]) -> String {
    let mut hasher = DefaultHasher::new();
    bytes.hash(&mut hasher);
    let name = format!("{prefix}{:016x}", hasher.finish());
    let file = std::fs::File::create_new(folder.join(format!("{name}.{suffix}")));
    match file.and_then(|mut file| file.write_all(bytes)) {
        Err(error) if error.kind() != std::io::ErrorKind::AlreadyExists => {
            panic!("cannot write into {}: {error}", folder.display())
        }
        _ => name,
    }
}

/// Runs a call and records it in `folder`: its module and a case file, or else the reason why it
/// has no export. A case file is a list of byte strings, each preceded by its length: the location
/// of the panic (empty if none), the arguments, and the results.
///
/// # Safety
///
/// `frame` must hold arguments for the function, in the host's memory, and `run` must leave its
/// results there.
pub unsafe fn record(
    folder: &Path,
    function: &Function,
    parameters: &[Parameter],
    frame: &mut Frame,
    run: impl FnOnce(&mut Frame) -> Result<(), Fault>,
) -> Result<(), Fault> {
    let module = match export(&Export { function, parameters, words: &frame.arguments }) {
        Ok(module) => format!("// `{}`\n{module}", function.name()),
        Err(fault) => {
            let outcome = run(frame);
            if outcome.as_ref().err().is_none_or(|own| own.kind != fault.kind) {
                write(
                    folder,
                    "",
                    "refusal",
                    format!("{}\n{:?}", fault.message, fault.location.map(|at| at.to_string()))
                        .as_bytes(),
                );
            }
            return outcome;
        }
    };
    let params = function.values.types(&function.body.params);
    let arguments = |frame: &Frame, is_listed: fn(&Parameter) -> bool| {
        let mut words = &frame.arguments[..];
        // SAFETY: the caller's promise.
        let all = params
            .iter()
            .zip(parameters)
            .map(|(ty, parameter)| (unsafe { tensors(ty, &mut words) }, is_listed(parameter)));
        all.filter(|each| each.1).flat_map(|each| each.0).collect::<Vec<_>>()
    };
    let mut strings = arguments(frame, |parameter| !parameter.is_fixed);
    let outcome = run(frame);
    let is_trusted = |inst: &Inst| matches!(&inst.op, Op::Forall(forall) if forall.is_trusted);
    match &outcome {
        Ok(()) => {
            let mut words = &frame.results[..];
            // SAFETY: the caller's promise.
            let results = function
                .values
                .types(&function.body.yields)
                .into_iter()
                .flat_map(|ty| unsafe { tensors(&ty, &mut words) });
            strings.extend(results.chain(arguments(frame, |parameter| parameter.is_returned)));
            strings.insert(0, Vec::new());
        }
        Err(fault) if fault.kind == FaultKind::Panic => {
            strings.insert(
                0,
                format!(
                    "{} {:?}",
                    fault.location.as_ref().expect("a panic has one"),
                    fault.iteration
                )
                .into_bytes(),
            );
        }
        Err(fault) if fault.kind == FaultKind::Race && !function.body.any(&is_trusted) => {
            strings.insert(0, b"race".to_vec());
        }
        Err(_) => return outcome,
    }
    let case: Vec<u8> = strings
        .into_iter()
        .flat_map(|bytes| bytes.len().to_le_bytes().into_iter().chain(bytes))
        .collect();
    if case.len() <= MOST_BYTES {
        write(folder, &(write(folder, "", "mlir", module.as_bytes()) + "-"), "case", &case);
    }
    outcome
}
