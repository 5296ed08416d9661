//! Other crates' types in reductions and accumulations.

use forall::prelude::*;
use glam::{Mat2, Vec3, Vec3A};
use nalgebra::{SMatrix, Vector3};

#[kernel]
fn totals(x: &[Vec3], y: &[Vector3<f32>]) -> (Vec3, Vec3, Vec3A, Mat2, Vector3<f32>, Vector3<f32>) {
    let (mut total, mut moment, mut other) = (Vec3::ZERO, Mat2::ZERO, Vector3::zeros());
    for i in forall(0..x.len()) {
        total += x[i];
        moment += Mat2::from_diagonal(x[i].truncate());
        other -= y[i];
    }
    (
        total,
        forall(x).sum(),
        forall(x).map(|&x| Vec3A::from(x)).sum(),
        moment,
        other,
        forall(y).sum(),
    )
}

#[kernel]
fn bounds(x: &[Vec3], y: &[Vector3<f32>]) -> (Vec3, Vec3, Vector3<f32>) {
    let (mut low, mut high, mut least) = (Vec3::INFINITY, Vec3::NEG_INFINITY, y[0]);
    for i in forall(0..x.len()) {
        low = low.min(x[i]);
        high = x[i].max(high);
        least = least.inf(&y[i]);
    }
    (low, high, least)
}

#[kernel]
fn scatter(a: &mut [Vec3], b: &mut [Vector3<f32>], c: &mut [SMatrix<f32, 7, 7>], x: &[Vec3]) {
    for i in forall(0..x.len()) {
        a[i % 3] -= x[i];
        b[i % 3] += Vector3::from(x[i].to_array());
        c[i % 3] += SMatrix::repeat(x[i].y);
    }
}

fn points() -> (Vec<Vec3>, Vec<Vector3<f32>>) {
    let x = Vec::from_iter(
        (0..1000).map(|i| Vec3::new((i % 7) as f32, (i * i % 13) as f32 - 6.0, i as f32)),
    );
    (x.clone(), x.iter().map(|x| x.to_array().into()).collect())
}

#[track_caller]
pub fn assert_vectorized<R>(call: forall::Call<R>) {
    let text = call.on(&Device::open("cpu-128").unwrap()).explain().unwrap().to_string();
    assert!(
        text.contains("lanes") && !text.contains("scalar") && !text.contains("in order"),
        "{text}"
    );
}

#[test]
fn reductions() {
    let (x, y) = points();
    for device in crate::devices::devices() {
        assert_eq!(totals::call(&x, &y).on(&device).run().unwrap(), totals(&x, &y));
        assert_eq!(bounds::call(&x, &y).on(&device).run().unwrap(), bounds(&x, &y));
    }
    assert_vectorized(totals::call(&x, &y));
    assert_vectorized(bounds::call(&x, &y));
}

#[test]
fn accumulations() {
    let (x, fresh) = (points().0, || ([Vec3::ONE; 3], [Vector3::x(); 3], [SMatrix::identity(); 3]));
    let mut expected = fresh();
    scatter(&mut expected.0, &mut expected.1, &mut expected.2, &x);
    for device in crate::devices::devices() {
        let mut found = fresh();
        scatter::call(&mut found.0, &mut found.1, &mut found.2, &x).on(&device).run().unwrap();
        assert_eq!(found, expected);
    }
}

#[test]
fn a_bound_that_depends_on_the_order_is_refused() {
    let (mut x, y) = points();
    x[500].y = f32::NAN;
    let error = bounds::run(&x, &y).unwrap_err();
    assert!(error.to_string().contains("meets a NaN"), "{error}");
}
