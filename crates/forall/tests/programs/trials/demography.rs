//! Multi-regional cohort-component population projection.

use forall::prelude::*;
// Both preludes have an `Array`.
use ndarray::Array;
use ndarray::prelude::*;

use super::close;

#[derive(Value)]
struct Rates {
    /// region x age group
    survival: Array2<f64>,
    fertility: Array2<f64>,
    /// destination x origin; columns sum to one
    migration: Array2<f64>,
}

#[kernel]
fn advance(population: &Array2<f64>, rates: &Rates) -> Array2<f64> {
    let survivors = population * &rates.survival;
    let births = (population * &rates.fertility).sum_axis(Axis(1));
    let mut next = Array2::zeros(population.raw_dim());
    next.slice_mut(s![.., 1..]).assign(&survivors.slice(s![.., ..-1]));
    next.column_mut(0).assign(&births);
    let mut oldest = next.slice_mut(s![.., -1]);
    oldest += &survivors.slice(s![.., -1]);
    rates.migration.dot(&next)
}

/// Returns the final population and the old-age dependency ratio in each period.
#[kernel]
fn project(initial: ArrayView2<f64>, rates: &Rates, periods: usize) -> (Array2<f64>, Array1<f64>) {
    let mut population = initial.to_owned();
    let mut dependency = Array1::zeros(periods);
    for t in 0..periods {
        population = advance(&population, rates);
        dependency[t] =
            population.slice(s![.., 13..]).sum() / population.slice(s![.., 3..13]).sum();
    }
    (population, dependency)
}

#[test]
fn same_as_plain() {
    let initial =
        Array::from_shape_fn((4, 18), |(r, a)| 1000.0 * (r + 1) as f64 * (1.0 - a as f64 / 22.0));
    let rates = Rates {
        survival: Array::from_shape_fn((4, 18), |(_, a)| 1.0 - 0.0008 * (0.37 * a as f64).exp()),
        fertility: Array::from_shape_fn((4, 18), |(r, a)| {
            if (4..8).contains(&a) { 0.2 + 0.02 * r as f64 } else { 0.0 }
        }),
        migration: Array2::<f64>::eye(4) * 0.92 + 0.02,
    };
    let a = project(initial.view(), &rates, 10);
    let b = project::run(initial.view(), &rates, 10).unwrap();
    assert!(a.0.dim() == b.0.dim() && a.1.len() == b.1.len());
    assert!(a.0.iter().chain(&a.1).zip(b.0.iter().chain(&b.1)).all(|(x, y)| close(*x, *y)));
    println!("dependency {:.3}", a.1);
}
