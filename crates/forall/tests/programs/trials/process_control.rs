//! Score PID tunings on a plant with dead time.

use forall::prelude::*;
use std::collections::VecDeque;

#[kernel]
trait Block {
    fn step(&mut self, input: f64, dt: f64) -> f64;
}

#[derive(Clone, Default, Value)]
struct Pid {
    kp: f64,
    ki: f64,
    kd: f64,
    integral: f64,
    last_error: Option<f64>,
}

#[derive(Clone, Value)]
struct Lag {
    gain: f64,
    tau: f64,
    y: f64,
}

#[kernel]
impl Block for Pid {
    fn step(&mut self, error: f64, dt: f64) -> f64 {
        self.integral += error * dt;
        let slope = self.last_error.replace(error).map_or(0.0, |last| (error - last) / dt);
        (self.kp * error + self.ki * self.integral + self.kd * slope).clamp(-5.0, 5.0)
    }
}

#[kernel]
impl Block for Lag {
    fn step(&mut self, u: f64, dt: f64) -> f64 {
        self.y += dt * (self.gain * u - self.y) / self.tau;
        self.y
    }
}

#[kernel]
fn itae(controller: &mut impl Block, plant: &mut impl Block, delay: usize, dt: f64) -> f64 {
    let mut pipe = VecDeque::from(vec![0.0; delay]);
    let (mut y, mut cost) = (0.0, 0.0);
    for k in 0..200 {
        pipe.push_back(controller.step(1.0 - y, dt));
        y = plant.step(pipe.pop_front().unwrap(), dt);
        cost += k as f64 * dt * (1.0 - y).abs() * dt;
    }
    cost
}

#[kernel]
fn score(candidates: &[Pid], plant: &Lag, delay: usize, dt: f64) -> Vec<f64> {
    forall(candidates.iter())
        .map(|pid| itae(&mut pid.clone(), &mut plant.clone(), delay, dt))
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
    let candidates: Vec<Pid> = (0..20)
        .map(|k| Pid {
            kp: 0.3 * (1 + k % 5) as f64,
            ki: 0.1 * (1 + k / 5) as f64,
            kd: 0.05,
            ..Pid::default()
        })
        .collect();
    let plant = Lag { gain: 2.0, tau: 3.0, y: 0.0 };
    let a = score(&candidates, &plant, 5, 0.1);
    let b = score::run(&candidates, &plant, 5, 0.1).unwrap();
    assert_close(&a, &b);
    println!("{:.2?}", &a[..5]);
}
