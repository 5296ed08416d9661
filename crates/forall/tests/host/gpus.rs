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

/// Its memory is the simulator's, which is untouched zeros. So what the process commits beyond that is the host's copy.
#[cfg(target_os = "linux")]
#[test]
fn an_array_on_a_gpu_takes_no_memory_on_the_host() {
    const BYTES: usize = 1 << 30;
    crate::environment::in_child(&[], || {
        let writable = || {
            let status = std::fs::read_to_string("/proc/self/status").unwrap();
            let kilobytes =
                status.split("VmData:").nth(1).unwrap().split_whitespace().next().unwrap();
            kilobytes.parse::<usize>().unwrap() << 10
        };
        let before = writable();
        let array = Array::<u8, 1>::zeros(&Device::open("check-gpu")?, [BYTES])?;
        assert!(format!("{array:?}").contains("0, 0"));
        assert!((BYTES..BYTES + BYTES / 4).contains(&(writable() - before)));
        Ok(())
    });
}
