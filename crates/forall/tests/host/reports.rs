//! Listings of code, and the check device's reports.

use forall::prelude::*;
use forall::{ErrorKind, Result};

use crate::{assert_fails, check};

const READ: u32 = line!() + 4;
#[kernel]
fn gather(a: &mut [i32], from: &[usize]) {
    for i in forall(0..from.len()) {
        let value = a[from[i]];
        a[i] = value + 1;
    }
}

#[test]
fn the_check_device_names_both_accesses_and_iterations() -> Result<()> {
    let lines = [READ, READ + 1].map(|line| format!("{}:{line}:", file!()));
    for from in [[0, 1, 2, 1], [0, 3, 2, 3]] {
        let result = gather::call(&mut [0; 4], &from).on(&check()).run();
        assert_fails(
            result,
            ErrorKind::Race,
            &[&lines[0], &lines[1], "[1]", "[3]", "read", "writ"],
        );
    }
    gather::call(&mut [0; 5], &[0, 4, 2, 4]).on(&check()).run()
}

#[kernel]
fn through_a_local(to: [usize; 3]) -> [usize; 3] {
    let mut shared = [0; 3];
    for i in forall(0..3) {
        shared[to[i]] = i;
    }
    shared
}

#[test]
fn the_check_device_watches_shared_locals() -> Result<()> {
    assert_eq!(through_a_local::call([2, 0, 1]).on(&check()).run()?, [1, 2, 0]);
    assert_fails(
        through_a_local::call([1, 0, 1]).on(&check()).run(),
        ErrorKind::Race,
        &["[0]", "[2]"],
    );
    Ok(())
}

#[kernel]
fn matmul(out: &mut Array<f32, 2>, a: &Array<f32, 2>, b: &Array<f32, 2>) {
    for [i, j] in forall(out.domain()) {
        let mut sum = 0.0;
        for k in 0..a.shape()[1] {
            sum += a[[i, k]] * b[[k, j]];
        }
        out[[i, j]] = sum;
    }
}

fn listing(device: &str, target: Target) -> Result<String> {
    let a = Array::from_fn(&Device::open(device)?, [4, 4], |_| 1.0)?;
    let mut out = a.zeros_like();
    let code = matmul::call(&mut out, &a, &a).code(target)?;
    assert_eq!(out.to_vec()?, [0.0; 16], "a listing runs nothing");
    Ok(code)
}

#[test]
fn the_ir_keeps_its_loops_and_is_the_same_for_every_device() -> Result<()> {
    let ir = listing("cpu", Target::Ir)?;
    assert!(ir.contains("matmul") && ir.contains("forall"), "{ir}");
    assert_eq!(ir, listing("check", Target::Ir)?);
    Ok(())
}

#[test]
fn the_llvm_listing_has_vectors() -> Result<()> {
    for device in ["cpu", "cpu-128", "cpu-512"] {
        let llvm = listing(device, Target::Llvm)?;
        assert!(
            llvm.lines().any(|line| line.contains("fmul <") && line.contains("x float>")),
            "{llvm}"
        );
    }
    Ok(())
}

#[test]
fn the_assembly_multiplies_vectors_without_fusing() -> Result<()> {
    let assembly = listing("cpu", Target::Asm)?;
    let (multiply, fused) =
        if cfg!(target_arch = "x86_64") { ("mulps", "vfmadd") } else { ("fmul", "fmla") };
    assert!(assembly.contains(multiply) && !assembly.contains(fused), "{assembly}");
    Ok(())
}
