//! Memory, and calls.

use std::sync::Arc;

use cranelift_codegen::ir::{
    AbiParam, InstBuilder, MemFlagsData, Signature, StackSlot, StackSlotData, StackSlotKind, Type,
    Value, types,
};
use forall_ir::{Inst, MachineOp, Op, ReadKind, Scalar};

use super::{Translator, machine_type, scalar_type};
use crate::helpers::{Arithmetic, compare_exchange, evaluate};

/// It promises no alignment, since a packed struct has none.
pub const ACCESS: MemFlagsData = MemFlagsData::new().with_notrap();
const CELL_BYTES: usize = size_of::<u128>();

/// A part of a table. A plain call may borrow that, as a type of any alignment up to this.
#[repr(C, align(64))]
struct Line([u8; 64]);

impl Line {
    fn of(bytes: &[u8]) -> Self {
        let mut line = Self([0; 64]);
        line.0[..bytes.len()].copy_from_slice(bytes);
        line
    }
}

impl Translator<'_> {
    pub(super) fn machine(&mut self, op: &MachineOp, inst: &Inst) -> Option<Value> {
        let args = self.operands(&inst.args);
        let ty = inst.results.first().map(|&result| machine_type(self.function.values.ty(result)));
        Some(match (op, &args[..]) {
            (MachineOp::Offset, &[pointer, bytes]) => self.ins().iadd(pointer, bytes),
            (MachineOp::Opaque | MachineOp::AddressBits, &[value]) => value,
            (&MachineOp::Stack(bytes), []) => {
                let slot = self.stack_slot(bytes);
                self.ins().stack_addr(types::I64, slot, 0)
            }
            (MachineOp::Address(table), []) => {
                let lines: Vec<Line> =
                    table.bytes().chunks(size_of::<Line>()).map(Line::of).collect();
                let address = self.address(lines.as_ptr());
                self.pinned.push(Arc::new(lines));
                address
            }
            (MachineOp::Read(ReadKind::Atomic), &[pointer]) => {
                self.ins().atomic_load(ty?, ACCESS, pointer)
            }
            // Cranelift never repeats a load, so one that races has one value.
            (MachineOp::Read(_), &[pointer]) => self.ins().load(ty?, ACCESS, pointer, 0),
            (MachineOp::Write, &[pointer, value]) => {
                self.ins().store(ACCESS, value, pointer, 0);
                return None;
            }
            (MachineOp::CompareExchange, &[pointer, expected, new]) if ty == Some(types::I128) => {
                self.call_helper(compare_exchange as *const (), pointer, &[expected, new], ty?)
            }
            (MachineOp::CompareExchange, &[pointer, expected, new]) => {
                self.ins().atomic_cas(ACCESS, pointer, expected, new)
            }
            (MachineOp::Extern(name), _) => self.call((self.resolve)(name), &args, ty)?,
            (MachineOp::Return, _) => {
                self.ins().return_(&args);
                let unreachable = self.block_for(&[]);
                self.go_on_in(unreachable);
                return None;
            }
            (MachineOp::Cold, _) => {
                // A function that always fails starts cold, which Cranelift does not allow.
                let block = self.builder.current_block()?;
                if self.builder.func.layout.entry_block() != Some(block) {
                    self.builder.set_cold_block(block);
                }
                return None;
            }
            (MachineOp::Prefetch, _) => return None,
            _ => unreachable!("a plan for Cranelift has no `{}` of scalars", inst.op),
        })
    }

    fn stack_slot(&mut self, bytes: usize) -> StackSlot {
        let bytes = bytes.try_into().expect("large locals are not on the stack");
        let slot = StackSlotData::new(StackSlotKind::ExplicitSlot, bytes, CELL_BYTES.ilog2() as u8);
        self.builder.create_sized_stack_slot(slot)
    }

    /// The address of this many bytes, which all instructions share.
    pub(super) fn cells(&mut self, bytes: u32) -> Value {
        let slot = self.cells.unwrap_or_else(|| self.stack_slot(0));
        self.cells = Some(slot);
        let size = &mut self.builder.func.sized_stack_slots[slot].size;
        *size = bytes.max(*size);
        self.ins().stack_addr(types::I64, slot, 0)
    }

    fn call(&mut self, function: *const (), args: &[Value], result: Option<Type>) -> Option<Value> {
        let func = &self.builder.func;
        let signature = Signature {
            params: args.iter().map(|&arg| AbiParam::new(func.dfg.value_type(arg))).collect(),
            returns: result.map(AbiParam::new).into_iter().collect(),
            call_conv: func.signature.call_conv,
        };
        let signature = self.builder.import_signature(signature);
        let callee = self.address(function);
        let call = self.ins().call_indirect(signature, callee, args);
        self.builder.inst_results(call).first().copied()
    }

    /// Calls `helper(first, cells)`, and reads its result from the first cell.
    fn call_helper(&mut self, helper: *const (), first: Value, args: &[Value], ty: Type) -> Value {
        let cells = self.cells(2 * CELL_BYTES as u32);
        let zero = self.number(Scalar::U128, 0);
        for cell in 0..2 {
            // Rust may read no byte that is not initialized.
            for &value in [zero].iter().chain(args.get(cell)) {
                self.ins().store(ACCESS, value, cells, (cell * CELL_BYTES) as i32);
            }
        }
        self.call(helper, &[first, cells], None);
        self.ins().load(ty, ACCESS, cells, 0)
    }

    pub(super) fn evaluate(
        &mut self,
        op: &Op,
        args: &[Value],
        of: Scalar,
        result: Scalar,
    ) -> Value {
        let arithmetic =
            Arc::new(Arithmetic { op: op.clone(), args: of, count: args.len(), result });
        let address = self.address(Arc::as_ptr(&arithmetic));
        self.pinned.push(arithmetic);
        self.call_helper(evaluate as *const (), address, args, scalar_type(result))
    }
}
