//! What depends on the state of the whole process, and so runs in one of its own.

use std::process::Command;

use forall::prelude::*;
use forall::{ErrorKind, Result};

use crate::{assert_fails, check, sum};

/// Runs the current test again in a child with these variables, and `body` only there.
pub fn in_child(variables: &[(&str, &str)], body: impl FnOnce() -> Result<()>) {
    const MARK: &str = "FORALL_TEST_CHILD";
    if std::env::var_os(MARK).is_some() {
        return body().unwrap();
    }
    let output = Command::new(std::env::current_exe().unwrap())
        .args(["--exact", std::thread::current().name().unwrap()])
        .envs(variables.iter().copied())
        .env(MARK, "1")
        .output()
        .unwrap();
    let [stdout, stderr] =
        [&output.stdout, &output.stderr].map(|text| String::from_utf8_lossy(text));
    assert!(output.status.success() && stdout.contains("1 passed"), "{stdout}{stderr}");
}

#[test]
fn forall_device_names_the_device() {
    in_child(&[("FORALL_DEVICE", "check")], || {
        assert_eq!(Device::from_env()?, check());
        Ok(())
    });
}

#[test]
fn an_empty_forall_device_means_the_cpu() {
    in_child(&[("FORALL_DEVICE", "")], || {
        assert_eq!(Device::from_env()?, Device::cpu());
        Ok(())
    });
}

#[test]
fn an_unknown_forall_device_is_an_error() {
    in_child(&[("FORALL_DEVICE", "abacus")], || {
        assert_fails(Device::from_env(), ErrorKind::Device, &["FORALL_DEVICE", "abacus", "check"]);
        Ok(())
    });
}

#[test]
fn a_library_that_does_not_load_says_what_to_do() {
    const NOT_A_LIBRARY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/Cargo.toml");
    in_child(&[("FORALL_LLVM", NOT_A_LIBRARY)], || {
        for _ in 0..2 {
            assert_fails(
                sum::run(&[1.0]),
                ErrorKind::Device,
                &["FORALL_LLVM", NOT_A_LIBRARY, "install"],
            );
        }
        assert!(Device::cpu().to_string().contains("no code generator"));
        assert_eq!(sum::call(&[1.0, 2.0]).on(&check()).run()?, 3.0);
        Ok(())
    });
}

#[test]
#[cfg(feature = "cranelift")]
fn without_llvm_the_cpu_works_and_says_so_once() {
    use std::sync::Mutex;

    static LOG: Mutex<Vec<u8>> = Mutex::new(Vec::new());
    in_child(&[("FORALL_LLVM", "none"), ("RAYON_NUM_THREADS", "3")], || {
        let log = || tracing_subscriber::fmt::MakeWriter::make_writer(&LOG);
        tracing_subscriber::fmt().with_writer(log).init();
        assert_eq!(sum::run(&[1.0; 100_000])?, 100_000.0);
        assert_eq!(
            Device::cpu().to_string(),
            "cpu (128-bit vectors, 3 threads, Cranelift, for want of LLVM)"
        );
        assert!(sum::call(&[]).explain()?.contains("vectors of"));
        assert_fails(sum::call(&[]).code(forall::Target::Asm), ErrorKind::Device, &["LLVM"]);

        let log = String::from_utf8(LOG.lock().unwrap().clone()).unwrap();
        assert_eq!(log.lines().count(), 1, "{log}");
        assert!(["WARN", "Cranelift", "install"].iter().all(|word| log.contains(word)), "{log}");
        Ok(())
    });
}

#[cfg(target_os = "linux")]
mod memory {
    use super::*;

    #[kernel]
    fn step(u: &Array<u64, 1>) -> Array<u64, 1> {
        let mut next = u.zeros_like();
        for i in forall(0..u.len()) {
            next[i] = u[i] + 1;
        }
        next
    }

    #[kernel]
    fn evolve(u: &mut Array<u64, 1>, steps: usize, succeeds: bool) {
        for k in 0..steps {
            let before = u.clone();
            if k % 2 == 0 {
                continue;
            }
            *u = step(&before);
            assert!(succeeds);
        }
    }

    fn peak_kib() -> usize {
        let status = std::fs::read_to_string("/proc/self/status").unwrap();
        let line = status.lines().find(|line| line.starts_with("VmHWM")).unwrap();
        line.split_whitespace().nth(1).unwrap().parse().unwrap()
    }

    #[test]
    fn a_time_loop_frees_what_it_allocates() {
        in_child(&[], || {
            let mut u = Array::full([1 << 17], 0);
            evolve::run(&mut u, 4, true)?;
            let before = peak_kib();
            evolve::run(&mut u, 400, true)?;
            for _ in 0..200 {
                assert!(evolve::run(&mut u, 2, false).is_err());
            }
            assert_eq!(u[0], 402);
            // A leak of any one array would be 200 MiB.
            assert!(peak_kib() - before < 64 << 10, "it grew by {} KiB", peak_kib() - before);
            Ok(())
        });
    }
}
