//! From a kernel of the plan to PTX.

use forall_gpu::Kernel;
use forall_ir::{Fault, Function, verify};
use forall_llvm::{Convention, Effort, Llvm, Machine, emit};

use crate::Card;
use crate::lower::{Indices, Signature, lower};

/// PTX 7.8 is the first with `sm_90`, and came with CUDA 11.8. Later drivers read it too.
const PTX_VERSION: &str = "+ptx78";
pub const OLDEST_DRIVER: i32 = 11_080;

pub struct Module {
    pub ptx: String,
    /// Of its one kernel.
    pub name: String,
    pub signature: Signature,
}

pub fn module(kernel: &Kernel, card: Card, indices: Indices) -> Result<Module, Fault> {
    let (function, signature) = lower(kernel, indices)?;
    let name = format!("loop_at_line_{}", function.loc.line);
    let text =
        emit(verify(&function, "lower")?, &name, Convention::Ptx { group_size: kernel.group_size });
    let machine = Machine {
        triple: "nvptx64-nvidia-cuda".to_owned(),
        cpu: format!("sm_{}", card.architecture),
        features: PTX_VERSION.to_owned(),
    };
    Ok(Module { ptx: Llvm::get()?.assembly(&text, &machine, Effort::Standard)?, name, signature })
}

/// A module for each layout of each version of each loop.
pub fn ptx_listing(function: Function, card: Card) -> Result<String, Fault> {
    forall_gpu::listing(function, &card.limits(), |kernel| {
        Ok(module(kernel, card, Indices::Narrow)?.ptx)
    })
}
