use forall::Result;
use forall::prelude::*;
use num_complex::{Complex, Complex32, Complex64};

use crate::{assert_same, devices, devices_and_lengths};

fn edges<T: Float>() -> Vec<Complex<T>> {
    let parts = [0.0, -0.0, 0.3, -1.7, f64::INFINITY, -f64::INFINITY, f64::NAN].map(T::of);
    parts.iter().flat_map(|&re| parts.map(|im| Complex::new(re, im))).collect()
}

#[kernel]
fn arithmetic<T: Float>(out: &mut [[Complex<T>; 16]], zs: &[Complex<T>], w: Complex<T>) {
    for i in forall(0..zs.len()) {
        let (z, x) = (zs[i], w.re);
        let (mut a, mut b) = (z, z);
        a *= w;
        a += w;
        a /= w;
        a -= w;
        b *= x;
        b += x;
        b /= x;
        b -= x;
        let flags = Complex::new(z.norm_sqr(), if z == w { x } else { -x });
        let turned = if z != w { z * Complex::i() } else { z.conj() };
        let power = z.powi(i as i32 % 13 - 6);
        out[i] = [
            z + w,
            z - w,
            z * w,
            z / w,
            z + x,
            z - x,
            z * x,
            z / x,
            a,
            b,
            -z,
            z.inv(),
            z.scale(x).unscale(w.im),
            flags,
            turned,
            power,
        ];
    }
}

fn check_arithmetic<T: Float>(device: &Device) -> Result<()> {
    let zs = edges::<T>();
    for &w in &zs {
        let [mut kernel, mut plain] = [(); 2].map(|()| vec![[Complex::default(); 16]; zs.len()]);
        arithmetic::call(&mut kernel, &zs, w).on(device).run()?;
        arithmetic(&mut plain, &zs, w);
        assert_same(&kernel, &plain);
    }
    Ok(())
}

#[kernel]
fn real_on_the_left(x: f64, z: Complex64, w: Complex32) -> ([Complex64; 4], Complex32) {
    ([x + z, x - z, x * z, x / z], 1.0 - 2.0 * w * Complex::new(0.5, 1.0))
}

#[test]
fn arithmetic_has_the_same_bits() -> Result<()> {
    for device in devices() {
        check_arithmetic::<f32>(&device)?;
        check_arithmetic::<f64>(&device)?;
        for (z, w) in edges().into_iter().zip(edges()) {
            let kernel = real_on_the_left::call(0.7, z, w).on(&device).run()?;
            assert_same(&[kernel], &[real_on_the_left(0.7, z, w)]);
        }
    }
    Ok(())
}

#[kernel]
fn functions(z: Complex64) -> [Complex64; 7] {
    let (r, theta) = z.to_polar();
    let parts = Complex64::new(z.norm(), z.arg());
    let flags = Complex::new(z.is_nan().into(), z.is_finite().into());
    [z.exp(), z.ln(), z.sqrt(), parts, Complex::from_polar(r, theta), Complex::cis(z.re), flags]
}

#[test]
fn functions_are_close_and_have_the_same_limits() -> Result<()> {
    let is_close = |a: f64, b: f64| {
        let is_usual = a.is_normal() && b.is_normal();
        a.to_bits() == b.to_bits() || a.is_nan() && b.is_nan() || is_usual && (a - b).abs() < 2e-15
    };
    for device in devices() {
        for z in edges() {
            let (kernel, plain) = (functions::call(z).on(&device).run()?, functions(z));
            for (a, b) in kernel.into_iter().zip(plain) {
                assert!(is_close(a.re, b.re) && is_close(a.im, b.im), "{z}: {kernel:?} {plain:?}");
            }
        }
    }
    Ok(())
}

#[kernel]
fn rotate_and_sum(zs: &mut Array<Complex64, 1>, bins: &mut [Complex64]) -> Complex64 {
    let mut total = Complex::new(0.0, 0.0);
    for i in forall(0..zs.len()) {
        zs[i] *= Complex::i();
        total += zs[i];
        total -= 1.0;
        bins[i % 3] += zs[i].conj();
    }
    total
}

#[test]
fn sums_reduce_and_accumulate() -> Result<()> {
    for (device, len) in devices_and_lengths() {
        let mut kernel =
            Array::from_fn(&device, [len], |[k]| Complex::new(k as f64, (k % 5) as f64))?;
        let (mut plain, mut bins) = (kernel.to(&Device::cpu())?, [[Complex::ZERO; 3]; 2]);
        let total = rotate_and_sum::run(&mut kernel, &mut bins[0])?;
        assert_eq!(total, rotate_and_sum(&mut plain, &mut bins[1]));
        assert!(bins[0] == bins[1] && kernel.to_vec()? == plain.as_slice());
    }
    Ok(())
}

#[kernel]
fn analytic(z: Complex64) -> Complex64 {
    z.sqrt() + z.ln() + z.exp() + z.inv() + z.powi(-2) + z.powu(3)
}

#[kernel]
fn real_part(z: Complex64) -> f64 {
    analytic(z).re
}

/// On the cut, the slopes are those of the side that the zero's sign chooses.
#[test]
fn slopes_are_right_on_the_axes_too() -> Result<()> {
    let is_close = |a: Complex64, b: Complex64| (a - b).norm() < 1e-12 * b.norm();
    for z in edges::<f64>().into_iter().filter(|z| z.is_finite() && z.norm() > 0.0) {
        let first =
            0.5 / z.sqrt() + z.inv() + z.exp() - z.powi(-2) - 2.0 * z.powi(-3) + 3.0 * z * z;
        let second = -0.25 / (z * z.sqrt()) - z.powi(-2)
            + z.exp()
            + 2.0 * z.powi(-3)
            + 6.0 * z.powi(-4)
            + 6.0 * z;
        for direction in [Complex::ONE, Complex::I] {
            let mut dz = direction;
            let (_, along) = analytic::diff(wrt(z, &mut dz)).jvp().run()?;
            assert!(is_close(along, first * direction), "{z}: {along}");
            real_part::diff(wrt(z, &mut dz)).hvp().run()?;
            assert!(is_close(dz, (second * direction).conj()), "{z}: {dz}");
        }
        let mut dz = Complex::ZERO;
        real_part::diff(wrt(z, &mut dz)).grad().run()?;
        assert!(is_close(dz, first.conj()), "{z}: {dz}");
    }
    Ok(())
}
