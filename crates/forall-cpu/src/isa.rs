//! The vector unit that plans are made for.

use std::fmt;

use forall_ir::HalfFormat;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Isa {
    name: &'static str,
    native_bits: u32,
    pub(crate) vector_bits: u32,
    pub(crate) registers: u32,
    /// Whether plans for it go to Cranelift, even on a machine that has LLVM.
    pub(crate) is_for_cranelift: bool,
}

impl Isa {
    pub const AVX512: Self = Self::new("AVX-512", 512, 32);
    pub const AVX2: Self = Self::new("AVX2", 256, 16);
    pub const SSE2: Self = Self::new("SSE2", 128, 16);
    pub const NEON: Self = Self::new("NEON", 128, 32);
    /// Plans for it have no vectors.
    pub const SCALAR: Self = Self::new("scalar", 32, 16).for_cranelift();

    const fn new(name: &'static str, bits: u32, registers: u32) -> Self {
        Self { name, native_bits: bits, vector_bits: bits, registers, is_for_cranelift: false }
    }

    const fn for_cranelift(self) -> Self {
        Self { is_for_cranelift: true, ..self }
    }

    /// What Cranelift can use of this machine: vectors of 128 bits, or none.
    pub fn fallback() -> Self {
        // Before SSE4.1, it would call a library to round or to shuffle a vector.
        #[cfg(target_arch = "x86_64")]
        if is_x86_feature_detected!("sse4.1") {
            return Self::new("128-bit vectors", 128, 16).for_cranelift();
        }
        if cfg!(target_arch = "aarch64") {
            return Self::new("128-bit vectors", 128, 32).for_cranelift();
        }
        Self::SCALAR
    }

    #[cfg(target_arch = "x86_64")]
    pub fn host() -> Self {
        if is_x86_feature_detected!("avx512f") && is_x86_feature_detected!("avx512bw") {
            Self::AVX512
        } else if is_x86_feature_detected!("avx2") {
            Self::AVX2
        } else {
            Self::SSE2
        }
    }

    #[cfg(not(target_arch = "x86_64"))]
    pub fn host() -> Self {
        Self::NEON
    }

    /// Of a vector of scalars of this size.
    pub(crate) fn lanes_of(self, bytes: usize) -> u32 {
        (self.vector_bits / 8 / bytes as u32).max(1)
    }

    /// Whether conditions have registers of their own, or else take a vector's.
    pub(crate) fn has_mask_registers(self) -> bool {
        self.native_bits == Self::AVX512.native_bits
    }

    /// Whether one step of refinement is enough for its estimate of `1 / sqrt`.
    pub(crate) fn estimates_roots(self) -> bool {
        self.name != Self::NEON.name && !self.is_for_cranelift
    }

    /// The 16-bit floats that it converts by instructions. For others LLVM would call a library.
    pub(crate) fn half_formats(self) -> &'static [HalfFormat] {
        #[cfg(target_arch = "x86_64")]
        let converts = is_x86_feature_detected!("f16c");
        #[cfg(not(target_arch = "x86_64"))]
        let converts = cfg!(target_arch = "aarch64");
        if converts && self.name == Self::host().name { &[HalfFormat::F16] } else { &[] }
    }

    /// Plans for another width. A code generator splits or widens the vectors to what the machine has.
    pub fn with_vector_bits(self, vector_bits: u32) -> Self {
        Self { vector_bits, ..self }
    }
}

impl fmt::Display for Isa {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)?;
        if self.vector_bits != self.native_bits {
            write!(f, " as {}-bit vectors", self.vector_bits)?;
        }
        Ok(())
    }
}
