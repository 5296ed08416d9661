//! The devices that a suite tries one after the other.

use forall::Device;

/// Those of this build's features, or the one that `FORALL_TEST_GPU` names.
pub fn gpus() -> Vec<Device> {
    let built = [("cuda", cfg!(feature = "cuda")), ("wgpu", cfg!(feature = "wgpu"))];
    let is_wanted = |name: &str| std::env::var("FORALL_TEST_GPU").map_or(true, |only| only == name);
    built
        .into_iter()
        .filter(|&(name, is_built)| is_built && is_wanted(name))
        .map(|each| Device::open(each.0).unwrap())
        .collect()
}

#[allow(dead_code, reason = "the math suite has its own")]
pub fn devices() -> Vec<Device> {
    ["cpu", "check", "check-gpu"]
        .map(|name| Device::open(name).unwrap())
        .into_iter()
        .chain(gpus())
        .collect()
}
