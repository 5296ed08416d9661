//! What holds for every GPU.

use std::panic::{AssertUnwindSafe, catch_unwind};

use forall::prelude::*;

#[test]
fn plain_rust_is_told_how_to_reach_an_array() {
    let mut array = Array::<f32, 1>::zeros(&Device::open("check-gpu").unwrap(), [3]).unwrap();
    for touch in [|a| _ = a[0], |a| a[0] = 1.0, |a| _ = a.as_slice()] as [fn(&mut Array<f32, 1>); 3]
    {
        let panic = catch_unwind(AssertUnwindSafe(|| touch(&mut array))).unwrap_err();
        let message = panic.downcast_ref::<String>().unwrap();
        assert!(message.contains("`check-gpu`") && message.contains("to_vec()"), "{message}");
    }
}

#[test]
fn all_devices_start_with_the_cpu_and_open_by_name() {
    let all = Device::all();
    assert_eq!(all[0], Device::cpu());
    let has = |name| all.iter().any(|device| device.name() == name);
    assert_eq!([has("cuda"), has("wgpu")], [cfg!(feature = "cuda"), cfg!(feature = "wgpu")]);
    all.iter().for_each(|device| assert_eq!(Device::open(device.name()).unwrap(), *device));
}

#[cfg(not(any(feature = "cuda", feature = "wgpu")))]
#[test]
fn a_gpu_needs_its_feature() {
    for (name, feature) in [("wgpu:1", "`wgpu`"), ("wgpu-minimal", "`wgpu`"), ("cuda", "`cuda`")] {
        crate::assert_fails(Device::open(name), forall::ErrorKind::Device, &["feature", feature]);
    }
}
