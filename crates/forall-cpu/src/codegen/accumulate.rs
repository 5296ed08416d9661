//! Accumulations into arrays, which lanes, and perhaps threads, may aim at one element.

use forall_ir::analysis::InstId;
use forall_ir::{
    Accumulation, Atomic, BinaryOp, Combiner, CompareOp, Inst, MachineOp, Message, Mode, Op,
    ReadKind, Scalar, Type, Value,
};

use super::Codegen;
use super::memory::Address;

/// An accumulation that aims at one element for a whole row is summed in a vector until its end.
#[derive(Clone, Copy)]
pub struct RowTotal {
    /// Three variables.
    partial: Value,
    pointer: Value,
    is_touched: Value,
}

impl Codegen<'_> {
    pub(super) fn start_row_totals(&mut self, forall: &Inst) {
        let mut changing = forall.inner_values();
        let outer_indices: Vec<Value> = forall.axes().map(|[index, ..]| index).collect();
        changing.retain(|value| !outer_indices[..outer_indices.len() - 1].contains(value));
        let mut accesses = Vec::new();
        forall.walk(&mut |inst| {
            if inst.op.is_repeatable() && inst.args.iter().all(|arg| !changing.contains(arg)) {
                changing.remove(&inst.results[0]);
            }
            accesses.extend(inst.touched_arrays().next().map(|_| inst));
        });
        for inst in &accesses {
            let Op::Accumulate(accumulation) = inst.op else {
                continue;
            };
            // Nothing else in the row may see the element before it has its total.
            let is_alike = |other: &Inst| matches!(other.op, Op::Accumulate(a) if a.op.combiner() == accumulation.op.combiner());
            let may_see = |other: &Inst| {
                other
                    .touched_arrays()
                    .any(|array| array == inst.args[0] || self.is_chosen_handle(array))
                    || self.is_chosen_handle(inst.args[0])
            };
            if accumulation.mode != Mode::Checked
                && inst.args[..inst.args.len() - 1].iter().all(|arg| !changing.contains(arg))
                && accesses.iter().all(|other| is_alike(other) || !may_see(other))
            {
                let combiner = accumulation.op.combiner().expect("it accumulates");
                let partial = self.partial(
                    Combiner::Operator(combiner),
                    0,
                    self.old.values.scalar(inst.written_value()),
                );
                let [pointer, is_touched] =
                    [Type::Pointer, Type::BOOL].map(|ty| self.builder.variable("", ty));
                self.vector_state()
                    .row_totals
                    .insert(InstId::of(inst), RowTotal { partial, pointer, is_touched });
            }
        }
    }

    /// Whether a handle is picked from others inside the task, and so may be any of them.
    fn is_chosen_handle(&self, array: Value) -> bool {
        self.old.body.any(&|inst| {
            let params = inst.regions.iter().flat_map(|region| &region.params);
            !matches!(inst.op, Op::Local(_) | Op::Scratch | Op::Table(_))
                && inst.results.iter().chain(params).any(|&value| value == array)
        })
    }

    pub(super) fn finish_row_totals(&mut self, forall: &Inst) {
        forall.walk(&mut |inst| {
            if let Some(total) = self.vector_state().row_totals.remove(&InstId::of(inst))
                && let Op::Accumulate(accumulation) = inst.op
            {
                let op = accumulation.op.combiner().expect("it accumulates");
                let [lanes, pointer, is_touched] =
                    [total.partial, total.pointer, total.is_touched].map(|v| self.builder.get(v));
                self.when(is_touched, |this| {
                    let value = this.horizontal(1, op, lanes);
                    this.accumulate_one(Accumulation { op, ..accumulation }, pointer, value);
                });
            }
        });
    }

    pub(super) fn accumulate(&mut self, inst: &Inst, accumulation: Accumulation) {
        let Accumulation { op, mode, atomic, .. } = accumulation;
        let address = self.address(inst);
        let old_value = inst.written_value();
        self.prefetch(inst, address);
        let row_total =
            self.lanes.as_ref().and_then(|lanes| lanes.row_totals.get(&InstId::of(inst)).copied());
        let overflows = match (address, row_total) {
            (Address::Single(pointer), _) if self.lanes.is_none() => {
                let value = self.scalar(old_value);
                self.accumulate_one(accumulation, pointer, value)
            }
            (Address::Single(pointer), Some(total)) => {
                let is_wanted = self.any_active_if_in_doubt();
                return self.when(is_wanted, |this| {
                    let value = this.vector(old_value);
                    let yes = this.builder.constant(true);
                    this.update(total.partial, op, mode, value);
                    this.builder.set(total.pointer, pointer);
                    this.builder.set(total.is_touched, yes);
                });
            }
            (Address::Single(pointer), None) if mode != Mode::Checked => {
                return self.accumulate_together(accumulation, pointer, old_value);
            }
            (Address::Contiguous(_), _) if !atomic => {
                let before = self.read(address, ReadKind::Racy, self.old.values.scalar(old_value));
                let value = self.vector(old_value);
                if mode == Mode::Checked {
                    self.panic_on_overflow(op, before, value);
                }
                let after = self.builder.arithmetic(op, unchecked(mode), before, value);
                return self.write(address, after);
            }
            _ => self.accumulate_each_lane(accumulation, address, old_value),
        };
        if let Some(overflows) = overflows {
            self.panic_if(overflows, Message::fixed(op.overflow_message()), &[]);
        }
    }

    /// The lanes combine their terms, until there is one for each slot.
    fn accumulate_together(&mut self, accumulation: Accumulation, pointer: Value, old: Value) {
        let combiner = accumulation.op.combiner().expect("it accumulates");
        let is_wanted = self.any_active_if_in_doubt();
        self.when(is_wanted, |this| {
            let terms = this.partial(Combiner::Operator(combiner), 0, this.old.values.scalar(old));
            let value = this.vector(old);
            this.update(terms, combiner, Mode::Plain, value);
            let terms = this.builder.get(terms);
            let terms = this.horizontal(accumulation.slots, combiner, terms);
            let ty = this.builder.values.ty(terms).clone();
            if ty.lanes() == 1 {
                this.accumulate_one(accumulation, pointer, terms);
                return;
            }
            let before = this.machine(MachineOp::Read(ReadKind::Private), &[pointer], ty);
            let after = this.builder.binary(accumulation.op, before, terms);
            this.builder.effect(Op::Machine(MachineOp::Write), &[pointer, after]);
        });
    }

    /// In scalar code.
    pub(super) fn atomic(&mut self, inst: &Inst, kind: Atomic) {
        let (Address::Single(pointer), value) =
            (self.address(inst), self.scalar(inst.written_value()))
        else {
            unreachable!("a loop with atomics is not vectorized");
        };
        let scalar = self.builder.values.scalar(value);
        let bits = scalar.unsigned();
        let old = match kind {
            Atomic::Fetch(op) => self.update_atomically(pointer, bits, |this, stored| {
                let before = this.builder.bitcast(stored, scalar);
                let after = this.builder.binary(op, before, value);
                this.builder.bitcast(after, bits)
            }),
            Atomic::CompareExchange => {
                let [expected, new] = [self.scalar(inst.args[inst.args.len() - 2]), value]
                    .map(|value| self.builder.bitcast(value, bits));
                self.machine(MachineOp::CompareExchange, &[pointer, expected, new], bits.into())
            }
        };
        let old = self.builder.bitcast(old, scalar);
        self.bind(&inst.results, &[old]);
    }

    /// Replaces the stored bits with what `step` makes of them, and returns those that it replaced.
    fn update_atomically(
        &mut self,
        pointer: Value,
        bits: Scalar,
        step: impl FnOnce(&mut Self, Value) -> Value,
    ) -> Value {
        let guess = self.machine(MachineOp::Read(ReadKind::Racy), &[pointer], bits.into());
        let attempt = |this: &mut Self, expected: &[Value]| {
            let after = step(this, expected[0]);
            let found = this.machine(
                MachineOp::CompareExchange,
                &[pointer, expected[0], after],
                bits.into(),
            );
            (this.builder.compare(CompareOp::Ne, found, expected[0]), vec![found])
        };
        self.repeat(&[guess], attempt, |_, found| found.to_vec())[0]
    }

    /// If it is checked, returns the mask of the first lane that overflowed, if one did.
    fn accumulate_each_lane(
        &mut self,
        accumulation: Accumulation,
        address: Address,
        old_value: Value,
    ) -> Option<Value> {
        let values = self.natural(old_value);
        let bytes = self.old.values.scalar(old_value).bytes();
        let width = self.lane_number(self.width());
        let first_overflow =
            (accumulation.mode == Mode::Checked).then(|| self.builder.variable_of(width));
        let (first, offsets) = match address {
            Address::Single(pointer) => (pointer, self.builder.index(0)),
            Address::Contiguous(pointer) => {
                let iota = self.iota(Scalar::U64);
                (pointer, self.builder.binary_with(BinaryOp::Mul, iota, bytes as i128))
            }
            Address::Scattered(pointer, offsets, _) => (pointer, offsets),
        };
        self.for_each_lane([offsets, values], |this, lane, [offset, value]| {
            let pointer = this.offset(first, offset);
            let overflows = this.accumulate_one(accumulation, pointer, value);
            if let Some((first, overflows)) = first_overflow.zip(overflows) {
                this.when(overflows, |this| this.update(first, BinaryOp::Min, Mode::Plain, lane));
            }
        });
        let first = self.builder.get(first_overflow?);
        let first = self.splat(first);
        let iota = self.iota(Scalar::U32);
        Some(self.builder.compare(CompareOp::Eq, iota, first))
    }

    /// If it is checked, returns whether it overflowed, in which case the element stays as it was.
    fn accumulate_one(
        &mut self,
        accumulation: Accumulation,
        pointer: Value,
        value: Value,
    ) -> Option<Value> {
        let Accumulation { op, mode, atomic, .. } = accumulation;
        let scalar = self.builder.values.scalar(value);
        let bits = scalar.unsigned();
        let overflows = (mode == Mode::Checked).then(|| self.builder.variable("", Type::BOOL));
        let step = |this: &mut Self, stored: Value| {
            let before = match scalar {
                Scalar::Bool => this.builder.compare_with(CompareOp::Ne, stored, 0),
                _ => this.builder.bitcast(stored, scalar),
            };
            let mut after = this.builder.arithmetic(op, unchecked(mode), before, value);
            if let Some(overflows) = overflows {
                let fails = this.builder.overflows(op, before, value);
                this.builder.set(overflows, fails);
                after = this.builder.select(fails, before, after);
            }
            if scalar == Scalar::Bool {
                this.builder.cast(after, bits)
            } else {
                this.builder.bitcast(after, bits)
            }
        };
        if atomic {
            self.update_atomically(pointer, bits, step);
        } else {
            // A race could matter only to a branch on the value.
            let kind = if mode == Mode::Checked { ReadKind::Racy } else { ReadKind::Private };
            let stored = self.machine(MachineOp::Read(kind), &[pointer], bits.into());
            let after = step(self, stored);
            self.builder.effect(Op::Machine(MachineOp::Write), &[pointer, after]);
        }
        overflows.map(|overflows| self.builder.get(overflows))
    }
}

fn unchecked(mode: Mode) -> Mode {
    if mode == Mode::Checked { Mode::Plain } else { mode }
}
