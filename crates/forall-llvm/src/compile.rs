//! From LLVM's text to optimized text, assembly or an object file.

use std::ffi::{CString, c_int};
use std::fmt;
use std::ptr::null_mut;

use forall_ir::{Fault, FaultKind};
use forall_runtime::cache::{Cache, Key};
use forall_runtime::{Memo, Room};

use crate::Convention;
use crate::api::{Api, Ref};
use crate::discover::{Missing, find_llvm};
use crate::jit::Jit;

// Values of the enums in `llvm-c/TargetMachine.h` and `llvm-c/Analysis.h`.
const RELOC_PIC: c_int = 2;
const CODE_MODEL_DEFAULT: c_int = 0;
const ASSEMBLY_FILE: c_int = 0;
const OBJECT_FILE: c_int = 1;
const RETURN_STATUS_ACTION: c_int = 2;

pub struct Llvm {
    pub(crate) api: Api,
    pub(crate) jit: Memo<Jit>,
    host: Machine,
}

/// What to generate code for, in LLVM's terms.
#[derive(Clone, Debug, Hash)]
pub struct Machine {
    pub triple: String,
    pub cpu: String,
    pub features: String,
}

impl Machine {
    /// Windows on x86-64, with ELF for its objects. ORC would link COFF with its older linker, which puts
    /// sections beyond each other's reach, and fails on the constants that COFF's objects share.
    pub const WINDOWS_TRIPLE: &str = "x86_64-pc-windows-msvc-elf";

    /// That of a CPU's functions.
    pub fn convention(&self) -> Convention {
        if self.triple.contains("-windows") { Convention::Windows } else { Convention::C }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Effort {
    /// For code that runs once in a call.
    Quick,
    /// For code that arrives vectorized.
    Full,
    /// For scalar code, in which like operations on the fields of an element can share a short vector.
    Packing,
    /// LLVM's usual passes, for the scalar code of a GPU's thread. They unroll its loops.
    Standard,
}

impl Effort {
    fn passes(self) -> Option<CString> {
        // This is much shorter than `O2`, and gives code as fast.
        const SHORT: &str = "sroa,early-cse<memssa>,simplifycfg,loop(loop-unroll-full),sroa,\
            instcombine<no-verify-fixpoint>,reassociate,loop-mssa(licm),early-cse,simplifycfg";
        let passes = match self {
            Self::Quick => return None,
            Self::Full => format!("function({SHORT})"),
            Self::Packing => {
                format!("function({SHORT},slp-vectorizer,instcombine<no-verify-fixpoint>)")
            }
            Self::Standard => "default<O2>".to_owned(),
        };
        Some(CString::new(passes).expect("it has no zero byte"))
    }
}

impl Llvm {
    pub fn get() -> Result<&'static Self, Fault> {
        Self::loaded()?.as_ref().map_err(|missing| missing.fault.clone())
    }

    /// Why there is none, unless the user has named one that does not load, or memory is short.
    pub fn absence() -> Option<&'static Fault> {
        let missing = Self::loaded().ok()?.as_ref().err()?;
        (!missing.was_named).then_some(&missing.fault)
    }

    /// Loads the library on first use. It stays loaded.
    fn loaded() -> Result<&'static Result<Self, Missing>, Fault> {
        static LLVM: Memo<Result<Llvm, Missing>> = Memo::new();
        let start = |api: Api| {
            ["X86", "AArch64", "NVPTX"]
                .into_iter()
                .for_each(|target| api.initialize_target(target));
            let [triple, cpu, features] = [
                api.LLVMGetDefaultTargetTriple,
                api.LLVMGetHostCPUName,
                api.LLVMGetHostCPUFeatures,
            ]
            // SAFETY: each takes nothing, and returns a message for the caller to free.
            .map(|query| unsafe { api.take_message(query()) });
            let is_windows = cfg!(all(windows, target_arch = "x86_64"));
            let triple = if is_windows { Machine::WINDOWS_TRIPLE.to_owned() } else { triple };
            Self { api, jit: Memo::new(), host: Machine { triple, cpu, features } }
        };
        LLVM.get_or_make(|| Ok(find_llvm()?.map(start)))
    }

    pub fn version(&self) -> [u32; 3] {
        self.api.version()
    }

    pub fn host(&self) -> &Machine {
        &self.host
    }

    pub fn optimized_text(
        &self,
        text: &str,
        machine: &Machine,
        effort: Effort,
    ) -> Result<String, Fault> {
        let unit = Unit::new(&self.api, text, machine, effort)?;
        // SAFETY: the module is alive, and the text is the caller's to free.
        Ok(unsafe { self.api.take_message((self.api.LLVMPrintModuleToString)(unit.module)) })
    }

    /// PTX is assembly, so this goes through the disk cache.
    pub fn assembly(&self, text: &str, machine: &Machine, effort: Effort) -> Result<String, Fault> {
        // This file has all the settings that LLVM is run with.
        let key = Key::of((include_str!("compile.rs"), self.version(), machine, effort, text));
        let cache = Cache::get();
        if let Some(assembly) = cache.and_then(|cache| Some(cache.read(key)?.text(0)?.to_owned())) {
            return Ok(assembly);
        }
        let bytes = Unit::new(&self.api, text, machine, effort)?.generate(ASSEMBLY_FILE)?;
        if let Some(cache) = cache {
            cache.write(key, &[&bytes]);
        }
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    pub(crate) fn object(
        &self,
        text: &str,
        machine: &Machine,
        effort: Effort,
    ) -> Result<Vec<u8>, Fault> {
        Unit::new(&self.api, text, machine, effort)?.generate(OBJECT_FILE)
    }
}

impl fmt::Display for Llvm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [major, minor, patch] = self.api.version();
        write!(f, "LLVM {major}.{minor}.{patch}")
    }
}

pub(crate) fn failure(problem: impl fmt::Display) -> Fault {
    Fault::new(FaultKind::Internal, format!("LLVM failed: {problem}"))
}

/// For LLVM's work on a module of this many bytes. It ends the process if it runs out of memory.
pub(crate) fn room_for(bytes: usize) -> Result<Room, Fault> {
    Room::reserve((16 << 20) + 128 * bytes, "generate code")
}

pub(crate) fn c_string(text: &str) -> CString {
    CString::new(text).expect("the compiler's own names have no NUL")
}

/// One module in a context of its own, so that threads can compile side by side.
struct Unit<'a> {
    api: &'a Api,
    /// Owns the module.
    context: Ref,
    module: Ref,
    machine: Ref,
    _room: Room,
}

impl<'a> Unit<'a> {
    /// Parses, verifies and optimizes.
    fn new(api: &'a Api, text: &str, machine: &Machine, effort: Effort) -> Result<Self, Fault> {
        let [triple, cpu, features] =
            [&machine.triple, &machine.cpu, &machine.features].map(|text| c_string(text));
        let _room = room_for(text.len())?;
        let level = if effort == Effort::Quick { 0 } else { 2 };
        let (mut target, mut message) = (null_mut(), null_mut());
        // SAFETY: each reference comes from LLVM and is used before the unit's `Drop` frees it.
        // Parsing consumes the buffer. LLVM copies the strings that it keeps.
        unsafe {
            if (api.LLVMGetTargetFromTriple)(triple.as_ptr(), &raw mut target, &raw mut message)
                != 0
            {
                return Err(Fault::new(FaultKind::Device, api.take_message(message)));
            }
            let name = cpu.as_ptr();
            let features = features.as_ptr();
            let machine = (api.LLVMCreateTargetMachine)(
                target,
                triple.as_ptr(),
                name,
                features,
                level,
                RELOC_PIC,
                CODE_MODEL_DEFAULT,
            );
            let mut unit = Self {
                api,
                context: (api.LLVMContextCreate)(),
                module: null_mut(),
                machine,
                _room,
            };

            let buffer = (api.LLVMCreateMemoryBufferWithMemoryRangeCopy)(
                text.as_ptr().cast(),
                text.len(),
                c"forall".as_ptr(),
            );
            let rejected = (api.LLVMParseIRInContext)(
                unit.context,
                buffer,
                &raw mut unit.module,
                &raw mut message,
            ) != 0
                || (api.LLVMVerifyModule)(unit.module, RETURN_STATUS_ACTION, &raw mut message) != 0;
            let complaint = api.take_message(message);
            if rejected {
                return Err(failure(complaint).note(text));
            }

            (api.LLVMSetTarget)(unit.module, triple.as_ptr());
            let layout = (api.LLVMCreateTargetDataLayout)(machine);
            (api.LLVMSetModuleDataLayout)(unit.module, layout);
            (api.LLVMDisposeTargetData)(layout);

            if let Some(passes) = effort.passes() {
                let options = (api.LLVMCreatePassBuilderOptions)();
                let error = (api.LLVMRunPasses)(unit.module, passes.as_ptr(), machine, options);
                (api.LLVMDisposePassBuilderOptions)(options);
                api.take_error(error).map_err(failure)?;
            }
            Ok(unit)
        }
    }

    fn generate(self, file_type: c_int) -> Result<Vec<u8>, Fault> {
        let api = self.api;
        let (mut message, mut buffer) = (null_mut(), null_mut());
        // SAFETY: the machine and the module are alive, and the buffer is copied before it is freed.
        unsafe {
            if (api.LLVMTargetMachineEmitToMemoryBuffer)(
                self.machine,
                self.module,
                file_type,
                &raw mut message,
                &raw mut buffer,
            ) != 0
            {
                return Err(failure(api.take_message(message)));
            }
            let bytes = std::slice::from_raw_parts(
                (api.LLVMGetBufferStart)(buffer),
                (api.LLVMGetBufferSize)(buffer),
            )
            .to_vec();
            (api.LLVMDisposeMemoryBuffer)(buffer);
            Ok(bytes)
        }
    }
}

impl Drop for Unit<'_> {
    fn drop(&mut self) {
        // SAFETY: the unit owns both.
        unsafe {
            (self.api.LLVMContextDispose)(self.context);
            (self.api.LLVMDisposeTargetMachine)(self.machine);
        }
    }
}
