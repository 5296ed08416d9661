//! `export_workload WORKLOAD` prints a workload's StableHLO, for peers/exported.py.

#[path = "../workloads.rs"]
#[allow(dead_code, reason = "only some are exported")]
mod workloads;

use forall::prelude::*;

fn zeros<T: Value + Copy, const N: usize>(shape: [usize; N]) -> Array<T, N> {
    Array::zeros(&Device::cpu(), shape).expect("it is small")
}

fn main() -> forall::Result<()> {
    let (square, cube, target) = (|| zeros([512; 2]), || zeros([130; 3]), Target::StableHlo);
    let module = match std::env::args().nth(1).as_deref() {
        Some("matmul") => workloads::matmul::call(&mut square(), &square(), &square()).code(target),
        Some("heat3d") => {
            workloads::heat3d::call(&mut cube(), &mut cube(), &cube(), 10).code(target)
        }
        Some("grad_heat2d") => {
            workloads::heat2d_loss::diff(wrt(&zeros([256; 2]), &mut zeros([256; 2])), 50)
                .grad()
                .code(target)
        }
        _ => panic!("the workloads are matmul, heat3d and grad_heat2d"),
    };
    println!("{}", module?);
    Ok(())
}
