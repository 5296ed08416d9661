//! The devices that a suite tries one after the other.

use forall::Device;

/// Without `wgpu-minimal`, which has no `f64`.
pub fn devices() -> Vec<Device> {
    let names = ["cpu", "check", "check-gpu"]
        .into_iter()
        .chain(cfg!(feature = "cuda").then_some("cuda"))
        .chain(cfg!(feature = "wgpu").then_some("wgpu"));
    names.map(|name| Device::open(name).unwrap()).collect()
}
