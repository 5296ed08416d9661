//! Records random programs for XLA, which python/tests/replay.py runs.

use std::path::PathBuf;

use forall_ir::{Fault, Function, Parameter, passes};
use forall_runtime::{Executable, Frame, Interpreter};
use forall_stablehlo::complete_rounds;

use crate::generate::{Overflow, Purpose};
use crate::outcome::{describe_fault, run};
use crate::subnormals::computes_with_a_subnormal;
use crate::{INPUTS_PER_PROGRAM, for_each_program, inputs, seeds};

pub struct Recorder {
    pub folder: PathBuf,
    pub prepared: Function,
    pub oracle: Interpreter,
}

impl Executable for Recorder {
    unsafe fn run(&self, frame: &mut Frame) -> Result<(), Fault> {
        let types = self.prepared.values.types(&self.prepared.body.params);
        let parameters = types.iter().enumerate().map(|(k, ty)| Parameter {
            name: format!("p{k}"),
            // Some integers stay unknown, so that loops of every kind are reached.
            is_fixed: ty.scalar().is_some_and(|scalar| !scalar.is_float() && k % 3 != 2),
            is_returned: ty.array().is_some(),
            ..Parameter::default()
        });
        let parameters: Vec<Parameter> = parameters.collect();
        // SAFETY: the caller's promise.
        unsafe {
            forall_stablehlo::cases::record(
                &self.folder,
                &self.prepared,
                &parameters,
                frame,
                |frame| self.oracle.run(frame),
            )
        }
    }
}

#[test]
#[ignore = "it only writes into the folder FORALL_RECORD, as .ci/xla has it"]
fn record() {
    let folder = PathBuf::from(std::env::var_os("FORALL_RECORD").unwrap());
    for (count, purpose) in [(60, Purpose::Values), (20, Purpose::Nests)] {
        for_each_program(seeds(count), purpose, |program, rng| {
            if program.checked_updates.values().any(|&overflow| overflow == Overflow::InSomeOrders)
            {
                return Ok(());
            }
            let prepared = complete_rounds(program.function.clone())
                .and_then(|function| passes::guard_races_serially(passes::prepare(&function)?))
                .map_err(|fault| describe_fault(&fault))?;
            let recorder = Recorder {
                folder: folder.clone(),
                prepared,
                oracle: Interpreter::new(program.function.clone()),
            };
            for _ in 0..INPUTS_PER_PROGRAM {
                let arguments = inputs::arguments(rng, program);
                // XLA takes those for zero.
                if !computes_with_a_subnormal(&program.function, &arguments) {
                    drop(run(&recorder, &program.function, &arguments));
                }
            }
            Ok(())
        });
    }
}
