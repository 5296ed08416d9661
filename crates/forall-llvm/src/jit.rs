//! Links generated code into this process.

use std::ptr::null_mut;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, LazyLock, Mutex, Weak};

use forall_ir::{Fault, Verified};
use forall_runtime::Memo;
use forall_runtime::cache::Key;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::api::{Api, Ref, SymbolPair};
use crate::compile::{c_string, failure, room_for};
use crate::helpers::helpers;
use crate::{Effort, Llvm, emit};

/// `LLVMJITSymbolGenericFlagsExported | LLVMJITSymbolGenericFlagsCallable`.
const EXPORTED_FUNCTION: u8 = 1 | 4;

/// A C function that generated code may call. A name stands for one function in the whole process.
#[derive(Clone, Copy)]
pub struct Symbol {
    pub name: &'static str,
    pub address: *const (),
}

pub(crate) struct Jit {
    jit: Ref,
    library: Ref,
    /// Also serializes linking.
    defined: Mutex<FxHashSet<&'static str>>,
}

// SAFETY: ORC is made for use from many threads.
unsafe impl Send for Jit {}
// SAFETY: as above.
unsafe impl Sync for Jit {}

/// Stands for a function's name until it is linked, and is as long as the name that it gets then.
pub(crate) const NAMELESS: &str = "forall_not_named_as_yet";

type Slot = Memo<Linked>;

/// A function in executable memory, which is unmapped when its last `Code` is dropped.
pub struct Code {
    address: u64,
    slot: Arc<Slot>,
}

struct Linked {
    llvm: &'static Llvm,
    jit: &'static Jit,
    tracker: Ref,
    object: Vec<u8>,
    address: u64,
}

// SAFETY: as for `Jit`.
unsafe impl Send for Linked {}
// SAFETY: as for `Jit`.
unsafe impl Sync for Linked {}

impl Code {
    fn new(slot: Arc<Slot>, link: impl FnOnce() -> Result<Linked, Fault>) -> Result<Self, Fault> {
        let address = slot.get_or_make(link)?.address;
        Ok(Self { address, slot })
    }

    /// The object file that it was linked from.
    pub fn object(&self) -> &[u8] {
        &self.slot.get().and_then(|linked| linked.as_ref().ok()).expect("it is linked").object
    }

    #[inline]
    pub fn address(&self) -> *const () {
        std::ptr::with_exposed_provenance(self.address as usize)
    }
}

impl Drop for Linked {
    fn drop(&mut self) {
        let api = &self.llvm.api;
        let _linking = self.jit.defined.lock();
        // SAFETY: this owns the tracker. If removal fails, the code merely stays mapped.
        unsafe {
            let _ = api.take_error((api.LLVMOrcResourceTrackerRemove)(self.tracker));
            (api.LLVMOrcReleaseResourceTracker)(self.tracker);
        }
    }
}

impl Llvm {
    /// Compiles `function` for this machine, unless an equal one is loaded. `symbols` has each
    /// `Extern` that it calls.
    pub fn load(
        &'static self,
        function: Verified,
        effort: Effort,
        symbols: &[Symbol],
    ) -> Result<Code, Fault> {
        static KNOWN: LazyLock<Mutex<FxHashMap<Key, Weak<Slot>>>> = LazyLock::new(Mutex::default);
        let text = emit(function, NAMELESS, self.host().convention());
        let key = Key::of(&text);
        let mut known = KNOWN.lock().expect("nothing panics under this lock");
        let slot = known.get(&key).and_then(Weak::upgrade).unwrap_or_else(|| {
            let slot = Arc::default();
            known.retain(|_, slot| slot.strong_count() > 0);
            known.insert(key, Arc::downgrade(&slot));
            slot
        });
        drop(known);
        Code::new(slot, || self.link(self.object(&text, self.host(), effort)?, symbols))
    }

    /// Takes what `Code::object` has given, with the same version of LLVM on the same kind of machine.
    pub fn load_object(&'static self, object: &[u8], symbols: &[Symbol]) -> Result<Code, Fault> {
        Code::new(Arc::default(), || self.link(object.to_vec(), symbols))
    }

    fn link(&'static self, nameless: Vec<u8>, symbols: &[Symbol]) -> Result<Linked, Fault> {
        static LOADED: AtomicU64 = AtomicU64::new(0);
        // All code shares one namespace. ELF, Mach-O and COFF have their names after the data.
        let name = format!("forall_{:016x}", LOADED.fetch_add(1, Ordering::Relaxed));
        let at = nameless.windows(NAMELESS.len()).rposition(|bytes| bytes == NAMELESS.as_bytes());
        let mut object = nameless.clone();
        object[at.ok_or_else(|| failure("an object lacks its function"))?..][..name.len()]
            .copy_from_slice(name.as_bytes());

        let api = &self.api;
        let _room = room_for(object.len())?;
        let jit = self.jit.get_or_make(|| Jit::new(api, &self.host().triple).map_err(failure))?;
        let mut defined = jit.defined.lock().expect("linking does not panic");
        jit.define(
            api,
            helpers().iter().chain(symbols).filter(|symbol| defined.insert(symbol.name)),
        )?;
        // SAFETY: the JIT lives for ever, and takes over the buffer.
        let (tracker, linked) = unsafe {
            let tracker = (api.LLVMOrcJITDylibCreateResourceTracker)(jit.library);
            let buffer = (api.LLVMCreateMemoryBufferWithMemoryRangeCopy)(
                object.as_ptr().cast(),
                object.len(),
                c"forall".as_ptr(),
            );
            let mut address = 0;
            let linked = api
                .take_error((api.LLVMOrcLLJITAddObjectFileWithRT)(jit.jit, tracker, buffer))
                .and_then(|()| {
                    api.take_error((api.LLVMOrcLLJITLookup)(
                        jit.jit,
                        &raw mut address,
                        c_string(&name).as_ptr(),
                    ))
                });
            (tracker, linked.map(|()| address))
        };
        drop(defined);
        let mut code = Linked { llvm: self, jit, tracker, object: nameless, address: 0 };
        code.address = linked.map_err(failure)?;
        Ok(code)
    }
}

impl Jit {
    /// ORC chooses its linker by the triple.
    fn new(api: &Api, triple: &str) -> Result<Self, String> {
        let (mut jit, mut machine) = (null_mut(), null_mut());
        // SAFETY: the machine copies the triple, the builder takes over the machine, and the JIT the builder.
        unsafe {
            api.take_error((api.LLVMOrcJITTargetMachineBuilderDetectHost)(&raw mut machine))?;
            (api.LLVMOrcJITTargetMachineBuilderSetTargetTriple)(machine, c_string(triple).as_ptr());
            let builder = (api.LLVMOrcCreateLLJITBuilder)();
            (api.LLVMOrcLLJITBuilderSetJITTargetMachineBuilder)(builder, machine);
            api.take_error((api.LLVMOrcCreateLLJIT)(&raw mut jit, builder))?;
            Ok(Self {
                jit,
                library: (api.LLVMOrcLLJITGetMainJITDylib)(jit),
                defined: Mutex::default(),
            })
        }
    }

    fn define<'s>(
        &self,
        api: &Api,
        symbols: impl Iterator<Item = &'s Symbol>,
    ) -> Result<(), Fault> {
        let pair = |symbol: &Symbol| SymbolPair {
            // SAFETY: the JIT is alive, and copies the name.
            name: unsafe {
                (api.LLVMOrcLLJITMangleAndIntern)(self.jit, c_string(symbol.name).as_ptr())
            },
            address: symbol.address.expose_provenance() as u64,
            generic_flags: EXPORTED_FUNCTION,
            target_flags: 0,
        };
        let mut pairs: Vec<SymbolPair> = symbols.map(pair).collect();
        if pairs.is_empty() {
            return Ok(());
        }
        // SAFETY: the unit takes over the names, and the library takes over the unit.
        unsafe {
            let unit = (api.LLVMOrcAbsoluteSymbols)(pairs.as_mut_ptr(), pairs.len());
            api.take_error((api.LLVMOrcJITDylibDefine)(self.library, unit)).map_err(failure)
        }
    }
}
