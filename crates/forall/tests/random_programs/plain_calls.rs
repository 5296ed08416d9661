//! Programs with plain calls must also make just the calls that the interpreter makes.

use forall_cpu::{Cpu, Isa};
use forall_gpu::{GpuBackend, Simulator};
use forall_runtime::{Backend, Check};

use crate::derivatives::hold_together;
use crate::generate::{Calls, Purpose, Recipe};
use crate::{after_each_pass, hold_against_oracle, hold_the_cpu, seeds};

const VALUES: Recipe = Recipe(Purpose::Values, Calls::Anywhere);

#[test]
fn passes_keep_the_calls() {
    hold_against_oracle(seeds(100), VALUES, &after_each_pass);
}

#[test]
fn the_cpu_makes_the_same_calls() {
    hold_the_cpu(40, VALUES, &["vectors of"]);
    hold_the_cpu(15, Recipe(Purpose::Nests, Calls::Anywhere), &[]);
}

#[test]
#[cfg(feature = "cranelift")]
fn cranelift_makes_the_same_calls() {
    hold_against_oracle(seeds(15), VALUES, &|prepared, rng| {
        let cpu = Cpu { isa: Isa::fallback(), eager: rng.bool() };
        Ok(vec![(format!("{cpu:?}"), cpu.compile(prepared)?)])
    });
}

#[test]
fn the_host_program_of_a_gpu_makes_the_same_calls() {
    hold_against_oracle(seeds(60), Recipe(Purpose::Values, Calls::OnTheHost), &|prepared, _| {
        Ok(vec![("check-gpu".to_owned(), GpuBackend::new(&Simulator::TINY).compile(prepared)?)])
    });
}

#[test]
fn derivatives_make_each_call_once_in_the_interpreter() {
    hold_together(70, Calls::Anywhere, &Check);
}

#[test]
fn derivatives_make_each_call_once_on_the_cpu() {
    hold_together(5, Calls::Anywhere, &Cpu { isa: Isa::host(), eager: true });
}
