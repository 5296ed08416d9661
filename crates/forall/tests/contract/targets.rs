//! Code for every target can be read on a machine that has none of the devices.

use forall::Result;
use forall::prelude::*;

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

fn code(target: Target, gradient: bool) -> Result<String> {
    let zeros = |shape: [usize; 2]| Array::zeros(&Device::cpu(), shape);
    let (mut out, a, b) = (zeros([256, 45])?, zeros([256, 123])?, zeros([123, 45])?);
    if !gradient {
        return matmul::call(&mut out, &a, &b).code(target);
    }
    let (mut d_out, mut d_a) = (out.clone(), a.clone());
    matmul::diff(wrt(&mut out, &mut d_out), wrt(&a, &mut d_a), &b).grad().code(target)
}

#[test]
fn cpu_code_is_vectorized() -> Result<()> {
    assert!(code(Target::Llvm, false)?.contains(" x float>"));
    assert!(!code(Target::Asm, false)?.is_empty());
    Ok(())
}

#[test]
fn ptx() -> Result<()> {
    assert!(code(Target::Ptx, false)?.contains(".entry"));
    assert!(code(Target::Ptx, true)?.contains(".entry"));
    Ok(())
}

#[test]
fn wgsl_and_metal() -> Result<()> {
    assert!(code(Target::Wgsl, false)?.contains("@compute"));
    assert!(code(Target::Msl, true)?.contains("metal"));
    Ok(())
}

#[test]
fn stablehlo_stays_small() -> Result<()> {
    for gradient in [false, true] {
        let module = code(Target::StableHlo, gradient)?;
        assert!(module.contains("tensor<256x45xf32>") && module.lines().count() < 300);
    }
    Ok(())
}
