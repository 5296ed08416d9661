//! Isothermal flash of a hydrocarbon mixture (Wilson K-values, Rachford-Rice).

use forall::prelude::*;

use super::close;

#[derive(Value)]
struct Component {
    name: &'static str,
    tc: f64,
    pc: f64,
    omega: f64,
}

#[derive(Debug, PartialEq, Value)]
enum Phase {
    Liquid,
    Vapour,
    Split { fraction: f64, liquid: Vec<f64> },
}

#[kernel]
fn bisect(f: &dyn Fn(f64) -> f64, mut lo: f64, mut hi: f64) -> f64 {
    while hi - lo > 1e-13 {
        let mid = 0.5 * (lo + hi);
        if f(mid) > 0.0 { lo = mid } else { hi = mid }
    }
    0.5 * (lo + hi)
}

#[kernel]
fn flash(mixture: &[Component], feed: &[f64], t: f64, p: f64) -> Phase {
    let k: Vec<f64> = mixture
        .iter()
        .map(|c| c.pc / p * (5.373 * (1.0 + c.omega) * (1.0 - c.tc / t)).exp())
        .collect();
    let residual = |v: f64| {
        feed.iter().zip(&k).map(|(z, k)| z * (k - 1.0) / (1.0 + v * (k - 1.0))).sum::<f64>()
    };
    if residual(0.0) <= 0.0 {
        Phase::Liquid
    } else if residual(1.0) >= 0.0 {
        Phase::Vapour
    } else {
        let fraction = bisect(&residual, 0.0, 1.0);
        let liquid = feed.iter().zip(&k).map(|(z, k)| z / (1.0 + fraction * (k - 1.0))).collect();
        Phase::Split { fraction, liquid }
    }
}

#[kernel]
fn phase_diagram(mixture: &[Component], feed: &[f64], conditions: &[(f64, f64)]) -> Vec<Phase> {
    forall(conditions.iter()).map(|&(t, p)| flash(mixture, feed, t, p)).collect()
}

#[test]
fn same_as_plain() {
    let mixture = [
        Component { name: "ethane", tc: 305.3, pc: 48.7, omega: 0.099 },
        Component { name: "butane", tc: 425.1, pc: 38.0, omega: 0.200 },
        Component { name: "hexane", tc: 507.6, pc: 30.3, omega: 0.301 },
    ];
    let feed = [0.3, 0.4, 0.3];
    let conditions: Vec<(f64, f64)> =
        (0..48).map(|i| (260.0 + 20.0 * (i % 8) as f64, 2.0 + 4.0 * (i / 8) as f64)).collect();
    let a = phase_diagram(&mixture, &feed, &conditions);
    let b = phase_diagram::run(&mixture, &feed, &conditions).unwrap();
    assert_eq!(a.len(), b.len());
    for pair in a.iter().zip(&b) {
        match pair {
            (Phase::Split { fraction: f, liquid: x }, Phase::Split { fraction: g, liquid: y }) => {
                assert!(
                    close(*f, *g)
                        && x.len() == y.len()
                        && x.iter().zip(y).all(|(x, y)| close(*x, *y))
                )
            }
            (x, y) => assert_eq!(x, y),
        }
    }
    println!("{:?}: {:.3?}", mixture.each_ref().map(|c| c.name), a[11]);
}
