//! What the code of a gradient looks like.

use forall::prelude::*;

type Grid = Array<f32, 2>;

#[kernel]
fn stencil(out: &mut Grid, a: &Grid) {
    for [i, j] in forall(a.domain().shrink(1)) {
        out[[i, j]] = a[[i, j]] * (a[[i - 1, j]] + a[[i + 1, j]]) + a[[i, j - 1]] * a[[i, j + 1]];
    }
}

#[kernel]
fn looped_stencil(out: &mut Grid, a: &Grid) {
    for [i, j] in forall(a.domain().shrink(1)) {
        let mut sum = 0.0;
        for di in 0..3 {
            for dj in 0..3 {
                sum += a[[i + di - 1, j + dj - 1]].powi(2);
            }
        }
        out[[i, j]] = sum;
    }
}

#[kernel]
fn flat_stencil(out: &mut Grid, a: &Grid) {
    let (n, a, out) = (a.shape()[1], a.as_slice(), out.as_mut_slice());
    for [i, j] in forall([1..n - 1, 1..n - 1]) {
        out[i * n + j] = a[(i - 1) * n + j] * a[(i + 1) * n + j] + a[i * n + j + 1];
    }
}

#[kernel]
fn squared(out: &mut Grid, a: &Grid) {
    for [i, j] in forall(out.domain()) {
        let mut sum = 0.0;
        for k in 0..a.shape()[1] {
            sum += a[[i, k]] * a[[k, j]];
        }
        out[[i, j]] = sum.tanh();
    }
}

#[test]
fn affine_reads_need_no_atomics() {
    let [mut out, mut d_out, a, mut da] = [(); 4].map(|()| Array::full([4, 4], 0.0));
    macro_rules! check {
        ($($f:ident)*) => {$(
            let code = $f::diff(wrt(&mut out, &mut d_out), wrt(&a, &mut da)).grad().code(Target::Llvm).unwrap();
            assert!(!code.contains("cmpxchg") && !code.contains("atomicrmw"), "{} has atomics", stringify!($f));
            assert!(code.contains(" x float>") && !code.contains("masked.scatter"), "{} is not vectorized", stringify!($f));
        )*};
    }
    check!(stencil looped_stencil flat_stencil squared);
}

#[kernel]
fn partly(x: f64, other: f64) -> f64 {
    x * other.sin() + other.exp()
}

#[test]
fn what_is_not_differentiated_has_no_derivative_code() {
    let code = |both: bool| match both {
        true => {
            partly::diff(wrt(1.0, &mut 0.0), wrt(1.0, &mut 0.0)).grad().code(Target::Ir).unwrap()
        }
        false => partly::diff(wrt(1.0, &mut 0.0), 1.0).grad().code(Target::Ir).unwrap(),
    };
    assert!(
        code(true).contains("cos") && !code(false).contains("cos") && !code(false).contains("push")
    );
}
