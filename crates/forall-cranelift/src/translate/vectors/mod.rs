//! A vector of any length lies in 128-bit registers, which is all that Cranelift has.
//!
//! The modules use only instructions that Cranelift has for both x86-64 and AArch64, and else go
//! lane by lane.

mod arithmetic;
mod casts;
mod masks;
mod memory;
mod shuffles;

use cranelift_codegen::ir::{self, Endianness, InstBuilder, MemFlagsData};
use forall_ir::{Constant, Inst, MachineOp, Op, Scalar, Type, Value};

use super::{Translator, scalar_type};

const REGISTER_BYTES: u32 = 16;

#[derive(Clone)]
pub struct Vector {
    /// Of a mask, an integer of any width, with all bits set or none.
    lane: ir::Type,
    lanes: u32,
    /// The lanes that the last one has to spare hold anything. A 128-bit lane is a scalar.
    parts: Vec<ir::Value>,
}

fn lanes_in_register(lane: ir::Type) -> u32 {
    REGISTER_BYTES / lane.bytes()
}

fn register_type(lane: ir::Type) -> ir::Type {
    lane.by(lanes_in_register(lane)).expect("a power of two")
}

fn part_count(lane: ir::Type, lanes: u32) -> usize {
    lanes.div_ceil(lanes_in_register(lane)) as usize
}

/// A mask has this one where nothing suggests another, and from block to block.
fn usual_lane(scalar: Scalar, lanes: u32) -> ir::Type {
    match scalar {
        Scalar::Bool if lanes <= 2 => ir::types::I64,
        Scalar::Bool => ir::types::I32,
        _ => scalar_type(scalar),
    }
}

pub fn part_types(scalar: Scalar, lanes: u32) -> Vec<ir::Type> {
    let lane = usual_lane(scalar, lanes);
    vec![register_type(lane); part_count(lane, lanes)]
}

impl Translator<'_> {
    /// For an instruction that takes or gives a vector. Returns the parts of its result.
    pub(super) fn on_vectors(&mut self, inst: &Inst) -> Vec<ir::Value> {
        let values = &self.function.values;
        let Op::Machine(op) = &inst.op else {
            return self.vector_arithmetic(inst).parts;
        };
        let result = inst.results.first().map(|&result| values.ty(result));
        let (scalar, lanes) = (result.and_then(Type::scalar), result.map_or(0, Type::lanes));
        match (op, &inst.args[..], scalar) {
            (MachineOp::Splat | MachineOp::Pack, args, Some(scalar)) => {
                let args = self.operands(args);
                match args[..] {
                    [only] => self.splat_of(scalar, only, lanes).parts,
                    _ => self.pack(scalar, &args).parts,
                }
            }
            (MachineOp::Iota, [], Some(scalar)) => self.iota(scalar, lanes).parts,
            (MachineOp::Extract, &[vector, lane], _) => vec![self.extract(vector, lane)],
            (MachineOp::Shuffle(picks), sources, _) => self.shuffle(sources, picks).parts,
            (MachineOp::Any, &[mask], _) => vec![self.any(mask)],
            (MachineOp::All, &[mask], _) => vec![self.all(mask)],
            (MachineOp::LaneBits, &[mask], _) => vec![self.lane_bits(mask)],
            (MachineOp::Opaque, &[vector], _) => self.vector(vector).parts,
            (MachineOp::Read(_), &[pointer, ref mask @ ..], Some(scalar)) => {
                self.read(pointer, None, mask.first(), scalar, lanes).parts
            }
            (MachineOp::Gather(_), &[pointer, offsets, ref mask @ ..], Some(scalar)) => {
                self.read(pointer, Some(offsets), mask.first(), scalar, lanes).parts
            }
            // Cranelift has no store that goes past the caches.
            (MachineOp::Write | MachineOp::Stream, &[pointer, vector, ref mask @ ..], _) => {
                self.write(pointer, None, mask.first(), vector);
                Vec::new()
            }
            (MachineOp::Scatter, &[pointer, offsets, vector, ref mask @ ..], _) => {
                self.write(pointer, Some(offsets), mask.first(), vector);
                Vec::new()
            }
            _ => unreachable!("a plan for Cranelift has no `{}` of vectors", inst.op),
        }
    }

    /// In the types that `part_types` gives.
    pub(super) fn usual_parts(&mut self, value: Value) -> Vec<ir::Value> {
        match *self.function.values.ty(value) {
            Type::Vector(Scalar::Bool, lanes) => {
                self.mask(value, usual_lane(Scalar::Bool, lanes)).parts
            }
            _ => self.vector(value).parts,
        }
    }

    pub(super) fn constant_parts(&mut self, constant: Constant, lanes: u32) -> Vec<ir::Value> {
        self.constant_vector(constant, lanes).parts
    }

    fn constant_vector(&mut self, constant: Constant, lanes: u32) -> Vector {
        match constant.scalar() {
            Scalar::Bool => {
                self.constant_mask(constant.is_true(), usual_lane(Scalar::Bool, lanes), lanes)
            }
            _ => {
                let scalar = self.constant(constant);
                self.splat(scalar, lanes)
            }
        }
    }

    fn vector(&mut self, value: Value) -> Vector {
        let lanes = self.function.values.ty(value).lanes();
        if let Some(constant) = self.function.values.constant(value) {
            return self.constant_vector(constant, lanes);
        }
        self.joined(self.values[value.index()].clone(), lanes)
    }

    fn joined(&self, parts: Vec<ir::Value>, lanes: u32) -> Vector {
        Vector { lane: self.type_of(parts[0]).lane_type(), lanes, parts }
    }

    /// Applies `build` to the first parts of all `vectors`, then to the second, and so on.
    fn each_part<const N: usize>(
        &mut self,
        vectors: [&Vector; N],
        mut build: impl FnMut(&mut Self, [ir::Value; N]) -> ir::Value,
    ) -> Vector {
        let parts = (0..vectors[0].parts.len())
            .map(|number| build(self, vectors.map(|vector| vector.parts[number])))
            .collect();
        self.joined(parts, vectors[0].lanes)
    }

    /// The same bits, as lanes of another type.
    fn reinterpreted(&mut self, part: ir::Value, lane: ir::Type) -> ir::Value {
        let (ty, order) = (register_type(lane), Endianness::Little);
        if self.type_of(part) == ty {
            return part;
        }
        self.ins().bitcast(ty, MemFlagsData::new().with_endianness(order), part)
    }

    fn splat(&mut self, scalar: ir::Value, lanes: u32) -> Vector {
        let lane = self.type_of(scalar);
        let part = match register_type(lane) {
            ty if ty.is_vector() => self.ins().splat(ty, scalar),
            _ => scalar,
        };
        Vector { lane, lanes, parts: vec![part; part_count(lane, lanes)] }
    }

    fn splat_of(&mut self, scalar: Scalar, value: ir::Value, lanes: u32) -> Vector {
        let lane = self.as_lane(scalar, value, lanes);
        self.splat(lane, lanes)
    }

    /// A `bool` becomes a lane of a mask.
    fn as_lane(&mut self, scalar: Scalar, value: ir::Value, lanes: u32) -> ir::Value {
        if scalar != Scalar::Bool {
            return value;
        }
        let wide = self.ins().uextend(usual_lane(scalar, lanes), value);
        self.ins().ineg(wide)
    }

    fn pack(&mut self, scalar: Scalar, values: &[ir::Value]) -> Vector {
        let lanes = values.len() as u32;
        let lane = usual_lane(scalar, lanes);
        let parts = values.chunks(lanes_in_register(lane) as usize).map(|chunk| {
            let mut part = self.splat_of(scalar, chunk[0], lanes).parts[0];
            for (number, &value) in (1..).zip(&chunk[1..]) {
                let value = self.as_lane(scalar, value, lanes);
                part = self.ins().insertlane(part, value, number);
            }
            part
        });
        Vector { lane, lanes, parts: parts.collect() }
    }

    fn iota(&mut self, scalar: Scalar, lanes: u32) -> Vector {
        let lane = scalar_type(scalar);
        let each = lanes_in_register(lane);
        let parts = (0..lanes).step_by(each as usize).map(|first| {
            if each == 1 {
                return self.number(scalar, first.into());
            }
            let bytes = (first..first + each).flat_map(|number| {
                u64::from(number).to_le_bytes().into_iter().take(scalar.bytes())
            });
            let constant = self.builder.func.dfg.constants.insert(bytes.collect());
            self.ins().vconst(register_type(lane), constant)
        });
        Vector { lane, lanes, parts: parts.collect() }
    }

    fn lane_of(&mut self, vector: &Vector, number: u32) -> ir::Value {
        let each = lanes_in_register(vector.lane);
        let part = vector.parts[(number / each) as usize];
        if each == 1 { part } else { self.ins().extractlane(part, (number % each) as u8) }
    }

    /// One lane as a scalar. A scalar is the same in all lanes.
    fn lane(&mut self, value: Value, number: u32) -> ir::Value {
        let values = &self.function.values;
        match (values.constant(value), values.ty(value)) {
            (Some(constant), _) => self.constant(constant),
            (None, &Type::Vector(scalar, _)) => {
                let vector = self.vector(value);
                let lane = self.lane_of(&vector, number);
                self.as_scalar(scalar, lane)
            }
            (None, _) => self.operands(&[value])[0],
        }
    }

    /// A lane of a mask becomes a `bool`.
    fn as_scalar(&mut self, scalar: Scalar, lane: ir::Value) -> ir::Value {
        match scalar {
            Scalar::Bool => self.is_not_zero(lane),
            _ => lane,
        }
    }

    fn is_not_zero(&mut self, integer: ir::Value) -> ir::Value {
        let zero = self.integer_like(integer, 0);
        self.ins().icmp(ir::condcodes::IntCC::NotEqual, integer, zero)
    }

    /// Of the type of an integer of up to 64 bits, or of a register of those.
    fn integer_like(&mut self, like: ir::Value, number: i64) -> ir::Value {
        let ty = self.type_of(like);
        let scalar = self.integer(ty.lane_type(), number);
        if ty.is_vector() { self.ins().splat(ty, scalar) } else { scalar }
    }

    fn integer(&mut self, ty: ir::Type, number: i64) -> ir::Value {
        self.ins().iconst(ty, (number as u64 & u64::MAX >> (64 - ty.bits())) as i64)
    }
}
