//! What `check_gradient` finds, and how it says so.

use forall::prelude::*;

use crate::oracle::*;

#[kernel]
fn detached(x: &[f64]) -> f64 {
    x[0]
}

#[adjoint(detached)]
fn wrong_adjoint(_: &[f64], dx: &mut [f64], (_, seed): (f64, f64)) {
    dx[0] += seed;
    dx[77] += 0.5 * seed;
}

#[kernel]
fn doubled(x: f32) -> f32 {
    2.0 * x
}

#[derivative(doubled)]
fn too_steep(_x: f32, dx: f32) -> f32 {
    3.0 * dx
}

#[kernel]
fn swamped(x: &[f32], offset: f32) -> f32 {
    let mut total = 0.0;
    for i in forall(0..x.len()) {
        total += doubled(x[i]);
    }
    total + offset
}

#[test]
fn it_is_not_fooled_by_rounding() {
    let (x, mut dx) = (vec![0.5; 20_000], vec![0.0; 20_000]);
    let check = swamped::diff(wrt(&x[..], &mut dx[..]), 0.0).check_gradient().unwrap();
    assert!(check.error() > 0.3, "{check}");
    let check = swamped::diff(wrt(&x[..1], &mut dx[..1]), 1e7).check_gradient();
    assert_refused(check, forall::ErrorKind::Unsupported, &["`x`", "rounding"]);
}

#[test]
fn it_finds_the_element() {
    let (x, mut dx) = (points(200), vec![0.0; 200]);
    let check = detached::diff(wrt(&x, &mut dx)).check_gradient().unwrap();
    assert!(
        check.error() > 0.9 && check.to_string().contains("`x[77]`: reverse mode gives 5e-1"),
        "{check}"
    );
    assert_eq!(dx, [0.0; 200]);
}

#[kernel]
fn square(x: f32, _kept: f32) -> f32 {
    x * x
}

#[derivative(square)]
fn scaled_rule(x: f32, kept: f32, dx: f32, _: f32) -> f32 {
    kept * 2.0 * x * dx
}

#[kernel]
fn loss(a: &[f32], b: f32, kept: f32) -> f32 {
    let mut total = 0.0;
    for i in forall(0..a.len()) {
        total += a[i] * a[i];
    }
    total + square(b, kept)
}

#[test]
fn each_argument_is_checked_by_itself() {
    let check = |len: usize, kept: f32| {
        let (a, mut da) = (vec![1.0; len], vec![0.0; len]);
        loss::diff(wrt(&a, &mut da), wrt(1.0, &mut 0.0), kept).check_gradient()
    };
    let lost = check(10_000, 0.0).unwrap();
    assert!(lost.error() == 1.0 && lost.to_string().contains("`b`"), "{lost}");
    assert!(check(10_000, 1.0).unwrap().error() < 1e-3);
    assert_close("the error", &[check(1, 0.99).unwrap().error()], &[0.01], 0.05);
}

#[derive(Clone, Copy, Value)]
struct Cell {
    mass: f32,
    corners: [(f32, f32); 2],
}

#[test]
fn an_element_has_the_name_that_indexes_it() {
    #[kernel]
    fn corner(cells: &Array<Cell, 2>) -> (f32, [f32; 2]) {
        (cells[[1, 5]].mass, [0.0, doubled(cells[[2, 5]].corners[1].0)])
    }
    let cell = Cell { mass: 1.0, corners: [(2.0, 3.0); 2] };
    let [cells, mut shadow] = [(); 2].map(|()| Array::full([1..3, 4..6], cell));
    let check = corner::diff(wrt(&cells, &mut shadow)).check_gradient().unwrap().to_string();
    assert!(check.contains("`cells[[2, 5]].corners[1].0`"), "{check}");
}

#[test]
fn a_right_gradient_passes_far_from_the_origin() {
    #[kernel]
    fn attraction(x: &[f32]) -> f32 {
        (x[1] - x[0]).powi(-2)
    }
    #[kernel]
    fn wave(x: f64, k: f64) -> f64 {
        (k * x).sin()
    }
    let check = attraction::diff(wrt(&[300.0, 301.0], &mut [0.0; 2])).check_gradient().unwrap();
    assert!(check.error() < 1e-2, "{check}");
    for (x, k) in [(1e6, 1.0), (0.0, 1e7)] {
        assert_checks(wave::diff(wrt(x, &mut 0.0), k));
    }
}
