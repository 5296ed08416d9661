//! The optional features of an adapter. Legalization emulates those that it lacks, except for
//! `f64`.

use forall_gpu::Limits;

#[derive(Clone, Copy, Debug)]
pub struct Abilities {
    /// These allow `f64` and 64-bit atomics only if `has_int64` is set.
    pub limits: Limits,
    pub has_int64: bool,
    pub has_f32_atomics: bool,
    /// Whether `fma` rounds only once, for `f32` and for `f64`. WGSL does not promise it.
    pub fuses: [bool; 2],
    /// The number of storage buffers that a shader can bind, less one for the counter of finished
    /// groups.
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
            // A small GPU should run this many instructions in tens of milliseconds. Metal may end
            // a dispatch after hundreds.
            most_steps: Some(1 << 34),
            filling_threads: 1 << 15,
            shared_bytes: 16 << 10,
            has_subgroups: false,
            atomic_bits: 32,
            has_f64: false,
            run_bytes: 0,
            shared_atomic_bits: 32,
            most_unrolled: 0,
            scratch_bytes: 64 << 20,
            most_pending_bytes: Some(256 << 20),
        },
        has_int64: false,
        has_f32_atomics: false,
        fuses: [true; 2],
        bindings: 7,
    };

    /// The target for Metal listings made without an adapter.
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

    /// The width of the widest integers that a shader can use.
    pub(crate) fn integer_bits(&self) -> u32 {
        if self.has_int64 { 64 } else { 32 }
    }
}
