//! Non-compartmental analysis of concentration profiles.

use forall::prelude::*;

#[derive(Value)]
struct Profile<'a> {
    dose: f64,
    times: &'a [f64],
    conc: &'a [f64],
}

#[derive(Debug, Value)]
struct Exposure {
    cmax: f64,
    half_life: f64,
    clearance: f64,
}

#[kernel]
fn segment_auc(dt: f64, c0: f64, c1: f64) -> f64 {
    if c1 < c0 && c1 > 0.0 { dt * (c0 - c1) / (c0 / c1).ln() } else { dt * (c0 + c1) / 2.0 }
}

#[kernel]
fn analyse(p: &Profile) -> Option<Exposure> {
    let last = p.conc.iter().rposition(|c| !c.is_nan())?;
    let points: Vec<(f64, f64)> = p
        .times
        .iter()
        .cloned()
        .zip(p.conc.iter().cloned())
        .filter(|(_, c)| c.is_finite())
        .collect();
    let [.., (t0, c0), _, (t1, c1)] = points[..] else { return None };
    let k = (c0.ln() - c1.ln()) / (t1 - t0);
    if k <= 0.0 {
        return None;
    }
    let auc: f64 = points.windows(2).map(|w| segment_auc(w[1].0 - w[0].0, w[0].1, w[1].1)).sum();
    Some(Exposure {
        cmax: points.iter().map(|p| p.1).fold(0.0, f64::max),
        half_life: std::f64::consts::LN_2 / k,
        clearance: p.dose / (auc + p.conc[last] / k),
    })
}

#[kernel]
fn study(doses: &[f64], times: &[f64], conc: &[f64]) -> Vec<Option<Exposure>> {
    forall(conc.chunks(times.len()))
        .zip(doses)
        .map(|(conc, &dose)| analyse(&Profile { dose, times, conc }))
        .collect()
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
    let times = [0.0, 0.5, 1.0, 2.0, 4.0, 8.0, 12.0, 24.0];
    let doses: Vec<f64> = (0..12).map(|s| 100.0 + 25.0 * (s % 3) as f64).collect();
    let mut conc = Vec::new();
    for (s, dose) in doses.iter().enumerate() {
        conc.extend(
            times.map(|t: f64| {
                dose / 30.0 * ((-(0.1 + 0.01 * s as f64) * t).exp() - (-1.5 * t).exp())
            }),
        );
    }
    conc[15] = f64::NAN;
    conc[26..32].fill(f64::NAN);
    let a = study(&doses, &times, &conc);
    let b = study::run(&doses, &times, &conc).unwrap();
    assert!(a.iter().map(Option::is_some).eq(b.iter().map(Option::is_some)));
    for (p, q) in a.iter().flatten().zip(b.iter().flatten()) {
        assert_close(&[p.cmax, p.half_life, p.clearance], &[q.cmax, q.half_life, q.clearance]);
    }
    println!("{:?}", a[0]);
}
