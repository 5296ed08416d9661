use num_complex::{Complex, Complex32, Complex64 as C, c32, c64};

#[test]
fn operators() {
    all_same! {
        |z: C, w: C| [&z + &w, z - &w, &z * w, &z / &w, z % w, -&z];
        |z: C, x: f64| [&z + &x, &x - z, x * &z, &x / &z, z % x, x % z];
        |mut z: C, w: C| { z += &w; z *= &w; z -= &w.re; z /= &w; z %= w };
        |z: Complex<i16>, w: Complex<i16>| (z * w + z.conj(), z / w, z % w, z.norm_sqr(), z.l1_norm(), z.powu(2));
        |zs: [C; 3]| (zs.iter().sum::<C>(), zs.into_iter().product::<C>());
        |x: f64| (C::from(x), c64(x, 2.0), C::I * x, C::default());
        |x: f32| (c32(1.0, x), Into::<Complex32>::into(x));
    }
}

#[test]
fn functions() {
    all_same! {
        |z: C| [z.sqrt(), z.cbrt(), z.exp2(), z.log2(), z.log10(), z.finv()];
        |z: C| [z.sin(), z.cos(), z.tan(), z.asin(), z.acos(), z.atan()];
        |z: C| [z.sinh(), z.cosh(), z.tanh(), z.asinh(), z.acosh(), z.atanh()];
        |z: C, w: C| [z.powc(w), z.fdiv(w), z.powf(w.re), z.expf(w.re.abs()), z.log(w.re.abs())];
        |z: Complex32| [z.cbrt(), z.atanh(), z.acosh(), z.log10()];
        |z: C, k: u8| { let w = z / f64::from(k); (w.is_infinite(), w.is_normal(), w.is_nan(), w.is_finite()) };
    }
}
