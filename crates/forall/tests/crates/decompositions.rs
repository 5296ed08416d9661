//! Where nalgebra leaves a sign or an order open, these compare what does not depend on it.

use nalgebra::*;

type M<const R: usize, const C: usize = R> = SMatrix<f64, R, C>;

macro_rules! square {
    ($($name:ident: $t:ty, $n:literal;)*) => {$(
        #[test]
        fn $name() {
            type A = SMatrix<$t, $n, $n>;
            type B = SMatrix<$t, $n, 2>;
            all_same! {
                |a: A, b: B| { let lu = (a + A::identity()).lu(); (lu.l(), lu.u(), lu.solve(&b), lu.determinant()) };
                |a: A| { let a = a + A::identity() * 6.0; (a.try_inverse(), a.determinant()) };
                |a: A, b: B| (a * a.transpose() + A::identity()).cholesky().map(|c| (c.l(), c.solve(&b), c.ln_determinant()));
                |a: A, b: B| { let qr = (a + A::identity() * 6.0).qr(); (qr.q(), qr.r(), qr.solve(&b)) };
                |a: A| { let mut e = a.symmetric_eigen(); e.eigenvalues = e.eigenvalues.map(|x| x.sin()); e.recompose() };
                |a: A| { let s = a.svd(true, true); (s.singular_values, s.u.unwrap() * s.v_t.unwrap()) };
                |a: A| a.polar();
            }
        }
    )*};
}

square! {
    two: f64, 2;
    three: f64, 3;
    three_in_single_precision: f32, 3;
    six: f64, 6;
    twelve: f64, 12;
}

#[test]
fn other_shapes_and_methods() {
    all_same! {
        |a: M<4, 2>| (a.qr().unpack(), a.lu().l(), a.singular_values(), a.pseudo_inverse(1e-9).unwrap(), a.polar(), a.rank(1.0));
        |a: M<2, 3>, b: M<2, 1>| (a.qr().unpack(), a.lu().u(), a.svd(true, true).solve(&b, 1e-9).unwrap(), a.svd(false, true).recompose().is_err());
        |a: M<1>| (a.try_inverse(), a.svd(true, true).recompose().unwrap(), a.symmetric_eigen().eigenvalues, a.qr().r());
        |a: M<4>| (a.try_inverse(), a.symmetric_eigenvalues().max(), Cholesky::new(a + M::<4>::identity() * 3.0).map(|c| c.inverse()));
        |mut b: M<3, 1>, a: M<3>| { let (p, l, u) = a.lu().unpack(); p.permute_rows(&mut b); (l.solve_lower_triangular(&b), u.tr_solve_upper_triangular(&b)) };
        |a: Matrix3<i8>| { let a = a.map(|x| f64::from(x % 2)); (a.try_inverse(), a.lu().is_invertible(), a.cholesky().is_some(), a.singular_values()) };
    }
}
