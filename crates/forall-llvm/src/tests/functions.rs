//! Machine-level functions that between them have all that LLVM could turn into a call.

use std::sync::Arc;

use forall_ir::Scalar::{F32, F64, I8, I16, I32, I64, I128, U8, U16, U32, U64, U128};
use forall_ir::{
    BinaryOp, Builder, CompareOp, Function, HalfFormat, HalfOp, MachineOp, Mode, Op, ReadKind,
    Scalar, Shared, Table, Type, UnaryOp, Value,
};

pub const NUMBERS: [Scalar; 12] = [I8, I16, I32, I64, I128, U8, U16, U32, U64, U128, F32, F64];

/// Each argument and each result has this many bytes, with its lanes at the start.
pub const SLOT_BYTES: usize = 64;

/// The bytes of `large_frame`, which are many pages on every system.
pub const FRAME_BYTES: usize = 128 << 10;

pub const CALLBACK: &str = "forall_test_callback";

pub struct Operation {
    pub op: Op,
    pub arity: usize,
    pub result: Scalar,
}

/// All arithmetic whose arguments have this type.
pub fn operations_on(scalar: Scalar) -> Vec<Operation> {
    use BinaryOp::{Add, And, Div, Max, Min, Mul, Or, Rem, Shl, Shr, Sub, Xor};
    use UnaryOp::*;

    let mut all = Vec::new();
    let mut add = |op, arity, result| all.push(Operation { op, arity, result });
    let mut binary = vec![Add, Sub, Mul, Div, Rem, Min, Max];
    let unary = if scalar.is_float() {
        add(Op::MulAdd, 3, scalar);
        vec![Neg, Abs, Sqrt, Floor, Ceil, Trunc, Round, RoundTiesEven]
    } else {
        binary.extend([And, Or, Xor, Shl, Shr]);
        for op in [Add, Sub, Mul] {
            add(Op::Overflows(op), 2, Scalar::Bool);
        }
        let swap = (scalar.bits() > 8).then_some(SwapBytes);
        [Neg, Not, CountOnes, LeadingZeros, TrailingZeros, ReverseBits]
            .into_iter()
            .chain(swap)
            .collect()
    };
    unary.into_iter().for_each(|op| add(Op::Unary(op), 1, scalar));
    binary.into_iter().for_each(|op| add(Op::Binary(op, Mode::Plain), 2, scalar));
    for op in [CompareOp::Eq, CompareOp::Ne, CompareOp::Lt, CompareOp::Le] {
        add(Op::Compare(op), 2, Scalar::Bool);
    }
    NUMBERS.into_iter().for_each(|to| add(Op::Cast, 1, to));
    all
}

fn machine(builder: &mut Builder, op: MachineOp, args: &[Value], result: Type) -> Value {
    builder.value(Op::Machine(op), args, result)
}

fn slot(builder: &mut Builder, base: Value, number: usize) -> Value {
    let bytes = builder.index(number * SLOT_BYTES);
    machine(builder, MachineOp::Offset, &[base, bytes], Type::Pointer)
}

fn read(builder: &mut Builder, base: Value, number: usize, ty: Type) -> Value {
    let pointer = slot(builder, base, number);
    machine(builder, MachineOp::Read(ReadKind::Private), &[pointer], ty)
}

fn write(builder: &mut Builder, base: Value, number: usize, value: Value) {
    let pointer = slot(builder, base, number);
    builder.effect(Op::Machine(MachineOp::Write), &[pointer, value]);
}

/// `(arguments, results)`, as pointers.
fn function(build: impl FnOnce(&mut Builder, Value, Value)) -> Function {
    let mut builder = Builder::new(Arc::default());
    let [arguments, results] = [(); 2].map(|()| builder.param(Type::Pointer));
    build(&mut builder, arguments, results);
    builder.finish(&[])
}

/// Takes three arguments, and gives the result of each of `operations_on`, with a byte for a `bool`.
pub fn arithmetic(scalar: Scalar, lanes: u32) -> Function {
    function(|builder, arguments, results| {
        let args =
            [0, 1, 2].map(|at| read(builder, arguments, at, Type::with_lanes(scalar, lanes)));
        for (at, Operation { op, arity, result }) in operations_on(scalar).into_iter().enumerate() {
            let value = builder.value(op, &args[..arity], Type::with_lanes(result, lanes));
            let value = if result == Scalar::Bool { builder.cast(value, U8) } else { value };
            write(builder, results, at, value);
        }
    })
}

/// Only for a machine that has these conversions.
pub fn halves(lanes: u32) -> Function {
    function(|builder, arguments, results| {
        for (at, op) in [HalfOp::Widen, HalfOp::Narrow].into_iter().enumerate() {
            let op = op(HalfFormat::F16);
            let argument = read(builder, arguments, at, Type::with_lanes(op.signature()[0], lanes));
            let value = builder.half(op, argument);
            write(builder, results, at, value);
        }
    })
}

/// Atomics of each width.
pub fn atomics() -> Function {
    function(|builder, arguments, results| {
        for (at, scalar) in [U8, I16, U32, I64, U128].into_iter().enumerate() {
            let place = slot(builder, results, at);
            let new = read(builder, arguments, at, scalar.into());
            let mut old =
                machine(builder, MachineOp::Read(ReadKind::Atomic), &[place], scalar.into());
            old = machine(builder, MachineOp::CompareExchange, &[place, old, new], scalar.into());
            for op in [BinaryOp::Add, BinaryOp::Max, BinaryOp::Xor] {
                old = machine(builder, MachineOp::Update(op), &[place, old], scalar.into());
            }
        }
    })
}

/// A loop that clears, one that fills and one that copies, which some of LLVM's passes would make calls.
pub fn fills() -> Function {
    function(|builder, arguments, results| {
        let len = read(builder, arguments, 0, Type::INDEX);
        let table = Shared::new(Table::of(&[7; 4096]));
        let table = machine(builder, MachineOp::Address(table), &[], Type::Pointer);
        for fill in [Some(0), Some(0x0102_0304), None] {
            builder.serial_nest(&[], &[len], &mut |builder, at| {
                let bytes = builder.binary_with(BinaryOp::Mul, at[0], 8);
                let [from, to] = [table, results]
                    .map(|base| machine(builder, MachineOp::Offset, &[base, bytes], Type::Pointer));
                let value = match fill {
                    Some(word) => builder.index(word),
                    None => read(builder, from, 0, Type::INDEX),
                };
                write(builder, to, 0, value);
            });
        }
    })
}

/// Lends `FRAME_BYTES` of its stack to `CALLBACK`, and adds the last 16 floats there to its argument.
pub fn large_frame() -> Function {
    function(|builder, arguments, results| {
        let vector = Type::Vector(F32, 16);
        let frame = machine(builder, MachineOp::Stack(FRAME_BYTES), &[], Type::Pointer);
        // It lives across the call.
        let term = read(builder, arguments, 0, vector.clone());
        builder.effect(Op::Machine(MachineOp::Extern(CALLBACK)), &[frame]);
        let last = read(builder, frame, FRAME_BYTES / SLOT_BYTES - 1, vector);
        let sum = builder.add(last, term);
        write(builder, results, 0, sum);
    })
}
