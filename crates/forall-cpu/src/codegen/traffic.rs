//! Prefetches, and stores that go past the caches.

use forall_ir::analysis::InstId;
use forall_ir::{BinaryOp, CompareOp, Inst, MachineOp, Op, Type, Value};

use super::memory::Address;
use super::{Codegen, Task};
use crate::cost;

impl<'f> Codegen<'f> {
    pub(super) fn prefetch(&mut self, access: &Inst, address: Address) {
        let (Some(task), Address::Single(pointer) | Address::Contiguous(pointer)) =
            (&self.task, address)
        else {
            return;
        };
        let (traffic, ty) = (&task.refined.traffic, self.old.values.array(access.args[0]));
        let distance = match traffic.descending.get(&InstId::of(access)) {
            _ if !self.leads || self.is_remainder() => return,
            Some(&axis) => {
                let later = &self.parts(access.args[0])[2 + ty.rank + axis + 1..];
                let elements = self.builder.index(cost::PREFETCH_ROWS * ty.element_bytes);
                self.builder.product(&[&[elements], later].concat())
            }
            None if traffic.prefetched.contains(&InstId::of(access)) => {
                let (extents, builder) =
                    (&self.parts(access.args[0])[2 + ty.rank..], &mut self.builder);
                let [size, near, far] =
                    [ty.element_bytes, 0, cost::PREFETCH_BYTES].map(|bytes| builder.index(bytes));
                let bytes = builder.product(&[&[size], extents].concat());
                let is_small =
                    builder.compare_with(CompareOp::Lt, bytes, cost::LEAST_PREFETCHED_BYTES);
                builder.select(is_small, near, far)
            }
            None => return,
        };
        let (ahead, bytes) =
            (self.offset(pointer, distance), ty.element_bytes * self.width() as usize);
        for line in (0..bytes.min(cost::PREFETCH_BYTES)).step_by(cost::LINE_BYTES) {
            let skipped = self.builder.index(line);
            let pointer = self.offset(ahead, skipped);
            self.builder.effect(Op::Machine(MachineOp::Prefetch), &[pointer]);
        }
    }

    pub(super) fn streams(&self) -> bool {
        self.task.as_ref().is_some_and(|task| task.streams)
    }

    fn is_streamed(&self, store: &Inst) -> bool {
        let is_chosen = |task: &Task| task.refined.traffic.streamed.contains(&InstId::of(store));
        self.streams() && self.task.as_ref().is_some_and(is_chosen)
    }

    /// Returns whether it has built the store.
    pub(super) fn stream(&mut self, store: &Inst, address: Address, value: Value) -> bool {
        let scalar = self.builder.values.scalar(value);
        let Address::Contiguous(pointer) = address else {
            return false;
        };
        if !self.is_streamed(store) || self.is_remainder() {
            return false;
        }
        let alignment = (scalar.bytes() * self.width() as usize).min(cost::LINE_BYTES);
        let bits = self.machine(MachineOp::AddressBits, &[pointer], Type::INDEX);
        let low = self.builder.binary_with(BinaryOp::And, bits, alignment as i128 - 1);
        let is_aligned = self.builder.compare_with(CompareOp::Eq, low, 0);
        let is_whole = self.all_active();
        let can_stream = self.both(is_whole, is_aligned);
        let vector = self.splat(value);
        let streamed = |this: &mut Self| {
            this.builder.effect(Op::Machine(MachineOp::Stream), &[pointer, vector]);
            Vec::new()
        };
        self.choose(can_stream, streamed, |this| {
            this.write(address, value);
            Vec::new()
        });
        true
    }

    /// How many iterations from `start` the first streamed store, or else the aligned access, takes to reach a new cache line.
    pub(super) fn iterations_to_a_line(
        &mut self,
        forall: &'f Inst,
        index: Value,
        start: Value,
    ) -> Option<Value> {
        let body = &forall.regions[0].body;
        let aligned = &self.task.as_ref()?.refined.traffic.aligned;
        let streamed = body.iter().find(|inst| self.is_streamed(inst));
        let access = streamed.or(body.iter().find(|inst| aligned.contains(&InstId::of(inst))))?;
        let (array, field, indices) = access.access().expect("an access");
        let mut unknown = forall.inner_values();
        unknown.retain(|value| !forall.regions[0].params.contains(value));
        self.bind(&[index], &[start]);
        for inst in body
            .iter()
            .filter(|inst| self.old.values.can_speculate(&inst.op, &inst.args))
            .collect::<Vec<_>>()
        {
            if !inst.args.iter().any(|arg| unknown.contains(arg)) {
                self.inst(inst);
                unknown.remove(&inst.results[0]);
            }
        }
        if indices.iter().any(|arg| unknown.contains(arg)) {
            return None;
        }
        let Address::Single(pointer) = self.address(access) else {
            unreachable!("this is scalar code");
        };
        let zero = self.builder.index(0);
        let bits = self.machine(MachineOp::AddressBits, &[pointer], Type::INDEX);
        let negated = self.builder.sub(zero, bits);
        let bytes = self.builder.binary_with(BinaryOp::And, negated, cost::LINE_BYTES as i128 - 1);
        Some(self.builder.binary_with(
            BinaryOp::Div,
            bytes,
            self.old.values.array(array).fields[field].scalar.bytes() as i128,
        ))
    }
}
