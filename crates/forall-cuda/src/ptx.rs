//! Compiles a planned kernel to PTX: lowers it, has LLVM's NVPTX back end compile it, and patches
//! the instructions that NVIDIA's assembler gets wrong.

use forall_gpu::Kernel;
use forall_ir::{Fault, Function, Inst, Level, Region, verify};
use forall_llvm::{Convention, Effort, Llvm, Machine, emit};

use crate::Card;
use crate::lower::{Indices, Signature, lower};

/// PTX 7.8 is the first with `sm_90`, and came with CUDA 11.8. Later drivers read it too.
const PTX_VERSION: &str = "+ptx78";
pub const OLDEST_DRIVER: i32 = 11_080;
const DEEP_NEST: usize = 4;

pub struct Module {
    pub ptx: String,
    /// The name of the module's only kernel.
    pub name: String,
    pub signature: Signature,
}

pub fn module(kernel: &Kernel, card: Card, indices: Indices) -> Result<Module, Fault> {
    let (function, signature) = lower(kernel, indices)?;
    let name = format!("loop_at_line_{}", function.loc.line);
    let text = emit(
        verify(&function, Level::Machine, "lower")?,
        &name,
        Convention::Ptx { group_size: kernel.group_size },
    );
    let machine = Machine {
        triple: "nvptx64-nvidia-cuda".to_owned(),
        cpu: format!("sm_{}", card.architecture),
        features: PTX_VERSION.to_owned(),
    };
    let mut ptx =
        with_wrapping_negations(&Llvm::get()?.assembly(&text, &machine, Effort::Standard)?);
    // The assembler would spill the state of a deep nest's outer loops, to make room for more groups.
    if loop_depth(&kernel.function.body) >= DEEP_NEST {
        ptx = ptx.replacen(".reqntid", ".minnctapersm 1\n.reqntid", 1);
    }
    Ok(Module { ptx, name, signature })
}

/// Of the counted loops.
fn loop_depth(region: &Region) -> usize {
    let depth =
        |inst: &Inst| inst.axes().count() + inst.regions.iter().map(loop_depth).max().unwrap_or(0);
    region.body.iter().map(depth).max().unwrap_or(0)
}

/// Works around NVIDIA's assembler, which assumes that `neg.s16` and every integer `abs` never
/// overflow, and so miscompiles them for `MIN`. LLVM recognizes these operations however they are
/// written, so they must be replaced in its output.
fn with_wrapping_negations(ptx: &str) -> String {
    let replaced = |line: &str| {
        let words: Vec<&str> =
            line.split([' ', '\t', ',', ';']).filter(|word| !word.is_empty()).collect();
        let negation =
            |to: &str, from: &str| format!("not.b16 {to}, {from}; add.s16 {to}, {to}, 1;");
        match words[..] {
            ["neg.s16", to, from] | ["sub.s16", to, "0", from] => {
                format!("\t{}\n", negation(to, from))
            }
            [name @ ("abs.s16" | "abs.s32" | "abs.s64"), to, from] => {
                let bits = &name["abs.s".len()..];
                let negated = if bits == "16" {
                    negation("negated", from)
                } else {
                    format!("neg.s{bits} negated, {from};")
                };
                format!(
                    "\t{{ .reg .b{bits} negated; {negated} max.s{bits} {to}, {from}, negated; }}\n"
                )
            }
            _ => line.to_owned() + "\n",
        }
    };
    ptx.lines().map(replaced).collect()
}

/// The PTX for the usual variants of every version of each loop.
pub fn ptx_listing(function: Function, card: Card) -> Result<String, Fault> {
    forall_gpu::listing(function, &card.limits(), |kernel| {
        Ok(module(kernel, card, Indices::Narrow)?.ptx)
    })
}
