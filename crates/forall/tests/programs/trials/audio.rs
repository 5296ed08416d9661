//! A biquad cascade over several channels, generic in the sample type.

use forall::prelude::*;
use num_traits::Float;

#[derive(Clone, Copy, Value)]
struct Biquad<T> {
    b: [T; 3],
    a: [T; 2],
    z1: T,
    z2: T,
}

#[kernel]
impl<T: Float> Biquad<T> {
    fn lowpass(cutoff: T, q: T) -> Self {
        let two = T::from(2.0).unwrap();
        let (sin, cos) = (T::from(std::f64::consts::TAU).unwrap() * cutoff).sin_cos();
        let alpha = sin / (two * q);
        let a0 = T::one() + alpha;
        let b1 = (T::one() - cos) / a0;
        Self {
            b: [b1 / two, b1, b1 / two],
            a: [-two * cos / a0, (T::one() - alpha) / a0],
            z1: T::zero(),
            z2: T::zero(),
        }
    }

    fn process(&mut self, x: T) -> T {
        let y = self.b[0] * x + self.z1;
        self.z1 = self.b[1] * x - self.a[0] * y + self.z2;
        self.z2 = self.b[2] * x - self.a[1] * y;
        y
    }
}

#[kernel]
fn filter_channels<T: Float + Send + Sync>(channels: &mut [Vec<T>], cutoff: T, qs: &[T]) {
    forall(channels.iter_mut()).for_each(|channel| {
        let mut stages: Vec<Biquad<T>> = qs.iter().map(|&q| Biquad::lowpass(cutoff, q)).collect();
        for sample in channel.iter_mut() {
            *sample = stages.iter_mut().fold(*sample, |x, stage| stage.process(x));
        }
    });
}

fn assert_close<'a>(a: impl IntoIterator<Item = &'a f32>, b: impl IntoIterator<Item = &'a f32>) {
    let (a, b): (Vec<_>, Vec<_>) = (a.into_iter().collect(), b.into_iter().collect());
    assert_eq!(a.len(), b.len());
    for (x, y) in a.into_iter().zip(b) {
        assert!((x - y).abs() <= 1e-3 * x.abs().max(y.abs()) + 1e-6, "{x} vs {y}");
    }
}

#[test]
fn same_as_plain() {
    let mut a: Vec<Vec<f32>> =
        (1..=4).map(|c| (0..400).map(|t| 2.0 + (0.1 * (c * t) as f32).sin()).collect()).collect();
    let mut b = a.clone();
    filter_channels::<f32>(&mut a, 0.05, &[0.5412, 1.3066]);
    filter_channels::run::<f32>(&mut b, 0.05, &[0.5412, 1.3066]).unwrap();
    assert_close(a.iter().flatten(), b.iter().flatten());
    println!("{}", a[0][399]);
}
