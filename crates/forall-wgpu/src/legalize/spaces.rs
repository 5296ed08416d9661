//! Assigns each array of a kernel to a *space*: a variable of the shader, whose type is an array of
//! words.
//!
//! WGSL fixes the element type of a variable, and whether it is atomic. So each space gets the word
//! type that suits all accesses which may reach it.

use forall_gpu::{Kernel, Usage};
use forall_ir::analysis::Aliases;
use forall_ir::{Accumulation, Atomic, BinaryOp, GpuOp, Inst, Op, Scalar, Value};
use rustc_hash::FxHashMap;

use crate::Abilities;

pub struct Space {
    pub home: Home,
    /// The type of a word: `u32`, `u64`, or `f32` to use the adapter's native atomic float
    /// addition.
    pub word: Scalar,
    pub is_atomic: bool,
}

pub enum Home {
    /// A storage buffer, with the positions of its parameters. If there are several, they are
    /// packed into one buffer for each dispatch.
    Buffer {
        params: Vec<usize>,
        is_written: bool,
    },
    /// Workgroup memory, with its size in bytes. `Thread` is the same for thread-private memory.
    Group(usize),
    Thread(usize),
}

/// Maps each parameter and local to its space, and any handle to the spaces that it may refer to.
pub struct Routes {
    pub own: FxHashMap<Value, usize>,
    aliases: Aliases,
}

impl Routes {
    pub fn possible(&self, handle: Value) -> Vec<usize> {
        let mut spaces: Vec<usize> = self
            .aliases
            .origins(handle)
            .filter_map(|origin| self.own.get(&origin).copied())
            .collect();
        spaces.sort_unstable();
        spaces.dedup();
        spaces
    }
}

pub fn choose_spaces(kernel: &Kernel, abilities: &Abilities) -> (Vec<Space>, Routes) {
    let function = &kernel.function;
    let mut homes = Vec::new();
    let mut routes = Routes { own: FxHashMap::default(), aliases: Aliases::new(function) };
    for params in buffers(kernel, abilities.bindings) {
        routes.own.extend(params.iter().map(|&k| (function.body.params[k], homes.len())));
        homes.push(Home::Buffer {
            is_written: params.iter().any(|&k| kernel.usage[k] == Usage::Written),
            params,
        });
    }
    function.body.walk(&mut |inst| {
        let home = match inst.op {
            Op::Gpu(GpuOp::Shared) => Home::Group,
            Op::Local(_) => Home::Thread,
            _ => return,
        };
        routes.own.insert(inst.results[0], homes.len());
        homes.push(home(function.values.array(inst.results[0]).element_bytes));
    });
    let mut accesses: Vec<Vec<(&Inst, Scalar)>> = vec![Vec::new(); homes.len()];
    function.body.walk(&mut |inst| {
        let field = inst
            .access()
            .map(|(_, field, _)| field)
            .or((inst.op == Op::Gpu(GpuOp::Peek)).then_some(0));
        if let Some(field) = field {
            let scalar = function.values.array(inst.args[0]).fields[field].scalar;
            routes
                .possible(inst.args[0])
                .into_iter()
                .for_each(|space| accesses[space].push((inst, scalar)));
        }
    });
    (
        homes
            .into_iter()
            .zip(accesses)
            .map(|(home, accesses)| space(home, &accesses, abilities))
            .collect(),
        routes,
    )
}

/// Groups the array parameters into at most `bindings` buffers. Any excess shares the last one.
fn buffers(kernel: &Kernel, bindings: usize) -> Vec<Vec<usize>> {
    let mut used: Vec<usize> =
        (0..kernel.usage.len()).filter(|&k| kernel.usage[k] != Usage::Unused).collect();
    if used.len() <= bindings {
        return used.into_iter().map(|k| vec![k]).collect();
    }
    // Prefer to pack read-only arrays, which need no copy back. But if written arrays may alias,
    // they must all be packed together.
    let is_written = |k: &usize| kernel.usage[*k] == Usage::Written;
    used.sort_by_key(|k| (*k != kernel.record, is_written(k) == kernel.shares_arrays));
    let apart = used
        .iter()
        .take(bindings - 1)
        .take_while(|&k| !(kernel.shares_arrays && is_written(k)) || *k == kernel.record)
        .count();
    let together = used.split_off(apart);
    used.into_iter().map(|k| vec![k]).chain([together]).collect()
}

fn space(home: Home, accesses: &[(&Inst, Scalar)], abilities: &Abilities) -> Space {
    let is_update =
        |inst: &Inst| matches!(inst.op, Op::Accumulate(_) | Op::Atomic(..) | Op::Gpu(GpuOp::Peek));
    let is_sum = |op: &Op| {
        matches!(
            op,
            Op::Accumulate(Accumulation { op: BinaryOp::Add | BinaryOp::Sub, .. })
                | Op::Atomic(_, Atomic::Fetch(BinaryOp::Add | BinaryOp::Sub))
        )
    };
    // A store narrower than a word must be atomic too, since another thread may write the rest of
    // the word.
    let is_atomic = !matches!(home, Home::Thread(_))
        && accesses.iter().any(|&(inst, scalar)| {
            is_update(inst) || inst.written_array().is_some() && scalar.bits() < 32
        });
    let is_buffer = matches!(home, Home::Buffer { .. });
    let is_wide = match is_atomic {
        true => {
            is_buffer
                && abilities.limits.atomic_bits == 64
                && accesses.iter().any(|&(inst, scalar)| is_update(inst) && scalar.bits() >= 64)
        }
        false => abilities.has_int64 && accesses.iter().all(|access| access.1.bits() >= 64),
    };
    let sums_floats = is_atomic
        && is_buffer
        && abilities.has_f32_atomics
        && accesses
            .iter()
            .all(|&(inst, scalar)| scalar == Scalar::F32 && (!is_update(inst) || is_sum(&inst.op)));
    let integer = if is_wide { Scalar::U64 } else { Scalar::U32 };
    // WGSL does not allow atomics in a read-only buffer.
    let home = match home {
        Home::Buffer { params, is_written } => {
            Home::Buffer { params, is_written: is_written || is_atomic }
        }
        other => other,
    };
    Space { home, word: if sums_floats { Scalar::F32 } else { integer }, is_atomic }
}
