//! The properties of an NVIDIA card that code generation depends on.

use forall_gpu::{Limits, Simulator};

pub const WARP_SIZE: u32 = 32;

/// The supported compute capabilities, as `10 * major + minor`. Both LLVM 19 and PTX 7.8 know them
/// all.
const ARCHITECTURES: [u32; 8] = [60, 61, 70, 75, 80, 86, 89, 90];

#[derive(Clone, Copy, Debug)]
pub struct Card {
    /// The latest of `ARCHITECTURES` that the card supports. The driver can compile PTX for any
    /// earlier one.
    pub(crate) architecture: u32,
    pub(crate) resident_threads: u32,
    bytes: usize,
}

impl Card {
    /// The target for listings made without a card. Every card that CUDA 13 supports can run its
    /// code.
    pub const COMMON: Self = Self { architecture: 75, resident_threads: 1 << 15, bytes: 4 << 30 };

    /// Runs plans for CUDA in the interpreter. It claims few threads, so that small loops exercise
    /// every layout.
    pub const SIMULATOR: Simulator = Simulator {
        name: "check-cuda",
        limits: Self { resident_threads: 256, ..Self::COMMON }.limits(),
        subgroup_size: WARP_SIZE,
    };

    /// `None` if the compute capability is too old.
    pub(crate) fn new(capability: u32, resident_threads: u32, bytes: usize) -> Option<Self> {
        let architecture = ARCHITECTURES.into_iter().rfind(|&each| each <= capability)?;
        Some(Self { architecture, resident_threads, bytes })
    }

    pub const fn limits(self) -> Limits {
        Limits {
            group_size: 256,
            team_size: 128,
            most_groups: i32::MAX as u32,
            most_iterations: Limits::MOST_ITERATIONS,
            most_steps: None,
            filling_threads: self.resident_threads,
            // The limit on static shared memory, which is the same on every architecture.
            shared_bytes: 48 << 10,
            has_subgroups: true,
            atomic_bits: 64,
            has_f64: true,
            run_bytes: 16,
            shared_atomic_bits: 64,
            most_unrolled: 320,
            scratch_bytes: self.bytes / 16,
            most_pending_bytes: None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Card;

    #[test]
    fn a_card_gets_the_latest_architecture_that_it_runs() {
        let chosen = [52, 60, 72, 75, 87, 90, 120]
            .map(|capability| Some(Card::new(capability, 1, 1)?.architecture));
        assert_eq!(chosen, [None, Some(60), Some(70), Some(75), Some(86), Some(90), Some(90)]);
    }
}
