//! The text tests of the lowering, whose cases are in `tests/passes`.
//!
//! An input is the code of one thread. `lower` uses 32-bit offsets, and `lower_wide` 64-bit ones.

use forall_gpu::Kernel;
use forall_ir::text::{Imports, parse};
use forall_ir::{Function, Level, verify};

use crate::lower::{Indices, lower};

const PASSES: &[(&str, Indices)] = &[("lower", Indices::Narrow), ("lower_wide", Indices::Wide)];

#[test]
fn passes() {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/passes");
    filetest::run(folder, PASSES, |indices, input| {
        let function: Function = parse(input, &Imports::default()).expect("valid IR");
        verify(&function, Level::Thread, "the input").expect("valid IR");
        let (lowered, _) = lower(&Kernel::unplanned(function), *indices).expect("it is lowered");
        verify(&lowered, Level::Machine, "lower").expect("valid IR");
        format!("{lowered:#}")
    });
}
