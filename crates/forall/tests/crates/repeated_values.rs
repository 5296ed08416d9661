//! Derivatives of decompositions where values meet, and of other functions at their special points.

use forall::prelude::*;
use nalgebra::{Complex, Matrix2, Matrix3, UnitQuaternion, Vector3};

type M = Matrix3<f64>;

/// No two entries are alike, so that a sum with these weights hides no error.
const WEIGHTS: M = M::new(0.3, -1.1, 0.7, 0.2, 0.9, -0.5, 1.3, 0.4, -0.8);

#[kernel]
fn weighted(a: &M, function: impl Fn(M) -> M) -> f64 {
    forall(0..1_usize).map(|_| function(*a).dot(&WEIGHTS)).sum()
}

/// Holds each mode against differences of the kernel's results. nalgebra's own lose half their digits where values meet.
#[track_caller]
fn assert_smooth(function: impl Fn(M) -> M + Copy + Sync, points: &[M]) {
    let (direction, device) =
        (WEIGHTS.transpose() * WEIGHTS - WEIGHTS, Device::open("check").unwrap());
    let at = |a: M| weighted::call(&a, function).on(&device).run().unwrap();
    let slope =
        |a: M, along: M, step: f64| (at(a + along * step) - at(a - along * step)) / (2.0 * step);
    let gradient = |a: M, step: f64| {
        M::from_fn(|i, j| slope(a, M::from_fn(|k, l| f64::from((i, j) == (k, l))), step))
    };
    for a in points {
        let (expected, mut found) = (gradient(*a, 1e-5), M::zeros());
        let value = weighted::diff(wrt(a, &mut found), function).grad().run().unwrap();
        assert!(
            (value - at(*a)).abs() < 1e-13 && (value - weighted(a, function)).abs() < 1e-6,
            "the value at {a}"
        );
        assert!((found - expected).amax() < 1e-6, "grad at {a} is {found} and not {expected}");
        found = direction;
        let (_, along) =
            weighted::diff(wrt(a, &mut found), function).jvp().on(&device).run().unwrap();
        assert!((along - expected.dot(&direction)).abs() < 1e-6, "jvp at {a} is {along}");
        weighted::diff(wrt(a, &mut found), function).hvp().on(&device).run().unwrap();
        let expected =
            (gradient(a + direction * 2e-4, 2e-4) - gradient(a - direction * 2e-4, 2e-4)) / 4e-4;
        assert!(
            (found - expected).amax() < 1e-3 * expected.amax(),
            "hvp at {a} is {found} and not {expected}"
        );
    }
}

/// The identity, a double value in a skew basis, two that all but meet, and none.
fn stretches() -> [M; 4] {
    let turn = UnitQuaternion::from_scaled_axis(Vector3::new(0.3, -0.5, 0.8))
        .to_rotation_matrix()
        .into_inner();
    let stretch = |values: [f64; 3]| turn * M::from_diagonal(&values.into()) * turn.transpose();
    [
        M::identity(),
        stretch([2.0, 2.0, 0.5]),
        stretch([1.0, 1.0 + 1e-12, 3.0]),
        stretch([1.0, 1.5, 0.7]),
    ]
}

#[test]
fn the_polar_factors() {
    assert_smooth(closure!(|a: M| a.polar().1), &stretches());
    assert_smooth(closure!(|a: M| a.polar().0), &stretches());
}

#[test]
fn functions_of_singular_values() {
    assert_smooth(
        closure!(|a: M| {
            let svd = a.svd(true, true);
            let (u, v_t) = (svd.u.unwrap(), svd.v_t.unwrap());
            u * v_t + u * M::from_diagonal(&svd.singular_values.map(f64::ln)) * v_t
        }),
        &stretches(),
    );
    assert_smooth(
        closure!(|a: M| a * a.singular_values().map(|value| value.powi(3)).sum()),
        &stretches(),
    );
}

#[kernel]
fn logarithm(a: M) -> M {
    let mut eigen = a.symmetric_eigen();
    eigen.eigenvalues = eigen.eigenvalues.map(f64::ln);
    eigen.recompose()
}

#[test]
fn the_logarithm() {
    assert_smooth(logarithm, &stretches());
}

#[kernel]
fn hencky_energy(f: Matrix2<f64>) -> f64 {
    let svd = f.svd(true, true);
    let strain = svd.u.unwrap()
        * Matrix2::from_diagonal(&svd.singular_values.map(f64::ln))
        * svd.v_t.unwrap();
    strain.norm_squared() + strain[(0, 1)]
}

#[test]
fn a_stress_from_an_energy() {
    let stress = closure!(|a: M| {
        let mut whole = a;
        whole
            .fixed_view_mut::<2, 2>(0, 0)
            .copy_from(&hencky_energy::grad(a.fixed_view::<2, 2>(0, 0).into_owned()));
        whole
    });
    let (mut direction, rest) = (WEIGHTS, M::identity());
    assert!((weighted::run(&rest, stress).unwrap() - (0.5 * (-1.1 + 0.2) - 0.8)).abs() < 1e-6);
    let (_, found) = weighted::diff(wrt(&rest, &mut direction), stress).jvp().run().unwrap();
    let expected = (weighted(&(rest + WEIGHTS * 1e-3), stress)
        - weighted(&(rest - WEIGHTS * 1e-3), stress))
        / 2e-3;
    assert!((found - expected).abs() < 1e-3, "{found} is not {expected}");
}

#[test]
fn special_points() {
    let singular = M::new(1.0, 2.0, 3.0, 2.0, 4.0, 6.0, 0.0, 1.0, 0.0);
    assert_smooth(closure!(|a: M| a * a.determinant()), &[singular]);
    let larger = closure!(|a: M| {
        let mut padded = nalgebra::Matrix5::identity();
        padded.fixed_view_mut::<3, 3>(1, 1).copy_from(&a);
        a * padded.determinant()
    });
    assert_smooth(larger, &[singular, M::identity()]);
    assert_smooth(
        closure!(|a: M| a.qr().q() + a.lu().u() + a.cholesky().unwrap().l()),
        &[M::identity()],
    );
    let rotation = closure!(|a: M| UnitQuaternion::from_scaled_axis(a.diagonal())
        .to_rotation_matrix()
        .into_inner());
    assert_smooth(rotation, &[M::zeros()]);
    let root = closure!(|a: M| {
        let z = Complex::new(a[(0, 0)], a[(0, 1)]);
        let z = z.sqrt() + z.ln() + z.powf(1.5);
        M::from_diagonal(&Vector3::new(z.re, z.im, 0.0))
    });
    assert_smooth(root, &[M::identity(), M::from_fn(|_, j| j as f64)]);
}

#[kernel]
fn bent(x: Vector3<f64>, stiffness: f64) -> nalgebra::Vector2<f64> {
    nalgebra::Vector2::new(stiffness * x.x * x.y, x.z - x.x)
}

#[kernel]
fn bond(ends: [glam::Vec2; 2]) -> f32 {
    ends[0].x * ends[1].y + ends[1].length_squared()
}

#[test]
fn jacobians_and_roots_in_other_crates_types() {
    use glam::{Mat2, Vec2};
    assert_eq!(
        bent::jacobian(Vector3::new(1.0, 2.0, 3.0), 10.0),
        nalgebra::matrix![20.0, 10.0, 0.0; -1.0, 0.0, 1.0]
    );
    let coupling = Mat2::from_cols(Vec2::ZERO, Vec2::X);
    assert_eq!(
        bond::hessian([Vec2::ONE; 2]),
        [[Mat2::ZERO, coupling], [coupling.transpose(), 2.0 * Mat2::IDENTITY]]
    );
    let root =
        closure!(|a: M| M::from_diagonal(&forall::find_root(Vector3::zeros(), 1e-14, 20, |x| a
            * x
            + x.map(f64::sin)
            - Vector3::x())));
    assert_smooth(root, &[M::identity()]);
    let cosine = closure!(
        |a: f32| forall::fixed_point(Vec2::ZERO, 1e-6, 99, |x| 0.5 * x.perp() + a * Vec2::X)
    );
    assert!(forall::jacobian(cosine, 1.0).abs_diff_eq(Vec2::new(0.8, 0.4), 1e-6));
}

#[kernel]
fn exponential<T: nalgebra::RealField + Value + Copy>(a: Matrix2<T>) -> T {
    let mut eigen = a.symmetric_eigen();
    eigen.eigenvalues = eigen.eigenvalues.map(|value| value.exp());
    eigen.recompose()[(1, 0)]
}

#[test]
fn small_equal_values_have_their_slopes_or_are_refused() {
    for (size, tolerance) in [(0.0, 1e-7), (1e-3, 2e-3), (1e-9, 1e-3)] {
        let found = exponential::grad(Matrix2::<f64>::identity() * size);
        assert!((found[(1, 0)] - 1.0).abs() < tolerance, "{found} at {size}");
    }
    let at = |size: f32| {
        exponential::diff(wrt(Matrix2::identity() * size, &mut Matrix2::repeat(1.0))).jvp().run()
    };
    assert!((at(1e-3).unwrap().1 - 1.0).abs() < 0.03);
    assert!(at(1e-6).unwrap_err().to_string().contains("too small"));
    assert!(exponential::run(Matrix2::new(1.0, f64::NAN, f64::NAN, 2.0)).unwrap().is_nan());
}

#[kernel]
fn small_rotations(x: [f32; 3]) -> f32 {
    let (matrix, quaternion) = (
        nalgebra::Rotation3::from_euler_angles(x[0], x[1], x[2]),
        UnitQuaternion::from_scaled_axis(x.into()),
    );
    let between =
        UnitQuaternion::rotation_between(&Vector3::x(), &Vector3::new(1.0, x[1], x[2])).unwrap();
    let other = glam::Quat::IDENTITY.slerp(glam::Quat::from_scaled_axis(x.into()), 0.4);
    let parts = UnitQuaternion::identity().slerp(&quaternion, 0.3).coords.sum()
        + between.k
        + matrix.powf(0.5)[(0, 1)];
    parts + matrix.scaled_axis().y + quaternion.scaled_axis().x + other.to_scaled_axis().z + other.w
}

#[test]
fn slopes_are_continuous_near_the_identity() {
    let slopes = |angle: f32| {
        let (x, mut curvature) = ([angle, -0.7 * angle, 0.4 * angle], [1.0, 0.5, -0.3]);
        let call = small_rotations::diff(wrt(x, &mut curvature)).hvp();
        let (_, slope) = call.on(&Device::open("check").unwrap()).run().unwrap();
        Vector3::from(curvature).push(slope)
    };
    // The usual formulas serve at the largest, and the series at the others.
    assert!((slopes(0.09) - slopes(0.07)).amax() < 0.03, "{} {}", slopes(0.09), slopes(0.07));
    for angle in [1e-12, 1e-8, 1e-5, 1e-3] {
        assert!((slopes(angle) - slopes(0.0)).amax() < 2e-3, "{} at {angle}", slopes(angle));
    }
}
