//! Compiles a function, and maps it into this process.

use std::any::Any;
use std::mem::ManuallyDrop;
use std::sync::Arc;

use cranelift_jit::{JITBuilder, JITModule};
use cranelift_module::{Module, ModuleError, default_libcall_names};
use forall_ir::{Fault, FaultKind, Value, Verified};

use crate::helpers::library;
use crate::translate::translate;

const SETTINGS: [(&str, &str); 3] = [
    ("enable_verifier", if cfg!(debug_assertions) { "true" } else { "false" }),
    ("enable_probestack", "true"),
    ("probestack_strategy", "inline"),
];

/// Data whose address is in the code.
pub(crate) type Pinned = Vec<Arc<dyn Any + Send + Sync>>;

/// A function in executable memory, which is unmapped when it is dropped.
pub struct Code {
    module: ManuallyDrop<JITModule>,
    address: usize,
    pinned: Pinned,
}

// SAFETY: once it is built, only `drop` touches the module.
unsafe impl Sync for Code {}

impl Code {
    #[inline]
    pub fn address(&self) -> *const () {
        std::ptr::with_exposed_provenance(self.address)
    }
}

impl Drop for Code {
    fn drop(&mut self) {
        // SAFETY: the module is not used again, and whoever calls the function borrows its `Code`.
        unsafe { ManuallyDrop::take(&mut self.module).free_memory() }
    }
}

/// Compiles `function` for this machine. `resolve` gives the address of each `Extern` that it calls.
pub fn load(function: Verified, resolve: &dyn Fn(&str) -> *const ()) -> Result<Code, Fault> {
    // The optimizer makes operations on 128 bits, such as `smin`, that Cranelift then cannot compile.
    let is_wide =
        |&value: &Value| function.values.ty(value).scalar().is_some_and(|ty| ty.bits() > 64);
    let has_wide = function.body.any(&|inst| inst.args.iter().any(is_wide));
    let settings =
        [&SETTINGS[..], &[("opt_level", if has_wide { "none" } else { "speed" })]].concat();
    let mut builder =
        JITBuilder::with_flags(&settings, default_libcall_names()).map_err(failure)?;
    builder.symbols(library());
    let module = ManuallyDrop::new(JITModule::new(builder));
    let mut code = Code { module, address: 0, pinned: Vec::new() };

    let module = &mut *code.module;
    let mut context = module.make_context();
    code.pinned = translate(&function, &mut context.func, module.isa(), resolve);
    let id = module.declare_anonymous_function(&context.func.signature).map_err(failure)?;
    module.define_function(id, &mut context).map_err(failure)?;
    module.finalize_definitions().map_err(failure)?;
    code.address = module.get_finalized_function(id).expose_provenance();
    Ok(code)
}

fn failure(error: ModuleError) -> Fault {
    Fault::new(FaultKind::Internal, format!("Cranelift failed: {error:?}"))
}
