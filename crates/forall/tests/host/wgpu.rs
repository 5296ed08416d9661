//! What an adapter cannot do is an error that names the cause.

use forall::ErrorKind;
use forall::prelude::*;

use crate::assert_fails;
use crate::environment::in_child;
use crate::sum;

fn wgpu() -> Device {
    Device::open("wgpu").unwrap()
}

#[test]
fn no_such_adapter() {
    assert_fails(Device::open("wgpu:99"), ErrorKind::Device, &["no adapter 99", "`wgpu:0`"]);
    assert_fails(Device::open("wgpu:x"), ErrorKind::Device, &["unknown device", "wgpu:N"]);
    assert_eq!(Device::open("wgpu:0").unwrap(), wgpu());
}

#[test]
fn no_adapter_at_all() {
    in_child(&[("WGPU_BACKEND", "noop")], || {
        assert_fails(Device::open("wgpu"), ErrorKind::Device, &["no adapter", "driver"]);
        assert!(Device::all().iter().all(|device| !device.name().starts_with("wgpu")));
        assert!(sum::call(&[1.0]).code(Target::Wgsl)?.contains("@compute"));
        assert!(sum::call(&[1.0]).code(Target::Msl)?.contains("kernel void"));
        Ok(())
    });
}

#[test]
#[ignore = "needs VK_DRIVER_FILES to name lavapipe 22.3, as .ci/run has it"]
fn a_driver_that_cuts_loops_short_is_refused() {
    assert_fails(Device::open("wgpu"), ErrorKind::Device, &["22.3", "stops long loops early"]);
    assert!(Device::all().iter().all(|device| !device.name().starts_with("wgpu")));
}

const WIDENING_LINE: u32 = line!() + 4;
#[kernel]
fn widened(x: &mut [f32]) {
    for i in forall(0..x.len()) {
        x[i] = (f64::from(x[i]) / 3.0) as f32;
    }
}

#[test]
fn f64_is_refused_with_its_line() {
    let (mut x, line) = ([3.0], format!("wgpu.rs:{WIDENING_LINE}:"));
    let minimal = Device::open("wgpu-minimal").unwrap();
    assert_fails(
        widened::call(&mut x).on(&minimal).run(),
        ErrorKind::Unsupported,
        &["`f64`", &line],
    );
    assert_fails(
        widened::call(&mut x).code(Target::Msl),
        ErrorKind::Unsupported,
        &["`f64`", &line],
    );
    assert_eq!(x, [3.0]);
}

#[kernel]
fn scrambled(x: &mut [i64]) {
    for i in forall(0..x.len()) {
        x[i] = x[i].wrapping_mul(-3);
    }
}

/// DXC would take it never to overflow.
#[test]
fn arithmetic_on_i64_is_unsigned_in_the_shader() {
    let mut x = [i64::MAX, -5];
    let code = scrambled::call(&mut x).code(Target::Wgsl).unwrap();
    assert!(code.contains(&format!(") * {}lu)", -3_i64 as u64)), "{code}");
    scrambled::call(&mut x).on(&wgpu()).run().unwrap();
    assert_eq!(x, [i64::MAX.wrapping_mul(-3), 15]);
}

#[test]
fn shaders_are_kept_on_request() {
    let folder = tempfile::tempdir().unwrap();
    in_child(&[("FORALL_KEEP_SHADERS", folder.path().join("new").to_str().unwrap())], || {
        scrambled::call(&mut [1]).on(&wgpu()).run()?;
        let code = scrambled::call(&mut [1]).on(&wgpu()).code(Target::Wgsl)?;
        let mut kept = std::fs::read_dir(std::env::var("FORALL_KEEP_SHADERS").unwrap()).unwrap();
        assert!(
            kept.any(|file| code.contains(&std::fs::read_to_string(file.unwrap().path()).unwrap()))
        );
        Ok(())
    });
}

#[test]
fn a_folder_that_takes_no_shaders_is_an_error() {
    in_child(
        &[("FORALL_KEEP_SHADERS", concat!(env!("CARGO_MANIFEST_DIR"), "/Cargo.toml"))],
        || {
            assert_fails(
                Device::open("wgpu"),
                ErrorKind::Device,
                &["FORALL_KEEP_SHADERS", "Cargo.toml"],
            );
            Ok(())
        },
    );
}

#[kernel]
fn last_of(n: usize) -> u8 {
    let mut bytes = Array::full([n], 0);
    for i in forall(n - 1..n) {
        bytes[i] = 7;
    }
    bytes[n - 1]
}

#[test]
fn an_array_over_the_binding_limit() {
    let (device, words) =
        (Device::open("wgpu-minimal").unwrap(), ["binding limit", "134217728 bytes"]);
    let too_many = (128 << 20) + 1;
    assert_fails(Array::<u8, 1>::zeros(&device, [too_many]), ErrorKind::Memory, &words);
    assert_fails(
        sum::call(&vec![0.0; too_many / 4 + 1]).on(&device).run(),
        ErrorKind::Memory,
        &words,
    );
    assert_fails(last_of::call(too_many).on(&device).run(), ErrorKind::Memory, &words);
    assert_eq!(last_of::call(128 << 20).on(&device).run().unwrap(), 7);
}

/// lavapipe's memory is the process's, so a limit on that makes it run out.
#[cfg(target_os = "linux")]
#[test]
fn out_of_memory_leaves_the_device_working() {
    in_child(&[], || {
        let kept = Array::from_vec(&wgpu(), [3], vec![1.0, 2.0, 3.0])?;
        assert_eq!(sum::call(&[1.0, 2.0]).on(&wgpu()).run()?, 3.0);
        let limit = std::process::Command::new("prlimit")
            .args(["--as=8000000000", "--pid", &std::process::id().to_string()])
            .status();
        assert!(limit.unwrap().success());
        let hoard: forall::Result<Vec<Array<u8, 1>>> =
            (0..10_000).map(|_| Array::zeros(&wgpu(), [100 << 20])).collect();
        assert_fails(hoard, ErrorKind::Memory, &["out of memory"]);
        assert_eq!(sum::call(&[1.0, 2.0]).on(&wgpu()).run()?, 3.0);
        assert_eq!(kept.to_vec()?, [1.0_f32, 2.0, 3.0]);
        Ok(())
    });
}

#[kernel]
fn count_odd(rows: usize, columns: usize) -> u32 {
    let mut count = 0_u32;
    for [i, j] in forall([rows, columns]) {
        count += (i ^ j) as u32 & 1;
    }
    count
}

#[kernel]
fn mark(x: &mut [u8]) {
    for i in forall(0..x.len()) {
        x[i] = i as u8 | 1;
    }
}

/// A dispatch has at most 65,535 groups of 256 threads.
#[test]
fn a_domain_may_be_larger_than_a_grid() {
    assert_eq!(count_odd::call(70_000, 300).on(&wgpu()).run().unwrap(), 70_000 * 150);
    let mut x = vec![0; 17_000_001];
    mark::call(&mut x).on(&wgpu()).run().unwrap();
    assert!(x.iter().enumerate().all(|(i, &x)| x == i as u8 | 1));
}

#[test]
fn many_threads_call_at_once() {
    std::thread::scope(|scope| {
        for caller in 0..4 {
            scope.spawn(move || {
                for rows in 1..20 {
                    assert_eq!(
                        count_odd::call(rows, 2 * caller).on(&wgpu()).run().unwrap() as usize,
                        rows * caller
                    );
                    assert!(last_of::call(0).on(&wgpu()).run().is_err());
                }
            });
        }
    });
}
