//! The library's kernels give on each device what they give as plain Rust.

use std::fmt::Debug;

use forall::Device;

mod arg_extreme;
#[cfg(feature = "complex")]
mod complex;
#[path = "../common/devices.rs"]
mod devices;
mod random;
mod scan;

use devices::devices;

/// Each device with the lengths to try. The last is threaded, and too long for the interpreter.
fn devices_and_lengths() -> impl Iterator<Item = (Device, usize)> {
    let short = [0, 1, 7, 999, 1000, 1001, 2000, 3037];
    let all = devices().into_iter().flat_map(move |device| short.map(|len| (device.clone(), len)));
    all.chain(
        devices()
            .into_iter()
            .filter(|device| !device.name().starts_with("check"))
            .map(|device| (device, 200_003)),
    )
}

/// `Debug` tells any two floats apart, but for NaNs.
#[track_caller]
fn assert_same<T: Debug>(kernel: &[T], plain: &[T]) {
    assert_eq!(kernel.len(), plain.len());
    for (k, (kernel, plain)) in kernel.iter().zip(plain).enumerate() {
        assert_eq!(format!("{kernel:?}"), format!("{plain:?}"), "at {k}");
    }
}
