//! Every function of the library, as a kernel and as std has it.

use forall::prelude::*;

pub struct Function<T> {
    pub name: &'static str,
    pub arity: usize,
    /// In ULP.
    pub bound: f64,
    /// A function of one argument ignores the second.
    pub plain: fn(T, T) -> T,
    launch: Launch<T>,
    /// Its derivative at a point, along a direction.
    pub jvp: fn(&Device, [T; 2], [T; 2]) -> T,
}

type Launch<T> = fn(&Device, &[T], &[T], &mut [T]) -> forall::Result<()>;

impl<T: Float> Function<T> {
    pub fn run(&self, device: &Device, arguments: &[(T, T)]) -> Vec<T> {
        let (x, y): (Vec<T>, Vec<T>) = arguments.iter().copied().unzip();
        let mut results = vec![T::zero(); arguments.len()];
        (self.launch)(device, &x, &y, &mut results).unwrap();
        results
    }
}

macro_rules! functions {
    ($($name:ident, $arity:literal, $bound:literal: |$x:ident, $y:ident| $value:expr;)*) => {
        mod kernels {
            use super::*;

            $(#[kernel]
            pub fn $name<T: Float>(xs: &[T], ys: &[T], results: &mut [T]) {
                for i in forall(0..results.len()) {
                    let ($x, $y) = (xs[i], ys[i]);
                    results[i] = $value;
                }
            })*
        }

        pub fn all<T: Float>() -> Vec<Function<T>> {
            vec![$(Function {
                name: stringify!($name),
                arity: $arity,
                bound: $bound,
                plain: |$x, $y| $value,
                launch: |device, x, y, results| kernels::$name::call(x, y, results).on(device).run(),
                jvp: |device, [x, y], [dx, dy]| {
                    let mut slope = [T::zero()];
                    let (x, y, mut dx, mut dy, mut result) = ([x], [y], [dx], [dy], [T::zero()]);
                    let (x, y) = (wrt(&x[..], &mut dx[..]), wrt(&y[..], &mut dy[..]));
                    let results = wrt(&mut result[..], &mut slope[..]);
                    kernels::$name::diff(x, y, results).jvp().on(device).run().unwrap();
                    slope[0]
                },
            }),*]
        }
    };
}

functions! {
    exp, 1, 2.0: |x, _y| x.exp();
    exp2, 1, 2.0: |x, _y| x.exp2();
    exp_m1, 1, 2.0: |x, _y| x.exp_m1();
    ln, 1, 2.0: |x, _y| x.ln();
    log2, 1, 2.0: |x, _y| x.log2();
    log10, 1, 2.0: |x, _y| x.log10();
    ln_1p, 1, 2.0: |x, _y| x.ln_1p();
    powf, 2, 4.0: |x, y| x.powf(y);
    sin, 1, 2.0: |x, _y| x.sin();
    cos, 1, 2.0: |x, _y| x.cos();
    tan, 1, 4.0: |x, _y| x.tan();
    asin, 1, 2.0: |x, _y| x.asin();
    acos, 1, 2.0: |x, _y| x.acos();
    atan, 1, 2.0: |x, _y| x.atan();
    atan2, 2, 2.0: |x, y| x.atan2(y);
    sinh, 1, 2.0: |x, _y| x.sinh();
    cosh, 1, 2.0: |x, _y| x.cosh();
    tanh, 1, 2.0: |x, _y| x.tanh();
    asinh, 1, 2.0: |x, _y| x.asinh();
    acosh, 1, 2.0: |x, _y| x.acosh();
    atanh, 1, 2.0: |x, _y| x.atanh();
    cbrt, 1, 2.0: |x, _y| x.cbrt();
    hypot, 2, 2.0: |x, y| x.hypot(y);
    erf, 1, 2.0: |x, _y| forall::erf(x);
}
