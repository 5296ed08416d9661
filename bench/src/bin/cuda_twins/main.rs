//! Times the workloads of the benchmark and of the suite on `cuda` beside their twins in CUDA C++, at sizes that
//! fill a large card.
//!
//! `cuda_twins IMAGE [--small] [WORKLOAD..]` takes twins.cu as PTX or a cubin. With `--small` it runs each side once on
//! few elements, and only compares the results. `cuda_twins --list` names the workloads.

#![allow(clippy::needless_range_loop)]

mod benchmark;
#[path = "../../../suite/inputs.rs"]
mod inputs;
#[path = "../../../suite/kernels.rs"]
mod kernels;
mod race;
mod suite;
mod twins;
#[path = "../../workloads.rs"]
mod workloads;

use forall::prelude::*;

use race::{Bench, Times};
use twins::Twins;

type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;
type Workload = (&'static str, fn(&Bench) -> Outcome<Times>);

fn main() -> Outcome {
    let (options, names): (Vec<String>, Vec<String>) =
        std::env::args().skip(1).partition(|arg| arg.starts_with("--"));
    let has = |option: &str| options.iter().any(|each| each == option);
    let all = [benchmark::WORKLOADS, suite::WORKLOADS].concat();
    if has("--list") {
        all.iter().for_each(|(name, _)| println!("{name}"));
        return Ok(());
    }
    let (image, wanted) =
        names.split_first().ok_or("usage: cuda_twins IMAGE [--small] [WORKLOAD..]")?;
    if let Some(unknown) = wanted.iter().find(|&name| all.iter().all(|each| each.0 != name)) {
        return Err(format!("there is no workload `{unknown}`").into());
    }
    let device = Device::open("cuda")?;
    let twins = Twins::load(&device, std::fs::read(image)?)?;
    let bench = Bench { device, twins, is_small: has("--small") };
    eprintln!("{}", bench.device);
    let mut logarithms = Vec::new();
    for (name, run) in all {
        if !wanted.is_empty() && !wanted.iter().any(|each| each == name) {
            continue;
        }
        let [ours, theirs] = run(&bench).map_err(|error| format!("{name}: {error}"))?;
        if bench.is_small {
            println!("{name} agrees with its twin");
        } else {
            let ratio = theirs / ours;
            println!("{name:13} {:9.3} ms, twin {:9.3} ms: {ratio:.2}x", 1e3 * ours, 1e3 * theirs);
            logarithms.extend((!name.starts_with("grad_")).then(|| ratio.ln()));
        }
    }
    if !logarithms.is_empty() {
        let mean = logarithms.iter().sum::<f64>() / logarithms.len() as f64;
        println!("geometric mean of the forward workloads: {:.2}x", mean.exp());
    }
    Ok(())
}
