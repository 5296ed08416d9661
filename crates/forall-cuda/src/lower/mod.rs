//! Lowers a planned kernel to machine-level IR, with pointers and NVVM intrinsics, for the LLVM
//! emitter.
//!
//! ```text
//! fn(x: array<f32, 1>)             fn(x: ptr)
//! t = id(thread)             =>    t = extern "llvm.nvvm.read.ptx.sreg.tid.x"
//! v = load x[t]                    v = read(offset(x, 4 * t))
//! ```
//!
//! The plan has already turned every bounds check into a branch, so an access that runs is in
//! bounds and can be a raw memory operation. `floats` and `integers` pick the card's own instructions, and
//! `arithmetic` then expands the operations that NVPTX lacks.

mod addresses;
mod arithmetic;
mod atomics;
mod cold_paths;
mod floats;
mod integers;
mod memory;
mod signature;

use forall_gpu::Kernel;
use forall_gpu::lowering::{Places, Unpacker, expand};
use forall_ir::analysis::structure::Structure;
use forall_ir::analysis::{Affine, Aliases, Definitions, loosely_rounded, rounded_values};
use forall_ir::passes::{blame, remove_dead_code};
use forall_ir::{
    Fault, Function, GpuId, GpuOp, Inst, MachineOp, Op, Scalar, Term, Terms, Type, Value,
    arithmetic_ops,
};
use rustc_hash::FxHashSet;

pub use addresses::Indices;
pub use signature::Signature;

use crate::card::WARP_SIZE;

pub fn lower(kernel: &Kernel, indices: Indices) -> Result<(Function, Signature), Fault> {
    let old = &kernel.function;
    let definitions = Definitions::new(&kernel.function);
    let mut unpacker = Unpacker::new(old, vec![Type::Pointer]);
    let mut lowering = Lowering {
        kernel,
        indices,
        affine: Affine::new(&definitions),
        aliases: Aliases::new(old),
        loosely_rounded: loosely_rounded(old),
        rounded: rounded_values(&Structure::new(old)),
        signature: Signature::new(kernel, &mut unpacker),
    };
    let function = blame("cuda_memory", unpacker.finish(&mut lowering))?;
    let function = blame("cold_paths", cold_paths::compare_anew(&function))?;
    let mut function = remove_dead_code(expand(&function, |inst, args, result| {
        arithmetic::legal(&inst.op, args, result)
    }));
    lowering.signature.drop_unused(&mut function)?;
    Ok((function, lowering.signature))
}

struct Lowering<'d, 'f> {
    kernel: &'f Kernel,
    indices: Indices,
    affine: Affine<'d, 'f>,
    aliases: Aliases,
    loosely_rounded: FxHashSet<Value>,
    rounded: FxHashSet<Value>,
    signature: Signature,
}

fn intrinsic<'t>(
    terms: &'t Terms<'t>,
    name: &'static str,
    args: &[Term<'t>],
    result: Scalar,
) -> Term<'t> {
    terms.value(Op::Machine(MachineOp::Extern(name)), args, result)
}

/// Inline PTX with a result.
fn assembly<'t>(text: &'static str, args: &[Term<'t>], result: Scalar) -> Term<'t> {
    args[0].terms.value(Op::Machine(MachineOp::Assembly(text)), args, result)
}

/// One of the intrinsics by which a whole warp exchanges a word.
fn shuffle<'t>(name: &'static str, word: Term<'t>, lane: Term<'t>) -> Term<'t> {
    let terms = word.terms;
    let [all_lanes, last_lane] =
        [-1, i128::from(WARP_SIZE) - 1].map(|number| terms.number(Scalar::U32, number));
    intrinsic(terms, name, &[all_lanes, word, lane, last_lane], Scalar::U32)
}

fn id<'t>(terms: &'t Terms<'t>, which: GpuId) -> Term<'t> {
    let register = |name| intrinsic(terms, name, &[], Scalar::U32);
    match which {
        GpuId::Thread => register("llvm.nvvm.read.ptx.sreg.tid.x"),
        GpuId::Group => register("llvm.nvvm.read.ptx.sreg.ctaid.x"),
        GpuId::GroupCount => register("llvm.nvvm.read.ptx.sreg.nctaid.x"),
        GpuId::Lane => id(terms, GpuId::Thread) % i128::from(WARP_SIZE),
        GpuId::Subgroup => id(terms, GpuId::Thread) / i128::from(WARP_SIZE),
        GpuId::SubgroupSize => terms.number(Scalar::U32, WARP_SIZE.into()),
    }
}

impl<'f> Places<'f> for Lowering<'_, 'f> {
    fn lower(&mut self, unpacker: &mut Unpacker<'f>, insts: &'f [Inst]) -> usize {
        let inst = &insts[0];
        if let count @ 1.. = self.accumulations(unpacker, insts) {
            return count;
        }
        if inst.access().is_some() {
            self.access(unpacker, &insts[..1]);
            return 1;
        }
        if let Op::Gpu(GpuOp::Run(len)) = inst.op {
            let run = insts.get(1..=len).filter(|run| self.is_run(run));
            return 1 + run.inspect(|run| self.access(unpacker, run)).map_or(0, <[Inst]>::len);
        }
        let old = unpacker.old;
        let args = unpacker.values(&inst.args);
        let picked = self.float_instruction(unpacker, inst);
        if let Some(result) = picked.or_else(|| self.integer_instruction(unpacker, inst)) {
            unpacker.bind(&inst.results, &[result]);
            return 1;
        }
        let mut memory = |op: fn(usize) -> MachineOp| {
            // Round up to whole words, because an atomic update of a byte accesses its whole word.
            let bytes = old.values.array(inst.results[0]).element_bytes.max(1).next_multiple_of(4);
            unpacker.builder.value(Op::Machine(op(bytes)), &[], Type::Pointer)
        };
        let result = match inst.op {
            Op::Local(_) => memory(MachineOp::Stack),
            Op::Gpu(GpuOp::Shared) => memory(MachineOp::GroupMemory),
            Op::Gpu(GpuOp::Peek) => self.peek(unpacker, inst),
            Op::Gpu(GpuOp::Part) => {
                let pointer = addresses::part(unpacker, inst);
                unpacker.bind_part(inst, &[pointer]);
                return 1;
            }
            Op::Gpu(GpuOp::Id(which)) => id(&Terms::new(&mut unpacker.builder), which).value,
            Op::Gpu(GpuOp::Shuffle) => {
                let terms = Terms::new(&mut unpacker.builder);
                shuffle("llvm.nvvm.shfl.sync.bfly.i32", terms.of(args[0]), terms.of(args[1])).value
            }
            Op::Gpu(GpuOp::Barrier) => {
                unpacker.builder.effect(Op::Machine(MachineOp::Extern("llvm.nvvm.barrier0")), &[]);
                return 1;
            }
            Op::Gpu(GpuOp::Leave) => {
                unpacker.builder.effect(Op::Machine(MachineOp::Cold), &[]);
                return 0;
            }
            arithmetic_ops!()
            | Op::Start(_)
            | Op::Extent(_)
            | Op::Allocate
            | Op::Duplicate
            | Op::Table(_)
            | Op::Scratch
            | Op::Flatten
            | Op::Load(_)
            | Op::Store(_)
            | Op::Accumulate(_)
            | Op::Atomic(..)
            | Op::Variable(_)
            | Op::Get
            | Op::Set
            | Op::Reduce(..)
            | Op::ReduceLeast { .. }
            | Op::ReduceScaled
            | Op::Least { .. }
            | Op::Check(_)
            | Op::Call(_)
            | Op::Host(_)
            | Op::Service(_)
            | Op::Wrap
            | Op::Version
            | Op::Foreign(_)
            | Op::Plain(_)
            | Op::IsConstant
            | Op::Reserve
            | Op::Print(_)
            | Op::Publish(_)
            | Op::Push(_)
            | Op::Pop(_)
            | Op::Note(_)
            | Op::Recall(_)
            | Op::Iteration
            | Op::Derivative(_)
            | Op::If
            | Op::For { .. }
            | Op::While
            | Op::Forall(_)
            | Op::Launch(_)
            | Op::Machine(_)
            | Op::Gpu(_) => return 0,
        };
        unpacker.bind(&inst.results, &[result]);
        1
    }
}
