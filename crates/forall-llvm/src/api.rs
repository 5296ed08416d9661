//! The parts of LLVM's C interface that forall calls.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::path::Path;

use libloading::Library;

/// Any of LLVM's opaque references.
pub type Ref = *mut c_void;
pub type Text = *const c_char;
pub type OwnedText = *mut c_char;

/// `LLVMOrcCSymbolMapPair`.
#[repr(C)]
pub struct SymbolPair {
    pub name: Ref,
    pub address: u64,
    pub generic_flags: u8,
    pub target_flags: u8,
}

macro_rules! api {
    ($(fn $name:ident($($param:ty),*) $(-> $result:ty)?;)*) => {
        #[allow(non_snake_case)]
        pub struct Api {
            $(pub $name: unsafe extern "C" fn($($param),*) $(-> $result)?,)*
            library: Library,
        }

        impl Api {
            fn resolve(library: Library) -> Result<Self, libloading::Error> {
                // SAFETY: the signatures are those of the `llvm-c` headers.
                unsafe { Ok(Self { $($name: *library.get(stringify!($name))?,)* library }) }
            }
        }
    };
}

api! {
    fn LLVMGetVersion(*mut c_uint, *mut c_uint, *mut c_uint);
    fn LLVMDisposeMessage(OwnedText);
    fn LLVMGetErrorMessage(Ref) -> OwnedText;
    fn LLVMDisposeErrorMessage(OwnedText);
    fn LLVMContextCreate() -> Ref;
    fn LLVMContextDispose(Ref);
    fn LLVMCreateMemoryBufferWithMemoryRangeCopy(Text, usize, Text) -> Ref;
    fn LLVMGetBufferStart(Ref) -> *const u8;
    fn LLVMGetBufferSize(Ref) -> usize;
    fn LLVMDisposeMemoryBuffer(Ref);
    fn LLVMParseIRInContext(Ref, Ref, *mut Ref, *mut OwnedText) -> c_int;
    fn LLVMVerifyModule(Ref, c_int, *mut OwnedText) -> c_int;
    fn LLVMPrintModuleToString(Ref) -> OwnedText;
    fn LLVMSetTarget(Ref, Text);
    fn LLVMSetModuleDataLayout(Ref, Ref);
    fn LLVMGetDefaultTargetTriple() -> OwnedText;
    fn LLVMGetHostCPUName() -> OwnedText;
    fn LLVMGetHostCPUFeatures() -> OwnedText;
    fn LLVMGetTargetFromTriple(Text, *mut Ref, *mut OwnedText) -> c_int;
    fn LLVMCreateTargetMachine(Ref, Text, Text, Text, c_int, c_int, c_int) -> Ref;
    fn LLVMDisposeTargetMachine(Ref);
    fn LLVMCreateTargetDataLayout(Ref) -> Ref;
    fn LLVMDisposeTargetData(Ref);
    fn LLVMTargetMachineEmitToMemoryBuffer(Ref, Ref, c_int, *mut OwnedText, *mut Ref) -> c_int;
    fn LLVMCreatePassBuilderOptions() -> Ref;
    fn LLVMDisposePassBuilderOptions(Ref);
    fn LLVMRunPasses(Ref, Text, Ref, Ref) -> Ref;
    fn LLVMOrcJITTargetMachineBuilderDetectHost(*mut Ref) -> Ref;
    fn LLVMOrcJITTargetMachineBuilderSetTargetTriple(Ref, Text);
    fn LLVMOrcCreateLLJITBuilder() -> Ref;
    fn LLVMOrcLLJITBuilderSetJITTargetMachineBuilder(Ref, Ref);
    fn LLVMOrcCreateLLJIT(*mut Ref, Ref) -> Ref;
    fn LLVMOrcLLJITGetMainJITDylib(Ref) -> Ref;
    fn LLVMOrcLLJITMangleAndIntern(Ref, Text) -> Ref;
    fn LLVMOrcAbsoluteSymbols(*mut SymbolPair, usize) -> Ref;
    fn LLVMOrcJITDylibDefine(Ref, Ref) -> Ref;
    fn LLVMOrcJITDylibCreateResourceTracker(Ref) -> Ref;
    fn LLVMOrcResourceTrackerRemove(Ref) -> Ref;
    fn LLVMOrcReleaseResourceTracker(Ref);
    fn LLVMOrcLLJITAddObjectFileWithRT(Ref, Ref, Ref) -> Ref;
    fn LLVMOrcLLJITLookup(Ref, *mut u64, Text) -> Ref;
}

/// # Safety
/// Loading a library runs its initializers.
#[cfg(not(windows))]
unsafe fn load(path: &Path) -> Result<Library, libloading::Error> {
    // SAFETY: the caller's promise.
    unsafe { Library::new(path) }
}

/// The libraries that LLVM needs lie beside it, where Windows looks only if it is asked to.
///
/// # Safety
/// Loading a library runs its initializers.
#[cfg(windows)]
unsafe fn load(path: &Path) -> Result<Library, libloading::Error> {
    use libloading::os::windows::{self, LOAD_WITH_ALTERED_SEARCH_PATH};

    // The flag needs a whole path with backslashes.
    let whole = std::path::absolute(path).ok().filter(|whole| whole.is_file());
    let flags = if whole.is_some() { LOAD_WITH_ALTERED_SEARCH_PATH } else { 0 };
    // SAFETY: the caller's promise.
    unsafe { windows::Library::load_with_flags(whole.as_deref().unwrap_or(path), flags) }
        .map(Library::from)
}

impl Api {
    pub fn open(path: &Path) -> Result<Self, String> {
        // SAFETY: this is an LLVM, by its name or by the user's word.
        unsafe { load(path) }.and_then(Self::resolve).map_err(|error| {
            std::error::Error::source(&error)
                .map_or(error.to_string(), |cause| format!("{error}: {cause}"))
        })
    }

    pub fn version(&self) -> [u32; 3] {
        let [mut major, mut minor, mut patch] = [0; 3];
        // SAFETY: three places to write to.
        unsafe { (self.LLVMGetVersion)(&raw mut major, &raw mut minor, &raw mut patch) };
        [major, minor, patch]
    }

    /// Registers a back end, such as `X86`, if the library has it.
    pub fn initialize_target(&self, name: &str) {
        for part in ["TargetInfo", "Target", "TargetMC", "AsmPrinter"] {
            // SAFETY: these take nothing and return nothing.
            unsafe {
                if let Ok(initialize) = self
                    .library
                    .get::<unsafe extern "C" fn()>(&format!("LLVMInitialize{name}{part}"))
                {
                    initialize();
                }
            }
        }
    }

    /// # Safety
    /// `text` is null, or a message from LLVM that nothing else frees.
    pub unsafe fn take_message(&self, text: OwnedText) -> String {
        if text.is_null() {
            return String::new();
        }
        // SAFETY: the caller's promise.
        unsafe {
            let message = CStr::from_ptr(text).to_string_lossy().into_owned();
            (self.LLVMDisposeMessage)(text);
            message
        }
    }

    /// # Safety
    /// `error` is an `LLVMErrorRef` that nothing else consumes. Null means success.
    pub unsafe fn take_error(&self, error: Ref) -> Result<(), String> {
        if error.is_null() {
            return Ok(());
        }
        // SAFETY: the caller's promise.
        unsafe {
            let text = (self.LLVMGetErrorMessage)(error);
            let message = CStr::from_ptr(text).to_string_lossy().into_owned();
            (self.LLVMDisposeErrorMessage)(text);
            Err(message)
        }
    }
}
