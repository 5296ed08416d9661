//! Lowers array accesses to reads and writes through pointers.
//!
//! ```text
//! v = x[i]                           =>    v = read(address of x[i])
//! run(2); a = x[i]; b = x[i + 1]     =>    (a, b) = one vector read
//! ```
//!
//! A load may use the read-only cache only if alias analysis shows that no thread writes the array.
//! A run is merged only if its accesses are still adjacent. The host has checked their alignment.

use forall_gpu::Usage;
use forall_gpu::lowering::Unpacker;
use forall_ir::{
    Atomic, BinaryOp, GpuOp, Inst, MachineOp, Op, ReadKind, Scalar, Term, Terms, Type, Value,
};

use super::atomics::{Cell, Space, add_batch};
use super::{Lowering, intrinsic};

/// Memory holds a `bool` as a byte.
fn stored_type(scalar: Scalar) -> Scalar {
    if scalar == Scalar::Bool { Scalar::U8 } else { scalar }
}

pub fn read(pointer: Term, kind: ReadKind, scalar: Scalar) -> Term {
    pointer.terms.value(Op::Machine(MachineOp::Read(kind)), &[pointer], scalar)
}

pub fn write<'t>(pointer: Term<'t>, value: Term<'t>) {
    pointer.terms.effect(Op::Machine(MachineOp::Write), &[pointer, value]);
}

impl Lowering<'_, '_> {
    /// For each array that `array` may alias: the operation that creates it, or `None` for a
    /// parameter.
    fn makers(&self, array: Value) -> impl Iterator<Item = Option<&Op>> {
        self.aliases
            .origins(array)
            .map(|origin| self.affine.definitions.op(origin).map(|made| made.0))
    }

    /// An array that no thread writes is read through the read-only cache.
    fn read_kind(&self, array: Value) -> ReadKind {
        let params = || self.kernel.function.body.params.iter().zip(&self.kernel.usage);
        let is_only_read = |origin: Value| params().any(|each| each == (&origin, &Usage::Read));
        if self.aliases.origins(array).all(is_only_read) {
            ReadKind::Constant
        } else {
            ReadKind::Racy
        }
    }

    /// Lowers a `Peek`, which polls a word that other threads write. In a loop it must be atomic,
    /// so that it sees the change at some point. Elsewhere a stale value from a cache is
    /// acceptable.
    pub(super) fn peek(&self, unpacker: &mut Unpacker, inst: &Inst) -> Value {
        let is_in_loop = self
            .kernel
            .function
            .body
            .any(&|outer| outer.op.is_loop() && outer.any(&|inner| std::ptr::eq(inner, inst)));
        let kind = if is_in_loop { ReadKind::Atomic } else { self.read_kind(inst.args[0]) };
        let pointer = self.address(unpacker, inst.args[0], 0, &inst.args[1..]);
        read(Terms::new(&mut unpacker.builder).of(pointer), kind, Scalar::U32).value
    }

    /// Whether `insts` are still the adjacent accesses that a `Run` announced. Later passes may
    /// have removed some.
    pub(super) fn is_run(&self, insts: &[Inst]) -> bool {
        let place = |inst: &Inst| {
            let (array, _, at) = inst.access()?;
            let (&last, outer) = at.split_last()?;
            Some((inst.op.clone(), array, outer.to_vec(), self.low_form(last)))
        };
        place(&insts[0]).is_some_and(|(op, array, outer, first)| {
            (0..).zip(insts).all(|(k, inst)| {
                place(inst) == first.offset(k).map(|last| (op.clone(), array, outer.clone(), last))
            })
        })
    }

    /// Lowers one access, or all accesses of a run as one vector access.
    pub(super) fn access(&self, unpacker: &mut Unpacker, insts: &[Inst]) {
        let (array, field, at) = insts[0].access().expect("an access");
        let pointer = self.address(unpacker, array, field, at);
        let scalar = unpacker.old.values.array(array).fields[field].scalar;
        let operands: Vec<Value> =
            insts.iter().flat_map(|inst| &inst.args[1 + at.len()..]).copied().collect();
        let operands = unpacker.values(&operands);
        let stored = stored_type(scalar);
        let terms = Terms::new(&mut unpacker.builder);
        let ty = Type::with_lanes(stored, insts.len() as u32);
        let pointer: Term = terms.of(pointer);
        let operands: Vec<Term> =
            operands.into_iter().map(|each| terms.of(each).cast(stored)).collect();
        let machine = |op, args: &[Term], ty: Type| terms.value(Op::Machine(op), args, ty);
        let results = match (&insts[0].op, insts.len()) {
            (Op::Load(_), 1) => vec![read(pointer, self.read_kind(array), stored)],
            (Op::Load(_), len) => {
                let vector = machine(MachineOp::Read(self.read_kind(array)), &[pointer], ty);
                (0..len)
                    .map(|k| {
                        machine(
                            MachineOp::Extract,
                            &[vector, terms.number(Scalar::U32, k as i128)],
                            stored.into(),
                        )
                    })
                    .collect()
            }
            (Op::Store(_), len) => {
                return write(
                    pointer,
                    if len == 1 { operands[0] } else { machine(MachineOp::Pack, &operands, ty) },
                );
            }
            _ => vec![self.update(&insts[0], pointer, &operands)],
        };
        let results: Vec<Value> = results
            .into_iter()
            .map(|each| if scalar == stored { each } else { each.ne(0) }.value)
            .collect();
        insts
            .iter()
            .zip(results)
            .for_each(|(inst, result)| unpacker.bind(&inst.results[..], &[result]));
    }

    /// Where the arrays lie that a handle may refer to. `None` if some are the thread's own, and some are not.
    fn space(&self, array: Value) -> Option<Space> {
        let of = |maker: Option<&Op>| match maker {
            Some(Op::Local(_)) => Space::Thread,
            Some(Op::Gpu(GpuOp::Shared)) => Space::Group,
            None | Some(Op::Gpu(GpuOp::Part)) => Space::Device,
            Some(_) => Space::Any,
        };
        let mut spaces = self.makers(array).map(of);
        let first = spaces.next().unwrap_or(Space::Any);
        spaces.try_fold(first, |all, space| match (all, space) {
            _ if all == space => Some(all),
            (Space::Thread, _) | (_, Space::Thread) => None,
            _ => Some(Space::Any),
        })
    }

    /// Lowers a crowded accumulation, or a batch of `f32` sums in the device's memory, from the front of `insts`.
    /// Returns how many instructions that has consumed.
    pub(super) fn accumulations(&self, unpacker: &mut Unpacker, insts: &[Inst]) -> usize {
        let values = &self.kernel.function.values;
        let operands = |unpacker: &mut Unpacker, inst: &Inst| {
            let (array, field, at) = inst.access().expect("an access");
            [self.address(unpacker, array, field, at), unpacker.values(&[inst.written_value()])[0]]
        };
        if insts[0].op == Op::Gpu(GpuOp::Crowded) {
            let Op::Accumulate(accumulation) = insts[1].op else {
                unreachable!("an accumulation follows");
            };
            let is_whole = matches!(values.scalar(insts[1].written_value()).bits(), 32 | 64);
            let Some(space) = self.space(insts[1].args[0]).filter(|_| is_whole) else {
                return 1;
            };
            let [pointer, term] = operands(unpacker, &insts[1]);
            let terms = Terms::new(&mut unpacker.builder);
            Cell { pointer: terms.of(pointer), space }
                .accumulate_as_a_warp(accumulation.op, terms.of(term));
            return 2;
        }
        let is_in_batch = |inst: &&Inst| {
            matches!(inst.op, Op::Accumulate(each) if each.is_f32_sum(values.scalar(inst.written_value())))
                && self.space(inst.args[0]) == Some(Space::Device)
        };
        let batch: Vec<_> = insts
            .iter()
            .take_while(is_in_batch)
            .map(|inst| (inst, operands(unpacker, inst)))
            .collect();
        let terms = Terms::new(&mut unpacker.builder);
        let sum = |&(inst, [pointer, term]): &(&Inst, [Value; 2])| {
            let subtracts = matches!(inst.op, Op::Accumulate(each) if each.op == BinaryOp::Sub);
            let cell = Cell { pointer: terms.of(pointer), space: Space::Device };
            (cell, if subtracts { -terms.of(term) } else { terms.of(term) })
        };
        add_batch(&batch.iter().map(sum).collect::<Vec<_>>());
        batch.len()
    }

    /// Lowers an atomic or an accumulation. Returns the old value, which is meaningless for an
    /// accumulation.
    fn update<'t>(&self, inst: &Inst, pointer: Term<'t>, operands: &[Term<'t>]) -> Term<'t> {
        let terms = pointer.terms;
        let old = terms.number(operands[0].scalar(), 0).variable();
        let apply = |space: Space| {
            let cell = Cell { pointer, space };
            match inst.op {
                Op::Accumulate(accumulation) => cell.accumulate(accumulation.op, operands[0]),
                Op::Atomic(_, Atomic::Fetch(op)) => old.set(cell.fetch(op, operands[0])),
                _ => old.set(cell.exchange(operands[0], operands[1])),
            }
        };
        // PTX has no atomics on thread-local memory. If the handle may or may not be local, test
        // the address at run time.
        match self.space(inst.args[0]) {
            Some(space) => apply(space),
            None => terms.either(
                intrinsic(terms, "llvm.nvvm.isspacep.local", &[pointer], Scalar::Bool),
                || apply(Space::Thread),
                || apply(Space::Any),
            ),
        }
        old.get()
    }
}
