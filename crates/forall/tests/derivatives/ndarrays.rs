//! ndarray's arrays and views as arguments and shadows.

use forall::prelude::*;
use ndarray::prelude::*;
use ndarray::{Array, Zip};

use crate::oracle::{Vector, assert_checks, assert_close, points};

fn table(rows: usize, columns: usize) -> Array2<f64> {
    Array::from_shape_vec((rows, columns), points(rows * columns)).unwrap()
}

#[kernel]
fn network(x: &Vector) -> f64 {
    let w = Array::from_shape_vec((2, 3), x.as_slice().to_vec()).unwrap();
    let mut hidden = (w.t().dot(&w) + &w.row(1)).mapv(f64::tanh);
    for mut row in forall(hidden.rows_mut()) {
        let squares = &row * &row;
        row /= squares.sum();
    }
    Zip::from(hidden.slice_mut(s![1.., ..;-1])).and(&w).for_each(|h, w| *h *= w.sin());
    hidden.std_axis(Axis(0), 1.0).product() + hidden.mean().unwrap()
}

fn whole_arrays_differentiate(device: &Device) {
    differentiates!(device, network, 6);
}

#[kernel]
fn cubes(a: ArrayView2<f64>, b: &Array2<f64>, c: &ArrayRef2<f64>) -> f64 {
    forall([a.nrows(), a.ncols()])
        .map(|at| a[at].powi(3) + 2.0 * b[at] + at[1] as f64 * c[at])
        .sum()
}

#[kernel]
fn squared(mut a: ArrayViewMut2<f64>) {
    a.mapv_inplace(|x| x * x);
}

fn shadows_have_strides_of_their_own(device: &Device) {
    let (a, mut all) = (table(3, 4), Array2::<f64>::ones((4, 6)));
    let (mut db, mut dc) = (Array2::zeros((4, 3).f()), Array2::zeros((4, 3)));
    let b = table(4, 3);
    cubes::diff(wrt(a.t(), &mut all.slice_mut(s![.., ..;2])), wrt(&b, &mut db), wrt(&b, &mut dc))
        .grad()
        .on(device)
        .run()
        .unwrap();
    let expected = Array::from_shape_fn((4, 6), |(i, j)| {
        if j % 2 == 0 { 1.0 + 3.0 * a[[j / 2, i]].powi(2) } else { 1.0 }
    });
    assert_close("a view", all.as_slice().unwrap(), expected.as_slice().unwrap(), 1e-14);
    assert_eq!(
        (db, dc),
        (Array2::from_elem((4, 3), 2.0), Array::from_shape_fn((4, 3), |at| at.1 as f64))
    );

    let (mut x, mut dx) = (a.clone(), Array2::ones((3, 2)));
    squared::diff(wrt(x.slice_mut(s![.., 1..3]), &mut dx)).grad().on(device).run().unwrap();
    assert_eq!(
        (dx, x[[1, 0]], x[[1, 1]]),
        (2.0 * &a.slice(s![.., 1..3]), a[[1, 0]], a[[1, 1]] * a[[1, 1]])
    );
}

#[derive(Clone, Value)]
struct Ocean {
    surface: Array2<f64>,
    layers: Vec<Array2<f64>>,
}

#[kernel]
fn mix(ocean: &mut Ocean) -> Array1<f64> {
    for k in 0..ocean.layers.len() {
        let next = &ocean.surface * &ocean.layers[k];
        ocean.layers[k].scaled_add(0.5, &next);
        ocean.surface = next.mapv(f64::cos);
    }
    ocean.surface.sum_axis(Axis(1))
}

fn fields_and_results_differentiate(device: &Device) {
    let mut ocean = Ocean {
        surface: table(3, 2).reversed_axes(),
        layers: vec![table(2, 3), table(3, 2).reversed_axes()],
    };
    let mut shadow = Ocean { surface: table(2, 3), layers: vec![table(2, 3); 2] };
    assert_checks(mix::diff(wrt(&mut ocean, &mut shadow)));

    shadow = Ocean { surface: Array2::zeros((2, 3)), layers: vec![Array2::zeros((2, 3)); 2] };
    let mut direction = Ocean { surface: Array2::ones((2, 3)), ..shadow.clone() };
    let (_, slopes) =
        mix::diff(wrt(&mut ocean.clone(), &mut direction)).jvp().on(device).run().unwrap();
    let (_, tape) =
        mix::diff(wrt(&mut ocean.clone(), &mut shadow)).record().on(device).run().unwrap();
    mix::diff(wrt(&mut ocean, &mut shadow)).reverse(tape, array![1.0, 1.0]).run().unwrap();
    assert_close("the modes", &[shadow.surface.sum()], &[slopes.sum()], 1e-12);
}

cases! { whole_arrays_differentiate, shadows_have_strides_of_their_own, fields_and_results_differentiate }
