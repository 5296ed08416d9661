//! Under a limit on the address space, a call gives its value or `ErrorKind::Memory`, and can be made again.

use std::process::Command;

use forall::prelude::*;
use forall::{ErrorKind, Result};

use crate::environment::in_child;
use crate::{check, sum};

const LIMIT: usize = 4 << 30;

/// Limits this process, and takes all that is left of it but `spare` bytes.
fn hoard_all_but(spare: usize) -> Vec<u8> {
    let (limit, own) = (format!("--as={LIMIT}"), std::process::id().to_string());
    assert!(Command::new("prlimit").args([&limit, "--pid", &own]).status().unwrap().success());
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let line = status.lines().find(|line| line.starts_with("VmSize")).unwrap();
    let used_kib: usize = line.split_whitespace().nth(1).unwrap().parse().unwrap();
    Vec::with_capacity(LIMIT - (used_kib << 10) - spare)
}

#[kernel]
fn squares(x: &[f32]) -> f32 {
    let mut total = 0.0;
    for i in forall(0..x.len()) {
        total += x[i] * x[i];
    }
    total
}

/// It says whether its result is right.
type Attempt = fn(&[f32]) -> Result<bool>;

/// Each goes another way to the compiler.
const CALLS: [Attempt; 6] = [
    |x| Ok(sum::run(&x[..8])? == 8.0),
    |x| Ok(sum::run(x)? == x.len() as f32),
    |x| Ok(sum::call(&x[..8]).on(&check()).run()? == 8.0),
    |x| Ok(sum::call(&x[..8]).on(&Device::open("check-gpu")?).run()? == 8.0),
    |x| Ok(sum::call(x).explain()?.contains("main.rs") && !Device::cpu().to_string().is_empty()),
    |x| {
        let mut slopes = [0.0; 8];
        squares::diff(wrt(&x[..8], &mut slopes)).grad().run()?;
        Ok(slopes == [2.0; 8])
    },
];

/// Each amount has a process of its own, so that nothing is loaded or started yet.
fn sweep(variables: &[(&str, &str)]) {
    const SPARE: &str = "FORALL_TEST_SPARE_MIB";
    let Ok(spare) = std::env::var(SPARE) else {
        for mib in (1..200).step_by(48).chain((200..800).step_by(40)).chain([1200, 1800, 3000]) {
            in_child(&[variables, &[(SPARE, &mib.to_string())]].concat(), || Ok(()));
        }
        return;
    };
    let (mib, x) = (spare.parse::<usize>().unwrap(), vec![1.0; 1 << 22]);
    let hoard = std::hint::black_box(hoard_all_but(mib << 20));
    let outcomes = CALLS.map(|call| call(&x).map_err(|error| error.kind()));
    drop(hoard);
    let is_allowed = |outcome: &Result<bool, ErrorKind>| match mib {
        1 => *outcome == Err(ErrorKind::Memory),
        1200.. => *outcome == Ok(true),
        _ => matches!(outcome, Ok(true) | Err(ErrorKind::Memory)),
    };
    assert!(outcomes.iter().all(is_allowed), "with {mib} MiB: {outcomes:?}");
    assert!(CALLS.iter().all(|call| call(&x).unwrap()), "after {mib} MiB");
    // A lack of memory is not taken for a lack of LLVM, and has not spoiled rayon's pool.
    let has_llvm = !variables.contains(&("FORALL_LLVM", "none"));
    assert_eq!(Device::cpu().to_string().contains("Cranelift"), !has_llvm);
    assert_eq!(rayon::join(|| 1, || 2), (1, 2));
}

#[test]
fn with_two_threads() {
    sweep(&[("RAYON_NUM_THREADS", "2")]);
}

#[test]
fn with_more_threads_than_fit() {
    // glibc would else stop at eight arenas for each of this machine's cores.
    sweep(&[("RAYON_NUM_THREADS", "24"), ("MALLOC_ARENA_MAX", "100")]);
}

#[test]
#[cfg(feature = "cranelift")]
fn without_llvm() {
    sweep(&[("RAYON_NUM_THREADS", "2"), ("FORALL_LLVM", "none")]);
}
