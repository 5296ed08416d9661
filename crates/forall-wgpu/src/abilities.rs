//! What an adapter can do by itself. The rest is emulated, but for `f64`.

use forall_gpu::Limits;

#[derive(Clone, Copy, Debug)]
pub struct Abilities {
    /// It has `f64` or 64-bit atomics only if it `has_int64`.
    pub limits: Limits,
    pub has_int64: bool,
    pub has_f32_atomics: bool,
    /// Whether `fma` rounds only once, for `f32` and for `f64`. WGSL does not promise it.
    pub fuses: [bool; 2],
    /// Of storage buffers, less the one that counts finished groups.
    pub bindings: usize,
}

impl Abilities {
    /// What every adapter has: WebGPU's default limits, and no optional feature.
    pub const MINIMAL: Self = Self {
        limits: Limits {
            group_size: 256,
            team_size: 64,
            most_groups: 65535,
            most_iterations: 1 << 30,
            // A small GPU should take tens of milliseconds for these, and Metal may end it after hundreds.
            most_steps: Some(1 << 34),
            filling_threads: 1 << 15,
            shared_bytes: 16 << 10,
            has_subgroups: false,
            atomic_bits: 32,
            has_f64: false,
            run_bytes: 0,
        },
        has_int64: false,
        has_f32_atomics: false,
        fuses: [true; 2],
        bindings: 7,
    };

    /// For listings that no adapter stands behind.
    pub const METAL: Self = Self {
        limits: Limits { has_subgroups: true, ..Self::MINIMAL.limits },
        has_int64: true,
        has_f32_atomics: true,
        bindings: 27,
        ..Self::MINIMAL
    };
    pub const FULL: Self = Self {
        limits: Limits { atomic_bits: 64, has_f64: true, ..Self::METAL.limits },
        ..Self::METAL
    };

    /// Of the widest integers that a shader can have.
    pub(crate) fn integer_bits(&self) -> u32 {
        if self.has_int64 { 64 } else { 32 }
    }
}
