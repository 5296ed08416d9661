//! Emits the address of an array element.
//!
//! A GPU's integer units have 32 bits, so 64-bit arithmetic costs several instructions. Offsets are
//! computed in 32 bits where possible, and constant terms are split off, so that neighbouring
//! accesses share a base address:
//!
//! ```text
//! x[i + 1]        =>    (x + 4 * (i as i32 as u64)) + 4
//! x[i + 1, j]     =>    (x + 4 * ((i * width + j) as i32 as u64)) + 4 * width
//! ```
//!
//! This is legal because the access is in bounds, and because the host uses this version only when
//! every array has few enough scalars for an `i32` (see `Indices::reaching`).

use forall_gpu::lowering::Unpacker;
use forall_gpu::{Input, Kernel};
use forall_ir::analysis::Linear;
use forall_ir::{BinaryOp, Builder, Inst, MachineOp, Op, Scalar, Terms, Type, Value};

use super::{Lowering, assembly};

/// A constant is split off an index only if it moves the address by fewer scalars than this.
const LARGEST_SPLIT: i128 = 1 << 20;
/// The same in rows, for an axis whose stride is not constant.
const MOST_SPLIT_ROWS: u64 = 8;
/// The most scalars in an array with 32-bit offsets. The rows that may be split off count too. It leaves room in an
/// `i32` for the constants split off 64 axes.
const MOST_NARROW_SCALARS: u64 = (1 << 31) - (64 << 20);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Indices {
    Narrow,
    Wide,
}

impl Indices {
    /// The narrowest index width that reaches every element of the arrays in `inputs`.
    pub fn reaching(kernel: &Kernel, inputs: &[Input]) -> Self {
        let is_large = |(&param, input): (&Value, &Input)| {
            let Input::Array { remote: Some(_), extents, .. } = input else { return false };
            let array = kernel.function.values.array(param);
            // Most arrays are far from the limit, whatever their fields.
            let bytes = extents.iter().fold(array.element_bytes as u64, |bytes, &extent| {
                bytes.saturating_mul(extent.max(1))
            });
            if bytes.saturating_mul(1 + MOST_SPLIT_ROWS * extents.len() as u64)
                <= MOST_NARROW_SCALARS
            {
                return false;
            }
            let smallest = array.fields.iter().map(|field| field.scalar.bytes()).min().unwrap_or(1);
            let (mut stride, mut split) = ((array.element_bytes / smallest) as u64, 0_u64);
            for (k, &extent) in extents.iter().rev().enumerate() {
                split = split.saturating_add(stride.saturating_mul(if k > 0 {
                    MOST_SPLIT_ROWS
                } else {
                    0
                }));
                stride = stride.saturating_mul(extent);
            }
            stride.saturating_add(split) > MOST_NARROW_SCALARS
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

/// Emits the address of the result of a `Part`, which is one row of a scratch array.
pub fn part(unpacker: &mut Unpacker, inst: &Inst) -> Value {
    let whole = unpacker.handle(inst.args[0]);
    let index = unpacker.values(&inst.args[1..])[0];
    let element_bytes = unpacker.old.values.array(inst.args[0]).element_bytes;
    let builder = &mut unpacker.builder;
    let first = builder.binary_with(BinaryOp::Mul, index, element_bytes as i128);
    let bytes = whole.extents[1..].iter().fold(first, |bytes, &extent| builder.mul(bytes, extent));
    offset(builder, whole.place[0], bytes)
}

impl Lowering<'_, '_> {
    /// A form that has the low 32 bits of an index, and looks through the widening of such an integer.
    pub(super) fn low_form(&self, index: Value) -> Linear<Value> {
        let (values, form) = (&self.kernel.function.values, self.affine.form(index));
        let of_atom = |atom: Value| match self.affine.definitions.op(atom) {
            Some((Op::Cast, &[narrow]))
                if matches!(values.scalar(narrow), Scalar::I32 | Scalar::U32) =>
            {
                Some(self.low_form(narrow))
            }
            _ => Some(Linear::term(atom)),
        };
        let mut form = form.substitute(of_atom).unwrap_or(form);
        form.constant = (form.constant as i32).into();
        form
    }

    /// Emits the address of `field` at the indices `at`. They are in bounds, so in a small array
    /// only their low 32 bits matter.
    pub(super) fn address(
        &self,
        unpacker: &mut Unpacker,
        array: Value,
        field: usize,
        at: &[Value],
    ) -> Value {
        let ty = unpacker.old.values.array(array);
        let handle = unpacker.handle(array);
        let field = &ty.fields[field];
        let builder = &mut unpacker.builder;
        let unit = field.scalar.bytes();
        let mut strides: Vec<Value> =
            field.inner.iter().rev().map(|axis| builder.index(axis.stride / unit)).collect();
        let mut stride = builder.index(ty.element_bytes / unit);
        for &extent in handle.extents.iter().rev() {
            strides.push(stride);
            stride = builder.mul(stride, extent);
        }

        let mut narrow = builder.zero(&Scalar::I32.into());
        let mut wide = Vec::new();
        let (mut split, mut rows) = (0, Vec::new());
        for (&index, stride) in at.iter().zip(strides.into_iter().rev()) {
            if self.indices == Indices::Wide {
                wide.push((unpacker.values(&[index])[0], stride));
                continue;
            }
            let form = self.low_form(index);
            let atoms = unpacker.values(&form.keys().collect::<Vec<_>>());
            let terms = Terms::new(&mut unpacker.builder);
            // A constant offset becomes the instruction's immediate, so neighbouring accesses share
            // a register.
            let moved = terms
                .of(stride)
                .constant()
                .and_then(|stride| stride.as_i128().checked_mul(form.constant));
            let moved = moved.filter(|moved| moved.abs() < LARGEST_SPLIT);
            // Some rows further on takes one multiply-add, from the address that those accesses share.
            let has_rows = terms.of(stride).constant().is_none()
                && form.constant.unsigned_abs() <= MOST_SPLIT_ROWS.into();
            rows.extend((has_rows && form.constant != 0).then_some((stride, form.constant)));
            let rest = terms
                .number(Scalar::I32, if moved.is_some() || has_rows { 0 } else { form.constant });
            let index = atoms
                .into_iter()
                .zip(form.terms())
                .fold(rest, |sum, (atom, term)| sum + terms.of(atom).cast(Scalar::I32) * term.1);
            narrow = (terms.of(narrow) + index * terms.of(stride).cast(Scalar::I32)).value;
            split += moved.unwrap_or(0);
        }

        let terms = Terms::new(&mut unpacker.builder);
        // LLVM would make 64-bit shifts and sums of it.
        let wide_product = |a, b: i128| {
            assembly(
                "mul.wide.s32 $0, $1, $2;",
                &[terms.of(a).cast(Scalar::I32), terms.number(Scalar::I32, b)],
                Scalar::U64,
            )
        };
        // But it must see how far the fields of a struct are aligned, to move them together.
        let first = match ty.element_bytes == unit && terms.of(narrow).constant().is_none() {
            true => wide_product(narrow, unit as i128),
            false => terms.of(narrow).cast(Scalar::U64) * unit as i128,
        };
        let fixed = terms.number(Scalar::U64, split * unit as i128 + field.offset as i128);
        std::iter::once(first)
            .chain(
                wide.into_iter()
                    .map(|(index, stride)| terms.of(index) * terms.of(stride) * unit as i128),
            )
            .chain(
                rows.into_iter().map(|(stride, count)| wide_product(stride, count * unit as i128)),
            )
            .chain([fixed])
            .fold(handle.place[0], |pointer, bytes| {
                terms.with(|builder| offset(builder, pointer, bytes.value))
            })
    }
}
