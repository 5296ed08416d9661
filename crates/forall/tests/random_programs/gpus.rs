//! The GPU plan in the simulator, on CUDA and on wgpu.

use forall_gpu::{GpuBackend, Limits, Simulator};
use forall_runtime::Backend;

use crate::generate::Purpose;
use crate::{hold_against_oracle, seeds};

#[test]
fn the_gpu_plan_agrees_with_the_interpreter() {
    const POOR: Limits = Limits {
        has_subgroups: false,
        atomic_bits: 32,
        shared_atomic_bits: 32,
        shared_bytes: 200,
        most_iterations: 50,
        ..Simulator::TINY.limits
    };
    static SIMULATORS: [Simulator; 2] =
        [Simulator::TINY, Simulator { limits: POOR, ..Simulator::TINY }];
    for (purpose, count) in [(Purpose::Values, 150), (Purpose::Nests, 60)] {
        hold_against_oracle(seeds(count), purpose, &|prepared, rng| {
            let simulator = &SIMULATORS[rng.usize(..2)];
            Ok(vec![(
                format!("{:?}", simulator.limits),
                GpuBackend::new(simulator).compile(prepared)?,
            )])
        });
    }
}

/// A program with `f64` in a parallel loop runs on the full adapter only.
#[cfg(feature = "wgpu")]
#[test]
fn wgpu_agrees_with_the_interpreter() {
    let [(full_name, full), (minimal_name, minimal)] = [false, true].map(|is_minimal| {
        let gpu = Box::leak(Box::new(forall_wgpu::Wgpu::open(0, is_minimal).unwrap()));
        (gpu.to_string(), GpuBackend::new(gpu))
    });
    let without_f64 = std::cell::Cell::new(0);
    hold_against_oracle(seeds(60), Purpose::Values, &|prepared, _| {
        let mut subjects = vec![(full_name.clone(), full.compile(prepared.clone())?)];
        match minimal.compile(prepared) {
            Ok(subject) => subjects.push((minimal_name.clone(), subject)),
            Err(fault) if fault.message.contains("has no `f64`") => return Ok(subjects),
            Err(fault) => return Err(fault),
        }
        without_f64.set(without_f64.get() + 1);
        Ok(subjects)
    });
    assert!(without_f64.get() >= seeds(60).count() / 5);
}

#[cfg(feature = "cuda")]
#[test]
fn cuda_agrees_with_the_interpreter() {
    let backend = GpuBackend::new(Box::leak(Box::new(forall_cuda::Cuda::open(0).unwrap())));
    for purpose in [Purpose::Values, Purpose::Nests] {
        hold_against_oracle(seeds(60), purpose, &|prepared, _| {
            Ok(vec![("cuda".to_owned(), backend.compile(prepared)?)])
        });
    }
}
