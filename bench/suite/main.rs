//! forall's side of the suite. compare.py reads the output.
//! Arguments: `list`, `WORKLOAD RUNS`, or `WORKLOAD` and one of `explain`, `ir` and `asm`.

#![allow(clippy::needless_range_loop)]

mod algorithms;
mod applications;
mod harness;
mod inputs;
mod kernel_runs;
mod kernels;
mod sciences;

fn main() -> forall::Result<()> {
    let [workload, action] = [1, 2].map(|k| std::env::args().nth(k).unwrap_or_default());
    let arguments = harness::Arguments { workload, action };
    kernel_runs::run(&arguments)?;
    applications::run(&arguments)?;
    algorithms::run(&arguments)?;
    sciences::run(&arguments)
}
