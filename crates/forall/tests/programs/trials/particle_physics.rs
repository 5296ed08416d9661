//! Dimuon invariant-mass histogram.

use forall::prelude::*;

const BINS: usize = 24;
const MASS_RANGE: (f64, f64) = (20.0, 140.0);

#[derive(Clone, Copy, Value)]
struct Muon {
    pt: f64,
    eta: f64,
    phi: f64,
    charge: i8,
}

#[derive(Value)]
struct Event {
    muons: Vec<Muon>,
    weight: f64,
}

#[kernel]
impl Event {
    fn dimuon_mass(&self) -> Option<f64> {
        let mut good = self.muons.iter().filter(|m| m.pt > 20.0 && m.eta.abs() < 2.4);
        let first = good.next()?;
        let second = good.find(|m| m.charge != first.charge)?;
        Some(
            (2.0 * first.pt
                * second.pt
                * ((first.eta - second.eta).cosh() - (first.phi - second.phi).cos()))
            .sqrt(),
        )
    }
}

#[kernel]
fn mass_spectrum(events: &[Event]) -> [f64; BINS] {
    let (lo, hi) = MASS_RANGE;
    forall(events.chunks(32))
        .map(|batch| {
            let mut hist = [0.0; BINS];
            for event in batch {
                let Some(m) = event.dimuon_mass() else { continue };
                if (lo..hi).contains(&m) {
                    hist[((m - lo) / (hi - lo) * BINS as f64) as usize] += event.weight;
                }
            }
            hist
        })
        .fold([0.0; BINS], |mut total, hist| {
            total.iter_mut().zip(hist).for_each(|(t, h)| *t += h);
            total
        })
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
    let muon = |k: usize| {
        let t = k as f64;
        Muon {
            pt: 38.0 + 22.0 * (1.7 * t).sin(),
            eta: 2.6 * (0.4 * t).cos(),
            phi: 2.6 * t,
            charge: if k.is_multiple_of(2) { 1 } else { -1 },
        }
    };
    let events: Vec<Event> = (0..300)
        .map(|e| Event {
            muons: (0..e % 5).map(|j| muon(3 * e + j)).collect(),
            weight: 0.9 + 0.1 * (e % 3) as f64,
        })
        .collect();
    let a = mass_spectrum(&events);
    let b = mass_spectrum::run(&events).unwrap();
    assert_close(&a, &b);
    println!("{a:.1?}");
}
