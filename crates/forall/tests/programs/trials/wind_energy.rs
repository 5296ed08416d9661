//! Annual energy of a wind farm with Jensen wakes.

use forall::prelude::*;

use super::close;

const POWER_CURVE: &[(f64, f64)] = &[(3.0, 0.0), (6.0, 0.55), (9.0, 1.9), (12.0, 3.0), (25.0, 3.0)];

#[derive(Value)]
struct Farm<'a> {
    east: &'a [f64],
    north: &'a [f64],
    radius: f64,
    decay: f64,
}

#[kernel]
fn power(speed: f64) -> f64 {
    POWER_CURVE
        .windows(2)
        .find(|w| (w[0].0..w[1].0).contains(&speed))
        .map_or(0.0, |w| w[0].1 + (w[1].1 - w[0].1) * (speed - w[0].0) / (w[1].0 - w[0].0))
}

#[kernel]
impl Farm<'_> {
    fn output(&self, direction: f64, free_stream: f64) -> f64 {
        let (s, c) = direction.to_radians().sin_cos();
        let mut turbines: Vec<(f64, f64)> =
            self.east.iter().zip(self.north).map(|(x, y)| (x * c + y * s, y * c - x * s)).collect();
        turbines.sort_by(|a, b| a.partial_cmp(b).unwrap());
        let mut thrust: Vec<f64> = Vec::new();
        let mut total = 0.0;
        for (i, &(x, y)) in turbines.iter().enumerate() {
            let deficit2: f64 = turbines[..i]
                .iter()
                .zip(&thrust)
                .filter_map(|(&(xu, yu), ct)| {
                    let wake = self.radius + self.decay * (x - xu);
                    ((y - yu).abs() < wake)
                        .then(|| (1.0 - (1.0 - ct).sqrt()) * (self.radius / wake).powi(2))
                })
                .map(|d| d * d)
                .sum();
            let speed = free_stream * (1.0 - deficit2.sqrt());
            thrust.push((7.0 / speed).min(0.85));
            total += power(speed);
        }
        total
    }
}

#[kernel]
fn annual_energy(farm: &Farm, rose: &[(f64, f64, f64)]) -> f64 {
    8.76 * forall(rose.iter())
        .map(|&(direction, speed, weight)| weight * farm.output(direction, speed))
        .sum::<f64>()
}

#[test]
fn same_as_plain() {
    let east: Vec<f64> = (0..16).map(|i| 600.0 * (i % 4) as f64 + 70.0 * (i / 4) as f64).collect();
    let north: Vec<f64> = (0..16).map(|i| 500.0 * (i / 4) as f64).collect();
    let farm = Farm { east: &east, north: &north, radius: 55.0, decay: 0.05 };
    let rose: Vec<_> = (0..72)
        .map(|k| (2.0 + 15.0 * (k / 3) as f64, 5.0 + 3.5 * (k % 3) as f64, 1.0 / 72.0))
        .collect();
    let a = annual_energy(&farm, &rose);
    let b = annual_energy::run(&farm, &rose).unwrap();
    assert!(close(a, b));
    println!("{a:.1} GWh per year");
}
