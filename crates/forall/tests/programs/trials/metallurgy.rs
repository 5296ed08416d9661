//! Spinodal decomposition of a binary alloy (Cahn-Hilliard).

use forall::prelude::*;
use ndarray::{Array2, azip};

#[derive(Clone, Copy, Value)]
struct Alloy {
    mobility: f64,
    kappa: f64,
}

#[kernel]
fn laplacian(a: &Array2<f64>) -> Array2<f64> {
    let (n, m) = a.dim();
    Array2::from_shape_fn((n, m), |(i, j)| {
        a[[(i + 1) % n, j]]
            + a[[(i + n - 1) % n, j]]
            + a[[i, (j + 1) % m]]
            + a[[i, (j + m - 1) % m]]
            - 4.0 * a[[i, j]]
    })
}

#[kernel]
fn anneal(c: &mut Array2<f64>, alloy: Alloy, dt: f64, steps: usize) -> f64 {
    let Alloy { mobility, kappa } = alloy;
    let mut mu = Array2::<f64>::zeros(c.raw_dim());
    for _ in 0..steps {
        let lap = laplacian(c);
        azip!((mu in &mut mu, &c in &*c, &l in &lap) *mu = c * c * c - c - kappa * l);
        *c += &(dt * mobility * laplacian(&mu));
    }
    let bulk = c.map(|&v| 0.25 * (v * v - 1.0).powi(2)).sum();
    let interface = -0.5 * kappa * (&*c * &laplacian(c)).sum();
    bulk + interface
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
    let alloy = Alloy { mobility: 1.0, kappa: 0.5 };
    let mut a = Array2::from_shape_fn((12, 12), |(i, j)| {
        0.2 * ((i * i * 5 + j * j * 3 + i * j) as f64).sin()
    });
    let mut b = a.clone();
    let ea = anneal(&mut a, alloy, 0.02, 20);
    let eb = anneal::run(&mut b, alloy, 0.02, 20).unwrap();
    assert_close(&a, &b);
    assert_close(&[ea], &[eb]);
    println!("free energy {ea:.4}");
}
