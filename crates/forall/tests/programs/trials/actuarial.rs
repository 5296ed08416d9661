//! Expected present value of life insurance benefits.

use forall::prelude::*;

const MAX_AGE: u32 = 110;

#[derive(Clone, Copy, Value)]
enum Product {
    Term { years: u32 },
    WholeLife,
    Annuity { start_age: u32 },
}

#[derive(Clone, Value)]
struct Policy {
    id: String,
    age: u32,
    smoker: bool,
    benefit: f64,
    product: Product,
}

#[kernel]
fn present_value(p: &Policy, qx: &[f64], interest: f64) -> f64 {
    let loading = if p.smoker { 1.8 } else { 1.0 };
    let v = 1.0 / (1.0 + interest);
    (p.age..MAX_AGE)
        .scan(1.0, |alive, age| {
            let q = (qx.get(age as usize).copied().unwrap_or(1.0) * loading).min(1.0);
            let dying = *alive * q;
            *alive -= dying;
            let t = age - p.age;
            let paid = match p.product {
                Product::Term { years } if t >= years => return None,
                Product::Term { .. } | Product::WholeLife => dying,
                Product::Annuity { start_age } if age >= start_age => *alive,
                Product::Annuity { .. } => 0.0,
            };
            Some(paid * p.benefit * v.powi(t as i32 + 1))
        })
        .sum()
}

#[kernel]
fn reserves(policies: &[Policy], qx: &[f64], interest: f64) -> Vec<f64> {
    forall(policies.iter()).map(|p| present_value(p, qx, interest)).collect()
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
    let qx: Vec<f64> = (0..100).map(|x| 5e-4 + 3e-5 * 1.1f64.powi(x)).collect();
    let products =
        [Product::Term { years: 20 }, Product::WholeLife, Product::Annuity { start_age: 65 }];
    let policies: Vec<Policy> = (0..60)
        .map(|i| Policy {
            id: format!("P{i:04}"),
            age: 25 + i % 40,
            smoker: i % 7 == 0,
            benefit: 1e4,
            product: products[i as usize % 3],
        })
        .collect();
    let a = reserves(&policies, &qx, 0.03);
    let b = reserves::run(&policies, &qx, 0.03).unwrap();
    assert_close(&a, &b);
    println!("{}: {:.2}", policies[1].id, a[1]);
}
