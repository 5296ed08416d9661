//! `Target::StableHlo`.

use std::hash::{Hash, Hasher};

use forall_autodiff::{Derivative, Stage};
use forall_ir::passes::{bound_growth, guard_races_serially};
use forall_ir::{
    DerivativeOp, Fault, FaultKind, Function, Inst, Op, Parameter, Rewrite, Rewriter, Shared,
};
use forall_lower::{Derivatives, Platform};
use forall_stablehlo::Export;
use rustc_hash::FxHasher;

use crate::library::library;
use crate::math;
use crate::program::Program;

/// An export takes only the overlays that are for every device.
const OVERLAYS: Option<Platform> = None;

/// A module's tape has its size fixed, and keeps every step.
struct WithoutCheckpoints;

impl<'f> Rewrite<'f> for WithoutCheckpoints {
    fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        match &inst.op {
            Op::Derivative(DerivativeOp::Checkpoint) => {}
            Op::Call(callee) => {
                rewriter.copy_as(Op::Call(Shared::new(Rewriter::run(callee, self))), inst, self)
            }
            _ => rewriter.copy(inst, self),
        }
    }
}

impl Program {
    /// What there is to export, but for the shapes and integers of a call. A gradient takes its seed
    /// as a parameter if it `is_seeded`.
    pub(crate) fn exportable(&self, is_seeded: bool) -> Result<(Function, Vec<Parameter>), Fault> {
        let mut program = self.clone();
        match program.derivative.as_mut().map(|derivative| &mut derivative.kind) {
            Some(Derivative::Record | Derivative::Reverse) => {
                let message = "StableHLO cannot express a tape that outlives its call";
                return Err(Fault::new(FaultKind::Unsupported, message)
                    .note("export `grad`, which has both sweeps"));
            }
            Some(kind @ Derivative::Grad) if is_seeded => *kind = Derivative::Vjp,
            _ => {}
        }
        program.derivative.iter_mut().for_each(|derivative| derivative.stage = Stage::Whole);
        let mut entry = program.lowered(OVERLAYS)?;
        entry.function = forall_stablehlo::complete_rounds(Rewriter::run(
            &entry.function,
            &mut WithoutCheckpoints,
        ))?;
        let wrt = self.derivative.as_ref().map_or(&[][..], |derivative| &derivative.inputs.wrt);
        let function = math::expand_only(
            guard_races_serially(bound_growth(program.prepare(&entry)?))?,
            forall_stablehlo::needs_library,
        )?;
        Ok((function, forall_lower::parameters(self.kernel, &self.argument_types(), wrt)))
    }

    /// The same for an instantiation and its derivatives, so that a loader can tell whether they belong together.
    fn fingerprint(&self) -> Result<u64, Fault> {
        let mut types = self.argument_types();
        let mut hasher = FxHasher::default();
        types.truncate((self.kernel.define)().body.params.len());
        let entry = forall_lower::lower(
            self.kernel,
            &types,
            &(self.result)(),
            &library(OVERLAYS),
            Derivatives::default(),
        )?;
        format!("{:#}", entry.function).hash(&mut hasher);
        Ok(hasher.finish())
    }

    pub(crate) fn export(&self, words: &[u64]) -> Result<String, Fault> {
        let (function, parameters) = self.exportable(true)?;
        let kind = self.derivative.as_ref().map(|derivative| derivative.kind);
        let module = forall_stablehlo::export(&Export { function: &function, parameters: &parameters, words }).map_err(|fault| {
            let may_be_the_tapes = kind.is_some() && fault.message.contains("not known at export");
            if may_be_the_tapes { fault.note("a gradient copies what a loop overwrites, so the loop's bounds must follow from the fixed arguments") } else { fault }
        })?;
        let derivative = kind.map(|kind| format!("// derivative: {kind:?}\n")).unwrap_or_default();
        Ok(format!(
            "// `{}` {:016x}, exported by forall\n{derivative}{module}",
            self.name(),
            self.fingerprint()?
        ))
    }
}

#[cfg(feature = "__record")]
mod recording {
    use std::sync::{Arc, LazyLock, Mutex};

    use forall_autodiff::classify;
    use forall_runtime::{Executable, Frame};
    use forall_stablehlo::cases::record;
    use rustc_hash::FxHashMap;

    use super::{Fault, FaultKind, Function, Parameter, Program};
    use crate::diff::stages::{forget_the_run, run_with};
    use crate::program::ProgramId;

    type Exportable = Arc<Result<(Function, Vec<Parameter>), Fault>>;

    impl Program {
        /// Runs it, and leaves a case in the folder that `FORALL_RECORD` names. It gives `None` if it has
        /// changed nothing: without such a folder or an export, or at ties, where the sides may differ.
        ///
        /// # Safety
        /// As `Executable::run`, on a device that has the host's memory.
        pub(crate) unsafe fn run_recorded(
            &self,
            executable: &dyn Executable,
            frame: &mut Frame,
        ) -> Option<Result<(), Fault>> {
            static KNOWN: LazyLock<Mutex<FxHashMap<ProgramId, Exportable>>> =
                LazyLock::new(Mutex::default);
            // SAFETY: the caller's promise. A derivative takes how many ties it tolerates.
            let run = |frame: &mut Frame| unsafe { run_with(executable, frame, &[0_f32.into()]) };
            let folder = std::env::var_os("FORALL_RECORD")?;
            forall_runtime::with_deep_stack(|| {
                let exportable = KNOWN
                    .lock()
                    .expect("it does not panic")
                    .entry(self.id())
                    .or_insert_with(|| Arc::new(self.exportable(false)))
                    .clone();
                let Ok((function, parameters)) = &*exportable else {
                    return Ok(None);
                };
                // SAFETY: the caller's promise.
                match unsafe { record(folder.as_ref(), function, parameters, frame, run) } {
                    Err(fault) if fault.kind == FaultKind::Tie => {
                        forget_the_run(frame);
                        Ok(None)
                    }
                    outcome => outcome.map(Some).map_err(classify),
                }
            })
            .transpose()
        }
    }
}
