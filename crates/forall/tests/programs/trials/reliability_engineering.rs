//! Fault-tree evaluation and Birnbaum importance of each component.

use forall::prelude::*;

use super::close;

/// Gates are listed so that inputs come before the gates that use them.
#[derive(Value)]
enum Gate {
    Basic(usize),
    And(Vec<usize>),
    Or(Vec<usize>),
    Vote { k: usize, inputs: Vec<usize> },
}

#[derive(Clone, Copy, Value)]
struct Weibull {
    shape: f64,
    scale: f64,
}

#[kernel]
impl Weibull {
    fn cdf(&self, t: f64) -> f64 {
        -(-(t / self.scale).powf(self.shape)).exp_m1()
    }
}

#[kernel]
fn top_event(tree: &[Gate], failure: impl Fn(usize) -> f64) -> f64 {
    let mut p = vec![0.0; tree.len()];
    for (g, gate) in tree.iter().enumerate() {
        p[g] = match gate {
            Gate::Basic(c) => failure(*c),
            Gate::And(inputs) => inputs.iter().map(|&i| p[i]).product(),
            Gate::Or(inputs) => 1.0 - inputs.iter().map(|&i| 1.0 - p[i]).product::<f64>(),
            Gate::Vote { k, inputs } => {
                let mut exactly = vec![0.0; inputs.len() + 1];
                exactly[0] = 1.0;
                for &i in inputs {
                    for m in (1..exactly.len()).rev() {
                        exactly[m] = exactly[m] * (1.0 - p[i]) + exactly[m - 1] * p[i];
                    }
                    exactly[0] *= 1.0 - p[i];
                }
                exactly[*k..].iter().sum()
            }
        };
    }
    p.last().copied().unwrap_or(0.0)
}

#[kernel]
fn importance(tree: &[Gate], parts: &[Weibull], times: &[f64]) -> Vec<Vec<f64>> {
    forall(times.iter())
        .map(|&t| {
            (0..parts.len())
                .map(|c| {
                    let given = |state: f64| {
                        top_event(tree, |i| if i == c { state } else { parts[i].cdf(t) })
                    };
                    given(1.0) - given(0.0)
                })
                .collect()
        })
        .collect()
}

#[test]
fn same_as_plain() {
    let mut tree: Vec<Gate> = (0..6).map(Gate::Basic).collect();
    tree.extend([
        Gate::Vote { k: 2, inputs: vec![0, 1, 2] },
        Gate::And(vec![3, 4]),
        Gate::Or(vec![5, 6, 7]),
    ]);
    let parts: Vec<Weibull> = (0..6)
        .map(|i| Weibull { shape: 1.0 + 0.3 * i as f64, scale: 8e3 + 3e3 * i as f64 })
        .collect();
    let times: Vec<f64> = (1..=20).map(|i| 500.0 * i as f64).collect();
    let a = importance(&tree, &parts, &times);
    let b = importance::run(&tree, &parts, &times).unwrap();
    assert!(a.iter().map(Vec::len).eq(b.iter().map(Vec::len)));
    assert!(a.iter().flatten().zip(b.iter().flatten()).all(|(x, y)| close(*x, *y)));
    println!("{:.3?}", a[9]);
}
