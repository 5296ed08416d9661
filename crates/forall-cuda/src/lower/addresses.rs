//! Where an element lies. A GPU's integers have 32 bits, so wider arithmetic costs several instructions.

use forall_gpu::lowering::Unpacker;
use forall_gpu::{Input, Kernel};
use forall_ir::{BinaryOp, Builder, Inst, MachineOp, Op, Scalar, Terms, Type, Value};

use super::Lowering;

/// A constant that is split off an index moves by less than this many scalars.
const LARGEST_SPLIT: i128 = 1 << 20;
/// An `i32` counts them, with room for the splits of more axes than an array has.
const MOST_NARROW_SCALARS: u64 = (1 << 31) - (64 << 20);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Indices {
    Narrow,
    Wide,
}

impl Indices {
    /// The narrowest that reach every element of these arrays.
    pub fn reaching(kernel: &Kernel, inputs: &[Input]) -> Self {
        let is_large = |(&param, input): (&Value, &Input)| {
            let Input::Array { remote: Some(_), extents, .. } = input else { return false };
            let array = kernel.function.values.array(param);
            let smallest = array.fields.iter().map(|field| field.scalar.bytes()).min().unwrap_or(1);
            extents
                .iter()
                .copied()
                .fold((array.element_bytes / smallest) as u64, u64::saturating_mul)
                > MOST_NARROW_SCALARS
        };
        if kernel.function.body.params.iter().zip(inputs).any(is_large) {
            Self::Wide
        } else {
            Self::Narrow
        }
    }
}

pub fn offset(builder: &mut Builder, pointer: Value, bytes: Value) -> Value {
    builder.value(Op::Machine(MachineOp::Offset), &[pointer, bytes], Type::Pointer)
}

/// Of the result of a `Part`.
pub fn part(unpacker: &mut Unpacker, inst: &Inst) -> Value {
    let (whole, index) = (unpacker.handle(inst.args[0]), unpacker.values(&inst.args[1..])[0]);
    let (element_bytes, builder) =
        (unpacker.old.values.array(inst.args[0]).element_bytes, &mut unpacker.builder);
    let first = builder.binary_with(BinaryOp::Mul, index, element_bytes as i128);
    let bytes = whole.extents[1..].iter().fold(first, |bytes, &extent| builder.mul(bytes, extent));
    offset(builder, whole.place[0], bytes)
}

impl Lowering<'_, '_> {
    /// The indices are in bounds, so their low bits are all that counts in a small array.
    pub(super) fn address(
        &self,
        unpacker: &mut Unpacker,
        array: Value,
        field: usize,
        at: &[Value],
    ) -> Value {
        let (ty, handle) = (unpacker.old.values.array(array), unpacker.handle(array));
        let (field, builder) = (&ty.fields[field], &mut unpacker.builder);
        let unit = field.scalar.bytes();
        let mut strides: Vec<Value> =
            field.inner.iter().rev().map(|axis| builder.index(axis.stride / unit)).collect();
        let mut stride = builder.index(ty.element_bytes / unit);
        for &extent in handle.extents.iter().rev() {
            strides.push(stride);
            stride = builder.mul(stride, extent);
        }

        let (mut narrow, mut wide, mut split) = (builder.zero(&Scalar::I32.into()), Vec::new(), 0);
        for (&index, stride) in at.iter().zip(strides.into_iter().rev()) {
            let form = self.affine.form(index);
            // LLVM steps a pointer through a serial loop only if nothing can wrap on the way.
            let steps = form.keys().any(|atom| self.affine.definitions.index_range(atom).is_some());
            if steps || self.indices == Indices::Wide {
                wide.push((unpacker.values(&[index])[0], stride));
                continue;
            }
            let atoms = unpacker.values(&form.keys().collect::<Vec<_>>());
            let terms = Terms::new(&mut unpacker.builder);
            // A constant goes into the instruction, so neighbours share their address.
            let moved = terms
                .of(stride)
                .constant()
                .and_then(|stride| stride.as_i128().checked_mul(form.constant));
            let moved = moved.filter(|moved| moved.abs() < LARGEST_SPLIT);
            let rest = terms.number(Scalar::I32, if moved.is_some() { 0 } else { form.constant });
            let index = atoms
                .into_iter()
                .zip(form.terms())
                .fold(rest, |sum, (atom, term)| sum + terms.of(atom).cast(Scalar::I32) * term.1);
            narrow = (terms.of(narrow) + index * terms.of(stride).cast(Scalar::I32)).value;
            split += moved.unwrap_or(0);
        }

        let terms = Terms::new(&mut unpacker.builder);
        let scalars = std::iter::once(terms.of(narrow).cast(Scalar::U64))
            .chain(wide.into_iter().map(|(index, stride)| terms.of(index) * terms.of(stride)));
        let fixed = terms.number(Scalar::U64, split * unit as i128 + field.offset as i128);
        scalars
            .map(|scalars| scalars * unit as i128)
            .chain([fixed])
            .fold(handle.place[0], |pointer, bytes| {
                terms.with(|builder| offset(builder, pointer, bytes.value))
            })
    }
}
