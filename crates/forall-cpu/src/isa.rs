//! The vector unit that plans are made for.

use std::fmt;

use forall_ir::HalfFormat;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Isa {
    name: &'static str,
    native_bits: u32,
    pub(crate) vector_bits: u32,
    pub(crate) registers: u32,
}

impl Isa {
    pub const AVX512: Self = Self::new("AVX-512", 512, 32);
    pub const AVX2: Self = Self::new("AVX2", 256, 16);
    pub const SSE2: Self = Self::new("SSE2", 128, 16);
    pub const NEON: Self = Self::new("NEON", 128, 32);
    /// Plans for it have no vectors, and go to Cranelift.
    pub const SCALAR: Self = Self::new("scalar", 32, 16);

    const fn new(name: &'static str, bits: u32, registers: u32) -> Self {
        Self { name, native_bits: bits, vector_bits: bits, registers }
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
        self.name != Self::NEON.name && self != Self::SCALAR
    }

    /// The 16-bit floats that it converts by instructions. For others LLVM would call a library.
    pub(crate) fn half_formats(self) -> &'static [HalfFormat] {
        #[cfg(target_arch = "x86_64")]
        let converts = is_x86_feature_detected!("f16c");
        #[cfg(not(target_arch = "x86_64"))]
        let converts = cfg!(target_arch = "aarch64");
        if converts && self.name == Self::host().name { &[HalfFormat::F16] } else { &[] }
    }

    /// Plans for another width. LLVM splits or widens the vectors to what the machine has.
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
