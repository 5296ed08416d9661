//! Arrays become addresses, and accesses become scalar, contiguous or gathering memory operations.

use forall_ir::analysis::Shape;
use forall_ir::{
    BinaryOp, CompareOp, Growth, Inst, MachineOp, Message, Op, ReadKind, Scalar, Shared, Table,
    Type, UnaryOp, Value,
};

use forall_runtime::word_count;

use super::Codegen;
use super::lanes::Lanes;
use crate::abi::{
    BLOCK_PARAMS, FINISHED, GROW_SYMBOL, ROOM_DATA, ROOM_LEN, Scratch, ScratchLen, TABLES,
};

/// The locals of one function take no more of the stack. The rest go in its workspace.
const MOST_STACK_BYTES: usize = 16 << 10;

/// Where the lanes of an access lie.
#[derive(Clone, Copy)]
pub enum Address {
    /// All in one place.
    Single(Value),
    /// Side by side, from here.
    Contiguous(Value),
    /// A pointer and a vector of byte offsets. Where those are multiples of one, it is given too.
    Scattered(Value, Value, Option<Value>),
}

impl Codegen<'_> {
    /// A `Local` or a `Table`.
    pub(super) fn fixed_array(&mut self, inst: &Inst) {
        let pointer = if let Op::Table(table) = &inst.op {
            self.table_address(table)
        } else {
            // Each scalar is followed by its copies for the other lanes, unless a plain call borrows it.
            let bytes =
                self.old.values.array(inst.results[0]).element_bytes * self.width() as usize;
            match self.lent.contains(&inst.results[0]) {
                true => self.aligned_scratch(bytes),
                false => self.scratch(bytes),
            }
        };
        let no_slot = self.builder.index(usize::MAX);
        self.bind(&inst.results, &[no_slot, pointer]);
    }

    /// A large table stays where it is, since a code generator would take long to copy it.
    fn table_address(&mut self, table: &Shared<Table>) -> Value {
        if !table.is_large() {
            return self.machine(MachineOp::Address(table.clone()), &[], Type::Pointer);
        }
        let addresses =
            self.read_word(self.entry.workspace, TABLES, Type::Pointer, ReadKind::Constant);
        self.manifest.tables.push(table.clone());
        self.read_word(addresses, self.manifest.tables.len() - 1, Type::Pointer, ReadKind::Constant)
    }

    pub(super) fn scratch_array(&mut self, inst: &Inst) {
        let old = self.old;
        let bytes_per_item =
            self.old.values.array(inst.results[0]).element_bytes * self.width() as usize;
        let task = self.task.as_ref().expect("scratch stands in a parallel loop");
        let before =
            old.body.params[task.own_params..].iter().take_while(|&&param| param != inst.args[0]);
        let len = match old.values.constant(inst.args[0]) {
            Some(len) => ScratchLen::Fixed(len.bits() as usize),
            None => {
                ScratchLen::Captured(before.map(|&param| word_count(old.values.ty(param))).sum())
            }
        };
        let word = BLOCK_PARAMS + task.own_params + self.manifest.scratch.len();
        let growth = old.values.array(inst.results[0]).growth;
        self.manifest.scratch.push(Scratch { bytes_per_item, len, growth, loc: inst.loc.clone() });
        let pointer = self.read_word(self.entry.context, word, Type::Pointer, ReadKind::Constant);
        let parts = [
            self.builder.index(usize::MAX),
            pointer,
            self.builder.index(0),
            self.scalar(inst.args[0]),
        ];
        if growth != Growth::None {
            self.write_words(pointer, ROOM_LEN, &parts[3..]);
            self.last_grown = None;
        }
        self.bind(&inst.results, &parts);
    }

    /// The address of the elements of an array that grows, once it has room for the one at `index`.
    fn grown(&mut self, room: Value, index: Value) -> Value {
        // The fields of one element come one after another.
        let builder = &self.builder;
        let is_near =
            |data: Value| builder.is_visible(data) && builder.depth_of(data) == builder.depth();
        if let Some((_, data)) =
            self.last_grown.filter(|last| last.0 == [room, index] && is_near(last.1))
        {
            return data;
        }
        let len = self.read_word(room, ROOM_LEN, Type::INDEX, ReadKind::Private);
        let is_beyond = self.builder.compare(CompareOp::Le, len, index);
        self.when(is_beyond, |this| {
            this.cold();
            let status =
                this.machine(MachineOp::Extern(GROW_SYMBOL), &[room, index], Scalar::U32.into());
            let has_failed = this.builder.compare_with(CompareOp::Ne, status, FINISHED.into());
            let message =
                Message::lack_of_memory("there is no memory for a vector to grow".to_owned());
            this.panic_if(has_failed, message, &[]);
        });
        let data = self.read_word(room, ROOM_DATA, Type::Pointer, ReadKind::Private);
        self.last_grown = Some(([room, index], data));
        data
    }

    pub(super) fn flatten(&mut self, inst: &Inst) {
        let parts = self.parts(inst.args[0]);
        let len = self.builder.product(&parts[2 + self.old.values.array(inst.args[0]).rank..]);
        let start = self.builder.index(0);
        self.bind(&inst.results, &[parts[0], parts[1], start, len]);
    }

    /// Memory of a fixed size.
    pub(super) fn scratch(&mut self, bytes: usize) -> Value {
        if self.stack_bytes.saturating_add(bytes) <= MOST_STACK_BYTES {
            self.stack_bytes += bytes;
            return self.machine(MachineOp::Stack(bytes), &[], Type::Pointer);
        }
        let offset =
            self.manifest.workspace_bytes.checked_next_multiple_of(64).unwrap_or(usize::MAX);
        self.manifest.workspace_bytes = offset.saturating_add(bytes);
        let offset = self.builder.index(offset);
        self.offset(self.entry.workspace, offset)
    }

    pub(super) fn offset(&mut self, pointer: Value, bytes: Value) -> Value {
        self.machine(MachineOp::Offset, &[pointer, bytes], Type::Pointer)
    }

    pub(super) fn address(&mut self, access: &Inst) -> Address {
        let (array, field, indices) = access.access().expect("an access");
        let ty = self.old.values.array(array);
        let mut parts = self.parts(array);
        if ty.growth != Growth::None {
            let index = self.scalar(indices[0]);
            parts[1] = self.grown(parts[1], index);
        }
        let field = &ty.fields[field];
        let apart = self.spacing_of_lanes(array);
        let is_interleaved = apart.is_none()
            && self.lanes.as_ref().is_some_and(|lanes| lanes.shapes.is_private(array));
        let spread = if is_interleaved { self.width() as usize } else { 1 };

        let mut strides: Vec<Value> =
            field.inner.iter().rev().map(|axis| self.builder.index(axis.stride * spread)).collect();
        let mut stride = self.builder.index(ty.element_bytes * spread);
        for &extent in parts[2 + ty.rank..].iter().rev() {
            strides.push(stride);
            stride = self.builder.mul(stride, extent);
        }

        // One step for each axis, so that those that an inner loop does not change can be hoisted.
        let field_offset = self.builder.index(field.offset * spread);
        let mut pointer = self.offset(parts[1], field_offset);
        let (mut terms, mut scalar_terms) = (Vec::new(), Vec::new());
        for (mut index, stride) in indices.iter().copied().zip(strides.into_iter().rev()) {
            // The start of the domain can be taken off the pointer once and for all.
            if let Some((Op::Binary(BinaryOp::Sub, _), &[a, start])) = self.definitions.op(index)
                && self.task.is_some()
                && self.old.body.params.contains(&start)
            {
                let start = self.scalar(start);
                let negated = self.builder.unary(UnaryOp::Neg, stride);
                scalar_terms.push((start, negated));
                index = a;
            }
            terms.push((index, stride));
            if self.shape(index) != Shape::Varying {
                scalar_terms.push((self.scalar(index), stride));
            }
        }
        scalar_terms.sort_by_key(|&(index, _)| (self.builder.depth_of(index), index));
        for (number, &(index, stride)) in scalar_terms.iter().enumerate() {
            // LLVM would spend long on other ways to write the sum of all the terms.
            if number > 0 && number + 1 == scalar_terms.len() {
                pointer = self.machine(MachineOp::Opaque, &[pointer], Type::Pointer);
            }
            let bytes = self.builder.mul(index, stride);
            pointer = self.offset(pointer, bytes);
        }
        match &self.lanes {
            Some(lanes) if lanes.shapes.is_contiguous(access) => {
                return Address::Contiguous(pointer);
            }
            Some(lanes) if !lanes.shapes.is_one_place(access) => {}
            _ => return Address::Single(pointer),
        }

        let iota = self.iota(Scalar::U64);
        let mut offsets = match apart {
            Some(apart) => {
                let apart = self.splat(apart);
                self.builder.mul(iota, apart)
            }
            None if is_interleaved => {
                self.builder.binary_with(BinaryOp::Mul, iota, field.scalar.bytes() as i128)
            }
            None => self.builder.number_like(iota, 0),
        };
        let mut spacing = apart.or_else(|| (!is_interleaved).then(|| self.builder.index(0)));
        for (index, stride) in terms {
            let steps = match self.shape(index) {
                Shape::Uniform => continue,
                Shape::Linear(step) => {
                    let bytes = self.builder.binary_with(BinaryOp::Mul, stride, step.into());
                    spacing = spacing.map(|spacing| self.builder.add(spacing, bytes));
                    self.builder.binary_with(BinaryOp::Mul, iota, step.into())
                }
                Shape::Varying => {
                    spacing = None;
                    self.vector(index)
                }
            };
            let stride = self.splat(stride);
            let bytes = self.builder.mul(steps, stride);
            offsets = self.builder.add(offsets, bytes);
        }
        Address::Scattered(pointer, offsets, spacing)
    }

    pub(super) fn read_kind(&self, array: Value) -> ReadKind {
        match &self.task {
            None => ReadKind::Private,
            Some(task) if task.written.contains(&array) => ReadKind::Racy,
            Some(_) => ReadKind::Constant,
        }
    }

    pub(super) fn load(&mut self, inst: &Inst) {
        let address = self.address(inst);
        let kind = self.read_kind(inst.args[0]);
        let scalar = self.old.values.scalar(inst.results[0]);
        self.prefetch(inst, address);
        let value = self.for_lanes_of(inst, address, |this| this.read(address, kind, scalar));
        self.bind(&inst.results, &[value]);
    }

    /// A lane that is not alive still has its own part of a private array, so it needs no mask there.
    fn for_lanes_of<R>(
        &mut self,
        access: &Inst,
        address: Address,
        build: impl FnOnce(&mut Self) -> R,
    ) -> R {
        let is_own = |lanes: &&mut Lanes| {
            lanes.shapes.is_private(access.args[0])
                && !lanes.mask.may_be_empty
                && matches!(address, Address::Contiguous(_))
        };
        let alive = self.lanes.as_mut().filter(is_own).and_then(|lanes| lanes.alive.take());
        let result = build(self);
        if alive.is_some() {
            self.vector_state().alive = alive;
        }
        result
    }

    pub(super) fn store(&mut self, inst: &Inst) {
        let address = self.address(inst);
        let value = self.natural(inst.written_value());
        if !self.stream(inst, address, value) {
            self.prefetch(inst, address);
            self.for_lanes_of(inst, address, |this| this.write(address, value));
        }
    }

    /// A scalar from a `Single` address, else a vector.
    pub(super) fn read(&mut self, address: Address, kind: ReadKind, scalar: Scalar) -> Value {
        let stored = if scalar == Scalar::Bool { Scalar::U8 } else { scalar };
        let ty = self.vector_type(stored);
        let value = match address {
            Address::Single(pointer) => {
                let is_wanted = self.any_active_if_in_doubt();
                self.only_if(is_wanted, &[stored.into()], |this| {
                    vec![this.machine(MachineOp::Read(kind), &[pointer], stored.into())]
                })[0]
            }
            // A masked load of wide lanes is about as cheap as asking whether all lanes run.
            Address::Contiguous(pointer)
                if (stored.bits() >= 32 && self.is_remainder() || self.masks_always())
                    && let Some(mask) = self.active() =>
            {
                self.machine(MachineOp::Read(kind), &[pointer, mask], ty)
            }
            Address::Contiguous(pointer) => {
                self.masked(MachineOp::Read(kind), &[pointer], &[ty], None)[0]
            }
            Address::Scattered(pointer, offsets, spacing) => {
                self.masked(MachineOp::Gather(kind), &[pointer, offsets], &[ty], spacing)[0]
            }
        };
        if scalar == Scalar::Bool {
            self.builder.compare_with(CompareOp::Ne, value, 0)
        } else {
            value
        }
    }

    pub(super) fn write(&mut self, address: Address, mut value: Value) {
        if self.builder.values.scalar(value) == Scalar::Bool {
            value = self.builder.cast(value, Scalar::U8);
        }
        let (op, mut args) = match (address, self.builder.values.ty(value)) {
            (Address::Single(pointer), Type::Scalar(_)) => {
                let is_wanted = self.any_active_if_in_doubt();
                return self.when(is_wanted, |this| {
                    this.builder.effect(Op::Machine(MachineOp::Write), &[pointer, value])
                });
            }
            (Address::Single(pointer), _) => (
                MachineOp::Scatter,
                vec![pointer, self.builder.zero(&self.vector_type(Scalar::U64))],
            ),
            (Address::Contiguous(pointer), _) => (MachineOp::Write, vec![pointer]),
            (Address::Scattered(pointer, offsets, _), _) => {
                (MachineOp::Scatter, vec![pointer, offsets])
            }
        };
        args.push(self.splat(value));
        if op == MachineOp::Write && self.masks_always() {
            args.extend(self.active());
            return self.builder.effect(Op::Machine(op), &args);
        }
        self.masked(
            op,
            &args,
            &[],
            if let Address::Scattered(.., spacing) = address { spacing } else { None },
        );
    }

    /// Whether some lanes are likely to be idle, on a machine where a mask costs nothing.
    fn masks_always(&self) -> bool {
        self.isa().has_mask_registers() && (self.is_remainder() || self.mask().lanes.is_some())
    }

    /// A `Gather` or a `Scatter` of all lanes, as scalar accesses `spacing` apart.
    fn strided(
        &mut self,
        op: &MachineOp,
        args: &[Value],
        results: &[Type],
        spacing: Value,
    ) -> Vec<Value> {
        let mut pointer = args[0];
        let mut read = Vec::new();
        for lane in 0..self.width() {
            if let &MachineOp::Gather(kind) = op {
                read.push(self.machine(
                    MachineOp::Read(kind),
                    &[pointer],
                    results[0].scalar().expect("a vector").into(),
                ));
            } else {
                let lane = self.lane_number(lane);
                let value = self.extract(args[2], lane);
                self.builder.effect(Op::Machine(MachineOp::Write), &[pointer, value]);
            }
            pointer = self.offset(pointer, spacing);
        }
        results.iter().map(|ty| self.machine(MachineOp::Pack, &read, ty.clone())).collect()
    }

    /// Few machines have cheap masked memory operations, and most often all lanes run.
    fn masked(
        &mut self,
        op: MachineOp,
        args: &[Value],
        results: &[Type],
        spacing: Option<Value>,
    ) -> Vec<Value> {
        let whole = |this: &mut Self| match spacing {
            Some(spacing) => this.strided(&op, args, results, spacing),
            None => this.builder.emit(Op::Machine(op.clone()), args, results).to_vec(),
        };
        let partial = |this: &mut Self| {
            if this.mask().lanes.is_none() {
                this.cold();
            }
            let mask = this.active().expect("some lanes may be idle");
            this.builder.emit(Op::Machine(op.clone()), &[args, &[mask]].concat(), results).to_vec()
        };
        match self.all_active() {
            Some(all) => self.choose(all, whole, partial).to_vec(),
            None => whole(self),
        }
    }
}
