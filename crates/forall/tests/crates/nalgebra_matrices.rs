use forall::prelude::*;
use nalgebra::*;

type V2 = Vector2<f64>;
type V3 = Vector3<f64>;
type M3 = Matrix3<f64>;
type M4 = Matrix4<f64>;
type M23 = Matrix2x3<f64>;
type M8 = SMatrix<f64, 8, 8>;

#[test]
fn construction() {
    all_same! {
        |x: f64, y: f64| (M23::new(x, y, 1.0, 2.0, 3.0, x), Vector2::new(y, x), M23::zeros(), M23::identity(), V3::repeat(x), M3::from_element(y));
        |x: f64| (M23::from_fn(|i, j| x * i as f64 + j as f64), M23::from_diagonal_element(x), M3::from_partial_diagonal(&[x, 2.0]));
        |a: [f64; 6]| (M23::from_row_slice(&a), M23::from_column_slice(&a), M23::from_iterator(a), M23::from_row_iterator(a.iter().copied()));
        |a: [f64; 6], k: usize| V3::from_row_slice(&a[..k.min(4)]);
        |a: V2, b: V2, m: M23| (Matrix2::from_columns(&[a, b]), Matrix2::from_rows(&[a.transpose(), b.transpose()]), Matrix2::from_columns(&[m.column(2), m.column(0)]));
        |v: V3, k: usize| (M3::from_diagonal(&v), V3::x(), V3::z_axis(), Vector6::<f32>::b(), V3::ith(k, 2.0));
        |a: [[f64; 2]; 3], b: [f64; 3]| (M23::from(a), V3::from(b), <[f64; 3]>::from(V3::from(b)), <[[f64; 2]; 3]>::from(M23::from(a)));
        |x: f64| (vector![x, 1.0], matrix![x, 1.0, 2.0; 3.0, 4.0, -x], point![1.0, x], M3::default());
        |m: Matrix2<i32>, v: V3| (m.cast::<f32>(), v.cast::<f32>(), v.map(|x| x as i32), Matrix2::<u8>::identity());
    }
}

#[test]
fn entries_and_views() {
    all_same! {
        |m: M23, i: usize, j: usize| m[(i, j)];
        |m: M23, v: Vector6<f64>, k: usize| (m[k], m.m12, m.m23, v.x, v.w, v.b, m.shape(), m.len(), m.data.0[2][1]);
        |mut m: M3, k: usize| { m[(k, 1)] = 1.0; m[7] += 2.0; m.m31 = 3.0 };
        |m: M23, k: usize| (m.row(1).into_owned(), m.column(k).clone_owned(), m.column(1).dot(&m.column(2)), m.row(0)[2]);
        |m: M4, i: usize| (m.fixed_view::<2, 3>(i, 1).transpose(), m.fixed_rows::<2>(1) * m.fixed_columns::<1>(3));
        |mut m: M4, v: V3, j: usize| { m.fixed_view_mut::<3, 1>(0, j).copy_from(&v); m.row_mut(3).fill(0.5) };
        |mut m: M3, v: V3| { let mut c = m.column_mut(1); c += v; c *= 2.0; c[0] = 1.0; c.z -= 1.0; c.normalize_mut() };
        |m: M23| (m.iter().sum::<f64>(), m.iter().enumerate().map(|(k, x)| k as f64 * x).sum::<f64>(), m.column_iter().map(|c| c.norm()).sum::<f64>());
        |mut m: M23| { for x in m.iter_mut() { *x *= 2.0 } for mut r in m.row_iter_mut() { r /= 3.0 } m.apply(|x| *x += 1.0) };
        |v: V3| (v.xy(), v.zyx(), v.as_slice()[1], v.push(1.0), v.to_homogeneous(), V2::from_homogeneous(v), v == v * 1.0);
        |m: M23, b: M23| (m.zip_map(&b, |x, y| x * y), m.map_with_location(|i, j, x| x * (i + 2 * j) as f64), m.fold((0, 0.0), |a, x| (a.0 + 1, a.1 + x)));
    }
}

#[test]
fn editing() {
    all_same! {
        |mut m: M3, v: V3, k: usize| { m.set_column(k % 5, &v); m.set_row(0, &v.transpose()); m.fill_diagonal(1.0) };
        |mut m: M3, k: usize| { m.swap_rows(0, k); m.swap_columns(k, 1); m.swap((0, 1), (2, 2)); m.transpose_mut() };
        |mut m: M4| { m.fill_lower_triangle(0.0, 2); m.fill_upper_triangle(1.0, 3); m.fill_row(1, 2.0); m.fill_column(2, 3.0) };
        |mut m: M3, v: V3| { m.set_diagonal(&v); m.fill_lower_triangle_with_upper_triangle(); (m.upper_triangle(), m.lower_triangle(), m.diagonal()) };
        |m: M23, k: usize| m.insert_row(k, 7.0);
        |m: M23, k: usize| m.insert_fixed_columns::<2>(k, 7.0);
        |m: M23, k: usize| m.remove_column(k % 5);
        |m: M4, k: usize| m.remove_fixed_rows::<2>(k % 5);
        |m: M23| m.fixed_resize::<3, 2>(9.0);
    }
}

#[test]
fn arithmetic() {
    all_same! {
        |a: M23, b: M3, v: V3, x: f64| (a * b, &a * &v, b + b.transpose(), &b - b * x, x * a, a / x, -&a, a.tr_mul(&a), v.transpose() * v);
        |mut a: M3, b: M3| { a += b; a *= b; a -= &b; a *= 2.0; a /= 3.0; a.neg_mut() };
        |a: Matrix2<i16>, b: Matrix2<i16>| (a * b + a, a.abs().max(), a.sum(), a.dot(&b), a.trace());
        |a: M8, b: M8| (a * b - a.transpose(), a.norm(), a.column(3).dot(&b.column(5)), a.trace());
        |a: V3, b: V3| (a.cross(&b), a.dot(&b), a.angle(&b), a.lerp(&b, 0.3), a.slerp(&b, 0.3), a.cross_matrix(), a.xy().perp(&b.xy()));
        |a: M23, b: M23| (a.component_mul(&b), a.component_div(&b), a.add_scalar(1.0), a.inf_sup(&b), a.kronecker(&b.column(0)));
        |a: M23| (a.sum(), a.product(), a.mean(), a.variance(), a.row_sum(), a.column_sum(), a.row_mean(), a.column_mean());
        |a: M23, v: Vector4<f64>| (a.min(), a.max(), a.amin(), a.amax(), a.iamax_full(), v.argmax(), v.argmin(), v.iamax(), v.iamin());
        |a: V3, b: V3| (a.norm(), a.norm_squared(), a.lp_norm(3), a.normalize(), a.try_normalize(2.0), a.cap_magnitude(2.0), a.metric_distance(&b));
        |mut y: V3, a: M3, x: V3| { y.axpy(2.0, &x, 0.5); y.gemv(0.5, &a, &x, 1.0); y.gemv_tr(1.0, &a, &x, 2.0); y.set_magnitude(2.0) };
        |mut c: M3, a: M3, x: V3| { c.gemm(2.0, &a, &a, 0.0); c.ger(1.0, &x, &x, 3.0); c.symmetric_part() };
        |all: [M3; 3]| (all.iter().sum::<M3>(), all.into_iter().product::<M3>(), M3::identity().is_identity(0.0), all[0].is_identity(0.1));
        |a: V3, b: Unit<V3>| (Unit::new_normalize(a), Unit::try_new(a, 2.0), b.into_inner(), b.dot(&a), b.x, -b, *b * 2.0, b.as_ref() + a);
    }
}

#[test]
fn homogeneous_coordinates() {
    all_same! {
        |v: V3, x: f64| (M4::new_scaling(x), M4::new_nonuniform_scaling(&v), M4::new_translation(&v), M3::new_rotation(x), M4::new_rotation(v));
        |m: M4, v: V3| (m.transform_point(&v.into()), m.transform_vector(&v), m.append_translation(&v), m.prepend_translation(&v));
        |m: M3, v: V2| (m.append_scaling(2.0), m.prepend_scaling(2.0), m.append_nonuniform_scaling(&v), m.prepend_nonuniform_scaling(&v), m.to_homogeneous());
    }
}

#[kernel]
fn softened<T: RealField + Copy, const N: usize>(
    m: SMatrix<T, N, N>,
    v: SVector<T, N>,
) -> SVector<T, N> {
    let softening: T = convert(0.25);
    let r = (v.norm_squared() + softening).sqrt().max(T::one());
    (m + SMatrix::identity() * T::pi()) * v.map(|x| x.abs().powi(2).tanh()) / r
}

#[test]
fn generic_code() {
    all_same! {
        |m: M3, v: V3| softened(m, v);
        |m: SMatrix<f32, 7, 7>, v: SVector<f32, 7>| softened(m, v);
    }
}

#[kernel]
fn with_others(
    m: Matrix2<Complex<f64>>,
    real: Matrix2<f64>,
) -> (Matrix2<Complex<f64>>, Matrix2<f64>) {
    (m * m.adjoint(), real.exp())
}

#[test]
fn what_has_no_mirror_is_a_plain_call() {
    let (m, real) = (
        Matrix2::from_fn(|i, j| Complex::new(i as f64, 1.0 + j as f64)),
        matrix![0.5, 1.0; 0.0, 2.0],
    );
    assert_eq!(with_others::run(m, real).unwrap(), with_others(m, real));
}
