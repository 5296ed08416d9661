//! Times a workload beside its twin, and compares their results.

use std::time::Instant;

use forall::prelude::*;

use crate::Outcome;
use crate::twins::{BLOCK, Twins, written};

const ROUNDS: usize = 3;
const SAMPLES: usize = 10;

pub struct Bench {
    pub device: Device,
    pub twins: Twins,
    pub is_small: bool,
}

/// The seconds of forall and of the twin.
pub type Times = [f64; 2];

/// An element whose numbers can be compared.
pub trait Numbers: Value + Copy {
    fn numbers(self) -> Vec<f64>;
}

macro_rules! single_numbers {
    ($($ty:ty),*) => {$(
        impl Numbers for $ty {
            fn numbers(self) -> Vec<f64> {
                vec![self.into()]
            }
        }
    )*};
}

single_numbers!(u32, i32, f32, f64);

impl Bench {
    pub fn size(&self, large: usize, small: usize) -> usize {
        if self.is_small { small } else { large }
    }

    /// The grid of a twin that strides through its data.
    pub fn striding(&self) -> [usize; 3] {
        [self.size(1024, 8) * BLOCK, 1, 1]
    }

    /// The best of each, in turns. The first sample compiles.
    pub fn times<const N: usize>(
        &self,
        mut runs: [&mut dyn FnMut() -> Outcome; N],
    ) -> Outcome<[f64; N]> {
        let mut best = [f64::INFINITY; N];
        for _ in 0..self.size(ROUNDS, 1) {
            for (best, run) in best.iter_mut().zip(&mut runs) {
                for _ in 0..self.size(SAMPLES, 1) {
                    let start = Instant::now();
                    run()?;
                    self.twins.wait()?;
                    *best = best.min(start.elapsed().as_secs_f64());
                }
            }
        }
        Ok(best)
    }

    /// Each side writes a copy of `start`, of which the twin gets the address.
    pub fn race<T: Numbers, const N: usize>(
        &self,
        start: Array<T, N>,
        mut ours: impl FnMut(&mut Array<T, N>) -> forall::Result<()>,
        mut theirs: impl FnMut(usize) -> Outcome,
    ) -> Outcome<Times> {
        let (mut own, mut other) = (start.clone(), start);
        let times =
            self.times([&mut || Ok(ours(&mut own)?), &mut || theirs(written(&mut other)?)])?;
        let [own, other] =
            [own.to_vec()?, other.to_vec()?].map(|all| all.into_iter().flat_map(T::numbers));
        agree(own.zip(other)).map(|()| times)
    }

    /// For a workload that returns a number. The twin gets the address of two zeros, from which `finish` makes it.
    pub fn race_to_total<T: Numbers + Into<f64>>(
        &self,
        mut ours: impl FnMut() -> forall::Result<T>,
        mut theirs: impl FnMut(usize) -> Outcome,
        finish: impl Fn(&[T]) -> f64,
    ) -> Outcome<Times> {
        let (mut own, mut other) = (0.0, 0.0);
        let mut totals = Array::<T, 1>::zeros(&self.device, [2])?;
        let times =
            self.times([&mut || Ok(ours().map(|total| own = total.into())?), &mut || {
                let at = written(&mut totals)?;
                self.twins.clear(at, 2 * size_of::<T>())?;
                theirs(at)?;
                other = finish(&totals.to_vec()?);
                Ok(())
            }])?;
        agree([(own, other)].into_iter()).map(|()| times)
    }
}

/// Fast math moves a few points of the Mandelbrot set's edge, so the results need only agree on the whole.
fn agree(pairs: impl Iterator<Item = (f64, f64)>) -> Outcome {
    let (apart, size) =
        pairs.fold((0.0, 0.0), |(apart, size), (a, b)| (apart + (a - b).abs(), size + b.abs()));
    if (apart / size).partial_cmp(&2e-3).is_none_or(|order| order.is_gt()) {
        return Err(format!("forall and its twin are {apart} apart, of {size}").into());
    }
    Ok(())
}
