//! Runs a program on copies of its arguments, whose floats can be read and changed.

use std::sync::Arc;

use forall_ir::{ArrayType, Constant, Parameter, Scalar, Type};
use forall_lower::Ty;
use forall_runtime::{ArrayWords, Buffer, Frame, Tape, push_scalar, take_scalar};

use crate::program::Program;
use crate::{Device, Error, Result};

/// One value of the IR.
#[derive(Clone)]
pub enum Datum {
    Scalar(Constant),
    Array { ty: Arc<ArrayType>, starts: Vec<usize>, extents: Vec<usize>, bytes: Bytes },
}

/// It may have padding, so it is never seen as a slice.
pub struct Bytes {
    buffer: Buffer,
    len: usize,
}

impl Bytes {
    /// # Safety
    /// `source` is valid for reading `len` bytes.
    unsafe fn copy_of(source: *const u8, len: usize) -> Self {
        // SAFETY: the caller's promise.
        let copy = unsafe { Buffer::copy_of(source, len) };
        Self { buffer: copy.expect("memory for a copy of an argument"), len }
    }
}

impl Clone for Bytes {
    fn clone(&self) -> Self {
        // SAFETY: the buffer has that many.
        unsafe { Self::copy_of(self.buffer.data(), self.len) }
    }
}

/// A float in a datum.
#[derive(Clone, Copy)]
pub struct Spot {
    pub scalar: Scalar,
    field: usize,
    offset: usize,
}

/// # Safety
/// `words` are values of `types`, whose arrays are those of `frame`.
pub unsafe fn copy_out(frame: &Frame, types: &[Type], mut words: &[u64]) -> Result<Vec<Datum>> {
    let datum = |ty: &Type| {
        let Type::Array(ty) = ty else {
            return Ok(Datum::Scalar(take_scalar(&mut words, ty.scalar().expect("a scalar"))));
        };
        let array = ArrayWords::take(&mut words, ty.rank);
        frame.fetch(array.slot).map_err(Error::from_fault)?;
        let [starts, extents] = [array.starts, array.extents]
            .map(|list| list.iter().map(|&word| word as usize).collect::<Vec<_>>());
        let len = extents.iter().fold(ty.element_bytes, |len, &extent| len.wrapping_mul(extent));
        // SAFETY: the caller's promise.
        let bytes = unsafe {
            Bytes::copy_of(std::ptr::with_exposed_provenance(array.address as usize), len)
        };
        Ok(Datum::Array { ty: ty.clone(), starts, extents, bytes })
    };
    types.iter().map(datum).collect()
}

pub struct Outcome {
    pub results: Vec<Datum>,
    /// As the program has left them.
    pub arguments: Vec<Datum>,
    pub tape: Tape,
}

/// # Safety
/// `arguments` and `tape` are what the derivative `program` takes, and it returns values of the types `results`.
pub unsafe fn run(
    program: &Program,
    device: &Device,
    arguments: Vec<Datum>,
    tape: Tape,
    results: &[Type],
) -> Result<Outcome> {
    let mut frame = Frame::default();
    frame.tape = tape;
    let pass = |datum: Datum| match datum {
        Datum::Scalar(value) => {
            push_scalar(&mut frame.arguments, value);
            (value.scalar().into(), None)
        }
        Datum::Array { ty, starts, extents, bytes } => {
            frame.push_array(bytes.buffer.data(), &starts, &extents);
            (Type::Array(ty), Some(bytes))
        }
    };
    let (types, _lent): (Vec<Type>, Vec<_>) = arguments.into_iter().map(pass).unzip();
    // SAFETY: the caller's promise. The frame or `_lent` still has each array that the words name.
    unsafe {
        program.clone().run_derivative(device, &mut frame)?;
        Ok(Outcome {
            results: copy_out(&frame, results, &frame.results)?,
            arguments: copy_out(&frame, &types, &frame.arguments)?,
            tape: frame.tape,
        })
    }
}

impl Datum {
    /// Field by field.
    pub fn floats(&self) -> Vec<Spot> {
        let (ty, len) = match self {
            Self::Scalar(value) => {
                return value
                    .scalar()
                    .is_float()
                    .then(|| Spot { scalar: value.scalar(), field: 0, offset: 0 })
                    .into_iter()
                    .collect();
            }
            Self::Array { ty, bytes, .. } => (ty, bytes.len),
        };
        let mut spots = Vec::new();
        for (number, field) in
            ty.fields.iter().enumerate().filter(|(_, field)| field.scalar.is_float() && len > 0)
        {
            let elements: Vec<usize> = (0..len).step_by(ty.element_bytes).collect();
            let offsets = field.inner.iter().fold(elements, |outer, axis| {
                outer
                    .into_iter()
                    .flat_map(|base| (0..axis.len).map(move |k| base + k * axis.stride))
                    .collect()
            });
            spots.extend(offsets.into_iter().map(|offset| Spot {
                scalar: field.scalar,
                field: number,
                offset: offset + field.offset,
            }));
        }
        spots
    }

    /// In an array of rank 0.
    pub fn spot(&self, field: usize, indices: &[usize]) -> Spot {
        let Self::Array { ty, .. } = self else {
            unreachable!("a scalar has no fields");
        };
        let (number, field) = (field, &ty.fields[field]);
        Spot {
            scalar: field.scalar,
            field: number,
            offset: field.offset
                + field
                    .inner
                    .iter()
                    .zip(indices)
                    .map(|(axis, index)| index * axis.stride)
                    .sum::<usize>(),
        }
    }

    fn address(bytes: &Bytes, spot: Spot) -> *mut u8 {
        assert!(spot.offset + spot.scalar.bytes() <= bytes.len, "the spot is of another array");
        bytes.buffer.data().wrapping_add(spot.offset)
    }

    /// Whether a float of an array of these elements belongs to the variants of its enums.
    pub fn has(&self, element: &Ty, spot: Spot) -> bool {
        let start = spot.offset - spot.offset % element.bytes();
        element.has_scalar(spot.field, spot.offset - start, &|offset, scalar| {
            self.read(Spot { scalar, offset: start + offset, ..spot })
        })
    }

    pub fn get(&self, spot: Spot) -> f64 {
        self.read(spot).as_f64()
    }

    fn read(&self, spot: Spot) -> Constant {
        let bytes = match self {
            Self::Scalar(value) => return *value,
            Self::Array { bytes, .. } => bytes,
        };
        let mut bits = [0; 16];
        // SAFETY: it is a float or a tag inside the buffer.
        unsafe {
            Self::address(bytes, spot)
                .copy_to_nonoverlapping(bits.as_mut_ptr(), spot.scalar.bytes())
        };
        Constant::from_bits(spot.scalar, u128::from_le_bytes(bits))
    }

    pub fn set(&mut self, spot: Spot, value: f64) {
        let value = Constant::float(spot.scalar, value);
        match self {
            Self::Scalar(own) => *own = value,
            // SAFETY: it is a float inside the buffer.
            Self::Array { bytes, .. } => unsafe {
                Self::address(bytes, spot).copy_from_nonoverlapping(
                    value.bits().to_le_bytes().as_ptr(),
                    spot.scalar.bytes(),
                );
            },
        }
    }

    /// How Rust would reach one float of it.
    pub fn path_to(&self, spot: Spot, parameter: &Parameter) -> String {
        let Self::Array { ty, starts, extents, .. } = self else {
            return parameter.name.clone();
        };
        let mut number = spot.offset / ty.element_bytes;
        let mut index = starts.clone();
        for (index, extent) in index.iter_mut().zip(extents).rev() {
            (*index, number) = (*index + number % extent, number / extent);
        }
        let (field, inner) = ty.float_at(spot.offset % ty.element_bytes).expect("it is a float");
        parameter.path_to(&index, field, &inner)
    }
}
