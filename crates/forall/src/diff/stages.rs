//! Runs a derivative: its usual stage, and the others if that meets ties. `forall_autodiff` describes them.

use forall_autodiff::{Derivative, Report, Stage, Verdict, classify, settle};
use forall_ir::{Constant, Fault, FaultKind, Verdicts};
use forall_runtime::{Executable, Frame, Output, push_scalar};

use crate::program::Program;
use crate::{Device, Error, Result};

impl Program {
    /// # Safety
    /// As `Executable::run`, with the arguments of this derivative.
    pub(crate) unsafe fn run_derivative(
        &mut self,
        device: &Device,
        frame: &mut Frame,
    ) -> Result<()> {
        // SAFETY: the caller's promise. Each stage gets the further arguments that it takes, and leaves
        // the frame as it found it unless it is the last.
        let run = |executable: &dyn Executable, frame: &mut Frame, more: &[Constant]| unsafe {
            run_with(executable, frame, more)
        };
        let failed = |fault: Fault| Error::from_fault(classify(fault));
        if self.derivative.as_ref().is_some_and(|each| each.kind == Derivative::Reverse) {
            let stage = if frame.tape.is_leaning { Stage::Leaning } else { Stage::Usual };
            return run(self.stage(stage, device)?, frame, &[]).map_err(failed);
        }
        let usual = self.stage(Stage::Usual, device)?;
        match run(usual, frame, &[1_f32.into()]) {
            Err(fault) if fault.kind == FaultKind::Tie => forget_the_run(frame),
            outcome => return outcome.map_err(failed),
        }
        let _span = tracing::debug_span!(target: "forall", "ties").entered();
        let trial = self.stage(Stage::Trial, device)?;
        let verdict = settle(&mut |settings| {
            run(trial, frame, &settings.arguments()).map(|()| Report::from_words(&frame.results))
        });
        match verdict.map_err(failed)? {
            Verdict::Usual => run(usual, frame, &[f32::INFINITY.into()]),
            Verdict::Lean(settings) => {
                frame.tape.is_leaning = true;
                run(self.stage(Stage::Leaning, device)?, frame, &settings.arguments())
            }
        }
        .map_err(failed)
    }

    pub(crate) fn stage(
        &mut self,
        stage: Stage,
        device: &Device,
    ) -> Result<&'static dyn Executable> {
        self.derivative.as_mut().expect("it is a derivative").stage = stage;
        self.compiled(device)
    }
}

/// # Safety
/// As `Executable::run`, once `more` has been added to the arguments.
pub(crate) unsafe fn run_with(
    executable: &dyn Executable,
    frame: &mut Frame,
    more: &[Constant],
) -> Result<(), Fault> {
    let len = frame.arguments.len();
    more.iter().for_each(|&argument| push_scalar(&mut frame.arguments, argument));
    // SAFETY: the caller's promise.
    let outcome = unsafe { executable.run(frame) };
    frame.arguments.truncate(len);
    // Each stage numbers its loops and counts its generations anew.
    frame.inspections.verdicts = Verdicts::default();
    outcome
}

/// Drops what a stage that has retreated leaves behind.
pub(crate) fn forget_the_run(frame: &mut Frame) {
    frame.output = Output::default();
    let limit = std::mem::take(&mut frame.tape).limit;
    frame.tape.limit = limit;
}
