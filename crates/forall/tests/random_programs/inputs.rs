//! Random arguments.

use fastrand::Rng;
use forall_ir::{ArrayType, Constant, Scalar};

use crate::generate::Program;

pub enum Parameter {
    Scalar(Scalar),
    /// In or near the common range.
    Index,
    /// If `whole`, it holds small integers.
    Array {
        ty: ArrayType,
        whole: bool,
    },
}

#[derive(Clone)]
pub enum Argument {
    Scalar(Constant),
    Array(Array),
}

#[derive(Clone, PartialEq)]
pub struct Array {
    pub ty: ArrayType,
    pub starts: Vec<usize>,
    pub extents: Vec<usize>,
    pub bytes: Vec<u8>,
}

impl Array {
    /// The offset and the type of each scalar.
    pub fn scalars(&self) -> Vec<(usize, Scalar)> {
        let mut scalars = Vec::new();
        for field in &self.ty.fields {
            let elements = (field.offset..self.bytes.len()).step_by(self.ty.element_bytes);
            let offsets = field.inner.iter().fold(elements.collect(), |outer: Vec<_>, axis| {
                let items = |base| (0..axis.len).map(move |item| base + item * axis.stride);
                outer.into_iter().flat_map(items).collect()
            });
            scalars.extend(offsets.into_iter().map(|offset| (offset, field.scalar)));
        }
        scalars
    }

    pub fn read(&self, offset: usize, scalar: Scalar) -> Constant {
        let mut bytes = [0; 16];
        bytes[..scalar.bytes()].copy_from_slice(&self.bytes[offset..][..scalar.bytes()]);
        Constant::from_bits(scalar, u128::from_le_bytes(bytes))
    }

    pub fn write(&mut self, offset: usize, value: Constant) {
        let len = value.scalar().bytes();
        self.bytes[offset..][..len].copy_from_slice(&value.bits().to_le_bytes()[..len]);
    }
}

impl std::fmt::Debug for Array {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "array from {:?} of shape {:?}", self.starts, self.extents)
    }
}

impl std::fmt::Debug for Argument {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Scalar(value) => write!(f, "{value}"),
            Self::Array(array) => write!(f, "{array:?}"),
        }
    }
}

/// Mostly small, and now and then extreme.
pub fn constant(rng: &mut Rng, scalar: Scalar) -> Constant {
    const FLOATS: [f64; 8] =
        [f64::NAN, f64::INFINITY, -f64::INFINITY, -0.0, 1e30, -3e9, 1e-40, 3e9];
    match rng.u32(..16) {
        _ if scalar == Scalar::Bool => rng.bool().into(),
        0 if scalar.is_float() => Constant::float(scalar, FLOATS[rng.usize(..FLOATS.len())]),
        1..4 if scalar.is_float() => Constant::float(scalar, rng.f64() * 600.0 - 300.0),
        4..8 if scalar.is_float() => Constant::float(scalar, f64::from(rng.i8(-9..9)) / 2.0),
        0 => [scalar.min(), scalar.max(), Constant::of(scalar, -1)][rng.usize(..3)],
        1 => Constant::from_bits(scalar, rng.u128(..)),
        2 | 3 if scalar.is_signed() => Constant::of(scalar, rng.i8(-9..0).into()),
        _ => Constant::of(scalar, rng.u8(..10).into()),
    }
}

/// An `f64` near 1 or -1, and no round number.
pub fn moderate(rng: &mut Rng) -> Constant {
    Constant::float(Scalar::F64, (0.5 + rng.f64()) * if rng.u32(..4) == 0 { -1.0 } else { 1.0 })
}

pub fn arguments(rng: &mut Rng, program: &Program) -> Vec<Argument> {
    let start = match rng.u32(..12) {
        0 => [250, (1 << 31) - 5, (1 << 32) - 5, (1 << 63) - 5, usize::MAX - 500][rng.usize(..5)],
        1..5 => rng.usize(1..6),
        _ => 0,
    };
    let len = match rng.u32(..8) {
        0 => rng.usize(..4),
        _ => rng.usize(program.size / 3..=program.size),
    };
    let is_tight = rng.bool();
    let mut arguments = [start, start + len]
        .map(|bound| Argument::Scalar(bound.into()))
        .into_iter()
        .collect::<Vec<_>>();
    arguments.extend(program.parameters.iter().map(|parameter| match parameter {
        &Parameter::Scalar(scalar) => Argument::Scalar(constant(rng, scalar)),
        Parameter::Index => Argument::Scalar((start + rng.usize(..=len)).into()),
        Parameter::Array { ty, whole } => {
            let mut axis = |_| {
                let [before, after] = [(); 2].map(|()| if is_tight { 0 } else { rng.usize(..3) });
                let before = before.min(start);
                let missing = usize::from(rng.u32(..40) == 0);
                (start - before, (before + len + after).saturating_sub(missing))
            };
            let (starts, extents): (_, Vec<_>) = (0..ty.rank).map(&mut axis).unzip();
            let bytes = vec![0x5a; ty.element_bytes * extents.iter().product::<usize>()];
            let mut array = Array { ty: ty.clone(), starts, extents, bytes };
            for (offset, scalar) in array.scalars() {
                let value = match whole {
                    true => Constant::of(scalar, rng.u8(..8).into()),
                    false => constant(rng, scalar),
                };
                array.write(offset, value);
            }
            Argument::Array(array)
        }
    }));
    arguments
}
