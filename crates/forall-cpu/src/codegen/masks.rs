//! Masks as integers with all bits set.
//!
//! LLVM packs a vector of conditions into narrow lanes where it passes from block to block, and then
//! unpacks it again. In a loop that takes longer than the arithmetic. So loops carry their masks in a
//! wide form, which LLVM cannot see through, and what is made of such a mask is wide too.

use forall_ir::{BinaryOp, CompareOp, Constant, MachineOp, Scalar, Type, Value};
use rustc_hash::FxHashMap;

use super::Codegen;

pub struct WideMasks {
    /// As wide as a lane of the machine's vectors in this loop.
    float: Scalar,
    native_lanes: u32,
    /// The wide form of each mask that has one.
    bits: FxHashMap<Value, Value>,
}

impl WideMasks {
    pub fn new(vector_bits: u32, native_lanes: u32) -> Self {
        let float = if native_lanes * 32 == vector_bits { Scalar::F32 } else { Scalar::F64 };
        Self { float, native_lanes, bits: FxHashMap::default() }
    }
}

impl Codegen<'_> {
    fn wide_masks(&mut self) -> Option<&mut WideMasks> {
        self.lanes.as_mut()?.wide_masks.as_mut()
    }

    fn known_bits(&mut self, mask: Value) -> Option<Value> {
        self.wide_masks()?.bits.get(&mask).copied()
    }

    /// The form in which a loop carries a value. Only a mask has another.
    pub(super) fn carried(&mut self, value: Value) -> Value {
        let is_mask = matches!(self.builder.values.ty(value), Type::Vector(Scalar::Bool, _));
        let Some(float) = self.wide_masks().filter(|_| is_mask).map(|masks| masks.float) else {
            return value;
        };
        self.known_bits(value).unwrap_or_else(|| {
            let integer = if float == Scalar::F32 { Scalar::I32 } else { Scalar::I64 };
            let [ones, zeros] = [-1, 0].map(|bits| {
                self.builder.values.intern(self.vector_type(integer), Constant::of(integer, bits))
            });
            let bits = self.builder.select(value, ones, zeros);
            let floats = self.builder.bitcast(bits, float);
            let floats = self.machine(MachineOp::Opaque, &[floats], self.vector_type(float));
            self.builder.bitcast(floats, integer)
        })
    }

    /// The value of type `ty` whose `carried` form this is.
    pub(super) fn uncarried(&mut self, value: Value, ty: &Type) -> Value {
        if self.builder.values.ty(value) == ty {
            return value;
        }
        let mask = self.builder.compare_with(CompareOp::Lt, value, 0);
        self.wide_masks().expect("it is a wide mask").bits.insert(mask, value);
        mask
    }

    pub(super) fn both(&mut self, a: Option<Value>, b: Value) -> Value {
        let Some(a) = a else {
            return b;
        };
        if self.known_bits(a).is_none() {
            return self.builder.binary(BinaryOp::And, a, b);
        }
        let (x, y) = (self.carried(a), self.carried(b));
        let bits = self.builder.binary(BinaryOp::And, x, y);
        self.uncarried(bits, &self.vector_type(Scalar::Bool))
    }

    pub(super) fn any(&mut self, mut mask: Value) -> Value {
        if let Some(bits) = self.known_bits(mask) {
            let native = self.wide_masks().expect("it is a wide mask").native_lanes;
            let folded = self.horizontal(native, BinaryOp::Or, bits);
            mask = self.builder.compare_with(CompareOp::Lt, folded, 0);
        }
        match self.builder.values.ty(mask) {
            Type::Vector(..) => self.machine(MachineOp::Any, &[mask], Type::BOOL),
            _ => mask,
        }
    }
}
