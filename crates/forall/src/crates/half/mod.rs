//! `half::f16` and `half::bf16`. Each is a struct of its bits, which computes by way of `f32`.
//!
//! `number` and `totals` are compiled for both. Lowering tells the two types by the names of their modules.

#![allow(clippy::duplicate_mod)]

mod doubles;
mod primitives;

#[path = "."]
mod binary16 {
    use half::f16 as Real;

    use super::doubles::for_f16 as shortened;
    use super::primitives::{narrow_f16 as narrow, widen_f16 as widen};

    const NAME: &str = "f16";

    mod number;
    // There the crate rounds after each term, or not, as the processor has it.
    #[cfg(not(target_arch = "aarch64"))]
    mod totals;
}

#[path = "."]
mod bfloat16 {
    use half::bf16 as Real;

    use super::doubles::from_high_word as shortened;
    use super::primitives::{narrow_bf16 as narrow, widen_bf16 as widen};

    const NAME: &str = "bf16";

    mod number;
    mod totals;
}
