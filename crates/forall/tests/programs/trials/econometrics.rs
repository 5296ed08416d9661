//! Ordinary least squares through the normal equations and a Cholesky factor.

use forall::prelude::*;
use ndarray::{Array1, Array2, s};

#[derive(Debug, Value)]
struct Fit {
    beta: Array1<f64>,
    r_squared: f64,
}

#[kernel]
fn cholesky(a: &Array2<f64>) -> Result<Array2<f64>, String> {
    let n = a.nrows();
    let mut l = Array2::<f64>::zeros((n, n));
    for i in 0..n {
        for j in 0..=i {
            let rest = a[[i, j]] - l.slice(s![i, ..j]).dot(&l.slice(s![j, ..j]));
            if i == j && rest <= 1e-12 {
                return Err(format!("regressor {i} is collinear"));
            }
            l[[i, j]] = if i == j { rest.sqrt() } else { rest / l[[j, j]] };
        }
    }
    Ok(l)
}

#[kernel]
fn ols(x: &Array2<f64>, y: &Array1<f64>) -> Result<Fit, String> {
    let l = cholesky(&x.t().dot(x))?;
    let mut beta = x.t().dot(y);
    let k = beta.len();
    for i in 0..k {
        beta[i] = (beta[i] - (0..i).map(|j| l[[i, j]] * beta[j]).sum::<f64>()) / l[[i, i]];
    }
    for i in (0..k).rev() {
        beta[i] = (beta[i] - (i + 1..k).map(|j| l[[j, i]] * beta[j]).sum::<f64>()) / l[[i, i]];
    }
    let residuals = y - &x.dot(&beta);
    let r_squared = 1.0 - residuals.pow2().sum() / (y.var(0.0) * y.len() as f64);
    Ok(Fit { beta, r_squared })
}

fn assert_close<'a>(a: impl IntoIterator<Item = &'a f64>, b: impl IntoIterator<Item = &'a f64>) {
    let (a, b): (Vec<_>, Vec<_>) = (a.into_iter().collect(), b.into_iter().collect());
    assert_eq!(a.len(), b.len());
    for (x, y) in a.into_iter().zip(b) {
        assert!((x - y).abs() <= 1e-9 * x.abs().max(y.abs()) + 1e-14, "{x} vs {y}");
    }
}

#[test]
fn same_as_plain() {
    let x = Array2::from_shape_fn((50, 4), |(i, j)| (0.37 * (i * j) as f64).cos());
    let y = x.dot(&ndarray::array![1.0, 0.5, -2.0, 0.3])
        + Array1::from_shape_fn(50, |i| 0.2 * ((i * i) as f64).sin());
    let a = ols(&x, &y);
    let b = ols::run(&x, &y).unwrap();
    let (a, b) = (a.unwrap(), b.unwrap());
    assert_close(&a.beta, &b.beta);
    assert_close(&[a.r_squared], &[b.r_squared]);
    println!("beta {:.3}, R2 {:.3}", a.beta, a.r_squared);
}
